//! What a watch knows at one moment, for its metrics and its page.

use std::sync::Arc;

use jiff::Timestamp;

use super::collector::Collector;
use super::event::Counters;
use super::time::Time;
use super::types::{Object, ObjectRef, ObjectState, Outage, Reason, Release, Report, Subcommand};
use crate::model::{Action, Code, Error, State};

pub struct Overview {
    /// It differs whenever anything else does, also from one watch to the next.
    pub version: String,
    pub releases: Vec<Arc<WatchedRelease>>,
    pub outages: Vec<Outage>,
    /// Every cluster has been read, or was waited for in vain.
    pub is_ready: bool,
    /// Why a rules file that has changed cannot be used.
    pub rules_error: Option<String>,
    pub counters: Counters,
}

#[derive(Clone)]
pub struct WatchedRelease {
    pub release: Release,
    /// Helm is working on the release, and has not been for too long.
    pub is_pending: bool,
    /// Objects whose drift was seen earlier, and that cannot be checked now.
    pub unverified: Vec<Object>,
    pub drifted_since: Option<Timestamp>,
    /// Why the last repair of each of these drifted objects was blocked or failed.
    pub failed_repairs: Vec<(ObjectRef, Reason)>,
}

impl WatchedRelease {
    /// Drift that was known `earlier` has not ended just because it cannot be seen.
    pub fn new(release: Release, is_pending: bool, earlier: Option<&Self>, now: Timestamp) -> Self {
        let mut watched = Self {
            release,
            is_pending,
            unverified: Vec::new(),
            drifted_since: None,
            failed_repairs: Vec::new(),
        };
        if let Some(earlier) = earlier
            && !watched.is_absent()
        {
            let unverified = earlier
                .drifted_objects()
                .filter(|object| !watched.has_judged(&object.id));
            watched.unverified = unverified.cloned().collect();
            let is_drifted =
                |id: &ObjectRef| watched.drifted_objects().any(|object| object.id == *id);
            let failed = earlier
                .failed_repairs
                .iter()
                .filter(|(id, _)| is_drifted(id));
            watched.failed_repairs = failed.cloned().collect();
        }
        if watched.drifted_objects().next().is_some() {
            watched.drifted_since = earlier
                .and_then(|earlier| earlier.drifted_since)
                .or(Some(now));
        }
        watched
    }

    /// `result` is that of a repair which wrote nothing.
    pub fn note_failed_repair(&mut self, result: &Release) {
        let failure = |object: &Object| Some((object.id.clone(), object.reason.clone()?));
        self.failed_repairs = result.objects.iter().filter_map(failure).collect();
    }

    /// It was asked for by name, and is not installed.
    pub fn is_absent(&self) -> bool {
        self.release
            .reason
            .as_ref()
            .is_some_and(|why| why.code == Code::NoRelease)
    }

    /// The drifted objects of the last check, and the unverified ones.
    pub fn drifted_objects(&self) -> impl Iterator<Item = &Object> {
        let objects = self.release.objects.iter().chain(&self.unverified);
        objects.filter(|object| object.is_drifted())
    }

    /// A `release` that is this one, with the time since which it has drifted.
    pub fn dated(&self, release: Release) -> Release {
        Release {
            drifted_since: self.drifted_since.map(Time),
            ..release
        }
    }

    /// With the drift that was seen earlier, and with why its last repair came to nothing.
    pub fn in_full(&self) -> Release {
        let mut release = self.dated(self.release.clone());
        let is_unverified = |id: &ObjectRef| self.unverified.iter().any(|one| one.id == *id);
        release.objects.retain(|object| !is_unverified(&object.id));
        release.objects.extend_from_slice(&self.unverified);
        for object in &mut release.objects {
            if let Some((_, why)) = self.failed_repairs.iter().find(|(id, _)| *id == object.id) {
                object.action = Some(Action::Blocked);
                object.reason.get_or_insert_with(|| why.clone());
            }
        }
        release
    }

    fn has_judged(&self, id: &ObjectRef) -> bool {
        if self.release.state != State::Unknown {
            return true;
        }
        match self.release.objects.iter().find(|object| object.id == *id) {
            Some(object) => object.state != ObjectState::Unknown || object.is_drifted(),
            None => self.release.objects_checked > 0,
        }
    }
}

impl Overview {
    /// The report that a check would give now.
    pub fn to_report(&self) -> Report {
        let mut collector = Collector::default();
        let releases = self
            .releases
            .iter()
            .map(|watched| watched.dated(watched.release.clone()));
        collector.releases.extend(releases);
        collector.outages.clone_from(&self.outages);
        if !self.is_ready {
            collector.fail(&Error::new(
                Code::UnknownObjects,
                "not everything has been read yet",
            ));
        }
        let mut report = Report::new(Subcommand::Check, false, collector);
        report.in_sync = self.is_in_sync();
        report.warnings.extend(self.rules_error.clone());
        report
    }

    /// It is never said of a watch that has found no release.
    pub fn is_in_sync(&self) -> bool {
        let mut states = self.releases.iter().map(|watched| watched.release.state);
        self.is_ready
            && self.outages.is_empty()
            && !self.releases.is_empty()
            && states.all(|state| state == State::InSync)
    }
}
