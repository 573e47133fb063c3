"""One network's door: a reading is a repeat, late, ahead of the open step, or in it."""

import math
from collections import deque

from reknit.stream.clock import Clock, lower_median
from reknit.stream.ledger import Ledger
from reknit.stream.options import EngineOptions
from reknit.stream.records import NEVER, SECOND, Delivery, Reading
from reknit.stream.results import Entry, passed_on
from reknit.stream.sensor import Sensor
from reknit.stream.steps import FAR, GATHER, Steps

PROMPT = SECOND // 20  # a lag below this is the jitter of the way here
LAGGING = 8  # readings in a row, each its sensor's newest and each from a closed step, after which it is no accident


class Network(Steps):
    def __init__(self, name: str, options: EngineOptions, ledger: Ledger) -> None:
        super().__init__(name, options, ledger)
        self.intervals: deque[int] = deque(maxlen=15)  # between the last rows of a wide file
        self.booked = NEVER  # the uptime at which the scheduler will next settle it

    def offer(self, sensor: Sensor, reading: Reading, time: int | None, heard: int) -> None:
        """Take a reading, with its own time if it has a possible one, which arrived at uptime `heard`."""
        before, value = sensor.newest, reading.value
        if value is None or value - value:
            value = math.nan
        timeless = time is None
        if time is None:
            time = reading.arrival
            if time <= before or time <= sensor.sent:
                time = max(before, sensor.sent) + 1
            if reading.delivery:
                self._stale(sensor, time, value, reading.delivery)
                return
        elif time <= before or reading.delivery or (sensor.aside and time in sensor.aside):
            if self._out_of_order(sensor, time, value, reading.delivery):
                return
            before = sensor.newest
        clock = self.clock
        if sensor.offline:
            self.ledger.presence(sensor.offline, True, reading.arrival)
            sensor.offline = ""
        if sensor.note(time, value):
            self.noted(sensor)
            if 8 * self.restless > len(self.sensors) and clock.step:
                self.look_at = heard
        if sensor.lag or time + PROMPT < clock.time or heard + clock.offset > time + PROMPT:
            sensor.note_lag(clock.now(heard) - time, heard)
        sensor.arrival = reading.arrival
        sensor.heard, sensor.seen, sensor.timeless = heard, clock.busy, timeless
        if not clock.step and self._still_unknown(sensor, heard):
            self.admit(Entry(sensor, time, value, heard))
        elif time >= clock.end:
            if not self.ahead and self.hurried:
                self.yield_at, self.look_at = heard + GATHER, min(self.look_at, clock.uptime_at(clock.end))
            self.ahead.append(Entry(sensor, time, value, heard))
            if clock.passed(sensor, before):
                self.look(heard)
        elif (time > sensor.sent and time >= clock.start) or self._in_time(sensor, time):
            self.admit(Entry(sensor, time, value, heard))
        else:
            self._late(sensor, time, value)

    def _still_unknown(self, sensor: Sensor, heard: int) -> bool:
        """Until the step is known, one ends whenever a sensor reports again. False once the clock is running."""
        clock = self.clock
        if sensor.lap == clock.steps:
            self.close()
        if not self.used or self.set_step:
            # This sensor is the first of a new step, unless its clock is wrong.
            step, median = self.infer_step(), lower_median([each.newest for each in self.sensors if each.count])
            span = step or sensor.newest - sensor.times[-2:][0]
            clock.time = sensor.newest if abs(sensor.newest - median) <= 2 * span else median + span
            if step:
                clock.begin(step, heard)
                self.adopt_step(step)
                clock.poll(self.sensors)
            self.open(clock.time)
        sensor.lap = clock.steps
        return not clock.step

    def _stale(self, sensor: Sensor, time: int, value: float, delivery: Delivery) -> None:
        """A reading of unknown age."""
        if delivery is Delivery.RETAINED:
            self.ledger.drops["retained"] += 1
            return
        self.outlet.publish(sensor, passed_on(sensor, time, value, "late"))
        sensor.sent = time
        if delivery is Delivery.BACKLOG and sensor.due < FAR and not sensor.on_change:
            sensor.due, sensor.owed = time + sensor.wait, []

    def _out_of_order(self, sensor: Sensor, time: int, value: float, delivery: Delivery) -> bool:
        """Deal with a reading that may be a repeat or an old one. False if it is current after all."""
        clock = self.clock
        if (time <= sensor.newest or time in sensor.aside) and sensor.repeats(time, value):
            self.ledger.drops["repeat"] += 1
            return True
        if delivery <= Delivery.BACKLOG:
            current = clock.start <= time < clock.end + clock.step
            if current and clock.far_ahead(sensor.following(time) - 2 * sensor.period):
                self.judge_now(sensor)  # its clock was far ahead, and is right again
                sensor.retract(time)
            if time > sensor.newest:
                return False
        sensor.set_aside(time, value, self.ledger.memory)
        self.outlet.publish(sensor, passed_on(sensor, time, value, "late"))
        if delivery is not Delivery.RETAINED:
            self.matrix.backfill(sensor, time, value)
        return True

    def _in_time(self, sensor: Sensor, time: int) -> bool:
        """True if a sensor's newest reading is still current, though its step has closed or it has been filled."""
        clock = self.clock
        narrowly = time > sensor.sent and time >= clock.start - clock.step
        return sensor.timeless or narrowly or sensor.sent == time >= clock.start

    def _late(self, sensor: Sensor, time: int, value: float) -> None:
        newer = time > sensor.sent
        self.dues.meet(sensor, time)
        sensor.behind += 1
        reason = "lagging" if newer and sensor.behind > LAGGING else "late"
        self.outlet.publish(sensor, passed_on(sensor, time, value, reason))
        self.matrix.backfill(sensor, time, value)
        self.look_at = min(self.look_at, self.clock.uptime_at(self.clock.end))

    def presence(self, sensor: Sensor, offline: str, uptime: int) -> None:
        """The device `offline` has taken the sensor with it; or, if that is empty, the sensor is back."""
        sensor.offline, now = offline, self.clock.now(uptime)
        if offline and sensor.hold is not None:
            self.release(sensor, max(now, sensor.sent + 1, sensor.newest + 1))
            self.look_at = uptime
        elif not offline and sensor.on_change and not sensor.missed and now < sensor.newest + sensor.wait < FAR:
            sensor.hold, sensor.due, sensor.owed = sensor.values[-1], sensor.newest + sensor.wait, []

    def rewind(self, change: int, uptime: int) -> None:
        """The wall clock was set back by `change`. Those whose time it gave go back with it."""
        self.flush(uptime)
        voters = self.clock.voters(self.sensors)
        for sensor in self.sensors:
            if sensor.timeless:
                sensor.shift(-change)
        if 2 * sum(sensor.timeless for sensor in voters) >= len(voters) > 0:
            self.clock.shift(-change)

    def salvage(self) -> None:
        """After an error, send what is waiting as it came, and find the step afresh."""
        for entry in [*(entry for entries in self.rounds for entry in entries), *self.ahead]:
            if not entry.due:
                self.rescue(entry.sensor, entry.time, entry.raw)
        for sensor in self.sensors:
            sensor.queued, sensor.awaited, sensor.due, sensor.owed, sensor.lap = 0, False, NEVER, [], -1
        self.rounds, self.ahead, self.awaited, self.used = [], [], 0, False
        self.judge_at = self.yield_at = self.look_at = NEVER
        self.clock = self.dues.clock = Clock(steps=self.clock.steps, busy=self.clock.busy)

    def rescue(self, sensor: Sensor, time: int, value: float | None) -> None:
        """Send a reading that an error has held up, unless it has gone out."""
        if not any(result.time == time for result in sensor.shown[-2:]):
            self.outlet.publish(sensor, passed_on(sensor, time, math.nan if value is None else value, "error"))
