//! What an upgrade with other values would change, besides what is adopted. No I/O.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::goal::{AdoptionGoal, decoded, may_be_dropped};
use crate::compare::Difference;
use crate::model::{ChartChange, Comparison, DesiredState, ManifestChange, ObjectResult};
use crate::object::{FieldRef, Identity, plain_text};
use crate::upgrade::{chart_changes, lines_with_whole_pem_blocks};

/// Shorter hexadecimal text may well be a number or a word.
const MIN_CHECKSUM_LENGTH: usize = 16;

pub struct Effects<'a> {
    /// The live objects, and their drift.
    objects: &'a [ObjectResult],
    goals: &'a [AdoptionGoal<'a>],
    /// The fields that differ between two renderings of the same values, each with those of its
    /// lines that do not.
    random_fields: HashMap<FieldRef, HashSet<String>>,
    /// The kinds of the objects whose names do.
    random_kinds: HashSet<String>,
}

impl<'a> Effects<'a> {
    pub fn new(
        objects: &'a [ObjectResult],
        goals: &'a [AdoptionGoal<'a>],
        twice: [&DesiredState; 2],
    ) -> Self {
        let (mut random_fields, mut random_kinds) = (HashMap::new(), HashSet::new());
        for ChartChange { id, change } in chart_changes(Some(twice[0]), twice[1]) {
            if let ManifestChange::Changed(differences) = change {
                for difference in &differences {
                    let [one, other] = lines_of(&id, difference);
                    random_fields.insert(FieldRef::new(&id, Some(&difference.path)), &one & &other);
                }
            } else {
                random_kinds.insert(id.kind);
            }
        }
        Self {
            objects,
            goals,
            random_fields,
            random_kinds,
        }
    }

    /// All that changes from `old` to `new`, but for chance and the places of the goals `at_work`.
    pub fn between(
        &self,
        old: &DesiredState,
        new: &DesiredState,
        at_work: &[AdoptionGoal<'_>],
    ) -> Vec<ChartChange> {
        let live: HashMap<_, _> = self
            .objects
            .iter()
            .map(|object| (object.id().key(), object))
            .collect();
        let by_key = [old.by_key(), new.by_key()];
        let mut changes = chart_changes(Some(old), new);
        changes.retain_mut(|ChartChange { id, change }| {
            let ManifestChange::Changed(differences) = change else {
                let is_wanted =
                    |goal: &AdoptionGoal<'_>| goal.is_about(id) && goal.change.is_none();
                return !self.random_kinds.contains(&id.kind) && !self.goals.iter().any(is_wanted);
            };
            if let Some(comparison) = live
                .get(&id.key())
                .and_then(|object| object.status.comparison())
            {
                let bodies = by_key
                    .each_ref()
                    .map(|objects| &objects[&id.key()].declared.body);
                *differences = self.in_cluster(id, comparison, bodies);
            }
            differences.retain(|difference| {
                !at_work.iter().any(|goal| goal.covers(id, difference))
                    && !self.is_chance(id, difference)
            });
            !differences.is_empty()
        });
        changes
    }

    /// One random line of a file must not hide what changes in its other lines.
    fn is_chance(&self, id: &Identity, difference: &Difference) -> bool {
        let field = FieldRef::new(id, Some(&difference.path));
        self.random_fields.get(&field).is_some_and(|steady| {
            let [old, new] = lines_of(id, difference);
            steady.is_empty() || (new.len() <= old.len() && (&old & steady).is_subset(&new))
        })
    }

    /// By the live object, to which a default that is now spelled out is no change.
    fn in_cluster(
        &self,
        id: &Identity,
        comparison: &Comparison,
        bodies: [&Value; 2],
    ) -> Vec<Difference> {
        let [before, after] = bodies.map(|body| comparison.differences_from(id, body));
        let [keys_before, keys_after] =
            [&before, &after].map(|all| all.iter().map(Difference::key).collect::<HashSet<_>>());
        let appearing = after
            .iter()
            .filter(|other| !keys_before.contains(&other.key()) && !may_be_dropped(other));
        // Drift that nobody chose must not be adopted along the way.
        let unchosen = comparison.drift().filter(|drift| {
            keys_before.contains(&drift.key())
                && !keys_after.contains(&drift.key())
                && !after.iter().any(|other| other.overlaps(drift))
                && !self.goals.iter().any(|goal| goal.covers(id, drift))
        });
        appearing
            .map(Difference::reversed)
            .chain(unchosen.cloned())
            .collect()
    }

    /// The `changes` without those that merely follow from the goals.
    pub fn unwanted(&self, mut changes: Vec<ChartChange>) -> Vec<ChartChange> {
        changes.retain_mut(|ChartChange { change, .. }| match change {
            ManifestChange::Changed(differences) => {
                differences.retain(|difference| !self.follows(difference));
                !differences.is_empty()
            }
            _ => true,
        });
        changes
    }

    /// Whether it is a checksum of what changed, or a label that repeats an image's new version.
    fn follows(&self, difference: &Difference) -> bool {
        let (Some(key), Some(Value::String(new))) =
            (difference.path.metadata_key(), &difference.live)
        else {
            return false;
        };
        let key = key.to_lowercase();
        let digits = new.strip_prefix("sha256:").unwrap_or(new);
        let is_named_so = key
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| word.contains("checksum") || word.ends_with("hash") || word == "sha256");
        let is_checksum = digits.chars().all(|c| c.is_ascii_hexdigit())
            && (is_named_so || digits.len() >= MIN_CHECKSUM_LENGTH);
        let is_in_image = |change: &Difference| {
            let image = plain_text(change.live.as_ref().unwrap_or(&Value::Null));
            change.path.fields().next_back() == Some("image")
                && image.contains(new.trim_start_matches('v'))
        };
        let mut changes = self.goals.iter().filter_map(|goal| goal.change);
        is_checksum || (key.ends_with("version") && changes.any(is_in_image))
    }
}

/// The lines of the old text, and those of the new.
fn lines_of(id: &Identity, difference: &Difference) -> [HashSet<String>; 2] {
    [&difference.desired, &difference.live].map(|side| {
        let value = decoded(id, &difference.path, side.as_ref().unwrap_or(&Value::Null));
        lines_with_whole_pem_blocks(&plain_text(&value))
            .into_iter()
            .collect()
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::model::DesiredObject;
    use crate::testing::{Fixture, declared, describe, edited, object, with_pod};

    #[test]
    fn a_line_that_two_generated_certificates_share_is_chance_too() {
        let rendering = |lines: &str| {
            let pem = format!("-----BEGIN CERTIFICATE-----\n{lines}\n-----END CERTIFICATE-----\n");
            let settings = object("v1/ConfigMap", &json!({"data": {"ca": pem}}).to_string());
            DesiredState {
                objects: vec![Fixture::installed(&settings).result().desired],
                ..DesiredState::default()
            }
        };
        let [one, other, third] = ["same\na", "same\nb", "else\nc"].map(rendering);
        let effects = Effects::new(&[], &[], [&one, &other]);
        assert!(effects.between(&other, &third, &[]).is_empty());
    }

    #[test]
    fn only_a_checksum_a_version_or_what_is_live_may_change_along() {
        let web = with_pod(
            "{containers: [{name: web, image: 'web:1', envFrom: [{prefix: a}, {prefix: b}]}]}",
        );
        let adopted = "pod/containers/0/image: 'web:2', pod/containers/0/envFrom/-: {prefix: c}";
        let live = Fixture::installed(&web).unowned("pod/dnsPolicy: ClusterFirst");
        let objects = [live
            .edit("kubectl", &format!("{{{adopted}, pod/hostname: unchosen}}"))
            .result()];
        let drift = objects[0]
            .status
            .findings()
            .map(|finding| &finding.difference);
        let chosen = drift.filter(|change| !describe(change).contains("hostname"));
        let goals: Vec<_> = chosen
            .map(|change| AdoptionGoal {
                object: &objects[0],
                change: Some(change),
            })
            .collect();
        let rendering = |body: &Value| DesiredState {
            objects: vec![Arc::new(DesiredObject {
                declared: declared(body),
                ..DesiredObject::clone(&objects[0].desired)
            })],
            ..DesiredState::default()
        };
        let old = rendering(&web);
        let effects = Effects::new(&objects, &goals, [&old, &old]);
        for (more, expected) in [
            ("pod/dnsPolicy: ClusterFirst", ""),
            ("/metadata/annotations: {checksum/config: 5f3a}", ""),
            (
                "/metadata/annotations: {vault.hashicorp.com/role: db}",
                "added metadata.annotations",
            ),
            ("/metadata/labels: {version: v2}", ""),
            (
                "/metadata/labels: {version: v3}",
                "added metadata.labels.version",
            ),
            (
                "/spec/selector: {matchLabels: {version: '2'}}",
                "added spec.selector",
            ),
            ("pod/hostname: unchosen", "added hostname"),
            (
                "pod/containers/0/envFrom: [{prefix: a}, {prefix: c}, {prefix: b}]",
                "reordered containers[name=web].envFrom",
            ),
        ] {
            let new = rendering(&edited(&edited(&web, &format!("{{{adopted}}}")), more));
            let found = match effects
                .unwanted(effects.between(&old, &new, &goals))
                .as_slice()
            {
                [
                    ChartChange {
                        change: ManifestChange::Changed(all),
                        ..
                    },
                ] => describe(&all[0]),
                _ => String::new(),
            };
            assert!(
                found.starts_with(expected) && found.is_empty() == expected.is_empty(),
                "{more}: {found}"
            );
        }
    }
}
