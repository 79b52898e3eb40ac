//! `helm-drift compare`.

use std::collections::BTreeSet;

use futures_util::StreamExt;

use super::listing_flags::ListingFlags;
use super::runner::Runner;
use super::suppress;
use crate::check::{Selection, Session};
use crate::cli::parsers::not_blank;
use crate::history::{self, RevisionChoice, SideAddress};
use crate::model::{Code, Error, ReleaseResult};
use crate::report::{Collector, Format, Subcommand};
use crate::rules::Address;

const PAIRS_AT_ONCE: usize = 16;

const EXAMPLES: &str = "\
With @REVISION or @latest, a side is what Helm stored. Without, it is what runs, hand edits included.
Formats: text, summary, json, yaml, markdown, html, diff.

Examples:
  helm-drift compare web@6 web@7
  helm-drift compare staging/web production/web
  helm-drift compare web --to-context production
  helm-drift compare -A --to-context production

Exit codes: 0 the same, 2 different, 1 an error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(
        required_unless_present = "to_context",
        help = "[NAMESPACE/]RELEASE[@REVISION]; with --to-context and without this, all in the namespace"
    )]
    one: Option<SideAddress>,
    /// The same; with --to-context, ONE by default
    #[arg(required_unless_present = "to_context")]
    other: Option<SideAddress>,
    /// Look for OTHER in the cluster of this context
    #[arg(long, value_name = "NAME", value_parser = not_blank::<String>)]
    to_context: Option<String>,
    /// Every release of both clusters, one line each
    #[arg(short = 'A', long, requires = "to_context", conflicts_with = "one")]
    all_namespaces: bool,
    /// Leave out the differences that [NAMESPACE/]KIND/NAME[:PATH] names; repeats
    #[arg(long, value_name = "ADDRESS")]
    hide: Vec<Address>,
    /// Hide the values in objects of this kind; repeats
    #[arg(long, value_name = "KIND")]
    suppress: Vec<String>,
    #[command(flatten)]
    listing: ListingFlags,
}

impl Args {
    pub fn run(self, runner: Runner) -> u8 {
        runner.report(Subcommand::Compare, false, |runner| {
            let global = &runner.global;
            // One server would get the other's credential, or both servers one token.
            if self.to_context.is_some() && (global.kube_apiserver.is_some() || global.kube_token.is_some()) {
                let message = "--to-context cannot be used with --kube-apiserver or --kube-token, or their variables";
                return Err(Error::new(Code::Usage, message));
            }
            let mut settings = self.listing.settings(runner, &[Format::Junit, Format::Prometheus])?;
            let mut collector = self.listing.collector();
            settings.in_two_sessions(self.to_context.as_deref(), async |sessions| {
                if let Err(error) = self.compare(sessions, &mut collector).await {
                    collector.fail(&error);
                }
            })?;
            Ok(collector)
        })
    }

    async fn compare(
        &self,
        sessions: [&Session<'_>; 2],
        collector: &mut Collector,
    ) -> Result<(), Error> {
        let no_chart = ReleaseResult::default();
        collector
            .hide_kinds(suppress::kinds(sessions[0].cluster, &self.suppress, &no_chart).await?);
        let pairs = match &self.one {
            Some(one) => {
                collector.is_full = true;
                vec![[one, self.other.as_ref().unwrap_or(one)].map(SideAddress::clone)]
            }
            None => self.pairs_of_all(sessions, collector).await?,
        };
        sessions[0].progress.releases.expect(pairs.len());
        let mut outcomes = futures_util::stream::iter(&pairs)
            .map(async |pair| (pair, history::compare(sessions, pair, &self.hide).await))
            .buffered(PAIRS_AT_ONCE);
        while let Some((pair, outcome)) = outcomes.next().await {
            sessions[0].progress.releases.advance();
            let titles = self.titles(sessions, pair);
            match outcome {
                Ok(comparison) => collector.add_comparison(titles, &comparison),
                Err((side, error)) if self.one.is_some() => {
                    return Err(error.context(&titles[side]));
                }
                Err((side, error)) => {
                    let error = error.context(&titles[side]);
                    collector.add_uncompared(titles, &error);
                }
            }
        }
        Ok(())
    }

    /// The releases that both clusters have. The others go straight into the report.
    async fn pairs_of_all(
        &self,
        sessions: [&Session<'_>; 2],
        collector: &mut Collector,
    ) -> Result<Vec<[SideAddress; 2]>, Error> {
        let selection = Selection {
            is_in_all_namespaces: self.all_namespaces,
            ..Selection::default()
        };
        let list = async |session| {
            let selected = selection.find(session).await?;
            // A release in a namespace that cannot be read would seem to be absent.
            selected.error.map_or(Ok(()), Err)?;
            let names = selected.revisions.into_iter();
            let names =
                names.map(|meta| (self.all_namespaces.then_some(meta.namespace), meta.release));
            Ok::<BTreeSet<_>, Error>(names.collect())
        };
        let (first, second) = futures_util::try_join!(list(sessions[0]), list(sessions[1]))?;
        if first.is_empty() && second.is_empty() {
            return Err(
                Error::new(Code::NoRelease, "no release was found in either cluster")
                    .with_hint("try -n or -A"),
            );
        }
        let mut pairs = Vec::new();
        for name in first.union(&second) {
            let address = SideAddress {
                namespace: name.0.clone(),
                release: name.1.clone(),
                revision: RevisionChoice::Running,
            };
            let pair = [address.clone(), address];
            if first.contains(name) && second.contains(name) {
                pairs.push(pair);
            } else {
                collector.add_unpaired(self.titles(sessions, &pair), first.contains(name));
            }
        }
        Ok(pairs)
    }

    /// Each side's address in full, and between two clusters with its context.
    fn titles(&self, sessions: [&Session<'_>; 2], pair: &[SideAddress; 2]) -> [String; 2] {
        [0, 1].map(|side| {
            let (cluster, mut address) = (sessions[side].cluster, pair[side].clone());
            address
                .namespace
                .get_or_insert_with(|| cluster.namespace().to_owned());
            match (&self.to_context, &cluster.client().endpoint().context) {
                (Some(_), Some(context)) => format!("{address} on {context}"),
                _ => address.to_string(),
            }
        })
    }
}
