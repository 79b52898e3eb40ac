"""A preview names a refusal exactly when Helm then fails, and `upgrade` acts on that knowledge."""

import pytest

from support.app import App
from support.resources import (
    annotated,
    autoscaler,
    config_map,
    deployment,
    in_container,
    job,
    merged,
    secret,
    to_yaml,
    widget_definition,
)
from support.sandbox import SKIP_SCHEMAS

SETTINGS, WEB, LOGIN = "ConfigMap/settings", "Deployment/web", "Secret/login"
TUNABLE = config_map(mode="{{ .Values.mode }}")


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def refused(report):
    return {name for name, change in report.chart_changes.items() if "refusal" in change}


def with_container(**fields):
    web = deployment()
    web["spec"]["template"]["spec"]["containers"][0] |= fields
    return web


def with_variables(*pairs):
    return with_container(
        env=[dict(zip(("name", "value"), pair.split("="), strict=True)) for pair in pairs]
    )


def test_mistyped_field_of_a_new_object_is_refused_only_by_server_side_apply(app, each_helm):
    app.install(config_map()).declare(config_map(), with_container(imagePullPolcy="Always"))
    assert refused(app.diff()) == ({WEB} if each_helm == 4 else set())
    app.upgrade(code=1 if each_helm == 4 else 0)


def test_repeated_key_is_refused_by_both_apply_methods(app, each_helm):
    app.install(with_variables("ZONE=north", "STRICT=no", "SEED=a"))
    app.declare(with_variables("ZONE=north", "STRICT=no", "SEED=b", "STRICT=yes"))
    assert refused(app.diff()) == {WEB}
    app.upgrade(code=1)


def test_unchanged_object_that_helm_cannot_write_makes_drift_a_repair(sandbox, app, each_helm):
    method = ["--server-side=false"] if each_helm == 4 else []
    replace = "--force-replace" if each_helm == 4 else "--force"
    app.declare(TUNABLE, job(suspend=True), mode="safe").helm_upgrade(*method)
    assert refused(app.diff("--set", "mode=fast")) == set()
    assert refused(app.diff("--set", "mode=fast", replace)) == {"Job/migrate"}
    text = sandbox.drift(
        "diff", "app", app.chart, SKIP_SCHEMAS, "--set", "mode=fast", replace
    ).stdout
    assert "Job/migrate  written unchanged by Helm, and would be refused" in text

    app.edit(SETTINGS, {"data": {"mode": "edited"}})
    report = app.upgrade(replace)
    assert (report.release["action"], app.history()) == ("repaired", ["deployed"])
    assert "Job/migrate" in report.release["reason"]


def test_flags_that_helm_would_fail_on_stop_the_run_before_it(app):
    app.install(TUNABLE, mode="safe")
    report = app.upgrade("--set", "mode=fast", "--force-replace", code=1)
    assert "--force-replace" in report.json["msg"]
    assert "--force-conflicts" not in report.output
    assert app.history() == ["deployed"]


@pytest.mark.parametrize("author", ["an autoscaler", "an edit that was put back", None])
def test_conflict_of_a_rollback_is_foreseen(sandbox, app, author):
    app.install(deployment(), autoscaler()).install(deployment(image="web:2"), autoscaler())
    if author == "an autoscaler":
        app.edit(WEB, {"spec": {"replicas": 3}}, by="kube-controller-manager")
    elif author:
        app.edit(WEB, in_container(image="web:hotfix"))
        app.edit(WEB, in_container(image="web:2"))
    report = app.report("diff", "app", "--revision", "1", code=2)
    assert refused(report) == ({WEB} if author else set())
    assert (
        refused(app.report("diff", "app", "--revision", "1", "--force-conflicts", code=2)) == set()
    )
    sandbox.run("helm", "rollback", "app", "1").expect(1 if author else 0)


def test_every_conflict_of_a_rollback_is_named(app):
    app.install(config_map(mode="safe", size="small")).install(config_map(mode="fast", size="big"))
    app.edit(SETTINGS, {"data": {"mode": "edited", "size": "edited"}})
    assert (
        "owns data.mode, data.size" in app.report("diff", "app", "--revision", "1", code=2).output
    )


def test_object_that_becomes_a_hook_is_no_move_and_is_there_afterwards(app, each_helm):
    app.install(config_map(), secret(password="one"))
    app.declare(config_map(), annotated(secret(password="one"), {"helm.sh/hook": "pre-upgrade"}))
    assert f"{LOGIN} becomes a hook" in " ".join(app.diff().json["warnings"])
    app.upgrade()
    assert app.get(LOGIN) is not None
    assert app.upgrade().json["changed"] is False


def test_gate_lets_through_only_the_drift_that_the_new_manifest_agrees_with(app):
    app.install(TUNABLE, deployment(), mode="safe")
    app.edit(SETTINGS, {"data": {"mode": "edited"}})
    app.edit(WEB, in_container(image="web:hotfix"))
    flags = ["--set", "mode=edited", "--on-drift", "report"]
    assert app.upgrade(*flags, code=2).release["code"] == "gated"
    app.fix("--only", WEB)
    assert app.upgrade(*flags).release["action"] == "upgraded"


@pytest.mark.parametrize("folder", ["", "charts/cache/"], ids=["chart", "subchart"])
def test_changed_definition_in_crds_is_named_and_with_the_flag_applied(app, folder):
    name = f"CustomResourceDefinition/widgets.{app.group}"

    def declare(short_name):
        names = {"spec": {"names": {"shortNames": [short_name]}}}
        files = {
            "charts/cache/Chart.yaml": "{apiVersion: v2, name: cache, version: 1.0.0}",
            f"{folder}crds/widgets.yaml": to_yaml(merged(widget_definition(app.group), names)),
        }
        return app.declare(TUNABLE, files=files, mode="safe")

    app.delete_at_end(name)
    declare("old").helm_upgrade()
    (warning,) = declare("new").diff("--set", "mode=fast").json["warnings"]
    assert name in warning
    assert app.upgrade("--set", "mode=fast", "--crds").actions == {name: "patched"}
    assert app.get(name)["spec"]["names"]["shortNames"] == ["new"]
    again = app.upgrade("--set", "mode=fast", "--crds").json
    assert (again["changed"], again["warnings"]) == (False, [])
