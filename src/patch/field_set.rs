//! Set operations on the `fieldsV1` trees of `managedFields`.

use serde_json::{Map, Value, json};

use crate::object::live::ManagedFieldsEntry;

pub type FieldSet = Map<String, Value>;

pub fn with_fields(entry: &ManagedFieldsEntry, fields: &FieldSet) -> ManagedFieldsEntry {
    ManagedFieldsEntry {
        fields: serde_json::value::to_raw_value(fields).ok(),
        ..entry.clone()
    }
}

pub fn unite(set: &mut FieldSet, more: &FieldSet) {
    for (key, added) in more {
        match (set.get_mut(key), added) {
            (Some(Value::Object(below)), Value::Object(added)) => {
                // In `fieldsV1`, a field that is owned and also has owned children needs a `.` key.
                if below.is_empty() != added.is_empty() {
                    below.insert(".".into(), json!({}));
                }
                unite(below, added);
            }
            _ => drop(set.insert(key.clone(), added.clone())),
        }
    }
}

/// Removes the fields of `taken` from `set`, and returns whether `set` changed.
pub fn subtract(set: &mut FieldSet, taken: &FieldSet) -> bool {
    let mut has_changed = false;
    set.retain(|key, below| {
        let (Value::Object(below), Some(Value::Object(taken))) = (below, taken.get(key)) else {
            return true;
        };
        has_changed |= below.is_empty() || subtract(below, taken);
        !below.is_empty()
    });
    has_changed
}
