//! Excuses what a Job or Pod hook of the release wrote.

use std::cell::LazyCell;
use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde_json::Value;

use super::evidence::Evidence;
use super::finding::{Excuse, ExcuseCode, Finding, Pending, Verdict};
use crate::manifest;
use crate::object::manager::Role;
use crate::object::references::refers_to;
use crate::object::{Declared, Identity, items, pod_template};

/// What makes a hook's object, which decides whether that must exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HookKind {
    /// Every upgrade.
    Upgrade,
    InstallOrRollback,
    /// It is a hook in a plain manifest, which does not say whether it ever ran.
    Plain,
    /// The revision that may have run it is no longer stored, so it is declared as the newest one
    /// rendered it.
    Unproven {
        /// The other stored renderings. Without one, a random value looks like any other.
        others: Vec<Value>,
        /// All stored revisions render the same object.
        is_agreed: bool,
    },
}

/// One run of a Job or Pod hook.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookRun {
    pub name: String,
    /// In Unix seconds, which is all the precision that `managedFields` has.
    pub seconds: RangeInclusive<i64>,
    /// The hook's own, and those of the ConfigMaps among the hooks that may hold its script.
    pub manifests: Vec<String>,
}

/// Whether a hook may have written the value, depending on when its author wrote.
pub fn may_be_hooks(evidence: &Evidence<'_>) -> bool {
    // The time is that of the manager's last write to any field. A hook that runs kubectl would
    // hide every earlier hand edit, so it is believed only where such hooks commonly write.
    let is_usual_place = evidence.id().kind.ends_with("WebhookConfiguration")
        || evidence.difference.path.metadata_key().is_some();
    evidence.author().is_some_and(|author| match author.role {
        Role::Controller => true,
        Role::Person => is_usual_place,
        Role::Installer | Role::ControlPlane => false,
    })
}

impl HookRun {
    /// The commands, arguments and variables of its containers, and the ConfigMaps that it reads.
    /// Its own metadata is left out, since that has the release's name, as most objects do.
    fn instructions(&self, release: &[&Declared]) -> String {
        let parse = |text: &String| manifest::parse_values(text).unwrap_or_default();
        let documents: Vec<_> = self.manifests.iter().flat_map(parse).collect();
        let Some(pod) = documents.iter().find_map(pod_template::of) else {
            return String::new();
        };
        let is_read = |object: &&Value| {
            let id = Identity {
                api_version: "v1".into(),
                kind: "ConfigMap".into(),
                namespace: None,
                name: object["metadata"]["name"]
                    .as_str()
                    .unwrap_or_default()
                    .into(),
            };
            object["kind"] == "ConfigMap" && refers_to(pod, &id)
        };
        let objects = documents
            .iter()
            .chain(release.iter().map(|object| &object.body));
        let scripts = objects
            .filter(is_read)
            .filter_map(|config_map| config_map["data"].as_object())
            .flat_map(|data| data.values());
        let containers = ["initContainers", "containers"].map(|list| items(&pod["spec"][list]));
        let words = containers.into_iter().flatten().flat_map(|container| {
            let variables = items(&container["env"])
                .iter()
                .map(|variable| &variable["value"]);
            let command_line = items(&container["command"])
                .iter()
                .chain(items(&container["args"]));
            command_line.chain(variables)
        });
        let texts: Vec<_> = words.chain(scripts).filter_map(Value::as_str).collect();
        texts.join("\n")
    }
}

/// Whether `text` has `name`, and not only as a part of a longer one.
fn mentions(text: &str, name: &str) -> bool {
    let is_part_of_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    text.match_indices(name).any(|(at, _)| {
        !text[..at].ends_with(is_part_of_name)
            && !text[at + name.len()..].starts_with(is_part_of_name)
    })
}

impl Verdict {
    /// When the authors of the findings that a hook may excuse last wrote.
    pub fn possible_hook_times(&self) -> impl Iterator<Item = Timestamp> {
        let findings = self.drift.iter();
        findings
            .filter(|finding| finding.awaits(&Pending::Hook))
            .filter_map(Finding::written_at)
    }

    /// Settles the findings of the object `id`, which is one of the `release`.
    pub fn apply_hook_runs(&mut self, runs: &[HookRun], id: &Identity, release: &[&Declared]) {
        for run in runs {
            let instructions = LazyCell::new(|| run.instructions(release));
            self.excuse(|finding| {
                let (at, by) = (finding.written_at()?, finding.by.as_ref()?);
                if !finding.awaits(&Pending::Hook) || !run.seconds.contains(&at.as_second()) {
                    return None;
                }
                // People label and annotate at any time, also while a hook runs.
                if finding.role == Some(Role::Person)
                    && let Some(key) = finding.difference.path.metadata_key()
                    && !mentions(&instructions, key)
                    && !mentions(&instructions, &id.name)
                {
                    return None;
                }
                let reason = format!("written by {by} while the hook {} ran", run.name);
                Some(Excuse::new(ExcuseCode::Hook, reason))
            });
        }
    }
}
