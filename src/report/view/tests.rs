//! No value of a Secret passes from the model into a report.

use serde_json::json;

use super::collector::Collector;
use crate::model::{Code, Error, ObjectResult, Outcome, ReleaseResult, UpgradeResult, Warning};
use crate::object::base64;
use crate::testing::{Fixture, object};

const PASSWORD: &str = "correct&horse~battery";
const KEY_FILE: &str = "first-line-of-the-key\nsecond-line-of-the-key\n";

/// A release with these objects, one of whose Secrets holds [`PASSWORD`] and [`KEY_FILE`].
fn release(objects: &[ObjectResult]) -> ReleaseResult {
    let mut release = ReleaseResult::default();
    release.set_objects(objects);
    let data = json!({"password": base64::encode(PASSWORD.as_bytes()), "key": base64::encode(KEY_FILE.as_bytes())});
    release.secrets.add_secret(&json!({"data": data}));
    release
}

/// Everything that any format could print.
fn shown(release: &ReleaseResult, shows_secrets: bool) -> String {
    let mut collector = Collector::new(shows_secrets);
    collector.add(release);
    json!([collector.releases, collector.failure, collector.warnings()]).to_string()
}

#[track_caller]
fn assert_hides(release: &ReleaseResult, text: &str) {
    assert!(shown(release, true).contains(text), "nothing to hide");
    let masked = shown(release, false);
    assert!(!masked.contains(text), "{masked}");
}

fn config_map(edits: &serde_json::Value) -> ObjectResult {
    Fixture::installed(&object("v1/ConfigMap", "data: {a: plain}"))
        .edit("kubectl", &edits.to_string())
        .result()
}

#[test]
fn both_sides_of_a_secrets_change_are_hidden() {
    let secret = Fixture::installed(&object("v1/Secret", "data: {a: b2xk}"))
        .edit("kubectl", "/data/a: bmV3")
        .result();
    let release = release(&[secret]);
    assert_hides(&release, "b2xk");
    assert_hides(&release, "bmV3");
}

#[test]
fn a_copy_in_another_object_is_hidden_in_any_form() {
    let encoded = base64::encode(PASSWORD.as_bytes());
    let indented = format!("key: |\n    {}", KEY_FILE.replace('\n', "\n    "));
    for (copy, part) in [
        (format!("postgres://shop:{PASSWORD}@db"), PASSWORD),
        (r"correct\u0026horse~battery".to_owned(), "horse~battery"),
        ("correct%26horse~battery".to_owned(), "horse~battery"),
        (encoded.clone(), encoded.as_str()),
        (indented, "second-line-of-the-key"),
    ] {
        let release = release(&[config_map(&json!({"/data/a": copy}))]);
        assert_hides(&release, part);
        assert!(shown(&release, false).contains("plain"));
    }
}

#[test]
fn the_parts_of_a_value_that_was_not_quoted_are_hidden() {
    for secret in [
        json!({"data": {"key.json": {"user": "svc", "key": PASSWORD}}}),
        json!({"data": {"list": [[PASSWORD]]}}),
        json!({"data": {"braces": {PASSWORD: null}}}),
        json!({"stringData": PASSWORD}),
        json!({"data": [PASSWORD]}),
    ] {
        let mut secret = crate::testing::declared(&object("v1/Secret", &secret.to_string()));
        secret.encode_string_data();
        let mut release = ReleaseResult::default();
        release.secrets.add_secret(&secret.body);
        let refusal = format!("expected string, got map[string]interface {{}}{{\"{PASSWORD}\"}}");
        release.reason = Some(Error::new(Code::Refused, refusal));
        assert_hides(&release, PASSWORD);
    }
}

#[test]
fn a_holds_reason_is_scrubbed() {
    let reason = format!("rotated to {PASSWORD}");
    let edits = json!({"/data/a": "x", "/metadata/annotations": {"helm-drift/hold": reason}});
    let release = release(&[config_map(&edits)]);
    assert_hides(&release, PASSWORD);
    assert!(shown(&release, false).contains("rotated to"));
}

#[test]
fn every_message_is_scrubbed() {
    let error = |code| Error::new(code, format!("invalid value {PASSWORD}"));
    let refused = ObjectResult {
        outcome: Outcome::blocked(error(Code::Refused)),
        ..config_map(&json!({"/data/a": "x"}))
    };
    let releases = [
        release(&[refused]),
        ReleaseResult {
            reason: Some(error(Code::ServerError)),
            ..release(&[])
        },
        ReleaseResult {
            warnings: vec![Warning::new("webhook", PASSWORD)],
            ..release(&[])
        },
        ReleaseResult {
            upgrade: Some(UpgradeResult {
                failure: Some(error(Code::HelmFailed)),
                ..UpgradeResult::default()
            }),
            ..release(&[])
        },
    ];
    for release in &releases {
        assert_hides(release, PASSWORD);
    }
}

/// A Deployment with this container, after these edits of it.
fn edited_container(container: &str, edits: &serde_json::Value) -> ReleaseResult {
    let body =
        format!("spec: {{template: {{spec: {{containers: [{{name: web, {container}}}]}}}}}}");
    let edits = edits.as_object().into_iter().flatten();
    let edits: serde_json::Value = edits
        .map(|(field, value)| {
            (
                format!("/spec/template/spec/containers/0/{field}"),
                value.clone(),
            )
        })
        .collect();
    let result = Fixture::installed(&object("apps/v1/Deployment", &body))
        .edit("kubectl", &edits.to_string())
        .result();
    let mut release = release(std::slice::from_ref(&result));
    for body in [
        &result.desired.declared.body,
        &result.status.live().unwrap().body,
    ] {
        release.secrets.add_object(result.id(), body);
    }
    release
}

#[test]
fn a_short_credential_is_known_by_its_flag_or_by_the_reference_that_it_replaces() {
    let mut release = edited_container(
        "args: [--token, ab1], env: [{name: DB, valueFrom: {secretKeyRef: {name: db, key: a}}}]",
        &json!({"args/1": "ab2", "env/0": {"name": "DB", "value": "ab3"}}),
    );
    release.reason = Some(Error::new(Code::Refused, "Invalid value: \"ab3\""));
    for credential in ["ab1", "ab2", "ab3"] {
        assert_hides(&release, credential);
    }
}

#[test]
fn what_surrounds_a_credential_stays_readable() {
    let release = edited_container(
        "image: 'postgres:16', env: [{name: URL, value: 'db://shop:postgres@host'}]",
        &json!({"image": "postgres:17", "env/0/value": "db://shop:other@host"}),
    );
    let masked = shown(&release, false);
    for text in [
        "postgres:17",
        "db://shop:***@host",
        "db://shop:***(changed)@host",
    ] {
        assert!(masked.contains(text), "{text} in {masked}");
    }
}

#[test]
fn helms_error_is_kept_as_it_was_but_for_a_secrets_values() {
    let mut release = release(&[]);
    release.secrets.add_plain("4815");
    let error = Error {
        helm_exit_code: Some(1),
        ..Error::new(Code::HelmFailed, "UPGRADE FAILED: got 4815\n  in 148150")
    };
    let mut collector = Collector::default();
    collector.fail_about(&release, &error.context("cannot render").with_hint("wait"));
    let expected = "Error: UPGRADE FAILED: got ***\n  in 148150";
    assert_eq!(collector.helm_error.unwrap(), expected);
    assert!(collector.failure.unwrap().message.contains("got ***"));
}
