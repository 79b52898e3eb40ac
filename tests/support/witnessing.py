"""A `watch` with a witness that the API server calls for the sandbox's namespace."""

import http.client
import ssl
from base64 import b64encode
from contextlib import closing
from pathlib import Path
from typing import Any

from support.app import ADMISSION, PERSON, App
from support.cluster import Response, encode
from support.resources import Object, resource
from support.sandbox import Sandbox
from support.watching import ANY_PORT, Watch, start_watch

WEBHOOKS = "ValidatingWebhookConfiguration"


def witness_flags(certificate: Path, key: Path) -> list[str]:
    """Returns the flags for a witness on any port."""
    return ["--witness", ANY_PORT, f"--tls-cert-file={certificate}", f"--tls-key-file={key}"]


def start_witness(sandbox: Sandbox, *flags: str) -> Watch:
    """Returns a watch that is ready, and whose witness is registered."""
    folder = sandbox.cluster.folder
    tls = witness_flags(folder / "server.crt", folder / "server.key")
    watch = start_watch(sandbox, *tls, *flags)
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*", "*/scale"]}
    webhook = {
        "name": "witness.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "NoneOnDryRun",
        "failurePolicy": "Ignore",
        "clientConfig": {
            "url": f"https://{watch.address('witness')}/witness",
            "caBundle": b64encode(sandbox.cluster.ca_file.read_bytes()).decode(),
        },
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": sandbox.namespace}},
        "rules": [rule | {"operations": ["CREATE", "UPDATE", "DELETE"], "scope": "Namespaced"}],
    }
    name = f"witness.{sandbox.namespace}"
    configuration = resource(f"{ADMISSION}/v1", WEBHOOKS, name, webhooks=[webhook])
    App(sandbox).create_for_now(configuration)
    return watch


def write_as(
    app: App, user: str, method: str, name: str, body: Object | None = None, by: str = PERSON
) -> Response:
    """Sends a request about `Kind/name`, which may have a query, as a user who may do anything."""
    headers = {"Impersonate-User": user, "Impersonate-Group": "system:masters", "User-Agent": by}
    return app.sandbox.cluster.request(method, app.path(name), body or b"", headers=headers)


def wait_until_called(app: App, watch: Watch) -> None:
    """Returns once a write to the ConfigMap `settings` is warned of. It leaves no drift."""

    def is_warned() -> bool:
        labels = [{"metadata": {"labels": {"probe": value}}} for value in ("on", None)]
        answers = [write_as(app, "probe", "PATCH", "ConfigMap/settings", it) for it in labels]
        return "Warning" in answers[0].headers

    watch.wait_for(is_warned, "the webhook to be called")


def post(watch: Watch, authority: Path, body: Any = b"", **headers: str) -> Response:
    """Sends a request to the witness itself."""
    context = ssl.create_default_context(cafile=authority)
    with closing(http.client.HTTPSConnection(watch.address("witness"), context=context)) as link:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        link.request("POST", "/witness?timeout=1s", encode(body), named)
        answer = link.getresponse()
        return Response(answer.status, answer.read())
