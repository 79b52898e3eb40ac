//! Where Helm removes less than the new manifest drops, or more.

use std::collections::HashSet;

use super::object::{Transition, owners_of};
use super::request::HelmRequest;
use crate::compare::Difference;
use crate::object::path::Path;

#[derive(Default)]
pub struct Leftovers {
    /// The paths, without positions, of those that Helm leaves. It never removes a key of a Secret's
    /// `stringData`, nor by server-side apply what another manager owns too.
    pub staying: HashSet<Path>,
    /// The values that a merge patch deletes with their map, such as one that a failed revision left.
    pub swept_along: Vec<Difference>,
}

impl Transition {
    /// Leaves out the edited fields, since each of those has its own fate.
    pub fn leftovers(&self) -> Leftovers {
        let comparison = self
            .found
            .as_ref()
            .and_then(|found| found.status.comparison());
        let (Some(comparison), Some(new)) = (comparison, &self.new) else {
            return Leftovers::default();
        };
        let owners = owners_of(&comparison.live);
        let edited = self.fields.iter().map(|field| &field.difference.path);
        let edited: HashSet<_> = edited.map(Path::without_positions).collect();
        let mut leftovers = Leftovers::default();
        for difference in comparison.differences_from(&self.id, &new.declared.body) {
            let path = difference.path.without_positions();
            if !difference.is_addition() || edited.contains(&path) {
                continue;
            }
            if !self.request.writes(&self.id, &difference, &owners) {
                leftovers.staying.insert(path);
            } else if matches!(self.request, HelmRequest::MergePatch(_))
                && difference.path.0.iter().all(|step| step.field().is_some())
            {
                leftovers.swept_along.push(difference);
            }
        }
        leftovers
    }
}
