//! `helm-drift diff`.

use clap::ValueHint;

use super::helm_flags::ChartArguments;
use super::runner::{Runner, in_cluster};
use super::suppress;
use super::upgrade::UpgradePolicyFlags;
use crate::cli::CommonFlags;
use crate::cli::parsers::not_blank;
use crate::model::{Code, Error};
use crate::repair::RepairOptions;
use crate::report::{Collector, Goal, Subcommand};
use crate::rules::Address;
use crate::upgrade;

const EXAMPLES: &str = "\
All other flags go to `helm upgrade`, such as -f, --set and --version. HELM_BIN names the Helm to run.

Examples:
  helm-drift diff web ./chart -n shop -f values.yaml
  helm-drift diff web repo/web --version 1.5.0 -f values.yaml -o markdown
  helm-drift diff web --revision 6

Exit codes: 0 an upgrade would do nothing, 2 it would do something or drift would stop it, 1 an error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "helm-drift diff [OPTIONS] <RELEASE> <CHART> [HELM FLAGS]\n       helm-drift diff [OPTIONS] <RELEASE> --revision <N>")]
pub struct Args {
    /// The release's name
    #[arg(value_parser = not_blank::<String>)]
    release: String,
    /// A folder, an archive, a URL, REPO/NAME or oci://…, as in Helm
    #[arg(value_parser = not_blank::<String>, value_hint = ValueHint::AnyPath, required_unless_present = "revision")]
    chart: Option<String>,
    /// Preview `helm rollback` to this revision; 0 is the one before the newest
    #[arg(long, value_name = "N", conflicts_with_all = ["chart", "keep_excused", "recreate", "prune_secrets", "on_drift", "is_forced"])]
    revision: Option<u64>,
    /// Send nothing but GETs, so no dry run either
    #[arg(long)]
    read_only: bool,
    /// Hide the values in objects of this kind; repeats
    #[arg(long, value_name = "KIND")]
    suppress: Vec<String>,
    /// Leave the chart's changes of [NAMESPACE/]KIND/NAME[:PATH] out of the preview and the exit code; repeats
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
    common: CommonFlags,
}

impl Args {
    pub fn run(self, runner: Runner) -> u8 {
        runner.report(Subcommand::Diff, true, |runner| self.diff(runner))
    }

    fn diff(self, runner: &mut Runner) -> Result<Collector, Error> {
        let mut settings = runner.settings_for_helm(&self.common)?;
        settings.policy.is_read_only = self.read_only;
        let mut helm_flags = runner.helm_flags.iter();
        if self.revision.is_some()
            && let Some(flag) =
                helm_flags.find(|flag| flag.shapes_release() || flag.is_for_download())
        {
            let message = format!(
                "{} cannot be used with --revision, since a rollback renders no chart",
                flag.name
            );
            return Err(Error::new(Code::Usage, message));
        }
        let repair = RepairOptions {
            is_dry_run: true,
            recreates: self.recreate,
            prunes_secrets: self.prune_secrets,
            ..RepairOptions::default()
        };
        let options = self.policy.options(repair, &self.common);
        in_cluster(
            settings,
            &self.common,
            Goal::InSync,
            async |session, findings| {
                findings.is_full = self.full;
                let preview = async {
                    let (release, revision) = (self.release, self.revision.unwrap_or_default());
                    let result = if let Some(chart) = self.chart {
                        let helm = runner.helm(session, ChartArguments { release, chart });
                        upgrade::upgrade(session, &helm, &options).await
                    } else {
                        let runs_hooks = !runner.helm_flags.has("--no-hooks");
                        upgrade::preview_rollback(session, &release, revision, runs_hooks).await?
                    };
                    findings.hide_kinds(
                        suppress::kinds(session.cluster, &self.suppress, &result).await?,
                    );
                    Ok(result)
                };
                match preview.await {
                    Ok(result) => findings.add_preview(result, &self.hide),
                    Err(error) => findings.fail(&error),
                }
            },
        )
    }
}
