//! Metrics in Prometheus' text format, for a textfile collector or a scrape.

use std::collections::BTreeMap;
use std::fmt::Write;

use jiff::Timestamp;

use crate::model::{Code, ReleaseAction, State};
use crate::object::group_of;
use crate::object::text::printable;
use crate::report::view::event::Counters;
use crate::report::view::overview::Overview;
use crate::report::view::types::{Object, Outage, Release, Report};
use crate::report::words::word;

type Labels = Vec<(&'static str, String)>;

/// What the gauges say of one release.
struct Row<'a> {
    release: &'a Release,
    /// Drift that a watch saw earlier, and cannot look at now.
    unverified: &'a [Object],
    is_pending: bool,
    is_unknown: bool,
    drifted_since: Option<Timestamp>,
}

impl<'a> Row<'a> {
    fn new(release: &'a Release) -> Self {
        let code = release.reason.as_ref().map(|why| why.code);
        Self {
            release,
            unverified: &[],
            is_pending: code == Some(Code::ReleasePending),
            is_unknown: release.end_state == State::Unknown,
            drifted_since: None,
        }
    }

    fn objects(&self) -> impl Iterator<Item = &'a Object> {
        self.release.objects.iter().chain(self.unverified)
    }

    fn drifted(&self) -> usize {
        self.objects().filter(|object| object.is_drifted()).count()
    }
}

/// A gauge for each release: its name, its help and its value, if it has one.
type PerRelease = (&'static str, &'static str, fn(&Row<'_>) -> Option<usize>);

const PER_RELEASE: &[PerRelease] = &[
    (
        "release_drifted",
        "Whether drift was found in the release.",
        |row| Some(row.drifted().min(1)),
    ),
    (
        "release_unknown",
        "Whether the release could not be read in full.",
        |row| Some(row.is_unknown.into()),
    ),
    (
        "release_pending",
        "Whether Helm is working on the release.",
        |row| Some(row.is_pending.into()),
    ),
    (
        "release_in_sync",
        "Whether the release was in sync at the end.",
        |row| Some((row.release.end_state == State::InSync).into()),
    ),
    (
        "release_objects_checked",
        "Objects that the release declares.",
        |row| Some(row.release.objects_checked),
    ),
    (
        "release_objects_drifted",
        "Objects that had drifted.",
        |row| Some(row.drifted()),
    ),
    (
        "release_objects_held",
        "Objects with drift that a hold protects.",
        |row| Some(row.objects().filter(|object| object.hold.is_some()).count()),
    ),
    (
        "release_drifted_since_timestamp_seconds",
        "Since when the watch has seen drift in the release.",
        |row| row.drifted_since?.as_second().try_into().ok(),
    ),
];

const OF_OUTAGE: &[(&str, usize)] = &[("release_unknown", 1), ("release_in_sync", 0)];

pub fn render(report: &Report, now: Timestamp) -> String {
    let rows: Vec<_> = report.releases.iter().map(Row::new).collect();
    let mut text = gauges(&rows, &report.outages, report.failed, report.in_sync, now);
    let previewed = report.releases.iter().filter(|release| {
        report.dry_run
            && (release.preview.is_some() || release.action == Some(ReleaseAction::Uninstalled))
    });
    gauge(
        &mut text,
        "release_differs",
        "Whether the release differs from the chart and values that it was compared with.",
        previewed.map(|release| (release_labels(release), release.is_notable().into())),
    );
    text
}

impl Overview {
    /// A release that Helm is working on is neither in sync nor unknown.
    pub fn gauges(&self, now: Timestamp) -> String {
        let releases = self.releases.iter().map(|watched| Row {
            unverified: &watched.unverified,
            is_unknown: watched.release.state == State::Unknown && !watched.is_pending,
            drifted_since: watched.drifted_since,
            ..Row::new(&watched.release)
        });
        let rows: Vec<_> = releases.collect();
        let has_failed =
            !self.is_ready || !self.outages.is_empty() || rows.iter().any(|row| row.is_unknown);
        let mut text = gauges(&rows, &self.outages, has_failed, self.is_in_sync(), now);
        gauge(
            &mut text,
            "rules_broken",
            "Whether a rules file has changed and cannot be used.",
            [(Labels::new(), self.rules_error.is_some().into())],
        );
        text
    }
}

fn gauges(
    rows: &[Row<'_>],
    outages: &[Outage],
    has_failed: bool,
    is_in_sync: bool,
    now: Timestamp,
) -> String {
    let mut text = String::new();
    let has_drift = rows.iter().any(|row| row.drifted() > 0);
    for (name, help, value) in [
        (
            "failed",
            "Whether the run failed, or left something unknown.",
            has_failed.into(),
        ),
        ("drifted", "Whether drift was found.", has_drift.into()),
        (
            "in_sync",
            "Whether everything was in sync at the end.",
            is_in_sync.into(),
        ),
        (
            "last_run_timestamp_seconds",
            "When the run ended.",
            now.as_second().try_into().unwrap_or_default(),
        ),
    ] {
        gauge(&mut text, name, help, [(Labels::new(), value)]);
    }
    for (name, help, value) in PER_RELEASE {
        let sample = |row: &Row<'_>| Some((release_labels(row.release), value(row)?));
        // All the releases of a cluster that cannot be read are one series, without a name.
        let of_outage = |outage: &Outage| {
            let (_, value) = OF_OUTAGE.iter().find(|(own, _)| own == name)?;
            Some((labels(outage.cluster.among_many(), "", ""), *value))
        };
        let samples = outages
            .iter()
            .filter_map(of_outage)
            .chain(rows.iter().filter_map(sample));
        gauge(&mut text, name, help, samples);
    }
    let objects = || {
        rows.iter().flat_map(|row| {
            row.objects()
                .map(|object| (object_labels(row.release, object), object))
        })
    };
    gauge(
        &mut text,
        "object_state",
        "An object that is not plainly in sync.",
        objects().map(|(labels, _)| (labels, 1)),
    );
    gauge(
        &mut text,
        "object_hold_end_timestamp_seconds",
        "When the first of an object's holds ends.",
        objects().filter_map(|(labels, object)| Some((labels, first_end_of_hold(object)?))),
    );
    text
}

/// What a watch has counted since it began.
pub fn render_counters(counters: &Counters) -> String {
    let (mut text, events) = (String::new(), counters.events.iter());
    let events = events.map(|(event, number)| (vec![("event", word(event))], *number));
    metric(
        &mut text,
        "counter",
        "events_total",
        "Events of the watch.",
        events,
    );
    metric(
        &mut text,
        "counter",
        "repairs_total",
        "Objects that the watch has repaired.",
        [(Labels::new(), counters.repairs)],
    );
    text
}

fn first_end_of_hold(object: &Object) -> Option<usize> {
    let ends = object
        .changes
        .iter()
        .filter_map(|change| change.hold.as_ref()?.until);
    ends.min()?.0.as_second().try_into().ok()
}

fn release_labels(release: &Release) -> Labels {
    let name = release.name.as_deref().unwrap_or_default();
    labels(release.named_cluster(), &release.namespace, name)
}

fn labels(cluster: Option<&str>, namespace: &str, release: &str) -> Labels {
    let cluster = cluster.map(|name| ("cluster", name.to_owned()));
    let own = [
        ("namespace", namespace.to_owned()),
        ("release", release.to_owned()),
    ];
    cluster.into_iter().chain(own).collect()
}

fn object_labels(release: &Release, Object { id, state, .. }: &Object) -> Labels {
    let mut labels = release_labels(release);
    labels.extend([
        ("group", group_of(&id.api_version).to_owned()),
        ("kind", id.kind.clone()),
    ]);
    labels.extend([
        ("object_namespace", id.namespace.clone().unwrap_or_default()),
        ("name", id.name.clone()),
        ("state", word(state)),
    ]);
    labels
}

fn gauge(
    text: &mut String,
    name: &str,
    help: &str,
    samples: impl IntoIterator<Item = (Labels, usize)>,
) {
    metric(text, "gauge", name, help, samples);
}

/// A textfile collector rejects a whole file with a duplicate series, so samples
/// with equal labels are merged into their maximum.
fn metric(
    text: &mut String,
    r#type: &str,
    name: &str,
    help: &str,
    samples: impl IntoIterator<Item = (Labels, usize)>,
) {
    let mut series: BTreeMap<String, usize> = BTreeMap::new();
    for (labels, value) in samples {
        let pair = |(label, text): &(&str, String)| {
            format!(
                "{label}=\"{}\"",
                printable(text).replace('\\', r"\\").replace('"', "\\\"")
            )
        };
        let labels = labels.iter().map(pair).collect::<Vec<_>>().join(",");
        let largest = series
            .entry(if labels.is_empty() {
                labels
            } else {
                format!("{{{labels}}}")
            })
            .or_default();
        *largest = value.max(*largest);
    }
    if !series.is_empty() {
        let _ = writeln!(
            text,
            "# HELP helm_drift_{name} {help}\n# TYPE helm_drift_{name} {type}"
        );
    }
    for (labels, value) in series {
        let _ = writeln!(text, "helm_drift_{name}{labels} {value}");
    }
}
