//! A chart's values by their keys, and changes to them. No I/O.

use serde_json::{Map, Value};

use crate::object::path::{Path, Step};
use crate::object::{as_map, items, plain_text};

/// The names that lead to a value, such as `image` and `tag`.
pub type Key = Vec<String>;
/// Keys to set together. Null removes a default, as it does for Helm.
pub type Assignments = Vec<(Key, Value)>;

/// Null if there is no such key.
pub fn get<'a>(values: &'a Value, key: &[String]) -> &'a Value {
    key.iter().fold(values, |value, name| &value[name])
}

/// The members of a map by their names, or the items of a list by their indexes.
pub fn members(value: &Value) -> impl Iterator<Item = (String, &Value)> {
    let of_map = value.as_object().into_iter().flatten();
    let of_list = items(value).iter().enumerate();
    of_map
        .map(|(name, member)| (name.clone(), member))
        .chain(of_list.map(|(index, item)| (index.to_string(), item)))
}

/// One step of a JSON pointer.
pub fn pointer_step(name: &str) -> String {
    Path(vec![Step::Field(name.to_owned())]).pointer()
}

/// The fewest assignments that take `key` from the value `old` to `new`.
pub fn changes(key: &[String], old: &Value, new: &Value) -> Assignments {
    match new {
        _ if old == new => Vec::new(),
        Value::Object(map) if !map.is_empty() || old.is_object() => {
            let gone = old.as_object().into_iter().flat_map(Map::keys);
            let names = map
                .keys()
                .chain(gone.filter(|name| !map.contains_key(*name)));
            names
                .flat_map(|name| changes(&child(key, name), &old[name], &new[name]))
                .collect()
        }
        _ => vec![(key.to_vec(), new.clone())],
    }
}

pub fn is_scalar(value: &Value) -> bool {
    !value.is_null() && !value.is_object() && !value.is_array()
}

/// Each scalar in `value`, after its JSON pointer.
pub fn leaves(value: &Value) -> Vec<(String, &Value)> {
    if is_scalar(value) {
        return vec![(String::new(), value)];
    }
    let below = |(name, member): (String, _)| {
        let step = pointer_step(&name);
        let leaves = leaves(member).into_iter();
        leaves.map(move |(pointer, leaf)| (format!("{step}{pointer}"), leaf))
    };
    members(value).flat_map(below).collect()
}

pub fn child(key: &[String], name: &str) -> Key {
    [key, &[name.to_owned()]].concat()
}

/// Lays `over` on `values` as Helm does with a further values file: maps merge, and all else is
/// replaced.
pub fn merge(values: &mut Value, over: &Value) {
    match over {
        Value::Object(members) => {
            let map = as_map(values);
            for (name, member) in members {
                merge(map.entry(name).or_insert(Value::Null), member);
            }
        }
        other => values.clone_from(other),
    }
}

pub fn assign(values: &mut Value, assignments: &[(Key, Value)]) {
    for (key, value) in assignments {
        let nested = key.iter().rev().fold(value.clone(), |inner, name| {
            [(name.clone(), inner)].into_iter().collect()
        });
        merge(values, &nested);
    }
}

pub fn remove(values: &mut Value, key: &[String]) {
    if let Some((name, parents)) = key.split_last() {
        let parent = parents
            .iter()
            .try_fold(values, |value, step| value.get_mut(step));
        if let Some(Value::Object(map)) = parent {
            map.remove(name);
        }
    }
}

/// As reports print a path.
pub fn spelled(key: &[String]) -> String {
    Path(key.iter().cloned().map(Step::Field).collect()).to_string()
}

/// As `--set` takes it.
pub fn spelled_for_set(key: &Key) -> String {
    let escaped = |name: &String| {
        let escape = |c: char| ".,=[\\".contains(c).then_some('\\').into_iter().chain([c]);
        name.chars().flat_map(escape).collect::<String>()
    };
    key.iter().map(escaped).collect::<Vec<_>>().join(".")
}

/// The numbers that Go would print with an exponent if they were floats.
pub fn large_integers(values: &Value) -> Assignments {
    let is_large = |value: &Value| {
        value
            .as_i64()
            .is_some_and(|number| number.unsigned_abs() >= 1_000_000)
    };
    changes(&[], &Value::Null, values)
        .into_iter()
        .filter(|(_, value)| is_large(value))
        .collect()
}

/// Every string and number in `value`, at any depth.
pub fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Null | Value::Bool(_) => Vec::new(),
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(map) => map.values().flat_map(texts).collect(),
        scalar => vec![plain_text(scalar)],
    }
}
