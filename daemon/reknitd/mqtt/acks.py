"""Acknowledgements, which wait so that many messages share one sync of the journal.

A sync writes a whole page of the disk for a reading of some tens of bytes, and that is what wears out a card.
"""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from reknitd.mqtt.messages import Message
from reknitd.store.spool import DiskError, Spool

HOLD_SECONDS = 15.0  # well short of when a broker may tire of waiting, and send the message again
MOST_HELD = 128  # if we are killed, these take room in the broker's queue, which is 1,000 in a stock Mosquitto
REMEMBERED = 2048  # of the newest messages: those held, and a burst that came on top


class Acks:
    def __init__(self, journal: Spool[list[Message]], saved_time: Callable[[], float | None]) -> None:
        self.owed: list[bytes] = []
        self.count = 0  # ever owed
        self._journal, self._saved_time = journal, saved_time
        self._synced: int | None = None  # the last row; unknown at first, since a kill may have left rows unsynced
        self._since: float | None = None  # when the oldest row or ack began to wait
        self._snapshot = saved_time()
        self._recent: deque[int] = deque(maxlen=REMEMBERED)
        position = max(0, journal.last - MOST_HELD)
        with suppress(DiskError):  # the worst outcome is a repeat
            while position < journal.last:
                position, messages = journal.after(position)
                self._remember(messages or [])

    def owe(self, ack: bytes) -> None:
        self.owed.append(ack)
        self.count += 1

    def append(self, messages: list[Message]) -> None:
        self._journal.append(messages, len(messages))
        self._since = self._since or time.monotonic()
        self._remember(messages)

    def journalled(self, number: int, topic: str, payload: bytes) -> bool:
        """Whether a message that the broker delivers again, for want of its ack, has been answered already."""
        return hash((number, topic, payload)) in self._recent

    def due(self, window: int) -> bool:
        """`window` is how many messages the broker is known to send without an ack.

        A snapshot ends the wait too: the next one trims the journal, and a restart could not then know a repeat.
        """
        now = time.monotonic()
        if self.owed:
            self._since = self._since or now
        if self._since is None:
            return False
        full = len(self.owed) >= min(window, MOST_HELD)
        return full or now - self._since > HOLD_SECONDS or self._snapshot != self._saved_time()

    def sync(self) -> None:
        """Raises `DiskError`."""
        if self._synced != self._journal.last:
            self._journal.sync()
        self._synced, self._since, self._snapshot = self._journal.last, None, self._saved_time()

    def take(self) -> bytes:
        """The packets to send, after a `sync`."""
        packets = b"".join(self.owed)
        self.owed.clear()
        return packets

    def _remember(self, messages: list[Message]) -> None:
        self._recent.extend([hash((it.number, it.topic, it.payload)) for it in messages[-REMEMBERED:] if it.number])
