//! The repairs of a plan. A preview makes the very same ones, as dry runs.

use std::collections::HashMap;

use super::context::Upgrade;
use super::observed::{Base, Observed};
use super::plan::{self, PlannedAction, UpgradePlan};
use crate::check::{Checker, Revision};
use crate::helm::RevisionMeta;
use crate::model::{
    Action, Code, Confirmation, Decision, Error, ObjectResult, ObjectStatus, Outcome, State,
};
use crate::repair::{DriftSelection, Repairer, repair_release};
use crate::transition::{Field, FieldStatus, InChart, Request, Transition};

/// Makes the repairs that come before Helm, or in its place. Returns whether Helm is to run then.
pub async fn carry_out(
    upgrade: &mut Upgrade<'_>,
    observed: &mut Observed,
    plan: &UpgradePlan,
) -> Result<bool, Error> {
    if let PlannedAction::Stop(stop) = &plan.action {
        upgrade.done.reason = Some(stop.explain(observed)?);
    }
    let Some(base) = observed.base_mut() else {
        return Ok(plan.action.runs_helm());
    };
    match plan.action {
        PlannedAction::Upgrade => {
            let transitions: HashMap<_, _> = plan
                .transitions
                .iter()
                .filter(|transition| transition.found.is_some())
                .map(|transition| (transition.id.key(), transition))
                .collect();
            let select = |object: &ObjectResult| {
                drift_to_repair_first(transitions.get(&object.id().key())?, object)
            };
            repair_some(upgrade, base, select).await?;
            // A hold may have been set since the check.
            Ok(!base
                .checked
                .objects
                .iter()
                .any(|object| object.outcome.has_code(Code::Held)))
        }
        PlannedAction::RepairThenUpgrade | PlannedAction::Repair => {
            let checker = Checker::new(upgrade.session, &base.checked.revision.desired);
            let select = |object: &ObjectResult| unless_held(upgrade, object, DriftSelection::All);
            let (objects, options) = (&mut base.checked.objects, &upgrade.options.repair);
            repair_release(checker, objects, Some(&base.newest), options, select).await;
            upgrade.done.reason.clone_from(&plan.avoided);
            if plan.action == PlannedAction::Repair {
                if plan.causes.is_empty() && State::left(objects) == State::Drifted {
                    let message =
                        "the chart and the values are the same, and all the drift is held";
                    upgrade.done.reason = Some(Error::new(Code::Held, message));
                }
                return Ok(false);
            }
            let is_some_left = objects.iter().any(|object| object.outcome.error.is_some());
            if is_some_left {
                upgrade.done.reason = Some(plan::revision_avoided(plan::LEAVES_DRIFT));
            }
            Ok(!is_some_left)
        }
        _ => Ok(plan.action.runs_helm()),
    }
}

/// Repairs the selected drift, and fails if a repair breaks off.
pub async fn repair_some(
    upgrade: &Upgrade<'_>,
    base: &mut Base,
    select: impl Fn(&ObjectResult) -> Option<DriftSelection>,
) -> Result<(), Error> {
    let checker = Checker::new(upgrade.session, &base.checked.revision.desired);
    let (objects, options) = (&mut base.checked.objects, &upgrade.options.repair);
    let select = |object: &ObjectResult| unless_held(upgrade, object, select(object)?);
    Repairer::new(checker, objects, options, Some(&base.newest))
        .repair(objects, select)
        .await;
    first_failure(objects)
}

pub fn first_failure(objects: &[ObjectResult]) -> Result<(), Error> {
    let mut failed = objects
        .iter()
        .filter(|object| object.outcome.action == Some(Action::Failed));
    let error = failed.find_map(|object| {
        let error = object.outcome.error.clone()?;
        Some(error.context(format_args!("cannot repair {}", object.id())))
    });
    error.map_or(Ok(()), Err)
}

/// Leaves held drift out of the `selection`, if the upgrade carries that.
fn unless_held(
    upgrade: &Upgrade<'_>,
    object: &ObjectResult,
    selection: DriftSelection,
) -> Option<DriftSelection> {
    let replaces_objects = upgrade.candidate.helm.flags.replaces_objects();
    let keeps_holds = upgrade.options.keeping.keeps_holds(replaces_objects);
    if object.status.hold().is_none() || !keeps_holds {
        return Some(selection);
    }
    let fields = Field::all_of(object);
    let held = fields
        .iter()
        .filter(|field| field.status == FieldStatus::Held);
    let held = held.map(|field| field.difference.key()).collect();
    fields
        .iter()
        .any(Field::is_drift)
        .then(|| selection.without(held))
}

/// Only drift that the new chart declares as the old one did, so that no field passes through an
/// old value.
fn drift_to_repair_first(transition: &Transition, object: &ObjectResult) -> Option<DriftSelection> {
    let Some(comparison) = object.status.comparison() else {
        return transition.needs_repair_first.then_some(DriftSelection::All);
    };
    // Helm or a recreation must deal with an immutable field, and the repair after Helm with an
    // object that moves to another API version.
    if !transition.needs_repair_first
        || comparison.confirmation == Confirmation::Refused
        || transition.id != *object.id()
    {
        return None;
    }
    let unchanged = transition
        .fields
        .iter()
        .filter(|field| field.is_drift() && field.in_chart == InChart::Unchanged);
    Some(DriftSelection::Only(
        unchanged.map(|field| field.difference.key()).collect(),
    ))
}

/// After an upgrade to other values or another chart: rolls the workloads among `objects` that
/// read a ConfigMap or a Secret whose edit is gone, or warns. Those that the upgrade rolls anyway
/// are spared.
pub async fn restart_readers(
    upgrade: &Upgrade<'_>,
    (meta, revision): (&RevisionMeta, &Revision),
    objects: &mut [ObjectResult],
    transitions: &[Transition],
) {
    let transitions: HashMap<_, _> = transitions.iter().map(|one| (one.id.key(), one)).collect();
    let as_repaired = |object: &ObjectResult| {
        let transition = transitions.get(&object.id().key())?;
        if transition.chart_changes_pods || transition.request == Request::Delete {
            return None;
        }
        let ended = transition
            .fields
            .iter()
            .filter(|field| !field.fate.stays() && !field.comes_back());
        // A repair ahead of the rendering has ended its drift before the transition was made.
        let found = transition.found.as_ref()?;
        let was_missing = matches!(found.status, ObjectStatus::Missing)
            || found.outcome.action == Some(Action::Created);
        let ended = ended.map(|field| (field.difference.path.clone(), Decision::Reverted));
        let outcome = Outcome {
            action: was_missing.then_some(Action::Created),
            decisions: ended
                .chain(found.outcome.decisions.iter().cloned())
                .collect(),
            ..Outcome::default()
        };
        Some(ObjectResult {
            outcome,
            ..object.clone()
        })
    };
    let mut repaired: Vec<_> = objects.iter().filter_map(as_repaired).collect();
    let checker = Checker::new(upgrade.session, &revision.desired);
    repair_release(
        checker,
        &mut repaired,
        Some(meta),
        &upgrade.options.repair,
        |_| None,
    )
    .await;
    let mut outcomes: HashMap<_, _> = repaired
        .into_iter()
        .map(|one| (one.id().clone(), one.outcome))
        .collect();
    for object in objects {
        let Some(restart) = outcomes.remove(object.id()) else {
            continue;
        };
        if restart.error.is_some() {
            object.outcome.follow_with(restart);
        } else {
            object.outcome.is_restarted |= restart.is_restarted;
            object.outcome.is_written |= restart.is_written;
            object.outcome.warnings.extend(restart.warnings);
        }
    }
}
