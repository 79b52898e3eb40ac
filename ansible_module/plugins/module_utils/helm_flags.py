"""Turns the options of the module `helm` into Helm's flags."""

from __future__ import annotations

from typing import Any

from .connection import expand
from .errors import TaskError
from .helm_program import Helm
from .set_values import set_flags
from .task import Task

_SWITCHES = {
    "wait": "--wait",
    "cleanup_on_fail": "--cleanup-on-fail",
    "disable_hook": "--no-hooks",
    "create_namespace": "--create-namespace",
    "skip_crds": "--skip-crds",
    "plain_http": "--plain-http",
    "skip_schema_validation": "--skip-schema-validation",
    "insecure_skip_tls_verify": "--insecure-skip-tls-verify",
}
_WITH_VALUE = {
    "chart_repo_url": "--repo",
    "chart_version": "--version",
    "timeout": "--timeout",
    "history_max": "--history-max",
    "post_renderer": "--post-renderer",
}
_REUSE = {"reuse_values": "--reuse-values", "reset_then_reuse_values": "--reset-then-reuse-values"}
_HELM_4_ONLY = ("server_side", "force_conflicts")


def upgrade_flags(task: Task, helm: Helm) -> list[str]:
    """Returns the flags for `helm upgrade --install`."""
    options = task.options
    if options["replace"] and options["cleanup_on_fail"]:
        raise TaskError("cleanup_on_fail cannot be used with replace.")
    if options["force_conflicts"] and options["server_side"] == "false":
        raise TaskError('force_conflicts cannot be used with server_side: "false".')

    flags = [flag for option, flag in _SWITCHES.items() if options[option]]
    flags += [
        f"{flag}={options[option]}"
        for option, flag in _WITH_VALUE.items()
        if options[option] not in (None, "")
    ]
    if options["wait"] and options["wait_for_jobs"]:
        flags.append("--wait-for-jobs")
    if options["wait"] and options["wait_timeout"]:
        flags.append(f"--timeout={options['wait_timeout']}")
    if options["take_ownership"] and not options["replace"]:
        flags.append("--take-ownership")
    return flags + _versioned_flags(options, helm) + _reuse_flags(task) + _value_flags(task)


def uninstall_flags(options: dict[str, Any]) -> list[str]:
    """Returns the flags for `helm uninstall`."""
    if options["replace"]:
        raise TaskError("replace cannot be used with state: absent.")
    flags = [_SWITCHES[option] for option in ("wait", "disable_hook") if options[option]]
    if options["purge"] is False:
        flags.append("--keep-history")
    if options["wait_timeout"]:
        flags.append(f"--timeout={options['wait_timeout']}")
    return flags


def _versioned_flags(options: dict[str, Any], helm: Helm) -> list[str]:
    """Returns the flags that Helm 3 and 4 spell differently."""
    if not any(options[option] for option in ("atomic", "force", *_HELM_4_ONLY)):
        return []
    is_helm_3 = helm.major_version() < 4
    for option in _HELM_4_ONLY:
        if is_helm_3 and options[option]:
            raise TaskError(f"{option} needs Helm 4, and {helm.path} is Helm 3.")

    flags = []
    if options["atomic"]:
        flags.append("--atomic" if is_helm_3 else "--rollback-on-failure")
    if options["server_side"]:
        flags.append(f"--server-side={options['server_side']}")
    if options["force_conflicts"]:
        flags.append("--force-conflicts")
    # A first install has nothing to replace, and must keep Helm's own way of applying.
    if options["force"] and (row := helm.listing()) and row["status"] != "uninstalled":
        flags += ["--force"] if is_helm_3 else ["--server-side=false", "--force-replace"]
    return flags


def _reuse_flags(task: Task) -> list[str]:
    options = task.options
    # `helm install --replace` starts from the chart's own values.
    if options["replace"]:
        return ["--reset-values"]
    wanted = [option for option in _REUSE if options[option]]
    if not options["reset_values"]:
        return [_REUSE[option] for option in wanted]
    for option in wanted:
        task.warn(f"{option} does nothing unless reset_values is false.")
    return ["--reset-values"]


def _value_flags(task: Task) -> list[str]:
    options = task.options
    paths = [expand(path) for path in options["values_files"] or []]
    if options["release_values"]:
        paths.append(task.files.yaml(options["release_values"]))
    flags = [f"--values={_csv_field(path)}" for path in paths]
    return flags + set_flags(options["set_values"] or [], task.files)


def _csv_field(path: str) -> str:
    """Helm reads `--values` as a line of CSV."""
    return '"' + path.replace('"', '""') + '"' if "," in path or '"' in path else path
