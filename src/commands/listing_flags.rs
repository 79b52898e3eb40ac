//! The flags of `history` and `compare`, which judge no drift and so take no rules.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;

use super::runner::Runner;
use crate::cli::parsers::time_limit;
use crate::cli::{SessionSettings, environment, input};
use crate::model::{Code, Error};
use crate::report::{Collector, Format};

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub struct ListingFlags {
    /// Format of the report
    #[arg(
        short,
        long,
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true,
        hide_possible_values = true
    )]
    output: Format,
    /// Print the report through a Handlebars template, which is given the JSON
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    /// Show every field
    #[arg(long)]
    full: bool,
    /// Print the values of Secrets
    #[arg(long)]
    show_secrets: bool,
    /// Limit for the whole run; 0 for none
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = time_limit)]
    timeout: Duration,
}

impl ListingFlags {
    /// `unfit` are the formats that the command does not have.
    pub fn settings(
        &self,
        runner: &mut Runner,
        unfit: &[Format],
    ) -> Result<SessionSettings, Error> {
        if unfit.contains(&self.output) {
            let fit = Format::value_variants()
                .iter()
                .filter(|format| !unfit.contains(format));
            let names =
                fit.filter_map(|format| Some(format.to_possible_value()?.get_name().to_owned()));
            let error = Error::new(Code::Usage, "this command does not have that format");
            return Err(error.with_hint(format_args!(
                "-o takes {}",
                names.collect::<Vec<_>>().join(", ")
            )));
        }
        runner.output.format = self.output;
        if let Some(path) = &self.template {
            runner.output.template = Some((path.display().to_string(), input::template(path)?));
        }
        Ok(SessionSettings {
            connection: runner.global.connection(),
            driver: environment::driver()?,
            time_limit: self.timeout,
            ..SessionSettings::default()
        })
    }

    pub fn collector(&self) -> Collector {
        let mut collector = Collector::new(self.show_secrets);
        collector.is_full = self.full;
        collector
    }
}
