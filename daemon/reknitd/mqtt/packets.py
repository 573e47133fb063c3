"""The two packets that carry the load, PUBLISH and PUBACK (sections 3.3 and 3.4 of MQTT 5.0 and 3.1.1).

paho builds a message, a lock and a table of properties for each, which costs several times all the rest of a reading's
journey, and one odd property can block a session for ever. Every other packet is paho's.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

PUBLISH, PUBACK, PINGRESP = 3, 4, 13
PING, DISCONNECT = b"\xc0\x00", b"\xe0\x00"
ACKS = (b"", b"\x40\x02", b"\x50\x02")  # by QoS: none, PUBACK, PUBREC
FIRST_BYTES = (b"\x30", b"\x31", b"\x32", b"\x33")  # of a PUBLISH, by twice its QoS plus RETAIN
FAILURE, TOO_LARGE = 0x80, 0x95  # reason codes
HEAD_BYTES = 1 << 17  # holds the longest topic, with room for properties
RETAIN, DUP = 1, 8  # flags of a PUBLISH: it was stored for new subscribers; it may have been delivered before

OnMessage = Callable[[bytes, bytes | None, bytes, int], None]
"""Topic; payload, or None if it was too large; the packet that acknowledges it, if any; and its RETAIN and DUP."""


def ignore(*_: object) -> None:
    pass


@lru_cache(1024)
def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def read_varint(data: bytes, place: int) -> tuple[int, int]:
    """The number, and the place after it."""
    number = 0
    for shift in (0, 7, 14, 21):
        byte = data[place]
        place += 1
        number |= (byte & 127) << shift
        if byte < 128:
            return number, place
    raise ValueError("a length of more than four bytes")


def publish_packet(topic: str, payload: bytes, number: int, retain: bool, modern: bool) -> bytes:
    """At QoS 1 under the packet identifier `number`, or at QoS 0 if that is 0."""
    name, identifier = topic.encode(), number.to_bytes(2) if number else b""
    length = 2 + len(name) + len(identifier) + modern + len(payload)
    first, properties = FIRST_BYTES[len(identifier) + retain], b"\x00" if modern else b""
    return b"".join((first, varint(length), len(name).to_bytes(2), name, identifier, properties, payload))


@dataclass
class Unpacker:
    """Cuts a stream of bytes into packets. A payload over `largest` is passed over without being held."""

    modern: bool
    on_other: Callable[[bytes], None]
    on_message: OnMessage = ignore
    on_ack: Callable[[int, int], None] = ignore  # the packet identifier and the reason code
    largest: int = 1 << 28
    _partial: bytes = field(default=b"", init=False)
    _skip: int = field(default=0, init=False)

    def feed(self, received: bytes) -> None:
        """Raises ValueError or IndexError for what is not MQTT."""
        data = self._partial + received
        place, size = self._skip, len(data)
        while place < size:
            try:
                length, body = read_varint(data, place + 1)
            except IndexError:
                break
            first, end = data[place], body + length
            kind = first >> 4
            if end > size and (kind != PUBLISH or size - body <= self.largest + HEAD_BYTES):
                break
            if kind == PUBLISH:
                self._read_message(data, first, body, end)
            elif kind == PUBACK:
                self.on_ack(data[body] << 8 | data[body + 1], data[body + 2] if length > 2 else 0)
            else:
                self.on_other(data[place:end])
            place = end
        self._partial, self._skip = data[place:], max(0, place - size)

    def _read_message(self, data: bytes, first: int, body: int, end: int) -> None:
        place = body + 2 + (data[body] << 8 | data[body + 1])
        topic, ack = data[body + 2 : place], ACKS[first >> 1 & 3]
        if ack:
            ack += data[place : place + 2]
            place += 2
        if self.modern:
            properties, place = read_varint(data, place)
            place += properties
        if place > end:
            raise ValueError("a topic or a property is longer than its packet")
        whole = end - place <= self.largest and end <= len(data)
        self.on_message(topic, data[place:end] if whole else None, ack, first & (RETAIN | DUP))
