//! Pairs the objects of two revisions, and gives each its transition.

use std::collections::HashMap;

use serde_json::Value;

use crate::check::Revision;
use crate::helm::{Driver, HelmFlags};
use crate::manifest;
use crate::model::{DesiredObject, ObjectResult};
use crate::object::{Declared, Identity};
use crate::transition::{
    ApplyMethod, EditedField, HelmRequest, NextDeclaration, Settings, Transition,
};
use crate::upgrade::observed::{Observed, Rendered};

pub fn apply_method(observed: &Observed, flags: &HelmFlags) -> ApplyMethod {
    if flags.replaces_objects() {
        ApplyMethod::Replace
    } else if observed
        .new_revision()
        .is_some_and(|new| new.desired.is_server_side)
    {
        ApplyMethod::ServerSide
    } else {
        ApplyMethod::ClientSide
    }
}

/// One for each object of the old manifest, of the new one, and of the hooks that last or run.
pub fn with_helm(observed: &Observed, rendered: &Rendered, settings: Settings) -> Vec<Transition> {
    let old_bodies = observed.old().map(as_helm_reads).unwrap_or_default();
    let new_bodies = as_helm_reads(&rendered.revision);
    let mut found: HashMap<_, _> = observed
        .objects()
        .iter()
        .chain(&rendered.existing)
        .map(|object| (object.id().key(), object))
        .collect();
    let old_objects = observed.old_objects();
    let failed = observed
        .base()
        .map(|base| base.failed.by_key())
        .unwrap_or_default();
    let transition_of = |found: &ObjectResult, target: NextDeclaration<'_>, settings| {
        let failed = failed.get(&found.id().key()).map(|object| &object.declared);
        let mut transition = Transition::of(found, target, failed, settings);
        transition.is_restored_afterwards |= would_leak_into_record(found.id(), observed);
        transition
    };
    let mut transitions = Vec::new();
    for object in &rendered.revision.desired.objects {
        let new = body_of(&new_bodies, object);
        let old = old_objects
            .get(&object.id().key())
            .filter(|old| !old.is_hook());
        let old = old.map_or(new, |old| body_of(&old_bodies, old));
        transitions.push(match found.remove(&object.id().key()) {
            Some(found) => transition_of(
                found,
                NextDeclaration::Manifest { object, old, new },
                settings,
            ),
            None => Transition::of_new(object, HelmRequest::to_create(settings.method, new)),
        });
    }
    for hook in &rendered.hooks {
        // Helm deletes what the manifest drops, even if a hook has just made it anew.
        let was_in_manifest = old_objects
            .get(&hook.id().key())
            .is_some_and(|old| !old.is_hook());
        let existing = if was_in_manifest {
            None
        } else {
            found.remove(&hook.id().key())
        };
        transitions.push(match existing {
            Some(found) => transition_of(found, NextDeclaration::Hook(hook), settings),
            None => Transition::of_new(hook, HelmRequest::RunHook(hook.declared.body.clone())),
        });
    }
    let left = observed
        .objects()
        .iter()
        .filter(|object| found.contains_key(&object.id().key()));
    transitions.extend(left.map(|object| {
        let is_hook_now = rendered.revision.record.has_hook(object.id());
        if !object.desired.is_hook() {
            return Transition {
                becomes_hook: is_hook_now,
                ..transition_of(object, NextDeclaration::Dropped, settings)
            };
        }
        let repairs = settings.repairs && is_hook_now;
        transition_of(
            object,
            NextDeclaration::Untouched,
            Settings {
                repairs,
                ..settings
            },
        )
    }));
    transitions
}

/// Helm stores what it is given. More people may be able to read that record than a Secret.
fn would_leak_into_record(id: &Identity, observed: &Observed) -> bool {
    let namespace = observed.base().map(|base| &base.newest.namespace);
    id.is_secret() && (observed.driver == Driver::ConfigMap || id.namespace.as_ref() != namespace)
}

/// For a run in which Helm takes no part.
pub fn without_helm(objects: &[ObjectResult], settings: Settings) -> Vec<Transition> {
    let notable = objects.iter().filter(|object| object.is_notable());
    notable
        .map(|object| Transition::of(object, NextDeclaration::Untouched, None, settings))
        .collect()
}

fn body_of<'a>(bodies: &'a HashMap<Identity, Value>, object: &'a DesiredObject) -> &'a Value {
    bodies.get(object.id()).unwrap_or(&object.declared.body)
}

/// The objects that Helm reads otherwise than they are compared: a Secret with `stringData`, and
/// one whose record has carried values.
pub fn as_helm_reads(revision: &Revision) -> HashMap<Identity, Value> {
    let (record, desired) = (&revision.record, &revision.desired);
    let text = record.applied_manifest.as_ref().unwrap_or(&record.manifest);
    let (Some(release), true) = (
        &desired.release,
        record.applied_manifest.is_some() || text.contains("stringData"),
    ) else {
        return HashMap::new();
    };
    let known = desired.by_key();
    let complete = |mut object: Declared| {
        let mut cluster_scoped = object.id.clone();
        cluster_scoped.namespace = None;
        object.set_default_namespace(
            !known.contains_key(&cluster_scoped.key()),
            &release.namespace,
        );
        object.add_helm_metadata(&release.name, &release.namespace);
        (object.id, object.body)
    };
    manifest::parse(text)
        .unwrap_or_default()
        .into_iter()
        .map(complete)
        .collect()
}

/// The transitions that lose a value which exists nowhere else: a Secret's value that no revision
/// holds, or an excused value for which the chart leaves no place, or that is put back only after Helm.
pub fn losses<'a>(observed: &Observed, transitions: &'a [Transition]) -> Vec<&'a Transition> {
    let secrets = observed
        .old()
        .into_iter()
        .flat_map(|old| old.desired.secrets());
    let mut stored = HashMap::new();
    for secret in secrets {
        stored.entry(&secret.id).or_insert(&secret.body);
    }
    let losing = transitions.iter().filter(|transition| {
        transition.fields.iter().any(EditedField::is_missed)
            || transition.has_values_to_restore()
            || transition.loses_secret_value(stored.get(&transition.id).unwrap_or(&&Value::Null))
    });
    losing.collect()
}
