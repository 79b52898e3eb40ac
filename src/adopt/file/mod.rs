//! The user's own values file, which `--update` edits in place.

mod saved_text;

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use similar::DiffTag;
use similar::udiff::UnifiedHunkHeader;

use self::saved_text::SavedText;
use super::values::{self, Assignments};
use crate::files;
use crate::manifest::{self, Budget, ManifestError, align};
use crate::model::{Code, Error};
use crate::object::diff::diff;
use crate::object::pattern::Pattern;
use crate::object::{as_map, items, plain_text};

/// An expression of Ansible's or Helmfile's.
static EXPRESSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{.*?\}\}").expect("the pattern is valid"));
/// What begins an expression, and in Jinja a statement or a comment.
const TEMPLATE_MARKS: [&str; 3] = ["{{", "{%", "{#"];
/// What fills the place of an expression that YAML cannot read.
const FILLER: &str = "_";

#[derive(Clone)]
pub struct ValuesFile {
    pub path: PathBuf,
    saved: SavedText,
    /// With the edits so far.
    text: String,
    /// Where the document with the values is in the `text`, and what it reads as.
    span: Range<usize>,
    document: Value,
    /// The `document` before any edit.
    original: Value,
    /// The JSON pointer to the values in the `document`.
    at: String,
    /// It is YAML only once its expressions are blanked.
    has_bare_expressions: bool,
    /// Ansible or Helmfile may evaluate it.
    may_be_template: bool,
}

/// `text` with each expression as a word of the same length.
pub fn without_expressions(text: &str) -> String {
    let blank = |found: &regex::Captures<'_>| FILLER.repeat(found[0].len());
    EXPRESSION.replace_all(text, blank).into_owned()
}

/// Each document of the `text`, and where it is.
fn documents(text: &str) -> Result<Vec<(Range<usize>, Value)>, ManifestError> {
    let mut all = Vec::new();
    manifest::for_each_value(text, &mut Budget::default(), |document, value| {
        let start = document.text.as_ptr().addr() - text.as_ptr().addr();
        all.push((start..start + document.text.len(), value));
        Ok(())
    })?;
    Ok(all)
}

/// The JSON pointer to `target`, which is a part of `value`.
fn pointer_to(target: &Value, value: &Value) -> Option<String> {
    if std::ptr::eq(target, value) {
        return Some(String::new());
    }
    values::members(value)
        .find_map(|(step, member)| Some(values::pointer_step(&step) + &pointer_to(target, member)?))
}

impl ValuesFile {
    pub fn open(path: &Path, at: Option<&Pattern>) -> Result<Self, Error> {
        let bad = |cause: &dyn Display| {
            Error::new(Code::BadInput, format!("{}: {cause}", path.display()))
        };
        if files::is_read_once(&path.to_string_lossy()) {
            return Err(bad(&"it is no regular file"));
        }
        let bytes = files::read(path).map_err(|cause| bad(&cause))?;
        files::check_writable(path).map_err(|cause| bad(&cause))?;
        let saved = SavedText::new(bytes).map_err(|cause| bad(&cause))?;
        let (mut all, has_bare_expressions) = match documents(&saved.text) {
            Ok(all) => (all, false),
            Err(cause) => (
                documents(&without_expressions(&saved.text)).map_err(|_| bad(&cause))?,
                true,
            ),
        };
        if all.iter().any(|(_, document)| document["sops"].is_object()) {
            return Err(bad(&"it is encrypted with SOPS")
                .with_hint("use --into, and add those values with `sops edit`"));
        }
        let last = all.last().cloned();
        all.retain(|(_, document)| !document.is_null());
        if all.is_empty() {
            all.extend(last);
        }
        let mut places = Vec::new();
        for (index, (_, document)) in all.iter().enumerate() {
            for found in at.map_or_else(|| vec![document], |at| at.values_in(document)) {
                // Helmfile lists files and maps of values, of which the last wins.
                let inline = items(found)
                    .iter()
                    .rfind(|item| at.is_some() && item.is_object());
                let found = inline.unwrap_or(found);
                places.push((
                    index,
                    pointer_to(found, document),
                    found.is_object() || found.is_null(),
                ));
            }
        }
        let (index, pointer) = match (places.as_slice(), at) {
            ([(index, Some(pointer), true)], _) => (*index, pointer.clone()),
            ([], Some(at)) => return Err(bad(&format_args!("it has no {at}"))),
            ([_], Some(at)) => return Err(bad(&format_args!("{at} is no map of values"))),
            (_, Some(at)) => return Err(bad(&format_args!("{at} names {} places", places.len()))),
            (_, None) if all.len() > 1 => {
                let error = bad(&format_args!("it has {} documents", all.len()));
                return Err(error.with_hint("use --into, or say with --at where the values are"));
            }
            (_, None) => {
                if let Some(at) = saved.text.find(":\u{a0}") {
                    let line = manifest::line_at(&saved.text, at) + 1;
                    return Err(bad(&format_args!(
                        "line {line} has a no-break space where a plain one belongs"
                    )));
                }
                let error = bad(&"it is not one map of values");
                return Err(error.with_hint("say with --at where the values are"));
            }
        };
        let (span, document) = all.swap_remove(index);
        let is_named_template = path
            .extension()
            .is_some_and(|end| end == "gotmpl" || end == "j2");
        Ok(Self {
            path: path.to_owned(),
            text: saved.text.clone(),
            saved,
            span,
            original: document.clone(),
            document,
            at: pointer,
            has_bare_expressions,
            may_be_template: at.is_some() || has_bare_expressions || is_named_template,
        })
    }

    /// As they are read back from the edited text.
    pub fn values(&self) -> &Value {
        self.document.pointer(&self.at).unwrap_or(&Value::Null)
    }

    /// Gives `key` in `values` what the file has for it. What the file's reader would evaluate first
    /// cannot be known, and stays.
    pub fn read_back(&self, key: &[String], values: &mut Value) {
        let Some((name, parents)) = key.split_last() else {
            return;
        };
        let parent = as_map(parents.iter().fold(values, |value, step| {
            as_map(value).entry(step).or_insert(Value::Null)
        }));
        match values::get(self.values(), parents).get(name) {
            Some(read) if is_templated(read) => {}
            Some(read) => drop(parent.insert(name.clone(), read.clone())),
            None => drop(parent.remove(name)),
        }
    }

    /// Fails if the file has keys, and none of them is one of the `known` values.
    pub fn check_belongs_to(&self, known: &Value) -> Result<(), Error> {
        let mut names = values::members(self.values())
            .map(|(name, _)| name)
            .peekable();
        if names.peek().is_none() || names.any(|name| known.get(name).is_some()) {
            return Ok(());
        }
        let message = format!(
            "{} has no key of the chart or the release",
            self.path.display()
        );
        Err(Error::new(Code::BadInput, message).with_hint("say with --at where the values are"))
    }

    /// Makes all the `assignments`, or none. The release has the values `deployed`, which include
    /// the chart's `defaults`.
    pub fn set(
        &mut self,
        assignments: &Assignments,
        deployed: &Value,
        defaults: &Value,
    ) -> Result<(), Error> {
        let mut edited = self.clone();
        for (key, new) in assignments {
            let has_default = !values::get(defaults, key).is_null();
            edited
                .set_one(key, values::get(deployed, key), new, has_default)
                .map_err(|why| {
                    let message =
                        format!("in {}, {} {why}", self.path.display(), values::spelled(key));
                    Error::new(Code::NotEditable, message)
                        .with_hint("edit it by hand, or use --into")
                })?;
        }
        *self = edited;
        Ok(())
    }

    fn set_one(
        &mut self,
        key: &[String],
        old: &Value,
        new: &Value,
        has_default: bool,
    ) -> Result<(), String> {
        let mut wanted = self.document.clone();
        let (Some(mut parent), Some((name, parents))) =
            (wanted.pointer_mut(&self.at), key.split_last())
        else {
            return Ok(());
        };
        for step in parents {
            parent = as_map(parent).entry(step).or_insert(Value::Null);
            if !parent.is_object() && !parent.is_null() {
                return Err(conflict(parent));
            }
        }
        let map = as_map(parent);
        let value = match map.remove(name) {
            Some(held) => {
                Some(rebased(&held, old, new)?).filter(|value| !value.is_null() || has_default)
            }
            None => Some(new.clone()),
        };
        map.extend(value.map(|value| (name.clone(), value)));
        for mark in TEMPLATE_MARKS {
            let count = |document: &Value| document.to_string().matches(mark).count();
            if self.may_be_template && count(&wanted) > count(&self.document) {
                return Err(format!(
                    "would get a `{mark}`, which the file's reader may evaluate"
                ));
            }
        }
        let read = if self.has_bare_expressions {
            without_expressions
        } else {
            str::to_owned
        };
        let text = manifest::rewrite(&self.text[self.span.clone()], &wanted, read)
            .map_err(|why| why.to_string())?;
        self.text.replace_range(self.span.clone(), &text);
        self.span.end = self.span.start + text.len();
        self.document = wanted;
        Ok(())
    }

    /// Only the lines that change, since their neighbours may hold anything.
    pub fn diff(&self) -> String {
        let name = self.path.display();
        let [old, new] =
            [&self.saved.text, &self.text].map(|text| text.lines().collect::<Vec<_>>());
        let mut lines = Vec::new();
        for edit in diff(&old, &new, None) {
            if edit.tag() != DiffTag::Equal {
                lines.push(format!("{}\n", UnifiedHunkHeader::new(&[edit])));
                let changes = edit.iter_changes(&old, &new);
                lines.extend(changes.map(|line| format!("{}{}\n", line.tag(), line.value())));
            }
        }
        if lines.is_empty() {
            return String::new();
        }
        format!("--- {name}\n+++ {name}\n{}", lines.concat())
    }

    /// The texts of the values that no edit has touched.
    pub fn untouched_texts(&self) -> Vec<String> {
        let [old, new] = [&self.original, &self.document]
            .map(|document| values::texts(document).into_iter().collect::<HashSet<_>>());
        let touched: Vec<_> = old.symmetric_difference(&new).collect();
        let is_untouched =
            |text: &&String| !touched.iter().any(|other| other.contains(text.as_str()));
        old.intersection(&new)
            .filter(is_untouched)
            .cloned()
            .collect()
    }

    /// What [`Self::save`] would write.
    pub fn bytes(&self) -> Vec<u8> {
        self.saved.bytes_for(&self.text)
    }

    pub fn is_edited(&self) -> bool {
        self.text != self.saved.text
    }

    pub fn save(&self) -> Result<(), Error> {
        let save = || {
            let _lock = files::lock_for_rewrite(&self.path)?;
            if files::read(&self.path)? != self.saved.bytes {
                return Err(std::io::Error::other(
                    "it was changed during the run, and is left as it is",
                ));
            }
            files::replace(&self.path, &self.bytes())
        };
        save().map_err(|cause| {
            Error::new(Code::BadInput, format!("{}: {cause}", self.path.display()))
        })
    }
}

/// What the file should have in place of `held`, so that the release's value goes from `old` to
/// `new`. Where the file differs from the release, it must stay as it is.
fn rebased(held: &Value, old: &Value, new: &Value) -> Result<Value, String> {
    let is_held = |value: &Value| held == value || plain_text(held) == plain_text(value);
    match (held, old, new) {
        _ if old == new || held == new => Ok(held.clone()),
        (Value::String(_), _, Value::Number(number)) if is_held(old) => {
            Ok(number.to_string().into())
        }
        _ if held.is_null() || is_held(old) => Ok(new.clone()),
        (Value::Object(map), Value::Object(before), Value::Object(after)) => {
            let mut map = map.clone();
            for name in before
                .keys()
                .chain(after.keys())
                .filter(|name| old[name] != new[name])
            {
                match rebased(&held[name], &old[name], &new[name])? {
                    Value::Null => map.remove(name),
                    value => map.insert(name.clone(), value),
                };
            }
            Ok(map.into())
        }
        (Value::Array(list), Value::Array(before), Value::Array(after))
            if list.len() == before.len() =>
        {
            let item = |pair| match pair {
                (Some(at), Some(wanted)) => Some(rebased(&held[at], &old[at], &new[wanted])),
                (None, Some(wanted)) => Some(Ok(Value::clone(&new[wanted]))),
                (Some(at), None) if held[at] != old[at] => Some(Err(conflict(&held[at]))),
                _ => None,
            };
            align(before, after).into_iter().filter_map(item).collect()
        }
        _ => Err(conflict(held)),
    }
}

fn is_templated(value: &Value) -> bool {
    let text = value.to_string();
    text.contains("{{") || text.contains(&FILLER.repeat("{{x}}".len()))
}

fn conflict(held: &Value) -> String {
    if is_templated(held) {
        "is templated".to_owned()
    } else {
        "has another value than the release, which is not deployed or is overridden".to_owned()
    }
}

#[cfg(test)]
mod tests;
