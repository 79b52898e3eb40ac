"""Finds and decrypts a task's kubeconfig on the controller, before its module runs."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleError
from ansible.module_utils.common.yaml import yaml_load
from ansible.parsing.vault import is_encrypted_file
from ansible.plugins.action import ActionBase
from yaml import YAMLError


class KubeconfigAction(ActionBase):
    """On any connection but a local one the path is the managed host's, and is left alone."""

    _supports_check_mode = True
    _supports_async = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        arguments = dict(self._task.args)
        if self._connection.transport in ("local", "ansible.builtin.local"):
            for name in ("kubeconfig", "kubeconfig_path"):
                if arguments.get(name) and isinstance(arguments[name], str):
                    arguments[name] = self._resolve(arguments[name])

        in_background = self._task.async_val and not self._connection.has_native_async
        result.update(
            self._execute_module(
                module_args=arguments, task_vars=task_vars, wrap_async=in_background
            )
        )
        if not in_background:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return result

    def _resolve(self, name: str) -> str | dict[str, Any]:
        """Returns the full path of a plain kubeconfig, and the content of a vaulted one."""
        try:
            path: str = self._find_needle("files", name)
            with open(path, "rb") as file:
                if not is_encrypted_file(file):
                    return path
        except (AnsibleError, OSError):
            # The module judges: with `become` it may be able to read what the controller cannot.
            return name
        # Content and not a decrypted copy, which another user could not read and which a task in
        # the background would outlive.
        plain_path = self._loader.get_real_file(path, decrypt=True)
        try:
            with open(plain_path, "rb") as file:
                content = yaml_load(file)
        except YAMLError:
            # The parser's message would quote the decrypted text.
            content = None
        finally:
            self._loader.cleanup_tmp_file(plain_path)
        if not isinstance(content, dict):
            raise AnsibleActionFail(f"The vaulted file {path} does not hold a kubeconfig.")
        return content
