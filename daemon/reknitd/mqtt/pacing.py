"""The pace of the two streams: when to journal what has come, and how fast to publish."""

import time
from collections import deque
from collections.abc import Callable, Sized
from statistics import median

SMALLEST_WINDOW = 10  # brokers send at least this many messages ahead of our acks: RabbitMQ 10, Mosquitto 20
QUIET_SECONDS = 0.01
LONGEST_HOLD = 0.05
BURST = 500  # messages at once: half of what a stock Mosquitto queues for a subscriber
LEAST_RATE = 4000.0  # messages a second: a third of what paho's client takes on one core
HEADROOM = 1.5  # over the rate at which results are made, so that a queue shrinks
RECENT_SECONDS, AVERAGE_SECONDS = 5, 60.0  # that rate's median follows a steady site, and its mean one with long steps


class Pacer:
    """A commit costs as much as dozens of messages, so a stream that never pauses is gathered into batches.

    The hold is a quarter of the time since the stream last paused: a burst goes through almost at once. A broker that
    falls silent at the same count each time is waiting for our acks, and then that count is committed without a hold.
    """

    def __init__(self) -> None:
        self._committed = self._paused = 0.0
        self._window = 0

    def committed(self) -> None:
        self._committed = time.monotonic()

    def gather(self, pending: Sized, listen: Callable[[float], bool]) -> None:
        now = time.monotonic()
        if now - self._committed > QUIET_SECONDS:
            self._paused = now
        deadline = now + min(LONGEST_HOLD, (now - self._paused) / 4)
        nap = 0.0005
        while len(pending) != self._window and (left := deadline - time.monotonic()) > nap / 8:
            if not listen(min(left, QUIET_SECONDS)):
                if left > QUIET_SECONDS:
                    self._paused = time.monotonic()
                    self._window = len(pending) if len(pending) >= SMALLEST_WINDOW else 0
                return
            if len(pending) != self._window:
                time.sleep(min(nap, left))
                nap *= 8


class Throttle:
    """Spreads a burst of results, which would overflow the broker's queue for a subscriber that keeps up on average.

    The broker acknowledges what it drops, so nothing tells us how a subscriber fares. The rate is one that an ordinary
    subscriber takes, and rises only as far as is needed to keep up with a site that makes more results than that.
    """

    def __init__(self, produced: Callable[[], int]) -> None:
        self._produced = produced
        self._count, self._counted = produced(), time.monotonic()
        self._recent = deque([0.0] * RECENT_SECONDS, RECENT_SECONDS)
        self._average = 0.0
        self._rate, self._credit, self._credited = LEAST_RATE, float(BURST), self._counted

    def allowance(self, now: float) -> int:
        """How many messages may go now."""
        if (span := now - self._counted) >= 1:
            count = self._produced()
            self._recent.append((count - self._count) / span)
            self._average += (self._recent[-1] - self._average) * min(1, span / AVERAGE_SECONDS)
            self._rate = max(LEAST_RATE, HEADROOM * max(self._average, median(self._recent)))
            self._count, self._counted = count, now
        self._credit = min(BURST, self._credit + (now - self._credited) * self._rate)
        self._credited = now
        return int(self._credit)

    def spend(self, messages: int) -> None:
        self._credit -= messages
