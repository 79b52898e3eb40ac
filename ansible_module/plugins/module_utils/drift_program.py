"""Runs helm-drift, which makes every decision, and turns its report into a task's result."""

from __future__ import annotations

import json
import re
import shutil
from typing import TYPE_CHECKING, Any

from .connection import expand
from .diff import diff_text, object_name, printable
from .drift_flags import check_or_fix_arguments
from .errors import TaskError

if TYPE_CHECKING:
    from .task import Finished, Task

LEAST_VERSION = (0, 4, 0)
_HOW_TO_INSTALL = (
    "On the managed host, run `pip install` on the wheel of a helm-drift release, or "
    "`cargo install --locked --path .` in a checkout of helm-drift. "
    "drift_binary_path names a binary that is elsewhere."
)
_IN_SYNC, _DRIFT = 0, 2
_NO_CLUSTER = ("configuration", "unauthorized", "unreachable")
_MOST_REASONS = 10


class HelmDrift:
    """The `helm-drift` program, with the task's namespace and rules."""

    def __init__(self, task: Task) -> None:
        self._task = task
        path = task.options["drift_binary_path"] or task.find_program("helm-drift")
        if not path or not shutil.which(path):
            missing = f"{path} is not a program" if path else "helm-drift is not installed"
            raise TaskError(f"{missing} on the managed host. {_HOW_TO_INSTALL}")
        self._path: str = path

    def run(self, command: str, *arguments: str) -> tuple[Finished, dict[str, Any]]:
        """Runs `check`, `fix` or `upgrade`, and returns its report whatever that says."""
        namespace = self._task.options["release_namespace"]
        flags = [f"--namespace={namespace}"] if namespace else []
        flags += ["--output=json", *self._rule_flags()]
        if command != "check":
            # An older one would revert what the journal accepts.
            self._require_version()
            flags += self._repair_flags()
        done = self._task.run(self._path, command, *arguments, *flags)
        report = _parse_report(done.stdout)
        # A check spends a second run for the version only where that may explain a failure.
        if command == "check" and (report is None or report["failed"]):
            self._require_version()
        if report is None:
            message = f"helm-drift exited with {done.code} and no report. {done.stderr}".strip()
            raise TaskError(message, **done.as_result())
        for warning in report["warnings"]:
            self._task.warn(printable(warning))
        return done, report

    def _rule_flags(self) -> list[str]:
        options = self._task.options
        rules = options["drift_rules"] or []
        flags = []
        for source in rules if isinstance(rules, list) else [rules]:
            if not isinstance(source, (str, dict)):
                raise TaskError("drift_rules takes a path, a dictionary, or a list of them.")
            path = expand(source) if isinstance(source, str) else self._task.files.yaml(source)
            flags.append(f"--rules={path}")
        flags += [f"--ignore={rule}" for rule in options["drift_ignore"] or []]
        for name in ("added", "changed"):
            if value := options[f"drift_{name}"]:
                flags.append(f"--{name}={value}")
        return flags

    def _repair_flags(self) -> list[str]:
        options = self._task.options
        wanted = {
            "--dry-run": self._task.check_mode,
            "--recreate": options["drift_recreate"],
            "--prune-secrets": options["drift_prune_secrets"],
            "--no-history": options["drift_history"] is False,
            "--no-backup": options["drift_backup"] is False,
            f"--backup-dir={options['drift_backup_dir']}": options["drift_backup_dir"],
        }
        return [flag for flag, is_wanted in wanted.items() if is_wanted]

    def _require_version(self) -> None:
        output = self._task.run(self._path, "--version").stdout
        match = re.match(r"helm-drift (\d+)\.(\d+)\.(\d+)", output)
        version = tuple(map(int, match.groups())) if match else ()
        if version < LEAST_VERSION:
            found = "helm-drift " + ".".join(map(str, version)) if version else "another program"
            least = ".".join(map(str, LEAST_VERSION))
            raise TaskError(
                f"{self._path} is {found}, and this collection needs helm-drift {least} or later. "
                + _HOW_TO_INSTALL
            )


def check_or_fix(task: Task) -> dict[str, Any]:
    """Does the work of the module `drift`."""
    command, *arguments = check_or_fix_arguments(task.options)
    done, report = HelmDrift(task).run(command, *arguments)
    must_converge = command == "fix" and not task.check_mode
    return conclude(task, done, report, must_converge=must_converge, command=done.command)


def conclude(
    task: Task, done: Finished, report: dict[str, Any], *, must_converge: bool, **keys: Any
) -> dict[str, Any]:
    """Returns the task's result, or fails it on an error or on drift that had to go."""
    result = {"changed": report["changed"], "msg": report["msg"], "drift": report, **keys}
    if task.diff_mode and (text := diff_text(report)):
        result["diff"] = {"prepared": text}
    # The exit code decides, and not `in_sync`: `fix --only` succeeds with other drift left.
    tolerated = (_IN_SYNC,) if must_converge else (_IN_SYNC, _DRIFT)
    if report.get("code") in _NO_CLUSTER:
        # Playbooks match on Helm's words for this.
        result["stderr"] = f"Error: Kubernetes cluster unreachable: {report['msg']}\n"
        raise TaskError(result["stderr"].strip(), **result)
    if done.code not in tolerated:
        details = _shortened(_obstacles(report) + _drift_in_unknown_releases(report))
        raise TaskError("\n".join([report["msg"], *details]), **result)
    for obstacle in _shortened(_obstacles(report)):
        task.warn(obstacle)
    if done.code == _DRIFT and not report["changed"]:
        task.warn(f"Outside check mode this task would fail: {report['msg']}")
    return result


def _parse_report(text: str) -> dict[str, Any] | None:
    try:
        report = json.loads(text)
    except ValueError:
        return None
    if not isinstance(report, dict) or "schema_version" not in report:
        return None
    return report


def _obstacles(report: dict[str, Any]) -> list[str]:
    """Says which objects could not be read or repaired, and why."""
    return [
        printable(f"{object_name(item)}: {item['reason']}")
        for release in report["releases"]
        for item in release.get("objects", [])
        if item.get("reason")
        and (item["state"] == "unknown" or item.get("action") in ("blocked", "failed"))
    ]


def _drift_in_unknown_releases(report: dict[str, Any]) -> list[str]:
    """Names the drift that was left alone there, since Ansible shows no diff for a failed task."""
    return [
        printable(f"{object_name(item)}: {item['state']}")
        for release in report["releases"]
        if release["state"] == "unknown" and release.get("action") in (None, "none")
        for item in release.get("objects", [])
        if item["state"] not in ("excused", "unknown") and not item.get("action")
    ]


def _shortened(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_REASONS
    if more <= 0:
        return lines
    return [*lines[:_MOST_REASONS], f"and {more} more, in the result's `drift`"]
