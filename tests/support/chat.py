"""Webhooks on loopback that refuse what the real chat services refuse."""

import json
import secrets
from collections.abc import Callable
from typing import Any

from support.cluster import Response
from support.loopback import serve_with_headers
from support.sandbox import Sandbox


def _require(is_met: object, reason: str) -> None:
    if not is_met:
        raise ValueError(reason)


def _slack(post: Any) -> str:
    """https://docs.slack.dev/messaging/sending-messages-using-incoming-webhooks"""
    _require(post.get("text"), "no_text")
    _require(len(post["text"]) <= 4000, "msg_too_long")
    return str(post["text"])


def _mattermost(post: Any) -> str:
    _require(0 < len(post.get("text", "")) <= 16383, "invalid text")
    return str(post["text"])


def _teams(post: Any) -> str:
    _require(len(json.dumps(post).encode("utf-16")) <= 28_000, "the message is too large")
    _require(post.get("type") == "message" and post.get("attachments"), "no attachments")
    (attachment,) = post["attachments"]
    _require(attachment["contentType"] == "application/vnd.microsoft.card.adaptive", "no card")
    _require(attachment["content"]["type"] == "AdaptiveCard", "no card")
    return json.dumps(attachment["content"]["body"])


def _discord(post: Any) -> str:
    _require(0 < len(post.get("content", "")) <= 2000, "content must be 1 to 2000 in length")
    return str(post["content"])


def _google_chat(post: Any) -> str:
    for key in sorted(post):
        _require(key == "text", f"unknown name {key}")
    _require(len(post["text"]) <= 4096, "the text is too long")
    return str(post["text"])


# By `--notify-format`. Each returns the text that a post displays.
SERVICES: dict[str, Callable[[Any], str]] = {
    "json": _mattermost,
    "slack": _slack,
    "teams": _teams,
    "discord": _discord,
    "google-chat": _google_chat,
}


class Chat:
    """One channel of a service."""

    def __init__(self, sandbox: Sandbox, service: str) -> None:
        self.text = ""
        self.posts: list[Any] = []
        self.refusals: list[str] = []
        self.secret = secrets.token_hex(8)
        self._display = SERVICES[service]
        self.url = f"http://{serve_with_headers(sandbox, self._answer)}/{self.secret}"

    def _answer(self, path: str, body: bytes, headers: Any) -> Response:
        try:
            _require(headers["User-Agent"], "no User-Agent")
            _require(headers["Content-Type"] == "application/json", "no JSON")
            self.text += self._display(post := json.loads(body))
        except ValueError as error:
            self.refusals.append(str(error))
            return Response(400, f"{error} at {path}")
        self.posts.append(post)
        return Response(200)
