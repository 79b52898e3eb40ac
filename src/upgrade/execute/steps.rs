//! The steps of a real run, in their order.

use std::collections::HashSet;

use futures_util::future::join_all;

use super::{backups, helm_run, verify};
use crate::check::Checker;
use crate::model::Error;
use crate::transition::{Request, Transition};
use crate::upgrade::context::Upgrade;
use crate::upgrade::observed::Observed;
use crate::upgrade::plan::{PlannedAction, UpgradePlan};
use crate::upgrade::{preview, recreation, repairs};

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
        to_recreate = recreation::rehearse(upgrade, observed).await;
    }
    read_again(upgrade, observed, &plan.transitions).await;
    let transitions = match plan.transitions_now(observed, &upgrade.candidate.helm.flags) {
        Ok(transitions) => transitions,
        Err(stop) => {
            upgrade.done.reason = Some(stop.explain(observed)?);
            return Ok(());
        }
    };
    backups::save(upgrade, observed, &transitions, &to_recreate)?;
    let (deleted, deletion) = recreation::delete(upgrade, observed, to_recreate).await;
    let deployment = match deletion {
        Ok(()) => Box::pin(helm_run::run(upgrade, observed, plan, &transitions)).await,
        Err(error) => Err(error),
    };
    match deployment {
        Ok(meta) => Box::pin(verify::verify(upgrade, observed, plan, &meta)).await,
        Err(error) => {
            recreation::put_back(upgrade, observed, deleted).await;
            Err(error)
        }
    }
}

/// An autoscaler may have written while the chart was rendered, and a Secret may have been
/// rotated. So the objects with something to keep or to save are read just before Helm runs.
async fn read_again(
    upgrade: &mut Upgrade<'_>,
    observed: &mut Observed,
    transitions: &[Transition],
) {
    let Some(base) = observed.base_mut() else {
        return;
    };
    let is_at_stake = |transition: &&Transition| {
        transition.request != Request::None
            && (transition.id.is_secret() || !transition.fields.is_empty())
    };
    let at_stake: HashSet<_> = transitions
        .iter()
        .filter(is_at_stake)
        .map(|one| one.id.key())
        .collect();
    upgrade.session.cluster.invalidate();
    let checker = Checker::new(upgrade.session, &base.checked.revision.desired);
    let objects = base.checked.objects.iter_mut();
    let stale =
        objects.filter(|object| object.outcome.is_written || at_stake.contains(&object.id().key()));
    join_all(
        stale.map(async |object| object.status = Box::pin(checker.check(&object.desired)).await),
    )
    .await;
    upgrade
        .note_secrets(&base.checked.revision, &base.checked.objects)
        .await;
}
