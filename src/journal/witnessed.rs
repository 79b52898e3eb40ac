//! The hand edits that a witness has seen. They are part of the journal, a stored format.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::object::ObjectKey;
use crate::rules::Parsed;

/// Every check downloads them, so they must stay small beside Helm's record.
const MAX_BYTES: usize = 32 << 10;

/// One write to one object.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct WitnessedEdit {
    pub at: Parsed<Timestamp>,
    pub user: String,
    pub operation: Operation,
    pub group: String,
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    /// Empty unless it is an update.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<WitnessedField>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct WitnessedField {
    /// As a report prints it.
    pub path: String,
    /// The journal's hash of the value that was written, or of its absence.
    pub value: String,
}

/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct WitnessedEdits {
    pub edits: Vec<WitnessedEdit>,
    /// How many have made room for later ones.
    pub dropped: usize,
}

impl WitnessedEdit {
    pub fn object(&self) -> ObjectKey<'_> {
        let namespace = self.namespace.as_deref();
        (&self.group, &self.kind, namespace, &self.name)
    }

    fn size(&self) -> usize {
        json!(self).to_string().len()
    }
}

impl WitnessedEdits {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// To make room, edits that later ones have overwritten go first, and then the oldest.
    #[cfg_attr(not(test), expect(dead_code))]
    pub fn add(&mut self, edit: WitnessedEdit) {
        if self.edits.contains(&edit) {
            return;
        }
        self.edits.push(edit);
        self.edits.sort_by_key(|edit| edit.at.0);
        let size: usize = self.edits.iter().map(WitnessedEdit::size).sum();
        let (mut excess, count_before) = (size.saturating_sub(MAX_BYTES), self.edits.len());
        for may_go in [self.overwritten(), vec![true; count_before]] {
            let mut may_go = may_go.into_iter();
            self.edits.retain(|edit| {
                let goes = may_go.next() == Some(true) && excess > 0;
                if goes {
                    excess = excess.saturating_sub(edit.size());
                }
                !goes
            });
        }
        self.dropped += count_before - self.edits.len();
    }

    /// For each edit, whether later ones have written all that it did.
    fn overwritten(&self) -> Vec<bool> {
        let (mut written, mut overwritten) = (HashSet::new(), Vec::new());
        for edit in self.edits.iter().rev() {
            let mut paths: Vec<_> = edit.fields.iter().map(|field| &*field.path).collect();
            if paths.is_empty() {
                paths.push("");
            }
            let count_before = written.len();
            written.extend(paths.into_iter().map(|path| (edit.object(), path)));
            overwritten.push(written.len() == count_before);
        }
        overwritten.reverse();
        overwritten
    }
}
