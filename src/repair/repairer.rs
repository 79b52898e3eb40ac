//! Repairs the objects of one release, one at a time and in Helm's install order.

use std::sync::Arc;

use super::context::RepairContext;
use super::object_repair::ObjectRepair;
use super::options::RepairOptions;
use super::plan::DriftSelection;
use super::recreate::Restored;
use super::restart::{RenewalOf, restart_readers};
use super::{apply, dependents, recreate, safeguards};
use crate::check::Checker;
use crate::helm::{RevisionMeta, install_order};
use crate::model::{
    DesiredObject, DesiredState, Error, ObjectResult, ObjectStatus, Origin, Outcome, State,
};
use crate::object::live::LiveObject;

/// Names the drift to revert in an object. `None` leaves the object alone.
pub type Select<'a> = &'a dyn Fn(&ObjectResult) -> Option<DriftSelection>;

pub struct Repairer<'a>(RepairContext<'a>);

impl<'a> Repairer<'a> {
    /// `objects` show who installed the release. Writing stops once `revision` is not the newest.
    pub fn new(
        checker: Checker<'a>,
        objects: &[ObjectResult],
        options: &'a RepairOptions,
        revision: Option<&'a RevisionMeta>,
    ) -> Self {
        Self(RepairContext::new(checker, objects, options, revision))
    }

    pub(super) fn context(&self) -> &RepairContext<'a> {
        &self.0
    }

    /// Fills in the outcome of each object for which `select` names some drift. Extra objects come
    /// last, since whether one is in use depends on the repairs.
    pub async fn repair(&self, objects: &mut [ObjectResult], select: Select<'_>) {
        let mut is_any_left = State::found(objects) == State::Unknown;
        let mut selected: Vec<_> = objects
            .iter()
            .enumerate()
            .filter(|(_, object)| self.needs_work(object))
            .filter_map(|(index, object)| Some((index, select(object)?)))
            .collect();
        let is_extra = |object: &ObjectResult| object.desired.origin == Origin::Undeclared;
        selected.sort_by_key(|(index, _)| {
            let object = &objects[*index];
            (is_extra(object), install_order::rank(object.id()))
        });
        let progress = &self.0.checker.session.progress.repairs;
        progress.expect(selected.len());
        for (index, selection) in selected {
            let object = &objects[index];
            let is_pruning = is_extra(object) && self.0.options.prunes;
            let mut declared = objects.iter().filter(|other| !is_extra(other));
            let outcome = if is_pruning && is_any_left {
                Outcome::blocked(safeguards::may_be_in_use())
            } else if is_pruning
                && let Some(user) = declared.find(|other| safeguards::uses(other, object.id()))
            {
                Outcome::blocked(safeguards::not_pruned(format_args!(
                    "{} uses it",
                    user.id()
                )))
            } else {
                self.repair_one(&object.desired, &object.status, &selection)
                    .await
            };
            is_any_left |= !is_extra(object) && outcome.error.is_some();
            objects[index].outcome.follow_with(outcome);
            progress.advance();
        }
    }

    /// Rolls the workloads that read a ConfigMap or a Secret that was renewed, or warns.
    pub async fn restart_readers(&self, objects: &mut [ObjectResult], renewal_of: RenewalOf<'_>) {
        Box::pin(restart_readers(&self.0, objects, renewal_of)).await;
    }

    pub(super) async fn repair_one(
        &self,
        object: &Arc<DesiredObject>,
        status: &ObjectStatus,
        selection: &DriftSelection,
    ) -> Outcome {
        let desired = self.relocated(object).await;
        let repair = ObjectRepair::new(&self.0, &desired, status, selection);
        Box::pin(apply::repair(repair, status)).await
    }

    /// Deletes an object that opted in, if the desired state changes an immutable field of it.
    /// Returns the object as it was.
    pub async fn delete_for_recreate(
        &self,
        object: &DesiredObject,
    ) -> (Outcome, Option<LiveObject>) {
        let status = self.0.checker.check(object).await;
        let repair = ObjectRepair::new(&self.0, object, &status, &DriftSelection::All);
        Box::pin(recreate::delete_for_recreate(repair, status)).await
    }

    /// Blocks each missing claim that is `wanted`, if a released volume holds its data. Helm would
    /// create it without asking.
    pub async fn guard_claims(&self, objects: &mut [ObjectResult], wanted: &DesiredState) {
        let wanted = wanted.by_key();
        for object in objects {
            if !matches!(object.status, ObjectStatus::Missing)
                || !wanted.contains_key(&object.id().key())
            {
                continue;
            }
            match dependents::check_no_released_volume(self.0.checker.session.cluster, object.id())
                .await
            {
                Ok(warning) => object.outcome.warnings.extend(warning),
                Err(error) => object.outcome = error.into_outcome(),
            }
        }
    }

    /// Puts back what [`Self::delete_for_recreate`] deleted, unless something has taken its place.
    pub async fn restore(&self, object: &DesiredObject, old: &LiveObject) -> Restored {
        let repair = ObjectRepair::new(
            &self.0,
            object,
            &ObjectStatus::Missing,
            &DriftSelection::All,
        );
        recreate::restore(&repair, old).await
    }

    /// Takes the declared fields from the people who had set them to what Helm now applies too.
    pub async fn reclaim_fields(&self, object: &ObjectResult) {
        let Some(live) = object
            .status
            .comparison()
            .map(|comparison| &comparison.live)
        else {
            return;
        };
        if self.0.checker.desired.is_server_side && live.hold().is_none() {
            let repair = ObjectRepair::new(
                &self.0,
                &object.desired,
                &object.status,
                &DriftSelection::All,
            );
            // If this fails, the next `upgrade` forces the conflict.
            let _ = repair.hand_over(live.clone()).await;
        }
    }

    fn needs_work(
        &self,
        ObjectResult {
            desired, status, ..
        }: &ObjectResult,
    ) -> bool {
        match status.state() {
            State::Drifted => true,
            State::InSync => status
                .comparison()
                .is_some_and(|comparison| self.0.owes_handover(desired, &comparison.live)),
            State::Unknown => false,
        }
    }

    /// The object's CRD may have been created a moment ago.
    async fn relocated(&self, object: &Arc<DesiredObject>) -> Arc<DesiredObject> {
        if object.resource().is_some() {
            return Arc::clone(object);
        }
        let location = self
            .0
            .checker
            .session
            .cluster
            .locate(&object.id().api_version, &object.id().kind)
            .await;
        Arc::new(DesiredObject {
            location: location.map_err(Error::from),
            ..DesiredObject::clone(object)
        })
    }
}
