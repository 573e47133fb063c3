"""The publisher's place in the outbox. A row is delivered when each of its messages is settled."""

import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import count, repeat

from reknitd.logs import log
from reknitd.mqtt.messages import Outgoing
from reknitd.store.spool import DiskError, Spool

Queued = tuple[int, int, Outgoing]  # with its row, and its place there

MARK_SECONDS = 0.1  # at most this much is sent again after a crash


class Outbox:
    def __init__(self, spool: Spool[list[Outgoing]]) -> None:
        self.queue: deque[Queued] = deque()
        self.settled = 0  # messages, since the start
        self.delivered = self._position = min(spool.marks.get("delivered", 0), spool.last)
        self._spool = spool
        self._open_rows: dict[int, int] = {}  # how many of its messages are not yet settled
        self._marked = 0.0

    @property
    def waiting(self) -> bool:
        return bool(self.queue) or self._position < self._spool.last

    @property
    def unmarked(self) -> bool:
        return self.delivered != self._spool.marks.get("delivered", 0)

    def load(self) -> bool:
        """Queue the next row. False if there is none."""
        while not self.queue and self._position < self._spool.last:
            try:
                row, messages = self._spool.after(self._position)
            except DiskError as error:
                log.error("cannot read the outbox", cause=str(error))
                break
            self._position = row
            if messages:
                self._open_rows[row] = len(messages)
                self.queue.extend(zip(repeat(row), count(), messages))
            elif not self._open_rows:
                self.delivered = row
        return bool(self.queue)

    def put_back(self, entries: Iterable[Queued]) -> None:
        """They go again, in their first order."""
        if entries := list(entries):
            self.queue = deque(sorted([*entries, *self.queue], key=lambda entry: entry[:2]))

    def replace(self, entry: Queued, parts: list[Outgoing]) -> None:
        row, place, _ = entry
        self._open_rows[row] += len(parts) - 1
        self.settled -= len(parts) - 1
        self.queue.extendleft((row, place, part) for part in reversed(parts))

    def settle(self, entry: Queued) -> None:
        row = entry[0]
        self.settled += 1
        self._open_rows[row] -= 1
        if not self._open_rows[row]:
            del self._open_rows[row]
            self.delivered = next(iter(self._open_rows), self._position + 1) - 1

    def mark(self, at_once: bool = False) -> None:
        if self.unmarked and (at_once or time.monotonic() - self._marked > MARK_SECONDS):
            self._marked = time.monotonic()
            with suppress(DiskError):  # the worst outcome is a repeat
                self._spool.mark("delivered", self.delivered)
