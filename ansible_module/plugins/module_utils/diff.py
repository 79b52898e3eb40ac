"""Words a report for diff mode: `-` is what is there, and `+` what takes its place.

The report has no Secret's values and no other credentials, so neither has the diff.
"""

from __future__ import annotations

import difflib
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

# More objects than this are counted by their kinds, and not named.
_MOST_NAMED = 4
_FATES = {"agreed": "the new manifest agrees with it"}
_PLAIN_TEXT = re.compile(r"[A-Za-z_/(][\w./()=@-]*(:[\w./@-]+)*", re.ASCII)
_YAML_WORDS = ("true", "false", "null", "yes", "no", "on", "off", "y", "n")


def diff_text(report: dict[str, Any]) -> str:
    """Returns the drift and all that the upgrade does, or nothing if there is neither."""
    lines: list[str] = []
    for release in report["releases"]:
        name = f"{release['namespace']}/{release['name']}"
        # The module `drift` has no preview.
        preview = release.get("preview") or {}
        lines += _facts(preview)
        drifted = [each for each in release.get("objects", []) if each["state"] != "excused"]
        if drifted:
            lines.append(f"--- {name}: in the cluster{_doubt(release)}")
            lines.append(f"+++ {name}: as the release declares it")
            lines += [line for each in drifted for line in _drift(each)]
        if changes := list(_chart_changes(release.get("chart_changes", []), preview)):
            lines += [f"--- {name}: as deployed", f"+++ {name}: with the new chart and values"]
            lines += changes
    return "".join(f"{printable(line)}\n" for line in lines)


def object_name(item: dict[str, Any]) -> str:
    """Returns `Kind namespace/name`."""
    return f"{item['kind']} " + "/".join(filter(None, (item.get("namespace"), item["name"])))


def printable(text: str) -> str:
    """Spells out what a terminal would obey, since the text comes from the cluster."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _facts(preview: dict[str, Any]) -> Iterator[str]:
    for label, key in (("Chart", "chart"), ("App version", "app_version")):
        sides = [preview.get(key, {}).get(side) for side in ("before", "after")]
        if sides[1] and sides[0] != sides[1]:
            yield f"{label}: " + " -> ".join(filter(None, sides))
    for event, hooks in groupby(preview.get("hooks", []), key=lambda hook: hook["event"]):
        yield f"Hooks to run ({event}): " + ", ".join(map(object_name, hooks))
    if rollouts := preview.get("rollouts"):
        yield "Pods to roll: " + ", ".join(map(object_name, rollouts))


def _doubt(release: dict[str, Any]) -> str:
    """Warns that the objects listed may not be all that differ, as after a failed revision."""
    if release["state"] != "unknown":
        return ""
    return f" (unknown: {release['reason']})" if release.get("reason") else " (unknown)"


def _drift(item: dict[str, Any]) -> Iterator[str]:
    state = ", ".join(filter(None, (item["state"], item.get("action"))))
    reason = f": {item['reason']}" if item.get("reason") else ""
    yield f"@@ {object_name(item)} ({state}{reason}) @@"
    for change in item.get("changes") or []:
        note, fate = change["type"], change.get("fate")
        if change.get("by"):
            note += f" by {change['by']}"
        # The server keeps only the time of the manager's last write to any field.
        if change.get("at"):
            note += f" at or before {change['at']}"
        if fate:
            note += f"; {_FATES.get(fate, fate)}"
        yield f" {change['path']} ({note})"
        if fate in ("agreed", "kept") and ("live" in change or not change.get("masked")):
            live = change.get("live")
            yield from (f"   {line}" for line in _lines(live, _is_text(live)))
        else:
            yield from _sides(change, "live", "after" if fate == "overwritten" else "desired")


def _chart_changes(objects: list[dict[str, Any]], preview: dict[str, Any]) -> Iterator[str]:
    """The values, the objects, the hooks, and last what many of them have in common."""
    if values := preview.get("values"):
        yield "@@ Values @@"
        for change in values:
            yield from _field(change)
    for item in objects:
        yield from _object(item, "removed, but kept in the cluster" if item.get("kept") else "")
    for item in preview.get("hook_changes", []):
        yield from _object(item, f"hook, {item['type']}")
    by_objects: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for change in preview.get("common_changes", []):
        by_objects.setdefault(tuple(map(object_name, change["objects"])), []).append(change)
    for names, changes in by_objects.items():
        yield f"@@ {len(names)} objects (changed alike): {_listed(changes[0]['objects'])} @@"
        for change in changes:
            yield from _field(change)


def _listed(objects: list[dict[str, Any]]) -> str:
    if len(objects) <= _MOST_NAMED:
        return ", ".join(map(object_name, objects))
    kinds = Counter(item["kind"] for item in objects)
    return ", ".join(f"{number} {kind}" for kind, number in sorted(kinds.items()))


def _object(item: dict[str, Any], status: str) -> Iterator[str]:
    changes, refusal = item.get("changes") or [], item.get("refusal")
    own = [change for change in changes if not change.get("common")]
    if changes and not own and not refusal:
        return
    yield f"@@ {object_name(item)} ({status or item['type']}) @@"
    if refusal:
        yield f" the server would refuse this: {refusal['reason']}"
    for change in own:
        yield from _field(change)
    if body := item.get("body"):
        sign = " " if item.get("kept") else "-" if item["type"] == "removed" else "+"
        yield from (f"{sign}  {line}" for line in _yaml(body))


def _field(change: dict[str, Any]) -> Iterator[str]:
    yield f" {change['path']} ({change['type']})"
    if change.get("random"):
        yield "   (random: each rendering gives another value)"
    else:
        yield from _sides(change, "before", "after")


def _sides(change: dict[str, Any], old_key: str, new_key: str) -> Iterator[str]:
    old, new = change.get(old_key), change.get(new_key)
    # A value in which only a credential is replaced is still there to be shown.
    lacks_side = (old, new).count(None) > (change["type"] != "changed")
    if change.get("masked") and (lacks_side or old == new):
        yield "   (the values are hidden)"
        return
    # Without quotes, "1" and 1 would look the same.
    bare = all(_is_text(side) for side in (old, new) if side is not None)
    lines = difflib.unified_diff(_lines(old, bare), _lines(new, bare), lineterm="")
    for line in list(lines)[3:]:
        yield "   ..." if line.startswith("@@") else f"{line[0]}  {line[1:]}"


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and value != ""


def _lines(value: Any, bare: bool) -> list[str]:
    if value is None:
        return []
    text: str = value if bare else json.dumps(value, indent=2, ensure_ascii=False)
    return text.split("\n")


def _yaml(value: dict[str, Any] | list[Any]) -> Iterator[str]:
    """Lays a map or a list out as YAML, for which the managed host need have no library."""
    if isinstance(value, dict):
        members = [(f"{_scalar(key)}:", member) for key, member in value.items()]
    else:
        members = [("-", member) for member in value]
    for lead, member in members:
        if member and isinstance(member, (dict, list)):
            rest = list(_yaml(member))
            yield f"- {rest.pop(0)}" if lead == "-" else lead
        elif isinstance(member, str) and "\n" in member.strip("\n"):
            rest = member.rstrip("\n").split("\n")
            yield f"{lead} |" if member.endswith("\n") else f"{lead} |-"
        else:
            rest = []
            yield f"{lead} {_scalar(member)}"
        yield from (f"  {line}" for line in rest)


def _scalar(value: Any) -> str:
    if isinstance(value, str) and _PLAIN_TEXT.fullmatch(value) and value.lower() not in _YAML_WORDS:
        return value
    return json.dumps(value, ensure_ascii=False)
