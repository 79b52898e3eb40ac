//! Gathers what is secret in a release.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::Value;

use super::credentials::{find_in_text, is_credential, replace_scalars};
use super::search::{MIN_LENGTH_ANYWHERE, MIN_LENGTH_NEARBY, Search, spellings_of_encoded};
use super::variables::SecretVariables;
use crate::object::{Identity, annotation, base64, plain_text};

/// What is secret in a release.
#[derive(Clone, Debug, Default)]
pub struct SecretValues {
    /// The values of its Secrets, in base64 as a Secret's `data` has them.
    pub(super) encoded: BTreeSet<String>,
    /// The credentials in its other objects.
    pub(super) credentials: BTreeSet<String>,
    pub(super) variables: SecretVariables,
}

impl SecretValues {
    /// Adds a Secret's values, or another object's credentials. Add the declared object before the
    /// live one, since it says which variables come from Secrets.
    pub fn add_object(&mut self, id: &Identity, body: &Value) {
        if id.is_secret() {
            self.variables.add_secret(&id.name, body);
            return self.add_secret(body);
        }
        // A schema only describes credentials.
        if id.is_crd() {
            return;
        }
        self.variables.add_workload(&id.name, body);
        let variables = self.variables.of(&id.name);
        replace_scalars(body, "", &mut |name, text| {
            let found = credentials_in(name, text, &variables).into_iter();
            self.credentials
                .extend(found.map(|range| text[range].to_owned()));
            None
        });
    }

    pub fn add_secret(&mut self, secret: &Value) {
        // Keep what is no valid base64 or no text at all too: the server rejects it, and quotes it.
        match &secret["data"] {
            Value::Object(data) => {
                for value in data.values() {
                    self.encoded.insert(plain_text(value));
                    self.add_parts(value);
                }
            }
            malformed => self.add_malformed(malformed),
        }
        self.add_malformed(&secret["stringData"]);
        // It may have earlier values, and the server quotes it along with the rest of the object.
        let applied = annotation(secret, "kubectl.kubernetes.io/last-applied-configuration");
        if let Some(applied) = applied.and_then(|json| serde_json::from_str(json).ok()) {
            self.add_secret(&applied);
        }
    }

    /// A value that a template did not quote, such as JSON, is read as a map or a list. The server
    /// quotes that in Go's own syntax, where only the parts look the same.
    fn add_parts(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add_malformed(item)),
            Value::Object(map) => {
                for (key, member) in map {
                    self.add_plain(key);
                    self.add_malformed(member);
                }
            }
            _ => {}
        }
    }

    fn add_malformed(&mut self, value: &Value) {
        match value {
            Value::String(_) | Value::Number(_) => self.add_plain(&plain_text(value)),
            _ => self.add_parts(value),
        }
    }

    pub fn add_plain(&mut self, text: &str) {
        self.encoded.insert(base64::encode(text.as_bytes()));
    }

    /// Every string in `value`, at any depth, that is too long to be an ordinary word.
    pub fn add_every_text(&mut self, value: &Value) {
        match value {
            Value::String(text) if text.len() >= MIN_LENGTH_ANYWHERE => self.add_plain(text),
            Value::Array(items) => items.iter().for_each(|item| self.add_every_text(item)),
            Value::Object(map) => map.values().for_each(|member| self.add_every_text(member)),
            _ => {}
        }
    }

    /// Whether `text` is one of the values or, unless it is very short, a part of one.
    pub fn contain(&self, text: &str) -> bool {
        self.contain_any(&[text])
    }

    /// Like [`Self::contain`] for each of the `texts`, in one pass over the values.
    pub fn contain_any(&self, texts: &[&str]) -> bool {
        let parts = Search::new(texts.iter().copied().map(str::to_owned).collect());
        let texts: BTreeSet<_> = texts.iter().copied().collect();
        let is_in_secret = |encoded: &String| {
            let bytes = base64::decode(encoded).unwrap_or_default();
            let plain = String::from_utf8_lossy(&bytes);
            texts.contains(encoded.as_str())
                || texts.contains(plain.trim())
                || parts.copies(&plain, MIN_LENGTH_NEARBY).next().is_some()
        };
        texts.iter().any(|text| self.credentials.contains(*text))
            || self.encoded.iter().any(is_in_secret)
    }

    pub fn extend(&mut self, other: Self) {
        self.encoded.extend(other.encoded);
        self.credentials.extend(other.credentials);
        self.variables.extend(other.variables);
    }

    /// Adds those `earlier` values of which one of the `objects` still has a copy.
    pub fn keep_copied(&mut self, earlier: &Self, objects: &[&Value]) {
        let gone = earlier.encoded.difference(&self.encoded).cloned();
        let copied = gone.filter(|value| {
            let search = Search::new(spellings_of_encoded(&[value.clone()].into()));
            objects.iter().any(|object| search.finds_in(object))
        });
        self.encoded.extend(copied.collect::<Vec<_>>());
    }
}

/// Where the credentials are in a `text` that is given under this `name`.
pub fn credentials_in(name: &str, text: &str, variables: &BTreeSet<&str>) -> Vec<Range<usize>> {
    // A variable may be called `name` or `image`, like a field.
    let is_variable = variables.contains(name) && !["name", "key", "image"].contains(&name);
    if is_credential(name, text) || (is_variable && !text.is_empty()) {
        return std::iter::once(0..text.len()).collect();
    }
    find_in_text(text)
}
