"""A proxy on loopback that records requests to the API server and makes them fail."""

import enum
import socket
import ssl
import threading
import urllib.parse
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.cluster import Cluster, Response, encode

# They describe one connection, so each side of the proxy has its own.
HOP_HEADERS = {"Connection", "Content-Length", "Host", "Keep-Alive", "Transfer-Encoding"}
WITHOUT_BODY = {204, 304}


@dataclass(frozen=True)
class Request:
    """A request as the client sent it. Header names are in `Title-Case`."""

    method: str
    target: str
    headers: Mapping[str, str]
    body: bytes

    @property
    def path(self) -> str:
        """The target without its query."""
        return self.target.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        """The decoded query parameters."""
        return dict(urllib.parse.parse_qsl(self.target.partition("?")[2]))


class Cut(enum.Enum):
    """Closes the connection without an answer, before or after the server gets the request."""

    BEFORE = enum.auto()
    AFTER = enum.auto()


# Runs on the request's own thread, so it may wait or edit the cluster. None passes the request on.
Hook = Callable[[Request], Response | Cut | None]


def refusal(status: int, reason: str, message: str = "", **headers: str) -> Response:
    """Returns an error as the API server words it: `refusal(429, "Timeout", retry_after="1")`."""
    body = {
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": status,
        "reason": reason,
        "message": message or reason,
    }
    return Response(status, body, {k.replace("_", "-"): v for k, v in headers.items()})


def end_to_end(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Returns the headers that a proxy passes on."""
    return {name.title(): value for name, value in headers if name.title() not in HOP_HEADERS}


class FaultProxy:
    """Listens until it is closed. It signs in as `user`, as clients send no token over HTTP.

    With `tls` it serves HTTPS with the API server's certificate, and so sees their credentials.
    """

    def __init__(
        self, cluster: Cluster, hook: Hook | None = None, user: str = "admin", *, tls: bool = False
    ) -> None:
        self.cluster = cluster
        self.hook = hook
        self.user = user
        self.tls = tls
        self.requests: list[Request] = []
        self._hook_errors: list[Exception] = []
        self._closed = threading.Event()
        self._server = _Server(self)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def show_certificate(self, certificate: Path, key: Path) -> None:
        """With `tls`: new connections get this one in place of the API server's."""
        # A new context, or clients would resume their sessions and see no certificate at all.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self._server.tls = context

    def delay(self, seconds: float) -> None:
        """For hooks: sleeps, but no longer than the proxy lives."""
        self._closed.wait(seconds)

    def forward(self, request: Request) -> Response:
        """For hooks that alter an answer: returns the server's own, uncompressed."""
        headers = {**request.headers, "Accept-Encoding": "identity"}
        return self.cluster.request(
            request.method, request.target, request.body, user=self.user, headers=headers
        )

    def close(self) -> None:
        """Stops listening. Raises what a hook raised, which its thread could show nobody."""
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
        if self._hook_errors:
            raise self._hook_errors[0]

    def _decide(self, request: Request) -> Response | Cut | None:
        self.requests.append(request)
        if self._closed.is_set():
            return Cut.BEFORE
        try:
            outcome = self.hook(request) if self.hook else None
        except Exception as error:
            self._hook_errors.append(error)
            return Cut.BEFORE
        return Cut.BEFORE if self._closed.is_set() else outcome


class _Server(ThreadingHTTPServer):
    # The default of 5 would make a client with many requests in flight wait for retransmissions.
    request_queue_size = 256

    def __init__(self, proxy: FaultProxy) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.proxy = proxy
        self.tls = proxy.cluster.server_tls() if proxy.tls else None

    def get_request(self) -> tuple[socket.socket, object]:
        client, address = super().get_request()
        if self.tls:
            # The handshake is left to the connection's own thread, where it holds up no other.
            client = self.tls.wrap_socket(client, server_side=True, do_handshake_on_connect=False)
        return client, address


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # Either side may go away at any time: that is what these tests are about.
        with suppress(OSError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _serve(self) -> None:
        request = Request(self.command, self.path, end_to_end(self.headers.items()), self._body())
        match self.server.proxy._decide(request):
            case None:
                self._relay(request)
            case Response() as response:
                self._answer(response)
            case Cut() as cut:
                if cut is Cut.AFTER:
                    self.server.proxy.forward(request)
                self.close_connection = True

    do_DELETE = do_GET = do_PATCH = do_POST = do_PUT = _serve

    def _body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body

    def _begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _answer(self, response: Response) -> None:
        body = encode(response.body)
        headers = {"Content-Type": "application/json"} | end_to_end(response.headers.items())
        self._begin(response.status, headers | {"Content-Length": str(len(body))})
        self.wfile.write(body)

    def _relay(self, request: Request) -> None:
        """Streams the answer, since that to one of Helm's watches does not end."""
        proxy = self.server.proxy
        headers = {"Authorization": f"Bearer {proxy.cluster.token(proxy.user)}", **request.headers}
        with proxy.cluster.borrow_connection() as upstream:
            upstream.request(request.method, request.target, request.body or None, headers)
            answer = upstream.getresponse()
            if answer.status in WITHOUT_BODY:
                # Even the last chunk would be one.
                self._begin(answer.status, end_to_end(answer.getheaders()))
                answer.close()
                return
            chunked = {"Transfer-Encoding": "chunked"}
            self._begin(answer.status, end_to_end(answer.getheaders()) | chunked)
            while chunk := answer.read1():
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            answer.close()
            self.wfile.write(b"0\r\n\r\n")
