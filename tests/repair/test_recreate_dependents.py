"""A recreation harms no other object, and takes no right from the run that makes it."""

import pytest

from support.app import RBAC, App
from support.hooks import failing_once_each
from support.proxy import refusal
from support.resources import (
    claim,
    config_map,
    deployment,
    merged,
    pod_template,
    resource,
    service,
    workload,
)

WEB = "Deployment/web"
OTHER = {"app": "other"}
OTHER_SELECTOR = {
    "spec": {"selector": {"matchLabels": OTHER}, "template": {"metadata": {"labels": OTHER}}}
}


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def owned_by(app, owner, dependent, **reference):
    live = app.get(owner)
    reference |= {key: live[key] for key in ("apiVersion", "kind")}
    reference |= {key: live["metadata"][key] for key in ("name", "uid")}
    return merged(dependent, {"metadata": {"ownerReferences": [reference]}})


def assert_spared(app, name, word, *flags):
    uid = app.uid(name)
    item = app.fix("--recreate", *flags, code=2)[name]
    assert (item["action"], item["code"]) == ("blocked", "spared")
    assert word in item["reason"]
    assert app.uid(name) == uid


@pytest.mark.parametrize("dependent", [claim("kept"), config_map("kept")], ids=["claim", "other"])
def test_owner_of_what_its_controller_did_not_make_is_not_deleted(app, dependent):
    app.install(deployment()).replace(WEB, OTHER_SELECTOR)
    app.create(owned_by(app, WEB, dependent))
    assert_spared(app, WEB, "kept")


def test_passing_fault_hides_no_dependent(sandbox, app):
    app.install(deployment()).replace(WEB, OTHER_SELECTOR)
    app.create(owned_by(app, WEB, config_map("kept")))
    flaky = failing_once_each(refusal(503, "Unavailable"))
    proxy = sandbox.proxy(lambda r: flaky(r) if r.path.startswith("/api/v1") else None)
    assert "kept" in app.fix("--recreate", code=2, via=proxy)[WEB]["reason"]


def test_stateful_set_is_not_deleted_if_its_pods_would_be_stranded(app):
    name = "StatefulSet/db"
    app.install(workload("StatefulSet", "db", "db:1", serviceName="db"))
    app.replace(name, OTHER_SELECTOR)
    pod = merged(resource("v1", "Pod", "db-0"), pod_template("other", "db:1"))
    app.sandbox.cluster.request("POST", app.path("Pod"), owned_by(app, name, pod, controller=True))
    assert_spared(app, name, "db-0")


def test_binding_that_grants_the_runs_own_rights_is_not_deleted(app):
    user, name = app.sandbox.namespace, "RoleBinding/deployer"
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    roles = [resource(f"{RBAC}/v1", "Role", role, rules=rules) for role in ("old", "new")]
    binding = resource(
        f"{RBAC}/v1",
        "RoleBinding",
        "deployer",
        roleRef={"kind": "Role", "name": "old"},
        subjects=[{"kind": "User", "name": user}],
    )
    app.install(*roles, binding).replace(name, {"roleRef": {"name": "new"}})
    app.wait_for_right(verb="get", resource="secrets", namespace=app.sandbox.namespace)
    assert_spared(app, name, "own access", "--kube-as-user", user)
    assert app.fix("--recreate").actions == {name: "recreated"}


def test_patch_that_is_invalid_for_another_reason_deletes_nothing(app):
    name = "Service/web"
    app.install(service(ports=[{"name": "http", "port": 80}]))
    app.edit(name, [{"op": "replace", "path": "/spec/ports/0/name", "value": "old"}])
    extra = {"name": "http", "port": 81}
    app.edit(name, [{"op": "add", "path": "/spec/ports/-", "value": extra}])
    uid = app.uid(name)
    app.fix("--recreate", "--ignore", f"{name}:spec.ports[port=81]", code=2)
    assert app.uid(name) == uid
