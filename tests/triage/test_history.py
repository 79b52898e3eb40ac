"""`history` tells what has happened to a release, and `compare` how two differ."""

import time

import pytest

from support.app import App, is_about_history
from support.process import BINARY
from support.resources import annotated, config_map, deployment, in_container, secret
from support.sandbox import SKIP_SCHEMAS
from support.verdicts import error_line, schema
from support.watching import context, kubeconfig

SETTINGS, LOGIN, WEB = "ConfigMap/settings", "Secret/login", "Deployment/web"
HISTORY = "Secret/helm-drift.history.app"
FORMATS = ["text", "summary", "json", "yaml", "markdown", "html"]


@pytest.fixture
def app(sandbox):
    objects = config_map(mode="{{ .Values.mode }}"), secret(password="{{ .Values.word }}")
    return App(sandbox).install(*objects, mode="safe", word="first-phrase")


def timeline(app, *flags, code=0):
    report = app.report("history", "app", *flags, code=code).json
    schema("report").validate(report)
    return report["timeline"]


def events(entries):
    return [entry["event"] for entry in entries]


def sides(changes):
    return {each["path"]: (each.get("before"), each.get("after")) for each in changes}


def test_timeline_has_every_revision_repair_and_decision_but_no_secret(sandbox, app):
    app.edit(SETTINGS, {"data": {"mode": "<b>hotfix"}})
    app.edit(LOGIN, {"stringData": {"password": "second-phrase"}})
    app.accept("--only", LOGIN, "--reason", "rotated")
    app.hold("--for", "1s")
    time.sleep(2)
    app.report("unaccept", "app", code=0)
    app.fix()
    app.helm_upgrade("--set", "mode=manual,word=third-phrase")
    app.upgrade("--set", "mode=tuned")
    sandbox.helm("rollback", "app", "2")

    entries = timeline(app, *app.grant(["get", "list"]))
    assert events(entries) == [
        *["installed", "accepted", "held", "hold_expired", "unaccepted", "repaired"],
        *["upgraded", "upgraded", "rolled_back"],
    ]
    _, _, held, _, _, repaired, *revisions = entries
    assert (held["user"], held["reason"]) == ("admin", "outage")
    assert sides(repaired["changes"]) == {
        "data.mode": ("<b>hotfix", "safe"),
        "data.password": (None, None),
    }
    makers = [(entry["by_helm_drift"], entry["user"]) for entry in revisions]
    assert makers == [(False, None), (True, "admin"), (False, None)]
    assert sides(revisions[0]["values"]) == {"mode": (None, "manual"), "word": (None, None)}
    assert events(timeline(app, "--since", "1h")) == events(entries)
    assert timeline(app, "--since", "1ms") == []
    for output in FORMATS:
        text = sandbox.drift("history", "-o", output).expect(0).stdout
        assert ("outage" in text, "phrase" in text) == (True, False)
        assert output != "html" or "<b>hotfix" not in text


def test_timeline_goes_on_through_an_uninstall_that_keeps_the_history(sandbox, app, each_helm):
    app.edit(SETTINGS, {"data": {"mode": "hotfix"}})
    app.fix()
    sandbox.helm("uninstall", "app", "--keep-history")
    assert events(timeline(app)) == ["installed", "repaired", "uninstalled"]
    app.helm_upgrade()
    assert events(timeline(app)) == ["installed", "repaired", "uninstalled", "installed"]
    assert timeline(app)[-1]["changes"] == []
    app.edit(SETTINGS, {"data": {"mode": "hotfix"}})
    app.fix()
    assert "began anew" in app.report("history", "app", code=0).json["warnings"][0]


def test_revision_that_failed_is_not_told_as_done(sandbox, app):
    app.helm_upgrade("--set", "mode=fast")
    app.edit(SETTINGS, {"immutable": True})
    sandbox.run("helm", "rollback", "app", "1").expect(1)
    text = sandbox.drift("history", "app").expect(0).stdout
    assert ("failed to roll back as revision 3" in text, "rolled back" in text) == (True, False)


def test_history_is_written_only_with_a_write_and_never_stands_in_its_way(sandbox, app):
    def edit():
        app.edit(SETTINGS, {"data": {"mode": "hotfix"}})

    proxy = sandbox.proxy()
    app.fix(via=proxy)
    edit()
    app.fix("--dry-run", code=2, via=proxy)
    app.fix("--no-history", via=proxy)
    assert not any(map(is_about_history, proxy.requests))

    edit()
    app.grant(["patch"], ["configmaps"])
    (warning,) = app.fix(*app.grant(["get", "list"])).json["warnings"]
    assert "--no-history" in warning

    # Helm itself needs no other rights to its records.
    user = app.grant(["create", "update"], ["secrets"])
    for _ in range(2):
        edit()
        assert app.fix(*user).json["warnings"] == []
    assert [entry["user"] for entry in timeline(app)[1:]] == [sandbox.namespace] * 2
    app.edit(HISTORY, {"stringData": {"history": '{"version": 2}'}})
    edit()
    assert "newer" in app.fix().json["warnings"][0]
    assert app.check("--extra").json["in_sync"]
    assert events(timeline(app, code=1)) == ["installed"]


def test_revision_that_drift_caused_says_so_unless_the_user_describes_it(sandbox, app):
    for flags in ([], ["--description", "my own"]):
        app.edit(SETTINGS, {"data": {"mode": "hotfix"}})
        app.upgrade(*flags)
    descriptions = [
        each["description"] for each in sandbox.helm("history", "app", "-o", "json").json
    ]
    assert descriptions[1:] == [f"Upgrade complete, after drift in {SETTINGS}", "my own"]
    repairs = [entry for entry in timeline(app) if entry["event"] == "repaired"]
    assert [sides(entry["changes"]) for entry in repairs] == [{"data.mode": ("hotfix", "safe")}] * 2


def test_new_install_has_a_new_history(sandbox, app):
    app.delete(SETTINGS)
    app.fix()
    assert "ConfigMap/settings  created" in sandbox.drift("history").expect(0).stdout
    sandbox.helm("uninstall", "app")
    app.helm_upgrade()
    assert events(timeline(app)) == ["installed"]


def compared(app, *arguments, code):
    report = app.report("compare", *arguments, code=code).json
    schema("report").validate(report)
    return report["comparisons"]


def test_revisions_are_compared_as_stored_and_a_release_as_it_runs(sandbox, app):
    app.helm_upgrade("--set", "mode=fast,word=second-phrase")
    app.edit(SETTINGS, {"data": {"mode": "hotfix"}})
    app.accept()
    app.delete(LOGIN)
    (stored,) = compared(app, "app@1", "app@latest", code=2)
    assert sides(stored["values"]) == {"mode": (None, "fast"), "word": (None, None)}
    assert [sides(each["changes"]) for each in stored["objects"]] == [
        {"data.mode": ("safe", "fast")},
        {"data.password": (None, None)},
    ]
    (running,) = compared(app, "app@2", "app", *app.grant(["get", "list"]), code=2)
    settings, login = running["objects"]
    assert (sides(settings["changes"]), login["type"]) == (
        {"data.mode": ("fast", "hotfix")},
        "removed",
    )
    compared(app, "app@2", "app", "--hide", "cm/settings:data.mode", "--hide", "secret/*", code=0)

    for output in [*FORMATS, "diff"]:
        text = sandbox.drift("compare", "app@1", "app", "-o", output).expect(2).stdout
        assert ("settings" in text, "phrase" in text, "Zmlyc3Q" in text) == (True, False, False)
    suppressed = sandbox.drift("compare", "app@1", "app", "--suppress", "cm").expect(2)
    assert "hotfix" not in suppressed.stdout
    assert "revision 9 is not stored" in error_line(sandbox.drift("compare", "app@9", "app"))

    (sandbox.folder / "bin/helm-drift-helm").symlink_to(BINARY)
    helm_diff = ["helm-drift-helm", "diff"]
    assert "fast" in sandbox.run(*helm_diff, "revision", "app", "1").expect(0).stdout
    assert sandbox.run(*helm_diff, "release", "app", "app").expect(0).stdout == ""


def test_environments_differ_only_by_more_than_their_names(sandbox):
    host = "{{ .Release.Name }}-db.{{ .Release.Namespace }}"
    web = deployment()
    checksum = {"checksum/config": "{{ .Release.Name | sha256sum }}"}
    web["spec"]["template"] = annotated(web["spec"]["template"], checksum)
    app = App(sandbox).install(
        web, config_map("{{ .Release.Name }}-urls", db=host), secret(db=host)
    )
    there = sandbox.new_namespace()
    sandbox.helm("install", "shop", app.chart, "-n", there, SKIP_SCHEMAS)
    assert compared(app, "app", f"{there}/shop", code=0)[0]["state"] == "same"

    app.edit(WEB, in_container(image="web:hotfix"))
    (only,) = compared(app, f"{there}/shop", "app", code=2)[0]["objects"]
    assert list(sides(only["changes"]).values()) == [("web:1", "web:hotfix")]

    contexts = {"test": context(sandbox), "prod": context(sandbox, None, there)}
    sandbox.env["KUBECONFIG"] = str(kubeconfig(sandbox, contexts))
    sandbox.helm("uninstall", "shop", "-n", there)
    for name in ("app", "extra"):
        chart = app.chart if name == "app" else sandbox.chart("")
        sandbox.helm("install", name, chart, "-n", there, SKIP_SCHEMAS)
    *lines, last = sandbox.drift("compare", "--to-context", "prod").expect(2).stdout.splitlines()
    assert last == "2 of 2 releases differ"
    assert set(lines) == {
        f"{sandbox.namespace}/app on test → {there}/app on prod  different: 1 object",
        f"{there}/extra on prod  only there",
    }
