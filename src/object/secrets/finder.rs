//! Hides what is secret, in the values of objects and in messages.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::Value;

use super::credentials::{self, find_in_text, replace_scalars};
use super::search::{
    MIN_LENGTH_ANYWHERE, MIN_LENGTH_NEARBY, Search, spellings, spellings_of_encoded,
};
use super::values::{SecretValues, credentials_in};
use super::variables::SecretVariables;
use crate::object::path::Path;
use crate::object::{Identity, plain_text};

/// Stands for a value that is secret.
pub const HIDDEN: &str = "(hidden)";
/// Stands for the secret part of a text.
const STARS: &str = "***";

/// Whether the value at `path` is secret, whatever it contains.
///
/// A Secret's annotations count, except Helm's and helm-drift's own: tools such as `kubectl apply`
/// copy current or earlier data into them, in encodings that a search would miss.
pub fn is_secret_path(id: &Identity, path: &Path) -> bool {
    let is_known = |key: &str| {
        ["meta.helm.sh/", "helm.sh/", "helm-drift/"]
            .iter()
            .any(|prefix| key.starts_with(prefix))
    };
    id.is_secret()
        && (path.starts_with(&["data"])
            || path.starts_with(&["stringData"])
            || path.annotation().is_some_and(|key| !is_known(key)))
}

/// Finds what is secret in values and in messages.
pub struct SecretFinder {
    of_secrets: Search,
    of_credentials: Search,
    credentials: BTreeSet<String>,
    variables: SecretVariables,
    is_disabled: bool,
}

impl SecretFinder {
    pub fn new(secrets: &SecretValues) -> Self {
        let credentials = secrets.credentials.iter().flat_map(|text| spellings(text));
        Self {
            of_secrets: Search::new(spellings_of_encoded(&secrets.encoded)),
            of_credentials: Search::new(credentials.collect()),
            credentials: secrets.credentials.clone(),
            variables: secrets.variables.clone(),
            is_disabled: false,
        }
    }

    /// A finder that finds nothing, for `--show-secrets`.
    pub fn disabled() -> Self {
        Self {
            is_disabled: true,
            ..Self::new(&SecretValues::default())
        }
    }

    /// Whether any part of the `value` at `path` of an object is secret, by its place or its content.
    pub fn is_secret(&self, id: &Identity, path: &Path, value: &Value) -> bool {
        self.masked(id, path, value, &mut |_| "").as_ref() != Some(value)
    }

    /// Whether any part of a `value` that belongs to no object is secret.
    pub fn finds_in(&self, value: &Value) -> bool {
        let mut find = |name: &str, text: &str| {
            let found = self.credentials_and_copies(name, text, &BTreeSet::new());
            (!found.is_empty()).then(String::new)
        };
        !self.is_disabled
            && (self.of_secrets.finds_in(value) || replace_scalars(value, "", &mut find).is_some())
    }

    /// The `value` at `path` without its credentials, or `None` if it must be hidden as a whole.
    /// `note` gives a text to put after what stands for each credential.
    pub fn masked(
        &self,
        id: &Identity,
        path: &Path,
        value: &Value,
        note: &mut dyn FnMut(&str) -> &'static str,
    ) -> Option<Value> {
        if self.is_disabled {
            return Some(value.clone());
        }
        if is_secret_path(id, path) || self.of_secrets.finds_in(value) {
            return None;
        }
        if credentials::may_be_named_by_neighbour(path)
            && self.credentials.contains(&plain_text(value))
        {
            return None;
        }
        match self.without_credentials(id, credentials::name_at(path), value, note) {
            Some(Value::String(text)) if text.starts_with(HIDDEN) => None,
            masked => masked.or_else(|| Some(value.clone())),
        }
    }

    /// A part of an object that is given under this `name`. `None` if it has no credential.
    pub fn without_credentials(
        &self,
        id: &Identity,
        name: &str,
        value: &Value,
        note: &mut dyn FnMut(&str) -> &'static str,
    ) -> Option<Value> {
        if self.is_disabled || id.is_crd() {
            return None;
        }
        let variables = self.variables.of(&id.name);
        replace_scalars(value, name, &mut |name, text| {
            let found = self.credentials_and_copies(name, text, &variables);
            if found.contains(&(0..text.len())) {
                return Some(format!("{HIDDEN}{}", note(text)));
            }
            (!found.is_empty()).then(|| with_stars(text, found, note))
        })
    }

    /// Whether a key, a string or a number in `value` has a copy of a Secret's value.
    pub fn finds_copy_of_secret(&self, value: &Value) -> bool {
        self.of_secrets.finds_in(value)
    }

    /// Replaces each copy of a Secret's value of at least `min_length` bytes with `***`.
    pub fn scrub_secrets(&self, text: &str, min_length: usize) -> String {
        let copies = self.of_secrets.copies(text, min_length);
        with_stars(text, copies.collect(), &mut |_| "")
    }

    /// Like [`Self::scrub_secrets`] for a message, and also replaces each credential.
    pub fn scrub(&self, text: &str, min_length: usize) -> String {
        if self.is_disabled {
            return text.to_owned();
        }
        // A message quotes a value without its name, so even a short one is looked for, as a word.
        let copies = self.of_credentials.copies(text, MIN_LENGTH_NEARBY);
        let found = copies
            .filter(|copy| is_distinctive(&text[copy.clone()]) || is_word(text, copy))
            .chain(self.of_secrets.copies(text, min_length))
            .chain(find_in_text(text));
        with_stars(text, found.collect(), &mut |_| "")
    }

    /// Like [`Self::scrub`], and also replaces a Secret's short values where they stand as words.
    pub fn scrub_with_short_values(&self, text: &str) -> String {
        let text = self.scrub(text, MIN_LENGTH_ANYWHERE);
        let copies = self.of_secrets.copies(&text, MIN_LENGTH_NEARBY);
        let words = copies.filter(|copy| is_word(&text, copy));
        with_stars(&text, words.collect(), &mut |_| "")
    }

    fn credentials_and_copies(
        &self,
        name: &str,
        text: &str,
        variables: &BTreeSet<&str>,
    ) -> Vec<Range<usize>> {
        let mut found = credentials_in(name, text, variables);
        let copies = self.of_credentials.copies(text, MIN_LENGTH_ANYWHERE);
        found.extend(copies.filter(|copy| is_distinctive(&text[copy.clone()])));
        found
    }
}

/// Whether the `part` of a text is no part of a longer word, name or path.
fn is_word(text: &str, part: &Range<usize>) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || "-_/".contains(c);
    !text[..part.start].ends_with(is_in_word) && !text[part.end..].starts_with(is_in_word)
}

/// Whether a credential is unlikely to occur by chance. To hide the password `postgres` in the image
/// `postgres:16` would give it away.
fn is_distinctive(credential: &str) -> bool {
    const LONGEST_WORD: usize = 13;
    let is_word = credential.len() <= LONGEST_WORD && credential.chars().all(char::is_lowercase);
    credential.len() >= MIN_LENGTH_ANYWHERE && !is_word
}

/// Replaces the `parts`, which may overlap, with `***` and their `note`.
fn with_stars(
    text: &str,
    mut parts: Vec<Range<usize>>,
    note: &mut dyn FnMut(&str) -> &'static str,
) -> String {
    parts.sort_unstable_by_key(|part| (part.start, usize::MAX - part.end));
    let (mut scrubbed, mut position) = (String::new(), 0);
    for part in parts {
        if part.start >= position {
            scrubbed.extend([
                &text[position..part.start],
                STARS,
                note(&text[part.clone()]),
            ]);
        }
        position = position.max(part.end);
    }
    scrubbed + &text[position..]
}
