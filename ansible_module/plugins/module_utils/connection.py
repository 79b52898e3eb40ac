"""Turns the connection options into the variables that Helm and helm-drift both read."""

from __future__ import annotations

import os
from typing import Any

from .errors import TaskError
from .private_files import PrivateFiles

_VARIABLES = {
    "context": "HELM_KUBECONTEXT",
    "host": "HELM_KUBEAPISERVER",
    "api_key": "HELM_KUBETOKEN",
    "ca_cert": "HELM_KUBECAFILE",
}


def connection_variables(options: dict[str, Any], files: PrivateFiles) -> dict[str, str]:
    """Returns only what the options set, so that the task's own environment supplies the rest."""
    variables = {name: options[option] for option, name in _VARIABLES.items() if options[option]}
    if options["validate_certs"] is False:
        variables["HELM_KUBEINSECURE_SKIP_TLS_VERIFY"] = "true"
    if options["kubeconfig"] not in (None, ""):
        variables["KUBECONFIG"] = _kubeconfig_path(options["kubeconfig"], files)
    return variables


def expand(path: str) -> str:
    """Expands `~` and variables, as Ansible does for an option of type `path`."""
    return os.path.expanduser(os.path.expandvars(path))


def _kubeconfig_path(kubeconfig: Any, files: PrivateFiles) -> str:
    if isinstance(kubeconfig, dict) and kubeconfig:
        return files.yaml(kubeconfig)
    # Text with line breaks is content, which the message below must not quote.
    if not isinstance(kubeconfig, str) or "\n" in kubeconfig:
        raise TaskError(
            "kubeconfig must be a path, or a dictionary that is not empty. "
            "Pass the text of a kubeconfig through the filter from_yaml."
        )
    paths = [expand(path) for path in kubeconfig.split(os.pathsep)]
    for path in paths:
        # Helm passes over a missing file, and may end up in another cluster.
        if not os.path.isfile(path):
            raise TaskError(f"The kubeconfig {path} is not a file on the managed host.")
    return os.pathsep.join(paths)
