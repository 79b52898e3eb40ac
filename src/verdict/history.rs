//! What a release's other revisions tell about a difference.

use jiff::Timestamp;

use super::evidence::Evidence;
use super::finding::{Excuse, ExcuseCode, Pending, Protection, Verdict};
use crate::compare::{Difference, DifferenceKind};
use crate::object::manager::is_helm;
use crate::object::{HOOK, RELEASE_NAME, RELEASE_NAMESPACE, annotation};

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
        && (is_this_releases || annotation(declared, HOOK).is_some())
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
    /// What was written in Helm's name after it `finished` the revision is not that revision's
    /// write. It may be that of an upgrade whose record was deleted, or of a repair that was cut off.
    pub fn rule_out_admission_after(&mut self, finished: Timestamp) {
        for finding in &mut self.drift {
            if finding.written_at().is_some_and(|at| at > finished) {
                finding
                    .pending
                    .retain(|question| *question != Pending::Admission);
            }
        }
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
