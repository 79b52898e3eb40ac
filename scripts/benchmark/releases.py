"""Installs releases of any size from the chart beside this file."""

import gzip
import json
from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmark.lab import Lab

CHART = Path(__file__).with_name("chart")


@dataclass(frozen=True)
class Size:
    """The chart's values."""

    services: int
    agents: int
    notes: int = 0
    crds: int = 0

    @property
    def objects(self) -> int:
        """How many objects the chart renders."""
        return self.services * 9 + self.agents * 6 + self.notes + self.crds


SMALL = Size(services=1, agents=0)
MEDIUM = Size(services=2, agents=1)
LARGE = Size(services=10, agents=5)
OPERATOR = Size(services=1, agents=1, crds=20)
NOTES = Size(services=0, agents=0, notes=20)


def upgrade_arguments(name: str, size: Size) -> list[str]:
    """Returns what follows `upgrade`. Each release has the namespace of its own name."""
    values = ",".join(f"{key}={count}" for key, count in asdict(size).items())
    return [name, str(CHART), "--namespace", name, "--create-namespace", "--set", values]


def install(lab: Lab, name: str, size: Size, *flags: str) -> None:
    """Installs a release with Helm."""
    lab.output("helm", "upgrade", "--install", *upgrade_arguments(name, size), *flags)


def copies(lab: Lab, original: str, names: list[str]) -> Iterator[tuple[str, object]]:
    """Yields the paths and objects that copy a release of ConfigMaps, far faster than Helm does."""

    def read(plural: str, label: str) -> str:
        path = f"/api/v1/namespaces/{original}/{plural}?labelSelector={label}"
        items = lab.cluster.request("GET", path).json["items"]
        for item in items:
            for field in ("uid", "resourceVersion", "managedFields"):
                del item["metadata"][field]
        return json.dumps(items)

    maps = read("configmaps", "app.kubernetes.io/managed-by=Helm")
    records = read("secrets", "owner=helm")
    content = gzip.decompress(b64decode(b64decode(json.loads(records)[0]["data"]["release"])))
    for name in names:
        (record,) = json.loads(records.replace(original, name))
        packed = gzip.compress(content.replace(original.encode(), name.encode()))
        record["data"] = {"release": b64encode(b64encode(packed)).decode()}
        yield f"/api/v1/namespaces/{name}/secrets", record
        for item in json.loads(maps.replace(original, name)):
            yield f"/api/v1/namespaces/{name}/configmaps?fieldManager=helm", item


def journal_copies(lab: Lab, original: str, names: list[str]) -> Iterator[tuple[str, object]]:
    """Yields the paths and objects that give the `copies` of a release its journal."""
    path = f"/api/v1/namespaces/{original}/secrets/helm-drift.journal.{original}"
    stored = lab.cluster.request("GET", path).json
    text = b64decode(stored["data"]["journal"]).decode()
    for name in names:
        labels = stored["metadata"]["labels"] | {"name": name}
        journal = {
            "metadata": {"name": f"helm-drift.journal.{name}", "labels": labels},
            "stringData": {"journal": text.replace(original, name)},
        }
        yield f"/api/v1/namespaces/{name}/secrets", journal
