//! Which differences a hold keeps as drift, whatever would otherwise excuse them. An upgrade stops
//! only for drift, and may overwrite what is excused.

use super::evidence::Evidence;
use super::excuses;
use crate::object::manager::Role;
use crate::rules::holds::Holds;

pub fn is_held(evidence: &Evidence<'_>, holds: &Holds) -> bool {
    let (declared, live) = (&evidence.declared.body, &evidence.live.body);
    holds
        .covering(evidence.difference, declared, live)
        .is_some()
        || (evidence.live.hold().is_some() && may_be_hotfix(evidence))
}

/// The hold of a whole object is not about what controllers go on writing to it.
fn may_be_hotfix(evidence: &Evidence<'_>) -> bool {
    let authors = &evidence.authors;
    (authors.is_empty() || authors.iter().any(|author| author.role == Role::Person))
        && excuses::restart(evidence).is_none()
}
