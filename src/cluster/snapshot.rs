//! For a run over many releases, each common kind is listed once for them all.
//!
//! A snapshot only saves requests: an object that it lacks is asked for by name.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;

use super::list::PAGE_SIZE;
use super::memo::{Memo, lock};
use super::{Cluster, Listing, Resource};
use crate::object::Identity;

const FEWEST_RELEASES: usize = 4;
/// A kind is listed once this many of its objects were asked for.
const LEAST_DEMAND: usize = 3;
/// A kind with more objects than this for each release is mostly not Helm's.
const MOST_OBJECTS_PER_RELEASE: usize = 30;
/// Objects can be large, so a first page shows what to expect.
const FIRST_PAGE_SIZE: usize = 250;
const MOST_BYTES: usize = 96 << 20;

/// By namespace and name.
type Objects = Arc<Mutex<HashMap<(Option<String>, String), Bytes>>>;

#[derive(Default)]
pub struct Snapshots {
    /// The namespace, or `None` for all, and the number of releases in it.
    scope: OnceLock<(Option<String>, usize)>,
    demand: Mutex<HashMap<Resource, usize>>,
    kinds: Memo<Resource, Objects>,
    bytes: AtomicUsize,
    is_outdated: AtomicBool,
}

impl Snapshots {
    /// Whether the run is over many releases.
    pub fn is_expected(&self) -> bool {
        self.scope.get().is_some()
    }

    /// From now on, objects are read afresh.
    pub fn forget(&self) {
        self.is_outdated.store(true, Ordering::Relaxed);
    }
}

impl Cluster {
    /// Says that this many releases of a namespace, or of all, are about to be read.
    pub fn expect_releases(&self, namespace: Option<&str>, count: usize) {
        if count >= FEWEST_RELEASES {
            self.snapshots.scope.get_or_init(|| (namespace.map(str::to_owned), count));
        }
    }

    /// Each object is handed out once, so whoever asks again gets it fresh.
    pub(super) async fn take_from_snapshot(&self, resource: &Resource, wanted: &[&Identity]) -> Vec<Option<Bytes>> {
        let is_in_demand = || {
            let mut demand = lock(&self.snapshots.demand);
            let count = demand.entry(resource.clone()).or_default();
            *count += wanted.len();
            *count >= LEAST_DEMAND
        };
        let scope = self.snapshots.scope.get().filter(|_| !self.snapshots.is_outdated.load(Ordering::Relaxed));
        let scope = scope.filter(|(namespace, _)| (resource.namespaced || namespace.is_none()) && is_in_demand());
        let Some((namespace, releases)) = scope else { return vec![None; wanted.len()] };
        let listing = Listing::whole(resource, namespace.as_deref());
        let objects = self.snapshots.kinds.get(resource.clone(), || self.snapshot(listing, releases * MOST_OBJECTS_PER_RELEASE)).await;
        let mut objects = lock(&objects);
        wanted.iter().map(|id| objects.remove(&(id.namespace.clone(), id.name.clone()))).collect()
    }

    async fn snapshot(&self, listing: Listing<'_>, most_objects: usize) -> Objects {
        let (mut objects, mut token, mut limit) = (HashMap::new(), None, FIRST_PAGE_SIZE.min(most_objects));
        while self.snapshots.bytes.load(Ordering::Relaxed) < MOST_BYTES {
            let Ok(page) = self.page(listing, limit, token.as_deref()).await else { break };
            let bytes: usize = page.items.iter().map(|item| item.json.len()).sum();
            self.snapshots.bytes.fetch_add(bytes, Ordering::Relaxed);
            limit = (page.items.len() * (MOST_BYTES / 16) / bytes.max(1)).clamp(10, 4 * PAGE_SIZE);
            objects.extend(page.items.into_iter().map(|item| ((item.metadata.namespace, item.metadata.name), item.json)));
            token = page.next;
            if token.is_none() || objects.len() + page.remaining.unwrap_or_default() > most_objects {
                break;
            }
        }
        Arc::new(Mutex::new(objects))
    }
}
