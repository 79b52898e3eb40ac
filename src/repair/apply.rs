//! Carries out one object's plan, checks the result, and plans again if somebody else wrote first.

use serde_json::Value;

use super::error::RepairError;
use super::object_repair::{Next, ObjectRepair, contended};
use super::plan::{PatchPlan, Plan};
use super::{dependents, prune, readers, recreate};
use crate::check::MAX_ATTEMPTS;
use crate::client::ApiError;
use crate::model::{
    Action, Code, Comparison, Decision, Error, ObjectStatus, Outcome, State, Warning,
};
use crate::object::live::LiveObject;
use crate::patch::Patch;

/// Reverting one field can uncover another. Drift that outlasts that is the server's doing.
const MAX_PATCHES: usize = 2;

pub async fn repair(mut repair: ObjectRepair<'_>, found: &ObjectStatus) -> Outcome {
    let (checker, object) = (repair.context.checker, repair.object);
    let mut status = found.clone();
    let mut patches = 0;
    for _ in 0..MAX_ATTEMPTS {
        status = match step(&mut repair, &status, &mut patches).await {
            Ok(Next::Done) => return repair.finish(found, &status),
            Ok(Next::Check(live)) => checker.check_live(object, live).await,
            Ok(Next::ReadAgain) => checker.check(object).await,
            Err(error) => return repair.end_with(error),
        };
    }
    repair.end_with(contended())
}

async fn step(
    repair: &mut ObjectRepair<'_>,
    status: &ObjectStatus,
    patches: &mut usize,
) -> Result<Next, RepairError> {
    let comparison = status.comparison();
    if let Some(comparison) = comparison
        && status.state() == State::Drifted
        && status.whole_hold().is_none()
    {
        repair.context.check_not_adopted(&comparison.live).await?;
    }
    match (repair.planner().plan(status), comparison) {
        (Ok(Plan::Create(object)), _) => create(repair, object).await,
        (Ok(Plan::Delete), _) if let Some(live) = status.live() => {
            Box::pin(prune::prune(repair, live)).await
        }
        (Ok(Plan::Patch(_)), _) if *patches == MAX_PATCHES => {
            let error = Error::new(
                Code::Contended,
                "the server accepts the repair, but admission changes the object again each time",
            );
            Err(RepairError::Blocked(
                error.with_hint("accept the field with a rule"),
            ))
        }
        (Ok(Plan::Patch(plan)), Some(comparison)) => {
            let next = patch(repair, comparison, plan).await?;
            *patches += usize::from(matches!(next, Next::Check(_)));
            Ok(next)
        }
        (plan, comparison) => {
            // Nothing is left to write, but a write may still lack its last step.
            if let Some(comparison) = comparison
                .filter(|comparison| comparison.error.is_none() && status.whole_hold().is_none())
            {
                if let Some(action) = repair.unanswered {
                    repair.record(action);
                    return repair.hand_over_if_applied(comparison.live.clone()).await;
                }
                if !repair.outcome.is_written
                    && repair
                        .context
                        .owes_handover(repair.object, &comparison.live)
                {
                    finish_earlier_run(repair, &comparison.live).await;
                }
            }
            repair.outcome.is_in_sync = status.state() == State::InSync;
            plan.map(|_| Next::Done)
        }
    }
}

async fn create(repair: &mut ObjectRepair<'_>, planned: Value) -> Result<Next, RepairError> {
    let (context, id) = (repair.context, repair.object.id());
    let (backups, server) = (
        &context.options.backups,
        &context.client().endpoint().server,
    );
    let warning = dependents::check_no_released_volume(context.checker.session.cluster, id).await?;
    repair.outcome.warnings.extend(warning);
    // A dry run has not really created the namespace or the CRD.
    let may_lack_prerequisite =
        repair.is_dry_run() && context.checker.desired.declares_prerequisite_of(id);
    if repair.may_ask() && (!may_lack_prerequisite || repair.object.resource().is_some()) {
        let mut object = backups
            .saved_replacement(server, &repair.object.declared)
            .unwrap_or(planned);
        context.due_restarts.note_on(id, &mut object);
        context.check_may_write().await?;
        match repair.writer()?.create(&object).await {
            Ok(live) if !repair.is_dry_run() => {
                repair.record(Action::Created);
                backups.remove_replacement(server, id);
                return repair.after_create(live).await;
            }
            Ok(_) => {}
            Err(error) if may_lack_prerequisite && error.has_code(404) => {}
            Err(error) if repair.goes_on_despite(&error) => {}
            Err(error) if repair.should_read_again(&error, Action::Created) => {
                return Ok(Next::ReadAgain);
            }
            Err(error) => return Err(error.into()),
        }
    }
    repair.record(Action::Created);
    Ok(Next::Done)
}

async fn patch(
    repair: &mut ObjectRepair<'_>,
    comparison: &Comparison,
    plan: PatchPlan,
) -> Result<Next, RepairError> {
    // No patch is sent for real that the server has not accepted in a dry run, if it can do one.
    if !plan.is_confirmed
        && repair.may_ask()
        && let Err(error) = repair.writer()?.dry_run().patch(&plan.patch).await
        && !repair.goes_on_despite(&error)
        && (repair.is_dry_run() || error.is_stale() || error.rejects_content())
    {
        return after_refusal(repair, comparison, error).await;
    }
    if repair.is_dry_run() {
        record_patch(repair, &plan);
        return plan
            .withheld
            .map_or(Ok(Next::Done), |error| Err(RepairError::Blocked(error)));
    }
    // The state that an earlier write of ours left needs no backup.
    if plan.loses_secret_value || (!repair.outcome.is_written && repair.unanswered.is_none()) {
        let (backups, earlier) = (
            &repair.context.options.backups,
            repair.outcome.backup.clone(),
        );
        backups
            .save_before_write(
                repair.object.id(),
                &comparison.live,
                plan.loses_secret_value,
                &mut repair.outcome,
            )
            .map_err(RepairError::Failed)?;
        repair.discard_if_unused(earlier);
    }
    let (id, due_restarts) = (repair.object.id(), &repair.context.due_restarts);
    let patch = if due_restarts.has_readers(id) && plan.reverted.iter().any(readers::is_data) {
        let mut patched = repair.planner().patched(comparison);
        due_restarts.note_on(id, &mut patched);
        Patch::between(&comparison.live, &patched)
    } else {
        plan.patch.clone()
    };
    repair.context.check_may_write().await?;
    match repair.writer()?.patch(&patch).await {
        Ok(live) => {
            record_patch(repair, &plan);
            let live = repair
                .restore_authors(&comparison.live, &plan.staying, live)
                .await?;
            repair.after_write(live).await
        }
        Err(error) => after_refusal(repair, comparison, error).await,
    }
}

fn record_patch(repair: &mut ObjectRepair<'_>, plan: &PatchPlan) {
    repair.record(Action::Patched);
    let reverted = plan
        .reverted
        .iter()
        .map(|path| (path.clone(), Decision::Reverted));
    repair.outcome.decisions.extend(reverted);
    repair
        .outcome
        .warnings
        .extend(plan.warnings.iter().cloned());
}

async fn after_refusal(
    repair: &mut ObjectRepair<'_>,
    comparison: &Comparison,
    error: ApiError,
) -> Result<Next, RepairError> {
    if repair.should_read_again(&error, Action::Patched) {
        Ok(Next::ReadAgain)
    } else if recreate::is_called_for(repair, comparison, &error).await {
        Box::pin(recreate::recreate(repair, comparison, &error)).await
    } else {
        Err(error.into())
    }
}

/// The object is in sync, so the report has no place for this but a warning.
async fn finish_earlier_run(repair: &mut ObjectRepair<'_>, live: &LiveObject) {
    let handed_over = match repair.context.check_may_write().await {
        Ok(()) if !repair.is_dry_run() => repair.hand_over(live.clone()).await.map(drop),
        other => other,
    };
    repair.outcome.is_written = handed_over.is_ok();
    let ending = match handed_over {
        Ok(()) if repair.is_dry_run() => "which would get them back".to_owned(),
        Ok(()) => "which now has them back".to_owned(),
        Err(error) => format!("which cannot get them back: {}", error.into_error()),
    };
    let text = format!(
        "an unfinished repair left fields of {} apart from Helm's apply, {ending}",
        repair.object.id()
    );
    repair.outcome.warnings.push(Warning::from(text));
}
