//! The order in which Helm installs kinds.
//! <https://github.com/helm/helm/blob/v4.2.0/pkg/release/v1/util/kind_sorter.go>

use crate::object::Identity;
use crate::object::schema::builtin;

const INSTALL_ORDER: &[&str] = &[
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// A custom kind comes last, after its CRD, even if it shares a built-in kind's name.
pub fn rank(id: &Identity) -> (usize, &str) {
    let known = INSTALL_ORDER
        .iter()
        .position(|kind| *kind == id.kind && builtin::has_group(id.group()));
    (known.unwrap_or(INSTALL_ORDER.len()), &id.kind)
}
