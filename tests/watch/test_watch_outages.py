"""`watch` says when it cannot know, comes back by itself, and reports what it has missed."""

import json

from support.app import RBAC, App
from support.cluster import Response
from support.proxy import refusal
from support.resources import config_map, resource, service
from support.sandbox import eventually
from support.verdicts import drift
from support.watching import (
    ANY_PORT,
    Line,
    Watch,
    account_token,
    context,
    gist,
    is_allowed,
    kubeconfig,
    self_signed,
    start_watch,
)

SETTINGS = "ConfigMap/settings"
MODE = f"{SETTINGS}:data.mode"
EDIT = {"data": {"mode": "fast"}}


def through(sandbox, line, user=None):
    return f"--kubeconfig={kubeconfig(sandbox, {'test': context(sandbox, line.url, user=user)})}"


def reading(*resources):
    return [{"apiGroups": [""], "resources": resources, "verbs": ["get", "list", "watch"]}]


def let_default_account_read(app):
    app.create(resource(f"{RBAC}/v1", "Role", "watch", rules=reading("secrets", "configmaps")))
    role, account = {"kind": "Role", "name": "watch"}, {"kind": "ServiceAccount", "name": "default"}
    app.create(resource(f"{RBAC}/v1", "RoleBinding", "watch", roleRef=role, subjects=[account]))
    eventually(lambda: is_allowed(app.sandbox, "default", "watch", "secrets"), "the right")


def test_a_cut_line_makes_releases_unknown_until_it_is_mended(sandbox):
    edited, gone, still = (
        App(sandbox, name).install(config_map(name)) for name in ("edited", "gone", "still")
    )
    line = Line(sandbox)
    watch = start_watch(sandbox, through(sandbox, line), "--listen", ANY_PORT)

    line.cut()
    assert {gist(watch.next()) for _ in range(3)} == {
        ("unknown", app.name) for app in (edited, gone, still)
    }
    watch.wait_for(lambda: watch.get("/readyz").status == 503, "it not to be ready")
    assert watch.get("/healthz").status == 200
    assert set(watch.metric("release_in_sync", "release").values()) == {0}
    assert set(watch.metric("release_unknown", "release").values()) == {1}

    edited.edit("ConfigMap/edited", EDIT)
    sandbox.helm("uninstall", "gone")
    App(sandbox, "new").install(config_map("new")).delete("ConfigMap/new")
    line.mend()
    assert {gist(watch.next()) for _ in range(4)} == {
        ("drifted", "edited", "ConfigMap/edited:data.mode"),
        ("drifted", "new", "ConfigMap/new:missing"),
        ("resolved", "gone"),
        ("resolved", "still"),
    }
    assert watch.get("/readyz").status == 200
    watch.stop()


def test_a_pending_release_is_told_of_only_if_it_is_selected(sandbox):
    for name, team in (("ours", "shop"), ("theirs", "bank")):
        app = App(sandbox, name).declare(config_map(name))
        app.helm_upgrade("--labels", f"team={team}")
        app.edit(app.record(1), {"metadata": {"labels": {"status": "pending-upgrade"}}})
    watch = start_watch(sandbox, "-l", "team=shop", "--listen", ANY_PORT)

    watch.expect("pending", "ours")
    assert watch.metric("release_pending", "release") == {("ours",): 1}
    assert (watch.metric("in_sync"), watch.metric("failed")) == ({(): 0}, {(): 0})
    watch.stop()


def test_a_named_release_that_is_gone_is_unknown(sandbox):
    app = App(sandbox).install(config_map())
    watch = start_watch(sandbox, "app", "--listen", ANY_PORT)

    sandbox.helm("uninstall", "app")
    assert watch.expect("unknown", "app")["release"]["code"] == "no_release"
    assert watch.metric("in_sync") == {(): 0}
    app.install(config_map())
    watch.expect("resolved", "app")
    assert watch.metric("in_sync") == {(): 1}
    watch.stop()


def test_a_new_certificate_authority_is_taken_over(sandbox):
    app = App(sandbox).install(config_map())
    proxy = sandbox.proxy(tls=True)
    line = Line(sandbox, proxy)
    authority = sandbox.write("ca.crt", sandbox.cluster.ca_file.read_text())
    entry = context(sandbox, line.url)
    entry["cluster"]["certificate-authority"] = str(authority)
    watch = start_watch(sandbox, f"--kubeconfig={kubeconfig(sandbox, {'test': entry})}")

    certificate, key = self_signed(sandbox)
    proxy.show_certificate(certificate, key)
    line.drop()
    assert "certificate" in watch.expect("unknown", "app")["msg"]
    app.edit(SETTINGS, EDIT)
    authority.write_text(certificate.read_text())
    watch.expect_after_outage("drifted", "app", MODE)
    watch.stop()


def test_a_line_that_falls_silent_is_noticed(sandbox):
    app = App(sandbox).install(config_map())
    line = Line(sandbox)
    watch = start_watch(sandbox, through(sandbox, line))

    line.silence()
    app.edit(SETTINGS, EDIT)
    assert watch.expect("unknown", "app")["release"]["state"] == "unknown"
    line.mend()
    watch.expect("drifted", "app", MODE)
    watch.stop()


def test_it_waits_for_a_server_that_is_down_at_its_start(sandbox):
    App(sandbox).install(config_map()).edit(SETTINGS, EDIT)
    line = Line(sandbox)
    line.cut()
    watch, ended = (
        Watch(sandbox, "watch", "-ojson", through(sandbox, line), "--listen", ANY_PORT)
        for _ in range(2)
    )
    assert (watch.get("/healthz").status, watch.get("/readyz").status) == (200, 503)
    assert watch.metric("in_sync") == {(): 0}
    assert watch.metric("failed") == {(): 1}
    ended.wait_for_message("trying again")
    assert ended.stop().stdout == ""

    line.mend()
    watch.expect("ready")
    watch.expect("drifted", "app", MODE)
    watch.stop()


def test_all_namespaces_are_followed_across_a_restart_of_the_server(sandbox, private_cluster):
    app = App(sandbox).install(config_map())
    watch = start_watch(sandbox, "-A")

    private_cluster.restart()
    app.edit(SETTINGS, EDIT)
    # It may be back before the edit is made.
    while gist(event := watch.next()) != ("drifted", "app", MODE):
        assert event["event"] in ("unknown", "resolved")

    elsewhere = sandbox.new_namespace()
    sandbox.helm("install", "app", app.chart, "-n", elsewhere)
    sandbox.api("DELETE", f"/api/v1/namespaces/{elsewhere}/configmaps/settings")
    event = watch.expect("drifted", "app", f"{SETTINGS}:missing")
    assert event["release"]["namespace"] == elsewhere
    watch.stop()


def test_an_edit_that_an_expired_watch_missed_is_reported(sandbox):
    def expire_once(request):
        if "watch" not in request.query or request.path != app.path("ConfigMap") or expired:
            return None
        # After the LIST, so that only another LIST can show it.
        app.edit(SETTINGS, EDIT)
        expired.append(request)
        status = refusal(410, "Expired", "too old resource version").json
        return Response(200, json.dumps({"type": "ERROR", "object": status}) + "\n")

    app, expired = App(sandbox).install(config_map()), []
    proxy = sandbox.proxy()
    line = Line(sandbox, proxy)
    watch = start_watch(sandbox, through(sandbox, line))

    proxy.hook = expire_once
    line.drop()
    watch.expect_after_outage("drifted", "app", MODE)
    assert len(expired) == 1
    app.edit(SETTINGS, {"data": {"mode": "safe"}})
    watch.expect("resolved", "app")
    watch.stop()


def test_a_rotated_token_is_read_from_its_file(sandbox):
    app = App(sandbox).install(config_map())
    let_default_account_read(app)
    old = sandbox.cluster.token("admin")
    file = sandbox.write("token", old)
    proxy = sandbox.proxy(tls=True)
    line = Line(sandbox, proxy)
    watch = start_watch(sandbox, through(sandbox, line, {"tokenFile": str(file)}))

    expired = refusal(401, "Unauthorized")
    proxy.hook = lambda request: expired if old in request.headers["Authorization"] else None
    line.drop()
    assert watch.expect("unknown", "app")["release"]["code"] == "unauthorized"

    app.edit(SETTINGS, EDIT)
    new = account_token(sandbox, "default")
    sandbox.write("token.new", new).replace(file)
    watch.expect("drifted", "app", MODE)
    assert proxy.requests[-1].headers["Authorization"] == f"Bearer {new}"
    output = str(watch.stop())
    assert old not in output
    assert new not in output


def test_a_revoked_right_is_named_and_its_return_noticed(sandbox):
    def revoke():
        app.edit("Role/watch", {"rules": reading("secrets")})
        eventually(lambda: not is_allowed(sandbox, "default", "get", "configmaps"), "its end")

    def grant():
        app.edit("Role/watch", {"rules": reading("secrets", "configmaps")})

    app = App(sandbox).install(config_map())
    let_default_account_read(app)
    line = Line(sandbox)
    user = {"token": account_token(sandbox, "default")}
    watch = start_watch(sandbox, through(sandbox, line, user))

    # The server keeps a WATCH open that it would now refuse, so only the check fails.
    revoke()
    app.edit(SETTINGS, EDIT)
    assert "configmaps" in watch.expect("unknown", "app")["msg"]
    grant()
    watch.expect("drifted", "app", MODE)

    revoke()
    line.drop()
    assert "configmaps" in watch.expect("unknown", "app")["msg"]
    app.edit(SETTINGS, {"data": {"mode": "safe"}})
    grant()
    watch.expect_after_outage("resolved", "app")
    watch.stop()


def test_a_kind_that_may_not_be_listed_hides_no_other_drift(sandbox):
    app = App(sandbox).install(config_map(), service())
    app.edit(SETTINGS, EDIT)
    app.grant(["get"], ["services"])
    user = app.grant(["get", "list", "watch"], ["secrets", "configmaps"])

    ignoring = start_watch(sandbox, *user, "--ignore", "Service/web")
    ignoring.expect("drifted", "app", MODE)
    ignoring.stop()

    watch = start_watch(sandbox, *user, "--ui", ANY_PORT)
    event = watch.expect("unknown", "app")
    assert "cannot watch services" in event["msg"]
    assert drift({"releases": [event["release"]]}) == {MODE}

    app.edit(SETTINGS, {"data": {"size": "2"}})
    both = {MODE, f"{SETTINGS}:data.size"}
    watch.wait_for(lambda: drift(watch.report()) == both, "the second edit")
    assert watch.report()["releases"][0]["state"] == "unknown"


def test_a_user_who_may_list_but_not_watch_is_told_of_the_polling(sandbox):
    app = App(sandbox).install(config_map())
    user = app.grant(["get", "list"], ["secrets", "configmaps"])
    watch = start_watch(sandbox, *user)
    watch.wait_for_message("configmaps are polled every 15 seconds")
    app.edit(SETTINGS, EDIT)
    watch.expect("drifted", "app", MODE)
    watch.stop()


def test_it_does_not_start_without_the_right_to_list_helms_records(sandbox):
    user = App(sandbox).grant(["get"], ["secrets"])
    result = sandbox.drift("watch", *user).expect(1)
    assert "cannot watch Helm's records" in result.stderr
    assert "secrets" in result.stderr
