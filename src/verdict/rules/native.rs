//! The project's own rules file. Its doc comments are the descriptions in the published JSON Schema.

use std::str::FromStr;

use globset::GlobMatcher;
use schemars::JsonSchema;
use serde::Deserialize;

use super::file::Parsed;
use super::selector::{self, Matcher, Property, Selector};
use super::{Cover, Edits, Rule, Rules};
use crate::object::pattern::{Pattern, PatternError};

/// What helm-drift accepts, and what it may delete and create again.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with the keys `ignore`, `recreate` or `people`")]
#[schemars(title = "helm-drift rules")]
pub struct RulesFile {
    /// Differences that are not drift.
    ignore: Option<Vec<IgnoreRule>>,
    /// Objects that may be deleted and created again when the server refuses to patch them.
    recreate: Option<Vec<RecreateRule>>,
    /// Globs of more field managers whose additions are drift.
    people: Option<Vec<Parsed<Glob>>>,
    /// For editors. It is not read.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
}

/// `serde(flatten)` would lose both the refusal of unknown keys and their lines.
macro_rules! rule_with_selectors {
    ($(#[$meta:meta])* struct $name:ident { $($rest:tt)* }) => {
        $(#[$meta])*
        #[derive(Debug, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, expecting = "a rule such as {kind: Job, name: migrate}")]
        struct $name {
            /// A glob for the name of the release.
            release: Option<Parsed<Glob>>,
            /// A glob for the API group, which is empty for the core kinds.
            group: Option<Parsed<Glob>>,
            /// A glob for the kind, in any letter case.
            kind: Option<Parsed<KindGlob>>,
            /// A glob for the namespace, which is empty for a cluster-scoped object.
            namespace: Option<Parsed<Glob>>,
            /// A glob for the name of the object.
            name: Option<Parsed<Glob>>,
            $($rest)*
        }

        impl $name {
            fn selector(&self) -> Selector {
                let matcher = |glob: &Option<Parsed<Glob>>| glob.as_ref().map(|glob| Matcher::Glob(glob.0.0.clone()));
                let kind = self.kind.as_ref().map(|kind| &kind.0.0);
                let mut selector = Selector::default()
                    .and(Property::Release, matcher(&self.release))
                    .and(Property::Group, matcher(&self.group))
                    .and(Property::Kind, kind.cloned().map(Matcher::Glob))
                    .and(Property::Namespace, matcher(&self.namespace))
                    .and(Property::Name, matcher(&self.name));
                selector.names_kind = kind.is_some_and(|kind| kind.glob().glob().chars().all(char::is_alphanumeric));
                selector
            }
        }
    };
}

rule_with_selectors! {
    /// Without `missing`, `paths` and `managers`, it covers the whole object.
    struct IgnoreRule {
        /// Whether the object may be missing.
        missing: Option<bool>,
        /// Paths as the report prints them, or JSON pointers. Each covers all below it; `*` is any key or item.
        paths: Option<Vec<Parsed<PathText>>>,
        /// Globs of field managers whose writes are accepted. With `paths`, both must match.
        managers: Option<Vec<Parsed<Glob>>>,
    }
}

rule_with_selectors! {
    /// Unless it names one exact kind, it spares what may hold data or an address.
    struct RecreateRule {}
}

#[derive(Debug)]
struct Glob(GlobMatcher);

#[derive(Debug)]
struct KindGlob(GlobMatcher);

#[derive(Debug)]
struct PathText(Pattern);

impl FromStr for Glob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        selector::glob(text, false).map(Self)
    }
}

impl FromStr for KindGlob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        selector::glob(text, true).map(Self)
    }
}

impl FromStr for PathText {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        Pattern::parse(text).map(Self)
    }
}

impl RulesFile {
    pub(super) fn add_to(self, rules: &mut Rules, file: &str) -> Result<(), String> {
        for (index, rule) in self.ignore.into_iter().flatten().enumerate() {
            let selector = rule.selector();
            let cover = rule.cover(&selector).map_err(|problem| format!("ignore[{index}] {problem}"))?;
            rules.ignore.push((Rule::new(format!("ignore[{index}] of {file}"), selector), cover));
        }
        for (index, rule) in self.recreate.into_iter().flatten().enumerate() {
            let selector = rule.selector();
            if selector.is_unconditional() {
                return Err(format!("recreate[{index}] is empty; to mean every kind, write kind: \"*\""));
            }
            rules.recreate.push(Rule::new(format!("recreate[{index}] of {file}"), selector));
        }
        rules.people.extend(self.people.into_iter().flatten().map(|glob| glob.0.0));
        Ok(())
    }
}

impl IgnoreRule {
    /// A slip must not widen a rule to everything.
    fn cover(self, selector: &Selector) -> Result<Cover, &'static str> {
        if self.paths.as_ref().is_some_and(Vec::is_empty) || self.managers.as_ref().is_some_and(Vec::is_empty) {
            return Err("has an empty `paths` or `managers`; leave the key out to mean all");
        }
        let is_narrowed = self.paths.is_some() || self.managers.is_some();
        if selector.is_unconditional() && !is_narrowed && self.missing.is_none() {
            return Err("is empty; to mean everything, write kind: \"*\"");
        }
        let edits = Edits {
            paths: self.paths.into_iter().flatten().map(|path| path.0.0).collect(),
            managers: self.managers.into_iter().flatten().map(|glob| glob.0.0).collect(),
        };
        Ok(Cover { absence: self.missing.unwrap_or(!is_narrowed), edits: (is_narrowed || self.missing != Some(true)).then_some(edits) })
    }
}
