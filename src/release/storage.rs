//! Finds revisions in Helm's Secrets or ConfigMaps.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytes::Bytes;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use crate::cluster::{ApiError, Cluster, Listing, Page, Resource};
use crate::object::base64;

pub struct Storage<'a> {
    cluster: &'a Cluster,
    resource: Resource,
}

/// A revision, as far as its labels tell.
#[derive(Clone, Debug)]
pub struct Head {
    pub name: String,
    /// Where it is stored.
    pub namespace: String,
    pub revision: u64,
    pub status: String,
    pub labels: BTreeMap<String, String>,
    pub changed_at: Option<Timestamp>,
    object_name: String,
    uid: String,
    /// The whole stored object, if it came along.
    object: Option<Bytes>,
}

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("{0}")]
    Corrupt(String),
}

/// By namespace and name.
type Newest = BTreeMap<(String, String), Head>;

#[derive(Deserialize)]
struct Stored<'a> {
    #[serde(borrow)]
    data: Data<'a>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    release: Cow<'a, str>,
}

impl Head {
    pub fn is_deployed(&self) -> bool {
        self.status == "deployed"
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
        (&self.uid, &self.status) == (&other.uid, &other.status)
    }
}

impl<'a> Storage<'a> {
    /// `driver` is the value of `HELM_DRIVER`.
    pub fn new(cluster: &'a Cluster, driver: &str) -> Result<Self, String> {
        let plural = match driver {
            "" | "secret" | "secrets" => "secrets",
            "configmap" | "configmaps" => "configmaps",
            _ => return Err(format!("HELM_DRIVER is \"{driver}\", but only releases in a secret or a configmap can be read")),
        };
        Ok(Self { cluster, resource: Resource { api_version: "v1".into(), plural: plural.into(), namespaced: true } })
    }

    /// The newest revision of each release in a namespace, or in all.
    pub async fn heads(&self, namespace: Option<&str>) -> Result<Vec<Head>, ApiError> {
        Ok(self.newest(namespace, "owner=helm", true).await?.into_values().collect())
    }

    pub async fn head(&self, namespace: &str, name: &str) -> Result<Option<Head>, ApiError> {
        self.one(namespace, name, "", true).await
    }

    pub async fn last_deployed(&self, namespace: &str, name: &str) -> Result<Option<Head>, ApiError> {
        self.one(namespace, name, ",status=deployed", false).await
    }

    /// Like [`Self::head`], for a caller that will load the record. The newest revision is mostly the
    /// deployed one, so that is fetched at the same time, which saves a round trip.
    pub async fn head_to_load(&self, namespace: &str, name: &str) -> Result<Option<Head>, ApiError> {
        let (head, deployed) = futures_util::try_join!(self.head(namespace, name), self.last_deployed(namespace, name))?;
        Ok(head.map(|head| deployed.filter(|deployed| deployed.is_same(&head)).unwrap_or(head)))
    }

    /// Whether `head` is still the newest revision, in the same status.
    pub async fn is_current(&self, head: &Head) -> Result<bool, ApiError> {
        Ok(self.head(&head.namespace, &head.name).await?.is_some_and(|now| now.is_same(head)))
    }

    /// Hands the revision's payload to `decode`, on a thread of its own.
    pub async fn load<T: Send + 'static>(
        &self,
        head: &Head,
        decode: impl FnOnce(&[u8]) -> Result<T, String> + Send + 'static,
    ) -> Result<T, StorageError> {
        let object = match &head.object {
            Some(object) => object.clone(),
            None => self.cluster.get(&self.resource, Some(&head.namespace), &head.object_name).await?,
        };
        let is_secret = self.resource.plural == "secrets";
        let decoded = tokio::task::spawn_blocking(move || {
            let Stored { data } = serde_json::from_slice(&object).map_err(|_| "it has no key `release`")?;
            if is_secret { decode(&base64::decode(&*data.release).ok_or("it is not base64")?) } else { decode(data.release.as_bytes()) }
        });
        let decoded = decoded.await.unwrap_or_else(|_| Err("decoding it failed".into()));
        let kind = if is_secret { "Secret" } else { "ConfigMap" };
        decoded.map_err(|cause| StorageError::Corrupt(format!("the {kind} {} cannot be read: {cause}", head.object_name)))
    }

    async fn one(&self, namespace: &str, name: &str, more_labels: &str, is_metadata_only: bool) -> Result<Option<Head>, ApiError> {
        // Anything else is no label value, and would change the meaning of the selector.
        let is_edge = |c: char| c.is_ascii_alphanumeric();
        if name.len() > 63
            || !name.starts_with(is_edge)
            || !name.ends_with(is_edge)
            || !name.chars().all(|c| is_edge(c) || "-_.".contains(c))
        {
            return Ok(None);
        }
        Ok(self.newest(Some(namespace), &format!("owner=helm,name={name}{more_labels}"), is_metadata_only).await?.into_values().next())
    }

    async fn newest(&self, namespace: Option<&str>, labels: &str, is_metadata_only: bool) -> Result<Newest, ApiError> {
        let add = |newest: &mut Newest, page: Page| {
            for item in page.items {
                let (metadata, labels) = (&item.metadata, &item.metadata.labels);
                let revision = labels.get("version").map(String::as_str).or_else(|| metadata.name.rsplit(".v").next());
                let Some((name, revision)) = labels.get("name").zip(revision.and_then(|text| text.parse().ok())) else { continue };
                let modified = labels.get("modifiedAt").and_then(|seconds| Timestamp::from_second(seconds.parse().ok()?).ok());
                let created = metadata.creation_timestamp.as_ref().and_then(|time| time.parse().ok());
                let head = Head {
                    name: name.clone(),
                    namespace: metadata.namespace.clone().unwrap_or_default(),
                    revision,
                    status: labels.get("status").map_or("unknown", String::as_str).to_owned(),
                    // Helm copies the label forward from an older revision.
                    changed_at: modified.filter(|_| revision == 1).or(modified.max(created)),
                    labels: item.metadata.labels,
                    object_name: item.metadata.name,
                    uid: item.metadata.uid,
                    object: (!is_metadata_only).then_some(item.json),
                };
                let key = (head.namespace.clone(), head.name.clone());
                if newest.get(&key).is_none_or(|known| known.revision < head.revision) {
                    newest.insert(key, head);
                }
            }
        };
        self.cluster.list(Listing { resource: &self.resource, namespace, labels, is_metadata_only }, add).await
    }
}
