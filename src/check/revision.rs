//! One revision of a release, stored or only rendered, with the state that it declares.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::secrets::secret_values;
use super::session::Session;
use super::{desired, hooks};
use crate::helm::{Details, Hook, Record, RevisionMeta, StoredRecord, declared_note};
use crate::journal::Journal;
use crate::manifest;
use crate::model::{
    Code, DesiredObject, DesiredState, Error, ObjectResult, Origin, ReleaseResult, RevisionInfo,
    Warning,
};
use crate::object::{Declared, ReleaseId};
use crate::verdict::HookKind;

/// Generous limits on how long Helm takes to write a manifest, besides its hooks.
const TIME_TO_BEGIN: SignedDuration = SignedDuration::from_mins(5);
const TIME_PER_OBJECT: SignedDuration = SignedDuration::from_secs(2);

pub struct Revision {
    pub record: Record,
    /// Empty unless [`Detail::WithChart`] was asked for.
    pub details: Details,
    /// The annotations of the Secret or the ConfigMap that stores the record.
    pub annotations: BTreeMap<String, String>,
    pub desired: DesiredState,
}

/// A stored revision, and the state of each of its objects.
pub struct CheckedRevision {
    pub revision: Revision,
    pub objects: Vec<ObjectResult>,
}

/// How much of a record is parsed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    ManifestOnly,
    /// The chart's files and the values too.
    WithChart,
}

/// The part of reading a revision that needs no cluster, and so may run on another thread.
struct Parsed {
    record: Record,
    details: Details,
    objects: Vec<Declared>,
    hook_secrets: Vec<Declared>,
}

impl Parsed {
    fn new(json: &[u8], detail: Detail) -> Result<Self, Error> {
        let record = Record::from_json(json)?;
        let details = match detail {
            Detail::ManifestOnly => Details::default(),
            Detail::WithChart => Details::from_json(json)?,
        };
        let objects = manifest::parse(&record.manifest).map_err(|cause| {
            Error::new(Code::CorruptRelease, format!("in its manifest, {cause}"))
        })?;
        Ok(Self {
            hook_secrets: record.hook_secrets(),
            record,
            details,
            objects,
        })
    }

    async fn resolve(
        self,
        session: &Session<'_>,
        storage_namespace: &str,
        journal: Option<Journal>,
    ) -> Revision {
        let Self {
            record,
            details,
            objects,
            mut hook_secrets,
        } = self;
        let namespace = if record.namespace.is_empty() {
            storage_namespace
        } else {
            &record.namespace
        };
        for secret in &mut hook_secrets {
            secret.set_default_namespace(true, namespace);
            secret.encode_string_data();
        }
        let release = ReleaseId {
            name: record.name.clone(),
            namespace: namespace.to_owned(),
            storage_namespace: storage_namespace.to_owned(),
        };
        let mut desired = DesiredState {
            installed_at: record.installed_at(),
            is_server_side: record.is_server_side(),
            other_secrets: hook_secrets,
            revision: record.version,
            is_unfinished: record.info.status == "failed"
                || record.info.status.starts_with("pending"),
            upgraded_at: if record.version > 1 {
                record.began_at()
            } else {
                None
            },
            hook_runs: record.hook_runs(),
            carried: record
                .applied_manifest
                .as_deref()
                .map(declared_note::authors)
                .unwrap_or_default(),
            ..desired::resolve_release(session.cluster, release, objects).await
        };
        // A new install under an old name inherits nothing.
        if let Some(journal) = journal.filter(|journal| journal.installed == desired.installed_at) {
            desired.witnessed = journal.witnessed.in_effect();
            desired.holds.clone_from(&journal.holds);
            desired.accepted = journal.into_rules(&desired);
        }
        if let Some(edits) = &session.witnessed {
            desired.witnessed.clone_from(edits);
        }
        Revision {
            record,
            details,
            annotations: BTreeMap::new(),
            desired,
        }
    }
}

impl Revision {
    /// A stored revision, which declares its manifest and its lasting hooks.
    pub async fn load(
        session: &Session<'_>,
        meta: &RevisionMeta,
        detail: Detail,
    ) -> Result<Self, Error> {
        let loading = session.storage.load(meta, move |stored| {
            Ok((
                Parsed::new(&Record::unpack(stored.payload)?, detail)?,
                stored.annotations,
                stored.written,
            ))
        });
        let journal = session.journal(&meta.namespace, &meta.release);
        let ((parsed, annotations, written), journal) = futures_util::try_join!(loading, journal)?;
        let mut revision = Self {
            annotations,
            ..parsed.resolve(session, &meta.namespace, journal).await
        };
        let (record, desired) = (&revision.record, &mut revision.desired);
        if !meta.is_pending() {
            desired.finished_at = written.map(|written| finished_at(record, desired, &written));
        }
        Box::pin(hooks::add_lasting(session, meta, record, desired)).await?;
        Ok(revision)
    }

    /// A stored revision as Helm rendered it: without the journal, and with no hook among its objects.
    pub async fn load_as_rendered(
        session: &Session<'_>,
        meta: &RevisionMeta,
        detail: Detail,
    ) -> Result<Self, Error> {
        let parse =
            move |stored: StoredRecord<'_>| Parsed::new(&Record::unpack(stored.payload)?, detail);
        let parsed = session.storage.load(meta, parse).await?;
        Ok(parsed.resolve(session, &meta.namespace, None).await)
    }

    /// The `crds` of a chart's `crds/` folder, but for those that the manifest declares too.
    pub async fn resolve_crds(
        &self,
        session: &Session<'_>,
        crds: Vec<Declared>,
    ) -> Vec<Arc<DesiredObject>> {
        let crds = crds.into_iter().map(|crd| (crd, Origin::CrdsFolder));
        let mut crds =
            desired::resolve(session.cluster, session.cluster.namespace(), crds.collect())
                .await
                .objects;
        let in_manifest = self.desired.by_key();
        crds.retain(|crd| !in_manifest.contains_key(&crd.id().key()));
        crds
    }

    /// Declares the chart's `crds/` too, which takes [`Detail::WithChart`].
    pub async fn add_crds_folder(&mut self, session: &Session<'_>) -> Result<(), Error> {
        let crds = self.resolve_crds(session, self.details.crds()?).await;
        self.desired.objects.extend(crds);
        if self.details.has_dependencies() || self.record.has_subchart_objects() {
            let text = format!(
                "--crds does not cover the subcharts of {}, since a release does not store their crds/",
                self.record.name
            );
            self.desired.warnings.push(Warning::from(text));
        }
        Ok(())
    }

    /// Adds its Secrets to those that the `result` masks, and its rules and warnings too.
    pub async fn note_in(
        &self,
        result: &mut ReleaseResult,
        session: &Session<'_>,
        objects: &[ObjectResult],
    ) {
        let desired = &self.desired;
        let used_rules = session.rules_used_by(desired, desired.objects.iter());
        result.used_rules.extend(used_rules);
        result
            .secrets
            .extend(secret_values(session.cluster, desired, objects).await);
        result.warnings.extend(desired.warnings.iter().cloned());
    }

    /// Its hooks, as if they were a plain manifest.
    pub async fn hooks(&self, session: &Session<'_>) -> DesiredState {
        let hooks = self.record.hook_objects().into_iter();
        let hooks = hooks.map(|hook| (hook, Origin::Manifest)).collect();
        let release = self.desired.release.as_ref();
        let namespace = release.map_or(session.cluster.namespace(), |release| &release.namespace);
        desired::resolve(session.cluster, namespace, hooks).await
    }

    /// The objects of the hooks that Helm runs in an `operation`, but for those with a `generateName`.
    pub async fn hooks_that_run(
        &self,
        session: &Session<'_>,
        operation: &str,
    ) -> Vec<Arc<DesiredObject>> {
        let running = self
            .record
            .hooks()
            .iter()
            .filter(|hook| hook.runs_on(operation));
        let objects = running.flat_map(Hook::named_objects);
        let objects = objects
            .map(|object| (object, Origin::Hook(HookKind::Upgrade)))
            .collect();
        desired::resolve(session.cluster, session.cluster.namespace(), objects)
            .await
            .objects
    }

    /// For a failed or pending revision: the cluster may match this one or the `last_deployed`.
    pub fn add_last_deployed(&mut self, last_deployed: Option<&DesiredState>) {
        let mut earlier = last_deployed.map(DesiredState::by_key).unwrap_or_default();
        let with_origin = |object: &DesiredObject, origin| {
            Arc::new(DesiredObject {
                origin,
                ..object.clone()
            })
        };
        let mut objects = Vec::new();
        for object in &self.desired.objects {
            let origin = match (earlier.remove(&object.id().key()), last_deployed) {
                // A hook's record says whether it ran, so there is no doubt about its object.
                (other, _) if object.is_hook() && other.is_none_or(|other| other.is_hook()) => {
                    object.origin.clone()
                }
                (Some(other), _) => Origin::BothRevisions(other.declared.body.clone()),
                (None, Some(_)) => Origin::OneRevision,
                (None, None) => Origin::FirstRevision,
            };
            objects.push(with_origin(object, origin));
        }
        objects.extend(
            earlier
                .into_values()
                .filter(|object| !object.is_hook())
                .map(|object| with_origin(object, Origin::OneRevision)),
        );
        let secrets = last_deployed.into_iter().flat_map(DesiredState::secrets);
        self.desired.other_secrets.extend(secrets.cloned());
        self.desired.objects = objects;
    }

    /// From what `helm upgrade --dry-run --output json` prints. None of its hooks has run.
    pub async fn from_rendering(session: &Session<'_>, json: &[u8]) -> Result<Self, Error> {
        let unreadable = |cause: Error| {
            Error::new(Code::HelmFailed, cause.message)
                .context("the release that Helm rendered cannot be read")
        };
        let parsed = Parsed::new(json, Detail::WithChart).map_err(unreadable)?;
        let namespace = session.cluster.namespace();
        // An install inherits no journal.
        let journal = match parsed.record.version {
            0 | 1 => None,
            _ => session.journal(namespace, &parsed.record.name).await?,
        };
        Ok(parsed.resolve(session, namespace, journal).await)
    }
}

/// Helm writes the record once more when it has finished. It also does so for a test, and when the
/// next upgrade fails, so the time that the revision can have taken is a second limit.
fn finished_at(
    record: &Record,
    desired: &DesiredState,
    written: &RangeInclusive<Timestamp>,
) -> Timestamp {
    let objects = i32::try_from(desired.objects.len()).unwrap_or(i32::MAX);
    let longest = record.time_until_last_hook() + TIME_TO_BEGIN + TIME_PER_OBJECT * objects;
    let latest = written
        .start()
        .checked_add(longest)
        .unwrap_or(Timestamp::MAX);
    latest.min(*written.end())
}

/// Writes into a result which revision it is about.
pub fn describe_revision(result: &mut ReleaseResult, meta: &RevisionMeta, record: Option<&Record>) {
    let namespace = record
        .map(|record| &record.namespace)
        .filter(|name| !name.is_empty());
    result.name = Some(meta.release.clone());
    result
        .namespace
        .clone_from(namespace.unwrap_or(&meta.namespace));
    result.storage_namespace = Some(meta.namespace.clone());
    result.revision = Some(RevisionInfo {
        number: meta.number,
        status: meta.status.clone(),
        chart: record.and_then(Record::chart),
        app_version: record.and_then(Record::app_version),
        deployed_at: record
            .map(|record| record.info.last_deployed.clone())
            .filter(|time| !time.is_empty()),
        installed_at: record.map(Record::installed_at),
        values: None,
    });
}
