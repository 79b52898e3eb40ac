"""What each released version stored still opens. A folder in `stored/` is never edited."""

import hashlib
import json
from base64 import b64decode

import pytest

from support.app import App
from support.process import ROOT
from support.resources import HELD_FIELDS, HOLD, annotations, config_map, to_yaml

SETTINGS = "ConfigMap/settings"
VERSIONS = sorted((ROOT / "tests/stored").iterdir())


def each_version_with(sample):
    """A version has samples only of the formats that it added or changed."""
    folders = [folder for folder in VERSIONS if (folder / sample).exists()]
    return pytest.mark.parametrize("stored", folders, ids=lambda folder: folder.name)


@pytest.fixture
def app(sandbox, stored):
    app = App(sandbox)
    app.chart = stored / "chart"
    digest = (stored / "digest").read_text().strip()
    app.helm_upgrade("--set", "mode=safe", "--labels", f"helm-drift/digest={digest}")
    return app


@pytest.mark.parametrize("stored", VERSIONS[:1], ids=["0.1.0"])
def test_digest_settles_an_upgrade_without_helm(app):
    report = app.report("upgrade", "app", app.chart, "--set", "mode=safe", code=0, env={"PATH": ""})
    assert report.json["changed"] is False


@each_version_with("rules.yaml")
def test_every_rule_has_its_effect(app, stored):
    rules = ["--rules", stored / "rules.yaml"]
    team = {"labels": {"example.com/team": "shop"}}
    app.delete("ConfigMap/scratch")
    app.edit(SETTINGS, {"data": {"size": "large"}, "metadata": team})
    app.edit(SETTINGS, {"data": {"mode": "tuned"}}, by="tuner-1")
    assert app.check(*rules).json["warnings"] == []

    app.edit(SETTINGS, {"immutable": True}, by="portal")
    assert app.fix(*rules).actions == {SETTINGS: "recreated"}


@each_version_with("backup.json")
def test_backup_is_restored_whole(sandbox, app, stored):
    text = (stored / "backup.json").read_text().replace('"stored"', f'"{sandbox.namespace}"')
    backup = sandbox.write("backup.json", text)
    app.report("fix", "--manifest", backup, code=0)
    assert app.get(SETTINGS)["data"] == json.loads(text)["data"]


@each_version_with("digest")
def test_hold_annotation_protects_an_edit(app):
    app.edit(SETTINGS, {"data": {"mode": "hotfix"}} | annotations({HOLD: "outage"}))
    assert app.fix(code=2)[SETTINGS]["code"] == "held"


@each_version_with("next-rendering")
def test_fingerprint_of_the_next_rendering_still_means_the_same(app, stored):
    fingerprint = (stored / "next-rendering").read_text().strip()
    for value, code in [(fingerprint, 0), ("v1.other", 2)]:
        app.edit(app.record(1), annotations({"helm-drift/next-rendering": value}))
        app.upgrade("--set", "mode=safe", "--dry-run", code=code)


@each_version_with("replacement.json")
def test_pending_replacement_is_created(sandbox, stored):
    identity = [sandbox.cluster.url, "", "ConfigMap", sandbox.namespace, "settings"]
    name = hashlib.sha256("\n".join(identity).encode()).hexdigest()[:32]
    text = (stored / "replacement.json").read_text().replace('"stored"', f'"{sandbox.namespace}"')
    folder = sandbox.write(f"backups/.replacement-{name}", text).parent
    manifest = sandbox.write("settings.yaml", to_yaml(config_map(mode="safe", size="small")))
    flags = ["--backup-dir", folder, "--ignore", f"{SETTINGS}:data.size"]
    app = App(sandbox)
    app.report("fix", "--manifest", manifest, *flags, code=0)
    assert app.get(SETTINGS)["data"] == {"mode": "safe", "size": "tuned"}


def edited_in_every_way(sandbox, stored):
    """Changes, removes and adds a key, and adds to a list whose items have no key."""
    app = App(sandbox)
    app.chart = stored / "chart"
    app.helm_upgrade("--set", "mode=safe")
    app.edit(SETTINGS, {"data": {"mode": "hotfix", "notes": None, "debug": "on"}})
    app.edit(SETTINGS, {"metadata": {"finalizers": ["example.com/declared", "example.com/added"]}})
    return app


@each_version_with("held-fields")
def test_held_fields_are_spared_and_others_are_not(sandbox, stored):
    app = edited_in_every_way(sandbox, stored)
    app.edit(SETTINGS, annotations({HELD_FIELDS: (stored / "held-fields").read_text().strip()}))
    app.edit(SETTINGS, {"data": {"size": "large"}})
    app.fix(code=2)
    assert app.get(SETTINGS)["data"] == {"mode": "hotfix", "size": "small", "debug": "on"}
    holds = [change["hold"] for change in app.check(code=2)[SETTINGS]["changes"]]
    assert [(hold["reason"], hold["until"][:4]) for hold in holds] == [("outage", "2126")] * 4


@each_version_with("accepted.yaml")
def test_accepted_values_are_excused_and_others_are_not(sandbox, stored):
    app = edited_in_every_way(sandbox, stored)
    text = (stored / "accepted.yaml").read_text()
    rules = sandbox.write("rules.yaml", text.replace(": stored", f": {sandbox.namespace}"))
    report = app.check("--rules", rules)
    excused = report[SETTINGS]["excused"]
    assert [each["until"][:4] for each in excused] == ["2126"] * 4
    assert all("sized for the sale" in each["reason"] for each in excused)
    assert report.json["warnings"] == []

    app.edit(SETTINGS, {"data": {"mode": "debug", "notes": "some"}})
    app.edit(SETTINGS, {"metadata": {"finalizers": ["example.com/added"]}})
    changes = app.check("--rules", rules, code=2)[SETTINGS]["changes"]
    assert {change["desired"] for change in changes} == {"safe", "none", "example.com/declared"}


@each_version_with("kept-manifest.yaml")
def test_carried_values_are_told_from_the_declared_ones(sandbox, stored):
    # Helm stores a template's comments as they are.
    sandbox.install((stored / "kept-manifest.yaml").read_text())
    app = App(sandbox)
    assert app.get(SETTINGS)["data"] == {"mode": "hotfix", "size": "small"}
    assert app.fix().actions == {SETTINGS: "patched"}
    assert app.get(SETTINGS)["data"] == {"mode": "strict", "size": "small", "notes": "none"}


@each_version_with("carrying-manifest.yaml")
def test_upgrade_that_was_cut_off_gives_carried_values_their_authors_back(sandbox, stored):
    text = (stored / "carrying-manifest.yaml").read_text()
    sandbox.install(text.replace('"stored"', f'"{sandbox.namespace}"'))
    app = App(sandbox)
    app.chart = stored / "chart"
    app.upgrade("--set", "mode=strict", "--ignore", f"{SETTINGS}:data.size")
    (change,) = app.check(code=2)[SETTINGS]["changes"]
    assert (change["desired"], change["live"], change["by"]) == ("small", "tuned", "tuner")
    assert "tuned" not in sandbox.helm("get", "manifest", "app", "--revision", "1").stdout


@each_version_with("unrestored.json")
def test_unrestored_value_is_put_back(sandbox, stored):
    app = App(sandbox)
    app.chart = stored / "chart"
    app.helm_upgrade("--set", "mode=safe")
    installed = sandbox.helm("status", "app", "-o", "json").json["info"]["first_deployed"]
    text = (stored / "unrestored.json").read_text().replace('"stored"', f'"{sandbox.namespace}"')
    release = [sandbox.cluster.url, sandbox.namespace, "app"]
    name = hashlib.sha256("\n".join(release).encode()).hexdigest()[:32]
    saved = json.dumps(json.loads(text) | {"installed": installed})
    folder = sandbox.write(f"backups/.unrestored-{name}", saved).parent

    app.upgrade("--set", "mode=safe", "--backup-dir", folder, "--ignore", f"{SETTINGS}:data.size")
    assert (app.get(SETTINGS)["data"]["size"], list(folder.iterdir())) == ("tuned", [])


def restore(sandbox, app, sample, part):
    """Puts a sample in the place of the journal or the history that a run has made."""
    address = f"Secret/helm-drift.{part}.app"
    installed = json.loads(b64decode(app.get(address)["data"][part]))["installed"]
    text = sample.read_text().replace('"stored"', f'"{sandbox.namespace}"')
    app.edit(
        address, {"stringData": {part: json.dumps(json.loads(text) | {"installed": installed})}}
    )


@pytest.mark.parametrize("sample", ["journal.json", "journal-with-every-key.json"])
@each_version_with("journal.json")
def test_journal_accepts_its_values_and_no_others(sandbox, stored, sample):
    app = edited_in_every_way(sandbox, stored)
    app.accept("--only", f"{SETTINGS}:data.mode")
    restore(sandbox, app, stored / sample, "journal")
    excused = app.check()[SETTINGS]["excused"]
    assert [(each["until"][:4], each["reason"][-4:]) for each in excused] == [("2126", "sale")] * 4

    app.edit(SETTINGS, {"data": {"mode": "debug"}})
    assert [change["live"] for change in app.check(code=2)[SETTINGS]["changes"]] == ["debug"]
    text = sandbox.drift("history", "app").expect(0).stdout
    assert f"edited by dev@example.com\n    {SETTINGS}  deleted" in text
    assert f"edited by ops@example.com\n    {SETTINGS}  data.size" in text


@each_version_with("history.json")
def test_history_is_read_and_added_to(sandbox, stored):
    app = edited_in_every_way(sandbox, stored)
    app.hold()
    restore(sandbox, app, stored / "history.json", "history")
    app.unhold()
    entries = app.report("history", "app", code=0).json["timeline"]
    assert sorted(entry["event"] for entry in entries) == [
        "accepted",
        "held",
        "installed",
        "repaired",
        "unaccepted",
        "unheld",
        "unheld",
    ]
    (repaired,) = (entry for entry in entries if entry["event"] == "repaired")
    assert (repaired["user"], repaired["changes"][0]["before"]) == ("admin", "large")
