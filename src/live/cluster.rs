//! The one interface to live objects.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::discovery::{Capabilities, Discovery, ListableKinds};
use super::disk_cache::DiskCache;
use super::inventory::{self, KindListing};
use super::memo::{Memo, lock};
use super::schemas::Schemas;
use super::snapshot::{Pages, Snapshot};
use super::{batch, crds};
use crate::client::{ApiError, Client, ListRequest, Request, url};
use crate::model::Location;
use crate::object::Identity;
use crate::object::live::LiveObject;
use crate::object::schema::Schema;
use crate::object::schema::builtin::Resource;

/// For fewer releases, listing a kind for them all does not pay.
const MIN_RELEASES_FOR_SNAPSHOT: usize = 4;

/// One cluster, and what has been learnt about it since [`Self::invalidate`].
pub struct Cluster {
    client: Client,
    disk_cache: Arc<DiskCache>,
    discovery: Arc<Discovery>,
    schemas: Arc<Schemas>,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
    /// By resource and namespace.
    lists: Memo<(Resource, String), Arc<[Value]>>,
    listable_kinds: Memo<(), Arc<ListableKinds>>,
    /// What has no owner and no namespace. Every release of a run asks for the same.
    unowned_without_namespace: Memo<(), Arc<[KindListing]>>,
}

/// The answer to "what is there under this name?"
pub enum Lookup {
    Found(LiveObject),
    NotFound,
    NotServed,
    /// The kind is served, but only under this other `apiVersion`.
    Moved(String),
}

/// Objects that are read at about the same time, and so may share requests.
pub struct Batch<'a> {
    cluster: &'a Cluster,
    /// By resource and namespace.
    groups: HashMap<(&'a Resource, Option<&'a str>), Group<'a>>,
}

#[derive(Default)]
struct Group<'a> {
    names: Vec<&'a str>,
    listed: OnceCell<Mutex<HashMap<String, Bytes>>>,
}

impl Cluster {
    pub fn new(client: Client, cache_folder: Option<PathBuf>) -> Self {
        Self {
            discovery: Arc::new(Discovery::new(client.clone())),
            client,
            disk_cache: Arc::new(DiskCache::new(cache_folder)),
            schemas: Arc::default(),
            snapshot: Mutex::default(),
            lists: Memo::default(),
            listable_kinds: Memo::default(),
            unowned_without_namespace: Memo::default(),
        }
    }

    /// The same cluster with what is known of its APIs, and with nothing that is known of its objects.
    pub fn with_no_objects_read(&self) -> Self {
        Self {
            disk_cache: Arc::clone(&self.disk_cache),
            discovery: Arc::clone(&self.discovery),
            schemas: Arc::clone(&self.schemas),
            ..Self::new(self.client.clone(), None)
        }
    }

    /// Like [`Self::with_no_objects_read`], but it shares the listings of [`Self::expect_releases`].
    pub fn with_shared_listings(&self) -> Self {
        Self {
            snapshot: Mutex::new(lock(&self.snapshot).clone()),
            ..self.with_no_objects_read()
        }
    }

    /// The resources and namespaces for which [`Self::list`] has an answer.
    pub fn listed(&self) -> Vec<(Resource, String)> {
        self.lists.keys()
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The namespace that the flags or the kubeconfig chose.
    pub fn namespace(&self) -> &str {
        &self.client.endpoint().namespace
    }

    /// Says that a manifest is about to be read, whose kinds will have to be located.
    pub fn expect_manifest(&self) {
        self.discovery.prefetch();
    }

    /// Says that this many releases of a namespace, or of all, are about to be read.
    pub fn expect_releases(&self, namespace: Option<&str>, count: usize, pages: Pages) {
        let snapshot = || {
            Arc::new(Snapshot::new(
                self.client.clone(),
                namespace.map(str::to_owned),
                count,
                pages,
            ))
        };
        *lock(&self.snapshot) = (count >= MIN_RELEASES_FOR_SNAPSHOT).then(snapshot);
    }

    /// Forgets all that a write, ours or Helm's, may have made untrue.
    pub fn invalidate(&self) {
        self.discovery.invalidate();
        self.schemas.invalidate();
        self.lists.clear();
        self.listable_kinds.clear();
        self.unowned_without_namespace.clear();
        lock(&self.snapshot).take();
    }

    pub async fn locate(&self, api_version: &str, kind: &str) -> Result<Location, ApiError> {
        self.discovery.locate(api_version, kind).await
    }

    pub async fn capabilities(&self) -> Result<Capabilities, ApiError> {
        self.discovery.capabilities().await
    }

    pub async fn listable_kinds(&self) -> Result<Arc<ListableKinds>, ApiError> {
        let read = async { self.discovery.listable_kinds().await.map(Arc::new) };
        self.listable_kinds.get((), read).await
    }

    /// The objects that have an owner, in one namespace or anywhere.
    pub async fn owned(&self, namespace: Option<&str>) -> Result<Vec<KindListing>, ApiError> {
        let listable = self.listable_kinds().await?;
        let kinds = listable.kinds.iter();
        let kinds = kinds.filter(|(_, resource)| resource.namespaced || namespace.is_none());
        Ok(inventory::list(&self.client, kinds, namespace, has_owner).await)
    }

    /// The objects that have no owner: those of one namespace, or those that are in none.
    pub async fn unowned(&self, namespace: Option<&str>) -> Result<Arc<[KindListing]>, ApiError> {
        let listable = self.listable_kinds().await?;
        let kinds = listable.kinds.iter();
        let kinds = kinds.filter(|(_, resource)| resource.namespaced == namespace.is_some());
        let list = inventory::list(&self.client, kinds, namespace, |object| !has_owner(object));
        let list = async { Ok(list.await.into()) };
        match namespace {
            Some(_) => list.await,
            None => self.unowned_without_namespace.get((), list).await,
        }
    }

    /// The cluster's OpenAPI schema that has the kind.
    pub async fn schema(&self, api_version: &str, kind: &str) -> Result<Arc<Schema>, ApiError> {
        self.schemas
            .get(&self.client, &self.disk_cache, api_version, kind)
            .await
    }

    /// The object as it is now.
    pub async fn get(&self, resource: &Resource, id: &Identity) -> Result<Lookup, ApiError> {
        let path = url::object(resource, id.namespace.as_deref(), &id.name);
        let answer = if id.is_crd() {
            crds::get(&self.client, &self.disk_cache, path).await
        } else {
            self.client.send(&Request::get(path)).await
        };
        match answer {
            Ok(json) => LiveObject::parse(&json, id)
                .map(Lookup::Found)
                .map_err(ApiError::Malformed),
            Err(error) if error.is_not_found(&id.name) => Ok(Lookup::NotFound),
            Err(error) if error.has_code(404) => match self
                .discovery
                .locate_in_own_api(&id.api_version, &id.kind)
                .await?
            {
                Location::Served(_) => Err(error),
                Location::Moved(api_version) => Ok(Lookup::Moved(api_version)),
                Location::NotServed => Ok(Lookup::NotServed),
            },
            Err(error) => Err(error),
        }
    }

    pub fn batch<'a>(
        &'a self,
        objects: impl Iterator<Item = (&'a Resource, &'a Identity)>,
    ) -> Batch<'a> {
        let mut groups: HashMap<_, Group<'a>> = HashMap::new();
        // Listing would fetch Secrets that are none of our business, and CRDs that are very large.
        for (resource, id) in objects.filter(|(_, id)| !id.is_secret() && !id.is_crd()) {
            groups
                .entry((resource, id.namespace.as_deref()))
                .or_default()
                .names
                .push(&id.name);
        }
        Batch {
            cluster: self,
            groups,
        }
    }

    /// The JSON of one object. If it has a `label_selector` in common with many that are about to
    /// be read, they may be listed together.
    pub async fn get_json(
        &self,
        resource: &Resource,
        label_selector: Option<&'static str>,
        namespace: &str,
        name: &str,
    ) -> Result<Bytes, ApiError> {
        if let Some(label_selector) = label_selector
            && let Some(json) = self
                .take_from_snapshot(resource, label_selector, Some(namespace), &[name])
                .await
                .remove(name)
        {
            return Ok(json);
        }
        self.client
            .send(&Request::get(url::object(resource, Some(namespace), name)))
            .await
    }

    /// Every object of a kind in a namespace. A kind that the cluster lacks has none.
    pub async fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
    ) -> Result<Arc<[Value]>, ApiError> {
        let location = match self.locate(api_version, kind).await? {
            Location::Moved(served) => self.locate(&served, kind).await?,
            other => other,
        };
        let Location::Served(resource) = location else {
            return Ok(Arc::default());
        };
        let read = async {
            ListRequest::new(&resource, Some(namespace))
                .filter(&self.client, |_| true)
                .await
                .map(Arc::from)
        };
        self.lists
            .get((resource.clone(), namespace.to_owned()), read)
            .await
    }

    async fn take_from_snapshot(
        &self,
        resource: &Resource,
        label_selector: &'static str,
        namespace: Option<&str>,
        names: &[&str],
    ) -> HashMap<String, Bytes> {
        let snapshot = lock(&self.snapshot).clone();
        match snapshot {
            Some(snapshot) => {
                snapshot
                    .take(resource, label_selector, namespace, names)
                    .await
            }
            None => HashMap::new(),
        }
    }
}

fn has_owner(object: &Value) -> bool {
    object["metadata"]["ownerReferences"].is_array()
}

impl<'a> Batch<'a> {
    /// Like [`Cluster::get`].
    pub async fn get(&self, resource: &'a Resource, id: &'a Identity) -> Result<Lookup, ApiError> {
        let namespace = id.namespace.as_deref();
        if let Some(group) = self.groups.get(&(resource, namespace)) {
            let listed = group
                .listed
                .get_or_init(|| Box::pin(self.list(resource, namespace, &group.names)))
                .await;
            let json = lock(listed).remove(&id.name);
            if let Some(live) = json.and_then(|json| LiveObject::parse(&json, id).ok()) {
                return Ok(Lookup::Found(live));
            }
        }
        // Boxed, since thousands of these futures are alive at once and few get this far.
        Box::pin(self.cluster.get(resource, id)).await
    }

    async fn list(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        names: &[&str],
    ) -> Mutex<HashMap<String, Bytes>> {
        let mut found = self
            .cluster
            .take_from_snapshot(resource, "", namespace, names)
            .await;
        let rest = names
            .iter()
            .copied()
            .filter(|name| !found.contains_key(*name))
            .collect();
        found.extend(batch::list_named(&self.cluster.client, resource, namespace, rest).await);
        Mutex::new(found)
    }
}
