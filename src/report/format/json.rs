//! The report as JSON. The types here are only serialised, and their doc comments are published.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::model::{Cause, Code, ReleaseAction, State};
use crate::object::text::printable_lines;
use crate::report::view::event::Subject;
use crate::report::view::time::Time;
use crate::report::view::types::{
    Adoption, ChartChange, ClusterName, Listing, Object, Preview, Reason, Release, Report,
};

pub fn value(report: &Report) -> Value {
    serde_json::to_value(report).unwrap_or_default()
}

/// Also escapes the terminal control characters that JSON allows. They occur only inside strings,
/// so the data is unchanged.
pub fn render(report: &Report) -> String {
    printable_lines(&serde_json::to_string_pretty(report).unwrap_or_default()).into_owned() + "\n"
}

/// The report of helm-drift. Later versions only add to it, keys and enum values alike.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Report")]
#[expect(
    clippy::struct_excessive_bools,
    reason = "they are the published format"
)]
struct ReportJson<'a> {
    schema_version: u32,
    /// `check`: there is drift. `compare`: the sides differ. The other commands: something was
    /// written, or would be without `--dry-run`.
    changed: bool,
    /// Drift was found at the start.
    drifted: bool,
    /// Everything was in sync at the end. `history` and `compare` never say so.
    in_sync: bool,
    /// The run failed, and the exit code is 1.
    failed: bool,
    /// A one-line summary for a person.
    msg: String,
    /// Why the run failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<Code>,
    /// Helm's exit code, if it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    helm_exit_code: Option<i32>,
    /// Helm's `Error: ...` as it printed it, with what is secret replaced by `***`.
    #[serde(skip_serializing_if = "Option::is_none")]
    helm_error: Option<&'a str>,
    /// The run was a dry run, so the reported actions were not taken.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dry_run: bool,
    warnings: &'a [String],
    /// The file of `--into`, if anything was written to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    /// The rules that were added to it.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    rules: &'a [Value],
    /// Empty for `history` and `compare`.
    releases: Vec<ReleaseJson<'a>>,
    #[serde(flatten)]
    listing: &'a Listing,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Release")]
struct ReleaseJson<'a> {
    /// The name of the kubeconfig's context. Null if there is none, as in a pod.
    cluster: Option<&'a str>,
    /// Null for `--manifest`, and for an entry that says why a whole cluster is unknown.
    name: Option<&'a str>,
    /// The namespace of the release's objects, unless they name their own.
    namespace: &'a str,
    /// The namespace of Helm's release record.
    storage_namespace: Option<&'a str>,
    /// The newest revision at the end of the run.
    revision: Option<u64>,
    /// The chart's name and version.
    chart: Option<&'a str>,
    app_version: Option<&'a str>,
    /// When the revision was deployed, in RFC 3339.
    updated: Option<&'a str>,
    /// Helm's status of the revision.
    status: Option<&'a str>,
    /// The release's state at the start of the run.
    state: State,
    /// Since when `watch` has seen drift in it, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    drifted_since: Option<Time>,
    /// Why the state is unknown, or why there was no upgrade.
    #[serde(flatten)]
    reason: Option<&'a Reason>,
    /// What `upgrade` did.
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<ReleaseAction>,
    /// What called for an upgrade.
    #[serde(skip_serializing_if = "Option::is_none")]
    causes: Option<&'a [Cause]>,
    objects_checked: usize,
    /// The objects that are drifted, excused or unknown, sorted by kind, namespace and name.
    objects: &'a [Object],
    /// What the new chart and values change in the manifest. For `adopt`, what its values would
    /// change besides the drift.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    chart_changes: &'a [ChartChange],
    /// What else `diff` or `upgrade --dry-run` foresees.
    #[serde(skip_serializing_if = "Option::is_none")]
    preview: Option<&'a Preview>,
    /// How many changes `--hide` has left out of the preview.
    #[serde(skip_serializing_if = "Option::is_none")]
    hidden_changes: Option<usize>,
    /// What `adopt` found.
    #[serde(skip_serializing_if = "Option::is_none")]
    adoption: Option<&'a Adoption>,
    /// With `--show-values`, the user's values of the revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<&'a Value>,
}

/// A reason, as a sentence for a person and as a code for a script.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Reason")]
struct ReasonJson<'a> {
    /// The reason, as a sentence for a person.
    reason: String,
    code: Code,
    /// The way out, with which the reason ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'a str>,
}

impl<'a> From<&'a Reason> for ReasonJson<'a> {
    fn from(why: &'a Reason) -> Self {
        Self {
            reason: why.to_string(),
            code: why.code,
            hint: why.hint.as_deref(),
        }
    }
}

impl<'a> From<&'a Report> for ReportJson<'a> {
    fn from(report: &'a Report) -> Self {
        let outages = report
            .outages
            .iter()
            .map(|outage| ReleaseJson::of_cluster(&outage.cluster, Some(&outage.reason)));
        let mut releases: Vec<_> = outages
            .chain(report.releases.iter().map(ReleaseJson::from))
            .collect();
        releases.sort_by_key(|release| release.cluster);
        Self {
            schema_version: 1,
            changed: report.changed,
            drifted: report.drifted,
            in_sync: report.in_sync,
            failed: report.failed,
            msg: report.msg(),
            code: report.code,
            helm_exit_code: report.helm_exit_code,
            helm_error: report.helm_error.as_deref(),
            dry_run: report.dry_run,
            warnings: &report.warnings,
            file: report.file.as_deref(),
            rules: &report.rules,
            releases,
            listing: &report.listing,
        }
    }
}

impl<'a> ReleaseJson<'a> {
    /// The published format gives a cluster's state in an entry without a name.
    fn of_cluster(cluster: &'a ClusterName, reason: Option<&'a Reason>) -> Self {
        Self {
            cluster: cluster.context.as_deref(),
            state: reason.map_or(State::InSync, |_| State::Unknown),
            reason,
            ..Self::default()
        }
    }
}

impl<'a> From<&'a Subject> for ReleaseJson<'a> {
    fn from(subject: &'a Subject) -> Self {
        match subject {
            Subject::Release(release) => Self::from(&**release),
            Subject::Cluster(cluster, reason) => Self::of_cluster(cluster, reason.as_ref()),
        }
    }
}

impl<'a> From<&'a Release> for ReleaseJson<'a> {
    fn from(release: &'a Release) -> Self {
        Self {
            cluster: release.cluster.as_deref(),
            name: release.name.as_deref(),
            namespace: &release.namespace,
            storage_namespace: release.storage_namespace.as_deref(),
            revision: release.revision,
            chart: release.chart.as_deref(),
            app_version: release.app_version.as_deref(),
            updated: release.updated.as_deref(),
            status: release.status.as_deref(),
            state: release.state,
            drifted_since: release.drifted_since,
            reason: release.reason.as_ref(),
            action: release.action,
            causes: release.causes.as_deref(),
            objects_checked: release.objects_checked,
            objects: &release.objects,
            chart_changes: &release.chart_changes,
            preview: release.preview.as_ref(),
            hidden_changes: Some(release.hidden_changes).filter(|number| *number > 0),
            adoption: release.adoption.as_ref(),
            values: release.values.as_ref(),
        }
    }
}

/// Serialises and describes a type as its wire type.
macro_rules! published_as {
    ($view:ident, $wire:ident) => {
        impl Serialize for $view {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $wire::from(self).serialize(serializer)
            }
        }

        impl JsonSchema for $view {
            fn schema_name() -> Cow<'static, str> {
                $wire::schema_name()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                $wire::json_schema(generator)
            }
        }
    };
}

published_as!(Report, ReportJson);
published_as!(Reason, ReasonJson);
published_as!(Release, ReleaseJson);
published_as!(Subject, ReleaseJson);
