//! Tells the items of a list without keys apart by what they hold, since a chart may move them.

use serde_json::Value;

use super::path::{Item, Path, Step};
use super::{items, plain_text};

/// The fields by which people know such an item: a route, an Ingress rule, its paths, a toleration,
/// a spread constraint, and a rule of Prometheus. The first that the item has counts.
const NAMING_FIELDS: &[&str] = &[
    "name",
    "host",
    "path",
    "key",
    "topologyKey",
    "alert",
    "record",
];

fn name_of(item: &Value) -> Option<(&'static str, &str)> {
    let mut fields = NAMING_FIELDS.iter();
    fields.find_map(|field| Some((*field, item.get(field)?.as_str()?)))
}

pub fn is_flag(word: &Value) -> bool {
    word.as_str().is_some_and(|word| word.starts_with('-'))
}

/// Whether the two are versions of one item, as `--level=1` and `--level=2` are.
pub fn are_namesakes(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(a), Value::String(b)) => a.split('=').next() == b.split('=').next(),
        _ => a == b || name_of(a).is_some_and(|name| name_of(b) == Some(name)),
    }
}

/// Whether an item is about something else after a change: it has another name, or it is a rule of
/// a Role for other resources.
pub fn has_other_subject(old: &Value, new: &Value) -> bool {
    name_of(old) != name_of(new) || items(&old["resources"]) != items(&new["resources"])
}

/// The `path` with `[host=a.example.com]` in place of `[0]`, for each item that it leads through and
/// whose name no other in its `declared` list has.
pub fn with_names(path: &Path, mut declared: &Value) -> Path {
    let mut named = path.clone();
    for step in named
        .0
        .split_last_mut()
        .into_iter()
        .flat_map(|(_, parents)| parents)
    {
        let siblings = items(declared);
        declared = step.in_declared(declared);
        if let (Step::Item(Item { key, .. }), Some((field, name))) = (step, name_of(declared))
            && key.is_empty()
            && siblings
                .iter()
                .filter(|item| plain_text(&item[field]) == name)
                .count()
                == 1
        {
            key.push((field.to_owned(), name.to_owned()));
        }
    }
    named
}

/// Whether the item at `index` of the `live` list is none of the `declared` ones, and can stand
/// beside them. A word of a command line cannot without its flag.
pub fn fits_beside(
    declared: &[Value],
    live: &[Value],
    index: usize,
    is_command_line: bool,
) -> bool {
    let mut item = live.get(index);
    if is_command_line {
        let before = index.checked_sub(1).and_then(|before| live.get(before));
        let before = before.filter(|word| !plain_text(word).contains('='));
        item = item.into_iter().chain(before).find(|word| is_flag(word));
    }
    item.is_some_and(|item| !declared.iter().any(|other| are_namesakes(item, other)))
}
