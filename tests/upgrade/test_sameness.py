"""`upgrade` proves "same" from renderings, also for charts that read the cluster."""

from base64 import b64decode, b64encode

import pytest

from support.app import App, files_in
from support.helm_spy import HelmSpy
from support.resources import config_map, secret, to_yaml, widget, widget_definition

SETTINGS, LOGIN = "ConfigMap/settings", "Secret/login"
READS_SOURCE = config_map(
    mode='{{ (lookup "v1" "ConfigMap" .Release.Namespace "source").data.mode }}'
)
# As Bitnami's and Grafana's charts keep a generated password.
KEEPS_PASSWORD = """\
{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
{{- if and .Values.insists .Release.IsUpgrade (not $old) }}{{ fail "the Secret is gone" }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $old }}
"""
UNSTEADY = {
    "unused-helper": {"templates/_unused.tpl": '{{ define "x" }}{{ randAlpha 5 }}{{ end }}'},
    "random-line": {"templates/a.yaml": to_yaml(config_map("a", a="x{{ randAlpha 9 }}"))},
    "revision": {"templates/a.yaml": to_yaml(config_map("a", a="r{{ .Release.Revision }}"))},
}


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def action(report):
    return report.release["action"]


def password(app):
    return b64decode(app.get(LOGIN)["data"]["password"]).decode()


@pytest.mark.parametrize("beside", UNSTEADY)
def test_change_that_lookup_brings_is_deployed_whatever_else_varies(app, beside):
    app.create(config_map("source", mode="one"))
    app.declare(READS_SOURCE, files=UNSTEADY[beside]).upgrade()
    assert action(app.upgrade()) == "none"

    app.edit("ConfigMap/source", {"data": {"mode": "two"}})
    assert action(app.upgrade()) == "upgraded"
    assert app.get(SETTINGS)["data"] == {"mode": "two"}
    assert action(app.upgrade()) == "none"


def test_api_that_appears_in_the_cluster_is_a_change(app):
    has_widgets = '{{ .Capabilities.APIVersions.Has "' + app.group + '/v1" }}'
    app.declare(config_map(mode=f"is {has_widgets}"), files=UNSTEADY["random-line"]).upgrade()
    app.define_widgets()
    assert action(app.upgrade()) == "upgraded"
    assert app.get(SETTINGS)["data"] == {"mode": "is true"}


def test_plain_chart_is_settled_without_helm(sandbox, app):
    app.declare(config_map(), files=UNSTEADY["random-line"]).upgrade()
    spy = HelmSpy(sandbox)
    assert (action(app.upgrade()), spy.calls) == ("none", [])


def test_another_apply_method_is_a_change(app):
    app.declare(config_map()).upgrade("--server-side=false")
    assert app.upgrade("--server-side=true").release["causes"] == ["apply_method"]


def test_edited_password_is_not_adopted_through_lookup(sandbox, app, each_helm):
    sandbox.chart(KEEPS_PASSWORD)
    app.upgrade()
    original, edited = password(app), b64encode(b"edited-by-hand").decode()
    assert action(app.upgrade()) == "none"

    app.edit(LOGIN, {"data": {"password": edited}})
    report = app.upgrade("--set", "other=value")
    assert (action(report), password(app)) == ("upgraded", original)
    assert edited not in report.output + sandbox.helm("get", "manifest", "app").stdout
    (backup,) = files_in(app.default_backups)
    assert edited in backup.read_text()


@pytest.mark.parametrize("insists", ["false", "true"], ids=["regenerates", "fails-without-it"])
def test_deleted_secret_comes_back_with_its_password(sandbox, app, insists):
    sandbox.chart(KEEPS_PASSWORD)
    flags = ["--set", f"insists={insists}"]
    app.upgrade(*flags)
    original = password(app)
    app.delete(LOGIN)
    assert app.upgrade(*flags).json["in_sync"]
    assert password(app) == original


def test_secret_that_the_chart_drops_is_saved_if_it_has_a_value_of_its_own(app):
    app.declare(config_map(), secret(password="declared")).upgrade()
    stored = b64encode(b"stored-by-an-operator").decode()
    app.edit(LOGIN, {"data": {"token": stored}}, by="operator")
    app.declare(config_map()).upgrade()
    assert app.get(LOGIN) is None
    (backup,) = files_in(app.default_backups)
    assert stored in backup.read_text()


def test_password_of_plain_helms_install_is_not_rotated_for_the_revision_number(app, each_helm):
    app.declare(secret(password="x{{ randAlphaNum 16 }}"), files=UNSTEADY["revision"])
    app.helm_upgrade()
    assert action(app.upgrade()) == "none"


def test_deleted_secret_comes_back_with_its_password_after_a_failed_upgrade(sandbox, app):
    label = '{name: login, labels: {version: "v{{ .Values.version }}"}}'
    invalid = to_yaml(config_map(**{"{{ .Values.key }}": "x"}))
    sandbox.chart(
        KEEPS_PASSWORD.replace("{name: login}", label), files={"templates/a.yaml": invalid}
    )
    app.upgrade("--set", "version=1,key=valid")
    original = password(app)
    app.upgrade("--set", "version=2,key=not valid", code=1)
    app.delete(LOGIN)
    app.upgrade("--set", "version=2,key=valid")
    assert password(app) == original


def test_object_that_needs_the_charts_own_crd_is_deployed_by_the_second_run(app):
    app.delete_at_end(f"CustomResourceDefinition/widgets.{app.group}")
    guarded = '{{ if .Capabilities.APIVersions.Has "' + app.group + '/v1" }}\n'
    guarded += to_yaml(widget(app.group, colour="red")) + "{{ end }}"
    app.declare(widget_definition(app.group), files={"templates/widget.yaml": guarded}).upgrade()
    app.wait_for_widgets()
    assert [action(app.upgrade()) for _ in range(2)] == ["upgraded", "none"]
    assert app.get("Widget/gear")


def test_accepted_rotation_that_the_chart_looks_up_is_no_change(sandbox, app):
    sandbox.chart(KEEPS_PASSWORD)
    app.upgrade()
    app.edit(LOGIN, {"data": {"password": b64encode(b"rotated").decode()}})
    assert action(app.upgrade("--ignore", f"{LOGIN}:data.password")) == "none"
    assert password(app) == "rotated"
