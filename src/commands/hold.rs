//! `helm-drift hold`.

use super::decide::{ChoiceFlags, choose_for_all};
use super::repair_flags::HistoryFlag;
use super::runner::Runner;
use super::scope::ScopeFlags;
use crate::cli::CommonFlags;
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
    choice: ChoiceFlags,
    #[command(flatten)]
    history: HistoryFlag,
    #[command(flatten)]
    common: CommonFlags,
}

impl Args {
    pub fn run(self, runner: Runner) -> u8 {
        let options = TriageOptions {
            hold: HoldOptions {
                reason: self.reason,
                until: self.until,
                replaces: !self.choice.only.is_empty(),
            },
            ..TriageOptions::default()
        };
        runner.report(Subcommand::Hold, self.choice.dry_run.is_on(), |runner| {
            let choice = ("hold", Choice::Hold);
            choose_for_all(
                runner,
                choice,
                &self.scope,
                &self.choice,
                self.history,
                &self.common,
                options,
            )
        })
    }
}
