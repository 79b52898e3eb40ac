//! Under which field manager a repair writes.

use crate::object::live::Live;
use crate::object::manager::{Cast, Role};

/// Owns nothing but the annotation of its name.
const LAST_APPLIED: &str = "kubectl-last-applied";

#[derive(Clone, Debug)]
pub struct Installer {
    pub manager: String,
    /// It uses server-side apply.
    pub applies: bool,
}

impl Installer {
    /// Whoever installed the object last, if the server remembers.
    pub fn of(live: &Live, cast: Cast<'_>) -> Option<Self> {
        let entries = live.managed.iter().filter(|entry| entry.subresource.is_empty() && entry.manager != LAST_APPLIED);
        let installing = entries.filter(|entry| cast.role(entry, live) == Role::Installer);
        let manager = installing.clone().max_by_key(|entry| (&entry.time, entry.is_apply()))?.manager.clone();
        let applies = installing.filter(|entry| entry.manager == manager).any(crate::object::live::ManagedEntry::is_apply);
        Some(Self { manager, applies })
    }

    pub fn usual(cast: Cast<'_>) -> Self {
        Self { manager: if cast.release.is_some() { "helm" } else { "kubectl-client-side-apply" }.into(), applies: false }
    }
}
