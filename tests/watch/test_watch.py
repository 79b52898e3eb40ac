"""What `watch` reports and repairs, and what it stays silent about.

Events come in order, so one that is expected also proves that no other came before it.
"""

import json
import time
from datetime import UTC, datetime, timedelta

from support.app import App, is_write
from support.crds import create_crd, wait_for_status
from support.resources import (
    HELD_FIELDS,
    annotations,
    autoscaler,
    config_map,
    deployment,
    resource,
    secret,
    service,
    widget,
    widget_definition,
)
from support.sandbox import SKIP_SCHEMAS, eventually
from support.verdicts import drift
from support.watching import ANY_PORT, Watch, gist, start_watch, time_of

SETTINGS = "ConfigMap/settings"
MODE = f"{SETTINGS}:data.mode"
REPLICAS = "Deployment/web:spec.replicas"


def in_seconds(seconds):
    return datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=seconds)


def wait_for_revisions(watch, **wanted):
    """Returns once the watch has judged these revisions, and knows of no other release."""

    def revisions():
        return {release["name"]: release["revision"] for release in watch.report()["releases"]}

    watch.wait_for(lambda: revisions() == wanted, f"the revisions {wanted}")


def test_an_event_comes_whenever_what_is_wrong_changes(sandbox):
    app = App(sandbox).install(config_map(), deployment(), service())
    app.edit(SETTINGS, {"data": {"mode": "before"}})
    watch = start_watch(sandbox)
    watch.expect("drifted", "app", MODE)

    app.edit(SETTINGS, {"data": {"mode": "fast"}}, by="k9s")
    release = watch.expect("drifted", "app", MODE)["release"]
    (change,) = release["objects"][0]["changes"]
    assert (change["desired"], change["live"], change["by"]) == ("safe", "fast", "k9s")
    checked = app.check(code=2).release
    assert release["objects"] == checked["objects"]
    assert release["cluster"] == checked["cluster"] == "test"

    app.edit("Deployment/web", {"spec": {"replicas": 0}})
    watch.expect("drifted", "app", MODE, REPLICAS)
    app.edit(SETTINGS, {"data": {"mode": "safe"}})
    watch.expect("drifted", "app", REPLICAS)
    app.edit("Deployment/web", {"spec": {"replicas": 1}})
    watch.expect("resolved", "app")

    app.edit("Service/web", {"spec": {"selector": {"app": "other"}}})
    watch.expect("drifted", "app", "Service/web:spec.selector.app")
    app.delete("Service/web")
    watch.expect("drifted", "app", "Service/web:missing")
    app.fix()
    watch.expect("resolved", "app")
    assert watch.stop().stderr == ""


def test_events_are_text_by_default_and_a_named_release_may_come_later(sandbox):
    other = App(sandbox, "other").install(config_map("other"))
    other.edit("ConfigMap/other", {"data": {"mode": "fast"}})
    watch = Watch(sandbox, "watch", "app")
    watch.wait_for_message('there is no release "app" yet')

    App(sandbox).install(config_map()).edit(SETTINGS, {"data": {"mode": "fast"}})
    watch.wait_for(lambda: "kubectl" in watch.stdout, "the edit")
    assert "watching 0 releases" in watch.stdout.splitlines()[0]
    assert "data.mode" in watch.stdout
    assert "other" not in watch.stdout


def test_idleness_and_status_updates_cost_no_request(sandbox):
    app = App(sandbox).install(deployment(), service(), config_map())
    marker = App(sandbox, "marker").install(deployment("marker"), service("marker"))
    for name in ("Deployment/web", "Deployment/marker"):
        eventually(lambda name=name: app.get(name)["status"].get("replicas"), "its controller")
    proxy = sandbox.proxy()
    watch = start_watch(sandbox, "--read-only", via=proxy)
    before = len(proxy.requests)

    for count in range(1, 4):
        app.edit("Deployment/web/status", {"status": {"replicas": count}})
        condition = {"type": "Seen", "status": "True", "reason": f"Time{count}", "message": ""}
        condition["lastTransitionTime"] = "2026-01-01T00:00:00Z"
        app.edit("Service/web/status", {"status": {"conditions": [condition]}})
        app.create(config_map(f"undeclared-{count}"))
    # Room for a poll to show itself.
    time.sleep(2)
    assert proxy.requests[before:] == []

    # These come down the same watches, behind the status updates.
    marker.edit("Deployment/marker", {"spec": {"paused": True}})
    watch.expect("drifted", "marker", "Deployment/marker:spec.paused")
    marker.delete("Service/marker")
    watch.expect("drifted", "marker", "Deployment/marker:spec.paused", "Service/marker:missing")
    assert [it.target for it in proxy.requests[before:] if "marker" not in it.target] == []
    assert {request.method for request in proxy.requests} == {"GET"}
    watch.stop()


def test_helms_own_work_is_no_event_unless_it_fails(sandbox, each_helm):
    watch = start_watch(sandbox, "--ui", ANY_PORT)
    app = App(sandbox).install(config_map(), config_map("first"))
    wait_for_revisions(watch, app=1)
    app.install(config_map(mode="new"), service())
    wait_for_revisions(watch, app=2)
    sandbox.helm("rollback", "app", "1")
    wait_for_revisions(watch, app=3)
    sandbox.helm("uninstall", "app")
    wait_for_revisions(watch)

    app.install(config_map())
    app.edit(SETTINGS, {"data": {"mode": "fast"}})
    watch.expect("drifted", "app", MODE)
    app.edit(SETTINGS, {"data": {"mode": "safe"}})
    watch.expect("resolved", "app")

    app.declare(config_map(), service(type="NoSuchType"))
    sandbox.run("helm", "upgrade", "app", app.chart, SKIP_SCHEMAS).expect(1)
    release = watch.expect("unknown", "app")["release"]
    assert (release["status"], release["code"]) == ("failed", "release_failed")
    app.install(config_map())
    watch.expect("resolved", "app")

    app.delete(SETTINGS)
    watch.expect("drifted", "app", f"{SETTINGS}:missing")
    sandbox.helm("uninstall", "app")
    assert "uninstalled" in watch.expect("resolved", "app")["msg"]
    watch.stop()


def test_a_kind_that_is_defined_later_is_followed(sandbox):
    app = App(sandbox).install(config_map())
    watch = start_watch(sandbox, "--ui", ANY_PORT)

    app.define_widgets()
    app.install(config_map(), widget(app.group, colour="red"))
    wait_for_revisions(watch, app=2)
    app.edit("Widget/gear", {"spec": {"colour": "blue"}})
    watch.expect("drifted", "app", "Widget/gear:spec.colour")

    app.delete(f"CustomResourceDefinition/widgets.{app.group}")
    assert watch.next()["release"]["state"] != "in_sync"
    wait_for_status(sandbox, app.path("Widget"), 404)
    app.create(widget_definition(app.group))
    app.wait_for_widgets()
    app.create(widget(app.group, colour="green"))
    watch.wait_for(lambda: drift(watch.report()) >= {"Widget/gear:spec.colour"}, "the new Widget")


def test_a_count_is_drift_once_its_autoscaler_is_gone(sandbox):
    app = App(sandbox).install(deployment())
    app.create(autoscaler())
    app.edit("Deployment/web", {"spec": {"replicas": 2}})
    watch = start_watch(sandbox, "--ui", ANY_PORT)
    assert watch.report()["in_sync"]

    app.delete("HorizontalPodAutoscaler/web")
    watch.expect("drifted", "app", REPLICAS)
    app.create(autoscaler())
    watch.expect("resolved", "app")
    watch.stop()


def test_an_autoscaler_of_a_kind_that_is_defined_later_is_honoured(sandbox, private_cluster):
    app = App(sandbox).install(config_map(), deployment())
    app.edit("Deployment/web", {"spec": {"replicas": 2}})
    watch = start_watch(sandbox)
    watch.expect("drifted", "app", REPLICAS)

    create_crd(sandbox, "keda.sh", "v1alpha1", "ScaledObject")
    spec = {"scaleTargetRef": {"name": "web"}}
    path = f"/apis/keda.sh/v1alpha1/namespaces/{sandbox.namespace}/scaledobjects"
    sandbox.api("POST", path, resource("keda.sh/v1alpha1", "ScaledObject", "web", spec=spec))
    # The watch remembers the cluster's APIs for this long.
    time.sleep(1)
    app.edit("Deployment/web", {"spec": {"replicas": 3}})
    watch.expect("resolved", "app")

    sandbox.api("DELETE", f"{path}/web")
    watch.expect("drifted", "app", REPLICAS)
    watch.stop()


def test_a_rules_file_is_followed_as_it_changes_breaks_and_expires(sandbox):
    def write_rule(**more):
        rule = {"kind": "ConfigMap", "paths": ["data.mode"], **more}
        sandbox.write("rules.new", json.dumps({"ignore": [rule]})).replace(rules)

    app = App(sandbox).install(config_map(mode="safe", size="1"))
    app.edit(SETTINGS, {"data": {"mode": "fast"}})
    rules = sandbox.write("rules.yaml", "ignore: []")
    watch = start_watch(sandbox, "--rules", rules)
    watch.expect("drifted", "app", MODE)

    write_rule()
    watch.expect("resolved", "app")

    rules.write_text("ignore: [{knid: ConfigMap}]")
    watch.wait_for_message("the earlier rules still apply")
    assert "knid" in watch.stderr
    app.edit(SETTINGS, {"data": {"size": "2"}})
    watch.expect("drifted", "app", f"{SETTINGS}:data.size")
    app.edit(SETTINGS, {"data": {"size": "1"}})
    watch.expect("resolved", "app")

    end = in_seconds(3)
    write_rule(until=end.isoformat())
    assert time_of(watch.expect("drifted", "app", MODE)) >= end
    assert "expired" in watch.stop().stderr


def test_an_accepted_change_is_obeyed_until_it_is_withdrawn_or_ends(sandbox):
    app = App(sandbox).install(config_map())
    app.edit(SETTINGS, {"data": {"mode": "fast"}})
    watch = start_watch(sandbox)
    watch.expect("drifted", "app", MODE)

    app.accept()
    watch.expect("resolved", "app")
    app.delete("Secret/helm-drift.journal.app")
    watch.expect("drifted", "app", MODE)
    app.accept("--for=5s")
    watch.expect("resolved", "app")
    watch.expect("drifted", "app", MODE)
    watch.stop()


def test_fix_repairs_what_had_drifted_before_the_start(sandbox):
    app = App(sandbox).install(config_map())
    app.edit(SETTINGS, {"data": {"mode": "fast"}})
    watch = start_watch(sandbox, "--fix", "--fix-after=0")
    watch.expect("drifted", "app", MODE)
    watch.expect("repaired", "app")
    assert app.get(SETTINGS)["data"] == {"mode": "safe"}
    watch.stop()


def test_copy_of_a_secret_value_stays_hidden_once_the_secret_has_lost_it(sandbox):
    app = App(sandbox).install(config_map(), secret(password="declared"))
    app.edit("Secret/login", {"stringData": {"password": "hunter2hunter2"}})
    app.edit(SETTINGS, {"data": {"mode": "db://app:hunter2hunter2@db"}})
    watch = start_watch(sandbox)
    watch.expect("drifted", "app", MODE, "Secret/login:data.password")

    app.fix("--only", "Secret/login", "--no-backup")
    watch.expect("drifted", "app", MODE)
    app.edit(SETTINGS, {"data": {"size": "2"}})
    watch.expect("drifted", "app", MODE, f"{SETTINGS}:data.size")
    assert "hunter2" not in watch.stop().stdout


def test_a_controller_does_not_put_off_its_repair_with_new_values(sandbox):
    def write_until_repaired():
        app.edit(SETTINGS, {"data": {"mode": str(time.monotonic())}}, by="restless-operator")
        return '"event":"repaired"' in watch.stdout

    app = App(sandbox).install(config_map())
    watch = start_watch(sandbox, "--fix", "--fix-after=3s")
    assert watch.wait_for(write_until_repaired, "a repair")


def test_a_repair_that_loses_the_race_with_a_controller_is_tried_again(sandbox):
    def write_first(request):
        if is_write(request):
            proxy.hook = None
            app.edit(SETTINGS, {"data": {"mode": "second"}}, by="restless-operator")

    app = App(sandbox).install(config_map(mode="safe"))
    app.edit(SETTINGS, {"data": {"mode": "first"}}, by="restless-operator")
    proxy = sandbox.proxy(write_first)
    watch = start_watch(sandbox, "--fix", "--fix-after=0", via=proxy)
    watch.expect("drifted", "app", MODE)
    watch.expect("drifted", "app", MODE)
    watch.expect("repaired", "app")
    assert app.get(SETTINGS)["data"]["mode"] == "safe"
    watch.stop()


def test_fix_waits_and_stops_after_three_repairs_of_a_field(sandbox):
    app = App(sandbox).install(config_map(mode="safe", size="1"), service())
    watch = start_watch(sandbox, "--fix", "--fix-after=1s", "--listen", ANY_PORT)

    for _ in range(3):
        earliest = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
        app.edit(SETTINGS, {"data": {"mode": "fast"}}, by="stubborn-operator")
        watch.expect("drifted", "app", MODE)
        assert time_of(watch.expect("repaired", "app")) >= earliest
        assert app.get(SETTINGS)["data"]["mode"] == "safe"

    app.edit(SETTINGS, {"data": {"mode": "fast"}}, by="stubborn-operator")
    assert (
        "stubborn-operator keeps writing data.mode" in watch.expect("drifted", "app", MODE)["msg"]
    )

    app.edit(SETTINGS, {"data": {"size": "2"}})
    watch.expect("drifted", "app", MODE, f"{SETTINGS}:data.size")
    watch.expect("repaired", "app")
    watch.expect("drifted", "app", MODE)
    app.delete("Service/web", wait=False)
    watch.expect("drifted", "app", MODE, "Service/web:missing")
    watch.expect("repaired", "app")
    watch.expect("drifted", "app", MODE)

    assert app.get(SETTINGS)["data"] == {"mode": "fast", "size": "1"}
    assert app.get("Service/web")
    assert watch.metric("repairs_total") == {(): 5}
    watch.stop()


def test_fix_honours_a_hold_until_it_ends(sandbox):
    app = App(sandbox).install(config_map(mode="safe", size="1"))
    app.edit(SETTINGS, {"data": {"mode": "hotfix"}})
    app.hold("--for=1h")
    watch = start_watch(sandbox, "--fix", "--fix-after=0")
    assert "held" in watch.expect("drifted", "app", MODE)["msg"]

    app.edit(SETTINGS, {"data": {"size": "2"}})
    watch.expect("drifted", "app", MODE, f"{SETTINGS}:data.size")
    watch.expect("repaired", "app")
    watch.expect("drifted", "app", MODE)
    assert app.get(SETTINGS)["data"] == {"mode": "hotfix", "size": "1"}

    end = in_seconds(3)
    stored = json.loads(app.get(SETTINGS)["metadata"]["annotations"][HELD_FIELDS])
    stored["holds"][0]["until"] = end.isoformat()
    app.edit(SETTINGS, annotations({HELD_FIELDS: json.dumps(stored)}))
    # On a slow machine the hold has ended before its new end is seen.
    while (event := watch.next())["event"] != "repaired":
        assert gist(event) == ("drifted", "app", MODE)
    assert time_of(event) >= end
    assert app.get(SETTINGS)["data"]["mode"] == "safe"
    watch.stop()


def test_fix_rests_while_the_rules_are_broken(sandbox):
    app = App(sandbox).install(config_map())
    rules = sandbox.write("rules.yaml", "ignore: []")
    watch = start_watch(sandbox, "--fix", "--fix-after=0", "--rules", rules)
    rules.write_text("ignore: [")
    watch.wait_for_message("nothing is repaired meanwhile")

    for mode in ("fast", "faster"):
        app.edit(SETTINGS, {"data": {"mode": mode}})
        watch.expect("drifted", "app", MODE)
    rules.write_text("ignore: []")
    watch.expect("repaired", "app")
    assert app.get(SETTINGS)["data"]["mode"] == "safe"
    watch.stop()
