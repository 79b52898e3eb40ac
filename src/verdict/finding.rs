//! The verdict on one object: what is drift, and what is excused and why.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::compare::{Difference, DifferenceKind};
use crate::object::manager::Role;
use crate::rules::holds::Hold;
use crate::rules::{Acceptance, Expiry, Referrer};

#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub drift: Vec<Finding>,
    pub excused: Vec<(Difference, Excuse)>,
    /// Server defaults inside an added struct that is drift. They are not reported, but a repair
    /// removes them with the struct.
    pub implied_defaults: Vec<Difference>,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub difference: Difference,
    pub by: Option<String>,
    pub at: Option<String>,
    /// Who a witness saw make it.
    pub user: Option<String>,
    /// The role of `by`, unless the value is known not to be its doing.
    pub role: Option<Role>,
    /// It is probably the server's doing, so it is drift only if a dry run shows otherwise.
    pub needs_dry_run: bool,
    /// What may still excuse it, but takes a request to find out.
    pub pending: Vec<Pending>,
    /// The excuse that it gets if nothing in `pending` settles it.
    pub fallback: Option<Excuse>,
    /// Why no repair may revert it.
    pub protection: Option<Protection>,
}

/// A question about a finding that its own object cannot answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pending {
    /// It has this excuse if an object of that kind names its object.
    NamedBy(Referrer, Excuse),
    /// It is the object's count. Does an autoscaler target the object?
    Count,
    /// The same, if the custom resource keeps its count in this field.
    MayBeCount,
    /// Did a hook run when its author wrote?
    Hook,
    /// Does any stored revision declare the value?
    Admission,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Protection {
    Held(Hold),
    /// It is an added item that was accepted, and has changed since. Reverting would remove it whole.
    Accepted,
    /// A failed revision and the last deployed one do not declare the same.
    Disputed,
    /// Reverting it would take a version or a field of the schema away from a CRD.
    NarrowsCrd,
}

impl Finding {
    /// The hold of this single field.
    pub fn hold(&self) -> Option<&Hold> {
        match &self.protection {
            Some(Protection::Held(hold)) => Some(hold),
            _ => None,
        }
    }

    /// When its author last wrote to the object.
    pub fn written_at(&self) -> Option<Timestamp> {
        self.at.as_ref()?.parse().ok()
    }

    pub fn awaits(&self, question: &Pending) -> bool {
        self.pending.contains(question)
    }

    /// Its excuse, given that an object of this kind names its object.
    pub fn excuse_if_named_by(&self, referrer: &Referrer) -> Option<Excuse> {
        self.pending.iter().find_map(|question| match question {
            Pending::NamedBy(kind, excuse) if kind == referrer => Some(excuse.clone()),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excuse {
    pub code: ExcuseCode,
    pub reason: String,
    /// The end of the rule that the excuse comes from.
    pub until: Option<Expiry>,
}

/// Why a difference is not drift. Later versions may add values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExcuseCode {
    /// A controller added the value, reordered the list, or changed it under `--changed people`.
    Controller,
    /// An autoscaler decides the count, or a controller enlarged the claim.
    Autoscaled,
    /// The control plane fills the rules of an aggregated cluster role.
    Aggregated,
    /// The `caBundle` is injected after the install, or its injector wrote the value.
    Injected,
    /// The workload was restarted with `kubectl rollout restart` or in a console.
    Restarted,
    /// The Job asks to be deleted after it finishes.
    Expired,
    /// A rule or `--ignore` covers the difference.
    Rule,
    /// An annotation in the manifest covers the difference.
    Annotation,
    /// A controller filled a value that is declared empty.
    Placeholder,
    /// It is a known controller's job to write the value.
    Delegated,
    /// An operator wrote a custom resource back in another spelling.
    Reencoded,
    /// Admission set the value when Helm wrote the object.
    Admission,
    /// A hook of the release wrote the value.
    Hook,
    /// The object is no longer declared, and Helm kept it as its resource policy asks.
    Kept,
}

impl Excuse {
    pub fn new(code: ExcuseCode, reason: impl Into<String>) -> Self {
        Self {
            code,
            reason: reason.into(),
            until: None,
        }
    }

    /// Whether the excuse comes from the user's rules or annotations, and is not built in.
    pub fn is_from_rule(&self) -> bool {
        matches!(self.code, ExcuseCode::Rule | ExcuseCode::Annotation)
    }
}

impl From<Acceptance<'_>> for Excuse {
    fn from(acceptance: Acceptance<'_>) -> Self {
        match acceptance {
            Acceptance::Rule {
                origin,
                reason,
                until,
            } => {
                let end = until
                    .map(|until| format!(" until {until}"))
                    .unwrap_or_default();
                let why = reason
                    .map(|reason| format!(": {reason}"))
                    .unwrap_or_default();
                Self {
                    until,
                    ..Self::new(ExcuseCode::Rule, format!("accepted by {origin}{end}{why}"))
                }
            }
            Acceptance::Annotation { key } => {
                Self::new(ExcuseCode::Annotation, format!("the manifest sets {key}"))
            }
        }
    }
}

impl Verdict {
    /// Whether the cluster's OpenAPI schema could change the verdict.
    pub fn needs_schema(&self) -> bool {
        let may_be_pruned =
            |difference: &Difference| matches!(difference.kind, DifferenceKind::Removed { .. });
        self.drift
            .iter()
            .any(|finding| finding.difference.is_untyped || may_be_pruned(&finding.difference))
            || self
                .excused
                .iter()
                .any(|(difference, _)| difference.is_untyped)
    }

    pub fn awaits(&self, question: &Pending) -> bool {
        self.drift.iter().any(|finding| finding.awaits(question))
    }

    /// Excuses each finding for which `excuse_of` has an excuse. Returns whether there was one.
    pub fn excuse(&mut self, mut excuse_of: impl FnMut(&mut Finding) -> Option<Excuse>) -> bool {
        let count_before = self.drift.len();
        for mut finding in std::mem::take(&mut self.drift) {
            match excuse_of(&mut finding) {
                Some(excuse) => self.excused.push((finding.difference, excuse)),
                None => self.drift.push(finding),
            }
        }
        self.drift.len() < count_before
    }

    /// The kinds of which an object may excuse some finding by naming this one.
    pub fn referrers(&self) -> Vec<Referrer> {
        let mut referrers = Vec::new();
        for question in self.drift.iter().flat_map(|finding| &finding.pending) {
            if let Pending::NamedBy(referrer, _) = question
                && !referrers.contains(referrer)
            {
                referrers.push(referrer.clone());
            }
        }
        referrers
    }

    /// To be called once the autoscalers and the [`Self::referrers`] have been looked at.
    pub fn apply_fallbacks(&mut self) {
        self.excuse(|finding| finding.fallback.take());
    }
}
