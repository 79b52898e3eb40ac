"""Servers on loopback that Helm or the API server call: chart sources and an admission webhook."""

import hashlib
import json
import tarfile
import threading
from base64 import b64encode
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import yaml

from support.app import ADMISSION, App
from support.cluster import Response, encode
from support.resources import Object, config_map, resource
from support.sandbox import Sandbox, eventually


def serve(sandbox: Sandbox, answer: Callable[[str, bytes], Response], tls: bool = False) -> str:
    """Answers each path and body until the test ends. Returns HOST:PORT."""
    return serve_with_headers(sandbox, lambda path, body, _: answer(path, body), tls)


def serve_with_headers(
    sandbox: Sandbox, answer: Callable[[str, bytes, Any], Response], tls: bool = False
) -> str:
    """The same for an `answer` that also takes the request's headers."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self) -> None:
            asked = self.rfile.read(int(self.headers["Content-Length"] or 0))
            response = answer(self.path, asked, self.headers)
            body = encode(response.body)
            self.send_response_only(response.status)
            for name, value in {**response.headers, "Content-Length": str(len(body))}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_GET = do_HEAD = do_POST = respond

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if tls:
        server.socket = sandbox.cluster.server_tls().wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    sandbox.cleanup.callback(server.server_close)
    sandbox.cleanup.callback(server.shutdown)
    return f"127.0.0.1:{server.server_port}"


def package(chart: Path) -> Path:
    """Archives a chart's folder, and returns the archive."""
    archive = chart.with_suffix(".tgz")
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(chart, arcname=chart.name)
    return archive


class ChartServer:
    """A chart repository and a pull-only OCI registry at one address."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._pages = {"/v2/": Response(200)}
        self.address = serve(sandbox, lambda path, _: self._pages.get(path, Response(404)))

    def publish(self, chart: Path) -> None:
        """Offers the chart both ways, in place of any earlier one of its name."""
        metadata = yaml.safe_load((chart / "Chart.yaml").read_text())
        name, version = metadata["name"], metadata["version"]
        archive = package(chart).read_bytes()

        entry = metadata | {"urls": ["chart.tgz"], "digest": hashlib.sha256(archive).hexdigest()}
        self._pages["/index.yaml"] = Response(200, {"apiVersion": "v1", "entries": {name: [entry]}})
        self._pages["/chart.tgz"] = Response(200, archive)

        blobs, helm = f"/v2/{name}/blobs", "application/vnd.cncf.helm"
        manifest = {
            "schemaVersion": 2,
            "config": self._store(blobs, f"{helm}.config.v1+json", encode(metadata)),
            "layers": [self._store(blobs, f"{helm}.chart.content.v1.tar+gzip", archive)],
        }
        manifests, media_type = (
            f"/v2/{name}/manifests",
            "application/vnd.oci.image.manifest.v1+json",
        )
        digest = self._store(manifests, media_type, encode(manifest))["digest"]
        self._pages[f"{manifests}/{version}"] = self._pages[f"{manifests}/{digest}"]
        self._pages[f"/v2/{name}/tags/list"] = Response(200, {"name": name, "tags": [version]})

    def _store(self, folder: str, media_type: str, content: bytes) -> dict[str, Any]:
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        headers = {"Content-Type": media_type, "Docker-Content-Digest": digest}
        self._pages[f"{folder}/{digest}"] = Response(200, content, headers)
        return {"mediaType": media_type, "digest": digest, "size": len(content)}


def deny_by_webhook(app: App, operation: str, status: Object) -> None:
    """Has a webhook refuse an operation on the namespace's ConfigMaps, with this status."""

    def review(_: str, body: bytes) -> Response:
        asked = json.loads(body)
        verdict = {"uid": asked.pop("request")["uid"], "allowed": False, "status": status}
        return Response(200, asked | {"response": verdict}, {"Content-Type": "application/json"})

    sandbox = app.sandbox
    webhook = {
        "name": "guard.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {
            "url": f"https://{serve(sandbox, review, tls=True)}",
            "caBundle": b64encode(sandbox.cluster.ca_file.read_bytes()).decode(),
        },
        **_config_maps_of(sandbox, operation, "rules"),
    }
    kind = "ValidatingWebhookConfiguration"
    app.create_for_now(resource(f"{ADMISSION}/v1", kind, sandbox.namespace, webhooks=[webhook]))
    _wait_for_denial(app, operation, status["message"])


def deny_by_policy(app: App, operation: str, message: str) -> None:
    """The same by a ValidatingAdmissionPolicy, whose refusals are 422 `Invalid`."""
    name, kind = app.sandbox.namespace, "ValidatingAdmissionPolicy"
    policy = {
        "matchConstraints": _config_maps_of(app.sandbox, operation, "resourceRules"),
        "validations": [{"expression": "false", "message": message}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    app.create_for_now(resource(f"{ADMISSION}/v1", kind, name, spec=policy))
    app.create_for_now(resource(f"{ADMISSION}/v1", f"{kind}Binding", name, spec=binding))
    _wait_for_denial(app, operation, message)


def _config_maps_of(sandbox: Sandbox, operation: str, rules_key: str) -> Object:
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    return {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": sandbox.namespace}},
        rules_key: [rule | {"operations": [operation]}],
    }


def _wait_for_denial(app: App, operation: str, message: str) -> None:
    method, target, body = {
        "CREATE": ("POST", "ConfigMap", config_map("probe")),
        "UPDATE": ("PATCH", "ConfigMap/settings", {"metadata": {"labels": {"probe": "yes"}}}),
        "DELETE": ("DELETE", "ConfigMap/settings", b""),
    }[operation]
    path, request = f"{app.path(target)}?dryRun=All", app.sandbox.cluster.request
    eventually(lambda: message.encode() in request(method, path, body).body, "admission to deny")
