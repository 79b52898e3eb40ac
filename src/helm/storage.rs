//! Finds revisions in Helm's Secrets or ConfigMaps.
//! <https://github.com/helm/helm/blob/v4.2.0/pkg/storage/driver/secrets.go>

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::journals::{ListedJournals, journal_release};
use super::record::{self, Record};
use crate::client::{ApiError, ListItem, ListRequest, Metadata, Request, url};
use crate::live::Cluster;
use crate::model::{Code, Error};
use crate::object::live::ManagedFieldsEntry;
use crate::object::manager::OUR_MANAGER;
use crate::object::schema::builtin::Resource;
use crate::object::text::ago;
use crate::object::{base64, child_map};

/// How many records are decoded at once.
pub const DECODING_THREADS: usize = 3;
static DECODERS: Semaphore = Semaphore::const_new(DECODING_THREADS);

/// Selects every record, and the journals beside them, but not the histories.
pub const RECORDS: &str = "owner in (helm,helm-drift),!helm-drift/history";
/// Is on a record while an upgrade carries values. Helm copies it to each later revision, so the
/// newest tells that some record is yet to be cleared of them.
pub const CARRYING: &str = "helm-drift/carrying";
/// Of a release in good order, this leaves the deployed record, and the journal, which has no status.
const CURRENT: &str = "status notin (superseded,failed)";
const ALL_DEPLOYED: &str = "owner=helm,status=deployed";
/// A server goes through the older revisions too when it lists the deployed ones. With more than
/// this many for each release, GETs cost less.
const MAX_REVISIONS_LISTED: u64 = 3;

/// Helm's `HELM_DRIVER`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Driver {
    #[default]
    Secret,
    ConfigMap,
}

pub struct Storage<'a> {
    cluster: &'a Cluster,
    pub driver: Driver,
    pub journals: ListedJournals,
    resource: Resource,
    /// Most of the deployed records are about to be loaded.
    expects_most: AtomicBool,
}

/// A revision, as far as the labels of its record tell.
#[derive(Clone, Debug, Default)]
pub struct RevisionMeta {
    pub release: String,
    /// Where it is stored.
    pub namespace: String,
    pub number: u64,
    pub status: String,
    pub labels: BTreeMap<String, String>,
    pub changed_at: Option<Timestamp>,
    object_name: String,
    uid: String,
    /// The whole stored object, if it came along.
    object: Option<Bytes>,
}

/// What a Secret or a ConfigMap holds of a revision.
pub struct StoredRecord<'a> {
    /// Helm's base64 of gzip of JSON.
    pub payload: &'a [u8],
    pub annotations: BTreeMap<String, String>,
    /// From its creation to Helm's last write to it, by the server's clock.
    pub written: Option<RangeInclusive<Timestamp>>,
}

#[derive(Deserialize)]
struct StoredObject<'a> {
    metadata: StoredMetadata,
    #[serde(borrow)]
    data: StoredData<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StoredMetadata {
    annotations: BTreeMap<String, String>,
    creation_timestamp: Option<String>,
    managed_fields: Option<Vec<ManagedFieldsEntry>>,
}

impl StoredMetadata {
    fn written(&self) -> Option<RangeInclusive<Timestamp>> {
        let entries = self.managed_fields.iter().flatten();
        let last = entries
            .filter(|entry| {
                entry.manager != OUR_MANAGER && entry.field_set().contains_key("f:data")
            })
            .filter_map(|entry| entry.time.as_ref()?.parse().ok())
            .max()?;
        Some(self.creation_timestamp.as_ref()?.parse().ok()?..=last)
    }
}

#[derive(Deserialize)]
struct StoredData<'a> {
    #[serde(borrow)]
    release: Cow<'a, str>,
}

impl Driver {
    pub fn kind(self) -> &'static str {
        match self {
            Self::Secret => "Secret",
            Self::ConfigMap => "ConfigMap",
        }
    }

    pub fn resource(self) -> Resource {
        Resource {
            api_version: "v1".into(),
            plural: format!("{}s", self.kind().to_lowercase()),
            namespaced: true,
            short_names: Vec::new(),
        }
    }

    /// Helm's base64 of gzip of JSON, from the text under the key `release`.
    fn payload(self, stored: &str) -> Result<Cow<'_, [u8]>, Error> {
        match self {
            Self::Secret => base64::decode(stored)
                .map(Cow::from)
                .ok_or_else(|| Error::new(Code::CorruptRelease, "it is not base64")),
            Self::ConfigMap => Ok(stored.as_bytes().into()),
        }
    }

    pub fn parse(name: &str) -> Result<Self, Error> {
        match name {
            "" | "secret" | "secrets" => Ok(Self::Secret),
            "configmap" | "configmaps" => Ok(Self::ConfigMap),
            _ => Err(Error::new(
                Code::Configuration,
                format!(
                    "HELM_DRIVER is \"{name}\", but only releases in a secret or a configmap can be read"
                ),
            )),
        }
    }
}

impl RevisionMeta {
    /// `None` for an object that is no record of Helm's.
    fn of(ListItem { metadata, json }: ListItem, is_whole: bool) -> Option<Self> {
        let labels = &metadata.labels;
        labels.get("owner").filter(|owner| *owner == "helm")?;
        let number = labels
            .get("version")
            .map(String::as_str)
            .or_else(|| metadata.name.rsplit(".v").next())?
            .parse()
            .ok()?;
        let modified = labels
            .get("modifiedAt")
            .and_then(|seconds| Timestamp::from_second(seconds.parse().ok()?).ok());
        let created = metadata
            .creation_timestamp
            .and_then(|time| time.parse().ok());
        Some(Self {
            release: labels.get("name")?.clone(),
            namespace: metadata.namespace.unwrap_or_default(),
            number,
            status: labels
                .get("status")
                .map_or("unknown", String::as_str)
                .to_owned(),
            // Helm copies `modifiedAt` forward, so a later revision may have an older one's.
            changed_at: if number == 1 {
                modified.or(created)
            } else {
                modified.max(created)
            },
            labels: metadata.labels,
            object_name: metadata.name,
            uid: metadata.uid,
            object: is_whole.then_some(json),
        })
    }

    /// From the metadata of a Secret or a ConfigMap.
    pub fn of_metadata(metadata: Metadata) -> Option<Self> {
        Self::of(
            ListItem {
                metadata,
                json: Bytes::new(),
            },
            false,
        )
    }

    /// Of a record and a copy that somebody made of it, the one under Helm's name counts.
    pub fn rank(&self) -> (u64, bool) {
        (
            self.number,
            self.object_name
                .starts_with(&format!("sh.helm.release.v1.{}.v", self.release)),
        )
    }

    /// As it will be once Helm has deployed it.
    pub fn as_deployed(&self) -> Self {
        let mut deployed = Self {
            status: "deployed".to_owned(),
            ..self.clone()
        };
        deployed
            .labels
            .insert("status".to_owned(), deployed.status.clone());
        deployed
    }

    pub fn is_deployed(&self) -> bool {
        self.status == "deployed"
    }

    pub fn is_carrying(&self) -> bool {
        self.labels.contains_key(CARRYING)
    }

    pub fn is_uninstalled(&self) -> bool {
        self.status == "uninstalled"
    }

    /// Whether Helm is at work on it, or was when it was killed.
    pub fn is_pending(&self) -> bool {
        self.status.starts_with("pending") || self.status == "uninstalling"
    }

    /// Whether Helm has done nothing to the release between the two.
    pub fn is_same(&self, other: &Self) -> bool {
        self.uid == other.uid && self.status == other.status
    }

    /// Why nothing can be said of a release whose newest revision is not deployed.
    pub fn not_deployed_error(&self) -> Error {
        let age = self
            .changed_at
            .map(|then| format!(" ({})", ago(then, Timestamp::now())))
            .unwrap_or_default();
        let message = format!(
            "revision {} has the status {}{age}",
            self.number, self.status
        );
        if self.is_pending() {
            Error::new(Code::ReleasePending, message)
                .with_hint("wait for Helm to finish, or run `helm rollback` if it was killed")
        } else {
            Error::new(Code::ReleaseFailed, message).with_hint(
                "the cluster may match neither it nor the one before, so upgrade or roll back",
            )
        }
    }
}

impl<'a> Storage<'a> {
    pub fn new(cluster: &'a Cluster, driver: Driver) -> Self {
        Self {
            cluster,
            driver,
            journals: ListedJournals::default(),
            resource: driver.resource(),
            expects_most: AtomicBool::new(false),
        }
    }

    /// The newest revision of each release in a namespace, or in all.
    pub async fn list(&self, namespace: Option<&str>) -> Result<Vec<RevisionMeta>, Error> {
        self.newest_of_each(namespace, RECORDS, true).await
    }

    /// Says that `selected` are about to be loaded, out of `total` releases.
    pub fn expect(&self, selected: &[RevisionMeta], total: usize) {
        let revisions = selected
            .iter()
            .map(|revision| revision.number)
            .fold(0, u64::saturating_add);
        let is_worth_listing =
            2 * selected.len() > total && revisions <= MAX_REVISIONS_LISTED * selected.len() as u64;
        self.expects_most.store(is_worth_listing, Ordering::Relaxed);
    }

    pub async fn newest(
        &self,
        namespace: &str,
        release: &str,
    ) -> Result<Option<RevisionMeta>, Error> {
        let Some(selector) = selector_of(release) else {
            return Ok(None);
        };
        Ok(self
            .newest_of_each(Some(namespace), &selector, true)
            .await?
            .pop())
    }

    pub async fn last_deployed(
        &self,
        namespace: &str,
        release: &str,
    ) -> Result<Option<RevisionMeta>, Error> {
        self.newest_where(namespace, release, "status=deployed")
            .await
    }

    pub async fn numbered(
        &self,
        namespace: &str,
        release: &str,
        number: u64,
    ) -> Result<Option<RevisionMeta>, Error> {
        self.newest_where(namespace, release, &format!("version={number}"))
            .await
    }

    /// Every stored revision of a release, each with its whole record.
    pub async fn history(
        &self,
        namespace: &str,
        release: &str,
    ) -> Result<Vec<RevisionMeta>, Error> {
        let Some(selector) = selector_of(release) else {
            return Ok(Vec::new());
        };
        let list = ListRequest {
            label_selector: &selector,
            ..ListRequest::new(&self.resource, Some(namespace))
        };
        let add = |all: &mut Vec<_>, item| all.extend(RevisionMeta::of(item, true));
        list.fold(self.cluster.client(), add)
            .await
            .map_err(unreadable)
    }

    /// Like [`Self::newest`], for a caller that will load the record. The newest revision is mostly
    /// the deployed one, so that and the journal are fetched at the same time, to save a round trip.
    pub async fn newest_to_load(
        &self,
        namespace: &str,
        release: &str,
    ) -> Result<Option<RevisionMeta>, Error> {
        let deployed = async {
            Ok(self
                .newest_where(namespace, release, CURRENT)
                .await
                .ok()
                .flatten())
        };
        let (newest, deployed) =
            futures_util::try_join!(self.newest(namespace, release), deployed)?;
        Ok(newest.map(|newest| {
            deployed
                .filter(|deployed| deployed.is_same(&newest))
                .unwrap_or(newest)
        }))
    }

    /// Whether `revision` is still the newest, in the same status.
    pub async fn is_current(&self, revision: &RevisionMeta) -> Result<bool, Error> {
        let newest = self.newest(&revision.namespace, &revision.release).await?;
        Ok(newest.is_some_and(|newest| newest.is_same(revision)))
    }

    /// Hands the revision's record to `decode`, on a thread of its own.
    pub async fn load<T: Send + 'static>(
        &self,
        revision: &RevisionMeta,
        decode: impl FnOnce(StoredRecord<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let json = if let Some(json) = &revision.object {
            json.clone()
        } else {
            let selector = self
                .expects_most
                .load(Ordering::Relaxed)
                .then_some(ALL_DEPLOYED);
            self.cluster
                .get_json(
                    &self.resource,
                    selector,
                    &revision.namespace,
                    &revision.object_name,
                )
                .await
                .map_err(unreadable)?
        };
        let (driver, corrupt) = (self.driver, |cause| Error::new(Code::CorruptRelease, cause));
        let turn = DECODERS.acquire().await;
        let decoding = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let StoredObject { metadata, data } =
                serde_json::from_slice(&json).map_err(|_| corrupt("it has no key `release`"))?;
            let payload = driver.payload(&data.release)?;
            decode(StoredRecord {
                payload: &payload,
                written: metadata.written(),
                annotations: metadata.annotations,
            })
        });
        decoding
            .await
            .unwrap_or_else(|_| Err(corrupt("decoding it failed")))
            .map_err(|error| {
                error
                    .context(format!(
                        "the {driver:?} {} cannot be read",
                        revision.object_name
                    ))
                    .with_hint("see whether `helm history` can read the release")
            })
    }

    /// Sets an annotation on the revision's record.
    pub async fn annotate(
        &self,
        revision: &RevisionMeta,
        key: &str,
        value: &str,
    ) -> Result<(), Error> {
        let annotate = |object: &mut Value| {
            child_map(&mut object["metadata"], "annotations").insert(key.to_owned(), value.into());
            Ok(())
        };
        self.update(revision, annotate).await
    }

    /// Changes the JSON of the release that the revision's record holds, and sets or removes its
    /// [`CARRYING`] label.
    pub async fn edit_record(
        &self,
        revision: &RevisionMeta,
        is_carrying: bool,
        edit: impl FnOnce(&mut Value) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let repack = |object: &mut Value| {
            let labels = child_map(&mut object["metadata"], "labels");
            if is_carrying {
                labels.insert(CARRYING.to_owned(), "true".into());
            } else {
                labels.remove(CARRYING);
            }
            let stored = object["data"]["release"].as_str().unwrap_or_default();
            let json = Record::unpack(&self.driver.payload(stored)?)?;
            let mut release = record::from_json(&json)?;
            edit(&mut release)?;
            let payload = Record::pack(release.to_string().as_bytes());
            object["data"]["release"] = match self.driver {
                Driver::Secret => base64::encode(payload.as_bytes()).into(),
                Driver::ConfigMap => payload.into(),
            };
            Ok(())
        };
        self.update(revision, repack).await
    }

    /// It is a PUT, since that is the right that Helm itself needs. It fails if the record changes
    /// between the read and the write.
    async fn update(
        &self,
        revision: &RevisionMeta,
        edit: impl FnOnce(&mut Value) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let client = self.cluster.client();
        let path = url::object(
            &self.resource,
            Some(&revision.namespace),
            &revision.object_name,
        );
        let mut object: Value = client.send_for_json(&Request::get(&path)).await?;
        if !object["metadata"].is_object() {
            return Err(client.malformed(&path).into());
        }
        edit(&mut object)?;
        client
            .send(&Request::new(Method::PUT, path, object.to_string()))
            .await?;
        Ok(())
    }

    /// Fetches the whole record.
    async fn newest_where(
        &self,
        namespace: &str,
        release: &str,
        requirement: &str,
    ) -> Result<Option<RevisionMeta>, Error> {
        let Some(selector) = selector_of(release) else {
            return Ok(None);
        };
        Ok(self
            .newest_of_each(Some(namespace), &format!("{selector},{requirement}"), false)
            .await?
            .pop())
    }

    async fn newest_of_each(
        &self,
        namespace: Option<&str>,
        label_selector: &str,
        is_metadata_only: bool,
    ) -> Result<Vec<RevisionMeta>, Error> {
        type ByRelease = BTreeMap<(String, String), RevisionMeta>;
        let keep_newest = |(newest, journals): &mut (ByRelease, Vec<ListItem>), item: ListItem| {
            if journal_release(&item.metadata).is_some() {
                let json = Bytes::copy_from_slice(&item.json);
                return journals.push(ListItem { json, ..item });
            }
            let Some(revision) = RevisionMeta::of(item, !is_metadata_only) else {
                return;
            };
            let key = (revision.namespace.clone(), revision.release.clone());
            if newest
                .get(&key)
                .is_none_or(|known| known.rank() < revision.rank())
            {
                newest.insert(key, revision);
            }
        };
        let list = ListRequest {
            label_selector,
            is_metadata_only,
            ..ListRequest::new(&self.resource, namespace)
        };
        let (newest, journals) = list
            .fold(self.cluster.client(), keep_newest)
            .await
            .map_err(unreadable)?;
        // A listing of whole objects asks for some revisions only, and may leave a journal out.
        if is_metadata_only {
            self.journals.note_absent_except(newest.keys(), &journals);
        }
        for journal in &journals {
            self.journals.note(journal, !is_metadata_only);
        }
        Ok(newest.into_values().collect())
    }
}

fn unreadable(error: ApiError) -> Error {
    match Error::from(error) {
        error if error.code == Code::Forbidden => error
            .with_hint("Helm keeps its releases there, so ask for the right to get and list them"),
        error => error,
    }
}

/// `None` for a name that is no label value, and would change the meaning of the selector.
fn selector_of(release: &str) -> Option<String> {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    let is_label_value = release.len() <= 63
        && release.starts_with(is_alphanumeric)
        && release.ends_with(is_alphanumeric)
        && release
            .chars()
            .all(|c| is_alphanumeric(c) || "-_.".contains(c));
    is_label_value.then(|| format!("{RECORDS},name={release}"))
}
