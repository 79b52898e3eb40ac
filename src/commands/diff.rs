//! `helm-drift diff`.

use std::path::PathBuf;

use clap::ValueHint;

use super::helm_flags::ChartArguments;
use super::runner::{Runner, in_each_cluster};
use super::suppress;
use super::upgrade::UpgradePolicyFlags;
use crate::check::Session;
use crate::cli::parsers::not_blank;
use crate::cli::{CommonFlags, ContextsFlag, SessionSettings};
use crate::model::{Code, Error};
use crate::repair::RepairOptions;
use crate::report::{Collector, Goal, Hidden, Subcommand};
use crate::rules::Address;
use crate::upgrade::{self, AssumedCapabilities, UpgradeOptions};

const EXAMPLES: &str = "\
All other flags go to `helm upgrade`, such as -f, --set and --version. HELM_BIN names the Helm to run.

Examples:
  helm-drift diff web ./chart -n shop -f values.yaml
  helm-drift diff --helmfile helmfile.yaml -o markdown -- -e prod
  helm-drift diff web --revision 6

Exit codes: 0 an upgrade would do nothing, 2 it would act or drift would stop it, 1 an error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "helm-drift diff [OPTIONS] <RELEASE> <CHART> [HELM FLAGS]\n       helm-drift diff [OPTIONS] <RELEASE> --revision <N>\n       helm-drift diff [OPTIONS] --helmfile <FILE> [-- HELMFILE FLAGS]")]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Args {
    /// The release's name
    #[arg(value_parser = not_blank::<String>, required_unless_present = "helmfile")]
    release: Option<String>,
    /// A folder, an archive, a URL, REPO/NAME or oci://…, as in Helm
    #[arg(value_parser = not_blank::<String>, value_hint = ValueHint::AnyPath, required_unless_present_any = ["revision", "helmfile"])]
    chart: Option<String>,
    /// Preview `helm rollback` to this revision; 0 is the one before the newest
    #[arg(long, value_name = "N", conflicts_with_all = ["chart", "keep_excused", "overwrite_excused", "crds", "restart", "recreate", "prune_secrets", "on_drift", "is_forced"])]
    revision: Option<u64>,
    /// Preview every release of this Helmfile; its own flags follow after --
    #[arg(long, value_name = "FILE", value_hint = ValueHint::AnyPath, conflicts_with_all = ["release", "revision", "contexts"])]
    pub helmfile: Option<PathBuf>,
    #[arg(long = "helmfile-flag", hide = true, allow_hyphen_values = true)]
    pub helmfile_flags: Vec<String>,
    #[command(flatten)]
    contexts: ContextsFlag,
    /// Send nothing but GETs, so no dry run either
    #[arg(long, hide_short_help = true)]
    read_only: bool,
    /// Hide the values in objects of this kind; repeats
    #[arg(long, value_name = "KIND", hide_short_help = true)]
    suppress: Vec<String>,
    /// Leave out the chart's changes of [NAMESPACE/]KIND/NAME[:PATH]; repeats
    #[arg(long, value_name = "ADDRESS")]
    hide: Vec<Address>,
    /// Fold nothing in a long preview
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    policy: UpgradePolicyFlags,
    /// Preview an upgrade that has --recreate
    #[arg(long, hide_short_help = true)]
    recreate: bool,
    /// Preview an upgrade that has --prune-secrets
    #[arg(long, hide_short_help = true)]
    prune_secrets: bool,
    #[command(flatten)]
    helm_diff: HelmDiffFlags,
    #[command(flatten)]
    pub common: CommonFlags,
}

/// What the stand-in needs to behave like helm-diff.
#[derive(clap::Args)]
struct HelmDiffFlags {
    #[arg(long, hide = true)]
    hide_hooks: bool,
    #[arg(long, hide = true)]
    hide_tests: bool,
    #[arg(long, hide = true)]
    disable_validation: bool,
    #[arg(long, hide = true, value_delimiter = ',')]
    api_versions: Vec<String>,
    #[arg(long, hide = true)]
    kube_version: Option<String>,
}

impl Args {
    pub fn run(self, runner: Runner) -> u8 {
        runner.report(Subcommand::Diff, true, |runner| {
            let mut settings = self.settings(runner)?;
            settings.contexts = self.contexts.patterns(&runner.global)?;
            in_each_cluster(
                settings,
                &self.common,
                Goal::InSync,
                (),
                async |session, (), collector| {
                    if let Err(error) = self.preview(runner, session, collector).await {
                        collector.fail(&error);
                    }
                },
            )
        })
    }

    pub fn release(&self) -> &str {
        self.release.as_deref().unwrap_or_default()
    }

    pub fn settings(&self, runner: &mut Runner) -> Result<SessionSettings, Error> {
        let mut settings = runner.settings_for_helm(&self.common)?;
        settings.policy.is_read_only = self.read_only;
        let mut helm_flags = runner.helm_flags.iter();
        if self.revision.is_some()
            && let Some(flag) = helm_flags.find(|flag| !flag.is_for_rollback())
        {
            let message = format!(
                "{} cannot be used with --revision, since a rollback renders no chart",
                flag.name
            );
            return Err(Error::new(Code::Usage, message));
        }
        Ok(settings)
    }

    pub async fn preview(
        &self,
        runner: &Runner,
        session: &Session<'_>,
        collector: &mut Collector,
    ) -> Result<(), Error> {
        let (release, helm_diff) = (self.release().to_owned(), &self.helm_diff);
        let result = if let Some(chart) = self.chart.clone() {
            let repair = RepairOptions {
                is_dry_run: true,
                recreates: self.recreate,
                prunes_secrets: self.prune_secrets,
                ..RepairOptions::default()
            };
            let assumed = helm_diff.disable_validation.then(|| AssumedCapabilities {
                api_versions: helm_diff.api_versions.clone(),
                kube_version: helm_diff.kube_version.clone(),
            });
            let options = UpgradeOptions {
                assumed,
                ..self.policy.options(repair, &self.common)
            };
            let helm = runner.helm(session, ChartArguments { release, chart });
            upgrade::upgrade(session, &helm, &options).await
        } else {
            let revision = self.revision.unwrap_or_default();
            upgrade::preview_rollback(session, &release, revision, &runner.helm_flags).await?
        };
        collector.is_full = self.full;
        collector.hide_kinds(suppress::kinds(session.cluster, &self.suppress, &result).await?);
        let hidden = Hidden {
            addresses: &self.hide,
            hooks: helm_diff.hide_hooks,
            tests: helm_diff.hide_tests,
        };
        collector.add_preview(result, &hidden);
        Ok(())
    }
}
