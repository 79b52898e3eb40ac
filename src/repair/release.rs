//! Repairs a release that has been checked, for `fix`, `fix -i`, `upgrade` and `watch` alike. An
//! upgrade to another chart takes the same steps of the [`Repairer`], with Helm in between.

use std::collections::HashSet;

use super::options::RepairOptions;
use super::plan::DriftSelection;
use super::repairer::{Repairer, Select};
use super::restart::Renewal;
use crate::check::Checker;
use crate::helm::RevisionMeta;
use crate::model::{Action, ObjectResult, ObjectStatus, State};
use crate::object::path::Path;
use crate::object::references::refers_to;
use crate::verdict::ExcuseCode;

/// Reverts the drift that `select` names, prunes, and rolls the workloads that read what was
/// repaired, as far as the `options` allow. Each object's `outcome` says what was done. Writing
/// stops once `revision` is not the newest.
pub async fn repair_release(
    checker: Checker<'_>,
    objects: &mut [ObjectResult],
    revision: Option<&RevisionMeta>,
    options: &RepairOptions,
    select: Select<'_>,
) {
    let repairer = Repairer::new(checker, objects, options, revision);
    Box::pin(repairer.repair(objects, select)).await;
    Box::pin(revert_uncovered_counts(&repairer, objects)).await;
    let renewal_of = |object: &ObjectResult| Some(Renewal::of(&object.outcome));
    repairer.restart_readers(objects, &renewal_of).await;
}

/// A count is drift once the extra autoscaler that excused it is pruned.
async fn revert_uncovered_counts(repairer: &Repairer<'_>, objects: &mut [ObjectResult]) {
    let (checker, options) = (repairer.context().checker, repairer.context().options);
    let pruned: Vec<_> = objects
        .iter()
        .filter(|object| object.outcome.action == Some(Action::Deleted))
        .filter_map(|object| Some(object.status.live()?.body.clone()))
        .collect();
    if pruned.is_empty() {
        return;
    }
    checker.session.cluster.invalidate();
    for object in objects {
        let counts = autoscaled_counts(&object.status);
        if counts.is_empty() {
            continue;
        }
        if options.is_dry_run {
            let is_its_scaler = |pruned| refers_to(pruned, object.id());
            if !options.is_only_what_is_named && pruned.iter().any(is_its_scaler) {
                let text = format!(
                    "{} would get its declared count back, unless another autoscaler targets it",
                    object.id()
                );
                object.outcome.warnings.push(text.into());
            }
            continue;
        }
        let status = checker.check(&object.desired).await;
        let keys: HashSet<_> = status
            .findings()
            .filter(|finding| counts.contains(&finding.difference.path))
            .map(|finding| finding.difference.key())
            .collect();
        if keys.is_empty() {
            continue;
        }
        if options.is_only_what_is_named {
            object.outcome.is_in_sync = false;
        } else {
            let selection = DriftSelection::Only(keys);
            let outcome = repairer.repair_one(&object.desired, &status, &selection);
            object.outcome.follow_with(outcome.await);
        }
        if object.status.state() == State::InSync {
            object.status = status;
        }
    }
}

fn autoscaled_counts(status: &ObjectStatus) -> Vec<Path> {
    let excused = status
        .comparison()
        .into_iter()
        .flat_map(|comparison| &comparison.verdict.excused);
    excused
        .filter(|(_, excuse)| excuse.code == ExcuseCode::Autoscaled)
        .map(|(difference, _)| difference.path.clone())
        .collect()
}
