"""What `accept` records in the cluster, every run obeys."""

import json
from base64 import b64decode, b64encode

import pytest

from support.app import App, writes
from support.background import Background
from support.resources import config_map, deployment, secret, to_yaml
from support.sandbox import SKIP_SCHEMAS
from support.verdicts import drift, error_line, schema

SETTINGS, LOGIN = "ConfigMap/settings", "Secret/login"
MODE, SIZE = f"{SETTINGS}:data.mode", f"{SETTINGS}:data.size"
JOURNAL = "Secret/helm-drift.journal.app"


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def drifted(app, *others):
    app.install(config_map(mode="{{ .Values.mode }}", size="small"), *others, mode="safe")
    app.edit(SETTINGS, {"data": {"mode": "hotfix", "size": "large"}})
    return app


def journal(app):
    return json.loads(b64decode(app.get(JOURNAL)["data"]["journal"]))


def test_decision_is_obeyed_with_read_rights_until_it_is_withdrawn(sandbox, app):
    drifted(app, config_map("gone")).delete("ConfigMap/gone")
    reader = app.grant(["get", "list"])
    only = ["--only", MODE, "--only", "cm/gone", "--reason", "sale"]
    proxy = sandbox.proxy()
    app.accept(*only, "--dry-run", code=2, via=proxy)
    assert writes(proxy) == []
    assert app.accept(*only, "--dry-run", *reader, code=2).json["changed"]
    assert app.accept(*only, *reader, code=1).json["changed"] is False

    report = app.accept(*only)
    schema("report").validate(report.json)
    assert report.decisions == {MODE: "accepted", SIZE: None}
    assert app.accept(*only).json["changed"] is False

    checked = app.check(*reader, code=2)
    assert drift(checked.json) == {SIZE}
    assert checked[SETTINGS]["excused"][0]["reason"].endswith("journal: sale")
    app.fix()
    assert app.get(SETTINGS)["data"] == {"mode": "hotfix", "size": "small"}
    assert app.check("--extra").json["in_sync"]

    def unaccept(*flags, code=0):
        return app.report("unaccept", "app", *flags, code=code)

    unaccept("--dry-run", code=2)
    unaccept("--only", MODE, "--only", "cm/setings", code=1)
    assert "names nothing" in " ".join(unaccept("--only", SIZE).json["warnings"])
    assert len(journal(app)["accepted"]) == 2
    assert unaccept("--only", "cm/settings:/data/mode").actions == {SETTINGS: "unaccepted"}
    assert drift(app.check(code=2).json) == {MODE}
    assert [unaccept().json["changed"] for _ in range(2)] == [True, False]
    assert drift(app.check(code=2).json) == {MODE, "ConfigMap/gone:missing"}


def test_hidden_value_is_accepted_exactly_and_is_not_stored(app):
    app.install(secret(password="first-password", user="shop"))
    app.edit(LOGIN, {"stringData": {"password": "second-password"}})
    app.accept()
    assert b64encode(b"second-password").decode() not in json.dumps(journal(app))

    app.edit(LOGIN, {"stringData": {"user": "other"}})
    assert drift(app.check(code=2).json) == {f"{LOGIN}:data.user"}
    app.edit(LOGIN, {"stringData": {"password": "third-password", "user": "shop"}})
    assert drift(app.check(code=2).json) == {f"{LOGIN}:data.password"}


def test_runs_that_write_at_once_lose_nothing(sandbox, app):
    keys = list("abcdefgh")
    app.install(config_map(**dict.fromkeys(keys, "safe")))
    app.edit(SETTINGS, {"data": dict.fromkeys(keys, "hotfix")})
    accept = ["accept", "app", "--only"]
    for run in [Background(sandbox, *accept, f"{SETTINGS}:data.{key}") for key in keys]:
        run.finish().expect(0)
    assert app.check().json["in_sync"]


@pytest.mark.parametrize(("text", "cause"), [("{", "damaged"), ('{"version": 2}', "newer")])
def test_journal_that_cannot_be_read_stops_every_write(sandbox, app, text, cause):
    drifted(app).accept("--only", MODE)
    app.edit(JOURNAL, {"stringData": {"journal": text}})
    proxy = sandbox.proxy()
    for command in ("check", "fix", "accept", "unaccept"):
        report = app.report(command, "app", code=1, via=proxy)
        assert report.release["state"] == "unknown"
        assert cause in report.release["reason"]
    assert cause in app.upgrade("--set", "mode=other", code=1, via=proxy).output
    assert writes(proxy) == []


def test_new_install_inherits_nothing(sandbox, app):
    drifted(app).accept()
    sandbox.helm("uninstall", "app")
    assert drift(drifted(app).check(code=2).json) == {MODE, SIZE}
    app.accept("--only", SIZE)
    assert drift(app.check(code=2).json) == {MODE}


def test_decision_ends_with_the_upgrade_that_makes_it_pointless(app):
    drifted(app).accept()
    app.upgrade("--set", "unused=1")
    assert (len(journal(app)["accepted"]), app.check().json["in_sync"]) == (2, True)

    app.upgrade("--set", "mode=other")
    assert app.get(SETTINGS)["data"] == {"mode": "other", "size": "large"}
    assert [entry["what"]["edit"]["path"] for entry in journal(app)["accepted"]] == ["data.size"]
    last = app.report("history", "app", code=0).json["timeline"][-1]
    assert (last["event"], last["changes"][0]["path"]) == ("unaccepted", "data.mode")


def test_change_that_a_plain_helm_has_undone_is_drift_when_it_comes_again(sandbox, app):
    def change():
        app.delete("ConfigMap/spare")
        sandbox.kubectl("scale", "deployment/web", "--replicas=0")

    app.install(config_map("spare"), deployment())
    change()
    app.accept()
    app.upgrade("--set", "unused=1")
    assert app.check().json["in_sync"] is True

    app.helm_upgrade(*["--force-conflicts"] * (sandbox.helm_major == 4))
    change()
    assert app.check(code=2).states == {"ConfigMap/spare": "missing", "Deployment/web": "modified"}


def test_decision_outlasts_a_revision_that_failed_before_it_wrote(sandbox, app):
    app.install(deployment())
    sandbox.kubectl("scale", "deployment/web", "--replicas=3")
    app.accept()
    sandbox.run("helm", "upgrade", "app", app.chart, SKIP_SCHEMAS).expect(1)
    assert app.history() == ["deployed", "failed"]

    app.report("fix", "app", "--allow-failed", code=0)
    assert app.get("Deployment/web")["spec"]["replicas"] == 3


def test_decision_is_renewed_by_naming_it(app):
    drifted(app).accept("--for", "1h")
    assert "--only" in app.accept("--for", "90d").json["warnings"][0]
    app.accept("--only", MODE, "--reason", "for good")
    entries = {entry["what"]["edit"]["path"]: entry for entry in journal(app)["accepted"]}
    assert (entries["data.mode"]["reason"], "until" in entries["data.mode"]) == ("for good", False)
    assert "until" in entries["data.size"]


def test_journal_costs_no_further_request(sandbox, app):
    def reads():
        proxy = sandbox.proxy()
        app.check(via=proxy)
        return len([request for request in proxy.requests if "/secrets" in request.path])

    app.install(config_map(mode="safe"))
    without = reads()
    app.edit(SETTINGS, {"data": {"mode": "hotfix"}})
    app.accept()
    assert (without, reads()) == (2, 2)


def test_journal_is_stored_as_helm_stores_the_release(sandbox, app):
    sandbox.env["HELM_DRIVER"] = "configmap"
    drifted(app).accept()
    stored = app.get("ConfigMap/helm-drift.journal.app")
    assert stored["metadata"]["labels"] == {"owner": "helm-drift", "name": "app"}
    assert app.report("check", "--extra", code=0).release_states == {"app": "in_sync"}


def test_plain_manifest_needs_a_rules_file(sandbox):
    manifest = sandbox.write("settings.yaml", to_yaml(config_map()))
    assert "--into" in sandbox.drift("accept", "--manifest", manifest).expect(1).stderr
    assert "no journal" in error_line(sandbox.drift("unaccept", "--manifest", manifest))


def test_variable_names_rules_for_some_clusters_and_releases(sandbox, app):
    drifted(app)
    context = app.check(code=2).release["cluster"]
    rules = f"ignore: [{{cluster: '{context}', paths: [data.mode]}}, {{release: other}}]"
    first = sandbox.write("first.yaml", rules)
    second = sandbox.write("second.yaml", "ignore: [{cluster: 'prod-*', kind: ConfigMap}]")
    sandbox.env["HELM_DRIFT_RULES"] = f"{first}:{second}"
    report = app.check(code=2)
    assert (drift(report.json), report.json["warnings"]) == ({SIZE}, [])
    app.check("--rules", sandbox.write("third.yaml", "ignore: [{paths: [data.size]}]"))
