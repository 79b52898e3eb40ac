"""Small CustomResourceDefinitions."""

from typing import Any

from support.sandbox import Sandbox, eventually

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def create_crd(sandbox: Sandbox, group: str, version: str, kind: str, spec: Any = ANYTHING) -> str:
    """Returns the CRD's path once its kind is served and its schema published."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    definition = {
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }
    sandbox.api("POST", CRDS, definition)
    for path in (f"/apis/{group}/{version}", f"/openapi/v3/apis/{group}/{version}"):
        wait_for_mention(sandbox, path, f'"{kind}"')
    return f"{CRDS}/{plural}.{group}"


def wait_for_mention(sandbox: Sandbox, path: str, text: str) -> None:
    """Waits until the server's answer for a path holds the text."""
    eventually(lambda: text.encode() in sandbox.cluster.request("GET", path).body, path)
