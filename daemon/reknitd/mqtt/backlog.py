"""After an outage the broker first sends what it queued, and nothing marks the end of that.

So we go in rounds: acknowledge, ping, and count what comes. While the broker is emptying its queue, a round brings a
full window. One that brings less proves little, since RabbitMQ and NATS let the answer to a ping overtake their queues,
and any broker may pause. So full rounds earn time, the others spend it, and the backlog has ended when none is left.
"""

import time

from reknitd.mqtt.link import Link
from reknitd.mqtt.pacing import SMALLEST_WINDOW

LONGEST_SECONDS = 30.0  # a live stream that fills every round cannot be told from a backlog
FIRST_SECONDS = 0.05  # in which a broker begins to send its queue
PAUSE_SECONDS = 0.25  # the most that can be earned: a broker on a busy machine may pause this long
ROUND_SECONDS, MESSAGE_SECONDS = 0.004, 0.00005  # what a broker may need after its answer, for a round and a message
LARGEST_WINDOW = 1000  # so many fill a round, however many more the broker could send


class Backlog:
    def __init__(self) -> None:
        self.begin()

    def begin(self) -> None:
        self.active = True
        self._window: int | None = None  # what the first round brought
        self._credit, self._began, self._pinged = FIRST_SECONDS, time.monotonic(), 0.0
        self._messages = self._owed = 0
        self._waited = 0.0

    def end(self) -> None:
        self.active = False

    @property
    def patience(self) -> float:
        """Seconds that this round may still wait for its messages, once its ping is answered."""
        if not self._pinged or self._full:
            return 0
        return max(0, ROUND_SECONDS + (self._window or 0) * MESSAGE_SECONDS - self._waited)

    @property
    def _full(self) -> bool:
        return self._window is not None and self._owed >= max(1, self._window)

    def note(self, messages: int, owed: int, waited: float) -> None:
        """In `waited` seconds since the answer came `messages`, of which `owed` want an ack."""
        self._messages += messages
        self._owed += owed
        self._waited += waited

    def end_round(self, link: Link) -> bool:
        """If it is time, judge the round and begin the next. True if what came is now to be acknowledged."""
        if link.pings or link.subscribing or self.patience:
            return False
        now, begun = time.monotonic(), bool(self._pinged)
        if begun:
            self._judge(min(now - self._pinged, PAUSE_SECONDS / 2))
            self._messages = self._owed = 0
        self.active = self._credit > 0 and now - self._began < LONGEST_SECONDS
        if self.active:
            link.ping()
        self._pinged, self._waited = now, 0.0
        return begun

    def _judge(self, seconds: float) -> None:
        if self._window:
            earned = max(seconds, ROUND_SECONDS) if self._full else -seconds
            self._window = max(self._window, min(self._owed, SMALLEST_WINDOW))
        else:
            earned = PAUSE_SECONDS if self._owed else -seconds
            self._window = min(self._owed, LARGEST_WINDOW)
        self._credit = min(PAUSE_SECONDS, self._credit + earned + self._messages * MESSAGE_SECONDS)
