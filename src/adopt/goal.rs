//! One change to adopt, and how far a rendering is from having it. No I/O.

use std::collections::HashMap;

use serde_json::Value;

use super::values::leaves;
use crate::compare::{Difference, DifferenceKind};
use crate::model::{DesiredObject, DesiredState, ObjectResult};
use crate::object::path::Path;
use crate::object::{Identity, base64, plain_text};

/// A change of an object, or with `None` its absence.
#[derive(Clone, Copy)]
pub struct AdoptionGoal<'a> {
    pub object: &'a ObjectResult,
    pub change: Option<&'a Difference>,
}

/// It gets less with each step of a change that takes several keys, such as two lines of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Distance {
    /// The words that are live, and not rendered.
    missing: usize,
    /// The words that are rendered, and not live.
    surplus: usize,
    differences: usize,
}

impl Distance {
    pub fn is_zero(self) -> bool {
        self == Self::default()
    }
}

impl AdoptionGoal<'_> {
    pub fn is_about(self, id: &Identity) -> bool {
        self.object.id().key() == id.key()
    }

    pub fn covers(self, id: &Identity, difference: &Difference) -> bool {
        self.is_about(id)
            && self
                .change
                .is_some_and(|change| change.overlaps(difference))
    }

    pub fn object_in(self, rendering: &DesiredState) -> Option<&DesiredObject> {
        let mut objects = rendering.objects.iter();
        objects
            .find(|other| self.is_about(other.id()))
            .map(AsRef::as_ref)
    }

    /// How the `rendering` differs from the live object at the place of the change.
    pub fn remaining(self, rendering: &DesiredState) -> Vec<Difference> {
        self.remaining_of_all(&[self], rendering)
    }

    /// The same at the places of all those `goals` that are about this one's object.
    pub fn remaining_of_all(
        self,
        goals: &[AdoptionGoal<'_>],
        rendering: &DesiredState,
    ) -> Vec<Difference> {
        let (id, Some(comparison), Some(object)) = (
            self.object.id(),
            self.object.status.comparison(),
            self.object_in(rendering),
        ) else {
            return Vec::new();
        };
        let changes = goals
            .iter()
            .filter(|goal| goal.is_about(id))
            .filter_map(|goal| goal.change);
        let changes: Vec<_> = changes.collect();
        let mut differences = comparison.differences_from(id, &object.declared.body);
        differences.retain(|other| {
            changes.iter().any(|change| {
                other.overlaps(change) && (other.path == change.path || !may_be_dropped(other))
            })
        });
        differences
    }

    pub fn distance(self, rendering: &DesiredState) -> Distance {
        if self.change.is_some() != self.object_in(rendering).is_some() {
            return Distance {
                missing: usize::MAX,
                ..Distance::default()
            };
        }
        let remaining = self.remaining(rendering);
        // A word counts together with the first of its line, so that one in the wrong line does not.
        let mut balance: HashMap<(String, String), isize> = HashMap::new();
        for difference in &remaining {
            for (side, weight) in [(&difference.live, 1), (&difference.desired, -1)] {
                let value = decoded(
                    self.object.id(),
                    &difference.path,
                    side.as_ref().unwrap_or(&Value::Null),
                );
                for (_, leaf) in leaves(&value) {
                    for line in plain_text(leaf).lines() {
                        let words = line
                            .split(|c: char| !c.is_alphanumeric())
                            .filter(|word| !word.is_empty());
                        let first = words.clone().next().unwrap_or_default();
                        for word in words {
                            *balance
                                .entry((first.to_owned(), word.to_owned()))
                                .or_default() += weight;
                        }
                    }
                }
            }
        }
        let total = |sign: isize| {
            balance
                .values()
                .map(|count| (count * sign).max(0).unsigned_abs())
                .sum()
        };
        Distance {
            missing: total(1),
            surplus: total(-1),
            differences: remaining.len(),
        }
    }
}

/// Whether it is a declared zero value that the server need not have stored.
pub fn may_be_dropped(difference: &Difference) -> bool {
    matches!(
        difference.kind,
        DifferenceKind::Removed {
            may_be_dropped: true,
            ..
        }
    )
}

/// The `value` at or above `path` as a chart's values have it: a Secret's data without base64.
pub fn decoded(id: &Identity, path: &Path, value: &Value) -> Value {
    match value {
        _ if !id.is_secret() || !path.starts_with(&["data"]) => value.clone(),
        Value::Object(map) => {
            let decode = |(name, member): (&String, _)| (name.clone(), decoded(id, path, member));
            map.iter().map(decode).collect()
        }
        _ => {
            let text = value.as_str().and_then(base64::decode_text);
            text.map_or_else(|| value.clone(), Value::from)
        }
    }
}
