"""Pins what the binary prints, so that a change of wording shows in review."""

import os
import re

from support.process import ROOT, Result
from support.sandbox import Sandbox

FOLDER = ROOT / "tests/snapshots"
UNSTEADY = {
    r"\d{4}-\d\d-\d\dT[\d:]{8}Z": "TIME",
    r"\d+ (second|minute)s? ago": "AGE ago",
    r"(?m)^LAST DEPLOYED: .*": "LAST DEPLOYED: TIME",
    r"\S*/backups/\S+\.\w+": "BACKUP",
}


def steady(sandbox: Sandbox, text: str) -> str:
    """Returns the text without what differs from one run to the next."""
    for pattern, name in UNSTEADY.items():
        text = re.sub(pattern, name, text)
    text = text.replace(sandbox.env["KUBECONFIG"], "KUBECONFIG")
    return text.replace(str(sandbox.folder), "FOLDER").replace(sandbox.namespace, "test-00000000")


def assert_snapshot(name: str, text: str) -> None:
    """With UPDATE_SNAPSHOTS=1, the file is written instead."""
    file = FOLDER / name
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
    assert text == file.read_text()


def assert_prints(sandbox: Sandbox, name: str, result: Result) -> None:
    """Pins the exit code and both streams."""
    text = f"exit code {result.code}\n--- stdout\n{result.stdout}--- stderr\n{result.stderr}"
    assert_snapshot(f"{name}.txt", steady(sandbox, text))
