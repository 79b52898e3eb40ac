//! An address, `[NAMESPACE/]KIND/NAME[:PATH]`, as `--ignore` and `--only` take it.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use super::rule_set::{Coverage, PathCheck, Rule, Rules};
use super::selector::{Matcher, ObjectSelector, Property, Scope};
use crate::compare::Difference;
use crate::object::Declared;
use crate::object::pattern::Pattern;

/// Kinds whose objects may have colons in their names, as in `system:reader`.
const COLON_KINDS: &[&str] = &["role", "rolebinding", "clusterrole", "clusterrolebinding"];
const FORM: &str = "expected [NAMESPACE/]KIND/NAME[:PATH], where `*` is any kind or name";

#[derive(Clone, Debug)]
pub struct Address {
    text: String,
    /// Several if a colon may or may not be part of the name. An object matches at most one.
    readings: Vec<(ObjectSelector, Coverage)>,
}

/// What some addresses name of one object.
pub struct Named<'a>(Vec<&'a Coverage>);

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let slashes = text
            .split(':')
            .next()
            .unwrap_or_default()
            .matches('/')
            .count();
        let parts: Vec<_> = text.splitn(slashes + 1, '/').collect();
        let (namespace, kind, rest) = match parts[..] {
            _ if parts
                .iter()
                .any(|part| part.is_empty() || part.starts_with(':')) =>
            {
                return Err(FORM.into());
            }
            [kind, rest] => (None, kind, rest),
            [namespace, kind, rest] => (Some(namespace), kind, rest),
            _ => return Err(FORM.into()),
        };
        let namespace = namespace
            .map(|namespace| Matcher::glob(namespace, false))
            .transpose()?;
        let mut selector = ObjectSelector::default().and(Property::Namespace, namespace);
        if kind
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
        {
            selector.kubectl_kind = Some(kind.to_owned());
        } else {
            selector = selector.and(Property::Kind, Some(Matcher::glob(kind, true)?));
        }
        let reading = |(name, paths): (&str, Option<&str>)| -> Result<_, String> {
            let name = Some(Matcher::glob(name, false)?);
            let coverage = paths.map_or(Ok(Coverage::everything()), Coverage::parse);
            Ok((
                selector.clone().and(Property::Name, name),
                coverage.map_err(|error| error.to_string())?,
            ))
        };
        let splits = rest
            .match_indices(':')
            .map(|(at, _)| (&rest[..at], Some(&rest[at + 1..])));
        let splits = splits.chain([(rest, None)]);
        let readings: Vec<_> = if may_have_colons(kind) {
            let is_name =
                |(name, _): &(&str, _)| !name.contains(['[', '"']) && !name.ends_with(':');
            splits.filter(is_name).map(reading).collect()
        } else {
            splits.take(1).map(reading).collect()
        };
        if readings.iter().all(Result::is_err) {
            let first_error = readings.into_iter().find_map(Result::err);
            return Err(first_error.unwrap_or_else(|| "the name has a bracket or a quote".into()));
        }
        Ok(Self {
            text: text.to_owned(),
            readings: readings.into_iter().flatten().collect(),
        })
    }
}

fn may_have_colons(kind: &str) -> bool {
    let name = kind
        .split('.')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    COLON_KINDS.contains(&name.strip_suffix('s').unwrap_or(&name))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Rules {
    /// Adds the rule of one `--ignore`.
    pub fn add_flag(&mut self, text: &str) -> Result<(), String> {
        for (selector, coverage) in text.parse::<Address>()?.readings {
            let mut rule = Rule::new(format!("--ignore {text}"), selector, coverage);
            if rule.selector.kubectl_kind.is_some() {
                rule.path_check = PathCheck::Always;
            }
            self.add(rule);
        }
        Ok(())
    }
}

impl<'a> Named<'a> {
    /// `None` if none of the `addresses` names the object.
    pub fn by(addresses: &'a [Address], object: &Declared) -> Option<Self> {
        let readings = addresses.iter().flat_map(|address| &address.readings);
        let named = readings.filter(|(selector, _)| selector.selects(Scope::default(), object));
        let coverages: Vec<_> = named.map(|(_, coverage)| coverage).collect();
        (!coverages.is_empty()).then_some(Self(coverages))
    }

    pub fn includes_absence(&self) -> bool {
        self.0.iter().any(|coverage| coverage.absence)
    }

    /// Whether an address has no path.
    pub fn is_whole_object(&self) -> bool {
        let mut edits = self.0.iter().flat_map(|coverage| &coverage.edits);
        edits.any(|edits| edits.fields.is_everything())
    }

    /// `declared` and `live` are the whole objects.
    pub fn includes(&self, difference: &Difference, declared: &Value, live: &Value) -> bool {
        let mut edits = self.0.iter().flat_map(|coverage| &coverage.edits);
        edits.any(|edits| edits.fields.cover(difference, declared, live))
    }

    /// Whether a path of an address leads into the difference, and so names only a part of it.
    pub fn leads_into(&self, difference: &Difference, declared: &Value, live: &Value) -> bool {
        !difference.is_reordering()
            && self.paths().any(|path| {
                let at = path.follow(&difference.path.0, declared, live);
                at.is_some_and(|at| !at.is_at_end())
            })
    }

    /// Whether `path` is at or below a path of an address.
    pub fn includes_path(&self, path: &Pattern) -> bool {
        self.is_whole_object() || self.paths().any(|named| named.contains(path))
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a Pattern> {
        let edits = self.0.iter().flat_map(|coverage| &coverage.edits);
        edits.flat_map(|edits| &edits.fields.paths)
    }
}
