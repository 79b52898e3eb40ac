//! Writes that were announced, and are not yet seen to have happened. No I/O.
//!
//! Anybody can send a review, and a true one may be refused afterwards. So a claim counts only if it
//! came before the WATCH showed the write, and is about the very version that the write replaced.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

use super::catalog::ObjectSlot;
use super::review::AnnouncedWrite;
use crate::object::schema::builtin::Resource;
use crate::object::{hash, items, plain_text};
use crate::verdict::witnessed::WitnessedEdit;

/// The longest that another webhook may delay a write.
const LIFETIME: Duration = Duration::from_secs(30);
/// For a claim that no `managedFields` can bear out. Only a rival tells a refused one from the true
/// one, so the webhook must get the deletions and the scalings of the control plane too.
const SHORT_LIFETIME: Duration = Duration::from_secs(5);
/// A write that was announced this long ago is in the WATCH by now, as a rule.
const IN_FLIGHT: Duration = Duration::from_secs(2);
const MAX_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct Claim {
    pub edit: WitnessedEdit,
    received: Instant,
    /// The [`version_hash`] of what it replaces. `None` for a creation.
    replaces: Option<u64>,
    effect: Effect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    /// With a hash of the UID and the `managedFields`, which have the manager and the second.
    Stored(u64),
    Scaled,
    Deleted,
}

/// The version of an object that a WATCH has brought after another.
pub struct Successor<'a> {
    pub resource: &'a Resource,
    /// The [`version_hash`] of the one before. `None` if the object is new.
    pub previous: Option<u64>,
    pub metadata: &'a Value,
    pub is_deleted: bool,
}

#[derive(Default)]
pub struct Claims {
    by_object: HashMap<ObjectSlot, Vec<Claim>>,
    bytes: usize,
    swept_at: Option<Instant>,
    distrusted_until: Option<Instant>,
}

pub fn version_hash(resource_version: &str) -> u64 {
    hash(&resource_version)
}

impl Claim {
    pub fn new(write: &AnnouncedWrite<'_>, edit: WitnessedEdit, now: Instant) -> Self {
        let old = write.old.as_ref();
        Self {
            edit,
            received: now,
            replaces: old.map(|old| version_hash(&old.metadata.resource_version)),
            effect: match write.new.as_ref().map(|new| &new.metadata) {
                None => Effect::Deleted,
                Some(_) if write.is_scaling => Effect::Scaled,
                Some(new) => Effect::Stored(hash(&(&*new.uid, &new.managed_fields))),
            },
        }
    }

    fn is_fresh(&self, now: Instant) -> bool {
        let lifetime = match self.effect {
            Effect::Stored(_) => LIFETIME,
            Effect::Scaled | Effect::Deleted => SHORT_LIFETIME,
        };
        now < self.received + lifetime
    }

    fn is_borne_out_by(&self, successor: &Successor<'_>) -> bool {
        let metadata = successor.metadata;
        let uid = metadata["uid"].as_str().unwrap_or_default();
        match self.effect {
            Effect::Deleted => successor.is_deleted || !metadata["deletionTimestamp"].is_null(),
            _ if successor.is_deleted => false,
            Effect::Scaled => true,
            Effect::Stored(stored) => stored == hash(&(uid, &metadata["managedFields"])),
        }
    }

    /// Roughly what it takes in memory.
    fn bytes(&self) -> usize {
        let edit = &self.edit;
        let names = [&edit.user, &edit.group, &edit.kind, &edit.name].into_iter();
        let names = names.chain(&edit.namespace).chain(&edit.uid);
        let fields = edit.fields.iter().map(|field| field.path.len() + 100);
        4 * size_of::<Self>() + names.map(String::len).chain(fields).sum::<usize>()
    }
}

impl Successor<'_> {
    pub fn slot(&self) -> Option<ObjectSlot> {
        let [namespace, name] = ["namespace", "name"].map(|key| self.metadata[key].as_str());
        Some(ObjectSlot::of(self.resource, namespace, name?))
    }

    pub fn resource_version(&self) -> String {
        plain_text(&self.metadata["resourceVersion"])
    }

    /// The latest time in its `managedFields`.
    pub fn written_at(&self) -> Timestamp {
        let entries = items(&self.metadata["managedFields"]).iter();
        let times = entries.filter_map(|entry| entry["time"].as_str()?.parse().ok());
        times.max().unwrap_or_default()
    }
}

impl Claims {
    pub fn add(&mut self, slot: ObjectSlot, claim: Claim, now: Instant) {
        if self.distrusted_until.is_some_and(|end| now < end) {
            return;
        }
        if self.swept_at.is_none_or(|time| now > time + IN_FLIGHT) {
            self.sweep(now);
        }
        self.bytes += claim.bytes();
        self.by_object.entry(slot).or_default().push(claim);
        if self.bytes > MAX_BYTES {
            self.distrust(now);
        }
    }

    /// For when a review is lost. Without the true claim beside it, a forged one would count.
    pub fn distrust(&mut self, now: Instant) {
        *self = Self {
            distrusted_until: Some(now + LIFETIME),
            ..Self::default()
        };
    }

    fn sweep(&mut self, now: Instant) {
        self.by_object.retain(|_, claims| {
            claims.retain(|claim| claim.is_fresh(now));
            !claims.is_empty()
        });
        self.bytes = self.by_object.values().flatten().map(Claim::bytes).sum();
        self.swept_at = Some(now);
    }

    /// The edits of which one made the `successor`. More than one are rivals.
    pub fn take(&mut self, successor: &Successor<'_>, now: Instant) -> Vec<WitnessedEdit> {
        let Some(claims) = successor
            .slot()
            .and_then(|slot| self.by_object.get_mut(&slot))
        else {
            return Vec::new();
        };
        let mut edits: Vec<WitnessedEdit> = Vec::new();
        for claim in claims.extract_if(.., |claim| claim.replaces == successor.previous) {
            self.bytes = self.bytes.saturating_sub(claim.bytes());
            if claim.is_fresh(now) && claim.is_borne_out_by(successor) {
                edits.push(claim.edit);
            }
        }
        claims.shrink_to_fit();
        // The server asks again when it tries a write again.
        edits.dedup_by(|a, b| (&a.user, &a.fields) == (&b.user, &b.fields));
        edits
    }

    /// The creations that were announced for this UID. They stay, as rivals of later claims.
    pub fn creations(&self, slot: ObjectSlot, uid: &str) -> impl Iterator<Item = &WitnessedEdit> {
        let claims = self.by_object.get(&slot).into_iter().flatten();
        let edits = claims.map(|claim| &claim.edit);
        edits.filter(move |edit| edit.uid.as_deref() == Some(uid))
    }

    /// Whether a check may have read a write that the WATCH has not brought yet.
    pub fn has_write_in_flight(&self, slot: ObjectSlot, now: Instant) -> bool {
        let mut claims = self.by_object.get(&slot).into_iter().flatten();
        claims.any(|claim| now < claim.received + IN_FLIGHT)
    }
}
