"""A relay in front of a real broker, which makes it as strict as others are."""

import select
import socket
import threading
from contextlib import suppress

from reknitd.mqtt.packets import PUBACK, PUBLISH, read_varint


class Relay:
    """Hangs up on a PUBLISH for which `refuses(topic, payload)` is true, and passes topics through `alters`."""

    def __init__(self, broker, refuses=lambda topic, payload: False, alters=lambda topic: topic):
        self.refuses, self.alters = refuses, alters
        self.hang_ups = self.acks = 0
        self._port = broker.port
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._server.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._port)) as broker:
            for end in (client, broker):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            unread = b""
            while True:
                source = select.select([client, broker], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                if source is broker:
                    client.sendall(data)
                else:
                    unread = self._forward(unread + data, broker)

    def _forward(self, data, broker):
        """Gives what is left after the whole packets."""
        with suppress(IndexError):
            while True:
                length, body = read_varint(data, 1)
                if len(data) < body + length:
                    break
                packet, data = data[: body + length], data[body + length :]
                self.acks += packet[0] >> 4 == PUBACK
                if packet[0] >> 4 == PUBLISH:
                    end = body + 2 + int.from_bytes(packet[body : body + 2])
                    topic = packet[body + 2 : end].decode()
                    if self.refuses(topic, packet[end:]):
                        self.hang_ups += 1
                        raise ConnectionAbortedError
                    packet = packet[: body + 2] + self.alters(topic).encode() + packet[end:]
                broker.sendall(packet)
        return data
