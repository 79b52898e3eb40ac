"""Runs real playbooks against the collection, built and installed outside the checkout."""

import base64
import functools
import json
import re
import shlex
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from support.process import BINARY, ROOT, Result, run, tools
from support.sandbox import Sandbox

SOURCE = ROOT / "ansible_module"

type Task = dict[str, Any]


@functools.cache
def _installation() -> tempfile.TemporaryDirectory[str]:
    """The folder is removed when the process ends."""
    folder = tempfile.TemporaryDirectory(prefix="helm-drift-collection-")
    galaxy: list[str | Path] = [tools("ansible") / "ansible-galaxy", "collection"]
    env = {"HOME": folder.name, "LANG": "C.UTF-8", "PATH": "/usr/bin:/bin"}
    run([*galaxy, "build", SOURCE, "--output-path", folder.name], env=env).expect(0)
    (archive,) = Path(folder.name).glob("*.tar.gz")
    run([*galaxy, "install", "--offline", archive, "-p", folder.name], env=env).expect(0)
    return folder


def ansible_variables() -> dict[str, str]:
    """Returns what makes Ansible find the installed collection, and no other."""
    return {
        "ANSIBLE_COLLECTIONS_PATH": _installation().name,
        "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false",
        "ANSIBLE_LOCALHOST_WARNING": "false",
        "ANSIBLE_INVENTORY_UNPARSED_WARNING": "false",
    }


def shell(command: str) -> Task:
    """Returns a task that runs a command, and costs no start of Python."""
    return {"ansible.builtin.raw": command}


def failing(task: Task) -> Task:
    """Marks a task that must fail."""
    return task | {"ignore_errors": True}


def checking(task: Task) -> Task:
    """Puts a task in check mode and diff mode."""
    return task | {"check_mode": True, "diff": True}


@dataclass(frozen=True)
class Play:
    """A finished playbook."""

    results: list[Any]  # One for each task but those of `shell`.
    output: str


class Ansible:
    """Ansible in a sandbox, with tasks that default to the release `app` of the chart `app`."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self._release = {"release_name": "app", "release_namespace": sandbox.namespace}

    def helm(self, **options: Any) -> Task:
        """Returns a task of the module `helm`."""
        return {"helm_drift.core.helm": self._release | {"chart_ref": "charts/app"} | options}

    def drift(self, **options: Any) -> Task:
        """Returns a task of the module `drift`. An option that is None is left out."""
        given = {k: v for k, v in (self._release | options).items() if v is not None}
        return {"helm_drift.core.drift": given}

    def run(
        self, program: str, *arguments: str | Path, env: Mapping[str, str] | None = None
    ) -> Result:
        """Runs one of Ansible's programs, whatever its exit code."""
        # Their defaults begin with a `~` that Ansible takes for the real home, whatever HOME says.
        variables = ansible_variables() | {
            "ANSIBLE_REMOTE_TMP": self.sandbox.env["TMPDIR"],
            "ANSIBLE_ASYNC_DIR": str(self.sandbox.home / "jobs"),
        }
        command = tools("ansible") / program
        return self.sandbox.run(command, *arguments, env={**variables, **(env or {})})

    def play(
        self,
        *tasks: Task,
        flags: tuple[str, ...] = (),
        env: Mapping[str, str] | None = None,
        **keywords: Any,
    ) -> Play:
        """Runs tasks on localhost. Exactly those marked by `failing` must fail."""
        names = {f"r{i}": t for i, t in enumerate(tasks) if "ansible.builtin.raw" not in t}
        steps = [task | {"register": f"r{i}"} for i, task in enumerate(tasks)]
        # Encoded, so that a search of the output finds only what the tasks themselves printed.
        dump = "results={{ [" + ", ".join(names) + "] | to_json | b64encode }}"
        steps.append({"ansible.builtin.debug": {"msg": dump}})
        play = {"hosts": "localhost", "gather_facts": False, "tasks": steps, **keywords}
        playbook = self.sandbox.write("playbook.yml", yaml.safe_dump([play]).encode())
        done = self.run("ansible-playbook", *flags, playbook, env=env).expect(0)

        (encoded,) = re.findall(r'"results=([\w+/=]+)"', done.stdout)
        results = json.loads(base64.b64decode(encoded))
        for task, result in zip(names.values(), results, strict=True):
            assert result["failed"] == ("ignore_errors" in task), f"{task} gave {result}"
        return Play(results, done.stdout + done.stderr)


class Spy:
    """Records the arguments of each run of `helm` and `helm-drift` in a sandbox."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._log = sandbox.write("spy.log", "")
        helm = sandbox.tools / f"helm{sandbox.helm_major}.d/helm"
        for name, program in (("helm", helm), ("helm-drift", BINARY)):
            (sandbox.folder / "bin" / name).unlink()
            script = f"""#!/bin/sh
                echo "{name} $*" >>{shlex.quote(str(self._log))}
                exec {shlex.quote(str(program))} "$@"
            """
            sandbox.write(f"bin/{name}", script).chmod(0o755)

    @property
    def calls(self) -> list[list[str]]:
        """Each command so far, as words."""
        return [line.split() for line in self._log.read_text().splitlines()]

    @property
    def helm_changes(self) -> list[list[str]]:
        """The runs of Helm that were meant to change a release."""
        return [
            call
            for call in self.calls
            if call[0] == "helm"
            and call[1] in ("upgrade", "uninstall")
            and not any(word.startswith("--dry-run") for word in call)
        ]
