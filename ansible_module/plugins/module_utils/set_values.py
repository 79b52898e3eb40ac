"""Turns `set_values` into flags that have the same effect and show none of its strings.

Any user of a host can read a program's arguments, and `set_values` is where passwords go. So each
string is blanked where it stands and set again by `--set-file`, which Helm applies last. A values
file would not do: it makes an integer a float, and cannot set one item of a list.
"""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from .errors import TaskError
from .private_files import PrivateFiles

# Whatever their order on the command line, Helm applies them in this one.
_VALUE_TYPES = ("json", "raw", "string", "file")

_NAME = r"(?:[^=\[,.\\]|\\.)+"
_KEY = re.compile(rf"({_NAME}(?:\[\d+\]|\.{_NAME})*)=", re.DOTALL)
_STEP = re.compile(rf"\[(\d+)\]|({_NAME})", re.DOTALL)
_SCALAR = re.compile(r"((?:[^,\\]|\\.)*)(?:,|\\?\Z)", re.DOTALL)
_LIST = re.compile(r"\{((?:[^}\\]|\\.)*)\},?", re.DOTALL)
_END_OF_JSON = re.compile(r"\s*(?:,|\Z)")


class _Assignment(NamedTuple):
    path: tuple[str | int, ...]
    value: Any
    is_json: bool


def set_flags(entries: list[dict[str, Any]], files: PrivateFiles) -> list[str]:
    """Returns the flags for the option `set_values`."""
    by_type: dict[str, list[_Assignment]] = {kind: [] for kind in _VALUE_TYPES}
    users_files = []
    for number, entry in enumerate(entries, start=1):
        kind, text = entry.get("value_type") or "raw", entry.get("value")
        try:
            if kind not in _VALUE_TYPES:
                raise ValueError("value_type must be raw, string, json or file")
            if not isinstance(text, str):
                raise ValueError("value must be a string such as key=value")
            if kind == "file":
                users_files.append(f"--set-file={text}")
            else:
                by_type[kind] += _parse(kind, text)
        except ValueError as error:
            raise TaskError(f"Item {number} of set_values: {error}.") from None

    flags = []
    strings: dict[tuple[str | int, ...], str] = {}
    for path, value, is_json in (each for kind in _VALUE_TYPES for each in by_type[kind]):
        strings = {other: text for other, text in strings.items() if not _overlap(path, other)}
        strings.update(_strings_in(value, path))
        if is_json:
            flags.append(f"--set-json={_key(path)}={json.dumps(_blanked(value))}")
        elif not isinstance(value, str):
            flags.append(f"--set={_key(path)}={_spelled(_blanked(value))}")
    for path, text in strings.items():
        flags.append(f"--set-file={_key(path)}={_escaped(files.text(text))}")
    return flags + users_files


def _parse(kind: str, text: str) -> Iterator[_Assignment]:
    """Reads Helm's `a.b[0]=x,c={y,z}`. No error quotes the text, which may be secret."""
    if kind == "raw":
        text = _one_shell_word(text)
    if kind == "json" and text.lstrip().startswith("{"):
        yield from _merged(json.loads(text), ())
        return
    position = 0
    while position < len(text):
        key = _KEY.match(text, position)
        if not key:
            raise ValueError("expected key=value, with a backslash before a comma in a value")
        path = tuple(int(i) if i else _unescaped(name) for i, name in _STEP.findall(key[1]))
        if kind == "json":
            value, position = _json_value(text, key.end())
        else:
            value, position = _plain_value(text, key.end(), typed=kind == "raw")
        yield _Assignment(path, value, kind == "json")


def _one_shell_word(text: str) -> str:
    """kubernetes.core splits a raw value as a shell would, so playbooks quote it for one."""
    try:
        (word,) = shlex.split(text)
    except ValueError:
        raise ValueError(
            "a raw value is read as one shell word: quote its spaces, or use value_type: string"
        ) from None
    return word


def _plain_value(text: str, start: int, typed: bool) -> tuple[Any, int]:
    def read(escaped: str) -> Any:
        return _typed(_unescaped(escaped)) if typed else _unescaped(escaped)

    is_list = text.startswith("{", start)
    match = (_LIST if is_list else _SCALAR).match(text, start)
    if not match:
        raise ValueError("a list must end with }")
    if is_list:
        return [read(item) for item in _SCALAR.findall(match[1] + ",")[:-1]], match.end()
    return read(match[1]), match.end()


def _typed(text: str) -> Any:
    """Gives a value the type that `--set` gives it."""
    if text.lower() in ("true", "false", "null"):
        return json.loads(text.lower())
    if re.fullmatch(r"0|[1-9][0-9]*|[+-][0-9]+", text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    return text


def _json_value(text: str, start: int) -> tuple[Any, int]:
    value, end = None, start
    if not _END_OF_JSON.match(text, start):
        value, end = json.JSONDecoder().raw_decode(text, len(text) - len(text[start:].lstrip()))
    rest = _END_OF_JSON.match(text, end)
    if not rest:
        raise ValueError("expected a comma after a JSON value")
    return value, rest.end()


def _merged(data: dict[str, Any], path: tuple[str | int, ...]) -> Iterator[_Assignment]:
    """A whole JSON object is merged into the values, key by key."""
    for name, value in data.items():
        if value and isinstance(value, dict):
            yield from _merged(value, (*path, name))
        else:
            yield _Assignment((*path, name), value, True)


def _strings_in(
    value: Any, path: tuple[str | int, ...]
) -> Iterator[tuple[tuple[str | int, ...], str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, (dict, list)):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings_in(child, (*path, step))


def _blanked(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _blanked(child) for name, child in value.items()}
    if isinstance(value, list):
        return [_blanked(child) for child in value]
    return "" if isinstance(value, str) else value


def _spelled(blanked: Any) -> str:
    if isinstance(blanked, list):
        return "{" + ",".join(_spelled(item) for item in blanked) + "}"
    return "" if blanked == "" else json.dumps(blanked)


def _overlap(one: tuple[str | int, ...], other: tuple[str | int, ...]) -> bool:
    return one[: len(other)] == other[: len(one)]


def _key(path: tuple[str | int, ...]) -> str:
    if "" in path:
        raise TaskError("set_values cannot set an empty key. Use release_values for it.")
    steps = (f"[{step}]" if isinstance(step, int) else f".{_escaped(step)}" for step in path)
    return "".join(steps)[1:]


def _escaped(text: str) -> str:
    return re.sub(r"[=\[,.\\]", r"\\\g<0>", text)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)
