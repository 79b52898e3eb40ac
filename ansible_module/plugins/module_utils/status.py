"""Builds the result's `status` in the shape that kubernetes.core.helm gives it."""

from __future__ import annotations

import re
from typing import Any

_RFC_3339 = re.compile(r"([\d-]+)T([\d:]+)(\.\d+)?(Z|[+-]\d\d:\d\d)")


def row_from_report(release: dict[str, Any]) -> dict[str, Any] | None:
    """Returns a release of the report as `helm list` shows it, or None if it does not exist."""
    if release.get("revision") is None:
        return None
    return {
        "name": release["name"],
        "namespace": release["namespace"],
        "revision": str(release["revision"]),
        "updated": _go_time(release.get("updated") or ""),
        "status": release["status"],
        "chart": release["chart"],
        "app_version": release.get("app_version") or "",
    }


def status(
    row: dict[str, Any] | None, values: dict[str, Any], check_mode: bool
) -> dict[str, Any] | None:
    """Adds the values to a row of `helm list`. Check mode has a shape of its own."""
    whole = {**row, "values": values, "release_values": values} if row else None
    if not check_mode:
        return whole
    both = {"current": values if row else {}, "declared": whole or {}}
    return {"values": both, "release_values": both}


def _go_time(text: str) -> str:
    match = _RFC_3339.fullmatch(text)
    if not match:
        return text
    day, clock, fraction, zone = match.groups("")
    offset = zone.replace("Z", "+0000").replace(":", "")
    name = "UTC" if offset == "+0000" else offset
    return f"{day} {clock}{fraction.rstrip('0').rstrip('.')} {offset} {name}"
