"""The ways in which a task fails."""

from __future__ import annotations

from typing import Any


class TaskError(Exception):
    """Fails the task with this message and these keys in its result."""

    def __init__(self, message: str, **result: Any) -> None:
        super().__init__(message)
        self.result = result


def helm_failure(code: int, stdout: str, stderr: str) -> str:
    """Begins as the message of kubernetes.core does, since playbooks match on that."""
    return (
        f"Failure when executing Helm command. Exited {code}.\nstdout: {stdout}\nstderr: {stderr}"
    )
