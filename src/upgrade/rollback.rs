//! What `helm rollback` would do. It changes nothing.

use std::sync::Arc;

use super::context::note_secrets;
use super::observed::{Base, Observed, ReleaseState, Rendered};
use super::plan::{self, UpgradePlan};
use super::preview::{self, Description};
use super::result::RunOutcome;
use super::{observe, result};
use crate::check::{self, CheckedRevision, Checker, Detail, Revision, Session};
use crate::compare::Difference;
use crate::helm::{HelmFlags, RevisionMeta};
use crate::model::{Cause, Code, Error, Fate, ObjectResult, ObjectStatus, Preview, ReleaseResult};
use crate::object::manager::Role;
use crate::transition::Transition;

/// As for Helm, revision 0 is the one before the newest.
pub async fn preview_rollback(
    session: &Session<'_>,
    name: &str,
    number: u64,
    flags: &HelmFlags,
) -> Result<ReleaseResult, Error> {
    session.cluster.expect_manifest();
    let mut notes = ReleaseResult::default();
    let mut observed = observe(session, name, number, &mut notes).await?;
    let operation = (!flags.has("--no-hooks")).then_some("rollback");
    observe::add_newcomers(session, &mut observed, operation).await;
    let mut plan = plan::plan_rollback(&observed, flags);
    let answers = preview::try_plan(session, &observed, &plan, flags, false).await;
    let description = Description {
        observed: &observed,
        plan: &plan,
        runs_helm: true,
        new: observed.new_revision(),
        again: None,
        deployed: &[],
        secrets: &notes.secrets,
        flags,
    };
    let (mut preview, warnings) = description.to_preview(answers, session).await;
    preview.rollback_to = observed.new_revision().map(|target| target.record.version);
    notes.warnings.extend(
        warnings
            .into_iter()
            .chain(plan.warnings_of(&plan.transitions, true)),
    );
    for Transition { id, .. } in plan::losses(&observed, &plan.transitions)
        .into_iter()
        .filter(|one| one.id.is_secret())
    {
        let text = format!("{id} would lose a value that no revision holds, and Helm saves none");
        notes.warnings.push(text.into());
    }
    plan.causes = causes(&observed, &plan, &preview);
    if plan.causes.is_empty() {
        preview.hooks_to_run.clear();
    }
    let done = RunOutcome {
        makes_revision: !plan.causes.is_empty(),
        preview: Some(preview),
        ..RunOutcome::default()
    };
    Ok(result::build(
        notes,
        Some(&observed),
        Some(&plan),
        done,
        None,
    ))
}

/// Helm starts from the newest revision, whatever its status.
async fn observe(
    session: &Session<'_>,
    name: &str,
    number: u64,
    notes: &mut ReleaseResult,
) -> Result<Observed, Error> {
    let (newest, target) = find(session, name, number).await?;
    let load = |meta| Revision::load(session, meta, Detail::WithChart);
    let (revision, mut target) = futures_util::try_join!(load(&newest), load(&target))?;
    let mut objects = Checker::new(session, &revision.desired).check_all().await;
    check::describe_revision(notes, &newest, Some(&revision.record));
    note_secrets(notes, session, &revision, &objects).await;
    as_helm_applies(&mut target);
    note_secrets(notes, session, &target, &[]).await;
    let release = if newest.is_deployed() {
        ReleaseState::Deployed
    } else {
        note_last_deployed(session, &newest, notes).await?;
        drop_what_matches(&mut objects, &target);
        let text = format!(
            "the rollback starts from revision {}, which has the status {}, so what that did not get to write is listed like a hand edit",
            newest.number, newest.status
        );
        notes.warnings.push(text.into());
        ReleaseState::Failed
    };
    let base = Base::new(newest, CheckedRevision { revision, objects });
    Ok(Observed {
        rendered: Some(Rendered::new(target)),
        ..Observed::new(release(base))
    })
}

/// Helm applies the stored manifest as it is, with any values that were carried into it.
fn as_helm_applies(target: &mut Revision) {
    target.desired.objects.retain(|object| !object.is_hook());
    if target.record.applied_manifest.is_none() {
        return;
    }
    let mut bodies = plan::as_helm_reads(target);
    for object in &mut target.desired.objects {
        if let Some(body) = bodies.remove(object.id()) {
            let declared = &mut Arc::make_mut(object).declared;
            declared.body = body;
            declared.encode_string_data();
        }
    }
}

/// After a failed revision, the cluster may hold the Secrets of the last deployed one.
async fn note_last_deployed(
    session: &Session<'_>,
    newest: &RevisionMeta,
    result: &mut ReleaseResult,
) -> Result<(), Error> {
    let storage = &session.storage;
    if let Some(meta) = storage
        .last_deployed(&newest.namespace, &newest.release)
        .await?
    {
        let mut deployed = Revision::load(session, &meta, Detail::ManifestOnly).await?;
        // Its objects are not checked, so this is what has their live values read.
        deployed.desired.other_secrets = deployed.desired.secrets().cloned().collect();
        deployed.note_in(result, session, &[]).await;
    }
    Ok(())
}

/// Where the cluster differs from a failed revision and is as the `target` wants it, the rollback
/// has nothing to do. That is worth listing only if a person made it so.
fn drop_what_matches(objects: &mut [ObjectResult], target: &Revision) {
    let declared = target.desired.by_key();
    for object in objects {
        let id = object.desired.id();
        match (&mut object.status, declared.get(&id.key())) {
            (ObjectStatus::Missing, None) => object.status = ObjectStatus::InSync,
            (ObjectStatus::Present(comparison), Some(wanted)) => {
                let to_write = comparison.differences_from(id, &wanted.declared.body);
                let Some(comparison) = Arc::get_mut(comparison) else {
                    continue;
                };
                comparison.verdict.drift.retain(|finding| {
                    let found = &finding.difference;
                    let mut writes = to_write.iter().flat_map(Difference::with_inner);
                    finding.role == Some(Role::Person)
                        || writes.any(|write| write.overlaps(found) && !is_default_in(write, found))
                });
            }
            _ => {}
        }
    }
}

/// A field that no manifest has, within a value that Helm wrote, is one of the server's defaults.
fn is_default_in(inner: &Difference, outer: &Difference) -> bool {
    inner.is_addition() && inner.path.0.len() > outer.path.0.len()
}

/// The newest revision, and the one to go back to.
async fn find(
    session: &Session<'_>,
    name: &str,
    number: u64,
) -> Result<(RevisionMeta, RevisionMeta), Error> {
    let namespace = session.cluster.namespace();
    let newest = session.storage.newest_to_load(namespace, name).await?;
    let newest = newest.ok_or_else(|| {
        Error::new(
            Code::NoRelease,
            format!("no release \"{name}\" in the namespace {namespace}"),
        )
    })?;
    let number = if number == 0 {
        newest.number.saturating_sub(1)
    } else {
        number
    };
    let target = session
        .storage
        .numbered(namespace, name, number)
        .await?
        .ok_or_else(|| {
            Error::new(
                Code::NoRelease,
                format!("the release \"{name}\" has no revision {number}"),
            )
            .with_hint("`helm history` shows those that are stored")
        })?;
    Ok((newest, target))
}

fn causes(observed: &Observed, plan: &UpgradePlan, preview: &Preview) -> Vec<Cause> {
    let has_other_values = !preview.values.is_empty();
    let has_other_manifest = preview
        .objects
        .iter()
        .chain(&preview.hooks)
        .any(|object| !object.change.is_empty());
    let undoes_something = plan.transitions.iter().any(|transition| {
        let is_absent = transition
            .found
            .as_ref()
            .is_some_and(|found| found.status.is_absent());
        let mut fields = transition.fields.iter().filter(|field| !field.comes_back());
        (is_absent && transition.new.is_some()) || fields.any(|field| field.fate != Fate::Kept)
    });
    let causes = [
        (
            preview.charts[0] != preview.charts[1] || (has_other_manifest && !has_other_values),
            Cause::Chart,
        ),
        (has_other_values, Cause::Values),
        (undoes_something, Cause::Drift),
        (
            matches!(observed.release, ReleaseState::Failed(_)),
            Cause::Failed,
        ),
    ];
    causes
        .into_iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, cause)| cause)
        .collect()
}
