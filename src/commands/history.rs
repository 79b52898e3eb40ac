//! `helm-drift history`.

use futures_util::StreamExt;
use jiff::{SignedDuration, Timestamp};

use super::listing_flags::ListingFlags;
use super::runner::Runner;
use crate::check::{Selection, Session};
use crate::cli::parsers::not_blank;
use crate::history;
use crate::model::Error;
use crate::object::duration;
use crate::object::labels::LabelSelector;
use crate::report::{Collector, Format, Subcommand};

/// Each holds all its stored revisions.
const RELEASES_AT_ONCE: usize = 16;

const EXAMPLES: &str = "\
Formats: text, summary, json, yaml, markdown, html.

Examples:
  helm-drift history web -n shop
  helm-drift history -A --since 7d -o summary

Exit codes: 0 done, 1 an error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Releases by name; without one, all in the namespace
    #[arg(value_name = "RELEASE", value_parser = not_blank::<String>)]
    releases: Vec<String>,
    /// Releases in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Releases by the labels of their newest revision
    #[arg(short = 'l', long, value_parser = not_blank::<LabelSelector>)]
    selector: Option<LabelSelector>,
    /// Finding no release is not an error
    #[arg(long)]
    allow_empty: bool,
    /// Only what happened in this time before now, such as 12h or 7d
    #[arg(long, value_name = "DURATION", value_parser = time_before)]
    since: Option<Timestamp>,
    #[command(flatten)]
    listing: ListingFlags,
}

impl Args {
    pub fn run(self, runner: Runner) -> u8 {
        runner.report(Subcommand::History, false, |runner| {
            let unfit = [Format::Junit, Format::Prometheus, Format::Diff];
            let mut settings = self.listing.settings(runner, &unfit)?;
            let selection = Selection {
                names: self.releases,
                is_in_all_namespaces: self.all_namespaces,
                labels: self.selector,
                may_be_empty: self.allow_empty,
                includes_uninstalled: true,
            };
            let (since, mut collector) = (
                self.since.unwrap_or(Timestamp::MIN),
                self.listing.collector(),
            );
            settings.in_session(async |session| {
                if let Err(error) = add_timelines(session, &selection, since, &mut collector).await
                {
                    collector.fail(&error);
                }
            })?;
            Ok(collector)
        })
    }
}

async fn add_timelines(
    session: &Session<'_>,
    selection: &Selection,
    since: Timestamp,
    collector: &mut Collector,
) -> Result<(), Error> {
    let selected = selection.find(session).await?;
    if selected.revisions.is_empty() && !selection.may_be_empty {
        return Err(selected
            .error
            .unwrap_or_else(|| selection.nothing_found(session)));
    }
    for warning in selected.warnings {
        collector.warn(warning);
    }
    session.progress.releases.expect(selected.revisions.len());
    let mut timelines = futures_util::stream::iter(selected.revisions)
        .map(|newest| history::timeline(session, newest, since))
        .buffered(RELEASES_AT_ONCE);
    while let Some(timeline) = timelines.next().await {
        session.progress.releases.advance();
        collector.add_timeline(&timeline);
    }
    selected.error.map_or(Ok(()), Err)
}

fn time_before(text: &str) -> Result<Timestamp, &'static str> {
    let length = duration::parse(text).filter(SignedDuration::is_positive);
    let start = length.map(|length| {
        Timestamp::now()
            .checked_sub(length)
            .unwrap_or(Timestamp::MIN)
    });
    start.ok_or("write a number above 0 and its unit, such as 90m, 12h or 7d")
}
