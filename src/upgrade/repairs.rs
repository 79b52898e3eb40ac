//! The repairs of a plan. A preview makes the very same ones, as dry runs.

use super::context::Upgrade;
use super::observed::{Base, Observed};
use super::plan::{self, PlannedAction, UpgradePlan};
use crate::check::Checker;
use crate::model::{Action, Code, Confirmation, Error, ObjectResult, State};
use crate::repair::{DriftSelection, Repairer, Select, repair_release};
use crate::transition::{EditedField, FieldStatus, InChart, Transition};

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
            let transitions = Transition::by_key(&plan.transitions);
            let select = |object: &ObjectResult| {
                drift_to_repair_first(transitions.get(&object.id().key())?, object)
            };
            repair_some(upgrade, base, &select).await?;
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
            repair_release(checker, objects, Some(&base.newest), options, &select).await;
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
    select: Select<'_>,
) -> Result<(), Error> {
    let checker = Checker::new(upgrade.session, &base.checked.revision.desired);
    let (objects, options) = (&mut base.checked.objects, &upgrade.options.repair);
    let select = |object: &ObjectResult| unless_held(upgrade, object, select(object)?);
    Repairer::new(checker, objects, options, Some(&base.newest))
        .repair(objects, &select)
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
    let fields = EditedField::all_of(object);
    let held = fields
        .iter()
        .filter(|field| field.status == FieldStatus::Held);
    let held = held.map(|field| field.difference.key()).collect();
    fields
        .iter()
        .any(EditedField::is_drift)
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
