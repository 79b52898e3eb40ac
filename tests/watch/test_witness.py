"""The witness, as the API server calls it: whom it names, whom it warns, and what it refuses."""

import json
from base64 import b64decode, b64encode

from support.app import App
from support.loopback import deny_by_webhook
from support.resources import config_map, deployment, merged, resource, secret, service
from support.verdicts import error_line
from support.watching import ANY_PORT, fetch, self_signed, start_watch
from support.witnessing import post, start_witness, wait_until_called, witness_flags, write_as

SETTINGS = "ConfigMap/settings"
WEB = "Deployment/web"
MODE = {"data": {"mode": "fast"}}
ROBOT = "system:serviceaccount:tools:operator"


def users(report):
    """By the last step of each change's path, or by the name of a missing or extra object."""
    found = {}
    for release in report["releases"]:
        for item in release["objects"]:
            if item["state"] in ("missing", "extra"):
                found[item["name"]] = item.get("user")
            for change in item["changes"]:
                found[change["path"].rpartition(".")[2]] = change.get("user")
    return found


def wait_for_users(app, watch, expected, *flags):
    """Until a check by somebody who can only read names them."""

    def found():
        return users(app.sandbox.drift("check", "app", "-ojson", *flags, user="reader").json)

    try:
        watch.wait_for(lambda: found() == expected, "the names")
    except AssertionError:
        assert found() == expected, watch.stderr


def autoscaler(target):
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": target}
    spec = {"scaleTargetRef": reference, "maxReplicas": 9}
    return resource("autoscaling/v2", "HorizontalPodAutoscaler", f"{target}-scaler", spec=spec)


def test_each_kind_of_edit_has_its_user_in_a_later_check_and_no_value_is_stored(sandbox):
    login = secret(password="declared-password")
    app = App(sandbox).install(config_map(size="1"), deployment(), service(), login)
    watch = start_witness(sandbox, "--debug")
    wait_until_called(app, watch)

    write_as(app, "ann", "PATCH", SETTINGS, MODE)
    write_as(app, "bob", "PATCH", SETTINGS, {"data": {"size": None}})
    write_as(app, "cat", "PATCH", f"{WEB}/scale", {"spec": {"replicas": 0}})
    write_as(app, "dan", "DELETE", "Service/web")
    write_as(app, "eve", "PATCH", "Secret/login", {"stringData": {"password": "typed-password"}})
    write_as(app, "fay", "PATCH", SETTINGS, {"data": {"debug": "on"}}, by="own-script")
    write_as(app, ROBOT, "PATCH", SETTINGS, {"data": {"seen": "yes"}}, by="site-operator")
    expected = {"mode": "ann", "size": "bob", "replicas": "cat", "web": "dan"}
    expected |= {"password": "eve", "debug": "fay"}
    wait_for_users(app, watch, expected)
    write_as(app, "gil", "POST", "HorizontalPodAutoscaler", autoscaler("web"))
    wait_for_users(app, watch, expected | {"web-scaler": "gil"}, "--extra")

    text = sandbox.drift("check", "app").stdout
    assert "changed by ann with kubectl-edit" in text
    assert "deleted by dan" in text
    event = json.loads(watch.stdout.splitlines()[-1])
    assert users({"releases": [event["release"]]}) == expected
    assert "data.mode by ann" in event["msg"]
    journal = b64decode(app.get("Secret/helm-drift.journal.app")["data"]["journal"]).decode()
    for value in ("typed-password", b64encode(b"typed-password").decode()):
        assert value not in journal + watch.stdout + watch.stderr

    # The same edits again, with no witness.
    watch.process.terminate()
    watch.finish().expect(0)
    app.fix("--only=Service/web", "--dry-run", code=2)
    assert users(app.check(code=2).json)["web"] == "dan"
    app.fix("--only=Service/web", "--only=ConfigMap/settings:data.mode", "--no-history")
    app.delete("Service/web")
    app.edit(SETTINGS, {"data": {"mode": "slow"}}, by="kubectl-patch")
    found = users(app.check(code=2).json)
    assert (found["web"], found["mode"], found["password"]) == (None, None, "eve")


def test_item_that_two_people_have_edited_names_neither_and_history_has_both(sandbox):
    app = App(sandbox).install(config_map(), deployment())
    watch = start_witness(sandbox)
    wait_until_called(app, watch)

    def set_sidecar(user, image):
        patch = {"spec": {"template": {"spec": {"containers": [{"name": "side", "image": image}]}}}}
        sandbox.kubectl(
            "patch", WEB, "--as", user, "--as-group=system:masters", "-p", json.dumps(patch)
        )
        watch.wait_for(lambda: image in watch.stdout, f"the event of {image}")

    set_sidecar("ann", "side:1")
    set_sidecar("ann", "side:2")
    wait_for_users(app, watch, {"containers[name=side]": "ann"})
    set_sidecar("bob", "side:3")

    def editors():
        return [
            entry["user"] for entry in app.report("history", "app", code=0).json["timeline"][1:]
        ]

    watch.wait_for(lambda: editors()[-3:] == ["ann", "ann", "bob"], "the history")
    assert users(app.check(code=2).json) == {"containers[name=side]": None}


def test_removed_label_keeps_its_name_through_a_status_and_not_through_an_unseen_repeat(sandbox):
    labelled, removal = ({"metadata": {"labels": {"tier": tier}}} for tier in ("web", None))
    app = App(sandbox).install(config_map(), merged(deployment(), labelled))
    watch = start_witness(sandbox)
    wait_until_called(app, watch)
    write_as(app, "ann", "PATCH", WEB, removal)
    wait_for_users(app, watch, {"tier": "ann"})
    write_as(app, ROBOT, "PATCH", f"{WEB}/status", {"status": {"collisionCount": 1}})
    wait_for_users(app, watch, {"tier": "ann"})

    watch.process.terminate()
    watch.finish().expect(0)
    app.edit(WEB, labelled)
    app.edit(WEB, removal)
    assert users(app.check(code=2).json) == {"tier": None}


def test_warning_promises_no_revert_that_a_repair_would_refuse(sandbox):
    app = App(sandbox).install(config_map(), service())
    watch = start_witness(sandbox, "--fix", "--fix-after=90m")
    wait_until_called(app, watch)
    for name, patch in [
        ("Service/web", {"metadata": {"finalizers": ["example.com/mine"]}}),
        (SETTINGS, MODE | {"immutable": True}),
    ]:
        warning = write_as(app, "ann", "PATCH", name, patch).headers["Warning"]
        assert "Nothing reverts this edit by itself" in warning
    app.edit("Service/web", {"metadata": {"finalizers": None}})


def test_history_has_each_editor_however_soon_the_edit_is_undone(sandbox):
    app = App(sandbox).install(config_map())
    watch = start_witness(sandbox)
    wait_until_called(app, watch)
    for user in ("ann", "bob", "cat"):
        write_as(app, user, "PATCH", SETTINGS, {"data": {"mode": user}})
        watch.wait_for(lambda user=user: f"by {user}" in watch.stdout, f"the event of {user}")
    wait_for_users(app, watch, {"mode": "cat"})
    app.fix()

    *edits, repair = app.report("history", "app", code=0).json["timeline"][-4:]
    assert [entry["user"] for entry in edits] == ["ann", "bob", "cat"]
    assert [change["user"] for change in repair["changes"]] == ["cat"]


def test_repair_of_a_deletion_names_who_had_deleted(sandbox):
    app = App(sandbox).install(config_map(), service())
    watch = start_witness(sandbox)
    wait_until_called(app, watch)
    write_as(app, "dan", "DELETE", "Service/web")
    wait_for_users(app, watch, {"web": "dan"})
    app.fix()
    assert "Service/web  created, after an edit by dan" in sandbox.drift("history", "app").stdout


def test_a_write_that_does_not_happen_names_nobody(sandbox):
    app = App(sandbox).install(config_map(), config_map("other"))
    watch = start_witness(sandbox)
    wait_until_called(app, watch)
    deny_by_webhook(app, "DELETE", {"code": 403, "message": "change freeze"})

    assert write_as(app, "refused", "DELETE", SETTINGS).status == 403
    write_as(app, "tried", "PATCH", f"{SETTINGS}?dryRun=All", MODE)
    old = app.get(SETTINGS)
    write_as(app, "ann", "PATCH", SETTINGS, MODE)
    wait_for_users(app, watch, {"mode": "ann"})

    request = {"uid": "1", "operation": "UPDATE", "userInfo": {"username": "forged"}}
    request |= {"resource": {"version": "v1", "resource": "configmaps"}}
    request |= {"oldObject": old, "object": app.get(SETTINGS)}
    assert post(watch, sandbox.cluster.ca_file, {"request": request}).json["response"]["allowed"]
    write_as(app, "bob", "PATCH", "ConfigMap/other", {"data": {"added": "yes"}})
    wait_for_users(app, watch, {"mode": "ann", "added": "bob"})


def test_only_a_person_who_makes_drift_is_warned_and_the_command_holds_it(sandbox, each_helm):
    app = App(sandbox).install(config_map(), config_map("old"), deployment(), service())
    app.create(autoscaler("web"))
    app.create(config_map("foreign"))
    watch = start_witness(sandbox, "--fix", "--fix-after=90m", "--ignore=cm/settings:data.free")
    wait_until_called(app, watch)

    restart = {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}
    for user, name, patch, by in [
        ("ann", "ConfigMap/foreign", MODE, "kubectl-edit"),
        ("ann", SETTINGS, {"data": {"free": "yes"}}, "kubectl-edit"),
        ("ann", WEB, {"spec": {"template": {"metadata": restart}}}, "kubectl-rollout"),
        ("ann", f"{WEB}/scale", {"spec": {"replicas": 5}}, "kubectl"),
        (ROBOT, SETTINGS, {"data": {"mode": "robot"}}, "site-operator"),
        ("ann", SETTINGS, {"data": {"mode": "deployed"}}, "helm"),
        ("ann", SETTINGS, {"data": {"mode": "safe"}}, "kubectl-edit"),
    ]:
        answer = write_as(app, user, "PATCH", name, patch, by)
        assert (answer.status, answer.headers.get("Warning")) == (200, None), patch
    assert "helm-drift accept" in write_as(app, "ann", "DELETE", "Service/web").headers["Warning"]

    (warning,) = sandbox.kubectl("patch", SETTINGS, "-p", json.dumps(MODE)).stderr.splitlines()
    assert f"release {sandbox.namespace}/app. This edit is reverted in 1h 30m." in warning
    sandbox.drift(*warning.partition("To keep it: helm-drift ")[2].split()).expect(0)
    assert app.check(code=2)[SETTINGS]["hold"] == "WHY"

    app.declare(config_map(mode="fast"))
    for command in (["upgrade", "app", app.chart], ["uninstall", "app"]):
        assert "helm-drift" not in sandbox.helm(*command).stderr


def test_without_the_right_to_write_only_the_watch_knows_the_names(sandbox):
    app = App(sandbox).install(config_map())
    watch = start_witness(sandbox, *app.grant(["get", "list", "watch"]), "--ui", ANY_PORT)
    wait_until_called(app, watch)

    write_as(app, "ann", "PATCH", SETTINGS, MODE)
    watch.wait_for(lambda: users(watch.report()) == {"mode": "ann"}, "the name")
    assert "changed by ann with kubectl-edit" in fetch(watch.address("report"), "/").body.decode()
    watch.wait_for_message("only this watch knows who made an edit")
    assert users(app.check(code=2).json) == {"mode": None}


def test_it_refuses_what_is_no_review_and_follows_its_certificate(sandbox):
    (certificate, key), (new_certificate, new_key) = self_signed(sandbox), self_signed(sandbox)
    wrong = error_line(sandbox.drift("watch", *witness_flags(certificate, new_key)))
    assert f"{new_key}: it is no usable key of {certificate}" in wrong
    watch = start_watch(sandbox, *witness_flags(certificate, key))

    assert post(watch, certificate, Content_Length=str(8 << 20)).status == 413
    for body in (b"", b"{", b"[" * 100_000, {"request": {}}, {"request": {"uid": 1}}):
        assert post(watch, certificate, body).status == 400
    odd = {"request": {"uid": "1", "operation": "CONNECT", "object": [], "oldObject": 1}}
    assert post(watch, certificate, odd).json["response"] == {"uid": "1", "allowed": True}

    key.write_text(new_key.read_text())
    assert post(watch, certificate, odd).status == 200
    certificate.write_text(new_certificate.read_text())
    assert post(watch, new_certificate, odd).status == 200
    watch.stop()
