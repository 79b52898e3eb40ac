//! Puts a preview together from its parts.

use std::collections::HashMap;

use super::server::{Answers, Question};
use super::takeover::Takeover;
use super::{edits, manifest, values};
use crate::check::{CheckedRevision, Revision, Session};
use crate::helm::Record;
use crate::model::{
    Action, Fate, HookToRun, ObjectPreview, ObjectResult, Preview, ReleaseAction, Warning,
};
use crate::object::path::Path;
use crate::object::secrets::SecretValues;
use crate::object::{Declared, Identity, pod_template};
use crate::upgrade::keep::Instructions;
use crate::upgrade::overlap;

pub struct Transition<'a> {
    pub action: ReleaseAction,
    /// `None` for an install.
    pub base: Option<&'a CheckedRevision>,
    /// `None` if the chart and the values stay as they are.
    pub new: Option<&'a Revision>,
    /// A second rendering of `new`, which shows what is random.
    pub again: Option<&'a Revision>,
    /// The objects with drift, each with the outcome of its repair.
    pub found: &'a [ObjectResult],
    pub secrets: &'a SecretValues,
    /// What `--keep-excused` carries.
    pub carried: Option<Instructions>,
    pub helm: HelmOptions,
    pub asks_server: bool,
}

/// Those of Helm's flags that change what becomes of a manifest.
#[derive(Clone, Copy, Default)]
pub struct HelmOptions {
    pub runs_hooks: bool,
    pub takes_ownership: bool,
    pub creates_namespace: bool,
}

impl Transition<'_> {
    pub async fn preview(&self, session: &Session<'_>) -> (Preview, Vec<Warning>) {
        let old = self.base.map(|base| &base.revision);
        let records =
            [old, self.new.or(old)].map(|revision| revision.map(|revision| &revision.record));
        let mut preview = Preview {
            charts: records.map(|record| record.and_then(Record::chart)),
            app_versions: records.map(|record| record.and_then(Record::app_version)),
            fates: self.fates(),
            ..Preview::default()
        };
        let mut answers = Answers::default();
        let objects = self.base.map_or(&[][..], |base| &base.objects);
        if let Some(new) = self.new {
            preview.values = values::changes(old, new, self.secrets);
            let [old_objects, again] =
                [old, self.again].map(|revision| revision.map(|revision| &revision.desired));
            preview.objects = manifest::changes(old_objects, &new.desired, again);
            manifest::mark_kept(&mut preview.objects, objects);
            preview.hooks = self.hook_changes(session, new).await;
            if self.asks_server {
                let question = Question {
                    checked: objects,
                    new: &new.desired,
                    changes: &preview.objects,
                    carried: self.carried.as_ref(),
                    takeover: Takeover {
                        action: self.action,
                        is_server_side: new.desired.is_server_side,
                        takes_any: self.helm.takes_ownership,
                    },
                    creates_namespace: self.helm.creates_namespace,
                };
                answers = question.ask(session).await;
            }
            for object in &mut preview.objects {
                let refusal = answers.refusals.remove(&object.change.id);
                object.refusal = refusal.filter(|_| !self.is_recreated(&object.change.id));
            }
            if self.helm.runs_hooks {
                preview.hooks_to_run = hooks_to_run(&new.record, self.action);
            }
        }
        let declared = self
            .deployed()
            .map(|new| new.desired.by_key())
            .unwrap_or_default();
        for object in objects {
            let new = declared.get(&object.id().key()).map(|new| &new.declared);
            if self.rolls(object, new, &preview, &answers) {
                preview.rollouts.push(object.id().clone());
            }
        }
        (preview, answers.warnings)
    }

    async fn hook_changes(&self, session: &Session<'_>, new: &Revision) -> Vec<ObjectPreview> {
        let hooks = async |revision: Option<&Revision>| Some(revision?.hooks(session).await);
        let mut old = hooks(self.base.map(|base| &base.revision)).await;
        let (new, mut again) = (new.hooks(session).await, hooks(self.again).await);
        // A stored revision cannot be rendered again, so any name that is new may be random.
        let stored = old
            .as_ref()
            .filter(|_| self.action == ReleaseAction::RolledBack);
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

    /// The revision that Helm applies, unless something stops it.
    fn deployed(&self) -> Option<&Revision> {
        self.new
            .filter(|_| !matches!(self.action, ReleaseAction::None | ReleaseAction::Repaired))
    }

    fn is_recreated(&self, id: &Identity) -> bool {
        let mut found = self.found.iter();
        found.any(|object| object.id() == id && object.outcome.action == Some(Action::Recreated))
    }

    fn fates(&self) -> HashMap<(Identity, Path), Fate> {
        let declared = self
            .deployed()
            .map(|new| (new.desired.by_key(), new.desired.is_server_side));
        let mut fates = HashMap::new();
        for object in self.found {
            let writer = match &declared {
                None => edits::Writer::Repair,
                Some((declared, is_server_side)) => match declared.get(&object.id().key()) {
                    None => edits::Writer::HelmDeleting,
                    Some(new) if self.action == ReleaseAction::RolledBack => {
                        edits::Writer::HelmAlone {
                            new: &new.declared,
                            is_server_side: *is_server_side,
                        }
                    }
                    Some(new) => edits::Writer::RepairAndHelm(&new.declared),
                },
            };
            let of_object = edits::fates(object, writer).into_iter();
            fates.extend(of_object.map(|(path, fate)| ((object.id().clone(), path), fate)));
        }
        fates
    }

    /// `new` is the object as Helm applies it, if it does.
    fn rolls(
        &self,
        object: &ObjectResult,
        new: Option<&Declared>,
        preview: &Preview,
        answers: &Answers,
    ) -> bool {
        let (id, Some(comparison)) = (object.id(), object.status.comparison()) else {
            return false;
        };
        let is_dropped = self.deployed().is_some() && new.is_none();
        let strategy = edits::strategy_after(
            &object.desired.declared.body,
            &comparison.live.body,
            new.map(|new| &new.body),
        );
        if is_dropped || !pod_template::rolls(id, &strategy) {
            return false;
        }
        let is_in_template = |path: &Path| path.starts_with(&["spec", "template"]);
        let loses_edit = preview.fates.iter().any(|((edited, path), fate)| {
            edited == id
                && is_in_template(path)
                && matches!(fate, Fate::Reverted | Fate::Overwritten(_))
        });
        let Some((new, revision)) = new.zip(self.deployed()) else {
            return loses_edit;
        };
        let new = with_carried(new, self.carried.as_ref());
        let loses_excused = overlap::overwritten(object, &new, revision.desired.is_server_side)
            .iter()
            .any(|(difference, _)| self.carried.is_none() && is_in_template(&difference.path));
        // Only the server knows whether a value that comes or goes is the default.
        let by_chart = answers
            .templates_differ
            .get(id)
            .copied()
            .unwrap_or_else(|| {
                edits::writes_of_chart(object, &new.body)
                    .iter()
                    .any(|write| is_in_template(&write.path))
            });
        loses_edit || loses_excused || by_chart
    }
}

fn with_carried(new: &Declared, carried: Option<&Instructions>) -> Declared {
    let mut new = new.clone();
    carried.inspect(|instructions| instructions.apply(&mut new.body));
    new
}

/// Helm runs the hooks of one event by weight, and then by name.
/// <https://github.com/helm/helm/blob/v3.19.0/pkg/action/hooks.go>
pub(super) fn hooks_to_run(record: &Record, action: ReleaseAction) -> Vec<HookToRun> {
    let operation = match action {
        ReleaseAction::Installed => "install",
        ReleaseAction::Upgraded => "upgrade",
        ReleaseAction::RolledBack => "rollback",
        _ => return Vec::new(),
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
