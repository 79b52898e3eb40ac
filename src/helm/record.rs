//! One revision of a release, as Helm stores it and as it prints it.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Read;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::declared_note;
use crate::manifest::{self, MAX_BYTES, encoding};
use crate::model::{Code, Error};
use crate::object::{Declared, Identity, base64, items};
use crate::verdict::HookRun;

/// What a check needs. The chart's files, which are most of the record, are skipped unparsed.
#[derive(Debug, Deserialize)]
pub struct Record {
    pub name: String,
    /// Where its objects go, which need not be where it is stored.
    #[serde(default)]
    pub namespace: String,
    /// The number of the revision.
    #[serde(default)]
    pub version: u64,
    #[serde(default)]
    pub info: Info,
    #[serde(default)]
    chart: Option<Chart>,
    /// As the chart rendered it.
    #[serde(default)]
    pub manifest: String,
    /// As Helm applied it, if carried values make that differ.
    #[serde(skip)]
    pub applied_manifest: Option<String>,
    #[serde(default)]
    hooks: Option<Vec<Hook>>,
    #[serde(default)]
    apply_method: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Info {
    first_deployed: String,
    pub status: String,
    pub last_deployed: String,
    deleted: Option<String>,
    pub description: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Chart {
    metadata: Metadata,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    version: String,
    app_version: String,
}

/// What else an upgrade compares.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Details {
    config: Value,
    chart: Content,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Hook {
    /// The template that it comes from.
    pub path: String,
    pub manifest: String,
    pub name: String,
    pub kind: String,
    pub events: Option<Vec<String>>,
    pub weight: i64,
    delete_policies: Option<Vec<String>>,
    last_run: Option<LastRun>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct LastRun {
    started_at: Option<String>,
    completed_at: Option<String>,
    phase: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Content {
    metadata: Value,
    values: Value,
    schema: Option<String>,
    templates: Option<Vec<File>>,
    files: Option<Vec<File>>,
}

#[derive(Debug, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(default)]
struct File {
    name: String,
    data: Option<String>,
}

fn corrupt(cause: impl Into<String>) -> Error {
    Error::new(Code::CorruptRelease, cause)
}

/// serde's own message is left out, since it may quote a value.
pub(super) fn from_json<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Error> {
    serde_json::from_slice(json).map_err(|error| {
        corrupt(format!(
            "it is not a Helm release (at byte {})",
            error.column()
        ))
    })
}

impl Hook {
    /// Whether it runs before or after an `operation`: `install`, `upgrade` or `rollback`.
    pub fn runs_on(&self, operation: &str) -> bool {
        let mut events = self.events.iter().flatten();
        events.any(|event| event.ends_with(operation))
    }

    pub fn is_test(&self) -> bool {
        self.events.iter().flatten().any(|event| event == "test")
    }

    fn runs_code(&self) -> bool {
        matches!(self.kind.as_str(), "Job" | "Pod")
    }

    /// Whether its object stays in the cluster as a part of the release. Helm deletes no CRD.
    /// <https://github.com/helm/helm/blob/v3.19.0/pkg/action/hooks.go>
    pub fn lasts(&self) -> bool {
        let mut policies = self.delete_policies.iter().flatten();
        let is_deleted = policies.any(|policy| policy == "hook-succeeded")
            && self.kind != "CustomResourceDefinition";
        let mut operations = ["install", "upgrade", "rollback"].into_iter();
        operations.any(|operation| self.runs_on(operation))
            && !(is_deleted || self.runs_code() || self.is_test())
    }

    /// When its last run began, if that succeeded.
    pub fn last_success(&self) -> Option<Timestamp> {
        let run = self
            .last_run
            .as_ref()
            .filter(|run| run.phase == "Succeeded")?;
        run.started_at.as_ref()?.parse().ok()
    }

    /// Its objects, but for one with a `generateName`.
    pub fn named_objects(&self) -> Vec<Declared> {
        manifest::parse(&self.manifest).unwrap_or_default()
    }

    /// One with a `generateName` is named by that and `*`.
    pub fn objects(&self) -> Vec<Declared> {
        let named = |mut document: Value| {
            let metadata = &document["metadata"];
            if let (None, Some(start)) =
                (metadata["name"].as_str(), metadata["generateName"].as_str())
            {
                document["metadata"]["name"] = format!("{start}*").into();
            }
            manifest::objects_in(document).unwrap_or_default()
        };
        let documents = manifest::parse_values(&self.manifest).unwrap_or_default();
        documents.into_iter().flat_map(named).collect()
    }
}

impl Record {
    /// From Helm's base64 of gzip of JSON.
    pub fn decode(stored: &[u8]) -> Result<Self, Error> {
        Self::from_json(&Self::unpack(stored)?)
    }

    pub fn unpack(stored: &[u8]) -> Result<Vec<u8>, Error> {
        let packed = base64::decode(stored).ok_or_else(|| corrupt("it is not base64"))?;
        if !packed.starts_with(&[0x1f, 0x8b]) {
            return Ok(packed);
        }
        // gzip ends with the unpacked size. It may lie, so it only sizes the buffer.
        let stated = packed
            .last_chunk()
            .map_or(0, |size| u32::from_le_bytes(*size) as usize);
        let mut json = Vec::with_capacity(stated.min(packed.len() * 40).min(MAX_BYTES) + 1);
        let mut decoder = flate2::bufread::GzDecoder::new(packed.as_slice()).take(MAX_BYTES as u64);
        let damaged = |error| corrupt(format!("its gzip is damaged ({error})"));
        decoder.read_to_end(&mut json).map_err(damaged)?;
        if decoder.into_inner().read(&mut [0]).map_err(damaged)? > 0 {
            return Err(corrupt(format!(
                "it unpacks to more than {} MiB",
                MAX_BYTES >> 20
            )));
        }
        Ok(json)
    }

    /// The reverse of [`Self::unpack`].
    pub fn pack(json: &[u8]) -> String {
        let mut packed = Vec::new();
        // Reading from memory cannot fail.
        let _ = flate2::bufread::GzEncoder::new(json, flate2::Compression::best())
            .read_to_end(&mut packed);
        base64::encode(&packed)
    }

    pub fn from_json(json: &[u8]) -> Result<Self, Error> {
        let mut record: Self = from_json(json)?;
        let undone = declared_note::undo(&record.manifest);
        if let Some(declared) =
            undone.map_err(|cause| corrupt(format!("in its manifest, {cause}")))?
        {
            record.applied_manifest = Some(std::mem::replace(&mut record.manifest, declared));
        }
        Ok(record)
    }

    /// Name and version, as `helm list` shows them.
    pub fn chart(&self) -> Option<String> {
        self.chart
            .as_ref()
            .map(|Chart { metadata }| format!("{}-{}", metadata.name, metadata.version))
    }

    pub fn chart_name(&self) -> &str {
        self.chart.as_ref().map_or("", |chart| &chart.metadata.name)
    }

    pub fn app_version(&self) -> Option<String> {
        self.chart
            .as_ref()
            .map(|chart| chart.metadata.app_version.clone())
            .filter(|version| !version.is_empty())
    }

    /// When Helm began this revision, by the clock of Helm's machine.
    pub fn began_at(&self) -> Option<Timestamp> {
        self.info.last_deployed.parse().ok()
    }

    /// When `helm uninstall --keep-history` ended this revision. Go writes its zero time for none.
    pub fn uninstalled_at(&self) -> Option<Timestamp> {
        let time = self.info.deleted.as_ref()?.parse().ok();
        time.filter(|time| *time > Timestamp::UNIX_EPOCH)
    }

    /// How long after its beginning the last of this revision's own hooks ended.
    pub fn time_until_last_hook(&self) -> SignedDuration {
        let hooks = self.hooks().iter().filter(|hook| !hook.is_test());
        let end = |hook: &Hook| hook.last_run.as_ref()?.completed_at.as_ref()?.parse().ok();
        let last: Option<Timestamp> = hooks.filter_map(end).max();
        match (self.began_at(), last) {
            (Some(began), Some(last)) if last > began => last.duration_since(began),
            _ => SignedDuration::ZERO,
        }
    }

    pub fn hooks(&self) -> &[Hook] {
        self.hooks.as_deref().unwrap_or_default()
    }

    /// A hook that cannot be read is passed over. Hooks may share a name, since each is deleted
    /// before the next is made, so those are named with their events.
    pub fn hook_objects(&self) -> Vec<Declared> {
        let hooks: Vec<_> = self
            .hooks()
            .iter()
            .flat_map(|hook| hook.objects().into_iter().map(move |object| (hook, object)))
            .collect();
        let named = |(hook, object): &(&Hook, Declared)| {
            let mut object = object.clone();
            if hooks
                .iter()
                .filter(|(_, other)| other.id == object.id)
                .count()
                > 1
            {
                let events = hook.events.as_deref().unwrap_or_default().join(", ");
                object.id.name = format!("{} ({events})", object.id.name);
            }
            object
        };
        hooks.iter().map(named).collect()
    }

    /// The Secrets among its hooks.
    pub fn hook_secrets(&self) -> Vec<Declared> {
        let candidates = self
            .hooks()
            .iter()
            .filter(|hook| hook.manifest.contains("Secret"));
        let objects =
            candidates.flat_map(|hook| manifest::parse(&hook.manifest).unwrap_or_default());
        objects.filter(|object| object.id.is_secret()).collect()
    }

    /// When its Job and Pod hooks ran. A test may run at any time, and is left out.
    pub fn hook_runs(&self) -> Vec<HookRun> {
        let run = |hook: &Hook| {
            if !hook.runs_code() || hook.is_test() {
                return None;
            }
            let last_run = hook.last_run.as_ref()?;
            let second =
                |time: &Option<String>| Some(time.as_ref()?.parse::<Timestamp>().ok()?.as_second());
            let scripts = self
                .hooks()
                .iter()
                .filter(|other| other.kind == "ConfigMap" && hook.manifest.contains(&other.name));
            Some(HookRun {
                manifests: [hook]
                    .into_iter()
                    .chain(scripts)
                    .map(|hook| hook.manifest.clone())
                    .collect(),
                name: format!("{}/{}", hook.kind, hook.name),
                seconds: second(&last_run.started_at)?..=second(&last_run.completed_at)?,
            })
        };
        self.hooks().iter().filter_map(run).collect()
    }

    /// The templates whose hooks differ.
    pub fn changed_hooks<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let hooks = |of: &'a Self| -> BTreeSet<_> {
            of.hooks()
                .iter()
                .map(|hook| (hook.path.as_str(), hook.manifest.trim()))
                .collect()
        };
        hooks(self)
            .symmetric_difference(&hooks(other))
            .map(|(path, _)| *path)
            .collect()
    }

    pub fn has_subchart_objects(&self) -> bool {
        self.manifest
            .lines()
            .any(|line| line.starts_with("# Source: ") && line.contains("/charts/"))
    }

    /// The same in every revision of one install, in whatever time zone Helm writes it.
    pub fn installed_at(&self) -> String {
        let text = &self.info.first_deployed;
        text.parse::<Timestamp>()
            .map_or_else(|_| text.clone(), |time| time.to_string())
    }

    /// Helm 3 knows no apply method.
    pub fn is_from_helm_4(&self) -> bool {
        !self.apply_method.is_empty()
    }

    pub fn has_hook(&self, id: &Identity) -> bool {
        let mut hooks = self.hooks().iter();
        hooks.any(|hook| hook.kind == id.kind && hook.name == id.name)
    }

    pub fn is_server_side(&self) -> bool {
        self.apply_method == "ssa"
    }
}

impl Details {
    pub fn from_json(json: &[u8]) -> Result<Self, Error> {
        from_json(json)
    }

    /// The user's values.
    pub fn values(&self) -> Value {
        Value::Object(self.config.as_object().cloned().unwrap_or_default())
    }

    /// The chart's default values, as the revision has them.
    pub fn defaults(&self) -> &Value {
        &self.chart.values
    }

    /// The CRDs in the chart's `crds/`. A release stores nothing of its subcharts.
    /// <https://github.com/helm/helm/blob/v3.19.0/pkg/chart/chart.go>
    pub fn crds(&self) -> Result<Vec<Declared>, Error> {
        let mut crds = Vec::new();
        for File { name, data } in self.chart.files.iter().flatten() {
            let ending = name
                .rsplit('.')
                .next()
                .unwrap_or_default()
                .to_ascii_lowercase();
            if name.starts_with("crds/") && matches!(ending.as_str(), "yaml" | "yml" | "json") {
                let unreadable = |cause: &dyn Display| corrupt(format!("in its {name}, {cause}"));
                let bytes = base64::decode(data.as_deref().unwrap_or_default());
                let text = encoding::decode(&bytes.unwrap_or_default());
                let text = text.map_err(|cause| unreadable(&cause))?;
                let objects = manifest::parse(&text).map_err(|cause| unreadable(&cause))?;
                crds.extend(objects.into_iter().filter(|object| object.id.is_crd()));
            }
        }
        Ok(crds)
    }

    /// The name and the content of each file of the chart, as far as a release stores them.
    pub fn chart_files(&self) -> Vec<(&str, Vec<u8>)> {
        let chart = &self.chart;
        let mut metadata = chart.metadata.as_object().cloned().unwrap_or_default();
        metadata.remove("dependencies");
        let stored = chart.templates.iter().chain(&chart.files).flatten();
        stored
            .map(|file| (file.name.as_str(), file.data.as_deref().unwrap_or_default()))
            .chain(
                chart
                    .schema
                    .as_deref()
                    .map(|schema| ("values.schema.json", schema)),
            )
            .map(|(name, data)| (name, base64::decode(data).unwrap_or_default()))
            .chain([
                ("Chart.yaml", Value::from(metadata).to_string().into()),
                ("values.yaml", chart.values.to_string().into()),
            ])
            .collect()
    }

    /// The text of each template of the chart itself.
    pub fn templates(&self) -> impl Iterator<Item = String> {
        let data = self
            .chart
            .templates
            .iter()
            .flatten()
            .filter_map(|file| file.data.as_deref());
        data.filter_map(base64::decode_text)
    }

    pub fn has_dependencies(&self) -> bool {
        !items(&self.chart.metadata["dependencies"]).is_empty()
    }

    /// Whether `Chart.yaml` says the same. Its dependencies are left out, since Helm prunes them
    /// by the values.
    pub fn has_same_metadata(&self, other: &Self) -> bool {
        let fields = |of: &Self| {
            of.chart
                .metadata
                .as_object()
                .cloned()
                .into_iter()
                .flatten()
                .filter(|(key, _)| key != "dependencies")
        };
        fields(self).eq(fields(other))
    }

    pub fn has_same_defaults(&self, other: &Self) -> bool {
        self.chart.values == other.chart.values
    }

    /// Whether the charts agree in all that a release stores of them, which leaves out subcharts.
    pub fn has_same_files(&self, other: &Self) -> bool {
        fn files(list: Option<&Vec<File>>) -> BTreeSet<&File> {
            list.into_iter().flatten().collect()
        }
        let (ours, theirs) = (&self.chart, &other.chart);
        self.has_same_metadata(other)
            && self.has_same_defaults(other)
            && files(ours.templates.as_ref()) == files(theirs.templates.as_ref())
            && files(ours.files.as_ref()) == files(theirs.files.as_ref())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn stored(json: &[u8]) -> String {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(json).unwrap();
        base64::encode(&encoder.finish().unwrap())
    }

    #[test]
    fn a_record_is_read_with_or_without_gzip() {
        let json = br#"{"name": "web", "manifest": "a: 1", "chart": {"metadata": {"name": "shop", "version": "1.0.0"}}}"#;
        for text in [stored(json), base64::encode(json)] {
            let record = Record::decode(text.as_bytes()).unwrap();
            assert_eq!(
                (record.manifest.as_str(), record.chart().unwrap().as_str()),
                ("a: 1", "shop-1.0.0")
            );
        }
    }

    #[test]
    fn a_damaged_record_is_an_error_that_quotes_nothing() {
        let whole = stored(br#"{"name": "web"}"#);
        assert!(
            Record::decode(&whole.as_bytes()[..whole.len() - 8])
                .unwrap_err()
                .message
                .contains("damaged")
        );
        assert_eq!(
            Record::decode(stored(b"{}").as_bytes())
                .unwrap_err()
                .message,
            "it is not a Helm release (at byte 2)"
        );
        assert!(
            !Record::decode(stored(br#"{"info": "hunter2"}"#).as_bytes())
                .unwrap_err()
                .message
                .contains("hunter2")
        );
    }
}
