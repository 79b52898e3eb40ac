"""`--contexts`. Each context has a namespace of its own, which stands in for its cluster."""

import threading

import pytest

from support.network import dead_address
from support.process import BINARY
from support.readers import suggested
from support.resources import config_map, to_yaml
from support.sandbox import SKIP_SCHEMAS
from support.verdicts import check, error_line, report_of
from support.watching import ANY_PORT, Line, context, gist, kubeconfig, metric, start_watch

MODE = "ConfigMap/settings:data.mode"


class Fleet:
    """The release `app` under each name. `test` is the current context, and has none."""

    def __init__(self, sandbox, *names):
        self.sandbox = sandbox
        self.namespaces = {name: sandbox.new_namespace() for name in names}
        self.contexts = {"test": context(sandbox)}
        chart = sandbox.chart(to_yaml(config_map()))
        for name, namespace in self.namespaces.items():
            sandbox.helm("install", "app", chart, "-n", namespace, SKIP_SCHEMAS)
            self.route(name)

    def route(self, name, server=None, user=None):
        self.contexts[name] = context(self.sandbox, server, self.namespaces.get(name), user)
        self.sandbox.env["KUBECONFIG"] = str(kubeconfig(self.sandbox, self.contexts))

    def set_mode(self, name, mode):
        path = f"{self._settings(name)}?fieldManager=kubectl-edit"
        self.sandbox.api("PATCH", path, {"data": {"mode": mode}})

    def modes(self):
        live = {name: self.sandbox.api("GET", self._settings(name)) for name in self.namespaces}
        return {name: settings["data"]["mode"] for name, settings in live.items()}

    def _settings(self, name):
        return f"/api/v1/namespaces/{self.namespaces[name]}/configmaps/settings"


@pytest.fixture
def fleet(sandbox):
    return Fleet(sandbox, "prod-eu", "prod-us")


def states(report):
    return {release["cluster"]: release["state"] for release in report["releases"]}


def test_check_gives_one_report_whose_commands_reach_the_right_cluster(sandbox, fleet):
    assert states(check(sandbox, 0, "--contexts", "prod-eu,*-eu")) == {"prod-eu": "in_sync"}
    assert states(check(sandbox, 0, "--kube-context", "prod-us")) == {"prod-us": "in_sync"}

    fleet.set_mode("prod-us", "fast")
    report = check(sandbox, 2, "--contexts", "prod-*")
    assert states(report) == {"prod-eu": "in_sync", "prod-us": "drifted"}
    assert {it["cluster"]: it["namespace"] for it in report["releases"]} == fleet.namespaces

    text = sandbox.drift("check", "--contexts", "prod-*", "-o", "prometheus").stdout
    assert metric(text, "release_drifted", "cluster") == {("prod-eu",): 0, ("prod-us",): 1}
    text = sandbox.drift("check", "--kube-context", "prod-us", "-o", "prometheus").stdout
    assert 'cluster="' not in text

    text = sandbox.drift("check", "--contexts", "prod-*").expect(2).stdout
    fleet.set_mode("prod-eu", "later")
    sandbox.shell(suggested(text, "To re\\w+[^:\\n]*"))
    assert fleet.modes() == {"prod-eu": "later", "prod-us": "safe"}


def test_fix_repairs_the_clusters_that_match_and_can_be_reached(sandbox, fleet):
    for name in fleet.namespaces:
        fleet.set_mode(name, "fast")
    fleet.route("down-eu", f"https://{dead_address(sandbox)}")
    fleet.route("locked-eu", user={"token": "wrong"})

    report = report_of(sandbox.drift("fix", "app", "--contexts", "*-eu", "-o", "json"), 1)
    assert states(report) == {"down-eu": "unknown", "locked-eu": "unknown", "prod-eu": "drifted"}
    assert fleet.modes() == {"prod-eu": "safe", "prod-us": "fast"}

    sandbox.drift("fix", "app", "--contexts", "prod-*").expect(0)
    assert fleet.modes() == {"prod-eu": "safe", "prod-us": "safe"}


def test_diff_previews_each_cluster_and_one_that_is_down_hides_no_other(sandbox, fleet):
    fleet.set_mode("prod-us", "fast")
    fleet.route("prod-down", f"https://{dead_address(sandbox)}")
    words = ["diff", "app", "charts/app", SKIP_SCHEMAS, "--contexts", "prod-*", "-o", "json"]
    report = report_of(sandbox.drift(*words), 1)
    assert states(report) == {"prod-down": "unknown", "prod-eu": "in_sync", "prod-us": "drifted"}
    assert report["msg"].startswith("1 of 3 releases differs; ")
    assert fleet.modes() == {"prod-eu": "safe", "prod-us": "fast"}


def test_as_a_plugin_it_takes_only_a_namespace_that_the_user_gave(sandbox, fleet):
    def namespaces(*flags, **variables):
        env = {"HELM_PLUGINS": str(sandbox.folder / "plugins"), **variables}
        words = ["drift", "fix", "app", "--contexts", "prod-eu", "-o", "json", *flags]
        return [it["namespace"] for it in sandbox.helm(*words, env=env).json["releases"]]

    sandbox.write(
        "plugins/drift/plugin.yaml", f"{{name: drift, version: 1.0.0, command: {BINARY}}}"
    )
    sandbox.install(to_yaml(config_map()))
    assert namespaces() == [fleet.namespaces["prod-eu"]]
    assert namespaces("-n", sandbox.namespace) == [sandbox.namespace]
    assert namespaces(HELM_NAMESPACE=sandbox.namespace) == [sandbox.namespace]


def test_a_cluster_that_hangs_holds_up_no_other(sandbox, fleet):
    def wait_for_the_other(_):
        waits.append(repaired.wait(60))

    def note_repair(request):
        if request.method == "PATCH" and "dryRun" not in request.query:
            repaired.set()

    repaired, waits = threading.Event(), []
    fleet.route("prod-eu", sandbox.proxy(wait_for_the_other).url)
    fleet.route("prod-us", sandbox.proxy(note_repair).url)
    fleet.set_mode("prod-us", "fast")
    sandbox.drift("fix", "app", "--contexts", "prod-*").expect(0)
    assert set(waits) == {True}


@pytest.mark.parametrize("command", ["check", "fix", "watch"])
def test_a_pattern_that_matches_nothing_is_an_error_before_any_request(sandbox, command):
    proxy = sandbox.proxy()
    assert "prod-*" in error_line(
        sandbox.drift(command, "app", "--contexts", "test,prod-*", via=proxy)
    )
    assert proxy.requests == []


def test_watch_goes_on_while_one_cluster_is_down(sandbox, fleet):
    def expect_in(cluster, *wanted):
        assert watch.expect(*wanted)["release"]["cluster"] == cluster

    line = Line(sandbox)
    line.cut()
    fleet.route("prod-us", line.url)
    watch = start_watch(sandbox, "--contexts", "prod-*", "--listen", ANY_PORT)
    down = watch.expect("unknown", "")
    assert (down["release"]["cluster"], "cannot reach" in down["msg"]) == ("prod-us", True), down
    assert watch.get("/readyz").status == 200
    assert watch.metric("release_unknown", "cluster") == {("prod-eu",): 0, ("prod-us",): 1}

    fleet.set_mode("prod-eu", "fast")
    expect_in("prod-eu", "drifted", "app", MODE)

    fleet.set_mode("prod-us", "fast")
    line.mend()
    back = {(event["release"]["cluster"], *gist(event)) for event in (watch.next(), watch.next())}
    assert back == {("prod-us", "resolved", ""), ("prod-us", "drifted", "app", MODE)}
    fleet.set_mode("prod-eu", "safe")
    expect_in("prod-eu", "resolved", "app")
    drifted = watch.metric("release_drifted", "cluster", "release")
    assert drifted == {("prod-eu", "app"): 0, ("prod-us", "app"): 1}
    watch.stop()


def test_watch_says_at_once_that_a_silent_cluster_is_unknown(sandbox, fleet):
    line = Line(sandbox)
    line.silence()
    fleet.route("prod-us", line.url)
    watch = start_watch(sandbox, "--contexts", "prod-*", "--listen", ANY_PORT)
    assert watch.metric("release_unknown", "cluster") == {("prod-eu",): 0, ("prod-us",): 1}
    assert watch.expect("unknown", "")["release"]["cluster"] == "prod-us"
