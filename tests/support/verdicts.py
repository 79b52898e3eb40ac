"""Runs the binary for its JSON report, and boils reports down to what a test compares."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Unpack

import jsonschema  # type: ignore[import-untyped]

from support.process import ROOT, Result
from support.sandbox import Options, Sandbox


@functools.cache
def schema(name: str) -> Any:
    """Returns a validator for the published schema `report` or `rules`."""
    published = json.loads((ROOT / f"docs/schemas/{name}.json").read_text())
    return jsonschema.validators.validator_for(published)(published)


def report_of(result: Result, code: int) -> Any:
    """Returns the JSON report of a run, which must have this exit code and fit its schema."""
    report = result.expect(code).json
    schema("report").validate(report)
    assert report["failed"] == (code == 1), result
    assert report["in_sync"] == (code == 0), result
    return report


def check(sandbox: Sandbox, code: int, *arguments: str | Path, **options: Unpack[Options]) -> Any:
    """Returns the report of a `check` that must end with this exit code."""
    return report_of(sandbox.drift("check", *arguments, "-o", "json", **options), code)


def error_line(result: Result) -> str:
    """Returns the one line that a run must have failed with."""
    lines = result.expect(1).stderr.splitlines()
    assert len(lines) == 1, result
    assert lines[0].startswith("error: "), result
    return lines[0]


def objects(report: Any) -> dict[str, Any]:
    """Returns the objects of all releases by `Kind/name`."""
    listed = [entry for release in report["releases"] for entry in release["objects"]]
    return {f"{entry['kind']}/{entry['name']}": entry for entry in listed}


def release_states(report: Any) -> dict[str, str]:
    """Returns each release's state by its name."""
    return {release["name"]: release["state"] for release in report["releases"]}


def drift(report: Any) -> set[str]:
    """Returns `Kind/name:path` for each change, and `Kind/name:state` for what has no path."""

    def lines() -> Iterator[str]:
        for name, entry in objects(report).items():
            if entry["state"] not in ("modified", "excused"):
                yield f"{name}:{entry['state']}"
            yield from (f"{name}:{change['path']}" for change in entry.get("changes", []))

    return set(lines())
