"""Looking at a broker beside a running daemon: under an id of its own, with no session and no will."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from reknit.stream.records import Delivery
from reknitd.mqtt.link import Link, LinkError, Rejected, Role
from reknitd.mqtt.messages import Message, wall_clock
from reknitd.mqtt.options import BrokerOptions
from reknitd.mqtt.packets import RETAIN, OnMessage, ignore
from reknitd.settings import Settings


def visitor(credential: str = "password") -> Role:
    return Role("reknitprobe" + secrets.token_hex(5), credential=credential)


@contextmanager
def visit(
    options: BrokerOptions,
    filters: tuple[str, ...],
    credential: str = "password",
    on_message: OnMessage = ignore,
    largest: int = 0,
) -> Iterator[Link]:
    link = Link.open(options, visitor(credential), on_message, largest)
    try:
        if filters:
            link.subscribe(filters)
            link.wait(lambda: not link.subscribing)
        if link.denied:
            raise Rejected(f"the broker at {link.address} {link.denial}")
        yield link
    finally:
        leave(link)


def leave(link: Link) -> None:
    """Unsubscribe first: RabbitMQ never acknowledges a sensor's message that was on its way to a session that ends."""
    with suppress(LinkError):
        link.subscribe((), stale=[name for name in link.granted if name not in link.denied])
        link.ping()
        link.wait(lambda: not link.pings)
    link.close(goodbye=True)


def listen(settings: Settings, seconds: float) -> Iterator[Message]:
    messages: list[Message] = []
    acks, largest = bytearray(), settings.decoding.max_payload_bytes

    def collect(topic: bytes, payload: bytes | None, ack: bytes, flags: int) -> None:
        payload = bytes(largest + 1) if payload is None else payload  # which the decoder refuses for its size
        delivery = Delivery.RETAINED if flags & RETAIN else Delivery.LIVE
        messages.append(Message(topic.decode(errors="replace"), payload, wall_clock(), delivery))
        acks.extend(ack)

    settings.require_source()
    with visit(settings.source, settings.topics, on_message=collect, largest=largest) as link:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            link.exchange(0 if messages else min(left, 0.5))
            link.send(bytes(acks))
            yield from messages
            messages.clear()
            acks.clear()
