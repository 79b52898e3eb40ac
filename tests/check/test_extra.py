"""`--extra` finds what nothing declares, and `fix --prune` deletes what is safe to delete."""

import re
import shlex
import stat
from pathlib import Path

import pytest
import yaml

from support.app import App, files_in, is_deletion, writes
from support.resources import (
    HOLD,
    annotated,
    autoscaler,
    claim,
    config_map,
    deployment,
    merged,
    secret,
    service,
)

LEFTOVER, SCALER = "ConfigMap/leftover", "HorizontalPodAutoscaler/web"


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def as_part_of(app, body):
    names = {"release-name": app.name, "release-namespace": app.sandbox.namespace}
    return annotated(body, {f"meta.helm.sh/{key}": value for key, value in names.items()})


def test_what_belongs_with_the_release_is_found_saved_and_pruned(sandbox, app):
    kept = annotated(config_map("kept"), {"helm.sh/resource-policy": "keep"})
    app.install(deployment(), kept).install(deployment())
    app.create(as_part_of(app, config_map("leftover")))
    app.create(autoscaler())
    app.create(service("side-door", selector={"app": "web"}))
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    owners = {"metadata": {"ownerReferences": [owner | {"uid": app.uid("Deployment/web")}]}}
    app.create(merged(as_part_of(app, config_map("owned")), owners))
    app.create(as_part_of(App(sandbox, "other"), config_map("of-another-release")))
    app.create(service("of-a-controller", selector={"app": "web"}), by="mesh-operator")
    app.create(service("elsewhere"))
    extra = [LEFTOVER, SCALER, "Service/side-door"]

    assert app.check().states == {}
    report = app.check("--extra", code=2, user="reader")
    assert report.states == dict.fromkeys(extra, "extra") | {"ConfigMap/kept": "excused"}
    assert [excuse["code"] for excuse in report["ConfigMap/kept"]["excused"]] == ["kept"]
    assert "Deployment" in report[SCALER]["reason"]

    proxy = sandbox.proxy()
    report = app.fix("--extra", code=2, via=proxy)
    assert report.actions == dict.fromkeys(extra, "blocked")
    assert "--prune" in report[LEFTOVER]["reason"]
    report = app.fix("--extra", "--prune", "--dry-run", code=2, via=proxy)
    assert report.actions == dict.fromkeys(extra, "deleted")
    assert (writes(proxy), files_in(app.default_backups)) == ([], [])

    def insist_on_a_backup(request):
        if is_deletion(request):
            saved = [yaml.safe_load(file.read_text()) for file in files_in(app.default_backups)]
            assert request.path in [app.path(f"{o['kind']}/{o['metadata']['name']}") for o in saved]

    proxy.hook = insist_on_a_backup
    report = app.fix("--extra", "--prune", "--no-backup", via=proxy)
    assert report.actions == dict.fromkeys(extra, "deleted")
    assert {request.path for request in writes(proxy)} == set(map(app.path, extra))
    assert not any(map(app.get, extra))
    backup = Path(report[LEFTOVER]["backup"])
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    sandbox.kubectl("apply", "--validate=false", "-f", backup)
    assert app.get(LEFTOVER)["data"] == {"mode": "safe"}


def test_prune_spares_data_addresses_holds_and_what_a_rule_accepts(sandbox, app):
    app.install(config_map())
    for body in (
        claim(),
        secret(password="nowhere-else"),
        service(type="LoadBalancer", allocateLoadBalancerNodePorts=False),
        annotated(config_map("hotfix"), {HOLD: "incident 7"}),
        config_map("accepted"),
    ):
        app.create(as_part_of(app, body))
    flags = ["--extra", "--prune", "--ignore", "ConfigMap/accepted"]
    codes = {
        "PersistentVolumeClaim/data": "spared",
        "Secret/login": "spared",
        "Service/web": "spared",
        "ConfigMap/hotfix": "held",
    }

    proxy = sandbox.proxy()
    report = app.fix(*flags, "--recreate", code=2, via=proxy)
    assert report.actions == dict.fromkeys(codes, "blocked")
    assert {name: report[name]["code"] for name in codes} == codes
    assert writes(proxy) == []
    assert not any("accepted" in warning for warning in report.json["warnings"])

    report = app.fix(*flags, "--prune-secrets", code=2, via=proxy)
    assert [request.path for request in writes(proxy)] == [app.path("Secret/login")]
    assert "bm93aGVyZS1lbHNl" not in report.output


def test_count_goes_back_with_the_autoscaler_that_excused_it(app):
    app.install(deployment())
    app.create(autoscaler())
    app.edit("Deployment/web", {"spec": {"replicas": 3}})
    assert app.fix("--prune").actions[SCALER] == "deleted"
    assert app.check("--extra").states == {}


@pytest.fixture(scope="module")
def text(module_sandbox):
    """The report on a release of one object, beside which two are extra."""
    app = App(module_sandbox).install(config_map())
    app.create(as_part_of(app, config_map("leftover")))
    app.create(as_part_of(app, annotated(config_map("hotfix"), {HOLD: "incident 7"})))
    return module_sandbox.drift("check", "app", "--extra").expect(2).stdout


def test_summary_has_no_more_drifted_objects_than_objects(text):
    for drifted, total in re.findall(r"(\d+) of (\d+) object", text):
        assert int(drifted) <= int(total)


def test_text_shows_a_hold(text):
    assert "incident 7" in text


def test_no_command_is_offered_that_would_revert_nothing(text):
    for command in re.findall(r"helm-drift fix .*", text):
        assert "--prune" in shlex.split(command)
