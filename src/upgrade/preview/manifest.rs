//! How two manifests differ, with whole bodies and with what is random. No I/O.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::compare::Difference;
use crate::model::{
    ChartChange, DesiredObject, DesiredState, ManifestChange, ObjectPreview, ObjectResult,
};
use crate::object::{Identity, RELEASE_NAME, RELEASE_NAMESPACE};
use crate::transition::HelmRequest;
use crate::upgrade::chart_diff;
use crate::upgrade::same::rendering;

/// Stands in a new object's body for what differs between two renderings.
const RANDOM: &str = "(random)";

/// `again` is a second rendering of `new`.
pub fn changes(
    old: Option<&DesiredState>,
    new: &DesiredState,
    again: Option<&DesiredState>,
) -> Vec<ObjectPreview> {
    let varying = again
        .map(|again| chart_diff::chart_changes(Some(new), again))
        .unwrap_or_default();
    let varying: HashMap<_, _> = varying
        .iter()
        .filter_map(|ChartChange { id, change }| match change {
            ManifestChange::Changed(differences) => Some((id, differences.as_slice())),
            _ => None,
        })
        .collect();
    let (old_objects, new_objects) = (
        old.map(DesiredState::by_key).unwrap_or_default(),
        new.by_key(),
    );
    let describe = |change: ChartChange| {
        let varying = varying.get(&change.id).copied().unwrap_or_default();
        let (mut body, mut random) = (None, Vec::new());
        match &change.change {
            ManifestChange::Added => {
                body = Some(shown(&new_objects[&change.id.key()].declared.body, varying));
            }
            ManifestChange::Removed => {
                body = Some(shown(&old_objects[&change.id.key()].declared.body, &[]));
            }
            ManifestChange::Changed(differences) => {
                let differences = differences
                    .iter()
                    .filter(|difference| is_random(difference, varying));
                random.extend(differences.map(|difference| difference.path.clone()));
            }
        }
        ObjectPreview {
            change,
            body,
            is_kept: false,
            random,
            kept_fields: Vec::new(),
            refusal: None,
        }
    };
    chart_diff::chart_changes(old, new)
        .into_iter()
        .map(describe)
        .collect()
}

/// Gives the hooks of `other` the identities of those of `new` whose names are random, so that
/// each is one change, and not one hook that goes and one that comes.
pub fn match_random_names(
    other: &mut DesiredState,
    new: &DesiredState,
    is_random: impl Fn(&Identity) -> bool,
) {
    let declared = new.by_key();
    for id in new
        .objects
        .iter()
        .map(|hook| hook.id())
        .filter(|id| is_random(id))
    {
        let shared = |hook: &DesiredObject| {
            hook.id()
                .name
                .chars()
                .zip(id.name.chars())
                .take_while(|(a, b)| a == b)
                .count()
        };
        let unmatched = other
            .objects
            .iter_mut()
            .filter(|hook| hook.id().kind == id.kind && !declared.contains_key(&hook.id().key()));
        if let Some(hook) = unmatched
            .max_by_key(|hook| shared(hook))
            .filter(|hook| 2 * shared(hook) >= id.name.len())
        {
            Arc::make_mut(hook).declared.id = id.clone();
        }
    }
}

/// A hook is made anew each time anyway, so that is no change worth telling.
pub fn has_only_another_random_name(hook: &ObjectPreview) -> bool {
    matches!(&hook.change.change, ManifestChange::Changed(differences) if differences.len() == 1)
        && hook
            .random
            .iter()
            .any(|path| path.is(&["metadata", "name"]))
}

/// Marks the objects that leave the manifest and stay in the cluster.
pub fn mark_kept(changes: &mut [ObjectPreview], checked: &[ObjectResult]) {
    for removed in changes
        .iter_mut()
        .filter(|object| matches!(object.change.change, ManifestChange::Removed))
    {
        let object = checked
            .iter()
            .find(|object| *object.id() == removed.change.id);
        let live = object.and_then(|object| object.status.live());
        removed.is_kept = HelmRequest::to_drop(live.map(|live| &live.body)) == HelmRequest::Keep;
    }
}

/// Whether chance alone explains a `change`. One random line must not hide the other lines of a text.
fn is_random(change: &Difference, varying: &[Difference]) -> bool {
    let place = change.path.without_positions();
    let Some(other) = varying
        .iter()
        .find(|other| other.path.without_positions() == place)
    else {
        return false;
    };
    let [old, new, again] = [&change.desired, &change.live, &other.live]
        .map(|side| rendering::lines(side.as_ref().and_then(Value::as_str).unwrap_or_default()));
    let is_explained = |((old, new), again): ((&String, &String), &String)| {
        old == new || (new != again && has_steady_ends(old, new, again))
    };
    old.len() == new.len() && old.iter().zip(&new).zip(&again).all(is_explained)
}

/// Whether `old` has the words with which both renderings begin and end.
fn has_steady_ends(old: &str, new: &str, again: &str) -> bool {
    // A random word may be base64, and may share some characters by chance.
    let is_separator = |c: char| !c.is_alphanumeric() && c != '+' && c != '/';
    let [old, new, again] =
        [old, new, again].map(|line| line.split(is_separator).collect::<Vec<_>>());
    let shared = |one: &[&str], other: &[&str]| {
        let start = one.iter().zip(other).take_while(|(a, b)| a == b).count();
        let end = one
            .iter()
            .rev()
            .zip(other.iter().rev())
            .take_while(|(a, b)| a == b)
            .count();
        (start, end)
    };
    let ((start, end), (steady_start, steady_end)) = (shared(&old, &new), shared(&new, &again));
    start >= steady_start && end >= steady_end
}

/// The body without the annotations that Helm gives every object.
fn shown(body: &Value, varying: &[Difference]) -> Value {
    let mut body = body.clone();
    for difference in varying {
        let value = body.pointer_mut(&difference.path.pointer());
        let is_one_line = |value: &&mut Value| {
            value
                .as_str()
                .is_none_or(|text| rendering::lines(text.trim_end()).len() == 1)
        };
        if let Some(value) = value.filter(is_one_line) {
            *value = RANDOM.into();
        }
    }
    if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut)
        && let Some(annotations) = metadata
            .get_mut("annotations")
            .and_then(Value::as_object_mut)
    {
        annotations.retain(|key, _| key != RELEASE_NAME && key != RELEASE_NAMESPACE);
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
    body
}
