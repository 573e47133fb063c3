"""After an outage the broker first sends what it queued, and nothing marks the end of that.

The answer to a ping does not: RabbitMQ and NATS let it overtake their queues. But a broker with a backlog refills its
window as soon as we acknowledge, and one without makes us wait. So each message earns the time that a busy broker may
need for it, waiting spends that credit, and the backlog has ended when none is left.
"""

import time

from reknitd.mqtt.link import Link

LONGEST_SECONDS = 30.0  # a live stream that never makes us wait cannot be told from a backlog
FIRST_SECONDS = 0.05  # in which a broker begins to send its queue
PAUSE_SECONDS = 0.25  # the most credit: a broker on a busy machine may pause this long
WINDOW_SECONDS, MESSAGE_SECONDS = 0.01, 0.0001  # what it may need, beyond a round trip, for a window and a message


class Backlog:
    def __init__(self) -> None:
        self.begin()

    def begin(self) -> None:
        self.active = True
        self.measuring = True  # the window: acks wait until the first ping is answered
        self._window = 0
        self._credit, self._asked = FIRST_SECONDS, False
        self._began = time.monotonic()

    def end(self) -> None:
        self.active = self.measuring = False

    @property
    def patience(self) -> float:
        """Seconds of silence after which to ask `wants_ping` again."""
        return max(0, self._credit)

    def note(self, link: Link, messages: int, owed: int, waited: float) -> None:
        """In `waited` seconds came `messages`, of which `owed` want an ack."""
        if self.measuring:
            self._window += owed
            return
        most = PAUSE_SECONDS + 2 * link.round_trip
        if owed and not self._window:  # the queue has begun only now
            self._window, self._credit = owed, most
        earned = messages * MESSAGE_SECONDS + owed * (link.round_trip + WINDOW_SECONDS) / max(1, self._window)
        self._credit = min(most, self._credit + earned - (0 if self._asked else waited))

    def wants_ping(self, link: Link) -> bool:
        """Call when no ping is unanswered. Silence counts only if the broker then answers one."""
        if not self.active:
            return False
        if self.measuring:
            if self._asked:
                self.measuring = False
                self._credit = (PAUSE_SECONDS if self._window else FIRST_SECONDS) + link.round_trip
            self._asked = not self._asked
        elif (self._asked and self._credit <= 0) or time.monotonic() - self._began > LONGEST_SECONDS:
            self.end()
        else:
            self._asked = self._credit <= 0
            if self._asked:
                self._credit = -link.round_trip
        return self.active and self._asked
