//! The request that Helm sends for an object, and which fields that writes.
//!
//! [`HelmRequest::writes`] is the one answer to "does Helm overwrite this field?".

use serde_json::Value;

use super::three_way;
use crate::compare::Difference;
use crate::object::live::LiveObject;
use crate::object::manager::is_helm;
use crate::object::ownership::{FieldOwner, Ownership};
use crate::object::path::{Path, Step};
use crate::object::schema::builtin;
use crate::object::{Identity, RELEASE_NAME, RELEASE_NAMESPACE, annotation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApplyMethod {
    ClientSide,
    ServerSide,
    /// `--force` or `--force-replace`.
    Replace,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HelmRequest {
    Create(Value),
    /// A server-side apply, which also creates.
    Apply(Value),
    StrategicMergePatch(Value),
    MergePatch(Value),
    Replace(Value),
    /// Helm deletes a hook's object, and creates it anew.
    RunHook(Value),
    Delete,
    /// The object leaves the manifest, and its resource policy keeps it.
    Keep,
    None,
}

impl HelmRequest {
    /// For an object that does not exist.
    pub fn to_create(method: ApplyMethod, new: &Value) -> Self {
        match method {
            ApplyMethod::ServerSide => Self::Apply(new.clone()),
            ApplyMethod::ClientSide | ApplyMethod::Replace => Self::Create(new.clone()),
        }
    }

    /// For an object that exists. `old` and `new` are as the manifests spell them.
    pub fn to_update(method: ApplyMethod, id: &Identity, [old, new, live]: [&Value; 3]) -> Self {
        match method {
            ApplyMethod::ServerSide => Self::Apply(new.clone()),
            ApplyMethod::Replace => Self::Replace(new.clone()),
            ApplyMethod::ClientSide if id.gets_merge_patch() => {
                Self::MergePatch(three_way::merge_patch(&without_helms_marks(old), new).into())
            }
            ApplyMethod::ClientSide => {
                let root = builtin::type_of(&id.api_version, &id.kind);
                match three_way::strategic_merge_patch(old, new, live, root) {
                    patch if patch.is_empty() => Self::None,
                    patch => Self::StrategicMergePatch(patch.into()),
                }
            }
        }
    }

    /// For an object that leaves the manifest. Helm reads the policy from the `live` object, and
    /// compares it exactly.
    /// <https://github.com/helm/helm/blob/v3.19.0/pkg/kube/client.go>
    pub fn to_drop(live: Option<&Value>) -> Self {
        match live.and_then(|live| annotation(live, "helm.sh/resource-policy")) {
            Some("keep") => Self::Keep,
            _ => Self::Delete,
        }
    }

    /// Whether this request ends a `difference` between the new manifest and the live object.
    pub fn writes(&self, id: &Identity, difference: &Difference, owners: &Ownership<'_>) -> bool {
        match self {
            Self::Keep | Self::None => false,
            Self::Create(_) | Self::Replace(_) | Self::RunHook(_) | Self::Delete => true,
            Self::Apply(body) | Self::StrategicMergePatch(body) | Self::MergePatch(body)
                if is_in_string_data(id, body, &difference.path) =>
            {
                true
            }
            Self::MergePatch(patch) => three_way::reaches(patch, difference, None),
            Self::StrategicMergePatch(patch) => {
                let root = builtin::type_of(&id.api_version, &id.kind);
                three_way::reaches(patch, difference, Some(root))
            }
            Self::Apply(body) => {
                is_applied(body, difference) || is_pruned(body, difference, owners)
            }
        }
    }

    /// Whether one of its `writes` meets another field manager, so that Helm fails without
    /// `--force-conflicts`. It does not matter whether that manager's value is drift.
    pub fn conflicts(
        &self,
        live: &LiveObject,
        id: &Identity,
        write: &Difference,
        owners: &Ownership<'_>,
    ) -> bool {
        let Self::Apply(body) = self else {
            return false;
        };
        let is_atomic = write.atomic_from.is_some();
        let is_free = is_in_string_data(id, body, &write.path)
            || !is_applied(body, write)
            || (write.is_addition() && write.is_untyped)
            || (!is_atomic && (write.live.is_none() || write.is_reordering()));
        let (of_field, _) = if write.live.is_some() {
            owners.of(&write.path, write.atomic_from)
        } else {
            owners.of_absent(&write.path, write.atomic_from)
        };
        // Without `managedFields`, the server gives every field to `before-first-apply`.
        !is_free && (live.managed.is_empty() || of_field.iter().any(|owner| !is_helms(owner)))
    }
}

/// Helm adds its label and annotations to the new object alone, so every merge patch has them.
fn without_helms_marks(old: &Value) -> Value {
    let mut old = old.clone();
    for (map, key) in [
        ("labels", "app.kubernetes.io/managed-by"),
        ("annotations", RELEASE_NAME),
        ("annotations", RELEASE_NAMESPACE),
    ] {
        if let Some(Value::Object(map)) = old["metadata"].get_mut(map) {
            map.remove(key);
        }
    }
    old
}

/// The server copies a Secret's `stringData` over its `data`, whoever owns that.
fn is_in_string_data(id: &Identity, body: &Value, path: &Path) -> bool {
    matches!(&path.0[..], [Step::Field(map), Step::Field(key)]
        if id.is_secret() && map == "data" && body["stringData"][key].is_string())
}

fn is_applied(body: &Value, difference: &Difference) -> bool {
    let (steps, Some(undeclared)) = (&difference.path.0, difference.undeclared_from) else {
        return true;
    };
    // A comparison takes a null or an empty value for undeclared, but the server applies it.
    let spelled_out = value_at(body, &steps[..undeclared]);
    let is_leaf = undeclared == steps.len() || difference.atomic_from == Some(undeclared);
    difference.is_overwritten_by_apply() || (spelled_out.is_some() && is_leaf)
}

fn value_at<'a>(body: &'a Value, steps: &[Step]) -> Option<&'a Value> {
    steps.iter().try_fold(body, |value, step| match step {
        Step::Field(name) => value.get(name),
        Step::Item(item) => value.get(item.declared?),
    })
}

/// A server-side apply removes what only Helm owns and no longer declares. An empty map is declared.
fn is_pruned(body: &Value, difference: &Difference, owners: &Ownership<'_>) -> bool {
    let steps = &difference.path.0;
    (difference.undeclared_from.unwrap_or(steps.len())..=steps.len()).any(|depth| {
        let place = &steps[..depth];
        let is_map_around =
            depth < steps.len() && value_at(body, place).is_some_and(Value::is_object);
        let (of_place, _) = owners.of(&Path(place.to_vec()), difference.atomic_from);
        !is_map_around && !of_place.is_empty() && of_place.into_iter().all(is_helms)
    })
}

fn is_helms(owner: &FieldOwner<'_>) -> bool {
    is_helm(&owner.entry.manager) && owner.entry.subresource.is_empty()
}
