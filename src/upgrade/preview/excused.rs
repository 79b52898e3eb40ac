//! Shows which excused values an upgrade overwrites, and which changes of the chart it does not make
//! because it keeps a value. No I/O.

use crate::compare::{Additions, Difference, DifferenceKind, compare};
use crate::model::{ChartChange, ManifestChange, ObjectPreview, ObjectStatus};
use crate::object::path::{Path, Step};
use crate::transition::{EditedField, InChart, Transition};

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
    let (displaced, lost): (Vec<_>, Vec<_>) = fields
        .filter(|field| field.lasting_excuse().is_some() && !field.fate.stays())
        .partition(|field| has_lost_its_position(field));
    if lost.is_empty() && displaced.is_empty() {
        return None;
    }
    let lost: Vec<_> = lost
        .iter()
        .map(|field| field.difference.path.without_positions())
        .collect();
    let comparison = status.comparison()?;
    let after = transition.with_reverted(transition.after.as_ref()?, |field| !field.is_drift())?;
    let mut changes = compare(
        &comparison.live.body,
        &after,
        comparison.root_type(&id),
        Additions::All,
    );
    changes.retain(|change| touches(&change.path, &lost));
    changes.extend(displaced.into_iter().map(|field| ending(&field.difference)));
    Some(ChartChange {
        id,
        change: ManifestChange::Changed(changes),
    })
}

/// Whether it is in a list without keys, where the same position is another item afterwards.
fn has_lost_its_position(field: &EditedField) -> bool {
    let steps = &field.difference.path.0;
    field.difference.is_added_item()
        || (field.in_chart == InChart::Gone && steps.iter().any(Step::is_positional))
}

/// The change by which a live value goes, or one that was removed comes back.
fn ending(edit: &Difference) -> Difference {
    let mut ending = edit.reversed();
    if edit.live.is_some() {
        (ending.kind, ending.live) = (DifferenceKind::REMOVED, None);
    }
    ending
}

/// Marks each change of the chart that a carried value outlasts.
pub fn mark_kept_fields(object: &mut ObjectPreview, transition: &Transition) {
    if let ManifestChange::Changed(changes) = &object.change.change {
        let is_carried = transition.within(EditedField::is_kept_against_chart);
        let paths = changes.iter().map(|change| &change.path);
        object.kept_fields = paths.filter(|path| is_carried(path)).cloned().collect();
    }
}

fn touches(path: &Path, places: &[Path]) -> bool {
    let path = path.without_positions();
    places
        .iter()
        .any(|place| path.0.starts_with(&place.0) || place.0.starts_with(&path.0))
}
