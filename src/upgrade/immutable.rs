//! Deletes what has opted in to recreation and gets an immutable field changed by the new chart.
//! Helm creates it again, so that it comes after the hooks and after what it depends on.

use std::collections::HashSet;
use std::sync::Arc;

use super::context::Upgrade;
use super::observed::Observed;
use crate::check::Checker;
use crate::model::{Code, DesiredObject, Error, Outcome, State};
use crate::object::live::LiveObject;
use crate::repair::{RepairOptions, Repairer, Restored};
use crate::rules::Recreation;

/// An object that was deleted for Helm to create anew.
pub struct Deleted {
    object: Arc<DesiredObject>,
    old: LiveObject,
}

/// Objects to delete for Helm, each with the outcome of that or of its dry run.
pub type Recreations = Vec<(Arc<DesiredObject>, Outcome)>;

/// Finds out by dry runs. If one object must stay, Helm is going to fail, and so none is deleted.
pub async fn rehearse(upgrade: &Upgrade<'_>, observed: &mut Observed) -> Recreations {
    let (Some(base), Some(new)) = (observed.base(), observed.new_revision()) else {
        return Vec::new();
    };
    let checker = Checker::new(upgrade.session, &new.desired).for_rendering();
    let new_objects = new.desired.by_key();
    let steady = base.checked.objects.iter().filter(|object| {
        let is_unchanged = new_objects
            .get(&object.id().key())
            .is_some_and(|new| new.declared == object.desired.declared);
        is_unchanged && object.status.state() == State::InSync && base.newest.is_deployed()
    });
    let steady: HashSet<_> = steady.map(|object| object.id().key()).collect();
    let dry_run = RepairOptions {
        is_dry_run: true,
        ..upgrade.options.repair.clone()
    };
    let has_opted_in = |object: &DesiredObject| {
        dry_run.recreates
            || checker
                .rules(object)
                .is_ok_and(|rules| rules.recreation != Recreation::No)
    };
    let repairer = Repairer::new(checker, &base.checked.objects, &dry_run, Some(&base.newest));
    let (mut planned, mut blocked) = (Vec::new(), Vec::new());
    for object in &new.desired.objects {
        if has_opted_in(object) && !steady.contains(&object.id().key()) {
            match repairer.delete_for_recreate(object).await {
                (outcome, _) if outcome.error.is_some() => {
                    blocked.push((Arc::clone(object), outcome));
                }
                (outcome, _) if outcome.action.is_some() => {
                    planned.push((Arc::clone(object), outcome));
                }
                _ => {}
            }
        }
    }
    if blocked.is_empty() {
        return planned;
    }
    note(observed, blocked);
    Vec::new()
}

/// Adds each outcome to its object.
pub fn note(observed: &mut Observed, outcomes: Recreations) {
    for (desired, outcome) in outcomes {
        if let Some(object) = observed.object_mut(desired.id()) {
            object.outcome.follow_with(outcome);
        }
    }
}

/// Returns what it has deleted even if it then fails.
pub async fn delete(
    upgrade: &Upgrade<'_>,
    observed: &mut Observed,
    planned: Recreations,
) -> (Vec<Deleted>, Result<(), Error>) {
    let (mut deleted, mut outcomes, mut result) = (Vec::new(), Vec::new(), Ok(()));
    if let (Some(base), Some(new)) = (observed.base(), observed.new_revision()) {
        let checker = Checker::new(upgrade.session, &new.desired).for_rendering();
        let options = &upgrade.options.repair;
        let repairer = Repairer::new(checker, &base.checked.objects, options, Some(&base.newest));
        for (object, _) in planned {
            let (outcome, old) = repairer.delete_for_recreate(&object).await;
            if let Some(error) = outcome.error.clone() {
                result = Err(error.context(format_args!("cannot recreate {}", object.id())));
            }
            outcomes.push((Arc::clone(&object), outcome));
            deleted.extend(old.map(|old| Deleted { object, old }));
            if result.is_err() {
                break;
            }
        }
    }
    note(observed, outcomes);
    (deleted, result)
}

/// After an upgrade that failed.
pub async fn put_back(upgrade: &Upgrade<'_>, observed: &mut Observed, deleted: Vec<Deleted>) {
    let (Some(base), Some(new)) = (observed.base(), observed.new_revision()) else {
        return;
    };
    let (session, ours) = (upgrade.session, &base.newest);
    let checker = Checker::new(session, &new.desired);
    let repairer = Repairer::new(
        checker,
        &base.checked.objects,
        &upgrade.options.repair,
        None,
    );
    let mut outcomes = Vec::new();
    for Deleted { object, old } in deleted {
        // Ours may have failed because another Helm was quicker. That one creates the object, and
        // would fail on the old one.
        let newest = session.storage.newest(&ours.namespace, &ours.release).await;
        let ending = match newest.ok().flatten() {
            Some(newest) if newest.is_pending() => "is left to the Helm that is still running",
            Some(newest) if newest.is_deployed() && !newest.is_same(ours) => continue,
            _ => match repairer.restore(&object, &old).await {
                Restored::Yes => "was put back as it was",
                Restored::Replaced => continue,
                Restored::No => "is missing until an upgrade succeeds",
            },
        };
        let message = format!("it was deleted for an upgrade that failed, and {ending}");
        outcomes.push((
            object,
            Outcome::failed(Error::new(Code::HelmFailed, message)),
        ));
    }
    note(observed, outcomes);
}
