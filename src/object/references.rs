//! Whether one object names another, as a workload names its Secrets.
//!
//! Kubernetes and most custom resources spell a reference with the kind in its key, or beside it:
//! `secretName: x`, `configMapRef: {name: x}`, `{kind: Role, name: x}`. So no table of paths is needed.
//! <https://github.com/kubernetes/community/blob/master/contributors/devel/sig-architecture/api-conventions.md#object-references>

use serde_json::Value;

use super::Identity;

/// What may follow the kind in a key.
const ENDINGS: &[&str] = &["", "s", "name", "names", "ref", "refs", "keyref"];

/// The keys that stand for a kind without spelling it.
const OTHER_KEYS: &[(&str, &str)] = &[
    ("claimName", "PersistentVolumeClaim"),
    ("volumeName", "PersistentVolume"),
    // The defaults of the Gateway API.
    ("backendRefs", "Service"),
    ("certificateRefs", "Secret"),
    ("parentRefs", "Gateway"),
];

/// Whether the `body` of an object names the `target`, or lies in that namespace.
pub fn refers_to(body: &Value, target: &Identity) -> bool {
    let namespace = body["metadata"]["namespace"].as_str();
    if target.is("", "Namespace") && namespace == Some(&target.name) {
        return true;
    }
    let mut members = body.as_object().into_iter().flatten();
    members.any(|(key, value)| key != "metadata" && names(key, value, namespace, target))
}

fn names(key: &str, value: &Value, namespace: Option<&str>, target: &Identity) -> bool {
    let is_target = |name: &Value, namespace: Option<&str>| {
        *name == target.name
            && (target.namespace.is_none() || target.namespace.as_deref() == namespace)
    };
    match value {
        Value::Array(items) => items.iter().any(|item| names(key, item, namespace, target)),
        Value::Object(members) => {
            let namespace = value["namespace"].as_str().or(namespace);
            let is_its_kind = || match value["kind"].as_str() {
                Some(kind) => kind == target.kind,
                None => stands_for(key, &target.kind),
            };
            let mut members = members.iter();
            (is_target(&value["name"], namespace) && is_its_kind())
                || members.any(|(key, value)| names(key, value, namespace, target))
        }
        name => is_target(name, namespace) && stands_for(key, &target.kind),
    }
}

fn stands_for(key: &str, kind: &str) -> bool {
    let (lower_key, lower_kind) = (key.to_lowercase(), kind.to_lowercase());
    let mut stems = ENDINGS
        .iter()
        .filter_map(|ending| lower_key.strip_suffix(ending));
    OTHER_KEYS.contains(&(key, kind)) || stems.any(|stem| stem.ends_with(&lower_kind))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{declared, object, yaml};

    #[test]
    fn a_reference_has_the_kind_the_name_and_the_namespace() {
        for (spec, expected) in [
            ("envFrom: [{configMapRef: {name: web}}]", "ConfigMap"),
            ("valueFrom: {secretKeyRef: {name: web}}", "Secret"),
            ("valueFrom: {secretKeyRef: {name: db, key: web}}", ""),
            ("volumes: [{name: web, secret: {secretName: db}}]", ""),
            ("imagePullSecrets: [{name: web}]", "Secret"),
            ("tls: [{secretName: web}]", "Secret"),
            ("configMaps: [db, web]", "ConfigMap"),
            ("serviceAccountName: web", "ServiceAccount"),
            ("backendRefs: [{name: web}]", "Service"),
            ("backendRefs: [{name: web, kind: Secret}]", "Secret"),
            (
                "subjects: [{kind: ServiceAccount, name: web}]",
                "ServiceAccount",
            ),
            ("service: {name: web, namespace: other}", ""),
            ("containers: [{name: web}]", ""),
        ] {
            let mut body = object("example.com/v1/Widget", "metadata: {namespace: shop}");
            body["spec"] = yaml(spec);
            let is_named = |kind: &&str| {
                let target = object(&format!("v1/{kind}"), "metadata: {namespace: shop}");
                refers_to(&body, &declared(&target).id)
            };
            let kinds = ["ConfigMap", "Secret", "Service", "ServiceAccount"];
            let named: String = kinds.into_iter().filter(is_named).collect();
            assert_eq!(named, expected, "{spec}");
        }
    }
}
