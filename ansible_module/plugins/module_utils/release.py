"""The two states of the module `helm`."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path
from typing import Any

from .drift_program import HelmDrift, conclude
from .errors import TaskError, helm_failure
from .helm_flags import uninstall_flags, upgrade_flags
from .helm_program import Helm
from .status import row_from_report, status
from .task import Task


def deploy(task: Task) -> dict[str, Any]:
    """Installs, upgrades or repairs the release, as `helm-drift upgrade` sees fit."""
    options = task.options
    helm_drift, helm = HelmDrift(task), Helm(task)
    task.variables["HELM_BIN"] = helm.path
    flags = upgrade_flags(task, helm)
    if options["update_repo_cache"]:
        helm.run("repo", "update")
    chart = options["chart_ref"]
    if options["dependency_update"]:
        if os.path.isdir(chart) and not options["chart_repo_url"]:
            chart = helm.update_dependencies(chart)
        else:
            flags.append("--dependency-update")

    stdout_file = task.files.text("")
    flags += [f"--on-drift={options['on_drift']}", "--show-values", f"--helm-stdout={stdout_file}"]
    if options["force"]:
        flags.append("--always-upgrade")
    for name in ("keep-excused", "overwrite-excused", "restart", "crds"):
        if options["drift_" + name.replace("-", "_")]:
            flags.append(f"--{name}")
    # A dry run has a preview anyway.
    if task.diff_mode and not task.check_mode:
        flags.append("--show-preview")
    done, report = helm_drift.run("upgrade", options["release_name"], chart, *flags)

    release = report["releases"][0] if report["releases"] else {}
    # Ansible prints the result of a failed task, so the values are returned only on success.
    values = release.pop("values", None) or {}
    row = row_from_report(release)
    if task.check_mode and row and row["status"] != "deployed":
        row = None
    keys: dict[str, Any] = {
        "command": done.command,
        "stdout": Path(stdout_file).read_text(encoding="utf-8", errors="replace"),
        "stderr": done.stderr,
        "status": status(row, {}, task.check_mode),
    }
    if report.get("code") == "helm_failed":
        # Playbooks match on Helm's own error, so it takes the place of the binary's last line.
        error = report.get("helm_error") or report["msg"]
        keys["stderr"] = re.split(r"(?m)^(?:error|Error): ", done.stderr)[0] + error + "\n"
        message = helm_failure(report.get("helm_exit_code") or 1, keys["stdout"], keys["stderr"])
        raise TaskError(message, changed=report["changed"], drift=report, **keys)
    if not report["failed"] and (task.check_mode or not report["changed"]):
        keys.update(stdout="", stderr="")
    result = conclude(task, done, report, must_converge=not task.check_mode, **keys)
    return {**result, "status": status(row, values, task.check_mode)}


def remove(task: Task) -> dict[str, Any]:
    """Uninstalls the release, if it is there. Drift plays no part, so Helm does it alone."""
    helm = Helm(task)
    if task.options["update_repo_cache"]:
        helm.run("repo", "update")
    result: dict[str, Any] = {"changed": False, "command": helm.path, "stdout": "", "stderr": ""}
    row = helm.listing()
    if row and row["status"] not in ("uninstalled", "uninstalling"):
        arguments = helm.uninstall_arguments(uninstall_flags(task.options))
        result.update(changed=True, command=shlex.join([helm.path, *arguments]))
        if task.diff_mode:
            name = f"{row['namespace']}/{row['name']}"
            result["diff"] = {"prepared": f"-{name}: {row['chart']}, revision {row['revision']}\n"}
        if not task.check_mode:
            result.update(helm.run(*arguments).as_result())
            row = helm.listing() if task.options["purge"] is False else None
    values = helm.values() if row else {}
    return {**result, "status": status(row, values, task.check_mode), "drift": None}
