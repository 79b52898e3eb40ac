//! Collects a command's results, each converted to the report's types as it comes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

use super::convert::Converter;
use super::hide::{Hidden, hide};
use super::mask::{Mask, Visibility};
use super::types::{ClusterName, Goal, Listing, Outage, Reason, Release};
use crate::model::{Error, ReleaseResult, State, Warning};
use crate::object::ReleaseId;
use crate::rules::accepting::NewRule;
use crate::rules::{Rules, Scope};

/// What a command has found so far. A result is converted as it comes, which frees its objects.
#[derive(Debug, Default)]
pub struct Collector {
    pub(super) visibility: Visibility,
    /// The name of the context.
    pub cluster: Option<String>,
    pub releases: Vec<Release>,
    pub(super) outages: Vec<Outage>,
    /// What went wrong beyond any one object.
    pub(super) failure: Option<Reason>,
    pub(super) helm_exit_code: Option<i32>,
    pub(super) helm_error: Option<String>,
    /// By topic.
    warnings: BTreeMap<String, String>,
    used_rules: BTreeSet<String>,
    unused_rules: Vec<String>,
    pub(super) goal: Goal,
    /// A long preview is not folded.
    pub is_full: bool,
    pub(super) file: Option<String>,
    pub(super) rules: Vec<Value>,
    pub(super) listing: Listing,
}

impl From<Error> for Collector {
    fn from(error: Error) -> Self {
        let mut collector = Self::default();
        collector.fail(&error);
        collector
    }
}

impl Collector {
    pub fn new(shows_secrets: bool) -> Self {
        Self {
            visibility: Visibility {
                shows_secrets,
                hidden_kinds: Vec::new(),
            },
            ..Self::default()
        }
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// To be called before the first release is added.
    pub fn set_goal(&mut self, goal: Goal) {
        self.goal = goal;
    }

    /// To be called before the first release is added.
    pub fn hide_kinds(&mut self, kinds: Vec<String>) {
        self.visibility.hidden_kinds = kinds;
    }

    /// Names the file of `--into`, with the rules that were added to it if it is a rules file.
    pub fn set_written_file(&mut self, file: &Path, rules: &[NewRule]) {
        self.file = Some(file.display().to_string());
        self.rules = rules.iter().map(NewRule::to_json).collect();
    }

    /// For an error that may quote the release's Secrets.
    pub fn fail_about(&mut self, result: &ReleaseResult, error: &Error) {
        let mask = Mask::new(&result.secrets, &self.visibility);
        self.failure = Some(mask.failure(error));
        self.helm_exit_code = error.helm_exit_code;
        self.helm_error = mask.helm_error(error);
    }

    /// For an error that is about no release's content.
    pub fn fail(&mut self, error: &Error) {
        self.failure = Some(error.into());
    }

    /// Of several texts on one topic the least is kept, so that the order of answers does not show.
    pub fn warn(&mut self, Warning { topic, text, .. }: Warning) {
        if self.warnings.get(&topic).is_none_or(|known| text < *known) {
            self.warnings.insert(topic, text);
        }
    }

    pub fn add(&mut self, result: &ReleaseResult) {
        let visibility = self.visibility.clone();
        let mask = Mask::new(&result.secrets, &visibility);
        for warning in &result.warnings {
            let text = if warning.may_quote {
                mask.text(&warning.text)
            } else {
                warning.text.clone()
            };
            self.warn(Warning::verbatim(&warning.topic, text));
        }
        if let Some(failure) = result
            .upgrade
            .as_ref()
            .and_then(|upgrade| upgrade.failure.as_ref())
        {
            self.fail_about(result, failure);
        }
        self.used_rules.extend(result.used_rules.iter().cloned());
        let converter = Converter {
            mask,
            goal: self.goal,
            result,
        };
        self.releases.push(Release {
            cluster: self.cluster.clone(),
            ..converter.release()
        });
    }

    /// Adds a preview without what is `hidden`.
    pub fn add_preview(&mut self, mut result: ReleaseResult, hidden: &Hidden<'_>) {
        let hidden_changes = hide(&mut result, hidden);
        self.add(&result);
        if let Some(release) = self.releases.last_mut() {
            release.hidden_changes = hidden_changes;
        }
    }

    /// Takes in what was found in one of several clusters. What failed there makes that one unknown.
    pub fn add_cluster(&mut self, name: &str, mut other: Self) {
        other.confine_failure();
        for release in &mut other.releases {
            release.names_cluster = true;
        }
        if let Some(reason) = other.failure.take() {
            let cluster = ClusterName {
                context: Some(name.to_owned()),
                is_one_of_many: true,
            };
            self.outages.push(Outage { cluster, reason });
        }
        self.absorb(name, other);
    }

    /// Takes in the preview of one of several releases, which may be in different clusters.
    pub fn add_run(&mut self, mut other: Self) {
        other.confine_failure();
        self.failure = self.failure.take().or(other.failure.take());
        let title = other.releases.first().map(Release::title);
        self.absorb(&title.unwrap_or_default(), other);
        let clusters: BTreeSet<_> = self
            .releases
            .iter()
            .flat_map(|release| &release.cluster)
            .collect();
        let has_several = clusters.len() > 1;
        for release in &mut self.releases {
            release.names_cluster = has_several;
        }
    }

    /// Makes a failed preview its release's own failure, so that it hides no other.
    fn confine_failure(&mut self) {
        if let [release] = &mut self.releases[..]
            && release.action.is_some()
            && let Some(why) = self.failure.take()
        {
            (release.state, release.end_state) = (State::Unknown, State::Unknown);
            release.reason = Some(why);
        }
    }

    /// Its warnings begin with the `name`.
    fn absorb(&mut self, name: &str, other: Self) {
        self.releases.extend(other.releases);
        for (topic, text) in other.warnings {
            self.warn(Warning::new(
                format!("{name} {topic}"),
                format!("{name}: {text}"),
            ));
        }
        self.used_rules.extend(other.used_rules);
        self.is_full |= other.is_full;
    }

    /// To be called once every release has been added.
    pub fn warn_of_rules(&mut self, rules: &Rules) {
        let checked = self
            .releases
            .iter()
            .filter(|release| release.objects_checked > 0);
        let id_of = |release: &Release| {
            Some(ReleaseId {
                name: release.name.clone()?,
                namespace: release.namespace.clone(),
                storage_namespace: release.storage_namespace.clone()?,
            })
        };
        let places: Vec<_> = checked
            .map(|release| (release.cluster.clone(), id_of(release)))
            .collect();
        let scopes = places.iter().map(|(cluster, release)| Scope {
            cluster: cluster.as_deref().unwrap_or_default(),
            release: release.as_ref(),
        });
        let scopes: Vec<_> = scopes.collect();
        for text in rules.expired_in(&scopes) {
            self.warn(Warning::new(text, text));
        }
        self.unused_rules = rules.unused(&self.used_rules, &scopes);
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut all: Vec<_> = self
            .warnings
            .values()
            .chain(&self.unused_rules)
            .cloned()
            .collect();
        all.dedup();
        all
    }
}
