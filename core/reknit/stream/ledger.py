"""What all networks write to: results, events, refusals and errors."""

from collections import Counter, deque
from hashlib import blake2b

from reknit.stream.records import Event, Result, Status
from reknit.stream.sensor import REVIEW

EVENTS, ERRORS, SKIPPED = 200, 100, 1000  # how many of the latest are kept
REMEMBERED, SHOWN = 200_000, 50_000  # readings kept to spot repeats, and results kept for plots, over all sensors


class Ledger:
    def __init__(self, recorded: bool) -> None:
        self.recorded = recorded
        self.results: list[Result] = []
        self.events: list[Event] = []
        self.recent: deque[Event] = deque(maxlen=EVENTS)
        self.errors: deque[tuple[str, Exception]] = deque(maxlen=ERRORS)
        self.drops: Counter[str] = Counter()
        self.skipped: dict[str, str] = {}
        self.offline: dict[str, int] = {}  # device: since when
        self.studious: dict[str, None] = {}  # networks that want training, in order of asking
        self.wall = 0
        self.sensors = 0

    @property
    def memory(self) -> int:
        """Readings a sensor."""
        return min(max(REMEMBERED // max(self.sensors, 1), REVIEW + 1), 4096)

    @property
    def display(self) -> int:
        """Results a sensor."""
        return min(max(SHOWN // max(self.sensors, 1), 2), 256)

    def refuse(self, name: str, reason: str) -> None:
        self.drops[reason] += 1
        self.skipped[name] = reason
        if len(self.skipped) > 2 * SKIPPED:
            self.skipped = dict(list(self.skipped.items())[-SKIPPED:])

    def announce(
        self, time: int, device: str, quantity: str, status: Status, reason: str, since: int, cause: str | None = None
    ) -> None:
        """A fault begins, or ends for a `cause`. The ids follow from the fault alone, so a restart repeats them."""
        fault = blake2b(repr((device, quantity, reason, since)).encode(), digest_size=8).hexdigest()
        event = "end" if cause else "begin"
        record = Event(f"{fault}-{event}", time, device, quantity, event, reason, fault, status.name.lower(), cause)
        self.events.append(record)
        self.recent.append(record)

    def presence(self, device: str, online: bool, time: int) -> None:
        if online and device in self.offline:
            self.announce(time, device, "", Status.FILLED, "offline", self.offline.pop(device), "recovered")
        elif not online and device not in self.offline:
            self.offline[device] = time
            self.announce(time, device, "", Status.FILLED, "offline", time)
