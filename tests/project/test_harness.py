"""The harness does what the other tests take for granted."""

import http.client
import json
import socket
import time
import urllib.parse
from contextlib import closing

import pytest

from support.cluster import SCRIPT, Response
from support.process import ROOT
from support.proxy import Cut, refusal


def send(proxy, method, path, body=None):
    with closing(http.client.HTTPConnection(proxy.url.removeprefix("http://"))) as connection:
        connection.request(method, path, body, {"Content-Type": "application/json"})
        answer = connection.getresponse()
        return Response(answer.status, answer.read(), dict(answer.headers))


def test_each_helm_installs_the_example_under_its_usual_name(sandbox, each_helm):
    assert sandbox.helm("version", "--short").stdout.startswith(f"v{each_helm}.")
    proxy = sandbox.proxy()
    sandbox.helm("install", "shop", ROOT / "examples/shop", via=proxy)
    (owner,) = sandbox.live("configmap", "shop")["metadata"]["managedFields"]
    assert (owner["manager"], owner["operation"]) == ("helm", {3: "Update", 4: "Apply"}[each_helm])
    assert any(request.path.endswith("/secrets") for request in proxy.requests)


def test_reader_can_only_read(sandbox):
    sandbox.install("{apiVersion: v1, kind: Secret, metadata: {name: app}}")
    sandbox.kubectl("get", "secret", "app", user="reader")
    for route in ({"user": "reader"}, {"via": sandbox.proxy(user="reader")}):
        result = sandbox.run("kubectl", "label", "secret", "app", "a=b", **route)
        assert "forbidden" in result.expect(1).stderr


def test_proxy_with_tls_is_trusted_and_sees_the_token(sandbox, cluster):
    proxy = sandbox.proxy(user="reader", tls=True)
    sandbox.kubectl("get", "configmaps", via=proxy)
    assert proxy.url.startswith("https://")
    tokens = {request.headers["Authorization"] for request in proxy.requests}
    assert tokens == {f"Bearer {cluster.token('reader')}"}


@pytest.mark.parametrize(("cut", "written"), [(Cut.BEFORE, False), (Cut.AFTER, True)])
def test_proxy_cuts_the_connection(sandbox, cut, written):
    proxy = sandbox.proxy(lambda _: cut)
    body = json.dumps({"metadata": {"name": "app"}})
    with pytest.raises(ConnectionError):
        send(proxy, "POST", f"/api/v1/namespaces/{sandbox.namespace}/configmaps", body)
    assert (sandbox.live("configmap", "app") is not None) == written


def test_proxy_refuses_delays_and_rewrites(sandbox):
    proxy = sandbox.proxy(lambda _: refusal(429, "TooManyRequests", retry_after="7"))
    answer = send(proxy, "GET", "/version")
    assert (answer.status, answer.json["code"], answer.headers["Retry-After"]) == (429, 429, "7")

    proxy.hook = lambda _: proxy.delay(0.3)
    start = time.monotonic()
    assert send(proxy, "GET", "/version").json["major"] == "1"
    assert time.monotonic() - start >= 0.3

    proxy.hook = lambda request: Response(200, proxy.forward(request).json | {"minor": "99"})
    assert send(proxy, "GET", "/version").json["minor"] == "99"


def test_proxy_adds_no_body_to_an_answer_that_has_none(sandbox):
    """Helm revalidates its discovery cache, and would take a body for the next answer."""
    proxy = sandbox.proxy()
    aggregated = "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList"
    accept = {"Accept": f"{aggregated.replace('v2beta1', 'v2')},{aggregated}"}
    etag = sandbox.cluster.request("GET", "/api", headers=accept).headers["Etag"]
    headers = accept | {"If-None-Match": etag, "Connection": "close"}
    lines = ["GET /api HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    url = urllib.parse.urlsplit(proxy.url)
    with socket.create_connection((url.hostname, url.port)) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert (head.split()[1], body) == (b"304", b"")
    # It would replace the type of the answer in Helm's cache.
    assert b"Content-Type" not in head


def test_restart_keeps_the_address_and_the_objects(sandbox, private_cluster):
    sandbox.kubectl("create", "configmap", "app")
    private_cluster.restart()
    assert sandbox.live("configmap", "app")
    # The connection that the harness kept has died with the server.
    assert private_cluster.request("GET", "/version").status == 200


@pytest.mark.parametrize("command", ["up", "down"])
def test_cluster_script_spares_a_folder_that_is_not_its_own(sandbox, command):
    file = sandbox.write("work/notes.txt", "mine")
    sandbox.run(SCRIPT, command, file.parent).expect(1)
    assert list(file.parent.iterdir()) == [file]
