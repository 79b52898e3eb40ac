//! The HTML report, and the page that a watch keeps up to date.

mod cards;
mod release;
mod totals;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::release::{Row, Tone};
use super::context::RenderContext;
use super::listing;
use super::template::Template;
use crate::manifest::emit;
use crate::object::base64;
use crate::object::text::count;
use crate::report::view::overview::Overview;
use crate::report::view::types::{Report, Subcommand};
use crate::report::words::markup;

const SCRIPT: &str = include_str!("page.js");
const PAGE: &str = concat!(include_str!("card.hbs"), include_str!("page.hbs"));
const HISTORY: &str = concat!(include_str!("card.hbs"), include_str!("history.hbs"));
/// How many entries of a release's history the page shows.
const MAX_HISTORY: usize = 20;

pub fn render(report: &Report, context: &RenderContext<'_>) -> Result<String, String> {
    let rows = report.releases.iter().map(|one| Row::new(report, one));
    let view = view(report, rows.collect(), Vec::new(), context);
    Template::with_escape(PAGE, markup)?.fill(&view)
}

/// The same page, which keeps asking its server whether it is still that of this version.
pub fn live_page(overview: &Overview, context: &RenderContext<'_>) -> Result<String, String> {
    let report = Report {
        warnings: Vec::new(),
        ..overview.to_report()
    };
    let releases: Vec<_> = overview.releases.iter().map(|one| one.in_full()).collect();
    let watched = overview.releases.iter().zip(&releases);
    let rows = watched.map(|(watched, release)| Row::of_watched(watched, release));
    let broken_rules = overview.rules_error.iter();
    let alerts = broken_rules.map(|error| alert(Tone::Bad, "A rules file is broken", error));
    let mut view = view(&report, rows.collect(), alerts.collect(), context);
    view["version"] = overview.version.clone().into();
    view["has_filter"] = true.into();
    Template::with_escape(PAGE, markup)?.fill(&view)
}

/// The part of the live page that shows the timeline of one release, newest first.
pub fn history_section(report: &Report) -> Result<String, String> {
    let entries = report.listing.timeline.iter().flatten();
    let mut cards: Vec<_> = entries.zip(listing::cards(report)).collect();
    let earlier = cards
        .drain(..cards.len().saturating_sub(MAX_HISTORY))
        .count();
    let cards = cards.into_iter().rev().map(|(entry, card)| {
        let mut view = cards::view(card);
        (view["at"], view["tone"]) = (json!(entry.at.to_string()), json!(Tone::Plain));
        view
    });
    Template::with_escape(HISTORY, markup)?.fill(&json!({
        "failure": report.failed.then_some(&report.msg()),
        "cards": cards.collect::<Value>(),
        "earlier": (earlier > 0).then(|| count(earlier, "earlier event")),
    }))
}

fn alert(tone: Tone, lead: &str, text: &str) -> Value {
    json!({"tone": tone, "lead": lead, "text": text})
}

fn view(
    report: &Report,
    mut rows: Vec<Row<'_>>,
    mut alerts: Vec<Value>,
    context: &RenderContext<'_>,
) -> Value {
    let (headline, tone) = totals::headline(report, &rows);
    let tiles = totals::tiles(report, &rows);
    for outage in &report.outages {
        let place = outage
            .cluster
            .among_many()
            .map(|name| format!(" on {name}"));
        let lead = format!("Every release{} is unknown", place.unwrap_or_default());
        alerts.push(alert(Tone::Bad, &lead, &outage.reason.to_string()));
    }
    let outages = release::take_shared_reasons(&mut rows).into_iter();
    alerts.extend(outages.map(|(lead, text)| alert(Tone::Bad, &lead, &text)));
    alerts.extend(totals::own_failure(report).map(|text| alert(Tone::Bad, "Failed", &text)));
    let warnings = report.warnings.iter();
    alerts.extend(warnings.map(|text| alert(Tone::Warn, "Warning", text)));
    rows.sort_by_key(|row| row.tone);

    let releases = || rows.iter().map(|row| row.release);
    let legend = if releases().any(|one| one.preview.is_some() && one.is_notable()) {
        Some(["is there now", "takes its place"])
    } else {
        let mut objects = releases().flat_map(|release| &release.objects);
        let has_diff = objects.any(|object| !object.changes.is_empty());
        has_diff.then_some(["is declared", "is live"])
    };
    let adoption = releases().find_map(|release| release.adoption.as_ref());
    let adoption = adoption.filter(|adoption| !adoption.keys.is_empty());
    let only_cluster = releases().next().filter(|release| !release.names_cluster);
    json!({
        "style": include_str!("page.css"),
        "script": SCRIPT,
        "script_hash": base64::encode(&Sha256::digest(SCRIPT)),
        "headline": headline,
        "tone": tone,
        "time": context.now.strftime("%Y-%m-%d %H:%M:%S UTC").to_string(),
        "cluster": only_cluster.and_then(|release| release.cluster.as_ref()),
        "is_dry_run": report.dry_run && report.subcommand != Subcommand::Diff,
        "tiles": tiles,
        "alerts": alerts,
        "holds": rows.iter().flat_map(Row::holds).collect::<Value>(),
        "has_filter": rows.len() > 1,
        "has_index": rows.iter().filter(|row| row.is_open()).count() > 2,
        "legend": legend,
        "releases": rows.iter().map(|row| row.view(report, context)).collect::<Value>(),
        "cards": listing::cards(report).map(cards::view).collect::<Value>(),
        "values": adoption.map(|adoption| emit::render(&adoption.values)),
    })
}
