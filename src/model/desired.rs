//! What a release or a plain manifest declares, with each object's place in the API.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::error::{Error, Warning};
use crate::object::references::refers_to;
use crate::object::schema::builtin::Resource;
use crate::object::{Declared, Identity, ObjectKey, ReleaseId};
use crate::patch::authorship::Authors;
use crate::rules::Rules;
use crate::rules::hold_records::HoldRecords;
use crate::verdict::witnessed::WitnessedEdit;
use crate::verdict::{HookKind, HookRun};

#[derive(Debug, Default)]
pub struct DesiredState {
    /// `None` for a plain manifest.
    pub release: Option<ReleaseId>,
    /// Helm installs it by server-side apply.
    pub is_server_side: bool,
    pub objects: Vec<Arc<DesiredObject>>,
    /// The Secrets among the release's hooks, and those of the last deployed revision after a
    /// failed one. Their values are as secret as any.
    pub other_secrets: Vec<Declared>,
    /// What the release's journal accepts.
    pub accepted: Rules,
    /// What the journal knows of the holds of Deployments.
    pub holds: HoldRecords,
    /// The edits that a witness saw, and that are in effect.
    pub witnessed: Vec<WitnessedEdit>,
    /// Helm's `first_deployed`, which is the same in every revision of one install.
    pub installed_at: String,
    /// The number of this revision, or 0 for a plain manifest.
    pub revision: u64,
    /// It has failed or is pending, so Helm may have written none of it.
    pub is_unfinished: bool,
    /// When Helm began this revision, unless it is the first.
    pub upgraded_at: Option<Timestamp>,
    /// By the server's clock, no write of Helm's for this revision is later than this.
    pub finished_at: Option<Timestamp>,
    /// The runs of this revision's hooks.
    pub hook_runs: Vec<HookRun>,
    /// Read when a finding first needs it.
    pub history: OnceCell<Result<History, Error>>,
    /// The objects that are compared in another version, each with the one that it is declared in.
    pub moved_from: HashMap<Identity, String>,
    /// Who wrote the values that an upgrade is carrying. Helm owns them until that has ended.
    pub carried: Vec<Authors>,
    pub warnings: Vec<Warning>,
}

/// What all the stored revisions of a release hold.
#[derive(Debug, Default)]
pub struct History {
    pub hook_runs: Vec<HookRun>,
    pub objects: Vec<Declared>,
}

#[derive(Clone, Debug)]
pub struct DesiredObject {
    pub declared: Declared,
    /// An error if discovery failed.
    pub location: Result<Location, Error>,
    pub origin: Origin,
}

/// What declares an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Manifest,
    /// The chart's `crds/`, which Helm applies in an install and never in an upgrade.
    CrdsFolder,
    /// A hook whose object lasts, as the last revision that ran it rendered it. Helm adds none of
    /// its own metadata to a hook.
    Hook(HookKind),
    /// A failed or pending revision, and with this body the last deployed one.
    BothRevisions(Value),
    /// Only one of those two.
    OneRevision,
    /// A failed or pending revision before which none was deployed.
    FirstRevision,
    /// Nothing. It may be extra, and its `declared` has only its name and its labels.
    Undeclared,
}

/// Where the API server has a kind.
#[derive(Clone, Debug)]
pub enum Location {
    Served(Resource),
    /// The kind exists, but only under this other `apiVersion`.
    Moved(String),
    NotServed,
}

impl DesiredState {
    pub fn release_name(&self) -> Option<&str> {
        self.release.as_ref().map(|release| release.name.as_str())
    }

    pub fn by_key(&self) -> HashMap<ObjectKey<'_>, &Arc<DesiredObject>> {
        self.objects
            .iter()
            .map(|object| (object.id().key(), object))
            .collect()
    }

    /// Whether it is drift if the `object` is missing.
    pub fn requires(&self, object: &DesiredObject) -> bool {
        match object.origin {
            Origin::Hook(
                HookKind::InstallOrRollback
                | HookKind::Unproven {
                    is_agreed: true, ..
                },
            ) => self.objects.iter().any(|other| {
                !other.is_hook()
                    && (refers_to(&other.declared.body, object.id())
                        || object.declared.is_crd_of(other.id()))
            }),
            // A revision that did not finish may not have created it yet, or may have deleted it.
            Origin::OneRevision
            | Origin::FirstRevision
            | Origin::Hook(HookKind::Plain | HookKind::Unproven { .. }) => false,
            _ => true,
        }
    }

    /// Whether it declares the namespace or the CRD that `id` needs.
    pub fn declares_prerequisite_of(&self, id: &Identity) -> bool {
        self.objects.iter().any(|other| {
            let is_its_namespace =
                other.id().is("", "Namespace") && id.namespace.as_ref() == Some(&other.id().name);
            is_its_namespace || other.declared.is_crd_of(id)
        })
    }

    /// The `apiVersion` in which the `object` is declared, if the cluster does not serve that.
    pub fn unserved_version<'a>(&'a self, object: &'a DesiredObject) -> Option<&'a String> {
        match object.location {
            Ok(Location::NotServed | Location::Moved(_)) => Some(&object.id().api_version),
            _ => self.moved_from.get(object.id()),
        }
    }

    /// Every Secret that it declares, hooks included.
    pub fn secrets(&self) -> impl Iterator<Item = &Declared> {
        let objects = self.objects.iter().map(|object| &object.declared);
        objects
            .filter(|declared| declared.id.is_secret())
            .chain(&self.other_secrets)
    }
}

impl DesiredObject {
    pub fn id(&self) -> &Identity {
        &self.declared.id
    }

    pub fn is_hook(&self) -> bool {
        matches!(self.origin, Origin::Hook(_))
    }

    pub fn resource(&self) -> Option<&Resource> {
        match &self.location {
            Ok(Location::Served(resource)) => Some(resource),
            _ => None,
        }
    }
}
