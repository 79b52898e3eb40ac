//! The fate of each field in which the live object differs from the old manifest.

use serde_json::Value;

use crate::compare::Difference;
use crate::model::{Fate, ObjectResult};
use crate::object::Identity;
use crate::object::manager::Role;
use crate::object::path::Step;
use crate::patch::carry::Carried;
use crate::verdict::{Excuse, ExcuseCode};

/// Which values an upgrade carries past Helm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keeping {
    /// Excused values, unless the chart changes that field.
    #[default]
    UnlessChartChanges,
    /// `--keep-excused`: excused and held values, whatever the chart does.
    Always,
    /// `--overwrite-excused`: no value that the chart declares.
    OnlyUndeclared,
    /// `helm rollback`, which knows nothing of excuses.
    Never,
}

impl Keeping {
    /// Whether held drift is carried, and so stops no upgrade. Replacing an object would drop the
    /// annotation that has its holds.
    pub fn keeps_holds(self, replaces_objects: bool) -> bool {
        self == Self::Always && !replaces_objects
    }
}

/// How a value is kept from a Helm that would write its field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrying {
    /// Neither the old manifest nor the new one has the field while Helm runs. So the value never
    /// reaches Helm's record, and may change meanwhile.
    LeftOut,
    /// Helm is given the live value, or that is put back afterwards.
    ByValue,
}

#[derive(Clone, Debug)]
pub struct EditedField {
    /// Between the old manifest and the live object.
    pub difference: Difference,
    pub status: FieldStatus,
    pub in_chart: InChart,
    pub fate: Fate,
    /// Helm's request writes the field. Other drift is left to a repair.
    pub is_sent: bool,
    pub carrying: Option<Carrying>,
    /// Under client-side apply, a rollback from the new manifest to the old would delete it.
    pub is_deleted_by_rollback: bool,
    /// A revision that failed has written the live value, so nobody has chosen to keep it.
    pub(super) is_from_failed_revision: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldStatus {
    /// With the role of its author.
    Drifted(Option<Role>),
    Held,
    Excused(Excuse),
}

/// What the new manifest says about a field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InChart {
    /// The same as the old one.
    Unchanged,
    /// What is live.
    Agrees,
    /// Another value, or none.
    Changed(Option<Value>),
    /// The field has no place any more: its container or its object is gone, or its list has shifted.
    Gone,
}

impl EditedField {
    /// The drifted, held and excused fields of an object, before their fates are decided.
    pub fn all_of(found: &ObjectResult) -> Vec<Self> {
        let Some(comparison) = found.status.comparison() else {
            return Vec::new();
        };
        let is_held_whole = found.status.whole_hold().is_some();
        let drift = comparison.verdict.drift.iter().map(|finding| {
            if is_held_whole || finding.hold().is_some() {
                (&finding.difference, FieldStatus::Held)
            } else {
                (&finding.difference, FieldStatus::Drifted(finding.role))
            }
        });
        let excused = comparison.verdict.excused.iter();
        let excused =
            excused.map(|(difference, excuse)| (difference, FieldStatus::Excused(excuse.clone())));
        let field = |(difference, status): (&Difference, _)| Self {
            difference: difference.clone(),
            status,
            in_chart: InChart::Unchanged,
            fate: Fate::Kept,
            is_sent: false,
            is_from_failed_revision: false,
            carrying: None,
            is_deleted_by_rollback: false,
        };
        drift.chain(excused).map(field).collect()
    }

    pub fn is_drift(&self) -> bool {
        matches!(self.status, FieldStatus::Drifted(_))
    }

    pub fn is_carried(&self) -> bool {
        self.carrying.is_some()
    }

    pub fn is_left_out(&self) -> bool {
        self.carrying == Some(Carrying::LeftOut)
    }

    pub fn to_carried(&self) -> Carried {
        if self.is_left_out() {
            Carried::left_out(&self.difference)
        } else {
            Carried::new(&self.difference)
        }
    }

    /// Whether it is a Secret's key or an autoscaler's count. These may change at any moment, and
    /// a manifest is valid without them.
    pub fn can_be_left_out(&self, id: &Identity) -> bool {
        let [Step::Field(map), Step::Field(key)] = &self.difference.path.0[..] else {
            return false;
        };
        let is_autoscaled = self
            .lasting_excuse()
            .is_some_and(|excuse| excuse.code == ExcuseCode::Autoscaled);
        (id.is_secret() && map == "data")
            || (is_autoscaled && !id.is_custom_resource() && map == "spec" && key == "replicas")
    }

    /// Whether it is drift that the chart declares as before, and that Helm leaves as it is.
    pub(super) fn is_left_to_repair(&self) -> bool {
        self.is_drift() && self.in_chart == InChart::Unchanged && !self.is_sent
    }

    /// Whether an operator or admission makes the difference anew after each write.
    pub fn comes_back(&self) -> bool {
        matches!(&self.status, FieldStatus::Excused(excuse)
            if matches!(excuse.code, ExcuseCode::Reencoded | ExcuseCode::Admission))
    }

    /// Its excuse, unless the difference comes back by itself.
    pub fn lasting_excuse(&self) -> Option<&Excuse> {
        match &self.status {
            FieldStatus::Excused(excuse) if !self.comes_back() => Some(excuse),
            _ => None,
        }
    }

    /// Whether it is an excused value that is lost and may be missed. The time of a restart is not.
    pub fn is_missed(&self) -> bool {
        self.fate == Fate::Lost
            && self.difference.live.is_some()
            && self
                .lasting_excuse()
                .is_some_and(|excuse| excuse.code != ExcuseCode::Restarted)
    }

    /// Whether it keeps its live value although the chart changes it.
    pub fn is_kept_against_chart(&self) -> bool {
        self.is_carried() && matches!(self.in_chart, InChart::Changed(_))
    }

    /// Whether the live value is meant to outlast the upgrade.
    pub(super) fn is_to_be_kept(&self, keeping: Keeping) -> bool {
        let Some(excuse) = self.lasting_excuse() else {
            return self.status == FieldStatus::Held && keeping == Keeping::Always;
        };
        match (keeping, &self.in_chart) {
            _ if self.is_from_failed_revision => false,
            (Keeping::Always, _)
            | (Keeping::UnlessChartChanges, InChart::Unchanged | InChart::Gone) => true,
            // A chart that stops declaring the replicas leaves them to the autoscaler.
            (Keeping::UnlessChartChanges, InChart::Changed(None)) => !excuse.is_from_rule(),
            // Another manager's key in a map that the chart drops.
            (Keeping::OnlyUndeclared, InChart::Unchanged) => {
                self.difference.desired.is_none() && self.difference.atomic_from.is_none()
            }
            _ => false,
        }
    }

    /// To be asked once `in_chart` and `is_sent` are known. `is_repaired` says whether a repair
    /// reverts the field if Helm leaves it.
    pub(super) fn decide(&self, keeping: Keeping, is_repaired: bool) -> Fate {
        let is_replaced = self.is_sent || is_repaired;
        match &self.in_chart {
            InChart::Agrees => Fate::Agreed,
            _ if !is_replaced => Fate::Kept,
            _ if self.is_to_be_kept(keeping) => Fate::Lost,
            InChart::Unchanged => Fate::Reverted,
            InChart::Changed(value) => Fate::Overwritten(value.clone()),
            InChart::Gone => Fate::Overwritten(None),
        }
    }
}
