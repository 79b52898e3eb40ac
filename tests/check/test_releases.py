"""Which releases `check` finds, and what it makes of their revisions and their installers."""

import dataclasses

import pytest

from support.app import App
from support.hooks import about, failing
from support.proxy import refusal
from support.resources import autoscaler, config_map, copy_of, deployment, resource, to_yaml
from support.sandbox import SKIP_SCHEMAS
from support.verdicts import check, drift, error_line, objects, release_states

SETTINGS = "ConfigMap/settings"
DEBUG = {"data": {"mode": "debug"}}
MODE = {f"{SETTINGS}:data.mode"}


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def install(sandbox, release, *flags):
    """Installs a release with one ConfigMap of its own name."""
    sandbox.install(to_yaml(config_map(release)), *flags, release=release)


@pytest.fixture(scope="module")
def shop(module_sandbox):
    """`web` has drifted and `db` has not. `old` is uninstalled. Another namespace has a `web`."""
    sandbox = module_sandbox
    owner = f"--labels=shop={sandbox.namespace}"
    install(sandbox, "web", f"{owner},tier=front")
    install(sandbox, "db", f"{owner},tier=front")
    install(sandbox, "db", f"{owner},tier=back")
    install(sandbox, "old", owner)
    sandbox.helm("uninstall", "old", "--keep-history")
    install(sandbox, "web", owner, "-n", f"{sandbox.namespace}-annex", "--create-namespace")
    App(sandbox).edit("ConfigMap/web", DEBUG)
    return sandbox


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        (["db"], ["db"]),
        (["web", "db", "web"], ["db", "web"]),
        ([], ["db", "web"]),
        (["-l", "tier=front"], ["web"]),
        (["-l", "status=deployed,tier in (back, cache)"], ["db"]),
        (["--selector", "tier!=back"], ["web"]),
    ],
    ids=str,
)
def test_releases_are_chosen_by_name_or_by_their_newest_labels(shop, arguments, found):
    report = check(shop, 2 if "web" in found else 0, *arguments)
    assert sorted(release["name"] for release in report["releases"]) == found
    assert {release["namespace"] for release in report["releases"]} == {shop.namespace}


def test_namespace_tells_namesakes_apart(shop):
    annex = f"{shop.namespace}-annex"
    assert release_states(check(shop, 0, "web", "-n", annex)) == {"web": "in_sync"}
    report = check(shop, 2, "-A", "-l", f"shop={shop.namespace}")
    assert [(it["namespace"], it["name"], it["state"]) for it in report["releases"]] == [
        (shop.namespace, "db", "in_sync"),
        (shop.namespace, "web", "drifted"),
        (annex, "web", "in_sync"),
    ]


def test_unknown_name_is_an_error_that_hides_no_other_release(shop):
    line = error_line(shop.drift("check", "wbe"))
    assert "wbe" in line
    assert shop.namespace in line
    report = check(shop, 1, "wbe", "web")
    assert "wbe" in report["msg"]
    assert release_states(report)["web"] == "drifted"


def test_name_cannot_widen_the_selection(shop):
    assert "in_sync" not in release_states(check(shop, 1, "db,tier=back")).values()


def test_uninstalled_release_is_an_error_by_name(shop):
    assert "uninstalled" in error_line(shop.drift("check", "old"))


@pytest.mark.parametrize("arguments", [["-l", "tier=none"], ["-n", "no-such-namespace"]], ids=str)
def test_finding_nothing_is_an_error_unless_allowed(shop, arguments):
    assert "--allow-empty" in error_line(shop.drift("check", *arguments))
    assert check(shop, 0, *arguments, "--allow-empty")["releases"] == []


def test_neither_helm_nor_kubectl_is_needed_and_nothing_is_written(shop):
    before = App(shop).get("ConfigMap/web")
    proxy = shop.proxy()
    assert drift(check(shop, 2, via=proxy, env={"PATH": ""})) == {"ConfigMap/web:data.mode"}
    (dry_run,) = (request for request in proxy.requests if request.method != "GET")
    assert (dry_run.method, dry_run.query["dryRun"]) == ("PATCH", "All")
    assert App(shop).get("ConfigMap/web") == before


def test_release_in_sync_costs_no_dry_run_and_no_schema(shop):
    proxy = shop.proxy()
    check(shop, 0, "db", via=proxy, env={"XDG_CACHE_HOME": str(shop.folder / "cold")})
    assert {request.method for request in proxy.requests} == {"GET"}
    assert not any(map(about("openapi"), proxy.requests))


def test_whole_cluster_with_an_aggregated_api_that_is_down(sandbox, private_cluster, app):
    assert check(sandbox, 0, "-A", "--allow-empty")["releases"] == []
    app.install(config_map())
    app.edit(SETTINGS, DEBUG)
    install(sandbox, "other", "-n", sandbox.new_namespace())

    backend = {"namespace": sandbox.namespace, "name": "gone"}
    spec = {"group": "down.example.com", "version": "v1", "service": backend}
    spec |= {"groupPriorityMinimum": 1, "versionPriority": 1}
    api = resource("apiregistration.k8s.io/v1", "APIService", "v1.down.example.com", spec=spec)
    sandbox.api("POST", "/apis/apiregistration.k8s.io/v1/apiservices", api)
    sandbox.kubectl("wait", "apiservice/v1.down.example.com", "--for=condition=Available=false")

    proxy = sandbox.proxy()
    report = check(sandbox, 2, "-A", via=proxy)
    assert release_states(report) == {"app": "drifted", "other": "in_sync"}
    assert not any(map(about("down.example.com"), proxy.requests))

    # An object behind that API cannot be read, which does not make it missing.
    meter = to_yaml(resource("down.example.com/v1", "Meter", "load"))
    report = check(sandbox, 1, "--manifest", "-", "--timeout", "2s", stdin=meter)
    assert drift(report) == {"Meter/load:unknown"}


def test_report_describes_the_release_and_the_edit(sandbox, app, each_helm):
    chart = "{apiVersion: v2, name: store, version: 1.4.0, appVersion: '7.2'}"
    app.declare(config_map(), config_map("other"), files={"Chart.yaml": chart}).helm_upgrade()
    app.edit(SETTINGS, DEBUG)
    managers = app.get(SETTINGS)["metadata"]["managedFields"]
    (edited_at,) = (entry["time"] for entry in managers if entry["manager"] == "kubectl-edit")

    report = check(sandbox, 2, "app")
    assert (report["changed"], report["drifted"], report["schema_version"]) == (True, True, 1)
    (release,) = report["releases"]
    expected = {
        "name": "app",
        "namespace": sandbox.namespace,
        "storage_namespace": sandbox.namespace,
        "revision": 1,
        "chart": "store-1.4.0",
        "app_version": "7.2",
        "status": "deployed",
        "state": "drifted",
        "objects_checked": 2,
    }
    assert {key: release[key] for key in expected} == expected
    assert objects(report)[SETTINGS]["changes"] == [
        {
            "path": "data.mode",
            "pointer": "/data/mode",
            "type": "changed",
            "desired": "safe",
            "live": "debug",
            "by": "kubectl-edit",
            "at": edited_at,
            "confirmed": True,
        }
    ]


def test_newest_revision_counts_also_after_a_rollback(sandbox, app):
    app.install(config_map(mode="first"), config_map("dropped"))
    app.install(config_map(mode="second"))
    assert check(sandbox, 0, "app")["releases"][0]["objects_checked"] == 1
    sandbox.helm("rollback", "app", "1")
    app.edit(SETTINGS, {"data": {"mode": "second"}})
    report = check(sandbox, 2, "app")
    assert report["releases"][0]["revision"] == 3
    assert objects(report)[SETTINGS]["changes"][0]["desired"] == "first"


def test_revisions_are_ordered_as_numbers(sandbox, app):
    app.install(config_map(mode="ninth")).install(config_map(mode="tenth"))
    for old, new in [(1, 9), (2, 10)]:
        name = app.record(new).removeprefix("Secret/")
        app.create(copy_of(app.get(app.record(old)), name=name, labels={"version": str(new)}))
    assert check(sandbox, 0, "app")["releases"][0]["revision"] == 10


def test_failed_revision_is_unknown_although_an_older_one_says_deployed(sandbox, app):
    app.install(config_map())
    app.declare(config_map(), config_map("refused", **{"not a key": "x"}))
    sandbox.run("helm", "upgrade", "app", app.chart).expect(1)
    assert app.history() == ["deployed", "failed"]

    (release,) = check(sandbox, 1, "app")["releases"]
    assert (release["state"], release["status"], release["revision"]) == ("unknown", "failed", 2)
    assert "revision 2" in release["reason"]
    assert "failed" in release["reason"]
    assert check(sandbox, 0, "-l", "status=deployed", "--allow-empty")["releases"] == []


def test_unfinished_operation_is_unknown_and_named_with_its_age(sandbox, app):
    app.install(config_map())
    install(sandbox, "other")
    now = int(app.get(app.record(1))["metadata"]["labels"]["modifiedAt"])
    for status in ("pending-install", "pending-upgrade", "pending-rollback", "uninstalling"):
        labels = {"status": status, "modifiedAt": str(now - 3 * 3600 - 60)}
        app.edit(app.record(1), {"metadata": {"labels": labels}})
        report = check(sandbox, 1)
        assert release_states(report) == {"app": "unknown", "other": "in_sync"}
        for words in ("revision 1", status, "3 hours"):
            assert words in report["releases"][0]["reason"]


def test_corrupt_release_is_named_and_never_stood_in_for_by_an_older_one(sandbox, app):
    app.install(config_map()).helm_upgrade()
    app.edit(app.record(2), {"stringData": {"release": "H4sIAAAA"}})
    assert "sh.helm.release.v1.app.v2" in error_line(sandbox.drift("check", "app"))
    assert release_states(check(sandbox, 1, "app")) == {"app": "unknown"}


def test_subcharts_are_part_of_a_release(sandbox, app):
    files = {
        "charts/cache/Chart.yaml": "{apiVersion: v2, name: cache, version: 1.0.0}",
        "charts/cache/templates/settings.yaml": to_yaml(config_map()),
    }
    app.declare(files=files).helm_upgrade()
    app.edit(SETTINGS, DEBUG)
    assert drift(check(sandbox, 2, "app")) == MODE


def test_release_without_objects_is_in_sync(sandbox, app):
    app.install()
    assert check(sandbox, 0, "app")["releases"][0]["objects_checked"] == 0


def test_configmap_driver(sandbox, app):
    driver = {"HELM_DRIVER": "configmap"}
    sandbox.helm("install", "app", app.declare(config_map()).chart, env=driver)
    app.edit(SETTINGS, DEBUG)
    assert drift(check(sandbox, 2, "app", env=driver)) == MODE
    assert drift(check(sandbox, 2, env={"HELM_DRIVER": "configmaps"})) == MODE
    assert "app" in error_line(sandbox.drift("check", "app"))


@pytest.mark.parametrize("driver", ["sql", "memory"])
def test_driver_that_stores_nothing_in_the_cluster_is_an_error(shop, driver):
    result = shop.drift("check", "--allow-empty", env={"HELM_DRIVER": driver})
    assert "HELM_DRIVER" in error_line(result)


def install_as(app, manager):
    """Has Helm install the chart under another field manager's name, as its library does."""

    def rename(request):
        target = request.target.replace("fieldManager=helm", f"fieldManager={manager}")
        return proxy.forward(dataclasses.replace(request, target=target))

    proxy = app.sandbox.proxy(lambda request: None if request.method == "GET" else rename(request))
    app.sandbox.helm("install", app.name, app.chart, SKIP_SCHEMAS, via=proxy)
    assert manager in {entry["manager"] for entry in app.get(SETTINGS)["metadata"]["managedFields"]}


@pytest.mark.parametrize(
    "manager", ["helm-controller", "terraform-provider-helm_v3.0.2_x5", "in-house-deployer"]
)
@pytest.mark.parametrize("each_helm", [3], ids=["helm3"])
def test_whoever_installed_the_release_stands_for_helm(sandbox, app, manager, each_helm):
    """Helm 3 writes with an update, so that the installer owns every default."""
    install_as(app.declare(config_map(), deployment()), manager)
    assert objects(check(sandbox, 0, "app", "--added", "all", "--read-only")) == {}
    app.edit(SETTINGS, DEBUG)
    assert drift(check(sandbox, 2, "app", "--added", "all", "--read-only")) == MODE


def test_flux_stores_a_release_apart_from_its_objects(sandbox, app, each_helm):
    install_as(app.declare(config_map()), "helm-controller")
    storage = sandbox.new_namespace()
    sandbox.api("POST", f"/api/v1/namespaces/{storage}/secrets", copy_of(app.get(app.record(1))))
    app.delete(app.record(1))
    origin = {"helm.toolkit.fluxcd.io/name": "app", "helm.toolkit.fluxcd.io/namespace": storage}
    app.edit(SETTINGS, {"metadata": {"labels": origin}}, by="helm-controller")

    (release,) = check(sandbox, 0, "app", "-n", storage)["releases"]
    assert (release["namespace"], release["storage_namespace"]) == (sandbox.namespace, storage)
    app.edit(SETTINGS, DEBUG)
    assert drift(check(sandbox, 2, "-n", storage)) == MODE
    assert f"fix app -n {storage}" in sandbox.drift("check", "app", "-n", storage).stdout


def test_object_of_another_release_that_flux_stores_beside_ours_is_left_alone(sandbox, app):
    other, storage = App(sandbox, "other"), sandbox.new_namespace()
    for each in (app.install(config_map()), other.install()):
        record = copy_of(each.get(each.record(1)))
        sandbox.api("POST", f"/api/v1/namespaces/{storage}/secrets", record)
        each.delete(each.record(1))
    app.edit(
        SETTINGS, DEBUG | {"metadata": {"annotations": {"meta.helm.sh/release-name": "other"}}}
    )
    assert app.fix("-n", storage, code=2)[SETTINGS]["code"] == "other_release"

    sandbox.api("DELETE", f"/api/v1/namespaces/{storage}/secrets/sh.helm.release.v1.other.v1")
    assert app.fix("-n", storage).actions == {SETTINGS: "patched"}


def test_replicas_are_unknown_while_the_autoscalers_cannot_be_read(sandbox, app):
    app.install(deployment(), autoscaler())
    app.edit("Deployment/web", {"spec": {"replicas": 2}})
    check(sandbox, 0, "app")

    def lists_autoscalers(request):
        return request.path.endswith("/horizontalpodautoscalers")

    proxy = sandbox.proxy(failing(lists_autoscalers, refusal(403, "Forbidden")))
    assert objects(check(sandbox, 1, "app", via=proxy))["Deployment/web"]["state"] == "unknown"
