//! One difference, with all that its own object tells about it.

use serde_json::Value;

use crate::compare::{Difference, DifferenceKind};
use crate::object::live::{LiveObject, ManagedFieldsEntry};
use crate::object::manager::{Role, is_consoles_own};
use crate::object::ownership::{Ownership, OwnershipMatch};
use crate::object::{Declared, Identity};

pub struct Evidence<'a> {
    pub declared: &'a Declared,
    pub live: &'a LiveObject,
    pub ownership: &'a Ownership<'a>,
    pub difference: &'a Difference,
    /// The managers that own the value, or the atomic list or map around it.
    pub authors: Vec<Author<'a>>,
    pub ownership_match: Option<OwnershipMatch>,
}

#[derive(Clone, Copy)]
pub struct Author<'a> {
    pub entry: &'a ManagedFieldsEntry,
    pub role: Role,
}

impl<'a> Author<'a> {
    pub fn name(self) -> &'a str {
        &self.entry.manager
    }

    /// A controller, in the control plane or not.
    pub fn is_controller(self) -> bool {
        matches!(self.role, Role::Controller | Role::ControlPlane)
    }
}

impl<'a> Evidence<'a> {
    pub fn new(
        declared: &'a Declared,
        live: &'a LiveObject,
        ownership: &'a Ownership<'a>,
        difference: &'a Difference,
    ) -> Self {
        let Difference {
            path, atomic_from, ..
        } = difference;
        let (owners, ownership_match) = match difference.kind {
            DifferenceKind::Removed { .. } => ownership.of_absent(path, *atomic_from),
            // The server does not record who moved an item of a list with keys.
            DifferenceKind::Reordered(_) if atomic_from.is_none() => (Vec::new(), None),
            _ => ownership.of(path, *atomic_from),
        };
        let finalizer = match &difference.live {
            Some(Value::String(name)) if path.starts_with(&["metadata", "finalizers"]) => {
                Some(name.as_str())
            }
            _ => None,
        };
        let authors = owners.into_iter().map(|owner| {
            let mut keys = path.fields().chain(finalizer);
            let is_own = keys.any(|key| is_consoles_own(&owner.entry.manager, key));
            Author {
                entry: owner.entry,
                role: if is_own { Role::Controller } else { owner.role },
            }
        });
        let mut authors: Vec<_> = authors.collect();
        // Helm shares a changed value with its author if an upgrade only carried it over.
        if difference.kind == DifferenceKind::Changed
            && authors.iter().any(|author| author.role != Role::Installer)
        {
            authors.retain(|author| author.role != Role::Installer);
        }
        Self {
            declared,
            live,
            ownership,
            difference,
            authors,
            ownership_match,
        }
    }

    pub fn id(&self) -> &'a Identity {
        &self.declared.id
    }

    /// The author to name: the latest that is no installer, if there is one.
    pub fn author(&self) -> Option<Author<'a>> {
        let rank = |author: &Author<'a>| (author.role != Role::Installer, &author.entry.time);
        self.authors.iter().copied().max_by_key(rank)
    }

    /// The author to name, if controllers alone own the value.
    pub fn controller(&self) -> Option<Author<'a>> {
        let is_known_controller =
            |author: &Author<'_>| author.is_controller() && !author.entry.is_of_unknown_origin();
        if self.authors.iter().all(is_known_controller) {
            self.author()
        } else {
            None
        }
    }

    pub fn is_installers_alone(&self) -> bool {
        self.author()
            .is_some_and(|author| author.role == Role::Installer)
    }

    /// The depth of the atomic list or map through which the authors own the value, if they do.
    pub fn atomic_depth(&self) -> Option<usize> {
        match self.ownership_match {
            Some(OwnershipMatch::Around(depth)) => Some(depth),
            _ => None,
        }
    }

    /// Whether the value is a count that the `scale` subresource sets, as far as the object shows.
    pub fn is_count(&self) -> bool {
        self.difference.path.is(&["spec", "replicas"]) || self.scaler().is_some()
    }

    /// The author that wrote the value through the `scale` subresource.
    pub fn scaler(&self) -> Option<Author<'a>> {
        let mut authors = self.authors.iter().copied();
        authors.find(|author| author.entry.subresource == "scale")
    }
}
