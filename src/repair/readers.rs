//! Which workloads read a ConfigMap or a Secret, and the note that their restart is due.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::Value;

use crate::model::ObjectResult;
use crate::object::path::Path;
use crate::object::pattern::Pattern;
use crate::object::{Identity, RESTART_DUE, child_map, pod_template};

/// Where a pod's `spec` names a ConfigMap or a Secret.
const REFERENCES: &[(&str, &str)] = &[
    ("ConfigMap", "*[*].env[*].valueFrom.configMapKeyRef.name"),
    ("ConfigMap", "*[*].envFrom[*].configMapRef.name"),
    ("ConfigMap", "volumes[*].configMap.name"),
    (
        "ConfigMap",
        "volumes[*].projected.sources[*].configMap.name",
    ),
    ("Secret", "*[*].env[*].valueFrom.secretKeyRef.name"),
    ("Secret", "*[*].envFrom[*].secretRef.name"),
    ("Secret", "volumes[*].secret.secretName"),
    ("Secret", "volumes[*].projected.sources[*].secret.name"),
];

/// Under `--restart`, the write that repairs a ConfigMap or a Secret also notes that its readers
/// are still to be restarted. So the next run can finish one that is cut off in between.
pub struct DueRestarts {
    /// In milliseconds, since two runs in one second must each change a pod template.
    pub time: String,
    /// The drifted ConfigMaps and Secrets that a workload reads.
    read: HashSet<Identity>,
}

impl DueRestarts {
    pub fn new(objects: &[ObjectResult], restarts: bool) -> Self {
        let mut read = HashSet::new();
        for config in objects {
            if restarts
                && config.status.has_drift()
                && is_config(config.id())
                && objects.iter().any(|other| is_reader(other, config.id()))
            {
                read.insert(config.id().clone());
            }
        }
        Self {
            time: format!("{:.3}", Timestamp::now()),
            read,
        }
    }

    pub fn has_readers(&self, id: &Identity) -> bool {
        self.read.contains(id)
    }

    pub fn note_on(&self, id: &Identity, object: &mut Value) {
        if self.has_readers(id) {
            let annotations = child_map(&mut object["metadata"], "annotations");
            annotations.insert(RESTART_DUE.into(), self.time.as_str().into());
        }
    }
}

pub fn is_config(id: &Identity) -> bool {
    id.is_secret() || id.is("", "ConfigMap")
}

pub fn is_data(path: &Path) -> bool {
    path.starts_with(&["data"]) || path.starts_with(&["binaryData"])
}

/// By the live pod template, or by the declared one of a workload that could not be read.
pub fn is_reader(workload: &ObjectResult, config: &Identity) -> bool {
    let (id, declared) = (workload.id(), &workload.desired.declared.body);
    let body = workload.status.live().map_or(declared, |live| &live.body);
    pod_template::is_rolling_kind(id)
        && id.namespace == config.namespace
        && reads(&body["spec"]["template"]["spec"], config)
}

fn reads(pod_spec: &Value, config: &Identity) -> bool {
    let places = REFERENCES.iter().filter(|(kind, _)| *kind == config.kind);
    let mut names = places
        .flat_map(|(_, path)| Pattern::parse(path).map(|path| path.values_in(pod_spec)))
        .flatten();
    names.any(|name| *name == config.name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{declared, object, yaml};

    #[test]
    fn a_pod_reads_what_its_variables_and_volumes_name() {
        let [config_map, secret] =
            ["v1/ConfigMap", "v1/Secret"].map(|kind| declared(&object(kind, "{}")).id);
        for (spec, expected) in [
            (
                "containers: [{envFrom: [{configMapRef: {name: web}}]}]",
                [true, false],
            ),
            (
                "initContainers: [{env: [{valueFrom: {secretKeyRef: {name: web}}}]}]",
                [false, true],
            ),
            (
                "volumes: [{secret: {secretName: web}}, {configMap: {name: other}}]",
                [false, true],
            ),
            (
                "volumes: [{projected: {sources: [{configMap: {name: web}}]}}]",
                [true, false],
            ),
            ("imagePullSecrets: [{name: web}]", [false, false]),
        ] {
            assert_eq!(
                [&config_map, &secret].map(|id| reads(&yaml(spec), id)),
                expected,
                "{spec}"
            );
        }
    }
}
