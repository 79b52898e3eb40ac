//! `helm-drift adopt`.

use std::cell::Cell;
use std::path::PathBuf;

use super::decide::ChoiceFlags;
use super::helm_flags::ChartArguments;
use super::runner::{Runner, in_cluster};
use super::scope::{self, Scope};
use crate::adopt::{self, AdoptOptions};
use crate::check::{Selection, Session};
use crate::cli::CommonFlags;
use crate::helm::Helm;
use crate::model::{Code, Error};
use crate::report::{Collector, Goal, Subcommand};

const EXAMPLES: &str = "\
All other flags go to Helm, such as --version and --repo. HELM_BIN names the Helm to run.

Examples:
  helm-drift adopt web ./chart
  helm-drift adopt web repo/web --version 1.4.0 --into hotfix.yaml

Exit codes: 0 every change has a value, 2 some change has none, 1 an error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "helm-drift adopt [OPTIONS] <RELEASE> <CHART> [HELM FLAGS]")]
pub struct Args {
    #[command(flatten)]
    chart: ChartArguments,
    /// Write the values to this new file, in place of printing them
    #[arg(long, value_name = "FILE")]
    into: Option<PathBuf>,
    #[command(flatten)]
    choice: ChoiceFlags,
    #[command(flatten)]
    common: CommonFlags,
}

impl Args {
    pub fn run(self, runner: Runner) -> u8 {
        let options = AdoptOptions {
            is_dry_run: self.choice.dry_run.is_on(),
            only: self.choice.only,
            file: self.into,
            shows_secrets: self.common.show_secrets,
        };
        runner.report(Subcommand::Adopt, options.is_dry_run, |runner| {
            let settings = runner.settings_for_helm(&self.common)?;
            if let Some(file) = &options.file
                && file.symlink_metadata().is_ok()
            {
                let error =
                    Error::new(Code::BadInput, format!("{} exists already", file.display()));
                return Err(error.with_hint("name a new file, so that no values are lost"));
            }
            in_cluster(
                settings,
                &self.common,
                Goal::Chosen,
                async |session, findings| {
                    adopt(
                        session,
                        &runner.helm(session, self.chart),
                        &options,
                        findings,
                    )
                    .await;
                },
            )
        })
    }
}

async fn adopt(
    session: &Session<'_>,
    helm: &Helm,
    options: &AdoptOptions,
    findings: &mut Collector,
) {
    let selection = Selection {
        names: vec![helm.release.clone()],
        ..Selection::default()
    };
    let found = Cell::new(None);
    let keep = async |checked| found.replace(Some(checked));
    scope::check_each(session, Scope::Releases(selection), true, findings, keep).await;
    let Some(checked) = found.into_inner() else {
        return;
    };
    let (result, failure) = Box::pin(adopt::adopt(session, helm, checked, options)).await;
    findings.add(&result);
    if let Some(error) = failure {
        findings.fail_about(&result, &error);
    }
    if let Some(file) = options.file.as_ref().filter(|_| result.is_written) {
        findings.set_written_file(file, &[]);
    }
}
