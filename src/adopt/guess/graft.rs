//! Makes the change of an object's field in a key of the values, whose shape may be the chart's own.

use serde_json::{Value, json};

use crate::adopt::file::without_expressions;
use crate::adopt::values::{is_scalar, leaves};
use crate::manifest::{self, align, emit};
use crate::object::{as_map, is_zero, items, plain_text};

/// The ways to change the value `held` as the field changes from `before` to `after`.
pub fn graft(held: &Value, before: &Value, after: &Value) -> Vec<Value> {
    let is_list = before.is_array() || after.is_array();
    match held {
        Value::String(text) if is_list || after.is_object() => in_yaml_text(text, before, after),
        // An empty key does not show which shape it takes.
        _ if is_list && is_zero(held) && !held.is_array() => {
            let as_list = in_list(&[], items(before), items(after));
            let as_map = in_map_by_name(held, items(before), items(after));
            let mut ways = [as_list, as_map];
            ways.rotate_left(usize::from(held.is_object()));
            ways.into_iter().flatten().collect()
        }
        Value::Object(_) if is_list => {
            Vec::from_iter(in_map_by_name(held, items(before), items(after)))
        }
        _ => Vec::from_iter(in_same_shape(held, before, after)),
    }
}

fn in_same_shape(held: &Value, before: &Value, after: &Value) -> Option<Value> {
    match (held, after) {
        _ if before == after => Some(held.clone()),
        (Value::Array(list), Value::Array(_) | Value::Null) => {
            in_list(list, items(before), items(after))
        }
        (_, Value::Null) => Some(Value::Null),
        (Value::Null, Value::Array(list)) => in_list(&[], items(before), list),
        (_, Value::Object(members)) if held.is_object() || is_zero(held) => {
            let mut new = held.clone();
            let map = as_map(&mut new);
            let gone = before
                .as_object()
                .into_iter()
                .flat_map(serde_json::Map::keys);
            for name in members
                .keys()
                .chain(gone)
                .filter(|name| before[name] != after[name])
            {
                match in_same_shape(&held[name], &before[name], &after[name])? {
                    Value::Null => map.remove(name),
                    value => map.insert(name.clone(), value),
                };
            }
            Some(new)
        }
        (Value::String(text), _)
            if is_scalar(after) && !text.is_empty() && *text == plain_text(before) =>
        {
            Some(plain_text(after).into())
        }
        _ => (is_scalar(after) && (is_scalar(held) || is_zero(held))).then(|| after.clone()),
    }
}

/// The `held` list may be only a part of the field's.
fn in_list(held: &[Value], before: &[Value], after: &[Value]) -> Option<Value> {
    let position = |list: &[Value], item: &Value| {
        let has_same_name =
            |other: &Value| other["name"].is_string() && other["name"] == item["name"];
        let equal = list.iter().position(|other| other == item);
        equal.or_else(|| {
            list.iter()
                .position(|other| has_same_name(other) || is_within(other, item))
        })
    };
    let mut list = held.to_vec();
    // What moves is taken out before it is put in again.
    let mut pairs = align(before, after);
    pairs.sort_by_key(|(old, _)| old.is_none());
    for (old, new) in pairs {
        let (old, index) = (old.map(|index| &before[index]), new);
        match (old, index.map(|index| &after[index])) {
            (old, new) if old == new => {}
            (Some(old), new) => match (position(&list, old), new) {
                (Some(at), Some(new)) => list[at] = in_same_shape(&list[at], old, new)?,
                (Some(at), None) => drop(list.remove(at)),
                // The template has the old item only as long as the values have none.
                (None, Some(new)) => list.push(new.clone()),
                (None, None) => return None,
            },
            (None, new) => {
                let next = after[index? + 1..]
                    .iter()
                    .find_map(|item| position(&list, item));
                list.insert(next.unwrap_or(list.len()), new?.clone());
            }
        }
    }
    Some(list.into())
}

/// Charts take variables, flags and other named items as a map too.
fn in_map_by_name(held: &Value, before: &[Value], after: &[Value]) -> Option<Value> {
    let mut new = held.clone();
    let map = as_map(&mut new);
    for item in before.iter().filter(|item| !after.contains(item)) {
        map.remove(&entry_of(item)?.0);
    }
    for item in after.iter().filter(|item| !before.contains(item)) {
        let (name, value) = entry_of(item)?;
        let old = before
            .iter()
            .filter_map(entry_of)
            .find(|(other, _)| *other == name);
        let value = match (&held[&name], old) {
            (held @ Value::Object(_), _) if is_scalar(&value) && !held["value"].is_null() => {
                in_same_shape(held, &Value::Null, &json!({"value": value}))?
            }
            (held @ Value::Object(_), Some((_, old))) => in_same_shape(held, &old, &value)?,
            _ => value,
        };
        map.insert(name, value);
    }
    Some(new)
}

fn entry_of(item: &Value) -> Option<(String, Value)> {
    if let Some(flag) = item.as_str().and_then(|text| text.strip_prefix('-')) {
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        return Some((name.trim_start_matches('-').to_owned(), value.into()));
    }
    let mut rest = item.as_object()?.clone();
    let name = plain_text(&rest.remove("name")?);
    Some((name, rest.remove("value").unwrap_or_else(|| rest.into())))
}

/// A text of YAML keeps its comments, and its expressions for `tpl`.
fn in_yaml_text(text: &str, before: &Value, after: &Value) -> Vec<Value> {
    let edited = |held: &Value| {
        let wanted = in_same_shape(held, before, after)?;
        manifest::rewrite(text, &wanted, without_expressions).ok()
    };
    let appended = || {
        let added = in_list(&[], items(before), items(after)).filter(|list| !is_zero(list))?;
        let lines = text
            .lines()
            .map(str::to_owned)
            .chain(emit::as_typed(&added));
        Some(lines.map(|line| line + "\n").collect())
    };
    let new = match manifest::parse_values(&without_expressions(text)).as_deref() {
        Ok([]) => edited(&Value::Null),
        Ok([held]) if !is_scalar(held) => edited(held),
        Ok(_) => None,
        Err(_) => appended(),
    };
    let mut ways = Vec::from_iter(new.map(Value::from));
    // Where an empty text is the default, a template often takes both forms.
    if text.is_empty() {
        ways.extend(in_same_shape(&Value::Null, before, after));
    }
    ways
}

/// For a list of the chart's own shape, to which an item is added or from which one is removed.
/// An added one is a copy of the item that makes its neighbour, with what tells the two apart.
pub fn by_analogy(held: &Value, before: &Value, after: &Value) -> Vec<Value> {
    let (held, before, after) = (items(held), items(before), items(after));
    let texts = |item| {
        leaves(item)
            .into_iter()
            .map(|(_, leaf)| plain_text(leaf))
            .collect::<Vec<_>>()
    };
    // The held item that has most of the texts of `item`, beyond those that `others` have too.
    let maker_of = |item, others: &[String]| {
        let own: Vec<String> = texts(item);
        let is_telling = |text: &&String| own.contains(text) && !others.contains(text);
        let counts = held
            .iter()
            .map(|model| texts(model).iter().filter(is_telling).count());
        let (at, count) = counts.enumerate().max_by_key(|(_, count)| *count)?;
        (count > 0).then_some(at)
    };
    let changed = |pair| {
        let mut list = held.to_vec();
        match pair {
            (Some(gone), None) => {
                let staying: Vec<_> = after.iter().flat_map(texts).collect();
                list.remove(maker_of(&before[gone], &staying)?);
            }
            (None, Some(index)) => {
                let neighbour = if index == 0 {
                    before.first()?
                } else {
                    &after[index - 1]
                };
                let at = maker_of(neighbour, &[])?;
                list.insert(
                    at + usize::from(index > 0),
                    copy_of(&held[at], neighbour, &after[index]),
                );
            }
            _ => return None,
        }
        Some(list.into())
    };
    align(before, after)
        .into_iter()
        .filter_map(changed)
        .collect()
}

fn copy_of(model: &Value, neighbour: &Value, new: &Value) -> Value {
    let (mut copy, theirs) = (model.clone(), leaves(neighbour));
    for (pointer, leaf) in leaves(model) {
        let mut same = theirs
            .iter()
            .filter(|(_, other)| plain_text(other) == plain_text(leaf));
        let counterpart =
            same.find_map(|(at, other)| new.pointer(at).filter(|value| value != other));
        if let Some((value, counterpart)) = copy.pointer_mut(&pointer).zip(counterpart) {
            value.clone_from(counterpart);
        }
    }
    copy
}

/// Whether `part` is not empty, and all of it is in `whole`. A switch of the chart's does not count.
pub fn is_within(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Null => false,
        Value::Object(map) => {
            let mut members = map
                .iter()
                .filter(|(name, value)| *name != "enabled" && !is_zero(value))
                .peekable();
            members.peek().is_some() && members.all(|(name, value)| is_within(value, &whole[name]))
        }
        Value::Array(list) => {
            let is_listed = |item| {
                items(whole)
                    .iter()
                    .any(|other| item == other || is_within(item, other))
            };
            !list.is_empty() && list.iter().all(is_listed)
        }
        scalar => is_scalar(whole) && plain_text(scalar) == plain_text(whole),
    }
}
