//! What a release's other revisions and its hooks tell about a difference.

use std::ops::RangeInclusive;

use jiff::Timestamp;

use super::evidence::Evidence;
use super::finding::{Excuse, ExcuseCode, Pending, Protection, Verdict};
use crate::compare::{Difference, DifferenceKind};
use crate::object::manager::{Role, is_helm};
use crate::object::{RELEASE_NAME, RELEASE_NAMESPACE, annotation};

/// What makes a hook's object, which decides whether that must exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookKind {
    /// Every upgrade.
    Upgrade,
    InstallOrRollback,
    /// It is a hook in a plain manifest, which does not say whether it ever ran.
    Plain,
}

/// One run of a Job or Pod hook.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookRun {
    pub name: String,
    /// In Unix seconds, which is all the precision that `managedFields` has.
    pub seconds: RangeInclusive<i64>,
}

/// Whether a hook may have written the value, depending on when its author wrote.
pub fn may_be_hooks(evidence: &Evidence<'_>) -> bool {
    // The time is that of the manager's last write to any field. A hook that runs kubectl would
    // hide every earlier hand edit, so it is believed only where such hooks commonly write.
    let mut fields = evidence.difference.path.fields().rev().skip(1);
    let is_usual_place = evidence.id().kind.ends_with("WebhookConfiguration")
        || (matches!(fields.next(), Some("labels" | "annotations"))
            && fields.next() == Some("metadata"));
    evidence.author().is_some_and(|author| match author.role {
        Role::Controller => true,
        Role::Person => is_usual_place,
        Role::Installer | Role::ControlPlane => false,
    })
}

/// The server records what admission changes under the name of whoever sent the request. So a value
/// that Helm alone owns is admission's, unless Helm once sent it.
pub fn may_be_admissions(evidence: &Evidence<'_>) -> bool {
    let (declared, live) = (&evidence.declared.body, &evidence.live.body);
    let is_this_releases = [RELEASE_NAME, RELEASE_NAMESPACE].iter().all(|key| {
        annotation(declared, key).is_some_and(|ours| annotation(live, key) == Some(ours))
    });
    evidence.difference.kind == DifferenceKind::Changed
        && !evidence.authors.is_empty()
        && evidence.authors.iter().all(|author| is_helm(author.name()))
        && is_this_releases
        && !is_applied_as_string_data(evidence)
}

/// Whoever applies a Secret's `stringData` changes its `data` without coming to own that.
fn is_applied_as_string_data(evidence: &Evidence<'_>) -> bool {
    let path = &evidence.difference.path;
    let key = format!("f:{}", path.fields().next_back().unwrap_or_default());
    let mut others = evidence
        .live
        .managed
        .iter()
        .filter(|entry| !is_helm(&entry.manager));
    evidence.id().is_secret()
        && path.starts_with(&["data"])
        && others.any(|entry| {
            let fields = entry.field_set();
            fields
                .get("f:stringData")
                .is_some_and(|keys| !keys[&key].is_null())
        })
}

impl Verdict {
    /// When the authors of the findings that a hook may excuse last wrote.
    pub fn possible_hook_times(&self) -> impl Iterator<Item = Timestamp> {
        let findings = self.drift.iter();
        findings
            .filter(|finding| finding.awaits(&Pending::Hook))
            .filter_map(|finding| finding.at.as_ref()?.parse().ok())
    }

    pub fn apply_hook_runs(&mut self, runs: &[HookRun]) {
        self.excuse(|finding| {
            let at: Timestamp = finding.at.as_ref()?.parse().ok()?;
            let run = runs
                .iter()
                .find(|run| run.seconds.contains(&at.as_second()))?;
            let reason = format!(
                "written by {} while the hook {} ran",
                finding.by.as_ref()?,
                run.name
            );
            finding
                .awaits(&Pending::Hook)
                .then(|| Excuse::new(ExcuseCode::Hook, reason))
        });
    }

    /// `revisions` has, for each stored revision that declares the object, how the live object
    /// differs from that. Returns whether anything was excused.
    pub fn apply_admission(&mut self, revisions: &[Vec<Difference>]) -> bool {
        self.excuse(|finding| {
            let is_never_declared = revisions.iter().all(|differences| {
                differences
                    .iter()
                    .any(|other| other.overlaps(&finding.difference))
            });
            (finding.awaits(&Pending::Admission) && is_never_declared).then(|| {
                let reason = "Helm wrote it and no revision declares it, so admission set it";
                Excuse::new(ExcuseCode::Admission, reason)
            })
        })
    }

    /// For a release between two revisions, keeps what is drift by the verdict on the `other` one too.
    pub fn keep_hand_edits(&mut self, other: &Self) {
        let others: Vec<_> = other
            .drift
            .iter()
            .map(|finding| &finding.difference)
            .collect();
        self.drift.retain_mut(|finding| {
            let ours = &finding.difference;
            let mut overlapping = others
                .iter()
                .filter(|other| other.overlaps(ours))
                .peekable();
            let is_unexplained = overlapping.peek().is_some();
            let agrees = |other: &&Difference| {
                other.path.0.len() == ours.path.0.len() && other.desired == ours.desired
            };
            if !overlapping.any(agrees) {
                finding.protection = Some(Protection::Disputed);
            }
            is_unexplained
        });
    }
}
