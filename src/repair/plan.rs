//! What would revert an object's drift, as a value. No I/O.
//!
//! `--dry-run` sends this very plan as dry runs, and a patch that `check` confirmed is not built
//! again.

use std::collections::HashSet;

use serde_json::Value;

use super::error::RepairError;
use super::safeguards;
use crate::client::Propagation;
use crate::compare::{Difference, DifferenceKey};
use crate::model::{Code, Comparison, Confirmation, Error, ObjectStatus, Origin, Warning};
use crate::object::Declared;
use crate::object::path::Path;
use crate::patch::Patch;
use crate::patch::replacement::{replacement, without_server_fields};
use crate::rules::Recreation;
use crate::verdict::{Finding, HookKind, Protection};

#[derive(Debug, PartialEq, Eq)]
pub enum Plan {
    /// None of the selected drift is left.
    Nothing,
    Create(Value),
    Patch(PatchPlan),
    /// Of an extra object.
    Delete,
}

#[derive(Debug, PartialEq, Eq)]
pub struct PatchPlan {
    pub patch: Patch,
    /// The server has accepted this very patch in a dry run.
    pub is_confirmed: bool,
    /// It overwrites or removes a value of a Secret, which may exist nowhere else.
    pub loses_secret_value: bool,
    /// Why some of the selected drift is not in the patch.
    pub withheld: Option<Error>,
    pub reverted: Vec<Path>,
    /// The differences that it leaves inside atomic lists and maps, which it may write whole.
    pub staying: Vec<Path>,
    /// It overwrites what these controllers wrote.
    pub warnings: Vec<Warning>,
}

/// Deleting an object and creating it again.
#[derive(Debug, PartialEq, Eq)]
pub struct RecreatePlan {
    pub replacement: Value,
    pub propagation: Propagation,
}

/// Which of an object's drift is to be reverted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum DriftSelection {
    #[default]
    All,
    Only(HashSet<DifferenceKey>),
    Except(HashSet<DifferenceKey>),
}

/// All that a plan depends on, besides the state of the object.
pub struct Planner<'a> {
    pub declared: &'a Declared,
    pub origin: &'a Origin,
    pub selection: &'a DriftSelection,
    pub prunes: bool,
    pub prunes_secrets: bool,
    pub recreation: Recreation,
    /// Set ahead of an upgrade, when `declared` is the new chart's: the field manager of Helm,
    /// which creates the object after a deletion.
    pub upgrading_manager: Option<&'a str>,
}

impl DriftSelection {
    pub fn contains(&self, difference: &Difference) -> bool {
        match self {
            Self::All => true,
            Self::Only(keys) => keys.contains(&difference.key()),
            Self::Except(keys) => !keys.contains(&difference.key()),
        }
    }

    /// The selected fields that have drifted `now` to another value than they were `found` with.
    pub fn rewritten(&self, found: &ObjectStatus, now: &ObjectStatus) -> Vec<Path> {
        // With all drift selected, a new value is selected too.
        if *self == Self::All {
            return Vec::new();
        }
        let Some((found, now)) = found.comparison().zip(now.comparison()) else {
            return Vec::new();
        };
        let [found_keys, keys_now] = [found, now].map(|comparison| {
            let keys = comparison.drift().map(Difference::key);
            keys.collect::<HashSet<_>>()
        });
        let changed: HashSet<_> = found
            .drift()
            .filter(|old| self.contains(old) && !keys_now.contains(&old.key()))
            .map(|old| old.path.without_positions())
            .collect();
        now.drift()
            .filter(|new| !self.contains(new) && !found_keys.contains(&new.key()))
            .filter(|new| changed.contains(&new.path.without_positions()))
            .map(|new| new.path.clone())
            .collect()
    }

    pub fn without(self, left: HashSet<DifferenceKey>) -> Self {
        match self {
            Self::All => Self::Except(left),
            Self::Only(keys) => Self::Only(&keys - &left),
            Self::Except(keys) => Self::Except(&keys | &left),
        }
    }
}

impl Planner<'_> {
    pub fn plan(&self, status: &ObjectStatus) -> Result<Plan, RepairError> {
        match status {
            ObjectStatus::InSync | ObjectStatus::Excused(..) => Ok(Plan::Nothing),
            ObjectStatus::Missing if self.is_disputed() => Err(RepairError::Blocked(
                safeguards::protected(&Protection::Disputed),
            )),
            ObjectStatus::Extra(live, why) => {
                let allowed = match live.hold() {
                    Some(reason) => Err(safeguards::held(reason)),
                    None if !self.prunes => {
                        Err(Error::new(Code::Extra, why).with_hint("--prune deletes it"))
                    }
                    None => safeguards::check_pruning(self.declared, live, self.prunes_secrets),
                };
                allowed.map(|()| Plan::Delete).map_err(RepairError::Blocked)
            }
            ObjectStatus::Missing => Ok(Plan::Create(without_server_fields(
                &self.declared.id,
                self.declared.body.clone(),
            ))),
            ObjectStatus::Terminating(live) => Err(RepairError::Blocked(Error::terminating(live))),
            ObjectStatus::Unknown(error) => Err(RepairError::Failed(error.clone())),
            ObjectStatus::Present(comparison) => match (&comparison.error, status.whole_hold()) {
                (Some(error), _) => Err(RepairError::Failed(error.clone())),
                (None, Some(reason)) => Err(RepairError::Blocked(safeguards::held(reason))),
                (None, None) => self.plan_patch(comparison),
            },
        }
    }

    fn is_disputed(&self) -> bool {
        matches!(self.origin, Origin::BothRevisions(other) if *other != self.declared.body)
    }

    fn plan_patch(&self, comparison: &Comparison) -> Result<Plan, RepairError> {
        let (id, verdict) = (&self.declared.id, &comparison.verdict);
        let (reverted, left): (Vec<_>, Vec<_>) = verdict
            .drift
            .iter()
            .partition(|finding| self.is_reverted(finding));
        let mut selected = left
            .iter()
            .filter(|finding| self.selection.contains(&finding.difference));
        let withheld = selected.find_map(|finding| self.withheld(finding));
        if reverted.is_empty() {
            return withheld.map_or(Ok(Plan::Nothing), |error| Err(RepairError::Blocked(error)));
        }
        let confirmed = match &comparison.confirmation {
            Confirmation::Accepted(patch) if left.is_empty() => Some(patch),
            _ => None,
        };
        let has_secret_value = |Finding { difference, .. }: &&Finding| {
            id.is_secret()
                && difference.path.starts_with(&["data"])
                && difference.live.as_ref().is_some_and(|value| value != "")
        };
        let excused = verdict.excused.iter().map(|(difference, _)| difference);
        let staying = excused.chain(left.iter().map(|finding| &finding.difference));
        Ok(Plan::Patch(PatchPlan {
            patch: confirmed
                .cloned()
                .unwrap_or_else(|| Patch::between(&comparison.live, &self.patched(comparison))),
            is_confirmed: confirmed.is_some(),
            loses_secret_value: reverted.iter().any(has_secret_value),
            withheld,
            reverted: reverted
                .iter()
                .map(|finding| finding.difference.path.clone())
                .collect(),
            staying: staying
                .filter(|difference| difference.atomic_from.is_some())
                .map(|difference| difference.path.clone())
                .collect(),
            warnings: safeguards::overruled_controllers(id, &reverted),
        }))
    }

    /// The live object as the planned patch would leave it.
    pub fn patched(&self, comparison: &Comparison) -> Value {
        let findings = comparison.verdict.drift.iter();
        let reverted = findings.filter(|finding| self.is_reverted(finding));
        let paths: HashSet<_> = reverted.map(|finding| &finding.difference.path).collect();
        comparison.reverted(self.declared, |difference| paths.contains(&difference.path))
    }

    /// Half a repair may be invalid where the whole is not, and so is no reason to delete.
    pub fn selects_all(&self, comparison: &Comparison) -> bool {
        comparison
            .drift()
            .all(|difference| self.selection.contains(difference))
    }

    /// For an object whose patch met the `refusal` to change an immutable field.
    pub fn plan_recreation(
        &self,
        comparison: &Comparison,
        refusal: &str,
    ) -> Result<RecreatePlan, Error> {
        safeguards::check_deletion(self.declared, &comparison.live, self.recreation, refusal)?;
        if *self.origin == Origin::Hook(HookKind::Plain) {
            return Err(safeguards::spared(
                refusal,
                "it is a hook, and would run again",
            ));
        }
        if let Origin::Hook(HookKind::Unproven {
            is_agreed: false, ..
        }) = self.origin
        {
            let why = "it is a hook, and the revision that ran it is no longer stored";
            return Err(safeguards::spared(refusal, why));
        }
        let mut findings = comparison.verdict.drift.iter();
        if let Some(error) = findings.find_map(|finding| self.withheld(finding)) {
            return Err(error.context(format_args!("{refusal}; it is not recreated")));
        }
        if self.is_disputed() {
            let error = safeguards::protected(&Protection::Disputed);
            return Err(error.context(format_args!("{refusal}; it is not recreated")));
        }
        let id = &self.declared.id;
        let replacement = replacement(
            self.declared,
            &comparison.live,
            comparison.root_type(id),
            &comparison.verdict,
        );
        // Helm creates the object from the chart alone.
        let created = if self.upgrading_manager.is_some() {
            &self.declared.body
        } else {
            &replacement
        };
        if let Some(loss) = safeguards::loss(id, comparison, created, self.prunes_secrets) {
            return Err(safeguards::spared(refusal, loss));
        }
        // The new StatefulSet adopts the pods, which go on running.
        let propagation = if id.is("apps", "StatefulSet") {
            Propagation::Orphan
        } else {
            Propagation::Background
        };
        Ok(RecreatePlan {
            replacement,
            propagation,
        })
    }

    fn is_reverted(&self, finding: &Finding) -> bool {
        self.selection.contains(&finding.difference) && self.withheld(finding).is_none()
    }

    fn withheld(&self, finding: &Finding) -> Option<Error> {
        let id = &self.declared.id;
        // Ahead of an upgrade, a key that Helm put into a Secret is one that the new chart drops.
        let is_dropped_by_chart = id.is_secret()
            && self.upgrading_manager.is_some()
            && finding.by.as_deref() == self.upgrading_manager;
        finding
            .protection
            .as_ref()
            .map(safeguards::protected)
            .or_else(|| {
                if is_dropped_by_chart {
                    return None;
                }
                safeguards::withheld(id, &finding.difference, self.prunes_secrets)
            })
    }
}
