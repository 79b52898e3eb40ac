//! Rolls the workloads that read a ConfigMap or a Secret whose edit an upgrade ends, or warns.

use super::context::Upgrade;
use crate::check::{Checker, Revision};
use crate::helm::RevisionMeta;
use crate::model::{Action, ObjectResult, ObjectStatus};
use crate::repair::{Renewal, Repairer, is_data};
use crate::transition::{HelmRequest, Transition};

/// For an upgrade to other values or another chart. `objects` are those of the `revision`.
pub async fn restart_readers(
    upgrade: &Upgrade<'_>,
    (meta, revision): (&RevisionMeta, &Revision),
    objects: &mut [ObjectResult],
    transitions: &[Transition],
) {
    let transitions = Transition::by_key(transitions);
    let checker = Checker::new(upgrade.session, &revision.desired);
    Repairer::new(checker, objects, &upgrade.options.repair, Some(meta))
        .restart_readers(objects, &|object| {
            transitions
                .get(&object.id().key())
                .and_then(|one| renewal(one))
        })
        .await;
}

/// `None` if the upgrade deletes the object, or rolls its pods anyway.
fn renewal(transition: &Transition) -> Option<Renewal> {
    if transition.chart_changes_pods || transition.request == HelmRequest::Delete {
        return None;
    }
    let found = transition.found.as_ref()?;
    if matches!(found.status, ObjectStatus::Missing)
        || found.outcome.action == Some(Action::Created)
    {
        return Some(Renewal::Whole);
    }
    let ends_edit = transition
        .fields
        .iter()
        .any(|field| is_data(&field.difference.path) && !field.fate.stays() && !field.comes_back());
    // A repair ahead of Helm has ended its drift before the transition was made.
    Some(if ends_edit {
        Renewal::Data
    } else {
        Renewal::of_fields(&found.outcome)
    })
}
