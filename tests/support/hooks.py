"""Hooks for the fault proxy that make something happen at an exact point of a run."""

import dataclasses
import threading
import urllib.parse
from collections.abc import Callable

from support.cluster import Response
from support.proxy import Cut, FaultProxy, Hook, Request, refusal

type Matcher = Callable[[Request], bool]


class Before:
    """Runs `action` once, ahead of the first matching request. Other matches wait for it."""

    def __init__(self, matches: Matcher, action: Callable[[], object]) -> None:
        self.has_run = False
        self._matches = matches
        self._action = action
        self._lock = threading.Lock()

    def __call__(self, request: Request) -> None:
        if self._matches(request):
            with self._lock:
                if not self.has_run:
                    self.has_run = True
                    self._action()


def failing(matches: Matcher, fault: Response | Cut) -> Hook:
    """Returns a hook that fails every matching request."""
    return lambda request: fault if matches(request) else None


def failing_once_each(fault: Response | Cut) -> Hook:
    """Returns a hook that fails the first try of every request."""
    tried: set[tuple[str, str]] = set()

    def hook(request: Request) -> Response | Cut | None:
        is_first = (request.method, request.target) not in tried
        tried.add((request.method, request.target))
        return fault if is_first else None

    return hook


def about(collection: str) -> Matcher:
    """Matches the requests for a collection, such as `configmaps`, and for its members."""
    return lambda request: collection in request.path.split("/")


def paging(proxy: FaultProxy, collection: str, expire: Callable[[], bool]) -> None:
    """Has the server list a collection two at a time. Continue tokens expire while `expire()`."""

    def hook(request: Request) -> Response | None:
        if not request.path.endswith(f"/{collection}") or request.method != "GET":
            return None
        if "continue" in request.query and expire():
            return refusal(410, "Expired", "The provided continue parameter is too old")
        query = urllib.parse.urlencode(request.query | {"limit": "2"})
        return proxy.forward(dataclasses.replace(request, target=f"{request.path}?{query}"))

    proxy.hook = hook
