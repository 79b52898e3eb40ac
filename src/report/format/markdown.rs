//! The report in Markdown, for a pull request or a ticket.

use std::fmt::Write;

use serde_json::{Value, json};

use super::cards::{self, Card};
use super::context::RenderContext;
use super::template::Template;
use super::values;
use super::{gist, listing};
use crate::manifest::emit;
use crate::object::text::{count, printable};
use crate::report::view::types::{Release, Report, Subcommand};
use crate::report::words::{WHOLE_OBJECT, shortened, word};

/// What GitHub takes in a comment, less some room for a heading of the user's.
const MAX_COMMENT_LENGTH: usize = 64_000;
/// A longer diff is folded.
const MAX_OPEN_LINES: usize = 24;

const MAX_FACT_LENGTH: usize = 2000;

/// How much of a release is shown.
#[derive(Clone, Copy)]
struct Limits {
    lines_of_card: usize,
    cards: usize,
}

impl Limits {
    const NONE: Self = Self {
        lines_of_card: usize::MAX,
        cards: usize::MAX,
    };
}

/// A preview is cut until it fits in a pull request's comment, the longest diffs first.
pub fn render(report: &Report, context: &RenderContext<'_>) -> Result<String, String> {
    let template = Template::with_escape(include_str!("markdown.hbs"), markdown_text)?;
    let is_preview = report
        .releases
        .iter()
        .any(|release| release.preview.is_some());
    let mut limits = Limits::NONE;
    loop {
        let text = template.fill(&view(report, context, limits))?;
        if !is_preview || text.len() <= MAX_COMMENT_LENGTH || limits.cards == 0 {
            return Ok(text);
        }
        if limits.lines_of_card > 8 {
            limits.lines_of_card = limits.lines_of_card.min(1024) / 2;
        } else {
            limits.cards = limits.cards.min(400) * 2 / 3;
        }
    }
}

/// Escapes text from the cluster so that it cannot form a link, a mention, a table cell or a tag.
fn markdown_text(text: &str) -> String {
    let text = printable(text)
        .chars()
        .fold(String::new(), |mut escaped, c| {
            let _ = match c {
                '<' => escaped.write_str("&lt;"),
                '>' => escaped.write_str("&gt;"),
                '&' => escaped.write_str("&amp;"),
                '@' => escaped.write_str("@<!---->"),
                '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => {
                    write!(escaped, "\\{c}")
                }
                _ => escaped.write_char(c),
            };
            escaped
        });
    text.replace("://", "\\://")
}

/// A fenced code block. The fence is longer than any run of backticks in the lines.
fn fenced(language: &str, lines: impl Iterator<Item = String>) -> String {
    let body: String = lines.map(|line| line + "\n").collect();
    let fence = "`".repeat(
        body.split(|c| c != '`')
            .map(str::len)
            .max()
            .unwrap_or_default()
            .max(2)
            + 1,
    );
    format!("{fence}{language}\n{body}{fence}")
}

fn view(report: &Report, context: &RenderContext<'_>, limits: Limits) -> Value {
    let mut releases: Vec<_> = report.releases.iter().collect();
    releases.sort_by_key(|release| !release.is_notable());
    let suggestions = context
        .invocation
        .suggestions(report)
        .into_iter()
        .map(|suggestion| {
            let commands: Vec<_> = suggestion
                .commands
                .iter()
                .map(|words| words.join(" "))
                .collect();
            json!({"purpose": suggestion.purpose, "block": fenced("sh", commands.iter().cloned())})
        });
    let adoption = releases
        .iter()
        .find_map(|release| release.adoption.as_ref());
    let values = adoption
        .filter(|adoption| !adoption.keys.is_empty())
        .map(|adoption| emit::lines(&adoption.values));
    json!({
        "msg": report.msg(),
        "is_dry_run": report.dry_run && report.subcommand != Subcommand::Diff,
        "is_preview": releases.iter().any(|release| release.preview.is_some() && release.is_notable()),
        "warnings": report.warnings,
        "outages": report.outages.iter().map(|outage| json!({"title": outage.cluster.title(), "reason": outage.reason.to_string()})).collect::<Value>(),
        "releases": releases.iter().map(|release| release_view(report, release, limits)).collect::<Value>(),
        "cards": listing::cards(report).map(|card| card_view(card, limits)).collect::<Value>(),
        "suggestions": suggestions.collect::<Value>(),
        "values_block": values.as_ref().map(|lines| fenced("yaml", lines.iter().cloned())),
        "values": values,
    })
}

fn release_view(report: &Report, release: &Release, limits: Limits) -> Value {
    let excused = release.objects.iter().flat_map(|object| {
        object.excused.iter().map(|excused| {
            json!({"object": object.id.title(release), "path": excused.path.as_deref().unwrap_or(WHOLE_OBJECT), "reason": excused.reason})
        })
    });
    let drift = release
        .notable_objects()
        .map(|object| cards::of_drift(report, release, object));
    let all: Vec<_> = drift.chain(cards::of_chart(report, release)).collect();
    let left_out = all.len().saturating_sub(limits.cards);
    let objects: Vec<_> = all
        .into_iter()
        .take(limits.cards)
        .map(|card| card_view(card, limits))
        .collect();
    let facts = gist::facts(release)
        .into_iter()
        .map(|(label, text)| json!({"label": label, "text": shortened(&text, MAX_FACT_LENGTH)}));
    let (facts, excused): (Vec<_>, Vec<_>) =
        (facts.collect(), excused.take(limits.cards).collect());
    json!({
        "title": release.title(),
        "revision": release.revision,
        "chart": release.chart,
        "state": word(release.state).replace('_', " "),
        "action": release.action_taken().map(|action| values::deed(action, report.dry_run)),
        "reason": release.reason.as_ref().map(ToString::to_string),
        "checked": release.objects_checked,
        "drifted": release.objects.iter().filter(|object| object.is_drifted()).count(),
        "has_details": !objects.is_empty() || !facts.is_empty() || !excused.is_empty() || release.reason.is_some(),
        "facts": facts,
        "objects": objects,
        "left_out": (left_out > 0).then(|| count(left_out, "more object")),
        "excused": excused,
    })
}

fn card_view(mut card: Card, limits: Limits) -> Value {
    let lines = values::at_most(card.take_lines(), limits.lines_of_card);
    json!({
        "title": card.title,
        "status": card.status,
        "notes": card.remarks,
        "folded": (lines.len() > MAX_OPEN_LINES).then(|| count(lines.len(), "line")),
        "block": fenced("diff", lines.iter().map(ToString::to_string)),
        "lines": lines.len(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_stays_text() {
        assert_eq!(
            markdown_text("<b>|[a](http://b)\n@c"),
            r"&lt;b&gt;\|\[a\](http\://b)\\n@<!---->c"
        );
        assert_eq!(
            fenced("diff", std::iter::once("````".to_owned())),
            "`````diff\n````\n`````"
        );
    }
}
