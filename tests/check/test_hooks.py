"""Hooks whose objects last are declared as the last revision that ran them rendered them."""

import pytest

from support.app import App
from support.resources import annotated, config_map, deployment, merged, to_yaml

EVERY_TIME = "pre-install,pre-upgrade"
REVISION = "r{{ .Release.Revision }}"
ALWAYS, ONCE, READ = "ConfigMap/always", "ConfigMap/once", "ConfigMap/read"


def hook(name, events, **annotations):
    return annotated(config_map(name, made=REVISION), {"helm.sh/hook": events, **annotations})


def reader(name):
    return merged(deployment(), {"spec": {"template": {"spec": {"volumes": [volume(name)]}}}})


def volume(name):
    return {"name": "in", "configMap": {"name": name}}


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def test_hook_is_repaired_to_the_rendering_that_last_ran(sandbox, app, each_helm):
    app.install(
        hook("always", EVERY_TIME),
        hook("once", "pre-install"),
        hook("read", "pre-install"),
        hook(
            "never", "pre-rollback,pre-delete", **{"helm.sh/hook-delete-policy": "hook-succeeded"}
        ),
        reader("read"),
    )
    app.helm_upgrade()
    app.helm_upgrade("--no-hooks")
    sandbox.helm("rollback", "app", "1")
    assert app.check().states == {}

    app.edit(ONCE, {"data": {"made": "by hand"}})
    app.delete(ALWAYS)
    app.delete(READ)
    expected = {ONCE: "modified", ALWAYS: "missing", READ: "missing"}
    assert app.check(code=2, user="reader").states == expected
    app.fix()
    made = {name: app.get(name)["data"]["made"] for name in expected}
    assert made == {ONCE: "r1", ALWAYS: "r2", READ: "r1"}
    assert "labels" not in app.get(ALWAYS)["metadata"]

    # Nothing reads it, and no upgrade would bring it back.
    app.delete(ONCE)
    assert app.fix().json["changed"] is False
    app.helm_upgrade("--history-max=2")
    assert app.check().states == {}


def test_hook_is_still_checked_once_the_revision_that_ran_it_is_pruned(app):
    app.install(merged(hook("read", "pre-install"), {"data": {"size": "small"}}), reader("read"))
    for _ in range(2):
        app.helm_upgrade("--history-max=2")
    report = app.check()
    assert (report.states, "data.made" in str(report.json)) == ({}, True)

    app.edit(READ, {"data": {"size": "large"}})
    assert app.fix().actions == {READ: "patched"}
    assert [app.get(READ)["data"][key] for key in ("made", "size")] == ["r1", "small"]
    app.delete(READ)
    assert app.fix().json["changed"] is False


def test_object_that_helm_lost_when_it_became_a_hook_is_restored(app):
    app.install(config_map("always", made=REVISION))
    app.install(hook("always", EVERY_TIME))
    assert app.fix().actions == {ALWAYS: "created"}
    assert app.get(ALWAYS)["data"] == {"made": "r2"}


def test_history_is_read_only_for_a_hook_that_did_not_run(sandbox, app):
    def requests_for_records():
        proxy = sandbox.proxy()
        app.check(via=proxy)
        return len([each for each in proxy.requests if each.path.endswith("/secrets")])

    app.install(config_map())
    without_hooks = requests_for_records()
    app.install(config_map(), hook("always", EVERY_TIME))
    assert requests_for_records() == without_hooks
    app.helm_upgrade("--no-hooks")
    assert requests_for_records() == without_hooks + 1


def test_hook_of_a_plain_manifest_need_not_exist_and_is_never_created(sandbox, app):
    path = sandbox.write("all.yaml", to_yaml(hook("always", EVERY_TIME)))
    assert app.report("fix", "--manifest", path, code=0).json["changed"] is False
    assert app.get(ALWAYS) is None
