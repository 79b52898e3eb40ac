//! Gives back to their authors the differences that a repair or an upgrade rewrote without changing them.
//!
//! Writing any part of an atomic list, or creating an object anew, makes the writer the owner of
//! all of it. A canary's weights or a held hotfix would then look like Helm's own work.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::field_set::{FieldSet, subtract, unite, with_fields};
use super::json_patch::Patch;
use crate::object::Identity;
use crate::object::live::{LiveObject, ManagedFieldsEntry};
use crate::object::manager::{OUR_MANAGER, is_helm};
use crate::object::ownership::ItemFinder;
use crate::object::path::{Path, Step};

/// Who owned some fields of an object before an upgrade carried them. It is part of a stored format.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Authors {
    pub object: Identity,
    #[serde(rename = "managedFields")]
    entries: Vec<ManagedFieldsEntry>,
}

impl Authors {
    pub fn of(object: &Identity, live: &LiveObject, paths: &[Path]) -> Self {
        Self {
            object: object.clone(),
            entries: owners_of(live, paths, is_carrier),
        }
    }

    pub fn none(object: &Identity) -> Self {
        Self {
            object: object.clone(),
            entries: Vec::new(),
        }
    }

    /// The `managedFields` in which they own those fields again. `None` if they do already.
    pub fn restored_in(&self, live: &LiveObject) -> Option<Vec<ManagedFieldsEntry>> {
        give_back(&self.entries, live, is_carrier)
    }
}

fn is_carrier(manager: &str) -> bool {
    is_helm(manager) || manager == OUR_MANAGER
}

/// The patch after which the `staying` paths of `before` have their owners again in `after`, which
/// `writer` wrote. `None` if they have not lost them.
pub fn plan(
    before: &LiveObject,
    staying: &[Path],
    after: &LiveObject,
    writer: &str,
) -> Option<Patch> {
    let is_writer = |manager: &str| manager == writer;
    let entries = give_back(&owners_of(before, staying, is_writer), after, is_writer)?;
    Some(Patch::of_managed_fields(after, &entries))
}

/// The entries that own something at the `paths`, cut down to that. Those of the writer are left out.
fn owners_of(
    live: &LiveObject,
    paths: &[Path],
    is_writer: impl Fn(&str) -> bool,
) -> Vec<ManagedFieldsEntry> {
    let cut_down = |author: &ManagedFieldsEntry| {
        let (all, mut owned) = (author.field_set(), FieldSet::new());
        if all.is_empty() {
            return None;
        }
        for path in paths {
            unite(
                &mut owned,
                &along(&all, &live.body, &path.0).unwrap_or_default(),
            );
        }
        (!owned.is_empty()).then(|| with_fields(author, &owned))
    };
    let others = live
        .managed
        .iter()
        .filter(|entry| !is_writer(&entry.manager));
    others.filter_map(cut_down).collect()
}

/// Moves to the `authors` those of their fields that the writer owns in `live`. A field that
/// somebody else has written since stays theirs.
fn give_back(
    authors: &[ManagedFieldsEntry],
    live: &LiveObject,
    is_writer: impl Fn(&str) -> bool,
) -> Option<Vec<ManagedFieldsEntry>> {
    let mut entries: Vec<_> = live
        .managed
        .iter()
        .map(|entry| (entry, entry.field_set()))
        .collect();
    let mut has_changed = false;
    for author in authors {
        let (mut taken, mut not_taken) = (author.field_set(), author.field_set());
        let mut was_taken = false;
        for (_, fields) in entries
            .iter_mut()
            .filter(|(entry, _)| is_writer(&entry.manager))
        {
            subtract(&mut not_taken, fields);
            was_taken |= subtract(fields, &taken);
        }
        subtract(&mut taken, &not_taken);
        if was_taken {
            has_changed = true;
            match entries
                .iter_mut()
                .find(|(entry, _)| is_same_writer(entry, author))
            {
                Some((_, fields)) => unite(fields, &taken),
                None => entries.push((author, taken)),
            }
        }
    }
    let entries = entries.iter().filter(|(_, fields)| !fields.is_empty());
    has_changed.then(|| {
        entries
            .map(|(entry, fields)| with_fields(entry, fields))
            .collect()
    })
}

/// The next of the two patches after which no entry of `writer` is later than `time`, or `None`.
///
/// The server ignores a write that changes only those times. So the first patch adds an entry too,
/// which owns no real field, and the second takes that out again.
/// <https://github.com/kubernetes/apiserver/blob/v0.34.0/pkg/endpoints/handlers/fieldmanager/equality.go>
pub fn backdate(live: &LiveObject, writer: &str, time: &str) -> Option<Patch> {
    const MARKER: &str = "helm-drift-backdating";
    let mut entries = live.managed.clone();
    entries.retain(|entry| entry.manager != MARKER);
    let mut late = None;
    for entry in &mut entries {
        if entry.manager == writer && entry.time.as_deref() > Some(time) {
            entry.time = Some(time.to_owned());
            late = Some(entry.clone());
        }
    }
    if entries.len() == live.managed.len() {
        entries.push(ManagedFieldsEntry {
            manager: MARKER.to_owned(),
            fields: RawValue::from_string(format!(r#"{{"f:{MARKER}":{{}}}}"#)).ok(),
            ..late?
        });
    }
    Some(Patch::of_managed_fields(live, &entries))
}

fn is_same_writer(a: &ManagedFieldsEntry, b: &ManagedFieldsEntry) -> bool {
    (&a.manager, &a.operation, &a.subresource) == (&b.manager, &b.operation, &b.subresource)
}

/// The part of `set` that leads to the value at `steps`, or to the atomic list or map around it.
fn along(set: &FieldSet, live: &Value, steps: &[Step]) -> Option<FieldSet> {
    let (Some((step, rest)), false) = (steps.split_first(), set.is_empty()) else {
        return Some(set.clone());
    };
    let key = match step {
        Step::Field(name) => format!("f:{name}"),
        Step::Item(item) => {
            let (index, mut finder) = (item.live?, ItemFinder::new(live));
            set.keys()
                .find(|key| finder.find(key).contains(&index))?
                .clone()
        }
    };
    let below = along(set.get(&key)?.as_object()?, step.in_live(live), rest)?;
    Some(FieldSet::from_iter([(key, Value::Object(below))]))
}
