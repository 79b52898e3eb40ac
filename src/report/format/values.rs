//! Formats the old and new values of a change, for the formats that people read.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use similar::{ChangeTag, group_diff_ops};

use crate::manifest::emit;
use crate::model::{Action, Code};
use crate::object::diff::diff;
use crate::object::secrets::HIDDEN;
use crate::object::text::{ago, count, printable};
use crate::object::{as_map, base64};
use crate::report::view::types::{
    Change, ChangeType, Fate, FieldChange, FieldHold, Object, ObjectRef,
};
use crate::report::words::{shortened, word};

const MAX_LINES: usize = 60;
const MAX_LINE_LENGTH: usize = 400;
const CONTEXT_LINES: usize = 2;
/// How much of a long line is kept on each side of what differs.
const CONTEXT_BYTES: usize = 60;

const NOT_SET: &str = "(not set)";

pub enum Sides {
    /// Old and new, each on one line or absent.
    Short(Option<String>, Option<String>),
    Diff(Vec<Line>),
}

#[derive(Clone, Serialize)]
pub struct Line {
    /// `-` for the old side, `+` for the new, and a space for both.
    pub sign: char,
    pub text: String,
}

/// One side of a change.
#[derive(Clone, Copy)]
enum Side<'a> {
    Absent,
    Hidden,
    Random,
    Value(&'a Value),
}

impl<'a> Side<'a> {
    fn new(value: Option<&'a Value>, is_absent: bool) -> Self {
        value.map_or(
            if is_absent {
                Self::Absent
            } else {
                Self::Hidden
            },
            Self::Value,
        )
    }
}

impl Sides {
    /// From declared to live. If an upgrade replaces the live value, from that to what follows it.
    pub fn of_drift(id: &ObjectRef, change: &Change) -> Self {
        let declared = Side::new(change.desired.as_ref(), change.r#type == ChangeType::Added);
        let live = Side::new(change.live.as_ref(), change.r#type == ChangeType::Removed);
        let sides = match change.fate {
            Some(Fate::Reverted) => [live, declared],
            Some(Fate::Overwritten) => [live, Side::new(change.after.as_ref(), !change.masked)],
            _ => [declared, live],
        };
        Self::new(is_encoded(id, &change.path), sides)
    }

    /// What to call the sides of [`Self::of_drift`].
    pub fn names_of_drift(change: &Change) -> [&'static str; 2] {
        match change.fate {
            Some(Fate::Reverted | Fate::Overwritten) => ["live", "after"],
            _ => ["declared", "live"],
        }
    }

    /// `id` is `None` for the user's values.
    pub fn of_chart(id: Option<&ObjectRef>, change: &FieldChange) -> Self {
        let before = Side::new(change.before.as_ref(), change.r#type == ChangeType::Added);
        let after = Side::new(change.after.as_ref(), change.r#type == ChangeType::Removed);
        let sides = match before {
            _ if !change.random => [before, after],
            Side::Absent => [before, Side::Random],
            _ => [Side::Random; 2],
        };
        Self::new(id.is_some_and(|id| is_encoded(id, &change.path)), sides)
    }

    fn new(is_encoded: bool, sides: [Side<'_>; 2]) -> Self {
        let decoded = |value: &Value| if is_encoded { decoded(value) } else { None };
        let is_mixed = matches!(sides, [Side::Value(old), Side::Value(new)] if old.is_string() != new.is_string());
        let [mut old, mut new] = sides.map(|side| match side {
            Side::Absent => Vec::new(),
            Side::Hidden => vec![HIDDEN.to_owned()],
            Side::Random => vec!["(random)".to_owned()],
            Side::Value(value) => value_lines(decoded(value).as_ref().unwrap_or(value), is_mixed),
        });
        if old.len() > 1 || new.len() > 1 {
            return Self::Diff(diff_lines(&old, &new));
        }
        Self::Short(old.pop(), new.pop())
    }

    /// With long lines and long diffs cut, for a person to read.
    pub fn fitted(self) -> Self {
        match self {
            Self::Short(Some(old), Some(new)) => {
                let [old, new] = around_difference(&old, &new);
                Self::Short(Some(old), Some(new))
            }
            Self::Short(old, new) => {
                let [old, new] = [old, new].map(|side| side.as_deref().map(fitted));
                Self::Short(old, new)
            }
            Self::Diff(mut lines) => {
                for block in
                    lines.chunk_by_mut(|a, b| a.sign == b.sign || (a.sign, b.sign) == ('-', '+'))
                {
                    let (old, new) =
                        block.split_at_mut(block.partition_point(|line| line.sign == '-'));
                    for (old, new) in old.iter_mut().zip(new) {
                        [old.text, new.text] = around_difference(&old.text, &new.text);
                    }
                }
                for line in &mut lines {
                    line.text = fitted(&line.text);
                }
                Self::Diff(at_most(with_short_runs(&lines), MAX_LINES))
            }
        }
    }

    pub fn into_lines(self) -> Vec<Line> {
        let lines = match self {
            Self::Short(old, new) => {
                let sides = [('-', old), ('+', new)].into_iter();
                sides
                    .filter_map(|(sign, text)| Some(Line { sign, text: text? }))
                    .collect()
            }
            Self::Diff(lines) => lines,
        };
        let escaped = lines.into_iter().map(|line| Line {
            text: printable(&line.text).into_owned(),
            ..line
        });
        escaped.collect()
    }
}

fn fitted(line: &str) -> String {
    shortened(line, MAX_LINE_LENGTH).into_owned()
}

/// Cuts each long run of removed lines that added ones follow, so that both sides are seen.
fn with_short_runs(lines: &[Line]) -> Vec<Line> {
    let (mut kept, mut rest) = (Vec::new(), lines);
    for run in lines.chunk_by(|a, b| a.sign == b.sign) {
        rest = &rest[run.len()..];
        let is_replaced = run[0].sign == '-' && rest.first().is_some_and(|next| next.sign == '+');
        if is_replaced && lines.len() > MAX_LINES {
            kept.extend(at_most(run.to_vec(), MAX_LINES / 2));
        } else {
            kept.extend_from_slice(run);
        }
    }
    kept
}

/// Two versions of a line, cut and quoted so that their difference shows.
fn around_difference(old: &str, new: &str) -> [String; 2] {
    if old != new && old.trim_end() == new.trim_end() {
        let [old, new] = [old, new].map(|line| Value::from(line).to_string());
        return around_difference(&old, &new);
    }
    if old.len().max(new.len()) <= MAX_LINE_LENGTH {
        return [old, new].map(str::to_owned);
    }
    let is_same = |(a, b): &(u8, u8)| a == b;
    let head = old.bytes().zip(new.bytes()).take_while(is_same).count();
    let tail = old.bytes().rev().zip(new.bytes().rev()).take_while(is_same);
    let tail = tail.count().min(old.len().min(new.len()) - head);
    [old, new].map(|line| {
        let start = line.floor_char_boundary(head.saturating_sub(CONTEXT_BYTES));
        let end = line.ceil_char_boundary(line.len() - tail.saturating_sub(CONTEXT_BYTES));
        let before = if start > 0 { "… " } else { "" };
        let after = if end < line.len() { " …" } else { "" };
        fitted(&format!("{before}{}{after}", &line[start..end]))
    })
}

/// A side of [`Sides::Short`] in words.
pub fn spelled(side: Option<&str>) -> String {
    printable(side.unwrap_or(NOT_SET)).into_owned()
}

/// The `lines`, or as many of them as leave room to say how many more there are.
pub fn at_most(mut lines: Vec<Line>, most: usize) -> Vec<Line> {
    if lines.len() > most {
        let more = count(lines.drain(most.saturating_sub(1)..).count(), "more line");
        lines.push(Line {
            sign: ' ',
            text: format!("… and {more}, which -o json has"),
        });
    }
    lines
}

/// A whole object. What a Secret shows of its `data` goes to `stringData`, where it can be read.
pub fn body_lines(id: &ObjectRef, body: &Value) -> Vec<String> {
    let mut body = body.clone();
    if is_encoded(id, "data")
        && let Some(Value::Object(data)) = as_map(&mut body).remove("data")
    {
        for (key, value) in data {
            let (field, value) =
                decoded(&value).map_or(("data", value), |text| ("stringData", text));
            as_map(&mut body[field]).entry(key).or_insert(value);
        }
    }
    emit::readable_lines(&body)
}

/// `None` unless it is text in base64.
fn decoded(value: &Value) -> Option<Value> {
    let bytes = base64::decode(value.as_str()?)?;
    String::from_utf8(bytes).ok().map(Value::from)
}

fn is_encoded(id: &ObjectRef, path: &str) -> bool {
    id.kind == "Secret" && id.api_version == "v1" && path.starts_with("data")
}

/// Quotes show what would otherwise be invisible: white space at the ends, and `"1"` against `1`.
fn value_lines(value: &Value, is_quoted: bool) -> Vec<String> {
    match value {
        Value::String(text) if text.trim_end().contains('\n') => {
            text.split('\n').map(str::to_owned).collect()
        }
        Value::String(text) if is_quoted || text.is_empty() || text.trim() != text => {
            vec![value.to_string()]
        }
        Value::String(text) => vec![text.clone()],
        _ => emit::readable_lines(value),
    }
}

fn diff_lines(old: &[String], new: &[String]) -> Vec<Line> {
    let [old, new] = [old, new].map(|lines| lines.iter().map(String::as_str).collect::<Vec<_>>());
    let edits = diff(&old, &new, Some(Duration::from_millis(200)));
    let mut lines = Vec::new();
    for group in group_diff_ops(edits, CONTEXT_LINES) {
        if group
            .first()
            .is_some_and(|first| first.old_range().start > 0)
        {
            lines.push(Line {
                sign: ' ',
                text: "…".into(),
            });
        }
        lines.extend(
            group
                .iter()
                .flat_map(|op| op.iter_changes(&old, &new))
                .map(|change| {
                    let sign = match change.tag() {
                        ChangeTag::Delete => '-',
                        ChangeTag::Insert => '+',
                        ChangeTag::Equal => ' ',
                    };
                    Line {
                        sign,
                        text: change.value().to_owned(),
                    }
                }),
        );
    }
    lines
}

/// Such as "by kubectl-set at or before 2026-03-02T09:12:44Z (3 minutes ago)". The age is left out
/// without `now`, for a page that is read later.
pub fn author(change: &Change, now: Option<Timestamp>) -> Option<String> {
    let by = change.author().map(|author| format!("by {author}"));
    // The server keeps only the time of the manager's last write to any field.
    let at = change.at.as_ref().map(|at| format!("at or before {at}"));
    let age = change
        .at
        .zip(now)
        .map(|(then, now)| format!("({})", ago(then.0, now)));
    let parts: Vec<_> = [by, at, age].into_iter().flatten().collect();
    (!parts.is_empty()).then(|| parts.join(" "))
}

/// Who made the change, and its [`notes`].
pub fn authorship(change: &Change, now: Option<Timestamp>, is_dry_run: bool) -> String {
    let author = author(change, now).map(|author| format!("{} {author}", word(change.r#type)));
    let parts: Vec<_> = author
        .into_iter()
        .chain(notes(change, is_dry_run))
        .collect();
    printable(&parts.join("; ")).into_owned()
}

/// Whether the change is unconfirmed or held, and what becomes of it.
pub fn notes(change: &Change, is_dry_run: bool) -> Vec<String> {
    let mut notes = Vec::from_iter((!change.confirmed).then(|| "(unconfirmed)".to_owned()));
    if let Some(FieldHold { reason, until }) = &change.hold {
        let end = until.as_ref().map(|until| format!(" until {until}"));
        notes.push(format!("held{}: {reason}", end.unwrap_or_default()));
    } else {
        notes.extend(change.decision.map(|decision| deed(decision, is_dry_run)));
    }
    notes.extend(change.fate.map(|fate| match fate {
        Fate::Agreed => "the new manifest agrees with it".to_owned(),
        fate => deed(fate, is_dry_run),
    }));
    notes
}

/// Such as "modified, would be patched".
pub fn status(object: &Object, is_dry_run: bool) -> String {
    let is_agreed = |change: &Change| change.fate == Some(Fate::Agreed);
    let needs_no_patch = object.action == Some(Action::Patched)
        && !object.changes.is_empty()
        && object.changes.iter().all(is_agreed);
    let action = if needs_no_patch { None } else { object.action };
    let action = action.map(|action| match action {
        Action::Failed if is_dry_run => "would fail".to_owned(),
        Action::Failed => "repair failed".to_owned(),
        action => deed(action, is_dry_run),
    });
    let restart = object.restarted.then(|| deed("restarted", is_dry_run));
    let state = word(object.state).replace('_', " ");
    [Some(state), action, restart]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ")
}

/// Such as "patched", or "would be patched".
pub fn deed(action: impl Serialize, is_dry_run: bool) -> String {
    format!(
        "{}{}",
        if is_dry_run { "would be " } else { "" },
        word(action).replace('_', " ")
    )
}

/// The lines under an object's changes: why it is blocked or unknown, and its hold.
pub fn remarks(object: &Object) -> Vec<String> {
    let reason = object.reason.as_ref();
    let is_said = reason.is_some_and(|why| why.code == Code::Held);
    let hold = match &object.hold {
        Some(hold) if object.is_held_whole() && !is_said => Some(format!("held: {hold}")),
        _ => None,
    };
    reason
        .map(ToString::to_string)
        .into_iter()
        .chain(object.witnessed_deed())
        .chain(hold)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(kind: &str, old: &Value, new: &Value) -> Vec<String> {
        let lines = Sides::new(kind == "Secret", [Side::Value(old), Side::Value(new)])
            .fitted()
            .into_lines();
        lines
            .iter()
            .map(|line| format!("{}{}", line.sign, line.text))
            .collect()
    }

    #[test]
    fn values_that_differ_never_look_the_same() {
        assert_eq!(shown("Widget", &json!(1), &json!("1")), ["-1", "+\"1\""]);
        assert_eq!(
            shown("ConfigMap", &json!("a"), &json!("a\n")),
            ["-a", "+\"a\\n\""]
        );
    }

    #[test]
    fn a_long_text_shows_the_lines_around_the_change() {
        assert_eq!(
            shown(
                "ConfigMap",
                &json!("a\nb\nc\nd\ne"),
                &json!("a\nb\nc\nd\nE")
            ),
            [" …", " c", " d", "-e", "+E"]
        );
    }

    #[test]
    fn a_long_line_is_cut_around_its_difference() {
        let (filler, kept) = ("é".repeat(500), "é".repeat(30));
        let expected = [
            format!("-… {kept}old{kept} …"),
            format!("+… {kept}new{kept} …"),
        ];
        for more in ["", "\nnext"] {
            let [old, new] =
                ["old", "new"].map(|word| json!(format!("{filler}{word}{filler}{more}")));
            assert_eq!(shown("ConfigMap", &old, &new)[..2], expected);
        }
    }

    #[test]
    fn a_long_text_that_is_replaced_shows_some_of_both_sides() {
        let [old, new] = ["old\n", "new\n"].map(|line| json!(line.repeat(500)));
        let lines = shown("ConfigMap", &old, &new);
        assert_eq!(
            (lines.len(), &*lines[0], &*lines[30]),
            (MAX_LINES, "-old", "+new")
        );
    }

    #[test]
    fn a_space_at_the_end_of_a_line_is_shown() {
        let lines = shown("ConfigMap", &json!("a\nb"), &json!("a \nb"));
        assert_eq!(lines, ["-\"a\"", "+\"a \"", " b"]);
    }

    #[test]
    fn a_whole_secret_shows_its_text_decoded() {
        let secret = crate::testing::object("v1/Secret", "{}");
        let id = ObjectRef::from(
            &crate::testing::Fixture::installed(&secret)
                .result()
                .id()
                .clone(),
        );
        let body = json!({"data": {"binary": "/w==", "hidden": HIDDEN, "text": "b25l"}});
        let expected =
            json!({"data": {"binary": "/w==", "hidden": HIDDEN}, "stringData": {"text": "one"}});
        assert_eq!(body_lines(&id, &body), emit::readable_lines(&expected));
    }

    #[test]
    fn secrets_that_are_shown_are_decoded() {
        assert_eq!(
            shown("Secret", &json!("b25l"), &json!("dHdv")),
            ["-one", "+two"]
        );
    }
}
