"""The real Helm behind a script that notes each call, with the temporary files of that moment."""

import textwrap

from support.sandbox import Sandbox


class HelmSpy:
    """Is the Helm of the sandbox's later runs of the binary, through `HELM_BIN`."""

    def __init__(
        self, sandbox: Sandbox, *, before_upgrade: str = "", after_upgrade: str = ""
    ) -> None:
        """`before_upgrade` and `after_upgrade` are Bash to run around an upgrade that is real."""
        self._calls = sandbox.write("spy/calls", "")
        self._files = sandbox.write("spy/files", "")
        script = sandbox.write(
            "spy/helm",
            textwrap.dedent(f"""\
                #!/usr/bin/env bash
                echo "$*" >>"{self._calls}"
                ls -lAR "$TMPDIR" | grep '^[-d]r' >>"{self._files}"
                [[ " $* " == *" upgrade "* && $* != *--dry-run* ]] || exec helm "$@"
                {before_upgrade}
                helm "$@" || exit
                {after_upgrade}
            """),
        )
        script.chmod(0o755)
        sandbox.env["HELM_BIN"] = str(script)

    @property
    def calls(self) -> list[str]:
        """The arguments of each call."""
        return self._calls.read_text().splitlines()

    @property
    def temporary_modes(self) -> set[str]:
        """The permissions, as `ls` prints them, of all that Helm found in TMPDIR."""
        return {line[:10] for line in self._files.read_text().splitlines()}
