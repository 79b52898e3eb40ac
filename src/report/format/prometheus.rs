//! Metrics in Prometheus' text format, for a textfile collector or a scrape.

use std::collections::BTreeMap;
use std::fmt::Write;

use jiff::Timestamp;

use crate::model::State;
use crate::object::group_of;
use crate::object::text::printable;
use crate::report::view::event::Counters;
use crate::report::view::types::{Object, Release, Report};
use crate::report::words::word;

type Labels = Vec<(&'static str, String)>;

/// A gauge for each release: its name, its help and its value.
type PerRelease = (&'static str, &'static str, fn(&Release) -> usize);

const PER_RELEASE: &[PerRelease] = &[
    (
        "release_drifted",
        "Whether drift was found in the release.",
        |release| release.objects.iter().any(Object::is_drifted).into(),
    ),
    (
        "release_unknown",
        "Whether the release could not be read in full.",
        |release| (release.end_state == State::Unknown).into(),
    ),
    (
        "release_in_sync",
        "Whether the release was in sync at the end.",
        |release| (release.end_state == State::InSync).into(),
    ),
    (
        "release_objects_checked",
        "Objects that the release declares.",
        |release| release.objects_checked,
    ),
    (
        "release_objects_drifted",
        "Objects that had drifted.",
        |release| {
            release
                .objects
                .iter()
                .filter(|object| object.is_drifted())
                .count()
        },
    ),
    (
        "release_objects_held",
        "Objects with drift that a hold protects.",
        |release| {
            release
                .objects
                .iter()
                .filter(|object| object.hold.is_some())
                .count()
        },
    ),
];

pub fn render(report: &Report, now: Timestamp) -> String {
    let mut text = String::new();
    let whole = |value: usize| [(Labels::new(), value)];
    gauge(
        &mut text,
        "failed",
        "Whether the run failed, or left something unknown.",
        whole(report.failed.into()),
    );
    gauge(
        &mut text,
        "drifted",
        "Whether drift was found.",
        whole(report.drifted.into()),
    );
    gauge(
        &mut text,
        "in_sync",
        "Whether everything was in sync at the end.",
        whole(report.in_sync.into()),
    );
    gauge(
        &mut text,
        "last_run_timestamp_seconds",
        "When the run ended.",
        whole(now.as_second().try_into().unwrap_or_default()),
    );
    for (name, help, value) in PER_RELEASE {
        gauge(
            &mut text,
            name,
            help,
            report
                .releases
                .iter()
                .map(|release| (release_labels(release), value(release))),
        );
    }
    let drifted = report.releases.iter().filter_map(|release| {
        let since: Timestamp = release.drifted_since.as_ref()?.parse().ok()?;
        Some((release_labels(release), since.as_second().try_into().ok()?))
    });
    gauge(
        &mut text,
        "release_drifted_since_timestamp_seconds",
        "Since when the watch has seen drift in the release.",
        drifted,
    );
    let previewed = report
        .releases
        .iter()
        .filter(|release| report.dry_run && release.preview.is_some());
    gauge(
        &mut text,
        "release_differs",
        "Whether the release differs from the chart and values that it was compared with.",
        previewed.map(|release| (release_labels(release), release.is_notable().into())),
    );
    let objects = report.releases.iter().flat_map(|release| {
        release
            .objects
            .iter()
            .map(move |object| (object_labels(release, object), 1))
    });
    gauge(
        &mut text,
        "object_state",
        "An object that is not plainly in sync.",
        objects,
    );
    let ends = report.releases.iter().flat_map(|release| {
        let objects = release.objects.iter();
        objects.filter_map(move |object| {
            Some((object_labels(release, object), first_end_of_hold(object)?))
        })
    });
    gauge(
        &mut text,
        "object_hold_end_timestamp_seconds",
        "When the first of an object's holds ends.",
        ends,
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
        .filter_map(|change| change.hold.as_ref()?.until.as_ref());
    let first = ends
        .filter_map(|until| until.parse::<Timestamp>().ok())
        .min()?;
    first.as_second().try_into().ok()
}

fn release_labels(release: &Release) -> Labels {
    let cluster = release
        .named_cluster()
        .map(|name| ("cluster", name.to_owned()));
    let own = [
        ("namespace", release.namespace.clone()),
        ("release", release.name.clone().unwrap_or_default()),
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
