//! The patches that Helm computes under client-side apply, and the fields that they reach.
//!
//! <https://github.com/helm/helm/blob/v3.19.0/pkg/kube/client.go>
//! <https://github.com/kubernetes/apimachinery/blob/v0.34.0/pkg/util/strategicpatch/patch.go>

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use crate::compare::Difference;
use crate::object::path::Step;
use crate::object::schema::{Shape, Type};
use crate::object::{items, plain_text};

/// The types with the patch strategy `retainKeys`, which lose every field that is not declared.
const RETAIN_KEYS: &[&str] = &[
    "apps.v1.DeploymentStrategy",
    "core.v1.PodResourceClaim",
    "core.v1.Volume",
];
/// These items have a key for server-side apply, and no patch strategy.
const NOT_MERGED: &str = "core.v1.ResourceClaim";

type PatchBody = Map<String, Value>;

/// For a custom resource. It has only what the chart changes, whatever is live.
pub fn merge_patch(old: &Value, new: &Value) -> PatchBody {
    let mut patch = deletions(old, new);
    for (key, wanted) in members(new) {
        match old.get(key) {
            Some(before) if before == wanted => {}
            Some(before) if before.is_object() && wanted.is_object() => {
                patch.insert(key.clone(), merge_patch(before, wanted).into());
            }
            _ => drop(patch.insert(key.clone(), wanted.clone())),
        }
    }
    patch
}

/// For a built-in kind. It has all that `new` declares otherwise than it is live, and removes what
/// only `old` declares.
pub fn strategic_merge_patch(old: &Value, new: &Value, live: &Value, of: Type<'_>) -> PatchBody {
    let mut patch = deletions(old, new);
    for (key, wanted) in members(new) {
        let (before, member) = (&old[key], member_type(of, key));
        match (wanted, live.get(key)) {
            (Value::Object(_), Some(found @ Value::Object(_))) if !is_replaced(of, key) => {
                let inner = strategic_merge_patch(before, wanted, found, member);
                if !inner.is_empty() {
                    patch.insert(key.clone(), inner.into());
                }
            }
            (Value::Array(wanted), Some(Value::Array(found))) if key == "finalizers" => {
                patch.extend(finalizers_patch(items(before), wanted, found));
            }
            (Value::Array(wanted), Some(Value::Array(found)))
                if let Some(merge_key) = merge_key(member) =>
            {
                let lists = [items(before), wanted, found];
                patch.extend(list_patch(key, merge_key, lists, member.item()));
            }
            (_, found) if found == Some(wanted) => {}
            _ => drop(patch.insert(key.clone(), wanted.clone())),
        }
    }
    if of.name().is_some_and(|name| RETAIN_KEYS.contains(&name)) {
        let has_undeclared = members(live).any(|(key, _)| new.get(key).is_none());
        let declared = members(new).filter(|(_, value)| !value.is_null());
        let declared: Vec<_> = declared.map(|(key, _)| key).collect();
        if !declared.is_empty() && (has_undeclared || !patch.is_empty()) {
            patch.insert("$retainKeys".into(), json!(declared));
        }
    }
    patch
}

/// Whether the `patch` writes the place of a `difference` between the manifest and the live object.
/// `strategic` is the object's type, if the patch is a strategic merge patch.
pub fn reaches(patch: &Value, difference: &Difference, strategic: Option<Type<'_>>) -> bool {
    let (mut patch, mut of) = (patch, strategic);
    let mut steps = difference.path.0.iter().peekable();
    while let Some(step) = steps.next() {
        let Step::Field(name) = step else {
            // The patch has a list that is not merged, and so replaces it whole.
            return true;
        };
        let retained = patch.get("$retainKeys").map(items);
        if retained.is_some_and(|keys| keys.iter().all(|key| key != name)) {
            return true;
        }
        let is_ordered = patch.get(format!("$setElementOrder/{name}")).is_some();
        if is_ordered && difference.is_reordering() && steps.peek().is_none() {
            return true;
        }
        if name == "finalizers" && of.is_some() && difference.is_addition() {
            let removed = items(&patch["$deleteFromPrimitiveList/finalizers"]);
            return patch.get(name) == Some(&Value::Null)
                || removed
                    .iter()
                    .any(|one| difference.live.as_ref() == Some(one));
        }
        let Some(inner) = patch.get(name) else {
            return false;
        };
        if inner.is_null() || of.is_some_and(|of| is_replaced(of, name)) {
            return true;
        }
        (patch, of) = (inner, of.map(|of| member_type(of, name)));
        if let Some(merge_key) = of.and_then(merge_key)
            && let Some(Step::Item(item)) = steps.next()
        {
            let key = item.key.iter().find(|(name, _)| name == merge_key);
            let is_about_item =
                |one: &&Value| key.is_some_and(|(_, value)| plain_text(&one[merge_key]) == *value);
            match items(patch).iter().rfind(is_about_item) {
                None => return false,
                Some(one) if one["$patch"] == "delete" => return true,
                // Another item with the same key may be what the patch is about.
                Some(_) if item.declared.is_none() => return false,
                Some(one) => (patch, of) = (one, of.map(Type::item)),
            }
        }
    }
    true
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn member_type<'a>(of: Type<'a>, key: &str) -> Type<'a> {
    of.member(key).unwrap_or(of.with(&Shape::Any))
}

fn deletions(old: &Value, new: &Value) -> PatchBody {
    let dropped = members(old).filter(|(key, _)| new.get(key).is_none());
    dropped.map(|(key, _)| (key.clone(), Value::Null)).collect()
}

/// Whether this field has the patch strategy `replace`.
fn is_replaced(of: Type<'_>, key: &str) -> bool {
    of.name() == Some("policy.v1.PodDisruptionBudgetSpec") && key == "selector"
}

/// A strategic merge knows an item by one field, so two ports with one number are one to it.
fn merge_key(list: Type<'_>) -> Option<&str> {
    if list.item().name() == Some(NOT_MERGED) {
        return None;
    }
    list.keys().first().map(String::as_str)
}

/// The entries for a list that is merged by `merge_key`. `lists` are the old, the new and the live.
fn list_patch(name: &str, merge_key: &str, lists: [&[Value]; 3], item: Type<'_>) -> PatchBody {
    let [old, new, live] = lists;
    let key_of = |item: &Value| item[merge_key].to_string();
    // Kubernetes sorts each list by its key, which reverses the items that share one. The patch
    // that results from a repeated key often contradicts its own order, and is refused.
    let [mut olds, mut news, mut lives] = lists.map(|list| {
        let mut groups: HashMap<_, Vec<_>> = HashMap::new();
        for item in list {
            groups.entry(key_of(item)).or_default().push(item);
        }
        groups
    });
    let mut changes = Vec::new();
    for key in new.iter().map(key_of) {
        for wanted in news.remove(&key).into_iter().flatten().rev() {
            let [before, found] = [&mut olds, &mut lives].map(|groups| groups.get_mut(&key)?.pop());
            let Some(found) = found else {
                changes.push(wanted.clone());
                continue;
            };
            let mut inner =
                strategic_merge_patch(before.unwrap_or(&Value::Null), wanted, found, item);
            if !inner.is_empty() {
                inner.insert(merge_key.to_owned(), wanted[merge_key].clone());
                changes.push(inner.into());
            }
        }
    }
    let dropped = old.iter().filter(|item| {
        let unpaired = olds.remove(&key_of(item));
        unpaired.is_some_and(|unpaired| !unpaired.is_empty())
    });
    changes.extend(dropped.map(|item| json!({"$patch": "delete", merge_key: item[merge_key]})));

    let mut patch = PatchBody::new();
    let is_in_order = new.iter().map(key_of).eq(live.iter().map(key_of));
    if !new.is_empty() && (!changes.is_empty() || !is_in_order) {
        let order = new.iter().map(|item| json!({merge_key: item[merge_key]}));
        patch.insert(format!("$setElementOrder/{name}"), order.collect());
    }
    if !changes.is_empty() {
        patch.insert(name.to_owned(), changes.into());
    }
    patch
}

/// `finalizers` is the one list of plain values that is merged.
fn finalizers_patch(old: &[Value], new: &[Value], live: &[Value]) -> PatchBody {
    let only_in = |list: &[Value], other: &[Value]| -> Vec<_> {
        let other: HashSet<_> = other.iter().collect();
        list.iter()
            .filter(|one| !other.contains(one))
            .cloned()
            .collect()
    };
    let entries = [
        ("finalizers", only_in(new, live)),
        ("$deleteFromPrimitiveList/finalizers", only_in(old, new)),
    ];
    let entries = entries.into_iter().filter(|(_, list)| !list.is_empty());
    entries
        .map(|(key, list)| (key.to_owned(), list.into()))
        .collect()
}
