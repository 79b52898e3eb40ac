//! Puts a preview together from a plan and from the server's answers.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::trials::Answers;
use super::{excused, manifest, removals, values};
use crate::check::{Checker, Revision, Session};
use crate::helm::{HelmFlags, Record};
use crate::model::{
    ChartChange, Error, HookToRun, ManifestChange, ObjectPreview, ObjectResult, Preview, Warning,
};
use crate::object::Identity;
use crate::object::secrets::SecretValues;
use crate::transition::{HelmRequest, Transition};
use crate::upgrade::observed::Observed;
use crate::upgrade::plan::{PlannedAction, UpgradePlan};

pub struct Description<'a> {
    pub observed: &'a Observed,
    pub plan: &'a UpgradePlan,
    /// A repair that is refused may yet keep Helm from running.
    pub runs_helm: bool,
    /// `None` if the chart and the values stay as they are.
    pub new: Option<&'a Revision>,
    /// A second rendering of `new`, which shows what is random.
    pub again: Option<&'a Revision>,
    /// The objects of the revision that a real run has deployed.
    pub deployed: &'a [ObjectResult],
    pub secrets: &'a SecretValues,
    pub flags: &'a HelmFlags,
}

impl Description<'_> {
    pub async fn to_preview(
        &self,
        mut answers: Answers,
        session: &Session<'_>,
    ) -> (Preview, Vec<Warning>) {
        let old = self.observed.old();
        let records =
            [old, self.new.or(old)].map(|revision| revision.map(|revision| &revision.record));
        let mut preview = Preview {
            charts: records.map(|record| record.and_then(Record::chart)),
            app_versions: records.map(|record| record.and_then(Record::app_version)),
            rollouts: self.rollouts(&answers),
            ..Preview::default()
        };
        let Some(new) = self.new else {
            return (preview, answers.warnings);
        };
        preview.values = values::changes(old, new, self.secrets);
        let [old_objects, again] =
            [old, self.again].map(|revision| revision.map(|revision| &revision.desired));
        preview.objects = manifest::changes(old_objects, &new.desired, again);
        preview.hooks = self.hook_changes(session, new).await;
        let hooks = records.iter().flatten().flat_map(|record| record.hooks());
        let tests = hooks
            .filter(|hook| hook.is_test())
            .map(|hook| (&hook.kind, &hook.name));
        let tests: HashSet<_> = tests.collect();
        let ids = preview.hooks.iter().map(|hook| &hook.change.id);
        preview.tests = ids
            .filter(|id| tests.contains(&(&id.kind, &id.name)))
            .cloned()
            .collect();
        manifest::mark_kept(&mut preview.objects, self.observed.objects());
        add_refusals(&mut preview.objects, answers.refusals);
        add_refusals(&mut preview.hooks, answers.refusals_of_hooks);
        if self.runs_helm {
            let transitions = &self.plan.transitions;
            preview.overwritten = transitions
                .iter()
                .filter_map(excused::overwritten)
                .collect();
            let checker = Checker::new(session, &new.desired).for_rendering();
            let by_key = Transition::by_key(transitions);
            for object in &mut preview.objects {
                if let Some(transition) = by_key.get(&object.change.id.key()).copied() {
                    excused::mark_kept_fields(object, transition);
                    removals::correct(object, transition, checker, self.plan.settings).await;
                }
            }
            answers.warnings.extend(self.objects_that_become_hooks());
            if !self.flags.has("--no-hooks") {
                preview.hooks_to_run = hooks_to_run(&new.record, &self.plan.action);
            }
        }
        (preview, answers.warnings)
    }

    async fn hook_changes(&self, session: &Session<'_>, new: &Revision) -> Vec<ObjectPreview> {
        let hooks = async |revision: Option<&Revision>| Some(revision?.hooks(session).await);
        let mut old = hooks(self.observed.old()).await;
        let (new, mut again) = (new.hooks(session).await, hooks(self.again).await);
        // A stored revision cannot be rendered again, so any name that is new may be random.
        let stored = if self.plan.action == PlannedAction::RollBack {
            old.as_ref()
        } else {
            None
        };
        let steady: Option<Vec<_>> = again
            .as_ref()
            .or(stored)
            .map(|other| other.objects.iter().map(|hook| hook.id().clone()).collect());
        for other in old.iter_mut().chain(&mut again) {
            manifest::match_random_names(other, &new, |id| {
                steady.as_ref().is_some_and(|steady| !steady.contains(id))
            });
        }
        let mut changes = manifest::changes(old.as_ref(), &new, again.as_ref());
        changes.retain(|hook| !manifest::has_only_another_random_name(hook));
        changes
    }

    /// The manifest's loss and the hooks' gain look like a move, which Helm does not make.
    fn objects_that_become_hooks(&self) -> Vec<Warning> {
        let transitions = self.plan.transitions.iter();
        let running = transitions
            .clone()
            .filter(|one| matches!(one.request, HelmRequest::RunHook(_)));
        let running: HashSet<_> = running.map(|hook| hook.id.key()).collect();
        let deleted =
            transitions.filter(|one| one.request == HelmRequest::Delete && one.becomes_hook);
        let warn = |Transition { id, .. }: &Transition| {
            let sequel = if !running.contains(&id.key()) {
                "that hook would not run now, so it would be gone"
            } else if self.plan.action == PlannedAction::RollBack {
                "it would be gone unless that hook runs afterwards"
            } else {
                "it would be created again once Helm has ended"
            };
            Warning::from(format!(
                "{id} becomes a hook, and Helm would delete it with the old manifest; {sequel}"
            ))
        };
        deleted.map(warn).collect()
    }

    /// The workloads whose template changes, and those that `--restart` rolls.
    fn rollouts(&self, answers: &Answers) -> Vec<Identity> {
        let transitions = self.plan.transitions.iter();
        let changed = transitions.filter(|transition| self.rolls(transition, answers));
        let objects = self.observed.objects().iter().chain(self.deployed);
        let restarted = objects.filter(|object| object.outcome.is_restarted);
        let ids = changed
            .map(|transition| &transition.id)
            .chain(restarted.map(ObjectResult::id));
        ids.collect::<BTreeSet<_>>().into_iter().cloned().collect()
    }

    fn rolls(&self, transition: &Transition, answers: &Answers) -> bool {
        let is_repaired = || {
            let mut objects = self.observed.objects().iter();
            objects.any(|object| *object.id() == transition.id && object.outcome.is_written)
        };
        let loses_field = transition.fields.iter().any(|field| {
            field.difference.path.starts_with(&["spec", "template"])
                && !field.comes_back()
                && !field.fate.stays()
        });
        // Only the server knows whether a value that comes or goes is the default.
        let by_chart = answers.templates_differ.get(&transition.id);
        transition.may_roll()
            && if self.runs_helm {
                loses_field || by_chart.copied().unwrap_or(transition.chart_changes_pods)
            } else {
                loses_field && is_repaired()
            }
    }
}

/// Helm also writes an object that the chart leaves as it was. One that is refused gets an entry
/// without changes.
fn add_refusals(objects: &mut Vec<ObjectPreview>, mut refusals: BTreeMap<Identity, Error>) {
    for object in objects.iter_mut() {
        object.refusal = refusals.remove(&object.change.id);
    }
    objects.extend(refusals.into_iter().map(|(id, refusal)| ObjectPreview {
        change: ChartChange {
            id,
            change: ManifestChange::Changed(Vec::new()),
        },
        body: None,
        is_kept: false,
        random: Vec::new(),
        kept_fields: Vec::new(),
        refusal: Some(refusal),
    }));
}

/// Helm runs the hooks of one event by weight, and then by name.
/// <https://github.com/helm/helm/blob/v3.19.0/pkg/action/hooks.go>
pub(super) fn hooks_to_run(record: &Record, action: &PlannedAction) -> Vec<HookToRun> {
    let operation = match action {
        PlannedAction::Install => "install",
        PlannedAction::Upgrade | PlannedAction::RepairThenUpgrade => "upgrade",
        PlannedAction::RollBack => "rollback",
        PlannedAction::Repair | PlannedAction::Nothing | PlannedAction::Stop(_) => {
            return Vec::new();
        }
    };
    let mut hooks: Vec<_> = record.hooks().iter().collect();
    hooks.sort_by_key(|hook| (hook.weight, &hook.name));
    let mut runs = Vec::new();
    for event in [format!("pre-{operation}"), format!("post-{operation}")] {
        let of_event = hooks
            .iter()
            .filter(|hook| hook.events.iter().flatten().any(|own| *own == event));
        runs.extend(of_event.map(|hook| {
            HookToRun {
                event: event.clone(),
                kind: hook.kind.clone(),
                name: hook
                    .objects()
                    .pop()
                    .map_or_else(|| hook.name.clone(), |object| object.id.name),
            }
        }));
    }
    runs
}
