"""`upgrade` runs Helm exactly when the chart, the values or the cluster changed."""

import json
import re
import signal
from base64 import b64encode

import pytest

from support.app import App, Report, files_in, is_deletion, writes
from support.background import Background
from support.helm_spy import HelmSpy
from support.hooks import about, failing
from support.loopback import ChartServer, package
from support.proxy import refusal
from support.resources import (
    HOLD,
    RECREATE,
    annotated,
    annotations,
    autoscaler,
    claim,
    config_map,
    deployment,
    job,
    merged,
    secret,
    service,
    to_yaml,
    widget,
)
from support.sandbox import SKIP_SCHEMAS, eventually

SETTINGS, WEB, LOGIN = "ConfigMap/settings", "Deployment/web", "Secret/login"
DEBUG = {"data": {"mode": "debug"}}
TUNABLE = config_map(mode='{{ .Values.mode | default "safe" }}')
HOOK = annotated(config_map("hook", ran="yes"), {"helm.sh/hook": "pre-upgrade"})
BAD_SERVICE = service(ports=[{"port": 99999}])
GENERATED = secret(password="{{ randAlphaNum 16 }}")


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def outcome(report):
    release = report.release
    return release["action"], sorted(release["causes"]), release["revision"]


def mode(app):
    return app.get(SETTINGS)["data"]["mode"]


def assert_rests(app, *flags, chart=None, **options):
    """Runs the upgrade, which must find nothing to do."""
    history = app.history()
    report = app.report(
        "upgrade", "app", chart or app.chart, SKIP_SCHEMAS, *flags, code=0, **options
    )
    assert (report.json["changed"], report.json["in_sync"]) == (False, True), report
    assert outcome(report) == ("none", [], len(history))
    assert app.history() == history


def fail_an_upgrade(app, *flags):
    app.sandbox.run("helm", "upgrade", "app", app.chart, SKIP_SCHEMAS, *flags).expect(1)
    assert app.history()[-1] == "failed"


def test_absent_or_uninstalled_release_is_installed(sandbox, app):
    report = app.declare(TUNABLE).upgrade()
    assert outcome(report) == ("installed", ["absent"], 1)
    assert (report.json["changed"], report.json["in_sync"]) == (True, True)
    assert_rests(app)

    sandbox.helm("uninstall", "app", "--keep-history")
    assert outcome(app.upgrade()) == ("installed", ["absent"], 2)
    assert mode(app) == "safe"
    assert_rests(app)


def test_release_that_plain_helm_installed_is_not_written_to(sandbox, app, each_helm):
    app.declare(TUNABLE, HOOK).helm_upgrade("--set", "mode=fast,size=3")
    proxy = sandbox.proxy()
    assert_rests(app, "-f", sandbox.write("values.yaml", "{size: 3, mode: fast}"), via=proxy)
    assert writes(proxy) == []


def test_values_that_change_or_are_taken_away(app):
    app.install(TUNABLE)
    assert outcome(app.upgrade("--set", "mode=fast,unused=1")) == ("upgraded", ["values"], 2)
    assert mode(app) == "fast"
    # Given no values at all, Helm reuses the old ones.
    assert_rests(app)
    assert outcome(app.upgrade("--set", "unused=1")) == ("upgraded", ["values"], 3)
    assert mode(app) == "safe"
    assert outcome(app.upgrade("--reset-values")) == ("upgraded", ["values"], 4)
    assert_rests(app, "--reset-values")


def test_any_edit_of_the_chart_counts_under_the_same_version(sandbox, app):
    subchart = {
        "charts/cache/Chart.yaml": "{apiVersion: v2, name: cache, version: 1.0.0}",
        "charts/cache/templates/a.yaml": to_yaml(config_map("cache", size="{{ .Values.size }}")),
        "charts/cache/values.yaml": "size: small",
    }
    app.declare(TUNABLE, files=subchart).upgrade()
    edits = {
        "templates/manifest.yaml": to_yaml(config_map(mode="edited")),
        "charts/cache/values.yaml": "size: large",
        "templates/hook.yaml": to_yaml(HOOK),
        "Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.1}",
    }
    for revision, (file, text) in enumerate(edits.items(), start=2):
        sandbox.write(f"charts/app/{file}", text)
        assert outcome(app.upgrade()) == ("upgraded", ["chart"], revision), file
    assert (mode(app), app.get("ConfigMap/cache")["data"]) == ("edited", {"size": "large"})
    assert_rests(app)


def test_lookup_that_finds_something_new_is_a_change(app):
    app.create(config_map("source", mode="one"))
    found = '{{ (lookup "v1" "ConfigMap" .Release.Namespace "source").data.mode }}'
    app.declare(config_map(mode=found)).upgrade()
    assert_rests(app)
    app.edit("ConfigMap/source", {"data": {"mode": "two"}})
    assert app.upgrade().release["action"] == "upgraded"
    assert mode(app) == "two"


def test_drift_is_repaired_and_then_upgraded(app, each_helm):
    app.define_widgets()
    app.install(TUNABLE, service(), widget(app.group, colour="red"), HOOK)
    app.edit(SETTINGS, {"data": {"mode": "debug", "added": "x"}})
    app.edit("Widget/gear", {"spec": {"colour": "blue"}})
    app.delete("Service/web")

    report = app.upgrade()
    assert outcome(report) == ("upgraded", ["drift"], 2)
    assert report.actions == {
        SETTINGS: "patched",
        "Widget/gear": "patched",
        "Service/web": "created",
    }
    assert [report.json[key] for key in ("changed", "drifted", "in_sync")] == [True] * 3
    assert app.get(SETTINGS)["data"] == {"mode": "safe"}
    assert app.get("Widget/gear")["spec"] == {"colour": "red"}
    assert app.get("ConfigMap/hook")
    assert app.history() == ["superseded", "deployed"]
    assert_rests(app)


def test_hand_edit_goes_straight_to_the_new_value(app, each_helm):
    changing = "{{ .Values.mode }}"
    app.install(
        config_map(mode=changing, steady="1"), config_map("gone", mode=changing), mode="old"
    )
    app.delete("ConfigMap/gone")
    app.edit(SETTINGS, {"data": {"mode": "hotfix", "steady": "2", "added": "x"}})
    hotfix = app.get(SETTINGS)

    assert outcome(app.upgrade("--set", "mode=new")) == ("upgraded", ["drift", "values"], 2)
    assert app.get(SETTINGS)["data"] == {"mode": "new", "steady": "1"}
    for versions in (app.versions_since(hotfix), app.versions_since(hotfix, "gone")):
        assert "old" not in [version["data"]["mode"] for version in versions]
    app.helm_upgrade("--set", "mode=newer")


def test_hotfix_that_the_new_chart_adopts_is_never_taken_away(app, each_helm):
    app.install(config_map(mode="safe"))
    app.edit(SETTINGS, {"data": {"mode": "hotfix", "limit": "5"}})
    hotfix = app.get(SETTINGS)
    app.declare(config_map(mode="hotfix", limit="5")).upgrade()
    assert all(version["data"] == hotfix["data"] for version in app.versions_since(hotfix))
    app.install(config_map(mode="later", limit="6"))


def test_missing_object_that_the_new_chart_drops_is_not_brought_back(sandbox, app):
    app.install(TUNABLE, job())
    app.delete("Job/migrate")
    proxy = sandbox.proxy()
    app.declare(TUNABLE).upgrade(via=proxy)
    assert [w.method for w in writes(proxy) if "/jobs" in w.path and w.method != "DELETE"] == []


def test_failed_release_is_upgraded_and_then_repaired(app, each_helm):
    app.install(TUNABLE)
    fail_an_upgrade(app.declare(TUNABLE, BAD_SERVICE))
    app.edit(SETTINGS, {"data": {"mode": "debug", "added": "x"}})
    action, causes, revision = outcome(app.declare(TUNABLE, service()).upgrade())
    assert (action, revision) == ("upgraded", 3)
    assert "failed" in causes
    assert app.get(SETTINGS)["data"] == {"mode": "safe"}
    assert_rests(app)


def test_upgrade_that_failed_on_a_hand_edit_goes_through(app):
    app.install(TUNABLE)
    app.edit(SETTINGS, DEBUG)
    fail_an_upgrade(app)
    assert app.upgrade().release["action"] == "upgraded"
    assert (mode(app), app.history()[-1]) == ("safe", "deployed")


def test_pending_release_is_an_error_that_names_the_operation_and_its_age(sandbox, app):
    app.install(TUNABLE, deployment())
    killed = Background(sandbox, "upgrade", "app", app.chart, "--set", "mode=fast", "--wait")
    eventually(lambda: mode(app) == "fast", "Helm to wait")
    killed.kill()
    app.edit(SETTINGS, DEBUG)

    proxy = sandbox.proxy()
    message = app.upgrade(code=1, via=proxy).json["msg"]
    assert "pending-upgrade" in message
    assert re.search(r"\d+ ?(s|m)|just now", message), message
    app.fix(code=1, via=proxy)
    assert writes(proxy) == []


def test_on_drift_repair_makes_a_revision_only_for_a_new_chart_or_values(app):
    app.install(TUNABLE, HOOK)
    app.edit(SETTINGS, DEBUG)
    report = app.upgrade("--on-drift", "repair")
    assert (outcome(report), report.json["changed"]) == (("repaired", ["drift"], 1), True)
    assert (mode(app), app.get("ConfigMap/hook")) == ("safe", None)

    app.edit(SETTINGS, DEBUG)
    report = app.upgrade("--on-drift=repair", "--set", "mode=fast")
    assert (outcome(report), mode(app)) == (("upgraded", ["drift", "values"], 2), "fast")


def test_on_drift_report_is_a_gate(sandbox, app):
    gate = ["--on-drift", "report", "--set"]
    assert app.declare(TUNABLE).upgrade(*gate, "mode=one").release["action"] == "installed"
    assert app.upgrade(*gate, "mode=two").release["action"] == "upgraded"

    app.edit(SETTINGS, DEBUG)
    proxy = sandbox.proxy()
    report = app.upgrade(*gate, "mode=three", code=2, via=proxy)
    assert (report.json["changed"], report.states) == (False, {SETTINGS: "modified"})
    fail_an_upgrade(app)
    report = app.upgrade(*gate, "mode=three", code=1, via=proxy)
    assert report.release["state"] == "unknown"
    assert "once without it" in report.json["msg"]
    assert writes(proxy) == []


def test_held_hotfix_stops_the_whole_upgrade(sandbox, app):
    app.install(TUNABLE, config_map("other"))
    app.edit(SETTINGS, annotations({HOLD: "checkout outage"}))
    assert app.upgrade("--set", "mode=one").release["action"] == "upgraded"

    app.edit(SETTINGS, DEBUG)
    app.edit("ConfigMap/other", DEBUG)
    proxy = sandbox.proxy()
    report = app.upgrade("--set", "mode=two", code=2, via=proxy)
    assert (report.json["changed"], report[SETTINGS]["hold"]) == (False, "checkout outage")
    # Helm's conflict leaves a failed revision, which is no reason to override the hold.
    fail_an_upgrade(app)
    assert app.upgrade("--set", "mode=two", code=2, via=proxy).json["changed"] is False
    assert writes(proxy) == []


@pytest.mark.parametrize(
    "expression",
    ["randAlphaNum 16", '(genCA "ca" 1).Cert | b64enc', "now.UnixNano", ".Release.Revision"],
    ids=["randAlphaNum", "genCA", "now", "revision"],
)
def test_chart_that_renders_differently_each_time_rests(app, expression):
    app.declare(secret(value=f"x{{{{ {expression} }}}}")).upgrade()
    assert_rests(app)


def test_random_chart_still_notices_every_change(sandbox, app):
    subchart = {
        "charts/cache/Chart.yaml": "{apiVersion: v2, name: cache, version: 1.0.0}",
        "charts/cache/templates/a.yaml": to_yaml(config_map("cache", size="small")),
    }
    app.declare(TUNABLE, GENERATED, files=subchart).upgrade("--set", "mode=one")
    assert outcome(app.upgrade("--set", "mode=two")) == ("upgraded", ["values"], 2)
    assert_rests(app, "--set", "mode=two")

    # Plain Helm copies the digest label to a revision that it was not made for.
    app.helm_upgrade("--set", "mode=other")
    assert app.upgrade("--set", "mode=two").release["action"] == "upgraded"
    assert mode(app) == "two"

    sandbox.write(
        "charts/app/charts/cache/templates/a.yaml", to_yaml(config_map("cache", size="l"))
    )
    assert outcome(app.upgrade("--set", "mode=two")) == ("upgraded", ["chart"], 5)


def test_rollback_is_not_mistaken_for_the_wanted_revision(sandbox, app):
    app.declare(TUNABLE, GENERATED).upgrade("--set", "mode=one")
    app.upgrade("--set", "mode=two")
    sandbox.helm("rollback", "app", "1")
    assert app.upgrade("--set", "mode=two").release["action"] == "upgraded"
    assert mode(app) == "two"


def assert_repaired_without_helm(app, spared, *flags):
    """With the ConfigMap edited, the upgrade must repair it, spare an object and say why."""
    app.edit(SETTINGS, DEBUG)
    before = app.snapshot(spared)
    report = app.upgrade(*flags)
    assert (outcome(report), mode(app)) == (("repaired", ["drift"], 1), "safe")
    assert app.snapshot(spared) == before
    assert spared.partition("/")[2] in report.release["reason"]


def test_drift_alone_rotates_no_password(app):
    app.declare(TUNABLE, GENERATED).upgrade()
    assert_repaired_without_helm(app, LOGIN)


def test_drift_alone_leaves_the_replicas_to_the_autoscaler(app, each_helm):
    app.install(TUNABLE, deployment(), autoscaler())
    app.edit(WEB, {"spec": {"replicas": 2}}, by="kube-controller-manager")
    assert_repaired_without_helm(app, WEB)


def test_drift_alone_overwrites_no_ignored_field(app):
    app.install(TUNABLE, config_map("tuned"))
    app.edit("ConfigMap/tuned", DEBUG)
    assert_repaired_without_helm(app, "ConfigMap/tuned", "--ignore", "ConfigMap/tuned:data.mode")


def test_drift_alone_runs_no_finished_job_again(app):
    app.install(TUNABLE, job(ttlSecondsAfterFinished=60))
    app.delete("Job/migrate")
    assert_repaired_without_helm(app, "Job/migrate")


def test_secret_keys_and_backups_follow_the_rules_of_fix(sandbox, app):
    app.install(secret(password="one"))
    app.edit(LOGIN, {"data": {"api-key": b64encode(b"only-copy").decode()}})
    for _ in range(2):
        assert app.upgrade(code=2).actions == {LOGIN: "blocked"}
    # A nightly run must not push the real revisions out of the history.
    assert app.history() == ["deployed"]

    app.upgrade("--prune-secrets", "--backup-dir", sandbox.folder / "saved")
    assert list(app.get(LOGIN)["data"]) == ["password"]
    (backup,) = files_in(sandbox.folder / "saved")
    assert "api-key" in backup.read_text()


def test_new_chart_decides_whether_an_immutable_change_recreates(app, each_helm):
    app.install(annotated(job(image="migrate:1"), RECREATE))
    uid = app.uid("Job/migrate")
    assert "immutable" in app.declare(job(image="migrate:2")).upgrade(code=1).json["msg"]
    assert app.uid("Job/migrate") == uid

    for image in ("migrate:2", "migrate:3"):
        report = app.declare(annotated(job(image=image), RECREATE)).upgrade()
        assert report.actions == {"Job/migrate": "recreated"}
        assert report["Job/migrate"]["backup"] in map(str, files_in(app.default_backups))
        assert app.get("Job/migrate")["spec"]["template"]["spec"]["containers"][0]["image"] == image
    assert_rests(app)


def test_new_chart_deletes_nothing_that_is_precious_or_has_no_valid_replacement(app):
    app.install(claim(), service())
    before = app.snapshot("PersistentVolumeClaim/data", "Service/web")
    shared = claim()
    shared["spec"]["accessModes"] = ["ReadWriteMany"]
    app.declare(shared, BAD_SERVICE).upgrade("--recreate", code=1)
    assert app.snapshot(*before) == before


def test_chart_that_does_not_render_touches_nothing(sandbox, app):
    app.install(TUNABLE)
    app.edit(SETTINGS, DEBUG)
    proxy = sandbox.proxy()
    app.declare(config_map(mode='{{ required "a licence key is needed" .Values.key }}'))
    report = app.upgrade(code=1, via=proxy).json
    assert (report["code"], report["helm_exit_code"], report["changed"]) == (
        "helm_failed",
        1,
        False,
    )
    assert "a licence key is needed" in report["msg"]
    assert writes(proxy) == []


def test_helms_failure_is_the_error_and_atomic_rolls_back(app, each_helm):
    app.install(TUNABLE)
    report = (
        app.declare(TUNABLE, BAD_SERVICE).upgrade("--atomic", "--set", "mode=fast", code=1).json
    )
    assert (report["code"], report["failed"], report["in_sync"]) == ("helm_failed", True, False)
    assert "must be between 1 and 65535" in report["msg"]
    assert (app.history()[1:], mode(app)) == (["failed", "deployed"], "safe")


def test_drift_that_the_final_check_finds_is_no_success(sandbox, app):
    app.install(TUNABLE)
    hotfix = json.dumps(DEBUG | annotations({HOLD: "outage"}))
    HelmSpy(sandbox, after_upgrade=f"kubectl patch configmap settings -p '{hotfix}' >&2")
    report = app.upgrade("--set", "mode=fast", code=2)
    assert (report.json["changed"], report.json["in_sync"], mode(app)) == (True, False, "debug")


def test_dry_run_foretells_and_changes_nothing(sandbox, app):
    proxy = sandbox.proxy()
    app.declare(TUNABLE, secret(password="{{ .Values.password }}"), password="old-value")
    absent = app.upgrade("--dry-run", code=2, via=proxy)
    assert outcome(absent) == ("installed", ["absent"], None)
    app.upgrade("--dry-run=none")
    assert app.upgrade("--dry-run=client", via=proxy).json["changed"] is False

    app.edit(SETTINGS, {"data": {"added": "x"}})
    values = sandbox.write("values.yaml", "{mode: fast, password: new-value}")
    report = app.upgrade("--dry-run=server", "-f", values, code=2, via=proxy)
    assert outcome(report) == ("upgraded", ["drift", "values"], 1)
    assert (report.json["changed"], writes(proxy)) == (True, [])
    changes = {item["kind"]: item["changes"] for item in report.release["chart_changes"]}
    (setting,), (password,) = changes["ConfigMap"], changes["Secret"]
    assert (setting["path"], setting["before"], setting["after"]) == ("data.mode", "safe", "fast")
    assert password["masked"] is True
    assert not re.search("old-value|new-value", report.output)


def test_helms_flags_pass_through(sandbox, app, each_helm):
    namespace = f"{sandbox.namespace}-new"
    app.declare(TUNABLE, annotated(config_map("hook"), {"helm.sh/hook": "post-install"}))
    sandbox.write("note.txt", "from a file")
    before = ["--install", "--set-string", "id=007", "-l", "team=shop", "--create-namespace"]
    between = ["--description", "--dry-run -o 'x'", "--no-hooks", "--timeout", "2m"]
    after = ["--set-json=ports=[1]", "--set-file", "note=note.txt", f"-n{namespace}", "--wait"]
    command = ["upgrade", *before, "app", *between, app.chart, *after, "--show-values"]

    release = app.report(*command, code=0).release
    assert release["values"] == {"id": "007", "ports": [1], "note": "from a file"}
    (revision,) = sandbox.helm("history", "app", "-n", namespace, "-o", "json").json
    assert revision["description"] == "--dry-run -o 'x'"
    assert sandbox.helm("list", "-q", "-n", namespace, "-l", "team=shop").stdout == "app\n"
    assert sandbox.live("configmap", "hook", namespace=namespace) is None
    assert app.report(*command, code=0).json["changed"] is False


def test_mistyped_flag_touches_nothing(sandbox, app):
    app.install(TUNABLE)
    app.edit(SETTINGS, DEBUG)
    proxy = sandbox.proxy()
    assert "--dryrun" in app.upgrade("--dryrun", code=1, via=proxy).json["msg"]
    assert "repiar" in app.upgrade("--on-drift", "repiar", code=1, via=proxy).json["msg"]
    assert writes(proxy) == []


def test_helm_and_the_repair_use_the_same_connection(sandbox, app):
    app.install(TUNABLE)
    app.edit(SETTINGS, DEBUG)
    bystander = sandbox.proxy()
    report = app.upgrade("--kubeconfig", sandbox.kubeconfig(), via=bystander)
    assert (outcome(report), bystander.requests) == (("upgraded", ["drift"], 2), [])


def test_always_upgrade_and_helm_stdout(sandbox, app):
    app.declare(TUNABLE, files={"templates/NOTES.txt": "Enjoy the shop."})
    assert "Enjoy the shop." in app.upgrade().result.stderr
    report = app.upgrade("--always-upgrade", "--helm-stdout", "helm.txt")
    assert outcome(report) == ("upgraded", ["forced"], 2)
    assert "Enjoy the shop." in (sandbox.folder / "helm.txt").read_text()
    assert "Enjoy the shop." not in report.output


def test_missing_helm_is_named(app):
    message = app.declare(TUNABLE).upgrade(code=1, env={"PATH": ""}).json["msg"]
    assert "HELM_BIN" in message


@pytest.mark.parametrize("source", ["-f - <values.yaml", "--values=<(cat values.yaml)"])
def test_values_that_can_be_read_only_once_stay_private(sandbox, app, source):
    app.install(secret(password="{{ .Values.password }}"), password="default")
    sandbox.write("values.yaml", "password: piped-value")
    spy = HelmSpy(sandbox)
    command = f"umask 0; helm-drift upgrade app charts/app -o json {source}"

    report = Report(sandbox.shell(command))
    assert outcome(report) == ("upgraded", ["values"], 2)
    assert app.get(LOGIN)["data"] == {"password": b64encode(b"piped-value").decode()}
    assert Report(sandbox.shell(command)).json["changed"] is False
    app.declare(BAD_SERVICE)
    sandbox.run("bash", "-c", command).expect(1)

    assert "piped-value" not in report.output + " ".join(spy.calls)
    assert spy.temporary_modes <= {"-rw-------", "drwx------"}
    assert list((sandbox.folder / "tmp").iterdir()) == []


@pytest.mark.parametrize("source", ["archive", "url", "repo-flag", "repo-alias", "oci"])
def test_chart_from_elsewhere(sandbox, app, source):
    server = ChartServer(sandbox)
    server.publish(app.declare(config_map(mode="one"), GENERATED).chart)
    url = f"http://{server.address}"
    chart, *flags = {
        "archive": [package(app.chart)],
        "url": [f"{url}/chart.tgz"],
        "repo-flag": ["app", "--repo", url, "--version", "1.0.0"],
        "repo-alias": ["shop/app"],
        "oci": [f"oci://{server.address}/app", "--plain-http"],
    }[source]
    if source == "repo-alias":
        sandbox.helm("repo", "add", "shop", url)

    assert app.report("upgrade", "app", chart, *flags, code=0).release["action"] == "installed"
    assert_rests(app, *flags, chart=chart)

    server.publish(app.declare(config_map(mode="two"), GENERATED).chart)
    if source == "repo-alias":
        sandbox.helm("repo", "update")
    assert outcome(app.report("upgrade", "app", chart, *flags, code=0)) == (
        "upgraded",
        ["chart"],
        2,
    )
    assert mode(app) == "two"
    assert list((sandbox.folder / "tmp").iterdir()) == []


def test_oci_chart_with_either_helm(sandbox, app, each_helm):
    server = ChartServer(sandbox)
    server.publish(app.install(TUNABLE).chart)
    assert_rests(app, "--version", "1.0.0", "--plain-http", chart=f"oci://{server.address}/app")


@pytest.mark.parametrize(
    "interrupt",
    [
        pytest.param(lambda run: run.process.send_signal(signal.SIGTERM), id="SIGTERM"),
        pytest.param(lambda run: run.process.send_signal(signal.SIGHUP), id="SIGHUP"),
        pytest.param(lambda run: run.signal_group(signal.SIGINT), id="Ctrl-C"),
    ],
)
def test_signal_reaches_helm_and_leaves_no_pending_release(sandbox, app, interrupt):
    app.install(TUNABLE, deployment())
    values = sandbox.write("values.yaml", "mode: fast")
    flags = ["-f", "-", "--wait", "--debug"]
    run = Background(sandbox, "upgrade", "app", app.chart, *flags, stdin=values)
    eventually(lambda: re.search("(?i)wait(ing)? for", run.stderr), "Helm's progress")
    assert app.history() == ["deployed", "pending-upgrade"]

    interrupt(run)
    assert run.finish().code not in (0, 2)
    assert app.history() == ["deployed", "failed"]
    assert list((sandbox.folder / "tmp").iterdir()) == []
    assert app.upgrade("-f", values).release["action"] == "upgraded"


def test_defaults_that_reuse_values_kept_back_are_deployed_later(app):
    app.declare(TUNABLE, mode="one").upgrade("--set", "a=b")
    app.declare(TUNABLE, config_map("new"), mode="two").upgrade("--reuse-values")
    assert mode(app) == "one"
    assert app.upgrade("--set", "a=b").release["action"] == "upgraded"
    assert mode(app) == "two"


def test_recreation_loses_no_key_that_a_controller_stored(app):
    app.install(secret(password="one"))
    app.edit(LOGIN, {"data": {"issued": b64encode(b"only-copy").decode()}}, by="issuer")
    retyped = secret(password="one") | {"type": "example.com/other"}
    report = app.declare(retyped).upgrade("--recreate", code=1)
    assert "--prune-secrets" in report[LOGIN]["reason"]
    assert "issued" in app.get(LOGIN)["data"]


def test_object_is_put_back_if_its_deletion_cannot_be_seen_through(sandbox, app):
    app.install(config_map(mode="old") | {"immutable": True})
    reads = []

    def is_first_read_after_deletion(request):
        if request.method == "GET" and any(map(is_deletion, proxy.requests)):
            reads.append(request)
        return reads == [request]

    proxy = sandbox.proxy(failing(is_first_read_after_deletion, refusal(403, "Forbidden")))
    report = app.declare(config_map(mode="new")).upgrade("--recreate", code=1, via=proxy)
    assert "put back" in report[SETTINGS]["reason"]
    assert (mode(app), app.history()) == ("old", ["deployed"])


def test_hold_counts_while_the_drift_cannot_be_settled(sandbox, app):
    app.install(deployment(), TUNABLE)
    app.edit(WEB, {"spec": {"replicas": 7}} | annotations({HOLD: "sale"}))
    proxy = sandbox.proxy(failing(about("horizontalpodautoscalers"), refusal(403, "Forbidden")))
    report = app.upgrade("--set", "mode=fast", code=2, via=proxy)
    assert (report[WEB]["hold"], writes(proxy)) == ("sale", [])


def test_recreation_does_not_reset_what_an_autoscaler_scaled(app):
    def unscaled(label):
        return merged(deployment(label), {"metadata": {"name": "web"}, "spec": {"replicas": None}})

    app.install(unscaled("web"), autoscaler())
    app.edit(WEB, {"spec": {"replicas": 7}})
    report = app.declare(unscaled("other"), autoscaler()).upgrade("--recreate", code=1)
    assert "one replica" in report[WEB]["reason"]
    assert app.get(WEB)["spec"]["replicas"] == 7


# Helm 4 takes only a plugin.
@pytest.mark.parametrize("each_helm", [3], indirect=True)
def test_change_in_what_a_post_renderer_reads_is_deployed(sandbox, app, each_helm):
    wanted = sandbox.write("mode", "one")
    renderer = sandbox.write("render", f'#!/bin/sh\nsed "s/safe/$(cat {wanted})/"\n')
    renderer.chmod(0o755)
    app.declare(TUNABLE).upgrade("--post-renderer", renderer)
    assert_rests(app, "--post-renderer", renderer)
    wanted.write_text("two")
    assert outcome(app.upgrade("--post-renderer", renderer)) == ("upgraded", ["chart"], 2)
    assert mode(app) == "two"
