//! Makes the change of a text in a key that has a part of that text, or that has it as a part.

use std::time::Duration;

use serde_json::Value;
use similar::DiffTag;

use crate::object::diff::diff;

use crate::adopt::values::is_scalar;

/// After this time the comparison of two long texts settles for a coarse result.
const DIFF_TIME_LIMIT: Duration = Duration::from_secs(1);
/// How many places in one key are tried, if it has the same word in several.
const MAX_OCCURRENCES: usize = 6;
/// A text of this length is seldom the same by chance.
const TELLING_LENGTH: usize = 6;
/// What a key gains by having such a text.
const FOR_TELLING_TEXT: i32 = 8;

pub struct TextChange<'a> {
    old: &'a str,
    new: &'a str,
    hunks: Vec<Hunk<'a>>,
    /// The first line that changes, before and after, and the same with only its first word changed.
    lines: Vec<(&'a str, String)>,
    /// That word, before and after.
    word: Option<(&'a str, &'a str)>,
}

/// Lines that are replaced, with their neighbours.
struct Hunk<'a> {
    above: Option<&'a str>,
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    below: Option<&'a str>,
}

/// Another text for a key.
pub struct EditedText {
    pub text: String,
    pub evidence: i32,
    /// What stands before the change in the key's own text.
    pub context: String,
}

/// A number or a switch if Helm would print it the same way again, and otherwise a text.
pub fn typed(text: &str) -> Value {
    let is_faithful = |value: &Value| {
        is_scalar(value)
            && !value.is_string()
            && value
                .as_f64()
                .is_none_or(|number| number.abs() < 1e6 && number.to_string() == text)
    };
    serde_json::from_str(text)
        .ok()
        .filter(is_faithful)
        .unwrap_or_else(|| text.into())
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || "._-".contains(c)
}

/// Where `text` has `part`, and not in the middle of a word.
fn occurrences<'t>(text: &'t str, part: &'t str) -> impl Iterator<Item = usize> + 't {
    let is_cut = |outer: Option<char>, inner: Option<char>| {
        outer.is_some_and(char::is_alphanumeric) && inner.is_some_and(char::is_alphanumeric)
    };
    text.match_indices(part)
        .map(|(at, _)| at)
        .filter(move |at| {
            !part.is_empty()
                && !is_cut(text[..*at].chars().next_back(), part.chars().next())
                && !is_cut(
                    text[at + part.len()..].chars().next(),
                    part.chars().next_back(),
                )
        })
}

/// What must take the place of `part` in `old` to give `new`.
fn replacement<'t>(old: &str, new: &'t str, part: &str) -> Option<&'t str> {
    // A number may have a unit after it.
    let is_number = part.chars().all(|c| c.is_ascii_digit());
    let before_unit = old.match_indices(part).map(|(at, _)| at).filter(|at| {
        is_number
            && !old[..*at].ends_with(is_in_word)
            && old[at + part.len()..].starts_with(char::is_alphabetic)
    });
    let mut places = occurrences(old, part).chain(before_unit);
    places.find_map(|at| {
        new.strip_prefix(&old[..at])?
            .strip_suffix(&old[at + part.len()..])
    })
}

/// Where the first word that differs begins, and that word on both sides.
fn first_changed_word<'t>(old: &'t str, new: &'t str) -> (usize, &'t str, &'t str) {
    let same = old.chars().zip(new.chars()).take_while(|(a, b)| a == b);
    let start = old[..same.map(|(c, _)| c.len_utf8()).sum()]
        .trim_end_matches(is_in_word)
        .len();
    let word = |text: &'t str| {
        text[start..]
            .split(|c| !is_in_word(c))
            .next()
            .unwrap_or_default()
    };
    (start, word(old), word(new))
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

impl<'a> TextChange<'a> {
    pub fn new(old: &'a str, new: &'a str) -> Self {
        let [before, after] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
        let edits = diff(&before, &after, Some(DIFF_TIME_LIMIT));
        let changed = edits
            .iter()
            .filter(|operation| operation.tag() != DiffTag::Equal);
        let is_filled = |line: &&str| !line.trim().is_empty();
        let hunks: Vec<_> = changed
            .map(|operation| Hunk {
                above: before[..operation.old_range().start]
                    .iter()
                    .copied()
                    .rfind(is_filled),
                old: before[operation.old_range()].to_vec(),
                new: after[operation.new_range()].to_vec(),
                below: before[operation.old_range().end..]
                    .iter()
                    .copied()
                    .find(is_filled),
            })
            .collect();
        let (mut lines, mut word) = (Vec::new(), None);
        if let Some((&old, &new)) = hunks
            .iter()
            .find_map(|hunk| hunk.old.first().zip(hunk.new.first()))
        {
            let (start, old_word, new_word) = first_changed_word(old, new);
            let in_part = format!(
                "{}{new_word}{}",
                &old[..start],
                &old[start + old_word.len()..]
            );
            (lines, word) = (
                vec![(old, new.to_owned()), (old, in_part)],
                Some((old_word, new_word)),
            );
        }
        Self {
            old,
            new,
            hunks,
            lines,
            word,
        }
    }

    /// The words that lead up to the change, which may name the setting.
    pub fn context(&self) -> &'a str {
        let Some((line, new)) = self.lines.first() else {
            return self
                .hunks
                .first()
                .and_then(|hunk| hunk.new.first())
                .unwrap_or(&"");
        };
        last_words(&line[..first_changed_word(line, new).0])
    }

    /// If lines were only added, those of the first place.
    pub fn added_lines(&self) -> Option<String> {
        let hunk = self.hunks.iter().find(|hunk| hunk.old.is_empty())?;
        let indent = hunk.new.iter().map(|line| indent_of(line)).min()?;
        Some(
            hunk.new
                .iter()
                .flat_map(|line| [&line[indent..], "\n"])
                .collect(),
        )
    }

    /// The texts that a key may need in place of `held`.
    pub fn edits_of(&self, held: &str) -> Vec<EditedText> {
        if held.trim().is_empty() {
            return Vec::new();
        }
        let edit = |text: String, found: &str, context: &str| EditedText {
            text,
            evidence: if found.len() >= TELLING_LENGTH {
                FOR_TELLING_TEXT
            } else {
                0
            },
            context: context.to_owned(),
        };
        let lines = self.lines.iter().map(|(old, new)| (*old, new.as_str()));
        let mut pairs = [(self.old, self.new)].into_iter().chain(lines.clone());
        let core = held.trim();
        if let Some(part) =
            pairs.find_map(|(old, new)| replacement(old, new, core).filter(|part| *part != core))
        {
            return vec![edit(held.replacen(core, part, 1), core, "")];
        }
        let mut edits = Vec::new();
        if self.old.trim().contains('\n') {
            edits.extend(self.patched(held).map(|text| edit(text, held, "")));
        }
        let mut needles = lines
            .take(1)
            .map(|(old, new)| (old.trim(), new.trim()))
            .chain(self.word);
        if let Some((old, new)) = needles.find(|(old, _)| occurrences(held, old).next().is_some()) {
            for at in occurrences(held, old).take(MAX_OCCURRENCES) {
                let text = format!("{}{new}{}", &held[..at], &held[at + old.len()..]);
                edits.push(edit(text, old, last_words(&held[..at])));
            }
        }
        edits
    }

    /// `held` with each hunk whose lines it has, however far they are indented there.
    fn patched(&self, held: &str) -> Option<String> {
        let mut lines: Vec<_> = held.lines().map(str::to_owned).collect();
        let mut is_patched = false;
        for hunk in &self.hunks {
            let has = |at: Option<usize>, line: Option<&str>| {
                at.and_then(|at| lines.get(at))
                    .zip(line)
                    .is_some_and(|(ours, theirs)| ours.trim() == theirs.trim())
            };
            let neighbours = |at: &usize| {
                usize::from(has(at.checked_sub(1), hunk.above))
                    + usize::from(has(Some(at + hunk.old.len()), hunk.below))
            };
            let fits = |at: &usize| {
                (!hunk.old.is_empty() || neighbours(at) > 0)
                    && hunk
                        .old
                        .iter()
                        .enumerate()
                        .all(|(index, line)| has(Some(at + index), Some(line)))
            };
            let Some(at) = (0..=lines.len()).rev().filter(fits).max_by_key(neighbours) else {
                continue;
            };
            let (ours, theirs) = match hunk.old.first() {
                Some(first) => (&lines[at], *first),
                None if has(at.checked_sub(1), hunk.above) => (&lines[at - 1], hunk.above?),
                None => (&lines[at], hunk.below?),
            };
            let (lead, cut) = (ours[..indent_of(ours)].to_owned(), indent_of(theirs));
            let shift = |line: &&str| match lead.len().checked_sub(cut) {
                _ if line.is_empty() => String::new(),
                Some(more) => format!("{}{line}", &lead[..more]),
                None => line[(cut - lead.len()).min(indent_of(line))..].to_owned(),
            };
            lines.splice(at..at + hunk.old.len(), hunk.new.iter().map(shift));
            is_patched = true;
        }
        is_patched.then(|| lines.join("\n") + if held.ends_with('\n') { "\n" } else { "" })
    }
}

/// The last few words of a text.
fn last_words(text: &str) -> &str {
    const WORDS: usize = 4;
    let starts = text
        .char_indices()
        .rev()
        .filter(|(at, c)| is_in_word(*c) && !text[..*at].ends_with(is_in_word));
    &text[starts.take(WORDS).last().map_or(0, |(at, _)| at)..]
}
