//! The table from the state of a release to what `upgrade` does about it.

use crate::model::Error;
use crate::upgrade::options::OnDrift;

/// The status of the release's newest revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReleaseStatus {
    /// Never installed, or uninstalled.
    Absent,
    Deployed,
    Failed,
    Pending,
}

#[derive(Clone, Copy, Debug)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "each is a column of the table"
)]
pub struct Facts {
    pub status: ReleaseStatus,
    pub on_drift: OnDrift,
    /// The chart or the values differ from those that are installed.
    pub inputs_differ: bool,
    pub has_drift: bool,
    /// The new manifest declares all the drift as it is live.
    pub agrees_with_drift: bool,
    /// Some object could not be checked.
    pub has_unknown: bool,
    /// A hold protects some drift that the upgrade would not keep.
    pub is_held: bool,
    /// The chart's `lookup` would copy drift that cannot be repaired into a new revision.
    pub would_adopt_drift: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PlannedAction {
    Install,
    /// Repair what Helm would not overwrite, then upgrade.
    Upgrade,
    /// Repair all drift, then upgrade unless some is left.
    RepairThenUpgrade,
    /// Make no revision. Without drift, this only finishes a repair that was cut off.
    Repair,
    /// Only ever previewed.
    RollBack,
    Nothing,
    Stop(Stop),
}

/// Why the release is not touched, although something differs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Pending,
    /// By `--on-drift report`.
    Gated,
    Held,
    WouldAdoptDrift,
    /// Helm would lose something. The exit code is 2.
    Unsafe(Error),
    /// The upgrade cannot be made as it was asked for. The exit code is 1.
    Impossible(Error),
}

impl PlannedAction {
    pub fn runs_helm(&self) -> bool {
        matches!(
            self,
            Self::Install | Self::Upgrade | Self::RepairThenUpgrade | Self::RollBack
        )
    }
}

pub fn choose(facts: Facts) -> PlannedAction {
    use ReleaseStatus::{Absent, Deployed, Failed, Pending};

    let has_unwanted_drift = facts.has_drift && !(facts.inputs_differ && facts.agrees_with_drift);
    let may_have_drift = has_unwanted_drift || facts.has_unknown || facts.status == Failed;
    match (
        facts.status,
        facts.inputs_differ,
        facts.has_drift,
        facts.on_drift,
    ) {
        (Pending, ..) => PlannedAction::Stop(Stop::Pending),
        (.., OnDrift::Report) if may_have_drift => PlannedAction::Stop(Stop::Gated),
        _ if facts.is_held => PlannedAction::Stop(Stop::Held),
        (Absent, ..) => PlannedAction::Install,
        (Failed, ..) | (Deployed, true, ..) if facts.would_adopt_drift => {
            PlannedAction::Stop(Stop::WouldAdoptDrift)
        }
        (Failed, ..) | (Deployed, true, ..) => PlannedAction::Upgrade,
        (Deployed, false, true, OnDrift::Upgrade) => PlannedAction::RepairThenUpgrade,
        (Deployed, false, _, OnDrift::Report) => PlannedAction::Nothing,
        (Deployed, false, ..) => PlannedAction::Repair,
    }
}
