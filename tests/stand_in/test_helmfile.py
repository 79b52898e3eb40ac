"""`diff --helmfile`, and Helmfile's settings through the stand-in."""

import os

import pytest
import yaml

from support.app import App, Report
from support.process import BINARY, tools
from support.resources import annotated, config_map, secret, to_yaml
from support.sandbox import SKIP_SCHEMAS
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
    result = diff(box, "-o", "json", "--", "--log-level", "error", code=2)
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
    result = diff(box, "-o", "json", "--", "--concurrency", "1", "--color", code=1)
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


def stand_in(app, *words, code):
    (app.sandbox.folder / "bin/helm-drift-helm").unlink(missing_ok=True)
    (app.sandbox.folder / "bin/helm-drift-helm").symlink_to(BINARY)
    diff = ["diff", "upgrade", app.name, app.chart, SKIP_SCHEMAS, "--detailed-exitcode"]
    return app.sandbox.run("helm-drift-helm", *diff, *words).expect(code)


def test_without_validation_a_chart_may_need_a_kind_that_comes_later(sandbox, each_helm):
    settings = to_yaml(config_map(mode="{{ .Values.mode }}"))
    probe = "---\n{apiVersion: later.example.com/v1, kind: Probe, metadata: {name: web}}\n"
    has_api = '{{ if .Capabilities.APIVersions.Has "later.example.com/v1" }}\n'
    app = App(sandbox)
    sandbox.install(f"{settings}{has_api}{probe}{{{{ end }}}}", "--set=mode=given")
    flags = ["--disable-validation", "--output=json"]
    stand_in(app, *flags, "--api-versions=unused.example.com/v1", code=0)
    assumed = Report(stand_in(app, *flags, "--api-versions=later.example.com/v1", code=2))

    sandbox.chart(settings + probe)
    stand_in(app, code=1)
    for report in (assumed, Report(stand_in(app, *flags, code=2))):
        changes = {
            name: (it["type"], it.get("refusal")) for name, it in report.chart_changes.items()
        }
        assert (changes, report.preview["values"]) == ({"Probe/web": ("added", None)}, [])


def test_hooks_and_tests_are_left_out_as_by_helm_diff(sandbox):
    def objects(test, hook):
        events = {"test": test, "post-delete": hook}
        hooks = [annotated(config_map(e, mode=m), {"helm.sh/hook": e}) for e, m in events.items()]
        return config_map(), *hooks

    app = App(sandbox).install(*objects("old", "old")).declare(*objects("new", "old"))
    stand_in(app, code=0)
    assert "ConfigMap/test" in stand_in(app, "--include-tests", code=2).stdout
    app.declare(*objects("old", "new"))
    assert "ConfigMap/post-delete" in stand_in(app, code=2).stdout
    stand_in(app, "--no-hooks", code=0)


def test_the_stand_in_never_prints_a_value_that_was_carried(sandbox, each_helm):
    (sandbox.folder / "bin/helm-drift-helm").symlink_to(BINARY)
    app = App(sandbox).install(secret(pin="old"), config_map(mode="{{ .Values.mode }}"), mode="a")
    app.edit("Secret/login", {"data": {"pin": "NDgxNQ=="}})
    upgrade = ["upgrade", "app", app.chart, SKIP_SCHEMAS, "--ignore=Secret/login:data.pin"]
    for flags in (["--set=mode=b", "--output=json"], ["--set=mode=c", "--debug"]):
        result = sandbox.run("helm-drift-helm", *upgrade, *flags).expect(0)
        assert "NDgxNQ" not in str(result), str(result)
        assert "kind: Secret" in result.stdout
    assert app.get("Secret/login")["data"] == {"pin": "NDgxNQ=="}
