//! Hides Secrets and other credentials. Every value and every message passes through this on its way into a report.

use std::cell::LazyCell;
use std::collections::HashSet;

use serde_json::Value;

use super::types::{ChangeType, Reason};
use crate::compare::{Difference, DifferenceKind};
use crate::model::{Code, Error};
use crate::object::Identity;
use crate::object::path::{Path, Step};
use crate::object::secrets::{
    HIDDEN, MIN_LENGTH_ANYWHERE, MIN_LENGTH_NEARBY, SecretFinder, SecretValues, is_secret_path,
};
use crate::object::text::one_line;
use crate::report::words::{shortened, without_dumps};

const MAX_REASON_LENGTH: usize = 900;

/// What the user wants to see.
#[derive(Clone, Debug, Default)]
pub struct Visibility {
    pub shows_secrets: bool,
    /// The kinds of `--suppress`.
    pub hidden_kinds: Vec<String>,
}

pub struct Mask<'a> {
    /// Built only if there is something to search.
    finder: LazyCell<SecretFinder, Box<dyn FnOnce() -> SecretFinder + 'a>>,
    visibility: &'a Visibility,
}

/// The sides of a difference as they may be shown.
pub struct MaskedSides {
    pub r#type: ChangeType,
    pub old: Option<Value>,
    pub new: Option<Value>,
    pub is_masked: bool,
}

impl<'a> Mask<'a> {
    pub fn new(secrets: &'a SecretValues, visibility: &'a Visibility) -> Self {
        let finder = move || {
            if visibility.shows_secrets {
                SecretFinder::disabled()
            } else {
                SecretFinder::new(secrets)
            }
        };
        Self {
            finder: LazyCell::new(Box::new(finder)),
            visibility,
        }
    }

    pub fn text(&self, text: &str) -> String {
        self.text_about(false, text)
    }

    /// In a text about a Secret, even its short values are hidden.
    pub fn text_about(&self, is_secret: bool, text: &str) -> String {
        let min_length = if is_secret {
            MIN_LENGTH_NEARBY
        } else {
            MIN_LENGTH_ANYWHERE
        };
        self.finder.scrub(text, min_length)
    }

    /// Servers and Helm quote what they refuse.
    pub fn reason(&self, error: &Error, is_about_secret: bool) -> Reason {
        let may_quote_secret = error.code.quotes_server() || error.code == Code::Held;
        let scrub =
            |text: &str| one_line(&self.text_about(is_about_secret && may_quote_secret, text));
        let message = without_dumps(&scrub(&error.message));
        Reason {
            message: shortened(&message, MAX_REASON_LENGTH).into_owned(),
            code: error.code,
            hint: error.hint.as_deref().map(scrub),
        }
    }

    /// What ended a run. Nothing but its text says which object it quotes, so it may be a Secret.
    pub fn failure(&self, error: &Error) -> Reason {
        let mut error = error.clone();
        if error.code.quotes_server() {
            error.message = self.finder.scrub_with_short_values(&error.message);
        }
        self.reason(&error, false)
    }

    /// The error that Helm printed, if it is Helm that failed.
    pub fn helm_error(&self, error: &Error) -> Option<String> {
        error.helm_exit_code?;
        let message = &error.root_cause().message;
        Some(format!(
            "Error: {}",
            self.finder.scrub_with_short_values(message)
        ))
    }

    /// Why the server would refuse an object.
    pub fn refusal(&self, error: &Error, id: &Identity) -> Reason {
        if self.hides_kind_of(id) {
            return self.reason(&Error::new(error.code, "the reason is suppressed"), false);
        }
        self.reason(error, id.is_secret())
    }

    /// The value without its credentials. `None` if it must be hidden as a whole.
    pub fn value(&self, id: &Identity, path: &Path, value: &Value) -> Option<Value> {
        if self.hides_kind_of(id) {
            return None;
        }
        self.finder.masked(id, path, value, &mut |_| "")
    }

    pub fn has_copy_of_secret(&self, value: &Value) -> bool {
        self.finder.finds_copy_of_secret(value)
    }

    /// Whether one of the user's values must be hidden.
    pub fn hides_given_value(&self, value: &Value, may_be_secret: bool) -> bool {
        // It may have gone into an object that is suppressed.
        !self.visibility.hidden_kinds.is_empty()
            || (may_be_secret && !self.visibility.shows_secrets)
            || self.finder.finds_in(value)
    }

    pub fn sides(&self, id: &Identity, difference: &Difference) -> MaskedSides {
        let mask = |side: &Option<Value>, note: &mut dyn FnMut(&str) -> &'static str| {
            if self.hides_kind_of(id) {
                return None;
            }
            self.finder
                .masked(id, &difference.path, side.as_ref()?, note)
        };
        // Without a note, two texts that differ only in a credential would read the same.
        let mut earlier = HashSet::new();
        let old = mask(&difference.desired, &mut |credential| {
            earlier.insert(credential.to_owned());
            ""
        });
        let new = mask(&difference.live, &mut |credential| {
            if earlier.is_empty() || earlier.contains(credential) {
                ""
            } else {
                "(changed)"
            }
        });
        MaskedSides {
            r#type: match difference.kind {
                DifferenceKind::Removed { .. } => ChangeType::Removed,
                DifferenceKind::Added { .. } if difference.desired.is_none() => ChangeType::Added,
                _ => ChangeType::Changed,
            },
            is_masked: old != difference.desired || new != difference.live,
            old,
            new,
        }
    }

    /// Ends at a Secret's key, since YAML reads an unquoted value in braces as further keys.
    pub fn path(&self, id: &Identity, path: &Path) -> Path {
        let mut prefixes = (2..path.0.len()).map(|length| Path(path.0[..length].to_vec()));
        let secret = prefixes.find(|prefix| self.hides_path(id, prefix));
        secret.unwrap_or_else(|| path.clone())
    }

    /// A whole object. `None` if its kind is suppressed.
    pub fn body(&self, id: &Identity, body: &Value) -> Option<Value> {
        if self.hides_kind_of(id) {
            return None;
        }
        let body = self.part_of_body(id, &mut Path::default(), body);
        let masked = self.finder.without_credentials(id, "", &body, &mut |_| "");
        Some(masked.unwrap_or(body))
    }

    /// Hides the values of Secrets. Lists are left out of the `path`, since no path with one is secret.
    fn part_of_body(&self, id: &Identity, path: &mut Path, value: &Value) -> Value {
        match value {
            // YAML reads an unquoted `{s3cret}` as a map, whose key would give it away.
            Value::Object(_) | Value::Array(_) if path.0.len() > 1 && self.hides_path(id, path) => {
                HIDDEN.into()
            }
            Value::Object(map) => {
                let member = |(key, member): (&String, &Value)| {
                    path.0.push(Step::Field(key.clone()));
                    let member = self.part_of_body(id, path, member);
                    path.0.pop();
                    (self.finder.scrub_secrets(key, MIN_LENGTH_ANYWHERE), member)
                };
                map.iter().map(member).collect()
            }
            Value::Array(items) => items
                .iter()
                .map(|item| self.part_of_body(id, path, item))
                .collect(),
            _ if self.hides_path(id, path) => HIDDEN.into(),
            Value::String(text) => self.finder.scrub_secrets(text, MIN_LENGTH_ANYWHERE).into(),
            scalar if self.finder.finds_copy_of_secret(scalar) => HIDDEN.into(),
            scalar => scalar.clone(),
        }
    }

    fn hides_path(&self, id: &Identity, path: &Path) -> bool {
        !self.visibility.shows_secrets && is_secret_path(id, path)
    }

    fn hides_kind_of(&self, id: &Identity) -> bool {
        self.visibility
            .hidden_kinds
            .iter()
            .any(|kind| kind.eq_ignore_ascii_case(&id.kind))
    }
}
