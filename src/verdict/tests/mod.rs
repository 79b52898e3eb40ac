//! Tests which differences are drift and which are excused.

mod autoscaling;
mod controllers;
mod evidence;
mod extra;
mod history;

use super::{AddedBy, ExcuseCode, absence};
use crate::testing::{Fixture, declared, object, widget_schema, with_pod};

const WIDGET: &str = "example.com/v1/Widget";

fn settings() -> Fixture {
    Fixture::installed(&object("v1/ConfigMap", "data: {a: one}"))
}

fn pod() -> Fixture {
    Fixture::installed(&with_pod(
        "{tolerations: [{key: a}], securityContext: {}, containers: [{name: c, args: [x], env: [{name: A}]}]}",
    ))
}

/// Each case holds a field manager, its edits and the expected verdict. With an empty manager, the
/// edits have no owner.
#[track_caller]
fn assert_verdicts(fixture: impl Fn() -> Fixture, cases: &[(&str, &str, &str)]) {
    let wrong = cases.iter().filter_map(|&(writer, edits, expected)| {
        let found = if writer.is_empty() {
            fixture().unowned(edits)
        } else {
            fixture().edit(writer, edits)
        }
        .summary();
        (found != expected).then(|| format!("{writer} {edits}: {found}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_declared_value_drifts_whoever_wrote_it() {
    assert_verdicts(
        settings,
        &[
            (
                "kubectl-edit",
                "/data/a: two",
                "changed data.a by kubectl-edit",
            ),
            (
                "operator apply",
                "/data/a: two",
                "changed data.a by operator",
            ),
            ("helm", "/data/a: two", "changed data.a by helm"),
            ("", "/data/a: two", "changed data.a"),
            ("kubectl-edit", "/data: null", "removed data.a"),
        ],
    );
}

#[test]
fn a_finding_has_the_time_of_its_managers_last_write() {
    let verdict = settings()
        .edit("k9s", "/data/a: two")
        .edit("operator", "/data/b: x")
        .verdict();
    assert_eq!(verdict.drift[0].at.as_deref(), Some("2026-01-01T00:00:00Z"));
}

#[test]
fn whose_additions_count_depends_on_the_setting() {
    for (writer, expected) in [
        ("kubectl-patch", ["drift", "drift", "(rule)"]),
        ("eksctl", ["drift", "drift", "(rule)"]),
        ("argocd-server", ["drift", "drift", "(rule)"]),
        ("OpenAPI-Generator", ["drift", "drift", "(rule)"]),
        ("Mozilla", ["drift", "drift", "(rule)"]),
        ("kubectl apply", ["drift", "drift", "(rule)"]),
        ("operator", ["(controller)", "drift", "(controller)"]),
        ("ocean", ["(controller)", "drift", "(controller)"]),
        ("kube-controller-manager", ["(controller)"; 3]),
        ("helm-controller", [""; 3]),
        ("terraform-provider-helm_v3.0.2_x5", [""; 3]),
        ("kubectl status", [""; 3]),
    ] {
        let found = [AddedBy::People, AddedBy::All, AddedBy::None].map(|added| {
            let mut fixture = settings().edit(writer, "/metadata/labels/b: x");
            fixture.added = added;
            let summary = fixture.summary();
            if summary.contains(" by ") {
                "drift".to_owned()
            } else {
                summary.replace("added metadata.labels.b ", "")
            }
        });
        assert_eq!(found, expected, "{writer}");
    }
}

#[test]
fn rules_name_more_people() {
    let mut fixture = settings().edit("portal-ui", "/metadata/labels/b: x");
    fixture
        .rules
        .add_file("rules.yaml", "people: [portal-*]")
        .unwrap();
    assert_eq!(fixture.summary(), "added metadata.labels.b by portal-ui");
}

#[test]
fn whoever_wrote_the_release_name_is_helm_unless_it_is_a_person() {
    for (writer, release, expected) in [
        ("deployer", "web", ""),
        ("deployer", "db", "added metadata.labels.b (controller)"),
        ("k9s", "web", "added metadata.labels.b by k9s"),
    ] {
        let object = object(
            "v1/ConfigMap",
            &format!("metadata: {{annotations: {{meta.helm.sh/release-name: {release}}}}}"),
        );
        assert_eq!(
            Fixture::installed_by(writer, &object, None)
                .edit(writer, "/metadata/labels/b: x")
                .summary(),
            expected,
            "{writer} {release}"
        );
    }
}

#[test]
fn without_a_release_those_that_apply_files_stand_in_for_helm() {
    let plain = || {
        let mut fixture = settings();
        fixture.release = None;
        fixture
    };
    assert_verdicts(
        plain,
        &[
            ("kubectl-client-side-apply", "/metadata/labels/b: x", ""),
            ("kubectl apply", "/metadata/labels/b: x", ""),
            ("kustomize-controller apply", "/metadata/labels/b: x", ""),
            (
                "kubectl",
                "/metadata/labels/b: x",
                "added metadata.labels.b by kubectl",
            ),
        ],
    );
}

#[test]
fn an_addition_that_changes_what_is_declared_counts_for_anyone() {
    assert_verdicts(
        pod,
        &[
            (
                "operator",
                "pod/containers/0/args/-: z",
                "added containers[name=c].args[1] by operator",
            ),
            (
                "",
                "pod/containers/0/args/-: z",
                "added containers[name=c].args[1]",
            ),
            (
                "operator",
                "pod/containers/0/command: [sh]",
                "added containers[name=c].command[0] by operator",
            ),
            (
                "operator",
                "pod/tolerations/-: {key: b}",
                "added tolerations[1] (controller)",
            ),
            ("", "pod/tolerations/-: {key: b}", ""),
        ],
    );
    let isolated = || {
        Fixture::installed(&object(
            "networking.k8s.io/v1/NetworkPolicy",
            "spec: {ingress: [], policyTypes: [Ingress]}",
        ))
    };
    assert_verdicts(
        isolated,
        &[(
            "operator",
            "/spec/ingress: [{}]",
            "added spec.ingress[0] by operator",
        )],
    );
}

#[test]
fn a_declared_false_that_the_server_dropped_still_counts() {
    let fixture =
        || Fixture::installed(&with_pod("{hostNetwork: false}")).stored_as("pod/hostNetwork: null");
    assert_verdicts(
        fixture,
        &[(
            "operator",
            "pod/hostNetwork: true",
            "added hostNetwork by operator",
        )],
    );
}

#[test]
fn a_container_that_was_declared_empty_owns_nothing_inside() {
    assert_verdicts(
        pod,
        &[
            (
                "kubectl",
                "pod/securityContext/runAsUser: 0",
                "added securityContext.runAsUser by kubectl",
            ),
            ("", "pod/securityContext/fsGroup: 1", ""),
        ],
    );
}

#[test]
fn an_added_map_or_item_is_judged_by_its_members() {
    let restarted = pod().edit(
        "kubectl-rollout",
        "/spec/template/metadata/annotations: {kubectl.kubernetes.io/restartedAt: now}",
    );
    assert_eq!(
        restarted
            .edit(
                "kubectl-edit",
                "/spec/template/metadata/annotations/debug: 'on'"
            )
            .summary(),
        r#"added spec.template.metadata.annotations.debug by kubectl-edit; added spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"] (restarted)"#
    );
    let injected = pod().edit(
        "injector",
        "pod/containers/-: {name: proxy, env: [{name: A}]}",
    );
    assert_eq!(
        injected
            .edit("kubectl-set", "pod/containers/1/env/-: {name: B}")
            .summary(),
        "added containers[name=proxy].env[name=B] by kubectl-set; added containers[name=proxy] (controller)"
    );
}

#[test]
fn a_repeated_key_belongs_to_its_last_writer() {
    assert_verdicts(
        pod,
        &[(
            "kubectl",
            "pod/containers/0/env/-: {name: A, value: b}",
            "added containers[name=c].env[name=A,#2] by kubectl",
        )],
    );
}

#[test]
fn a_value_that_is_absent_and_still_helms_was_never_stored() {
    let gated = || {
        Fixture::installed(&with_pod(
            "{hostUsers: false, resources: {limits: {cpu: 1}}, tolerations: [{key: a, value: b}]}",
        ))
    };
    assert_eq!(
        gated()
            .stored_as("{pod/hostUsers: null, pod/resources: null}")
            .summary(),
        ""
    );
    assert_eq!(
        gated().stored_as("pod/tolerations/0/value: null").summary(),
        "perhaps removed tolerations[0].value by helm"
    );
    assert_verdicts(
        gated,
        &[
            ("kubectl", "pod/hostUsers: null", "removed hostUsers"),
            (
                "kubectl",
                "pod/tolerations/0/value: null",
                "removed tolerations[0].value by kubectl",
            ),
        ],
    );
}

#[test]
fn a_zero_that_helm_still_owns_does_not_hide_the_removal_of_what_held_it() {
    let with_zeros = || {
        Fixture::installed(&with_pod(
            "{containers: [{name: app, env: [{name: A, value: ''}], livenessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 0}}]}",
        ))
        .stored_as("{pod/containers/0/env/0/value: null, pod/containers/0/livenessProbe/initialDelaySeconds: null}")
    };
    assert_eq!(with_zeros().summary(), "");
    assert_verdicts(
        with_zeros,
        &[
            (
                "kubectl",
                "pod/containers/0/livenessProbe: null",
                "removed containers[name=app].livenessProbe.tcpSocket.port",
            ),
            (
                "kubectl",
                "pod/containers/0/env: null",
                "removed containers[name=app].env[name=A]",
            ),
        ],
    );
}

#[test]
fn against_a_chart_that_is_not_installed_yet_helms_own_fields_differ() {
    let mut fixture = Fixture::installed(&object("v1/ConfigMap", "data: {old: x}"));
    fixture.declared = declared(&object("v1/ConfigMap", "data: {new: x}"));
    fixture.is_rendered_only = true;
    assert_eq!(
        fixture.summary(),
        "removed data.new; added data.old by helm"
    );
}

#[test]
fn undeclared_replicas_drift_unless_they_are_one_or_a_controllers() {
    assert_verdicts(
        pod,
        &[
            ("", "/spec/replicas: 1", ""),
            ("kubectl scale", "/spec/replicas: 1", ""),
            ("", "/spec/replicas: 0", "added spec.replicas"),
            (
                "kubectl scale",
                "/spec/replicas: 3",
                "added spec.replicas by kubectl",
            ),
            (
                "kube-controller-manager scale",
                "/spec/replicas: 3",
                "added spec.replicas (autoscaled)",
            ),
            (
                "operator",
                "/spec/replicas: 3",
                "added spec.replicas (controller)",
            ),
        ],
    );
    assert_verdicts(
        || Fixture::installed(&object(WIDGET, "spec: {}")),
        &[("", "/spec/replicas: 3", "")],
    );
}

#[test]
fn only_an_aggregated_role_has_its_rules_excused() {
    let role = |fields| {
        move || Fixture::installed(&object("rbac.authorization.k8s.io/v1/ClusterRole", fields))
    };
    let (controller, filled) = (
        "clusterrole-aggregation-controller apply",
        "/rules: [{verbs: [get]}]",
    );
    assert_verdicts(
        role("{aggregationRule: {}, rules: []}"),
        &[(controller, filled, "added rules[0] (aggregated)")],
    );
    assert_verdicts(
        role("rules: []"),
        &[
            ("operator", filled, "added rules[0] (placeholder)"),
            ("kubectl", filled, "added rules[0] by kubectl"),
        ],
    );
    assert_verdicts(
        role("rules: null"),
        &[("operator", filled, "added rules[0] (placeholder)")],
    );
    assert_verdicts(
        role("{}"),
        &[("operator", filled, "added rules[0] by operator")],
    );
}

#[test]
fn a_ca_bundle_is_excused_where_it_is_injected_or_declared_empty() {
    for (metadata, config, writer, ending) in [
        ("{}", "{}", "cainjector", "(injected)"),
        ("{}", "{caBundle: ''}", "kubectl-patch", "(injected)"),
        ("{}", "{caBundle: YQ==}", "cainjector", "(injected)"),
        (
            "{annotations: {cert-manager.io/inject-ca-from: a/b}}",
            "{caBundle: YQ==}",
            "kubectl-replace",
            "(injected)",
        ),
        (
            "{}",
            "{caBundle: YQ==}",
            "kubectl-patch",
            "by kubectl-patch",
        ),
    ] {
        let fields =
            format!("{{metadata: {metadata}, webhooks: [{{name: a, clientConfig: {config}}}]}}");
        let fixture = Fixture::installed(&object(
            "admissionregistration.k8s.io/v1/MutatingWebhookConfiguration",
            &fields,
        ));
        let summary = fixture
            .edit(writer, "/webhooks/0/clientConfig/caBundle: Yg==")
            .summary();
        assert!(
            summary.ends_with(&format!("caBundle {ending}")),
            "{fields}: {summary}"
        );
    }
    let settings = || Fixture::installed(&object("v1/ConfigMap", "data: {caBundle: mine}"));
    assert_verdicts(
        settings,
        &[(
            "operator",
            "/data/caBundle: theirs",
            "changed data.caBundle by operator",
        )],
    );
    assert_verdicts(
        || Fixture::installed(&object("v1/ConfigMap", "data: {caBundle: ''}")),
        &[
            (
                "operator",
                "/data/caBundle: a",
                "changed data.caBundle (injected)",
            ),
            (
                "kubectl",
                "/data/caBundle: a",
                "changed data.caBundle by kubectl",
            ),
        ],
    );
}

#[test]
fn only_a_job_that_expires_may_be_missing() {
    for (kind, spec, expected) in [
        (
            "batch/v1/Job",
            "spec: {ttlSecondsAfterFinished: 0}",
            Some(ExcuseCode::Expired),
        ),
        (
            "batch/v1/Job",
            "spec: {ttlSecondsAfterFinished: null}",
            None,
        ),
        (
            "example.com/v1/Job",
            "spec: {ttlSecondsAfterFinished: 5}",
            None,
        ),
    ] {
        let fixture = Fixture::installed(&object(kind, spec));
        let rules = fixture
            .rules
            .for_object(crate::rules::Scope::default(), &fixture.declared)
            .unwrap();
        assert_eq!(
            absence(&fixture.declared, &rules).map(|excuse| excuse.code),
            expected,
            "{kind} {spec}"
        );
    }
}

#[test]
fn a_rule_excuses_its_own_leaves_of_a_parent_that_is_gone() {
    let fixture =
        || Fixture::installed(&object("v1/ConfigMap", "data: {a: one, b: two}")).ignoring("data.a");
    assert_verdicts(
        fixture,
        &[(
            "kubectl",
            "/data: null",
            "removed data.b; removed data.a (rule)",
        )],
    );
}

#[test]
fn a_rule_for_string_data_covers_the_data_that_it_becomes() {
    let mut fixture = Fixture::installed(&object("v1/Secret", "stringData: {a: one, b: two}"))
        .ignoring("stringData.a");
    fixture.declared.encode_string_data();
    let fixture = fixture.stored_as("{/stringData: null, /data: {a: b25l, b: dHdv}}");
    assert_eq!(fixture.summary(), "");
    assert_eq!(
        fixture
            .edit("rotator", "/data: {a: eA==, b: eA==}")
            .summary(),
        "changed data.b by rotator; changed data.a (rule)"
    );
}

#[test]
fn annotations_that_excuse_count_only_in_the_manifest() {
    let summary = settings()
        .edit(
            "operator",
            "{/metadata/annotations: {helm-drift/ignore: 'true'}, /data/a: two}",
        )
        .summary();
    assert!(
        summary.starts_with("changed data.a by operator"),
        "{summary}"
    );
}

#[test]
fn the_clusters_schema_is_wanted_only_where_it_could_matter() {
    let widget = object(WIDGET, "spec: {size: 1024Mi}");
    assert!(!Fixture::installed(&widget).verdict().needs_schema());
    assert!(
        !settings()
            .edit("kubectl", "/data/a: two")
            .verdict()
            .needs_schema()
    );
    assert!(
        Fixture::installed(&widget)
            .edit("operator", "/spec/size: 1Gi")
            .verdict()
            .needs_schema()
    );
    let schema = widget_schema(
        "{type: object, properties: {size: {x-kubernetes-int-or-string: true, pattern: '[KMGTPE]i'}}}",
    );
    assert_eq!(
        Fixture::installed_by("helm", &widget, Some(schema))
            .edit("operator", "/spec/size: 1Gi")
            .summary(),
        ""
    );
}
