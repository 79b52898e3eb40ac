"""Turns the options of the module `drift` into the arguments of `check` or `fix`."""

from __future__ import annotations

from typing import Any

from .errors import TaskError


def check_or_fix_arguments(options: dict[str, Any]) -> list[str]:
    """Returns the command and its own arguments."""
    fixing = options["state"] == "fixed"
    wanted = {
        "--extra": options["drift_extra"] or (options["drift_prune"] and not fixing),
        "--crds": options["drift_crds"],
        "--allow-failed": options["drift_allow_failed"],
        "--prune": options["drift_prune"] and fixing,
        "--restart": options["drift_restart"] and fixing,
        f"--timeout={options['timeout']}": options["timeout"],
    }
    flags = [flag for flag, is_wanted in wanted.items() if is_wanted]
    flags += _only_flags(options["drift_only"], fixing)
    return ["fix" if fixing else "check", *_releases(options, fixing), *flags]


def _releases(options: dict[str, Any], fixing: bool) -> list[str]:
    """Ansible's own checks would not do: they take `all_namespaces: false` for being set."""
    names = [options["release_name"]] if options["release_name"] else []
    if options["all_namespaces"]:
        if options["release_namespace"]:
            raise TaskError(
                "all_namespaces cannot be used with release_namespace. "
                "If module_defaults sets that, give the task `release_namespace: null`."
            )
        return [*names, "--all-namespaces"]
    if not options["release_namespace"]:
        raise TaskError("release_namespace is required, unless all_namespaces is true.")
    # A forgotten name must not repair a whole namespace.
    if fixing and not names:
        raise TaskError("state: fixed needs release_name, unless all_namespaces is true.")
    return names


def _only_flags(addresses: list[str] | None, fixing: bool) -> list[str]:
    if addresses is None:
        return []
    if not fixing:
        raise TaskError("drift_only needs state: fixed.")
    # A computed list that came out empty must not revert everything.
    if not addresses or not all(addresses):
        raise TaskError(
            "drift_only must not be empty or hold an empty address. "
            "Leave it out to revert all drift."
        )
    return [f"--only={address}" for address in addresses]
