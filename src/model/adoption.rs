//! The values that make a chart render what is live.

use serde_json::Value;

use super::chart_change::ChartChange;
use crate::object::FieldRef;

#[derive(Debug, Default)]
pub struct Adoption {
    /// To be given on top of the release's own.
    pub values: Value,
    pub keys: Vec<AdoptedKey>,
    /// What else the values change, with what those would that were withheld for that reason.
    pub side_effects: Vec<ChartChange>,
    /// For a file that is edited in place, the unified diff, which may be empty.
    pub diff: Option<String>,
}

/// The key of the values that makes one change.
#[derive(Debug, PartialEq)]
pub struct AdoptedKey {
    pub key: String,
    /// It has no path if the change is that the object is missing.
    pub field: FieldRef,
}
