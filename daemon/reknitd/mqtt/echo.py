"""Listening for our own results, where a broker acknowledges what it denies: on MQTT 3.1.1, and at QoS 0.

A result is done when it has come back. If others come back and it does not, it was denied. If nothing at all comes
back, we may only be forbidden to read; so publishing goes on, and the newest results are kept in case.
"""

import time
from collections import OrderedDict

from reknitd.mqtt.outbox import Queued

WAIT_SECONDS = 3.0  # from the ack; a broker delivers within milliseconds
KEPT = 10_000  # while nothing comes back


class Echo:
    def __init__(self) -> None:
        self.hears = False  # something has come back on this connection
        self.doubt = False  # nothing has, and something should have
        self._flying: dict[bytes, Queued] = {}  # by payload, which has the sensor and the time
        self._acked: OrderedDict[bytes, tuple[Queued, float]] = OrderedDict()

    @property
    def awaited(self) -> bool:
        return bool(self._acked) and not self.doubt

    def expect(self, entry: Queued) -> None:
        if (payload := entry[2].payload) not in self._acked:
            self._flying.setdefault(payload, entry)

    def keeps(self, entry: Queued) -> bool:
        """Call on its ack. False if it has come back already, or is not expected to."""
        if self._flying.get(payload := entry[2].payload) is not entry:
            return False
        self._acked[payload] = self._flying.pop(payload), time.monotonic()
        return True

    def hear(self, payload: bytes) -> Queued | None:
        """The result that this completes."""
        self.hears = True
        if self._flying.pop(payload, None) is None and payload in self._acked:
            return self._acked.pop(payload)[0]
        return None

    def overdue(self, now: float) -> bool:
        return bool(self._acked) and now - next(iter(self._acked.values()))[1] > WAIT_SECONDS

    def take_overdue(self, now: float) -> list[Queued]:
        entries = []
        while self.overdue(now):
            entries.append(self._acked.popitem(last=False)[1][0])
        return entries

    def take_excess(self) -> list[Queued]:
        return [self._acked.popitem(last=False)[1][0] for _ in range(len(self._acked) - KEPT)]

    def take_all(self) -> list[Queued]:
        entries = [entry for entry, _ in self._acked.values()]
        self._acked.clear()
        return entries

    def disconnect(self) -> list[Queued]:
        """What must go again. In doubt that is nothing, or each new connection would repeat all that is kept."""
        self._flying.clear()
        self.hears = False
        return [] if self.doubt else self.take_all()
