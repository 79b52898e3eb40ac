"""`diff --helmfile`, and Helmfile's settings through the stand-in."""

import os

import pytest
import yaml

from support.app import App, Report
from support.process import tools
from support.resources import config_map
from support.watching import metric


@pytest.fixture
def box(sandbox):
    sandbox.env["PATH"] += f"{os.pathsep}{tools('helmfile')}"
    return sandbox


def entry(sandbox, name, **more):
    release = {"name": name, "namespace": sandbox.namespace, "chart": f"../charts/{name}"}
    return release | {"disableOpenAPIValidation": True} | more


def write_helmfile(sandbox, *releases):
    sandbox.write("deploy/helmfile.yaml", yaml.safe_dump({"releases": releases}))


def diff(sandbox, *flags, code):
    return sandbox.drift("diff", "--helmfile", "deploy/helmfile.yaml", *flags).expect(code)


def actions(result):
    return {it["name"]: it.get("code") or it["action"] for it in result.json["releases"]}


def test_every_release_is_in_one_report_and_a_failure_hides_no_other(box):
    names = ["same", "edited", "other", "gone"]
    apps = {
        name: App(box, name).install(config_map(name, mode="{{ .Values.mode }}"), mode="safe")
        for name in names
    }
    apps["edited"].edit("ConfigMap/edited", {"data": {"mode": "hotfix"}})
    releases = [entry(box, "same"), entry(box, "edited")]
    releases += [
        entry(box, "other", values=[{"mode": "fast"}]),
        entry(box, "gone", installed=False),
    ]
    write_helmfile(box, *releases)
    result = diff(box, "-o", "json", code=2)
    expected = {"same": "none", "edited": "upgraded", "other": "upgraded", "gone": "uninstalled"}
    assert (actions(result), result.json["msg"]) == (expected, "3 of 4 releases differ")

    box.write("rules.yaml", "ignore: [{kind: ConfigMap, name: edited, paths: [data.mode]}]")
    flags = ["--rules", "rules.yaml", "-o", "prometheus", "--", "-l", "name=edited"]
    assert metric(diff(box, *flags, code=0).stdout, "release_differs", "release") == {
        ("edited",): 0
    }

    # Helm fails on the one, and Helmfile itself on the other.
    box.chart('{{ fail "broken template" }}', name="same")
    write_helmfile(box, releases[0], releases[2], entry(box, "edited", values=["absent.yaml"]))
    result = diff(box, "-o", "json", code=1)
    assert actions(result) == {"same": "helm_failed", "edited": "helm_failed", "other": "upgraded"}
    assert Report(result).release_states == {
        "same": "unknown",
        "edited": "unknown",
        "other": "in_sync",
    }
    assert ("broken template" in result.stdout, "absent.yaml" in result.stdout) == (True, True)
    assert [app.history() for app in apps.values()] == [["deployed"]] * 4


def test_a_helmfile_that_cannot_be_read_is_an_error(box):
    box.write("deploy/helmfile.yaml", "releases: [{nmae: a}]")
    assert "helmfile.yaml" in diff(box, code=1).stderr
    assert "after --" in diff(box, "-e", "--set=a=b", code=1).stderr
