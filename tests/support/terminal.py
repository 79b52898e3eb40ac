"""Runs the binary with a terminal as its stdout."""

import os
import pty
import subprocess
import termios
from contextlib import suppress

from support.process import BINARY
from support.sandbox import Sandbox


def on_terminal(sandbox: Sandbox, *arguments: str, columns: int = 100, **variables: str) -> str:
    """Returns all that the terminal was sent."""
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (24, columns))
    with subprocess.Popen(
        [BINARY, *arguments],
        cwd=sandbox.folder,
        env={**sandbox.env, "TERM": "xterm", **variables},
        stdin=subprocess.DEVNULL,
        stdout=device,
        stderr=subprocess.DEVNULL,
    ):
        os.close(device)
        shown = b""
        # Linux ends a terminal's output with an error.
        with suppress(OSError):
            while chunk := os.read(screen, 1 << 16):
                shown += chunk
    os.close(screen)
    return shown.decode().replace("\r\n", "\n")
