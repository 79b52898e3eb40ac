//! Saves the objects in which Helm is about to overwrite or delete something.

use std::collections::HashSet;

use crate::model::{Error, Outcome, Warning};
use crate::transition::Transition;
use crate::upgrade::context::Upgrade;
use crate::upgrade::immutable::Recreations;
use crate::upgrade::observed::Observed;
use crate::upgrade::plan::losses;

/// An object that loses a value which exists nowhere else is always saved. With `--backup-dir`, so
/// is one in which Helm overwrites an edit. What is `to_recreate` is saved when it is deleted.
pub fn save(
    upgrade: &mut Upgrade<'_>,
    observed: &mut Observed,
    transitions: &[Transition],
    to_recreate: &Recreations,
) -> Result<(), Error> {
    let losing: HashSet<_> = losses(observed, transitions)
        .into_iter()
        .map(|one| &one.id)
        .collect();
    for transition in transitions {
        let (id, Some(found)) = (&transition.id, &transition.found) else {
            continue;
        };
        let loses_value = losing.contains(id);
        let is_left_to_helm = observed.base().is_some()
            && (found.status.has_drift()
                || transition
                    .fields
                    .iter()
                    .any(|field| !field.fate.stays() && !field.comes_back()));
        let is_saved = found.outcome.backup.is_some()
            || to_recreate.iter().any(|(object, _)| object.id() == id);
        let (Some(live), true) = (
            found.status.live(),
            !is_saved && (loses_value || is_left_to_helm),
        ) else {
            continue;
        };
        let mut outcome = Outcome::default();
        let saving = upgrade.options.repair.backups.save_before_write(
            found.id(),
            live,
            loses_value,
            &mut outcome,
        );
        saving.map_err(|error| error.context(format_args!("cannot save {id}")))?;
        let Some(path) = outcome.backup else {
            continue;
        };
        let is_reported = observed
            .objects()
            .iter()
            .any(|object| object.id() == found.id())
            && found.status.has_drift();
        match observed.object_mut(id) {
            Some(object) if is_reported => object.outcome.backup = Some(path),
            _ => upgrade.notes.warnings.push(Warning::verbatim(
                format!("backup {id}"),
                format!(
                    "{id} loses a value that no revision holds, and is saved in {}",
                    path.display()
                ),
            )),
        }
    }
    Ok(())
}
