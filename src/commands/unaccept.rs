//! `helm-drift unaccept`.

use super::decide::{DecisionFlags, collect};
use super::runner::{Runner, in_cluster};
use super::scope::{Scope, ScopeFlags};
use crate::check::{Checked, Session};
use crate::model::{Code, Error};
use crate::report::{Collector, Goal, Subcommand};
use crate::rules::Address;
use crate::triage;

const EXAMPLES: &str = "\
Examples:
  helm-drift unaccept web
  helm-drift unaccept web --only deploy/web:spec.replicas

Exit codes: 0 done, 2 a dry run would change something, 1 an error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    decision: DecisionFlags,
}

impl Args {
    pub fn run(self, runner: Runner) -> u8 {
        let is_dry_run = self.decision.is_dry_run();
        runner.report(Subcommand::Unaccept, is_dry_run, |runner| {
            let mut settings = self.decision.settings(runner, None)?;
            let scope = self.scope.named_scope("unaccept", &mut settings)?;
            if matches!(scope, Scope::Manifest(_)) {
                let error = Error::new(Code::Usage, "a plain manifest has no journal");
                return Err(error.with_hint("delete the rule from its rules file"));
            }
            in_cluster(
                settings,
                &self.decision.common,
                Goal::Chosen,
                async |session, collector| {
                    unaccept(
                        session,
                        scope,
                        &self.decision.choice.only,
                        is_dry_run,
                        collector,
                    )
                    .await;
                },
            )
        })
    }
}

async fn unaccept(
    session: &Session<'_>,
    scope: Scope,
    only: &[Address],
    is_dry_run: bool,
    collector: &mut Collector,
) {
    let has_entries = |checked: &Checked| !checked.desired.accepted.is_empty();
    let mut releases = collect(session, scope, only, collector, has_entries).await;
    let idle = triage::idle_addresses(session, only, &releases).await;
    for release in &mut releases {
        let mut is_written = false;
        if idle.is_ok() && has_entries(release) {
            match triage::unaccept(session, release, only, is_dry_run).await {
                Ok(written) => is_written = written,
                Err(error) => release.error = Some(error),
            }
        }
        let mut result = release.finish(session).await;
        result.is_written |= is_written;
        collector.add(&result);
    }
    match idle {
        Ok(warnings) => warnings
            .into_iter()
            .for_each(|text| collector.warn(text.into())),
        Err(error) if !collector.has_failed() => collector.fail(&error),
        Err(_) => {}
    }
}
