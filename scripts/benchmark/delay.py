"""A TCP relay on loopback that makes a server seem far away. TLS passes through untouched."""

import asyncio
import threading
from contextlib import suppress


class DelayRelay:
    """Adds `round_trip` seconds to every exchange and limits no bandwidth. It ends with us."""

    def __init__(self, target_port: int, round_trip: float) -> None:
        self._target_port = target_port
        self._round_trip = round_trip
        self._loop = asyncio.new_event_loop()
        server = self._loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0))
        self.port: int = server.sockets[0].getsockname()[1]
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    async def _serve(self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        # The kernel has answered the TCP handshake at once, which a distant host cannot.
        await asyncio.sleep(self._round_trip)
        try:
            server, to_server = await asyncio.open_connection("127.0.0.1", self._target_port)
        except OSError:
            to_client.close()
            return
        await asyncio.gather(self._carry(client, to_server), self._carry(server, to_client))

    async def _carry(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        """Reads on while earlier bytes wait, so that delays overlap as they do on a wire."""
        in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()
        delivery = asyncio.create_task(self._deliver(in_flight, sink))
        with suppress(OSError):
            while data := await source.read(1 << 18):
                in_flight.put_nowait((self._loop.time() + self._round_trip / 2, data))
        in_flight.put_nowait((0, b""))
        await delivery

    async def _deliver(
        self, in_flight: asyncio.Queue[tuple[float, bytes]], sink: asyncio.StreamWriter
    ) -> None:
        while True:
            due, data = await in_flight.get()
            await asyncio.sleep(due - self._loop.time())
            if not data or sink.is_closing():
                break
            sink.write(data)
        sink.close()
