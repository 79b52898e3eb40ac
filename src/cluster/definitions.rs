//! `CustomResourceDefinition`s are by far the dearest objects for a server to send, and hold no secret, so they are cached.
//!
//! A copy counts only if the server shows the very same metadata in this run, with its `uid` and its `resourceVersion`.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::value::RawValue;

use super::api::Call;
use super::list::Described;
use super::{Cluster, Listing, Page, Resource, cache, url};

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// The metadata of every definition, by name.
pub type Listed = Arc<HashMap<String, Bytes>>;

fn metadata(object: &[u8]) -> Option<&str> {
    serde_json::from_slice::<Described<&RawValue>>(object).ok().map(|described| described.metadata.get())
}

impl Cluster {
    fn cache_key(&self, name: &str) -> String {
        cache::key(format!("{} {name}", self.api.address()).as_bytes())
    }

    /// It may be out of date: see [`Self::is_current_definition`].
    pub fn cached_definition(&self, name: &str) -> Option<Bytes> {
        cache::load(&self.cache_key(name))
    }

    /// Any fault shows again when the definition is read like another object.
    pub async fn fetch_definition(&self, resource: &Resource, name: &str) -> Option<Bytes> {
        let (key, json) = (self.cache_key(name), self.get(resource, None, name).await.ok()?);
        cache::store(&key, &json);
        Some(json)
    }

    pub async fn is_current_definition(&self, resource: &Resource, name: &str, copy: &[u8]) -> bool {
        // A server may decode every definition that it lists, which pays only if most of them are wanted.
        let listed = if self.snapshots.is_of_whole_cluster() { self.definitions(resource).await.get(name).cloned() } else { None };
        let current = match listed {
            None => self.api.call(Call::get(&url::object(resource, None, name), METADATA_ONLY)).await.ok(),
            listed => listed,
        };
        current.as_deref().and_then(metadata).is_some_and(|current| current.contains("resourceVersion") && Some(current) == metadata(copy))
    }

    async fn definitions(&self, resource: &Resource) -> Listed {
        let add = |all: &mut HashMap<_, _>, page: Page| all.extend(page.items.into_iter().map(|item| (item.metadata.name, item.json)));
        let listing = Listing { is_metadata_only: true, ..Listing::whole(resource, None) };
        self.definitions.get((), async || Arc::new(self.list(listing, add).await.unwrap_or_default())).await
    }
}
