"""What a team accepts is excused and listed, and all else stays drift."""

import json

import pytest
import yaml

from support.app import RBAC, App
from support.resources import annotated, config_map, deployment, job, merged, resource
from support.verdicts import check, drift, error_line, objects, schema

MAIN = "spec.template.spec.containers[name=main]"
IMAGE = f"Deployment/web:{MAIN}.image"
LOG = f"Deployment/web:{MAIN}.env[name=LOG].value"
MODE = "ConfigMap/settings:data.mode"
TEAM = 'ConfigMap/settings:metadata.labels["example.com/team"]'
GONE = "Job/acl-init:missing"
ALL = {IMAGE, LOG, MODE, TEAM, GONE}
HINT = 'ConfigMap/settings:metadata.annotations["example.com/hint"]'


@pytest.fixture(scope="module")
def box(module_sandbox):
    """Has the release `app` with the drift `ALL`, and a controller's addition `HINT`."""
    app = App(module_sandbox)
    settings = merged(config_map(), {"metadata": {"labels": {"tier": "front"}}})
    app.install(settings, deployment(), job("acl-init", suspend=True))
    main = "/spec/template/spec/containers/0"
    app.edit("Deployment/web", [{"op": "add", "path": f"{main}/image", "value": "web:2"}])
    log = {"op": "add", "path": f"{main}/env/0/value", "value": "debug"}
    app.edit("Deployment/web", [log], by="vpa-updater")
    team = {"labels": {"example.com/team": "night"}}
    app.edit("ConfigMap/settings", {"data": {"mode": "debug"}, "metadata": team})
    hint = {"annotations": {"example.com/hint": "1"}}
    app.edit("ConfigMap/settings", {"metadata": hint}, by="portal-sync")
    app.delete("Job/acl-init")
    return module_sandbox


def accepted(box, *flags):
    """Returns the drift that the flags take away. They must all match something."""
    report = box.drift("check", "app", *flags, "-o", "json").json
    assert (report["failed"], report["warnings"]) == (False, []), report["msg"]
    assert drift(report) <= ALL
    return ALL - drift(report)


def rules(box, text, name="rules.yaml"):
    return ["--rules", box.write(name, text.replace("$NS", box.namespace))]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("{kind: ConfigMap, name: settings}", {MODE, TEAM}),
        ("{kind: configMAP}", {MODE, TEAM}),
        ("{kind: Job}", {GONE}),
        ("{name: '*-init', missing: true}", {GONE}),
        ("{kind: Deployment, missing: true}", set()),
        ("{kind: Job, paths: [spec]}", set()),
        ("{group: apps}", {IMAGE, LOG}),
        ("{group: ''}", {MODE, TEAM}),
        ("{release: 'a*', namespace: $NS}", ALL),
        ("{paths: ['spec.template.spec.containers[*].env']}", {LOG}),
        ("{paths: ['spec.template.spec.containers[name=other]', dat, data.mode.deeper]}", set()),
        ("{paths: [/metadata/labels/example.com~1team, 'data.*']}", {MODE, TEAM}),
        ("{paths: [/spec/template/spec/containers/*/image]}", {IMAGE}),
        ("{managers: [vpa-*]}", {LOG}),
        ("{managers: [kubectl-*], paths: [spec]}", {IMAGE}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rule_accepts_what_it_covers_and_no_more(box, rule, expected):
    schema("rules").validate(yaml.safe_load(f"ignore: [{rule}]"))
    assert accepted(box, *rules(box, f"ignore: [{rule}]")) == expected


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("ConfigMap/settings", {MODE, TEAM}),
        ("deployment/w*", {IMAGE, LOG}),
        ("*/*:data,metadata.labels", {MODE, TEAM}),
        ("ConfigMap/settings:/data/mode", {MODE}),
        ("ConfigMap/settings:missing", set()),
        *((line, {line}) for line in sorted(ALL)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ignore_flag(box, flag, expected):
    assert accepted(box, "--ignore", flag) == expected


def test_files_and_flags_add_up_and_every_excuse_is_listed(box):
    flags = [
        *rules(box, "ignore: [{kind: Deployment, paths: [spec]}]", "first.yaml"),
        *rules(box, "ignore: [{kind: Job, missing: true}]", "second.yaml"),
        *["--ignore", MODE, "--ignore", TEAM],
    ]
    report = check(box, 0, "app", *flags)
    assert (report["changed"], report["drifted"]) == (False, False)
    assert {entry["state"] for entry in objects(report).values()} == {"excused"}
    reasons = {
        f"{name}:{excuse.get('path') or 'missing'}": excuse["reason"]
        for name, entry in objects(report).items()
        for excuse in entry["excused"]
        if excuse["code"] == "rule"
    }
    assert reasons.keys() == ALL
    assert "first.yaml" in reasons[IMAGE]
    assert "second.yaml" in reasons[GONE]
    assert "--ignore" in reasons[MODE]

    text = box.drift("check", "app", *flags).expect(0).stdout
    assert "first.yaml" in text
    assert "acl-init" in text


@pytest.mark.parametrize("rule", ["{namespace: other}", "{kind: Deploymnet}"])
def test_rule_that_matches_nothing_is_a_warning(box, rule):
    flags = rules(box, f"ignore: [{{kind: Job}}, {rule}]")
    report = check(box, 2, "app", *flags)
    assert drift(report) == ALL - {GONE}
    (warning,) = report["warnings"]
    assert "ignore[1]" in warning
    result = box.drift("check", "app", *flags)
    assert (result.stdout + result.stderr).count(warning) == 1


def test_added_says_whose_additions_are_drift(box):
    assert drift(check(box, 2, "app", "--added", "people")) == ALL
    assert drift(check(box, 2, "app", "--added", "all")) == ALL | {HINT}
    assert drift(check(box, 2, "app", "--added", "none")) == ALL - {TEAM}
    assert drift(check(box, 2, "app", *rules(box, "people: [portal-*]"))) == ALL | {HINT}


def test_rules_as_people_save_them(box):
    text = "# Für später.\nignore:\n  - kind: ConfigMap\n    paths:\n      - data.mode\n"
    files = {
        "bom.yaml": text.encode("utf-8-sig"),
        "crlf.yml": text.replace("\n", "\r\n").encode(),
        "powershell.yaml": text.replace("\n", "\r\n").encode("utf-16"),
        "documents.yaml": f"---\n---\n{text}---\n# nothing\n".encode(),
        "tabs.json": json.dumps(yaml.safe_load(text), indent="\t").encode(),
    }
    for name, content in files.items():
        assert accepted(box, "--rules", box.write(name, content)) == {MODE}, name
    assert accepted(box, *rules(box, "")) == set()


FLEET = """
    defaultNamespace: $NS
    helm: {releaseName: app, values: {replicas: 2}}
    diff:
      comparePatches:
        - {apiVersion: v1, kind: ConfigMap, jsonPointers: [/metadata/labels/example.com~1team]}
        - apiVersion: apps/v1
          kind: Deployment
          namespace: $NS
          name: web
          operations: [{op: remove, path: /spec/template/spec/containers/0/image}]
        - {apiVersion: batch/v1, kind: Job, namespace: $NS, name: acl.*, operations: [{op: ignore}]}
        - {apiVersion: v1, kind: ConfigMap, namespace: $NS, operations: [{op: ignore}]}
"""

FLUX = """
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: HelmRepository
    metadata: {name: charts}
    ---
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: app}
    spec:
      interval: 10m
      driftDetection:
        mode: warn
        ignore:
          - paths: [/spec/template/spec/containers/0/env]
          - {paths: [""], target: {kind: Job|CronJob, name: acl-.*}}
          - {paths: [/data], target: {labelSelector: "tier=front,app.kubernetes.io/managed-by"}}
"""


def test_fleet_file_is_read_as_it_is(box):
    assert accepted(box, *rules(box, FLEET, "fleet.yaml")) == {TEAM, IMAGE, GONE}


def test_flux_helm_release_is_read_as_it_is(box):
    assert accepted(box, *rules(box, FLUX)) == {LOG, GONE, MODE}


def test_flux_rules_hold_for_their_own_release_and_for_whole_names(box):
    for old, new, left in [("{name: app}", "{name: other}", ALL), ("acl-.*", "acl", {GONE})]:
        assert drift(check(box, 2, "app", *rules(box, FLUX.replace(old, new)))) >= left


MISTAKES = {
    "unknown-key": ("ignore:\n  - kind: Job\n    path: spec\n", "line 3", "path"),
    "unknown-section": ("\nignores: []\n", "line 2", "ignores"),
    "bad-path": ("ignore:\n  - paths:\n      - spec[\n", "line 3", "spec["),
    "bad-glob": ("ignore:\n  - name: '[a'\n", "line 2", "[a"),
    "wrong-type": ("ignore:\n  - kind: Job\n    paths: spec\n", "line 3", "paths"),
    "empty-rule": ("ignore: [{}]\n", "line 1", "ignore[0]"),
    "not-yaml": ("ignore:\n\t- kind: Job\n", "line 2"),
    "other-object": ("{apiVersion: v1, kind: ConfigMap}\n", "line 1", "HelmRelease"),
    "fleet-operation": (FLEET.replace("op: remove", "op: move"), "line 11", "move"),
    "fleet-target": (
        "targetCustomizations: [{diff: {comparePatches: [{kind: Job}]}}]\n",
        "targetCustomizations[0]",
    ),
    "flux-pattern": (FLUX.replace("acl-.*", "acl-("), "line 15", "acl-("),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistake_is_named_with_file_and_line_before_any_request(box, mistake):
    text, *words = MISTAKES[mistake]
    proxy = box.proxy()
    line = error_line(box.drift("check", "app", *rules(box, text, "wrong.yaml"), via=proxy))
    assert [word for word in ["wrong.yaml", *words] if word not in line] == [], line
    assert proxy.requests == []


def test_schema_refuses_an_unknown_key_too():
    assert not schema("rules").is_valid({"ignore": [{"kind": "Job", "path": "spec"}]})


def test_annotations_in_the_manifest(sandbox):
    ignore, flux = "helm-drift/ignore", "helm.toolkit.fluxcd.io/driftDetection"
    kinds = {
        "all": {ignore: "true"},
        "paths": {ignore: "data.a, /data/b"},
        "absence": {ignore: "missing"},
        "nothing": {ignore: "false"},
        "flux": {flux: "disabled"},
    }
    declared = [annotated(config_map(name, a="1", b="1", c="1"), it) for name, it in kinds.items()]
    app = App(sandbox).install(*declared)

    for name in kinds:
        app.edit(f"ConfigMap/{name}", {"data": dict.fromkeys("abc", "2")})
    report = check(sandbox, 2, "app")
    uncovered = {f"ConfigMap/{name}:data.{key}" for name in ("absence", "nothing") for key in "abc"}
    assert drift(report) == uncovered | {"ConfigMap/paths:data.c"}
    for name in ("all", "paths", "flux"):
        assert {it["code"] for it in objects(report)[f"ConfigMap/{name}"]["excused"]} == {
            "annotation"
        }

    for name in kinds:
        app.delete(f"ConfigMap/{name}")
    gone = {"ConfigMap/paths:missing", "ConfigMap/nothing:missing"}
    assert drift(check(sandbox, 2, "app")) == gone


def test_annotation_that_cannot_be_read_makes_its_object_unknown(sandbox):
    App(sandbox).install(annotated(config_map(), {"helm-drift/ignore": "data["}))
    entry = objects(check(sandbox, 1, "app"))["ConfigMap/settings"]
    assert entry["state"] == "unknown"
    assert "helm-drift/ignore" in entry["reason"]


def test_held_drift_is_reported_with_its_reason(sandbox):
    app = App(sandbox).install(config_map())
    app.edit("ConfigMap/settings", {"metadata": {"annotations": {"helm-drift/hold": "outage"}}})
    check(sandbox, 0, "app")
    app.edit("ConfigMap/settings", {"data": {"mode": "debug"}})
    report = check(sandbox, 2, "app")
    assert drift(report) == {MODE}
    assert objects(report)["ConfigMap/settings"]["hold"] == "outage"
    assert "outage" in sandbox.drift("check", "app").stdout


def accept_into_file(sandbox):
    sandbox.drift("accept", "app", "--into", "drift-rules.yaml").expect(0)


def test_odd_names_are_accepted_by_their_printed_path_and_by_accept(sandbox):
    app = App(sandbox)
    app.define_widgets()
    keys = ["a.b/c", "it's", 'say "hi"', "$HOME `id`", "a,b", "*", "x:y", "naïve\tkey", "missing"]
    widget = resource(f"{app.group}/v1", "Widget", "gear", spec={"extra": {}})
    role = resource(f"{RBAC}/v1", "Role", "system:viewer")
    app.install(merged(widget, {"spec": {"extra": dict.fromkeys(keys, 1)}}), role, config_map())
    app.edit("Role/system:viewer", {"metadata": {"labels": {"a.b/c": "d"}}})
    app.delete("ConfigMap/settings")

    for key in keys:
        app.edit("Widget/gear", {"spec": {"extra": dict.fromkeys(keys, 1) | {key: 2}}})
        flags = [f"--ignore={address}" for address in drift(check(sandbox, 2, "app"))]
        assert check(sandbox, 0, "app", *flags)["warnings"] == []
        rules = sandbox.folder / "rules.yaml"
        rules.unlink(missing_ok=True)
        app.accept("--into", rules)

        # Each accepts that field alone.
        app.edit("Widget/gear", {"spec": {"extra": dict.fromkeys(keys, 2)}})
        for accepting in (flags, ["--rules", rules]):
            assert len(drift(check(sandbox, 2, "app", *accepting))) == len(keys) - 1

    accept_into_file(sandbox)
    assert check(sandbox, 0, "app", "--rules", "drift-rules.yaml")["warnings"] == []


def test_suggested_command_accepts_a_terminating_object(sandbox):
    app = App(sandbox).install(merged(config_map(), {"metadata": {"finalizers": ["a.b/c"]}}))
    app.delete("ConfigMap/settings", wait=False)
    accept_into_file(sandbox)
    assert drift(check(sandbox, 0, "app", "--rules", "drift-rules.yaml")) == set()
