//! `CustomResourceDefinition`s are by far the dearest objects for a server to send, and hold no secret, so they are cached.
//!
//! Each is kept under the hash of its metadata, which has its `uid` and its `resourceVersion`. The metadata is listed anew
//! in every run, so a copy is used only while the server holds that very version.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::join_all;
use serde::Deserialize;

use super::list::Metadata;
use super::{Cluster, Listing, Page, Resource, cache};
use crate::object::Identity;

/// For each name, the `resourceVersion` and the key in the cache.
pub type Versions = Arc<HashMap<String, (String, String)>>;

#[derive(Deserialize)]
struct Described {
    metadata: Metadata,
}

impl Cluster {
    /// What is `None` must be read by name.
    pub(super) async fn read_definitions(&self, resource: &Resource, wanted: &[&Identity]) -> Vec<Option<Bytes>> {
        let list = async || {
            let add = |all: &mut HashMap<_, _>, page: Page| {
                all.extend(
                    page.items.into_iter().map(|item| (item.metadata.name, (item.metadata.resource_version, cache::key(&item.json)))),
                );
            };
            Arc::new(self.list(Listing { is_metadata_only: true, ..Listing::whole(resource, None) }, add).await.unwrap_or_default())
        };
        let versions = &self.definitions.get((), list).await;
        let read = async |id: &&Identity| {
            let (version, key) = versions.get(&id.name).filter(|(version, _)| !version.is_empty())?;
            if let Some(json) = cache::load(key) {
                return Some(json.into());
            }
            let json = self.get(resource, None, &id.name).await.ok()?;
            if serde_json::from_slice(&json).is_ok_and(|Described { metadata }| metadata.resource_version == *version) {
                cache::store(key, &json);
            }
            Some(json)
        };
        join_all(wanted.iter().map(read)).await
    }
}
