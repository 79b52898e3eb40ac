"""The text of the help, and of the commands that change or preview a release."""

import re

import pytest

from support.app import App
from support.resources import (
    annotated,
    autoscaler,
    config_map,
    deployment,
    in_container,
    job,
    secret,
    service,
)
from support.sandbox import SKIP_SCHEMAS
from support.snapshots import assert_prints, assert_snapshot, steady
from support.watching import Watch


def test_help(sandbox):
    overview = sandbox.drift("--help")
    assert_prints(sandbox, "help/helm-drift", overview)
    commands = re.findall(r"^  (\w+)  ", overview.stdout, re.MULTILINE)
    for command in set(commands) - {"help"}:
        assert_prints(sandbox, f"help/{command}", sandbox.drift(command, "-h"))


def objects(image="web:1", name="migrate"):
    hook = annotated(job(name), {"helm.sh/hook": "post-delete"})
    settings = config_map(mode="{{ .Values.mode }}", retries="3")
    return [settings, secret(password="declared"), deployment(image=image), autoscaler(), hook]


@pytest.fixture
def edited(sandbox):
    """Has an edit, an addition, an edited Secret, a deleted Service and an autoscaler's count."""
    app = App(sandbox).install(*objects(), service(), mode="safe")
    app.edit("ConfigMap/settings", {"data": {"retries": "9", "trace": "yes"}})
    app.edit("Secret/login", {"stringData": {"password": "edited"}})
    app.edit("Deployment/web", {"spec": {"replicas": 2}}, by="kube-controller-manager")
    app.edit("Deployment/web", in_container(image="web:hotfix"), by="kubectl-set")
    app.delete("Service/web")
    return app


def pin(app, name, command, *flags):
    chart = [app.chart, SKIP_SCHEMAS] if command != "fix" and "--revision" not in flags else []
    assert_prints(app.sandbox, name, app.sandbox.drift(command, app.name, *chart, *flags))


def test_fix(edited):
    pin(edited, "fix/dry-run", "fix", "--dry-run")
    pin(edited, "fix/drifted", "fix")
    pin(edited, "fix/in-sync", "fix")


def test_install(sandbox):
    app = App(sandbox).declare(*objects(), mode="safe")
    pin(app, "diff/install", "diff")
    pin(app, "upgrade/install", "upgrade")
    pin(app, "diff/same", "diff")
    pin(app, "upgrade/same", "upgrade")


def test_drift_alone(edited):
    pin(edited, "diff/drift", "diff")
    pin(edited, "upgrade/gated", "upgrade", "--on-drift=report")
    pin(edited, "upgrade/drift", "upgrade")


def test_new_chart_over_drift_and_its_rollback(edited):
    edited.declare(*objects("web:2", "seed"), config_map("more"), service(), mode="safe")
    pin(edited, "diff/chart", "diff", "--set=mode=fast")
    pin(edited, "upgrade/chart", "upgrade", "--set=mode=fast")
    edited.edit("ConfigMap/settings", {"data": {"retries": "9"}})
    pin(edited, "diff/rollback", "diff", "--revision", "1")


def test_hold(edited):
    edited.hold("--only=Deployment/web")
    pin(edited, "diff/held", "diff", "--set=mode=fast")
    pin(edited, "upgrade/held", "upgrade", "--set=mode=fast")
    pin(edited, "diff/kept", "diff", "--set=mode=fast", "--keep-excused")
    pin(edited, "upgrade/kept", "upgrade", "--set=mode=fast", "--keep-excused")


def test_watch(sandbox):
    app = App(sandbox).install(config_map())
    watch = Watch(sandbox, "watch")
    watch.wait_for(lambda: "ready" in watch.stdout, "it is ready")
    app.edit("ConfigMap/settings", {"data": {"mode": "edited"}})
    watch.wait_for(lambda: "edited" in watch.stdout, "the edit")
    app.fix()
    watch.wait_for(lambda: "resolved" in watch.stdout, "the repair")
    assert_snapshot("watch.txt", steady(sandbox, watch.stdout))
