"""How many messages the broker sends ahead of our acks. Holding that many acks would stall the readings.

No packet states the number, and it is 1 on some brokers. So a second subscriber, with no session, takes the same
readings and acknowledges none: whatever it is sent, the window holds. It leaves as soon as it is sent no more.
"""

import re
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread

from reknitd.errors import Failure
from reknitd.logs import log
from reknitd.mqtt.acks import MOST_HELD
from reknitd.mqtt.link import Link
from reknitd.mqtt.packets import DISCONNECT
from reknitd.mqtt.probe import visitor
from reknitd.settings import Settings

LEAD = 100  # when the intake has had this many messages more than the second subscriber, that one is sent no more
SHARING = re.compile(r"\$share/[^/]+/|\$queue/")  # a member of the group would take readings from the others


class Window:
    def __init__(self) -> None:
        self._link: Link | None = None
        self.forget()

    @property
    def size(self) -> int:
        """At least this many."""
        return max(1, len(self._seen))

    def forget(self) -> None:
        """Call when the intake's connection has ended: the broker may come back with other limits."""
        self._close()
        self._seen: set[bytes] = set()
        self._opened: SimpleQueue[Link] | None = None
        self._base = 0

    def measure(self, settings: Settings, count: int) -> None:
        """Never waits. `count` is the number of messages that the intake has had at QoS 1."""
        if not count:
            return
        if self._opened is None:
            self._opened = SimpleQueue()
            Thread(target=connect, args=(settings, self._opened), name="window", daemon=True).start()
        elif not self._opened.empty():
            self._link, self._base = self._opened.get(), count
            self._link.unpacker.on_message = self._on_message
            self._link.subscribe(
                [name[it.end() :] if (it := SHARING.match(name)) else name for name in settings.topics]
            )
        if self._link:
            with suppress(Failure):
                self._link.exchange(0)
                if self._link.subscribing:
                    self._base = count
                if self.size < MOST_HELD and count - self._base < self.size + LEAD:
                    return
            log.debug("measured the broker's window", at_least=self.size)
            self._close()

    def _on_message(self, topic: bytes, payload: bytes | None, ack: bytes, flags: int) -> None:
        if ack:
            self._seen.add(ack)

    def _close(self) -> None:
        if self._link:
            with suppress(Failure):
                self._link.send(DISCONNECT)
            self._link.close()
        self._link = None


def connect(settings: Settings, opened: SimpleQueue[Link]) -> None:
    try:
        opened.put(Link.open(settings.source, visitor(), largest=0))
    except Failure as failure:
        log.warning("cannot measure the broker's window, so each batch of readings is synced", cause=str(failure))
