//! The steps of a preview, in the order of the real run.

use super::describe::Description;
use super::trials::{self, Answers};
use crate::check::{Revision, Session};
use crate::helm::{Flag, HelmFlags};
use crate::model::{Cause, Confirmation, Error};
use crate::object::{Identity, is_zero};
use crate::upgrade::context::Upgrade;
use crate::upgrade::observed::Observed;
use crate::upgrade::plan::{PlannedAction, UpgradePlan, losses};
use crate::upgrade::{immutable, repairs, restarts};

pub async fn preview(
    upgrade: &mut Upgrade<'_>,
    observed: &mut Observed,
    plan: &UpgradePlan,
) -> Result<(), Error> {
    let (session, flags) = (upgrade.session, &upgrade.candidate.helm.flags);
    let runs_helm = Box::pin(repairs::carry_out(upgrade, observed, plan)).await?;
    upgrade.done.makes_revision = runs_helm;
    if runs_helm && plan.action == PlannedAction::Upgrade {
        let planned = immutable::rehearse(upgrade, observed).await;
        immutable::note(observed, planned);
        if let Some(base) = observed.base_mut() {
            let (revision, objects) = (&base.checked.revision, &mut base.checked.objects);
            restarts::restart_readers(
                upgrade,
                (&base.newest, revision),
                objects,
                &plan.transitions,
            )
            .await;
        }
    }
    let new = shown_revision(observed, plan, runs_helm);
    // The requests of a revision for drift alone were tried when it was planned.
    let trying = async {
        if runs_helm && plan.action != PlannedAction::RepairThenUpgrade {
            trials::try_plan(
                session,
                observed,
                plan,
                flags,
                upgrade.options.assumed.is_some(),
            )
            .await
        } else {
            Answers::default()
        }
    };
    let (answers, again) = tokio::join!(
        Box::pin(trying),
        Box::pin(render_again(upgrade, observed, new))
    );
    if runs_helm {
        let unnamed = losses(observed, &plan.transitions)
            .into_iter()
            .filter(|transition| {
                transition.id.is_secret()
                    && !transition.has_values_to_restore()
                    && !transition
                        .found
                        .as_ref()
                        .is_some_and(|found| found.status.has_drift())
            });
        for transition in unnamed {
            let text = format!(
                "{} would lose a value that no revision holds, and be saved first",
                transition.id
            );
            upgrade.notes.warnings.push(text.into());
        }
    }
    warn_of_reused_values(upgrade, observed);
    let description = Description {
        observed,
        plan,
        runs_helm,
        new,
        again: again.as_ref(),
        deployed: &[],
        secrets: &upgrade.notes.secrets,
        flags,
    };
    let (preview, warnings) = Box::pin(description.to_preview(answers, session)).await;
    upgrade.done.preview = Some(preview);
    upgrade.notes.warnings.extend(warnings);
    Ok(())
}

/// For `--show-preview`: what the run has done, as `diff` would have foreseen it.
pub async fn describe_real_run(upgrade: &mut Upgrade<'_>, observed: &Observed, plan: &UpgradePlan) {
    let checked = upgrade.done.deployed.as_ref();
    let deployed = checked.map(|checked| &checked.revision);
    let description = Description {
        observed,
        plan,
        runs_helm: deployed.is_some(),
        new: deployed.or(shown_revision(observed, plan, false)),
        again: deployed.and(observed.new_revision()),
        deployed: checked.map_or(&[], |checked| &checked.objects),
        secrets: &upgrade.notes.secrets,
        flags: &upgrade.candidate.helm.flags,
    };
    let (preview, _) = Box::pin(description.to_preview(Answers::default(), upgrade.session)).await;
    upgrade.done.preview = Some(preview);
}

/// What Helm would fail on once the drift is repaired, if that can be foreseen.
pub async fn first_refusal(
    session: &Session<'_>,
    observed: &Observed,
    plan: &UpgradePlan,
) -> Option<(Identity, Error)> {
    let mut refusals = trials::try_plan(session, observed, plan, &HelmFlags::default(), false)
        .await
        .refusals;
    // Such drift is ended by a recreation, or else it is left and there is no revision anyway.
    for object in observed.objects() {
        if object
            .status
            .comparison()
            .is_some_and(|found| found.confirmation == Confirmation::Refused)
        {
            refusals.remove(object.id());
        }
    }
    refusals.pop_first()
}

/// A preview shows what the chart and the values change even if something stops the upgrade.
fn shown_revision<'a>(
    observed: &'a Observed,
    plan: &UpgradePlan,
    runs_helm: bool,
) -> Option<&'a Revision> {
    let inputs_differ = plan
        .causes
        .iter()
        .any(|cause| !matches!(cause, Cause::Drift | Cause::Failed));
    if runs_helm || inputs_differ {
        observed.new_revision()
    } else {
        None
    }
}

/// A second rendering shows what is random, if it is made in the same way as the first.
async fn render_again(
    upgrade: &Upgrade<'_>,
    observed: &Observed,
    new: Option<&Revision>,
) -> Option<Revision> {
    let candidate = &upgrade.candidate;
    if !candidate.scan(new?).await.names_random_function {
        None
    } else if observed.rendered.as_ref()?.is_template {
        Some(candidate.render_as_template().await.ok()?.0)
    } else {
        candidate.render().await.ok()
    }
}

/// A preview that is given no values would miss an upgrade that somebody made with `--set`.
fn warn_of_reused_values(upgrade: &mut Upgrade<'_>, observed: &Observed) {
    let gives_values = upgrade
        .candidate
        .helm
        .flags
        .iter()
        .any(Flag::is_about_values);
    if !gives_values
        && observed
            .old()
            .is_some_and(|old| !is_zero(&old.details.values()))
    {
        let text = "no values were given, so Helm would reuse those of the release; --reset-values compares with the chart's own";
        upgrade.notes.warn("values", text);
    }
}
