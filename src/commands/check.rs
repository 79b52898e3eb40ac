//! `helm-drift check`.

use super::runner::{Runner, in_each_cluster};
use super::scope::{self, ScopeFlags};
use crate::cli::{CommonFlags, ContextsFlag, invocation};
use crate::report::{Goal, Subcommand};

const EXAMPLES: &str = "\
Examples:
  helm-drift check web -n shop
  helm-drift check -A -l status=deployed -o json
  helm-drift check web --ignore Deployment/web:spec.replicas
  kustomize build . | helm-drift check --manifest -

Exit codes: 0 in sync, 2 drift, 1 an error or something unknown.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    contexts: ContextsFlag,
    /// Send nothing but GETs, so no dry run either
    #[arg(long)]
    read_only: bool,
    #[command(flatten)]
    common: CommonFlags,
}

impl Args {
    pub fn run(self, runner: Runner) -> u8 {
        runner.report(Subcommand::Check, false, |runner| {
            let mut settings = runner.settings(&self.common, None)?;
            settings.policy.is_read_only = self.read_only;
            settings.contexts = self.contexts.patterns(&runner.global)?;
            let scope = self.scope.scope(&mut settings)?;
            let collector = in_each_cluster(
                settings,
                &self.common,
                Goal::InSync,
                scope,
                async |session, scope, collector| {
                    let report = async |checked| Some(checked);
                    scope::check_each(session, scope, false, collector, report).await;
                },
            )?;
            let context = collector.cluster.clone();
            runner.output.invocation =
                invocation(&runner.global, context, self.scope.repeated(), &self.common);
            Ok(collector)
        })
    }
}
