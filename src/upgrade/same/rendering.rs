//! Where two renderings of one chart differ, down to the line of a text. No I/O.
//!
//! The [`fingerprint`] of such differences is a stored format: how places are named and hashed
//! cannot change under `v1`.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::helm::Record;
use crate::manifest;
use crate::model::ObjectResult;
use crate::object::{base64, hex, plain_text};

const HOOK: &str = "hook ";

/// A revision's documents, hooks included. Each is known by its kind and its position among those
/// of that kind, since its name may be random.
pub struct Rendering(BTreeMap<String, Value>);

/// For each place that differs, what the second rendering has there.
pub type Differences = BTreeMap<String, Value>;

impl Rendering {
    pub fn of(record: &Record) -> Self {
        let hooks = record
            .hooks()
            .iter()
            .map(|hook| (HOOK, hook.manifest.as_str()));
        let (mut documents, mut counts) = (BTreeMap::new(), HashMap::new());
        for (origin, text) in std::iter::once(("", record.manifest.as_str())).chain(hooks) {
            // What cannot be parsed is compared as text.
            for mut document in manifest::parse_values(text).unwrap_or_else(|_| vec![text.into()]) {
                let kind = format!("{origin}{}", plain_text(&document["kind"]));
                let position = *counts
                    .entry(kind.clone())
                    .and_modify(|count| *count += 1)
                    .or_insert(0_usize);
                decode_secret(&mut document);
                documents.insert(format!("{kind} {position}"), document);
            }
        }
        Self(documents)
    }

    /// Takes in the objects, but not the hooks, that only `other` has.
    pub fn add_missing_objects(&mut self, other: &Self) {
        for (key, document) in other.0.iter().filter(|(key, _)| !key.starts_with(HOOK)) {
            self.0
                .entry(key.clone())
                .or_insert_with(|| document.clone());
        }
    }

    /// Takes over from `next` each excused edit of `object` that `next` only repeats, as a chart
    /// that looks up its own Secret does. Deploying that would change nothing.
    pub fn adopt_excused(&mut self, next: &Self, object: &ObjectResult) {
        let Some(comparison) = object.status.comparison() else {
            return;
        };
        let id = object.id();
        let mut live = comparison.live.body.clone();
        live["kind"] = id.kind.as_str().into();
        decode_secret(&mut live);
        let documents = self.0.iter_mut().filter(|(_, document)| {
            document["kind"] == id.kind && document["metadata"]["name"] == id.name
        });
        for (key, document) in documents {
            for (difference, _) in &comparison.verdict.excused {
                let pointer = difference.path.pointer();
                if let Some(ours) = document.pointer_mut(&pointer)
                    && let Some(theirs) = next.0.get(key).and_then(|next| next.pointer(&pointer))
                    && live.pointer(&pointer) == Some(theirs)
                {
                    ours.clone_from(theirs);
                }
            }
        }
    }

    pub fn differences_to(&self, other: &Self) -> Differences {
        let mut differences = Differences::new();
        for key in self.0.keys().chain(other.0.keys()).collect::<BTreeSet<_>>() {
            let [ours, theirs] =
                [self, other].map(|rendering| rendering.0.get(key).unwrap_or(&Value::Null));
            collect(key, ours, theirs, &mut differences);
        }
        differences
    }
}

pub fn fingerprint(differences: &Differences) -> String {
    format!(
        "v1.{}",
        hex(&Sha256::digest(json!(differences).to_string())[..16])
    )
}

/// A file in a Secret can then be compared by its lines.
fn decode_secret(document: &mut Value) {
    if document["kind"] != "Secret" {
        return;
    }
    for value in document
        .get_mut("data")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|data| data.values_mut())
    {
        let text = value.as_str().and_then(base64::decode_text);
        if let Some(text) =
            text.filter(|text| !text.contains(|c: char| c.is_control() && !c.is_ascii_whitespace()))
        {
            *value = text.into();
        }
    }
}

/// Goes down to the leaves, also where one side is absent.
fn collect(place: &str, old: &Value, new: &Value, differences: &mut Differences) {
    if old == new {
        return;
    }
    let [(old_leaf, old_parts), (new_leaf, new_parts)] = [old, new].map(split);
    if old_leaf != new_leaf {
        differences.insert(place.to_owned(), new_leaf);
    }
    for step in old_parts
        .keys()
        .chain(new_parts.keys())
        .collect::<BTreeSet<_>>()
    {
        let [old, new] =
            [&old_parts, &new_parts].map(|parts| parts.get(step).map_or(&Value::Null, |part| part));
        collect(&format!("{place}{step}"), old, new, differences);
    }
}

/// What a value has at its own place, and its parts by the step that leads to each.
fn split(value: &Value) -> (Value, BTreeMap<String, Cow<'_, Value>>) {
    match value {
        Value::Object(map) => (
            json!({}),
            map.iter()
                .map(|(key, member)| (format!("/{}", json!(key)), Cow::Borrowed(member)))
                .collect(),
        ),
        Value::Array(items) => (
            json!([]),
            items
                .iter()
                .enumerate()
                .map(|(index, item)| (format!("/{index}"), Cow::Borrowed(item)))
                .collect(),
        ),
        Value::String(text) => {
            let mut lines = lines(text).into_iter();
            let first = lines.next().unwrap_or_default();
            (
                first.into(),
                lines
                    .zip(2..)
                    .map(|(line, number)| (format!("#{number}"), Cow::Owned(line.into())))
                    .collect(),
            )
        }
        scalar => (scalar.clone(), BTreeMap::new()),
    }
}

/// A PEM block counts as one line. Two certificates that are made in a row share some of theirs.
pub fn lines(text: &str) -> Vec<String> {
    let (mut lines, mut is_in_pem) = (Vec::<String>::new(), false);
    for line in text.split('\n') {
        match lines.last_mut() {
            Some(block) if is_in_pem => *block += line,
            _ => lines.push(line.to_owned()),
        }
        is_in_pem = (is_in_pem || line.contains("-----BEGIN")) && !line.contains("-----END");
    }
    lines
}
