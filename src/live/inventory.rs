//! Lists the metadata of every kind that the cluster has.

use futures_util::future::join_all;
use serde_json::Value;

use crate::client::{ApiError, Client, ListRequest, RequestLimits};
use crate::object::group_of;
use crate::object::schema::builtin::{self, Resource};

/// The objects of one kind, with nothing but their metadata.
pub struct KindListing {
    pub kind: String,
    pub resource: Resource,
    pub objects: Result<Vec<Value>, ApiError>,
}

impl KindListing {
    pub fn is_built_in(&self) -> bool {
        builtin::has_group(group_of(&self.resource.api_version))
    }
}

/// The objects of the `kinds` for which `is_wanted` holds, in one namespace or in all.
pub async fn list(
    client: &Client,
    kinds: impl Iterator<Item = &(String, Resource)>,
    namespace: Option<&str>,
    is_wanted: impl Fn(&Value) -> bool + Copy,
) -> Vec<KindListing> {
    let list = async |(kind, resource): &(String, Resource)| {
        let mut request = ListRequest::new(resource, namespace).metadata_only();
        // An extension API server that is down must not hold up the run.
        if !builtin::has_group(group_of(&resource.api_version)) {
            request.limits = RequestLimits::OPTIONAL;
        }
        let objects = match request.filter(client, is_wanted).await {
            // Its CRD was deleted after discovery, and its objects with it.
            Err(error) if error.has_code(404) => Ok(Vec::new()),
            objects => objects,
        };
        KindListing {
            kind: kind.clone(),
            resource: resource.clone(),
            objects,
        }
    };
    // Events are many, and neither own nor belong to anything.
    join_all(kinds.filter(|(kind, _)| kind != "Event").map(list)).await
}
