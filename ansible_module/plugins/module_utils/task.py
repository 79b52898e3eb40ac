"""One run of a module: its options, its private files, the programs it starts and how it ends."""

from __future__ import annotations

import os
import shlex
import shutil
import site
import sys
import tempfile
from typing import Any, Callable, NamedTuple

from ansible.module_utils import basic

from .connection import connection_variables
from .errors import TaskError
from .private_files import PrivateFiles

_KUBECONFIG_NAMES = ("kubeconfig", "kubeconfig_path")
_HIDDEN = "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"


class Finished(NamedTuple):
    """What a program left behind."""

    command: str
    code: int
    stdout: str
    stderr: str

    def as_result(self) -> dict[str, str]:
        """The keys that it gives to a task's result."""
        return {"command": self.command, "stdout": self.stdout, "stderr": self.stderr}


class Task:
    """What both modules work with."""

    def __init__(self, module: basic.AnsibleModule, files: PrivateFiles) -> None:
        self._module = module
        self.files = files
        self.options: dict[str, Any] = dict(module.params)
        if self.options["kubeconfig"] == _HIDDEN:
            self.options["kubeconfig"] = module.kubeconfig_content
        self.check_mode: bool = module.check_mode
        self.diff_mode: bool = module._diff
        self.variables = connection_variables(self.options, files)
        for name in ("release_name", "release_namespace", "chart_ref"):
            _require_word(name, self.options.get(name))

    def warn(self, message: str) -> None:
        """Shows a warning in the play's output."""
        self._module.warn(message)

    def find_program(self, name: str) -> str | None:
        """Looks on PATH, and then where pip puts the programs of the Python that runs this."""
        folders = [os.path.dirname(sys.executable), os.path.join(site.getuserbase(), "bin")]
        on_path: str | None = self._module.get_bin_path(name)
        return on_path or shutil.which(name, path=os.pathsep.join(folders))

    def run(self, *command: str) -> Finished:
        """Runs a program, without a shell, whatever its exit code."""
        try:
            code, stdout, stderr = self._module.run_command(
                list(command),
                environ_update=self.variables,
                expand_user_and_vars=False,
                handle_exceptions=False,
                errors="replace",
            )
        except OSError as error:
            raise TaskError(f"Cannot run {command[0]}: {error.strerror}.") from None
        return Finished(shlex.join(command), code, stdout, stderr)


def run_module(definition: dict[str, Any], work: Callable[[Task], dict[str, Any]]) -> None:
    """Validates the options, does the work and ends the module with its result."""
    module = _new_module(definition)
    try:
        with tempfile.TemporaryDirectory(dir=module.tmpdir) as folder:
            result = work(Task(module, PrivateFiles(folder)))
    except TaskError as error:
        module.fail_json(**{**error.result, "msg": str(error)})
    else:
        module.exit_json(**result)


def _new_module(definition: dict[str, Any]) -> basic.AnsibleModule:
    # Defined here, because ansible-lint swaps the base class for one that only validates.
    class Module(basic.AnsibleModule):
        """Takes a kubeconfig's content out of the parameters before they are logged.

        `no_log` would also blot out each of its words, such as a namespace, all over the result.
        """

        def _load_params(self) -> None:
            super()._load_params()
            for name in _KUBECONFIG_NAMES:
                value = self.params.get(name)
                if value and (not isinstance(value, str) or "\n" in value):
                    self.kubeconfig_content, self.params[name] = value, _HIDDEN

    return Module(supports_check_mode=True, **definition)


def _require_word(name: str, value: str | None) -> None:
    """An empty name would mean a default or everything, and one with a dash a flag."""
    if value is not None and (not value or value.startswith("-")):
        raise TaskError(f"{name} must not be empty or begin with a dash.")
