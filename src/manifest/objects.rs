//! Extracts the Kubernetes objects from a manifest.

use serde_json::Value;

use super::error::ManifestError;
use super::limits::Budget;
use super::values::for_each_value;
use crate::object::{Declared, Identity};

/// Every object in a YAML or JSON text. A `List` is replaced by its items.
pub fn parse(text: &str) -> Result<Vec<Declared>, ManifestError> {
    parse_within(text, &mut Budget::default())
}

/// Like [`parse`], for one of several texts that share a limit on memory.
pub fn parse_within(text: &str, budget: &mut Budget) -> Result<Vec<Declared>, ManifestError> {
    let mut objects = Vec::new();
    for_each_value(text, budget, |document, value| {
        collect(value, None, &mut objects)
            .map_err(|problem| ManifestError::new(document.content_line(), problem))
    })?;
    Ok(objects)
}

/// The objects of one document that is parsed already.
pub fn objects_in(document: Value) -> Result<Vec<Declared>, String> {
    let mut objects = Vec::new();
    collect(document, None, &mut objects)?;
    Ok(objects)
}

/// Adds the objects in `value` to `objects`. The items of a typed list such as `ConfigMapList` may
/// omit `apiVersion` and `kind`, which `list` then supplies.
fn collect(
    mut value: Value,
    list: Option<(&str, &str)>,
    objects: &mut Vec<Declared>,
) -> Result<(), String> {
    let map = match &mut value {
        Value::Null => return Ok(()),
        Value::Array(items) => {
            return items
                .drain(..)
                .try_for_each(|item| collect(item, list, objects));
        }
        Value::Object(map) if map.is_empty() => return Ok(()),
        Value::Object(map) => map,
        _ => return Err("expected a Kubernetes object, found plain text".into()),
    };
    if let Some((api_version, kind)) = list
        && !map.contains_key("kind")
        && !map.contains_key("apiVersion")
    {
        map.insert("apiVersion".into(), api_version.into());
        map.insert("kind".into(), kind.into());
    }
    let text = |value: &Value| {
        value
            .as_str()
            .filter(|text| !text.is_empty())
            .map(str::to_owned)
    };
    let kind = text(&value["kind"]).ok_or("the object has no `kind`")?;
    let api_version =
        text(&value["apiVersion"]).ok_or_else(|| format!("the {kind} has no `apiVersion`"))?;
    let name = text(&value["metadata"]["name"]);
    if let Some(item_kind) = kind.strip_suffix("List")
        && (name.is_none() || value["items"].is_array())
    {
        return collect(
            value["items"].take(),
            Some((&api_version, item_kind)),
            objects,
        );
    }
    let name = match name {
        Some(name) => name,
        // The server generated the object's name, so the live object cannot be looked up.
        None if value["metadata"]["generateName"].is_string() => return Ok(()),
        None => {
            return Err(format!(
                "the {kind} has no `metadata.name`, or one that is not a string"
            ));
        }
    };
    let namespace = match &value["metadata"]["namespace"] {
        namespace @ (Value::Null | Value::String(_)) => text(namespace),
        _ => {
            return Err(format!(
                "the `metadata.namespace` of {kind}/{name} is not a string; put it in quotes"
            ));
        }
    };
    let is_bad = |segment: &str| matches!(segment, "" | "." | "..") || segment.contains(['/', '%']);
    if api_version
        .splitn(2, '/')
        .chain([name.as_str()])
        .chain(namespace.as_deref())
        .any(is_bad)
    {
        return Err(format!(
            "{kind}/{name} has a name, namespace or apiVersion that no server accepts"
        ));
    }
    objects.push(Declared {
        kind_aliases: Vec::new(),
        id: Identity {
            api_version,
            kind,
            namespace,
            name,
        },
        body: value,
    });
    Ok(())
}
