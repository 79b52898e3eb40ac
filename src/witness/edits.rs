//! The edits of one release that have happened and are in effect, and their upkeep. No I/O.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use tokio::time::Instant;

use super::claims::{Successor, version_hash};
use crate::compare::Difference;
use crate::model::{Comparison, ObjectResult, ObjectStatus};
use crate::object::manager::ManagerRoles;
use crate::object::ownership::Ownership;
use crate::object::{Declared, ObjectKey};
use crate::rules::Parsed;
use crate::verdict::witnessed::{Attribution, Operation, WitnessedEdit};

/// Of edits and their fields together.
const MAX_SIZE: usize = 400;
const MAX_UNDONE: usize = 32;

#[derive(Default)]
pub struct Edits {
    entries: Vec<Entry>,
    /// Drift that has ended since the journal was last written, which is to have it as history.
    undone: Vec<WitnessedEdit>,
}

struct Entry {
    edit: WitnessedEdit,
    /// A check has found it to be drift. Only then is it worth saving.
    is_drift: bool,
    /// When the WATCH last brought a write to its object.
    written_at: Option<Instant>,
}

/// What a check found of an object.
pub enum Found<'a> {
    Undeclared,
    /// It was not read, as it had not changed when the check began.
    Unread,
    Read {
        result: &'a ObjectResult,
        has_write_in_flight: bool,
    },
}

impl Edits {
    /// Begins with those in the journal.
    pub fn new(saved: &[WitnessedEdit]) -> Self {
        let entry = |edit: &WitnessedEdit| Entry {
            edit: edit.clone(),
            is_drift: true,
            written_at: None,
        };
        Self {
            entries: saved.iter().map(entry).collect(),
            undone: Vec::new(),
        }
    }

    pub fn all(&self) -> Vec<WitnessedEdit> {
        self.entries
            .iter()
            .map(|entry| entry.edit.clone())
            .collect()
    }

    pub fn to_save(&self) -> Vec<WitnessedEdit> {
        let entries = self.entries.iter().filter(|entry| entry.is_drift);
        let in_effect = entries.map(|entry| &entry.edit);
        self.undone.iter().chain(in_effect).cloned().collect()
    }

    pub fn note_saved(&mut self, saved: &[WitnessedEdit]) {
        self.undone.retain(|edit| !saved.contains(edit));
        self.undone.shrink_to_fit();
    }

    fn set_aside_undone(&mut self) {
        let undone = self
            .entries
            .extract_if(.., |entry| !entry.edit.is_in_effect());
        self.undone.extend(
            undone
                .filter(|entry| entry.is_drift)
                .map(|entry| entry.edit),
        );
        self.undone
            .drain(..self.undone.len().saturating_sub(MAX_UNDONE));
        self.entries.shrink_to_fit();
    }

    /// Takes in a write that the WATCH has shown, whoever made it.
    pub fn note_version(&mut self, object: ObjectKey<'_>, version: &str) {
        for entry in &mut self.entries {
            if entry.edit.object() == object {
                entry.edit.version = Some(version.to_owned());
            }
        }
    }

    /// Takes in any write that the WATCH has shown, one of the status too. An edit that has missed the
    /// version before it never catches up. Returns whether one has.
    pub fn follow_resource_version(&mut self, successor: &Successor<'_>) -> bool {
        let mut has_changed = false;
        for seen in self
            .entries
            .iter_mut()
            .filter_map(|entry| entry.edit.resource_version.as_mut())
        {
            if Some(version_hash(seen)) == successor.previous {
                *seen = successor.resource_version();
                has_changed = true;
            }
        }
        has_changed
    }

    /// The hashes of the fields that are all the `user`'s doing.
    pub fn hashes_of(&self, user: &str) -> HashSet<String> {
        let edits = self.entries.iter().map(|entry| &entry.edit);
        let fields = edits
            .filter(|edit| edit.user == user)
            .flat_map(|edit| &edit.fields);
        fields
            .filter(|field| !field.is_shared)
            .filter_map(|field| field.value.clone())
            .collect()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// For an object that has been created anew, or is about to get its creator.
    pub fn forget_object(&mut self, object: ObjectKey<'_>) {
        for entry in &mut self.entries {
            if entry.edit.object() == object {
                entry.edit.mark_undone();
            }
        }
        self.set_aside_undone();
    }

    /// Takes in a write that was one of the `rivals`, and that the server made at `time`.
    pub fn note_write(&mut self, rivals: &[WitnessedEdit], time: Timestamp, now: Instant) {
        let written: HashSet<_> = rivals.iter().flat_map(WitnessedEdit::hashes).collect();
        let object = rivals.first().map(WitnessedEdit::object);
        for entry in &mut self.entries {
            if Some(entry.edit.object()) == object {
                (entry.edit.seen_until, entry.written_at) = (Some(Parsed(time)), Some(now));
                entry.edit.keep_hashes(|hash| !written.contains(hash));
            }
        }
        self.set_aside_undone();
    }

    pub fn add(&mut self, mut edit: WitnessedEdit, time: Timestamp, now: Instant) {
        let is_extra = edit.uid.is_some();
        if edit.fields.is_empty() && edit.operation != Operation::Delete && !is_extra {
            return;
        }
        edit.seen_until = Some(Parsed(time));
        self.entries.push(Entry {
            edit,
            is_drift: is_extra,
            written_at: Some(now),
        });
        let size = |entry: &Entry| 1 + entry.edit.fields.len();
        while self.entries.iter().map(size).sum::<usize>() > MAX_SIZE {
            let earlier = &self.entries[..self.entries.len() - 1];
            let least_needed = earlier.iter().position(|entry| !entry.is_drift);
            self.entries.remove(least_needed.unwrap_or_default());
        }
    }

    /// Keeps what a check that `began` at that time has borne out, or could not judge.
    pub fn follow_check<'a>(
        &mut self,
        began: Instant,
        roles: ManagerRoles<'_>,
        found: impl Fn(ObjectKey<'_>) -> Found<'a>,
    ) {
        let mut by_object: HashMap<_, Vec<_>> = HashMap::new();
        for entry in &mut self.entries {
            if entry.edit.uid.is_none() && entry.written_at < Some(began) {
                let (group, kind, namespace, name) = entry.edit.object();
                let key = [group, kind, namespace.unwrap_or_default(), name].join("/");
                by_object.entry(key).or_default().push(entry);
            }
        }
        for mut entries in by_object.into_values() {
            match found(entries[0].edit.object()) {
                Found::Unread => {}
                Found::Undeclared => entries.iter_mut().for_each(|one| one.edit.mark_undone()),
                Found::Read {
                    result,
                    has_write_in_flight,
                } => follow_object(&mut entries, result, has_write_in_flight, roles),
            }
        }
        self.set_aside_undone();
    }
}

/// The `entries` are those of the `result`'s object.
fn follow_object(
    entries: &mut [&mut Entry],
    result: &ObjectResult,
    has_write_in_flight: bool,
    roles: ManagerRoles<'_>,
) {
    let mut edits: Vec<_> = entries.iter().map(|entry| entry.edit.clone()).collect();
    if has_write_in_flight {
        for edit in &mut edits {
            (edit.seen_until, edit.version) = (Some(Parsed(Timestamp::MAX)), None);
        }
    }
    let [drifted, excused] = match &result.status {
        ObjectStatus::Unknown(_) => return,
        ObjectStatus::Present(comparison) => {
            attributed_hashes(&edits, &result.desired.declared, comparison, roles)
        }
        _ => Default::default(),
    };
    for Entry { edit, is_drift, .. } in entries.iter_mut().map(|entry| &mut **entry) {
        let is_still_there = match (edit.operation, &result.status) {
            (Operation::Delete, ObjectStatus::Missing | ObjectStatus::Terminating(_)) => true,
            (Operation::Delete, status) => *is_drift && matches!(status, ObjectStatus::Excused(..)),
            _ => {
                // Drift that has been accepted gets its name back when that ends.
                edit.keep_hashes(|hash| {
                    drifted.contains(hash) || (*is_drift && excused.contains(hash))
                });
                edit.fields
                    .retain(|field| *is_drift || field.value.is_some());
                edit.is_in_effect()
            }
        };
        *is_drift |= is_still_there;
        if !is_still_there {
            edit.mark_undone();
        }
    }
}

/// The hashes of the `edits` that the object's drift has, and those that its excused differences have.
fn attributed_hashes(
    edits: &[WitnessedEdit],
    declared: &Declared,
    comparison: &Comparison,
    roles: ManagerRoles<'_>,
) -> [HashSet<String>; 2] {
    let ownership = Ownership::new(&comparison.live, roles);
    let attribution = Attribution::new(edits, declared, &comparison.live, &ownership);
    let hashes = |difference: &Difference| {
        attribution
            .hashes_of(difference)
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let excused = comparison.verdict.excused.iter();
    [
        comparison.drift().flat_map(hashes).collect(),
        excused.flat_map(|(one, _)| hashes(one)).collect(),
    ]
}
