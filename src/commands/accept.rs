//! `helm-drift accept`.

use std::path::PathBuf;

use super::decide::{DecisionFlags, choose_for_all};
use super::runner::Runner;
use super::scope::ScopeFlags;
use crate::cli::parsers::{expiry_after, not_blank};
use crate::report::Subcommand;
use crate::rules::Expiry;
use crate::triage::{AcceptOptions, Choice, TriageOptions};

const EXAMPLES: &str = "\
Examples:
  helm-drift accept web --reason 'sized for the sale' --for 14d
  helm-drift accept web --into drift.yaml --only deploy/web:spec.replicas --any-value

Exit codes: 0 done, 2 a dry run would change something, 1 an error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scope: ScopeFlags,
    /// Write rules into this file, and nothing into the release's journal
    #[arg(long, value_name = "FILE")]
    into: Option<PathBuf>,
    /// Why the drift is accepted
    #[arg(long, value_name = "TEXT", value_parser = not_blank::<String>)]
    reason: Option<String>,
    /// End the decision after this long, such as 12h or 7d
    #[arg(long = "for", value_name = "DURATION", value_parser = expiry_after)]
    until: Option<Expiry>,
    /// Accept any value of these fields, and not only the present one
    #[arg(long)]
    any_value: bool,
    #[command(flatten)]
    decision: DecisionFlags,
}

impl Args {
    pub fn run(self, runner: Runner) -> u8 {
        let options = TriageOptions {
            accept: AcceptOptions {
                file: self.into,
                reason: self.reason,
                until: self.until,
                takes_any_value: self.any_value,
            },
            ..TriageOptions::default()
        };
        runner.report(Subcommand::Accept, self.decision.is_dry_run(), |runner| {
            let choice = ("accept", Choice::Accept);
            choose_for_all(runner, choice, &self.scope, &self.decision, options)
        })
    }
}
