//! A unified diff, for pagers and review tools: a file for each object, and a hunk for each field.

use std::fmt::Write;

use super::cards::{self, Card};
use super::values::Line;
use super::{gist, listing};
use crate::object::text::printable;
use crate::report::view::types::Report;

pub fn render(report: &Report) -> String {
    // Tools pass over what comes before the first file.
    let (mut preamble, mut files) = (vec![report.msg()], String::new());
    let outages = report.outages.iter();
    preamble.extend(outages.map(|outage| format!("{}: {}", outage.cluster.title(), outage.reason)));
    for release in report
        .releases
        .iter()
        .filter(|release| release.is_notable())
    {
        preamble.extend(
            release
                .reason
                .iter()
                .map(|why| format!("{}: {why}", release.title())),
        );
        preamble.extend(
            gist::facts(release)
                .into_iter()
                .map(|(label, text)| format!("{label}: {text}")),
        );
        let drift = release
            .notable_objects()
            .map(|object| (cards::of_drift(report, release, object), "live"));
        let chart = cards::of_chart(report, release)
            .into_iter()
            .map(|card| (card, "chart"));
        for (card, folder) in drift.chain(chart) {
            let said = std::iter::once(&card.status)
                .chain(&card.remarks)
                .map(String::as_str);
            preamble.push(format!(
                "{}: {}",
                card.title,
                said.collect::<Vec<_>>().join("; ")
            ));
            file(&mut files, &format!("{}/{folder}", release.title()), card);
        }
    }
    for listing::Section { head, cards, .. } in listing::sections(report) {
        preamble.push(format!("{}: {}", head.title, head.status));
        let folder = head.title.split(' ').next().unwrap_or_default();
        for card in cards {
            file(&mut files, folder, card);
        }
    }
    let comments = preamble
        .iter()
        .flat_map(|line| ["# ".into(), printable(line), "\n".into()]);
    comments.collect::<String>() + &files
}

fn file(text: &mut String, folder: &str, card: Card) {
    let fields = card.fields.into_iter().map(|field| {
        (
            format!("{} {}", field.path, field.note),
            field.sides.into_lines(),
        )
    });
    let mut hunks: Vec<_> = fields.chain([(card.status, card.body)]).collect();
    hunks.retain(|(_, lines)| !lines.is_empty());
    if hunks.is_empty() {
        return;
    }
    let name = format!("{folder}/{}", card.title).replace(' ', "-");
    let _ = writeln!(text, "--- a/{0}\n+++ b/{0}", printable(&name));
    let mut lines_before = [0, 0];
    for (heading, lines) in hunks {
        let [old, new] = [(0, '+'), (1, '-')].map(|(side, other)| {
            let length = lines.iter().filter(|line| line.sign != other).count();
            // An empty range names the line before it.
            let range = format!("{},{length}", lines_before[side] + usize::from(length > 0));
            lines_before[side] += length;
            range
        });
        let _ = writeln!(
            text,
            "@@ -{old} +{new} @@ {}",
            printable(heading.trim_end())
        );
        for Line { sign, text: line } in lines {
            let _ = writeln!(text, "{sign}{line}");
        }
    }
}
