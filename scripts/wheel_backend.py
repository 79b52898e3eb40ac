"""Packs the binary as a Python wheel, both for scripts/package and as pip's build backend.

    python3 scripts/wheel_backend.py BINARY FOLDER [NOTICE...]

https://packaging.python.org/en/latest/specifications/binary-distribution-format/
"""

from __future__ import annotations

import base64
import hashlib
import io
import platform
import re
import shutil
import stat
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# What a build from source reads.
SOURCES = [
    "Cargo.lock",
    "Cargo.toml",
    "LICENSE",
    "README.md",
    "helm-plugin/helm-drift-helm",
    "pyproject.toml",
    "scripts/wheel_backend.py",
    "src",
]


def cargo_field(name: str) -> str:
    """Returns a text of the table `package`, which comes first in Cargo.toml."""
    manifest = (ROOT / "Cargo.toml").read_text(encoding="utf-8")
    return str(re.findall(rf'^{name} = "(.*)"', manifest, re.MULTILINE)[0])


def distribution() -> str:
    """Returns the name and the version as Python spells them, such as `helm_drift-1.0.0rc1`."""
    return "helm_drift-" + re.sub(r"-([a-z]+)\.?", r"\1", cargo_field("version"))


def metadata() -> bytes:
    """Returns what a package index shows."""
    fields = {
        "Metadata-Version": "2.1",
        "Name": "helm-drift",
        "Version": distribution().partition("-")[2],
        "Summary": cargo_field("description"),
        "License": cargo_field("license"),
    }
    return "".join(f"{name}: {value}\n" for name, value in fields.items()).encode()


def platforms(binary: bytes) -> list[str]:
    """Returns the tags of the systems on which the binary runs."""
    machine = platform.machine()
    if sys.platform == "darwin":
        return [f"macosx_13_0_{machine}"]
    # A binary that is not static names its loader right after its headers.
    if binary.startswith(b"\x7fELF") and b"/ld-" not in binary[:4096]:
        return [f"manylinux_2_17_{machine}", f"musllinux_1_1_{machine}"]
    return [f"linux_{machine}"]


def record_line(name: str, content: bytes) -> str:
    """Returns a file's line in the wheel's list of its files."""
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(content)}\n"


def pack(binary: Path, folder: Path, *notices: Path) -> str:
    """Writes the wheel and returns its name. The same binary gives the same bytes."""
    program = binary.read_bytes()
    tags = platforms(program)
    scripts, info = f"{distribution()}.data/scripts", f"{distribution()}.dist-info"
    about = ["Wheel-Version: 1.0", "Generator: helm-drift", "Root-Is-Purelib: false"]
    about += [f"Tag: py3-none-{tag}" for tag in tags]
    files = {
        f"{scripts}/helm-drift": program,
        f"{scripts}/helm-drift-helm": (ROOT / "helm-plugin/helm-drift-helm").read_bytes(),
        **{f"{info}/{file.name}": file.read_bytes() for file in (ROOT / "LICENSE", *notices)},
        f"{info}/METADATA": metadata(),
        f"{info}/WHEEL": "".join(f"{line}\n" for line in about).encode(),
    }
    record = "".join(record_line(name, content) for name, content in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    name = f"{distribution()}-py3-none-{'.'.join(tags)}.whl"
    with zipfile.ZipFile(folder / name, "w") as wheel:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path, (2020, 1, 1, 0, 0, 0))
            mode = 0o755 if path.startswith(scripts) else 0o644
            entry.external_attr = (stat.S_IFREG | mode) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """Compiles the program, when pip is given a checkout or a git URL."""
    if not shutil.which("cargo"):
        sys.exit(
            f"Building helm-drift needs Rust {cargo_field('rust-version')} or later and a C "
            "compiler. The wheel of a release needs neither."
        )
    with tempfile.TemporaryDirectory() as prefix:
        install = ["cargo", "install", "--locked", "--no-track", "--path", ".", "--root", prefix]
        if subprocess.run(install, cwd=ROOT).returncode:
            sys.exit("cargo could not build helm-drift.")
        return pack(Path(prefix, "bin/helm-drift"), Path(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Packs the sources, from which `build_wheel` can build."""
    name = f"{distribution()}.tar.gz"
    with tarfile.open(Path(sdist_directory, name), "w:gz") as archive:
        for source in SOURCES:
            archive.add(ROOT / source, f"{distribution()}/{source}")
        entry = tarfile.TarInfo(f"{distribution()}/PKG-INFO")
        entry.size = len(metadata())
        archive.addfile(entry, io.BytesIO(metadata()))
    return name


if __name__ == "__main__":
    pack(*map(Path, sys.argv[1:]))
