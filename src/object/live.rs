//! An object as the server returns it.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Identity, annotation, as_map};

/// At the first server-side apply to an object without `managedFields`, the server gives the
/// existing fields to this manager.
/// <https://github.com/kubernetes/kubernetes/blob/v1.34.0/staging/src/k8s.io/apimachinery/pkg/util/managedfields/internal/skipnonapplied.go>
pub const BEFORE_FIRST_APPLY: &str = "before-first-apply";

/// A rollback names no field manager, so it writes under the program's name. To annotate, edit or
/// patch, these programs use names such as `kubectl-annotate`.
const UNDO_MANAGERS: &[&str] = &["kubectl", "kubectl-rollout", "oc", "k9s"];

/// A live object. `body` has no `status`, which is never compared. `managedFields` is kept apart in
/// `managed`, mostly unparsed, because it is large and seldom needed.
#[derive(Clone, Debug)]
pub struct LiveObject {
    pub body: Value,
    pub managed: Vec<ManagedFieldsEntry>,
    /// What counts in place of the annotations, if the release's journal knows better.
    pub holds: Option<Box<HoldTexts>>,
}

/// The texts of the annotations `helm-drift/hold` and `helm-drift/held-fields`.
#[derive(Clone, Debug)]
pub struct HoldTexts {
    pub whole: Option<String>,
    pub fields: Option<String>,
}

/// One entry of `metadata.managedFields`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedFieldsEntry {
    pub manager: String,
    pub operation: String,
    pub api_version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    pub fields_type: String,
    #[serde(rename = "fieldsV1", skip_serializing_if = "Option::is_none")]
    pub fields: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub subresource: String,
}

impl ManagedFieldsEntry {
    pub fn is_apply(&self) -> bool {
        self.operation == "Apply"
    }

    /// Whether it stands for whoever wrote before `managedFields` were kept.
    pub fn is_of_unknown_origin(&self) -> bool {
        self.manager == BEFORE_FIRST_APPLY
    }

    /// The `fieldsV1` tree.
    pub fn field_set(&self) -> Map<String, Value> {
        self.fields
            .as_ref()
            .and_then(|raw| serde_json::from_str(raw.get()).ok())
            .unwrap_or_default()
    }
}

impl LiveObject {
    /// The error gives only a position, because serde's own message may quote a Secret.
    pub fn parse(json: &[u8], id: &Identity) -> Result<Self, String> {
        let malformed = |byte| format!("the server's answer is not an object (at byte {byte})");
        // Validating UTF-8 once is faster than letting serde validate each string.
        let json = str::from_utf8(json).map_err(|error| malformed(error.valid_up_to()))?;
        let mut live: Self =
            serde_json::from_str(json).map_err(|error| malformed(error.column()))?;
        if live.body["metadata"]["name"] != id.name.as_str() {
            return Err("the server answered with something else than the object".to_owned());
        }
        // The items of a LIST response for a built-in kind have no `apiVersion` or `kind`.
        let body = as_map(&mut live.body);
        body.insert("apiVersion".into(), id.api_version.as_str().into());
        body.insert("kind".into(), id.kind.as_str().into());
        Ok(live)
    }

    pub fn resource_version(&self) -> &str {
        self.body["metadata"]["resourceVersion"]
            .as_str()
            .unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.body["metadata"]["uid"].as_str().unwrap_or_default()
    }

    pub fn is_terminating(&self) -> bool {
        !self.body["metadata"]["deletionTimestamp"].is_null()
    }

    pub fn finalizers(&self) -> Vec<&str> {
        self.body["metadata"]["finalizers"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect()
    }

    /// The reason in the `helm-drift/hold` annotation, which protects the object from repair.
    pub fn hold(&self) -> Option<&str> {
        match &self.holds {
            Some(holds) => holds.whole.as_deref(),
            None => annotation(&self.body, super::HOLD),
        }
    }

    /// The text that lists the holds of single fields.
    pub fn held_fields(&self) -> Option<&str> {
        match &self.holds {
            Some(holds) => holds.fields.as_deref(),
            None => annotation(&self.body, super::HELD_FIELDS),
        }
    }

    /// Takes over what is known of the holds of an `earlier` read, unless their annotations differ.
    pub fn keep_holds_of(&mut self, earlier: &Self) {
        let is_same = |key| annotation(&self.body, key) == annotation(&earlier.body, key);
        if self.uid() == earlier.uid() && is_same(super::HOLD) && is_same(super::HELD_FIELDS) {
            self.holds.clone_from(&earlier.holds);
        }
    }

    /// Whether `kubectl rollout undo` wrote this annotation. It gives a Deployment the annotations
    /// that an earlier ReplicaSet copied from it, including those that were removed since.
    /// <https://github.com/kubernetes/kubernetes/blob/v1.34.0/staging/src/k8s.io/kubectl/pkg/polymorphichelpers/rollback.go>
    pub fn is_restored_by_undo(&self, key: &str) -> bool {
        let is_undo = |entry: &ManagedFieldsEntry| {
            let program = entry.manager.trim_end_matches(".exe");
            UNDO_MANAGERS.contains(&program) && !entry.is_apply()
        };
        let owns_it = |entry: &ManagedFieldsEntry| {
            let fields = Value::Object(entry.field_set());
            !fields["f:metadata"]["f:annotations"][format!("f:{key}")].is_null()
        };
        self.body["kind"] == "Deployment"
            && annotation(&self.body, key).is_some()
            && self
                .managed
                .iter()
                .any(|entry| is_undo(entry) && owns_it(entry))
    }
}

impl<'de> Deserialize<'de> for LiveObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Level::Object)
    }
}

/// Deserializes the top level of an object or its `metadata`, skipping `status` and setting
/// `managedFields` aside.
#[derive(Clone, Copy)]
enum Level {
    Object,
    Metadata,
}

impl<'de> serde::de::DeserializeSeed<'de> for Level {
    type Value = LiveObject;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<LiveObject, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Level {
    type Value = LiveObject;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<LiveObject, A::Error> {
        let (mut body, mut managed) = (Map::new(), Vec::new());
        while let Some(key) = entries.next_key::<String>()? {
            match (self, key.as_str()) {
                (Self::Object, "status") => drop(entries.next_value::<serde::de::IgnoredAny>()?),
                (Self::Object, "metadata") => {
                    let metadata = entries.next_value_seed(Self::Metadata)?;
                    managed = metadata.managed;
                    body.insert(key, metadata.body);
                }
                (Self::Metadata, "managedFields") => {
                    managed = entries.next_value::<Option<_>>()?.unwrap_or_default();
                }
                _ => drop(body.insert(key, entries.next_value()?)),
            }
        }
        Ok(LiveObject {
            body: Value::Object(body),
            managed,
            holds: None,
        })
    }
}
