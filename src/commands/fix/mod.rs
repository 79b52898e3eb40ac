//! `helm-drift fix`.

mod adopting;
mod interactive;

use std::path::PathBuf;
use std::time::Duration;

use self::adopting::Adopting;
use self::interactive::Dialogue;
use super::decide::decide;
use super::repair_flags::RepairFlags;
use super::runner::{Runner, in_each_cluster};
use super::scope::{self, Scope, ScopeFlags};
use crate::check::{Checked, Checker, Session};
use crate::cli::{CommonFlags, ContextsFlag};
use crate::model::Error;
use crate::repair::{DriftSelection, RepairOptions, repair_release};
use crate::report::{Collector, Goal, Subcommand};
use crate::rules::Address;
use crate::triage::{AcceptOptions, Agenda, Choice, TriageOptions};

const EXAMPLES: &str = "\
Examples:
  helm-drift fix web -n shop --dry-run
  helm-drift fix web -n shop --backup-dir backups
  helm-drift fix web --only deploy/web:spec.replicas
  helm-drift fix --all-releases --rules drift.yaml

Exit codes: 0 in sync now, 2 drift remains or a dry run would change something, 1 an error.
With --only, 0 means that what it names is reverted.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    fix: FixFlags,
    #[command(flatten)]
    repair: RepairFlags,
    #[command(flatten)]
    common: CommonFlags,
}

#[derive(clap::Args)]
struct FixFlags {
    /// Save and delete what --extra finds, unless it may hold data or an address
    #[arg(long)]
    prune: bool,
    #[arg(
        long,
        value_name = "ADDRESS",
        help = "Revert only [NAMESPACE/]KIND/NAME[:PATH]; repeats"
    )]
    only: Vec<Address>,
    /// Ask about each change: revert, accept, hold, adopt or skip
    #[arg(short, long, conflicts_with = "contexts")]
    interactive: bool,
    /// With --interactive, write what is accepted into this rules file, and not the journal
    #[arg(long, value_name = "FILE", requires = "interactive")]
    into: Option<PathBuf>,
    /// Roll the workloads that read a repaired ConfigMap or Secret
    #[arg(long)]
    restart: bool,
    #[command(flatten)]
    contexts: ContextsFlag,
}

impl Args {
    pub fn run(self, runner: Runner) -> u8 {
        let is_dry_run = self.repair.dry_run.is_on();
        runner.report(Subcommand::Fix, is_dry_run, |runner| self.fix(runner))
    }

    fn fix(self, runner: &mut Runner) -> Result<Collector, Error> {
        let Self {
            scope,
            fix,
            repair,
            common,
        } = self;
        let mut settings = runner.settings(&common, fix.into.as_ref())?;
        settings.policy.keeps_history = repair.keeps_history();
        settings.policy.repairs_for_real = !repair.dry_run.is_on();
        settings.contexts = fix.contexts.patterns(&runner.global)?;
        let scope = scope.named_scope("fix", &mut settings)?;
        settings.policy.also_checked.extra_objects |= fix.prune;
        let repair = RepairOptions {
            prunes: fix.prune,
            restarts: fix.restart,
            is_only_what_is_named: !fix.only.is_empty(),
            ..repair.into()
        };
        if fix.only.is_empty() && !fix.interactive {
            return in_each_cluster(
                settings,
                &common,
                Goal::InSync,
                scope,
                async |session, scope, collector| {
                    repair_all(session, scope, &repair, collector).await;
                },
            );
        }
        if fix.interactive {
            interactive::require_terminal()?;
            // A person may take any time to answer.
            settings.time_limit = Duration::ZERO;
        }
        let accept = AcceptOptions {
            file: fix.into,
            ..AcceptOptions::default()
        };
        let options = TriageOptions {
            repair,
            accept,
            ..TriageOptions::default()
        };
        let goal = if fix.interactive {
            Goal::InSyncByChoice
        } else {
            Goal::Chosen
        };
        in_each_cluster(
            settings,
            &common,
            goal,
            scope,
            async |session, scope, collector| {
                let dialogue = Dialogue {
                    session,
                    output: &runner.output,
                    shows_secrets: common.show_secrets,
                };
                let choose = async |releases: &mut [Checked],
                                    agenda: &mut Agenda,
                                    options: &mut TriageOptions| {
                    if fix.interactive {
                        let targets = dialogue.choose(releases, agenda, options).await?;
                        let is_dry_run = options.repair.is_dry_run;
                        let adopting = Adopting {
                            runner,
                            session,
                            is_dry_run,
                            shows_secrets: common.show_secrets,
                        };
                        return Ok(Box::pin(adopting.carry_out(releases, agenda, &targets)).await);
                    }
                    agenda.choose_for_all(Choice::Revert);
                    Ok(Vec::new())
                };
                decide(
                    session,
                    scope,
                    &fix.only,
                    options.clone(),
                    collector,
                    choose,
                )
                .await;
            },
        )
    }
}

async fn repair_all(
    session: &Session<'_>,
    scope: Scope,
    options: &RepairOptions,
    collector: &mut Collector,
) {
    let repair = async |mut checked: Checked| {
        if checked.error.is_none() {
            let checker = Checker::new(session, &checked.desired);
            let (objects, revision) = (&mut checked.objects, checked.revision.as_ref());
            repair_release(checker, objects, revision, options, &|_| {
                Some(DriftSelection::All)
            })
            .await;
        }
        Some(checked)
    };
    scope::check_each(session, scope, true, collector, repair).await;
}
