//! What hooks and other revisions excuse.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde_json::Value;

use crate::compare::Difference;
use crate::testing::{Fixture, edited, object, summary};
use crate::verdict::{HookRun, Protection};

/// When the second manager of a [`Fixture`] writes.
const SECOND_WRITE: i64 = 1_767_225_601;

fn installed(kind: &str, fields: &str) -> Fixture {
    let mut body = crate::testing::declared(&object(kind, fields));
    body.add_helm_metadata("web", "shop");
    Fixture::installed(&body.body)
}

fn settings() -> Fixture {
    installed("v1/ConfigMap", "data: {a: one, b: one}")
}

/// How the live object differs from a revision that declares it with these `edits`.
fn from_revision(fixture: &Fixture, edits: &str) -> Vec<Difference> {
    let body: Value = edited(&fixture.declared.body, edits);
    fixture
        .comparison()
        .differences_from(&fixture.declared.id, &body)
}

fn hook_run(seconds: RangeInclusive<i64>, container: &str) -> HookRun {
    let pod = object(
        "v1/Pod",
        &format!("spec: {{containers: [{{{container}}}]}}"),
    );
    let script = "{kind: ConfigMap, metadata: {name: script}, data: {run: kubectl label cm web}}";
    HookRun {
        name: "Pod/setup".into(),
        seconds,
        manifests: vec![pod.to_string(), script.into()],
    }
}

#[test]
fn a_persons_label_is_a_hooks_only_if_that_names_the_key_or_the_object() {
    for (container, is_excused) in [
        ("name: web", false),
        ("args: [migrate, web-db, already=yes]", false),
        (
            "command: [sh, -c, 'kubectl label cm --all ready=yes']",
            true,
        ),
        ("env: [{name: TARGET, value: web}]", true),
        ("envFrom: [{configMapRef: {name: script}}]", true),
    ] {
        let fixture = settings().edit("kubectl-label", "/metadata/labels/ready: 'yes'");
        let mut verdict = fixture.verdict();
        let run = hook_run(SECOND_WRITE..=SECOND_WRITE, container);
        verdict.apply_hook_runs(&[run], &fixture.declared.id, &[]);
        assert_eq!(verdict.drift.is_empty(), is_excused, "{container}");
    }
}

#[test]
fn a_write_after_the_revision_is_not_admissions() {
    for (finished, is_excused) in [(SECOND_WRITE, true), (SECOND_WRITE - 1, false)] {
        let mut verdict = settings().edit("helm", "/data/a: two").verdict();
        verdict.rule_out_admission_after(Timestamp::from_second(finished).unwrap());
        assert_eq!(verdict.apply_admission(&[]), is_excused);
    }
}

#[test]
fn a_hook_excuses_what_was_written_while_it_ran() {
    for (writer, edit, start, is_excused) in [
        ("migrator", "/data/a: two", 0, true),
        ("migrator", "/data/a: two", 1, false),
        ("migrator", "/data/a: two", -6, false),
        ("kubectl-patch", "/data/a: two", 0, false),
        ("kubectl-label", "/metadata/labels/ready: 'yes'", 0, true),
        ("kubectl-label", "/metadata/labels/ready: 'yes'", 1, false),
        ("migrator", "/data/a: null", 0, false),
    ] {
        let mut verdict = settings().edit(writer, edit).verdict();
        let seconds = SECOND_WRITE + start..=SECOND_WRITE + start + 5;
        let run = hook_run(seconds, "args: [label, cm/web]");
        verdict.apply_hook_runs(&[run], &settings().declared.id, &[]);
        assert_eq!(
            verdict.drift.is_empty(),
            is_excused,
            "{writer} {edit} {start}"
        );
    }
}

#[test]
fn a_value_that_helm_alone_owns_and_never_declared_is_admissions() {
    for (writer, edit, other_revision, expected) in [
        (
            "helm",
            "/data/a: two",
            "/data/a: zero",
            "changed data.a (admission)",
        ),
        (
            "helm",
            "/data/a: two",
            "/data/a: null",
            "changed data.a (admission)",
        ),
        (
            "helm",
            "/data/a: two",
            "/data/a: two",
            "changed data.a by helm",
        ),
        ("kubectl", "/data/a: two", "{}", "changed data.a by kubectl"),
        ("helm", "/data/a: null", "{}", "removed data.a"),
    ] {
        let fixture = settings().edit(writer, edit);
        let mut verdict = fixture.verdict();
        verdict.apply_admission(&[from_revision(&fixture, other_revision)]);
        assert_eq!(
            summary(&verdict),
            expected,
            "{writer} {edit} {other_revision}"
        );
    }
}

#[test]
fn neither_another_release_nor_string_data_passes_for_admission() {
    let adopted = settings().edit(
        "helm",
        "{/data/a: two, /metadata/annotations/meta.helm.sh~1release-name: db}",
    );
    let applied = installed("v1/Secret", "data: {a: YQ==}")
        .edit("rotator apply", "/stringData/a: b")
        .stored_as("{/stringData: null, /data/a: Yg==}");
    for fixture in [adopted, applied] {
        assert!(
            !fixture.verdict().apply_admission(&[]),
            "{}",
            fixture.summary()
        );
    }
}

#[test]
fn between_two_revisions_only_what_matches_neither_is_a_hand_edit() {
    for (edit, last_deployed, expected) in [
        ("/data/a: old", "/data/a: old", None),
        ("/data/a: null", "/data/a: null", None),
        ("/data/c: old", "/data/c: old", None),
        ("/data/a: two", "/data/b: one", Some(None)),
        ("/data/a: null", "{}", Some(None)),
        ("/data/c: two", "{}", Some(None)),
        (
            "/data/a: two",
            "/data/a: old",
            Some(Some(Protection::Disputed)),
        ),
        (
            "/data/c: two",
            "/data/c: old",
            Some(Some(Protection::Disputed)),
        ),
    ] {
        let fixture = settings().edit("kubectl", edit);
        let mut verdict = fixture.verdict();
        let mut other = settings().edit("kubectl", edit);
        other.declared.body = edited(&fixture.declared.body, last_deployed);
        verdict.keep_hand_edits(&other.verdict());
        let found = verdict.drift.pop().map(|finding| finding.protection);
        assert_eq!(found, expected, "{edit} after {last_deployed}");
    }
}

#[test]
fn a_default_is_no_hand_edit_although_the_failed_revision_declares_another_value() {
    let deployed =
        installed("apps/v1/Deployment", "spec: {}").unowned("/spec/revisionHistoryLimit: 10");
    let mut verdict = installed("apps/v1/Deployment", "spec: {revisionHistoryLimit: 3}")
        .unowned("/spec/revisionHistoryLimit: 10")
        .verdict();
    verdict.keep_hand_edits(&deployed.verdict());
    assert_eq!(summary(&verdict), "");
}
