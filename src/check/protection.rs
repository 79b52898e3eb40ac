//! Marks the drift that no repair may revert, by where its object is declared and by holds.

use jiff::Timestamp;

use crate::model::{Comparison, DesiredObject, Origin, Warning};
use crate::object::{Declared, HELD_FIELDS, HOLD};
use crate::rules::holds::{Hold, Holds};
use crate::verdict::{Finding, HookKind, Judge, Protection, crd};

pub fn apply(
    judge: &Judge<'_>,
    object: &DesiredObject,
    comparison: &mut Comparison,
    now: Timestamp,
) {
    let declared = &object.declared;
    match &object.origin {
        Origin::BothRevisions(body) => {
            let other = Declared {
                body: body.clone(),
                ..declared.clone()
            };
            let judge = Judge {
                declared: &other,
                ..*judge
            };
            let verdict = judge.judge(&comparison.live, comparison.root_type(&declared.id));
            comparison.verdict.keep_hand_edits(&verdict);
        }
        Origin::Hook(HookKind::Unproven { others, .. }) => {
            super::hooks::keep_agreed_drift(comparison, &declared.id, others);
        }
        Origin::OneRevision => protect(comparison, &Protection::Disputed, |_| true),
        // The versions that stay may rely on the rest of the `spec`, such as the conversion.
        Origin::CrdsFolder
            if crd::takes_away(
                &comparison.live.body,
                &comparison.reverted(declared, |_| true),
            ) =>
        {
            protect(comparison, &Protection::NarrowsCrd, |finding| {
                finding.difference.path.starts_with(&["spec"])
            });
        }
        _ => {}
    }
    let live = &comparison.live.body;
    let holds = Holds::in_force(&comparison.live).without_expired(now);
    for finding in &mut comparison.verdict.drift {
        if let Some(hold) = holds.covering(&finding.difference, &declared.body, live) {
            finding.protection = Some(Protection::Held(hold.clone()));
        }
    }
}

/// The holds of fields that no longer differ. They would protect the next edit, whatever it is.
pub fn idle_holds(object: &DesiredObject, comparison: &Comparison) -> Vec<Hold> {
    let (declared, live) = (&object.declared.body, &comparison.live.body);
    let mut holds = Holds::in_force(&comparison.live).0;
    holds.retain(|hold| {
        let mut differences = comparison.drift();
        hold.path().is_some()
            && comparison.error.is_none()
            && !differences.any(|difference| hold.covers(difference, declared, live))
    });
    holds
}

pub fn warn_of_idle_holds(object: &DesiredObject, comparison: &mut Comparison) {
    for path in idle_holds(object, comparison).iter().filter_map(Hold::path) {
        let text = format!(
            "{path} of {} is as declared, and still held; `unhold` ends that",
            object.id()
        );
        comparison.warnings.push(Warning::from(text));
    }
    for key in [HOLD, HELD_FIELDS] {
        if comparison.live.is_restored_by_undo(key) {
            let text = format!(
                "`rollout undo` gave {} an earlier {key}, which counts unless it is known to have ended; `unhold` removes it",
                object.id()
            );
            comparison.warnings.push(Warning::from(text));
        }
    }
}

fn protect(
    comparison: &mut Comparison,
    protection: &Protection,
    is_protected: impl Fn(&Finding) -> bool,
) {
    for finding in comparison
        .verdict
        .drift
        .iter_mut()
        .filter(|finding| is_protected(finding))
    {
        finding.protection = Some(protection.clone());
    }
}
