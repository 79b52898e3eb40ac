"""`adopt` finds the values that make the chart render what is live."""

import json
import stat
from base64 import b64encode

import pytest
import yaml

from support.app import App, writes
from support.resources import annotated, config_map, in_container, merged, secret
from support.verdicts import schema

SETTINGS, WEB, LOGIN = "ConfigMap/settings", "Deployment/web", "Secret/login"
WORKLOAD = """\
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: {{ .Values.replicaCount }}
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - name: main
              image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
              resources: {{ toJson .Values.resources }}
"""


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def test_values_that_are_found_make_the_edits_permanent(sandbox, app, each_helm):
    defaults = {"replicaCount": 1, "image": {"repository": "web", "tag": "v1"}, "resources": {}}
    app.declare(files={"templates/web.yaml": WORKLOAD}, **defaults)
    app.helm_upgrade("--set", "image.repository=mirror/web")
    resources = {"limits": {"memory": "1Gi"}}
    app.edit(WEB, {"spec": {"replicas": 3}})
    app.edit(WEB, in_container(image="mirror/web:v2", resources=resources))

    proxy, file = sandbox.proxy(), sandbox.folder / "hotfix.yaml"
    report = app.adopt("--into", file, via=proxy)
    schema("report").validate(report.json)
    found = {"replicaCount": 3, "image": {"tag": "v2"}, "resources": resources}
    assert report.release["adoption"]["values"] == yaml.safe_load(file.read_text()) == found
    assert "chart_changes" not in report.release
    assert (writes(proxy), app.history()) == ([], ["deployed"])

    generation = app.get(WEB)["metadata"]["generation"]
    app.upgrade("--reuse-values", "-f", file)
    assert app.get(WEB)["metadata"]["generation"] == generation
    assert app.check().states == {}


def test_own_file_is_edited_in_place_with_the_stored_chart(sandbox, app, each_helm):
    notes = """{checksum/settings: {{ sha256sum .Values.mode }}, roll: {{ randAlpha 8 }} }"""
    version = "{app: web, version: {{ .Values.image.tag }} }"
    web = WORKLOAD.replace("{labels: {app: web}}", f"{{labels: {version}, annotations: {notes} }}")
    hook = annotated(config_map(mode="{{ .Values.mode }}"), {"helm.sh/hook": "pre-install"})
    app.declare(hook, files={"templates/web.yaml": web}, resources={})
    own = (
        "mode: safe\r\nreplicaCount: &count 1\r\nspare: *count\r\n"
        "image:\r\n    tag: 'v1'  # pinned\r\n    repository: web\r\n"
    )
    file = sandbox.folder / "values.yaml"
    file.write_bytes(own.encode())
    app.helm_upgrade("-f", file)
    app.edit(WEB, {"spec": {"replicas": 3}})
    app.edit(WEB, in_container(image="web:v2"))
    app.edit(SETTINGS, {"data": {"mode": "fast"}})
    update = ["adopt", "app", "--update", file]

    text = sandbox.drift(*update, "--dry-run").expect(2).stdout
    assert "-    tag: 'v1'  # pinned\n+    tag: 'v2'  # pinned\n" in text
    assert file.read_bytes() == own.encode()
    for is_changed in (True, False):
        report = app.report(*update, code=2)
        schema("report").validate(report.json)
        assert report.json["changed"] is is_changed
        assert file.read_bytes() == own.replace("v1", "v2").replace("safe", "fast").encode()
    assert report[WEB]["code"] == "not_editable"
    assert "&count" in report[WEB]["reason"]


def test_file_that_a_later_one_overrides_is_left_alone(sandbox, app):
    base, prod = (sandbox.write(name, "mode: safe\n") for name in ("base.yaml", "prod.yaml"))
    app.install(config_map(mode="{{ .Values.mode }}"), mode="safe")
    app.edit(SETTINGS, {"data": {"mode": "fast"}})

    assert (
        "has that key too"
        in app.adopt("-f", base, "-f", prod, "--update", base, code=1).json["msg"]
    )
    app.adopt("-f", base, "-f", prod, "--update", prod)
    assert (base.read_text(), prod.read_text()) == ("mode: safe\n", "mode: fast\n")


def test_accepted_edit_is_adopted_by_name_and_chance_hides_no_side_effect(app):
    file = "cookie={{ randAlpha 8 }}\naudit={{ .Values.mode }}\n"
    settings = config_map(mode="{{ .Values.mode }}", size="{{ .Values.size }}", file=file)
    app.install(settings, mode="safe", size="small")
    app.edit(SETTINGS, {"data": {"mode": "fast", "size": "large"}})
    app.accept("--only", f"{SETTINGS}:data.size")

    assert app.adopt(code=2)[SETTINGS]["code"] == "side_effects"
    adoption = app.adopt("--only", f"{SETTINGS}:data.size").release["adoption"]
    assert adoption["values"] == {"size": "large"}


def test_key_that_the_server_would_refuse_and_a_missing_subchart_are_named(sandbox, app):
    frozen = merged(config_map("frozen", mode="{{ .Values.mode }}"), {"immutable": True})
    sub = {"charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}"}
    sub["charts/sub/templates/a.yaml"] = json.dumps(config_map("sub"))
    app.declare(config_map(mode="{{ .Values.mode }}"), frozen, files=sub, mode="safe")
    app.helm_upgrade()
    app.edit(SETTINGS, {"data": {"mode": "fast"}})

    assert "refuse ConfigMap/frozen" in app.adopt("--side-effects", code=2)[SETTINGS]["reason"]
    assert "ConfigMap/sub" in app.report("adopt", "app", code=1).json["msg"]


def test_probe_gets_another_handler_as_a_whole_or_not_at_all(sandbox, app):
    web = WORKLOAD.replace(
        "resources: {{ toJson .Values.resources", "readinessProbe: {{ toJson .Values.readinessProbe"
    )
    defaults = {"replicaCount": 1, "image": {"repository": "web", "tag": "v1"}}
    probe = {"exec": {"command": ["ok"]}, "periodSeconds": 5}
    app.declare(files={"templates/web.yaml": web}, readinessProbe=probe, **defaults)
    app.helm_upgrade()
    other = {"exec": None, "tcpSocket": {"port": 80}}
    app.edit(WEB, in_container(image="web:v1", readinessProbe=other | {"periodSeconds": 5}))

    only = "deploy/web:spec.template.spec.containers[*].readinessProbe.tcpSocket"
    assert "would refuse" in app.adopt("--only", only, code=2)[WEB]["reason"]
    file = sandbox.write("values.yaml", "")
    app.adopt("--update", file)
    assert yaml.safe_load(file.read_text()) == {"readinessProbe": other}


def test_side_effects_and_changes_without_a_value_are_named(sandbox, app):
    mode = "{{ .Values.mode }}"
    app.install(config_map(mode=mode, size="small"), config_map("worker", mode=mode), mode="safe")
    app.edit(SETTINGS, {"data": {"mode": "hotfix", "size": "large"}})

    only = ["--only", "cm/settings:data.mode"]
    report = app.adopt(*only, code=2)
    assert report.release["adoption"]["values"] == {}
    assert report[SETTINGS]["code"] == "side_effects"
    assert "mode=hotfix" in report[SETTINGS]["reason"]
    (other,) = report.release["chart_changes"]
    (change,) = other["changes"]
    assert (other["name"], change["before"], change["after"]) == ("worker", "safe", "hotfix")

    result = sandbox.drift("adopt", "app", app.chart, "--side-effects").expect(2)
    assert yaml.safe_load(result.stdout) == {"mode": "hotfix"}
    assert "ConfigMap/worker" in result.stdout
    assert "no value of the chart was found for data.size" in result.stdout

    mine = sandbox.write("values.yaml", "mode: mine\n")
    assert app.adopt(*only, "--into", mine, code=1).json["code"] == "bad_input"
    assert mine.read_text() == "mode: mine\n"


def test_secret_value_is_adopted_only_with_show_secrets(sandbox, app):
    password = "correct-horse-battery"
    encoded = b64encode(password.encode()).decode()
    app.install(secret(password="{{ .Values.password }}"), password="first-password")
    app.edit(LOGIN, {"data": {"password": encoded}})
    file = sandbox.folder / "hotfix.yaml"

    report = app.adopt("--into", file, code=2)
    assert report[LOGIN]["code"] == "secret_value"
    assert [each for each in (password, encoded, "first-password") if each in report.output] == []

    app.adopt("--into", file, "--show-secrets", "--dry-run", code=2)
    assert not file.exists()

    app.adopt("--into", file, "--show-secrets")
    assert yaml.safe_load(file.read_text()) == {"password": password}
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_list_with_a_secret_item_of_the_release_is_not_printed(sandbox, app):
    password = "correct-horse-battery"
    login = secret(url="db://app:{{ (last .Values.env).value }}@db")
    web = WORKLOAD.replace("resources: {{ toJson .Values.resources", "env: {{ toJson .Values.env")
    image = {"repository": "web", "tag": "v1"}
    app.declare(login, files={"templates/web.yaml": web}, replicaCount=1, image=image)
    log, key = {"name": "LOG", "value": "info"}, {"name": "KEY", "value": password}
    app.helm_upgrade("--set-json", f"env={json.dumps([log, key])}")
    edited = [log | {"value": "debug"}, key]
    app.edit(WEB, in_container(env=edited))

    report = app.adopt(code=2)
    assert report[WEB]["code"] == "secret_value"
    assert password not in report.output
    assert app.adopt("--show-secrets").release["adoption"]["values"] == {"env": edited}

    # The user's own file has that item already.
    file = sandbox.write("values.yaml", yaml.safe_dump({"env": [log, key]}))
    assert password not in app.adopt("--update", file).output
    assert yaml.safe_load(file.read_text()) == {"env": edited}


def test_large_integer_of_the_release_is_no_side_effect(app):
    defaults = {"replicaCount": 1, "image": {"repository": "web", "tag": "v1"}, "resources": {}}
    app.declare(files={"templates/web.yaml": WORKLOAD}, **defaults)
    app.helm_upgrade("--set", "image.tag=20240101")
    app.edit(WEB, {"spec": {"replicas": 3}})

    for flags in ([], ["--set", "image.tag=20240101"]):
        report = app.adopt(*flags)
        assert report.release["adoption"]["values"] == {"replicaCount": 3}
        assert report.chart_changes == {}


def test_helm_that_loses_the_cluster_does_not_count_against_a_value(sandbox, app):
    def fail_from_first_trial(times):
        script = f"""#!/bin/sh
            if grep -qs hotfix "$TMPDIR"/*/values.json; then echo >>failures; fi
            if [ -e failures ] && [ "$(wc -l <failures)" -le {times} ]; then
              echo "Error: Kubernetes cluster unreachable" >&2; exit 1
            fi
            exec helm "$@"
        """
        (sandbox.folder / "failures").unlink(missing_ok=True)
        sandbox.write("failing-helm", script).chmod(0o755)
        sandbox.env["HELM_BIN"] = str(sandbox.folder / "failing-helm")

    app.install(config_map(mode="{{ .Values.mode }}"), mode="safe")
    app.edit(SETTINGS, {"data": {"mode": "hotfix"}})

    fail_from_first_trial(times=1)
    assert app.adopt().release["adoption"]["values"] == {"mode": "hotfix"}
    fail_from_first_trial(times=1000)
    assert "cluster unreachable" in app.adopt(code=1).json["msg"]
