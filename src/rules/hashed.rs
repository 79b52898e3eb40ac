//! An accepted edit that is told from others by keyed hashes, and so holds no value. It is part of
//! the journal, a stored format.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::accepting::AcceptedEdit;
use super::fields::{Only, is_added, is_altered_item};
use super::located::Parsed;
use crate::compare::Difference;
use crate::object::hex;
use crate::object::live::ManagedFieldsEntry;
use crate::object::manager::is_helm;
use crate::object::path::Step;
use crate::object::pattern::{Pattern, PatternError};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct HashedEdit {
    path: Parsed<Pattern>,
    #[serde(skip_serializing_if = "Option::is_none")]
    only: Option<Only>,
    /// Of the declared value, where that says which item of a list is meant.
    #[serde(skip_serializing_if = "Option::is_none")]
    item: Option<String>,
    /// Of the live value. `None` for any.
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    /// Of the declared value that the edit was accepted in place of.
    #[serde(skip_serializing_if = "Option::is_none")]
    replaces: Option<String>,
}

/// What an edit is judged by.
#[derive(Clone, Debug, Default)]
pub struct HashContext {
    pub key: String,
    /// When Helm began the revision, unless it is the first.
    pub upgraded_at: Option<Timestamp>,
    /// Since the edit was accepted, Helm has written all that the object declares.
    pub was_overwritten: bool,
}

fn hash(key: &str, value: Option<&Value>) -> String {
    let text = format!("{key}\n{}", value.unwrap_or(&Value::Null));
    hex(&Sha256::digest(text)[..16])
}

impl HashedEdit {
    /// `replaces` is the one difference that the edit consists of, if it is only one.
    pub fn new(
        edit: &AcceptedEdit,
        replaces: Option<&Difference>,
        key: &str,
    ) -> Result<Self, PatternError> {
        let hashed = |value: &Option<Value>| value.as_ref().map(|value| hash(key, Some(value)));
        Ok(Self {
            path: Parsed(edit.path.parse()?),
            only: edit.only,
            item: hashed(&edit.declared),
            value: hashed(&edit.value),
            replaces: edit
                .value
                .as_ref()
                .and(replaces)
                .map(|difference| hash(key, difference.desired.as_ref())),
        })
    }

    pub fn path(&self) -> &Pattern {
        &self.path.0
    }

    pub fn takes_any_value(&self) -> bool {
        self.value.is_none()
    }

    /// The same for two edits of one field, of which the later replaces the earlier.
    pub fn field(&self) -> (String, Option<String>) {
        // The added items of a list all have the same path.
        let item = if self.only.is_some() {
            &self.value
        } else {
            &self.item
        };
        (self.path().to_string(), item.clone())
    }

    /// Whether the difference is this edit. `declared` and `live` are the whole objects.
    pub fn is(&self, difference: &Difference, declared: &Value, live: &Value, key: &str) -> bool {
        let depth = self.path().depth_in(&difference.path, declared, live);
        let agrees = |wanted: &Option<String>, side: &Option<Value>| {
            wanted
                .as_ref()
                .is_none_or(|wanted| *wanted == hash(key, side.as_ref()))
        };
        depth.is_some_and(|depth| self.only.is_none() || is_added(difference, depth))
            && agrees(&self.item, &difference.desired)
            && agrees(&self.value, &difference.live)
    }

    /// Whether the difference adds what this edit has added, with another content.
    pub fn is_altered_in(
        &self,
        difference: &Difference,
        declared: &Value,
        live: &Value,
        key: &str,
    ) -> bool {
        let added = self
            .value
            .as_ref()
            .filter(|value| **value != hash(key, None));
        added.is_some_and(|added| {
            let is_accepted = |value: &Value| hash(key, Some(value)) == *added;
            self.item.is_none()
                && is_altered_item(self.path(), difference, declared, live, is_accepted)
        })
    }

    /// Whether Helm has overwritten the field or the chart has changed it, and the same value was
    /// written anew after that. A value that an upgrade carried over is still the one that was accepted.
    pub(super) fn has_lapsed(
        &self,
        difference: &Difference,
        authors: &[&ManagedFieldsEntry],
        context: &HashContext,
    ) -> bool {
        let Some(replaced) = &self.replaces else {
            return false;
        };
        let was_overwritten = context.was_overwritten
            && (difference.desired.is_some() || difference.is_overwritten_by_apply());
        let has_chart_changed = *replaced != hash(&context.key, difference.desired.as_ref());
        let is_later = |author: &&ManagedFieldsEntry| match &author.time {
            // What an admission webhook adds to Helm's write is Helm's, and was never gone.
            _ if was_overwritten && is_helm(&author.manager) => false,
            Some(time) => time.parse().ok() > context.upgraded_at,
            // A write to `scale` has no time.
            None => was_overwritten,
        };
        // Neither a removal nor a scaling to 0 has an author.
        (was_overwritten || (has_chart_changed && !authors.is_empty()))
            && authors.iter().all(is_later)
    }

    /// For an edit in an item of a list without keys that the chart has moved: gives it
    /// the path of the one among the `drift` that has its values. Returns whether there is one.
    pub fn follow_item(
        &mut self,
        drift: &[&Difference],
        declared: &Value,
        live: &Value,
        key: &str,
    ) -> bool {
        let anywhere = Self {
            path: Parsed(self.path().at_any_index()),
            ..self.clone()
        };
        let mut moved = drift.iter().filter(|difference| {
            difference.path.0.iter().any(Step::is_positional)
                && anywhere.is(difference, declared, live, key)
        });
        let (Some(difference), None, false) = (moved.next(), moved.next(), self.takes_any_value())
        else {
            return false;
        };
        let mut edit = AcceptedEdit::new(difference, difference.path.clone(), false);
        edit.pin_declared(difference, declared);
        let path = edit.path.parse().map(|path| self.path = Parsed(path));
        path.is_ok()
    }

    /// For an edit that an upgrade has carried over, in place of what the chart now declares.
    pub fn follow_chart(&mut self, difference: &Difference, key: &str) {
        if let Some(replaced) = &mut self.replaces {
            *replaced = hash(key, difference.desired.as_ref());
        }
    }
}
