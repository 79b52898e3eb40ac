//! `helm-drift upgrade`.

use std::path::PathBuf;

use super::helm_flags::ChartArguments;
use super::repair_flags::RepairFlags;
use super::runner::{Runner, in_cluster};
use super::wait;
use crate::cli::CommonFlags;
use crate::repair::RepairOptions;
use crate::report::{Goal, Subcommand};
use crate::transition::Keeping;
use crate::upgrade::{self, OnDrift, UpgradeOptions};

const EXAMPLES: &str = "\
All other flags go to `helm upgrade`, such as -f, --set, --version, --wait and --timeout.
HELM_BIN names the Helm to run.

Examples:
  helm-drift upgrade web ./chart -n shop -f values.yaml --wait
  helm-drift upgrade web ./chart --dry-run
  helm-drift upgrade web ./chart --keep-excused
  helm-drift upgrade web ./chart --on-drift report

Exit codes: 0 in sync now, 2 drift remains or a dry run would change something, 1 an error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "helm-drift upgrade [OPTIONS] <RELEASE> <CHART> [HELM FLAGS]")]
pub struct Args {
    #[command(flatten)]
    pub chart: ChartArguments,
    #[command(flatten)]
    policy: UpgradePolicyFlags,
    /// Report all that the upgrade did, as `diff` would have foreseen it
    #[arg(long, hide_short_help = true)]
    show_preview: bool,
    /// Put the release's values, which may be secret, into the report
    #[arg(long, hide_short_help = true)]
    show_values: bool,
    /// Write Helm's stdout to a file, or with - to stdout, and not to stderr
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    helm_stdout: Option<PathBuf>,
    /// For the stand-in: --wait waits even if Helm had nothing to do
    #[arg(long, hide = true)]
    always_wait: bool,
    #[command(flatten)]
    repair: RepairFlags,
    #[command(flatten)]
    common: CommonFlags,
}

/// What `upgrade` and `diff` share.
#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct UpgradePolicyFlags {
    /// What drift leads to
    #[arg(long, value_name = "MODE", default_value = "upgrade")]
    on_drift: OnDrift,
    /// Upgrade even if nothing changed
    #[arg(long = "always-upgrade")]
    is_forced: bool,
    /// Keep held values too, and excused ones even where the chart changes them
    #[arg(long)]
    keep_excused: bool,
    /// Give excused fields their declared values, in place of keeping them
    #[arg(long, conflicts_with = "keep_excused")]
    overwrite_excused: bool,
    /// Apply the chart's crds/ before Helm runs, where they differ from the cluster's
    #[arg(long)]
    crds: bool,
    /// Roll the workloads that read a ConfigMap or a Secret whose drift is reverted
    #[arg(long)]
    restart: bool,
    /// Fail if the release does not exist, in place of installing it
    #[arg(long, hide_short_help = true)]
    no_install: bool,
}

impl UpgradePolicyFlags {
    pub fn options(&self, repair: RepairOptions, common: &CommonFlags) -> UpgradeOptions {
        UpgradeOptions {
            repair: RepairOptions {
                is_preview: repair.is_dry_run,
                restarts: self.restart,
                ..repair
            },
            on_drift: self.on_drift,
            is_forced: self.is_forced,
            keeping: match (self.keep_excused, self.overwrite_excused) {
                (true, _) => Keeping::Always,
                (_, true) => Keeping::OnlyUndeclared,
                _ => Keeping::UnlessChartChanges,
            },
            applies_crds: self.crds,
            installs: !self.no_install,
            shows_preview: false,
            shows_values: false,
            shows_secrets: common.show_secrets,
            helm_stdout: None,
            assumed: None,
        }
    }
}

impl Args {
    pub fn run(self, runner: Runner) -> u8 {
        let keeps_history = self.repair.keeps_history();
        let options = UpgradeOptions {
            shows_preview: self.show_preview,
            shows_values: self.show_values,
            helm_stdout: self.helm_stdout,
            ..self.policy.options(self.repair.into(), &self.common)
        };
        runner.report(Subcommand::Upgrade, options.repair.is_dry_run, |runner| {
            let mut settings = runner.settings_for_helm(&self.common)?;
            settings.policy.keeps_history = keeps_history;
            settings.policy.repairs_for_real = !options.repair.is_dry_run;
            in_cluster(
                settings,
                &self.common,
                Goal::InSync,
                async |session, collector| {
                    let helm = runner.helm(session, self.chart);
                    let mut result = upgrade::upgrade(session, &helm, &options).await;
                    session.record(&mut result).await;
                    collector.add(&result);
                    if self.always_wait
                        && wait::is_due(&result)
                        && let Err(error) = wait::until_ready(session, &helm).await
                    {
                        collector.fail(&error);
                    }
                },
            )
        })
    }
}
