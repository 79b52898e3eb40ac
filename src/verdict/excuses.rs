//! The small built-in excuses: differences that are expected in a healthy cluster.

use serde_json::Value;

use super::evidence::Evidence;
use super::finding::{Excuse, ExcuseCode};
use crate::compare::{DifferenceKind, Significance};
use crate::object::live::LiveObject;
use crate::object::path::{Step, declared_at};
use crate::object::quantity::Quantity;
use crate::object::{Declared, RELEASE_NAME, annotation, base64, is_kept, is_zero};
use crate::rules::ObjectRules;

/// The annotations of a pod template by which kubectl and the consoles restart a workload.
const RESTART_ANNOTATIONS: &[&str] = &[
    // https://github.com/kubernetes/kubernetes/blob/v1.34.0/staging/src/k8s.io/kubectl/pkg/polymorphichelpers/objectrestarter.go
    RESTARTED_AT,
    "cattle.io/timestamp",
    "kubesphere.io/restartedAt",
    "openshift.openshift.io/restartedAt",
];
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// The excuse for a missing object: a rule, or a Job's `ttlSecondsAfterFinished`.
/// <https://kubernetes.io/docs/concepts/workloads/controllers/ttlafterfinished/>
pub fn absence(declared: &Declared, rules: &ObjectRules<'_>) -> Option<Excuse> {
    let expires = declared.id.is("batch", "Job")
        && !declared.body["spec"]["ttlSecondsAfterFinished"].is_null();
    rules.absence().map(Excuse::from).or_else(|| {
        expires.then(|| {
            Excuse::new(
                ExcuseCode::Expired,
                "deleted after it finishes (ttlSecondsAfterFinished)",
            )
        })
    })
}

/// The excuse for an extra object: a rule for all of it, or Helm's having kept it.
pub fn presence(live: &LiveObject, rules: &ObjectRules<'_>) -> Option<Excuse> {
    let is_left_by_helm = is_kept(&live.body) && annotation(&live.body, RELEASE_NAME).is_some();
    let reason = "no longer declared, and kept by Helm (helm.sh/resource-policy)";
    let kept = is_left_by_helm.then(|| Excuse::new(ExcuseCode::Kept, reason));
    rules.presence().map(Excuse::from).or(kept)
}

pub fn restart(evidence: &Evidence<'_>) -> Option<Excuse> {
    let path = &evidence.difference.path;
    let reason = match path.annotation() {
        Some(RESTARTED_AT) => "set by kubectl rollout restart",
        Some(key) if RESTART_ANNOTATIONS.contains(&key) => "set by a console's restart",
        // https://argoproj.github.io/argo-rollouts/features/restart/
        _ if evidence.id().is("argoproj.io", "Rollout") && path.is(&["spec", "restartAt"]) => {
            "set by a restart of the Rollout"
        }
        _ => return None,
    };
    Some(Excuse::new(ExcuseCode::Restarted, reason))
}

/// The aggregation controller overwrites the rules of a ClusterRole with an `aggregationRule`.
/// <https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/controller/clusterroleaggregation/clusterroleaggregation_controller.go>
pub fn aggregation(evidence: &Evidence<'_>) -> Option<Excuse> {
    let is_aggregated = evidence.id().is("rbac.authorization.k8s.io", "ClusterRole")
        && evidence.difference.path.starts_with(&["rules"])
        && evidence.declared.body["aggregationRule"].is_object();
    is_aggregated.then(|| {
        Excuse::new(
            ExcuseCode::Aggregated,
            "filled by the aggregation controller",
        )
    })
}

pub fn scaling(evidence: &Evidence<'_>) -> Option<Excuse> {
    let scaler = evidence.scaler().filter(|author| author.is_controller())?;
    Some(Excuse::new(
        ExcuseCode::Autoscaled,
        format!("scaled by {}", scaler.name()),
    ))
}

/// A PVC cannot shrink again, so there would be no way back either.
pub fn enlarged_claim(evidence: &Evidence<'_>) -> Option<Excuse> {
    let difference = evidence.difference;
    let is_request = evidence.id().is("", "PersistentVolumeClaim")
        && difference
            .path
            .is(&["spec", "resources", "requests", "storage"]);
    if !is_request {
        return None;
    }
    let author = evidence.controller()?;
    let size = |side: &Option<Value>| Quantity::from_json(side.as_ref()?);
    size(&difference.live)?
        .exceeds(size(&difference.desired)?)
        .then(|| {
            Excuse::new(
                ExcuseCode::Autoscaled,
                format!("enlarged by {}", author.name()),
            )
        })
}

/// A chart declares a value empty where a controller is meant to fill it in.
pub fn filled_placeholder(evidence: &Evidence<'_>) -> Option<Excuse> {
    let author = evidence.controller()?;
    let is_placeholder = match evidence.difference.kind {
        DifferenceKind::Changed => is_empty_value(evidence),
        DifferenceKind::Added { significance, .. } => {
            significance >= Significance::AnyManager && is_in_empty_list(evidence)
        }
        _ => false,
    };
    is_placeholder.then(|| {
        Excuse::new(
            ExcuseCode::Placeholder,
            format!("declared empty, and filled by {}", author.name()),
        )
    })
}

/// Whether the addition is an item of a list that is declared with none, as in `rules: []`.
fn is_in_empty_list(evidence: &Evidence<'_>) -> bool {
    let id = evidence.id();
    let [parents @ .., Step::Field(list), Step::Item(_)] = evidence.difference.path.0.as_slice()
    else {
        return false;
    };
    let parent = declared_at(parents, &evidence.declared.body);
    match parent.get(list) {
        // A NetworkPolicy without rules is a choice: it denies all traffic.
        _ if id.is("networking.k8s.io", "NetworkPolicy") => false,
        Some(Value::Array(items)) => items.is_empty(),
        // `rules:` or `subjects:` over a template's loop that has nothing to write.
        Some(Value::Null) => id.group() == "rbac.authorization.k8s.io",
        _ => false,
    }
}

fn is_empty_value(evidence: &Evidence<'_>) -> bool {
    let (id, difference) = (evidence.id(), evidence.difference);
    // In a list, empty text is a value like any other, such as the core API group.
    if let Some(Step::Item(_)) = difference.path.0.last() {
        return false;
    }
    let is_empty_text = |text: &[u8]| matches!(text.trim_ascii(), b"" | b"{}" | b"[]");
    match difference.desired.as_ref().unwrap_or(&Value::Null) {
        Value::String(text) if id.is_secret() && difference.path.starts_with(&["data"]) => {
            base64::decode(text).is_some_and(|text| is_empty_text(&text))
        }
        Value::String(text) => is_empty_text(text.as_bytes()),
        Value::Bool(_) => false,
        // In a built-in kind, 0 is a choice, such as no replicas or the root user. A Lease has
        // nothing but its holder's bookkeeping.
        zero @ Value::Number(_) => {
            is_zero(zero) && (id.is_custom_resource() || id.is("coordination.k8s.io", "Lease"))
        }
        other => is_zero(other),
    }
}
