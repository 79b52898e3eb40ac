"""The controller's part of the module `helm`."""

from __future__ import annotations

from ..plugin_utils.kubeconfig_action import KubeconfigAction


class ActionModule(KubeconfigAction):
    """Ansible finds an action by its file's name and this class name."""
