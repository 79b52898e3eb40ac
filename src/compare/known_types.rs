//! Facts about built-in types that their schema does not state, one per table row.

use serde_json::Value;

use crate::object::is_zero;

/// Top-level fields that are never compared.
const NOT_CONTENT: &[&str] = &["apiVersion", "kind", "status"];

/// Metadata that the server sets. It is skipped in templates too.
const SERVER_METADATA: &[&str] = &[
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Annotations that are never drift, whoever owns them. On a Secret, `last-applied-configuration`
/// also holds the data, and must not be printed.
const BOOKKEEPING: &[&str] = &[
    "kubectl.kubernetes.io/last-applied-configuration",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    // `autoscaling/v1` shows parts of an autoscaler's status as annotations.
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
    crate::object::HOLD,
    crate::object::HELD_FIELDS,
    crate::object::RESTART_DUE,
];

/// Given the declared parent, whether the server discards or overwrites the field.
type IsRewritten = fn(&Value) -> bool;

/// Fields whose declared value the server may not store: the type, the field and the condition.
const REWRITTEN_BY_SERVER: &[(&str, &str, IsRewritten)] = &[
    // The server sets `apiVersion`, `kind` and `status.phase` in `volumeClaimTemplates`.
    // https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/apis/apps/v1/conversion.go
    // https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/apis/core/v1/defaults.go
    ("core.v1.PersistentVolumeClaim", "apiVersion", |_| true),
    ("core.v1.PersistentVolumeClaim", "kind", |_| true),
    ("core.v1.PersistentVolumeClaim", "status", |_| true),
    // `serviceAccount` is a deprecated alias of `serviceAccountName`. The server stores one value
    // in both, and `serviceAccountName` wins if both are set.
    // https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/apis/core/v1/conversion.go
    ("core.v1.PodSpec", "serviceAccount", |pod| {
        is_zero(&pod["serviceAccount"]) || !is_zero(&pod["serviceAccountName"])
    }),
    ("core.v1.PodSpec", "serviceAccountName", |pod| {
        !is_zero(&pod["serviceAccount"]) && is_zero(&pod["serviceAccountName"])
    }),
    // Defaulting clears the config if `sessionAffinity` is `None`.
    // https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/apis/core/v1/defaults.go
    ("core.v1.ServiceSpec", "sessionAffinityConfig", |service| {
        service["sessionAffinity"] != "ClientIP"
    }),
    // The server drops the policy when it reads an `ExternalName` Service.
    // https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/registry/core/service/storage/storage.go
    ("core.v1.ServiceSpec", "internalTrafficPolicy", |service| {
        service["type"] == "ExternalName"
    }),
];

/// Strict lists, by type and field. They grant access, so an added item is drift whoever added it,
/// and their items are compared in order.
const STRICT_LISTS: &[(&str, &str)] = &[
    ("rbac.v1.Role", "rules"),
    ("rbac.v1.ClusterRole", "rules"),
    ("rbac.v1.RoleBinding", "subjects"),
    ("rbac.v1.ClusterRoleBinding", "subjects"),
    ("networking.v1.NetworkPolicySpec", "ingress"),
    ("networking.v1.NetworkPolicySpec", "egress"),
];
/// Lists that are strict in every kind, since custom resources embed containers too.
pub const COMMAND_LINES: &[&str] = &["command", "args"];

/// Server defaults inside strict lists, which OpenAPI does not state: type, field and value.
/// <https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/apis/rbac/v1/defaults.go>
/// <https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/apis/networking/v1/defaults.go>
const STRICT_DEFAULTS: &[(&str, &str, &str)] = &[
    ("rbac.v1.Subject", "apiGroup", "rbac.authorization.k8s.io"),
    ("networking.v1.NetworkPolicyPort", "protocol", "TCP"),
];

/// List items with a unique field besides their list key. An added item that has a removed item's
/// value in that field is always drift, since the server would reject the two together.
/// <https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/apis/core/validation/validation.go>
const SECOND_KEYS: &[(&str, &str)] = &[
    ("core.v1.ServicePort", "name"),
    ("core.v1.ContainerPort", "name"),
];

pub fn is_skipped(
    depth: usize,
    parent_field: Option<&str>,
    parent_type: Option<&str>,
    field: &str,
    declared: &Value,
) -> bool {
    match (depth, parent_field, parent_type) {
        (0, ..) => NOT_CONTENT.contains(&field),
        (1, Some("metadata"), _) if field == "namespace" => true,
        (2, Some("annotations"), None) => BOOKKEEPING.contains(&field),
        (_, _, Some("meta.v1.ObjectMeta")) => SERVER_METADATA.contains(&field),
        (_, _, Some(name)) => REWRITTEN_BY_SERVER
            .iter()
            .any(|row| row.1 == field && row.0 == name && row.2(declared)),
        _ => false,
    }
}

pub fn is_strict(parent_type: Option<&str>, field: &str, list: &Value) -> bool {
    list.as_array().is_some_and(|items| {
        (COMMAND_LINES.contains(&field) && !items.iter().any(Value::is_object))
            || parent_type.is_some_and(|name| STRICT_LISTS.contains(&(name, field)))
    })
}

pub fn is_strict_default(parent_type: Option<&str>, field: &str, live: &Value) -> bool {
    parent_type
        .zip(live.as_str())
        .is_some_and(|(name, value)| STRICT_DEFAULTS.contains(&(name, field, value)))
}

/// Whether the field holds the keys of a ConfigMap.
pub fn is_config_map_data(parent_type: Option<&str>, field: &str) -> bool {
    parent_type == Some("core.v1.ConfigMap") && matches!(field, "data" | "binaryData")
}

pub fn is_pod_template(type_name: Option<&str>) -> bool {
    type_name == Some("core.v1.PodTemplateSpec")
}

pub fn second_key(item_type: Option<&str>) -> Option<&'static str> {
    SECOND_KEYS
        .iter()
        .find(|(name, _)| Some(*name) == item_type)
        .map(|(_, key)| *key)
}
