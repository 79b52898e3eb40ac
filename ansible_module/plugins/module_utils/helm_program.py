"""Runs Helm itself, for what is no matter of drift: repositories, dependencies and uninstalls."""

from __future__ import annotations

import json
import os
import re
import shutil
from typing import Any

from .errors import TaskError, helm_failure
from .task import Finished, Task

# Helm 3 lists only some without these, and Helm 4 has no `--all`.
_EVERY_STATUS = (
    "--deployed",
    "--failed",
    "--pending",
    "--superseded",
    "--uninstalled",
    "--uninstalling",
)


class Helm:
    """The `helm` program, aimed at the task's release."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._name: str = task.options["release_name"]
        self._namespace = f"--namespace={task.options['release_namespace']}"
        path = task.options["binary_path"] or task.find_program("helm")
        if not path or not shutil.which(path):
            missing = f"{path} is not a program" if path else "helm is not on PATH"
            raise TaskError(
                f"{missing} on the managed host. Install Helm 3.13 or later, or set binary_path."
            )
        self.path: str = path

    def run(self, *arguments: str) -> Finished:
        """Runs a command that must succeed."""
        done = self._task.run(self.path, *arguments)
        if done.code != 0:
            raise TaskError(helm_failure(done.code, done.stdout, done.stderr), **done.as_result())
        return done

    def major_version(self) -> int:
        """Costs a run of Helm, so ask only when an option depends on it."""
        done = self.run("version", "--short")
        match = re.search(r"\bv?(\d+)\.\d+", done.stdout)
        if not match:
            raise TaskError(f"{self.path} does not tell a Helm version.", **done.as_result())
        return int(match[1])

    def listing(self) -> dict[str, Any] | None:
        """Returns the row of `helm list` for the newest revision, if there is one."""
        only_ours = f"--filter=^{re.escape(self._name)}$"
        done = self.run("list", self._namespace, only_ours, *_EVERY_STATUS, "--output=json")
        rows: list[dict[str, Any]] = json.loads(done.stdout)
        return rows[0] if rows else None

    def values(self) -> dict[str, Any]:
        """Returns the user's values of the newest revision."""
        done = self.run("get", "values", self._name, self._namespace, "--output=json")
        return json.loads(done.stdout) or {}

    def uninstall_arguments(self, flags: list[str]) -> list[str]:
        """Returns the arguments that remove the release."""
        return ["uninstall", self._name, self._namespace, *flags]

    def update_dependencies(self, chart: str) -> str:
        """Updates a chart's folder, or in check mode a copy, and returns the one it updated."""
        folder = _copy_in_place(chart, self._task.files.folder) if self._task.check_mode else chart
        self.run("dependency", "update", folder)
        locks = ("Chart.lock", "requirements.lock")
        if not any(os.path.exists(os.path.join(folder, lock)) for lock in locks):
            self._task.warn(f"dependency_update does nothing: {chart} has no dependencies.")
        return folder


def _copy_in_place(chart: str, scratch: str) -> str:
    """Copies a chart among links to all that surrounds it, so that `file://../x` still resolves."""
    original, mirror = os.sep, os.path.join(scratch, "root")
    try:
        for step in os.path.abspath(chart).split(os.sep)[1:]:
            os.mkdir(mirror)
            for name in os.listdir(original) if os.access(original, os.R_OK) else []:
                if name != step:
                    os.symlink(os.path.join(original, name), os.path.join(mirror, name))
            original, mirror = os.path.join(original, step), os.path.join(mirror, step)
        shutil.copytree(original, mirror, ignore=shutil.ignore_patterns(".git"))
    except OSError as error:
        raise TaskError(f"Cannot copy {chart} to update its dependencies: {error}") from None
    return mirror
