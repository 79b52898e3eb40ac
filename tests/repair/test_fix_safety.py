"""A repair loses nothing, and leaves nothing behind."""

from base64 import b64encode

import pytest

from support.app import App, is_write
from support.hooks import Before
from support.resources import config_map, deployment, merged, secret

SETTINGS, LOGIN, WEB = "ConfigMap/settings", "Secret/login", "Deployment/web"


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def mounting(*names):
    volumes = [{"name": f"in-{at}", "configMap": {"name": name}} for at, name in enumerate(names)]
    return {"spec": {"template": {"spec": {"volumes": volumes}}}}


def test_secrets_only_copy_stays_if_the_default_folder_cannot_be_written(sandbox, app):
    app.install(secret(password="declared"))
    only_copy = {"password": b64encode(b"rotated").decode()}
    app.edit(LOGIN, {"data": only_copy})
    env = {"XDG_STATE_HOME": str(sandbox.write("file", ""))}
    for report in (app.fix(code=1, env=env), app.upgrade(code=1, env=env)):
        assert "--no-backup" in report.output
        assert app.get(LOGIN)["data"] == only_copy
    assert app.fix("--no-backup", env=env).actions == {LOGIN: "patched"}


def test_object_that_is_created_during_an_uninstall_is_taken_back(sandbox, app):
    app.install(config_map())
    app.delete(SETTINGS)
    proxy = sandbox.proxy(Before(is_write, lambda: sandbox.helm("uninstall", "app")))
    assert app.fix(code=1, via=proxy)[SETTINGS]["code"] == "release_changed"
    assert app.get(SETTINGS) is None


def test_pruning_spares_what_is_still_read_after_the_repair(app):
    app.install(config_map(), merged(deployment(), mounting("custom", "settings")))
    ties = app.get(SETTINGS)["metadata"]["annotations"]
    for name in ("custom", "copy"):
        app.create(merged(config_map(name), {"metadata": {"annotations": ties}}))
    app.edit(WEB, mounting("custom", "copy"))

    report = app.fix("--prune", "--only", "cm/copy", code=2)
    assert report.actions == {"ConfigMap/copy": "blocked"}
    report = app.fix("--prune", code=2)
    expected = {WEB: "patched", "ConfigMap/copy": "deleted", "ConfigMap/custom": "blocked"}
    assert report.actions == expected
    assert f"{WEB} uses it" in report["ConfigMap/custom"]["reason"]
