"""One command for each decision: `fix --only`, `accept`, `hold` and `unhold`."""

import fcntl
import hashlib
import json
import os
import re
import time
from base64 import b64encode
from datetime import datetime

import pytest
import yaml

from support.app import App, is_dry_run, is_write, writes
from support.background import Background
from support.readers import samples, suggested
from support.resources import (
    HELD_FIELDS,
    HOLD,
    annotations,
    config_map,
    deployment,
    in_container,
    secret,
)
from support.sandbox import eventually
from support.terminal import on_terminal
from support.verdicts import drift, schema

SETTINGS, WEB, LOGIN = "ConfigMap/settings", "Deployment/web", "Secret/login"
MODE, SIZE, REPLICAS = f"{SETTINGS}:data.mode", f"{SETTINGS}:data.size", f"{WEB}:spec.replicas"
DECLARED = {"mode": "safe", "size": "small"}
EDITED = {"mode": "hotfix", "size": "large"}
DAY = 24 * 3600


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def drifted(app, *others):
    app.install(config_map(**DECLARED), *others)
    app.edit(SETTINGS, {"data": EDITED})
    return app


def days_until(moment):
    return round((datetime.fromisoformat(moment).timestamp() - time.time()) / DAY, 1)


def metrics(app):
    text = app.sandbox.drift("check", app.name, "-o", "prometheus").stdout
    return {name.removeprefix("helm_drift_"): value for name, _, value in samples(text)}


def plan(request):
    """Returns the steps of a JSON patch, without its bookkeeping."""
    return [step for step in json.loads(request.body) if not step["path"].startswith("/metadata")]


def test_only_reverts_what_it_names_and_lists_the_rest(sandbox, app):
    drifted(app, deployment(), config_map("gone"))
    app.edit(WEB, {"spec": {"replicas": 3}})
    app.edit(WEB, in_container(image="web:hotfix"))
    app.delete("ConfigMap/gone")
    only = ["--only", f"{sandbox.namespace}/cm/settings:data.mode"]
    only += ["--only", "deploy/web:spec.replicas"]

    proxy = sandbox.proxy()
    assert app.fix(*only, "--only", "deploy/wbe", code=1, via=proxy).json["code"] == "no_object"
    assert app.fix(*only, "--dry-run", code=2, via=proxy).json["dry_run"]
    assert writes(proxy) == []

    proxy = sandbox.proxy()
    report = app.fix(*only, via=proxy)
    schema("report").validate(report.json)
    image = f"{WEB}:spec.template.spec.containers[name=main].image"
    assert report.decisions == {MODE: "reverted", SIZE: None, REPLICAS: "reverted", image: None}
    assert (report.json["in_sync"], report.states["ConfigMap/gone"]) == (False, "missing")
    assert drift(app.check(code=2).json) == {SIZE, image, "ConfigMap/gone:missing"}
    patches = [
        each for each in proxy.requests if "json-patch" in each.headers.get("Content-Type", "")
    ]
    rehearsed = [plan(each) for each in patches if is_dry_run(each)]
    written = [plan(each) for each in writes(proxy) if plan(each)]
    assert [each in rehearsed for each in written] == [True, True]

    assert app.fix("--only", "cm/gone").actions == {"ConfigMap/gone": "created"}


def test_only_says_that_it_left_a_value_which_came_during_the_run(sandbox, app):
    def edit_first(request):
        if is_write(request):
            app.edit(SETTINGS, {"data": {"mode": "second hotfix"}})

    report = drifted(app).fix("--only", MODE, code=2, via=sandbox.proxy(edit_first))
    assert (report.actions, report[SETTINGS]["code"]) == ({SETTINGS: "blocked"}, "contended")
    assert "data.mode got another value" in report[SETTINGS]["reason"]
    assert app.get(SETTINGS)["data"]["mode"] == "second hotfix"


def test_accept_takes_this_value_once_and_keeps_the_file(sandbox, app):
    drifted(app)
    head = b"# Reviewed on Fridays.\r\nignore:\r\n    - {kind: Job}  # They come and go.\r\n"
    tail = b"\r\n# Who counts as a person.\r\npeople: [portal]\r\n"
    rules = sandbox.write("rules.yaml", head + tail)
    flags = ["--into", rules, "--only", MODE, "--reason", "sale: #1", "--for", "7d"]

    rehearsal = sandbox.drift("accept", "app", *flags, "--dry-run").expect(2).stdout
    assert "dry run" in rehearsal
    assert not re.search(r"(?<!would be )\baccepted|\bAdded", rehearsal), rehearsal
    assert rules.read_bytes() == head + tail

    proxy = sandbox.proxy()
    report = app.accept(*flags, via=proxy)
    schema("report").validate(report.json)
    assert (report.decisions, writes(proxy)) == ({MODE: "accepted", SIZE: None}, [])
    written = rules.read_bytes()
    assert (written[: len(head)], written[-len(tail) :]) == (head, tail)
    assert written.count(b"\n") == written.count(b"\r\n")
    schema("rules").validate(yaml.safe_load(written))

    assert app.accept(*flags).json["changed"] is False
    assert rules.read_bytes() == written

    checked = app.check("--rules", rules, code=2)
    (excused,) = checked[SETTINGS]["excused"]
    assert (drift(checked.json), days_until(excused["until"])) == ({SIZE}, 7)
    assert "sale: #1" in excused["reason"]

    app.edit(SETTINGS, {"data": {"mode": "debug"}})
    assert drift(app.check("--rules", rules, code=2).json) == {MODE, SIZE}


def test_any_value_is_accepted_until_the_rule_expires(sandbox, app):
    drifted(app, config_map("gone")).delete("ConfigMap/gone")
    rules = sandbox.folder / "rules.yaml"
    app.accept("--into", rules, "--dry-run", code=2)
    assert not rules.exists()

    app.accept("--into", rules, "--any-value", "--for", "1h")
    app.edit(SETTINGS, {"data": {"mode": "debug"}})
    assert app.check("--rules", rules).json["warnings"] == []

    rules.write_text(re.sub(r"until: .*", "until: 2020-01-01", rules.read_text()))
    report = app.check("--rules", rules, code=2)
    assert drift(report.json) == {MODE, SIZE, "ConfigMap/gone:missing"}
    assert "expired" in " ".join(report.json["warnings"])


def test_parallel_accepts_keep_all_rules(sandbox, app):
    keys = list("abcde")
    app.install(config_map(**dict.fromkeys(keys, "safe")))
    app.edit(SETTINGS, {"data": dict.fromkeys(keys, "hotfix")})
    rules = sandbox.folder / "rules.yaml"

    accept = ["accept", "app", "--into", rules, "--only"]
    for run in [Background(sandbox, *accept, f"{SETTINGS}:data.{key}") for key in keys]:
        run.finish().expect(0)
    paths = [rule["paths"] for rule in yaml.safe_load(rules.read_text())["ignore"]]
    assert sorted(paths) == [[f"data.{key}"] for key in keys]


def test_accept_writes_nothing_of_a_secret_value(sandbox, app):
    password = "correct-horse-battery"
    encoded = b64encode(password.encode()).decode()
    app.install(secret(password="first-password"), config_map(url="none"))
    app.edit(LOGIN, {"data": {"password": encoded}})
    app.edit(SETTINGS, {"data": {"url": f"postgres://app:{password}@db"}})
    rules = sandbox.folder / "rules.yaml"

    app.accept("--into", rules, "--show-secrets")
    text = rules.read_text()
    added = yaml.safe_load(text)["ignore"]
    assert sorted(rule["paths"] for rule in added) == [["data.password"], ["data.url"]]
    assert set().union(*added) == {
        "release",
        "group",
        "kind",
        "namespace",
        "name",
        "paths",
        "written",
    }
    for trace in (password, encoded, hashlib.sha256(password.encode()).hexdigest()[:8]):
        assert trace not in text
    assert app.check("--rules", rules).json["in_sync"]

    app.edit(LOGIN, {"data": {"password": "bGF0ZXI="}})
    app.edit(SETTINGS, {"data": {"url": None}})
    later = {f"{LOGIN}:data.password", f"{SETTINGS}:data.url"}
    assert drift(app.check("--rules", rules, code=2).json) == later


def test_accept_ends_at_its_timeout_while_another_run_has_the_file(sandbox, app):
    drifted(app)
    rules = sandbox.write("shared/rules.yaml", "ignore: []\n")
    lock = os.open(rules.parent, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        report = app.accept("--into", rules, "--timeout", "2s", code=1)
    finally:
        os.close(lock)
    assert "timed out" in report.output
    assert rules.read_text() == "ignore: []\n"


def test_key_with_dots_is_taken_as_typed_and_a_mistyped_path_reverts_nothing(sandbox, app):
    app.install(config_map(**{"app.conf": "declared"}))
    rules = sandbox.write("rules.yaml", "ignore: [{kind: ConfigMap, paths: [dat.app.conf]}]")
    app.check("--rules", rules)
    app.edit(SETTINGS, {"data": {"app.conf": "only copy"}})

    assert app.fix("--ignore", "cm/settings:data.app.conf").json["changed"] is False
    mistyped = "cm/settings:dat.app.conf"
    for flags in (["--ignore", mistyped], ["--only", mistyped], ["--rules", rules]):
        assert "no ConfigMap has dat.app.conf" in app.fix(*flags, code=1).output
    assert app.get(SETTINGS)["data"] == {"app.conf": "only copy"}
    assert app.fix("--only", "cm/settings:data.app.conf").actions == {SETTINGS: "patched"}


def test_hold_of_an_excused_field_stops_an_upgrade(app):
    app.install(config_map(mode="{{ .Values.mode }}"), mode="safe")
    app.edit(SETTINGS, {"data": {"mode": "hotfix"}})
    assert app.hold("--only", MODE, "--ignore", MODE).actions == {SETTINGS: "held"}
    app.upgrade("--set", "mode=other", "--ignore", MODE, code=2)
    assert app.get(SETTINGS)["data"] == {"mode": "hotfix"}


def test_rollout_undo_brings_no_ended_hold_back(sandbox, app):
    def wait_for_revision(number):
        key = "deployment.kubernetes.io/revision"
        eventually(lambda: app.get(WEB)["metadata"]["annotations"].get(key) == str(number), key)

    app.install(deployment())
    wait_for_revision(1)
    app.edit(WEB, in_container(image="web:hotfix"))
    wait_for_revision(2)
    app.hold()
    listing = ["get", "replicasets", "-o", "json"]
    eventually(lambda: HELD_FIELDS in sandbox.kubectl(*listing).stdout, "the copy of the hold")
    app.unhold()
    app.fix()
    wait_for_revision(3)

    sandbox.kubectl("rollout", "undo", "deployment/web")
    assert HELD_FIELDS in app.get(WEB)["metadata"]["annotations"]
    assert "rollout undo" in " ".join(app.check(code=2).json["warnings"])
    assert app.fix("--dry-run", code=2).actions == {WEB: "patched"}

    app.hold()
    assert app.fix(code=2)[WEB]["code"] == "held"


def test_rollout_undo_ends_no_hold(sandbox, app):
    def roll_out(number, *command):
        sandbox.kubectl(*command)
        key = "deployment.kubernetes.io/revision"
        eventually(lambda: app.get(WEB)["metadata"]["annotations"].get(key) == str(number), key)

    app.install(deployment())
    roll_out(1, "get", WEB)
    roll_out(2, "set", "image", WEB, "*=web:hotfix")
    sandbox.kubectl("scale", WEB, "--replicas=7")
    app.hold("--only", f"{WEB}:spec.replicas")
    roll_out(3, "set", "image", WEB, "*=web:hotter")
    app.hold()

    # Revision 2 has the first hold alone, and revision 1 has none.
    for number, target in ((4, 2), (5, 1)):
        roll_out(number, "rollout", "undo", WEB, f"--to-revision={target}")
        assert app.fix(code=2)[WEB]["code"] == "held"
        assert app.get(WEB)["spec"]["replicas"] == 7
    assert HELD_FIELDS not in app.get(WEB)["metadata"]["annotations"]
    assert app.unhold().actions == {WEB: "unheld"}
    assert app.fix().actions == {WEB: "patched"}


def test_an_accepted_sidecar_outlasts_a_change_to_it(sandbox, app):
    app.install(deployment())
    sidecar = {"name": "log", "image": "log:1", "env": [{"name": "A", "value": "1"}]}
    patch = [{"op": "add", "path": "/spec/template/spec/containers/-", "value": sidecar}]
    sandbox.kubectl("patch", WEB, "--type=json", "-p", json.dumps(patch))
    sandbox.drift("accept", "app").expect(0)
    app.check()
    sandbox.kubectl("set", "env", WEB, "DEBUG=1")
    assert app.fix(code=2)[WEB]["code"] == "accepted"
    web, log = app.get(WEB)["spec"]["template"]["spec"]["containers"]
    assert ("DEBUG" in str(web), log["name"]) == (False, "log")


def test_hold_protects_one_field_until_it_ends(sandbox, app):
    drifted(app)
    flags = ["--only", "cm/settings:data.mode", "--for", "2d"]
    proxy = sandbox.proxy()
    app.hold(*flags, "--dry-run", code=2, via=proxy)
    assert writes(proxy) == []

    report = app.hold(*flags)
    schema("report").validate(report.json)
    assert report.decisions == {MODE: "held", SIZE: None}

    app.fix(code=2)
    assert app.get(SETTINGS)["data"] == {"mode": "hotfix", "size": "small"}
    (change,) = app.check(code=2)[SETTINGS]["changes"]
    assert (change["hold"]["reason"], days_until(change["hold"]["until"])) == ("outage", 2)
    gauges, end = metrics(app), datetime.fromisoformat(change["hold"]["until"])
    assert gauges["release_objects_held"] == 1
    assert gauges["object_hold_end_timestamp_seconds"] == end.timestamp()

    app.let_holds_expire(SETTINGS)
    assert metrics(app)["release_objects_held"] == 0
    app.fix()
    assert app.get(SETTINGS)["data"] == DECLARED


def test_unhold_frees_one_field_or_all(app):
    drifted(app, config_map("gone")).delete("ConfigMap/gone")
    report = app.hold(code=2)
    assert report.decisions == {MODE: "held", SIZE: "held"}
    assert report["ConfigMap/gone"]["code"] == "not_holdable"

    app.unhold("--dry-run", code=2)
    assert app.unhold("--only", SIZE).actions == {SETTINGS: "unheld"}
    app.fix(code=2)
    assert app.get(SETTINGS)["data"] == {"mode": "hotfix", "size": "small"}

    app.unhold()
    assert HELD_FIELDS not in app.get(SETTINGS)["metadata"]["annotations"]
    assert app.unhold().json["changed"] is False
    assert app.fix().actions == {SETTINGS: "patched"}


def test_hold_of_a_field_that_is_as_declared_is_warned_of(app):
    drifted(app).hold("--only", MODE)
    app.edit(SETTINGS, {"data": DECLARED})
    (warning,) = app.check().json["warnings"]
    assert re.search(r"data\.mode .*still held.*unhold", warning)

    app.unhold()
    assert app.check().json["warnings"] == []


def test_hold_ends_with_the_upgrade_that_declares_the_adopted_value(sandbox, app):
    app.install(config_map(mode="{{ .Values.mode }}"), mode="safe")
    app.edit(SETTINGS, {"data": {"mode": "hotfix"}})
    app.hold()
    values = sandbox.write("hotfix.yaml", sandbox.drift("adopt", "app", app.chart).expect(0).stdout)

    assert app.upgrade("-f", values).release["action"] == "upgraded"
    live = app.get(SETTINGS)
    assert live["data"] == {"mode": "hotfix"}
    assert HELD_FIELDS not in live["metadata"]["annotations"]
    assert app.check().json["warnings"] == []


def test_hold_annotation_still_covers_the_whole_object(app):
    drifted(app).edit(SETTINGS, annotations({HOLD: "outage"}))
    assert "held as a whole" in " ".join(app.unhold("--only", MODE).json["warnings"])
    assert app.fix("--only", MODE, code=2)[SETTINGS]["code"] == "held"
    assert (app.get(SETTINGS)["data"], metrics(app)["release_objects_held"]) == (EDITED, 1)

    app.unhold("--only", SETTINGS)
    app.fix()
    assert app.get(SETTINGS)["data"] == DECLARED


def test_commands_suggested_for_all_namespaces_touch_only_what_was_reported(sandbox):
    chart = sandbox.chart(yaml.safe_dump(config_map()))
    # The label hides the releases of other tests. The one at home has the same name, but no label.
    label, elsewhere = f"team={sandbox.namespace}", [sandbox.new_namespace() for _ in range(2)]
    sandbox.helm("install", "app", chart)
    for namespace in elsewhere:
        sandbox.helm("install", "app", chart, "-n", namespace, "--labels", label)
    places = [sandbox.namespace, *elsewhere]
    paths = [f"/api/v1/namespaces/{namespace}/configmaps/settings" for namespace in places]
    for path in paths:
        sandbox.api("PATCH", f"{path}?fieldManager=kubectl-edit", {"data": {"mode": "hotfix"}})

    text = sandbox.drift("check", "-A", "-l", label).expect(2).stdout
    assert "--ignore" not in text
    sandbox.shell(suggested(text, "To revert the drift"))
    modes = [sandbox.api("GET", path)["data"]["mode"] for path in paths]
    assert modes == ["hotfix", "safe", "safe"]


def test_text_fits_60_columns_and_its_commands_still_run(sandbox):
    app, web = App(sandbox, "storefront-checkout"), deployment()
    probe = {"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 5}
    web["spec"]["template"]["spec"]["containers"][0]["livenessProbe"] = probe
    app.install(web)
    app.edit(WEB, in_container(livenessProbe=None, image="registry.example.com/shop/web:hotfix"))
    assert len(app.check(code=2)[WEB]["changes"]) == 2

    text = on_terminal(sandbox, "check", app.name, "--color=never", columns=60)
    # A path is never broken.
    assert [line for line in text.splitlines() if len(line) > 60 and len(line.split()) > 2] == []
    assert "at or before" in " ".join(text.split())

    sandbox.shell(suggested(text, "To revert the drift"))
    app.check()
