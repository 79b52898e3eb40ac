//! The chart's `crds/`, which Helm applies in an install and never in an upgrade.

use super::context::Upgrade;
use super::observed::{Crds, Observed};
use super::repairs;
use crate::check::Checker;
use crate::helm::ChartFiles;
use crate::model::{DesiredState, Error, ObjectStatus};
use crate::repair::{DriftSelection, repair_release};

/// Compares them with the cluster's, and warns of each that differs and is not going to be applied.
pub async fn check(upgrade: &mut Upgrade<'_>, observed: &Observed) -> Crds {
    let (session, candidate) = (upgrade.session, &upgrade.candidate);
    let Some(revision) = observed.new_revision().or(observed.old()) else {
        return Crds::default();
    };
    let files = candidate.files().await;
    if !files.is_none_or(ChartFiles::may_have_crds) || candidate.helm.flags.has("--skip-crds") {
        return Crds::default();
    }
    // A release has only the files of the chart itself, and only Helm knows which subcharts are on.
    let has_failed = observed.render_error.is_some();
    let mut found = revision.details.crds();
    if has_failed || files.is_none_or(ChartFiles::may_have_subchart_crds) {
        let values = (!has_failed).then(|| revision.details.values());
        found = match session.cluster.capabilities().await {
            Ok(capabilities) => candidate.helm.crds(values.as_ref(), &capabilities).await,
            Err(error) => Err(error.into()),
        };
    }
    let crds = found.unwrap_or_else(|_| {
        // Helm's message may quote a value, and an upgrade that fails on the same cause shows it.
        if !has_failed {
            upgrade.notes.warn(
                "crds",
                "the chart's crds/ could not be read, and were not compared",
            );
        }
        Vec::new()
    });
    let desired = DesiredState {
        objects: revision.resolve_crds(session, crds).await,
        ..DesiredState::default()
    };
    let objects = Checker::new(session, &desired).check_all().await;
    for crd in &objects {
        let state = match &crd.status {
            ObjectStatus::Unknown(error) if upgrade.options.applies_crds => {
                upgrade
                    .notes
                    .warnings
                    .push(format!("{} cannot be compared: {error}", crd.id()).into());
                continue;
            }
            status if upgrade.options.applies_crds || !status.has_drift() => continue,
            ObjectStatus::Missing => "is not in the cluster",
            _ => "differs from the cluster's",
        };
        let text = format!(
            "{} of the chart's crds/ {state}, and Helm upgrades none of those; --crds applies it",
            crd.id()
        );
        upgrade.notes.warnings.push(text.into());
    }
    Crds { desired, objects }
}

pub fn differ(crds: &Crds) -> bool {
    crds.objects.iter().any(|crd| crd.status.has_drift())
}

pub async fn apply(upgrade: &Upgrade<'_>, crds: &mut Crds) -> Result<(), Error> {
    let checker = Checker::new(upgrade.session, &crds.desired);
    let options = &upgrade.options.repair;
    repair_release(checker, &mut crds.objects, None, options, &|_| {
        Some(DriftSelection::All)
    })
    .await;
    upgrade.session.cluster.invalidate();
    repairs::first_failure(&crds.objects)
}
