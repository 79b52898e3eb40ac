//! What to do next about one release, as a function of what has been seen. No I/O.
//!
//! A verdict counts only if all that it depends on was being watched when its check began. Otherwise
//! a change could slip in between the two, so the watches are started and the release is checked
//! again.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::Instant;

use super::footprint::{Footprint, ObjectHash};
use super::repair_schedule::{Edit, RepairSchedule};
use crate::check::Selection;
use crate::helm::RevisionMeta;
use crate::model::{Code, Error};
use crate::object::FieldRef;
use crate::object::secrets::SecretValues;

/// A release that has been pending for this long is unknown.
pub const MAX_PENDING: Duration = Duration::from_mins(10);
/// Helm is done with most releases sooner, and no event says that it was at work.
pub const LONG_PENDING: Duration = Duration::from_secs(30);
/// `helm-drift upgrade` still writes for a moment after Helm has ended.
pub const PAUSE_AFTER_HELM: Duration = Duration::from_millis(500);
/// So that a controller which writes without end costs a bounded share of the processor.
pub const PAUSE_BETWEEN_CHECKS: Duration = Duration::from_millis(100);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const MAX_RETRY: Duration = Duration::from_secs(30);

/// One of the Secrets or ConfigMaps in which Helm stores the release.
pub struct RecordStatus {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub meta: RevisionMeta,
}

/// Whether changes would be seen.
#[derive(Clone, Debug)]
pub enum Coverage {
    Complete,
    /// Not yet, or not for a moment.
    Waiting,
    Lost(Error),
}

pub struct Coverages {
    /// Of Helm's records.
    pub records: Coverage,
    /// Of the footprint.
    pub objects: Coverage,
}

#[derive(Debug)]
pub enum NextStep {
    /// Until this time, or until something changes.
    Wait(Option<Instant>),
    Run(Box<Task>),
    /// Helm is working on the release. The next step is due at `until`.
    Pending {
        error: Error,
        is_lasting: bool,
        until: Instant,
    },
    /// Nothing can be said of the release.
    GiveUp(Error),
    /// It is uninstalled, or no longer selected.
    Forget,
}

#[derive(Debug)]
pub struct Task {
    pub revision: RevisionMeta,
    /// The only objects that may differ from what is declared. `None` if that is not known.
    pub suspects: Option<HashSet<ObjectHash>>,
    /// Empty for a check alone.
    pub to_repair: HashSet<Edit>,
    pub contested: HashSet<FieldRef>,
    /// The values that the last check masked.
    pub secrets: SecretValues,
    pub next_save: Option<Instant>,
    /// No check of the release has ended before.
    pub is_first: bool,
    epoch: u64,
}

/// What a check has found, as far as the next step depends on it.
#[derive(Default)]
pub struct Observation {
    pub footprint: Footprint,
    /// Every change to the footprint since the check read it will be, or has been, noted.
    pub was_watched: bool,
    /// The objects about which the report says something.
    pub notable: HashSet<ObjectHash>,
    pub repairable: HashSet<Edit>,
    /// Something failed that no WATCH would tell the end of.
    pub needs_retry: bool,
    /// When a hold or an accepted change ends, or witnessed edits are to be saved.
    pub check_at: Option<Instant>,
}

/// What the board was last given about the release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Published {
    #[default]
    Nothing,
    Verdict,
    Pending {
        is_lasting: bool,
    },
    GivenUp(Code),
    Forgotten,
}

#[derive(Default)]
pub struct Tracker {
    records: Vec<RecordStatus>,
    /// When the newest record last changed.
    changed_at: Option<Instant>,
    pub footprint: Footprint,
    /// The footprint is that of the newest record.
    is_surveyed: bool,
    suspects: Option<HashSet<ObjectHash>>,
    check_at: Option<Instant>,
    resting_until: Option<Instant>,
    is_running: bool,
    has_been_checked: bool,
    /// Counts what makes a check that is under way worthless.
    epoch: u64,
    failures: u32,
    published: Published,
    pub repairs: RepairSchedule,
    /// A value stays secret in its copies after the Secret has lost it, as it does in a repair.
    pub secrets: SecretValues,
    /// The witness's edits are not saved before then.
    pub next_save: Option<Instant>,
}

impl Coverage {
    pub fn worse(self, other: Self) -> Self {
        match (self, other) {
            (lost @ Self::Lost(_), _) | (_, lost @ Self::Lost(_)) => lost,
            (Self::Complete, Self::Complete) => Self::Complete,
            _ => Self::Waiting,
        }
    }
}

impl Tracker {
    fn newest_record(&self) -> Option<&RecordStatus> {
        self.records.iter().max_by_key(|record| record.meta.rank())
    }

    pub fn records(&self) -> &[RecordStatus] {
        &self.records
    }

    pub fn newest(&self) -> Option<&RevisionMeta> {
        self.newest_record().map(|record| &record.meta)
    }

    /// Helm marks a revision as superseded before it marks the next as deployed, and deletes the
    /// records of a release one by one.
    fn is_in_helms_hands(&self) -> bool {
        self.newest()
            .is_some_and(|newest| newest.is_pending() || newest.status == "superseded")
    }

    /// Whether the watch need not wait for it to be ready.
    pub fn is_read(&self) -> bool {
        self.published != Published::Nothing
    }

    /// Whether no check of the release has ended yet.
    pub fn is_unchecked(&self) -> bool {
        !self.has_been_checked
    }

    pub fn is_running(&self) -> bool {
        self.is_running
    }

    pub fn is_forgotten(&self) -> bool {
        self.published == Published::Forgotten
    }

    pub fn is_gone(&self) -> bool {
        self.records.is_empty() && self.is_forgotten() && !self.is_running
    }

    /// Returns whether the newest record is another now. `at` is when Helm changed it.
    pub fn edit_records(&mut self, at: Instant, edit: impl FnOnce(&mut Vec<RecordStatus>)) -> bool {
        let version = |tracker: &Self| {
            tracker
                .newest_record()
                .map(|record| record.resource_version.clone())
        };
        let before = version(self);
        edit(&mut self.records);
        let has_changed = version(self) != before;
        if has_changed {
            self.changed_at = Some(at);
            self.survey_again(at + PAUSE_AFTER_HELM);
        }
        has_changed
    }

    /// For when the release may depend on other things than it did.
    pub fn survey_again(&mut self, at: Instant) {
        self.is_surveyed = false;
        self.start_over(at);
    }

    /// Has everything checked again, whatever a check that is under way finds.
    fn start_over(&mut self, at: Instant) {
        (self.suspects, self.check_at) = (None, Some(at));
        self.epoch += 1;
    }

    pub fn note_change(&mut self, [object, list]: [ObjectHash; 2], now: Instant) {
        if self.footprint.keys.contains(&object) || self.footprint.keys.contains(&list) {
            // An object whose verdict depends on a list is notable, and so a suspect already.
            if let Some(suspects) = &mut self.suspects {
                suspects.insert(object);
            }
            self.check_by(now);
        }
    }

    pub fn suspect_everything(&mut self, now: Instant) {
        self.suspects = None;
        self.check_by(now);
    }

    fn check_by(&mut self, time: Instant) {
        self.check_at = Some(self.check_at.map_or(time, |earlier| earlier.min(time)));
    }

    pub fn next_step(
        &mut self,
        selection: &Selection,
        Coverages { records, objects }: Coverages,
        may: Allowed,
        now: Instant,
    ) -> NextStep {
        let is_selected = |newest: &&RevisionMeta| {
            selection.selects(newest)
                || (self.is_in_helms_hands() && selection.selects(&newest.as_deployed()))
        };
        let Some(revision) = self.newest().filter(is_selected) else {
            return self.forget();
        };
        // Another revision may not need the WATCH that is lost.
        let coverage = if self.is_surveyed {
            records.worse(objects)
        } else {
            records
        };
        if let Coverage::Lost(error) = coverage {
            return self.give_up(error, now);
        }
        if self.is_in_helms_hands() {
            let mut error = revision.not_deployed_error();
            error.code = Code::ReleasePending;
            return self.wait_for_helm(error, now);
        }
        if self.is_running || !may.run || matches!(coverage, Coverage::Waiting) {
            return NextStep::Wait(None);
        }
        let is_verified = self.published == Published::Verdict && self.suspects.is_some();
        let repair_at = if may.repair && is_verified {
            self.repairs.next()
        } else {
            None
        };
        let next = self
            .check_at
            .into_iter()
            .chain(repair_at)
            .min()
            .map(|time| time.max(self.resting_until.unwrap_or(time)));
        if next.is_none_or(|time| time > now) {
            return NextStep::Wait(next);
        }
        // A release that is written to without end must still get its repair.
        let to_repair = if repair_at.is_some() {
            self.repairs.due(now)
        } else {
            HashSet::new()
        };
        let revision = revision.clone();
        (self.is_running, self.check_at) = (true, None);
        let suspects = self.suspects.replace(HashSet::new());
        NextStep::Run(Box::new(Task {
            revision,
            suspects: if to_repair.is_empty() { suspects } else { None },
            to_repair,
            contested: self.repairs.contested(now),
            secrets: self.secrets.clone(),
            next_save: self.next_save,
            is_first: !self.has_been_checked,
            epoch: self.epoch,
        }))
    }

    fn wait_for_helm(&mut self, error: Error, now: Instant) -> NextStep {
        let since = self.changed_at.unwrap_or(now);
        if now >= since + MAX_PENDING {
            return self.give_up(error, now);
        }
        // A release that was given up must not keep a reason that has passed.
        let is_lasting = now >= since + LONG_PENDING
            || matches!(
                self.published,
                Published::GivenUp(_) | Published::Pending { is_lasting: true }
            );
        let until = since
            + if is_lasting {
                MAX_PENDING
            } else {
                LONG_PENDING
            };
        let pending = Published::Pending { is_lasting };
        if std::mem::replace(&mut self.published, pending) == pending {
            return NextStep::Wait(Some(until));
        }
        NextStep::Pending {
            error,
            is_lasting,
            until,
        }
    }

    fn forget(&mut self) -> NextStep {
        if std::mem::replace(&mut self.published, Published::Forgotten) == Published::Forgotten {
            return NextStep::Wait(None);
        }
        (self.footprint, self.repairs, self.secrets) = Default::default();
        NextStep::Forget
    }

    fn give_up(&mut self, error: Error, now: Instant) -> NextStep {
        let published = Published::GivenUp(error.code);
        if std::mem::replace(&mut self.published, published) == published {
            return NextStep::Wait(None);
        }
        self.start_over(now);
        NextStep::GiveUp(error)
    }

    /// Takes in the end of a `task`, which has no `found` if Helm got in between. Returns whether
    /// its verdict counts. Drift is repaired `fix_after` it is first seen.
    pub fn finish(
        &mut self,
        task: &Task,
        found: Option<Observation>,
        fix_after: Option<Duration>,
        now: Instant,
    ) -> bool {
        (self.is_running, self.resting_until) = (false, Some(now + PAUSE_BETWEEN_CHECKS));
        self.has_been_checked = true;
        if task.epoch != self.epoch {
            return false;
        }
        let Some(found) = found else {
            self.start_over(now + FIRST_RETRY);
            return false;
        };
        (self.footprint, self.is_surveyed) = (found.footprint, true);
        // What a repair reports is the state before it.
        if !found.was_watched || !task.to_repair.is_empty() {
            self.resting_until = None;
            self.start_over(now);
            return false;
        }
        if let Some(suspects) = &mut self.suspects {
            suspects.extend(found.notable);
        }
        self.failures = if found.needs_retry {
            self.failures + 1
        } else {
            0
        };
        let retry_at = self
            .failures
            .checked_sub(1)
            .map(|earlier| now + MAX_RETRY.min(FIRST_RETRY * (1 << earlier.min(5))));
        for time in retry_at.into_iter().chain(found.check_at) {
            self.check_by(time);
        }
        if let Some(after) = fix_after {
            self.repairs.observe(found.repairable, after, now);
        }
        self.published = Published::Verdict;
        true
    }

    /// Whether the last check failed, perhaps on an API that has changed since.
    pub fn is_retrying(&self) -> bool {
        self.failures > 0
    }
}

/// What may be started now.
#[derive(Clone, Copy)]
pub struct Allowed {
    pub run: bool,
    pub repair: bool,
}
