//! What is known of every cluster and release, and the events that news of them makes. No I/O.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use serde_json::json;

use crate::helm::RevisionMeta;
use crate::model::{Code, Error, State};
use crate::object::hash;
use crate::report::overview::{Overview, WatchedRelease};
use crate::report::{ClusterName, Counters, Event, EventKind, Object, Outage, Release};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReleaseKey {
    /// Its place among the targets.
    pub cluster: usize,
    /// The namespace of Helm's records.
    pub namespace: String,
    pub name: String,
}

/// How far the watch of one cluster has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Reading,
    Watching,
    /// Its records cannot be watched.
    Down,
}

#[derive(Default)]
pub struct Board {
    clusters: Vec<ClusterEntry>,
    releases: BTreeMap<ReleaseKey, ReleaseEntry>,
    pub is_ready: bool,
    pub rules_error: Option<String>,
    began: Timestamp,
    /// Counts the changes.
    pub generation: u64,
    counters: Counters,
    /// The events that are yet to be published, each with its cluster. `ready` has none.
    events: Vec<(Option<usize>, Event)>,
}

/// The board, as the servers' threads share it.
#[derive(Clone)]
pub struct SharedBoard(Arc<Mutex<Board>>);

struct ClusterEntry {
    name: ClusterName,
    phase: Phase,
    /// Why the cluster is unknown, if it has no releases that say so themselves.
    outage: Option<Error>,
}

struct ReleaseEntry {
    watched: Arc<WatchedRelease>,
    last_event: LastEvent,
}

/// What the last event said of a release.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LastEvent {
    /// Also if there was none.
    InSync,
    Pending,
    /// With the fingerprint of what is wrong.
    Wrong(u64),
    Repaired,
}

impl SharedBoard {
    pub fn new(board: Board) -> Self {
        Self(Arc::new(Mutex::new(board)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Board> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Board {
    pub fn new(clusters: impl IntoIterator<Item = ClusterName>) -> Self {
        let entry = |name| ClusterEntry {
            name,
            phase: Phase::Reading,
            outage: None,
        };
        Self {
            clusters: clusters.into_iter().map(entry).collect(),
            began: Timestamp::now(),
            ..Self::default()
        }
    }

    pub fn take_events(&mut self) -> Vec<(Option<usize>, Event)> {
        std::mem::take(&mut self.events)
    }

    pub fn phase(&self, cluster: usize) -> Phase {
        self.clusters[cluster].phase
    }

    pub fn has_cluster_in(&self, phase: Phase) -> bool {
        self.clusters.iter().any(|cluster| cluster.phase == phase)
    }

    /// One cluster that is down does not make the watch of the others useless.
    pub fn is_watching(&self) -> bool {
        self.is_ready && self.has_cluster_in(Phase::Watching)
    }

    /// The `error` says why the cluster is down.
    pub fn set_phase(&mut self, index: usize, phase: Phase, mut error: Option<Error>) {
        let cluster = &mut self.clusters[index];
        if cluster.outage.is_none() && self.releases.keys().any(|key| key.cluster == index) {
            error = None;
        }
        cluster.phase = phase;
        let earlier = std::mem::replace(&mut cluster.outage, error);
        if self.is_ready
            && earlier.as_ref().map(|error| error.code)
                != cluster.outage.as_ref().map(|error| error.code)
        {
            self.announce_cluster(index);
        }
    }

    /// Makes the event `ready`, and one for each cluster and release that is not in sync.
    pub fn become_ready(&mut self) {
        self.is_ready = true;
        let installed = self
            .releases
            .values()
            .filter(|entry| !entry.watched.is_absent());
        self.events
            .push((None, Event::ready(installed.count(), Timestamp::now())));
        for index in 0..self.clusters.len() {
            let cluster = &mut self.clusters[index];
            if cluster.phase == Phase::Reading {
                cluster.outage = Some(Error::new(Code::UnknownObjects, "it has not been read yet"));
            }
            if cluster.outage.is_some() {
                self.announce_cluster(index);
            }
        }
        for key in self.releases.keys().cloned().collect::<Vec<_>>() {
            self.announce(&key);
        }
    }

    pub fn set_verdict(&mut self, key: &ReleaseKey, release: Release) {
        self.store(key, release, false);
        self.announce(key);
    }

    pub fn set_unknown(&mut self, key: &ReleaseKey, newest: Option<&RevisionMeta>, error: &Error) {
        self.set_verdict(key, self.unchecked(key, newest, error));
    }

    /// Helm's work on a release that was in sync is no news, and neither is work that is soon done.
    pub fn set_pending(
        &mut self,
        key: &ReleaseKey,
        newest: Option<&RevisionMeta>,
        error: &Error,
        is_lasting: bool,
    ) {
        let last_event = self.store(key, self.unchecked(key, newest, error), true);
        if is_lasting && matches!(last_event, LastEvent::Wrong(_)) {
            self.announce(key);
        }
    }

    /// Whoever was told that the release is not in sync is told `why` that has ended.
    pub fn remove(&mut self, key: &ReleaseKey, why: &str) {
        let release = Release {
            state: State::InSync,
            reason: Some((&Error::new(Code::NoRelease, why)).into()),
            ..self.outline(key)
        };
        let last_event = self.releases.remove(key).map(|entry| entry.last_event);
        if matches!(last_event, Some(LastEvent::Wrong(_) | LastEvent::Pending)) {
            self.add_event(key.cluster, EventKind::Resolved, release);
        }
    }

    /// `release` is the result of the repair. The check that follows it says what is left.
    pub fn note_repair(&mut self, key: &ReleaseKey, release: Release) {
        if let Some(entry) = self.releases.get_mut(key) {
            entry.last_event = LastEvent::Repaired;
        }
        let objects = release.objects.iter();
        self.counters.repairs += objects
            .filter(|object| object.is_touched_by_repair())
            .count();
        let release = self.clusters[key.cluster].name.put_on(release);
        self.add_event(key.cluster, EventKind::Repaired, release);
    }

    /// `release` says why nothing was repaired.
    pub fn note_failed_repair(&mut self, key: &ReleaseKey, release: Release) {
        let Some(entry) = self.releases.get_mut(key) else {
            return;
        };
        let watched = Arc::make_mut(&mut entry.watched);
        watched.note_failed_repair(&release);
        let release = watched.dated(self.clusters[key.cluster].name.put_on(release));
        self.add_event(key.cluster, EventKind::Drifted, release);
    }

    pub fn version(&self) -> String {
        format!("{}-{}", self.began.as_millisecond(), self.generation)
    }

    /// The release that has this anchor on the page.
    pub fn key_of(&self, anchor: &str) -> Option<ReleaseKey> {
        let mut entries = self.releases.iter();
        let found = entries.find(|(_, entry)| entry.watched.release.anchor() == anchor);
        found.map(|(key, _)| key.clone())
    }

    pub fn overview(&self) -> Overview {
        let releases = self
            .releases
            .values()
            .map(|entry| Arc::clone(&entry.watched));
        Overview {
            version: self.version(),
            releases: releases.collect(),
            outages: self
                .clusters
                .iter()
                .filter_map(ClusterEntry::outage)
                .collect(),
            is_ready: self.is_ready,
            rules_error: self.rules_error.clone(),
            counters: self.counters.clone(),
        }
    }

    /// What the board knows of the release, but for what was found in it.
    fn outline(&self, key: &ReleaseKey) -> Release {
        let known = self.releases.get(key).map(|entry| &entry.watched.release);
        match known {
            Some(release) => Release {
                objects: Vec::new(),
                objects_checked: 0,
                ..release.clone()
            },
            None => Release {
                name: Some(key.name.clone()),
                namespace: key.namespace.clone(),
                storage_namespace: Some(key.namespace.clone()),
                ..Release::default()
            },
        }
    }

    fn unchecked(&self, key: &ReleaseKey, newest: Option<&RevisionMeta>, error: &Error) -> Release {
        Release {
            revision: newest.map(|newest| newest.number),
            status: newest.map(|newest| newest.status.clone()),
            state: State::Unknown,
            end_state: State::Unknown,
            reason: Some(error.into()),
            ..self.outline(key)
        }
    }

    /// Returns what the last event said of the release.
    fn store(&mut self, key: &ReleaseKey, release: Release, is_pending: bool) -> LastEvent {
        let release = self.clusters[key.cluster].name.put_on(release);
        let earlier = self.releases.get(key);
        let last_event = earlier.map_or(LastEvent::InSync, |entry| entry.last_event);
        let earlier = earlier.map(|entry| &*entry.watched);
        let watched = Arc::new(WatchedRelease::new(
            release,
            is_pending,
            earlier,
            Timestamp::now(),
        ));
        self.releases.insert(
            key.clone(),
            ReleaseEntry {
                watched,
                last_event,
            },
        );
        last_event
    }

    /// Makes an event if the release is not as the last one said.
    fn announce(&mut self, key: &ReleaseKey) {
        let (Some(entry), true) = (self.releases.get_mut(key), self.is_ready) else {
            return;
        };
        let release = &entry.watched.release;
        let (kind, event) = match release.state {
            _ if entry.watched.is_pending => (EventKind::Pending, LastEvent::Pending),
            State::InSync => (EventKind::Resolved, LastEvent::InSync),
            State::Drifted => (EventKind::Drifted, LastEvent::Wrong(what_is_wrong(release))),
            State::Unknown => (EventKind::Unknown, LastEvent::Wrong(what_is_wrong(release))),
        };
        let earlier = std::mem::replace(&mut entry.last_event, event);
        if earlier != event && (earlier, event) != (LastEvent::Repaired, LastEvent::InSync) {
            let release = entry.watched.dated(release.clone());
            self.add_event(key.cluster, kind, release);
        }
    }

    fn announce_cluster(&mut self, index: usize) {
        let ClusterEntry { name, outage, .. } = &self.clusters[index];
        let reason = outage.as_ref().map(Into::into);
        self.push_event(
            index,
            Event::about_cluster(name.clone(), reason, Timestamp::now()),
        );
    }

    fn add_event(&mut self, cluster: usize, kind: EventKind, release: Release) {
        self.push_event(cluster, Event::about(kind, release, Timestamp::now()));
    }

    fn push_event(&mut self, cluster: usize, event: Event) {
        *self.counters.events.entry(event.kind).or_default() += 1;
        self.events.push((Some(cluster), event));
    }
}

impl ClusterEntry {
    fn outage(&self) -> Option<Outage> {
        Some(Outage {
            cluster: self.name.clone(),
            reason: self.outage.as_ref()?.into(),
        })
    }
}

/// The fingerprint leaves out what changes by itself: ages in messages, and the time of a manager's last write.
/// That time is all that tells one hidden value from the next.
fn what_is_wrong(release: &Release) -> u64 {
    let of_object = |object: &Object| {
        let changes = object.changes.iter().map(|change| {
            json!([
                change.path,
                change.desired,
                change.live,
                change.hold,
                change.user,
                change.masked.then_some(&change.at)
            ])
        });
        json!([
            object.id,
            object.state,
            object.hold,
            object.user,
            object.reason.as_ref().map(|why| why.code),
            changes.collect::<Vec<_>>()
        ])
    };
    let objects: Vec<_> = release.notable_objects().map(of_object).collect();
    hash(&json!([
        release.state,
        release.reason.as_ref().map(|why| why.code),
        objects
    ]))
}
