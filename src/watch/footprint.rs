//! All in the cluster that the verdict on one release depends on. No I/O.

use std::collections::HashSet;

use crate::model::DesiredObject;
use crate::object::hash;
use crate::object::schema::builtin::Resource;

/// What one WATCH covers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub resource: Resource,
    /// `None` for all of them.
    pub namespace: Option<String>,
}

/// Names an object, or all those of one resource in a namespace. A hash keeps memory small, and the
/// worst that a collision could cost is a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectHash(u64);

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub sources: HashSet<Source>,
    /// The declared objects, and the lists that were consulted, such as that of the autoscalers.
    pub keys: HashSet<ObjectHash>,
}

impl ObjectHash {
    pub fn of(resource: &Resource, namespace: Option<&str>, name: Option<&str>) -> Self {
        Self(hash(&(
            &resource.api_version,
            &resource.plural,
            namespace,
            name,
        )))
    }

    /// `None` if its kind is not served.
    pub fn of_object(object: &DesiredObject) -> Option<Self> {
        let id = object.id();
        Some(Self::of(
            object.resource()?,
            id.namespace.as_deref(),
            Some(&id.name),
        ))
    }
}

impl Source {
    /// With `is_cluster_wide` one WATCH serves all namespaces. That takes more rights.
    pub fn of(resource: &Resource, namespace: Option<&str>, is_cluster_wide: bool) -> Self {
        Self {
            resource: Resource {
                short_names: Vec::new(),
                ..resource.clone()
            },
            namespace: if is_cluster_wide {
                None
            } else {
                namespace.map(str::to_owned)
            },
        }
    }
}

impl Footprint {
    pub fn new<'a>(
        objects: impl Iterator<Item = &'a DesiredObject>,
        lists: &[(Resource, String)],
        is_cluster_wide: bool,
    ) -> Self {
        let mut footprint = Self::default();
        let mut add = |resource: &Resource, namespace: Option<&str>, name| {
            footprint
                .keys
                .insert(ObjectHash::of(resource, namespace, name));
            footprint
                .sources
                .insert(Source::of(resource, namespace, is_cluster_wide));
        };
        for object in objects {
            if let Some(resource) = object.resource() {
                add(
                    resource,
                    object.id().namespace.as_deref(),
                    Some(object.id().name.as_str()),
                );
            }
        }
        for (resource, namespace) in lists {
            add(resource, Some(namespace), None);
        }
        footprint
    }
}
