use serde_json::{Value, json};

use super::ApplyMethod::{ClientSide, Replace, ServerSide};
use super::{Carrying, HelmRequest, Keeping};
use crate::model::Fate;
use crate::testing::transition::Case;
use crate::testing::{Fixture, edited, object, with_pod, yaml};

pub(super) const PERSON: &str = "kubectl-edit";
const HOT_IMAGE: &str = "pod/containers/0/image: hot";
const NEW_IMAGE: &str = "pod/containers/0/image: two";

pub(super) fn web() -> Fixture {
    Fixture::installed(&with_pod(
        "{containers: [{name: web, image: one, workingDir: /a}]}",
    ))
}

pub(super) fn fate(case: &Case) -> Fate {
    let transition = case.transition();
    assert_eq!(transition.fields.len(), 1, "{:?}", transition.fields);
    transition.fields[0].fate.clone()
}

fn overwritten(value: &str) -> Fate {
    Fate::Overwritten(Some(value.into()))
}

#[test]
fn each_hand_edit_has_its_fate() {
    let added = "pod/hostNetwork: true";
    // The fates are those under `helm-drift upgrade` and under `helm rollback`.
    for (edit, chart_edit, expected) in [
        (HOT_IMAGE, "{}", [Fate::Reverted, Fate::Reverted]),
        (HOT_IMAGE, HOT_IMAGE, [Fate::Agreed, Fate::Agreed]),
        (
            HOT_IMAGE,
            NEW_IMAGE,
            [overwritten("two"), overwritten("two")],
        ),
        (added, "{}", [Fate::Reverted, Fate::Kept]),
        (added, added, [Fate::Agreed, Fate::Agreed]),
        (
            "pod/containers/0/workingDir: /b",
            "pod/containers/0/workingDir: null",
            [Fate::Overwritten(None), Fate::Overwritten(None)],
        ),
    ] {
        let case = || Case::of(&web().edit(PERSON, edit)).chart(chart_edit);
        assert_eq!(
            [fate(&case()), fate(&case().by_helm_alone())],
            expected,
            "{edit} under {chart_edit}"
        );
    }
}

#[test]
fn an_excused_value_is_kept_unless_the_chart_changes_it() {
    let accepted = web().edit(PERSON, HOT_IMAGE).ignoring("spec.template");
    // The fates are those by default, with `--keep-excused` and with `--overwrite-excused`.
    for (chart_edit, expected) in [
        ("{}", [Fate::Kept, Fate::Kept, Fate::Reverted]),
        (
            NEW_IMAGE,
            [overwritten("two"), Fate::Kept, overwritten("two")],
        ),
        (HOT_IMAGE, [Fate::Agreed, Fate::Agreed, Fate::Agreed]),
        (
            "pod/containers/0/name: app",
            [Fate::Lost, Fate::Lost, Fate::Overwritten(None)],
        ),
    ] {
        for method in [ClientSide, ServerSide, Replace] {
            let fates = [
                Keeping::UnlessChartChanges,
                Keeping::Always,
                Keeping::OnlyUndeclared,
            ]
            .map(|keeping| {
                fate(
                    &Case::of(&accepted)
                        .chart(chart_edit)
                        .method(method)
                        .keeping(keeping),
                )
            });
            assert_eq!(fates, expected, "{chart_edit} under {method:?}");
        }
    }
}

#[test]
fn a_held_edit_is_kept_on_request_and_stops_no_upgrade_that_declares_it() {
    let held = || Case::held(&web().edit(PERSON, HOT_IMAGE));
    assert_eq!(
        fate(&held().chart(NEW_IMAGE).keeping(Keeping::Always)),
        Fate::Kept
    );
    assert!(!held().chart(HOT_IMAGE).transition().is_against_hold());
    assert!(held().chart(NEW_IMAGE).transition().is_against_hold());
    assert!(held().dropped().transition().is_against_hold());
}

#[test]
fn only_what_helm_would_write_is_carried() {
    let on_pods =
        |annotations: &str| format!("/spec/template/metadata: {{annotations: {annotations}}}");
    let annotated = edited(&web().declared.body, &on_pods("{scrape: 'yes'}"));
    let live = Fixture::installed(&annotated).edit(
        "mesh-operator",
        "/spec/template/metadata/annotations/mesh: x",
    );
    for (method, chart_edit, is_carried) in [
        (ClientSide, "{}", false),
        (ServerSide, "{}", false),
        (Replace, "{}", true),
        (ClientSide, "/spec/template/metadata/annotations: {}", false),
        (
            ClientSide,
            "/spec/template/metadata/annotations: null",
            true,
        ),
        (ClientSide, "/spec/template/metadata: null", true),
    ] {
        let transition = Case::of(&live)
            .method(method)
            .chart(chart_edit)
            .transition();
        let field = &transition.fields[0];
        assert_eq!(
            (field.is_carried(), &field.fate),
            (is_carried, &Fate::Kept),
            "{chart_edit} under {method:?}"
        );
        assert_eq!(
            transition.after.unwrap()["spec"]["template"]["metadata"]["annotations"]["mesh"],
            "x"
        );
    }
}

#[test]
fn only_drift_that_helm_would_leave_is_repaired_ahead_of_it() {
    let needs_repair = |edit| {
        Case::of(&web().edit(PERSON, edit))
            .transition()
            .needs_repair_first
    };
    assert!(!needs_repair(NEW_IMAGE));
    assert!(needs_repair("pod/containers/-: {name: debug, image: sh}"));
}

#[test]
fn helm_sends_only_what_differs_from_the_live_object() {
    let live = web()
        .unowned("pod/dnsPolicy: ClusterFirst")
        .edit(PERSON, NEW_IMAGE);
    let case =
        Case::of(&live).chart("{pod/containers/0/image: two, pod/containers/0/workingDir: null}");
    let pod = json!({
        "$setElementOrder/containers": [{"name": "web"}],
        "containers": [{"name": "web", "workingDir": null}],
    });
    assert_eq!(
        case.transition().request,
        HelmRequest::StrategicMergePatch(json!({"spec": {"template": {"spec": pod}}}))
    );
    assert_eq!(Case::of(&web()).transition().request, HelmRequest::None);
}

#[test]
fn a_custom_resource_gets_only_the_charts_changes_under_client_side_apply() {
    let widget = Fixture::installed(&object(
        "example.com/v1/Widget",
        "spec: {size: 1, colour: red}",
    ));
    let case = Case::of(&widget.edit(PERSON, "/spec/size: 2")).chart("/spec/colour: blue");
    let transition = case.by_helm_alone().transition();
    assert_eq!(
        transition.request,
        HelmRequest::MergePatch(json!({"spec": {"colour": "blue"}}))
    );
    assert_eq!(transition.fields[0].fate, Fate::Kept);
}

#[test]
fn a_server_side_apply_conflicts_wherever_another_manager_owns_what_it_changes() {
    let put_back = web()
        .edit(PERSON, HOT_IMAGE)
        .edit(PERSON, "pod/containers/0/image: one");
    for (live, chart_edit, conflicts) in [
        (&web(), NEW_IMAGE, false),
        (&web().edit(PERSON, HOT_IMAGE), "{}", true),
        (&web().edit(PERSON, HOT_IMAGE), HOT_IMAGE, false),
        (&put_back, "{}", false),
        (&put_back, NEW_IMAGE, true),
    ] {
        let case = Case::of(live)
            .chart(chart_edit)
            .method(ServerSide)
            .by_helm_alone();
        assert_eq!(
            !case.transition().conflicts.is_empty(),
            conflicts,
            "{chart_edit}"
        );
    }
}

fn secret(data: &str) -> Value {
    object("v1/Secret", &format!("data: {data}"))
}

#[test]
fn a_secrets_value_is_lost_if_helm_drops_it_and_no_revision_holds_it() {
    let (stored, new) = (secret("{a: b2xk}"), Some("/data/a: bmV3"));
    for (live, chart_edit, method, is_lost) in [
        ("{a: b2xk}", None, ClientSide, false),
        ("{a: aG90}", None, ClientSide, true),
        ("{a: b2xk}", new, ClientSide, false),
        ("{a: bmV3}", new, ClientSide, false),
        ("{a: ''}", new, ClientSide, false),
        ("{a: aG90}", new, ClientSide, true),
        ("{a: aG90}", Some("/data: {}"), ClientSide, true),
        ("{a: b2xk, b: aG90}", new, ClientSide, false),
        ("{a: b2xk, b: aG90}", new, Replace, true),
    ] {
        let case =
            Case::of(&Fixture::installed(&stored).write(Some(PERSON), secret(live))).method(method);
        let case = match chart_edit {
            Some(edit) => case.chart(edit),
            None => case.dropped(),
        };
        assert_eq!(
            case.transition().loses_secret_value(&stored),
            is_lost,
            "{live} under {chart_edit:?}"
        );
    }
}

#[test]
fn a_kept_secret_loses_nothing_when_the_chart_drops_it() {
    let kept = edited(
        &secret("{a: eA==}"),
        "/metadata/annotations: {helm.sh/resource-policy: keep}",
    );
    let transition = Case::of(&Fixture::installed(&kept)).dropped().transition();
    assert_eq!(transition.request, HelmRequest::Keep);
    assert!(!transition.loses_secret_value(&Value::Null));
}

#[test]
fn a_controllers_key_survives_a_move_to_string_data() {
    let live = Fixture::installed(&secret("{a: YQ==}")).edit("site-operator", "/data/key: eA==");
    let transition = Case::of(&live)
        .chart("{/data: null, /stringData: {a: a}}")
        .transition();
    assert_eq!(
        transition.after.unwrap()["data"],
        yaml("{a: YQ==, key: eA==}")
    );
    assert!(transition.fields[0].is_carried());
}

#[test]
fn a_secrets_key_is_left_out_unless_helm_would_write_it_all_the_same() {
    let filled = |manager| {
        let live = Fixture::installed(&secret("{a: YQ==, b: Yg==}"));
        live.edit(manager, "/data/a: eA==").ignoring("data.a")
    };
    for (manager, method, carrying) in [
        ("vault-sync", ClientSide, Carrying::LeftOut),
        ("vault-sync", ServerSide, Carrying::LeftOut),
        ("vault-sync", Replace, Carrying::ByValue),
        ("helm", ServerSide, Carrying::ByValue),
    ] {
        let case = Case::of(&filled(manager)).method(method);
        let transition = case.chart("/data/b: Yw==").transition();
        assert_eq!(transition.fields[0].carrying, Some(carrying), "{method:?}");
        assert_eq!(
            transition.after.unwrap()["data"],
            yaml("{a: eA==, b: Yw==}")
        );
    }
}

#[test]
fn whether_a_workload_is_paused_is_up_to_the_new_manifest_if_either_declares_it() {
    let paused = Fixture::installed(&edited(&web().declared.body, "/spec/paused: true"));
    let paused_by_operator = web().edit("rollout-operator", "/spec/paused: true");
    for (live, chart_edit, rolls) in [
        (&paused, "/spec/paused: null", true),
        (&web(), "/spec/paused: true", false),
        (&paused_by_operator, "{}", false),
    ] {
        assert_eq!(
            Case::of(live).chart(chart_edit).transition().may_roll(),
            rolls,
            "{chart_edit}"
        );
    }
}

#[test]
fn what_a_failed_revision_has_written_is_not_kept() {
    let ignored = |writer| Case::of(&web().edit(writer, HOT_IMAGE).ignoring("spec.template"));
    assert_eq!(
        fate(&ignored("helm").after_failure(HOT_IMAGE)),
        Fate::Reverted
    );
    assert_eq!(fate(&ignored(PERSON).after_failure(NEW_IMAGE)), Fate::Kept);
}

#[test]
fn an_added_item_gives_way_to_a_chart_that_declares_it() {
    let variable = |value| format!("pod/containers/0/env: [{{name: A, value: {value}}}]");
    let added = web().edit("site-operator", &variable("operator"));
    let declared = Fate::Overwritten(Some(yaml("{name: A, value: chart}")));
    assert_eq!(fate(&Case::of(&added).chart(&variable("chart"))), declared);
}

#[test]
fn overwriting_reaches_an_excused_field_that_a_merge_patch_leaves() {
    let widget = Fixture::installed(&object("example.com/v1/Widget", "spec: {size: 1}"));
    let accepted = widget.edit(PERSON, "/spec/size: 2").ignoring("spec.size");
    assert_eq!(fate(&Case::of(&accepted)), Fate::Kept);
    assert_eq!(
        fate(&Case::of(&accepted).keeping(Keeping::OnlyUndeclared)),
        Fate::Reverted
    );
}
