//! Deletes an object of which an immutable field must change, and creates it again.
//!
//! Nothing is deleted until the object has opted in, the server has accepted both the replacement
//! and the deletion in dry runs, nothing else would be harmed, and the backup is on disk.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::dependents::{self, Impact};
use super::error::RepairError;
use super::object_repair::{Next, ObjectRepair, contended};
use super::plan::{Plan, RecreatePlan};
use super::{own_rights, safeguards};
use crate::check::MAX_ATTEMPTS;
use crate::client::{ApiError, ObjectWriter, Propagation};
use crate::model::{Action, Comparison, Confirmation, Error, ObjectStatus, Outcome};
use crate::object::live::LiveObject;
use crate::patch::Patch;
use crate::patch::replacement::{carried, for_dry_run_create, without_server_fields};

/// Longer than a pod's default grace period.
const DELETION_TIMEOUT: Duration = Duration::from_mins(1);
/// How long a deletion is still waited for after the run is cancelled.
const CANCELLED_DELETION_TIMEOUT: Duration = Duration::from_secs(10);

/// What came of putting a deleted object back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Restored {
    Yes,
    /// A new object has its name.
    Replaced,
    No,
}

/// Whether the server refused the patch only because a field cannot change.
pub async fn is_called_for(
    repair: &ObjectRepair<'_>,
    comparison: &Comparison,
    refusal: &ApiError,
) -> bool {
    let planner = repair.planner();
    if !refusal.is_invalid() || !planner.selects_all(comparison) {
        return false;
    }
    // A CRD words its rules as it likes. If the patched object is valid as a new one, then what the
    // server refuses is the change.
    refusal.names_immutable_field() || {
        let patched = without_server_fields(repair.object.id(), planner.patched(comparison));
        dry_run_create(repair, &patched, &comparison.live)
            .await
            .is_ok()
    }
}

pub async fn recreate(
    repair: &mut ObjectRepair<'_>,
    comparison: &Comparison,
    refusal: &ApiError,
) -> Result<Next, RepairError> {
    let Some(mut replacement) = delete(repair, comparison, refusal).await? else {
        return Ok(Next::ReadAgain);
    };
    if repair.is_dry_run() {
        return Ok(Next::Done);
    }
    repair
        .context
        .due_restarts
        .note_on(repair.object.id(), &mut replacement);
    let writer = repair.writer()?.finishing();
    let created = match writer.create(&replacement).await {
        Err(error)
            if error.is_already_exists() || (error.may_have_applied() && error.is_refusal()) =>
        {
            writer.get().await.ok().flatten().ok_or(error)
        }
        outcome => outcome,
    };
    match created {
        Ok(live) => {
            forget_replacement(repair);
            let carried: Vec<_> = carried(&comparison.verdict).into_iter().cloned().collect();
            let live = repair
                .restore_authors(&comparison.live, &carried, live)
                .await?;
            repair.after_create(live).await
        }
        Err(error) => {
            let is_back =
                error.is_refusal() && restore(repair, &comparison.live).await == Restored::Yes;
            if is_back {
                forget_replacement(repair);
            }
            let fate = if is_back {
                "so it was put back as it was"
            } else {
                "so it is missing"
            };
            Err(RepairError::Failed(Error::from(error).context(
                format_args!("it was deleted and could not be created again, {fate}"),
            )))
        }
    }
}

/// The first half of a recreation, of which Helm does the second. Returns the object as it was, if
/// it was deleted.
pub async fn delete_for_recreate(
    mut repair: ObjectRepair<'_>,
    mut status: ObjectStatus,
) -> (Outcome, Option<LiveObject>) {
    for _ in 0..MAX_ATTEMPTS {
        let Some(comparison) = status
            .comparison()
            .filter(|comparison| comparison.confirmation == Confirmation::Refused)
        else {
            return (repair.outcome, None);
        };
        let outcome = match delete_if_immutable(&mut repair, &status, comparison).await {
            Ok(Next::ReadAgain) => {
                status = repair.context.checker.check(repair.object).await;
                continue;
            }
            Ok(_) => repair.outcome,
            Err(error) => repair.end_with(error),
        };
        // An error may have come after the deletion.
        let deleted = outcome.is_written.then(|| comparison.live.clone());
        return (outcome, deleted);
    }
    (repair.end_with(contended()), None)
}

async fn delete_if_immutable(
    repair: &mut ObjectRepair<'_>,
    status: &ObjectStatus,
    comparison: &Comparison,
) -> Result<Next, RepairError> {
    let patch = match repair.planner().plan(status) {
        Ok(Plan::Patch(plan)) => plan.patch,
        Err(held) if status.hold().is_some() => return Err(held),
        _ => return Ok(Next::Done),
    };
    let Err(refusal) = repair.writer()?.dry_run().patch(&patch).await else {
        return Ok(Next::Done);
    };
    if refusal.is_stale() {
        return Ok(Next::ReadAgain);
    }
    if !is_called_for(repair, comparison, &refusal).await {
        return Ok(Next::Done);
    }
    repair.context.check_not_adopted(&comparison.live).await?;
    Ok(delete(repair, comparison, &refusal)
        .await?
        .map_or(Next::ReadAgain, |_| Next::Done))
}

/// Returns the replacement once the object is gone, or `None` if it changed and must be read again.
async fn delete(
    repair: &mut ObjectRepair<'_>,
    comparison: &Comparison,
    refusal: &ApiError,
) -> Result<Option<Value>, RepairError> {
    let live = &comparison.live;
    let plan = check_recreate(repair, comparison, refusal).await?;
    match repair
        .writer()?
        .dry_run()
        .delete(live, plan.propagation)
        .await
    {
        Err(error) if error.is_stale() => return Ok(None),
        outcome => outcome.map_err(|error| spared(refusal, "it cannot be deleted", error))?,
    }
    if !repair.is_dry_run() {
        repair.back_up(live)?;
        repair.context.check_may_write().await?;
        save_replacement(repair, &plan.replacement).map_err(RepairError::Failed)?;
        let deletion = send_deletion(
            repair.writer()?.finishing(),
            live,
            plan.propagation,
            refusal,
        )
        .await;
        if matches!(deletion, Ok(false) | Err(RepairError::Blocked(_))) {
            forget_replacement(repair);
        }
        if !deletion? {
            return Ok(None);
        }
    }
    repair.outcome.action = None;
    repair.record(Action::Recreated);
    if !repair.is_dry_run() {
        wait_until_gone(repair, live).await?;
    }
    Ok(Some(plan.replacement))
}

/// Returns the plan if nothing speaks against the recreation.
async fn check_recreate(
    repair: &mut ObjectRepair<'_>,
    comparison: &Comparison,
    refusal: &ApiError,
) -> Result<RecreatePlan, RepairError> {
    let (cluster, id, live) = (
        repair.context.checker.session.cluster,
        repair.object.id(),
        &comparison.live,
    );
    let blocked = |why: String| RepairError::Blocked(safeguards::spared(refusal, why));
    // An object that needs recreating as soon as it is created would need it for ever.
    if matches!(
        repair.outcome.action,
        Some(Action::Created | Action::Recreated)
    ) {
        return Err(RepairError::Blocked(refusal.clone().into()));
    }
    let plan = repair
        .planner()
        .plan_recreation(comparison, &refusal.to_string())
        .map_err(RepairError::Blocked)?;
    dry_run_create(repair, &plan.replacement, live)
        .await
        .map_err(|error| explained(refusal, "its replacement is refused too", error))?;

    let own_rights = own_rights::at_stake(cluster.client(), id, &live.body).await;
    if let Some(why) = own_rights.map_err(|error| {
        spared(
            refusal,
            "whether this run's rights rest on it cannot be read",
            error,
        )
    })? {
        return Err(blocked(why));
    }
    match dependents::assess(cluster, id, live, &plan)
        .await
        .map_err(|error| spared(refusal, "what depends on it cannot be read", error))?
    {
        Impact::Harmful(why) => Err(blocked(why)),
        Impact::Harmless {
            propagation,
            warning,
        } => {
            repair.outcome.warnings.extend(warning);
            Ok(RecreatePlan {
                propagation,
                ..plan
            })
        }
    }
}

/// Succeeds if the server would create `object` once `old` is gone.
async fn dry_run_create(
    repair: &ObjectRepair<'_>,
    object: &Value,
    old: &LiveObject,
) -> Result<(), RepairError> {
    let candidate = for_dry_run_create(repair.object.id(), object, &old.body);
    match repair.writer()?.dry_run().create(&candidate).await {
        // The server finds the name taken only after admission and validation have passed.
        Err(error) if !error.is_already_exists() => Err(error.into()),
        _ => Ok(()),
    }
}

/// Only a replacement that carries excused values is saved. Any other follows from the manifest.
fn save_replacement(repair: &ObjectRepair<'_>, replacement: &Value) -> Result<(), Error> {
    let (context, declared) = (repair.context, &repair.object.declared);
    if context.checker.is_rendered_only
        || *replacement == without_server_fields(&declared.id, declared.body.clone())
    {
        return Ok(());
    }
    context.options.backups.save_replacement(
        &context.client().endpoint().server,
        declared,
        replacement,
    )
}

fn forget_replacement(repair: &ObjectRepair<'_>) {
    let context = repair.context;
    context
        .options
        .backups
        .remove_replacement(&context.client().endpoint().server, repair.object.id());
}

/// Returns whether it was `old` that was deleted, and not that the object had changed.
async fn send_deletion(
    writer: ObjectWriter<'_>,
    old: &LiveObject,
    propagation: Propagation,
    refusal: &ApiError,
) -> Result<bool, RepairError> {
    match writer.delete(old, propagation).await {
        Ok(()) => Ok(true),
        Err(error) if error.is_stale() && !error.may_have_applied() => Ok(false),
        Err(error) if error.is_refusal() && !error.may_have_applied() => {
            Err(spared(refusal, "it cannot be deleted", error))
        }
        // An attempt whose answer was lost may have been carried out.
        Err(error) => match writer.get().await {
            Ok(now) => Ok(now.is_none_or(|now| now.uid() == old.uid() && now.is_terminating())),
            Err(_) => Err(RepairError::Failed(
                Error::from(error).context("it may have been deleted"),
            )),
        },
    }
}

async fn wait_until_gone(repair: &ObjectRepair<'_>, old: &LiveObject) -> Result<(), RepairError> {
    let (writer, cancellation) = (
        repair.writer()?.finishing(),
        repair.context.client().cancellation(),
    );
    let (mut deadline, mut interval) =
        (Instant::now() + DELETION_TIMEOUT, Duration::from_millis(20));
    loop {
        let now = writer.get().await.map_err(|error| {
            RepairError::Failed(Error::from(error).context("it was deleted, and is missing"))
        })?;
        let Some(terminating) = now.filter(|now| now.uid() == old.uid()) else {
            return Ok(());
        };
        if cancellation.reason().is_some() {
            deadline = deadline.min(Instant::now() + CANCELLED_DELETION_TIMEOUT);
        }
        if Instant::now() > deadline {
            return Err(RepairError::Blocked(Error::terminating(&terminating)));
        }
        tokio::time::sleep(interval).await;
        interval = (interval * 2).min(Duration::from_millis(500));
    }
}

/// Creates `old` again, with its field managers, so that its drift still shows. A Job would run
/// again, and stays deleted.
pub async fn restore(repair: &ObjectRepair<'_>, old: &LiveObject) -> Restored {
    let id = repair.object.id();
    let Ok(writer) = repair.writer().map(ObjectWriter::finishing) else {
        return Restored::No;
    };
    let created = if id.is("batch", "Job") {
        None
    } else {
        writer
            .create(&without_server_fields(id, old.body.clone()))
            .await
            .ok()
    };
    let Some(mut live) = created else {
        let is_replaced = writer
            .get()
            .await
            .is_ok_and(|now| now.is_some_and(|now| !now.is_terminating()));
        return if is_replaced {
            Restored::Replaced
        } else {
            Restored::No
        };
    };
    for _ in 0..MAX_ATTEMPTS {
        match writer
            .patch(&Patch::of_managed_fields(&live, &old.managed))
            .await
        {
            Err(error) if error.is_stale() => {
                live = writer.get().await.ok().flatten().unwrap_or(live);
            }
            _ => break,
        }
    }
    Restored::Yes
}

fn spared(refusal: &ApiError, why: &str, error: ApiError) -> RepairError {
    explained(refusal, why, error.into())
}

/// Puts the `refusal` that led to the recreation ahead of the `error` that blocks it.
fn explained(refusal: &ApiError, why: &str, error: RepairError) -> RepairError {
    match error {
        RepairError::Blocked(error) => {
            RepairError::Blocked(safeguards::spared(refusal, format_args!("{why}: {error}")))
        }
        failed @ RepairError::Failed(_) => failed,
    }
}
