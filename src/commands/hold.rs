//! `helm-drift hold`.

use super::decide::{DecisionFlags, choose_for_all};
use super::runner::Runner;
use super::scope::ScopeFlags;
use crate::cli::parsers::{expiry_after, not_blank};
use crate::report::Subcommand;
use crate::rules::Expiry;
use crate::triage::{Choice, HoldOptions, TriageOptions};

const EXAMPLES: &str = "\
Examples:
  helm-drift hold web --reason 'hotfix for the outage' --for 2d
  helm-drift hold web --reason 'more memory' --only deploy/web:spec.template.spec.containers

Exit codes: 0 done, 2 something cannot be held or a dry run would change something, 1 an error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scope: ScopeFlags,
    /// Why the drift must stay
    #[arg(long, value_name = "TEXT", value_parser = not_blank::<String>)]
    reason: String,
    /// End the hold after this long, such as 12h or 7d
    #[arg(long = "for", value_name = "DURATION", value_parser = expiry_after)]
    until: Option<Expiry>,
    #[command(flatten)]
    decision: DecisionFlags,
}

impl Args {
    pub fn run(self, runner: Runner) -> u8 {
        let options = TriageOptions {
            hold: HoldOptions {
                reason: self.reason,
                until: self.until,
                replaces: !self.decision.choice.only.is_empty(),
            },
            ..TriageOptions::default()
        };
        runner.report(Subcommand::Hold, self.decision.is_dry_run(), |runner| {
            let choice = ("hold", Choice::Hold);
            choose_for_all(runner, choice, &self.scope, &self.decision, options)
        })
    }
}
