"""When the server, the machine or the timing goes bad, the answer is right or is an error."""

import dataclasses
import fcntl
import json
import os
import pty
import signal
import struct
import termios
import threading
import time
from contextlib import suppress

import pytest
import yaml

from support.app import RBAC, App, Report, files_in, writes
from support.background import Background, run_limited
from support.cluster import Response
from support.crds import wait_for_mention
from support.hooks import Before, about, failing, failing_once_each, paging
from support.proxy import Cut, refusal
from support.resources import (
    RECREATE,
    annotated,
    config_map,
    deployment,
    merged,
    resource,
    secret,
    service,
    to_yaml,
    widget,
)
from support.sandbox import eventually

SETTINGS = "ConfigMap/settings"
DEBUG = {"data": {"mode": "debug"}}
UNAVAILABLE = refusal(503, "ServiceUnavailable", "the backend is down")
DRIFT = {SETTINGS: "modified"}


@pytest.fixture
def app(sandbox):
    return App(sandbox)


@pytest.fixture
def drifted(app):
    """A release with an edited ConfigMap and an untouched Service."""
    app.install(config_map(), service())
    app.edit(SETTINGS, DEBUG)
    return app


def stall(proxy, matches, seconds=60):
    """Has the proxy hold back matching requests. Returns an event that the first one sets."""
    reached = threading.Event()

    def hook(request):
        if matches(request):
            reached.set()
            proxy.delay(seconds)

    proxy.hook = hook
    return reached


def test_object_that_stays_unavailable_is_unknown_and_hides_no_other(sandbox, drifted):
    proxy = sandbox.proxy(failing(about("services"), UNAVAILABLE))
    report = drifted.check(code=1, via=proxy)
    assert report.states == DRIFT | {"Service/web": "unknown"}
    assert "the backend is down" in report["Service/web"]["reason"]
    assert (report.release["state"], report.json["in_sync"]) == ("unknown", False)
    assert 2 < len(list(filter(about("services"), proxy.requests))) < 100


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(refusal(429, "TooManyRequests"), id="429"),
        pytest.param(refusal(500, "InternalError", "etcdserver: leader changed"), id="500"),
        pytest.param(Response(502, "<h1>Bad Gateway</h1>"), id="502-from-a-balancer"),
        pytest.param(UNAVAILABLE, id="503"),
        pytest.param(refusal(504, "Timeout"), id="504"),
        pytest.param(Cut.BEFORE, id="dropped"),
    ],
)
def test_passing_fault_at_every_request_changes_no_answer(sandbox, drifted, fault):
    report = drifted.check(code=2, via=sandbox.proxy(failing_once_each(fault)))
    assert report.json == drifted.check(code=2).json
    assert drifted.fix(via=sandbox.proxy(failing_once_each(fault))).actions == {SETTINGS: "patched"}


def test_retry_after_is_obeyed(sandbox, drifted):
    tries = []

    def throttle(request):
        if about("services")(request):
            tries.append(time.monotonic())
            return refusal(429, "TooManyRequests", retry_after="2") if len(tries) == 1 else None
        return None

    drifted.check(code=2, via=sandbox.proxy(throttle))
    assert tries[1] - tries[0] >= 2


@pytest.mark.parametrize(
    "answer",
    [
        pytest.param(Response(200, "<h1>Please sign in</h1>"), id="login-page"),
        pytest.param(Response(200, '{"kind": "ConfigMap", "data": {"mo'), id="truncated"),
        pytest.param(Response(200, {}), id="empty-object"),
        pytest.param(Response(404, "<h1>No such backend</h1>"), id="404-from-a-balancer"),
    ],
)
def test_answer_that_is_not_the_servers_gives_no_verdict(sandbox, drifted, answer):
    proxy = sandbox.proxy(failing(about("configmaps"), answer))
    report = drifted.fix("--timeout", "3s", code=1, via=proxy)
    assert report.json["in_sync"] is False
    assert writes(proxy) == []


def test_timeout_ends_a_stalled_run_with_what_is_known(sandbox, drifted):
    proxy = sandbox.proxy()
    stall(proxy, about("services"))
    report = drifted.check("--timeout", "8s", code=1, via=proxy, timeout=60)
    assert report.json["in_sync"] is False
    assert "--timeout" in report.result.stdout
    assert report.states == DRIFT | {"Service/web": "unknown"}


def test_upgrade_does_not_deploy_over_what_it_cannot_read(sandbox, drifted):
    unreadable = failing(about("services"), refusal(403, "Forbidden"))
    proxy = sandbox.proxy(unreadable)
    drifted.upgrade("--on-drift", "report", "--set", "a=b", code=1, via=proxy)
    assert writes(proxy) == []


def test_expired_continue_token_loses_no_object(sandbox, app):
    app.install(*(config_map(f"part-{number:02}") for number in range(40)))
    app.edit("ConfigMap/part-00", DEBUG)
    app.edit("ConfigMap/part-39", DEBUG)
    expiries = iter([False, True])
    for expire in (lambda: next(expiries, False), lambda: True):
        proxy = sandbox.proxy()
        paging(proxy, "configmaps", expire)
        report = app.check(code=2, via=proxy)
        assert report.states == {"ConfigMap/part-00": "modified", "ConfigMap/part-39": "modified"}
        assert report.release["objects_checked"] == 40
        assert any("continue" in request.query for request in proxy.requests)


def test_expired_continue_token_loses_no_release(sandbox):
    for name in "abc":
        App(sandbox, name).install(config_map(name))
    proxy, expiries = sandbox.proxy(), iter([True])
    paging(proxy, "secrets", lambda: next(expiries, False))
    report = Report(sandbox.drift("check", "-o", "json", via=proxy).expect(0))
    assert [release["name"] for release in report.json["releases"]] == ["a", "b", "c"]
    assert next(expiries, None) is None

    paging(proxy, "secrets", lambda: True)
    result = sandbox.drift("check", "-o", "json", via=proxy)
    assert result.code == 1 or result.json["releases"] == report.json["releases"]


def test_server_that_restarts_in_the_middle_of_a_run(sandbox, private_cluster, app):
    app.install(config_map(), secret(password="x"), service(), deployment())
    app.edit(SETTINGS, DEBUG)
    # Only the prober's requests are logged, and the low rate keeps the run going.
    flags = ["--kubeconfig", sandbox.kubeconfig("prober"), "--qps", "2", "--burst-limit", "1"]
    run = Background(sandbox, "fix", "app", "-o", "json", *flags)
    log = private_cluster.folder / "audit.log"
    eventually(lambda: log.exists() and log.read_text(), "the first request")
    assert app.get(SETTINGS)["data"] == DEBUG["data"]
    private_cluster.restart()
    assert Report(run.finish().expect(0)).actions == {SETTINGS: "patched"}


def test_forbidden_namespace_is_named_and_hides_no_other(sandbox, private_cluster, drifted):
    closed = sandbox.new_namespace()
    App(sandbox, "hidden").declare(config_map()).helm_upgrade("-n", closed)
    user = drifted.grant(["get", "list"])

    def grant_everywhere(kind):
        rule = {"apiGroups": [""], "resources": [kind], "verbs": ["get", "list"]}
        role, subject = {"kind": "ClusterRole", "name": kind}, {"kind": "User", "name": user[1]}
        drifted.create(resource(f"{RBAC}/v1", "ClusterRole", kind, rules=[rule]))
        drifted.create(
            resource(f"{RBAC}/v1", "ClusterRoleBinding", kind, roleRef=role, subjects=[subject])
        )
        drifted.wait_for_right(verb="list", resource=kind)

    # With no way to find the releases, even an empty result is not acceptable.
    blind = drifted.report("check", "-A", "--allow-empty", *user, code=1)
    assert "forbidden" in blind.json["msg"].lower()

    grant_everywhere("namespaces")
    report = drifted.report("check", "-A", *user, code=1)
    assert report.release_states["app"] == "drifted"
    assert closed in report.result.stdout

    grant_everywhere("secrets")
    report = drifted.report("fix", "-A", "--dry-run", *user, code=1)
    assert report.release_states == {"app": "drifted", "hidden": "unknown"}


@pytest.fixture
def expiring(sandbox):
    """A proxy at which the token `first` expires once the ConfigMap is asked for."""
    expired = threading.Event()

    def authenticate(request):
        if about("configmaps")(request):
            expired.set()
        token = request.headers["Authorization"].removeprefix("Bearer ")
        if token == "first" and expired.is_set():
            return refusal(401, "Unauthorized")
        headers = {k: v for k, v in request.headers.items() if k != "Authorization"}
        return proxy.forward(dataclasses.replace(request, headers=headers))

    proxy = sandbox.proxy(authenticate, tls=True)
    return proxy


def signed_in(sandbox, proxy, credential):
    config = yaml.safe_load(sandbox.kubeconfig(via=proxy).read_text())
    config["users"][0]["user"] = credential
    return ["--kubeconfig", sandbox.write("signed-in.yaml", yaml.safe_dump(config))]


def test_expired_credential_is_renewed_by_its_plugin(sandbox, drifted, expiring):
    version = "client.authentication.k8s.io/v1"
    answer = json.dumps(
        {"apiVersion": version, "kind": "ExecCredential", "status": {"token": "%s"}}
    )
    script = f"[ -e runs ] && token=second; echo >>runs; printf '{answer}' ${{token:-first}}"
    plugin = {"apiVersion": version, "command": "sh", "args": ["-c", script]}
    flags = signed_in(sandbox, expiring, {"exec": plugin | {"interactiveMode": "Never"}})
    assert drifted.fix(*flags).actions == {SETTINGS: "patched"}
    assert (sandbox.folder / "runs").read_text() == "\n\n"


def test_rotated_token_file_is_read_again(sandbox, drifted, expiring):
    file = sandbox.write("token", "first")
    authenticate = expiring.hook
    rotate = Before(about("configmaps"), lambda: file.write_text("second"))
    expiring.hook = lambda request: rotate(request) or authenticate(request)
    assert (
        drifted.check(*signed_in(sandbox, expiring, {"tokenFile": str(file)}), code=2).states
        == DRIFT
    )


def test_token_that_a_new_sign_in_writes_to_the_kubeconfig_is_used(sandbox, drifted, expiring):
    flags = signed_in(sandbox, expiring, {"token": "first"})
    authenticate = expiring.hook
    sign_in = Before(about("configmaps"), lambda: signed_in(sandbox, expiring, {"token": "second"}))
    expiring.hook = lambda request: sign_in(request) or authenticate(request)
    assert drifted.check(*flags, code=2).states == DRIFT


def test_renewal_stays_with_the_cluster_on_which_the_run_began(sandbox, drifted, expiring):
    token, elsewhere = sandbox.write("token", "first"), sandbox.proxy()
    flags = signed_in(sandbox, expiring, {"tokenFile": str(token)})

    def switch_context():
        token.write_text("second")
        flags[1].write_text(sandbox.kubeconfig(via=elsewhere).read_text())

    authenticate, switch = expiring.hook, Before(about("configmaps"), switch_context)
    expiring.hook = lambda request: switch(request) or authenticate(request)
    assert drifted.fix(*flags).actions == {SETTINGS: "patched"}
    assert elsewhere.requests == []


def test_expired_credential_that_cannot_be_renewed_is_an_error(sandbox, drifted, expiring):
    report = drifted.fix(*signed_in(sandbox, expiring, {"token": "first"}), code=1)
    assert "Unauthorized" in report.result.stdout
    assert writes(expiring) == []


def meanwhile(sandbox, action):
    """Returns a proxy that acts after the release was read, and before its objects are."""
    return sandbox.proxy(Before(lambda r: about("configmaps")(r) or about("services")(r), action))


@pytest.mark.parametrize("command", ["check", "fix"])
def test_release_that_is_upgraded_during_the_run_has_not_drifted(sandbox, app, command):
    app.install(config_map(mode="old"), service())
    proxy = meanwhile(sandbox, lambda: app.install(config_map(mode="new")))
    report = app.report(command, "app", code=0, via=proxy)
    assert (report.json["drifted"], report.release["revision"]) == (False, 2)
    assert writes(proxy) == []


def test_release_whose_upgrade_begins_during_the_run_has_not_drifted(sandbox, app):
    app.install(config_map(mode="old"), deployment())

    def begin():
        Background(sandbox, "upgrade", "app", app.chart, "--wait")
        eventually(lambda: app.get(SETTINGS)["data"] == {"mode": "new"}, "Helm to wait")

    app.declare(config_map(mode="new"), deployment())
    report = app.check(code=1, via=meanwhile(sandbox, begin))
    assert (report.json["drifted"], report.release["state"]) == (False, "unknown")


@pytest.mark.parametrize("history", ["--keep-history=false", "--keep-history=true"])
def test_release_that_is_uninstalled_during_the_run_is_not_brought_back(sandbox, app, history):
    def uninstalling():
        app.install(config_map(), service())
        return meanwhile(sandbox, lambda: sandbox.helm("uninstall", "app", history))

    assert app.check(code=1, via=uninstalling()).json["drifted"] is False
    proxy = uninstalling()
    report = app.report("fix", "--all-releases", "--allow-empty", code=0, via=proxy)
    assert (report.json["drifted"], writes(proxy)) == (False, [])


def test_release_that_is_installed_afresh_during_the_run_has_not_drifted(sandbox, app):
    def reinstall():
        sandbox.helm("uninstall", "app")
        app.install(config_map(mode="new"))

    # Both are revision 1.
    app.install(config_map(mode="old"))
    assert app.fix(via=meanwhile(sandbox, reinstall)).json["drifted"] is False
    assert app.get(SETTINGS)["data"] == {"mode": "new"}


def test_ctrl_c_ends_a_stalled_run(sandbox, drifted):
    proxy = sandbox.proxy()
    stalled = stall(proxy, about("configmaps"), seconds=120)
    run = Background(sandbox, "check", "app", via=proxy)
    assert stalled.wait(60)
    run.signal_group(signal.SIGINT)
    result = run.finish()
    assert "interrupted" in result.expect(1).stderr
    assert "in sync" not in result.stdout
    assert "panicked" not in result.stderr


def test_hangup_under_nohup_does_not_end_the_run(sandbox, drifted):
    pid = sandbox.folder / "pid"
    hang_up = Before(about("configmaps"), lambda: os.kill(int(pid.read_text()), signal.SIGHUP))
    script = f"echo $$ >{pid}; exec nohup helm-drift fix app"
    sandbox.shell(script, via=sandbox.proxy(hang_up))
    assert hang_up.has_run
    drifted.check()


def test_server_error_that_can_never_pass_is_not_sent_again(sandbox, app):
    app.create(deployment(), by="kubectl-client-side-apply")
    mistyped = merged(deployment(), {"spec": {"replicas": "three"}})
    proxy = sandbox.proxy()
    manifest = sandbox.write("web.yaml", to_yaml(mistyped))
    assert sandbox.drift("fix", "--manifest", manifest, via=proxy).code != 0
    assert sum(request.method == "PATCH" for request in proxy.requests) <= 3


def test_closed_pipe_hides_no_drift_and_stops_no_repair(sandbox, drifted):
    reader, closed = os.pipe()
    os.close(reader)
    sandbox.cleanup.callback(os.close, closed)
    assert Background(sandbox, "check", "app", stdout=closed).finish().expect(2).stderr == ""
    Background(sandbox, "check", "absent", stdout=closed, stderr=closed).finish().expect(1)
    for command in (["fix", "app"], ["upgrade", "app", drifted.chart, "--debug"]):
        drifted.edit(SETTINGS, DEBUG)
        Background(sandbox, *command, stdout=closed, stderr=closed).finish().expect(0)
        drifted.check()


def test_report_that_cannot_be_written_is_an_error(sandbox, app):
    app.install(config_map())
    with open(sandbox.write("report.json", "")) as read_only:
        result = Background(sandbox, "check", "app", stdout=read_only.fileno()).finish()
    assert result.expect(1).stderr.startswith("error: ")


@pytest.mark.parametrize("sealed", [False, True], ids=["patch", "recreation"])
def test_object_whose_backup_cannot_be_written_is_not_touched(sandbox, app, sealed):
    app.install(annotated(config_map(), RECREATE))
    app.edit(SETTINGS, {"data": {"mode": "x" * 5000}, "immutable": sealed})
    folder = sandbox.folder / "saved"
    proxy = sandbox.proxy()

    full_disk = run_limited(
        sandbox, "-f 1", "fix", "app", "-o", "json", "--backup-dir", folder, via=proxy
    )
    report = Report(full_disk.expect(1))
    assert report.actions == {SETTINGS: "failed"}
    assert str(folder) in report[SETTINGS]["reason"]
    assert "backup" not in report[SETTINGS]
    # Half a backup would be taken for a whole one.
    assert files_in(folder) == []

    not_a_folder = sandbox.write("file", "")
    assert str(not_a_folder) in app.fix("--backup-dir", not_a_folder, code=1, via=proxy).output
    if sealed:
        app.fix(code=1, via=proxy, env={"XDG_STATE_HOME": str(not_a_folder)})
    assert writes(proxy) == []


def test_no_state_of_the_cache_changes_the_verdict(sandbox, app):
    app.define_widgets()
    parts = [{"id": "a", "size": "small"}, {"id": "b", "size": "small"}]
    app.install(widget(app.group, parts=parts))
    app.edit("Widget/gear", {"spec": {"parts": [parts[1], {"id": "a", "size": "huge"}]}})
    cache = sandbox.home / ".cache/helm-drift"
    command = ["check", "app", "--read-only", "-o", "json"]

    # Only the schema says that `id` is the key.
    runs = [Background(sandbox, *command) for _ in range(6)]
    first, *others = (Report(run.finish().expect(2)) for run in runs)
    assert [change["path"] for change in first["Widget/gear"]["changes"]] == [
        "spec.parts[id=a].size"
    ]
    assert [other.json for other in others] == [first.json] * 5

    def assert_same(result):
        assert result.expect(2).json["releases"] == first.json["releases"]

    assert_same(sandbox.drift(*command))
    sound = {file: file.read_bytes() for file in files_in(cache)}
    assert sound
    for corrupt in (
        lambda _: b"",
        lambda _: b"{}",
        lambda content: content[: len(content) // 2],
        lambda content: bytes(len(content)),
        lambda content: content.replace(b'"id"', b'"ie"').replace(b"widgets", b"gadgets"),
    ):
        for file, content in sound.items():
            file.write_bytes(corrupt(content))
        assert_same(sandbox.drift(*command))

    # Permissions would not stop root, so these stand for a cache that cannot be written.
    for file in files_in(cache):
        file.unlink()
    assert_same(run_limited(sandbox, "-f 0", *command))
    assert_same(sandbox.drift(*command, env={"XDG_CACHE_HOME": str(sandbox.write("file", ""))}))
    assert_same(sandbox.drift(*command, env={"HOME": None}))


def test_cache_does_not_outlive_a_change_of_the_definition(sandbox, app):
    app.define_widgets()
    app.install(widget(app.group, colour="red"))
    app.edit("Widget/gear", {"spec": {"colour": "blue"}})
    app.check(code=2)
    definition = f"CustomResourceDefinition/widgets.{app.group}"
    (version,) = app.get(definition)["spec"]["versions"]
    versions = [version | {"served": False}, version | {"name": "v2", "storage": False}]
    app.edit(definition, {"spec": {"versions": versions}})
    request = sandbox.cluster.request
    eventually(lambda: request("GET", f"/apis/{app.group}/v1").status == 404, "v1 to go")
    eventually(lambda: request("GET", f"/apis/{app.group}/v2").status == 200, "v2 to come")
    wait_for_mention(sandbox, f"/openapi/v3/apis/{app.group}/v2", '"Widget"')
    report = app.fix()
    assert report.actions == {"Widget/gear": "patched"}
    assert report["Widget/gear"]["api_version"] == f"{app.group}/v2"


@pytest.mark.parametrize(
    ("flags", "env"),
    [(["--qps", "5", "--burst-limit", "2"], {}), ([], {"HELM_QPS": "5", "HELM_BURST_LIMIT": "2"})],
    ids=["flags", "variables"],
)
def test_rate_limit_is_kept(sandbox, drifted, flags, env):
    arrivals = []
    proxy = sandbox.proxy(lambda _: arrivals.append(time.monotonic()))
    start = time.monotonic()
    drifted.fix(*flags, env=env, via=proxy)
    assert len(arrivals) > 5
    for count, arrival in enumerate(sorted(arrivals), start=1):
        assert count <= 2 + 5 * (arrival - start)


def test_requests_in_flight_are_bounded(sandbox):
    manifest = json.dumps([config_map(f"part-{number}") for number in range(400)])
    in_flight, counts = [], []

    def slow(request):
        if request.path.endswith("/configmaps"):
            return refusal(403, "Forbidden", "may get but not list")
        if not about("configmaps")(request):
            return None
        in_flight.append(request)
        counts.append(len(in_flight))
        proxy.delay(0.1)
        in_flight.pop()
        return None

    proxy = sandbox.proxy(slow)
    sandbox.drift("check", "--manifest", "-", "--read-only", stdin=manifest, via=proxy).expect(2)
    assert len(counts) >= 400
    assert max(counts) <= 100


def on_a_terminal(sandbox, *command, via):
    """Runs the binary with a terminal as its stderr. Returns its result and what was shown."""
    screen, terminal = pty.openpty()
    sandbox.cleanup.callback(os.close, screen)
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    sandbox.env["TERM"] = "xterm"
    run = Background(sandbox, *command, via=via, stderr=terminal)
    os.close(terminal)
    shown = b""
    # Linux ends a terminal with an error.
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    return run.finish(), shown.decode()


def test_slow_run_shows_progress_on_a_terminal_and_only_there(sandbox, drifted):
    proxy = sandbox.proxy()
    stall(proxy, about("services"), seconds=2)
    command = ["check", "app", "-o", "json"]
    piped = Background(sandbox, *command, via=proxy)
    result, shown = on_a_terminal(sandbox, *command, via=proxy)
    assert any(character.isalpha() for character in shown)
    assert Report(result.expect(2)).states == DRIFT
    assert piped.finish().expect(2).stderr == ""
