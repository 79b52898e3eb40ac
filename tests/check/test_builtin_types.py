"""The table of built-in types that is compiled into the binary says what a real server does."""

import difflib

import pytest

from derive_types import derive_table
from support.process import ROOT

TABLE = ROOT / "src/object/builtin_types.txt"
TABLE_VERSION = (1, 34)

# Fields whose zero an older server treats otherwise than the table says, and why.
EXCEPTIONS = {
    (1, 29): {
        "batch.v1.PodFailurePolicyOnPodConditionsPattern.status": (
            'An empty one becomes "True" in a Job, as on 1.34, but stays empty in a CronJob.'
        ),
        "core.v1.HostAlias.ip": "Still optional, so an empty one vanishes; on 1.34 it is kept.",
    },
}


def dropped_flags(table):
    flags = {}
    for line in table.splitlines():
        words = line.partition(" default=")[0].split()
        if line.startswith("type "):
            type_name = words[1]
        elif line.startswith("  "):
            flags[f"{type_name}.{words[0]}"] = "dropped" in words[2:]
    return flags


def test_table_is_what_its_own_version_gives(cluster):
    if cluster.version != TABLE_VERSION:
        pytest.skip("the table comes from another version of Kubernetes")
    committed, derived = TABLE.read_text().splitlines(), derive_table(cluster.folder).splitlines()
    difference = "\n".join(difflib.unified_diff(committed, derived, "table", "server", lineterm=""))
    if difference:
        pytest.fail(f"regenerate the table with scripts/derive_types.py:\n{difference}")


def test_other_versions_drop_the_same_zeros(cluster):
    if cluster.version == TABLE_VERSION:
        pytest.skip("the whole table is compared on this version")
    exceptions = EXCEPTIONS.get(cluster.version, {})
    committed = dropped_flags(TABLE.read_text())
    derived = dropped_flags(derive_table(cluster.folder, varying=exceptions))
    shared = committed.keys() & derived.keys()
    assert len(shared) > 1000
    assert {field for field in shared if committed[field] != derived[field]} == set(exceptions)
