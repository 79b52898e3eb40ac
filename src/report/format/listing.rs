//! What `history` and `compare` show, as cards, and those cards as text.

use super::cards::{self, Card, CardField};
use super::context::RenderContext;
use super::screen::{BOLD, DIM, GOOD, NOTABLE, PLAIN, Screen};
use super::values::Sides;
use crate::object::text::count;
use crate::report::view::types::{
    BeforeAndAfter, ChangeType, ComparedReleases, FieldChange, Likeness, Release, Report,
    TimelineChange, TimelineEntry, TimelineEvent,
};
use crate::report::words::word;

/// Without `--full`, an entry of the timeline shows no more fields, and no more objects.
const MAX_SHOWN: usize = 10;

/// An entry of the timeline, or one comparison.
pub struct Section {
    pub head: Card,
    pub cards: Vec<Card>,
    /// What the two sides of a field are called.
    names: [&'static str; 2],
}

pub fn sections(report: &Report) -> Vec<Section> {
    let most = if report.is_full {
        usize::MAX
    } else {
        MAX_SHOWN
    };
    let entries = report.listing.timeline.iter().flatten();
    let comparisons = report.listing.comparisons.iter().flatten();
    entries
        .map(|entry| of_entry(entry, most))
        .chain(comparisons.map(|compared| of_comparison(compared, report.is_full)))
        .collect()
}

/// All the cards in one row.
pub fn cards(report: &Report) -> impl Iterator<Item = Card> {
    let sections = sections(report).into_iter();
    sections.flat_map(|section| std::iter::once(section.head).chain(section.cards))
}

pub fn text(report: &Report, context: &RenderContext<'_>, is_summary: bool) -> String {
    let mut screen = Screen::new(context.width);
    for Section { head, cards, names } in sections(report) {
        let is_bare = head.fields.is_empty() && head.remarks.is_empty() && cards.is_empty();
        for (indent, card) in
            std::iter::once((0, head)).chain(cards.into_iter().map(|card| (2, card)))
        {
            if indent > 0 && !is_summary {
                screen.blank();
            }
            let style = if card.is_settled { GOOD } else { NOTABLE };
            screen.heading(indent, &card.title, style, &card.status);
            if !is_summary {
                details(&mut screen, card, names);
            }
        }
        if !is_summary && !is_bare {
            screen.blank();
        }
    }
    // The caller prints the message of a failed run to stderr.
    if !report.failed {
        screen.prose(0, BOLD, &report.msg());
    }
    screen.text
}

fn details(screen: &mut Screen, card: Card, names: [&str; 2]) {
    for field in card.fields {
        screen.prose(4, PLAIN, &field.path);
        screen.sides(field.sides, names, &field.note);
    }
    screen.lines(4, &card.body);
    for remark in &card.remarks {
        screen.entry(4, DIM, remark);
    }
}

fn moved(label: &str, versions: Option<&BeforeAndAfter>) -> Option<String> {
    match (&versions?.before, versions?.after.as_deref()) {
        (before, after) if before.as_deref() == after => None,
        (Some(before), after) => Some(format!("{label} {before} → {}", after.unwrap_or("none"))),
        (None, after) => Some(format!("{label} {}", after?)),
    }
}

fn of_entry(entry: &TimelineEntry, most: usize) -> Section {
    let values = entry.values.iter().map(|change| CardField {
        path: format!("value {}", change.path),
        ..cards::field(None, change)
    });
    let has_sides = |change: &&TimelineChange| change.path.is_some() && change.r#type.is_some();
    let (with_sides, named): (Vec<_>, Vec<_>) = entry.changes.iter().partition(has_sides);
    let more = (entry.values.len() + with_sides.len()).saturating_sub(most)
        + named.len().saturating_sub(most);
    let fields = values.chain(with_sides.into_iter().map(|change| field(entry, change)));
    let named = named.into_iter().take(most).map(|change| {
        let what = change.r#type.map(|what| format!("  {}", fate(entry, what)));
        let user = change
            .user
            .as_ref()
            .map(|user| format!(", after an edit by {user}"));
        place(entry, change) + &what.unwrap_or_default() + &user.unwrap_or_default()
    });
    let mut remarks = Vec::from_iter(moved("chart", entry.chart.as_ref()));
    remarks.extend(named);
    remarks.extend((more > 0).then(|| format!("… and {more} more, which --full shows")));
    let unrecorded = entry.more_changes;
    remarks.extend(
        (unrecorded > 0).then(|| format!("… and {unrecorded} more, which were not recorded")),
    );
    Section {
        head: Card {
            title: format!("{:.0}  {}/{}", entry.at, entry.namespace, entry.release),
            status: headline(entry),
            fields: fields.take(most).collect(),
            remarks,
            is_settled: entry.by_helm_drift && entry.status.as_deref() != Some("failed"),
            ..Card::default()
        },
        cards: Vec::new(),
        names: match entry.event {
            _ if entry.status.is_some() => ["before", "after"],
            TimelineEvent::Repaired => ["live", "declared"],
            _ => ["declared", "live"],
        },
    }
}

/// Such as "held by dev until 2027-01-31T18:00:00Z: outage".
fn headline(entry: &TimelineEntry) -> String {
    let has_failed = entry.status.as_deref() == Some("failed");
    let mut parts = vec![
        match (entry.event, entry.status.as_ref().and(entry.revision)) {
            (TimelineEvent::Installed, Some(number)) if has_failed => {
                format!("failed to install as revision {number}")
            }
            (TimelineEvent::RolledBack, Some(number)) if has_failed => {
                format!("failed to roll back as revision {number}")
            }
            (_, Some(number)) if has_failed => format!("failed to upgrade to revision {number}"),
            // An uninstall overwrites the status and the description of the last revision.
            (TimelineEvent::Upgraded, Some(number))
                if entry.status.as_deref() == Some("uninstalled") =>
            {
                format!("made revision {number}")
            }
            (TimelineEvent::Upgraded, Some(number)) => format!("upgraded to revision {number}"),
            (event, Some(number)) => {
                format!("{} as revision {number}", word(event).replace('_', " "))
            }
            (event, None) => word(event).replace('_', " "),
        },
    ];
    parts.extend(entry.user.as_ref().map(|user| format!("by {user}")));
    if let Some(status) = &entry.status {
        let tool = if entry.by_helm_drift {
            "with"
        } else {
            "outside"
        };
        parts.push(format!("{tool} helm-drift"));
        if !["deployed", "superseded", "failed", "uninstalled"].contains(&status.as_str()) {
            parts.push(format!("({status})"));
        }
    }
    parts.extend(entry.until.as_ref().map(|until| format!("until {until}")));
    let reason = entry.reason.as_ref().map(|reason| format!(": {reason}"));
    parts.join(" ") + &reason.unwrap_or_default()
}

/// What an entry says of a whole object.
fn fate(entry: &TimelineEntry, what: ChangeType) -> &'static str {
    let is_write = entry.status.is_some()
        || [TimelineEvent::Repaired, TimelineEvent::Edited].contains(&entry.event);
    match (what, is_write) {
        (ChangeType::Changed, _) => "changed",
        // A revision only declares it, and may have failed to create it.
        (ChangeType::Added, true) if entry.status.is_some() => "added",
        (ChangeType::Added, true) => "created",
        (ChangeType::Added, false) => "extra",
        (ChangeType::Removed, true) if entry.status.is_some() => "dropped",
        (ChangeType::Removed, true) => "deleted",
        (ChangeType::Removed, false) => "missing",
    }
}

fn place(entry: &TimelineEntry, change: &TimelineChange) -> String {
    let elsewhere = change
        .namespace
        .as_ref()
        .filter(|its| **its != entry.namespace);
    let elsewhere = elsewhere.map(|namespace| format!(" in {namespace}"));
    let path = change.path.as_ref().map(|path| format!("  {path}"));
    let [elsewhere, path] = [elsewhere, path].map(Option::unwrap_or_default);
    format!("{}/{}{elsewhere}{path}", change.kind, change.name)
}

fn field(entry: &TimelineEntry, change: &TimelineChange) -> CardField {
    let sides = FieldChange {
        path: String::new(),
        r#type: change.r#type.unwrap_or(ChangeType::Changed),
        before: change.before.clone(),
        after: change.after.clone(),
        masked: change.masked,
        random: false,
        kept: false,
        common: false,
    };
    CardField {
        path: place(entry, change),
        note: match (&change.user, &change.by) {
            (Some(user), Some(by)) => format!("changed by {user} with {by}"),
            (Some(author), None) | (None, Some(author)) => format!("changed by {author}"),
            (None, None) => String::new(),
        },
        sides: Sides::of_chart(None, &sides),
    }
}

fn of_comparison(compared: &ComparedReleases, is_full: bool) -> Section {
    let counts = [
        (compared.values.len(), "value"),
        (compared.objects.len(), "object"),
    ];
    let counts = counts.map(|(number, noun)| (number > 0).then(|| count(number, noun)));
    let versions = [
        moved("chart", compared.chart.as_ref()),
        moved("app version", compared.app_version.as_ref()),
    ];
    let parts: Vec<_> = versions.into_iter().chain(counts).flatten().collect();
    let both = format!("{} → {}", compared.one, compared.other);
    let (title, status) = match (compared.state, &compared.reason) {
        (_, Some(why)) => (both, format!("unknown: {why}")),
        (Likeness::Different, _) => (both, format!("different: {}", parts.join(", "))),
        (Likeness::OnlyOne, _) => (compared.one.clone(), "only there".to_owned()),
        (Likeness::OnlyOther, _) => (compared.other.clone(), "only there".to_owned()),
        (state, None) => (both, word(state)),
    };
    Section {
        head: Card {
            title,
            status,
            is_settled: compared.state == Likeness::Same,
            ..Card::default()
        },
        cards: if is_full {
            differences(compared)
        } else {
            Vec::new()
        },
        names: ["from", "to"],
    }
}

fn differences(compared: &ComparedReleases) -> Vec<Card> {
    let release = Release {
        namespace: compared.namespace.clone(),
        ..Release::default()
    };
    let values = (!compared.values.is_empty()).then(|| Card {
        title: "Values".to_owned(),
        status: "different".to_owned(),
        fields: compared
            .values
            .iter()
            .map(|change| cards::field(None, change))
            .collect(),
        ..Card::default()
    });
    let mut objects: Vec<_> = compared.objects.iter().collect();
    objects.retain(|object| {
        object.changes.is_empty() || object.changes.iter().any(|change| !change.common)
    });
    // Whole bodies would bury a changed field.
    objects.sort_by_key(|object| object.body.is_some());
    let objects = objects.into_iter().map(|object| {
        let status = match object.r#type {
            ChangeType::Changed => "different".to_owned(),
            ChangeType::Added => format!("only in {}", compared.other),
            ChangeType::Removed => format!("only in {}", compared.one),
        };
        cards::of_object(&release, object, status)
    });
    let common = cards::of_common(&release, &compared.common_changes, "different alike");
    values.into_iter().chain(objects).chain(common).collect()
}
