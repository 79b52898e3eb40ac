//! Whether Helm would install what is installed. When that cannot be shown, it would not.
//!
//! A rendering may differ from the stored revision although nothing changed: by chance, by the
//! time, or because it is the next revision. The first two show in further renderings. The last is
//! recorded after each deployment, as a fingerprint on the revision's record.

use std::io::Write;
use std::time::{Duration, Instant};

use super::rendering::{Differences, Rendering, fingerprint};
use crate::check::{CheckedRevision, Revision, Session};
use crate::helm::digest::DigestLabel;
use crate::helm::{Record, RenderMode, RevisionMeta};
use crate::model::{Cause, Code, Error};
use crate::upgrade::candidate::Candidate;
use crate::upgrade::chart_diff;

const ANNOTATION: &str = "helm-drift/next-rendering";
/// They are 26 hours apart, so one of them has another date and hour than any local zone.
const TIME_ZONES: [&str; 2] = ["Etc/GMT+12", "Etc/GMT-14"];

#[derive(Default)]
pub struct Sameness {
    /// Empty if chart and values are the same.
    pub causes: Vec<Cause>,
    /// Something that renders otherwise than it is stored, although they are.
    pub random_part: Option<String>,
}

/// What is known of the chart's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChartMatch {
    SameDigest,
    /// The revision stores every file of the chart, and they are the same.
    SameFiles,
    Different,
    Unknown,
}

/// What one rendering shows.
#[derive(Clone, Copy, Debug)]
pub struct RenderingFacts {
    /// The user's values, and any `--labels`.
    pub same_values: bool,
    /// `Chart.yaml`.
    pub same_metadata: bool,
    pub same_apply_method: bool,
    /// Set if the objects or the hooks differ.
    pub differing: Option<Differing>,
}

#[derive(Clone, Copy, Debug)]
pub struct Differing {
    pub chart: ChartMatch,
    pub may_read_cluster: bool,
    /// The chart may have looked up drift that is still there.
    pub may_show_drift: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Conclusion {
    Differs(Vec<Cause>),
    Same,
    /// The same only if further renderings explain each difference.
    SameIfExplained,
}

pub fn conclude(evidence: RenderingFacts) -> Conclusion {
    let chart = evidence.differing.map(|differing| differing.chart);
    let is_other_chart = !evidence.same_metadata
        || chart == Some(ChartMatch::Different)
        || (chart == Some(ChartMatch::Unknown) && evidence.same_values);
    let causes = [
        (is_other_chart, Cause::Chart),
        (!evidence.same_values, Cause::Values),
        (!evidence.same_apply_method, Cause::ApplyMethod),
    ];
    let causes: Vec<_> = causes
        .into_iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, cause)| cause)
        .collect();
    match evidence.differing {
        _ if !causes.is_empty() => Conclusion::Differs(causes),
        // While drift shows, nothing more can be told. The release is not in sync in any case.
        None
        | Some(
            Differing {
                chart: ChartMatch::SameDigest,
                may_read_cluster: false,
                ..
            }
            | Differing {
                may_show_drift: true,
                ..
            },
        ) => Conclusion::Same,
        Some(_) => Conclusion::SameIfExplained,
    }
}

pub async fn compare(
    candidate: &Candidate<'_>,
    meta: &RevisionMeta,
    checked: &CheckedRevision,
    rendered: &Revision,
    may_show_drift: bool,
) -> Result<Sameness, Error> {
    let stored = &checked.revision;
    let random_part = chart_diff::first_difference(stored, rendered);
    let mut evidence = RenderingFacts {
        same_values: stored.details.values() == rendered.details.values()
            && candidate.has_labels_of(meta),
        same_metadata: stored.details.has_same_metadata(&rendered.details),
        same_apply_method: stored.desired.is_server_side == rendered.desired.is_server_side,
        differing: None,
    };
    if random_part.is_some() {
        let (chart, scan) = (
            chart_match(candidate, meta, stored, rendered).await,
            candidate.scan(rendered).await,
        );
        evidence.differing = Some(Differing {
            chart,
            may_read_cluster: scan.may_read_cluster(),
            may_show_drift,
        });
    }
    let causes = match conclude(evidence) {
        Conclusion::Differs(causes) => causes,
        Conclusion::SameIfExplained
            if !is_explained(candidate, meta, checked, rendered).await? =>
        {
            vec![Cause::Chart]
        }
        Conclusion::Same | Conclusion::SameIfExplained => Vec::new(),
    };
    let is_by_chance = causes.is_empty() && !may_show_drift;
    Ok(Sameness {
        random_part: if is_by_chance { random_part } else { None },
        causes,
    })
}

async fn chart_match(
    candidate: &Candidate<'_>,
    meta: &RevisionMeta,
    stored: &Revision,
    rendered: &Revision,
) -> ChartMatch {
    let Some((files, label)) = candidate.files().await.zip(candidate.label().await) else {
        return ChartMatch::Unknown;
    };
    let installed = DigestLabel::of(meta);
    if let Some(installed) = installed
        .as_ref()
        .filter(|installed| installed.chart == label.chart)
    {
        // `--reuse-values` keeps the defaults of an older chart.
        let has_same_defaults = (label.inputs.is_some() && installed == label)
            || stored.details.has_same_defaults(&rendered.details);
        return if has_same_defaults {
            ChartMatch::SameDigest
        } else {
            ChartMatch::Unknown
        };
    }
    let is_all_stored = !files.has_subcharts()
        && !stored.record.has_subchart_objects()
        && !candidate.has_post_renderer();
    match (
        stored.details.has_same_files(&rendered.details),
        is_all_stored,
        installed,
    ) {
        (true, true, _) => ChartMatch::SameFiles,
        (true, false, None) => ChartMatch::Unknown,
        // That flag makes the old values the new defaults, so the files differ in any case.
        (false, _, None) if candidate.helm.flags.has("--reuse-values") => ChartMatch::Unknown,
        _ => ChartMatch::Different,
    }
}

async fn is_explained(
    candidate: &Candidate<'_>,
    meta: &RevisionMeta,
    checked: &CheckedRevision,
    rendered: &Revision,
) -> Result<bool, Error> {
    let stored = &checked.revision;
    let mut before = Rendering::of(&stored.record);
    let next = Rendering::of(&rendered.record);
    for object in checked.objects.iter().filter(|object| object.is_notable()) {
        before.adopt_excused(&next, object);
    }
    let recorded = stored.annotations.get(ANNOTATION);
    let is_as_recorded = |differences: &Differences| {
        differences.is_empty() || recorded == Some(&fingerprint(differences))
    };
    let mut differences = before.differences_to(&next);
    drop_volatile(candidate, &next, &mut differences, is_as_recorded).await?;
    if recorded.is_some() || differences.is_empty() {
        return Ok(is_as_recorded(&differences));
    }
    // Nothing was recorded, so rendering the chart as a first install must show what the revision
    // number does. For a later revision that could also hide a lookup.
    if meta.number > 1 && candidate.scan(rendered).await.names_cluster {
        return Ok(false);
    }
    let Some(first) = render_as_first_install(candidate, rendered).await else {
        return Ok(false);
    };
    let (unlike_stored, unlike_next) = (before.differences_to(&first), next.differences_to(&first));
    Ok(differences.keys().all(|place| {
        if meta.number == 1 {
            !unlike_stored.contains_key(place)
        } else {
            unlike_next.contains_key(place)
        }
    }))
}

/// Takes out the places in which further renderings differ from `next`, until `is_enough`.
async fn drop_volatile(
    candidate: &Candidate<'_>,
    next: &Rendering,
    differences: &mut Differences,
    is_enough: impl Fn(&Differences) -> bool,
) -> Result<(), Error> {
    let began = Instant::now();
    // The last is a second later than `next`, for times that no zone changes.
    for (zone, delay) in TIME_ZONES
        .into_iter()
        .zip([Duration::ZERO, Duration::from_secs(1)])
    {
        if is_enough(differences) {
            break;
        }
        tokio::time::sleep(delay.saturating_sub(began.elapsed())).await;
        let volatile = next.differences_to(&render(candidate, RenderMode::InTimeZone(zone)).await?);
        differences.retain(|place, _| !volatile.contains_key(place));
    }
    Ok(())
}

async fn render(candidate: &Candidate<'_>, mode: RenderMode<'_>) -> Result<Rendering, Error> {
    let record = Record::from_json(&candidate.helm.render(mode).await?);
    Ok(Rendering::of(&record.map_err(|error| Error {
        code: Code::HelmFailed,
        ..error
    })?))
}

/// An install reuses no values, so it is given those of the upgrade.
async fn render_as_first_install(
    candidate: &Candidate<'_>,
    upgrade: &Revision,
) -> Option<Rendering> {
    let mut values = tempfile::NamedTempFile::new().ok()?;
    values
        .write_all(upgrade.details.values().to_string().as_bytes())
        .ok()?;
    render(candidate, RenderMode::FirstInstall(values.path()))
        .await
        .ok()
}

/// Records how the next rendering differs from the revision that was just `deployed`. `earlier` are
/// the revision that it replaced and the rendering that foretold it, and is empty for an install.
pub async fn record(
    session: &Session<'_>,
    candidate: &Candidate<'_>,
    meta: &RevisionMeta,
    deployed: &Revision,
    earlier: &[&Revision],
) -> Result<(), Error> {
    if !candidate.scan(deployed).await.may_read_cluster() {
        return Ok(());
    }
    let (mut stored, next) = (
        Rendering::of(&deployed.record),
        render(candidate, RenderMode::Upgrade).await?,
    );
    // A chart may render its custom resources only once its own CRDs are served. Those are not
    // recorded as expected, so that the next run deploys them.
    if deployed
        .desired
        .objects
        .iter()
        .any(|object| object.id().is_crd())
    {
        stored.add_missing_objects(&next);
    }
    let mut differences = stored.differences_to(&next);
    // A place that this deployment left as it was does not depend on the revision. If it differs
    // now, the cluster changed while Helm ran, and the next run must see that.
    if !earlier.is_empty() && !differences.is_empty() {
        let changed: Differences = earlier
            .iter()
            .flat_map(|revision| Rendering::of(&revision.record).differences_to(&stored))
            .collect();
        differences.retain(|place, _| changed.contains_key(place));
    }
    drop_volatile(candidate, &next, &mut differences, Differences::is_empty).await?;
    session
        .storage
        .annotate(meta, ANNOTATION, &fingerprint(&differences))
        .await
}
