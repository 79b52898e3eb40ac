//! Reads `spec.driftDetection.ignore` of a Flux `HelmRelease` as rules.

use std::str::FromStr;

use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::located::{Parsed, nullable};
use super::rule_set::{Coverage, Rule, Rules};
use super::selector::{Matcher, ObjectSelector, Property};
use crate::object::labels::LabelSelector;
use crate::object::pattern::{Pattern, PatternError};

/// A `HelmRelease`, a list, or any other object.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Object {
    #[serde(deserialize_with = "nullable")]
    kind: String,
    #[serde(deserialize_with = "nullable")]
    metadata: Metadata,
    #[serde(deserialize_with = "nullable")]
    spec: Spec,
    #[serde(deserialize_with = "nullable")]
    items: Vec<Object>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    release_name: Option<String>,
    target_namespace: Option<String>,
    storage_namespace: Option<String>,
    drift_detection: Option<DriftDetection>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DriftDetection {
    /// Unused: the rules apply whether or not Flux's own drift detection is enabled.
    #[serde(rename = "mode")]
    _mode: Option<String>,
    ignore: Option<Vec<Ignore>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ignore {
    #[serde(deserialize_with = "nullable")]
    paths: Vec<Parsed<Pointer>>,
    target: Option<Target>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Target {
    group: Option<Parsed<Anchored>>,
    version: Option<Parsed<Anchored>>,
    kind: Option<Parsed<Anchored>>,
    name: Option<Parsed<Anchored>>,
    namespace: Option<Parsed<Anchored>>,
    label_selector: Option<Parsed<LabelSelector>>,
    annotation_selector: Option<Parsed<LabelSelector>>,
}

/// A JSON pointer without wildcards. `None` is the empty pointer, which means the whole object.
pub struct Pointer(pub Option<Pattern>);

impl FromStr for Pointer {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        (!text.is_empty())
            .then(|| Pattern::pointer(text, false))
            .transpose()
            .map(Self)
    }
}

/// A regular expression that must match the whole value. `None` is the empty expression, which
/// matches every value.
struct Anchored(Option<Matcher>);

impl FromStr for Anchored {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Ok(Self(Some(Matcher::exact(text))));
        }
        Matcher::regex(text)?;
        (!text.is_empty())
            .then(|| Matcher::regex(&format!("^(?:{text})$")))
            .transpose()
            .map(Self)
    }
}

pub fn add(rules: &mut Rules, file: &str, object: Object) {
    for item in object.items {
        add(rules, file, item);
    }
    if object.kind != "HelmRelease" {
        return;
    }
    let release = release_selector(&object.metadata, &object.spec);
    let drift_detection = object.spec.drift_detection;
    let owner = object.metadata.name.map_or_else(
        || file.to_owned(),
        |name| format!("HelmRelease {name} in {file}"),
    );
    for (index, ignore) in drift_detection
        .and_then(|detection| detection.ignore)
        .into_iter()
        .flatten()
        .enumerate()
    {
        let target = ignore.target.unwrap_or_default();
        let matcher = |pattern: Option<Parsed<Anchored>>| pattern.and_then(|pattern| pattern.0.0);
        let mut selector = release
            .clone()
            .and(Property::Group, matcher(target.group))
            .and(Property::Version, matcher(target.version))
            .and(Property::Kind, matcher(target.kind))
            .and(Property::Name, matcher(target.name))
            .and(Property::Namespace, matcher(target.namespace));
        selector.labels = target
            .label_selector
            .map(|parsed| parsed.0)
            .unwrap_or_default();
        selector.annotations = target
            .annotation_selector
            .map(|parsed| parsed.0)
            .unwrap_or_default();
        let paths: Option<Vec<_>> = ignore
            .paths
            .into_iter()
            .map(|pointer| pointer.0.0)
            .collect();
        let coverage = paths.map_or_else(Coverage::everything, Coverage::paths);
        let origin = format!("driftDetection.ignore[{index}] of {owner}");
        rules.add(Rule::new(origin, selector, coverage));
    }
}

/// Selects the Helm release that Flux installs for a `HelmRelease`. If the file leaves the
/// namespace to kustomize, any namespace matches.
/// <https://fluxcd.io/flux/components/helm/helmreleases/#release-name>
fn release_selector(metadata: &Metadata, spec: &Spec) -> ObjectSelector {
    fn given(text: Option<&String>) -> Option<&str> {
        text.map(String::as_str).filter(|text| !text.is_empty())
    }
    let own_namespace = given(metadata.namespace.as_ref());
    let target_namespace = given(spec.target_namespace.as_ref());
    let storage_namespace = given(spec.storage_namespace.as_ref());
    let default_name = given(metadata.name.as_ref()).map(|name| match target_namespace {
        Some(namespace) => shortened(format!("{namespace}-{name}")),
        None => shortened(name.to_owned()),
    });
    let name = given(spec.release_name.as_ref()).or(default_name.as_deref());
    ObjectSelector::default()
        .and(Property::OwnRelease, name.map(Matcher::exact))
        .and(
            Property::OwnNamespace,
            target_namespace.or(own_namespace).map(Matcher::exact),
        )
        .and(
            Property::OwnStorageNamespace,
            storage_namespace.or(own_namespace).map(Matcher::exact),
        )
}

/// Flux truncates a release name over Helm's limit of 53 characters, and appends a hash.
fn shortened(name: String) -> String {
    if name.len() <= 53 {
        return name;
    }
    let hash = Sha256::digest(&name)
        .iter()
        .take(6)
        .fold(0_u64, |hash, byte| hash << 8 | u64::from(*byte));
    format!("{name:.40}-{hash:012x}")
}
