//! The memory that the webhook, the watches and the checks share. No I/O.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::assess::assess;
use super::catalog::{Catalog, KnownObject, KnownRelease, ObjectSlot, ReleaseName};
use super::claims::{Claim, Claims, Successor};
use super::doubts::{Doubt, Rivals, is_extra_in, may_be_extra, undisputed_creation};
use super::edits::{Edits, Found};
use super::review::AnnouncedWrite;
use crate::check::Checked;
use crate::model::DesiredObject;
use crate::object::live::LiveObject;
use crate::object::manager::is_helm;
use crate::object::{Identity, RELEASE_NAME, annotation};
use crate::verdict::witnessed::{Operation, WitnessedEdit, version_of};

const MAX_DOUBTS: usize = 256;
/// No WATCH shows an extra object, so it is read this long after its review.
const TIME_TO_CREATE: Duration = Duration::from_secs(1);

pub struct Witness {
    memory: Mutex<Memory>,
    doubts: mpsc::Sender<Doubt>,
}

#[derive(Default)]
struct Memory {
    releases: HashMap<ReleaseName, ReleaseMemory>,
    catalog: Catalog,
    claims: Claims,
}

struct ReleaseMemory {
    known: Arc<KnownRelease>,
    /// The revision whose objects the catalog has.
    revision: u64,
    slots: Vec<ObjectSlot>,
    edits: Edits,
    /// The edits that the journal has in effect.
    saved: Vec<WitnessedEdit>,
    /// Since when Helm is at work. Its deletions cannot be told from a person's, so nobody is warned.
    muted_since: Option<Instant>,
}

impl Witness {
    /// Whoever receives a doubt must read its object, and [`Self::settle`] it.
    pub fn new() -> (Arc<Self>, mpsc::Receiver<Doubt>) {
        let (doubts, receiver) = mpsc::channel(MAX_DOUBTS);
        let memory = Mutex::default();
        (Arc::new(Self { memory, doubts }), receiver)
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes in an announced write. Returns the warning for its user.
    pub(super) fn review(&self, write: &AnnouncedWrite<'_>, now: Instant) -> Option<String> {
        let slot = ObjectSlot::of_id(&write.resource, &write.id);
        let known = {
            let memory = self.memory();
            memory.catalog.get(slot).and_then(|object| {
                let release = memory.releases.get(&object.release)?;
                let is_muted = release.muted_since.is_some();
                let own = release.edits.hashes_of(write.user);
                Some((object.clone(), Arc::clone(&release.known), own, is_muted))
            })
        };
        let Some((object, release, own, is_muted)) = known else {
            self.review_undeclared(write, slot, now);
            return None;
        };
        let assessment = assess(write, &object, &release, &own)?;
        let claim = Claim::new(write, assessment.edit, now);
        self.memory().claims.add(slot, claim, now);
        if is_muted { None } else { assessment.warning }
    }

    fn review_undeclared(
        &self,
        write: &AnnouncedWrite<'_>,
        slot: ObjectSlot,
        now: Instant,
    ) -> Option<()> {
        let new = write.new.as_ref()?;
        let label = |key| new.metadata.labels.get(key).map(String::as_str);
        if label("owner") == Some("helm") {
            let status = label("status")?;
            if status.starts_with("pending") || status == "uninstalling" {
                self.mute(&(write.id.namespace.clone()?, label("name")?.to_owned()));
            }
            return None;
        }
        if write.operation != Operation::Create || !may_be_extra(write, new.json) {
            return None;
        }
        let mut edit = WitnessedEdit::new(&write.id, write.operation, write.user, Timestamp::now());
        edit.uid = Some(new.metadata.uid.clone());
        let claim = Claim::new(write, edit, now);
        self.memory().claims.add(slot, claim, now);
        if !write.manager.as_deref().is_some_and(is_helm) {
            let _ = self.doubts.try_send(Doubt {
                resource: write.resource.clone(),
                id: write.id.clone(),
                due: now + TIME_TO_CREATE,
                rivals: None,
            });
        }
        None
    }

    /// For when a review could not be taken.
    pub(super) fn note_lost_review(&self) {
        self.memory().claims.distrust(Instant::now());
    }

    /// Takes in a write that has happened, other than one of the status.
    pub fn see(&self, successor: &Successor<'_>, now: Instant) -> Option<()> {
        let memory = &mut *self.memory();
        let object = memory.catalog.get(successor.slot()?)?;
        let edits = &mut memory.releases.get_mut(&object.release)?.edits;
        let version = version_of(successor.metadata);
        if !edits.is_empty() {
            let id = object.declared()?.id;
            if successor.previous.is_none() {
                edits.forget_object(id.key());
            }
            edits.note_version(id.key(), &version);
            edits.follow_resource_version(successor);
        }
        let (mut rivals, written_at) = (memory.claims.take(successor, now), successor.written_at());
        for edit in &mut rivals {
            edit.version = Some(version.clone());
            if let Some(resource_version) = &mut edit.resource_version {
                *resource_version = successor.resource_version();
            }
        }
        edits.note_write(&rivals, written_at, now);
        if rivals.len() <= 1 {
            edits.add(rivals.pop()?, written_at, now);
            return Some(());
        }
        let doubt = Doubt {
            resource: successor.resource.clone(),
            id: object.declared()?.id,
            due: now,
            rivals: Some(Rivals {
                edits: rivals,
                resource_version: successor.metadata["resourceVersion"].clone(),
                generation: successor.metadata["generation"].clone(),
                written_at,
            }),
        };
        self.doubts.try_send(doubt).ok()
    }

    /// Takes in a write of the status. Returns the release if its edits are to be saved anew.
    pub fn see_status(&self, successor: &Successor<'_>) -> Option<ReleaseName> {
        let memory = &mut *self.memory();
        let release = &*memory.catalog.get(successor.slot()?)?.release;
        let edits = &mut memory.releases.get_mut(release)?.edits;
        edits
            .follow_resource_version(successor)
            .then(|| release.clone())
    }

    /// Returns the release that has gained an edit.
    pub fn settle(&self, doubt: Doubt, live: &LiveObject, now: Instant) -> Option<ReleaseName> {
        let slot = ObjectSlot::of_id(&doubt.resource, &doubt.id);
        let declared = self.memory().catalog.get(slot).cloned();
        let (release, written_at, edit) = match (doubt.rivals, declared) {
            (Some(rivals), Some(object)) => {
                let release = (*object.release).clone();
                (release, rivals.written_at, rivals.winner(&object, live)?)
            }
            (None, None) => {
                let memory = self.memory();
                let edit =
                    undisputed_creation(memory.claims.creations(slot, live.uid()), live)?.clone();
                drop(memory);
                (self.release_of_extra(&doubt.id, live)?, edit.at.0, edit)
            }
            _ => return None,
        };
        let mut memory = self.memory();
        let edits = &mut memory.releases.get_mut(&release)?.edits;
        if edit.uid.is_some() {
            edits.forget_object(edit.object());
        }
        edits.add(edit, written_at, now);
        Some(release)
    }

    fn release_of_extra(&self, id: &Identity, live: &LiveObject) -> Option<ReleaseName> {
        let named = annotation(&live.body, RELEASE_NAME);
        let candidates: Vec<(_, Vec<_>)> = {
            let memory = self.memory();
            let is_near = |release: &&ReleaseMemory| match named {
                Some(name) => release.known.id.name == name,
                None => id.namespace.as_ref() == Some(&release.known.id.namespace),
            };
            let with_objects = |release: &ReleaseMemory| {
                let objects = release.slots.iter();
                let objects = objects.filter_map(|slot| memory.catalog.get(*slot).cloned());
                (Arc::clone(&release.known), objects.collect())
            };
            let releases = memory.releases.values();
            releases.filter(is_near).map(with_objects).collect()
        };
        let mut candidates = candidates.iter();
        let found = candidates.find(|(release, objects)| is_extra_in(release, objects, id, live));
        found.map(|(release, _)| release.name())
    }

    /// Until the next check of the release.
    pub fn mute(&self, release: &ReleaseName) {
        if let Some(release) = self.memory().releases.get_mut(release) {
            release.muted_since = Some(Instant::now());
        }
    }

    pub fn forget(&self, name: &ReleaseName) {
        let mut memory = self.memory();
        if let Some(release) = memory.releases.remove(name) {
            memory.catalog.replace(name, &release.slots, Vec::new());
        }
    }

    /// For a check to judge by. `None` before the first, which takes those of the journal.
    pub fn edits(&self, release: &ReleaseName) -> Option<Vec<WitnessedEdit>> {
        Some(self.memory().releases.get(release)?.edits.all())
    }

    /// Takes in a check that `began` at that time. Returns the edits that the journal should have,
    /// unless it has them.
    pub fn follow_check(
        &self,
        known: KnownRelease,
        checked: &Checked,
        is_unread: &dyn Fn(&DesiredObject) -> bool,
        began: Instant,
    ) -> Option<Vec<WitnessedEdit>> {
        let (name, known, desired) = (known.name(), Arc::new(known), &checked.desired);
        let revision = checked.revision.as_ref()?.number;
        let served = desired.objects.iter().filter_map(|one| one.resource());
        let content = (revision, served.count());
        let is_same = |release: &ReleaseMemory| (release.revision, release.slots.len()) == content;
        let is_current = self.memory().releases.get(&name).is_some_and(is_same);
        let objects = (!is_current).then(|| KnownObject::all_of(name.clone(), desired));

        let memory = &mut *self.memory();
        let release = memory.releases.entry(name.clone());
        let release = release.or_insert_with(|| ReleaseMemory {
            known: Arc::clone(&known),
            revision,
            slots: Vec::new(),
            edits: Edits::new(&desired.witnessed),
            saved: desired.witnessed.clone(),
            muted_since: None,
        });
        if let Some(objects) = objects {
            release.slots = memory.catalog.replace(&name, &release.slots, objects);
        }
        release.muted_since = match checked.error {
            Some(_) => Some(began),
            None => release.muted_since.filter(|since| *since > began),
        };
        let now = Instant::now();
        release.edits.follow_check(began, known.roles(), |key| {
            match checked.objects.iter().find(|one| one.id().key() == key) {
                None => Found::Undeclared,
                Some(result) if is_unread(&result.desired) => Found::Unread,
                Some(result) => Found::Read {
                    result,
                    has_write_in_flight: result.desired.resource().is_some_and(|resource| {
                        let slot = ObjectSlot::of_id(resource, result.id());
                        memory.claims.has_write_in_flight(slot, now)
                    }),
                },
            }
        });
        (release.known, release.revision) = (known, revision);
        Some(release.edits.to_save()).filter(|edits| *edits != release.saved)
    }

    /// Also for `edits` that can never be saved.
    pub fn note_saved(&self, release: &ReleaseName, mut edits: Vec<WitnessedEdit>) {
        if let Some(release) = self.memory().releases.get_mut(release) {
            release.edits.note_saved(&edits);
            edits.retain(WitnessedEdit::is_in_effect);
            edits.shrink_to_fit();
            release.saved = edits;
        }
    }
}
