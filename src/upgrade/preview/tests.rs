//! The parts of a preview that need no cluster.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{describe, manifest, values};
use crate::helm::Record;
use crate::model::{DesiredObject, DesiredState, Location, Origin};
use crate::object::schema::builtin;
use crate::object::secrets::SecretValues;
use crate::testing::{declared, object, yaml};
use crate::upgrade::plan::PlannedAction;

fn manifest_of(objects: &[Value]) -> DesiredState {
    let desired = |object| DesiredObject {
        declared: declared(object),
        location: Ok(Location::Served(
            builtin::resource("v1", "ConfigMap").unwrap(),
        )),
        origin: Origin::Manifest,
    };
    DesiredState {
        objects: objects.iter().map(desired).map(Arc::new).collect(),
        ..DesiredState::default()
    }
}

#[test]
fn a_value_is_random_only_if_chance_explains_every_line() {
    let settings = |text: &str| {
        manifest_of(&[object(
            "v1/ConfigMap",
            &json!({"data": {"a": text}}).to_string(),
        )])
    };
    for (old, new, again, expected) in [
        ("x1", "x2", "x3", true),
        ("x1", "x2", "x2", false),
        ("fast\nx1", "fast\nx2", "fast\nx3", true),
        ("fast\nx1", "slow\nx2", "slow\nx3", false),
        ("fast\nx1", "x2", "x3", false),
        ("a.example?n=x1", "a.example?n=x2", "a.example?n=x3", true),
        ("a.example?n=x1", "b.example?n=x2", "b.example?n=x3", false),
        ("x1@a.example", "x2@b.example", "x3@b.example", false),
    ] {
        let changes =
            manifest::changes(Some(&settings(old)), &settings(new), Some(&settings(again)));
        assert_eq!(!changes[0].random.is_empty(), expected, "{new}");
    }
    let added = manifest::changes(None, &settings("x1"), Some(&settings("x2")));
    assert_eq!(added[0].body.as_ref().unwrap()["data"]["a"], "(random)");
}

#[test]
fn a_hook_with_a_random_name_is_one_change() {
    let hooks = |names: [&str; 2]| {
        manifest_of(
            &names
                .map(|name| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}})),
        )
    };
    let (mut old, new) = (
        hooks(["web-test-aaaa", "web-seed-bbbb"]),
        hooks(["web-seed-cccc", "web-test-dddd"]),
    );
    manifest::match_random_names(&mut old, &new, |_| true);
    assert_eq!(old.objects[0].id().name, "web-test-dddd");
    let mut again = hooks(["web-seed-eeee", "web-test-ffff"]);
    manifest::match_random_names(&mut again, &new, |_| true);
    let changes = manifest::changes(Some(&old), &new, Some(&again));
    assert_eq!(
        changes
            .iter()
            .map(manifest::has_only_another_random_name)
            .collect::<Vec<_>>(),
        [true, true]
    );
}

#[test]
fn values_differ_by_their_keys() {
    let changes = values::between(
        &yaml("{a: {b: 1, c: [1]}, d: {e: 1}}"),
        &yaml("{a: {b: 1, c: [2]}, f: null}"),
    );
    let keys: Vec<_> = changes
        .iter()
        .map(|change| change.key.to_string())
        .collect();
    assert_eq!(keys, ["a.c", "d.e", "f"]);
}

#[test]
fn a_value_is_shown_only_if_the_manifests_show_it_anyway() {
    let mut secrets = SecretValues::default();
    secrets.add_plain("user=shop\npin=4711");
    let manifests = "replicas\n3\nname\nshop\nmode\nslow\nport\n8042";
    for (after, expected) in [
        ("replicaCount: 3", false),
        ("modes: [slow]", false),
        ("auth: {usePassword: true}", false),
        ("pin: 4711", true),
        ("code: 42", true),
        ("lines: \"slow\\nshop\"", true),
        ("keys: [{'4711': true}]", true),
        ("user: shop", true),
        ("hashed: hunter2", true),
        ("users: [{password: slow}]", true),
    ] {
        let change = &values::between(&json!({}), &yaml(after))[0];
        assert_eq!(
            values::may_be_secret(change, ["", manifests], &secrets),
            expected,
            "{after}"
        );
    }
}

#[test]
fn hooks_run_by_event_and_then_by_weight() {
    let hook = |name: &str, weight: i64, events: &[&str]| json!({"name": name, "weight": weight, "events": events});
    let hooks = [
        hook("notify", 0, &["post-upgrade"]),
        hook("migrate", 0, &["pre-install", "pre-upgrade"]),
        hook("save", -1, &["pre-upgrade"]),
        hook("smoke", 0, &["test"]),
    ];
    let record = Record::from_json(
        json!({"name": "web", "hooks": hooks})
            .to_string()
            .as_bytes(),
    )
    .unwrap();
    let names = |action| -> Vec<_> {
        describe::hooks_to_run(&record, &action)
            .into_iter()
            .map(|hook| hook.name)
            .collect()
    };
    assert_eq!(names(PlannedAction::Upgrade), ["save", "migrate", "notify"]);
    assert_eq!(names(PlannedAction::Install), ["migrate"]);
    assert!(names(PlannedAction::Repair).is_empty());
}

#[test]
fn a_key_that_only_a_secret_holds_is_hidden() {
    let mut secrets = SecretValues::default();
    secrets.add_plain("keys: {AKIA77: on}");
    let key = &values::between(&json!({}), &yaml("db: {keys: {AKIA77: true}}"))[0].key;
    let safe = values::safe_key(key, &yaml("db: {keys: {}}"), ["", ""], &secrets);
    assert_eq!(safe.to_string(), r#"db.keys["(hidden)"]"#);
}

#[test]
fn hooks_that_share_a_name_or_have_none_are_told_apart() {
    let hook = |metadata: &str, event: &str| json!({"manifest": format!("{{apiVersion: v1, kind: Pod, metadata: {{{metadata}}}}}"), "events": [event]});
    let hooks = [
        hook("name: a", "pre-install"),
        hook("name: a", "post-upgrade"),
        hook("generateName: b-", "test"),
        hook("name: c", "test"),
    ];
    let record = Record::from_json(
        json!({"name": "web", "hooks": hooks})
            .to_string()
            .as_bytes(),
    )
    .unwrap();
    let names: Vec<_> = record
        .hook_objects()
        .into_iter()
        .map(|hook| hook.id.name)
        .collect();
    assert_eq!(names, ["a (pre-install)", "a (post-upgrade)", "b-*", "c"]);
}
