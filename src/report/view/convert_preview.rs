//! A preview, or the changes of a chart alone, to the report's types.

use std::collections::BTreeMap;

use serde_json::json;

use super::mask::Mask;
use super::types::{
    BeforeAndAfter, ChangeType, ChartChange, CommonChange, FieldChange, Hook, ObjectRef, Preview,
};
use crate::compare::Difference;
use crate::model::{self, ManifestChange, ObjectPreview, ValueChange};
use crate::object::path::Path;

/// A change that this many objects have is shown once.
const MIN_COMMON: usize = 3;

/// The changes of the manifest, and all the rest.
pub fn preview(mask: &Mask<'_>, preview: &model::Preview) -> (Vec<ChartChange>, Preview) {
    let [mut objects, mut hook_changes] = [&preview.objects, &preview.hooks].map(|objects| {
        let mut changes: Vec<_> = objects.iter().map(|one| object(mask, one)).collect();
        changes.sort_by(|a, b| a.id.cmp(&b.id));
        changes
    });
    let common_changes = gather_common(objects.iter_mut().chain(&mut hook_changes));
    let pair = |[before, after]: [Option<String>; 2]| BeforeAndAfter { before, after };
    let hook = |hook: &model::HookToRun| Hook {
        event: hook.event.clone(),
        kind: hook.kind.clone(),
        name: hook.name.clone(),
    };
    let mut rollouts: Vec<_> = preview.rollouts.iter().map(ObjectRef::from).collect();
    rollouts.sort();
    let rest = Preview {
        chart: pair(preview.charts.clone()),
        app_version: pair(preview.app_versions.clone()),
        rollback_to: preview.rollback_to,
        values: preview
            .values
            .iter()
            .map(|change| value(mask, change))
            .collect(),
        overwritten: preview
            .overwritten
            .iter()
            .map(|change| chart_change(mask, change, &[]))
            .collect(),
        hook_changes,
        hooks: preview.hooks_to_run.iter().map(hook).collect(),
        rollouts,
        common_changes,
    };
    (objects, rest)
}

pub fn chart_change(
    mask: &Mask<'_>,
    model::ChartChange { id, change }: &model::ChartChange,
    random: &[Path],
) -> ChartChange {
    let field = |difference: &Difference| {
        let sides = mask.sides(id, difference);
        FieldChange {
            path: mask.path(id, &difference.path).to_string(),
            r#type: sides.r#type,
            before: sides.old,
            after: sides.new,
            masked: sides.is_masked,
            random: random.contains(&difference.path),
            kept: false,
            common: false,
        }
    };
    let (r#type, changes) = match change {
        ManifestChange::Added => (ChangeType::Added, Vec::new()),
        ManifestChange::Removed => (ChangeType::Removed, Vec::new()),
        ManifestChange::Changed(differences) => {
            (ChangeType::Changed, differences.iter().map(field).collect())
        }
    };
    ChartChange {
        id: ObjectRef::from(id),
        r#type,
        changes,
        body: None,
        kept: false,
        refusal: None,
    }
}

fn object(mask: &Mask<'_>, object: &ObjectPreview) -> ChartChange {
    let id = &object.change.id;
    let mut change = ChartChange {
        body: object.body.as_ref().and_then(|body| mask.body(id, body)),
        kept: object.is_kept,
        refusal: object.refusal.as_ref().map(|error| mask.refusal(error, id)),
        ..chart_change(mask, &object.change, &object.random)
    };
    if let ManifestChange::Changed(differences) = &object.change.change {
        for (field, difference) in change.changes.iter_mut().zip(differences) {
            field.kept = object.kept_fields.contains(&difference.path);
        }
    }
    change
}

pub fn value(mask: &Mask<'_>, change: &ValueChange) -> FieldChange {
    let sides = [&change.before, &change.after];
    let masked = sides
        .into_iter()
        .flatten()
        .any(|side| mask.hides_given_value(side, change.may_be_secret));
    let [before, after] = sides.map(|side| if masked { None } else { side.clone() });
    FieldChange {
        path: mask.text(
            &if masked {
                &change.safe_key
            } else {
                &change.key
            }
            .to_string(),
        ),
        r#type: match sides {
            [None, _] => ChangeType::Added,
            [_, None] => ChangeType::Removed,
            _ => ChangeType::Changed,
        },
        before,
        after,
        masked,
        random: false,
        kept: false,
        common: false,
    }
}

/// Marks the changes that many objects have, and returns each once.
fn gather_common<'a>(objects: impl Iterator<Item = &'a mut ChartChange>) -> Vec<CommonChange> {
    let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for ChartChange { id, changes, .. } in objects {
        // Two hidden values look the same, and need not be.
        for change in changes
            .iter_mut()
            .filter(|change| !change.masked && !change.random && !change.kept)
        {
            let key = json!([change.path, change.before, change.after]).to_string();
            alike.entry(key).or_default().push((&*id, change));
        }
    }
    let gather = |group: Vec<(&ObjectRef, &mut FieldChange)>| {
        let mut common = CommonChange {
            change: group[0].1.clone(),
            objects: Vec::new(),
        };
        for (id, change) in group {
            change.common = true;
            common.objects.push(id.clone());
        }
        common
    };
    alike
        .into_values()
        .filter(|group| group.len() >= MIN_COMMON)
        .map(gather)
        .collect()
}
