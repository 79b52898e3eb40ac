"""The text of a report can be taken in at a glance."""

import pytest

from support.app import App
from support.readers import suggested
from support.resources import config_map, secret
from support.terminal import on_terminal

MANY = [config_map(f"c{n}", **{f"key{k}": "text" for k in range(20)}) for n in range(12)]


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def preview(app, *flags, code=2):
    return app.sandbox.drift("diff", app.name, app.chart, *flags).expect(code).stdout


def test_a_long_preview_opens_with_what_is_lost_and_is_folded(app):
    app.install(secret(password="declared")).declare(*MANY)
    text = preview(app)
    assert [" ".join(line.split()) for line in text.splitlines()[1:3]] == [
        "To delete: Secret/login",
        "Objects: 12 to add, 0 to change, 1 to delete, 0 drifted",
    ]
    assert "key19" not in text
    assert "--full shows them" in text
    assert preview(app, "--full").count("key19") == 12

    lines = preview(app, "-o", "summary").splitlines()
    assert sum("would be added" in line for line in lines) == 12
    assert len(lines) < 20


def test_a_suggested_command_works_in_another_folder(app, sandbox):
    app.install(config_map(mode="safe", motd="hello"))
    app.edit("ConfigMap/settings", {"data": {"mode": "fast", "motd": "bye"}})
    sandbox.write("rules.yaml", "ignore: [{kind: ConfigMap, paths: [data.motd]}]")
    text = sandbox.drift("check", "app", "--rules", "rules.yaml").expect(2).stdout
    assert text.count("helm-drift ") == 2
    sandbox.shell("mkdir other; cd other\n" + suggested(text, "To revert the drift"))
    assert app.get("ConfigMap/settings")["data"] == {"mode": "safe", "motd": "bye"}


def test_a_terminal_shows_the_hint_on_a_line_of_its_own(app, sandbox):
    app.install(config_map())
    app.edit(app.record(1), {"metadata": {"labels": {"status": "pending-upgrade"}}})
    text = on_terminal(sandbox, "check", "app", "--color=never")
    assert "\n  hint: wait for Helm to finish" in text
    assert app.check(code=1).release["hint"].startswith("wait for Helm to finish")


def test_a_hidden_field_counts_for_nothing_but_a_hand_edit_of_it_does(app):
    hide = ["--hide", "cm/settings:data.motd"]
    app.install(config_map(mode="safe", motd="one")).declare(config_map(mode="safe", motd="two"))
    assert "only by the 1 change that --hide leaves out" in preview(app, *hide, code=0)

    text = preview(app.declare(config_map(mode="fast", motd="two")), *hide)
    assert ("data.mode" in text, "data.motd" in text) == (True, False)
    assert "1 change, by --hide" in text

    app.declare(config_map(mode="safe", motd="two"))
    app.edit("ConfigMap/settings", {"data": {"motd": "typed"}})
    assert "typed" in preview(app, *hide)


def test_suppress_takes_kubectls_names_and_refuses_an_unknown_one(app):
    app.declare(config_map(mode="private-text"))
    assert "private-text" in preview(app)
    for kind in ("ConfigMap", "cm", "configmaps"):
        assert "private-text" not in preview(app, "--suppress", kind, "--suppress", "job")
    refused = app.diff("--suppress", "ConfigMpa", code=1)
    assert ("ConfigMpa" in refused.json["msg"], "private-text" in refused.output) == (True, False)
