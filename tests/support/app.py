"""A release to damage and repair. Objects are named `Kind/name` and reached without kubectl."""

import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self, Unpack

from support.process import Result
from support.proxy import FaultProxy, Request
from support.resources import (
    HELD_FIELDS,
    Object,
    annotations,
    merged,
    resource,
    to_yaml,
    widget_definition,
)
from support.sandbox import SKIP_SCHEMAS, Options, Sandbox, eventually

RBAC = "rbac.authorization.k8s.io"
ADMISSION = "admissionregistration.k8s.io"
COLLECTIONS = {
    "ConfigMap": "/api/v1/namespaces/{namespace}/configmaps",
    "CustomResourceDefinition": "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
    "ClusterRole": f"/apis/{RBAC}/v1/clusterroles",
    "ClusterRoleBinding": f"/apis/{RBAC}/v1/clusterrolebindings",
    "DaemonSet": "/apis/apps/v1/namespaces/{namespace}/daemonsets",
    "Deployment": "/apis/apps/v1/namespaces/{namespace}/deployments",
    "HorizontalPodAutoscaler": (
        "/apis/autoscaling/v2/namespaces/{namespace}/horizontalpodautoscalers"
    ),
    "Ingress": "/apis/networking.k8s.io/v1/namespaces/{namespace}/ingresses",
    "Job": "/apis/batch/v1/namespaces/{namespace}/jobs",
    "Namespace": "/api/v1/namespaces",
    "PersistentVolume": "/api/v1/persistentvolumes",
    "PersistentVolumeClaim": "/api/v1/namespaces/{namespace}/persistentvolumeclaims",
    "Pod": "/api/v1/namespaces/{namespace}/pods",
    "ResourceQuota": "/api/v1/namespaces/{namespace}/resourcequotas",
    "Role": f"/apis/{RBAC}/v1/namespaces/{{namespace}}/roles",
    "RoleBinding": f"/apis/{RBAC}/v1/namespaces/{{namespace}}/rolebindings",
    "Secret": "/api/v1/namespaces/{namespace}/secrets",
    "Service": "/api/v1/namespaces/{namespace}/services",
    "ServiceAccount": "/api/v1/namespaces/{namespace}/serviceaccounts",
    "StatefulSet": "/apis/apps/v1/namespaces/{namespace}/statefulsets",
    "ValidatingAdmissionPolicy": f"/apis/{ADMISSION}/v1/validatingadmissionpolicies",
    "ValidatingAdmissionPolicyBinding": f"/apis/{ADMISSION}/v1/validatingadmissionpolicybindings",
    "ValidatingWebhookConfiguration": f"/apis/{ADMISSION}/v1/validatingwebhookconfigurations",
    "Widget": "/apis/{group}/v1/namespaces/{namespace}/widgets",
}
PERSON = "kubectl-edit"


def is_dry_run(request: Request) -> bool:
    """A DELETE may say so in its body."""
    return "dryRun" in request.query or (request.method == "DELETE" and b"dryRun" in request.body)


def is_write(request: Request) -> bool:
    """Whether the request would change what the cluster stores, other than a release's history."""
    is_question = is_dry_run(request) or "reviews" in request.path
    return request.method != "GET" and not is_question and not is_about_history(request)


def is_about_history(request: Request) -> bool:
    """Whether the request reads or writes the history that a run adds its entries to."""
    return b"helm-drift.history." in request.path.encode() + request.body


def is_deletion(request: Request) -> bool:
    """Whether the request would really delete something."""
    return request.method == "DELETE" and is_write(request)


def writes(proxy: FaultProxy) -> list[Request]:
    """Returns the writes that reached the proxy."""
    return [request for request in proxy.requests if is_write(request)]


def by_name(items: Sequence[Object]) -> dict[str, Any]:
    """Returns a report's list of objects by `Kind/name`."""
    return {f"{item['kind']}/{item['name']}": item for item in items}


class Report:
    """A JSON report. `report["Kind/name"]` is an object of its only release."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.json = result.json

    @property
    def release(self) -> Any:
        """The only release."""
        (release,) = self.json["releases"]
        return release

    @property
    def actions(self) -> dict[str, str]:
        """What was done, by object."""
        return {name: item["action"] for name, item in self._objects().items() if "action" in item}

    @property
    def states(self) -> dict[str, str]:
        """What was found, by object."""
        return {name: item["state"] for name, item in self._objects().items()}

    @property
    def decisions(self) -> dict[str, str | None]:
        """What became of each change, by `Kind/name:path`."""
        return {
            f"{name}:{change['path']}": change.get("decision")
            for name, item in self._objects().items()
            for change in item["changes"]
        }

    @property
    def fates(self) -> dict[str, str | None]:
        """What an upgrade or a rollback does to each hand edit, by `Kind/name:path`."""
        return {
            f"{name}:{change['path']}": change.get("fate")
            for name, item in self._objects().items()
            for change in item["changes"]
        }

    @property
    def chart_changes(self) -> dict[str, Any]:
        """What the chart and the values change, by object."""
        return by_name(self.release.get("chart_changes", []))

    @property
    def preview(self) -> Any:
        """What else the upgrade or the rollback does."""
        return self.release["preview"]

    @property
    def release_states(self) -> dict[str, str]:
        """What was found, by release."""
        return {release["name"]: release["state"] for release in self.json["releases"]}

    @property
    def output(self) -> str:
        """All that was printed."""
        return self.result.stdout + self.result.stderr

    def __getitem__(self, name: str) -> Any:
        return self._objects()[name]

    def __repr__(self) -> str:
        return str(self.result)

    def _objects(self) -> dict[str, Any]:
        return by_name(self.release["objects"])


class App:
    """The release `name` in the sandbox's namespace. It need not exist yet."""

    def __init__(self, sandbox: Sandbox, name: str = "app") -> None:
        self.sandbox = sandbox
        self.name = name
        self.group = f"{sandbox.namespace}.example.com"
        self.chart = sandbox.folder / "charts" / name
        self.default_backups = sandbox.home / ".local/state/helm-drift/backups"

    def declare(
        self, *resources: Object, files: Mapping[str, str] | None = None, **values: Any
    ) -> Self:
        """Writes the chart, with these default values."""
        files = {"values.yaml": json.dumps(values), **(files or {})}
        self.sandbox.chart(to_yaml(*resources), name=self.name, files=files)
        return self

    def install(self, *resources: Object, **values: Any) -> Self:
        """Writes the chart and installs it with Helm itself."""
        self.declare(*resources, **values).helm_upgrade()
        return self

    def helm_upgrade(self, *flags: str) -> None:
        """Runs a plain `helm upgrade --install`, which must succeed."""
        self.sandbox.helm("upgrade", "--install", self.name, self.chart, SKIP_SCHEMAS, *flags)

    def report(self, *arguments: str | Path, code: int, **options: Unpack[Options]) -> Report:
        """Runs the binary, which must exit with `code`."""
        return Report(self.sandbox.drift(*arguments, "-o", "json", **options).expect(code))

    def check(self, *flags: str | Path, code: int = 0, **options: Unpack[Options]) -> Report:
        """Checks the release."""
        return self.report("check", self.name, *flags, code=code, **options)

    def fix(self, *flags: str | Path, code: int = 0, **options: Unpack[Options]) -> Report:
        """Repairs the release."""
        return self.report("fix", self.name, *flags, code=code, **options)

    def upgrade(self, *flags: str | Path, code: int = 0, **options: Unpack[Options]) -> Report:
        """Upgrades the release to the chart."""
        arguments: list[str | Path] = [self.name, self.chart, SKIP_SCHEMAS, *flags]
        return self.report("upgrade", *arguments, code=code, **options)

    def diff(self, *flags: str | Path, code: int = 2, **options: Unpack[Options]) -> Report:
        """Previews an upgrade to the chart, which must do something unless `code` is 0."""
        arguments: list[str | Path] = [self.name, self.chart, SKIP_SCHEMAS, *flags]
        return self.report("diff", *arguments, code=code, **options)

    def accept(self, *flags: str | Path, code: int = 0, **options: Unpack[Options]) -> Report:
        """Accepts the release's drift."""
        return self.report("accept", self.name, *flags, code=code, **options)

    def hold(self, *flags: str | Path, code: int = 0, **options: Unpack[Options]) -> Report:
        """Holds the release's drift, for the reason `outage`."""
        return self.report("hold", self.name, "--reason=outage", *flags, code=code, **options)

    def unhold(self, *flags: str | Path, code: int = 0, **options: Unpack[Options]) -> Report:
        """Removes the release's holds."""
        return self.report("unhold", self.name, *flags, code=code, **options)

    def adopt(self, *flags: str | Path, code: int = 0, **options: Unpack[Options]) -> Report:
        """Looks for the values of the chart that make the release's drift."""
        return self.report("adopt", self.name, self.chart, *flags, code=code, **options)

    def let_holds_expire(self, name: str) -> None:
        """Moves the end of an object's held fields into the past."""
        stored = json.loads(self.get(name)["metadata"]["annotations"][HELD_FIELDS])
        for hold in stored["holds"]:
            hold["until"] = "2020-01-01T00:00:00Z"
        self.edit(name, annotations({HELD_FIELDS: json.dumps(stored)}))

    def history(self) -> list[str]:
        """Returns the status of each revision, oldest first."""
        query = f"?labelSelector=owner=helm,name={self.name}"
        records = self.sandbox.api("GET", self.path("Secret") + query)["items"]
        labels = [record["metadata"]["labels"] for record in records]
        return [each["status"] for each in sorted(labels, key=lambda each: int(each["version"]))]

    def record(self, revision: int) -> str:
        """Names the Secret in which Helm keeps a revision."""
        return f"Secret/sh.helm.release.v1.{self.name}.v{revision}"

    def path(self, name: str) -> str:
        """Returns the API path of `Kind/name`, or of the collection `Kind`."""
        kind, slash, rest = name.partition("/")
        collection = COLLECTIONS[kind].format(namespace=self.sandbox.namespace, group=self.group)
        return collection + slash + rest

    def get(self, name: str) -> Any:
        """Returns a live object, or None."""
        response = self.sandbox.cluster.request("GET", self.path(name))
        assert response.status in (200, 404), response
        return response.json if response.status == 200 else None

    def uid(self, name: str) -> str:
        """Tells one incarnation of an object from the next."""
        return str(self.get(name)["metadata"]["uid"])

    def snapshot(self, *names: str) -> dict[str, Any]:
        """Returns the objects without what their controllers keep changing."""
        moving = {"deployment.kubernetes.io/revision": None}
        metadata = {"resourceVersion": None, "managedFields": None, "annotations": moving}
        objects = {name: self.get(name) for name in names}
        still = {"status": None, "metadata": metadata}
        return {name: live and merged(live, still) for name, live in objects.items()}

    def versions_since(self, old: Object, name: str = "") -> list[Any]:
        """Returns every state that `old`, or another of its kind, has had since `old` was read."""
        name, start = name or old["metadata"]["name"], old["metadata"]["resourceVersion"]
        end = self.get(f"{old['kind']}/{name}")["metadata"]["resourceVersion"]
        query = f"?watch=1&fieldSelector=metadata.name={name}&resourceVersion={start}"
        cluster, versions = self.sandbox.cluster, [old]
        with closing(cluster.connect()) as connection:
            headers = {"Authorization": f"Bearer {cluster.token('admin')}"}
            connection.request("GET", self.path(old["kind"]) + query, headers=headers)
            events = connection.getresponse()
            while versions[-1]["metadata"]["resourceVersion"] != end:
                versions.append(json.loads(events.readline())["object"])
        return versions[1:]

    def edit(self, name: str, patch: Object | list[Object], by: str = PERSON) -> None:
        """Sends a merge patch, or a JSON patch if given a list."""
        style = "json" if isinstance(patch, list) else "merge"
        headers = {"Content-Type": f"application/{style}-patch+json"}
        path = f"{self.path(name)}?fieldManager={by}"
        response = self.sandbox.cluster.request("PATCH", path, patch, headers=headers)
        assert response.status == 200, response

    def create(self, body: Object, by: str = PERSON) -> Any:
        """Creates an object outside the release."""
        return self.sandbox.api("POST", f"{self.path(body['kind'])}?fieldManager={by}", body)

    def create_for_now(self, body: Object) -> None:
        """Creates an object that would burden the shared cluster if it outlived the test."""
        self.create(body)
        self.delete_at_end(f"{body['kind']}/{body['metadata']['name']}")

    def delete_at_end(self, name: str) -> None:
        """Deletes an object when the test ends, if it is there."""
        self.sandbox.cleanup.callback(self.sandbox.cluster.request, "DELETE", self.path(name))

    def delete(self, name: str, *, wait: bool = True) -> None:
        """Deletes an object and, unless told not to, waits until it is gone."""
        self.sandbox.api("DELETE", self.path(name), {"propagationPolicy": "Background"})
        if wait:
            eventually(lambda: self.get(name) is None, f"{name} to go")

    def replace(self, name: str, patch: Object) -> None:
        """Changes what is immutable as a person would, by deleting the object and creating it."""
        identity = ["uid", "resourceVersion", "creationTimestamp", "managedFields", "finalizers"]
        copy = merged(self.get(name), {"metadata": dict.fromkeys(identity), "status": None})
        self.delete(name)
        self.create(merged(copy, patch))

    def define_widgets(self) -> None:
        """Makes Widget a kind of the cluster, in a group of this test's own."""
        self.create_for_now(widget_definition(self.group))
        self.wait_for_widgets()

    def wait_for_widgets(self) -> None:
        """Returns once Widget is served, and known to discovery and the published schemas."""
        paths = [self.path("Widget"), f"/apis/{self.group}/v1", f"/openapi/v3/apis/{self.group}/v1"]
        request = self.sandbox.cluster.request
        eventually(lambda: all(request("GET", path).status == 200 for path in paths), "Widget")

    def grant(self, verbs: Sequence[str], resources: Sequence[str] = ("*",)) -> list[str]:
        """Lets a user of this test's own do this in the namespace. Returns the flags to be them."""
        user = self.sandbox.namespace
        name = "-".join([*verbs, *resources]).replace("*", "all")
        rule = {"apiGroups": ["*"], "resources": list(resources), "verbs": list(verbs)}
        self.create(resource(f"{RBAC}/v1", "Role", name, rules=[rule]))
        role, subjects = {"kind": "Role", "name": name}, [{"kind": "User", "name": user}]
        self.create(resource(f"{RBAC}/v1", "RoleBinding", name, roleRef=role, subjects=subjects))
        self.wait_for_right(verb=verbs[0], resource=resources[0], namespace=self.sandbox.namespace)
        return ["--kube-as-user", user]

    def wait_for_right(self, **attributes: str) -> None:
        """Returns once the server lets the user of `grant` do something."""
        review = {"spec": {"user": self.sandbox.namespace, "resourceAttributes": attributes}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        eventually(lambda: self.sandbox.api("POST", path, review)["status"]["allowed"], "rights")


def files_in(folder: Path) -> list[Path]:
    """Returns all files below a folder, which need not exist."""
    return sorted(path for path in folder.rglob("*") if path.is_file())
