//! Builds the result of an upgrade, once, from what was observed, planned and done. No I/O.

use std::collections::HashMap;

use super::chart_diff;
use super::observed::{Observed, ReleaseState};
use super::plan::{PlannedAction, Stop, UpgradePlan};
use crate::check::CheckedRevision;
use crate::model::{
    Action, Code, Error, Fate, ObjectResult, ObjectStatus, Outcome, Preview, ReleaseAction,
    ReleaseResult, State, UpgradeResult,
};
use crate::repair::hold_error;
use crate::transition::{FieldStatus, InChart, Transition};

/// What a preview or a real run has come to.
#[derive(Default)]
pub struct RunOutcome {
    /// Helm has deployed a revision, or in a preview would try to.
    pub makes_revision: bool,
    /// Helm or this run has written a record, whatever came of it.
    pub has_written_records: bool,
    /// The new revision, as Helm and the repair after it have left it.
    pub deployed: Option<CheckedRevision>,
    pub preview: Option<Preview>,
    /// Why there is no new revision.
    pub reason: Option<Error>,
}

/// `result` has the warnings, the values to mask and the newest revision already.
pub fn build(
    mut result: ReleaseResult,
    observed: Option<&Observed>,
    plan: Option<&UpgradePlan>,
    done: RunOutcome,
    failure: Option<Error>,
) -> ReleaseResult {
    let mut upgrade = UpgradeResult {
        causes: plan.map(|plan| plan.causes.clone()).unwrap_or_default(),
        ..UpgradeResult::default()
    };
    if let Some(observed) = observed {
        let objects = objects(observed, plan, &done);
        result.add_warnings_of(&objects);
        result.is_written = objects.iter().any(|object| object.outcome.is_written);
        (result.state, result.end_state) = states(observed, plan, &done, &objects);
        result.objects = objects
            .into_iter()
            .filter(ObjectResult::is_notable)
            .collect();
        result.reason = reason(observed, plan, &done);
        if let Some(deployed) = &done.deployed {
            result.objects_checked = deployed.objects.len();
            let old = observed.old().map(|old| &old.desired);
            upgrade.chart_changes = chart_diff::chart_changes(old, &deployed.revision.desired);
        } else if has_judged_base(observed, plan) {
            result.objects_checked = observed.objects().len();
        }
    }
    upgrade.action = match plan.map(|plan| &plan.action) {
        Some(PlannedAction::Install) if done.makes_revision => ReleaseAction::Installed,
        Some(PlannedAction::RollBack) if done.makes_revision => ReleaseAction::RolledBack,
        _ if done.makes_revision => ReleaseAction::Upgraded,
        _ if result.is_written || (done.has_written_records && failure.is_none()) => {
            ReleaseAction::Repaired
        }
        _ => ReleaseAction::None,
    };
    result.is_written |= done.makes_revision || done.has_written_records;
    if failure.is_some() {
        result.end_state = State::Unknown;
    }
    (upgrade.preview, upgrade.failure) = (done.preview, failure);
    result.upgrade = Some(upgrade);
    result
}

/// After a failed revision, what differs from the base need not be drift.
fn has_judged_base(observed: &Observed, plan: Option<&UpgradePlan>) -> bool {
    matches!(observed.release, ReleaseState::Deployed(_))
        || plan.is_some_and(|plan| plan.action == PlannedAction::RollBack)
}

/// As the release was found, and as it is left.
fn states(
    observed: &Observed,
    plan: Option<&UpgradePlan>,
    done: &RunOutcome,
    objects: &[ObjectResult],
) -> (State, State) {
    let first_found = observed
        .base()
        .iter()
        .flat_map(|base| &base.first_found)
        .map(ObjectStatus::state)
        .max();
    let as_found = first_found.unwrap_or(State::InSync);
    let found = match observed.release {
        ReleaseState::Absent { .. } => State::InSync,
        _ if has_judged_base(observed, plan) => as_found,
        _ => State::Unknown,
    };
    let left = match (&done.deployed, plan.map(|plan| &plan.action)) {
        (Some(deployed), _) => State::left(&deployed.objects),
        // Drift that Helm leaves alone is no difference that a rollback makes.
        (None, Some(PlannedAction::RollBack))
            if as_found == State::Drifted && !done.makes_revision =>
        {
            State::InSync
        }
        (None, _)
            if done.makes_revision && observed.base().is_some() && observed.rendered.is_some() =>
        {
            as_found
        }
        (None, _) if done.makes_revision => State::Drifted,
        (None, Some(PlannedAction::Stop(_) | PlannedAction::Upgrade)) => {
            State::left(objects).max(State::Drifted)
        }
        (None, _) => State::left(objects),
    };
    (found, left)
}

fn reason(observed: &Observed, plan: Option<&UpgradePlan>, done: &RunOutcome) -> Option<Error> {
    let is_held = plan.is_some_and(|plan| plan.action == PlannedAction::Stop(Stop::Held));
    match &observed.release {
        _ if has_judged_base(observed, plan) => done.reason.clone(),
        ReleaseState::Failed(base) if done.makes_revision => Some(Error::new(
            Code::ReleaseFailed,
            format!("revision {} had failed", base.newest.number),
        )),
        ReleaseState::Failed(base) if is_held || done.reason.is_none() => {
            Some(base.newest.not_deployed_error())
        }
        ReleaseState::Pending(newest) => Some(newest.not_deployed_error()),
        _ => done.reason.clone(),
    }
}

/// Each object with the drift that was first found in it, and with what became of that.
fn objects(
    observed: &Observed,
    plan: Option<&UpgradePlan>,
    done: &RunOutcome,
) -> Vec<ObjectResult> {
    let transitions = Transition::by_key(plan.map_or(&[], |plan| &plan.transitions));
    let deployed = done.deployed.iter().flat_map(|deployed| &deployed.objects);
    let mut later: HashMap<_, _> = deployed
        .clone()
        .map(|object| (object.id().key(), object))
        .collect();
    let mut objects = Vec::new();
    for (observed_object, status) in as_first_found(observed, plan, done) {
        let mut object = ObjectResult {
            status,
            ..observed_object.clone()
        };
        let key = observed_object.id().key();
        let (transition, after) = (transitions.get(&key).copied(), later.get(&key).copied());
        // What was only excused is told as Helm left it, since Helm may have overwritten it.
        if done.deployed.is_some() && !object.status.has_drift() && object.outcome.action.is_none()
        {
            if let Some(after) = later.remove(&key) {
                object.outcome.follow_with(after.outcome.clone());
                objects.push(ObjectResult {
                    outcome: object.outcome,
                    ..after.clone()
                });
            }
            continue;
        }
        if let Some(transition) = transition {
            add_fates(&mut object, transition, done);
            if done.makes_revision {
                add_helms_write(&mut object, transition, after, done.deployed.is_some());
            }
        }
        if let Some(after) = later.remove(&key).filter(|after| after.is_notable()) {
            add_later_repair(&mut object.outcome, after);
        }
        objects.push(object);
    }
    objects.extend(
        deployed
            .filter(|object| later.contains_key(&object.id().key()))
            .cloned(),
    );
    if plan.is_some_and(|plan| plan.action == PlannedAction::Stop(Stop::Held)) {
        block_held(&mut objects, observed);
    }
    objects
}

/// The objects that the report may speak of, each with its status at the start of the run.
fn as_first_found<'a>(
    observed: &'a Observed,
    plan: Option<&UpgradePlan>,
    done: &RunOutcome,
) -> Vec<(&'a ObjectResult, ObjectStatus)> {
    let is_acted_on = |object: &ObjectResult| {
        object.outcome.action.is_some()
            || object.outcome.backup.is_some()
            || object.outcome.is_restarted
    };
    let mut objects = Vec::new();
    if let Some(base) = observed.base() {
        let shows_drift =
            done.preview.is_some() && plan.is_some_and(|plan| plan.action.runs_helm());
        let all = base
            .checked
            .objects
            .iter()
            .zip(base.first_found.iter().cloned());
        objects.extend(all.filter(|(object, status)| {
            has_judged_base(observed, plan)
                || is_acted_on(object)
                || (shows_drift && status.has_drift())
        }));
    }
    let existing = observed
        .existing()
        .iter()
        .filter(|object| object.outcome.action.is_some());
    objects.extend(existing.map(|object| (object, ObjectStatus::InSync)));
    let crds = observed.crds.objects.iter().filter(|crd| is_acted_on(crd));
    objects.extend(crds.map(|crd| (crd, crd.status.clone())));
    objects
}

/// A repair that is blocked or fails leaves the drift that was to be reverted by it.
fn add_fates(object: &mut ObjectResult, transition: &Transition, done: &RunOutcome) {
    let is_repair_refused = object.outcome.error.is_some();
    for field in &transition.fields {
        let path = &field.difference.path;
        let is_reverted =
            object.outcome.decision_on(path).is_some() || object.outcome.is_repaired();
        let fate = match field.status {
            FieldStatus::Excused(_) if done.makes_revision => field.fate.clone(),
            FieldStatus::Excused(_) => continue,
            _ if done.preview.is_none() => continue,
            FieldStatus::Drifted(_) if is_reverted && field.in_chart == InChart::Unchanged => {
                Fate::Reverted
            }
            _ if !done.makes_revision => Fate::Kept,
            _ if is_repair_refused && !field.is_sent && field.fate != Fate::Agreed => Fate::Kept,
            _ => field.fate.clone(),
        };
        object.outcome.fates.insert(path.clone(), fate);
    }
    // A repair ahead of the rendering has ended this drift before the plan was made.
    if done.preview.is_some() {
        for finding in object.status.findings() {
            object
                .outcome
                .fates
                .entry(finding.difference.path.clone())
                .or_insert(Fate::Reverted);
        }
    }
}

/// Counts Helm's write as the repair of the drift that it ends. `after` is the object in the new
/// revision, if that `is_checked` and has it.
fn add_helms_write(
    object: &mut ObjectResult,
    transition: &Transition,
    after: Option<&ObjectResult>,
    is_checked: bool,
) {
    let action = match object.status {
        ObjectStatus::Missing => Action::Created,
        ObjectStatus::Present(_) if object.status.has_drift() => Action::Patched,
        _ => return,
    };
    let is_ended = if is_checked {
        after.is_none_or(|after| after.status.state() == State::InSync)
    } else {
        let mut fields = transition.fields.iter();
        object.outcome.action.is_none()
            && fields.all(|field| {
                matches!(field.status, FieldStatus::Excused(_)) || field.fate != Fate::Kept
            })
    };
    if is_ended && !object.outcome.is_repaired() {
        object.outcome.action = transition.new.is_some().then_some(action);
        (object.outcome.error, object.outcome.is_in_sync) = (None, true);
    }
}

/// Takes in the check and the repair that followed Helm.
fn add_later_repair(outcome: &mut Outcome, after: &ObjectResult) {
    let earlier_repair = outcome.action.filter(|action| action.is_repair());
    let is_in_sync = after.end_state() == State::InSync;
    outcome.follow_with(Outcome {
        is_in_sync,
        error: after.error(),
        ..after.outcome.clone()
    });
    if is_in_sync {
        outcome.error = None;
        outcome.action = earlier_repair.or(outcome.action);
    }
}

fn block_held(objects: &mut Vec<ObjectResult>, observed: &Observed) {
    for held in observed.base().iter().flat_map(|base| &base.held) {
        let position = objects
            .iter()
            .position(|object| object.id() == held.id())
            .unwrap_or_else(|| {
                objects.push(held.clone());
                objects.len() - 1
            });
        if let Some(error) = hold_error(&held.status) {
            objects[position]
                .outcome
                .follow_with(Outcome::blocked(error));
        }
    }
}
