//! Checks the revision that Helm has deployed, and repairs what Helm left.

use std::collections::{HashMap, HashSet};

use crate::check::{CheckedRevision, Checker, Detail, Revision};
use crate::compare::Difference;
use crate::helm::RevisionMeta;
use crate::model::{Code, Error, ObjectResult, ObjectStatus, Outcome};
use crate::object::ObjectKey;
use crate::object::path::Step;
use crate::repair::{DriftSelection, Repairer};
use crate::transition::{EditedField, Transition};
use crate::triage::{end_idle_holds, follow_moved_items};
use crate::upgrade::context::Upgrade;
use crate::upgrade::observed::Observed;
use crate::upgrade::options::OnDrift;
use crate::upgrade::plan::{PlannedAction, UpgradePlan};
use crate::upgrade::restarts::restart_readers;
use crate::upgrade::same;

pub async fn verify(
    upgrade: &mut Upgrade<'_>,
    observed: &Observed,
    plan: &UpgradePlan,
    transitions: &[Transition],
    meta: &RevisionMeta,
) -> Result<(), Error> {
    let session = upgrade.session;
    let checking = async {
        let revision = Revision::load(session, meta, Detail::WithChart).await?;
        upgrade.check(revision, meta).await
    };
    let mut deployed = checking
        .await
        .map_err(|error| error.context("Helm succeeded, but the release could not be checked"))?;
    let CheckedRevision { revision, objects } = &mut deployed;
    let mut fields = transitions.iter().flat_map(|transition| &transition.fields);
    if fields.any(EditedField::is_carried)
        && follow_moved_items(session, &mut revision.desired, objects).await
    {
        *objects = Checker::new(session, &revision.desired).check_all().await;
    }
    end_idle_holds(Checker::new(session, &revision.desired), objects).await;
    upgrade.note_newest(meta, Some(revision));
    upgrade.note_secrets(revision, objects).await;
    repair(upgrade, observed, transitions, (meta, revision), objects).await;
    if plan.action == PlannedAction::Upgrade {
        restart_readers(upgrade, (meta, revision), objects, transitions).await;
    }

    let earlier = observed.old().zip(observed.new_revision());
    let earlier: Vec<_> = earlier.into_iter().flat_map(<[_; 2]>::from).collect();
    if let Err(error) = same::record(session, &upgrade.candidate, meta, revision, &earlier).await {
        let text = format!(
            "what the chart renders next could not be recorded, so the next run may upgrade again: {error}"
        );
        upgrade.notes.warn("record", text);
    }
    upgrade.done.deployed = Some(deployed);
    Ok(())
}

async fn repair(
    upgrade: &Upgrade<'_>,
    observed: &Observed,
    transitions: &[Transition],
    (meta, revision): (&RevisionMeta, &Revision),
    objects: &mut [ObjectResult],
) {
    let by_key = Transition::by_key(transitions);
    let has_become_hook = |object: &ObjectResult| {
        let transition = by_key.get(&object.id().key());
        transition.is_some_and(|transition| transition.becomes_hook)
    };
    let repairs = upgrade.options.on_drift != OnDrift::Report;
    let is_selected = |object: &ObjectResult| match object.status {
        ObjectStatus::Missing => has_become_hook(object),
        _ => repairs,
    };
    let checker = Checker::new(upgrade.session, &revision.desired);
    let repairer = Repairer::new(checker, objects, &upgrade.options.repair, Some(meta));
    repairer
        .repair(objects, &|object| {
            if is_selected(object) {
                all_but_the_carried(object, &by_key)
            } else {
                None
            }
        })
        .await;
    for object in objects {
        let was_edited = observed
            .base()
            .is_some_and(|base| base.edited.contains(object.id()));
        if matches!(object.status, ObjectStatus::Missing) && !is_selected(object) {
            // Helm has just created it, so a hook or a controller deleted it, and meant to.
            let error = Error::new(
                Code::Contended,
                "it was deleted as soon as Helm had created it",
            );
            let hint = "if the chart does that, accept it with a `missing` rule";
            object.outcome = Outcome::blocked(error.with_hint(hint));
        } else if was_edited && !object.outcome.is_written {
            repairer.reclaim_fields(object).await;
        }
    }
}

/// A value that `--keep-excused` has kept against the chart may have lost its excuse by that, and
/// so may one whose item the chart has moved.
fn all_but_the_carried(
    object: &ObjectResult,
    transitions: &HashMap<ObjectKey<'_>, &Transition>,
) -> Option<DriftSelection> {
    let Some(transition) = transitions.get(&object.id().key()) else {
        return Some(DriftSelection::All);
    };
    let is_within_carried = transition.within(EditedField::is_carried);
    let value_of = |change: &Difference| {
        let names: Vec<_> = change.path.fields().map(str::to_owned).collect();
        (names, change.live.as_ref().map(ToString::to_string))
    };
    let carried = transition.fields.iter().filter(|field| field.is_carried());
    let movable = carried.filter(|field| field.difference.path.0.iter().any(Step::is_positional));
    let movable: HashSet<_> = movable.map(|field| value_of(&field.difference)).collect();
    let drift = object.status.findings().map(|finding| &finding.difference);
    let (kept, other): (Vec<_>, Vec<_>) = drift
        .partition(|change| is_within_carried(&change.path) || movable.contains(&value_of(change)));
    // A hold blocks the repair by itself, and says so.
    if kept.is_empty() || object.status.hold().is_some() {
        return Some(DriftSelection::All);
    }
    (!other.is_empty())
        .then(|| DriftSelection::Except(kept.into_iter().map(Difference::key).collect()))
}
