//! All that is known when an upgrade is planned. No I/O.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::lookups::LookedUpDrift;
use crate::check::{CheckedRevision, Revision};
use crate::helm::{Driver, RevisionMeta};
use crate::model::{Cause, DesiredObject, DesiredState, Error, ObjectResult, ObjectStatus};
use crate::object::{Identity, ObjectKey};

pub struct Observed {
    pub release: ReleaseState,
    /// `None` if no rendering was needed, or if Helm has failed with `render_error`.
    pub rendered: Option<Rendered>,
    pub render_error: Option<Error>,
    /// How the chart and the values differ from those that are installed.
    pub changed_inputs: Vec<Cause>,
    /// Something that renders otherwise than it is stored, although nothing changed.
    pub random_part: Option<String>,
    /// The drift that the chart's `lookup` may have seen.
    pub looked_up: HashMap<Identity, LookedUpDrift>,
    pub crds: Crds,
    pub driver: Driver,
}

pub enum ReleaseState {
    /// Never installed, or uninstalled.
    Absent {
        next_revision: u64,
    },
    Pending(RevisionMeta),
    Deployed(Base),
    /// The cluster may match neither the failed revision nor the last deployed one.
    Failed(Base),
}

/// The revision from which Helm would start, with its objects.
pub struct Base {
    pub newest: RevisionMeta,
    /// Each repair adds to an object's outcome, and may be followed by a new status.
    pub checked: CheckedRevision,
    /// The status of each of those objects at the start of the run.
    pub first_found: Vec<ObjectStatus>,
    /// The objects whose drift no failed revision explains.
    pub edited: HashSet<Identity>,
    /// The objects that hold a hotfix. After a failed revision, one may be that revision's alone.
    pub held: Vec<ObjectResult>,
    /// What the newest revision declares, if that has failed and is not the base itself.
    pub failed: DesiredState,
    /// A run that carried values was cut off before it had cleared them out of Helm's records.
    pub is_carrying_unfinished: bool,
}

/// The revision that Helm would make.
pub struct Rendered {
    pub revision: Revision,
    /// By `helm template`, and not by a dry run on the cluster.
    pub is_template: bool,
    /// The objects of the hooks that would run.
    pub hooks: Vec<Arc<DesiredObject>>,
    /// Its objects and its hooks' Secrets, as far as the base lacks them and the cluster has them.
    pub existing: Vec<ObjectResult>,
}

/// The CRDs in the chart's `crds/`, checked against the cluster's.
#[derive(Default)]
pub struct Crds {
    pub desired: DesiredState,
    pub objects: Vec<ObjectResult>,
}

impl Observed {
    pub fn new(release: ReleaseState) -> Self {
        Self {
            release,
            rendered: None,
            render_error: None,
            changed_inputs: Vec::new(),
            random_part: None,
            looked_up: HashMap::new(),
            crds: Crds::default(),
            driver: Driver::default(),
        }
    }

    pub fn base(&self) -> Option<&Base> {
        match &self.release {
            ReleaseState::Deployed(base) | ReleaseState::Failed(base) => Some(base),
            ReleaseState::Absent { .. } | ReleaseState::Pending(_) => None,
        }
    }

    pub fn base_mut(&mut self) -> Option<&mut Base> {
        match &mut self.release {
            ReleaseState::Deployed(base) | ReleaseState::Failed(base) => Some(base),
            ReleaseState::Absent { .. } | ReleaseState::Pending(_) => None,
        }
    }

    pub fn old(&self) -> Option<&Revision> {
        Some(&self.base()?.checked.revision)
    }

    /// What the base declares.
    pub fn old_objects(&self) -> HashMap<ObjectKey<'_>, &Arc<DesiredObject>> {
        let old = self.old().map(|old| old.desired.by_key());
        old.unwrap_or_default()
    }

    pub fn new_revision(&self) -> Option<&Revision> {
        Some(&self.rendered.as_ref()?.revision)
    }

    /// The objects of the base.
    pub fn objects(&self) -> &[ObjectResult] {
        self.base().map_or(&[], |base| &base.checked.objects)
    }

    /// The objects that only the new revision declares, and that the cluster has already.
    pub fn existing(&self) -> &[ObjectResult] {
        self.rendered
            .as_ref()
            .map_or(&[], |rendered| &rendered.existing)
    }

    /// An object of the base, or one of [`Self::existing`].
    pub fn object_mut(&mut self, id: &Identity) -> Option<&mut ObjectResult> {
        let of_base = match &mut self.release {
            ReleaseState::Deployed(base) | ReleaseState::Failed(base) => {
                &mut base.checked.objects[..]
            }
            ReleaseState::Absent { .. } | ReleaseState::Pending(_) => &mut [],
        };
        let existing = self
            .rendered
            .iter_mut()
            .flat_map(|rendered| &mut rendered.existing);
        of_base
            .iter_mut()
            .chain(existing)
            .find(|object| object.id().key() == id.key())
    }

    /// The number that Helm would give the new revision.
    pub fn next_revision(&self) -> u64 {
        match &self.release {
            ReleaseState::Absent { next_revision } => *next_revision,
            ReleaseState::Pending(newest) => newest.number + 1,
            ReleaseState::Deployed(base) | ReleaseState::Failed(base) => base.newest.number + 1,
        }
    }
}

impl Base {
    pub fn new(newest: RevisionMeta, checked: CheckedRevision) -> Self {
        let objects = &checked.objects;
        let drifted = objects.iter().filter(|object| object.status.has_drift());
        let held = objects
            .iter()
            .filter(|object| object.status.hold().is_some());
        Self {
            is_carrying_unfinished: newest.is_carrying()
                || !checked.revision.desired.carried.is_empty(),
            newest,
            first_found: objects.iter().map(|object| object.status.clone()).collect(),
            edited: drifted.map(|object| object.id().clone()).collect(),
            held: held.cloned().collect(),
            failed: DesiredState::default(),
            checked,
        }
    }
}

impl Rendered {
    pub fn new(revision: Revision) -> Self {
        Self {
            revision,
            is_template: false,
            hooks: Vec::new(),
            existing: Vec::new(),
        }
    }
}
