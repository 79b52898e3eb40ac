//! For a run over many releases, lists each common kind once for them all.
//!
//! Releases are checked in about the order in which a server lists, so a listing is read only as
//! far as they have come, and one page ahead. A snapshot only saves requests: an object that it
//! lacks is asked for by name.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tokio::task::JoinHandle;

use super::memo::lock;
use crate::client::{ApiError, Client, ListItem, ListRequest, PAGE_SIZE, Page, RequestLimits};
use crate::object::schema::builtin::Resource;

/// A kind is listed once this many of its objects were asked for.
const MIN_DEMAND: usize = 3;
/// A kind with more objects than this for each release is mostly not Helm's.
const MAX_OBJECTS_PER_RELEASE: usize = 30;
/// Objects can be large, so a first page shows what to expect.
const FIRST_PAGE_SIZE: usize = 250;
/// What a label selects is Helm's records, of up to a megabyte each.
const FIRST_SELECTED_PAGE_SIZE: usize = 16;
/// Of objects that were listed and not yet asked for.
const MAX_WAITING_PAGES: usize = 16;

/// Large pages save round trips. Small ones suit a watch, whose start sets its peak of memory.
#[derive(Clone, Copy)]
pub enum Pages {
    Large,
    Small,
}

impl Pages {
    fn bytes(self) -> usize {
        match self {
            Self::Large => 4 << 20,
            Self::Small => 1 << 20,
        }
    }
}

pub struct Snapshot {
    client: Client,
    /// `None` for all of them.
    namespace: Option<String>,
    release_count: usize,
    pages: Pages,
    /// By resource and label selector.
    kinds: Mutex<HashMap<(Resource, &'static str), Demand>>,
    waiting_bytes: AtomicUsize,
    /// The least [`sort_key`] of the namespaces that were asked for so far.
    first_namespace: Mutex<Option<String>>,
}

#[derive(Default)]
struct Demand {
    count: usize,
    listing: Option<Arc<tokio::sync::Mutex<Listing>>>,
}

struct Listing {
    /// By [`sort_key`].
    objects: HashMap<String, Bytes>,
    last_key: String,
    /// How many more objects are worth listing.
    allowance: usize,
    next_page: Option<JoinHandle<Result<Page, ApiError>>>,
}

/// A server lists in the order of these.
fn sort_key(namespace: Option<&str>, name: &str) -> String {
    format!("{}/{name}", namespace.unwrap_or_default())
}

impl Snapshot {
    pub fn new(
        client: Client,
        namespace: Option<String>,
        release_count: usize,
        pages: Pages,
    ) -> Self {
        Self {
            client,
            namespace,
            release_count,
            pages,
            kinds: Mutex::default(),
            waiting_bytes: AtomicUsize::new(0),
            first_namespace: Mutex::default(),
        }
    }

    /// Some of the named objects of one namespace. Each is handed out once, so whoever asks for it
    /// again gets it from the server.
    pub async fn take(
        &self,
        resource: &Resource,
        label_selector: &'static str,
        namespace: Option<&str>,
        names: &[&str],
    ) -> HashMap<String, Bytes> {
        if self.namespace.is_some() && self.namespace.as_deref() != namespace {
            return HashMap::new();
        }
        if namespace.is_some() {
            let (mut first, key) = (lock(&self.first_namespace), sort_key(namespace, ""));
            *first = first.take().into_iter().chain([key]).min();
        }
        let list = ListRequest {
            label_selector,
            limits: RequestLimits::SMALL,
            ..ListRequest::new(resource, self.namespace.as_deref())
        };
        let Some(listing) = self.listing_on_demand(list, label_selector, names.len()) else {
            return HashMap::new();
        };
        let mut listing = listing.lock().await;
        let last_wanted = names
            .iter()
            .map(|name| sort_key(namespace, name))
            .max()
            .unwrap_or_default();
        while last_wanted > listing.last_key
            && self.read_next_page(&mut listing, list).await.is_some()
        {}

        let take = |name: &&str| {
            Some((
                (*name).to_owned(),
                listing.objects.remove(&sort_key(namespace, name))?,
            ))
        };
        let taken: HashMap<_, _> = names.iter().filter_map(take).collect();
        self.waiting_bytes
            .fetch_sub(taken.values().map(Bytes::len).sum(), Ordering::Relaxed);
        taken
    }

    fn listing_on_demand(
        &self,
        list: ListRequest<'_>,
        label_selector: &'static str,
        more: usize,
    ) -> Option<Arc<tokio::sync::Mutex<Listing>>> {
        let mut kinds = lock(&self.kinds);
        let demand = kinds
            .entry((list.resource.clone(), label_selector))
            .or_default();
        demand.count += more;
        if demand.count >= MIN_DEMAND && demand.listing.is_none() {
            let allowance = self.release_count * MAX_OBJECTS_PER_RELEASE;
            let limit = if label_selector.is_empty() {
                FIRST_PAGE_SIZE.min(allowance)
            } else {
                FIRST_SELECTED_PAGE_SIZE
            };
            let next_page = Some(tokio::spawn(list.page(&self.client, limit, None)));
            demand.listing = Some(Arc::new(
                Listing {
                    objects: HashMap::new(),
                    last_key: String::new(),
                    allowance,
                    next_page,
                }
                .into(),
            ));
        }
        demand.listing.clone()
    }

    /// `None` if there is no more to be had.
    async fn read_next_page(&self, listing: &mut Listing, list: ListRequest<'_>) -> Option<()> {
        let mut page = listing.next_page.take()?.await.ok()?.ok()?;
        let (count, bytes) = (
            page.items.len(),
            page.items.iter().map(|item| item.json.len()).sum::<usize>(),
        );
        let key_of =
            |item: &ListItem| sort_key(item.metadata.namespace.as_deref(), &item.metadata.name);
        if let Some(last) = page.items.last() {
            listing.last_key = key_of(last);
        }
        // What lies before the first release is others', and would wait until the start is over.
        if let (Pages::Small, Some(first)) = (self.pages, &*lock(&self.first_namespace)) {
            page.items
                .retain(|item| item.metadata.namespace.is_none() || key_of(item) >= *first);
        }
        let kept: usize = page.items.iter().map(|item| item.json.len()).sum();
        let has_room = self.waiting_bytes.fetch_add(kept, Ordering::Relaxed) + kept
            < MAX_WAITING_PAGES * self.pages.bytes();
        listing.allowance = listing.allowance.saturating_sub(count.max(1));
        if has_room
            && page.remaining.unwrap_or(1) <= listing.allowance
            && let Some(token) = page.continue_token
        {
            // Pages grow by degrees, since the next objects may be larger and a page that is too
            // large ends the listing.
            let limit = (count * self.pages.bytes() / bytes.max(1))
                .min(4 * count)
                .clamp(4, 4 * PAGE_SIZE);
            listing.next_page = Some(tokio::spawn(list.page(&self.client, limit, Some(&token))));
        }
        for item in page.items {
            // Copied, since a slice that nobody asks for would keep the whole page in memory.
            listing
                .objects
                .insert(key_of(&item), Bytes::copy_from_slice(&item.json));
        }
        Some(())
    }
}
