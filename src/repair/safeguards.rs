//! What a repair never does unasked. No I/O.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde_json::{Value, json};

use crate::compare::Difference;
use crate::model::{
    Action, Code, Comparison, Decision, Error, ObjectResult, ObjectStatus, Warning,
};
use crate::object::live::LiveObject;
use crate::object::manager::{Role, is_helm};
use crate::object::references::refers_to;
use crate::object::schema::builtin;
use crate::object::{Declared, HOLD, Identity, is_kept, is_zero, items};
use crate::rules::Recreation;
use crate::verdict::{Finding, Protection};

/// Deleting these may delete data.
const DATA_KINDS: &[&str] = &[
    "PersistentVolumeClaim",
    "PersistentVolume",
    "CustomResourceDefinition",
];

/// The control plane removes these by itself. Any other could block the deletion for good.
/// <https://kubernetes.io/docs/concepts/overview/working-with-objects/finalizers/>
const CONTROL_PLANE_FINALIZERS: &[&str] = &[
    "kubernetes.io/pvc-protection",
    "kubernetes.io/pv-protection",
    "service.kubernetes.io/load-balancer-cleanup",
    "batch.kubernetes.io/job-tracking",
];

pub fn held(reason: &str) -> Error {
    Error::new(Code::Held, format!("it is held: {reason}")).with_hint(format_args!(
        "remove the annotation {HOLD} to let it be repaired"
    ))
}

/// What to say of an object that has held drift.
pub fn hold_error(status: &ObjectStatus) -> Option<Error> {
    let findings = status.findings();
    let mut of_fields = findings.filter(|finding| finding.hold().is_some());
    status
        .whole_hold()
        .map(held)
        .or_else(|| of_fields.next()?.protection.as_ref().map(protected))
}

pub fn protected(protection: &Protection) -> Error {
    match protection {
        Protection::Held(hold) => {
            let end = hold.until().map(|until| format!(" until {until}")).unwrap_or_default();
            Error::new(Code::Held, format!("a field is held{end}: {}", hold.reason))
                .with_hint("`unhold` lets it be repaired")
        }
        Protection::Accepted => Error::new(
            Code::Accepted,
            "an accepted item has changed, and a repair would remove all of it",
        )
        .with_hint("undo the change or `accept` it; `unaccept` lets the item be removed"),
        Protection::Disputed => Error::new(
            Code::Disputed,
            "the failed revision and the last deployed one do not declare the same",
        )
        .with_hint("upgrade or roll back first"),
        Protection::NarrowsCrd => Error::new(
            Code::NarrowsCrd,
            "the live CRD has a version or a field that the chart's lacks, and its objects may use that",
        )
        .with_hint("upgrade to a chart that has it, or accept spec.versions with a rule"),
    }
}

pub fn released(volume: &str) -> Error {
    Error::new(
        Code::ReleasedVolume,
        format!(
            "its data is in the released PersistentVolume {volume}, which a new claim would not get"
        ),
    )
    .with_hint("remove spec.claimRef.uid from the volume to bind it again, or delete the volume")
}

/// A reference without a `uid` only reserves the volume, and a new claim does get it.
pub fn was_bound_to(volume: &Value, claim: &Identity) -> bool {
    let reference = &volume["spec"]["claimRef"];
    reference["name"] == claim.name.as_str()
        && reference["namespace"].as_str() == claim.namespace.as_deref()
        && !is_zero(&reference["uid"])
}

/// A warning for each controller whose write is among the `reverted`, since it may write again.
pub fn overruled_controllers(id: &Identity, reverted: &[&Finding]) -> Vec<Warning> {
    let mut by_manager: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for finding in reverted
        .iter()
        .filter(|finding| finding.role == Some(Role::Controller))
        // Helm has that role in what no release owns, such as the CRDs of a chart's `crds/`.
        .filter(|finding| !finding.by.as_deref().is_some_and(is_helm))
    {
        let paths = by_manager
            .entry(finding.by.as_deref().unwrap_or_default())
            .or_default();
        paths.push(finding.difference.path.to_string());
    }
    let warning = |(manager, paths): (&str, Vec<String>)| {
        let rule = format!(
            "{{kind: {}, name: {}, managers: {}, paths: {}}}",
            id.kind,
            json!(globset::escape(&id.name)),
            json!([globset::escape(manager)]),
            json!(paths)
        );
        let text = format!(
            "the repair of {id} overwrites what {manager} wrote, which looks like a controller; if that is its job, give --changed people, or put this under `ignore` in a rules file: {rule}"
        );
        Warning::from(text)
    };
    by_manager.into_iter().map(warning).collect()
}

/// Fails if `--prune` spares the extra object, as it does all that `--recreate` spares.
pub fn check_pruning(
    declared: &Declared,
    live: &LiveObject,
    prunes_secrets: bool,
) -> Result<(), Error> {
    let has_keys = declared.id.is_secret() && !is_zero(&live.body["data"]);
    let why = if declared.id.is("", "Namespace") {
        "all that is in it would be deleted too".to_owned()
    } else if let Some(why) = why_protected(declared, live) {
        why.to_owned()
    } else if has_keys && !prunes_secrets {
        "its keys may exist nowhere else, unless --prune-secrets is given".to_owned()
    } else if let Some(name) = foreign_finalizer(live) {
        format!("the finalizer {name} could hold up its deletion")
    } else {
        return Ok(());
    };
    Err(not_pruned(why))
}

pub fn not_pruned(why: impl Display) -> Error {
    Error::new(Code::Spared, format!("it is not pruned because {why}"))
        .with_hint("delete it by hand, or accept it with a rule")
}

/// Whether a declared object, as the repair leaves it, names the `extra` one.
pub fn uses(user: &ObjectResult, extra: &Identity) -> bool {
    let (declared, outcome) = (&user.desired.declared, &user.outcome);
    // A reference that is held, excused or left for later is only in the live object.
    let is_used_live = user.status.comparison().is_some_and(|comparison| {
        let is_reverted = |difference: &Difference| {
            outcome.action == Some(Action::Recreated)
                || outcome.decision_on(&difference.path) == Some(Decision::Reverted)
        };
        refers_to(&comparison.live.body, extra)
            && refers_to(&comparison.reverted(declared, is_reverted), extra)
    });
    is_used_live || refers_to(&declared.body, extra)
}

pub fn may_be_in_use() -> Error {
    let message =
        "it is not pruned while a declared object is blocked or unknown, since that may use it";
    Error::new(Code::Spared, message)
        .with_hint("settle that first, or name this object with --only")
}

fn foreign_finalizer(live: &LiveObject) -> Option<&str> {
    let mut finalizers = live.finalizers().into_iter();
    finalizers.find(|name| !CONTROL_PLANE_FINALIZERS.contains(name))
}

/// The server's `refusal` to change an object, and `why` it is not recreated either.
pub fn spared(refusal: impl Display, why: impl Display) -> Error {
    Error::new(Code::Spared, refusal.to_string())
        .with_hint(format_args!("it is not recreated because {why}"))
}

/// Why a difference that is drift must stay.
pub fn withheld(id: &Identity, difference: &Difference, prunes_secrets: bool) -> Option<Error> {
    if difference.path.starts_with(&["metadata", "finalizers"]) && difference.live.is_some() {
        return Some(
            Error::new(
                Code::Finalizer,
                "a finalizer was added, and finalizers are never stripped",
            )
            .with_hint("remove it by hand"),
        );
    }
    let is_added_key =
        id.is_secret() && difference.is_addition() && difference.path.starts_with(&["data"]);
    (is_added_key && !prunes_secrets).then(|| {
        Error::new(
            Code::SecretKeys,
            "a key was added to the Secret, and may exist nowhere else",
        )
        .with_hint("--prune-secrets removes it")
    })
}

/// Fails if the object has not opted in to deletion, or if its deletion might never end.
pub fn check_deletion(
    declared: &Declared,
    live: &LiveObject,
    recreation: Recreation,
    refusal: &str,
) -> Result<(), Error> {
    const ANNOTATION: &str = "the annotation helm-drift/recreate: \"true\" in its manifest";
    if declared.id.is("", "Namespace") {
        return Err(spared(refusal, "all that is in it would be deleted too"));
    }
    match (recreation, why_protected(declared, live)) {
        (Recreation::No | Recreation::AnyKind, Some(why)) => Err(spared(
            refusal,
            format_args!(
                "{why}, unless {ANNOTATION} or a `recreate` rule for its exact kind allows it"
            ),
        )),
        (Recreation::No, None) => Err(Error::new(Code::Immutable, refusal).with_hint(
            format_args!("to delete it and create it again, give --recreate or put {ANNOTATION}"),
        )),
        _ => match foreign_finalizer(live) {
            Some(name) => Err(spared(
                refusal,
                format_args!(
                    "the finalizer {name} could hold up its deletion, so delete it by hand and run again"
                ),
            )),
            None => Ok(()),
        },
    }
}

/// Why `--recreate` alone does not cover the object.
fn why_protected(declared: &Declared, live: &LiveObject) -> Option<&'static str> {
    let sides = [&declared.body, &live.body];
    if declared.id.is_custom_resource() || DATA_KINDS.contains(&declared.id.kind.as_str()) {
        Some("it may hold data")
    } else if declared.id.is("", "Service")
        && sides
            .iter()
            .any(|service| service["spec"]["type"] == "LoadBalancer")
    {
        Some("it may hold an address")
    } else {
        sides
            .into_iter()
            .any(is_kept)
            .then_some("its resource policy is `keep`")
    }
}

/// What the live object holds that is no drift, and that the object as it is `created` would lack.
pub fn loss(
    id: &Identity,
    comparison: &Comparison,
    created: &Value,
    prunes_secrets: bool,
) -> Option<String> {
    let live = &comparison.live.body;
    if id.is_secret() && !prunes_secrets {
        let is_drift = |key: &str| {
            comparison
                .drift()
                .any(|difference| difference.path.is(&["data", key]))
        };
        let mut keys = live["data"]
            .as_object()
            .into_iter()
            .flat_map(|data| data.keys());
        if let Some(key) = keys.find(|key| created["data"].get(key).is_none() && !is_drift(key)) {
            return Some(format!(
                "its key {key} would be lost, which --prune-secrets allows"
            ));
        }
    }
    let is_autoscaled = comparison
        .verdict
        .excused
        .iter()
        .any(|(difference, _)| difference.path.is(&["spec", "replicas"]));
    if is_autoscaled && created["spec"]["replicas"].is_null() {
        Some("it would fall back to one replica; delete it by hand if that is fine".to_owned())
    } else if id.is("", "PersistentVolume") && live["spec"]["claimRef"]["uid"].is_string() {
        Some("it is bound to a claim".to_owned())
    } else {
        None
    }
}

/// A Service's cluster IPs.
pub fn addresses(service: &Value) -> Vec<&str> {
    let all = items(&service["spec"]["clusterIPs"])
        .iter()
        .chain([&service["spec"]["clusterIP"]]);
    all.filter_map(Value::as_str)
        .filter(|address| !matches!(*address, "" | "None"))
        .collect()
}

/// Whether the pod keeps the PVC from being deleted. One that has no node yet does not.
pub fn mounts(pod: &Value, claim: &str) -> bool {
    pod["spec"]["nodeName"].is_string()
        && items(&pod["spec"]["volumes"])
            .iter()
            .any(|volume| volume["persistentVolumeClaim"]["claimName"] == claim)
}

pub fn is_owned_by(object: &Value, uid: &str) -> bool {
    items(&object["metadata"]["ownerReferences"])
        .iter()
        .any(|owner| owner["uid"] == uid)
}

/// The kinds that an owner's controller makes by itself, and so makes again for the new owner.
const OWN_KINDS: &[(&str, &[&str])] = &[
    ("Deployment", &["ReplicaSet"]),
    ("ReplicaSet", &["Pod"]),
    ("ReplicationController", &["Pod"]),
    ("DaemonSet", &["Pod", "ControllerRevision"]),
    ("StatefulSet", &["Pod", "ControllerRevision"]),
    ("CronJob", &["Job"]),
    ("Job", &["Pod"]),
    ("Service", &["EndpointSlice"]),
];

/// What counts when it hangs below an own dependent, such as a Deployment's ReplicaSet. Scanners
/// put their reports there, and those are no loss.
const KINDS_WITH_CONTENT: &[&str] = &["PersistentVolumeClaim", "Secret", "ConfigMap"];

/// An object that the garbage collector would delete with the owner, and that nobody would make
/// again. `objects` are those that have any owner, each after its kind.
pub fn foreign_dependent<'a>(
    owner_kind: &str,
    owner_uid: &str,
    objects: &'a [(String, Value)],
) -> Option<&'a (String, Value)> {
    let mut dependents = objects
        .iter()
        .filter(|(_, object)| is_owned_by(object, owner_uid));
    dependents.find_map(|entry @ (kind, dependent)| {
        if !is_own_dependent(owner_kind, owner_uid, kind, dependent) {
            return Some(entry);
        }
        // What a Pod owns is lost in every rollout anyway.
        if kind == "Pod" {
            return None;
        }
        let uid = dependent["metadata"]["uid"].as_str()?;
        objects.iter().find(|(kind, object)| {
            KINDS_WITH_CONTENT.contains(&kind.as_str()) && is_owned_by(object, uid)
        })
    })
}

/// Whether an object of this kind, as a dependent of `owner_kind`, is the owner's own work.
fn is_own_dependent(owner_kind: &str, owner_uid: &str, kind: &str, dependent: &Value) -> bool {
    let is_controlled = items(&dependent["metadata"]["ownerReferences"])
        .iter()
        .any(|owner| owner["uid"] == owner_uid && owner["controller"] == true);
    is_controlled
        && OWN_KINDS
            .iter()
            .any(|(owner, kinds)| *owner == owner_kind && kinds.contains(&kind))
}

/// Whether the kind's dependents must go with it, since the new object could not adopt them.
pub fn has_own_dependents(id: &Identity) -> bool {
    builtin::has_group(id.group()) && OWN_KINDS.iter().any(|(owner, _)| *owner == id.kind)
}
