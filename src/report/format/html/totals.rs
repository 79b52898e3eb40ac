//! The headline and the tiles. Both count the same rows, so they agree.

use serde_json::{Value, json};

use super::release::{Row, Tone};
use crate::object::text::count;
use crate::report::view::types::{ChangeType, ChartChange, Object, Report, Subcommand};

fn releases_in(rows: &[Row<'_>], tone: Tone) -> usize {
    rows.iter().filter(|row| row.tone == tone).count()
}

/// The failure of a check, unless it is only that of a release, which shows it.
pub fn own_failure(report: &Report) -> Option<String> {
    let of_releases = report.releases.iter().filter_map(|one| one.reason.as_ref());
    let mut reasons = of_releases.chain(report.outages.iter().map(|outage| &outage.reason));
    let is_its_own = !reasons.any(|why| Some(why.code) == report.code);
    let has_counts = report.subcommand == Subcommand::Check
        && !(report.releases.is_empty() && report.outages.is_empty());
    (report.failed && has_counts && is_its_own).then(|| report.msg())
}

pub fn headline(report: &Report, rows: &[Row<'_>]) -> (String, Tone) {
    if report.subcommand != Subcommand::Check || (rows.is_empty() && report.outages.is_empty()) {
        let tone = match report.exit_code() {
            0 if rows.is_empty() => Tone::Plain,
            0 => Tone::Good,
            1 => Tone::Bad,
            _ => Tone::Warn,
        };
        return (report.msg(), tone);
    }
    let (clusters, is_incomplete) = (report.outages.len(), own_failure(report).is_some());
    let [drifted, unknown, pending] =
        [Tone::Warn, Tone::Bad, Tone::Busy].map(|tone| releases_in(rows, tone));
    let states = [
        (drifted, "drifted"),
        (unknown, "unknown"),
        (pending, "pending"),
    ];
    let all = count(rows.len(), "release");
    let mut parts = Vec::new();
    for (number, state) in states.into_iter().filter(|(number, _)| *number > 0) {
        parts.push(match parts.len() {
            0 => format!("{number} of {all} {state}"),
            _ => format!("{number} {state}"),
        });
    }
    parts.extend((clusters > 0).then(|| format!("{} unknown", count(clusters, "cluster"))));
    parts.extend(is_incomplete.then(|| "not everything was read".to_owned()));
    let tone = match (unknown + clusters, drifted, pending) {
        (0, 0, 0) if !is_incomplete => return (format!("{all} in sync"), Tone::Good),
        (0, 0, _) if !is_incomplete => Tone::Busy,
        (0, _, _) if !is_incomplete => Tone::Warn,
        _ => Tone::Bad,
    };
    (parts.join(", "), tone)
}

pub fn tiles(report: &Report, rows: &[Row<'_>]) -> Vec<Value> {
    let objects = |is_counted: fn(&Object) -> bool| {
        let objects = rows.iter().flat_map(|row| &row.release.objects);
        objects.filter(|object| is_counted(object)).count()
    };
    let declared = |is_counted: fn(&ChartChange) -> bool| {
        let objects = rows.iter().flat_map(|row| &row.release.chart_changes);
        objects.filter(|object| is_counted(object)).count()
    };
    let releases = |tone, state| (releases_in(rows, tone), "release", state, tone);
    // The first are always there, and the others only if they count something.
    let (always, others) = if report.subcommand.is_about_upgrade() {
        let added = declared(|object| object.r#type == ChangeType::Added);
        let changed = declared(|object| object.r#type == ChangeType::Changed);
        let deleted = declared(|object| object.r#type == ChangeType::Removed && !object.kept);
        let refused = declared(|object| object.refusal.is_some());
        let [add, change, delete] = if report.dry_run {
            ["to add", "to change", "to delete"]
        } else {
            ["added", "changed", "deleted"]
        };
        let counts = vec![
            (added, "object", add, Tone::Warn),
            (changed, "object", change, Tone::Warn),
            (deleted, "object", delete, Tone::Bad),
            (objects(Object::is_drifted), "object", "drifted", Tone::Warn),
        ];
        let others = vec![
            (refused, "object", "refused", Tone::Bad),
            releases(Tone::Bad, "unknown"),
        ];
        // Zeros would say that nothing changes, which a failed run does not know.
        if report.failed {
            (Vec::new(), [counts, others].concat())
        } else {
            (counts, others)
        }
    } else {
        let always = vec![
            releases(Tone::Warn, "drifted"),
            releases(Tone::Bad, "unknown"),
            releases(Tone::Good, "in sync"),
        ];
        let repaired = if report.dry_run {
            "to repair"
        } else {
            "repaired"
        };
        let others = vec![
            (report.outages.len(), "cluster", "unknown", Tone::Bad),
            (objects(Object::is_drifted), "object", "drifted", Tone::Warn),
            (
                objects(Object::is_repaired),
                "object",
                repaired,
                Tone::Plain,
            ),
        ];
        (always, others)
    };
    let held = (
        objects(|object| object.hold.is_some()),
        "object",
        "held",
        Tone::Held,
    );
    let others = others
        .into_iter()
        .chain([releases(Tone::Busy, "pending"), held]);
    let mut shown = Vec::new();
    if !rows.is_empty() || !report.outages.is_empty() {
        shown.extend(always);
    }
    shown.extend(others.filter(|(number, ..)| *number > 0));
    let tile = |(number, noun, state, tone): (usize, &str, &str, Tone)| {
        let label = format!("{noun}{} {state}", if number == 1 { "" } else { "s" });
        let tone = if number == 0 { Tone::Plain } else { tone };
        json!({"number": number, "label": label, "tone": tone})
    };
    shown.into_iter().map(tile).collect()
}
