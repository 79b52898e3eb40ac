//! Whole checks against a scripted server: what is asked, and what each answer makes of the verdict.

use http::Method;
use serde_json::{Value, json};

use super::{AlsoChecked, Checked, MAX_ATTEMPTS, Policy, Selection, Session, check_release};
use crate::client::scripted::{Answer, Received, ScriptedServer};
use crate::helm::Driver;
use crate::live::Cluster;
use crate::model::{Code, ObjectStatus, Progress, State};
use crate::object::base64;
use crate::testing::{Fixture, declared, object, summary};

/// The fixture's second write, which is the first edit, is one second after this.
const INSTALLED_AT: &str = "2026-01-01T00:00:00Z";

fn settings(mode: &str) -> Value {
    object("v1/ConfigMap", &format!("data: {{mode: {mode}}}"))
}

/// The `object` as Helm installs it for the release `web`.
fn installed(object: &Value) -> Fixture {
    let mut declared = declared(object);
    declared.set_default_namespace(true, "default");
    declared.add_helm_metadata("web", "default");
    Fixture::installed(&declared.body)
}

fn edited() -> Fixture {
    installed(&settings("safe")).edit("kubectl", "/data/mode: debug")
}

fn record(number: u64, status: &str, objects: &[Value]) -> Value {
    let documents: Vec<_> = objects.iter().map(Value::to_string).collect();
    let release = json!({"name": "web", "version": number, "manifest": documents.join("\n---\n")});
    let payload = base64::encode(release.to_string().as_bytes());
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "name": format!("sh.helm.release.v1.web.v{number}"),
            "namespace": "default",
            "labels": {"owner": "helm", "name": "web", "status": status, "version": number.to_string()},
            "uid": number.to_string(),
            "creationTimestamp": INSTALLED_AT,
            "managedFields": [{"manager": "helm", "time": INSTALLED_AT, "fieldsV1": {"f:data": {}}}],
        },
        "data": {"release": base64::encode(payload.as_bytes())},
    })
}

/// It has one deployed revision that declares the `objects`, and the `live` one.
fn server_with(objects: &[Value], live: &Fixture) -> ScriptedServer {
    let server = ScriptedServer::default();
    server.store(&record(1, "deployed", objects));
    server.store(&live.as_served());
    server
}

/// Checks the release, after the server has done what `meanwhile` says once that was selected.
async fn check_after(
    server: &ScriptedServer,
    policy: &Policy,
    meanwhile: impl FnOnce(),
) -> Option<Checked> {
    let (cluster, progress) = (
        Cluster::new(server.client().await, None),
        Progress::default(),
    );
    let session = Session::new(&cluster, Driver::Secret, policy, &progress);
    let mut selected = Selection::default().find(&session).await.unwrap();
    meanwhile();
    check_release(&session, selected.revisions.remove(0), true).await
}

async fn check(server: &ScriptedServer, policy: &Policy) -> Checked {
    check_after(server, policy, || {}).await.unwrap()
}

fn verdict(checked: &Checked) -> String {
    summary(&checked.objects[0].status.comparison().unwrap().verdict)
}

fn is_unconfirmed(checked: &Checked) -> bool {
    let warnings = &checked.objects[0].status.comparison().unwrap().warnings;
    warnings
        .iter()
        .any(|warning| warning.topic == super::confirm::UNCONFIRMED)
}

fn writes(server: &ScriptedServer) -> Vec<Received> {
    let mut requests = server.received();
    requests.retain(|request| request.method != Method::GET);
    requests
}

fn answer_patches(server: &ScriptedServer, answer: impl Fn() -> Answer + Send + 'static) {
    server.script(move |request| (request.method == Method::PATCH).then(&answer));
}

fn forbid(server: &ScriptedServer, collection: &'static str) {
    server.script(move |request| {
        request
            .path
            .contains(collection)
            .then(|| Answer::refusal(403, "forbidden"))
    });
}

#[tokio::test]
async fn a_release_in_sync_is_only_read() {
    let server = server_with(&[settings("safe")], &installed(&settings("safe")));
    let checked = check(&server, &Policy::default()).await;
    assert_eq!(
        (State::found(&checked.objects), checked.error),
        (State::InSync, None)
    );
    assert!(writes(&server).is_empty());
}

#[tokio::test]
async fn a_difference_is_drift_only_if_a_dry_run_would_revert_it() {
    for (after_dry_run, expected) in [
        (installed(&settings("safe")), "changed data.mode by kubectl"),
        (edited(), ""),
    ] {
        let (server, answer) = (
            server_with(&[settings("safe")], &edited()),
            after_dry_run.as_served(),
        );
        answer_patches(&server, move || Answer::json(&answer));
        let checked = check(&server, &Policy::default()).await;
        assert_eq!(
            (verdict(&checked).as_str(), is_unconfirmed(&checked)),
            (expected, false)
        );
        let [patch] = &writes(&server)[..] else {
            panic!("one dry run is enough")
        };
        assert!(patch.query.contains("dryRun=All"));
    }
}

#[tokio::test]
async fn drift_stays_unconfirmed_if_no_dry_run_can_settle_it() {
    for (is_read_only, code, dry_runs) in
        [(true, 200, 0), (false, 403, 1), (false, 409, MAX_ATTEMPTS)]
    {
        let server = server_with(&[settings("safe")], &edited());
        answer_patches(&server, move || {
            Answer::refusal(code, "User \"viewer\" cannot patch resource")
        });
        let checked = check(
            &server,
            &Policy {
                is_read_only,
                ..Policy::default()
            },
        )
        .await;
        assert_eq!(verdict(&checked), "changed data.mode by kubectl");
        assert_eq!(
            (is_unconfirmed(&checked), writes(&server).len()),
            (true, dry_runs)
        );
    }
}

#[tokio::test]
async fn an_object_that_cannot_be_read_hides_no_other() {
    let objects = [
        settings("safe"),
        object("v1/Service", "{}"),
        object("v1/ServiceAccount", "{}"),
    ];
    let server = server_with(&objects, &edited());
    forbid(&server, "/serviceaccounts");
    let checked = check(&server, &Policy::default()).await;
    assert_eq!(verdict(&checked), "changed data.mode by kubectl");
    assert!(matches!(checked.objects[1].status, ObjectStatus::Missing));
    assert_eq!(
        checked.objects[2].status.error().unwrap().code,
        Code::Forbidden
    );
}

#[tokio::test]
async fn a_count_is_unknown_if_the_autoscalers_cannot_be_read() {
    let web = object("apps/v1/Deployment", "spec: {replicas: 2}");
    let server = server_with(
        std::slice::from_ref(&web),
        &installed(&web).edit("kubectl scale", "/spec/replicas: 5"),
    );
    let target = "{metadata: {namespace: default}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}";
    server.store(&object("autoscaling/v2/HorizontalPodAutoscaler", target));
    assert_eq!(
        verdict(&check(&server, &Policy::default()).await),
        "changed spec.replicas (autoscaled)"
    );

    forbid(&server, "/horizontalpodautoscalers");
    let checked = check(&server, &Policy::default()).await;
    assert_eq!(State::found(&checked.objects), State::Unknown);
}

#[tokio::test]
async fn helms_write_is_admissions_only_during_its_revision() {
    let during = installed(&settings("mirror"));
    let after = installed(&settings("safe")).edit("helm", "/data/mode: mirror");
    for (live, expected) in [
        (during, "changed data.mode (admission)"),
        (after, "changed data.mode by helm"),
    ] {
        let checked = check(&server_with(&[settings("safe")], &live), &Policy::default()).await;
        assert_eq!(verdict(&checked), expected);
    }
}

#[tokio::test]
async fn what_helm_does_during_the_check_is_no_drift() {
    let (policy, upgraded) = (Policy::default(), installed(&settings("fast")));
    let server = server_with(&[settings("safe")], &edited());
    let upgrade = || {
        server.store(&record(2, "deployed", &[settings("fast")]));
        server.store(&upgraded.as_served());
    };
    let checked = check_after(&server, &policy, upgrade).await.unwrap();
    assert_eq!(
        (
            checked.revision.unwrap().number,
            State::found(&checked.objects)
        ),
        (2, State::InSync)
    );

    let server = server_with(&[settings("safe")], &edited());
    let uninstall = || server.store(&record(1, "uninstalled", &[settings("safe")]));
    assert!(check_after(&server, &policy, uninstall).await.is_none());
}

#[tokio::test]
async fn a_release_that_is_not_deployed_or_not_readable_is_unknown() {
    let mut corrupt = record(1, "deployed", &[]);
    corrupt["data"]["release"] = "AAAA".into();
    let with_status = |status| record(1, status, &[settings("safe")]);
    for (record, failed_releases, expected) in [
        (with_status("failed"), false, Some(Code::ReleaseFailed)),
        (with_status("failed"), true, None),
        (
            with_status("pending-install"),
            true,
            Some(Code::ReleasePending),
        ),
        (corrupt, false, Some(Code::CorruptRelease)),
    ] {
        let server = server_with(&[], &installed(&settings("safe")));
        server.store(&record);
        let also_checked = AlsoChecked {
            failed_releases,
            ..AlsoChecked::default()
        };
        let checked = check(
            &server,
            &Policy {
                also_checked,
                ..Policy::default()
            },
        )
        .await;
        assert_eq!(checked.error.map(|error| error.code), expected);
    }
}
