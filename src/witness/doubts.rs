//! The claims that a WATCH cannot settle, and how the whole object does. No I/O.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::time::Instant;

use super::catalog::{KnownObject, KnownRelease};
use super::review::AnnouncedWrite;
use crate::object::live::LiveObject;
use crate::object::manager::ManagerRoles;
use crate::object::schema::builtin::Resource;
use crate::object::{Identity, RELEASE_NAME, annotation};
use crate::verdict::ExtraJudge;
use crate::verdict::witnessed::{WitnessedEdit, hashed_differences};

/// How far the time of a creation and that of its review may differ.
const MAX_CLOCK_GAP: SignedDuration = SignedDuration::from_secs(10);

/// A question that only the whole object can settle.
pub struct Doubt {
    pub resource: Resource,
    pub id: Identity,
    pub due: Instant,
    /// `None` asks who created an extra object.
    pub(super) rivals: Option<Rivals>,
}

/// Several claims that all fit one write.
pub(super) struct Rivals {
    pub(super) edits: Vec<WitnessedEdit>,
    /// The `resourceVersion` and the `generation` that the write made.
    pub(super) resource_version: Value,
    pub(super) generation: Value,
    pub(super) written_at: Timestamp,
}

impl Rivals {
    /// The only one whose values the object has, if nothing has written to it since.
    pub fn winner(self, object: &KnownObject, live: &LiveObject) -> Option<WitnessedEdit> {
        let metadata = &live.body["metadata"];
        let is_same_version = metadata["resourceVersion"] == self.resource_version
            || (self.generation.is_number() && metadata["generation"] == self.generation);
        let differences = hashed_differences(&object.declared()?, live).into_iter();
        let hashes: HashSet<_> = differences.map(|(_, hash)| hash).collect();
        let mut edits = self.edits;
        edits.retain(|edit| edit.hashes().all(|hash| hashes.contains(hash)));
        if is_same_version && edits.len() == 1 {
            edits.pop()
        } else {
            None
        }
    }
}

/// By the metadata alone, for any release.
pub fn may_be_extra(write: &AnnouncedWrite<'_>, json: &str) -> bool {
    let judge = ExtraJudge {
        release: None,
        declared: Vec::new(),
        roles: ManagerRoles {
            release: None,
            people: &[],
        },
    };
    LiveObject::parse(json.as_bytes(), &write.id).is_ok_and(|live| {
        let is_owned = live.body["metadata"]["ownerReferences"].is_array();
        judge.may_be_extra(&live) || (!is_owned && annotation(&live.body, RELEASE_NAME).is_some())
    })
}

/// Whoever can read an object can forge its creation, but not without the true claim beside it.
pub fn undisputed_creation<'a>(
    mut claimed: impl Iterator<Item = &'a WitnessedEdit>,
    live: &LiveObject,
) -> Option<&'a WitnessedEdit> {
    let created_at = live.body["metadata"]["creationTimestamp"].as_str()?;
    let first = claimed.next()?;
    let gap = first.at.0.duration_since(created_at.parse().ok()?);
    (gap.abs() <= MAX_CLOCK_GAP && claimed.all(|other| other.user == first.user)).then_some(first)
}

/// Whether `check --extra` would report the object with this release, which has these `objects`.
pub fn is_extra_in(
    release: &KnownRelease,
    objects: &[KnownObject],
    id: &Identity,
    live: &LiveObject,
) -> bool {
    let declared: Vec<_> = objects.iter().filter_map(KnownObject::declared).collect();
    let judge = ExtraJudge {
        release: Some(&release.id),
        declared: declared.iter().collect(),
        roles: release.roles(),
    };
    judge.reason(id, live).is_some()
}
