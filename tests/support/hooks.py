"""Hooks for the fault proxy that make something happen at an exact point of a run."""

import threading
from collections.abc import Callable

from support.cluster import Response
from support.proxy import Cut, Hook, Request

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
