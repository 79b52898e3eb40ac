"""The project as its users receive it: a git repository, and the files of a release."""

import fcntl
import functools
import os
import shutil
import threading
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support.process import BINARY, ROOT, Result, run

VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
RELEASE_URL = "https://example.com/releases"
# What installing and packaging read, short of compiling.
SOURCES = [
    ".gitignore",
    "Cargo.lock",
    "Cargo.toml",
    "LICENSE",
    "completion.yaml",
    "helm-plugin/helm-drift-helm",
    "helm-plugin/install",
    "plugin.complete",
    "plugin.yaml",
    "pyproject.toml",
    "scripts/notices.py",
    "scripts/package",
    "scripts/wheel_backend.py",
    "src/lib.rs",
]


def git(repository: Path, *arguments: str) -> str:
    """Runs git without the user's settings."""
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return run(["git", *identity, *arguments], cwd=repository, env=env).expect(0).stdout


def make_checkout(folder: Path) -> Path:
    """Commits a copy of the working tree's sources to a new repository."""
    for name in SOURCES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    git(folder, "init", "--quiet")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--message", "Start")
    return folder


def package(*arguments: str | Path, root: Path = ROOT, binary: Path = BINARY) -> Result:
    """Runs scripts/package on a ready binary, whatever its exit code."""
    env = {**os.environ, "HELM_DRIFT_BIN": str(binary), "RELEASE_URL": RELEASE_URL}
    return run([root / "scripts/package", *arguments], env=env)


def release_folder(factory: pytest.TempPathFactory) -> Path:
    """Returns the output of scripts/package, which runs once for all xdist workers."""
    shared = factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    with (shared / "release.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (shared / "release").exists():
            package("--into", shared / "release").expect(0)
    return shared / "release"


def plugin_archive(folder: Path) -> Path:
    """Returns the one plugin archive in a folder."""
    [archive] = folder.glob(f"helm-drift-{VERSION}-*.tar.gz")
    return archive


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def served(file: Path) -> Iterator[str]:
    """Yields a loopback URL of a file or a folder."""
    handler = functools.partial(_QuietHandler, directory=str(file.parent))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{file.name}"
        finally:
            server.shutdown()
