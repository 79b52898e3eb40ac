//! Reads `diff.comparePatches` of a `fleet.yaml` as rules.
//!
//! As in Fleet, each part of an entry selects objects differently: `jsonPointers` by globs for the
//! group and kind, `remove` by exact values, and `ignore` by a regular expression for the name.

use std::str::FromStr;

use serde::Deserialize;

use super::flux::Pointer;
use super::located::{Check, Parsed, Validated, nullable};
use super::rule_set::{Coverage, Edits, Rule, Rules};
use super::selector::{Matcher, ObjectSelector, Property};
use crate::object::group_of;

#[derive(Deserialize)]
pub struct Bundle {
    helm: Option<Helm>,
    diff: Option<Diff>,
    #[serde(rename = "targetCustomizations")]
    targets: Option<Vec<Option<Validated<Customization>>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Helm {
    release_name: Option<String>,
}

#[derive(Deserialize)]
struct Customization {
    helm: Option<Helm>,
    diff: Option<Diff>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Diff {
    compare_patches: Option<Vec<Option<Validated<ComparePatch>>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct ComparePatch {
    #[serde(deserialize_with = "nullable")]
    api_version: String,
    #[serde(deserialize_with = "nullable")]
    kind: String,
    #[serde(deserialize_with = "nullable")]
    name: String,
    #[serde(deserialize_with = "nullable")]
    namespace: String,
    #[serde(deserialize_with = "nullable")]
    json_pointers: Vec<Parsed<Pointer>>,
    #[serde(deserialize_with = "nullable")]
    operations: Vec<Operation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Operation {
    op: Parsed<Op>,
    path: Option<Parsed<Pointer>>,
    #[serde(rename = "value")]
    _value: Option<serde::de::IgnoredAny>,
}

#[derive(PartialEq, Eq)]
enum Op {
    /// Fleet patches both sides alike, so `add` and `replace` hide their path as `remove` does.
    Hide,
    Ignore,
}

impl FromStr for Op {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "remove" | "add" | "replace" => Ok(Self::Hide),
            "ignore" => Ok(Self::Ignore),
            _ => Err(format!(
                "the operation `{text}` cannot be honoured; only `remove`, `add`, `replace` and `ignore` can"
            )),
        }
    }
}

impl Check for Customization {
    fn check(&self) -> Result<(), String> {
        if patches(self.diff.as_ref()).next().is_some() {
            return Err("its `diff` cannot be honoured, since only Fleet knows which target this cluster is; move it to the top".into());
        }
        Ok(())
    }
}

impl Check for ComparePatch {
    fn check(&self) -> Result<(), String> {
        self.parts(&ObjectSelector::default).map(drop)
    }
}

impl Bundle {
    /// The release names that the bundle sets, over all its targets. `None` if there is no
    /// top-level `releaseName`, since Fleet then generates a name.
    fn release_names(&self) -> Option<Vec<String>> {
        let name_in =
            |helm: Option<&Helm>| helm?.release_name.clone().filter(|name| !name.is_empty());
        let targets = self.targets.iter().flatten().flatten();
        let mut names = vec![name_in(self.helm.as_ref())?];
        names.extend(targets.filter_map(|target| name_in(target.0.helm.as_ref())));
        Some(names)
    }
}

/// The entries of `comparePatches` that are not null, with their indexes.
fn patches(diff: Option<&Diff>) -> impl Iterator<Item = (usize, &ComparePatch)> {
    let entries = diff
        .and_then(|diff| diff.compare_patches.as_ref())
        .into_iter()
        .flatten();
    entries
        .enumerate()
        .filter_map(|(index, entry)| Some((index, &entry.as_ref()?.0)))
}

pub fn add(rules: &mut Rules, file: &str, bundle: &Bundle) -> Result<(), String> {
    let releases = bundle.release_names();
    let scope = || {
        ObjectSelector::default().and(
            Property::OwnRelease,
            releases.clone().map(|names| Matcher::OneOf(names.into())),
        )
    };
    for (index, patch) in patches(bundle.diff.as_ref()) {
        for (selector, coverage) in patch.parts(&scope)? {
            let origin = format!("diff.comparePatches[{index}] of {file}");
            rules.add(Rule::new(origin, selector, coverage));
        }
    }
    Ok(())
}

fn removing<'a>(pointers: impl Iterator<Item = &'a Parsed<Pointer>>) -> Coverage {
    let paths: Option<Vec<_>> = pointers.map(|pointer| pointer.0.0.clone()).collect();
    paths.map_or(
        Coverage {
            edits: Some(Edits::default()),
            ..Coverage::default()
        },
        Coverage::paths,
    )
}

impl ComparePatch {
    fn parts(
        &self,
        scope: &impl Fn() -> ObjectSelector,
    ) -> Result<Vec<(ObjectSelector, Coverage)>, String> {
        let if_given = |text: &str| (!text.is_empty()).then(|| Matcher::exact(text));
        let exactly = |name| {
            scope()
                .and(
                    Property::ApiVersion,
                    Some(Matcher::exact(&self.api_version)),
                )
                .and(Property::Kind, Some(Matcher::exact(&self.kind)))
                .and(Property::Namespace, Some(Matcher::exact(&self.namespace)))
                .and(Property::Name, name)
        };
        let operations = |op| {
            self.operations
                .iter()
                .filter(move |operation| operation.op.0 == op)
        };
        let mut parts = Vec::new();
        if !self.json_pointers.is_empty() {
            let selector = scope()
                .and(
                    Property::Group,
                    Some(Matcher::glob(group_of(&self.api_version), false)?),
                )
                .and(Property::Kind, Some(Matcher::glob(&self.kind, false)?))
                .and(Property::Name, if_given(&self.name))
                .and(Property::Namespace, if_given(&self.namespace));
            parts.push((selector, removing(self.json_pointers.iter())));
        }
        if operations(Op::Hide).any(|operation| operation.path.is_none()) {
            return Err("each operation but `ignore` needs a `path`".to_owned());
        }
        if operations(Op::Hide).next().is_some() {
            let pointers = operations(Op::Hide).filter_map(|operation| operation.path.as_ref());
            parts.push((
                exactly(Some(Matcher::exact(&self.name))),
                removing(pointers),
            ));
        }
        if operations(Op::Ignore).next().is_some() {
            parts.push((
                exactly(Some(Matcher::regex(&self.name)?)),
                Coverage {
                    absence: true,
                    ..Coverage::default()
                },
            ));
        }
        Ok(parts)
    }
}
