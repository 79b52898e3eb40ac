//! Carries out the choices. Rules and holds come first, so that they stand even if a repair fails.

use std::collections::HashMap;

use super::accept::{AcceptOptions, accept};
use super::agenda::{Agenda, Choice};
use super::hold::{HoldOptions, hold};
use crate::check::{Checked, Checker, Session};
use crate::model::{Action, Code, Decision, Error, ObjectResult, Outcome};
use crate::repair::{DriftSelection, RepairOptions, repair_release};
use crate::rules::accepting::NewRule;

#[derive(Clone, Default)]
pub struct TriageOptions {
    pub repair: RepairOptions,
    pub accept: AcceptOptions,
    pub hold: HoldOptions,
}

/// Leaves the outcomes in `releases`, and returns the new rules.
pub async fn carry_out(
    session: &Session<'_>,
    releases: &mut [Checked],
    agenda: &Agenda,
    options: &TriageOptions,
) -> Result<Vec<NewRule>, Error> {
    let is_dry_run = options.repair.is_dry_run;
    let rules = accept(session, releases, agenda, &options.accept, is_dry_run).await?;
    for (release, checked) in releases.iter_mut().enumerate() {
        let Checked {
            desired,
            objects,
            revision,
            ..
        } = checked;
        let (checker, mut selections) = (Checker::new(session, desired), HashMap::new());
        for (index, object) in objects.iter_mut().enumerate() {
            let seen = object.status.clone();
            let held: Vec<_> = agenda.chosen(Choice::Hold, release, index).collect();
            if !held.is_empty() {
                hold(checker, object, &held, &options.hold, is_dry_run).await;
            }
            let reverted: Vec<_> = agenda.chosen(Choice::Revert, release, index).collect();
            if !reverted.is_empty() {
                let keys = reverted.iter().flat_map(|item| item.keys.iter().cloned());
                let selection = DriftSelection::Only(keys.collect());
                // A hold has read the object anew.
                object.outcome.rewritten = selection.rewritten(&seen, &object.status);
                selections.insert(object.id().clone(), selection);
            }
        }
        let select = |object: &ObjectResult| selections.get(object.id()).cloned();
        repair_release(
            checker,
            objects,
            revision.as_ref(),
            &options.repair,
            &select,
        )
        .await;
        for object in objects.iter_mut() {
            block_if_rewritten(&mut object.outcome);
            object.outcome.is_in_sync |= !is_dry_run && is_accepted_or_reverted(object);
        }
    }
    Ok(rules)
}

/// The choice was about the value that was seen, and the new one may be a hotfix.
fn block_if_rewritten(outcome: &mut Outcome) {
    if let (Some(path), None) = (outcome.rewritten.first(), &outcome.error) {
        let error = Error::new(
            Code::Contended,
            format!("{path} got another value during the run, so it is left as it is"),
        );
        outcome.action = Some(Action::Blocked);
        outcome.error = Some(error.with_hint("run again to revert the new value"));
    }
}

fn is_accepted_or_reverted(
    ObjectResult {
        status, outcome, ..
    }: &ObjectResult,
) -> bool {
    match status.comparison() {
        Some(comparison) => {
            !outcome.decisions.is_empty()
                && outcome.error.is_none()
                && status.hold().is_none()
                && comparison.drift().all(|difference| {
                    matches!(
                        outcome.decision_on(&difference.path),
                        Some(Decision::Accepted | Decision::Reverted)
                    )
                })
        }
        None => outcome.action == Some(Action::Accepted),
    }
}
