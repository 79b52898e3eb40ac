//! What becomes of the excused values, where the manifests alone would tell it wrongly. No I/O.

use std::collections::HashMap;

use crate::compare::{Additions, compare};
use crate::model::{ChartChange, ManifestChange, ObjectPreview, ObjectStatus};
use crate::object::path::Path;
use crate::transition::Transition;

/// The excused values that an object loses, each with what it gets. An object whose absence is
/// excused counts as added.
pub fn overwritten(transition: &Transition) -> Option<ChartChange> {
    let (id, status) = (transition.id.clone(), &transition.found.as_ref()?.status);
    if matches!(status, ObjectStatus::Excused(_, None)) {
        let is_created = transition.new.is_some() && !transition.stays_absent;
        return is_created.then_some(ChartChange {
            id,
            change: ManifestChange::Added,
        });
    }
    let fields = transition.fields.iter();
    let lost: Vec<_> = fields
        .filter(|field| field.lasting_excuse().is_some() && !field.fate.stays())
        .map(|field| field.difference.path.without_positions())
        .collect();
    if lost.is_empty() {
        return None;
    }
    let comparison = status.comparison()?;
    let after = transition.with_reverted(transition.after.as_ref()?, |field| !field.is_drift())?;
    let mut changes = compare(
        &comparison.live.body,
        &after,
        comparison.root_type(&id),
        Additions::All,
    );
    changes.retain(|change| touches(&change.path, &lost));
    Some(ChartChange {
        id,
        change: ManifestChange::Changed(changes),
    })
}

/// Marks each change of the chart that a carried value outlasts.
pub fn mark_kept_fields(objects: &mut [ObjectPreview], transitions: &[Transition]) {
    let transitions: HashMap<_, _> = transitions.iter().map(|one| (&one.id, one)).collect();
    for object in objects {
        if let ManifestChange::Changed(changes) = &object.change.change
            && let Some(transition) = transitions.get(&object.change.id)
        {
            let is_carried = transition.within_carried();
            let paths = changes.iter().map(|change| &change.path);
            object.kept_fields = paths.filter(|path| is_carried(path)).cloned().collect();
        }
    }
}

fn touches(path: &Path, places: &[Path]) -> bool {
    let path = path.without_positions();
    places
        .iter()
        .any(|place| path.0.starts_with(&place.0) || place.0.starts_with(&path.0))
}
