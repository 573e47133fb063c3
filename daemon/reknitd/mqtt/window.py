"""How many messages the broker sends ahead of our acks. Holding that many acks would stall the readings.

No packet states the number, and it is 1 on some brokers. So a second subscriber takes the same readings and
acknowledges none: whatever it is sent, the window holds. It leaves as soon as it is sent no more.
"""

import re
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread

from reknitd.errors import Failure
from reknitd.logs import log
from reknitd.mqtt.acks import MOST_HELD
from reknitd.mqtt.link import Link, Role
from reknitd.mqtt.probe import leave
from reknitd.settings import Settings

LEAD = 100  # when the intake has had this many messages more than the second subscriber, that one is sent no more
SESSION_SECONDS = 60  # outlasts a kill and a restart, so that it can still leave in good order
SHARING = re.compile(r"^(\$share/[^/]+|\$queue)/")  # as a member of the group it would take readings from the others


class Window:
    def __init__(self, client_id: str) -> None:
        self._client_id = client_id + "win"
        self._link: Link | None = None
        self.forget()

    @property
    def size(self) -> int:
        """At least this many."""
        return max(1, len(self._seen))

    def forget(self) -> None:
        """Call when the intake's connection has ended: the broker may come back with other limits."""
        self._leave()
        self._seen: set[bytes] = set()
        self._opened: SimpleQueue[Link] | None = None
        self._base = 0

    def measure(self, settings: Settings, modern: bool, count: int) -> None:
        """Never waits. `count` is the number of messages that the intake has had at QoS 1."""
        if not count:
            return
        if self._opened is None:
            self._opened = SimpleQueue()
            role = Role(self._client_id, modern, SESSION_SECONDS)  # on 3.1.1 a session would never expire
            Thread(target=connect, args=(settings, role, self._seen, self._opened), name="window", daemon=True).start()
        elif not self._opened.empty():
            self._link, self._base = self._opened.get(), count
        if self._link:
            with suppress(Failure):
                self._link.exchange(0)
                if self._link.subscribing:
                    self._base = count
                    return
                if self.size < MOST_HELD and count - self._base < self.size + LEAD:
                    return
            log.debug("measured the broker's window", at_least=self.size)
            self._leave()

    def _leave(self) -> None:
        if self._link:
            Thread(target=leave, args=(self._link,), name="window", daemon=True).start()
        self._link = None


def connect(settings: Settings, role: Role, seen: set[bytes], opened: SimpleQueue[Link]) -> None:
    def collect(topic: bytes, payload: bytes | None, ack: bytes, flags: int) -> None:
        if ack:
            seen.add(ack)

    try:
        link = Link.open(settings.source, role, collect, largest=0, modern=role.persistent)
    except Failure as failure:
        log.warning("cannot measure the broker's window, so each batch of readings is synced", cause=str(failure))
        return
    link.subscribe([SHARING.sub("", name) for name in settings.topics])
    opened.put(link)
