"""How `watch` tells others: metrics, the page and Kubernetes Events."""

import os
from base64 import b64encode
from datetime import datetime
from pathlib import Path

import pytest

from support.app import App
from support.background import Background
from support.readers import Page
from support.resources import config_map, secret
from support.verdicts import drift, error_line
from support.watching import ANY_PORT, Watch, fetch, start_watch

SETTINGS = "ConfigMap/settings"
MODE = f"{SETTINGS}:data.mode"
PASSWORD = "Secret/login:data.password"
SECRETS = ["declared-password", "edited-password"]
SECRETS += [b64encode(text.encode()).decode() for text in SECRETS]


@pytest.fixture
def app(sandbox):
    return App(sandbox).install(config_map(), secret(password="declared-password"))


def edit_password(app):
    app.edit("Secret/login", {"stringData": {"password": "edited-password"}})


def leaks(text):
    return [value for value in SECRETS if value in text]


def test_a_pipe_that_nobody_reads_stops_neither_the_metrics_nor_a_signal(sandbox):
    app = App(sandbox).install(config_map())
    app.edit("ConfigMap/settings", {"data": {"mode": "more than a pipe holds " * 10_000}})
    reader, writer = os.pipe()
    for end in (reader, writer):
        sandbox.cleanup.callback(os.close, end)
    watch = Watch(sandbox, "watch", "-ojson", "--listen", ANY_PORT, stdout=writer)
    watch.wait_for(lambda: watch.metric("events_total", "event")["drifted",], "the drift")

    app.edit("ConfigMap/settings", {"data": {"mode": "safe"}})
    watch.wait_for(lambda: watch.metric("events_total", "event")["resolved",], "its end")
    watch.stop()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_stdout_ends_it_with_an_error(sandbox):
    with Path("/dev/full").open("w") as full:
        result = Background(sandbox, "watch", stdout=full.fileno()).finish()
    assert "cannot write to stdout" in result.expect(1).stderr


def test_metrics_and_probes_follow_the_events_and_show_no_value(sandbox, app):
    watch = start_watch(sandbox, "--listen", ANY_PORT, "--show-secrets")
    ours = (sandbox.namespace, "app")
    assert [watch.get(path).status for path in ("/healthz", "/readyz")] == [200, 200]
    assert watch.metric("release_in_sync", "namespace", "release") == {ours: 1}
    assert set(watch.metric("events_total", "event").values()) == {0}

    app.edit(SETTINGS, {"data": {"mode": "edited-mode"}})
    since = watch.expect("drifted", "app", MODE)["release"]["drifted_since"]
    edit_password(app)
    watch.expect("drifted", "app", MODE, PASSWORD)
    assert watch.metric("release_objects_drifted", "namespace", "release") == {ours: 2}
    assert watch.metric("release_drifted_since_timestamp_seconds") == {
        (): datetime.fromisoformat(since).timestamp()
    }
    assert watch.get("/readyz").status == 200
    text = watch.get("/metrics").body.decode()
    assert leaks(text) == []
    assert "edited-mode" not in text
    assert 'cluster="' not in text
    assert [watch.get(path).status for path in ("/", "/report.json")] == [404, 404]

    app.edit(SETTINGS, {"data": {"mode": "safe"}})
    watch.expect("drifted", "app", PASSWORD)
    app.edit("Secret/login", {"stringData": {"password": "declared-password"}})
    watch.expect("resolved", "app")
    assert watch.metric("release_drifted_since_timestamp_seconds") == {}
    counted = {("drifted",): 3, ("resolved",): 1, ("repaired",): 0, ("unknown",): 0}
    counted["pending",] = 0
    assert watch.metric("events_total", "event") == counted

    taken = error_line(sandbox.drift("watch", "--listen", watch.address()))
    assert f"cannot listen on {watch.address()}" in taken
    watch.stop()


def test_the_page_is_up_to_date_and_only_for_this_machine(sandbox, app):
    watch = start_watch(sandbox, "--ui", ANY_PORT)
    address = watch.address("report")
    assert watch.report()["in_sync"]

    app.edit(SETTINGS, {"data": {"mode": "<blink>fast"}})
    watch.expect("drifted", "app", MODE)
    edit_password(app)
    watch.expect("drifted", "app", MODE, PASSWORD)
    source = fetch(address, "/").body.decode()
    page = Page(source)
    assert "<blink>fast" in page.text
    assert "blink" not in [tag for tag, _ in page.elements]
    assert drift(watch.report()) == {MODE, PASSWORD}
    assert leaks(source + str(watch.report())) == []

    port = address.partition(":")[2]
    assert fetch(address, "/", Host=f"localhost:{port}").status == 200
    for host in (f"example.com:{port}", "localhost.example.com", "127.0.0.1.example.com", ""):
        for path in ("/", "/report.json"):
            refused = fetch(address, path, Host=host)
            assert (refused.status, b"fast" in refused.body) == (403, False), host
    assert fetch(address, "/", "POST").status == 405
    assert fetch(address, "/metrics").status == 404
    assert leaks(str(watch.stop())) == []


def test_the_page_refuses_an_address_that_is_not_loopback(sandbox):
    # The missing file ends the run before it listens, even if the address were taken.
    result = sandbox.drift("watch", "--ui", ":0", "--rules", "missing.yaml").expect(1)
    assert "only a loopback address" in result.stderr


def test_kubernetes_events_are_recorded_on_helms_record(sandbox, app):
    def recorded():
        path = f"/api/v1/namespaces/{sandbox.namespace}/events?fieldSelector=source=helm-drift"
        return {event["reason"]: event for event in sandbox.api("GET", path)["items"]}

    watch = start_watch(sandbox, "--events", "--fix", "--fix-after=0")
    edit_password(app)
    drifted = watch.expect("drifted", "app", PASSWORD)
    watch.expect("repaired", "app")
    watch.wait_for(lambda: "DriftRepaired" in recorded(), "the Event")

    events = recorded()
    types = {reason: event["type"] for reason, event in events.items()}
    assert types == {"Drifted": "Warning", "DriftRepaired": "Normal"}
    assert events["Drifted"]["message"] == drifted["msg"]
    assert leaks(str(events)) == []
    assert "has drifted" in sandbox.kubectl("events", "--for", app.record(1)).stdout
    watch.stop()
