//! Corrects what the chart removes, by what Helm and the repair after it really remove.

use std::collections::HashSet;

use crate::check::Checker;
use crate::compare::Difference;
use crate::model::{ManifestChange, ObjectPreview};
use crate::object::manager::is_helm;
use crate::object::path::Path;
use crate::transition::{Settings, Transition};

/// `checker` is that of the new revision.
pub async fn correct(
    object: &mut ObjectPreview,
    transition: &Transition,
    checker: Checker<'_>,
    settings: Settings,
) {
    let ManifestChange::Changed(changes) = &mut object.change.change else {
        return;
    };
    let mut removed: Vec<_> = changes
        .iter()
        .filter(|change| change.live.is_none())
        .map(|change| change.path.clone())
        .collect();
    if removed.is_empty() {
        return;
    }
    let mut leftovers = transition.leftovers();
    let is_shown = |path: &Path| {
        changes
            .iter()
            .any(|change| path.0.starts_with(&change.path.0))
    };
    leftovers.swept_along.retain(|swept| !is_shown(&swept.path));
    changes.extend(leftovers.swept_along.iter().map(Difference::reversed));

    removed.retain(|path| leftovers.staying.contains(&path.without_positions()));
    let may_repair = settings.repairs && (settings.prunes_secrets || !transition.id.is_secret());
    if let (Some(new), Some(live), true) = (
        &transition.new,
        transition.live(),
        may_repair && !removed.is_empty(),
    ) {
        // Once the chart no longer declares it, what a person wrote is drift.
        let status = checker.check_live(new, live.clone()).await;
        let drift: HashSet<_> = status
            .findings()
            .filter(|finding| !finding.by.as_deref().is_some_and(is_helm))
            .map(|finding| finding.difference.path.without_positions())
            .collect();
        removed.retain(|path| !drift.contains(&path.without_positions()));
    }
    object.kept_fields.extend(removed);
}
