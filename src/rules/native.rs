//! helm-drift's own rules file. The doc comments of its types become the published JSON Schema.

use std::str::FromStr;

use globset::GlobMatcher;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::accepting::Write;
use super::expiry::Expiry;
use super::fields::{Fields, Only};
use super::invitation::{Invitation, Invitations};
use super::located::{Check, Parsed, Validated, written};
use super::rule_set::{Coverage, Edits, PathCheck, Rule, Rules};
use super::selector::{self, Matcher, ObjectSelector, Property};
use crate::object::pattern::Pattern;

const EMPTY_RULE: &str = "the rule is empty; to mean every object, write kind: \"*\"";

/// What helm-drift accepts, and what it may delete and create again.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a map with the keys `ignore`, `recreate` or `people`"
)]
#[schemars(title = "helm-drift rules")]
pub struct RulesFile {
    /// Differences that are not drift.
    #[schemars(with = "Option<Vec<IgnoreRule>>")]
    ignore: Option<Vec<Validated<IgnoreRule>>>,
    /// Objects that may be deleted and created again when the server refuses to patch them.
    #[schemars(with = "Option<Vec<RecreateRule>>")]
    recreate: Option<Vec<Validated<RecreateRule>>>,
    /// Globs of more field managers whose additions are drift.
    people: Option<Vec<Parsed<PeopleGlob>>>,
    /// The URL of this schema, for editors. helm-drift ignores it.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
}

/// Declares a rule struct with the common selector fields. With `serde(flatten)`, unknown keys
/// would not be rejected and errors would lose their line numbers.
macro_rules! rule_with_selectors {
    ($(#[$meta:meta])* struct $name:ident { $($rest:tt)* }) => {
        $(#[$meta])*
        #[derive(Debug, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        struct $name {
            /// A glob for the name of the kubeconfig's context, which is empty if there is none.
            #[serde(default, deserialize_with = "written")]
            cluster: Option<Parsed<Glob>>,
            /// A glob for the name of the release.
            #[serde(default, deserialize_with = "written")]
            release: Option<Parsed<Glob>>,
            /// A glob for the API group, which is empty for the core kinds.
            #[serde(default, deserialize_with = "written")]
            group: Option<Parsed<Glob>>,
            /// A glob for the kind, in any letter case.
            #[serde(default, deserialize_with = "written")]
            kind: Option<Parsed<KindGlob>>,
            /// A glob for the namespace, which is empty for a cluster-scoped object.
            #[serde(default, deserialize_with = "written")]
            namespace: Option<Parsed<Glob>>,
            /// A glob for the name of the object.
            #[serde(default, deserialize_with = "written")]
            name: Option<Parsed<Glob>>,
            /// Why the rule is there. Reports show it.
            reason: Option<String>,
            /// The date, in UTC, or the time after which the rule no longer applies.
            #[serde(default, deserialize_with = "written")]
            until: Option<Parsed<Expiry>>,
            $($rest)*
        }

        impl $name {
            fn rule(&self, origin: String, coverage: Coverage) -> Rule {
                Rule::new(origin, self.selector(), coverage).explained(self.reason.clone(), self.until.as_ref().map(|until| until.0))
            }

            fn selector(&self) -> ObjectSelector {
                let matcher = |glob: &Option<Parsed<Glob>>| glob.as_ref().map(|glob| glob.0.0.clone());
                let kind = self.kind.as_ref().map(|kind| &kind.0.0);
                let mut selector = ObjectSelector::default()
                    .and(Property::Cluster, matcher(&self.cluster))
                    .and(Property::Release, matcher(&self.release))
                    .and(Property::Group, matcher(&self.group))
                    .and(Property::Kind, kind.cloned())
                    .and(Property::Namespace, matcher(&self.namespace))
                    .and(Property::Name, matcher(&self.name));
                selector.names_kind = matches!(kind, Some(Matcher::AnyCase(_)));
                selector
            }
        }
    };
}

rule_with_selectors! {
    /// A rule that accepts differences. With nothing but selectors, it covers the whole object.
    struct IgnoreRule {
        /// Whether the object may be missing.
        #[serde(default, deserialize_with = "written")]
        #[schemars(!default)]
        missing: Option<bool>,
        /// Accepts only that the object is there although nothing declares it.
        #[serde(default)]
        extra: bool,
        /// Paths as the report prints them, or JSON pointers. A path covers everything below it,
        /// and `*` matches any key or item.
        #[serde(default, deserialize_with = "written")]
        paths: Option<Vec<Parsed<Pattern>>>,
        /// Globs of field managers whose writes are accepted. With `paths`, both must match.
        #[serde(default, deserialize_with = "written")]
        managers: Option<Vec<Parsed<Glob>>>,
        /// Narrows the rule to additions.
        #[serde(default, deserialize_with = "written")]
        only: Option<Only>,
        /// The one live value that is accepted. Null accepts that the field is gone.
        #[serde(default, deserialize_with = "written")]
        #[schemars(!default)]
        value: Option<Value>,
        /// The rule accepts only an edit of this declared value.
        #[serde(default, deserialize_with = "written")]
        #[schemars(!default)]
        declared: Option<Value>,
        /// The one write that is accepted, for a value that may not be written down.
        #[serde(default, deserialize_with = "written")]
        #[schemars(!default)]
        written: Option<Write>,
        /// The rule accepts edits only of an object for which one of these holds.
        #[serde(default, deserialize_with = "written")]
        #[schemars(with = "Option<Vec<Invitation>>")]
        when: Option<Vec<Validated<Invitation>>>,
    }
}

rule_with_selectors! {
    /// A rule that allows recreation. Unless it names one exact kind, it excludes objects that may
    /// hold data or an address.
    struct RecreateRule {}
}

#[derive(Debug)]
struct Glob(Matcher);

#[derive(Debug)]
struct KindGlob(Matcher);

#[derive(Debug)]
struct PeopleGlob(GlobMatcher);

impl FromStr for Glob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Matcher::glob(text, false).map(Self)
    }
}

impl FromStr for KindGlob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Matcher::glob(text, true).map(Self)
    }
}

impl FromStr for PeopleGlob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        selector::compile_glob(text, false).map(|glob| Self(GlobMatcher::clone(&glob)))
    }
}

impl RulesFile {
    /// Takes in the `ignore` rules of a later piece of the same list.
    pub(super) fn extend(&mut self, later: Self) {
        let ignore = self.ignore.get_or_insert_default();
        ignore.extend(later.ignore.into_iter().flatten());
    }

    pub(super) fn add_to(self, rules: &mut Rules, file: &str) {
        for (index, Validated(mut written)) in self.ignore.into_iter().flatten().enumerate() {
            let coverage = written.take_coverage();
            let mut rule = written.rule(format!("ignore[{index}] of {file}"), coverage);
            if rule.selector.names_kind {
                rule.path_check = PathCheck::OnDrift;
            }
            rules.add(rule);
        }
        for (index, Validated(written)) in self.recreate.into_iter().flatten().enumerate() {
            let mut rule =
                written.rule(format!("recreate[{index}] of {file}"), Coverage::default());
            rule.allows_recreation = true;
            rules.add(rule);
        }
        rules
            .people
            .extend(self.people.into_iter().flatten().map(|glob| glob.0.0));
    }
}

/// Rejects empty rules and lists, so that a mistake cannot make a rule accept everything.
impl Check for IgnoreRule {
    fn check(&self) -> Result<(), String> {
        if self.paths.as_ref().is_some_and(Vec::is_empty)
            || self.managers.as_ref().is_some_and(Vec::is_empty)
        {
            return Err("`paths` or `managers` is empty; leave the key out to mean all".into());
        }
        if self.when.as_ref().is_some_and(Vec::is_empty) {
            return Err("`when` is empty; leave the key out to mean always".into());
        }
        if self.when.is_some() && self.missing == Some(true) {
            return Err("`when` narrows edits, and does not go with `missing`".into());
        }
        for (key, is_given) in [
            ("value", self.value.is_some()),
            ("declared", self.declared.is_some()),
            ("written", self.written.is_some()),
        ] {
            if is_given && self.paths.is_none() {
                return Err(format!("`{key}` needs `paths`"));
            }
        }
        if self.extra && (self.is_narrowed() || self.missing.is_some()) {
            return Err("`extra` goes only with selectors, `reason` and `until`".into());
        }
        if self.selector().is_unconditional()
            && !self.is_narrowed()
            && self.missing != Some(true)
            && !self.extra
        {
            return Err(EMPTY_RULE.into());
        }
        Ok(())
    }
}

impl Check for RecreateRule {
    fn check(&self) -> Result<(), String> {
        if self.selector().is_unconditional() {
            Err(EMPTY_RULE.into())
        } else {
            Ok(())
        }
    }
}

impl IgnoreRule {
    fn is_narrowed(&self) -> bool {
        self.paths.is_some()
            || self.managers.is_some()
            || self.only.is_some()
            || self.when.is_some()
    }

    fn take_coverage(&mut self) -> Coverage {
        if self.extra {
            return Coverage {
                extra: true,
                ..Coverage::default()
            };
        }
        let is_narrowed = self.is_narrowed();
        let paths = self.paths.take().unwrap_or_default();
        let managers = self.managers.take().unwrap_or_default();
        let edits = Edits {
            fields: Fields {
                paths: paths.into_iter().map(|path| path.0).collect(),
                only: self.only,
                value: self.value.take(),
            },
            declared: self.declared.take(),
            written: self.written.take(),
            hashed: None,
            when: Invitations(self.when.take().unwrap_or_default()),
            managers: managers.into_iter().map(|glob| glob.0.0).collect(),
        };
        Coverage {
            absence: self.missing.unwrap_or(!is_narrowed),
            extra: false,
            edits: (is_narrowed || self.missing != Some(true)).then_some(edits),
        }
    }
}
