//! What the witness knows of the releases, so that it can answer without a request. No I/O.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use serde_json::{Value, json};

use crate::check::Policy;
use crate::model::{DesiredState, Origin};
use crate::object::manager::ManagerRoles;
use crate::object::schema::builtin::Resource;
use crate::object::{Declared, Identity, ReleaseId, group_of, hash};
use crate::rules::{ObjectRules, Rules, Scope};
use crate::verdict::Autoscaler;

/// The namespace of a release's records, and its name.
pub type ReleaseName = (String, String);

/// Names an object in every version of its API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectSlot(u64);

/// What a release's objects were judged by in its last check.
pub struct KnownRelease {
    pub id: ReleaseId,
    /// The name of the context.
    pub cluster: String,
    pub policy: Arc<Policy>,
    pub accepted: Rules,
    pub autoscalers: Vec<(Identity, Autoscaler)>,
    /// `None` if the watch repairs nothing.
    pub reverting: Option<Reverting>,
}

#[derive(Clone, Copy)]
pub struct Reverting {
    pub after: Duration,
    pub prunes_secrets: bool,
    pub recreates: bool,
}

/// A declared object. It is compressed, since the catalog holds all of them.
#[derive(Clone)]
pub struct KnownObject {
    pub release: Arc<ReleaseName>,
    packed: Arc<[u8]>,
    /// It is drift if it is missing.
    pub is_required: bool,
    pub is_in_crds_folder: bool,
}

#[derive(Default)]
pub struct Catalog(HashMap<ObjectSlot, KnownObject>);

impl ObjectSlot {
    pub fn of(resource: &Resource, namespace: Option<&str>, name: &str) -> Self {
        let group = group_of(&resource.api_version);
        Self(hash(&(group, &resource.plural, namespace, name)))
    }

    pub fn of_id(resource: &Resource, id: &Identity) -> Self {
        Self::of(resource, id.namespace.as_deref(), &id.name)
    }
}

impl KnownRelease {
    pub fn name(&self) -> ReleaseName {
        (self.id.storage_namespace.clone(), self.id.name.clone())
    }

    pub fn roles(&self) -> ManagerRoles<'_> {
        ManagerRoles {
            release: Some(&self.id.name),
            people: &self.policy.rules.people,
        }
    }

    pub fn rules(&self, declared: &Declared) -> Option<ObjectRules<'_>> {
        let scope = Scope {
            cluster: &self.cluster,
            release: Some(&self.id),
        };
        let rules = self.policy.rules.for_object(scope, declared).ok()?;
        Some(rules.and_accepted(&self.accepted, declared))
    }
}

impl KnownObject {
    /// The `desired` objects whose kinds are served.
    pub fn all_of(release: ReleaseName, desired: &DesiredState) -> Vec<(ObjectSlot, Self)> {
        let release = Arc::new(release);
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
        let known = desired.objects.iter().filter_map(|object| {
            let (Declared { id, body, .. }, aliases) =
                (&object.declared, &object.declared.kind_aliases);
            let slot = ObjectSlot::of_id(object.resource()?, id);
            let parts = json!([
                id.api_version,
                id.kind,
                id.namespace,
                id.name,
                aliases,
                body
            ]);
            encoder.write_all(parts.to_string().as_bytes()).ok()?;
            let known = Self {
                release: Arc::clone(&release),
                packed: encoder.reset(Vec::new()).ok()?.into(),
                is_required: desired.requires(object),
                is_in_crds_folder: object.origin == Origin::CrdsFolder,
            };
            Some((slot, known))
        });
        known.collect()
    }

    pub fn declared(&self) -> Option<Declared> {
        let mut json = Vec::new();
        DeflateDecoder::new(&*self.packed)
            .read_to_end(&mut json)
            .ok()?;
        let (api_version, kind, namespace, name, kind_aliases, body): (_, _, _, _, _, Value) =
            serde_json::from_slice(&json).ok()?;
        let id = Identity {
            api_version,
            kind,
            namespace,
            name,
        };
        Some(Declared {
            id,
            body,
            kind_aliases,
        })
    }
}

impl Catalog {
    pub fn get(&self, slot: ObjectSlot) -> Option<&KnownObject> {
        self.0.get(&slot)
    }

    /// Puts the `new` objects of a release in place of its `old` ones, and returns their slots.
    pub fn replace(
        &mut self,
        release: &ReleaseName,
        old: &[ObjectSlot],
        new: Vec<(ObjectSlot, KnownObject)>,
    ) -> Vec<ObjectSlot> {
        for slot in old {
            // Another release may have taken the object over.
            if self.get(*slot).is_some_and(|one| *one.release == *release) {
                self.0.remove(slot);
            }
        }
        let slots = new.iter().map(|(slot, _)| *slot).collect();
        self.0.extend(new);
        slots
    }
}
