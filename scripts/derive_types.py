#!/usr/bin/env python3
"""Prints the table of built-in Kubernetes types, derived from a running control plane.

    scripts/cluster up DIR
    scripts/derive_types.py DIR >src/object/builtin_types.txt

Shapes and defaults come from the server's OpenAPI. That cannot tell which fields lose their zero
(`false`, `0`, `""`), so each is sent as zero in a dry run and looked up in the audit log, which
has the object after decoding and defaulting but before validation. A probe need not be valid.
"""

import http.client
import json
import re
import ssl
import sys
import time
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = Any

HEADER = """\
# The built-in kinds of Kubernetes {version}, and their types. Do not edit: this is the output of
# scripts/derive_types.py, and tests/check/test_builtin_types.py holds it against a real server.
#
#   kind API_VERSION KIND PLURAL namespaced|cluster TYPE
#   type TYPE [atomic]
#     FIELD SHAPE [atomic] [dropped] [default=JSON]
#
# SHAPE is scalar, quantity, bytes, time, any, a TYPE, map:SHAPE, list:SHAPE (atomic), set:SHAPE or
# keyed(KEY,...):SHAPE. A `dropped` field loses a false, 0 or "", or gets a default in its place.
"""

# Types whose JSON is not the struct that their name suggests.
SPECIAL_TYPES = {
    "api.resource.Quantity": "quantity",
    "apiextensions.v1.JSON": "any",
    "apiextensions.v1.JSONSchemaPropsOrArray": "apiextensions.v1.JSONSchemaProps",
    "apiextensions.v1.JSONSchemaPropsOrBool": "apiextensions.v1.JSONSchemaProps",
    "apiextensions.v1.JSONSchemaPropsOrStringArray": "apiextensions.v1.JSONSchemaProps",
    "meta.v1.FieldsV1": "any",
    "meta.v1.MicroTime": "time",
    "meta.v1.Time": "time",
    "pkg.runtime.RawExtension": "any",
    "util.intstr.IntOrString": "scalar",
}

# By JSON type: the zero, and a value that is not. An int-or-string has no type.
ZEROS: dict[str | None, Json] = {"boolean": False, "string": "", "integer": 0, "number": 0, None: 0}
FILLERS: dict[str | None, Json] = {
    "boolean": True,
    "string": "eA==",  # Valid base64, so that it serves for bytes too.
    "integer": 1,
    "number": 1,
    None: 1,
}


class DerivationError(Exception):
    """The server did not show what the table must say."""


@dataclass(frozen=True)
class Kind:
    """A kind that can be created."""

    api_version: str
    name: str
    plural: str
    namespaced: bool
    type_name: str


@dataclass
class Field:
    """A field of a struct: a leaf or another struct, inside any number of lists and maps."""

    containers: list[str]
    element: str
    schema: Json
    dropped: bool = False

    @property
    def has_zero(self) -> bool:
        """Whether `dropped` applies: list items and map values always keep their zero."""
        return not self.containers and self.element in ("scalar", "bytes")


@dataclass
class Struct:
    """A type with named fields."""

    atomic: bool
    fields: dict[str, Field]


Structs = dict[str, Struct]
# From a kind down to a struct: the type and the field of each step.
Route = tuple[tuple[str, str], ...]


class Server:
    """The control plane in a folder of `scripts/cluster`, as its audited user sees it."""

    def __init__(self, folder: Path) -> None:
        self._connection = http.client.HTTPSConnection(
            (folder / "url").read_text().strip().removeprefix("https://"),
            context=ssl.create_default_context(cafile=folder / "ca.crt"),
            timeout=60,
        )
        self._token = (folder / "prober.token").read_text().strip()
        self._audit_log = folder / "audit.log"

    def _send(self, method: str, path: str, body: Json = None) -> tuple[int, str, bytes]:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        self._connection.request(method, path, data, headers)
        response = self._connection.getresponse()
        return response.status, response.headers["Audit-Id"], response.read()

    def get(self, path: str) -> Json:
        """Returns the document at a path."""
        status, _, body = self._send("GET", path)
        if status != http.HTTPStatus.OK:
            raise DerivationError(f"GET {path}: {status} {body.decode()}")
        return json.loads(body)

    def decode(self, kind: Kind, probe: Json) -> Json:
        """Returns what the server makes of an object before it validates it."""
        scope = "/namespaces/default" if kind.namespaced else ""
        path = f"{api_path(kind.api_version)}{scope}/{kind.plural}?dryRun=All"
        log_size = self._audit_log.stat().st_size
        _, audit_id, answer = self._send("POST", path, probe)
        event = self._await_event(audit_id, log_size)
        if "requestObject" not in event:
            raise DerivationError(f"{json.dumps(probe)} was not decoded: {answer.decode()}")
        return event["requestObject"]

    def _await_event(self, audit_id: str, offset: int) -> Json:
        # The server may answer before it logs.
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            with self._audit_log.open("rb") as log:
                log.seek(offset)
                for line in log:
                    if line.endswith(b"\n") and audit_id.encode() in line:
                        return json.loads(line)
            time.sleep(0.002)
        raise DerivationError(f"request {audit_id} is not in {self._audit_log}")


def api_path(api_version: str) -> str:
    """Returns where a group version is served."""
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def short_name(openapi_name: str) -> str:
    """Turns `io.k8s.api.core.v1.Pod`, or a reference to it, into `core.v1.Pod`."""
    return ".".join(openapi_name.split(".")[-3:])


def stable_api_versions(server: Server) -> Iterator[tuple[str, str]]:
    """Yields the built-in GA groups and versions, whatever else the cluster has installed."""
    built_in = "labelSelector=kube-aggregator.kubernetes.io/automanaged%3Donstart"
    yield "apiregistration.k8s.io", "v1"  # It lists all groups but its own.
    for service in server.get(f"/apis/apiregistration.k8s.io/v1/apiservices?{built_in}")["items"]:
        if re.fullmatch(r"v\d+", service["spec"]["version"]):
            yield service["spec"].get("group", ""), service["spec"]["version"]


def read_kinds(server: Server) -> tuple[list[Kind], dict[str, Json]]:
    """Returns the kinds, and every schema that was published with them."""
    kinds, schemas = [], {}
    for group, version in stable_api_versions(server):
        api_version = f"{group}/{version}".removeprefix("/")
        document = server.get(f"/openapi/v3{api_path(api_version)}")
        published = {short_name(n): s for n, s in document["components"]["schemas"].items()}
        schemas.update(published)
        for resource in server.get(api_path(api_version))["resources"]:
            if "/" in resource["name"] or "create" not in resource["verbs"]:
                continue
            identity = {"group": group, "version": version, "kind": resource["kind"]}
            (type_name,) = (
                name
                for name, schema in published.items()
                if identity in schema.get("x-kubernetes-group-version-kind", [])
            )
            kinds.append(
                Kind(
                    api_version=api_version,
                    name=resource["kind"],
                    plural=resource["name"],
                    namespaced=resource["namespaced"],
                    type_name=type_name,
                )
            )
    return kinds, schemas


def list_container(schema: Json) -> str:
    """Says how the items of an array are told apart."""
    merged = "merge" in schema.get("x-kubernetes-patch-strategy", "").split(",")
    if keys := schema.get("x-kubernetes-list-map-keys"):
        return f"keyed({','.join(keys)})"
    if merged and (key := schema.get("x-kubernetes-patch-merge-key")):
        return f"keyed({key})"
    return "set" if schema.get("x-kubernetes-list-type") == "set" else "list"


def read_field(schema: Json) -> Field:
    """Reduces the schema of a property to its shape."""
    containers, inner = [], schema
    while inner.get("type") in ("array", "object"):
        is_array = inner["type"] == "array"
        containers.append(list_container(inner) if is_array else "map")
        inner = inner["items" if is_array else "additionalProperties"]
    if reference := inner.get("allOf", [inner])[0].get("$ref"):
        name = short_name(reference)
        return Field(containers, SPECIAL_TYPES.get(name, name), schema)
    return Field(containers, "bytes" if inner.get("format") == "byte" else "scalar", schema)


def is_atomic(schema: Json) -> bool:
    """Whether a map or struct has one owner as a whole."""
    return bool(schema.get("x-kubernetes-map-type") == "atomic")


def read_structs(kinds: list[Kind], schemas: dict[str, Json]) -> Structs:
    """Returns the types that the kinds reach, other than through their `status`."""
    roots = {kind.type_name for kind in kinds}
    structs: Structs = {}
    pending = list(roots)
    while pending:
        name = pending.pop()
        if name in structs:
            continue
        fields = {
            field: read_field(schema)
            for field, schema in schemas[name].get("properties", {}).items()
            if not (field == "status" and name in roots)
        }
        structs[name] = Struct(is_atomic(schemas[name]), fields)
        pending += [field.element for field in fields.values() if field.element in schemas]
    return structs


def shortest_routes(root: str, structs: Structs) -> dict[str, Route]:
    """Returns a way to each struct that a kind reaches."""
    routes: dict[str, Route] = {root: ()}
    queue = deque([root])
    while queue:
        parent = queue.popleft()
        for name, field in structs[parent].fields.items():
            if field.element in structs and field.element not in routes:
                routes[field.element] = (*routes[parent], (parent, name))
                queue.append(field.element)
    return routes


class Place:
    """One struct within one kind, whose fields can be sent to the server and read back."""

    def __init__(self, server: Server, structs: Structs, kind: Kind, route: Route) -> None:
        self._server, self._structs, self._kind, self._route = server, structs, kind, route

    def __str__(self) -> str:
        return ".".join([self._kind.api_version, self._kind.name, *(f for _, f in self._route)])

    def filled(self, type_name: str) -> dict[str, Json]:
        """Returns a struct in which no scalar is zero.

        A default may be copied from a neighbour, as `targetPort` is from `port`. Were that zero
        too, a replaced zero would look like one that survived.
        """
        fields = self._structs[type_name].fields
        values = {n: FILLERS[f.schema.get("type")] for n, f in fields.items() if f.has_zero}
        if type_name == self._kind.type_name:
            values |= {"apiVersion": self._kind.api_version, "kind": self._kind.name}
        return values

    def round_trip(self, struct: dict[str, Json]) -> dict[str, Json]:
        """Returns what decoding leaves of the struct."""
        value: Json = struct
        for parent, name in reversed(self._route):
            for container in reversed(self._structs[parent].fields[name].containers):
                value = {"key": value} if container == "map" else [value]
            value = self.filled(parent) | {name: value}
        value = self._server.decode(self._kind, value)
        try:
            for parent, name in self._route:
                value = value[name]
                for container in self._structs[parent].fields[name].containers:
                    value = value["key" if container == "map" else 0]
        except (LookupError, TypeError):
            raise DerivationError(f"{self} did not survive decoding") from None
        return dict(value)


def observe_zeros(place: Place, type_name: str, struct: Struct) -> Iterator[tuple[str, bool]]:
    """Yields whether each field lost its zero, for the fields that this place carries at all."""
    filled = place.filled(type_name)
    control = place.round_trip(filled) if filled else {}
    for name, filler in filled.items():
        # A field that loses any value here says nothing about its zero.
        if control.get(name) == filler:
            zero = ZEROS[struct.fields[name].schema.get("type")]
            yield name, place.round_trip(filled | {name: zero}).get(name) != zero


def mark_dropped(
    server: Server, kinds: list[Kind], structs: Structs, varying: Collection[str]
) -> None:
    """Measures every field in every kind that has it. `dropped` needs all of them to agree."""
    outcomes: dict[tuple[str, str], dict[bool, str]] = {
        (type_name, name): {}
        for type_name, struct in structs.items()
        for name, field in struct.fields.items()
        if field.has_zero
    }
    for kind in kinds:
        for type_name, route in shortest_routes(kind.type_name, structs).items():
            place = Place(server, structs, kind, route)
            for name, dropped in observe_zeros(place, type_name, structs[type_name]):
                outcomes[type_name, name][dropped] = str(place)
    problems = []
    for (type_name, name), seen in outcomes.items():
        if not seen:
            problems.append(f"{type_name}.{name} was never observed")
        elif len(seen) > 1 and f"{type_name}.{name}" not in varying:
            problems.append(f"{type_name}.{name} is dropped in {seen[True]}, not in {seen[False]}")
        structs[type_name].fields[name].dropped = False not in seen
    if problems:
        raise DerivationError("\n".join(sorted(problems)))


def field_line(name: str, field: Field) -> str:
    """Formats one field."""
    words = [name, ":".join([*field.containers, field.element])]
    if is_atomic(field.schema):
        words.append("atomic")
    if field.dropped:
        words.append("dropped")
    if "default" in field.schema:
        words.append("default=" + json.dumps(field.schema["default"], separators=(",", ":")))
    return "  " + " ".join(words)


def derive_table(folder: Path, varying: Collection[str] = ()) -> str:
    """Returns the text of the table for the control plane in a folder.

    That one kind drops a zero and another keeps it is an error, but for the fields in `varying`.
    """
    server = Server(folder)
    kinds, schemas = read_kinds(server)
    structs = read_structs(kinds, schemas)
    mark_dropped(server, kinds, structs, varying)

    lines = sorted(
        f"kind {kind.api_version} {kind.name} {kind.plural} "
        f"{'namespaced' if kind.namespaced else 'cluster'} {kind.type_name}"
        for kind in kinds
    )
    for type_name, struct in sorted(structs.items()):
        lines.append(f"type {type_name}{' atomic' if struct.atomic else ''}")
        lines += [field_line(name, field) for name, field in sorted(struct.fields.items())]
    version = server.get("/version")
    header = HEADER.format(version=f"{version['major']}.{version['minor'].rstrip('+')}")
    return header + "\n".join(lines) + "\n"


def main() -> int:
    """Prints the table, or why there is none."""
    match sys.argv[1:]:
        case [folder] if Path(folder, "prober.token").is_file():
            try:
                sys.stdout.write(derive_table(Path(folder)))
            except (DerivationError, OSError) as error:
                sys.stderr.write(f"derive_types: {error}\n")
                return 1
            return 0
        case _:
            sys.stderr.write("usage: derive_types.py DIR, where DIR is from `scripts/cluster up`\n")
            return 1


if __name__ == "__main__":
    sys.exit(main())
