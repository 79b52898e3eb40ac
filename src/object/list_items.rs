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

/// Whether the word is a flag whose value may be the next word.
fn is_bare_flag(word: &Value) -> bool {
    is_flag(word) && !plain_text(word).contains('=')
}

/// The index of the flag, if the word at `index` is a part of a `--flag value`.
pub fn flag_of_pair(words: &[Value], index: usize) -> Option<usize> {
    let begins_pair = |at: &usize| matches!(words.get(*at..at + 2), Some([flag, value]) if is_bare_flag(flag) && !is_flag(value));
    (index.saturating_sub(1)..=index).find(begins_pair)
}

/// Whether the two are versions of one item, as `--level=1` and `--level=2` are.
pub fn are_namesakes(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(a), Value::String(b)) => a.split('=').next() == b.split('=').next(),
        _ => a == b || name_of(a).is_some_and(|name| name_of(b) == Some(name)),
    }
}

/// Whether the two are surely about different things: they have other names, or are rules of a Role
/// for other resources.
pub fn have_other_subjects(a: &Value, b: &Value) -> bool {
    let names = name_of(a).zip(name_of(b));
    (a.is_string() && !are_namesakes(a, b))
        || names.is_some_and(|(a, b)| a != b)
        || items(&a["resources"]) != items(&b["resources"])
}

/// The `path` with `[host=a.example.com]` in place of `[0]`, for each item that it leads through and
/// whose name no other in its `declared` list has. A name that `is_secret` is never written down.
pub fn with_names(path: &Path, mut declared: &Value, is_secret: &dyn Fn(&str) -> bool) -> Path {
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
            && !is_secret(name)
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
