"""Releases whose manifest is not the whole truth: failed revisions, and APIs that were removed."""

import pytest

from support.app import App, writes
from support.crds import wait_for_mention, wait_for_status
from support.resources import (
    config_map,
    deployment,
    job,
    merged,
    to_yaml,
    widget,
    widget_definition,
)
from support.sandbox import SKIP_SCHEMAS
from support.verdicts import drift

SETTINGS, WEB = "ConfigMap/settings", "Deployment/web"
# Helm comes to a Job after the other kinds in these tests.
REFUSED = job("refused", parallelism=-1)


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def fail_to_upgrade(app, *resources):
    """Helm writes the resources, and fails on one more."""
    app.declare(*resources, REFUSED)
    app.sandbox.run("helm", "upgrade", app.name, app.chart, SKIP_SCHEMAS).expect(1)
    assert app.history()[-1] == "failed"


def test_failed_release_shows_hand_edits_and_is_repaired_only_if_allowed(sandbox, app):
    app.install(config_map(agreed="same", disputed="old", rolled="old"), config_map("dropped"))
    fail_to_upgrade(app, config_map(agreed="same", disputed="new", rolled="new"))
    assert app.check(code=1).states == {}
    report = app.check("--allow-failed")
    assert (report.release["state"], report.release["status"]) == ("in_sync", "failed")

    app.edit(SETTINGS, {"data": {"agreed": "by hand", "disputed": "by hand", "rolled": "old"}})
    edits = {f"{SETTINGS}:data.agreed", f"{SETTINGS}:data.disputed"}
    proxy = sandbox.proxy()
    for report in (app.check(code=1), app.fix(code=1, via=proxy)):
        assert (report.release["state"], drift(report.json)) == ("unknown", edits)
    assert writes(proxy) == []
    report = app.check("--allow-failed", code=2)
    assert (report.release["state"], drift(report.json)) == ("drifted", edits)

    assert app.fix("--allow-failed", code=2)[SETTINGS]["code"] == "disputed"
    assert app.get(SETTINGS)["data"] == {"agreed": "same", "disputed": "by hand", "rolled": "old"}
    assert app.history() == ["deployed", "failed"]

    app.edit(app.record(2), {"metadata": {"labels": {"status": "pending-upgrade"}}})
    report = app.check("--allow-failed", code=1)
    assert report.release["state"] == "unknown"
    assert drift(report.json) == {f"{SETTINGS}:data.disputed"}


def test_failed_release_does_not_hide_the_total(sandbox, app):
    fail_to_upgrade(app.install(config_map()), config_map())
    App(sandbox, "other").install(config_map("other")).edit("ConfigMap/other", {"data": None})
    message = app.report("check", code=1).json["msg"]
    assert message.startswith("1 of 3 objects drifted in 1 of 2 releases")
    assert "failed" in message
    result = sandbox.drift("check").expect(1)
    assert "1 of 3 objects drifted" in result.stdout + result.stderr


def test_what_a_failed_revision_left_behind_is_drift(app, each_helm):
    """Without server-side apply, Helm takes away only what the last deployed revision had."""
    app.declare(deployment()).helm_upgrade(*(["--server-side=false"] if each_helm == 4 else []))
    (main,) = deployment()["spec"]["template"]["spec"]["containers"]
    pod = {"containers": [main, {"name": "sidecar", "image": "sidecar:1"}]}
    fail_to_upgrade(app, merged(deployment(), {"spec": {"template": {"spec": pod}}}))
    app.install(deployment())

    report = app.check("--read-only", code=2)
    assert drift(report.json) == {f"{WEB}:spec.template.spec.containers[name=sidecar]"}
    assert app.fix().actions == {WEB: "patched"}
    assert len(app.get(WEB)["spec"]["template"]["spec"]["containers"]) == 1


def test_removed_version_is_compared_through_one_of_the_same_shape(sandbox, app):
    same, other = "Widget/same-shape", "Widget/other-shape"
    app.define_widgets()
    app.install(
        widget(app.group, "same-shape", colour="red"), widget(app.group, "other-shape", disk="ssd")
    )
    app.edit(same, {"spec": {"colour": "blue"}})

    definition = f"CustomResourceDefinition/widgets.{app.group}"
    (first,) = widget_definition(app.group)["spec"]["versions"]
    no_disk = {"openAPIV3Schema": {"properties": {"spec": {"properties": {"disk": None}}}}}
    second = merged(first, {"name": "v2", "schema": no_disk})
    app.edit(
        definition, {"spec": {"versions": [first | {"served": False, "storage": False}, second]}}
    )
    wait_for_mention(sandbox, f"/openapi/v3/apis/{app.group}/v2", '"Widget"')
    wait_for_status(sandbox, f"/apis/{app.group}/v2", 200)
    wait_for_status(sandbox, f"/apis/{app.group}/v1", 404)

    report = app.check(code=1)
    assert drift(report.json) == {f"{same}:spec.colour", f"{other}:unknown"}
    assert f"{app.group}/v2" in report[other]["reason"]
    (warning,) = report.json["warnings"]
    assert f"{app.group}/v2" in warning
    assert app.fix(code=1).actions == {same: "patched"}
    assert sandbox.api("GET", app.path(same).replace("/v1/", "/v2/"))["spec"] == {"colour": "red"}

    # The objects of a custom kind go with its definition.
    app.delete(definition)
    wait_for_status(sandbox, f"/apis/{app.group}/v2", 404)
    assert app.check(code=2).states == {same: "missing", other: "missing"}


def test_built_in_version_or_kind_that_was_removed_is_never_missing(app):
    app.create(deployment())
    old = [
        deployment() | {"apiVersion": "apps/v1beta2"},
        {"apiVersion": "policy/v1beta1", "kind": "PodSecurityPolicy", "metadata": {"name": "gone"}},
    ]
    report = app.report("check", "--manifest", "-", code=1, stdin=to_yaml(*old))
    assert report.states == {"PodSecurityPolicy/gone": "unknown"}
    (warning,) = report.json["warnings"]
    assert "apps/v1beta2" in warning
