//! The result for one object: what was found, and what was done about it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::comparison::Comparison;
use super::desired::DesiredObject;
use super::error::{Code, Error, Warning};
use super::preview::Fate;
use crate::object::Identity;
use crate::object::live::LiveObject;
use crate::object::path::Path;
use crate::verdict::{Excuse, Finding};

#[derive(Clone, Debug)]
pub struct ObjectResult {
    pub desired: Arc<DesiredObject>,
    /// As it was found. A repair leaves this, and fills in `outcome`.
    pub status: ObjectStatus,
    pub outcome: Outcome,
    /// Who a witness saw delete it, or create it if it is extra.
    pub user: Option<String>,
}

#[derive(Clone, Debug)]
pub enum ObjectStatus {
    /// It is as declared, and the live object was not kept.
    InSync,
    Present(Arc<Comparison>),
    Missing,
    Terminating(Arc<LiveObject>),
    /// Nothing declares it. The text says what ties it to the release.
    Extra(Arc<LiveObject>, String),
    /// It is missing, terminating, extra or unreadable, and that is accepted.
    Excused(Excuse, Option<Arc<LiveObject>>),
    Unknown(Error),
}

/// What a repair did to one object.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub action: Option<Action>,
    /// Why the action is `Blocked` or `Failed`.
    pub error: Option<Error>,
    pub backup: Option<PathBuf>,
    /// In a dry run, whether it would be.
    pub is_written: bool,
    /// No drift is left in the object.
    pub is_in_sync: bool,
    /// What became of each change, or in a dry run would.
    pub decisions: Vec<(Path, Decision)>,
    /// The fields that were chosen for a repair, but got another value before it. They keep that.
    pub rewritten: Vec<Path>,
    /// What an upgrade does to each excused difference, and in a preview to each drifted one too.
    pub fates: HashMap<Path, Fate>,
    /// The workload was rolled, since it reads something that was repaired.
    pub is_restarted: bool,
    pub warnings: Vec<Warning>,
}

/// What became of a change. Later versions may add values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Reverted,
    Accepted,
    Held,
    Adopted,
}

// Ordered from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    InSync,
    Drifted,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Patched,
    Created,
    Recreated,
    Deleted,
    /// It was accepted, in the journal or by a rule.
    Accepted,
    /// What the journal accepted of it was withdrawn.
    Unaccepted,
    Held,
    /// Its holds were removed.
    Unheld,
    /// Values were found for the changes that were asked about.
    Adopted,
    Blocked,
    Failed,
}

impl Action {
    pub fn is_repair(self) -> bool {
        matches!(
            self,
            Self::Patched | Self::Created | Self::Recreated | Self::Deleted
        )
    }
}

impl State {
    /// The worst state in which any of the objects was found.
    pub fn found(objects: &[ObjectResult]) -> Self {
        objects
            .iter()
            .map(|object| object.status.state())
            .max()
            .unwrap_or(Self::InSync)
    }

    /// The worst state in which any of the objects was left.
    pub fn left(objects: &[ObjectResult]) -> Self {
        objects
            .iter()
            .map(ObjectResult::end_state)
            .max()
            .unwrap_or(Self::InSync)
    }
}

impl ObjectStatus {
    pub fn state(&self) -> State {
        match self {
            Self::Present(comparison) if comparison.error.is_some() => State::Unknown,
            Self::Present(comparison) if comparison.verdict.drift.is_empty() => State::InSync,
            Self::InSync | Self::Excused(..) => State::InSync,
            Self::Present(_) | Self::Missing | Self::Terminating(_) | Self::Extra(..) => {
                State::Drifted
            }
            Self::Unknown(_) => State::Unknown,
        }
    }

    /// Whether some drift was found, even if the rest of the object is unknown.
    pub fn has_drift(&self) -> bool {
        match self {
            Self::Present(comparison) => !comparison.verdict.drift.is_empty(),
            Self::Missing | Self::Terminating(_) | Self::Extra(..) => true,
            Self::InSync | Self::Excused(..) | Self::Unknown(_) => false,
        }
    }

    /// Whether the object does not exist, be that excused or not.
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Missing | Self::Excused(_, None))
    }

    pub fn comparison(&self) -> Option<&Comparison> {
        match self {
            Self::Present(comparison) => Some(comparison),
            _ => None,
        }
    }

    /// The drift of its fields, held or not.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.comparison()
            .into_iter()
            .flat_map(|comparison| &comparison.verdict.drift)
    }

    pub fn live(&self) -> Option<&LiveObject> {
        match self {
            Self::Present(comparison) => Some(&comparison.live),
            Self::Terminating(live) | Self::Extra(live, _) | Self::Excused(_, Some(live)) => {
                Some(live)
            }
            _ => None,
        }
    }

    /// The reason of a hold that protects some drift, of the object or of one field.
    pub fn hold(&self) -> Option<&str> {
        let findings = self.findings();
        let mut of_fields = findings
            .filter_map(Finding::hold)
            .map(|hold| hold.reason.as_str());
        self.whole_hold().or_else(|| of_fields.next())
    }

    /// The reason in `helm-drift/hold`, if that protects some drift or what may be drift.
    pub fn whole_hold(&self) -> Option<&str> {
        match self {
            Self::Present(comparison) if self.state() != State::InSync => comparison.live.hold(),
            Self::Extra(live, _) => live.hold(),
            _ => None,
        }
    }

    /// Why the object is unknown, terminating or extra.
    pub fn error(&self) -> Option<Error> {
        match self {
            Self::Present(comparison) => comparison.error.clone(),
            Self::Terminating(live) => Some(Error::terminating(live)),
            Self::Extra(_, why) => Some(Error::new(Code::Extra, why)),
            Self::Unknown(error) => Some(error.clone()),
            _ => None,
        }
    }
}

impl Error {
    pub fn terminating(live: &LiveObject) -> Self {
        let message = match live.finalizers().as_slice() {
            [] => "it is being deleted".to_owned(),
            names => format!(
                "it is being deleted, and waits for the finalizers {}",
                names.join(", ")
            ),
        };
        Self::new(Code::Terminating, message).with_hint("it can be created again once it is gone")
    }
}

impl Outcome {
    pub fn blocked(error: Error) -> Self {
        Self {
            action: Some(Action::Blocked),
            error: Some(error),
            ..Self::default()
        }
    }

    pub fn failed(error: Error) -> Self {
        Self {
            action: Some(Action::Failed),
            error: Some(error),
            ..Self::default()
        }
    }

    /// Takes in a further step on the same object.
    pub fn follow_with(&mut self, later: Self) {
        self.action = later.action.or(self.action);
        self.error = later.error.or(self.error.take());
        self.backup = self.backup.take().or(later.backup);
        self.is_written |= later.is_written;
        self.is_restarted |= later.is_restarted;
        self.is_in_sync = later.is_in_sync;
        self.decisions.extend(later.decisions);
        self.rewritten.extend(later.rewritten);
        self.warnings.extend(later.warnings);
    }

    pub fn decision_on(&self, path: &Path) -> Option<Decision> {
        let mut decisions = self.decisions.iter();
        decisions
            .find(|(decided, _)| path.0.starts_with(&decided.0))
            .map(|(_, decision)| *decision)
    }

    pub fn is_repaired(&self) -> bool {
        self.action.is_some_and(Action::is_repair)
    }

    pub fn has_code(&self, code: Code) -> bool {
        self.error.as_ref().is_some_and(|error| error.code == code)
    }
}

impl ObjectResult {
    pub fn new(desired: &Arc<DesiredObject>, status: ObjectStatus) -> Self {
        Self {
            desired: Arc::clone(desired),
            status,
            outcome: Outcome::default(),
            user: None,
        }
    }

    pub fn id(&self) -> &Identity {
        self.desired.id()
    }

    pub fn end_state(&self) -> State {
        if self.outcome.action == Some(Action::Failed) {
            State::Unknown
        } else if self.outcome.is_in_sync {
            State::InSync
        } else {
            self.status.state()
        }
    }

    /// Why the object is unknown, blocked or failed.
    pub fn error(&self) -> Option<Error> {
        // Why an object is extra is worth knowing even once it is deleted.
        let is_extra = matches!(self.status, ObjectStatus::Extra(..));
        let is_settled = self.outcome.is_in_sync || self.outcome.action.is_some();
        match &self.outcome.error {
            None if is_extra || !is_settled => self.status.error(),
            error => error.clone(),
        }
    }

    /// Whether a report has anything to say about it.
    pub fn is_notable(&self) -> bool {
        let has_excuses = match &self.status {
            ObjectStatus::Present(comparison) => !comparison.verdict.excused.is_empty(),
            status => matches!(status, ObjectStatus::Excused(..)),
        };
        has_excuses
            || self.status.state() != State::InSync
            || self.outcome.action.is_some()
            || self.outcome.is_restarted
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Warning> {
        let found = self
            .status
            .comparison()
            .into_iter()
            .flat_map(|comparison| &comparison.warnings);
        found.chain(&self.outcome.warnings)
    }
}
