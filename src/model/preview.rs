//! All that an upgrade or a rollback would do, to the manifest and to the cluster.

use serde_json::Value;

use super::chart_change::ChartChange;
use super::error::Error;
use crate::object::Identity;
use crate::object::path::Path;

#[derive(Debug, Default)]
pub struct Preview {
    /// Before and after, as `helm list` shows them.
    pub charts: [Option<String>; 2],
    pub app_versions: [Option<String>; 2],
    /// The revision that a rollback goes back to.
    pub rollback_to: Option<u64>,
    pub values: Vec<ValueChange>,
    pub objects: Vec<ObjectPreview>,
    /// What is excused and does not stay, from the live object to the one afterwards.
    pub overwritten: Vec<ChartChange>,
    /// The hooks that differ, whether or not they would run.
    pub hooks: Vec<ObjectPreview>,
    /// Which of these are for `helm test`.
    pub tests: Vec<Identity>,
    /// In the order in which Helm runs them.
    pub hooks_to_run: Vec<HookToRun>,
    /// The workloads that would replace their pods.
    pub rollouts: Vec<Identity>,
}

/// One key of the user's values.
#[derive(Debug, PartialEq, Eq)]
pub struct ValueChange {
    pub key: Path,
    /// The key without the names that a Secret holds.
    pub safe_key: Path,
    pub before: Option<Value>,
    pub after: Option<Value>,
    pub may_be_secret: bool,
}

#[derive(Debug)]
pub struct ObjectPreview {
    pub change: ChartChange,
    /// Of an object that comes or goes.
    pub body: Option<Value>,
    /// The chart drops it, and Helm leaves it in the cluster.
    pub is_kept: bool,
    /// The changed fields that get another value in each rendering.
    pub random: Vec<Path>,
    /// The changed fields that keep their live value all the same.
    pub kept_fields: Vec<Path>,
    /// What the server said to a dry run of the change.
    pub refusal: Option<Error>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct HookToRun {
    pub event: String,
    pub kind: String,
    pub name: String,
}

/// What an upgrade or a rollback does to a field that differs from the old manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Reverted,
    /// With a value that is neither the live one nor the old declared one. `None` removes it.
    Overwritten(Option<Value>),
    /// The new manifest declares what is live.
    Agreed,
    /// It stays as it is live.
    Kept,
    /// It was to be kept, but the chart leaves no place for it.
    Lost,
}

impl Fate {
    /// Whether the field has its live value afterwards.
    pub fn stays(&self) -> bool {
        matches!(self, Self::Kept | Self::Agreed)
    }
}
