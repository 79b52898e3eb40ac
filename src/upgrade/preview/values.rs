//! How the user's values differ between two revisions. No I/O.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use serde_json::Value;

use crate::check::Revision;
use crate::model::ValueChange;
use crate::object::path::{Path, Step};
use crate::object::plain_text;
use crate::object::secrets::SecretValues;
use crate::object::secrets::credentials::is_credential;

pub fn changes(old: Option<&Revision>, new: &Revision, secrets: &SecretValues) -> Vec<ValueChange> {
    let before = old.map(|old| old.details.values()).unwrap_or_default();
    let mut changes = between(&before, &new.details.values());
    if !changes.is_empty() {
        let public = [old.map(public_text).unwrap_or_default(), public_text(new)];
        let public = public.each_ref().map(String::as_str);
        for change in &mut changes {
            change.safe_key = safe_key(&change.key, new.details.defaults(), public, secrets);
            change.may_be_secret =
                change.safe_key != change.key || may_be_secret(change, public, secrets);
        }
    }
    changes
}

/// Every key and value of the objects and hooks that are no Secrets, a line each.
fn public_text(revision: &Revision) -> String {
    fn collect(value: &Value, text: &mut String) {
        match value {
            Value::Object(map) => {
                for (key, member) in map {
                    text.extend([key, "\n"]);
                    collect(member, text);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| collect(item, text)),
            scalar => text.extend([&plain_text(scalar), "\n"]),
        }
    }
    let (hooks, mut text) = (revision.record.hook_objects(), String::new());
    let objects = revision
        .desired
        .objects
        .iter()
        .map(|object| &object.declared);
    for object in objects
        .chain(&hooks)
        .filter(|object| !object.id.is_secret())
    {
        collect(&object.body, &mut text);
    }
    text
}

/// Whether `text` has each of the `phrases`, and not only as a part of a longer word or number.
fn has_words(text: &str, phrases: &[&str]) -> bool {
    let mut missing: BTreeSet<_> = phrases.iter().copied().collect();
    missing.remove("");
    // One pass finds them all, since a value may have thousands of lines.
    let Ok(search) = AhoCorasick::new(&missing) else {
        return false;
    };
    let mut places = search.find_overlapping_iter(text);
    while !missing.is_empty() {
        let Some(place) = places.next() else {
            return false;
        };
        if !text[..place.start()].ends_with(char::is_alphanumeric)
            && !text[place.end()..].starts_with(char::is_alphanumeric)
        {
            missing.remove(&text[place.range()]);
        }
    }
    true
}

/// A name that the user chose may be a part of a Secret too.
pub(super) fn safe_key(
    key: &Path,
    mut defaults: &Value,
    public: [&str; 2],
    secrets: &SecretValues,
) -> Path {
    let step = |name: &str| {
        let is_known =
            defaults.get(name).is_some() || public.iter().any(|text| has_words(text, &[name]));
        defaults = &defaults[name];
        Step::Field(
            if is_known || !secrets.contain(name) {
                name
            } else {
                "(hidden)"
            }
            .to_owned(),
        )
    };
    Path(key.fields().map(step).collect())
}

/// Maps are compared by their keys, and all else as a whole, which is how Helm merges values.
pub(super) fn between(before: &Value, after: &Value) -> Vec<ValueChange> {
    fn collect(key: &Path, sides: [Option<&Value>; 2], changes: &mut Vec<ValueChange>) {
        let maps = sides.map(|side| side.and_then(Value::as_object));
        let names: BTreeSet<_> = maps.iter().flatten().flat_map(|map| map.keys()).collect();
        let has_only_maps = sides.iter().flatten().all(|side| side.is_object());
        if key.0.is_empty() || (has_only_maps && !names.is_empty()) {
            for name in names {
                let key = Path([&key.0[..], &[Step::Field(name.clone())]].concat());
                collect(&key, maps.map(|map| map?.get(name)), changes);
            }
        } else if sides[0] != sides[1] {
            let [before, after] = sides.map(Option::<&Value>::cloned);
            changes.push(ValueChange {
                key: key.clone(),
                safe_key: Path::default(),
                before,
                after,
                may_be_secret: true,
            });
        }
    }
    let mut changes = Vec::new();
    collect(&Path::default(), [Some(before), Some(after)], &mut changes);
    changes
}

/// Nothing tells where a template puts a value, and it may hash or encode it on the way. So a value
/// is shown only if the `public` text of its revision has it, and no Secret has it.
pub(super) fn may_be_secret(
    change: &ValueChange,
    public: [&str; 2],
    secrets: &SecretValues,
) -> bool {
    fn has_secret(key: &str, value: &Value, public: &str, secrets: &SecretValues) -> bool {
        match value {
            Value::Null | Value::Bool(_) => false,
            Value::Array(items) => items
                .iter()
                .any(|item| has_secret(key, item, public, secrets)),
            Value::Object(map) => map.iter().any(|(name, member)| {
                (secrets.contain(name) && !has_words(public, &[name]))
                    || has_secret(&format!("{key}.{name}"), member, public, secrets)
            }),
            scalar => {
                let text = plain_text(scalar);
                let mut lines: Vec<_> = text.lines().map(str::trim).collect();
                lines.retain(|line| !line.is_empty());
                !text.is_empty()
                    && (is_credential(key, &text)
                        || secrets.contain(&text)
                        || secrets.contain_any(&lines)
                        || !has_words(public, &lines))
            }
        }
    }
    let key = change.key.to_string();
    let mut sides = [&change.before, &change.after].into_iter().zip(public);
    sides.any(|(side, public)| {
        side.as_ref()
            .is_some_and(|value| has_secret(&key, value, public, secrets))
    })
}
