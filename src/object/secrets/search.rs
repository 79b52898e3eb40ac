//! Finds the copies of any number of values in one pass over a text.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde_json::Value;

use super::credentials::find_in_text;
use crate::object::base64;

/// The shortest value that is masked anywhere in a report. Shorter values are often ordinary words,
/// and masking those would make the report unreadable.
pub const MIN_LENGTH_ANYWHERE: usize = 8;
/// The shortest value that is masked in a message about the Secret itself.
pub const MIN_LENGTH_NEARBY: usize = 3;
/// Only this many bytes of each value go into the Aho-Corasick automaton, to bound its size.
const PREFIX_LENGTH: usize = 32;

pub struct Search {
    /// `None` if the automaton could not be built. Then all text counts as secret.
    prefixes: Option<AhoCorasick>,
    /// For each pattern of `prefixes`, the values that begin with it.
    values: Vec<Vec<String>>,
}

impl Search {
    pub fn new(values: BTreeSet<String>) -> Self {
        let mut by_prefix: BTreeMap<Vec<u8>, Vec<String>> = BTreeMap::new();
        for value in values {
            if value.len() >= MIN_LENGTH_NEARBY {
                let prefix = value.bytes().take(PREFIX_LENGTH).collect();
                by_prefix.entry(prefix).or_default().push(value);
            }
        }
        // This kind of automaton is the fastest to build, and there is little text to search.
        let prefixes = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(by_prefix.keys());
        Self {
            prefixes: prefixes.ok(),
            values: by_prefix.into_values().collect(),
        }
    }

    /// Whether any key, string or number in `value` contains a copy.
    pub fn finds_in(&self, value: &Value) -> bool {
        let has_copy = |text: &str| self.copies(text, MIN_LENGTH_ANYWHERE).next().is_some();
        match value {
            Value::String(text) => has_copy(text),
            Value::Number(number) => has_copy(&number.to_string()),
            Value::Array(items) => items.iter().any(|item| self.finds_in(item)),
            Value::Object(map) => map
                .iter()
                .any(|(key, member)| has_copy(key) || self.finds_in(member)),
            Value::Null | Value::Bool(_) => false,
        }
    }

    pub fn copies<'a>(
        &'a self,
        text: &'a str,
        min_length: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        let candidates = self
            .prefixes
            .iter()
            .flat_map(move |prefixes| prefixes.find_overlapping_iter(text));
        let copies = candidates.flat_map(move |found| {
            let rest = &text.as_bytes()[found.start()..];
            self.values[found.pattern()]
                .iter()
                .filter(move |value| {
                    value.len() >= min_length && rest.starts_with(value.as_bytes())
                })
                .map(move |value| found.start()..found.start() + value.len())
        });
        copies.chain(self.prefixes.is_none().then_some(0..text.len()))
    }
}

pub fn spellings_of_encoded(values: &BTreeSet<String>) -> BTreeSet<String> {
    let decoded = values.iter().filter_map(base64::decode);
    let plain = decoded.flat_map(|bytes| {
        // A Secret may hold a URL or a file, of which only the password is copied.
        let text = String::from_utf8_lossy(&bytes);
        let parts = find_in_text(&text).into_iter().chain([Range {
            start: 0,
            end: text.len(),
        }]);
        parts
            .flat_map(|part| spellings(&text[part]))
            .collect::<Vec<_>>()
    });
    plain.chain(values.iter().cloned()).collect()
}

/// The forms in which a template or a server may have copied a value.
pub fn spellings(text: &str) -> Vec<String> {
    // Search for each line, since a copy is often indented. PEM delimiters are not secret.
    let lines = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with("-----"));
    lines.chain([text.trim()]).flat_map(escapings).collect()
}

/// A text as it is, and escaped for JSON, for YAML's single quotes and for a URL's query. Helm's
/// `toJson` and `urlquery` are Go's, which escape other characters than most programs do.
fn escapings(text: &str) -> [String; 6] {
    let quoted = Value::from(text).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let query: String = form_urlencoded::byte_serialize(text.as_bytes()).collect();
    [
        text.to_owned(),
        text.replace('\'', "''"),
        json.to_owned(),
        json.replace('&', r"\u0026")
            .replace('<', r"\u003c")
            .replace('>', r"\u003e"),
        query.replace('*', "%2A").replace("%7E", "~"),
        query,
    ]
}
