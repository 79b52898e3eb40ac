//! The edits that a witness has seen. They are part of the journal, a stored format.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::verdict::witnessed::WitnessedEdit;

/// Every check downloads them, so they must stay small beside Helm's record.
const MAX_BYTES: usize = 32 << 10;

/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct WitnessedEdits {
    pub edits: Vec<WitnessedEdit>,
    /// How many have made room for later ones.
    pub dropped: usize,
}

impl WitnessedEdits {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn in_effect(&self) -> Vec<WitnessedEdit> {
        let edits = self.edits.iter().filter(|edit| edit.is_in_effect());
        edits.cloned().collect()
    }

    /// The stored edits that are not among these are undone from now on.
    pub fn take_in(&mut self, edits: &[WitnessedEdit]) {
        let is_same_write = |a: &WitnessedEdit, b: &WitnessedEdit| {
            (a.at.0, &a.user, a.object()) == (b.at.0, &b.user, b.object())
        };
        self.edits
            .retain(|stored| !edits.iter().any(|edit| is_same_write(edit, stored)));
        self.edits.iter_mut().for_each(WitnessedEdit::mark_undone);
        self.edits.extend_from_slice(edits);
        self.edits.sort_by_key(|edit| edit.at.0);
        self.make_room();
    }

    /// Edits that are undone go first, and then the oldest.
    fn make_room(&mut self) {
        let size = |edit: &WitnessedEdit| json!(edit).to_string().len();
        let total: usize = self.edits.iter().map(size).sum();
        let (mut excess, count_before) = (total.saturating_sub(MAX_BYTES), self.edits.len());
        for is_in_effect in [false, true] {
            self.edits.retain(|edit| {
                let goes = edit.is_in_effect() == is_in_effect && excess > 0;
                if goes {
                    excess = excess.saturating_sub(size(edit));
                }
                !goes
            });
        }
        self.dropped += count_before - self.edits.len();
    }
}
