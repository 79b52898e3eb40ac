//! Returns field ownership to a Helm that uses server-side apply, after a repair.
//!
//! The server records a patch or a create as an `Update`. Helm's next `Apply` would conflict with
//! that entry, even under the same manager name. Moving the fields takes a separate request,
//! because the server would record the repair's own changes as an `Update` again. kubectl migrates
//! from client-side apply with the same kind of patch.
//! <https://github.com/kubernetes/client-go/blob/v0.34.0/util/csaupgrade/upgrade.go>

use serde_json::Value;

use super::field_set::{FieldSet, subtract, unite, with_fields};
use super::json_patch::Patch;
use crate::object::live::{LiveObject, ManagedFieldsEntry};
use crate::object::manager::{ManagerRoles, Role};
use crate::object::ownership::ItemFinder;

fn is_own(entry: &ManagedFieldsEntry, manager: &str) -> bool {
    entry.manager == manager && entry.subresource.is_empty()
}

/// Whether `manager` still has an `Update` entry, which a repair leaves until the handover.
pub fn is_pending(live: &LiveObject, manager: &str) -> bool {
    live.managed
        .iter()
        .any(|entry| is_own(entry, manager) && !entry.is_apply())
}

/// The patch that moves fields into the `Apply` entry of `manager`, or `None` if none need to move.
///
/// `applied` is the result of a dry run of Helm's apply, which shows what Helm should own. Fields
/// that the apply would change are excused differences, and keep their managers.
pub fn plan(
    live: &LiveObject,
    applied: Option<&LiveObject>,
    manager: &str,
    roles: ManagerRoles<'_>,
) -> Option<Patch> {
    let own_apply = |object: &'_ LiveObject| {
        object
            .managed
            .iter()
            .find(|entry| is_own(entry, manager) && entry.is_apply())
            .cloned()
    };
    let own_updates = || {
        live.managed
            .iter()
            .filter(|entry| is_own(entry, manager) && !entry.is_apply())
    };
    let model = applied.and_then(own_apply);
    let mut taken = FieldSet::new();
    match applied.zip(model.as_ref()) {
        Some((applied, model)) => taken = agreeing(&model.field_set(), &live.body, &applied.body),
        None => own_updates().for_each(|entry| unite(&mut taken, &entry.field_set())),
    }

    let current = own_apply(live);
    let mut owned = current
        .as_ref()
        .map(ManagedFieldsEntry::field_set)
        .unwrap_or_default();
    let mut has_changed = own_updates().next().is_some();
    let owned_before = owned.clone();
    unite(&mut owned, &taken);
    has_changed |= owned != owned_before;
    let template = current
        .or(model)
        .or_else(|| own_updates().next().cloned())?;
    // An older time would let the fields that move pass for what Helm wrote in its revision.
    let times = own_updates().map(|entry| entry.time.clone());
    let mut entries = vec![with_fields(
        &ManagedFieldsEntry {
            operation: "Apply".into(),
            time: times.max().flatten().max(template.time.clone()),
            ..template
        },
        &owned,
    )];

    for entry in live.managed.iter().filter(|entry| !is_own(entry, manager)) {
        let mut fields = entry.field_set();
        if entry.subresource != "status"
            && (roles.role(entry, live) == Role::Person || entry.is_of_unknown_origin())
        {
            has_changed |= subtract(&mut fields, &taken);
        }
        if !fields.is_empty() {
            entries.push(with_fields(entry, &fields));
        }
    }
    has_changed.then(|| Patch::of_managed_fields(live, &entries))
}

/// The fields of `set` that have the same value in `live` and `applied`.
fn agreeing(set: &FieldSet, live: &Value, applied: &Value) -> FieldSet {
    let mut finders = [ItemFinder::new(live), ItemFinder::new(applied)];
    let mut kept = FieldSet::new();
    for (key, below) in set {
        let mut find = |side: usize, parent| -> &Value {
            let parent: &Value = parent;
            match key.strip_prefix("f:") {
                Some(name) => &parent[name],
                None => finders[side]
                    .find(key)
                    .first()
                    .map_or(&Value::Null, |index| &parent[*index]),
            }
        };
        let (live, applied) = (find(0, live), find(1, applied));
        let Some(below) = below.as_object() else {
            continue;
        };
        if live == applied {
            kept.insert(key.clone(), Value::Object(below.clone()));
        } else if !live.is_null() {
            let below = agreeing(below, live, applied);
            kept.extend((!below.is_empty()).then(|| (key.clone(), Value::Object(below))));
        }
    }
    kept
}
