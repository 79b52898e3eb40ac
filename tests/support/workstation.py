"""A user's machine with Helm and the basic programs, but neither helm-drift nor cargo."""

import shutil
from pathlib import Path

from support.process import BINARY, LAZY_GO_COLLECTOR, Result, run, tools

BASICS = ["cp", "dirname", "git", "grep", "ln", "mkdir", "mv", "rm", "sed", "sh", "uname"]
FOR_DOWNLOADS = ["chmod", "gzip", "sha256sum", "shasum", "tar"]


class Workstation:
    """Its PATH is the folder `bin`, and its HOME has a space in its name."""

    def __init__(self, folder: Path, helm_major: int) -> None:
        self.helm_major = helm_major
        self.home = folder / "my home"
        self.bin = folder / "programs"
        self.plugins = self.home / "data/plugins"
        self.home.mkdir()
        self.bin.mkdir()
        for name in BASICS + FOR_DOWNLOADS:
            self.add_program(name)
        (self.bin / "helm").symlink_to(tools("helm") / f"helm{helm_major}.d/helm")
        self.env = {
            "PATH": str(self.bin),
            "HOME": str(self.home),
            "HELM_DATA_HOME": str(self.plugins.parent),
            **LAZY_GO_COLLECTOR,
        }

    def add_program(self, name: str) -> None:
        """Puts one of this machine's programs on PATH."""
        (self.bin / name).symlink_to(shutil.which(name) or name)

    def add_binary(self) -> Path:
        """Puts the binary under test on PATH."""
        (self.bin / "helm-drift").symlink_to(BINARY)
        return self.bin / "helm-drift"

    def helm(self, *arguments: str | Path) -> Result:
        """Runs Helm, whatever its exit code."""
        return run([self.bin / "helm", *arguments], cwd=self.home, env=self.env, timeout=120)

    def install(self, source: str | Path) -> Result:
        """Runs `helm plugin install` as the manual says, whatever its exit code."""
        unsigned = ["--verify=false"] if self.helm_major == 4 and not Path(source).is_dir() else []
        return self.helm("plugin", "install", source, *unsigned)

    def installed(self) -> list[str]:
        """Returns the names in Helm's folder of plugins."""
        return sorted(path.name for path in self.plugins.iterdir())

    def plugin_version(self) -> str:
        """Returns what `helm drift --version` prints."""
        return self.helm("drift", "--version").expect(0).stdout.strip()

    def complete(self, line: str) -> list[str]:
        """Returns what TAB offers after `helm LINE`, with `FILES` for the shell's file names."""
        *lines, directive = self.helm("__complete", *line.split(" ")).expect(0).stdout.splitlines()
        no_files = int(directive.removeprefix(":")) & 4
        return [line.partition("\t")[0] for line in lines] + ([] if no_files else ["FILES"])


def write_script(path: Path, body: str) -> Path:
    """Writes an executable shell script."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path
