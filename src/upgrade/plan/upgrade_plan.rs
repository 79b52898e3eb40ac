//! The plan: an action, and a transition for each object.

use std::collections::HashSet;

use super::action::{self, Facts, PlannedAction, ReleaseStatus, Stop};
use super::transitions::{self, apply_method};
use super::{stops, warnings};
use crate::helm::{Helm, HelmFlags};
use crate::model::{Cause, Code, Error, Fate, ObjectResult, ObjectStatus, State, Warning};
use crate::transition::{
    ApplyMethod, EditedField, FieldStatus, HelmRequest, Keeping, Settings, Transition,
};
use crate::upgrade::observed::{Observed, ReleaseState};
use crate::upgrade::options::UpgradeOptions;

pub struct UpgradePlan {
    pub action: PlannedAction,
    pub causes: Vec<Cause>,
    pub transitions: Vec<Transition>,
    /// Why drift is repaired without the revision that it calls for.
    pub avoided: Option<Error>,
    /// Whether Helm is to overwrite the fields of other managers, and not fail on them.
    pub forces_conflicts: bool,
    pub settings: Settings,
}

fn settings(observed: &Observed, options: &UpgradeOptions, flags: &HelmFlags) -> Settings {
    Settings {
        method: apply_method(observed, flags),
        keeping: options.keeping,
        repairs: true,
        prunes_secrets: options.repair.prunes_secrets,
    }
}

pub fn plan(observed: &Observed, options: &UpgradeOptions, helm: &Helm) -> UpgradePlan {
    let flags = &helm.flags;
    let settings = settings(observed, options, flags);
    let transitions = transitions_with_helm(observed, settings);
    let facts = facts(observed, &transitions, options, settings.keeps_holds());
    let mut causes = match facts.status {
        ReleaseStatus::Absent => vec![Cause::Absent],
        ReleaseStatus::Failed => vec![Cause::Failed],
        ReleaseStatus::Deployed | ReleaseStatus::Pending => observed.changed_inputs.clone(),
    };
    if facts.status == ReleaseStatus::Deployed {
        causes.extend(options.is_forced.then_some(Cause::Forced));
        causes.extend(facts.has_drift.then_some(Cause::Drift));
    }
    // Whoever wrote a field last still owns it, even after putting the old value back.
    let forces_conflicts = if flags.iter().any(|flag| flag.name == "--force-conflicts") {
        flags.has("--force-conflicts")
    } else {
        settings.method == ApplyMethod::ServerSide && facts.status != ReleaseStatus::Absent
    };
    let plan = UpgradePlan {
        action: action::choose(facts),
        causes,
        transitions,
        avoided: None,
        forces_conflicts,
        settings,
    };
    let obstacle = stops::obstacle(observed, &plan.transitions, options.keeping, flags);
    match (&plan.action, obstacle) {
        (PlannedAction::Install, _) if !options.installs => {
            let message = format!("\"{}\" has no deployed releases", helm.release);
            let error = Error::new(Code::NoRelease, message).with_hint("--install installs it");
            plan.with_action(observed, PlannedAction::Stop(Stop::Impossible(error)))
        }
        (PlannedAction::Install | PlannedAction::Upgrade, Some(stop)) => {
            plan.with_action(observed, PlannedAction::Stop(stop))
        }
        (PlannedAction::Install | PlannedAction::Upgrade, None) => plan,
        (PlannedAction::RepairThenUpgrade, _) if observed.rendered.is_none() => {
            plan.with_action(observed, PlannedAction::Repair)
        }
        (PlannedAction::RepairThenUpgrade, obstacle) => {
            if obstacle.is_some() || State::found(observed.objects()) == State::Unknown {
                plan.without_revision(observed, stops::LEAVES_DRIFT)
            } else if let Some(effect) = side_effect(observed, &plan) {
                plan.without_revision(observed, &effect)
            } else {
                plan
            }
        }
        (action, _) => plan.with_action(observed, action.clone()),
    }
}

/// Helm alone, as in `helm rollback`: nothing is repaired and nothing is carried.
pub fn plan_rollback(observed: &Observed, flags: &HelmFlags) -> UpgradePlan {
    let settings = Settings {
        method: apply_method(observed, flags),
        keeping: Keeping::Never,
        repairs: false,
        prunes_secrets: false,
    };
    UpgradePlan {
        action: PlannedAction::RollBack,
        causes: Vec::new(),
        transitions: transitions_with_helm(observed, settings),
        avoided: None,
        forces_conflicts: flags.has("--force-conflicts"),
        settings,
    }
}

/// Whether the release is to be left as it is, so that not even its rendering may be prepared.
pub fn forbids_writing(observed: &Observed, options: &UpgradeOptions, helm: &Helm) -> bool {
    let action = plan(observed, options, helm).action;
    matches!(action, PlannedAction::Stop(stop) if stop != Stop::WouldAdoptDrift)
}

impl UpgradePlan {
    /// The plan to repair the drift alone, because an upgrade would have this `effect`.
    pub fn without_revision(&self, observed: &Observed, effect: &str) -> Self {
        Self {
            avoided: Some(stops::revision_avoided(effect)),
            ..self.with_action(observed, PlannedAction::Repair)
        }
    }

    /// For an `action` in which Helm takes no part.
    fn with_action(&self, observed: &Observed, action: PlannedAction) -> Self {
        let settings = Settings {
            repairs: action == PlannedAction::Repair,
            ..self.settings
        };
        Self {
            action,
            causes: self.causes.clone(),
            transitions: transitions::without_helm(observed.objects(), settings),
            avoided: None,
            forces_conflicts: false,
            settings,
        }
    }

    /// The transitions for objects that were read again just before Helm runs, unless something has
    /// come to stand against them meanwhile.
    pub fn transitions_now(
        &self,
        observed: &Observed,
        flags: &HelmFlags,
    ) -> Result<Vec<Transition>, Stop> {
        let transitions = transitions_with_helm(observed, self.settings);
        let keeping = self.settings.keeping;
        if matches!(observed.release, ReleaseState::Deployed(_))
            && !self.settings.keeps_holds()
            && transitions.iter().any(Transition::is_against_hold)
        {
            return Err(Stop::Held);
        }
        stops::obstacle(observed, &transitions, keeping, flags).map_or(Ok(transitions), Err)
    }

    /// `transitions` are the plan's own, or those of [`Self::transitions_now`].
    pub fn warnings_of(&self, transitions: &[Transition], is_dry_run: bool) -> Vec<Warning> {
        let subject = match self.action {
            PlannedAction::RollBack => "`helm rollback`",
            PlannedAction::Install => "the install",
            _ => "the upgrade",
        };
        warnings::of(transitions, self.settings.keeping, subject, is_dry_run)
    }
}

fn transitions_with_helm(observed: &Observed, settings: Settings) -> Vec<Transition> {
    match &observed.rendered {
        Some(rendered) => transitions::with_helm(observed, rendered, settings),
        None => transitions::without_helm(observed.objects(), settings),
    }
}

fn facts(
    observed: &Observed,
    transitions: &[Transition],
    options: &UpgradeOptions,
    keeps_holds: bool,
) -> Facts {
    let status = match observed.release {
        ReleaseState::Absent { .. } => ReleaseStatus::Absent,
        ReleaseState::Pending(_) => ReleaseStatus::Pending,
        ReleaseState::Deployed(_) => ReleaseStatus::Deployed,
        ReleaseState::Failed(_) => ReleaseStatus::Failed,
    };
    let first_found = observed.base().map_or(&[][..], |base| &base.first_found);
    let is_drifted = |status: &ObjectStatus| {
        let is_all_held = status.whole_hold().is_some()
            || (status.hold().is_some()
                && status.findings().all(|finding| finding.hold().is_some()));
        status.state() == State::Drifted && !(keeps_holds && is_all_held)
    };
    let is_held = match &observed.release {
        ReleaseState::Failed(base) => !base.held.is_empty(),
        _ => transitions.iter().any(Transition::is_against_hold),
    };
    let was_blocked_by_hold = |object: &ObjectResult| object.outcome.has_code(Code::Held);
    let known: HashSet<_> = observed
        .objects()
        .iter()
        .map(|object| object.id().key())
        .collect();
    let mut of_base = transitions
        .iter()
        .filter(|transition| known.contains(&transition.id.key()));
    Facts {
        status,
        on_drift: options.on_drift,
        inputs_differ: options.is_forced || !observed.changed_inputs.is_empty(),
        has_drift: first_found.iter().any(is_drifted),
        // What a `lookup` has copied from the cluster is no decision of the chart's.
        agrees_with_drift: observed.looked_up.is_empty()
            && of_base.all(|transition| agrees_with_drift(transition, keeps_holds)),
        has_unknown: first_found
            .iter()
            .any(|status| status.state() == State::Unknown),
        is_held: (is_held && !keeps_holds) || observed.objects().iter().any(was_blocked_by_hold),
        would_adopt_drift: observed
            .looked_up
            .values()
            .any(|looked_up| looked_up.is_in_rendering),
    }
}

fn agrees_with_drift(transition: &Transition, keeps_holds: bool) -> bool {
    let is_agreed = |field: &EditedField| match field.status {
        FieldStatus::Excused(_) => true,
        FieldStatus::Held if keeps_holds => true,
        _ => field.fate == Fate::Agreed,
    };
    match transition.found.as_ref().map(|found| &found.status) {
        Some(ObjectStatus::Missing | ObjectStatus::Terminating(_)) => {
            transition.request == HelmRequest::Delete
        }
        _ => transition.fields.iter().all(is_agreed),
    }
}

/// What installing the same revision again would do besides reverting drift.
fn side_effect(observed: &Observed, plan: &UpgradePlan) -> Option<String> {
    if let Some(name) = &observed.random_part {
        return Some(format!(
            "also change {name}, which renders differently each time"
        ));
    }
    plan.transitions
        .iter()
        .find_map(|transition| warnings::side_effect(transition, plan.settings.keeping))
}
