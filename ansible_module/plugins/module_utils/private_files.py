"""Files for what must not be seen among a program's arguments."""

from __future__ import annotations

import json
import os
import re
import tempfile
from typing import Any

# JSON allows these as they are, but YAML refuses them or takes them for line breaks.
_NOT_YAML_TEXT = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class PrivateFiles:
    """A folder that only its owner can enter."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def text(self, content: str, suffix: str = "") -> str:
        """Writes a new file, and returns its path."""
        descriptor, path = tempfile.mkstemp(suffix=suffix, dir=self.folder)
        with os.fdopen(descriptor, "wb") as file:
            file.write(content.encode("utf-8", "surrogateescape"))
        return path

    def yaml(self, data: Any) -> str:
        """Writes JSON, which is YAML that keeps "yes" and "0644" strings and needs no library."""
        # Not escaped to ASCII, since YAML has no surrogate pairs.
        text = json.dumps(data, ensure_ascii=False)
        return self.text(_NOT_YAML_TEXT.sub(lambda m: f"\\u{ord(m[0]):04x}", text), ".yaml")
