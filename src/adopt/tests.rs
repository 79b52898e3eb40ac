//! Which values are tried first for a change.

use serde_json::{Value, json};

use super::guess::{self, ChartValues};
use super::values;
use crate::testing::{Fixture, object, with_pod, yaml};

fn web() -> Fixture {
    let container = "name: web, image: 'example.com/shop/web:1.0', args: [--level=info], \
        resources: {limits: {cpu: 1, memory: 1Gi}}, livenessProbe: {tcpSocket: {port: 80}, timeoutSeconds: 2}";
    let mut deployment = with_pod(&format!("{{containers: [{{{container}}}]}}"));
    deployment["spec"]["replicas"] = 2.into();
    Fixture::installed(&deployment)
}

/// Each guess for the fixture's first change, as the values that it would print.
fn guesses(fixture: &Fixture, defaults: &Value, template: &str) -> Vec<Value> {
    let templates = [template.to_owned()];
    let drift = fixture.verdict().drift.into_iter();
    let all: Vec<_> = drift.map(|finding| finding.difference).collect();
    let comparison = fixture.comparison();
    let findings = &comparison.changes(&fixture.declared, |_, _| true)[0].findings;
    let first: Vec<_> = findings
        .iter()
        .map(|finding| finding.difference.clone())
        .collect();
    let chart = ChartValues::new(defaults, &templates);
    let guesses = guess::for_change(&chart, &fixture.declared, &fixture.body, &first, &all);
    let as_values = |assignments: &values::Assignments| {
        let mut all = json!({});
        values::assign(&mut all, assignments);
        all
    };
    guesses.iter().map(as_values).collect()
}

#[test]
fn a_line_of_a_file_goes_to_an_overlay_of_the_settings_before_one_of_the_whole_object() {
    let file = |wait: &str| json!(format!("{{\n  \"port\": 1,\n  \"wait\": \"{wait}\"\n}}\n"));
    let settings = object(
        "v1/ConfigMap",
        &format!("data: {{app.conf: {}}}", file("30s")),
    );
    let fixture =
        Fixture::installed(&settings).edit("kubectl", &format!("/data/app.conf: {}", file("45s")));
    let defaults = yaml("{config: {merge: {}}, configMap: {merge: {}}}");
    let guesses = guesses(&fixture, &defaults, "");
    let would_render = |guess: &&Value| {
        !guess["config"]["merge"]["wait"].is_null()
            || !guess["configMap"]["merge"]["data"].is_null()
    };
    assert_eq!(
        guesses.iter().find(would_render),
        Some(&yaml("config: {merge: {wait: 45s}}"))
    );
}

#[test]
fn the_first_guess_is_the_key_that_a_person_would_take() {
    let image = "image: {registry: example.com, repository: shop/web, tag: '1.0'}";
    let images = format!("{{{image}, metrics: {{image: {{repository: exporter, tag: '1.0'}}}}}}");
    let (variable, timeout) = (
        "pod/containers/0/env: [{name: A, value: b}]",
        "pod/containers/0/livenessProbe/timeoutSeconds: 9",
    );
    for (edit, defaults, expected) in [
        (
            "/spec/replicas: 5",
            "{replicaCount: 2, redis: {replicas: 2}}",
            "replicaCount: 5",
        ),
        (
            "/spec/replicas: 5",
            "{replicas: 2, web: {replicas: 2}}",
            "web: {replicas: 5}",
        ),
        (
            "pod/containers/0/image: 'example.com/shop/web:1.1'",
            &images,
            "image: {tag: '1.1'}",
        ),
        (
            "pod/containers/0/image: 'mirror.example/shop/web:1.0'",
            image,
            "image: {registry: mirror.example}",
        ),
        (
            "pod/containers/0/resources/limits/memory: 2Gi",
            "{resources: {limits: {memory: 1Gi}}, sidecar: {resources: {}}}",
            "resources: {limits: {memory: 2Gi}}",
        ),
        (
            variable,
            "extraEnvVars: []",
            "extraEnvVars: [{name: A, value: b}]",
        ),
        (variable, "env: {}", "env: {A: b}"),
        (
            "pod/containers/0/livenessProbe: null",
            "livenessProbe: {tcpSocket: {port: 80}}",
            "livenessProbe: null",
        ),
        (
            "pod/hostname: a",
            "podTemplate: {merge: {}}",
            "podTemplate: {merge: {spec: {hostname: a}}}",
        ),
        (
            "pod/hostname: a",
            "extraPodSpec: {}",
            "extraPodSpec: {hostname: a}",
        ),
        (
            variable,
            "extraEnv: \"# {{ .Release.Name }}\\n\"",
            "extraEnv: \"# {{ .Release.Name }}\\n- name: A\\n  value: b\\n\"",
        ),
        (
            timeout,
            "probes: {liveness: {timeoutSeconds: 2}}",
            "probes: {liveness: {timeoutSeconds: 9}}",
        ),
        (
            timeout,
            "livenessProbe: 'timeoutSeconds: 2 # short'",
            "livenessProbe: 'timeoutSeconds: 9 # short'",
        ),
        (
            "pod/containers/0/args: [--level=debug]",
            "{mode: info, logLevel: info}",
            "logLevel: debug",
        ),
        (
            "pod/containers/0/args: [--level=info, --trace=all]",
            "extraArgs: {}",
            "extraArgs: {trace: all}",
        ),
        (
            "/spec/template/metadata: {annotations: {a: b}}",
            "{podAnnotations: {}, service: {annotations: {}}}",
            "podAnnotations: {a: b}",
        ),
    ] {
        let found = guesses(&web().edit("kubectl", edit), &yaml(defaults), "");
        assert_eq!(
            found.first(),
            Some(&yaml(expected)),
            "{edit} with {defaults}"
        );
    }
}

#[test]
fn a_key_that_only_a_template_names_is_tried() {
    let edited = web().edit("kubectl", "pod/priorityClassName: high");
    assert!(guesses(&edited, &json!({}), "").is_empty());
    let found = guesses(&edited, &json!({}), "{{ with .Values.priorityClassName }}");
    assert_eq!(found, [json!({"priorityClassName": "high"})]);

    let edited = web().edit("kubectl", "pod/containers/0/resources/limits/memory: 2Gi");
    let found = guesses(
        &edited,
        &yaml("server: {web: {}, db: {}}"),
        "{{ $own.resources }}",
    );
    assert!(found.contains(&yaml(
        "server: {web: {resources: {limits: {cpu: 1, memory: 2Gi}}}}"
    )));
}

#[test]
fn a_list_keeps_the_charts_own_shape() {
    let rule =
        |host: &&str| format!("{{host: {host}, http: {{paths: [{{path: /, pathType: Prefix}}]}}}}");
    let ingress = |hosts: &[&str]| hosts.iter().map(rule).collect::<Vec<_>>().join(", ");
    let values = |hosts: &[&str]| {
        let hosts: Vec<_> = hosts
            .iter()
            .map(|host| json!({"name": host, "paths": ["/"]}))
            .collect();
        json!({"ingress": {"hosts": hosts}})
    };
    let old = ["a.example", "b.example"];
    for new in [
        &["a.example", "c.example"][..],
        &["a.example", "b.example", "c.example"],
        &["b.example"],
    ] {
        let declared = object(
            "networking.k8s.io/v1/Ingress",
            &format!("spec: {{rules: [{}]}}", ingress(&old)),
        );
        let edited = Fixture::installed(&declared)
            .edit("kubectl", &format!("/spec/rules: [{}]", ingress(new)));
        assert!(
            guesses(&edited, &values(&old), "").contains(&values(new)),
            "{new:?}"
        );
    }
}

#[test]
fn a_line_of_a_file_is_traced_to_the_key_that_makes_it() {
    for (old, new, defaults, expected) in [
        (
            "port=80 workers=4",
            "port=80 workers=16",
            json!({"listen": 80, "threads": 4}),
            json!({"threads": 16}),
        ),
        (
            "a = x\nb = 4\n",
            "a = y\nb = 5\n",
            json!({"a": "x", "b": 4}),
            json!({"a": "y"}),
        ),
        (
            "ttl 30\ncache 30\n",
            "ttl 30\ncache 60\n",
            json!({"all": [{"name": "cache", "for": 30}]}),
            json!({"all": [{"name": "cache", "for": 60}]}),
        ),
        (
            "a {\n  one;\n}\n",
            "a {\n  one;\n  two;\n}\n",
            json!({"block": "{{ x }}\none;\n"}),
            json!({"block": "{{ x }}\none;\ntwo;\n"}),
        ),
        (
            "a:\n  b: 1\n",
            "a:\n  b: 1\n  c: 2\n",
            json!({"config": {"a": {"b": 1}}}),
            json!({"config": {"a": {"c": 2}}}),
        ),
        (
            "[log]\nto = x\n",
            "[log]\nto = x\nv = 2\n",
            json!({"ini": {"log": {"to": "x"}}}),
            json!({"ini": {"log": {"v": 2}}}),
        ),
        (
            "log_level info\n",
            "log_level debug\n",
            json!({"logLevel": null}),
            json!({"logLevel": "debug"}),
        ),
    ] {
        let settings = Fixture::installed(&object(
            "v1/ConfigMap",
            &json!({"data": {"file": old}}).to_string(),
        ));
        let edited = settings.edit("kubectl", &format!("/data/file: {}", Value::from(new)));
        assert_eq!(
            guesses(&edited, &defaults, "").first(),
            Some(&expected),
            "{new}"
        );
    }
}

#[test]
fn a_deleted_object_is_traced_to_its_switch() {
    let defaults =
        yaml("{ingress: {enabled: true}, rbac: {create: true}, metrics: {enabled: false}}");
    let ingress = Fixture::installed(&object("networking.k8s.io/v1/Ingress", "{}"));
    let guesses = guess::for_absence(&ChartValues::new(&defaults, &[]), &ingress.declared);
    let keys: Vec<_> = guesses
        .iter()
        .map(|guess| values::spelled(&guess[0].0))
        .collect();
    assert_eq!(keys, ["ingress.enabled", "rbac.create"]);
}
