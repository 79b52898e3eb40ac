use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::error::RepairError;
use super::own_rights::binds;
use super::plan::{DriftSelection, PatchPlan, Plan, Planner, RecreatePlan};
use super::safeguards::{foreign_dependent, was_bound_to};
use crate::client::Propagation;
use crate::client::User;
use crate::model::{Code, Confirmation, ObjectStatus, Origin};
use crate::patch::{Patch, authorship};
use crate::rules::Recreation;
use crate::testing::{Fixture, object, yaml};

fn planner(fixture: &Fixture) -> Planner<'_> {
    Planner {
        declared: &fixture.declared,
        origin: &Origin::Manifest,
        selection: &DriftSelection::All,
        prunes: false,
        prunes_secrets: false,
        recreation: Recreation::No,
        upgrading_manager: None,
    }
}

fn secret(edits: &str) -> Fixture {
    Fixture::installed(&object("v1/Secret", "data: {a: YQ==}")).edit("kubectl", edits)
}

#[track_caller]
fn patch_plan(planner: &Planner<'_>, status: &ObjectStatus) -> PatchPlan {
    match planner.plan(status) {
        Ok(Plan::Patch(plan)) => plan,
        other => panic!("{other:?} is no patch"),
    }
}

/// The operations after the guard on `resourceVersion`, such as `remove /data/b`.
fn operations(patch: &Patch) -> Vec<String> {
    let all: Vec<Value> = serde_json::from_slice(patch.json()).unwrap();
    let describe = |each: &Value| format!("{} {}", each["op"], each["path"]).replace('"', "");
    all[1..].iter().map(describe).collect()
}

#[test]
fn a_missing_object_is_created_and_one_in_sync_is_left() {
    let fixture = secret("{}");
    let plan = |status| planner(&fixture).plan(&status).unwrap();
    assert_eq!(plan(fixture.result().status), Plan::Nothing);
    assert_eq!(
        plan(ObjectStatus::Missing),
        Plan::Create(fixture.declared.body.clone())
    );
}

#[test]
fn what_must_stay_blocks_the_repair_with_its_own_code() {
    for (edits, code) in [
        ("/data/b: Yg==", Code::SecretKeys),
        ("/metadata/finalizers: [example.com/x]", Code::Finalizer),
        (
            "{/data/a: Yg==, /metadata/annotations: {helm-drift/hold: outage}}",
            Code::Held,
        ),
    ] {
        let fixture = secret(edits);
        let plan = planner(&fixture).plan(&fixture.result().status);
        assert!(
            matches!(&plan, Err(RepairError::Blocked(error)) if error.code == code),
            "{edits}: {plan:?}"
        );
    }
}

#[test]
fn an_added_key_is_withheld_from_the_patch_unless_secrets_are_pruned() {
    let fixture = secret("/data: {a: Yg==, b: Yg==}");
    let status = fixture.result().status;
    let plan = patch_plan(&planner(&fixture), &status);
    assert_eq!(operations(&plan.patch), ["replace /data/a"]);
    assert_eq!(plan.withheld.unwrap().code, Code::SecretKeys);

    let pruning = Planner {
        prunes_secrets: true,
        ..planner(&fixture)
    };
    let plan = patch_plan(&pruning, &status);
    assert_eq!(
        operations(&plan.patch),
        ["remove /data/b", "replace /data/a"]
    );
    assert_eq!(plan.withheld, None);
}

#[test]
fn the_plan_says_when_a_secret_loses_a_value() {
    for (edits, is_lost) in [
        ("/data/a: Yg==", true),
        ("/data/a: null", false),
        ("/metadata/labels: {team: shop}", false),
    ] {
        let fixture = secret(edits);
        let plan = patch_plan(&planner(&fixture), &fixture.result().status);
        assert_eq!(plan.loses_secret_value, is_lost, "{edits}");
    }
}

#[test]
fn the_confirmed_patch_is_the_one_that_is_sent() {
    let fixture = secret("{/data/a: Yg==, /metadata/labels: {team: shop}}");
    let mut comparison = fixture.comparison();
    let confirmed = Patch::guarded(&comparison.live, [yaml("{op: test, path: /marker}")]);
    comparison.confirmation = Confirmation::Accepted(confirmed.clone());
    let first = comparison.drift().next().unwrap().key();
    let status = ObjectStatus::Present(Arc::new(comparison));

    let whole = patch_plan(&planner(&fixture), &status);
    assert_eq!((whole.patch, whole.is_confirmed), (confirmed, true));

    let selection = DriftSelection::Only(HashSet::from([first]));
    let selective = Planner {
        selection: &selection,
        ..planner(&fixture)
    };
    let part = patch_plan(&selective, &status);
    assert_eq!(
        (operations(&part.patch).len(), part.is_confirmed),
        (1, false)
    );
}

#[test]
fn a_selected_field_is_rewritten_if_it_has_drifted_to_another_value() {
    let edited = |data: &str| {
        Fixture::installed(&object("v1/ConfigMap", "data: {a: x, b: x}"))
            .edit("kubectl", &format!("/data: {data}"))
            .result()
            .status
    };
    let found = edited("{a: first, b: first}");
    let first = found.findings().next().unwrap();
    let only_a = DriftSelection::Only(HashSet::from([first.difference.key()]));
    for (data, expected) in [
        ("{a: second, b: first}", &["data.a"][..]),
        ("{b: first}", &["data.a"]),
        ("{a: first, b: second}", &[]),
        ("{a: x, b: first}", &[]),
    ] {
        let now = edited(data);
        let rewritten = only_a.rewritten(&found, &now);
        let paths: Vec<_> = rewritten.iter().map(ToString::to_string).collect();
        assert_eq!(paths, expected, "{data}");
        assert_eq!(DriftSelection::All.rewritten(&found, &now), []);
    }
}

fn recreation(fixture: &Fixture, recreation: Recreation) -> Result<RecreatePlan, Code> {
    let planner = Planner {
        recreation,
        ..planner(fixture)
    };
    let plan = planner.plan_recreation(&fixture.comparison(), "field is immutable");
    plan.map_err(|error| error.code)
}

#[test]
fn recreation_needs_an_opt_in_that_grows_with_what_may_be_lost() {
    use Propagation::{Background, Orphan};

    let (immutable, spared) = (Err(Code::Immutable), Err(Code::Spared));
    let kept = "metadata: {annotations: {helm.sh/resource-policy: keep}}";
    // The outcomes are those without an opt-in, with `--recreate`, and with a rule for the kind.
    let table = [
        (
            "apps/v1/Deployment",
            "{}",
            [immutable, Ok(Background), Ok(Background)],
        ),
        (
            "apps/v1/StatefulSet",
            "{}",
            [immutable, Ok(Orphan), Ok(Orphan)],
        ),
        ("v1/ConfigMap", kept, [spared, spared, Ok(Background)]),
        (
            "v1/PersistentVolumeClaim",
            "{}",
            [spared, spared, Ok(Background)],
        ),
        (
            "example.com/v1/Widget",
            "{}",
            [spared, spared, Ok(Background)],
        ),
        (
            "v1/Service",
            "spec: {type: LoadBalancer}",
            [spared, spared, Ok(Background)],
        ),
        ("v1/Namespace", "{}", [spared, spared, spared]),
        (
            "v1/ConfigMap",
            "metadata: {finalizers: [example.com/x]}",
            [immutable, spared, spared],
        ),
    ];
    for (kind, fields, expected) in table {
        let fixture = Fixture::installed(&object(kind, fields));
        let outcomes = [Recreation::No, Recreation::AnyKind, Recreation::ExactKind]
            .map(|opt_in| recreation(&fixture, opt_in).map(|plan| plan.propagation));
        assert_eq!(outcomes, expected, "{kind} with {fields}");
    }
}

#[test]
fn a_replacement_keeps_ignored_values_and_drops_no_key_of_a_secret() {
    let ignored = Fixture::installed(&object("v1/ConfigMap", "data: {a: one, b: two}"))
        .edit("kubectl", "/data: {a: edited, b: tuned}")
        .ignoring("data.b");
    let plan = recreation(&ignored, Recreation::AnyKind).unwrap();
    assert_eq!(plan.replacement["data"], yaml("{a: one, b: tuned}"));

    let with_added_key = secret("/data: {a: Yg==, b: Yg==}");
    assert_eq!(
        recreation(&with_added_key, Recreation::ExactKind),
        Err(Code::SecretKeys)
    );
}

#[test]
fn only_what_the_owners_controller_makes_may_go_with_it() {
    let owned = |kind: &str, uid: &str, owner: &str| {
        let metadata = format!("metadata: {{uid: {uid}, ownerReferences: [{owner}]}}");
        (kind.to_owned(), yaml(&metadata))
    };
    for (kind, owner, is_foreign) in [
        ("ReplicaSet", "{uid: deployment, controller: true}", false),
        ("ReplicaSet", "{uid: deployment}", true),
        (
            "PersistentVolumeClaim",
            "{uid: deployment, controller: true}",
            true,
        ),
        ("PersistentVolumeClaim", "{uid: replicaset}", true),
        ("PersistentVolumeClaim", "{uid: stranger}", false),
        ("VulnerabilityReport", "{uid: replicaset}", false),
    ] {
        let objects = [
            owned(
                "ReplicaSet",
                "replicaset",
                "{uid: deployment, controller: true}",
            ),
            owned(kind, "other", owner),
        ];
        let found = foreign_dependent("Deployment", "deployment", &objects);
        assert_eq!(found, is_foreign.then(|| &objects[1]), "{kind} of {owner}");
    }
}

#[test]
fn a_binding_grants_rights_by_user_group_or_service_account() {
    let user = User {
        username: "system:serviceaccount:shop:deployer".into(),
        groups: vec!["deployers".into()],
    };
    for (subject, is_bound) in [
        ("{kind: ServiceAccount, name: deployer}", true),
        (
            "{kind: ServiceAccount, name: deployer, namespace: dev}",
            false,
        ),
        (
            "{kind: User, name: 'system:serviceaccount:shop:deployer'}",
            true,
        ),
        ("{kind: User, name: deployers}", false),
        ("{kind: Group, name: deployers}", true),
    ] {
        let binding = yaml(&format!(
            "{{metadata: {{namespace: shop}}, subjects: [{subject}]}}"
        ));
        assert_eq!(binds(&binding, &user), is_bound, "{subject}");
    }
}

#[test]
fn overwriting_a_controllers_value_comes_with_the_rule_that_accepts_it() {
    let settings = || Fixture::installed(&object("v1/ConfigMap", "data: {a.b: one, c: one}"));
    let edited = || {
        settings()
            .edit("elector", "/data/a.b: two")
            .edit("kubectl", "/data/c: two")
    };
    let fixture = edited();
    let plan = patch_plan(&planner(&fixture), &fixture.result().status);
    let [warning] = plan.warnings.as_slice() else {
        panic!("{:?}", plan.warnings)
    };
    let (_, rule) = warning.text.split_once("rules file: ").unwrap();
    let mut accepting = edited();
    accepting
        .rules
        .add_file("rules.yaml", &format!("ignore: [{rule}]"))
        .unwrap();
    assert_eq!(
        accepting.summary(),
        r#"changed data.c by kubectl; changed data["a.b"] (rule)"#
    );
}

#[test]
fn what_stays_in_an_atomic_list_goes_back_to_its_author() {
    let fixture = Fixture::installed_by(
        "helm",
        &object("example.com/v1/Widget", "spec: {steps: [{a: 1, b: 1}]}"),
        None,
    )
    .ignoring("spec.steps[0].a")
    .edit("kubectl", "/spec/steps/0: {a: 2, b: 2}");
    let (before, plan) = (
        fixture.live(),
        patch_plan(&planner(&fixture), &fixture.result().status),
    );
    let after = fixture.repaired().live();
    let patch = authorship::plan(&before, &plan.staying, &after, "helm").unwrap();
    let operations: Value = serde_json::from_slice(patch.json()).unwrap();
    let entries = operations[1]["value"].as_array().unwrap().iter();
    let owners = entries.filter(|entry| entry["fieldsV1"]["f:spec"]["f:steps"].is_object());
    assert_eq!(
        owners.map(|entry| &entry["manager"]).collect::<Vec<_>>(),
        ["kubectl"]
    );
    assert_eq!(
        authorship::plan(&before, &plan.staying, &before, "helm"),
        None
    );
}

#[test]
fn an_extra_object_is_deleted_only_on_request_and_if_it_holds_nothing() {
    for (kind, fields, prunes, expected) in [
        ("v1/ConfigMap", "{}", true, None),
        ("v1/ConfigMap", "{}", false, Some(Code::Extra)),
        (
            "v1/ConfigMap",
            "metadata: {annotations: {helm-drift/hold: x}}",
            true,
            Some(Code::Held),
        ),
        (
            "v1/ConfigMap",
            "metadata: {finalizers: [example.com/x]}",
            true,
            Some(Code::Spared),
        ),
        ("v1/Secret", "data: {a: YQ==}", true, Some(Code::Spared)),
        ("v1/PersistentVolumeClaim", "{}", true, Some(Code::Spared)),
        ("v1/Namespace", "{}", true, Some(Code::Spared)),
        (
            "v1/Service",
            "spec: {type: LoadBalancer}",
            true,
            Some(Code::Spared),
        ),
        ("example.com/v1/Widget", "{}", true, Some(Code::Spared)),
    ] {
        let fixture = Fixture::installed(&object(kind, fields));
        let planner = Planner {
            prunes,
            ..planner(&fixture)
        };
        let plan = planner.plan(&ObjectStatus::Extra(fixture.live().into(), String::new()));
        let found = plan.map_err(|error| error.into_error().code);
        assert_eq!(
            found,
            expected.map_or(Ok(Plan::Delete), Err),
            "{kind} {fields}"
        );
    }
}

#[test]
fn a_volume_that_is_only_reserved_for_a_claim_does_not_block_it() {
    let mut claim = Fixture::installed(&object("v1/PersistentVolumeClaim", "{}")).declared;
    claim.set_default_namespace(true, "shop");
    for (reference, expected) in [
        ("{namespace: shop, name: web, uid: a1}", true),
        ("{namespace: shop, name: web}", false),
        ("{namespace: lab, name: web, uid: a1}", false),
    ] {
        let volume = yaml(&format!("spec: {{claimRef: {reference}}}"));
        assert_eq!(was_bound_to(&volume, &claim.id), expected, "{reference}");
    }
}
