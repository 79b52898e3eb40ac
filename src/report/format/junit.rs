//! JUnit XML: a test suite per release, with test cases for the release and its reported objects.

use std::fmt::Write;

use super::cards::{self, Card};
use super::gist;
use super::values::{self, Sides};
use crate::model::{Action, State};
use crate::object::text::one_line;
use crate::report::view::types::{Object, ObjectState, Release, Report};
use crate::report::words::{WHOLE_OBJECT, markup, word};

struct TestCase {
    name: String,
    /// `failure`, `error` or `skipped`, and its message.
    outcome: Option<(&'static str, String)>,
    details: String,
}

pub fn render(report: &Report) -> String {
    let mut suites: Vec<_> = report
        .releases
        .iter()
        .map(|release| (release.title(), cases(report, release)))
        .collect();
    let error = |name: &str, message: &str| {
        vec![TestCase {
            name: name.to_owned(),
            outcome: Some(("error", message.to_owned())),
            details: String::new(),
        }]
    };
    for outage in &report.outages {
        suites.push((
            outage.cluster.title(),
            error("release", &outage.reason.to_string()),
        ));
    }
    if report.failed {
        suites.push(("helm-drift".into(), error("run", &report.msg())));
    }
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    let _ = writeln!(
        xml,
        "<testsuites name=\"helm-drift\"{}>",
        totals(
            &suites
                .iter()
                .flat_map(|(_, cases)| cases)
                .collect::<Vec<_>>()
        )
    );
    for (suite, cases) in &suites {
        let suite = markup(suite);
        let all: Vec<_> = cases.iter().collect();
        let _ = writeln!(
            xml,
            "  <testsuite name=\"{suite}\"{} skipped=\"{}\">",
            totals(&all),
            count_of(&all, "skipped")
        );
        for TestCase {
            name,
            outcome,
            details,
        } in cases
        {
            let body = match outcome {
                Some((tag, message)) => format!(
                    "<{tag} message=\"{}\">{}</{tag}>",
                    markup(&one_line(message)),
                    markup(details)
                ),
                None if details.is_empty() => String::new(),
                None => format!("<system-out>{}</system-out>", markup(details)),
            };
            let _ = writeln!(
                xml,
                "    <testcase classname=\"{suite}\" name=\"{}\">{body}</testcase>",
                markup(name)
            );
        }
        xml.push_str("  </testsuite>\n");
    }
    xml + "</testsuites>\n"
}

fn count_of(cases: &[&TestCase], wanted: &str) -> usize {
    cases
        .iter()
        .filter(|case| case.outcome.as_ref().is_some_and(|(tag, _)| *tag == wanted))
        .count()
}

/// Jenkins' schema allows `skipped` on a suite, but not on the root element.
fn totals(cases: &[&TestCase]) -> String {
    format!(
        " tests=\"{}\" failures=\"{}\" errors=\"{}\"",
        cases.len(),
        count_of(cases, "failure"),
        count_of(cases, "error")
    )
}

fn cases(report: &Report, release: &Release) -> Vec<TestCase> {
    let objects = release.objects.iter();
    let mut objects: Vec<_> = objects
        .map(|object| object_case(report, release, object))
        .collect();
    if release.preview.is_some() {
        let cards = cards::of_chart(report, release).into_iter();
        objects.extend(cards.map(|card| chart_case(report, card)));
    }
    let is_told = |wanted: &str| {
        objects
            .iter()
            .any(|case| case.outcome.as_ref().is_some_and(|(tag, _)| *tag == wanted))
    };
    let reason = || {
        release
            .reason
            .as_ref()
            .map_or_else(|| report.msg(), ToString::to_string)
    };
    let outcome = match release.end_state {
        State::Unknown => Some(("error", reason())),
        State::InSync if !(report.dry_run && release.is_written) => None,
        _ => Some(("failure", reason())),
    };
    // Omit the release's own case if an object's case already has that outcome, so that one problem
    // counts once.
    let whole = TestCase {
        name: "release".into(),
        outcome,
        details: String::new(),
    };
    let is_needed = whole.outcome.as_ref().is_none_or(|(tag, _)| !is_told(tag));
    let facts = gist::facts(release)
        .into_iter()
        .map(|(label, details)| TestCase {
            name: label.into(),
            outcome: None,
            details,
        });
    is_needed
        .then_some(whole)
        .into_iter()
        .chain(objects)
        .chain(facts)
        .collect()
}

fn chart_case(report: &Report, mut card: Card) -> TestCase {
    let lines: Vec<_> = card.take_lines().iter().map(ToString::to_string).collect();
    let message = [&[card.status][..], &card.remarks].concat().join("; ");
    TestCase {
        name: format!("{} in the chart", card.title),
        outcome: report.dry_run.then_some(("failure", message)),
        details: lines.join("\n"),
    }
}

fn object_case(report: &Report, release: &Release, object: &Object) -> TestCase {
    let mut details = String::new();
    for change in &object.changes {
        let _ = writeln!(
            details,
            "{}: {}",
            change.path,
            values::authorship(change, None, report.dry_run)
        );
        for line in Sides::of_drift(&object.id, change).fitted().into_lines() {
            let _ = writeln!(details, "{} {}", line.sign, line.text);
        }
    }
    for excused in &object.excused {
        let _ = writeln!(
            details,
            "{}: excused ({}), {}",
            excused.path.as_deref().unwrap_or(WHOLE_OBJECT),
            word(excused.code),
            excused.reason
        );
    }
    let reason = object
        .reason
        .as_ref()
        .map(ToString::to_string)
        .or_else(|| object.hold.clone());
    let message = values::status(object, report.dry_run)
        + &reason
            .map(|reason| format!(": {reason}"))
            .unwrap_or_default();
    let tag = match (object.state, object.action) {
        (ObjectState::Unknown, _) | (_, Some(Action::Failed)) => Some("error"),
        (ObjectState::Excused, _) => Some("skipped"),
        _ if release.end_state == State::InSync || (object.is_repaired() && !report.dry_run) => {
            None
        }
        _ => Some("failure"),
    };
    TestCase {
        name: object.id.title(release),
        outcome: tag.map(|tag| (tag, message)),
        details,
    }
}
