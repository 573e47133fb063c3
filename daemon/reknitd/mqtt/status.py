"""The status topic: what we say there, and what it means when someone else does.

An `online` that we did not send is another daemon with our prefix. We answer it, so that the other knows too. An
`offline` that we did not send is that daemon leaving, or the will of an old connection, and we put it right.
"""

import time
from collections import deque

from reknitd.logs import log

ONLINE, OFFLINE = b"online", b"offline"
ANSWER_SECONDS = 1.0  # what comes this soon after an answer is an answer itself
ECHO_SECONDS = 2.0  # a status that has not come back by then never will


class Status:
    """For one connection."""

    def __init__(self, prefix: str, retained: bool) -> None:
        self.conflict: str | None = None  # only for the daemon that came second
        self._prefix = prefix
        self._second = not retained  # without a retained status, neither can know that it was first
        self._said: bytes | None = None
        self._again = False
        self._unheard: deque[tuple[bytes, float]] = deque()
        self._answered = 0.0

    def due(self, online: bool) -> bool:
        return self._again or online != (self._said == ONLINE)

    @property
    def offline(self) -> bool:
        return self._said == OFFLINE

    def say(self, online: bool) -> bytes:
        self._said, self._again = ONLINE if online else OFFLINE, False
        self._forget_old()
        self._unheard.append((self._said, time.monotonic()))
        return self._said

    def repeat(self) -> None:
        self._again = self._said == ONLINE

    def hear(self, payload: bytes, retained: bool) -> None:
        now = time.monotonic()
        if retained:
            self._second = payload == ONLINE
        elif self._unheard and self._unheard[0][0] == payload:
            self._unheard.popleft()
        elif payload == OFFLINE:
            self.conflict, self._second, self._answered = None, False, 0.0
            self.repeat()
        elif now - self._answered > ANSWER_SECONDS:
            log.error("another reknit publishes under our prefix: stop one, or change its prefix", prefix=self._prefix)
            if self._second:
                self.conflict = f"another reknit already publishes under the prefix {self._prefix}"
            self._answered = now
            self.repeat()

    def _forget_old(self) -> None:
        while self._unheard and time.monotonic() - self._unheard[0][1] > ECHO_SECONDS:
            self._unheard.popleft()
