//! One release on the page.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::cards;
use crate::model::{Action, Code, State};
use crate::object::hash;
use crate::object::text::count;
use crate::report::format::cards::{of_chart, of_drift};
use crate::report::format::context::RenderContext;
use crate::report::format::{gist, values};
use crate::report::view::overview::WatchedRelease;
use crate::report::view::types::{Object, Release, Report, Subcommand};
use crate::report::words::{WHOLE_OBJECT, word};

/// A class of the style sheet. Releases are listed in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    /// It has drifted, or would change.
    Warn,
    /// It is unknown.
    Bad,
    /// Helm is working on it.
    Busy,
    Good,
    Held,
    Plain,
}

pub struct Row<'a> {
    pub release: &'a Release,
    pub tone: Tone,
    /// Why it is unknown, unless that is said once for many.
    reason: Option<String>,
    watched: Option<&'a WatchedRelease>,
}

impl<'a> Row<'a> {
    pub fn new(report: &Report, release: &'a Release) -> Self {
        let has_failed = report.failed && report.releases.len() == 1 && report.outages.is_empty();
        let tone = match (release.state, release.end_state) {
            _ if release.is_pending() => Tone::Busy,
            (State::Unknown, _) | (_, State::Unknown) => Tone::Bad,
            _ if has_failed && report.subcommand.is_about_upgrade() => Tone::Bad,
            (_, State::Drifted) => Tone::Warn,
            _ if report.dry_run && release.is_notable() => Tone::Warn,
            _ => Tone::Good,
        };
        Self {
            release,
            tone,
            reason: release.reason.as_ref().map(ToString::to_string),
            watched: None,
        }
    }

    /// `release` is the `watched` one in full.
    pub fn of_watched(watched: &'a WatchedRelease, release: &'a Release) -> Self {
        Self {
            release,
            tone: match release.state {
                _ if watched.is_pending => Tone::Busy,
                State::Unknown => Tone::Bad,
                State::Drifted => Tone::Warn,
                State::InSync => Tone::Good,
            },
            reason: release.reason.as_ref().map(ToString::to_string),
            watched: Some(watched),
        }
    }

    /// Whether it has something to show that needs attention.
    pub fn is_open(&self) -> bool {
        let release = self.release;
        self.reason.is_some()
            || release.notable_objects().next().is_some()
            || (release.is_written && release.is_notable())
    }

    /// One for each hold, however many fields it covers.
    pub fn holds(&self) -> Vec<Value> {
        let (release, mut holds) = (self.release, BTreeSet::new());
        for object in &release.objects {
            let of_fields = object.changes.iter().filter_map(|one| one.hold.as_ref());
            holds.extend(of_fields.map(|hold| (&object.id, &hold.reason, hold.until.as_ref())));
            if let Some(reason) = &object.hold
                && object.is_held_whole()
            {
                holds.insert((&object.id, reason, None));
            }
        }
        let (id, title) = (release.anchor(), release.title());
        let views = holds.into_iter().map(|(object, reason, until)| {
            let object = object.title(release);
            json!({"id": id, "release": title, "object": object, "reason": reason, "until": until})
        });
        views.collect()
    }

    pub fn view(&self, report: &Report, context: &RenderContext<'_>) -> Value {
        let release = self.release;
        let drift = release.notable_objects();
        let drift = drift.map(|object| drift_card(report, release, object));
        let of_chart = of_chart(report, release).into_iter().map(cards::view);
        let facts = gist::facts(release).into_iter();
        let excused = release.objects.iter().flat_map(|object| {
            object.excused.iter().map(|excused| {
                let path = excused.path.as_deref().unwrap_or(WHOLE_OBJECT);
                json!({"object": object.id.title(release), "path": path, "reason": excused.reason})
            })
        });
        let mut view = json!({
            "id": release.anchor(),
            "title": release.title(),
            "tone": self.tone,
            "state": self.state(report),
            "details": details(release),
            "is_open": self.is_open(),
            "is_held": release.objects.iter().any(|object| object.hold.is_some()),
            "is_blocked": release.objects.iter().any(is_blocked),
            "is_unverified": self.watched.is_some_and(|one| !one.unverified.is_empty()),
            "drifted_since": release.drifted_since,
            "reason": self.reason,
            "facts": facts.map(|(label, text)| json!({"label": label, "text": text})).collect::<Value>(),
            "cards": drift.chain(of_chart).collect::<Value>(),
            "commands": commands(report, release, context),
            "excused": excused.collect::<Value>(),
        });
        // The page reads an open history again when anything else about its release changes.
        if self.watched.is_some_and(|watched| !watched.is_absent()) {
            view["history_version"] = hash(&view).to_string().into();
        }
        view
    }

    fn state(&self, report: &Report) -> String {
        let release = self.release;
        match (self.tone, release.action_taken()) {
            (Tone::Busy, _) => "Helm is working on it".to_owned(),
            (Tone::Bad, _) => "unknown".to_owned(),
            (_, Some(action)) => values::deed(action, report.dry_run),
            (Tone::Good, _) if report.subcommand.is_about_upgrade() => "up to date".to_owned(),
            (Tone::Good, _) if release.state == State::Drifted => "in sync now".to_owned(),
            (Tone::Good, _) => "in sync".to_owned(),
            _ if release.state == State::InSync => "differs".to_owned(),
            _ => "drifted".to_owned(),
        }
    }
}

/// Takes away the reasons that are one outage, and returns each once, with whom it concerns.
pub fn take_shared_reasons(rows: &mut [Row<'_>]) -> Vec<(String, String)> {
    let mut by_cause: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for row in rows.iter_mut().filter(|row| row.tone == Tone::Bad) {
        let release = row.release;
        if let Some(why) = &release.reason {
            // The words differ by which request was the first to fail.
            let cause = match why.code {
                code @ (Code::Unreachable | Code::Unauthorized) => word(code),
                _ => why.to_string(),
            };
            let key = (release.named_cluster(), cause);
            by_cause.entry(key).or_default().push(row);
        }
    }
    let mut shared = Vec::new();
    for ((cluster, _), rows) in by_cause {
        let place = cluster
            .map(|name| format!(" on {name}"))
            .unwrap_or_default();
        let subject = match rows.len() {
            1 => continue,
            number => format!("{number} releases{place}"),
        };
        let reason = rows.into_iter().filter_map(|row| row.reason.take()).max();
        shared.extend(reason.map(|reason| (format!("{subject} are unknown"), reason)));
    }
    shared
}

/// Such as "2 of 9 objects, revision 4, web-1.2.0".
fn details(release: &Release) -> String {
    let checked = count(release.objects_checked, "object");
    let objects = release.objects.iter();
    let counts = match objects.filter(|object| object.is_drifted()).count() {
        _ if release.objects_checked == 0 => None,
        0 => Some(checked),
        drifted => Some(format!("{drifted} of {checked}")),
    };
    let revision = release.revision.map(|number| format!("revision {number}"));
    let parts = [
        gist::counts(release).or(counts),
        revision,
        release.chart.clone(),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn is_blocked(object: &Object) -> bool {
    matches!(object.action, Some(Action::Blocked | Action::Failed))
        && object
            .reason
            .as_ref()
            .is_none_or(|why| why.code != Code::Held)
}

/// Each change has its author and its time apart from its note, so that the age can move.
fn drift_card(report: &Report, release: &Release, object: &Object) -> Value {
    let mut view = cards::view(of_drift(report, release, object));
    view["is_blocked"] = is_blocked(object).into();
    let fields = view["fields"].as_array_mut().into_iter().flatten();
    for (field, change) in fields.zip(&object.changes) {
        let author = change.author();
        field["author"] =
            json!(author.map(|author| format!("{} by {author}", word(change.r#type))));
        field["at"] = json!(change.at);
        field["note"] = values::notes(change, report.dry_run).join("; ").into();
        field["is_held"] = change.hold.is_some().into();
    }
    view
}

fn commands(report: &Report, release: &Release, context: &RenderContext<'_>) -> Vec<Value> {
    if report.subcommand != Subcommand::Check {
        return Vec::new();
    }
    let suggestions = context
        .invocation
        .suggestions_for(std::slice::from_ref(release));
    let views = suggestions.into_iter().map(|suggestion| {
        json!({"purpose": suggestion.purpose, "command": suggestion.commands.concat().join(" ")})
    });
    views.collect()
}
