//! How two releases, or two revisions of one, differ in their chart, their values and their objects.

use std::collections::HashMap;
use std::sync::Arc;

use super::renaming::{Names, Renaming, is_image_key};
use super::side::{RevisionChoice, Side, SideAddress};
use crate::check::Session;
use crate::helm::Record;
use crate::model::{
    ChartChange, DesiredObject, DesiredState, Error, ManifestChange, ObjectPreview, Preview,
};
use crate::object::path::Path;
use crate::object::secrets::SecretValues;
use crate::rules::{Address, Named};
use crate::upgrade;

pub struct ReleaseComparison {
    /// The namespace of the first side's objects.
    pub namespace: String,
    /// As a preview of going from the first side to the second.
    pub differences: Preview,
    /// The secret values of both sides.
    pub secrets: SecretValues,
}

/// Leaves out what the `hidden` addresses name. An error comes with the number of its side.
pub async fn compare(
    sessions: [&Session<'_>; 2],
    addresses: &[SideAddress; 2],
    hidden: &[Address],
) -> Result<ReleaseComparison, (usize, Error)> {
    // A hook that has run is gone, and so no part of what runs.
    let has_hooks = addresses
        .iter()
        .all(|address| address.revision != RevisionChoice::Running);
    let load = async |number: usize| {
        let loading = Box::pin(Side::load(sessions[number], &addresses[number]));
        let mut side = loading.await.map_err(|error| (number, error))?;
        if has_hooks {
            side.add_hooks(sessions[number]).await;
        }
        Ok(side)
    };
    let (one, other) = futures_util::join!(load(0), load(1));
    Ok(between(&one?, &other?, hidden))
}

fn between(one: &Side, other: &Side, hidden: &[Address]) -> ReleaseComparison {
    let renaming = Renaming::new(&names(one), &names(other));
    let mut secrets = one.secrets.clone();
    secrets.extend(other.secrets.clone());
    let [old, new] = aligned_objects(one, other, &renaming, &mut secrets);
    let objects = object_changes(&old, &new, other, hidden);
    let mut values = upgrade::value_changes(Some(&one.revision), &other.revision, &secrets);
    values.retain(|change| match (&change.before, change.after.clone()) {
        (Some(before), Some(mut after)) if !is_about_image(&change.key) => {
            renaming.align(before, &mut after);
            *before != after
        }
        _ => true,
    });
    // As in `diff`, values whose every effect is hidden are no difference.
    if !hidden.is_empty()
        && objects.is_empty()
        && !object_changes(&old, &new, other, &[]).is_empty()
    {
        values.clear();
    }
    let records = [&one.revision.record, &other.revision.record];
    ReleaseComparison {
        namespace: names(one).namespace.to_owned(),
        differences: Preview {
            charts: records.map(Record::chart),
            app_versions: records.map(Record::app_version),
            values,
            objects,
            ..Preview::default()
        },
        secrets,
    }
}

/// Such as `workerImage` or `image.tag`, and unlike `image.pullSecrets`.
fn is_about_image(key: &Path) -> bool {
    let mut names = key.fields().rev();
    let name = names.find(|name| !["tag", "repository", "name"].contains(name));
    name.is_some_and(is_image_key)
}

fn names(Side { revision, .. }: &Side) -> Names<'_> {
    let release = revision.desired.release.as_ref();
    Names {
        release: &revision.record.name,
        namespace: release.map_or("", |release| &release.namespace),
        chart: revision.record.chart_name(),
    }
}

/// An object that both sides have goes by its name on the first.
fn aligned_objects(
    one: &Side,
    other: &Side,
    renaming: &Renaming,
    secrets: &mut SecretValues,
) -> [DesiredState; 2] {
    let [keys, other_keys] = [one, other].map(|side| {
        let key = |object: &Arc<DesiredObject>| {
            let (group, kind, namespace, name) = object.id().key();
            [group, kind, namespace.unwrap_or_default(), name].join(" ")
        };
        side.objects.iter().map(key).collect::<Vec<_>>()
    });
    let [old, mut new] = [one, other].map(|side| DesiredState {
        objects: side.objects.clone(),
        ..DesiredState::default()
    });
    for (object, pair) in new
        .objects
        .iter_mut()
        .zip(renaming.pair(&keys, &other_keys))
    {
        let Some(counterpart) = pair.map(|position| &old.objects[position].declared) else {
            continue;
        };
        let declared = &mut Arc::make_mut(object).declared;
        declared.id.name.clone_from(&counterpart.id.name);
        declared.id.namespace.clone_from(&counterpart.id.namespace);
        renaming.align_object(&counterpart.body, &mut declared.body);
        // Which variables are secret is known by the name of their object.
        secrets.add_object(&declared.id, &declared.body);
    }
    [old, new]
}

/// `new` has the objects of `other`, in their order. An address may use the name on either side.
fn object_changes(
    old: &DesiredState,
    new: &DesiredState,
    other: &Side,
    hidden: &[Address],
) -> Vec<ObjectPreview> {
    let (old_objects, new_objects) = (old.by_key(), new.by_key());
    let renamed = new.objects.iter().map(|object| object.id().key());
    let originals: HashMap<_, _> = renamed.zip(&other.objects).collect();
    let describe = |mut change: ChartChange| {
        let key = change.id.key();
        let (before, after) = (old_objects.get(&key), new_objects.get(&key));
        let (before, after) = (&before.or(after)?.declared, &after.or(before)?.declared);
        let named =
            Named::by(hidden, before).or_else(|| Named::by(hidden, &originals.get(&key)?.declared));
        let mut body = None;
        if let ManifestChange::Changed(differences) = &mut change.change {
            if let Some(named) = named {
                differences.retain(|each| !named.includes(each, &before.body, &after.body));
            }
            if differences.is_empty() {
                return None;
            }
        } else if named.is_some_and(|named| named.includes_absence()) {
            return None;
        } else {
            body = Some(before.body.clone());
        }
        Some(ObjectPreview {
            change,
            body,
            is_kept: false,
            random: Vec::new(),
            kept_fields: Vec::new(),
            refusal: None,
        })
    };
    let changes = upgrade::chart_changes(Some(old), new).into_iter();
    changes.filter_map(describe).collect()
}
