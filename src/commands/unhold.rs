//! `helm-drift unhold`.

use super::decide::{DecisionFlags, collect, report};
use super::runner::{Runner, in_cluster};
use super::scope::{Scope, ScopeFlags};
use crate::check::{Checked, Session};
use crate::report::{Collector, Goal, Subcommand};
use crate::rules::Address;
use crate::triage;

const EXAMPLES: &str = "\
Examples:
  helm-drift unhold web
  helm-drift unhold web --only deploy/web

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
        runner.report(Subcommand::Unhold, is_dry_run, |runner| {
            let mut settings = self.decision.settings(runner, None)?;
            let scope = self.scope.named_scope("unhold", &mut settings)?;
            in_cluster(
                settings,
                &self.decision.common,
                Goal::Chosen,
                async |session, collector| {
                    unhold(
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

async fn unhold(
    session: &Session<'_>,
    scope: Scope,
    only: &[Address],
    is_dry_run: bool,
    collector: &mut Collector,
) {
    let is_wanted = |checked: &Checked| checked.objects.iter().any(triage::has_hold);
    let mut releases = collect(session, scope, only, collector, is_wanted).await;
    let outcome = triage::check_addresses(only, &releases);
    if outcome.is_ok() {
        for release in &mut releases {
            triage::unhold(session, release, only, is_dry_run).await;
        }
    }
    report(session, &releases, outcome, collector).await;
}
