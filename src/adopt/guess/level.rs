//! A change as it looks from each field above it, since a chart may have a key for any of those.

use serde_json::{Value, json};

use super::text::typed;
use crate::adopt::goal::decoded;
use crate::compare::Difference;
use crate::manifest;
use crate::object::path::{Path, Step};
use crate::object::{Declared, as_map, child_map, is_zero, items};

/// Templates write much of these themselves, and a key only adds to them.
const SHARED_FIELDS: &[&str] = &[
    "annotations",
    "containers",
    "data",
    "env",
    "labels",
    "volumeMounts",
    "volumes",
];

pub struct FieldChange {
    /// Empty if no key holds it by its name, as for a list's item or a `spec`.
    pub name: String,
    /// What a key would call it that is merged into it, as `container.merge` or `extraPodSpec` is.
    pub name_for_overlay: String,
    pub before: Value,
    pub after: Value,
    /// No key holds all of it.
    pub is_shared: bool,
}

/// The whole object and the levels on the `path`, each without and with the `changes`.
pub fn of_object(
    object: &Declared,
    mut live: &Value,
    path: &Path,
    changes: &[Difference],
) -> Vec<FieldChange> {
    let mut declared = &object.body;
    let mut below: Vec<_> = changes
        .iter()
        .map(|change| change.path.0.as_slice())
        .collect();
    let mut levels = Vec::new();
    if !object.id.is_secret() {
        levels.push(FieldChange {
            name: String::new(),
            name_for_overlay: object.id.kind.clone(),
            before: declared.clone(),
            after: with_changes(declared, live, &below),
            is_shared: true,
        });
    }
    let mut parent = "";
    for step in &path.0 {
        (declared, live) = (step.in_declared(declared), step.in_live(live));
        below = below
            .iter()
            .filter_map(|steps| steps.strip_prefix(std::slice::from_ref(step)))
            .collect();
        let field = step.field().unwrap_or_default();
        let (name, name_for_overlay) = match (parent, field) {
            ("containers", "") => ("", "container"),
            ("template", "spec") => ("", "podSpec"),
            (_, "template") => ("", "podTemplate"),
            (_, "spec" | "metadata" | "jobTemplate") => ("", ""),
            _ => (field, field),
        };
        levels.push(FieldChange {
            name: name.to_owned(),
            name_for_overlay: name_for_overlay.to_owned(),
            before: decoded(&object.id, path, declared),
            after: decoded(&object.id, path, &with_changes(declared, live, &below)),
            is_shared: name.is_empty() || SHARED_FIELDS.contains(&name),
        });
        parent = field;
    }
    levels
}

/// The `declared` value, with what is `live` at the ends of the `paths`.
fn with_changes(declared: &Value, live: &Value, paths: &[&[Step]]) -> Value {
    if paths.iter().any(|steps| steps.is_empty()) {
        return live.clone();
    }
    let (mut value, mut added) = (declared.clone(), Vec::new());
    for group in paths.chunk_by(|a, b| a[0] == b[0]) {
        let (step, below) = (&group[0][0], group.iter().map(|steps| &steps[1..]));
        let new = with_changes(
            step.in_declared(declared),
            step.in_live(live),
            &below.collect::<Vec<_>>(),
        );
        match step {
            Step::Field(name) if new.is_null() => drop(as_map(&mut value).remove(name)),
            Step::Field(name) => drop(as_map(&mut value).insert(name.clone(), new)),
            Step::Item(item) => match item.declared.and_then(|index| value.get_mut(index)) {
                Some(old) => *old = new,
                None => added.push((item.index(), new)),
            },
        }
    }
    if value.is_array() || !added.is_empty() {
        let mut list: Vec<_> = items(&value)
            .iter()
            .filter(|item| !item.is_null())
            .cloned()
            .collect();
        for (index, item) in added {
            list.insert(index.min(list.len()), item);
        }
        value = list.into();
    }
    if live.is_null() && is_zero(&value) {
        Value::Null
    } else {
        value
    }
}

/// The levels within a file of settings, on the way to the first one that differs.
pub fn of_file(name: &str, old: &str, new: &str) -> Vec<FieldChange> {
    let both = |parse: fn(&str) -> Option<Value>| parse(old).zip(parse(new));
    let Some((before, after)) = both(parse_yaml).or_else(|| both(parse_ini)) else {
        return Vec::new();
    };
    let level = |name: &str, before: &Value, after: &Value| FieldChange {
        name: name.to_owned(),
        name_for_overlay: name.to_owned(),
        before: before.clone(),
        after: after.clone(),
        is_shared: true,
    };
    let as_overlay = FieldChange {
        name: String::new(),
        ..level("config", &before, &after)
    };
    let mut levels = vec![
        level(name, &before, &after),
        level("data", &before, &after),
        as_overlay,
    ];
    let (mut before, mut after) = (&before, &after);
    while let Some(name) = [after, before]
        .into_iter()
        .flat_map(|side| side.as_object().into_iter().flat_map(serde_json::Map::keys))
        .find(|name| before[name] != after[name])
    {
        (before, after) = (&before[name], &after[name]);
        levels.push(level(name, before, after));
    }
    levels
}

fn parse_yaml(text: &str) -> Option<Value> {
    manifest::parse_values(text)
        .ok()?
        .pop()
        .filter(Value::is_object)
}

/// Takes `name = value` and `name value` under `[section]`, and so flags and much of TOML too.
fn parse_ini(text: &str) -> Option<Value> {
    let (mut all, mut section) = (json!({}), None);
    for line in text
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with(['#', ';']))
    {
        if let Some(name) = line
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            section = Some(name);
        } else if let Some((name, value)) = line
            .split_once('=')
            .or_else(|| line.split_once([' ', '\t']))
        {
            let map = match section {
                Some(section) => child_map(&mut all, section),
                None => as_map(&mut all),
            };
            let value = value.trim().trim_end_matches([';', ',']).trim_matches('"');
            map.insert(name.trim().trim_start_matches('-').to_owned(), typed(value));
        }
    }
    (!is_zero(&all)).then_some(all)
}
