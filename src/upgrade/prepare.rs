//! The writes without which Helm would render the wrong thing, or nothing. After them, the
//! release is observed again.

use std::collections::HashMap;
use std::sync::Arc;

use super::context::Upgrade;
use super::lookups::LookedUpDrift;
use super::observed::{Base, Observed};
use super::unrestored::Unrestored;
use super::{crds, lookups, observe, plan, records, repairs};
use crate::check::{Checker, Revision};
use crate::helm;
use crate::model::{Error, ObjectResult, ObjectStatus};
use crate::object::{Declared, Identity, plain_text};
use crate::repair::{DriftSelection, Select};

pub async fn prepare(upgrade: &mut Upgrade<'_>, observed: &mut Observed) -> Result<(), Error> {
    let (options, helm) = (upgrade.options, upgrade.candidate.helm);
    finish_earlier_run(upgrade, observed).await?;
    let applies_crds = options.applies_crds && crds::differ(&observed.crds);
    let mut needed = HashMap::new();
    if let Some(error) = &observed.render_error {
        if let Some(base) = observed.base() {
            needed = needed_to_render(upgrade, base, error).await;
        }
        if needed.is_empty() && !(applies_crds && helm::is_missing_crd(error)) {
            return Err(with_hint_for_lost_crd(error.clone(), observed));
        }
    }
    let has_work = applies_crds || !needed.is_empty() || !observed.looked_up.is_empty();
    if !has_work || plan::forbids_writing(observed, options, helm) {
        return Ok(());
    }
    if applies_crds {
        crds::apply(upgrade, &mut observed.crds).await?;
    }
    if applies_crds || !needed.is_empty() {
        repair_and_check(upgrade, observed, &|object| {
            needed.get(object.id()).cloned()
        })
        .await?;
        if !options.is_dry_run() {
            render_again(upgrade, observed).await?;
        } else if observed.render_error.is_some() {
            let text = "the chart was not compared: Helm cannot render it while an object that it needs is missing";
            upgrade.notes.warn("render", text);
        }
    }
    if !observed.looked_up.is_empty() {
        let looked_up = std::mem::take(&mut observed.looked_up);
        let select = |object: &ObjectResult| Some(looked_up.get(object.id())?.selection.clone());
        repair_and_check(upgrade, observed, &select).await?;
        if options.is_dry_run() {
            foresee_rendering(observed, looked_up);
            let text = "the chart looks up objects that have drifted, so it may render otherwise once they are repaired";
            upgrade.notes.warn("render", text);
        } else {
            render_again(upgrade, observed).await?;
        }
    }
    Ok(())
}

/// A dry run repairs nothing, so the rendering still has the edits that the chart has looked up.
/// This takes out those that a real run would have reverted by now.
fn foresee_rendering(observed: &mut Observed, mut looked_up: HashMap<Identity, LookedUpDrift>) {
    let Some(mut rendered) = observed.rendered.take() else {
        return;
    };
    let repaired = observed
        .objects()
        .iter()
        .filter(|object| object.outcome.error.is_none());
    let repaired: HashMap<_, _> = repaired
        .filter_map(|object| Some((object.id().key(), (object, looked_up.remove(object.id())?))))
        .collect();
    for new in &mut rendered.revision.desired.objects {
        if let Some((object, drift)) = repaired.get(&new.id().key()) {
            let body = lookups::as_once_repaired(&new.declared, object, &drift.selection);
            Arc::make_mut(new).declared.body = body;
        }
    }
    (observed.rendered, observed.looked_up) = (Some(rendered), looked_up);
}

/// Does what a run that was cut off had left to do after Helm.
async fn finish_earlier_run(
    upgrade: &mut Upgrade<'_>,
    observed: &mut Observed,
) -> Result<(), Error> {
    let Some(base) = observed.base() else {
        return Ok(());
    };
    let unrestored = Unrestored::find(upgrade, base);
    if unrestored.is_none() && !base.is_carrying_unfinished {
        return Ok(());
    }
    upgrade.done.has_written_records = true;
    if upgrade.options.is_dry_run() {
        let text = "an upgrade that keeps values was cut off, and would be finished first";
        upgrade.notes.warn("carried", text);
        return Ok(());
    }
    let (session, release) = (upgrade.session, &upgrade.candidate.helm.release);
    let finishing = async {
        let mut warnings = Vec::new();
        if let Some(unrestored) = unrestored {
            warnings = unrestored.restore(session).await?;
            Unrestored::remove(upgrade);
        }
        let first = base.checked.revision.record.version;
        records::finish_carrying(session, release, first, &[]).await?;
        Ok::<_, Error>(warnings)
    };
    let warnings = finishing
        .await
        .map_err(|error| error.context("an upgrade that was cut off cannot be finished"))?;
    let text = "an upgrade that keeps values was cut off, and is now finished";
    upgrade.notes.warnings.extend(warnings);
    upgrade.notes.warn("carried", text);
    upgrade.session.cluster.invalidate();
    *observed = Box::pin(observe::observe(upgrade)).await?;
    Ok(())
}

async fn render_again(upgrade: &mut Upgrade<'_>, observed: &mut Observed) -> Result<(), Error> {
    let rendering = upgrade.candidate.render().await;
    Box::pin(observe::add_rendering(upgrade, observed, rendering)).await;
    observed.render_error.clone().map_or(Ok(()), Err)
}

/// Helm cannot render an object whose CRD was deleted, and a template may insist on what it looks up.
async fn needed_to_render(
    upgrade: &Upgrade<'_>,
    base: &Base,
    error: &Error,
) -> HashMap<Identity, DriftSelection> {
    let objects = base.checked.objects.iter();
    if helm::is_missing_crd(error) {
        let lost_crds = objects.filter(|object| {
            object.id().is_crd() && matches!(object.status, ObjectStatus::Missing)
        });
        lost_crds
            .map(|object| (object.id().clone(), DriftSelection::All))
            .collect()
    } else if helm::is_template_failure(error) && !base.edited.is_empty() {
        let scan = upgrade.candidate.scan(&base.checked.revision).await;
        let seen = objects.filter(|object| {
            base.edited.contains(object.id()) && lookups::may_be_seen(object, &scan)
        });
        seen.filter_map(|object| Some((object.id().clone(), lookups::what_is_gone(object)?)))
            .collect()
    } else {
        HashMap::new()
    }
}

/// Says how to get a kind that Helm misses, if a `crds/` folder defines it.
fn with_hint_for_lost_crd(error: Error, observed: &Observed) -> Error {
    let is_missed = |crd: &Declared| {
        let kind = plain_text(&crd.body["spec"]["names"]["kind"]);
        let mut versions = crd.served_api_versions().into_iter();
        versions.any(|api_version| helm::names_missing_kind(&error, &kind, &api_version))
    };
    let has_missed = |deployed: &Revision| deployed.details.crds().iter().flatten().any(is_missed);
    if observed.old().is_some_and(has_missed) {
        error.with_hint("Helm never upgrades the chart's crds/; --crds applies them, and `helm-drift fix --crds` puts back those of the deployed chart")
    } else if observed
        .crds
        .objects
        .iter()
        .any(|crd| is_missed(&crd.desired.declared))
    {
        error.with_hint("Helm never upgrades the chart's crds/; --crds applies them")
    } else {
        error
    }
}

/// Repairs the selected drift, and checks those objects anew for the steps that follow.
async fn repair_and_check(
    upgrade: &Upgrade<'_>,
    observed: &mut Observed,
    select: Select<'_>,
) -> Result<(), Error> {
    let Some(base) = observed.base_mut() else {
        return Ok(());
    };
    repairs::repair_some(upgrade, base, select).await?;
    if !upgrade.options.is_dry_run() {
        let checker = Checker::new(upgrade.session, &base.checked.revision.desired);
        for object in base
            .checked
            .objects
            .iter_mut()
            .filter(|object| object.outcome.is_written)
        {
            object.status = checker.check(&object.desired).await;
        }
    }
    Ok(())
}
