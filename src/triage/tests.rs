//! Which changes an address names, and what a rule for each of them accepts.

use serde_json::{Value, json};

use super::accept::what_to_accept;
use super::agenda::{Agenda, check_addresses};
use crate::check::Checked;
use crate::model::{Code, ObjectResult, ObjectStatus};
use crate::object::base64;
use crate::object::secrets::{SecretFinder, SecretValues};
use crate::rules::accepting::{Accepted, NewRule};
use crate::rules::rule_text;
use crate::rules::{Address, Scope};
use crate::testing::{Fixture, POD, object, with_pod};

const PASSWORD: &str = "correct-horse";

fn web() -> Fixture {
    let probe = "livenessProbe: {httpGet: {path: /, port: 80}, periodSeconds: 5}";
    Fixture::installed(&with_pod(&format!(
        "{{containers: [{{name: web, image: 'web:1', args: [a, b], {probe}}}]}}"
    )))
}

fn release(objects: Vec<ObjectResult>) -> [Checked; 1] {
    [Checked {
        objects,
        ..Checked::default()
    }]
}

fn addresses(texts: &[&str]) -> Vec<Address> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

fn agenda(releases: &[Checked], only: &[&str]) -> Vec<String> {
    let items = Agenda::of(releases, &addresses(only)).unwrap().items;
    let paths = items.into_iter().map(|item| match item.change {
        Some(change) => change.path.to_string().replace(POD, ""),
        None => "absence".to_owned(),
    });
    paths.collect()
}

/// The rules that `accept` writes for all the fixture's drift.
fn rules_for(fixture: &Fixture, takes_any_value: bool) -> Vec<NewRule> {
    let mut secrets = SecretValues::default();
    secrets.add_plain(PASSWORD);
    let (secrets, mut result) = (SecretFinder::new(&secrets), fixture.result());
    let items = Agenda::of(&release(vec![result.clone()]), &[])
        .unwrap()
        .items;
    let rules = items.iter().map(|item| {
        let accepted = what_to_accept(&mut result, item, &secrets, takes_any_value).unwrap();
        NewRule::new(Some("web"), &fixture.declared.id, &accepted)
    });
    rules.collect()
}

fn accepted(mut fixture: Fixture, takes_any_value: bool) -> Fixture {
    let text = rule_text::add_to_text("", &rules_for(&fixture, takes_any_value), false).unwrap();
    fixture.rules.add_file("rules.yaml", &text).unwrap();
    fixture
}

#[test]
fn an_address_takes_only_the_changes_that_it_names() {
    let edits = "{pod/containers/0/image: 'web:2', pod/containers/0/livenessProbe: null}";
    let releases = release(vec![web().edit("kubectl", edits).result()]);
    let [image, probe] = [
        "containers[name=web].image",
        "containers[name=web].livenessProbe",
    ];
    assert_eq!(agenda(&releases, &[]), [image, probe]);
    assert_eq!(agenda(&releases, &["deploy/web"]), [image, probe]);
    assert_eq!(
        agenda(
            &releases,
            &[&format!("Deployment/web:{POD}containers[*].image")]
        ),
        [image]
    );
    assert_eq!(
        agenda(
            &releases,
            &[&format!("deployment.apps/web:{POD}{probe}.periodSeconds")]
        ),
        [format!("{probe}.periodSeconds")]
    );
    assert!(agenda(&releases, &["deploy/web:spec.replicas"]).is_empty());
}

#[test]
fn a_missing_object_is_not_named_by_a_path_inside_it() {
    let missing = ObjectResult {
        status: ObjectStatus::Missing,
        ..web().result()
    };
    let releases = release(vec![missing]);
    assert_eq!(agenda(&releases, &["deploy/web"]), ["absence"]);
    assert!(agenda(&releases, &["deploy/web:spec.replicas"]).is_empty());
}

#[test]
fn an_address_of_no_declared_object_is_an_error_and_one_without_drift_a_warning() {
    let releases = release(vec![web().result()]);
    for wrong in ["deploy/shop", "svc/web", "elsewhere/deploy/web"] {
        let error = check_addresses(&addresses(&["deploy/web", wrong]), &releases).unwrap_err();
        assert_eq!(error.code, Code::NoObject);
        assert!(error.message.contains(wrong), "{error}");
    }
    assert_eq!(
        Agenda::of(&releases, &addresses(&["deploy/web"]))
            .unwrap()
            .idle
            .len(),
        1
    );
}

#[test]
fn an_address_inside_a_change_is_an_error_that_names_the_change() {
    let releases = release(vec![
        web()
            .edit("kubectl", "pod/containers/0/env: [{name: A, value: b}]")
            .result(),
    ]);
    let inside = addresses(&[&format!("deploy/web:{POD}containers[*].env[name=A].value")]);
    let error = Agenda::of(&releases, &inside).err().unwrap();
    assert!(
        error.message.ends_with("containers[name=web].env[name=A]"),
        "{error}"
    );
}

#[test]
fn a_rule_accepts_this_value_and_no_later_one() {
    for (edit, further) in [
        (
            "pod/containers/0/image: 'web:2'",
            "pod/containers/0/image: 'web:3'",
        ),
        ("pod/containers/0/args/-: c", "pod/containers/0/args/-: d"),
        (
            "pod/containers/0/args: [b, a]",
            "pod/containers/0/args: [b, c]",
        ),
        (
            "pod/containers/0/livenessProbe: null",
            "pod/containers/0/livenessProbe: {periodSeconds: 9}",
        ),
        (
            "pod/containers/0/env: [{name: A, value: '*'}]",
            "pod/containers/0/env/0/value: b",
        ),
        (
            "/metadata/labels: {example.com/a: b}",
            "/metadata/labels/example.com~1a: c",
        ),
    ] {
        let fixture = accepted(web().edit("kubectl", edit), false);
        assert!(
            fixture.verdict().drift.is_empty(),
            "{edit}: {}",
            fixture.summary()
        );
        assert!(
            !fixture.edit("kubectl", further).verdict().drift.is_empty(),
            "{further}"
        );
    }
}

#[test]
fn any_value_widens_a_rule_to_its_field_and_no_further() {
    let fixture = accepted(
        web().edit("kubectl", "pod/containers/0/image: 'web:2'"),
        true,
    );
    let fixture = fixture.edit(
        "kubectl",
        "{pod/containers/0/image: 'web:3', pod/hostNetwork: true}",
    );
    assert_eq!(
        fixture.summary(),
        "added hostNetwork by kubectl; changed containers[name=web].image (rule)"
    );
}

#[test]
fn no_rule_has_a_secret_value_or_a_copy_of_one() {
    let encoded = base64::encode(b"pin");
    let secret = Fixture::installed(&object("v1/Secret", "data: {a: YQ==}"))
        .edit("kubectl", &format!("/data/a: {encoded}"));
    let copy = web().edit(
        "kubectl",
        &format!("pod/containers/0/args/-: --password={PASSWORD}"),
    );
    for fixture in [secret, copy] {
        let rules: Vec<_> = rules_for(&fixture, false)
            .iter()
            .map(NewRule::to_json)
            .collect();
        assert_eq!((rules.len(), &rules[0]["value"]), (1, &Value::Null));
        let text = json!(rules).to_string();
        assert!(
            !text.contains(PASSWORD) && !text.contains(&encoded),
            "{text}"
        );
    }
}

#[test]
fn the_rule_for_a_secret_value_accepts_that_write_and_no_later_one() {
    let edited = || {
        let secret = Fixture::installed(&object("v1/Secret", "data: {a: YQ==}"));
        accepted(secret.edit("kubectl", "/data/a: Yg=="), false)
    };
    assert_eq!(edited().summary(), "changed data.a (rule)");
    // The fixture's clock goes by the order of the managers' last writes.
    let again = edited()
        .edit("k9s", "/data/b: YQ==")
        .edit("kubectl", "/data/a: Yw==");
    for later in [
        again,
        edited().edit("k9s", "/data/a: Yw=="),
        edited().edit("kubectl", "/data/a: null"),
    ] {
        assert!(later.verdict().excused.is_empty(), "{}", later.summary());
    }
}

#[test]
fn an_accepted_removal_of_an_argument_is_about_that_argument() {
    let rules = || accepted(web().edit("kubectl", "pod/containers/0/args: [a]"), false).rules;
    let after_upgrade = |declared: &str, live: &str| {
        let pod = with_pod(&format!(
            "{{containers: [{{name: web, args: [{declared}]}}]}}"
        ));
        let mut fixture = Fixture::installed(&pod);
        fixture.rules = rules();
        let edit = format!("pod/containers/0/args: [{live}]");
        fixture.edit("kubectl", &edit).verdict().drift.len()
    };
    assert_eq!(after_upgrade("a, new, b", "a, new"), 0);
    assert_eq!(after_upgrade("a, new, b", "a, b"), 1);
}

#[test]
fn an_accepted_extra_object_is_checked_once_it_is_declared() {
    let mut fixture = web().edit("kubectl", "pod/containers/0/image: 'web:2'");
    let rule = NewRule::new(None, &fixture.declared.id, &Accepted::Extra);
    let text = rule_text::add_to_text("", &[rule], false).unwrap();
    fixture.rules.add_file("rules.yaml", &text).unwrap();
    let rules = fixture
        .rules
        .for_object(Scope::default(), &fixture.declared)
        .unwrap();
    assert!(rules.presence().is_some() && rules.absence().is_none());
    assert_eq!(fixture.verdict().drift.len(), 1);
}

#[test]
fn an_address_takes_a_key_with_dots_and_refuses_a_path_that_can_match_nothing() {
    let settings = Fixture::installed(&object("v1/ConfigMap", "data: {app.conf: a, app: a}"))
        .edit("kubectl", "/data: {app.conf: b, app: b}");
    let releases = release(vec![settings.result(), web().result()]);
    assert_eq!(
        agenda(&releases, &["cm/web:data.app.conf"]),
        [r#"data["app.conf"]"#]
    );
    assert_eq!(agenda(&releases, &["cm/web:data.app"]), ["data.app"]);
    assert!(agenda(&releases, &["*/*:spec.replicas"]).is_empty());
    for wrong in [
        "cm/web:data.app,dat.app",
        "deploy/web:spec.replica",
        "*/*:spek",
    ] {
        let error = check_addresses(&addresses(&[wrong]), &releases).unwrap_err();
        assert!(error.message.contains("can match nothing"), "{error}");
    }
}

#[test]
fn a_rule_for_an_added_item_keeps_it_when_it_changes() {
    let sidecar = "pod/containers/-: {name: log, image: 'log:1', env: [{name: A}]}";
    let fixture = accepted(web().edit("kubectl", sidecar), false);
    assert!(fixture.verdict().drift.is_empty());
    let changed = fixture.edit("kubectl", "pod/containers/1/image: 'log:2'");
    let protection = changed.verdict().drift.remove(0).protection;
    assert_eq!(protection, Some(crate::verdict::Protection::Accepted));
}
