//! When `--fix` repairs which drift of one release, and when it gives up. No I/O.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::time::Instant;

use crate::object::FieldRef;

/// Whoever undoes this many repairs of one field within the period means it.
pub const MAX_REPAIRS: usize = 3;
const MIN_PERIOD: Duration = Duration::from_hours(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_mins(10);
const PAUSE_AFTER_LOST_RACE: Duration = Duration::from_secs(1);

/// Drift with one value. A person's further edit of the place is another, and gets its own time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edit {
    pub place: FieldRef,
    pub value_hash: u64,
}

#[derive(Default)]
pub struct RepairSchedule {
    drift: HashMap<Edit, Drift>,
    /// The times of the repairs within the `period`.
    repairs: HashMap<FieldRef, Vec<Instant>>,
    period: Duration,
}

#[derive(Clone, Copy)]
enum Drift {
    Due(Instant),
    /// Its last repair was blocked or failed.
    DueAgain(Instant),
    /// It is left alone for as long as it lasts.
    Contested,
}

impl RepairSchedule {
    /// Takes in all the drift that a repair could revert now. New drift is due `after` some time.
    pub fn observe(&mut self, found: HashSet<Edit>, after: Duration, now: Instant) {
        // With a long wait before each repair, three would never fall in one hour.
        self.period = MIN_PERIOD.max(4 * after);
        self.repairs.retain(|_, times| {
            times.retain(|time| now < *time + self.period);
            !times.is_empty()
        });
        let contested = self.contested(now);
        self.drift.retain(|edit, _| found.contains(edit));
        for edit in found {
            let drift = if contested.contains(&edit.place) {
                Drift::Contested
            } else {
                Drift::Due(now + after)
            };
            self.drift.entry(edit).or_insert(drift);
        }
    }

    /// The places that are left alone if they have drifted.
    pub fn contested(&self, now: Instant) -> HashSet<FieldRef> {
        let is_recent = |time: &&Instant| now < **time + self.period;
        let exhausted = self
            .repairs
            .iter()
            .filter(|(_, times)| times.iter().filter(is_recent).count() >= MAX_REPAIRS);
        let left = self
            .drift
            .iter()
            .filter(|(_, drift)| matches!(drift, Drift::Contested));
        exhausted
            .map(|(place, _)| place)
            .chain(left.map(|(edit, _)| &edit.place))
            .cloned()
            .collect()
    }

    pub fn next(&self) -> Option<Instant> {
        self.drift.values().filter_map(|drift| drift.time()).min()
    }

    pub fn due(&self, now: Instant) -> HashSet<Edit> {
        let due = self
            .drift
            .iter()
            .filter(|(_, drift)| drift.time().is_some_and(|time| time <= now));
        due.map(|(edit, _)| edit.clone()).collect()
    }

    /// Takes in the edits whose repair was left out, as their writer got in with another value.
    pub fn retry_soon(&mut self, edits: &HashSet<Edit>, now: Instant) {
        let due = Drift::Due(now + PAUSE_AFTER_LOST_RACE);
        self.drift
            .extend(edits.iter().map(|edit| (edit.clone(), due)));
    }

    /// Takes in a repair of the `tried` edits. Returns whether one has failed for the first time.
    pub fn record(
        &mut self,
        tried: &HashSet<Edit>,
        reverted: &HashSet<Edit>,
        now: Instant,
    ) -> bool {
        self.drift.retain(|edit, _| !reverted.contains(edit));
        let places: HashSet<_> = reverted.iter().map(|edit| &edit.place).collect();
        for place in places {
            self.repairs.entry(place.clone()).or_default().push(now);
        }
        let mut is_news = false;
        for edit in tried.difference(reverted) {
            let earlier = self
                .drift
                .insert(edit.clone(), Drift::DueAgain(now + PAUSE_AFTER_FAILURE));
            is_news |= !matches!(earlier, Some(Drift::DueAgain(_)));
        }
        is_news
    }
}

impl Drift {
    fn time(self) -> Option<Instant> {
        match self {
            Self::Due(time) | Self::DueAgain(time) => Some(time),
            Self::Contested => None,
        }
    }
}
