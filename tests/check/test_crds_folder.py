"""`--crds` declares the chart's `crds/`, which Helm installs once and never looks at again."""

import pytest

from support.app import App, writes
from support.resources import config_map, merged, to_yaml, widget, widget_definition
from support.sandbox import SKIP_SCHEMAS, eventually


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def test_definition_is_repaired_and_created_but_never_narrowed(sandbox, app, each_helm):
    name = f"CustomResourceDefinition/widgets.{app.group}"
    declared = merged(widget_definition(app.group), {"spec": {"names": {"shortNames": ["wd"]}}})
    app.delete_at_end(name)
    app.declare(config_map(), files={"crds/widgets.yaml": to_yaml(declared)}).helm_upgrade()
    report = app.check("--crds")
    assert (report.release["objects_checked"], report.json["warnings"]) == (2, [])

    app.edit(name, {"spec": {"names": {"shortNames": ["by-hand"]}}})
    assert app.check().release["objects_checked"] == 1
    assert app.fix("--crds").actions == {name: "patched"}
    assert app.get(name)["spec"]["names"]["shortNames"] == ["wd"]

    (first,) = declared["spec"]["versions"]
    field = {"properties": {"spec": {"properties": {"weight": {"type": "integer"}}}}}
    proxy = sandbox.proxy()
    for versions in (
        [first, first | {"name": "v2", "storage": False}],
        [merged(first, {"schema": {"openAPIV3Schema": field}})],
    ):
        app.edit(name, {"spec": {"versions": versions}})
        assert app.fix("--crds", "--recreate", code=2, via=proxy)[name]["code"] == "narrows_crd"
    assert writes(proxy) == []

    app.delete(name)
    report = app.fix("--crds")
    assert (report.states, report.actions) == ({name: "missing"}, {name: "created"})
    assert not {"labels", "annotations"} & app.get(name)["metadata"].keys()
    assert app.check("--crds").states == {}


def test_upgrade_points_to_crds_only_for_a_kind_that_they_define(sandbox, app):
    name = f"CustomResourceDefinition/widgets.{app.group}"
    files = {"crds/widgets.yaml": to_yaml(widget_definition(app.group))}
    # Helm may ask discovery for a kind of crds/ before that lists it, so the kind comes first.
    app.define_widgets()
    app.declare(widget(app.group, colour="red"), files=files).helm_upgrade()

    app.declare(widget("absent.example.com", colour="red"), files=files)
    unknown_kind = app.upgrade(code=1).output
    assert "no matches for kind" in unknown_kind
    assert "fix --crds" not in unknown_kind

    app.delete(name)
    app.declare(widget(app.group, colour="blue"), files=files)
    # Discovery lists the kind for a moment after its definition has gone.
    dry_run = ["upgrade", "app", app.chart, SKIP_SCHEMAS, "--dry-run"]
    eventually(lambda: "fix --crds" in sandbox.drift(*dry_run).stderr, "the hint")


def test_subcharts_are_not_covered_and_a_warning_says_so(app):
    files = {
        "charts/cache/Chart.yaml": "{apiVersion: v2, name: cache, version: 1.0.0}",
        "charts/cache/templates/settings.yaml": to_yaml(config_map()),
    }
    app.declare(files=files).helm_upgrade()
    assert app.check().json["warnings"] == []
    (warning,) = app.check("--crds").json["warnings"]
    assert "subcharts" in warning
