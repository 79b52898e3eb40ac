//! What matters most in a preview, in a few lines with which each format opens.

use std::collections::BTreeSet;

use crate::model::{Action, ReleaseAction};
use crate::object::text::count;
use crate::report::view::types::{
    BeforeAndAfter, ChangeType, ChartChange, Fate, Hook, Object, ObjectRef, Release,
};

/// Further objects are only counted.
const MAX_NAMED: usize = 12;
/// An event with this many hooks names only those that run something.
const MANY_HOOKS: usize = 4;
/// Deleting one of these deletes data, so they are named first.
const KINDS_WITH_DATA: &[&str] = &[
    "CustomResourceDefinition",
    "Namespace",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Secret",
    "StatefulSet",
];

/// Pairs of a label and a text, the gravest first. Empty unless the release has a preview.
pub fn facts(release: &Release) -> Vec<(&'static str, String)> {
    if release.action == Some(ReleaseAction::Uninstalled) {
        return vec![("To delete", "the whole release".to_owned())];
    }
    let Some(preview) = &release.preview else {
        return Vec::new();
    };
    let moved = |BeforeAndAfter { before, after }: &BeforeAndAfter| match (before, after) {
        (Some(before), Some(after)) if before != after => format!("{before} → {after}"),
        (None, Some(after)) => after.clone(),
        _ => String::new(),
    };
    let declared = |test: fn(&ChartChange) -> bool| {
        let objects = release.chart_changes.iter().filter(|object| test(object));
        titles(release, objects.map(|object| &object.id))
    };
    let live = |test: fn(&Object) -> bool| {
        let objects = release.objects.iter().filter(|object| test(object));
        titles(release, objects.map(|object| &object.id))
    };
    let all = release.chart_changes.iter().chain(&preview.hook_changes);
    let refused = all.filter(|object| object.refusal.is_some());
    let edited = release.objects.iter().filter(|object| loses_edit(object));
    let excused = preview.overwritten.iter().map(|object| &object.id);
    let losing: BTreeSet<_> = edited.map(|object| &object.id).chain(excused).collect();
    let hidden = match release.hidden_changes {
        0 => String::new(),
        number => format!("{}, by --hide", count(number, "change")),
    };
    let mut facts = vec![
        ("Refused", titles(release, refused.map(|object| &object.id))),
        (
            "Blocked",
            live(|object| matches!(object.action, Some(Action::Blocked | Action::Failed))),
        ),
        ("To delete", declared(is_deleted)),
        (
            "To recreate",
            live(|object| object.action == Some(Action::Recreated)),
        ),
        ("Edits to lose", titles(release, losing.into_iter())),
        ("Pods to roll", titles(release, preview.rollouts.iter())),
        ("Hooks to run", listed_hooks(&preview.hooks)),
        ("Chart", moved(&preview.chart)),
        ("App version", moved(&preview.app_version)),
        ("Hidden", hidden),
    ];
    facts.retain(|(_, text)| !text.is_empty());
    facts
}

/// Such as "2 to add, 1 to change, 0 to delete, 1 drifted". `None` unless the release has a preview.
pub fn counts(release: &Release) -> Option<String> {
    release.preview.as_ref()?;
    let objects = || release.chart_changes.iter();
    let [added, changed] = [ChangeType::Added, ChangeType::Changed].map(|what| {
        objects()
            .filter(|object| object.r#type == what && !object.is_only_refused())
            .count()
    });
    let deleted = objects().filter(|object| is_deleted(object)).count();
    let drifted = release
        .objects
        .iter()
        .filter(|object| object.is_drifted())
        .count();
    Some(format!(
        "{added} to add, {changed} to change, {deleted} to delete, {drifted} drifted"
    ))
}

fn is_deleted(object: &ChartChange) -> bool {
    object.r#type == ChangeType::Removed && !object.kept
}

fn loses_edit(object: &Object) -> bool {
    let mut fates = object.changes.iter().filter_map(|change| change.fate);
    fates.any(|fate| ![Fate::Agreed, Fate::Kept].contains(&fate))
}

fn titles<'a>(release: &Release, objects: impl Iterator<Item = &'a ObjectRef>) -> String {
    let mut objects: Vec<_> = objects.collect();
    if objects.len() > MAX_NAMED {
        objects.sort_by_key(|id| !KINDS_WITH_DATA.contains(&id.kind.as_str()));
    }
    let named = objects.iter().take(MAX_NAMED).map(|id| id.title(release));
    let more =
        (objects.len() > MAX_NAMED).then(|| format!("and {} more", objects.len() - MAX_NAMED));
    named.chain(more).collect::<Vec<_>>().join(", ")
}

/// By event. Those that run nothing, such as a Job's account, are only counted.
fn listed_hooks(hooks: &[Hook]) -> String {
    let of_event = |hooks: &[Hook]| {
        let is_named =
            |hook: &&Hook| hooks.len() < MANY_HOOKS || ["Job", "Pod"].contains(&hook.kind.as_str());
        let chosen = hooks.iter().filter(is_named);
        let mut names: Vec<_> = chosen
            .map(|hook| format!("{}/{}", hook.kind, hook.name))
            .collect();
        match hooks.len() - names.len() {
            0 => {}
            all if names.is_empty() => names.push(count(all, "object")),
            others => names.push(count(others, "other object")),
        }
        format!("{} ({})", names.join(", "), hooks[0].event)
    };
    let events = hooks.chunk_by(|a, b| a.event == b.event);
    events.map(of_event).collect::<Vec<_>>().join("; ")
}
