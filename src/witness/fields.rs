//! Which differences a write makes, and whether it makes each of them alone. No I/O.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde_json::Value;
use similar::DiffTag;

use crate::compare::Difference;
use crate::object::diff::diff;
use crate::object::live::LiveObject;
use crate::object::{Declared, plain_text};
use crate::verdict::witnessed::hashed_differences;

/// The API server is waiting for the answer.
const DIFF_TIME_LIMIT: Duration = Duration::from_millis(10);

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
        let parts = edited_parts(difference, false).into_iter();
        replaced.extend(parts.map(|part| (part, hash)));
    }
    let new_difference = |(difference, hash): &(Difference, String)| {
        let parts = if replaced.is_empty() {
            Vec::new()
        } else {
            edited_parts(difference, true)
        };
        let kept = parts.iter().find_map(|part| replaced.get(part));
        NewDifference {
            difference: difference.clone(),
            hash: hash.clone(),
            builds_on: kept.map(|hash| (*hash).clone()),
        }
    };
    let new = differences
        .iter()
        .filter(|(_, hash)| !before.contains(hash));
    new.map(new_difference).collect()
}

/// The lines that an edit adds to an item, a list or a text, and those that it removes. Two people
/// may each have edited a part of such a value. A line that gives way to another counts as removed
/// only if `counts_replaced`.
fn edited_parts(difference: &Difference, counts_replaced: bool) -> Vec<String> {
    let mut place = difference.path.without_positions();
    // An item that gets another name is still its author's.
    place.0.pop_if(|step| step.field().is_none());
    let [declared, live] = [&difference.desired, &difference.live].map(|side| {
        let mut lines = Vec::new();
        if let Some(value) = side {
            collect_lines(&place.to_string(), value, &mut lines);
        }
        lines
    });
    // Nothing is left of a value's removal once the value is back.
    if live.is_empty() {
        return Vec::new();
    }
    let [old, new] =
        [&declared, &live].map(|lines| lines.iter().map(String::as_str).collect::<Vec<_>>());
    let mut parts = Vec::new();
    for edit in diff(&old, &new, Some(DIFF_TIME_LIMIT)) {
        let (tag, removed, added) = edit.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        if counts_replaced || removed.len() > added.len() {
            parts.extend(old[removed].iter().map(|line| format!("-{line}")));
        }
        parts.extend(new[added].iter().map(|line| format!("+{line}")));
    }
    parts
}

/// Each line of each scalar, with the keys that lead to it.
fn collect_lines(place: &str, value: &Value, lines: &mut Vec<String>) {
    match value {
        Value::Object(map) => {
            for (key, member) in map {
                collect_lines(&format!("{place}.{key}"), member, lines);
            }
        }
        Value::Array(items) => {
            for item in items {
                collect_lines(place, item, lines);
            }
        }
        _ => lines.extend(
            plain_text(value)
                .lines()
                .map(|line| format!("{place}={line}")),
        ),
    }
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
            (sidecar, "pod/containers/1/name: renamed", true),
            (sidecar, "pod/containers/0/image: b", false),
            (
                "pod/containers/0/image: null",
                "pod/containers/0/image: c",
                false,
            ),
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
        let lines = |text: &str| serde_json::json!(text.replace(' ', "\n"));
        for (declared, first, second, expected) in [
            ("a b c", "A b c", "A B c", true),
            ("a b c", "A b c", "a B c", false),
            ("a b c", "A b c", "X b c", false),
            ("a b c", "a c", "a C", true),
            ("a b c", "b a c", "b a C", true),
            ("a", "A", "A more", true),
            ("on off off x", "on on off x", "on on off X", true),
        ] {
            let settings = object(
                "v1/ConfigMap",
                &format!("data: {{file: {}}}", lines(declared)),
            );
            let [first, second] =
                [first, second].map(|text| format!("/data/file: {}", lines(text)));
            assert_eq!(
                builds_on(&settings, &first, &second),
                [expected],
                "{first}, {second}"
            );
        }
    }
}
