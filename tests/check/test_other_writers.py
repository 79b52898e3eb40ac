"""Hooks, admission and unknown controllers, which write to a release as no person does."""

import dataclasses
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.app import App, is_write, writes
from support.hooks import failing
from support.proxy import refusal
from support.resources import annotated, config_map, deployment, merged, resource
from support.sandbox import SKIP_SCHEMAS, eventually
from support.verdicts import drift

SETTINGS, WEB = "ConfigMap/settings", "Deployment/web"


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def excuses(entry):
    return {excuse["path"]: excuse["code"] for excuse in entry["excused"]}


def test_what_a_hook_wrote_stays_excused_in_later_revisions(sandbox, app):
    container = {"name": "main", "image": "setup:1", "args": ["label", "cm", "--all", "ready=yes"]}
    spec = {"restartPolicy": "Never", "containers": [container]}
    hook = annotated(resource("v1", "Pod", "setup", spec=spec), {"helm.sh/hook": "post-install"})
    app.declare(config_map(token="unset", mode="safe"), config_map("later"), hook)
    with ThreadPoolExecutor() as pool:
        install = pool.submit(app.helm_upgrade, "--timeout=60s")
        eventually(lambda: install.done() or app.get("Pod/setup"), "the hook")
        # No kubelet runs the pod, so the test plays it.
        app.edit(SETTINGS, {"data": {"token": "generated"}}, by="setup")
        app.edit(SETTINGS, {"metadata": {"labels": {"ready": "yes"}}}, by="kubectl-label")
        app.edit(SETTINGS, {"data": {"mode": "debug"}}, by="kubectl-edit")
        app.edit("ConfigMap/later", {"metadata": {"labels": {"a": "b"}}}, by="kubectl-label")
        app.edit("Pod/setup/status", {"status": {"phase": "Succeeded"}}, by="kubelet")
        install.result()
    # The server keeps whole seconds.
    time.sleep(1 - time.time() % 1 + 0.05)
    app.edit("ConfigMap/later", {"data": {"mode": "debug"}}, by="setup")
    by_hook = {"data.token": "hook", "metadata.labels.ready": "hook"}

    report = app.check(code=2)
    later = {"ConfigMap/later:data.mode", "ConfigMap/later:metadata.labels.a"}
    assert drift(report.json) == {f"{SETTINGS}:data.mode", *later}
    assert excuses(report[SETTINGS]) == by_hook
    assert "Pod/setup" in report[SETTINGS]["excused"][0]["reason"]
    app.fix()
    assert app.get(SETTINGS)["data"] == {"token": "generated", "mode": "safe"}

    app.install(config_map(mode="safe", token="generated"), config_map("later"))
    assert excuses(app.check(user="reader")[SETTINGS]) == {"metadata.labels.ready": "hook"}


def test_admission_on_create_is_told_from_a_value_of_another_revision(sandbox, app, each_helm):
    """To the server, a proxy that rewrites Helm's request is the same as a mutating webhook."""

    def admit(request):
        if request.method == "GET" or "/configmaps" not in request.path:
            return None
        body = request.body.replace(b"public-registry", b"mirror")
        return proxy.forward(dataclasses.replace(request, body=body))

    proxy = sandbox.proxy(admit)
    app.declare(config_map(registry="public-registry", mode="old"))
    sandbox.helm("install", "app", app.chart, SKIP_SCHEMAS, via=proxy)
    assert excuses(app.check()[SETTINGS]) == {"data.registry": "admission"}

    app.declare(config_map(registry="public-registry", mode="new"))
    sandbox.helm("upgrade", "app", app.chart, SKIP_SCHEMAS, via=proxy)
    time.sleep(1)
    app.edit(SETTINGS, {"data": {"mode": "old"}}, by="helm")
    # Had the revision finished before that write, its time alone would show the drift.
    app.edit(app.record(2), {"metadata": {"labels": {"modifiedAt": "1"}}}, by="Helm")
    time.sleep(1)
    for report in (app.check(code=2, user="reader"), app.fix()):
        assert drift(report.json) == {f"{SETTINGS}:data.mode"}
        assert excuses(report[SETTINGS]) == {"data.registry": "admission"}
    assert app.get(SETTINGS)["data"] == {"registry": "mirror", "mode": "new"}
    assert {each["manager"] for each in app.get(SETTINGS)["metadata"]["managedFields"]} == {"helm"}
    assert excuses(app.check(user="reader")[SETTINGS]) == {"data.registry": "admission"}

    app.delete(SETTINGS)
    assert app.fix(via=proxy).actions == {SETTINGS: "created"}
    assert excuses(app.check(user="reader")[SETTINGS]) == {"data.registry": "admission"}


def test_write_of_an_upgrade_whose_record_was_deleted_is_drift(app):
    app.install(config_map(mode="safe"))
    time.sleep(1)
    app.edit(SETTINGS, {"data": {"mode": "broken"}}, by="helm")
    assert drift(app.check(code=2, user="reader").json) == {f"{SETTINGS}:data.mode"}
    app.fix()
    assert app.get(SETTINGS)["data"] == {"mode": "safe"}


def test_neighbour_of_a_repair_that_broke_off_is_still_drift(sandbox, app, each_helm):
    def with_args(*args):
        container = {"name": "web", "image": "web:1", "args": list(args)}
        return {"spec": {"template": {"spec": {"containers": [container]}}}}

    app.install(merged(deployment(), with_args("a", "b")))
    time.sleep(1)
    app.edit(WEB, with_args("x", "y"))
    args = f"{WEB}:spec.template.spec.containers[name=web].args"

    def is_second_write(request):
        return is_write(request) and b"managedFields" in request.body

    proxy = sandbox.proxy(failing(is_second_write, refusal(403, "Forbidden", "not now")))
    app.fix("--only", f"{args}[0]", code=1, via=proxy)
    assert drift(app.check(code=2).json) == {f"{args}[1]"}


def test_warning_about_an_unknown_controller_has_a_rule_that_accepts_just_that(sandbox, app):
    app.install(deployment())
    container = "/spec/template/spec/containers/0"
    retag = [{"op": "replace", "path": f"{container}/image", "value": "web:2"}]
    app.edit(WEB, retag, by="in-house/tagger[v2]")
    (warning,) = app.fix().json["warnings"]
    assert "--changed people" in warning
    rules = sandbox.write("rules.yaml", f"ignore:\n  - {warning[warning.index('{') :]}\n")

    app.edit(WEB, retag, by="in-house/tagger[v2]")
    report = app.fix("--rules", rules)
    assert (report.json["changed"], report.json["warnings"]) == (False, [])
    assert list(excuses(report[WEB]).values()) == ["rule"]
    app.edit(WEB, [retag[0] | {"value": "web:by-hand"}])
    report = app.fix("--rules", rules)
    assert (report.actions, report.json["warnings"]) == ({WEB: "patched"}, [])


def test_changed_people_leaves_controllers_alone_but_not_what_has_no_author(sandbox, app):
    app.install(config_map(tuned="1", edited="1", removed="1"))
    app.edit(SETTINGS, {"data": {"tuned": "2", "removed": None}}, by="tuner")
    app.edit(SETTINGS, {"data": {"edited": "2"}})
    report = app.fix("--changed", "people")
    assert drift(report.json) == {f"{SETTINGS}:data.edited", f"{SETTINGS}:data.removed"}
    assert excuses(report[SETTINGS]) == {"data.tuned": "controller"}
    assert app.get(SETTINGS)["data"] == {"tuned": "2", "edited": "1", "removed": "1"}

    proxy = sandbox.proxy()
    assert app.upgrade("--changed", "people", via=proxy).release["action"] == "none"
    assert writes(proxy) == []
    assert drift(app.check(code=2).json) == {f"{SETTINGS}:data.tuned"}
