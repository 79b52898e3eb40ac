//! A release's result to the report's types.

use serde_json::Value;

use super::convert_preview;
use super::mask::Mask;
use super::time::Time;
use super::types::{
    AdoptedKey, Adoption, Change, Excused, Fate, FieldHold, Goal, Object, ObjectRef, ObjectState,
    Reason, Release,
};
use crate::model::{
    self, Action, Code, Confirmation, ObjectResult, ObjectStatus, Outcome, ReleaseResult, State,
};
use crate::object::text::count;
use crate::object::{Declared, Identity};
use crate::verdict::{Excuse, Finding};

pub struct Converter<'a> {
    pub mask: Mask<'a>,
    pub goal: Goal,
    pub result: &'a ReleaseResult,
}

impl Converter<'_> {
    fn preview(&self) -> Option<&model::Preview> {
        self.result.upgrade.as_ref()?.preview.as_ref()
    }

    fn is_created_again(&self, id: &Identity) -> bool {
        let mut overwritten = self
            .preview()
            .into_iter()
            .flat_map(|preview| &preview.overwritten);
        overwritten.any(|object| object.id == *id)
    }

    pub fn release(&self) -> Release {
        let result = self.result;
        let (revision, upgrade) = (result.revision.clone(), result.upgrade.as_ref());
        let (number, status) = revision
            .as_ref()
            .map(|info| (info.number, info.status.clone()))
            .unzip();
        let revision = revision.unwrap_or_default();
        let mut release = Release {
            name: result.name.clone(),
            namespace: result.namespace.clone(),
            storage_namespace: result.storage_namespace.clone(),
            revision: number,
            chart: revision.chart,
            app_version: revision.app_version,
            updated: revision.deployed_at,
            status,
            state: result.state,
            reason: result
                .reason
                .as_ref()
                .map(|error| self.mask.reason(error, false)),
            action: upgrade.map(|upgrade| upgrade.action),
            causes: upgrade.map(|upgrade| upgrade.causes.clone()),
            objects_checked: result.objects_checked,
            objects: result
                .objects
                .iter()
                .map(|object| self.object(object))
                // An upgrade may have overwritten all that was excused.
                .filter(|object| object.state != ObjectState::Excused || !object.excused.is_empty())
                .collect(),
            adoption: result
                .adoption
                .as_ref()
                .map(|found| adoption(&self.mask, found)),
            values: revision.values,
            end_state: result.end_state,
            is_written: result.is_written,
            ..Release::default()
        };
        if let Some(preview) = self.preview() {
            let (chart_changes, preview) = convert_preview::preview(&self.mask, preview);
            (release.chart_changes, release.preview) = (chart_changes, Some(preview));
        } else {
            let side_effects = result
                .adoption
                .iter()
                .flat_map(|adoption| &adoption.side_effects);
            let changes = upgrade
                .iter()
                .flat_map(|upgrade| &upgrade.chart_changes)
                .chain(side_effects);
            release.chart_changes = changes
                .map(|change| convert_preview::chart_change(&self.mask, change, &[]))
                .collect();
        }
        if !release.is_unsettled() {
            release.reason = unknown_objects(&release).or(release.reason);
        }
        release.objects.sort_by(|a, b| a.id.cmp(&b.id));
        release.chart_changes.sort_by(|a, b| a.id.cmp(&b.id));
        release
    }

    fn object(&self, result: &ObjectResult) -> Object {
        let (id, outcome) = (result.id(), &result.outcome);
        let state = match (&result.status, result.status.state()) {
            (ObjectStatus::Missing, _) => ObjectState::Missing,
            (ObjectStatus::Terminating(_), _) => ObjectState::Terminating,
            (ObjectStatus::Extra(..), _) => ObjectState::Extra,
            (_, State::Unknown) => ObjectState::Unknown,
            (_, State::InSync)
                if matches!(outcome.action, Some(Action::Unheld | Action::Unaccepted)) =>
            {
                ObjectState::InSync
            }
            (_, State::InSync) if outcome.action.is_none() && outcome.is_restarted => {
                ObjectState::InSync
            }
            (_, State::InSync) if outcome.action.is_none() => ObjectState::Excused,
            _ => ObjectState::Modified,
        };
        let excused = |path, excuse: &Excuse| Excused {
            path,
            code: excuse.code,
            reason: excuse.reason.clone(),
            until: excuse.until.map(|until| Time(until.0)),
        };
        Object {
            id: ObjectRef::from(id),
            state,
            action: outcome.action,
            user: result.user.clone(),
            restarted: outcome.is_restarted,
            reason: result
                .error()
                .map(|error| self.mask.reason(&error, id.is_secret())),
            hold: result
                .status
                .hold()
                .map(|reason| self.mask.text_about(id.is_secret(), reason)),
            backup: outcome
                .backup
                .as_ref()
                .map(|path| path.display().to_string()),
            changes: result
                .status
                .comparison()
                .map(|comparison| self.changes(&result.desired.declared, comparison, outcome))
                .unwrap_or_default(),
            excused: match &result.status {
                ObjectStatus::Present(comparison) => comparison
                    .verdict
                    .excused
                    .iter()
                    .filter(|(difference, _)| {
                        outcome
                            .fates
                            .get(&difference.path)
                            .is_none_or(model::Fate::stays)
                    })
                    .map(|(difference, excuse)| excused(Some(difference.path.to_string()), excuse))
                    .collect(),
                ObjectStatus::Excused(excuse, _) if !self.is_created_again(id) => {
                    vec![excused(None, excuse)]
                }
                _ => Vec::new(),
            },
        }
    }

    fn changes(
        &self,
        declared: &Declared,
        comparison: &model::Comparison,
        outcome: &Outcome,
    ) -> Vec<Change> {
        let fate = |finding: &Finding| outcome.fates.get(&finding.difference.path);
        let convert = |model::Change {
                           difference,
                           findings,
                       }: model::Change<'_>| {
            let (sides, finding) = (self.mask.sides(&declared.id, &difference), findings[0]);
            let unmasked = match fate(finding) {
                Some(model::Fate::Overwritten(value)) => value.as_ref(),
                _ => None,
            };
            let after =
                unmasked.and_then(|value| self.mask.value(&declared.id, &difference.path, value));
            Change {
                path: difference.path.to_string(),
                pointer: difference.path.pointer(),
                r#type: sides.r#type,
                desired: sides.old,
                live: sides.new,
                masked: sides.is_masked || after.as_ref() != unmasked,
                by: finding.by.clone(),
                user: finding.user.clone(),
                at: finding.written_at().map(Time),
                confirmed: comparison.confirmation != Confirmation::NotAsked,
                hold: finding.hold().map(|hold| FieldHold {
                    reason: self.mask.text_about(declared.id.is_secret(), &hold.reason),
                    until: hold.until().map(|until| Time(until.0)),
                }),
                decision: if self.preview().is_none()
                    && (self.goal != Goal::InSync || outcome.error.is_some())
                {
                    outcome.decision_on(&finding.difference.path)
                } else {
                    None
                },
                fate: fate(finding).map(|fate| match fate {
                    model::Fate::Reverted => Fate::Reverted,
                    model::Fate::Overwritten(_) | model::Fate::Lost => Fate::Overwritten,
                    model::Fate::Agreed => Fate::Agreed,
                    model::Fate::Kept => Fate::Kept,
                }),
                after,
                is_protected: finding.protection.is_some(),
            }
        };
        let decision = |finding: &Finding| outcome.decision_on(&finding.difference.path);
        let changes = comparison.changes(declared, |a, b| {
            decision(a) == decision(b) && fate(a) == fate(b)
        });
        changes.into_iter().map(convert).collect()
    }
}

/// The search has left out every value that is secret, unless `--show-secrets` was given.
fn adoption(mask: &Mask<'_>, adoption: &model::Adoption) -> Adoption {
    let key = |key: &model::AdoptedKey| AdoptedKey {
        key: key.key.clone(),
        id: ObjectRef::from(&key.field.id),
        path: key.field.path.as_ref().map(ToString::to_string),
    };
    Adoption {
        values: Value::Object(adoption.values.as_object().cloned().unwrap_or_default()),
        keys: adoption.keys.iter().map(key).collect(),
        diff: adoption.diff.as_ref().map(|diff| mask.text(diff)),
    }
}

fn unknown_objects(release: &Release) -> Option<Reason> {
    let mut unknown = release
        .objects
        .iter()
        .filter(|object| object.state == ObjectState::Unknown);
    let (first, more) = (unknown.next()?, unknown.count());
    let others = if more > 0 {
        format!(" and {}", count(more, "more object"))
    } else {
        String::new()
    };
    let why = first.reason.as_ref()?;
    let cause = &why.message;
    Some(Reason {
        message: format!("cannot check {}{others}: {cause}", first.id.title(release)),
        code: Code::UnknownObjects,
        hint: why.hint.clone(),
    })
}
