//! Gathers what an upgrade is planned from: checks the release, and has Helm render the chart.
//! It never writes.

use std::collections::{HashMap, HashSet};

use super::context::Upgrade;
use super::lookups::{self, LookedUpDrift};
use super::observed::{Base, Observed, ReleaseState, Rendered};
use super::options::OnDrift;
use super::{chart_diff, crds, first_install, same};
use crate::check::{CheckedRevision, Checker, Detail, Revision, Session};
use crate::compare::Difference;
use crate::helm::{RenderMode, RevisionMeta};
use crate::model::{DesiredState, Error, ObjectResult, ObjectStatus, State};
use crate::object::Identity;
use crate::repair::Repairer;

pub async fn observe(upgrade: &mut Upgrade<'_>) -> Result<Observed, Error> {
    let newest = upgrade.newest().await?;
    let next_revision = newest.as_ref().map_or(1, |newest| newest.number + 1);
    let Some(newest) = newest.filter(|newest| !newest.is_uninstalled()) else {
        let mut observed = Observed::new(ReleaseState::Absent { next_revision });
        if upgrade.options.installs {
            Box::pin(first_install::observe(upgrade, &mut observed)).await?;
            add_surroundings(upgrade, &mut observed).await;
        }
        return Ok(observed);
    };
    upgrade.note_newest(&newest, None);
    if newest.is_pending() {
        return Ok(Observed::new(ReleaseState::Pending(newest)));
    }
    let (release, rendering) = if newest.is_deployed() {
        Box::pin(deployed(upgrade, newest)).await?
    } else {
        let base = Box::pin(failed(upgrade, newest)).await?;
        (
            ReleaseState::Failed(base),
            Some(upgrade.candidate.render().await),
        )
    };
    let mut observed = Observed::new(release);
    if let Some(rendering) = rendering {
        add_rendering(upgrade, &mut observed, rendering).await;
    }
    observed.crds = Box::pin(crds::check(upgrade, &observed)).await;
    Ok(observed)
}

/// Also returns the rendering, if one is needed.
async fn deployed(
    upgrade: &mut Upgrade<'_>,
    newest: RevisionMeta,
) -> Result<(ReleaseState, Option<Result<Revision, Error>>), Error> {
    let (options, candidate) = (upgrade.options, &upgrade.candidate);
    let stored = Revision::load(upgrade.session, &newest, Detail::WithChart).await?;
    let (checked, rendering) = if options.is_forced
        || !candidate.is_proven_by_label(&newest, &stored).await
    {
        let (checked, rendering) = tokio::join!(upgrade.check(stored, &newest), candidate.render());
        (checked?, Some(rendering))
    } else {
        let checked = upgrade.check(stored, &newest).await?;
        let has_drift = checked
            .objects
            .iter()
            .any(|object| object.status.has_drift());
        // Helm must have accepted the chart and the flags before anything is touched.
        if has_drift && options.on_drift == OnDrift::Upgrade {
            (checked, Some(candidate.render().await))
        } else {
            (checked, None)
        }
    };
    upgrade.note_newest(&newest, Some(&checked.revision));
    upgrade
        .note_secrets(&checked.revision, &checked.objects)
        .await;
    Ok((
        ReleaseState::Deployed(Base::new(newest, checked)),
        rendering,
    ))
}

/// Helm starts from the last deployed revision, or if there is none from the failed one.
async fn failed(upgrade: &mut Upgrade<'_>, newest: RevisionMeta) -> Result<Base, Error> {
    let session = upgrade.session;
    let revision = Revision::load(session, &newest, Detail::WithChart).await?;
    let failed = upgrade.check(revision, &newest).await?;
    upgrade.note_newest(&newest, Some(&failed.revision));
    upgrade
        .note_secrets(&failed.revision, &failed.objects)
        .await;
    let last_deployed = session
        .storage
        .last_deployed(&newest.namespace, &newest.release);
    let Some(meta) = last_deployed.await? else {
        return Ok(Base {
            edited: HashSet::new(),
            ..Base::new(newest, failed)
        });
    };
    let mut revision = Revision::load(session, &meta, Detail::WithChart).await?;
    revision
        .desired
        .carried
        .extend(failed.revision.desired.carried.iter().cloned());
    let deployed = upgrade.check(revision, &newest).await?;
    upgrade
        .note_secrets(&deployed.revision, &deployed.objects)
        .await;
    let mut held = held_unless_as_in(&deployed, &failed);
    if held.is_empty() {
        held = held_unless_as_in(&failed, &deployed);
    }
    Ok(Base {
        held,
        edited: edited_in_both(&deployed, &failed),
        failed: failed.revision.desired,
        ..Base::new(newest, deployed)
    })
}

/// The objects that hold a hotfix. One that matches the `other` revision holds none.
fn held_unless_as_in(checked: &CheckedRevision, other: &CheckedRevision) -> Vec<ObjectResult> {
    let in_sync = other
        .objects
        .iter()
        .filter(|object| object.status.state() == State::InSync);
    let in_sync: HashSet<_> = in_sync.map(|object| object.id().key()).collect();
    let held = checked
        .objects
        .iter()
        .filter(|object| object.status.hold().is_some() && !in_sync.contains(&object.id().key()));
    held.cloned().collect()
}

/// The objects with drift that neither revision explains, so that it is not the failed one's doing.
fn edited_in_both(deployed: &CheckedRevision, failed: &CheckedRevision) -> HashSet<Identity> {
    let in_failed: HashMap<_, _> = failed
        .objects
        .iter()
        .map(|object| (object.id().key(), &object.status))
        .collect();
    let is_edited =
        |object: &&ObjectResult| match (&object.status, in_failed.get(&object.id().key())) {
            (ObjectStatus::Missing, Some(ObjectStatus::Missing)) => true,
            (ObjectStatus::Present(one), Some(ObjectStatus::Present(other))) => {
                let shared: HashSet<_> = other.drift().map(Difference::key).collect();
                one.drift()
                    .any(|difference| shared.contains(&difference.key()))
            }
            _ => false,
        };
    let edited = deployed.objects.iter().filter(is_edited);
    edited.map(|object| object.id().clone()).collect()
}

/// Takes in a `rendering` of the chart, and all that follows from it.
pub async fn add_rendering(
    upgrade: &mut Upgrade<'_>,
    observed: &mut Observed,
    rendering: Result<Revision, Error>,
) {
    (observed.rendered, observed.render_error) = (None, None);
    let outcome = async {
        let revision = rendering?;
        upgrade.note_secrets(&revision, &[]).await;
        if let Some(base) = observed.base() {
            observed.looked_up = looked_up_drift(upgrade, base, &revision).await;
        }
        if let ReleaseState::Deployed(base) = &observed.release {
            let may_show_drift = !observed.looked_up.is_empty();
            let (newest, checked) = (&base.newest, &base.checked);
            let same = same::compare(
                &upgrade.candidate,
                newest,
                checked,
                &revision,
                may_show_drift,
            )
            .await?;
            (observed.changed_inputs, observed.random_part) = (same.causes, same.random_part);
        }
        observed.rendered = Some(Rendered::new(revision));
        Ok(())
    };
    observed.render_error = Box::pin(outcome).await.err();
    add_surroundings(upgrade, observed).await;
}

/// Reads what else the new revision would touch.
async fn add_surroundings(upgrade: &mut Upgrade<'_>, observed: &mut Observed) {
    let operation = if observed.base().is_some() {
        "upgrade"
    } else {
        "install"
    };
    observed.driver = upgrade.session.storage.driver;
    let runs_hooks = !upgrade.candidate.helm.flags.has("--no-hooks");
    add_newcomers(upgrade.session, observed, runs_hooks.then_some(operation)).await;
    for secret in observed
        .existing()
        .iter()
        .filter(|object| object.id().is_secret())
    {
        if let Some(live) = secret.status.live() {
            upgrade.notes.secrets.add_secret(&live.body);
        }
    }
    if let (ReleaseState::Deployed(base) | ReleaseState::Failed(base), Some(rendered)) =
        (&mut observed.release, &observed.rendered)
    {
        let CheckedRevision { revision, objects } = &mut base.checked;
        let checker = Checker::new(upgrade.session, &revision.desired);
        let repairer = Repairer::new(checker, objects, &upgrade.options.repair, None);
        repairer
            .guard_claims(objects, &rendered.revision.desired)
            .await;
    }
}

/// Finds the hooks that run in the `operation`, and looks whether the objects that are new to the
/// release exist already.
pub async fn add_newcomers(
    session: &Session<'_>,
    observed: &mut Observed,
    operation: Option<&str>,
) {
    let Some(mut rendered) = observed.rendered.take() else {
        return;
    };
    if let Some(operation) = operation {
        rendered.hooks = rendered.revision.hooks_that_run(session, operation).await;
    }
    let known = observed.old_objects();
    let secrets = rendered.hooks.iter().filter(|hook| hook.id().is_secret());
    let objects = rendered.revision.desired.objects.iter().chain(secrets);
    let newcomers = DesiredState {
        release: rendered.revision.desired.release.clone(),
        objects: objects
            .filter(|object| !known.contains_key(&object.id().key()))
            .cloned()
            .collect(),
        ..DesiredState::default()
    };
    rendered.existing = Checker::new(session, &newcomers)
        .for_rendering()
        .check_all()
        .await;
    rendered
        .existing
        .retain(|object| object.status.live().is_some());
    observed.rendered = Some(rendered);
}

async fn looked_up_drift(
    upgrade: &Upgrade<'_>,
    base: &Base,
    rendered: &Revision,
) -> HashMap<Identity, LookedUpDrift> {
    if base.edited.is_empty()
        || chart_diff::first_difference(&base.checked.revision, rendered).is_none()
    {
        return HashMap::new();
    }
    let scan = upgrade.candidate.scan(rendered).await;
    let seen: Vec<_> = base
        .checked
        .objects
        .iter()
        .filter(|object| base.edited.contains(object.id()) && lookups::may_be_seen(object, &scan))
        .collect();
    let mut without_lookups = None;
    if seen
        .iter()
        .any(|object| object.status.comparison().is_some())
    {
        without_lookups = upgrade
            .candidate
            .render_as(RenderMode::WithoutLookups)
            .await
            .ok();
    }
    let [with, without] = [Some(rendered), without_lookups.as_ref()].map(|revision| {
        revision
            .map(|found| found.desired.by_key())
            .unwrap_or_default()
    });
    let expose = |object: &ObjectResult| {
        let [with, without] = [&with, &without]
            .map(|objects| objects.get(&object.id().key()).map(|found| &found.declared));
        Some((
            object.id().clone(),
            lookups::drift_seen(object, with, without)?,
        ))
    };
    seen.into_iter().filter_map(expose).collect()
}
