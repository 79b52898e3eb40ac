"""A running `watch` and what surrounds it: a line that can be cut, a webhook and kubeconfigs."""

import http.client
import json
import re
import secrets
import select
import signal
import socket
import socketserver
import threading
import urllib.parse
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from support import verdicts
from support.background import Background
from support.cluster import Response
from support.loopback import serve
from support.process import Result, run
from support.proxy import FaultProxy
from support.readers import samples
from support.sandbox import Sandbox, eventually

# The kernel picks the port, and the watch says which.
ANY_PORT = "127.0.0.1:0"
PATIENCE = 120


class Watch(Background):
    """The binary, which must print events as JSON. They are read one by one, in their order."""

    def __init__(
        self,
        sandbox: Sandbox,
        *arguments: str | Path,
        via: FaultProxy | None = None,
        stdout: int | None = None,
    ) -> None:
        super().__init__(sandbox, *arguments, via=via, stdout=stdout)
        self._read = 0

    @property
    def stdout(self) -> str:
        """What it has printed there so far."""
        return self._stdout.read_text()

    def wait_for[T](self, condition: Callable[[], T], what: str) -> T:
        """Like `eventually`, but gives up if the watch ends, and then shows its output."""

        def holds() -> T:
            has_ended = self.process.poll() is not None
            if not (value := condition()) and has_ended:
                raise AssertionError(f"it ended with {self.process.returncode} before {what}")
            return value

        try:
            return eventually(holds, what, PATIENCE)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.stdout}\n{self.stderr}") from None

    def wait_for_message(self, text: str) -> None:
        """Waits until stderr holds the text."""
        self.wait_for(lambda: text in self.stderr, repr(text))

    def next(self) -> Any:
        """Returns the next event, which must fit the schema."""
        lines = self.wait_for(lambda: self.stdout.split("\n")[self._read : -1], "an event")
        self._read += 1
        event = json.loads(lines[0])
        verdicts.schema("event").validate(event)
        return event

    def expect(self, *wanted: str) -> Any:
        """Returns the next event, of which `gist` must be this. So no other has come before it."""
        event = self.next()
        assert gist(event) == wanted, f"expected {wanted}, got {gist(event)}: {event['msg']}"
        return event

    def expect_after_outage(self, *wanted: str) -> Any:
        """The same, but lets `unknown` come first, as it does if the outage lasts."""
        while (event := self.next())["event"] == "unknown":
            pass
        assert gist(event) == wanted, f"expected {wanted}, got {gist(event)}: {event['msg']}"
        return event

    def address(self, site: str = "metrics") -> str:
        """Returns the HOST:PORT of the `metrics`, the `report` or the `witness`."""
        pattern = re.compile(rf"the {site} \w+ at https?://([^/]+)/")
        match = self.wait_for(lambda: pattern.search(self.stderr), f"the {site}'s address")
        assert match
        return match[1]

    def get(self, path: str) -> Response:
        """Asks the server of `--listen`."""
        return fetch(self.address(), path)

    def metric(self, name: str, *labels: str) -> dict[tuple[str, ...], float]:
        """Returns the samples of `helm_drift_NAME`, by the values of these labels."""
        return metric(self.get("/metrics").body.decode(), name, *labels)

    def report(self) -> Any:
        """Returns the JSON of `--ui`, which must fit the schema."""
        report = fetch(self.address("report"), "/report.json").json
        verdicts.schema("report").validate(report)
        return report

    def stop(self) -> Result:
        """Sends SIGTERM. It must then exit with 0, and have printed no event that was not read."""
        self.process.send_signal(signal.SIGTERM)
        result = self.finish().expect(0)
        assert len(result.stdout.splitlines()) == self._read, str(result)
        return result


def start_watch(sandbox: Sandbox, *flags: str | Path, via: FaultProxy | None = None) -> Watch:
    """Returns a watch that has said `ready`."""
    watch = Watch(sandbox, "watch", "--output=json", *flags, via=via)
    watch.expect("ready")
    return watch


def gist(event: Any) -> tuple[str, ...]:
    """Returns an event's kind and its release's name, and for `drifted` each place, sorted."""
    if not (release := event["release"]):
        return (event["event"],)
    places = verdicts.drift({"releases": [release]}) if event["event"] == "drifted" else set()
    return (event["event"], release["name"] or "", *sorted(places))


def time_of(event: Any) -> datetime:
    """Returns when the watch saw it."""
    return datetime.fromisoformat(event["at"])


def metric(text: str, name: str, *labels: str) -> dict[tuple[str, ...], float]:
    """Returns the samples of `helm_drift_NAME` in a text, by the values of these labels."""
    return {
        tuple(found[label] for label in labels): value
        for each, found, value in samples(text)
        if each == f"helm_drift_{name}"
    }


def fetch(address: str, path: str, method: str = "GET", **headers: str) -> Response:
    """Sends one plain HTTP request to HOST:PORT."""
    with closing(http.client.HTTPConnection(address, timeout=PATIENCE)) as connection:
        connection.request(method, path, headers=headers)
        answer = connection.getresponse()
        named = {name.title(): value for name, value in answer.getheaders()}
        return Response(answer.status, answer.read(), named)


def context(
    sandbox: Sandbox,
    server: str | None = None,
    namespace: str | None = None,
    user: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Returns an entry for `kubeconfig`. By default it is the admin's, in the sandbox."""
    cluster = sandbox.cluster
    return {
        "cluster": {"server": server or cluster.url, "certificate-authority": str(cluster.ca_file)},
        "user": dict(user or {"token": cluster.token("admin")}),
        "namespace": namespace or sandbox.namespace,
    }


def kubeconfig(sandbox: Sandbox, contexts: Mapping[str, dict[str, Any]]) -> Path:
    """Writes a kubeconfig with these contexts, of which the first is the current one."""
    config: dict[str, Any] = {"current-context": next(iter(contexts)), "contexts": []}
    for name, entry in contexts.items():
        for part in ("cluster", "user"):
            config.setdefault(f"{part}s", []).append({"name": name, part: entry[part]})
        joined = {"cluster": name, "user": name, "namespace": entry["namespace"]}
        config["contexts"].append({"name": name, "context": joined})
    return sandbox.write(f"kubeconfigs/{secrets.token_hex(4)}", yaml.safe_dump(config))


def self_signed(sandbox: Sandbox) -> tuple[Path, Path]:
    """Returns the files of a new certificate for 127.0.0.1, and of its key."""
    name = sandbox.folder / secrets.token_hex(4)
    certificate, key = name.with_suffix(".crt"), name.with_suffix(".key")
    run(["openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key]).expect(0)
    config = sandbox.cluster.folder / "openssl.cnf"
    request = ["openssl", "req", "-new", "-x509", "-extensions", "server", "-subj", "/CN=another"]
    run([*request, "-config", config, "-key", key, "-out", certificate]).expect(0)
    return certificate, key


def account_token(sandbox: Sandbox, account: str) -> str:
    """Returns a new token of a service account in the sandbox's namespace."""
    path = f"/api/v1/namespaces/{sandbox.namespace}/serviceaccounts/{account}/token"
    return str(sandbox.api("POST", path, {"spec": {}})["status"]["token"])


def is_allowed(sandbox: Sandbox, account: str, verb: str, resource: str, **more: str) -> bool:
    """Whether a service account may do this, by default in its own namespace, the sandbox's."""
    action = {"verb": verb, "resource": resource, "namespace": sandbox.namespace, **more}
    user = f"system:serviceaccount:{sandbox.namespace}:{account}"
    review = {"spec": {"user": user, "resourceAttributes": action}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return bool(sandbox.api("POST", path, review)["status"]["allowed"])


class Line:
    """Passes bytes on to the API server or to a proxy, so TLS and HTTP/2 stay what they are."""

    def __init__(self, sandbox: Sandbox, to: FaultProxy | None = None) -> None:
        target = urllib.parse.urlsplit(to.url if to else sandbox.cluster.url)
        self._port = target.port or 0
        self._is_cut = self._is_silent = False
        self._clients: set[socket.socket] = set()
        self._lock = threading.Lock()
        server = _LineServer(("127.0.0.1", 0), lambda client, *_: self._carry(client))  # type: ignore[arg-type]
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        for step in (server.server_close, server.shutdown, self.cut):
            sandbox.cleanup.callback(step)
        self.url = f"{target.scheme}://127.0.0.1:{server.server_address[1]}"

    def drop(self) -> None:
        """Closes the open connections."""
        with self._lock:
            for client in self._clients:
                with suppress(OSError):
                    client.shutdown(socket.SHUT_RDWR)

    def cut(self) -> None:
        """Closes the open connections, and each new one."""
        self._is_cut = True
        self.drop()

    def silence(self) -> None:
        """Loses every byte and closes nothing, as a firewall does."""
        self._is_silent = True

    def mend(self) -> None:
        """Lets new connections through again."""
        self.drop()
        self._is_cut = self._is_silent = False

    def _carry(self, client: socket.socket) -> None:
        with self._lock:
            if self._is_cut:
                return
            self._clients.add(client)
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                if not self._is_silent:
                    (server if source is client else client).sendall(data)
        with self._lock:
            self._clients.discard(client)


class _LineServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256


class Webhook:
    """Takes posts, and answers them with `status`. Its URL has a `secret`, as Slack's has."""

    def __init__(self, sandbox: Sandbox, status: int = 200) -> None:
        self.status = status
        self.taken: list[Any] = []
        self.refused: list[Any] = []
        self.secret = secrets.token_hex(8)
        self.url = f"http://{serve(sandbox, self._answer)}/{self.secret}"

    @property
    def events(self) -> list[Any]:
        """Those of the posts that it has taken, with bundles unpacked."""
        return [event for post in self.taken for event in post.get("events", [post])]

    def _answer(self, path: str, body: bytes) -> Response:
        status = self.status if path == f"/{self.secret}" else 404
        (self.taken if status == 200 else self.refused).append(json.loads(body))
        return Response(status)
