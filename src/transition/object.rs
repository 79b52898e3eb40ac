//! The transition of one object, from its two declarations, its check and Helm's flags.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::fate::{Carrying, EditedField, FieldStatus, InChart, Keeping};
use super::overlaps::Overlaps;
use super::positions::{Versions, is_undone};
use super::request::{ApplyMethod, HelmRequest};
use crate::compare::{Additions, Difference, compare};
use crate::model::{Comparison, DesiredObject, Fate, ObjectResult, ObjectStatus};
use crate::object::live::LiveObject;
use crate::object::manager::{ManagerRoles, Role};
use crate::object::ownership::Ownership;
use crate::object::path::Path;
use crate::object::{Declared, Identity, ObjectKey, pod_template};
use crate::patch::carry::{Carried, carry};
use crate::patch::revert;
use crate::verdict::Excuse;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub method: ApplyMethod,
    pub keeping: Keeping,
    /// A repair reverts the drift that Helm leaves.
    pub repairs: bool,
    pub prunes_secrets: bool,
}

impl Settings {
    pub fn keeps_holds(self) -> bool {
        self.keeping
            .keeps_holds(self.method == ApplyMethod::Replace)
    }
}

/// What the next revision makes of an object.
#[derive(Clone, Copy)]
pub enum NextDeclaration<'a> {
    /// The manifest has it. `old` and `new` are as Helm reads them: a Secret has its `stringData`.
    /// For an object that Helm adopts, `old` is `new`.
    Manifest {
        object: &'a Arc<DesiredObject>,
        old: &'a Value,
        new: &'a Value,
    },
    /// A hook that runs makes it anew.
    Hook(&'a Arc<DesiredObject>),
    /// Only the old manifest has it.
    Dropped,
    /// Helm does not run, or passes over it.
    Untouched,
}

#[derive(Clone, Debug)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "each answers a question of its own"
)]
pub struct Transition {
    pub id: Identity,
    /// The live object against its old declaration, or against the new one if it has no old.
    pub found: Option<ObjectResult>,
    pub new: Option<Arc<DesiredObject>>,
    pub request: HelmRequest,
    pub fields: Vec<EditedField>,
    /// The object as Helm and the repairs leave it, if it is live now and stays.
    pub after: Option<Value>,
    /// Some drift outlasts Helm. If none does, the object is spared a repair to the old chart, and
    /// so its pods a second rollout.
    pub needs_repair_first: bool,
    /// The fields at which Helm fails unless it has `--force-conflicts`.
    pub conflicts: Vec<Path>,
    /// Its absence is accepted, so Helm is given a manifest without it.
    pub stays_absent: bool,
    /// Helm cannot be given its live values. Those that are not left out are put back once Helm has run.
    pub is_restored_afterwards: bool,
    /// It leaves the manifest for the hooks. Helm deletes it even if that hook has just made it anew.
    pub becomes_hook: bool,
    /// The chart's own changes reach the pod template, whatever has drifted.
    pub chart_changes_pods: bool,
}

impl Transition {
    /// For an object that neither the cluster nor the old manifest has.
    pub fn of_new(object: &Arc<DesiredObject>, request: HelmRequest) -> Self {
        Self {
            id: object.id().clone(),
            found: None,
            new: Some(Arc::clone(object)),
            request,
            fields: Vec::new(),
            after: None,
            needs_repair_first: false,
            conflicts: Vec::new(),
            stays_absent: false,
            is_restored_afterwards: false,
            becomes_hook: false,
            chart_changes_pods: false,
        }
    }

    /// `failed` is the object as a revision declares it that has failed since the old one.
    pub fn of(
        found: &ObjectResult,
        target: NextDeclaration<'_>,
        failed: Option<&Declared>,
        settings: Settings,
    ) -> Self {
        let live = found.status.live().map(|live| &live.body);
        let is_absent = found.status.is_absent();
        let stays_absent = stays_absent(found, target, settings.keeping);
        let (new, request) = match target {
            NextDeclaration::Manifest { object, .. } if stays_absent => {
                (Some(object), HelmRequest::None)
            }
            NextDeclaration::Manifest { object, new, .. } if is_absent => {
                (Some(object), HelmRequest::to_create(settings.method, new))
            }
            NextDeclaration::Manifest { object, old, new } => {
                let bodies = [old, new, live.unwrap_or(old)];
                (
                    Some(object),
                    HelmRequest::to_update(settings.method, object.id(), bodies),
                )
            }
            NextDeclaration::Hook(hook) => {
                (Some(hook), HelmRequest::RunHook(hook.declared.body.clone()))
            }
            NextDeclaration::Dropped => (None, HelmRequest::to_drop(live)),
            NextDeclaration::Untouched => (None, HelmRequest::None),
        };
        let mut transition = Self {
            id: new.map_or(found.id(), |new| new.id()).clone(),
            found: Some(found.clone()),
            new: new.cloned(),
            request,
            fields: EditedField::all_of(found),
            after: None,
            needs_repair_first: settings.repairs
                && matches!(
                    (&found.status, target),
                    (ObjectStatus::Missing, NextDeclaration::Untouched)
                ),
            conflicts: Vec::new(),
            stays_absent,
            // Helm 3 gives hooks to no post-renderer.
            is_restored_afterwards: matches!(target, NextDeclaration::Hook(_)),
            becomes_hook: false,
            chart_changes_pods: false,
        };
        if let Some(comparison) = found.status.comparison() {
            if let Some(failed) = failed {
                transition.mark_writes_of(failed, comparison);
            }
            transition.follow_fields(&found.desired.declared, comparison, target, settings);
        }
        transition
    }

    /// The transitions whose objects were looked for in the cluster.
    pub fn by_key(transitions: &[Self]) -> HashMap<ObjectKey<'_>, &Self> {
        let found = transitions.iter().filter(|one| one.found.is_some());
        found.map(|one| (one.id.key(), one)).collect()
    }

    pub fn live(&self) -> Option<&LiveObject> {
        self.found.as_ref()?.status.live()
    }

    /// Marks the fields that are live as the `failed` revision declares them.
    fn mark_writes_of(&mut self, failed: &Declared, comparison: &Comparison) {
        let from_failed = comparison.differences_from(&self.id, &failed.body);
        let overlaps = Overlaps::new(&from_failed);
        let fields = self.fields.iter();
        let marks: Vec<_> = fields
            .map(|field| overlaps.of(&field.difference).is_empty())
            .collect();
        for (field, is_as_declared) in self.fields.iter_mut().zip(marks) {
            field.is_from_failed_revision = is_as_declared;
        }
    }

    /// Works out the fate of each field, and what must be carried to keep those that are to be kept.
    fn follow_fields(
        &mut self,
        old: &Declared,
        comparison: &Comparison,
        target: NextDeclaration<'_>,
        settings: Settings,
    ) {
        // A hook is made anew, without the annotation that has its holds.
        let keeps_holds = settings.keeps_holds() && !matches!(target, NextDeclaration::Hook(_));
        let (live, root) = (&comparison.live.body, comparison.root_type(&old.id));
        let mut writes = Vec::new();
        match target {
            NextDeclaration::Manifest { object, .. } | NextDeclaration::Hook(object) => {
                self.place_fields_in_chart(old, &object.declared, comparison);
                let is_wanted = |field: &EditedField| {
                    field.is_to_be_kept(settings.keeping)
                        && (keeps_holds || field.status != FieldStatus::Held)
                };
                let sent;
                (sent, writes) = self.carry_fields(
                    &object.declared,
                    comparison,
                    target,
                    settings.method,
                    is_wanted,
                );
                self.after = Some(revert(
                    &sent,
                    live,
                    root,
                    &writes.iter().collect::<Vec<_>>(),
                    &[],
                ));
            }
            NextDeclaration::Dropped if self.request == HelmRequest::Delete => {
                for field in &mut self.fields {
                    (field.in_chart, field.is_sent) = (InChart::Gone, true);
                }
            }
            NextDeclaration::Dropped | NextDeclaration::Untouched => {
                self.after = Some(live.clone());
            }
        }
        for field in &mut self.fields {
            // Once the chart has dropped a field, only what a person wrote there is drift.
            let stays_drift = field.in_chart == InChart::Unchanged
                || field.status == FieldStatus::Drifted(Some(Role::Person));
            let is_secrets_key = old.id.is_secret()
                && field.difference.path.starts_with(&["data"])
                && (field.difference.desired.is_none() || field.in_chart != InChart::Unchanged);
            let is_repaired = settings.repairs
                && field.is_drift()
                && self.request != HelmRequest::Keep
                && stays_drift
                && (!is_secrets_key || settings.prunes_secrets);
            // A merge patch has only what the chart changes, so `--overwrite-excused` needs a repair.
            let is_overwritten_afterwards = matches!(self.request, HelmRequest::MergePatch(_))
                && settings.keeping == Keeping::OnlyUndeclared
                && field.lasting_excuse().is_some()
                && field.in_chart == InChart::Unchanged
                && !field.is_to_be_kept(settings.keeping);
            field.fate = field.decide(settings.keeping, is_repaired || is_overwritten_afterwards);
        }
        self.needs_repair_first = settings.repairs
            && self.request != HelmRequest::Keep
            && self.fields.iter().any(EditedField::is_left_to_repair);
        if self.needs_repair_first {
            self.after = self
                .after
                .as_ref()
                .and_then(|after| self.with_reverted(after, EditedField::is_left_to_repair));
        }
        self.chart_changes_pods = changes_pods(old, comparison, &writes);
        if let (NextDeclaration::Manifest { old, new, .. }, ApplyMethod::ClientSide) =
            (target, settings.method)
        {
            self.mark_deleted_by_rollback([old, new], &comparison.live);
        }
    }

    /// Going back, Helm deletes all of a map that only the new manifest has.
    fn mark_deleted_by_rollback(&mut self, [old, new]: [&Value; 2], live: &LiveObject) {
        let is_in_doubt = |field: &EditedField| field.difference.is_addition() && !field.is_drift();
        if old == new || !self.fields.iter().any(is_in_doubt) {
            return;
        }
        let back =
            HelmRequest::to_update(ApplyMethod::ClientSide, &self.id, [new, old, &live.body]);
        let owners = owners_of(live);
        for field in self.fields.iter_mut().filter(|field| is_in_doubt(field)) {
            field.is_deleted_by_rollback = back.writes(&self.id, &field.difference, &owners);
        }
    }

    fn place_fields_in_chart(&mut self, old: &Declared, new: &Declared, comparison: &Comparison) {
        if self.fields.is_empty() {
            return;
        }
        let from_new = comparison.differences_from(&old.id, &new.body);
        let bodies = [&old.body, &new.body, &comparison.live.body];
        let versions = Versions::new(bodies, comparison.root_type(&old.id));
        let overlaps = Overlaps::new(&from_new);
        let places: Vec<_> = self
            .fields
            .iter()
            .map(|field| field.place_in_chart(&versions, &overlaps.of(&field.difference)))
            .collect();
        for (field, place) in self.fields.iter_mut().zip(places) {
            field.in_chart = place;
        }
        versions.keep_pairs_together(&mut self.fields);
    }

    /// Carries each field that `is_wanted` and that Helm would write. Returns the object that Helm
    /// then has, and the differences from it that Helm ends.
    fn carry_fields(
        &mut self,
        new: &Declared,
        comparison: &Comparison,
        target: NextDeclaration<'_>,
        method: ApplyMethod,
        is_wanted: impl Fn(&EditedField) -> bool,
    ) -> (Value, Vec<Difference>) {
        let (id, live) = (&self.id.clone(), &comparison.live);
        let owners = owners_of(live);
        let is_patched =
            matches!(target, NextDeclaration::Manifest { .. }) && method != ApplyMethod::Replace;
        let mut sent = new.body.clone();
        // One carried item makes a merge patch replace its whole list, so that more must be carried.
        // And a field that is left out may be written all the same, if only Helm owns it.
        loop {
            let mut writes = comparison.differences_from(id, &sent);
            writes.retain(|difference| self.request.writes(id, difference, &owners));
            let overlaps = Overlaps::new(&writes);
            let written: Vec<_> = self
                .fields
                .iter()
                .map(|field| {
                    let is_overlapped = !overlaps.of(&field.difference).is_empty();
                    is_undone(field, is_overlapped, [&sent, &live.body], &writes)
                })
                .collect();
            let mut carries_more = false;
            for (field, is_written) in self.fields.iter_mut().zip(written) {
                field.is_sent = is_written;
                if !is_written || field.in_chart == InChart::Gone || !is_wanted(field) {
                    continue;
                }
                let carrying = match field.carrying {
                    None if is_patched && field.can_be_left_out(id) => Carrying::LeftOut,
                    _ => Carrying::ByValue,
                };
                carries_more |= field.carrying.replace(carrying) != Some(carrying);
            }
            if !carries_more {
                let conflicts = writes
                    .iter()
                    .filter(|write| self.request.conflicts(live, id, write, &owners));
                self.conflicts = conflicts.map(|write| write.path.clone()).collect();
                return (sent, writes);
            }
            let rendered = match target {
                NextDeclaration::Manifest { new, .. } => new,
                _ => &new.body,
            };
            let body = carry(
                id,
                rendered,
                &live.body,
                &self.carried(EditedField::is_carried),
            );
            let mut carried = Declared::new(id.clone(), body);
            if let NextDeclaration::Manifest { old, .. } = target {
                let old = carry(id, old, &live.body, &self.carried(EditedField::is_left_out));
                self.request =
                    HelmRequest::to_update(method, id, [&old, &carried.body, &live.body]);
            }
            carried.encode_string_data();
            sent = carried.body;
        }
    }

    /// For an object that is deleted so that Helm creates it anew. Leaving a field out, or alone,
    /// keeps nothing then.
    pub fn carry_into_new_object(&mut self) {
        for field in &mut self.fields {
            let is_accepted = field.lasting_excuse().is_some_and(Excuse::is_from_rule)
                && field.fate == Fate::Kept
                && field.in_chart != InChart::Gone;
            if field.is_carried() || is_accepted {
                field.carrying = Some(Carrying::ByValue);
            }
        }
    }

    /// The `object` with those fields reverted that are `selected` and have that fate.
    pub fn with_reverted(
        &self,
        object: &Value,
        selected: impl Fn(&EditedField) -> bool,
    ) -> Option<Value> {
        let found = self.found.as_ref()?;
        let declared = &self.new.as_ref().unwrap_or(&found.desired).declared;
        let fields = self
            .fields
            .iter()
            .filter(|field| selected(field) && field.fate == Fate::Reverted);
        let fingerprints: HashSet<_> = fields.map(|field| field.difference.fingerprint()).collect();
        let root = found.status.comparison()?.root_type(found.id());
        let remaining = compare(&declared.body, object, root, Additions::All);
        let reverted = remaining
            .iter()
            .filter(|difference| fingerprints.contains(&difference.fingerprint()));
        Some(revert(
            &declared.body,
            object,
            root,
            &reverted.collect::<Vec<_>>(),
            &[],
        ))
    }

    /// Whether some of its live values are gone while Helm runs, and exist only in this process.
    pub fn has_values_to_restore(&self) -> bool {
        let is_given = |field: &EditedField| field.carrying == Some(Carrying::ByValue);
        self.is_restored_afterwards && self.fields.iter().any(is_given)
    }

    fn carried(&self, selected: impl Fn(&EditedField) -> bool) -> Vec<Carried> {
        let fields = self.fields.iter().filter(|field| selected(field));
        fields.map(EditedField::to_carried).collect()
    }

    /// Returns the test for whether a path lies within one of the `selected` fields.
    pub fn within(&self, selected: fn(&EditedField) -> bool) -> impl Fn(&Path) -> bool + use<> {
        let fields = self.fields.iter().filter(|field| selected(field));
        let places: Vec<_> = fields
            .map(|field| field.difference.path.without_positions())
            .collect();
        move |path| {
            let place = path.without_positions();
            places.iter().any(|field| place.0.starts_with(&field.0))
        }
    }

    /// Whether the object has held drift. A held field does not count if the new manifest agrees with it.
    pub fn is_against_hold(&self) -> bool {
        let mut held = self
            .fields
            .iter()
            .filter(|field| field.status == FieldStatus::Held);
        self.found
            .as_ref()
            .is_some_and(|found| found.status.whole_hold().is_some())
            || held.any(|field| field.fate != Fate::Agreed)
    }

    /// Whether it is a workload that replaces its pods if its template changes.
    pub fn may_roll(&self) -> bool {
        self.after
            .as_ref()
            .is_some_and(|after| pod_template::rolls(&self.id, after))
    }

    /// Whether a Secret loses a value that its `stored` declaration lacks.
    pub fn loses_secret_value(&self, stored: &Value) -> bool {
        let (Some(live), true) = (
            self.live(),
            self.id.is_secret() && self.request != HelmRequest::None,
        ) else {
            return false;
        };
        let after = self.after.as_ref().unwrap_or(&Value::Null);
        let mut data = live.body["data"].as_object().into_iter().flatten();
        data.any(|(key, value)| {
            after["data"][key] != *value && stored["data"][key] != *value && value != ""
        })
    }
}

pub(super) fn owners_of(live: &LiveObject) -> Ownership<'_> {
    let roles = ManagerRoles {
        release: None,
        people: &[],
    };
    Ownership::new(live, roles)
}

/// Whether somebody has accepted that the object is gone, and the chart does not call for it anew.
/// Another label, such as the chart's version, does not.
fn stays_absent(found: &ObjectResult, target: NextDeclaration<'_>, keeping: Keeping) -> bool {
    let (ObjectStatus::Excused(excuse, None), NextDeclaration::Manifest { object, .. }) =
        (&found.status, target)
    else {
        return false;
    };
    let [old, new] = [&found.desired, object].map(|object| {
        let members = object.declared.body.as_object().into_iter().flatten();
        members.filter(|(key, _)| *key != "metadata")
    });
    excuse.is_from_rule()
        && !found.desired.is_hook()
        && (keeping == Keeping::Always || (keeping == Keeping::UnlessChartChanges && old.eq(new)))
}

/// Leaves out the `writes` that the old manifest would make too: those end drift, or a default that
/// the server fills in again.
fn changes_pods(old: &Declared, comparison: &Comparison, writes: &[Difference]) -> bool {
    let in_template = writes
        .iter()
        .filter(|write| write.path.starts_with(&["spec", "template"]));
    let in_template: Vec<_> = in_template.map(Difference::key).collect();
    if in_template.is_empty() {
        return false;
    }
    let from_old = comparison.differences_from(&old.id, &old.body);
    let from_old: HashSet<_> = from_old.iter().map(Difference::key).collect();
    in_template.iter().any(|write| !from_old.contains(write))
}
