//! How the manifests of two revisions differ. No I/O.

use crate::check::Revision;
use crate::compare::{Additions, Difference, DifferenceKind, compare};
use crate::model::{ChartChange, DesiredObject, DesiredState, ManifestChange};
use crate::object::Identity;
use crate::object::path::{Path, Step};
use crate::object::schema::builtin;

/// Each object that differs, as the old and the new manifest have it. A stored revision also
/// declares its lasting hooks, which are no part of its manifest.
fn changed_pairs<'a>(
    old: Option<&'a DesiredState>,
    new: &'a DesiredState,
) -> Vec<(Option<&'a DesiredObject>, Option<&'a DesiredObject>)> {
    let mut unmatched = old.map(DesiredState::by_key).unwrap_or_default();
    unmatched.retain(|_, object| !object.is_hook());
    let mut pairs = Vec::new();
    for object in new.objects.iter().filter(|object| !object.is_hook()) {
        let before = unmatched.remove(&object.id().key());
        if before.is_none_or(|before| before.declared.body != object.declared.body) {
            pairs.push((before.map(AsRef::as_ref), Some(object.as_ref())));
        }
    }
    pairs.extend(
        unmatched
            .into_values()
            .map(|removed| (Some(removed.as_ref()), None)),
    );
    pairs
}

pub fn chart_changes(old: Option<&DesiredState>, new: &DesiredState) -> Vec<ChartChange> {
    let describe = |(before, after): (Option<&DesiredObject>, Option<&DesiredObject>)| {
        let id = after.or(before)?.id().clone();
        let change = match (before, after) {
            (Some(before), Some(after)) => {
                let root = builtin::type_of(&id.api_version, &id.kind);
                let (old, new) = (&before.declared.body, &after.declared.body);
                let mut differences = Vec::from_iter(moved_api(before.id(), &id));
                differences.extend(compare(old, new, root, Additions::All));
                ManifestChange::Changed(differences)
            }
            (None, _) => ManifestChange::Added,
            (_, None) => ManifestChange::Removed,
        };
        Some(ChartChange { id, change })
    };
    changed_pairs(old, new)
        .into_iter()
        .filter_map(describe)
        .collect()
}

/// A comparison passes over the `apiVersion`.
fn moved_api(old: &Identity, new: &Identity) -> Option<Difference> {
    (old.api_version != new.api_version).then(|| Difference {
        path: Path(vec![Step::Field("apiVersion".into())]),
        kind: DifferenceKind::Changed,
        desired: Some(old.api_version.as_str().into()),
        live: Some(new.api_version.as_str().into()),
        atomic_from: None,
        undeclared_from: None,
        is_untyped: false,
    })
}

/// Names an object or a hook that differs, if any does.
pub fn first_difference(old: &Revision, new: &Revision) -> Option<String> {
    let objects = changed_pairs(Some(&old.desired), &new.desired)
        .into_iter()
        .filter_map(|pair| match pair {
            (Some(_), Some(object)) => Some(object.id().to_string()),
            // One that comes or goes may have a random name.
            (before, after) => Some(format!("a {}", before.or(after)?.id().kind)),
        });
    let hooks = old
        .record
        .changed_hooks(&new.record)
        .into_iter()
        .map(|path| format!("the hook {path}"));
    objects.chain(hooks).min()
}
