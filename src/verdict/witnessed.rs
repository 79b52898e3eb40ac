//! Which differences of an object a witness saw somebody make. The edits are part of the journal, a
//! stored format.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::evidence::{Author, Evidence};
use crate::compare::{Additions, Difference, compare};
use crate::object::live::LiveObject;
use crate::object::manager::{ManagerRoles, OUR_MANAGER, Role, is_helm};
use crate::object::ownership::Ownership;
use crate::object::path::Path;
use crate::object::schema::builtin;
use crate::object::{Declared, Identity, ObjectKey, hex, plain_text};
use crate::rules::{Parsed, controllers};

/// How the users of Kubernetes itself, of service accounts, and of EKS and AKS begin.
const SYSTEM_USERS: &[&str] = &["system:", "eks:", "aksService"];
/// The kubeconfigs that k3s and OpenShift give to people have this user.
const SYSTEM_ADMIN: &str = "system:admin";

/// One write to one object.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct WitnessedEdit {
    pub at: Parsed<Timestamp>,
    pub user: String,
    pub operation: Operation,
    pub group: String,
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    /// The differences from the manifest that it made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<WitnessedField>,
    /// The UID of the extra object that the write created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// The server's time of the last write to the object that the witness saw. `None` once the edit
    /// is undone, and only history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen_until: Option<Parsed<Timestamp>>,
    /// The [`version_of`] the object after the last write that the WATCH showed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The object's, for an edit that removes something from `metadata`. The `generation` does not
    /// count that, and no field manager is left to tell its time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct WitnessedField {
    /// As a report prints it.
    pub path: String,
    /// Its hash from [`hashed_differences`]. `None` once the field has another value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The value still has a part of somebody else's edit, such as a container that they added. So it
    /// is no one user's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_shared: bool,
}

impl WitnessedEdit {
    /// An edit that is in effect, and has no fields yet.
    pub fn new(id: &Identity, operation: Operation, user: &str, at: Timestamp) -> Self {
        Self {
            at: Parsed(at),
            user: user.to_owned(),
            operation,
            group: id.group().to_owned(),
            kind: id.kind.clone(),
            namespace: id.namespace.clone(),
            name: id.name.clone(),
            fields: Vec::new(),
            uid: None,
            seen_until: Some(Parsed(at)),
            version: None,
            resource_version: None,
        }
    }

    pub fn object(&self) -> ObjectKey<'_> {
        let namespace = self.namespace.as_deref();
        (&self.group, &self.kind, namespace, &self.name)
    }

    pub fn is_in_effect(&self) -> bool {
        self.seen_until.is_some()
    }

    /// The hashes of the fields that still have its values.
    pub fn hashes(&self) -> impl Iterator<Item = &str> {
        self.fields
            .iter()
            .filter_map(|field| field.value.as_deref())
    }

    /// Marks the other fields as overwritten.
    pub fn keep_hashes(&mut self, is_kept: impl Fn(&str) -> bool) {
        for field in &mut self.fields {
            field.value.take_if(|hash| !is_kept(hash));
        }
        if !self.fields.is_empty() && self.hashes().next().is_none() {
            self.seen_until = None;
        }
    }

    /// Whether no write that the witness has missed can have touched the field. A removed field has
    /// no manager and a scaled one no time, so for those the object must not have changed at all.
    fn is_last_write(&self, evidence: &Evidence<'_>) -> bool {
        let authors = evidence.authors.iter();
        let times = authors.filter_map(|author| author.entry.time.as_ref());
        if let Some(time) = times.max() {
            return time.parse().ok() <= self.seen_until.as_ref().map(|time| time.0);
        }
        let live = version_of(&evidence.live.body["metadata"]);
        self.version.as_ref().is_none_or(|seen| *seen == live)
    }

    /// Whether a removal from `metadata` may have been undone and made again without the witness.
    fn may_be_repeated(&self, difference: &Difference, live: &LiveObject) -> bool {
        let current = &live.body["metadata"]["resourceVersion"];
        is_removal_from_metadata(difference)
            && self
                .resource_version
                .as_ref()
                .is_some_and(|seen| current != seen)
    }

    pub fn mark_undone(&mut self) {
        self.keep_hashes(|_| false);
        (self.seen_until, self.version, self.resource_version) = (None, None, None);
    }
}

/// The `generation` in an object's metadata, which its status leaves alone, or else the `resourceVersion`.
pub fn version_of(metadata: &Value) -> String {
    plain_text(
        metadata
            .get("generation")
            .unwrap_or(&metadata["resourceVersion"]),
    )
}

pub fn is_removal_from_metadata(difference: &Difference) -> bool {
    difference.live.is_none() && difference.path.starts_with(&["metadata"])
}

/// Whether the user is neither a service account nor part of the system.
pub fn is_person(user: &str) -> bool {
    user == SYSTEM_ADMIN || !SYSTEM_USERS.iter().any(|start| user.starts_with(start))
}

/// Whether what this field manager writes is no hand edit, whoever runs it.
pub fn is_known_program(manager: &str, roles: ManagerRoles<'_>) -> bool {
    let mut known = controllers::all().iter();
    manager == OUR_MANAGER
        || (!roles.is_person(manager)
            && (is_helm(manager)
                || !roles.is_controller(manager)
                || known.any(|controller| controller.writes_as(manager))))
}

/// Each difference, with a hash of its place and its value. The built-in types are used even where
/// the cluster has better ones, so that the witness and any later check get the same hashes.
///
/// The object's UID is the salt. So only who can read the object can test a guess at a hidden value.
pub fn hashed_differences(declared: &Declared, live: &LiveObject) -> Vec<(Difference, String)> {
    let root = builtin::type_of(&declared.id.api_version, &declared.id.kind);
    let differences = compare(&declared.body, &live.body, root, Additions::All);
    let hashed = |difference: &Difference| {
        let (path, value) = difference.fingerprint();
        let hash = Sha256::digest(format!("{}\n{path}\n{value}", live.uid()));
        (difference.without_inner(), hex(&hash[..16]))
    };
    let all = differences.iter().flat_map(Difference::with_inner);
    all.map(hashed).collect()
}

/// Who deleted the object. A deletion from before the revision began has been undone by it.
pub fn deleter<'a>(
    edits: &'a [WitnessedEdit],
    id: &Identity,
    upgraded_at: Option<Timestamp>,
) -> Option<&'a str> {
    let is_its_deletion = |edit: &&WitnessedEdit| {
        (edit.operation, edit.object()) == (Operation::Delete, id.key())
            && Some(edit.at.0) >= upgraded_at
    };
    Some(&edits.iter().rfind(is_its_deletion)?.user)
}

/// Who created the extra object.
pub fn creator<'a>(edits: &'a [WitnessedEdit], live: &LiveObject) -> Option<&'a str> {
    let is_its_creation = |edit: &&WitnessedEdit| edit.uid.as_deref() == Some(live.uid());
    Some(&edits.iter().find(is_its_creation)?.user)
}

/// The differences of one object, each with the user who is known to have made it.
#[derive(Default)]
pub struct Attribution<'a> {
    differences: Vec<Attributed<'a>>,
    by_path: HashMap<Path, usize>,
}

struct Attributed<'a> {
    difference: Difference,
    hash: String,
    /// Who wrote it last.
    user: Option<&'a str>,
    /// All of it is known to be that user's doing.
    is_certain: bool,
}

impl<'a> Attribution<'a> {
    /// The `edits` may be those of the whole release.
    pub fn new(
        edits: &'a [WitnessedEdit],
        declared: &Declared,
        live: &LiveObject,
        ownership: &Ownership<'_>,
    ) -> Self {
        let own = edits
            .iter()
            .filter(|edit| edit.object() == declared.id.key());
        let by_hash: HashMap<_, _> = own
            .flat_map(|edit| edit.fields.iter().map(move |field| (edit, field)))
            .filter_map(|(edit, field)| Some((field.value.as_deref()?, (edit, field))))
            .collect();
        let mut attribution = Self::default();
        if by_hash.is_empty() {
            return attribution;
        }
        for (difference, hash) in hashed_differences(declared, live) {
            // An unseen write may have set the same value anew.
            let is_last_write = |(edit, _): &(&WitnessedEdit, _)| {
                let evidence = Evidence::new(declared, live, ownership, &difference);
                edit.is_last_write(&evidence)
            };
            let write = by_hash.get(hash.as_str()).copied().filter(is_last_write);
            let position = attribution.differences.len();
            attribution
                .by_path
                .insert(difference.path.clone(), position);
            attribution.differences.push(Attributed {
                user: write.map(|(edit, _)| edit.user.as_str()),
                is_certain: write.is_some_and(|(edit, field)| {
                    !field.is_shared && !edit.may_be_repeated(&difference, live)
                }),
                difference,
                hash,
            });
        }
        attribution
    }

    /// With the cluster's own types, a comparison may divide a list in another way. Then one user
    /// must have made all that overlaps the `difference`.
    fn parts_of(&self, difference: &Difference) -> Vec<&Attributed<'a>> {
        if let Some(position) = self.by_path.get(&difference.path) {
            return vec![&self.differences[*position]];
        }
        let all = self.differences.iter();
        all.filter(|other| other.difference.overlaps(difference))
            .collect()
    }

    /// Whom a report may name for the `difference`.
    pub fn user_of(&self, difference: &Difference) -> Option<&'a str> {
        let is_certain = self.parts_of(difference).iter().all(|part| part.is_certain);
        is_certain.then(|| self.last_writer_of(difference))?
    }

    pub fn last_writer_of(&self, difference: &Difference) -> Option<&'a str> {
        let parts = self.parts_of(difference);
        let user = parts.first()?.user?;
        parts
            .iter()
            .all(|part| part.user == Some(user))
            .then_some(user)
    }

    /// The hashes by which the `difference` is attributed.
    pub fn hashes_of(&self, difference: &Difference) -> impl Iterator<Item = &str> {
        let parts = self.parts_of(difference).into_iter();
        parts.filter_map(|part| part.user.map(|_| part.hash.as_str()))
    }
}

impl Evidence<'_> {
    /// A person is behind an unknown program that wrote as them.
    pub(super) fn credit_to(&mut self, user: &str, roles: ManagerRoles<'_>) {
        let last = self.author().map(Author::name);
        for author in &mut self.authors {
            if Some(author.name()) == last
                && author.role == Role::Controller
                && is_person(user)
                && roles.is_controller(author.name())
                && !is_known_program(author.name(), roles)
            {
                author.role = Role::Person;
            }
        }
    }
}
