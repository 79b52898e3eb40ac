"""The request that a preview tries for an object is the one that Helm then sends."""

import json

import pytest

from support.app import App, is_dry_run, is_write
from support.resources import (
    config_map,
    deployment,
    in_container,
    merged,
    resource,
    secret,
    service,
    widget,
    widget_definition,
)
from support.sandbox import SKIP_SCHEMAS


def objects(group, *, is_new):
    web = deployment(image="web:2" if is_new else "web:1")
    pod = web["spec"]["template"]["spec"]
    names = ["NEW", "LOG"] if is_new else ["LOG", "OLD"]
    pod["containers"][0]["env"] = [{"name": name, "value": "x"} for name in names]
    pod["volumes"] = [
        {"name": "data", **({"emptyDir": {}} if is_new else {"secret": {"secretName": "login"}})}
    ]
    web["spec"]["strategy"] = {"type": "Recreate"} if is_new else {"rollingUpdate": {"maxSurge": 2}}
    ports = [{"name": "http", "port": 8080 if is_new else 80}, {"name": "admin", "port": 9000}]
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app" if is_new else "tier": "web"}}}
    login = secret(a="a") if is_new else resource("v1", "Secret", "login", data={"a": "YQ=="})
    names = {"spec": {"names": {"shortNames": ["wg" if is_new else "wd"]}}}
    return [
        web,
        service(ports=ports),
        login,
        config_map(mode="fast", added="x") if is_new else config_map(mode="safe", dropped="x"),
        config_map("steady"),
        config_map("new" if is_new else "old"),
        resource("policy/v1", "PodDisruptionBudget", "web", spec=budget),
        widget(group, colour="red", parts=[{"id": "b" if is_new else "a"}]),
        merged(widget_definition(f"other.{group}"), names),
    ]


def sent(requests):
    """Returns the method, the content type and the body of each write, by the object's path."""
    writes = {}
    for request in requests:
        # Helm writes its own records as protobuf.
        if request.method == "DELETE" or "protobuf" in request.headers["Content-Type"]:
            continue
        body = json.loads(request.body)
        path = request.path + (f"/{body['metadata']['name']}" if request.method == "POST" else "")
        body = (
            merged(body, {"metadata": {"resourceVersion": None}})
            if request.method == "PUT"
            else body
        )
        writes[path] = (request.method, request.headers["Content-Type"], body)
    return writes


@pytest.mark.parametrize(
    ("each_helm", "method", "flags"),
    [(3, [], []), (3, [], ["--force"]), (4, [], []), (4, ["--server-side=false"], [])],
    ids=["helm3", "helm3-force", "helm4-server-side", "helm4-client-side"],
)
def test_preview_tries_what_helm_sends(sandbox, each_helm, method, flags):
    app = App(sandbox)
    app.define_widgets()
    app.delete_at_end(f"CustomResourceDefinition/widgets.other.{app.group}")
    app.declare(*objects(app.group, is_new=False)).helm_upgrade(*method)
    app.edit("Deployment/web", in_container(image="web:hotfix"))
    app.declare(*objects(app.group, is_new=True))

    ours, helms = sandbox.proxy(), sandbox.proxy()
    app.diff(*flags, via=ours)
    forcing = ["--force-conflicts"] if each_helm == 4 and not method else []
    sandbox.helm("upgrade", "app", app.chart, SKIP_SCHEMAS, *flags, *forcing, via=helms)

    tried = [request for request in ours.requests if is_dry_run(request)]
    tried = sent(
        request for request in tried if "json-patch" not in request.headers["Content-Type"]
    )
    assert tried == sent(request for request in helms.requests if is_write(request))
    assert len(tried) >= 8
