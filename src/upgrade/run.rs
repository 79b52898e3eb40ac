//! One upgrade from start to end.

use super::candidate::Candidate;
use super::context::Upgrade;
use super::given_values::given_values;
use super::observed::Observed;
use super::options::UpgradeOptions;
use super::plan::{PlannedAction, UpgradePlan};
use super::result::RunOutcome;
use super::{execute, observe, plan, prepare, preview, result};
use crate::check::Session;
use crate::helm::Helm;
use crate::model::{Code, Error, ReleaseResult};

pub async fn upgrade(
    session: &Session<'_>,
    helm: &Helm,
    options: &UpgradeOptions,
) -> ReleaseResult {
    session.cluster.expect_manifest();
    let namespace = session.cluster.namespace();
    let mut upgrade = Upgrade {
        session,
        options,
        candidate: Candidate::new(session, helm, options.assumed.as_ref()),
        notes: ReleaseResult {
            name: Some(helm.release.clone()),
            namespace: namespace.to_owned(),
            storage_namespace: Some(namespace.to_owned()),
            ..ReleaseResult::default()
        },
        done: RunOutcome::default(),
    };
    let (mut observed, mut planned) = (None, None);
    let failure = Box::pin(run(&mut upgrade, &mut observed, &mut planned))
        .await
        .err();
    // Without a rendering, nothing tells which values go into a Secret, and Helm may quote any.
    if failure
        .as_ref()
        .is_some_and(|error| error.code == Code::HelmFailed)
        && !upgrade.candidate.has_rendered()
    {
        upgrade.notes.secrets.extend(given_values(&helm.flags));
    }
    result::build(
        upgrade.notes,
        observed.as_ref(),
        planned.as_ref(),
        upgrade.done,
        failure,
    )
}

/// Leaves in `observed` and `planned` as much as it came to know, also if it then fails.
async fn run(
    upgrade: &mut Upgrade<'_>,
    observed: &mut Option<Observed>,
    planned: &mut Option<UpgradePlan>,
) -> Result<(), Error> {
    let (options, helm) = (upgrade.options, upgrade.candidate.helm);
    let observed = observed.insert(Box::pin(observe::observe(upgrade)).await?);
    Box::pin(prepare::prepare(upgrade, observed)).await?;
    let plan = planned.insert(plan::plan(observed, options, helm));
    // A revision that only drift calls for must not turn a healthy release into a failed one.
    if plan.action == PlannedAction::RepairThenUpgrade {
        let refusal = Box::pin(preview::first_refusal(upgrade.session, observed, plan)).await;
        if let Some((id, error)) = refusal {
            *plan = plan.without_revision(observed, &format!("fail on {id}: {}", error.message));
        }
    }
    if options.is_dry_run() {
        upgrade
            .notes
            .warnings
            .extend(plan.warnings_of(&plan.transitions, true));
        Box::pin(preview::preview(upgrade, observed, plan)).await
    } else {
        Box::pin(execute::execute(upgrade, observed, plan)).await
    }
}
