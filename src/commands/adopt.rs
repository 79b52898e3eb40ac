//! `helm-drift adopt`.

use std::cell::Cell;
use std::path::PathBuf;

use clap::ValueHint;

use super::decide::{ChoiceFlags, report_adopted};
use super::helm_flags::ChartArguments;
use super::runner::{Runner, in_cluster};
use super::scope::{self, Scope};
use crate::adopt::{self, AdoptOptions, Destination, ValuesFile};
use crate::check::{Selection, Session};
use crate::cli::CommonFlags;
use crate::cli::parsers::not_blank;
use crate::helm::Helm;
use crate::model::{Code, Error, Warning};
use crate::object::pattern::Pattern;
use crate::report::{Collector, Goal, Subcommand};
use crate::rules::Address;
use crate::triage::Agenda;

const EXAMPLES: &str = "\
All other flags go to Helm, such as --version and --repo. HELM_BIN names the Helm to run.

Examples:
  helm-drift adopt web --update values.yaml
  helm-drift adopt web ./chart --update vars.yml --at web_values --dry-run
  helm-drift adopt web repo/web --version 1.4.0 --into hotfix.yaml

Exit codes: 0 every change is adopted, 2 one is not or a dry run would write, 1 an error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "helm-drift adopt [OPTIONS] <RELEASE> [CHART] [HELM FLAGS]")]
pub struct Args {
    /// The release's name
    #[arg(value_parser = not_blank::<String>)]
    release: String,
    /// As in Helm; by default the one that is stored with the release
    #[arg(value_parser = not_blank::<String>, value_hint = ValueHint::AnyPath)]
    chart: Option<String>,
    /// Edit this values file in place, and keep its comments
    #[arg(long, value_name = "FILE", conflicts_with = "into")]
    update: Option<PathBuf>,
    /// The key under which that file has the values, such as releases[name=web].values
    #[arg(long, value_name = "PATH", requires = "update")]
    at: Option<Pattern>,
    /// Write the values to this new file, in place of printing them
    #[arg(long, value_name = "FILE")]
    into: Option<PathBuf>,
    /// Also take a key that changes more than the edit
    #[arg(long)]
    side_effects: bool,
    #[command(flatten)]
    choice: ChoiceFlags,
    #[command(flatten)]
    common: CommonFlags,
}

impl Args {
    pub fn run(self, runner: Runner) -> u8 {
        let is_dry_run = self.choice.dry_run.is_on();
        runner.report(Subcommand::Adopt, is_dry_run, |runner| {
            let settings = runner.settings_for_helm(&self.common)?;
            let options = AdoptOptions {
                destination: self.destination()?,
                allows_side_effects: self.side_effects,
                is_dry_run,
                shows_secrets: self.common.show_secrets,
            };
            let chart = ChartArguments {
                release: self.release,
                chart: self.chart.unwrap_or_default(),
            };
            in_cluster(
                settings,
                &self.common,
                Goal::Chosen,
                async |session, collector| {
                    let helm = runner.helm(session, chart);
                    adopt(session, &helm, &self.choice.only, &options, collector).await;
                },
            )
        })
    }

    fn destination(&self) -> Result<Destination, Error> {
        match (&self.update, &self.into) {
            (Some(path), _) => Ok(Destination::Update(
                ValuesFile::open(path, self.at.as_ref())?.into(),
            )),
            (_, Some(path)) if path.symlink_metadata().is_ok() => {
                let error =
                    Error::new(Code::BadInput, format!("{} exists already", path.display()));
                Err(error.with_hint("name a new file, or edit this one with --update"))
            }
            (_, Some(path)) => Destination::new_file(path),
            (None, None) => Ok(Destination::Report),
        }
    }
}

async fn adopt(
    session: &Session<'_>,
    helm: &Helm,
    only: &[Address],
    options: &AdoptOptions,
    collector: &mut Collector,
) {
    let selection = Selection {
        names: vec![helm.release.clone()],
        ..Selection::default()
    };
    let found = Cell::new(None);
    let keep = async |checked| found.replace(Some(checked));
    scope::check_each(session, Scope::Releases(selection), true, collector, keep).await;
    let Some(mut checked) = found.into_inner() else {
        return;
    };
    let adopted = match Agenda::of(std::slice::from_ref(&checked), only) {
        Ok(mut agenda) => {
            agenda.add_excused(std::slice::from_ref(&checked), only);
            let Agenda { items, idle } = agenda;
            checked
                .desired
                .warnings
                .extend(idle.into_iter().map(Warning::from));
            Box::pin(adopt::adopt(
                session,
                helm,
                &mut checked,
                items.iter().collect(),
                options,
            ))
            .await
        }
        Err(error) => error.into(),
    };
    report_adopted(checked.result(session).await, adopted, collector);
}
