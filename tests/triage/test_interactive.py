"""`fix --interactive` asks about each change, and writes nothing before a confirmed summary."""

import signal

import pytest

from support.app import App, Report, writes
from support.resources import config_map
from support.terminal import Dialogue
from support.verdicts import drift, error_line

SETTINGS = "ConfigMap/settings"
EDITED = dict.fromkeys("abcd", "edited")
CONFIRMATION = "Do this [y,n]?"


@pytest.fixture
def app(sandbox):
    app = App(sandbox).install(config_map(**dict.fromkeys(EDITED, "declared")))
    app.edit(SETTINGS, {"data": EDITED})
    return app


def begin(app, *flags, **options):
    return Dialogue(app.sandbox, "fix", app.name, "-i", "-o", "json", *flags, **options)


def test_each_answer_has_its_effect(sandbox, app):
    proxy = sandbox.proxy()
    dialogue = begin(app, via=proxy)
    assert "data.a" in dialogue.answer("(1/4)", "?")
    assert "r - revert" in dialogue.answer("(1/4)", "r")
    assert "data.b" in dialogue.answer("(2/4)", "a")
    assert "data.c" in dialogue.answer("(3/4)", "h")
    assert "data.d" in dialogue.answer("(4/4)", "s")
    dialogue.answer("Why is it accepted", "sized for the sale")
    dialogue.answer("Why is it held", "")
    dialogue.answer("Why is it held", "outage")
    dialogue.answer("For how long", "a while")
    dialogue.answer("For how long", "12h")
    summary = dialogue.wait_for(CONFIRMATION)
    assert [key for key in EDITED if f"data.{key}" in summary] == ["a", "b", "c"]
    assert writes(proxy) == []
    dialogue.press("y\n")

    report = Report(dialogue.finish().expect(2))
    assert list(report.decisions.values()) == ["reverted", "accepted", "held", None]
    assert app.get(SETTINGS)["data"] == EDITED | {"a": "declared"}
    settings = app.check(code=2)[SETTINGS]
    (excused,), (held, skipped) = settings["excused"], settings["changes"]
    assert (excused["path"], excused["reason"].split(": ")[1]) == ("data.b", "sized for the sale")
    assert (held["path"], held["hold"]["reason"]) == ("data.c", "outage")
    assert held["hold"]["until"]
    assert (skipped["path"], skipped.get("hold")) == ("data.d", None)


def test_nothing_is_written_without_a_confirmed_summary(sandbox, app):
    proxy, rules = sandbox.proxy(), sandbox.folder / "rules.yaml"

    def up_to_the_summary(*flags):
        dialogue = begin(app, "--into", rules, *flags, via=proxy)
        for number, letter in enumerate("rahq", 1):
            dialogue.answer(f"({number}/4)", letter)
        dialogue.answer("Why is it accepted", "")
        dialogue.answer("Why is it held", "outage")
        dialogue.answer("For how long", "")
        dialogue.wait_for("[y,n]?")
        return dialogue

    declined = up_to_the_summary()
    declined.press("n\n")
    assert "Nothing was written" in declined.finish().expect(2).stderr

    ended = up_to_the_summary()
    ended.press("\x04")
    assert ended.finish().expect(1).json["code"] == "interrupted"

    interrupted = up_to_the_summary()
    interrupted.run.signal_group(signal.SIGINT)
    assert interrupted.finish().expect(1).json["code"] == "interrupted"

    rehearsed = up_to_the_summary("--dry-run")
    rehearsed.press("y\n")
    assert rehearsed.finish().expect(2).json["dry_run"]

    piped = sandbox.drift("fix", "app", "--interactive", stdin="r\nr\nr\nr\ny\n", via=proxy)
    assert "needs a terminal" in error_line(piped)
    assert (writes(proxy), rules.exists()) == ([], False)


def test_edit_made_during_the_questions_is_not_reverted_unseen(app):
    dialogue = begin(app)
    for number, letter in enumerate("rrq", 1):
        dialogue.answer(f"({number}/4)", letter)
    dialogue.wait_for(CONFIRMATION)
    app.edit(SETTINGS, {"data": {"b": "newer"}})
    dialogue.press("y\n")

    report = Report(dialogue.finish().expect(2))
    assert app.get(SETTINGS)["data"] == EDITED | {"a": "declared", "b": "newer"}
    assert report.decisions[f"{SETTINGS}:data.b"] is None
    assert drift(app.check(code=2).json) == {f"{SETTINGS}:data.{key}" for key in "bcd"}


def test_revert_that_is_left_out_is_reported_beside_a_hold(app):
    dialogue = begin(app)
    for number, letter in enumerate("hrq", 1):
        dialogue.answer(f"({number}/4)", letter)
    dialogue.answer("Why is it held", "outage")
    dialogue.answer("For how long", "")
    dialogue.wait_for(CONFIRMATION)
    app.edit(SETTINGS, {"data": {"b": "newer"}})
    dialogue.press("y\n")

    report = Report(dialogue.finish().expect(2))
    assert report[SETTINGS]["code"] == "contended"
    assert report.decisions[f"{SETTINGS}:data.a"] == "held"
    assert app.get(SETTINGS)["data"]["b"] == "newer"


def test_adopted_change_goes_into_the_values_file(sandbox):
    app = App(sandbox).install(config_map(a="{{ .Values.a }}", b="two"), a="one")
    app.edit(SETTINGS, {"data": {"a": "hotfix", "b": "mistake"}})
    file = sandbox.write("vars.yml", "app:\n  a: one  # mine\n")
    dialogue = begin(app)
    dialogue.answer("(1/2)", "v")
    dialogue.answer("(2/2)", "r")
    dialogue.answer("Chart of app", "")
    dialogue.answer("Values file", str(file))
    dialogue.answer("Key under which", "app")
    assert "Adopt, into" in dialogue.answer(CONFIRMATION, "y")

    report = Report(dialogue.finish().expect(2))
    assert list(report.decisions.values()) == ["adopted", "reverted"]
    assert file.read_text() == "app:\n  a: hotfix  # mine\n"
    assert app.get(SETTINGS)["data"] == {"a": "hotfix", "b": "two"}
