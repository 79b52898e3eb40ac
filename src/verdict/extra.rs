//! Whether an object that nothing declares belongs with a release all the same.

use serde_json::{Value, json};

use super::autoscaling::refers_to;
use crate::object::labels::LabelSelector;
use crate::object::live::LiveObject;
use crate::object::manager::{ManagerRoles, Role};
use crate::object::{
    Declared, HOOK, Identity, RELEASE_NAME, RELEASE_NAMESPACE, ReleaseId, annotation, pod_template,
};

/// The fields of a `spec` that name a workload, as in autoscalers and Rollouts.
const REFERENCES: &[&str] = &["scaleTargetRef", "targetRef", "workloadRef"];
/// The fields that select pods, as in Services, budgets, and the policies of Kubernetes, Cilium and Istio.
const SELECTORS: &[&str] = &[
    "selector",
    "podSelector",
    "endpointSelector",
    "workloadSelector",
];

/// Judges the undeclared objects around one release, or around a plain manifest.
pub struct ExtraJudge<'a> {
    pub release: Option<&'a ReleaseId>,
    pub declared: Vec<&'a Declared>,
    pub roles: ManagerRoles<'a>,
}

impl ExtraJudge<'_> {
    /// Whether the object's metadata leaves it possible, so that the object is worth reading.
    pub fn may_be_extra(&self, live: &LiveObject) -> bool {
        let is_accounted_for = live.is_terminating()
            || live.body["metadata"]["ownerReferences"].is_array()
            || annotation(&live.body, HOOK).is_some();
        match annotation(&live.body, RELEASE_NAME) {
            _ if is_accounted_for => false,
            Some(_) => self.has_releases_annotations(live),
            None => self.is_persons_and_points_somewhere(live),
        }
    }

    /// Why the object is extra, if it is.
    pub fn reason(&self, id: &Identity, live: &LiveObject) -> Option<String> {
        if !self.may_be_extra(live) {
            return None;
        }
        if self.has_releases_annotations(live) {
            return Some("it has the release's annotations, but is not declared".to_owned());
        }
        let spec = &live.body["spec"];
        let mut neighbours = self
            .declared
            .iter()
            .filter(|other| other.id.namespace == id.namespace);
        neighbours.find_map(
            |Declared {
                 id: workload, body, ..
             }| {
                let pods = pod_template::of(body);
                let is_targeted = (pods.is_some() || workload.is_custom_resource())
                    && REFERENCES
                        .iter()
                        .any(|field| refers_to(&spec[field], workload));
                let is_selected = pods.is_some_and(|pods| {
                    SELECTORS
                        .iter()
                        .any(|field| selects(&spec[field], &pods["metadata"]["labels"]))
                });
                let verb = if is_targeted {
                    "targets"
                } else {
                    "selects the pods of"
                };
                (is_targeted || is_selected)
                    .then(|| format!("a person made it, and it {verb} {workload}"))
            },
        )
    }

    fn has_releases_annotations(&self, live: &LiveObject) -> bool {
        self.release.is_some_and(|release| {
            annotation(&live.body, RELEASE_NAME) == Some(&release.name)
                && annotation(&live.body, RELEASE_NAMESPACE) == Some(&release.namespace)
        })
    }

    /// Whether people wrote a reference or a selector, and nobody else wrote to the `spec`.
    fn is_persons_and_points_somewhere(&self, live: &LiveObject) -> bool {
        let mut points = false;
        for entry in live
            .managed
            .iter()
            .filter(|entry| entry.subresource.is_empty())
        {
            let fields = entry.field_set();
            let Some(spec) = fields.get("f:spec") else {
                continue;
            };
            if self.roles.role(entry, live) != Role::Person {
                return false;
            }
            let mut names = REFERENCES.iter().chain(SELECTORS);
            points |= names.any(|name| !spec[format!("f:{name}")].is_null());
        }
        points
    }
}

/// An empty selector takes every pod of the namespace, and so is not about one release.
fn selects(selector: &Value, labels: &Value) -> bool {
    let selector = match selector.get("labels").unwrap_or(selector) {
        full if full.get("matchLabels").is_some() || full.get("matchExpressions").is_some() => {
            LabelSelector::from_json(full)
        }
        labels => LabelSelector::from_json(&json!({"matchLabels": labels})),
    };
    selector != LabelSelector::default() && selector.matches(|key| labels[key].as_str())
}
