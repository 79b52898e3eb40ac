//! Writes YAML that means the same in YAML 1.1 and 1.2.
//!
//! `serde_yaml` does not quote strings such as `yes` and `1_000`, which a YAML 1.1 parser reads as
//! a boolean and a number.

use serde_json::Value;

use crate::object::text::printable;

const KEYWORDS: &[&str] = &["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
/// YAML limits an implicit key to 1,024 characters. A longer key needs the explicit `? key` form.
const MAX_SIMPLE_KEY_LENGTH: usize = 1000;

pub fn render(value: &Value) -> String {
    lines(value).into_iter().map(|line| line + "\n").collect()
}

pub fn lines(value: &Value) -> Vec<String> {
    layout(value, |text| vec![string(text)])
}

/// For a person: a text of several lines is a block. That does not keep white space at its ends.
pub fn readable_lines(value: &Value) -> Vec<String> {
    layout(value, |text| {
        if text.trim_end().contains('\n') {
            block(text)
        } else {
            vec![string(text)]
        }
    })
}

/// As a person would type it into a values file: `1Gi` has no quotes, and a text of several lines
/// is a block if that reads back the same.
pub fn as_typed(value: &Value) -> Vec<String> {
    layout(value, |text| {
        let fits_block = text.contains('\n')
            && !text.starts_with(char::is_whitespace)
            && !text
                .strip_suffix('\n')
                .unwrap_or(text)
                .ends_with(char::is_whitespace)
            && text.split(['\n', '\t']).all(|part| printable(part) == part);
        if fits_block {
            block(text)
        } else {
            vec![typed_string(text)]
        }
    })
}

/// The same without blocks.
pub fn quoted_as_typed(value: &Value) -> Vec<String> {
    layout(value, |text| vec![typed_string(text)])
}

fn block(text: &str) -> Vec<String> {
    let header = if text.ends_with('\n') { "|" } else { "|-" };
    std::iter::once(header)
        .chain(text.lines())
        .map(str::to_owned)
        .collect()
}

/// Amounts, versions and flags need no quotes, unless a parser would take them for a number or a time.
fn typed_string(text: &str) -> String {
    let is_amount_or_version = text.starts_with(|c: char| c.is_ascii_digit())
        && (text.contains(char::is_alphabetic) || text.matches('.').count() > 1);
    let is_bare = (is_amount_or_version || (text.starts_with("--") && !text.starts_with("---")))
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./=".contains(c))
        && super::scalar::resolve(text.to_owned()).is_ok_and(|value| value.is_string());
    if is_bare {
        text.to_owned()
    } else {
        string(text)
    }
}

fn layout(value: &Value, text_lines: fn(&str) -> Vec<String>) -> Vec<String> {
    let lines = |value| layout(value, text_lines);
    let indented = |first: &'static str, lines: Vec<String>| {
        lines
            .into_iter()
            .enumerate()
            .map(move |(index, line)| match index {
                0 => format!("{first}{line}"),
                _ if line.is_empty() => line,
                _ => format!("  {line}"),
            })
    };
    match value {
        Value::Array(items) if !items.is_empty() => items
            .iter()
            .flat_map(|item| indented("- ", lines(item)))
            .collect(),
        Value::Object(map) if !map.is_empty() => {
            map.iter().fold(Vec::new(), |mut all, (key, member)| {
                let mut key = string(key);
                if key.len() > MAX_SIMPLE_KEY_LENGTH {
                    all.push(format!("? {}", std::mem::take(&mut key)));
                }
                if is_block(member) {
                    all.push(format!("{key}:"));
                    all.extend(indented("  ", lines(member)));
                } else {
                    let mut value = indented("", lines(member));
                    all.push(format!("{key}: {}", value.next().unwrap_or_default()));
                    all.extend(value);
                }
                all
            })
        }
        Value::String(text) => text_lines(text),
        _ => vec![scalar(value)],
    }
}

fn is_block(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty())
        || value.as_object().is_some_and(|map| !map.is_empty())
}

fn scalar(value: &Value) -> String {
    match value {
        // Print no exponent: YAML 1.1 reads `1e21`, which has no dot, as a string.
        Value::Number(number) if number.is_f64() => number
            .as_f64()
            .map(|float| format!("{float}"))
            .unwrap_or_default(),
        other => other.to_string(),
    }
}

fn string(text: &str) -> String {
    let is_bare = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || " -_./:=[],;()".contains(c))
        && !KEYWORDS
            .iter()
            .any(|keyword| keyword.eq_ignore_ascii_case(text));
    if is_bare {
        text.to_owned()
    } else {
        printable(&Value::from(text).to_string()).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_reads_back_the_same_by_the_rules_of_kubernetes() {
        let strings = [
            "yes",
            "0644",
            "1_000",
            "",
            "a: b",
            "a #b",
            "two\nlines",
            "\u{1b}\u{85}",
            "~",
            "<<",
            "2026-01-01",
            "- a",
            "a[b=c].d",
        ];
        let value = json!({"strings": strings, "on": [[1, 2.5], {}, [], {"a": null, "b": {"c": true}}], "k".repeat(2000): 1});
        let read = crate::manifest::parse_values(&render(&value)).unwrap();
        assert_eq!(read, [value]);
    }
}
