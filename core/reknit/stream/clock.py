"""Two kinds of time. Uptime is the wall clock without our outages and its jumps; a network's time is its sensors'."""

import cmath
import math
from dataclasses import dataclass

from reknit.stream.records import MINUTE, NEVER, SECOND
from reknit.stream.sensor import Sensor

# The wall clock has been set if it moves this far between two looks. Arrivals may be stamped a little out of order.
JUMP_FORWARD, JUMP_BACK = 30 * MINUTE, MINUTE
SLACK = SECOND // 2  # how far a network's time trails the wall clock, to allow for delays on the way
IN_FLIGHT = 5 * SECOND  # readings of this long before an outage may have been lost to it
GRACE = 10 * SECOND  # how long after an outage the broker's backlog may still end in a hole
OUTRUN = 1.5  # steps that a sensor must come during one step, reading by reading, to show that the rest are silent


@dataclass(slots=True)
class Wall:
    latest: int | None = None
    shift: int = 0  # wall time less uptime
    downtime: int | None = None  # of the outage that is not over yet

    def observe(self, now: int, connected: bool, steady: bool) -> int:
        """Move on to `now`. Gives how far the clock was set back, if it was. A `steady` clock has no jumps."""
        if self.latest is None:
            self.latest = self.shift = now
        change = now - self.latest
        if connected and (steady or -JUMP_BACK <= change <= JUMP_FORWARD):
            self.latest = max(now, self.latest)
            return 0
        self.latest, self.shift, self.downtime = now, self.shift + change, (self.downtime or 0) + max(change, 0)
        return -change if change < -SECOND else 0

    @property
    def uptime(self) -> int:
        return (self.latest or 0) - self.shift


def lower_median(values: list[int]) -> int:
    values.sort()
    return values[(len(values) - 1) // 2]


@dataclass(slots=True)
class Clock:
    """A network's time, and its open step from `start` up to `end`.

    Until a sensor has shown its period the step is 0, and a step ends when any sensor reports again.
    """

    step: int = 0
    start: int = -NEVER
    end: int = NEVER
    time: int = -NEVER
    offset: int = -NEVER  # the network's time less uptime
    steps: int = 0  # closed
    busy: int = 0  # of those, with a reading
    quiet: int = 0  # the last of them in a row without one
    wanted: int = 1  # sensors that have yet to pass `end` before the median can
    outrun: bool = False
    excused: tuple[int, int] = (0, -1)  # the times of our last outage
    resumed: int | None = None  # the uptime at its end, until the live stream is back

    @property
    def unanchored(self) -> bool:
        """True from an import until most sensors have reported: nothing says how long ago the history ended."""
        return self.excused[1] == NEVER

    def voters(self, sensors: list[Sensor]) -> list[Sensor]:
        """The live sensors: a sensor is not, once others have reported for two steps beyond its period."""
        busy, step = self.busy - 2, self.step
        return [
            each for each in sensors if each.count and (each.seen >= busy or (busy - each.seen) * step <= each.period)
        ]

    def read(self, sensors: list[Sensor], uptime: int, limit: int, impatient: bool) -> None:
        """Move to the lower median of the live sensors' times; each runs on with the uptime, but not past `limit`."""
        voters = self.voters(sensors)
        if impatient and self.outrun:
            voters = [sensor for sensor in voters if sensor.lap == self.steps] or voters
        if self.unanchored:
            limit = self.time
        if not voters:
            self.time = max(self.time, min(uptime + self.offset - SLACK, limit))
            return
        reported = lower_median([sensor.newest for sensor in voters])
        self.offset = lower_median([sensor.newest - sensor.heard for sensor in voters])
        self.time = max(self.time, reported, min(uptime + self.offset - SLACK, limit))
        if self.resumed is not None:
            self._resume(reported, lower_median([sensor.heard for sensor in voters]) - self.resumed)

    def _resume(self, reported: int, since: int) -> None:
        """Bring the end of the outage in line with what most sensors had reported `since` microseconds after it."""
        first, last = self.excused
        if self.unanchored and since >= 0:
            last = reported - self.step // 2
        elif reported >= self.end + self.step:
            last = max(last, reported - self.step // 2)
        if since > GRACE:
            last, self.resumed = min(last, self.time), None
        self.excused = first, last

    def poll(self, sensors: list[Sensor]) -> None:
        voters, end = self.voters(sensors), self.end
        self.wanted = max(len(voters) // 2 + 1 - len([sensor for sensor in voters if sensor.newest >= end]), 1)

    def passed(self, sensor: Sensor, before: int) -> bool:
        """Note a reading beyond the open step, from a sensor that was at `before`. True if the time may have moved."""
        if sensor.lap != self.steps:
            sensor.lap, sensor.run = self.steps, 0
        else:
            sensor.run += min(sensor.newest - before, self.step)
            self.outrun = self.outrun or sensor.run > OUTRUN * self.step
        if before < self.end:
            self.wanted -= 1
        return self.wanted <= 0

    def far_ahead(self, time: int) -> bool:
        """True if only a wrong clock can explain it."""
        return time >= self.end + 3 * self.step

    def now(self, uptime: int) -> int:
        return max(self.time, uptime + self.offset)

    def uptime_at(self, time: int) -> int:
        return time - self.offset + SLACK

    def begin(self, step: int, uptime: int) -> None:
        """Open a step around the present time."""
        self.step, self.start, self.offset = step, self.time - step // 2, self.time - uptime
        self.end = self.start + step

    def move(self, sensors: list[Sensor], skipped: int) -> None:
        """Open the next step but `skipped`. Its end is steered so that sensors that report together do so mid-step."""
        step, start = self.step, self.end + skipped * self.step
        sample = sensors[:: len(sensors) // 8 + 1]
        phases = [(sensor.newest - start) % step / step - 0.5 for sensor in sample if sensor.newest >= self.start]
        self.start, self.end = start, start + step
        if phases and max(map(abs, phases)) > 1 / 16:
            mean = sum(cmath.rect(1, math.tau * phase) for phase in phases) / len(phases)
            if abs(mean) > 0.7:
                self.end += round(step * cmath.phase(mean) / math.tau / 2)

    def excuse(self, uptime: int, downtime: int) -> None:
        """Our outage is over. Nothing that was due during it is missing."""
        now = self.now(uptime)
        first, last = self.excused if self.resumed is not None else (now - IN_FLIGHT, now)
        self.excused, self.resumed = (first, min(max(last, now) + downtime + SLACK, NEVER)), uptime

    def shift(self, change: int) -> None:
        self.start, self.end, self.time = self.start + change, self.end + change, self.time + change
        self.offset += change
        self.excused, self.resumed = (0, -1), None
