"""Readings that are due and do not come.

A fill is worked out when its step closes, so that it uses nothing later. It then waits, and goes out when the sensor
is overdue: half a period and its usual lag after the due time. A reading near that time cancels it.
"""

from collections.abc import Iterator

from reknit.recovery import Verdicts
from reknit.stream.clock import Clock
from reknit.stream.health import GIVEN_UP
from reknit.stream.records import MINUTE, NEVER
from reknit.stream.results import Entry, Judge
from reknit.stream.sensor import Sensor

LONGEST_LAG = 100  # periods; a sensor further behind than this is never due
QUIET_STEPS = 100  # without a reading, after which the network's step no longer shows that anyone is so fast


class Fills:
    def __init__(self, clock: Clock, judge: Judge) -> None:
        self.clock, self.judge = clock, judge
        self.waiting: dict[Sensor, None] = {}

    def stride(self, sensor: Sensor) -> int:
        """From one due time to the next. An on-change sensor is due only once it is no longer held.

        A sensor gets no more fills at its own rate than it has sent readings, so a burst cannot cause a flood.
        """
        if sensor.credit > 0 and not sensor.on_change:
            return sensor.period
        return max(sensor.period, self.clock.step, MINUTE if self.clock.quiet > QUIET_STEPS else 0)

    def patience(self, sensor: Sensor) -> int:
        return self.stride(sensor) // 2 + sensor.lag

    def postpone(self, sensor: Sensor, until: int) -> None:
        if sensor.due < until:
            sensor.due = until + (sensor.due - until) % self.stride(sensor)

    def take(self, sensor: Sensor, until: int) -> Iterator[int]:
        """Its due times before `until`, but for those in our own outage."""
        first, last = self.clock.excused
        self.postpone(sensor, self.clock.start - self.clock.step)
        while sensor.due < until:
            due = sensor.due
            sensor.credit = max(sensor.credit - 1, 0)
            sensor.due += self.stride(sensor)
            if not first <= due <= last:
                yield due

    def idle_steps(self, sensors: list[Sensor], coming: int) -> int:
        """How many steps after the closed one, and before the time `coming`, have nothing to fill.

        A jump of more than a sensor may be estimated for is a clock being set or another recording, and fills nothing.
        """
        clock = self.clock
        if coming - clock.end <= self.judge.horizon:
            due, (first, last) = min(sensor.due for sensor in sensors), clock.excused
            coming = min(coming, last if first <= due <= last else due)
        return max(coming - clock.end, 0) // clock.step

    def overdue(self, sensors: list[Sensor]) -> list[Entry]:
        """The gaps of the open step that need not wait for its end."""
        now = min(self.clock.time, self.clock.end)
        return [
            Entry(sensor, due, due=True)
            for sensor in sensors
            if sensor.due < now
            for due in self.take(sensor, now + 1 - self.patience(sensor))
        ]

    def prepare(self, sensor: Sensor, verdicts: Verdicts | None) -> None:
        """The step is closing without a reading that was due in it."""
        for due in self.take(sensor, self.clock.end):
            result = self.judge.fill(sensor, due, verdicts)
            sensor.owed.append(result)
            self.waiting[sensor] = None
            if result.reason in GIVEN_UP:
                sensor.due = NEVER

    def publish(self) -> int:
        """Publish the fills that are overdue. Gives the time at which the next will be."""
        following = NEVER
        for sensor in list(self.waiting):
            patience = self.patience(sensor)
            self._publish(sensor, self.clock.time - patience)
            if sensor.owed:
                following = min(following, sensor.owed[0].time + patience)
            else:
                del self.waiting[sensor]
        return following

    def _publish(self, sensor: Sensor, until: int) -> None:
        first, last = self.clock.excused
        while sensor.owed and sensor.owed[0].time <= until:
            result = sensor.owed.pop(0)
            if not first <= result.time <= last:
                self.judge.outlet.publish_due(sensor, result)

    def cancel(self, sensor: Sensor, time: int) -> list[Entry]:
        """A reading has come. Publish the fills from before it, and give the gaps before it in the open step."""
        half = self.stride(sensor) // 2
        self._publish(sensor, time - half)
        sensor.owed = [result for result in sensor.owed if result.time > time + half]
        gaps = [Entry(sensor, due, due=True) for due in self.take(sensor, min(time - half + 1, self.clock.end))]
        if not sensor.owed:
            sensor.due = time + sensor.wait
            self.postpone(sensor, sensor.sent + half)
        if not sensor.on_change and self.clock.time - time > LONGEST_LAG * sensor.period:
            sensor.due, sensor.owed = NEVER, []
        return gaps
