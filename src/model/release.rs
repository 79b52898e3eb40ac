//! The result for one release, or for a plain manifest.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::adoption::Adoption;
use super::chart_change::ChartChange;
use super::desired::Origin;
use super::error::{Error, Warning};
use super::object::{ObjectResult, State};
use super::preview::Preview;
use crate::object::secrets::SecretValues;

#[derive(Debug, Default)]
pub struct ReleaseResult {
    /// `None` for a plain manifest.
    pub name: Option<String>,
    /// Where its objects go unless they name a namespace.
    pub namespace: String,
    pub storage_namespace: Option<String>,
    /// The newest revision at the end of the run.
    pub revision: Option<RevisionInfo>,
    /// As found at the start.
    pub state: State,
    pub end_state: State,
    /// Why the state is unknown, or why there was no upgrade.
    pub reason: Option<Error>,
    pub objects_checked: usize,
    /// Only those that are notable.
    pub objects: Vec<ObjectResult>,
    /// In a dry run, whether anything would be.
    pub is_written: bool,
    pub upgrade: Option<UpgradeResult>,
    pub adoption: Option<Adoption>,
    pub warnings: Vec<Warning>,
    /// The origins of the rules that select one of its objects.
    pub used_rules: BTreeSet<String>,
    /// What the report must not show.
    pub secrets: SecretValues,
}

#[derive(Clone, Debug, Default)]
pub struct RevisionInfo {
    pub number: u64,
    /// Helm's word for it, such as `deployed`.
    pub status: String,
    /// Name and version, as `helm list` shows them.
    pub chart: Option<String>,
    pub app_version: Option<String>,
    pub deployed_at: Option<String>,
    /// Helm's `first_deployed`, unless the record could not be read.
    pub installed_at: Option<String>,
    /// The user's values, if they were asked for.
    pub values: Option<Value>,
}

#[derive(Debug, Default)]
pub struct UpgradeResult {
    pub action: ReleaseAction,
    pub causes: Vec<Cause>,
    pub chart_changes: Vec<ChartChange>,
    /// It has the chart changes too, in more detail.
    pub preview: Option<Preview>,
    /// What ended the run.
    pub failure: Option<Error>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReleaseAction {
    #[default]
    None,
    Installed,
    Upgraded,
    Repaired,
    /// Only in the preview of a rollback.
    RolledBack,
    /// Only in the preview of a Helmfile that says `installed: false`.
    Uninstalled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Absent,
    Chart,
    Values,
    Drift,
    Failed,
    Forced,
    ApplyMethod,
}

impl ReleaseResult {
    /// Takes in every object of the release, as it was checked and perhaps repaired.
    pub fn set_objects(&mut self, objects: &[ObjectResult]) {
        let is_declared = |object: &&ObjectResult| object.desired.origin != Origin::Undeclared;
        self.objects_checked = objects.iter().filter(is_declared).count();
        self.state = State::found(objects);
        self.end_state = State::left(objects);
        self.is_written = objects.iter().any(|object| object.outcome.is_written);
        self.objects = objects
            .iter()
            .filter(|object| object.is_notable())
            .cloned()
            .collect();
        self.add_warnings_of(objects);
    }

    pub fn add_warnings_of(&mut self, objects: &[ObjectResult]) {
        self.warnings
            .extend(objects.iter().flat_map(ObjectResult::warnings).cloned());
    }

    pub fn warn(&mut self, topic: impl Into<String>, text: impl Into<String>) {
        self.warnings.push(Warning::new(topic, text));
    }
}
