"""Many releases at the cost of one run of Helm."""

import gzip
import json
from base64 import b64decode, b64encode

import yaml

from support.app import App
from support.resources import merged


def clone(original: App, name: str) -> App:
    """Stores revision 1 and its objects again, with the release's name replaced everywhere."""
    app, stored = App(original.sandbox, name), original.get(original.record(1))
    text = gzip.decompress(b64decode(b64decode(stored["data"]["release"]))).decode()
    text = text.replace(original.name, name)
    annotations = {
        "meta.helm.sh/release-name": name,
        "meta.helm.sh/release-namespace": app.sandbox.namespace,
    }
    owned = {"annotations": annotations, "labels": {"app.kubernetes.io/managed-by": "Helm"}}
    for body in filter(None, yaml.safe_load_all(json.loads(text)["manifest"])):
        app.create(merged(body, {"metadata": owned}), by="helm")
    metadata = {
        "name": app.record(1).removeprefix("Secret/"),
        "labels": stored["metadata"]["labels"] | {"name": name},
    }
    data = {"release": b64encode(b64encode(gzip.compress(text.encode()))).decode()}
    app.create(stored | {"metadata": metadata, "data": data}, by="helm")
    return app
