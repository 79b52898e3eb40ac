"""Each way of asking less of the server saves what it should, and changes no verdict."""

import pytest

from support.app import App, files_in
from support.cluster import Response
from support.hooks import Before, about, failing, paging
from support.proxy import refusal
from support.resources import config_map, copy_of, merged, secret, widget, widget_definition

SETTINGS = "ConfigMap/settings"
DEBUG = {"data": {"mode": "debug"}}
STATES = {"a": "in_sync", "b": "drifted", "c": "in_sync", "d": "in_sync", "e": "drifted"}


@pytest.fixture
def app(sandbox):
    return App(sandbox)


@pytest.fixture(scope="module")
def veteran(module_sandbox):
    """A release at revision 30, among Secrets and releases whose names begin as its own do."""
    app = App(module_sandbox).install(config_map(mode="old")).install(config_map(mode="new"))
    old, new = app.get(app.record(1)), app.get(app.record(2))
    app.delete(app.record(2))
    for number in range(2, 31):
        name, labels = app.record(number).removeprefix("Secret/"), {"version": str(number)}
        app.create(copy_of(new if number == 30 else old, name=name, labels=labels))
    for name in ("app.v4", "app-2", "ap"):
        labels = {"name": name, "version": "99"}
        app.create(copy_of(old, name=f"sh.helm.release.v1.{name}.v99", labels=labels))
    for name in ("a", "sh.helm.release.v1.app.v98", "z"):
        app.create(secret(name, key="value"))
    return app


def test_release_is_found_by_its_labels_without_downloading_its_history(veteran):
    proxy = veteran.sandbox.proxy()
    assert veteran.check(via=proxy).release["revision"] == 30
    reads = list(filter(about("secrets"), proxy.requests))
    assert 0 < len(reads) <= 3
    for request in reads:
        selector = request.query["labelSelector"]
        assert "name=app" in selector
        assert "Metadata" in request.headers["Accept"] or "notin (superseded" in selector
        assert "continue" not in request.query


def test_record_under_a_name_of_another_form_is_found_by_its_labels(app):
    app.install(config_map(mode="old")).install(config_map(mode="new"))
    for revision in (2, 1):
        app.create(copy_of(app.get(app.record(revision)), name=f"app.v{revision}"))
        app.delete(app.record(revision))
        assert app.check().release["revision"] == 2


def test_many_releases_share_their_listings_however_those_end(sandbox, app):
    for name in STATES:
        App(sandbox, name).install(*(config_map(f"{name}-{part}") for part in range(3)))
    app.edit("ConfigMap/b-0", DEBUG)
    app.delete("ConfigMap/e-2")
    proxy = sandbox.proxy()
    expected = app.report("check", code=2, via=proxy)
    assert expected.release_states == STATES
    reads = [request.path for request in proxy.requests if request.method == "GET"]
    assert [path for path in reads if "/configmaps/" in path] == [app.path("ConfigMap/e-2")]
    # Two records are read before listing them is worth it.
    assert len([path for path in reads if "/secrets/" in path]) == 2

    def is_of_records(request):
        return "status=deployed" in request.query.get("labelSelector", "")

    for collection, expire in [
        ("configmaps", lambda: False),
        ("configmaps", lambda: True),
        ("secrets", lambda: False),
        ("secrets", lambda: is_of_records(proxy.requests[-1])),
    ]:
        paging(proxy, collection, expire)
        assert app.report("check", "--burst-limit", "1", code=2, via=proxy).json == expected.json
    proxy.hook = failing(lambda r: r.path.endswith("/configmaps"), refusal(403, "Forbidden"))
    assert app.report("check", code=2, via=proxy).json == expected.json


def test_listing_that_turns_out_too_large_gives_way_to_reading_by_name(sandbox, app):
    app.install(*(config_map(f"part-{number}") for number in range(4)))
    app.edit("ConfigMap/part-3", DEBUG)

    def swell(request):
        if not request.path.endswith("/configmaps"):
            return None
        return Response(200, proxy.forward(request).json | {"padding": "x" * (25 << 20)})

    proxy = sandbox.proxy(swell)
    assert app.check("--read-only", code=2, via=proxy).states == {"ConfigMap/part-3": "modified"}
    assert len(list(filter(about("configmaps"), proxy.requests))) == 1 + 4


def test_release_that_is_upgraded_after_the_records_were_listed_has_not_drifted(sandbox, app):
    apps = [App(sandbox, name).install(config_map(name, mode="old")) for name in STATES]
    upgrade = Before(about("configmaps"), lambda: apps[-1].install(config_map("e", mode="new")))
    report = app.report("check", code=0, via=sandbox.proxy(upgrade))
    assert [release["revision"] for release in report.json["releases"]] == [1, 1, 1, 1, 2]


@pytest.mark.parametrize("scope", [["app"], ["-A"]], ids=["by-name", "listed"])
def test_cached_definition_saves_its_download_and_hides_nothing(sandbox, app, scope):
    name, label = f"CustomResourceDefinition/widgets.{app.group}", f"test={sandbox.namespace}"
    app.delete_at_end(name)
    app.declare(widget_definition(app.group)).helm_upgrade("--labels", label)
    for other in "abc" if scope == ["-A"] else "":
        App(sandbox, other).declare().helm_upgrade("--labels", label)
    app.wait_for_widgets()

    def states(code, via=None):
        releases = app.report("check", *scope, "-l", label, code=code, via=via).json["releases"]
        return [item["state"] for release in releases for item in release["objects"]]

    assert states(0) == []
    proxy = sandbox.proxy()
    assert states(0, proxy) == states(0, proxy) == []
    reads = list(filter(about("customresourcedefinitions"), proxy.requests))
    assert ["Metadata" in request.headers["Accept"] for request in reads] == [False, True]
    assert reads[1].path == app.path(name)

    # The copy is sound and the server's is not, and then the other way round.
    app.edit(name, {"spec": {"names": {"shortNames": ["by-hand"]}}})
    assert states(2) == states(2) == ["modified"]
    app.edit(name, {"spec": {"names": {"shortNames": None}}})
    assert states(0) == []
    for file in files_in(sandbox.home / ".cache/helm-drift"):
        file.write_bytes(file.read_bytes().replace(b"widgets", b"gadgets"))
    assert states(0) == []
    app.delete(name)
    assert states(2) == ["missing"]


def test_cached_definition_gives_the_same_report_and_the_whole_repair(sandbox, app):
    name = f"CustomResourceDefinition/widgets.{app.group}"
    app.delete_at_end(name)
    declared = widget_definition(app.group)
    (first,) = declared["spec"]["versions"]
    other = {"openAPIV3Schema": {"type": "object", "description": "another"}}
    second = first | {"name": "v2", "storage": False, "schema": other}
    app.install(merged(declared, {"spec": {"versions": [first, second]}}))
    app.wait_for_widgets()

    for versions in (
        [first, second | {"served": False}],
        [first, second | {"schema": first["schema"]}],
        [second | {"schema": first["schema"]}, first | {"schema": other}],
        [first, second | {"served": False}, second | {"name": "v3"}],
        None,
    ):
        app.check()
        if versions:
            app.edit(name, {"spec": {"versions": versions}})
        else:
            app.delete(name)
        cold = app.check(code=2, env={"XDG_CACHE_HOME": str(sandbox.write("no-folder", ""))})
        assert [app.check(code=2).json for _ in range(2)] == [cold.json] * 2
        app.fix()
        live = app.get(name)["spec"]["versions"]
        assert sorted(live, key=lambda version: version["name"]) == [first, second]


def test_server_is_asked_for_its_apis_beside_the_release(sandbox, app):
    app.define_widgets()
    app.install(widget(app.group, colour="red"))
    proxy = sandbox.proxy()
    app.check(via=proxy)
    paths = [request.path for request in proxy.requests]
    assert "/apis" in paths
    assert f"/apis/{app.group}/v1" not in paths
