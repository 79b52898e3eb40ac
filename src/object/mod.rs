//! Kubernetes objects as values: identity, paths, types, ownership and what is secret. No I/O.

pub mod base64;
pub mod diff;
pub mod duration;
pub mod installer;
pub mod kind_names;
pub mod labels;
pub mod list_items;
pub mod live;
pub mod manager;
pub mod ownership;
pub mod path;
pub mod pattern;
pub mod pod_template;
pub mod quantity;
pub mod readiness;
pub mod references;
pub mod schema;
pub mod secrets;
pub mod text;
pub mod wildcard;

use std::fmt::{self, Write};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The annotation by which Helm recognises an object of a release.
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";
/// The namespace that goes with [`RELEASE_NAME`].
pub const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
/// The annotation that makes an object a hook, and names its events.
pub const HOOK: &str = "helm.sh/hook";
/// On a repaired ConfigMap or Secret, the time of the repair until its readers are restarted.
pub const RESTART_DUE: &str = "helm-drift/restart-due";
/// On a live object, protects a hotfix from repair.
pub const HOLD: &str = "helm-drift/hold";
/// The same for single fields, and for a time.
pub const HELD_FIELDS: &str = "helm-drift/held-fields";

/// Identifies an object. `namespace` is `None` if the object is cluster-scoped.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

/// Group, kind, namespace and name: what stays the same in every version of an object's API.
pub type ObjectKey<'a> = (&'a str, &'a str, Option<&'a str>, &'a str);

/// A field of an object, or without a path the object as a whole.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldRef {
    pub id: Identity,
    pub path: Option<path::Path>,
}

impl FieldRef {
    /// It leaves out live indexes, so that it stays equal when list items shift.
    pub fn new(id: &Identity, path: Option<&path::Path>) -> Self {
        Self {
            id: id.clone(),
            path: path.map(path::Path::without_positions),
        }
    }
}

impl Identity {
    /// The API group, which is empty for the core kinds.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group() == group
    }

    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub fn is_custom_resource(&self) -> bool {
        !schema::builtin::has_group(self.group())
    }

    /// Whether client-side apply sends only what the chart changes, as Helm has no Go type for it.
    pub fn gets_merge_patch(&self) -> bool {
        self.is_custom_resource() || self.group() == "apiregistration.k8s.io"
    }

    pub fn key(&self) -> ObjectKey<'_> {
        (
            self.group(),
            &self.kind,
            self.namespace.as_deref(),
            &self.name,
        )
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Identifies a Helm release.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ReleaseId {
    pub name: String,
    /// The namespace of the release's objects, unless they name their own.
    pub namespace: String,
    /// The namespace of Helm's release records. With Flux it may differ from `namespace`.
    pub storage_namespace: String,
}

/// An object as a manifest declares it.
#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    pub id: Identity,
    pub body: Value,
    /// The plural and the short names of its kind, once discovery has told them.
    pub kind_aliases: Vec<String>,
}

impl Declared {
    pub fn new(id: Identity, body: Value) -> Self {
        Self {
            id,
            body,
            kind_aliases: Vec::new(),
        }
    }

    pub fn learn_aliases(&mut self, resource: &schema::builtin::Resource) {
        let plural = std::iter::once(&resource.plural);
        self.kind_aliases = plural.chain(&resource.short_names).cloned().collect();
    }

    /// Whether this is the CRD that defines the kind of `id`.
    pub fn is_crd_of(&self, id: &Identity) -> bool {
        let spec = &self.body["spec"];
        self.id.is_crd() && spec["group"] == id.group() && spec["names"]["kind"] == id.kind.as_str()
    }

    /// Each `apiVersion` that this CRD serves.
    pub fn served_api_versions(&self) -> Vec<String> {
        let spec = &self.body["spec"];
        let served = items(&spec["versions"])
            .iter()
            .filter(|version| version["served"] == true);
        let group = plain_text(&spec["group"]);
        served
            .map(|version| format!("{group}/{}", plain_text(&version["name"])))
            .collect()
    }

    /// Whether this CRD serves the kind of `id` in its very version.
    pub fn serves(&self, id: &Identity) -> bool {
        self.is_crd_of(id) && self.served_api_versions().contains(&id.api_version)
    }

    /// Defaults the namespace of a namespaced object, and clears that of a cluster-scoped object.
    pub fn set_default_namespace(&mut self, namespaced: bool, default_namespace: &str) {
        let declared = self.id.namespace.take();
        self.id.namespace =
            namespaced.then(|| declared.unwrap_or_else(|| default_namespace.to_owned()));
        let metadata = child_map(&mut self.body, "metadata");
        match &self.id.namespace {
            Some(namespace) => metadata.insert("namespace".into(), namespace.as_str().into()),
            None => metadata.remove("namespace"),
        };
    }

    /// Adds the ownership label and annotations, which Helm sets on each object but leaves out of
    /// the stored manifest.
    /// <https://github.com/helm/helm/blob/v3.19.0/pkg/action/validate.go>
    pub fn add_helm_metadata(&mut self, release: &str, namespace: &str) {
        let metadata = &mut self.body["metadata"];
        child_map(metadata, "labels").insert("app.kubernetes.io/managed-by".into(), "Helm".into());
        let annotations = child_map(metadata, "annotations");
        annotations.insert(RELEASE_NAME.into(), release.into());
        annotations.insert(RELEASE_NAMESPACE.into(), namespace.into());
    }

    /// Moves a Secret's `stringData` into `data`, as the server does.
    /// <https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/apis/core/v1/conversion.go>
    pub fn encode_string_data(&mut self) {
        // The server refuses any other `stringData`, which stays here so that it is masked.
        let plain = &self.body["stringData"];
        if !self.id.is_secret() || !(plain.is_object() || plain.is_null()) {
            return;
        }
        let Some(Value::Object(plain)) = as_map(&mut self.body).remove("stringData") else {
            return;
        };
        for (key, value) in plain {
            let encoded = match value {
                Value::String(text) => base64::encode(text.as_bytes()).into(),
                other => other,
            };
            child_map(&mut self.body, "data").insert(key, encoded);
        }
    }
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

/// Whether the resource policy is `keep`, so that Helm does not delete the object.
/// <https://github.com/helm/helm/blob/v3.19.0/pkg/action/resource_policy.go>
pub fn is_kept(object: &Value) -> bool {
    annotation(object, "helm.sh/resource-policy")
        .is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

/// The items of an array, or none for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The value as a map. A value of another type is first replaced by an empty map.
pub fn as_map(value: &mut Value) -> &mut Map<String, Value> {
    match value {
        Value::Object(map) => map,
        other => {
            *other = Value::Object(Map::new());
            as_map(other)
        }
    }
}

/// The map under `key`, which is created if it is missing.
pub fn child_map<'a>(parent: &'a mut Value, key: &str) -> &'a mut Map<String, Value> {
    as_map(as_map(parent).entry(key).or_insert(Value::Null))
}

/// True for null, `false`, `0`, `""`, `[]` and `{}`.
pub fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
    }
}

/// A string without quotes, null as the empty string, and any other value as JSON.
pub fn plain_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// For use within one run. It is neither stable nor cryptographic.
pub fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Lower-case hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}
