//! Finds the credentials that stand outside Secrets: by the name under which a value is given, and
//! inside a text such as a URL, a command line or a configuration file.

mod in_text;
mod names;

use serde_json::{Map, Value};

pub use self::in_text::find_in_text;
pub use self::names::is_credential;
use crate::object::path::{Path, Step};

/// The name under which the value at `path` is given: its field, or the `name` beside a `value`.
pub fn name_at(path: &Path) -> &str {
    path.0.iter().fold("", |outer, step| match step {
        Step::Field(field) if field == "value" => outer,
        Step::Field(field) => field,
        Step::Item(item) => {
            let name = item.key.iter().find(|(field, _)| field == "name");
            name.map_or(outer, |(_, name)| name)
        }
    })
}

/// Whether the name of the value at `path` may stand next to it, where the path does not show it:
/// in the argument before it, or in an item of a list that has no keys.
pub fn may_be_named_by_neighbour(path: &Path) -> bool {
    let mut steps = path.0.iter().rev();
    let last = steps.find(|step| step.field() != Some("value"));
    matches!(last, Some(Step::Item(item)) if item.key.is_empty())
}

/// Offers each string and number in `value` to `replace`, after the name under which it is given.
/// Returns `None` if nothing was replaced.
pub fn replace_scalars(
    value: &Value,
    name: &str,
    replace: &mut impl FnMut(&str, &str) -> Option<String>,
) -> Option<Value> {
    let mut copy = None;
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::Number(number) => copy = replace(name, &number.to_string()).map(Value::from),
        Value::String(text) => copy = replace(name, text).map(Value::from),
        Value::Array(items) => {
            let mut flag = None;
            for (index, item) in items.iter().enumerate() {
                let own_flag = item.as_str().filter(|text| text.starts_with('-'));
                let name = match (flag, own_flag) {
                    (Some(flag), None) => flag,
                    _ => name,
                };
                if let Some(replaced) = replace_scalars(item, name, replace) {
                    copy.get_or_insert_with(|| value.clone())[index] = replaced;
                }
                flag = own_flag.filter(|flag| !flag.contains(['=', ' ']));
            }
        }
        Value::Object(map) => {
            for (key, member) in map {
                let name = name_of_member(map, key, name);
                if let Some(replaced) = replace_scalars(member, name, replace) {
                    copy.get_or_insert_with(|| value.clone())[key] = replaced;
                }
            }
        }
    }
    copy
}

fn name_of_member<'a>(map: &'a Map<String, Value>, key: &'a str, outer: &'a str) -> &'a str {
    match key {
        "value" => map.get("name").and_then(Value::as_str).unwrap_or(outer),
        // In an ExternalSecret, it names the key of the Secret that is to be filled.
        "secretKey" if map.contains_key("remoteRef") => "key",
        _ => key,
    }
}

#[cfg(test)]
mod tests;
