"""Decisions about the items of a list without keys outlast a chart that moves those items."""

from base64 import b64decode

import pytest

from support.app import App, by_name
from support.resources import deployment, in_container, secret

INGRESS, ROLE, WEB = "Ingress/web", "Role/web", "Deployment/web"


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def rules(**services):
    def rule(host, service):
        backend = {"service": {"name": service, "port": {"number": 80}}}
        path = {"path": "/", "pathType": "Prefix", "backend": backend}
        return {"host": f"{host}.example.com", "http": {"paths": [path]}}

    return {"spec": {"rules": [rule(host, service) for host, service in services.items()]}}


def ingress(**services):
    head = {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "web"}}
    return head | rules(**services)


def role(**verbs):
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": "web"},
        "rules": [{"apiGroups": [""], "resources": [it], "verbs": verbs[it]} for it in verbs],
    }


def with_arguments(*arguments):
    web = deployment()
    web["spec"]["template"]["spec"]["containers"][0]["args"] = list(arguments)
    return web


@pytest.mark.parametrize("flags", [[], ["--any-value"]], ids=["exact", "any-value"])
def test_decision_follows_its_host_and_covers_no_other(app, each_helm, flags):
    app.install(ingress(shop="web"))
    app.edit(INGRESS, rules(shop="hotfix"))
    app.accept(*flags)

    assert app.declare(ingress(blog="web", shop="web")).upgrade().json["warnings"] == []
    assert app.get(INGRESS)["spec"] == rules(blog="web", shop="hotfix")["spec"]

    app.edit(INGRESS, rules(blog="hotfix", shop="hotfix"))
    app.fix()
    assert app.get(INGRESS)["spec"] == rules(blog="web", shop="hotfix")["spec"]


def test_name_that_is_a_secrets_value_is_not_written_down(sandbox, app):
    app.install(ingress(hush7731="web"), secret(host="hush7731.example.com"))
    app.edit(INGRESS, rules(hush7731="hotfix"))
    app.accept("--into", "rules.yaml")
    app.accept()

    journal = b64decode(app.get("Secret/helm-drift.journal.app")["data"]["journal"]).decode()
    for text in (journal, (sandbox.folder / "rules.yaml").read_text()):
        assert ("spec.rules[0].http.paths[path=/]" in text, "hush" in text) == (True, False)


def test_decision_follows_an_item_that_has_no_name(app, each_helm):
    app.install(role(pods=["get"]))
    app.edit(ROLE, {"rules": role(pods=["get", "delete"])["rules"]})
    app.accept()

    app.declare(role(events=["create"], pods=["get"])).upgrade()
    assert app.fix().json["changed"] is False
    assert app.get(ROLE)["rules"] == role(events=["create"], pods=["get", "delete"])["rules"]


def test_added_items_stay_beside_those_of_the_chart_as_the_preview_says(app, each_helm):
    app.install(ingress(shop="web"), with_arguments("--port=80"))
    app.edit(INGRESS, rules(shop="web", spare="hotfix"))
    app.edit(WEB, in_container(args=["--port=80", "--level=3"]))
    app.accept()

    app.declare(ingress(blog="web", shop="web"), with_arguments("--port=80", "--tls"))
    report = app.diff()
    (added,) = report.chart_changes[WEB]["changes"]
    assert (report.preview["overwritten"], added.get("kept", False)) == ([], False)

    app.upgrade()
    (container,) = app.get(WEB)["spec"]["template"]["spec"]["containers"]
    assert container["args"] == ["--port=80", "--level=3", "--tls"]
    assert app.get(INGRESS)["spec"] == rules(blog="web", shop="web", spare="hotfix")["spec"]
    assert app.check().json["in_sync"] is True


def test_preview_shows_an_added_flag_that_the_charts_own_replaces(app):
    app.install(with_arguments("--port=80"))
    app.edit(WEB, in_container(args=["--port=80", "--level=3"]))
    app.accept()

    app.declare(with_arguments("--port=80", "--level=1"))
    (lost,) = by_name(app.diff().preview["overwritten"])[WEB]["changes"]
    assert lost["before"] == "--level=3"
