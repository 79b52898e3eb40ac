//! Whether Helm's `--wait` would take a live object for ready.
//!
//! <https://github.com/helm/helm/blob/v3.19.0/pkg/kube/ready.go>
//! <https://github.com/fluxcd/cli-utils/blob/main/pkg/kstatus/status/core.go>

use serde_json::Value;

use super::{Identity, items};

#[derive(Clone, Copy)]
pub struct Waiting {
    /// As Helm 3 waits, which tolerates `maxUnavailable` and knows no custom resource.
    pub is_legacy: bool,
    pub includes_jobs: bool,
}

impl Waiting {
    pub fn is_ready(self, id: &Identity, live: &Value) -> bool {
        let (spec, status) = (&live["spec"], &live["status"]);
        let count = |name: &str| status[name].as_i64().unwrap_or_default();
        let condition = |name: &str| {
            let mut conditions = items(&status["conditions"]).iter();
            conditions.find(|condition| condition["type"] == name)?["status"].as_str()
        };
        let holds = |name: &str| condition(name) == Some("True");
        let is_observed = count("observedGeneration")
            >= live["metadata"]["generation"].as_i64().unwrap_or_default();
        let replicas = spec["replicas"].as_i64().unwrap_or(1);
        let updates_on_delete = spec["updateStrategy"]["type"] == "OnDelete";
        match (id.group(), id.kind.as_str()) {
            ("", "Pod") => holds("Ready") || (!self.is_legacy && status["phase"] == "Succeeded"),
            ("", "PersistentVolumeClaim") => status["phase"] == "Bound",
            ("", "Service") if self.is_legacy && spec["type"] == "LoadBalancer" => {
                spec["externalIPs"].is_array() || status["loadBalancer"]["ingress"].is_array()
            }
            ("apiextensions.k8s.io", "CustomResourceDefinition") => holds("Established"),
            ("batch", "Job") if self.includes_jobs => holds("Complete"),
            ("batch", "Job") => self.is_legacy || !holds("Failed"),
            ("apps", "Deployment") if self.is_legacy => {
                let limit = &spec["strategy"]["rollingUpdate"]["maxUnavailable"];
                // The old pods that are left may be the ready ones.
                let old = count("replicas") - count("updatedReplicas");
                let new_and_ready = (count("readyReplicas") - old).max(0);
                spec["paused"] == true
                    || (is_observed && new_and_ready >= replicas - share(limit, replicas, 0))
            }
            ("apps", "Deployment") => {
                let counts = ["replicas", "updatedReplicas", "availableReplicas"].map(count);
                is_observed && counts == [replicas; 3]
            }
            ("apps", "StatefulSet") => {
                let partition = spec["updateStrategy"]["rollingUpdate"]["partition"].as_i64();
                let is_updated =
                    count("updatedReplicas") >= replicas - partition.unwrap_or_default();
                is_observed
                    && (updates_on_delete || (is_updated && count("readyReplicas") == replicas))
            }
            ("apps", "DaemonSet") => {
                let wanted = count("desiredNumberScheduled");
                let limit = &spec["updateStrategy"]["rollingUpdate"]["maxUnavailable"];
                let spared = if self.is_legacy {
                    share(limit, wanted, 99)
                } else {
                    0
                };
                let is_rolled = count("updatedNumberScheduled") >= wanted
                    && count("numberReady") >= wanted - spared;
                is_observed && (is_rolled || (self.is_legacy && updates_on_delete))
            }
            ("apps", "ReplicaSet") | ("", "ReplicationController") => {
                is_observed && count("readyReplicas") >= replicas
            }
            _ if self.is_legacy => true,
            _ => {
                (is_observed || status["observedGeneration"].is_null())
                    && !holds("Reconciling")
                    && !holds("Stalled")
                    && condition("Ready").is_none_or(|status| status == "True")
            }
        }
    }
}

/// A number, or a percentage of the `total`. A `rounding` of 99 rounds up, and one of 0 down.
fn share(limit: &Value, total: i64, rounding: i64) -> i64 {
    let percent = || limit.as_str()?.strip_suffix('%')?.parse::<i64>().ok();
    let of_total = percent().map(|percent| (percent * total + rounding) / 100);
    limit.as_i64().or(of_total).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{declared, object};

    #[test]
    fn each_helm_waits_for_its_own_things() {
        let rolling = "spec: {replicas: 4, strategy: {rollingUpdate: {maxUnavailable: 25%}}}";
        let web = |updated, ready| {
            format!(
                "{{{rolling}, status: {{observedGeneration: 9, replicas: 4, updatedReplicas: {updated}, readyReplicas: {ready}, availableReplicas: {ready}}}}}"
            )
        };
        for (kind, body, in_helm_3_and_4) in [
            ("apps/v1/Deployment", web(4, 4), [true, true]),
            ("apps/v1/Deployment", web(4, 3), [true, false]),
            ("apps/v1/Deployment", web(1, 4), [false, false]),
            ("apps/v1/StatefulSet", "{spec: {replicas: 2}, status: {observedGeneration: 9, updatedReplicas: 2, readyReplicas: 1}}".into(), [false, false]),
            ("v1/Service", "spec: {type: LoadBalancer}".into(), [false, true]),
            ("v1/PersistentVolumeClaim", "status: {phase: Pending}".into(), [false, false]),
            ("batch/v1/Job", "status: {active: 1}".into(), [true, true]),
            ("v1/ConfigMap", "data: {}".into(), [true, true]),
            ("example.com/v1/Widget", "status: {conditions: [{type: Ready, status: 'False'}]}".into(), [true, false]),
        ] {
            let live = object(kind, &body);
            let found = [true, false].map(|is_legacy| {
                let waiting = Waiting { is_legacy, includes_jobs: false };
                waiting.is_ready(&declared(&live).id, &live)
            });
            assert_eq!(found, in_helm_3_and_4, "{kind} {body}");
        }
    }
}
