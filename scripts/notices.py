"""Prints the licences of what a release's binary is linked with. Most of them ask for that."""

from __future__ import annotations

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOTICE_NAMES = ("license", "licence", "copying", "notice", "unlicense")
GLIBC = """\
On Linux, helm-drift is linked statically with the GNU C Library, under the GNU Lesser General
Public License 2.1 or later. Its source is at https://sourceware.org/glibc/. To link the program
with another version of it, run scripts/build-portable in the source of helm-drift.
"""


def output(*command: str) -> str:
    """Returns what the command prints."""
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def notices() -> str:
    """Returns each distinct text once, after the crates that have it."""
    host = output("rustc", "--print=host-tuple").strip()
    metadata = output(
        "cargo", "metadata", "--locked", "--format-version=1", f"--filter-platform={host}"
    )
    crates_by_text = defaultdict(list)
    for crate in json.loads(metadata)["packages"]:
        if crate["source"] is None:
            continue
        files = sorted(Path(crate["manifest_path"]).parent.iterdir())
        files = [it for it in files if it.name.lower().startswith(NOTICE_NAMES) and it.is_file()]
        texts = [file.read_text(encoding="utf-8", errors="replace").strip() for file in files]
        for text in texts or [f"Licensed under {crate['license']}."]:
            crates_by_text[text].append(f"{crate['name']} {crate['version']}")
    sections = [f"{', '.join(crates)}\n\n{text}\n" for text, crates in crates_by_text.items()]
    return f"\n{'-' * 80}\n\n".join([GLIBC, *sections])


if __name__ == "__main__":
    sys.stdout.buffer.write(notices().encode())
