//! LISTs, in pages, with each item left as the bytes that came.

use std::collections::BTreeMap;
use std::fmt::Write;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::api::Client;
use super::error::ApiError;
use super::request::{JSON, METADATA_LIST, Request, RequestLimits};
use super::url;
use crate::object::schema::builtin::Resource;

pub const PAGE_SIZE: usize = 500;
/// How often a listing begins again after its continue token expired.
const MAX_RESTARTS: usize = 3;

#[derive(Clone, Copy)]
pub struct ListRequest<'a> {
    pub resource: &'a Resource,
    /// `None` for all of them.
    pub namespace: Option<&'a str>,
    pub label_selector: &'a str,
    pub is_metadata_only: bool,
    pub limits: RequestLimits,
}

pub struct Page {
    pub items: Vec<ListItem>,
    /// `None` on the last page.
    pub continue_token: Option<String>,
    pub remaining: Option<usize>,
    /// Where a WATCH goes on. An API that cannot be watched may give none.
    pub resource_version: Option<String>,
}

pub struct ListItem {
    pub metadata: Metadata,
    pub json: Bytes,
}

/// The little of `ObjectMeta` that is read of every item.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: Option<String>,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub labels: BTreeMap<String, String>,
    pub creation_timestamp: Option<String>,
}

#[derive(Deserialize)]
struct List<'a> {
    kind: String,
    metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListMeta {
    r#continue: Option<String>,
    remaining_item_count: Option<usize>,
    resource_version: Option<String>,
}

impl<'a> ListRequest<'a> {
    pub fn new(resource: &'a Resource, namespace: Option<&'a str>) -> Self {
        Self {
            resource,
            namespace,
            label_selector: "",
            is_metadata_only: false,
            limits: RequestLimits::DEFAULT,
        }
    }

    pub fn metadata_only(self) -> Self {
        Self {
            is_metadata_only: true,
            ..self
        }
    }

    /// The future borrows nothing, so it may be spawned.
    pub fn page(
        self,
        client: &Client,
        limit: usize,
        continue_token: Option<&str>,
    ) -> impl Future<Output = Result<Page, ApiError>> + use<> {
        let mut path = format!(
            "{}?limit={limit}",
            url::collection(self.resource, self.namespace)
        );
        for (name, value) in [
            ("labelSelector", self.label_selector),
            ("continue", continue_token.unwrap_or_default()),
        ] {
            if !value.is_empty() {
                let _ = write!(path, "&{name}={}", url::escape(value));
            }
        }
        let request = Request::get(path)
            .accepting(if self.is_metadata_only {
                METADATA_LIST
            } else {
                JSON
            })
            .within(self.limits);
        let client = client.clone();
        async move {
            Page::parse(&client.send(&request).await?)
                .ok_or_else(|| client.malformed(&request.path))
        }
    }

    /// Folds every item into a `T`, which begins anew if the listing has to.
    pub async fn fold<T: Default>(
        self,
        client: &Client,
        mut add: impl FnMut(&mut T, ListItem),
    ) -> Result<T, ApiError> {
        let (mut all, mut token, mut restarts) = (T::default(), None, 0);
        loop {
            // Without a limit there is no token to expire.
            let limit = if restarts < MAX_RESTARTS {
                PAGE_SIZE
            } else {
                0
            };
            match self.page(client, limit, token.take().as_deref()).await {
                Ok(page) => {
                    page.items.into_iter().for_each(|item| add(&mut all, item));
                    token = page.continue_token;
                    if token.is_none() {
                        return Ok(all);
                    }
                }
                Err(error) if error.has_code(410) && restarts < MAX_RESTARTS => {
                    all = T::default();
                    restarts += 1;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// The items for which `is_wanted` holds. The others are not kept.
    pub async fn filter(
        self,
        client: &Client,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Value>, ApiError> {
        let add = |wanted: &mut Vec<Value>, item: ListItem| {
            wanted.extend(serde_json::from_slice(&item.json).ok().filter(&is_wanted));
        };
        self.fold(client, add).await
    }
}

impl Metadata {
    /// The metadata of the object in `json`.
    pub fn of(json: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        serde_json::from_slice::<Object>(json)
            .ok()
            .map(|object| object.metadata)
    }
}

impl Page {
    fn parse(body: &Bytes) -> Option<Self> {
        let list = serde_json::from_slice::<List<'_>>(body)
            .ok()
            .filter(|list| list.kind != "Status")?;
        let item = |raw: &RawValue| {
            let json = body.slice_ref(raw.get().as_bytes());
            Some(ListItem {
                metadata: Metadata::of(&json)?,
                json,
            })
        };
        Some(Self {
            items: list
                .items
                .into_iter()
                .flatten()
                .map(item)
                .collect::<Option<_>>()?,
            continue_token: list.metadata.r#continue.filter(|token| !token.is_empty()),
            remaining: list.metadata.remaining_item_count,
            resource_version: list
                .metadata
                .resource_version
                .filter(|text| !text.is_empty()),
        })
    }
}
