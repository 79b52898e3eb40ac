//! The last word on every release, and the event that a new one makes. No I/O.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;

use super::fingerprint::hash;
use crate::model::{Code, Error, State};
use crate::report::{Collector, Counters, Event, EventKind, Object, Release, Report, Subcommand};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReleaseKey {
    /// Its place among the targets.
    pub cluster: usize,
    /// That of the records.
    pub namespace: String,
    pub name: String,
}

impl ReleaseKey {
    /// For the entry that stands for a cluster whose releases are not known.
    pub fn of_cluster(cluster: usize) -> Self {
        Self {
            cluster,
            ..Self::default()
        }
    }
}

#[derive(Default)]
pub struct Board {
    entries: BTreeMap<ReleaseKey, Entry>,
    pub is_ready: bool,
    pub counters: Counters,
    /// Counts the changes.
    pub version: u64,
}

struct Entry {
    release: Release,
    told: Told,
    /// It outlasts a time in which the release is unknown.
    drifted_since: Option<Timestamp>,
}

/// What the last event said of a release.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Told {
    InSync,
    /// With the fingerprint of what is wrong.
    Wrong(u64),
    Repaired,
}

impl Board {
    /// The event `ready`, and one for each release with which something is wrong already.
    pub fn become_ready(&mut self, now: Timestamp) -> Vec<(Option<ReleaseKey>, Event)> {
        self.is_ready = true;
        self.version += 1;
        let releases = self
            .entries
            .values()
            .filter(|entry| !entry.release.is_whole_cluster);
        let mut events = vec![(None, Event::ready(releases.count(), now))];
        for key in self.entries.keys().cloned().collect::<Vec<_>>() {
            events.extend(self.tell(&key, now).map(|event| (Some(key), event)));
        }
        events
    }

    pub fn update(
        &mut self,
        key: &ReleaseKey,
        mut release: Release,
        now: Timestamp,
    ) -> Option<Event> {
        let earlier = self.entries.remove(key);
        let since = earlier.as_ref().and_then(|entry| entry.drifted_since);
        let has_drift = release.objects.iter().any(Object::is_drifted);
        let drifted_since = match release.state {
            _ if has_drift => since.or(Some(now)),
            State::Unknown => since,
            _ => None,
        };
        release.drifted_since = drifted_since
            .filter(|_| has_drift)
            .map(|since| format!("{since:.0}"));
        let told = earlier.map_or(Told::InSync, |entry| entry.told);
        self.entries.insert(
            key.clone(),
            Entry {
                release,
                told,
                drifted_since,
            },
        );
        self.version += 1;
        self.tell(key, now)
    }

    /// What the board knows of the release, but for what was found in it.
    pub fn outline(&self, key: &ReleaseKey) -> Option<Release> {
        let release = &self.entries.get(key)?.release;
        Some(Release {
            objects: Vec::new(),
            objects_checked: 0,
            reason: None,
            drifted_since: None,
            ..release.clone()
        })
    }

    /// Whoever was told that something is wrong is told that it no longer is, and `why`.
    pub fn remove(
        &mut self,
        key: &ReleaseKey,
        why: Option<&Error>,
        now: Timestamp,
    ) -> Option<Event> {
        let outline = self.outline(key)?;
        self.version += 1;
        let Told::Wrong(_) = self.entries.remove(key)?.told else {
            return None;
        };
        let release = Release {
            state: State::InSync,
            reason: why.map(Into::into),
            ..outline
        };
        Some(self.event(EventKind::Resolved, release, now))
    }

    /// `release` is the result of the repair. The check that follows it says what is left.
    pub fn note_repair(&mut self, key: &ReleaseKey, release: Release, now: Timestamp) -> Event {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.told = Told::Repaired;
        }
        self.counters.repairs += release
            .objects
            .iter()
            .filter(|object| object.is_touched_by_repair())
            .count();
        self.event(EventKind::Repaired, release, now)
    }

    pub fn event(&mut self, kind: EventKind, release: Release, now: Timestamp) -> Event {
        *self.counters.events.entry(kind).or_default() += 1;
        Event::about(kind, release, now)
    }

    fn tell(&mut self, key: &ReleaseKey, now: Timestamp) -> Option<Event> {
        let entry = self.entries.get_mut(key).filter(|_| self.is_ready)?;
        let (kind, told) = match entry.release.state {
            State::InSync => (EventKind::Resolved, Told::InSync),
            State::Drifted => (
                EventKind::Drifted,
                Told::Wrong(what_is_wrong(&entry.release)),
            ),
            State::Unknown => (
                EventKind::Unknown,
                Told::Wrong(what_is_wrong(&entry.release)),
            ),
        };
        let earlier = std::mem::replace(&mut entry.told, told);
        if earlier == told || (earlier, told) == (Told::Repaired, Told::InSync) {
            return None;
        }
        let release = entry.release.clone();
        Some(self.event(kind, release, now))
    }

    pub fn report(&self) -> Report {
        let mut findings = Collector::default();
        findings
            .releases
            .extend(self.entries.values().map(|entry| entry.release.clone()));
        if !self.is_ready {
            findings.fail(&Error::new(
                Code::UnknownObjects,
                "not everything has been read yet",
            ));
        }
        Report::new(Subcommand::Check, false, findings)
    }
}

/// It leaves out what changes by itself: ages in messages, and the time of a manager's last write.
/// That time is all that tells one hidden value from the next.
fn what_is_wrong(release: &Release) -> u64 {
    let of_object = |object: &Object| {
        let changes = object.changes.iter().map(|change| {
            json!([
                change.path,
                change.desired,
                change.live,
                change.hold,
                change.at.as_ref().filter(|_| change.masked)
            ])
        });
        json!([
            object.id,
            object.state,
            object.hold,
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
