//! Wording that messages share, and escaping of untrusted text from the cluster.

use std::borrow::Cow;
use std::fmt::Write;

use jiff::Timestamp;

/// Control characters, invisible or bidirectional formatting, and characters that XML forbids.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
        || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// Escapes unsafe characters as JSON does, so that a quoted key in a path keeps its meaning.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_unsafe)
}

/// Like [`printable`], but keeps newlines.
pub fn printable_lines(text: &str) -> Cow<'_, str> {
    escape(text, |c| c != '\n' && is_unsafe(c))
}

fn escape(text: &str, is_escaped: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&is_escaped) {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.chars().fold(String::new(), |mut escaped, c| {
        let _ = match c {
            _ if !is_escaped(c) => escaped.write_char(c),
            '\n' => escaped.write_str("\\n"),
            '\r' => escaped.write_str("\\r"),
            '\t' => escaped.write_str("\\t"),
            _ => write!(escaped, "\\u{:04x}", u32::from(c)),
        };
        escaped
    }))
}

pub fn one_line(text: &str) -> String {
    text.lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// Two versions of a text, each cut to its differing part, with some context, in about `most` bytes.
pub fn around_difference(old: &str, new: &str, most: usize) -> [String; 2] {
    const CONTEXT_BYTES: usize = 60;
    let is_same = |(a, b): &(u8, u8)| a == b;
    let head = old.bytes().zip(new.bytes()).take_while(is_same).count();
    let tail = old.bytes().rev().zip(new.bytes().rev()).take_while(is_same);
    let tail = tail.count().min(old.len().min(new.len()) - head);
    [old, new].map(|text| {
        let start = text.floor_char_boundary(head.saturating_sub(CONTEXT_BYTES));
        let end = text.len() - tail.saturating_sub(CONTEXT_BYTES);
        let end = text.ceil_char_boundary(end.min(start.saturating_add(most)));
        let before = if start > 0 { "… " } else { "" };
        let after = if end < text.len() { " …" } else { "" };
        format!("{before}{}{after}", &text[start..end])
    })
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn ago(then: Timestamp, now: Timestamp) -> String {
    let seconds = usize::try_from(now.as_second() - then.as_second()).unwrap_or_default();
    let units = [
        (2 * 86_400, 86_400, "day"),
        (2 * 3600, 3600, "hour"),
        (60, 60, "minute"),
    ];
    let (_, length, unit) = units
        .into_iter()
        .find(|(least, ..)| seconds >= *least)
        .unwrap_or((0, 1, "second"));
    format!("{} ago", count(seconds / length, unit))
}

/// One line, for a log or for JSON. A terminal gives the hint a line of its own.
pub fn with_hint(message: &str, hint: Option<&str>) -> String {
    match hint {
        Some(hint) => format!("{}; {hint}", message.trim_end_matches('.')),
        None => message.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_use_the_unit_that_a_person_would() {
        let age = |seconds| {
            ago(
                Timestamp::UNIX_EPOCH,
                Timestamp::from_second(seconds).unwrap(),
            )
        };
        assert_eq!(
            [age(-5), age(1), age(5400), age(200_000)],
            [
                "0 seconds ago",
                "1 second ago",
                "90 minutes ago",
                "2 days ago"
            ]
        );
    }
}
