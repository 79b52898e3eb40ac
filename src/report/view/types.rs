//! A run's results with everything secret hidden, which is all that the formats get to see. The doc
//! comments of the types that derive `JsonSchema` are published.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::time::{Time, with_microseconds};
use crate::model::{Action, Cause, Code, Decision, Error, ReleaseAction, State};
use crate::object::Identity;
use crate::object::text::with_hint;
use crate::verdict::ExcuseCode;

/// What every format shows of a run. `json.rs` says what the published fields mean.
#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "most are published")]
pub struct Report {
    pub changed: bool,
    pub drifted: bool,
    pub in_sync: bool,
    pub failed: bool,
    /// One line about the run.
    pub summary: String,
    /// The way out of its failure.
    pub hint: Option<String>,
    pub code: Option<Code>,
    pub helm_exit_code: Option<i32>,
    pub helm_error: Option<String>,
    pub dry_run: bool,
    pub warnings: Vec<String>,
    pub file: Option<String>,
    pub rules: Vec<Value>,
    pub releases: Vec<Release>,
    pub outages: Vec<Outage>,
    pub listing: Listing,
    pub subcommand: Subcommand,
    pub goal: Goal,
    /// A long preview is not folded.
    pub is_full: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ClusterName {
    pub context: Option<String>,
    pub is_one_of_many: bool,
}

/// A cluster whose releases are not known.
#[derive(Clone, Debug)]
pub struct Outage {
    pub cluster: ClusterName,
    pub reason: Reason,
}

#[derive(Clone, Debug, Default)]
pub struct Release {
    pub cluster: Option<String>,
    pub name: Option<String>,
    pub namespace: String,
    pub storage_namespace: Option<String>,
    pub revision: Option<u64>,
    pub chart: Option<String>,
    pub app_version: Option<String>,
    pub updated: Option<String>,
    pub status: Option<String>,
    pub state: State,
    pub drifted_since: Option<Time>,
    pub reason: Option<Reason>,
    pub action: Option<ReleaseAction>,
    pub causes: Option<Vec<Cause>>,
    pub objects_checked: usize,
    pub objects: Vec<Object>,
    pub chart_changes: Vec<ChartChange>,
    pub preview: Option<Preview>,
    pub hidden_changes: usize,
    pub adoption: Option<Adoption>,
    pub values: Option<Value>,
    pub end_state: State,
    /// Whether the run wrote to the release or its objects, or in a dry run would have.
    pub is_written: bool,
    /// The report is about several clusters.
    pub names_cluster: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Subcommand {
    #[default]
    Check,
    Fix,
    Upgrade,
    Accept,
    Unaccept,
    Hold,
    Unhold,
    Adopt,
    Diff,
    History,
    Compare,
}

/// What a run must achieve to exit with 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Goal {
    #[default]
    InSync,
    /// The same, by a decision for each change.
    InSyncByChoice,
    /// Only what was asked for, whatever other drift is left.
    Chosen,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Adoption {
    /// The values to give after the release's other ones.
    pub values: Value,
    pub keys: Vec<AdoptedKey>,
    /// With `--update`, the lines of the file that change, as a unified diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// The key of the values that makes one change.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AdoptedKey {
    pub key: String,
    #[serde(flatten)]
    pub id: ObjectRef,
    /// Null if the change is that the object is missing.
    pub path: Option<String>,
}

/// The hold of a single field.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FieldHold {
    pub reason: String,
    /// When it ends, in RFC 3339.
    pub until: Option<Time>,
}

/// An error once it is masked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub message: String,
    pub code: Code,
    pub hint: Option<String>,
}

/// Identifies an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct ObjectRef {
    pub kind: String,
    /// Null for a cluster-scoped object.
    pub namespace: Option<String>,
    pub name: String,
    pub api_version: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Object {
    #[serde(flatten)]
    pub id: ObjectRef,
    pub state: ObjectState,
    /// What the command did to the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// Why the object is unknown or extra, or why its repair was blocked or failed.
    #[serde(flatten)]
    pub reason: Option<Reason>,
    /// Who a witness saw delete the object, or create it if it is extra.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The workload was rolled by `--restart`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restarted: bool,
    /// The reason of the object's hold, or of its first held field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<String>,
    /// The file that holds the object as it was before the repair.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<String>,
    pub changes: Vec<Change>,
    pub excused: Vec<Excused>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ObjectState {
    Modified,
    Missing,
    Terminating,
    /// With `--extra`: nothing declares it.
    Extra,
    /// Nothing but excused differences.
    Excused,
    Unknown,
    /// It is listed only because it was restarted, or because a hold was removed from it.
    InSync,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Change {
    /// The field, as a rule or `--ignore` takes it.
    pub path: String,
    /// The field as a JSON pointer.
    pub pointer: String,
    pub r#type: ChangeType,
    /// Left out if it is absent or hidden.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired: Option<Value>,
    /// Left out if it is absent or hidden.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<Value>,
    /// A value is secret, and is left out or has `***` or `(hidden)` in place of a credential.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    /// The field's manager, which is a program and not a user.
    pub by: Option<String>,
    /// Who a witness saw make the change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The time of that manager's last write to the object. The change was made at or before it.
    pub at: Option<Time>,
    /// The change was checked with a server-side dry run.
    pub confirmed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<FieldHold>,
    /// What became of it, in a command that decides about single changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// In a preview, what the upgrade or the rollback does to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fate: Option<Fate>,
    /// The value with which it is overwritten. Left out if it is absent or hidden.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    /// No repair would revert it.
    #[serde(rename = "protected", skip_serializing_if = "std::ops::Not::not")]
    pub is_protected: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeType {
    Changed,
    Removed,
    Added,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Excused {
    /// The excused field, or null if the excuse is for the whole object.
    pub path: Option<String>,
    pub code: ExcuseCode,
    pub reason: String,
    /// When its rule expires, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ChartChange {
    #[serde(flatten)]
    pub id: ObjectRef,
    pub r#type: ChangeType,
    /// Empty for an object that is added or removed.
    pub changes: Vec<FieldChange>,
    /// In a preview, all of an object that is added or removed, with what is secret hidden.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    /// It leaves the manifest, and its resource policy keeps it in the cluster.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub kept: bool,
    /// Why the server would refuse the change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Reason>,
}

impl ChartChange {
    /// Helm also writes an object that the chart leaves as it was, which the server may refuse.
    pub fn is_only_refused(&self) -> bool {
        self.refusal.is_some() && self.r#type == ChangeType::Changed && self.changes.is_empty()
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[expect(clippy::struct_excessive_bools, reason = "each is a key of the JSON")]
pub struct FieldChange {
    pub path: String,
    pub r#type: ChangeType,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    /// A value is secret, and is left out or has `***` or `(hidden)` in place of a credential.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    /// Each rendering gives it another value.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub random: bool,
    /// The chart changes it, but the field keeps its live value.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub kept: bool,
    /// Many objects have this change, and the preview's `common_changes` has it once.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub common: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Preview {
    /// The chart's name and version.
    pub chart: BeforeAndAfter,
    pub app_version: BeforeAndAfter,
    /// The revision that a rollback goes back to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback_to: Option<u64>,
    /// The changes of the user's values. A value that may be secret is hidden.
    pub values: Vec<FieldChange>,
    /// The excused values that do not stay: `before` is live, and `after` is what the field gets.
    /// An object whose absence is excused, and which is created again, is `added`.
    pub overwritten: Vec<ChartChange>,
    /// The hooks that differ.
    pub hook_changes: Vec<ChartChange>,
    /// The hooks that Helm runs, in order.
    pub hooks: Vec<Hook>,
    /// The workloads that replace their pods.
    pub rollouts: Vec<ObjectRef>,
    pub common_changes: Vec<CommonChange>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BeforeAndAfter {
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Hook {
    /// Such as `pre-upgrade`.
    pub event: String,
    pub kind: String,
    pub name: String,
}

/// A change that is the same on many objects or hooks.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CommonChange {
    #[serde(flatten)]
    pub change: FieldChange,
    pub objects: Vec<ObjectRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It goes back to the declared value.
    Reverted,
    /// It gets a value that is new.
    Overwritten,
    /// The new manifest declares the live value.
    Agreed,
    /// It stays, and is still drift.
    Kept,
}

/// What `history` and `compare` report in place of releases.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Listing {
    /// What `history` found, newest last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeline: Option<Vec<TimelineEntry>>,
    /// What `compare` found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparisons: Option<Vec<ComparedReleases>>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct TimelineEntry {
    /// In RFC 3339.
    #[serde(serialize_with = "with_microseconds")]
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub namespace: String,
    pub release: String,
    pub event: TimelineEvent,
    /// As the API server knows them. Null where nobody has recorded it.
    pub user: Option<String>,
    pub by_helm_drift: bool,
    /// The revision that was made, or that was the newest.
    pub revision: Option<u64>,
    /// Helm's status, if the entry is a revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    /// The reason of a decision, or the description of a revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// When the decision ends, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
    /// Of a revision. `before` is null if the revision before is not stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<BeforeAndAfter>,
    /// What a revision changed of the user's values.
    pub values: Vec<FieldChange>,
    pub changes: Vec<TimelineChange>,
    /// How many more changes there were than the history had room for.
    pub more_changes: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimelineEvent {
    #[default]
    Installed,
    Upgraded,
    RolledBack,
    /// With `--keep-history`. Otherwise Helm leaves no record.
    Uninstalled,
    /// A witness saw a hand edit.
    Edited,
    Repaired,
    Restarted,
    Accepted,
    Unaccepted,
    AcceptExpired,
    Held,
    Unheld,
    HoldExpired,
}

/// A repair goes from the live value to the declared one, and a decision the other way. A long value
/// is cut.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct TimelineChange {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    /// Null for the whole object.
    pub path: Option<String>,
    /// Null if the field or the object is only named.
    pub r#type: Option<ChangeType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    /// A value is secret, and is left out or has `***` or `(hidden)` in place of a credential.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    /// The field manager that had written the live value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Who had written it, if a witness saw that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
}

/// Each `before` is of `one`, and each `after` of `other`.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct ComparedReleases {
    /// `NAMESPACE/RELEASE[@REVISION]`, and between two clusters ` on CONTEXT`.
    pub one: String,
    pub other: String,
    pub state: Likeness,
    /// Why the state is unknown.
    #[serde(flatten)]
    pub reason: Option<Reason>,
    /// The namespace of the objects of `one`. An object that both sides have goes by its name there.
    pub namespace: String,
    pub chart: Option<BeforeAndAfter>,
    pub app_version: Option<BeforeAndAfter>,
    /// The differences of the user's values.
    pub values: Vec<FieldChange>,
    pub objects: Vec<ChartChange>,
    pub common_changes: Vec<CommonChange>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Likeness {
    Same,
    Different,
    /// The other cluster has no such release.
    OnlyOne,
    OnlyOther,
    #[default]
    Unknown,
}

impl From<&Error> for Reason {
    /// The error must be masked, or be about no release's content.
    fn from(error: &Error) -> Self {
        Self {
            message: error.message.clone(),
            code: error.code,
            hint: error.hint.clone(),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&with_hint(&self.message, self.hint.as_deref()))
    }
}

impl Subcommand {
    /// Whether it reports a [`Listing`], and judges no release.
    pub fn is_listing(self) -> bool {
        matches!(self, Self::History | Self::Compare)
    }

    pub fn is_about_upgrade(self) -> bool {
        matches!(self, Self::Upgrade | Self::Diff)
    }
}

impl ClusterName {
    /// Its context, if the report is about several.
    pub fn among_many(&self) -> Option<&str> {
        if self.is_one_of_many {
            self.context.as_deref()
        } else {
            None
        }
    }

    pub fn title(&self) -> String {
        match self.among_many() {
            Some(name) => format!("the cluster {name}"),
            None => "the cluster".to_owned(),
        }
    }

    pub fn put_on(&self, release: Release) -> Release {
        Release {
            cluster: self.context.clone(),
            names_cluster: self.is_one_of_many,
            ..release
        }
    }
}

impl Release {
    /// The release's name in messages: `namespace/name` or "the manifest", and among several
    /// clusters its own.
    pub fn title(&self) -> String {
        let name = match &self.name {
            Some(name) => format!("{}/{name}", self.namespace),
            None => "the manifest".to_owned(),
        };
        match self.named_cluster() {
            Some(cluster) => format!("{name} on {cluster}"),
            None => name,
        }
    }

    /// Names it in a link to the page, whatever becomes of it and of the others.
    pub fn anchor(&self) -> String {
        let namespace = self.storage_namespace.as_ref().unwrap_or(&self.namespace);
        let cluster = self.named_cluster().map(|name| format!("{name}/"));
        let name = self.name.as_deref().unwrap_or_default();
        format!("{}{namespace}/{name}", cluster.unwrap_or_default())
    }

    /// Its cluster, if the report is about several.
    pub fn named_cluster(&self) -> Option<&str> {
        if self.names_cluster {
            self.cluster.as_deref()
        } else {
            None
        }
    }

    /// Its action, if anything was written.
    pub fn action_taken(&self) -> Option<ReleaseAction> {
        if self.is_written { self.action } else { None }
    }

    /// Whether the release is or was out of sync, or was written to.
    pub fn is_notable(&self) -> bool {
        self.state != State::InSync || self.end_state != State::InSync || self.is_written
    }

    /// The revision to go back to, if this is the preview of a rollback.
    pub fn rollback_to(&self) -> Option<u64> {
        self.preview.as_ref()?.rollback_to
    }

    /// Whether it is unknown for its newest revision's being failed or pending.
    pub fn is_unsettled(&self) -> bool {
        let code = self.reason.as_ref().map(|why| why.code);
        self.action.is_none() && matches!(code, Some(Code::ReleaseFailed | Code::ReleasePending))
    }

    /// Whether Helm is working on it, or was killed while it did.
    pub fn is_pending(&self) -> bool {
        let code = self.reason.as_ref().map(|why| why.code);
        code == Some(Code::ReleasePending)
    }

    pub fn notable_objects(&self) -> impl Iterator<Item = &Object> {
        self.objects
            .iter()
            .filter(|object| object.state != ObjectState::Excused)
    }
}

impl ObjectRef {
    /// `Kind/name`, with the namespace where it is not the release's.
    pub fn title(&self, release: &Release) -> String {
        match self
            .namespace
            .as_ref()
            .filter(|namespace| **namespace != release.namespace)
        {
            Some(namespace) => format!("{}/{} in {namespace}", self.kind, self.name),
            None => format!("{}/{}", self.kind, self.name),
        }
    }
}

impl From<&Identity> for ObjectRef {
    fn from(id: &Identity) -> Self {
        Self {
            kind: id.kind.clone(),
            namespace: id.namespace.clone(),
            name: id.name.clone(),
            api_version: id.api_version.clone(),
        }
    }
}

impl Change {
    /// Such as "kubectl-set", or "dev@example.com with kubectl-set".
    pub fn author(&self) -> Option<String> {
        match (&self.user, &self.by) {
            (Some(user), Some(by)) => Some(format!("{user} with {by}")),
            (user, by) => user.clone().or_else(|| by.clone()),
        }
    }
}

impl Object {
    pub fn is_drifted(&self) -> bool {
        matches!(
            self.state,
            ObjectState::Missing | ObjectState::Terminating | ObjectState::Extra
        ) || !self.changes.is_empty()
    }

    /// Such as "deleted by dev@example.com".
    pub fn witnessed_deed(&self) -> Option<String> {
        let deed = match self.state {
            ObjectState::Extra => "created",
            _ => "deleted",
        };
        Some(format!("{deed} by {}", self.user.as_ref()?))
    }

    /// Whether a hold covers the object, and not single fields of it.
    pub fn is_held_whole(&self) -> bool {
        self.hold.is_some() && self.changes.iter().all(|change| change.hold.is_none())
    }

    /// Whether some of its drift was reverted, if not all.
    pub fn is_touched_by_repair(&self) -> bool {
        self.is_repaired()
            || self
                .changes
                .iter()
                .any(|change| change.decision == Some(Decision::Reverted))
    }

    pub fn is_repaired(&self) -> bool {
        self.action.is_some_and(Action::is_repair)
    }
}
