"""Stand-ins for what lies around a client: a forward proxy, a dead address and a pod."""

import select
import shlex
import socket
import socketserver
import threading
from contextlib import suppress
from pathlib import Path
from typing import Unpack

import pytest

from support.process import BINARY, Result
from support.sandbox import Options, Sandbox

SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


def port_of(sandbox: Sandbox) -> int:
    """Returns the API server's port."""
    return int(sandbox.cluster.url.rpartition(":")[2])


def dead_address(sandbox: Sandbox) -> str:
    """Returns a HOST:PORT that refuses connections, and that no other program can take."""
    holder = sandbox.cleanup.enter_context(socket.socket())
    holder.bind(("127.0.0.1", 0))
    return f"127.0.0.1:{holder.getsockname()[1]}"


class Tunnel:
    """An HTTP proxy that records each CONNECT, and joins it to the API server whatever it names."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.targets: list[str] = []
        targets = self.targets

        class Handler(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                targets.append(self.rfile.readline().decode().split()[1])
                while self.rfile.readline().strip():
                    pass
                with socket.create_connection(("127.0.0.1", port_of(sandbox))) as upstream:
                    self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                    _join(self.connection, upstream)

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        sandbox.cleanup.callback(server.server_close)
        sandbox.cleanup.callback(server.shutdown)
        self.url = f"http://127.0.0.1:{server.server_address[1]}"


def _join(one: socket.socket, other: socket.socket) -> None:
    with suppress(ConnectionError):
        while True:
            for source in select.select([one, other], [], [])[0]:
                if not (data := source.recv(1 << 16)):
                    return
                (other if source is one else one).sendall(data)


def _unshare(sandbox: Sandbox, what: str) -> list[str]:
    command = ["unshare", "--map-root-user", what]
    if sandbox.run("sh", "-c", shlex.join([*command, "true"])).code:
        pytest.skip("needs Linux user namespaces")
    return command


def drift_offline(sandbox: Sandbox, *arguments: str, **options: Unpack[Options]) -> Result:
    """Runs the binary without a network, so that no default address can reach anything."""
    return sandbox.run(*_unshare(sandbox, "--net"), BINARY, *arguments, **options)


def drift_in_pod(sandbox: Sandbox, *arguments: str | Path, **variables: str) -> Result:
    """Runs the binary as `reader`'s pod, with a /var/run that no other process sees."""
    sandbox.write("account/token", sandbox.cluster.token("reader"))
    sandbox.write("account/namespace", sandbox.namespace)
    sandbox.write("account/ca.crt", sandbox.cluster.ca_file.read_bytes())
    script = (
        f"mount -n -t tmpfs pod /var/run && mkdir -p {SERVICE_ACCOUNT} && "
        f'cp account/* {SERVICE_ACCOUNT} && exec "$@"'
    )
    env = {
        "KUBECONFIG": None,
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(port_of(sandbox)),
        **variables,
    }
    command = [*_unshare(sandbox, "--mount"), "sh", "-c", script, "sh"]
    return sandbox.run(*command, BINARY, *arguments, env=env)
