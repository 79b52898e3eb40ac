//! Which differences a write makes, and whether it makes each of them alone. No I/O.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::compare::Difference;
use crate::object::live::LiveObject;
use crate::object::{Declared, plain_text};
use crate::verdict::witnessed::hashed_differences;

pub struct NewDifference {
    pub difference: Difference,
    pub hash: String,
    /// The hash of the earlier difference that it grew out of, if it keeps a part of that.
    pub builds_on: Option<String>,
}

/// The differences that the `new` object has, and the `old` one had not.
pub fn new_differences(
    declared: &Declared,
    old: impl FnOnce() -> Option<LiveObject>,
    new: &LiveObject,
) -> Vec<NewDifference> {
    let differences = hashed_differences(declared, new);
    if differences.is_empty() {
        return Vec::new();
    }
    let earlier = old()
        .map(|old| hashed_differences(declared, &old))
        .unwrap_or_default();
    let [before, after] = [&earlier, &differences]
        .map(|all| all.iter().map(|(_, hash)| hash).collect::<HashSet<_>>());
    let mut replaced = HashMap::new();
    for (difference, hash) in earlier.iter().filter(|(_, hash)| !after.contains(hash)) {
        let place = difference.path.without_positions();
        for part in edited_parts(difference) {
            replaced.insert((place.clone(), part), hash);
        }
    }
    let new_difference = |(difference, hash): &(Difference, String)| {
        let place = difference.path.without_positions();
        let parts = if replaced.is_empty() {
            Vec::new()
        } else {
            edited_parts(difference)
        };
        let mut kept = parts
            .into_iter()
            .filter_map(|part| replaced.get(&(place.clone(), part)));
        NewDifference {
            difference: difference.clone(),
            hash: hash.clone(),
            builds_on: kept.next().map(|hash| (*hash).clone()),
        }
    };
    let new = differences
        .iter()
        .filter(|(_, hash)| !before.contains(hash));
    new.map(new_difference).collect()
}

/// What only one side has of an item, a list or a text of several lines. Two people may each have
/// edited a part of such a value.
fn edited_parts(difference: &Difference) -> Vec<String> {
    fn collect(place: &str, value: &Value, parts: &mut HashSet<String>) {
        match value {
            Value::Object(map) => {
                for (key, member) in map {
                    collect(&format!("{place}.{key}"), member, parts);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| collect(place, item, parts)),
            _ => parts.extend(
                plain_text(value)
                    .lines()
                    .map(|line| format!("{place}={line}")),
            ),
        }
    }
    let [declared, live] = [&difference.desired, &difference.live].map(|side| {
        let mut parts = HashSet::new();
        if let Some(value) = side {
            collect("", value, &mut parts);
        }
        parts
    });
    // A write that replaces a single value leaves nothing of the one before.
    if declared.len() <= 1 && live.len() <= 1 {
        return Vec::new();
    }
    declared.symmetric_difference(&live).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{declared, edited, object, with_pod};

    /// For each difference that the `second` edit makes, whether it builds on the `first`.
    fn builds_on(installed: &Value, first: &str, second: &str) -> Vec<bool> {
        let declared = declared(installed);
        let old = edited(installed, first);
        let [new, old] = [edited(&old, second), old]
            .map(|body| LiveObject::parse(body.to_string().as_bytes(), &declared.id).unwrap());
        let differences = new_differences(&declared, || Some(old), &new);
        differences
            .iter()
            .map(|one| one.builds_on.is_some())
            .collect()
    }

    #[test]
    fn an_edit_within_an_added_item_builds_on_it_and_one_beside_it_does_not() {
        let web = with_pod("{containers: [{name: web, image: a}], tolerations: [{key: a}]}");
        let sidecar = "pod/containers/-: {name: side, image: a}";
        let toleration = |key| format!("pod/tolerations/-: {{key: {key}, operator: Exists}}");
        for (first, second, expected) in [
            (sidecar, "pod/containers/1/image: b", true),
            (sidecar, "pod/containers/0/image: b", false),
            (
                "pod/containers/0/image: b",
                "pod/containers/0/image: c",
                false,
            ),
            (&toleration("b"), &toleration("c"), false),
        ] {
            assert_eq!(builds_on(&web, first, second), [expected], "{second}");
        }
    }

    #[test]
    fn an_edit_of_a_text_builds_on_the_edited_lines_that_it_leaves() {
        let settings = object("v1/ConfigMap", r#"data: {file: "a\nb\nc"}"#);
        for (second, expected) in [(r"A\nB\nc", true), (r"a\nB\nc", false)] {
            let second = format!(r#"/data/file: "{second}""#);
            assert_eq!(
                builds_on(&settings, r#"/data/file: "A\nb\nc""#, &second),
                [expected]
            );
        }
    }
}
