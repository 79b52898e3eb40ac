//! The report for a person at a terminal: what changed, and what to type.

use std::collections::BTreeMap;

use anstyle::Style;

use super::cards::{self, Card};
use super::context::RenderContext;
use super::gist;
use super::screen::{BAD, BOLD, DIM, GOOD, NOTABLE, PLAIN, Screen};
use super::suggestions::Suggestion;
use super::values::{self, Sides};
use crate::manifest::emit;
use crate::model::{Code, State};
use crate::object::Identity;
use crate::object::path::Path;
use crate::object::text::count;
use crate::report::view::collector::Collector;
use crate::report::view::event::{Event, EventKind};
use crate::report::view::types::{Change, Object, ObjectRef, Reason, Release, Report, Subcommand};
use crate::report::words::{WHOLE_OBJECT, word};

const MAX_CHANGES: usize = 50;
/// A preview of more lines is folded.
const MAX_UNFOLDED_LINES: usize = 200;

struct TextReport<'a> {
    screen: Screen,
    context: &'a RenderContext<'a>,
    is_dry_run: bool,
    detail: Detail,
    /// How many lines [`Detail::Folded`] has left out.
    folded_lines: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Full,
    /// Without the bodies of whole objects, and without checksums.
    Folded,
    /// One line for each object.
    Summary,
}

pub fn render(report: &Report, context: &RenderContext<'_>) -> String {
    let adoption = report
        .releases
        .iter()
        .find_map(|release| release.adoption.as_ref());
    let is_printed = report.subcommand == Subcommand::Adopt && report.file.is_none();
    let Some(adoption) = adoption.filter(|adoption| is_printed && adoption.diff.is_none()) else {
        let text = with_detail(report, context, Detail::Full);
        let is_preview = report
            .releases
            .iter()
            .any(|release| release.preview.is_some());
        if is_preview && !report.is_full && text.lines().count() > MAX_UNFOLDED_LINES {
            return with_detail(report, context, Detail::Folded);
        }
        return text;
    };
    // The whole output is a values file, with the report as its comments.
    let width = context.width.map(|width| width.saturating_sub(2));
    let text = TextReport::new(context, width, report.dry_run).all(report);
    let comments = text
        .lines()
        .map(|line| format!("# {line}").trim_end().to_owned() + "\n");
    let comments: String = comments.collect();
    if adoption.keys.is_empty() {
        return comments;
    }
    comments
        + "#\n# Give these after the release's other values.\n"
        + &emit::as_typed(&adoption.values).join("\n")
        + "\n"
}

pub fn summary(report: &Report, context: &RenderContext<'_>) -> String {
    with_detail(report, context, Detail::Summary)
}

fn with_detail(report: &Report, context: &RenderContext<'_>, detail: Detail) -> String {
    let text = TextReport::new(context, context.width, report.dry_run);
    TextReport { detail, ..text }.all(report)
}

impl Event {
    /// A line for the event, and below it the objects as in a report.
    pub fn to_text(&self, context: &RenderContext<'_>) -> String {
        let mut text = TextReport::new(context, context.width, false);
        let style = match self.kind {
            EventKind::Unknown => BAD,
            kind if [EventKind::Ready, EventKind::Resolved, EventKind::Repaired]
                .contains(&kind) =>
            {
                GOOD
            }
            _ => NOTABLE,
        };
        let release = self
            .release()
            .filter(|release| release.notable_objects().next().is_some());
        let msg = match (release, self.kind) {
            (Some(release), EventKind::Drifted | EventKind::Repaired) => release.title(),
            _ => self.msg.clone(),
        };
        let label = format!("{:.0}  {:10}", self.at, word(self.kind));
        text.screen.labelled(0, (style, &label), BOLD, &msg);
        if let Some(release) = release {
            for object in release.notable_objects() {
                text.object(release, object);
            }
            text.screen.blank();
        }
        text.screen.text
    }
}

impl Collector {
    /// One change of the nth release that was added, or without a `path` one whole object.
    pub fn describe(
        &self,
        release: usize,
        id: &Identity,
        path: Option<&Path>,
        context: &RenderContext<'_>,
    ) -> String {
        let mut text = TextReport::new(context, context.width, false);
        let (release, id) = (&self.releases[release], ObjectRef::from(id));
        if let Some(object) = release.objects.iter().find(|object| object.id == id) {
            text.screen.heading(0, &release.title(), DIM, "");
            text.screen.heading(
                2,
                &id.title(release),
                NOTABLE,
                &values::status(object, false),
            );
            // The report may have joined the field with others.
            let path = path.map(ToString::to_string).unwrap_or_default();
            let around = object
                .changes
                .iter()
                .filter(|change| path.starts_with(&change.path));
            if let Some(change) = around.max_by_key(|change| change.path.len()) {
                text.author(change);
                text.change(object, change);
            }
            text.remarks(object);
        }
        text.screen.text
    }
}

impl<'a> TextReport<'a> {
    fn new(context: &'a RenderContext<'a>, width: Option<usize>, is_dry_run: bool) -> Self {
        Self {
            screen: Screen::new(width),
            context,
            is_dry_run,
            detail: Detail::Full,
            folded_lines: 0,
        }
    }

    fn all(mut self, report: &Report) -> String {
        let (notable, quiet): (Vec<_>, Vec<_>) = report
            .releases
            .iter()
            .partition(|release| release.is_notable());
        for outage in &report.outages {
            self.screen.heading(0, &outage.cluster.title(), DIM, "");
            self.reason(2, BAD, &outage.reason);
            self.screen.blank();
        }
        for release in &notable {
            self.release(report, release);
        }
        if self.folded_lines > 0 {
            let lines = count(self.folded_lines, "line");
            let text =
                format!("{lines} of whole objects and checksums are folded; --full shows them");
            self.screen.prose(0, DIM, &text);
        }
        if self.detail != Detail::Summary {
            self.excused(report);
        }
        if !quiet.is_empty() && (report.failed || !notable.is_empty()) {
            let releases = count(
                quiet.len(),
                if notable.is_empty() {
                    "release"
                } else {
                    "other release"
                },
            );
            let objects = count(
                quiet.iter().map(|release| release.objects_checked).sum(),
                "object",
            );
            self.screen
                .prose(0, GOOD, &format!("{releases} in sync ({objects})"));
        }
        // The caller prints the message of a failed run to stderr.
        if !report.failed {
            let style = if report.exit_code() == 0 {
                GOOD
            } else {
                NOTABLE
            };
            self.screen.prose(0, style.bold(), &report.msg());
        }
        self.written_file(report);
        if report.dry_run && report.changed && report.subcommand != Subcommand::Diff {
            self.screen
                .prose(0, PLAIN, "This was a dry run, and nothing was changed.");
        }
        let suggestions = self.context.invocation.suggestions(report);
        if !suggestions.is_empty() && self.detail != Detail::Summary {
            self.screen.blank();
            for Suggestion { purpose, commands } in suggestions {
                self.screen.prose(0, PLAIN, &format!("{purpose}:"));
                for command in &commands {
                    self.screen.command(2, command);
                }
            }
        }
        self.screen.text
    }

    fn written_file(&mut self, report: &Report) {
        let adoptions = report
            .releases
            .iter()
            .filter_map(|release| release.adoption.as_ref());
        let diff: String = adoptions
            .filter_map(|adoption| adoption.diff.as_deref())
            .collect();
        if !diff.is_empty() {
            self.screen.blank();
            diff.lines().for_each(|line| self.screen.whole(0, line));
            self.screen.blank();
        }
        let Some(file) = &report.file else { return };
        let (add, write) = if report.dry_run {
            ("Would add", "Would write")
        } else {
            ("Added", "Wrote")
        };
        let text = match report.rules.len() {
            0 if !diff.is_empty() && report.dry_run => format!("Would update {file}."),
            0 if !diff.is_empty() => {
                format!("Updated {file}. The next upgrade with it keeps what was adopted.")
            }
            0 => format!(
                "{write} the values to {file}. Give it to the upgrade with -f, after the release's other values."
            ),
            rules => format!(
                "{add} {} to {file}. Give it to later runs with --rules.",
                count(rules, "rule")
            ),
        };
        self.screen.prose(0, PLAIN, &text);
    }

    fn release(&mut self, report: &Report, release: &Release) {
        let facts = [
            release
                .revision
                .map(|revision| format!("revision {revision}")),
            release.chart.clone(),
            release
                .is_pending()
                .then(|| "Helm is working on it".to_owned()),
        ];
        let facts: Vec<_> = facts.into_iter().flatten().collect();
        self.screen
            .heading(0, &release.title(), DIM, &facts.join("  "));
        // Unknown objects give their own reasons.
        if let Some(why) = release
            .reason
            .as_ref()
            .filter(|why| why.code != Code::UnknownObjects)
        {
            let style = if release.end_state == State::Unknown {
                BAD
            } else {
                PLAIN
            };
            self.reason(2, style, why);
        }
        let counts = gist::counts(release).map(|text| ("Objects", text));
        for (label, text) in gist::facts(release).into_iter().chain(counts) {
            let label = format!("{:15}", format!("{label}:"));
            self.screen.labelled(2, (BOLD, &label), PLAIN, &text);
        }
        let shows_chart =
            self.is_dry_run || release.adoption.is_some() || release.preview.is_some();
        if self.detail == Detail::Summary {
            self.object_lines(release);
        } else {
            for object in release.notable_objects() {
                self.object(release, object);
            }
            if shows_chart {
                self.cards(cards::of_chart(report, release));
            }
        }
        self.screen.blank();
    }

    /// One line for each object, with both its drift and what the chart does to it.
    fn object_lines(&mut self, release: &Release) {
        let mut lines: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for object in release.notable_objects() {
            let status = values::status(object, self.is_dry_run);
            lines.entry(&object.id).or_default().push(status);
        }
        let hooks = release
            .preview
            .iter()
            .flat_map(|preview| &preview.hook_changes);
        for object in release.chart_changes.iter().chain(hooks) {
            let status = match (&object.refusal, object.kept) {
                (Some(_), _) => values::deed("refused", self.is_dry_run),
                (None, true) => format!("dropped, and {}", values::deed("kept", self.is_dry_run)),
                (None, false) => values::deed(object.r#type, self.is_dry_run),
            };
            lines.entry(&object.id).or_default().push(status);
        }
        if release.preview.is_some() {
            self.screen.blank();
        }
        for (id, statuses) in lines {
            self.screen
                .heading(2, &id.title(release), NOTABLE, &statuses.join("; "));
        }
    }

    fn reason(&mut self, indent: usize, style: Style, why: &Reason) {
        // In a log, one line keeps the two together.
        let is_terminal = self.context.width.is_some();
        if let (Some(hint), true) = (&why.hint, is_terminal) {
            self.screen.prose(indent, style, &why.message);
            self.screen.labelled(indent, (BOLD, "hint: "), PLAIN, hint);
        } else {
            self.screen.prose(indent, style, &why.to_string());
        }
    }

    fn object(&mut self, release: &Release, object: &Object) {
        let style = if object.is_repaired() && !self.is_dry_run {
            GOOD
        } else {
            NOTABLE
        };
        self.screen.blank();
        self.screen.heading(
            2,
            &object.id.title(release),
            style,
            &values::status(object, self.is_dry_run),
        );
        let keys = |path: Option<&String>| -> Vec<_> {
            let keys = release.adoption.iter().flat_map(|adoption| &adoption.keys);
            keys.filter(|key| key.id == object.id && key.path.as_ref() == path)
                .map(|key| key.key.as_str())
                .collect()
        };
        // Changes without a known author come first, so that they stand under nobody's name.
        let mut changes: Vec<_> = object.changes.iter().take(MAX_CHANGES).collect();
        changes.sort_by_key(|change| (&change.by, &change.at, &change.user));
        for alike in changes.chunk_by(|a, b| (a.author(), &a.at) == (b.author(), &b.at)) {
            self.author(alike[0]);
            for change in alike {
                self.change(object, change);
                self.adopted_keys(6, &keys(Some(&change.path)));
            }
        }
        self.adopted_keys(4, &keys(None));
        self.more_changes(object.changes.len());
        self.remarks(object);
    }

    fn author(&mut self, change: &Change) {
        if let Some(author) = values::author(change, Some(self.context.now)) {
            self.screen.prose(4, DIM, &format!("changed {author}:"));
        }
    }

    fn change(&mut self, object: &Object, change: &Change) {
        self.screen.prose(4, PLAIN, &change.path);
        let note = values::notes(change, self.is_dry_run).join("; ");
        self.screen.sides(
            Sides::of_drift(&object.id, change),
            Sides::names_of_drift(change),
            &note,
        );
    }

    fn adopted_keys(&mut self, indent: usize, keys: &[&str]) {
        if !keys.is_empty() {
            self.screen
                .prose(indent, GOOD, &format!("set by {}", keys.join(" and ")));
        }
    }

    fn remarks(&mut self, object: &Object) {
        if let Some(why) = &object.reason {
            self.reason(
                4,
                if why.code == Code::Extra {
                    NOTABLE
                } else {
                    BAD
                },
                why,
            );
        }
        // The first remark is the reason.
        for remark in values::remarks(object)
            .iter()
            .skip(object.reason.iter().len())
        {
            self.screen.prose(4, NOTABLE, remark);
        }
        if let Some(backup) = &object.backup {
            self.screen.whole(4, &format!("backup: {backup}"));
        }
    }

    fn cards(&mut self, cards: Vec<Card>) {
        let mut follows_bare = false;
        for mut card in cards {
            if self.detail == Detail::Folded {
                let fields = card.fields.extract_if(.., |field| is_checksum(&field.path));
                let lines = fields.map(|field| field.into_lines().count());
                self.folded_lines += lines.sum::<usize>() + card.body.drain(..).count();
            }
            // Cards that are only a heading make a list.
            let is_bare = card.fields.is_empty() && card.body.is_empty() && card.remarks.is_empty();
            if !(is_bare && follows_bare) {
                self.screen.blank();
            }
            follows_bare = is_bare;
            self.card(card);
        }
    }

    fn card(&mut self, card: Card) {
        self.screen.heading(2, &card.title, NOTABLE, &card.status);
        let total = card.fields.len();
        for field in card.fields.into_iter().take(MAX_CHANGES) {
            self.screen.prose(4, PLAIN, &field.path);
            let sides = match field.sides {
                sides @ (Sides::Short(None, _) | Sides::Short(_, None)) => {
                    Sides::Diff(sides.into_lines())
                }
                sides => sides,
            };
            self.screen.sides(sides, ["before", "after"], &field.note);
        }
        self.more_changes(total);
        self.screen.lines(4, &card.body);
        for remark in &card.remarks {
            self.screen.prose(4, NOTABLE, remark);
        }
    }

    fn more_changes(&mut self, total: usize) {
        if total > MAX_CHANGES {
            let more = count(total - MAX_CHANGES, "more change");
            self.screen
                .prose(4, DIM, &format!("… and {more}, which -o json has"));
        }
    }

    /// Prints the excused differences, one entry for each object and reason.
    fn excused(&mut self, report: &Report) {
        let mut entries = Vec::new();
        for release in &report.releases {
            let prefix = if report.releases.len() > 1 {
                format!("{}: ", release.title())
            } else {
                String::new()
            };
            for object in &release.objects {
                let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
                for excused in &object.excused {
                    by_reason
                        .entry(&excused.reason)
                        .or_default()
                        .push(excused.path.as_deref().unwrap_or(WHOLE_OBJECT));
                }
                let title = object.id.title(release);
                entries.extend(by_reason.iter().map(|(reason, paths)| {
                    format!("{prefix}{title}  {}  ({reason})", paths.join(", "))
                }));
            }
        }
        if !entries.is_empty() {
            self.screen.prose(0, DIM, "Excused, not drift:");
            for entry in entries {
                self.screen.entry(2, DIM, &entry);
            }
            self.screen.blank();
        }
    }
}

/// Whether a path ends at an annotation such as `checksum/config`, by which a chart rolls its pods.
fn is_checksum(path: &str) -> bool {
    path.split_once("metadata.annotations")
        .is_some_and(|(_, key)| key.contains("checksum"))
}
