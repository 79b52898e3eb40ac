"""What each released version stored still opens. A folder in `stored/` is never edited."""

import json
from pathlib import Path

import pytest

from support.app import App

SETTINGS = "ConfigMap/settings"
VERSIONS = sorted(Path(__file__).with_name("stored").iterdir())


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def stored(request):
    return request.param


@pytest.fixture
def app(sandbox, stored):
    app = App(sandbox)
    app.chart = stored / "chart"
    digest = (stored / "digest").read_text().strip()
    app.helm_upgrade("--set", "mode=safe", "--labels", f"helm-drift/digest={digest}")
    return app


def test_digest_settles_an_upgrade_without_helm(app):
    assert app.upgrade("--set", "mode=safe", env={"PATH": ""}).json["changed"] is False


def test_every_rule_has_its_effect(app, stored):
    rules = ["--rules", stored / "rules.yaml"]
    team = {"labels": {"example.com/team": "shop"}}
    app.delete("ConfigMap/scratch")
    app.edit(SETTINGS, {"data": {"size": "large"}, "metadata": team})
    app.edit(SETTINGS, {"data": {"mode": "tuned"}}, by="tuner-1")
    assert app.check(*rules).json["warnings"] == []

    app.edit(SETTINGS, {"immutable": True}, by="portal")
    assert app.fix(*rules).actions == {SETTINGS: "recreated"}


def test_backup_is_restored_whole(sandbox, app, stored):
    text = (stored / "backup.json").read_text().replace('"stored"', f'"{sandbox.namespace}"')
    backup = sandbox.write("backup.json", text)
    app.report("fix", "--manifest", backup, code=0)
    assert app.get(SETTINGS)["data"] == json.loads(text)["data"]
