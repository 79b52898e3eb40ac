"""`fix --restart` rolls the workloads that read a repaired ConfigMap or Secret."""

from base64 import b64encode

import pytest

from support.app import App, is_write, writes
from support.hooks import failing
from support.proxy import refusal
from support.resources import HOLD, annotations, config_map, in_container, merged, secret, workload

SETTINGS, LOGIN = "ConfigMap/settings", "Secret/login"
WEB, DB, IDLE = "Deployment/web", "StatefulSet/db", "Deployment/idle"
DUE = "helm-drift/restart-due"
DEBUG = {"data": {"mode": "debug"}}


def reader(name, volume):
    body = workload(*name.split("/"), "app:1", replicas=0)
    return merged(body, {"spec": {"template": {"spec": {"volumes": [{"name": "in", **volume}]}}}})


@pytest.fixture
def app(sandbox):
    return App(sandbox).install(
        config_map(),
        config_map("other"),
        secret(password="one"),
        reader(WEB, {"configMap": {"name": "settings"}}),
        reader(DB, {"secret": {"secretName": "login"}}),
        reader(IDLE, {"configMap": {"name": "other"}}),
    )


def rolled(app):
    templates = {name: app.get(name)["spec"]["template"] for name in (WEB, DB, IDLE)}
    marks = {name: each["metadata"].get("annotations", {}) for name, each in templates.items()}
    return {name for name in marks if "kubectl.kubernetes.io/restartedAt" in marks[name]}


def test_readers_are_named_and_with_the_flag_rolled_after_the_repair(sandbox, app):
    app.edit(SETTINGS, DEBUG)
    (warning,) = app.fix().json["warnings"]
    assert WEB in warning
    assert "--restart" in warning

    app.edit(SETTINGS, DEBUG)
    app.edit(LOGIN, {"data": {"password": b64encode(b"two").decode()}})
    app.fix("--restart", "--dry-run", code=2)
    assert rolled(app) == set()

    proxy = sandbox.proxy()
    report = app.fix("--restart", via=proxy)
    assert rolled(app) == {name for name in report.states if report[name].get("restarted")}
    assert rolled(app) == {WEB, DB}
    order = [request.path for request in writes(proxy)]
    assert set(order[-4:-2]) == {app.path(WEB), app.path(DB)}
    assert not any(DUE in app.get(name)["metadata"]["annotations"] for name in (SETTINGS, LOGIN))
    assert app.fix("--restart").json["changed"] is False


def test_reverted_workload_is_restarted_but_no_held_one_and_none_for_a_label(app):
    app.edit(SETTINGS, DEBUG)
    app.edit(WEB, in_container(image="app:debug"))
    app.edit(LOGIN, {"data": {"password": b64encode(b"two").decode()}})
    app.edit(DB, annotations({HOLD: "migration"}))
    app.edit("ConfigMap/other", {"metadata": {"labels": {"debug": "yes"}}})

    report = app.fix("--restart")
    assert report.actions == dict.fromkeys([SETTINGS, "ConfigMap/other", LOGIN, WEB], "patched")
    assert rolled(app) == {WEB}
    assert [each for each in report.json["warnings"] if DB in each and "held" in each]


@pytest.mark.parametrize("damage", ["edit", "deletion"])
def test_restart_that_broke_off_is_finished_by_the_next_run(sandbox, app, damage):
    app.edit(LOGIN, {"data": {"password": b64encode(b"two").decode()}})
    app.edit(SETTINGS, DEBUG) if damage == "edit" else app.delete(SETTINGS)

    def is_restart_of_web(request):
        return is_write(request) and request.path == app.path(WEB)

    proxy = sandbox.proxy(failing(is_restart_of_web, refusal(403, "Forbidden", "not now")))
    assert app.fix("--restart", code=1, via=proxy).actions[WEB] == "failed"
    assert rolled(app) == {DB}
    assert WEB in app.fix().json["warnings"][0]

    report = app.fix("--restart")
    assert [name for name in report.states if report[name].get("restarted")] == [WEB]
    assert rolled(app) == {WEB, DB}
    assert app.fix("--restart").json["changed"] is False


@pytest.mark.parametrize("flags", [[], ["--always-upgrade"]], ids=["drift alone", "other inputs"])
def test_upgrade_names_the_readers_and_with_the_flag_rolls_them(app, flags):
    app.edit(SETTINGS, DEBUG)
    (warning,) = app.upgrade(*flags).json["warnings"]
    assert WEB in warning
    assert rolled(app) == set()

    # The added key is left to a repair ahead of Helm.
    app.edit(SETTINGS, merged(DEBUG, {"data": {"added": "by hand"}}))
    assert app.diff(*flags).preview["rollouts"] == []
    for report in (
        app.diff("--restart", *flags),
        app.upgrade("--restart", "--show-preview", *flags),
    ):
        assert report[WEB]["restarted"] is True
        assert [each["name"] for each in report.preview["rollouts"]] == ["web"]
    assert rolled(app) == {WEB}
    assert app.upgrade("--restart").json["changed"] is False


def test_edit_that_the_chart_looks_up_is_previewed_as_reverted_and_its_reader_named(sandbox):
    looked_up = (
        """{{ dig `data` `mode` `safe` (lookup `v1` `ConfigMap` .Release.Namespace `settings`) }}"""
    )
    app = App(sandbox).install(
        config_map(mode=looked_up), reader(WEB, {"configMap": {"name": "settings"}})
    )
    app.edit(SETTINGS, DEBUG)
    preview = app.diff("--set", "other=value")
    assert (preview.fates, preview.chart_changes) == ({f"{SETTINGS}:data.mode": "reverted"}, {})
    for report in (preview, app.upgrade("--set", "other=value")):
        assert f"{WEB} reads {SETTINGS}" in " ".join(report.json["warnings"])
