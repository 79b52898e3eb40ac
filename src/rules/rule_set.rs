//! The loaded rules, and which of them apply to an object.

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use globset::GlobMatcher;
use jiff::Timestamp;
use serde_json::Value;

use super::accepting::Write;
use super::expiry::Expiry;
use super::fields::{Fields, is_altered_item};
use super::hashed::{HashContext, HashedEdit};
use super::index::SelectorIndex;
use super::invitation::{Invitations, Referrer};
use super::selector::{Matcher, ObjectSelector, Property, Scope};
use crate::compare::Difference;
use crate::object::live::ManagedFieldsEntry;
use crate::object::pattern::{Pattern, PatternError, last_word};
use crate::object::schema::Type;
use crate::object::{Declared, ObjectKey, annotation};

const IGNORE: &str = "helm-drift/ignore";
const RECREATE: &str = "helm-drift/recreate";
const FLUX_SWITCH: &str = "helm.toolkit.fluxcd.io/driftDetection";

#[derive(Debug, Default)]
pub struct Rules {
    all: Vec<Rule>,
    /// Built when the first object is looked up.
    index: OnceLock<SelectorIndex>,
    pub people: Vec<GlobMatcher>,
    /// A warning for each rule that has expired.
    pub expired: Vec<String>,
    /// The selectors of the expired rules.
    expired_selectors: Vec<ObjectSelector>,
}

#[derive(Debug)]
pub struct Rule {
    /// Where the rule was written, as reports print it.
    origin: String,
    pub(super) selector: ObjectSelector,
    coverage: Coverage,
    pub(super) allows_recreation: bool,
    pub(super) path_check: PathCheck,
    reason: Option<String>,
    until: Option<Expiry>,
}

/// When it is a mistake that an object's kind has no place for one of a rule's paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PathCheck {
    /// The rule is for several kinds, or follows another tool's meaning.
    Never,
    OnDrift,
    Always,
}

/// What a rule excuses in the objects that it selects.
#[derive(Clone, Debug, Default)]
pub(super) struct Coverage {
    pub(super) absence: bool,
    /// That the object is there, although nothing declares it.
    pub(super) extra: bool,
    pub(super) edits: Option<Edits>,
}

/// Edits of `fields` by any of `managers`, or by anyone if that is empty.
#[derive(Clone, Debug, Default)]
pub(super) struct Edits {
    pub(super) fields: Fields,
    pub(super) declared: Option<Value>,
    pub(super) written: Option<Write>,
    pub(super) hashed: Option<Box<(HashedEdit, HashContext)>>,
    pub(super) managers: Vec<Matcher>,
    pub(super) when: Invitations,
}

/// How far an object opted in to being deleted and created again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recreation {
    No,
    /// By a rule without an exact kind, which excludes objects that may hold data or an address.
    AnyKind,
    /// By the object's annotation, or by a rule for its exact kind.
    ExactKind,
}

/// The rule or annotation that accepts a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acceptance<'a> {
    Rule {
        origin: &'a str,
        reason: Option<&'a str>,
        until: Option<Expiry>,
    },
    Annotation {
        key: &'static str,
    },
}

/// The rules that select one object.
#[derive(Debug)]
pub struct ObjectRules<'a> {
    rules: Vec<&'a Rule>,
    /// Positions in `rules`, by the word that a path needs in order to be covered, if there is one.
    by_word: HashMap<Option<&'a str>, Vec<usize>>,
    annotated: Option<(&'static str, Coverage)>,
    pub recreation: Recreation,
}

impl Rule {
    pub(super) fn new(origin: String, selector: ObjectSelector, coverage: Coverage) -> Self {
        Self {
            origin,
            selector,
            coverage,
            allows_recreation: false,
            path_check: PathCheck::Never,
            reason: None,
            until: None,
        }
    }

    pub(super) fn explained(self, reason: Option<String>, until: Option<Expiry>) -> Self {
        Self {
            reason,
            until,
            ..self
        }
    }

    pub fn accept_absence(&mut self) {
        self.coverage.absence = true;
    }

    pub fn accept_presence(&mut self) {
        self.coverage.extra = true;
    }

    pub fn accept_edit(&mut self, edit: HashedEdit, context: HashContext) {
        self.coverage.edits = Some(Edits {
            fields: Fields::at(vec![edit.path().clone()]),
            hashed: Some(Box::new((edit, context))),
            ..Edits::default()
        });
    }

    fn paths(&self) -> &[Pattern] {
        let edits = self.coverage.edits.as_ref();
        edits.map_or(&[], |edits| &edits.fields.paths)
    }

    fn acceptance(&self) -> Acceptance<'_> {
        Acceptance::Rule {
            origin: &self.origin,
            reason: self.reason.as_deref(),
            until: self.until,
        }
    }
}

impl Coverage {
    pub(super) fn everything() -> Self {
        Self {
            absence: true,
            extra: false,
            edits: Some(Edits::default()),
        }
    }

    pub(super) fn paths(paths: Vec<Pattern>) -> Self {
        Self {
            absence: false,
            extra: false,
            edits: (!paths.is_empty()).then(|| Edits {
                fields: Fields::at(paths),
                ..Edits::default()
            }),
        }
    }

    /// Parses comma-separated paths, among which the word `missing` stands for the object's
    /// absence.
    pub(super) fn parse(text: &str) -> Result<Self, PatternError> {
        let missing = Pattern::parse("missing")?;
        let (absence, paths): (Vec<_>, _) = Pattern::parse_list(text)?
            .into_iter()
            .partition(|path| *path == missing);
        Ok(Self {
            absence: !absence.is_empty(),
            ..Self::paths(paths)
        })
    }
}

impl Rules {
    pub(super) fn add(&mut self, rule: Rule) {
        self.all.push(rule);
        self.index.take();
    }

    /// Adds the rule for an entry of a release's journal. It accepts nothing yet.
    pub fn add_decision(
        &mut self,
        (group, kind, namespace, name): ObjectKey<'_>,
        reason: Option<String>,
        until: Option<Expiry>,
    ) -> &mut Rule {
        let exactly = |text| Some(Matcher::exact(text));
        let selector = ObjectSelector::default()
            .and(Property::Group, exactly(group))
            .and(Property::Kind, exactly(kind))
            .and(Property::Namespace, exactly(namespace.unwrap_or_default()))
            .and(Property::Name, exactly(name));
        let rule = Rule::new(
            "the release's journal".to_owned(),
            selector,
            Coverage::default(),
        );
        self.index.take();
        self.all.push_mut(rule.explained(reason, until))
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Takes out the rules whose `until` has passed, and keeps a warning for each.
    pub fn drop_expired(&mut self, now: Timestamp) {
        let is_in_force = |rule: &Rule| {
            let Some(until) = rule.until.filter(|until| until.has_passed(now)) else {
                return true;
            };
            let reason = rule
                .reason
                .as_ref()
                .map(|reason| format!(" ({reason})"))
                .unwrap_or_default();
            self.expired.push(format!(
                "{} expired at {until}{reason}, and no longer applies",
                rule.origin
            ));
            self.expired_selectors.push(rule.selector.clone());
            false
        };
        self.all.retain(is_in_force);
        self.index.take();
    }

    /// When the first of the rules ends.
    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.all.iter().filter_map(|rule| Some(rule.until?.0)).min()
    }

    /// The rules for one object. Fails if its `helm-drift/ignore` annotation is malformed.
    pub fn for_object(
        &self,
        scope: Scope<'_>,
        declared: &Declared,
    ) -> Result<ObjectRules<'_>, String> {
        let rules: Vec<_> = self.matching(scope, declared).collect();
        let recreating = rules.iter().filter(|rule| rule.allows_recreation);
        let by_rule = recreating
            .map(|rule| {
                if rule.selector.names_kind {
                    Recreation::ExactKind
                } else {
                    Recreation::AnyKind
                }
            })
            .max();
        let is_annotated = annotation(&declared.body, RECREATE)
            .is_some_and(|text| text.eq_ignore_ascii_case("true"));
        Ok(ObjectRules {
            by_word: by_word(&rules),
            rules,
            annotated: annotated(&declared.body)
                .map_err(|error| format!("the annotation {IGNORE} has a {error}"))?,
            recreation: if is_annotated {
                Recreation::ExactKind
            } else {
                by_rule.unwrap_or(Recreation::No)
            },
        })
    }

    /// The origins of the rules that select the object.
    pub fn selecting(&self, scope: Scope<'_>, declared: &Declared) -> Vec<&str> {
        let rules = self.matching(scope, declared);
        rules.map(|rule| rule.origin.as_str()).collect()
    }

    /// A warning for each rule that is for one of the `checked` scopes and matched no object there.
    /// `selected` holds the origins of those that did.
    pub fn unused(&self, selected: &BTreeSet<String>, checked: &[Scope<'_>]) -> Vec<String> {
        // One rule in the input may become several rules with the same origin. Warn only once.
        let mut seen = BTreeSet::new();
        self.all
            .iter()
            .filter(|rule| !selected.contains(&rule.origin))
            .filter(|rule| checked.iter().any(|scope| rule.selector.is_for(*scope)))
            .filter(|rule| seen.insert(&rule.origin))
            .map(|rule| format!("{} matches no declared object", rule.origin))
            .collect()
    }

    /// The warnings about the expired rules that are for one of the `checked` scopes.
    pub fn expired_in(&self, checked: &[Scope<'_>]) -> Vec<&String> {
        let expired = self.expired.iter().zip(&self.expired_selectors);
        expired
            .filter(|(_, selector)| checked.iter().any(|scope| selector.is_for(*scope)))
            .map(|(text, _)| text)
            .collect()
    }

    fn matching(&self, scope: Scope<'_>, declared: &Declared) -> impl Iterator<Item = &Rule> {
        let selectors = self.all.iter().map(|rule| &rule.selector);
        let index = self.index.get_or_init(|| SelectorIndex::new(selectors));
        let candidates = index.candidates(scope, &declared.id).into_iter();
        candidates
            .map(|position| &self.all[position])
            .filter(move |rule| rule.selector.selects(scope, declared))
    }
}

fn by_word<'a>(rules: &[&'a Rule]) -> HashMap<Option<&'a str>, Vec<usize>> {
    let mut by_word = HashMap::<_, Vec<_>>::new();
    for (position, rule) in rules.iter().enumerate() {
        let word = match rule.paths() {
            [path] => path.required_word(),
            _ => None,
        };
        by_word.entry(word).or_default().push(position);
    }
    by_word
}

fn annotated(declared: &Value) -> Result<Option<(&'static str, Coverage)>, PatternError> {
    let says_disabled = |place| {
        declared["metadata"][place][FLUX_SWITCH]
            .as_str()
            .is_some_and(|text| text.eq_ignore_ascii_case("disabled"))
    };
    if says_disabled("annotations") || says_disabled("labels") {
        return Ok(Some((FLUX_SWITCH, Coverage::everything())));
    }
    let text = annotation(declared, IGNORE).unwrap_or_default().trim();
    Ok(match text.to_ascii_lowercase().as_str() {
        "" | "false" => None,
        "true" => Some((IGNORE, Coverage::everything())),
        _ => Some((IGNORE, Coverage::parse(text)?)),
    })
}

impl<'a> ObjectRules<'a> {
    /// Adds what the release's journal accepts of the object.
    pub fn and_accepted(mut self, accepted: &'a Rules, declared: &Declared) -> Self {
        if !accepted.is_empty() {
            self.rules
                .extend(accepted.matching(Scope::default(), declared));
            self.by_word = by_word(&self.rules);
        }
        self
    }

    fn find(
        &self,
        rules: &[&'a Rule],
        applies: impl Fn(&Coverage) -> bool,
    ) -> Option<Acceptance<'a>> {
        match &self.annotated {
            Some((key, coverage)) if applies(coverage) => Some(Acceptance::Annotation { key }),
            _ => Some(
                rules
                    .iter()
                    .find(|rule| applies(&rule.coverage))?
                    .acceptance(),
            ),
        }
    }

    /// The rules that may cover the difference, in their order. One object may have a rule for each
    /// of thousands of keys.
    fn candidates(&self, difference: &Difference) -> Vec<&'a Rule> {
        let words = difference.path.fields().map(|key| Some(last_word(key)));
        let filed = words
            .chain([None])
            .filter_map(|word| self.by_word.get(&word));
        let positions: BTreeSet<_> = filed.flatten().copied().collect();
        positions.into_iter().map(|at| self.rules[at]).collect()
    }

    pub fn absence(&self) -> Option<Acceptance<'a>> {
        self.find(&self.rules, |coverage| coverage.absence)
    }

    /// What accepts that the object is there, although nothing declares it.
    pub fn presence(&self) -> Option<Acceptance<'a>> {
        self.find(&self.rules, |coverage| coverage.extra)
            .or_else(|| self.everything())
    }

    /// The rule or annotation that accepts every difference and the object's absence, if any.
    pub fn everything(&self) -> Option<Acceptance<'a>> {
        self.find(&self.rules, |coverage| {
            coverage.absence
                && coverage.edits.as_ref().is_some_and(|edits| {
                    edits.fields.is_everything()
                        && edits.managers.is_empty()
                        && edits.when.0.is_empty()
                })
        })
    }

    /// The `authors` own the difference, and `declared` and `live` are the whole objects.
    pub fn covering(
        &self,
        difference: &Difference,
        authors: &[&ManagedFieldsEntry],
        declared: &Value,
        live: &Value,
    ) -> Option<Acceptance<'a>> {
        self.find(&self.candidates(difference), |coverage| {
            coverage.edits.as_ref().is_some_and(|edits| {
                edits.cover(difference, authors, declared, live) && edits.when.hold_for(declared)
            })
        })
    }

    /// Whether the difference is an added item that a rule accepts with another content.
    pub fn accepted_earlier(
        &self,
        difference: &Difference,
        declared: &Value,
        live: &Value,
    ) -> bool {
        let rules = self.candidates(difference).into_iter();
        let mut edits = rules.filter_map(|rule| rule.coverage.edits.as_ref());
        edits.any(|edits| edits.are_altered_in(difference, declared, live))
    }

    /// The rules that cover the difference if an object of some other kind names this one.
    pub fn covering_if_named(
        &self,
        difference: &Difference,
        authors: &[&ManagedFieldsEntry],
        declared: &Value,
        live: &Value,
    ) -> Vec<(&'a Referrer, Acceptance<'a>)> {
        let mut found = Vec::new();
        for rule in self.candidates(difference) {
            let edits = rule.coverage.edits.iter();
            let covering = edits.filter(|edits| edits.cover(difference, authors, declared, live));
            let referrers = covering.flat_map(|edits| edits.when.referrers());
            found.extend(referrers.map(|referrer| (referrer, rule.acceptance())));
        }
        found
    }

    /// A path that was written for this kind and has no place in its type, with its rule's origin.
    pub fn impossible_path(
        &self,
        root: Type<'_>,
        has_drift: bool,
    ) -> Option<(&'a str, &'a Pattern)> {
        let mut checked = self.rules.iter().filter(|rule| match rule.path_check {
            PathCheck::Never => false,
            PathCheck::OnDrift => has_drift,
            PathCheck::Always => true,
        });
        checked.find_map(|rule| {
            let path = rule.paths().iter().find(|path| !path.can_match(root))?;
            Some((rule.origin.as_str(), path))
        })
    }
}

impl Edits {
    fn are_altered_in(&self, difference: &Difference, declared: &Value, live: &Value) -> bool {
        if let Some((edit, context)) = self.hashed.as_deref() {
            return edit.is_altered_in(difference, declared, live, &context.key);
        }
        let value = self.fields.value.as_ref();
        let is_one_item = value.map_or(self.written.is_some(), |value| !value.is_null());
        let is_altered =
            |path| is_altered_item(path, difference, declared, live, |item| Some(item) == value);
        is_one_item && self.declared.is_none() && self.fields.paths.iter().any(is_altered)
    }

    fn cover(
        &self,
        difference: &Difference,
        authors: &[&ManagedFieldsEntry],
        declared: &Value,
        live: &Value,
    ) -> bool {
        let is_listed = |author: &&ManagedFieldsEntry| {
            let mut globs = self.managers.iter();
            globs.any(|glob| glob.matches(&author.manager))
        };
        let is_that_write = |write: &Write| {
            // Only `value: null` accepts a removal.
            (difference.live.is_some() || self.fields.value.is_some())
                && authors.iter().any(|author| {
                    author.manager == write.by && author.time.as_ref() == Some(&write.at)
                })
        };
        (self.managers.is_empty() || authors.iter().any(is_listed))
            && self.fields.cover(difference, declared, live)
            && (self.declared.is_none() || self.declared == difference.desired)
            && self.written.as_ref().is_none_or(is_that_write)
            && self.hashed.as_deref().is_none_or(|(edit, context)| {
                edit.is(difference, declared, live, &context.key)
                    && !edit.has_lapsed(difference, authors, context)
            })
    }
}
