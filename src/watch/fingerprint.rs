//! Tells a change that a check could notice from an update of the status. No I/O.

use serde_json::Value;

use crate::object::schema::builtin::Resource;
use crate::object::{as_map, group_of, hash};

/// The resources without a `status`, by group and plural, where `*` is all of a group.
const WITHOUT_STATUS: &[(&str, &str)] = &[
    ("", "configmaps"),
    ("", "secrets"),
    ("", "serviceaccounts"),
    (
        "admissionregistration.k8s.io",
        "mutatingwebhookconfigurations",
    ),
    (
        "admissionregistration.k8s.io",
        "validatingwebhookconfigurations",
    ),
    ("networking.k8s.io", "networkpolicies"),
    ("rbac.authorization.k8s.io", "*"),
];

/// The resources whose `generation` counts every change outside `metadata` and `status`.
/// <https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/registry/apps/deployment/strategy.go>
const WITH_GENERATION: &[(&str, &str)] = &[
    ("apiextensions.k8s.io", "customresourcedefinitions"),
    ("apps", "daemonsets"),
    ("apps", "deployments"),
    ("apps", "statefulsets"),
    ("networking.k8s.io", "ingresses"),
];

/// `autoscaling/v1` has no fields for these parts of the status.
const STATUS_ANNOTATIONS: &[&str] = &[
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
];

/// What shows that an object has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeSignal {
    ResourceVersion,
    /// Its `generation` and the rest of its metadata.
    Metadata,
    /// All but its `status`, so the whole object must be watched.
    Content,
}

impl ChangeSignal {
    pub fn of(resource: &Resource) -> Self {
        let group = group_of(&resource.api_version);
        let is_in = |table: &[(&str, &str)]| {
            table.contains(&(group, &resource.plural)) || table.contains(&(group, "*"))
        };
        if is_in(WITHOUT_STATUS) {
            Self::ResourceVersion
        } else if is_in(WITH_GENERATION) {
            Self::Metadata
        } else {
            Self::Content
        }
    }

    /// It stays the same for as long as only the status changes.
    pub fn fingerprint(self, mut object: Value) -> u64 {
        if self == Self::ResourceVersion {
            return hash(&object["metadata"]["resourceVersion"]);
        }
        // The items of a LIST lack the type, which those of a WATCH have.
        as_map(&mut object)
            .retain(|key, _| !["apiVersion", "kind", "status"].contains(&key.as_str()));
        let metadata = as_map(&mut object["metadata"]);
        metadata.remove("resourceVersion");
        if let Some(Value::Object(mut annotations)) = metadata.remove("annotations") {
            annotations.retain(|key, _| !STATUS_ANNOTATIONS.contains(&key.as_str()));
            metadata.extend(
                (!annotations.is_empty()).then(|| ("annotations".to_owned(), annotations.into())),
            );
        }
        // Without the `status` subresource, a custom resource's generation counts its status too.
        if self == Self::Content {
            metadata.remove("generation");
        }
        if let Some(Value::Array(entries)) = metadata.get_mut("managedFields") {
            entries.retain_mut(|entry| {
                as_map(entry).remove("time");
                let is_status = entry["subresource"] == "status";
                let fields = as_map(&mut entry["fieldsV1"]);
                fields.remove("f:status");
                !is_status && !fields.is_empty()
            });
            // The server orders them by their time.
            entries.sort_by_key(hash);
        }
        hash(&object)
    }
}
