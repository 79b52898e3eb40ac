//! The steps of a real run, in their order.

use super::{backups, helm_run, verify};
use crate::check::{CheckedRevision, Checker};
use crate::model::Error;
use crate::upgrade::context::Upgrade;
use crate::upgrade::observed::Observed;
use crate::upgrade::plan::{PlannedAction, UpgradePlan};
use crate::upgrade::{immutable, preview, repairs};

pub async fn execute(
    upgrade: &mut Upgrade<'_>,
    observed: &mut Observed,
    plan: &UpgradePlan,
) -> Result<(), Error> {
    if Box::pin(repairs::carry_out(upgrade, observed, plan)).await? {
        Box::pin(deploy(upgrade, observed, plan)).await?;
    }
    if upgrade.options.shows_preview {
        Box::pin(preview::describe_real_run(upgrade, observed, plan)).await;
    }
    Ok(())
}

async fn deploy(
    upgrade: &mut Upgrade<'_>,
    observed: &mut Observed,
    plan: &UpgradePlan,
) -> Result<(), Error> {
    let mut to_recreate = Vec::new();
    if plan.action == PlannedAction::Upgrade {
        to_recreate = immutable::rehearse(upgrade, observed).await;
    }
    read_again(upgrade, observed).await;
    let mut transitions = match plan.transitions_now(observed, &upgrade.candidate.helm.flags) {
        Ok(transitions) => transitions,
        Err(stop) => {
            upgrade.done.reason = Some(stop.explain(observed)?);
            return Ok(());
        }
    };
    for transition in &mut transitions {
        if to_recreate
            .iter()
            .any(|(new, _)| *new.id() == transition.id)
        {
            transition.carry_into_new_object();
        }
    }
    upgrade
        .notes
        .warnings
        .extend(plan.warnings_of(&transitions, false));
    backups::save(upgrade, observed, &transitions, &to_recreate)?;
    let (deleted, deletion) = immutable::delete(upgrade, observed, to_recreate).await;
    let deployment = match deletion {
        Ok(()) => Box::pin(helm_run::run(upgrade, observed, plan, &transitions)).await,
        Err(error) => Err(error),
    };
    match deployment {
        Ok(meta) => Box::pin(verify::verify(upgrade, observed, plan, &transitions, &meta)).await,
        Err(error) => {
            immutable::put_back(upgrade, observed, deleted).await;
            Err(error)
        }
    }
}

/// An autoscaler may have written while the chart was rendered, and a Secret may have been rotated.
async fn read_again(upgrade: &mut Upgrade<'_>, observed: &mut Observed) {
    let Some(CheckedRevision { revision, objects }) =
        observed.base_mut().map(|base| &mut base.checked)
    else {
        return;
    };
    upgrade.session.cluster.invalidate();
    let now = Checker::new(upgrade.session, &revision.desired)
        .check_all()
        .await;
    for (object, now) in objects.iter_mut().zip(now) {
        object.status = now.status;
    }
    upgrade.note_secrets(revision, objects).await;
}
