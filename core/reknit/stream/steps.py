"""A network in time: readings are gathered into the open step and judged, and the step is closed.

A reading beyond the open step waits for the network's time to reach it. If that has not happened in a second, its
sensor's clock is taken to be fast, and it joins the open step.
"""

from bisect import bisect_left
from operator import attrgetter

from reknit.stream.clock import Clock
from reknit.stream.dues import Dues
from reknit.stream.group import Group
from reknit.stream.ledger import Ledger
from reknit.stream.options import EngineOptions
from reknit.stream.records import NEVER, SECOND
from reknit.stream.results import Entry
from reknit.stream.sensor import Sensor

GATHER = SECOND  # the longest that a reading waits for others
GATHER_EACH = 100  # microseconds a sensor, when none is awaited: judging costs as much for one reading as for all
SLOWER = 4  # a model is of no use at a step this many times longer than any that it has learned at
FAR = NEVER // 2  # a time beyond this is never, with something added or taken away

time_of, heard_of, due_of, newest_of = map(attrgetter, ("time", "heard", "due", "newest"))


class Steps(Group):
    def __init__(self, name: str, options: EngineOptions, ledger: Ledger) -> None:
        super().__init__(name, options, ledger)
        self.clock = Clock()
        self.dues = Dues(self.clock, self.judge)
        self.rounds: list[list[Entry]] = []  # gathered; a sensor's second reading is in the second round
        self.ahead: list[Entry] = []
        self.awaited = 0  # sensors that are due in the open step and have yet to report
        self.used = False  # the open step has had a reading
        self.longest = 0  # the longest step so far
        self.hurried = not ledger.recorded  # nobody waits for a file's results, so each of its steps is judged once
        # The uptimes at which to judge what is gathered, to stop waiting with what is ahead, and to read the clock.
        self.judge_at = self.yield_at = self.look_at = NEVER

    def settle(self, uptime: int) -> int:
        """Do what is due at `uptime`. Gives the uptime at which there will be more to do."""
        if self.yield_at <= uptime:
            self._yield(uptime, uptime - GATHER // 2)
        elif self.look_at <= uptime:
            self.look(uptime)
        if self.judge_at <= uptime:
            self._judge()
        return min(self.judge_at, self.yield_at, self.look_at)

    def flush(self, uptime: int) -> None:
        if self.ahead:
            self._yield(uptime, NEVER)
        elif not self.hurried:
            self.look(uptime)
        self._judge()

    def admit(self, entry: Entry) -> None:
        """Gather a reading into the open step."""
        sensor, rounds = entry.sensor, self.rounds
        depth = sensor.queued
        if depth == len(rounds):
            self._add_round(entry.heard)
        if (
            2 * (entry.time - sensor.due) >= sensor.period
            or sensor.on_change
            or sensor.owed
            or sensor.missed
            or sensor.behind
        ):
            rounds[depth] += self._reschedule(sensor, entry.time, entry.raw)
        else:
            sensor.due = entry.time + sensor.wait
        rounds[depth].append(entry)
        sensor.queued = depth + 1
        if sensor.awaited:
            sensor.awaited = False
            self.awaited -= 1
            if not self.awaited and self.hurried:
                self.judge_at = entry.heard

    def _add_round(self, heard: int) -> None:
        if not self.rounds and self.hurried:
            self.judge_at = heard + (GATHER if self.awaited else min(GATHER, GATHER_EACH * len(self.sensors)))
        if not self.used and self.clock.step:
            self.look_at = min(self.look_at, self.clock.uptime_at(self.clock.end))
        self.used = True
        self.rounds.append([])

    def _reschedule(self, sensor: Sensor, time: int, value: float) -> list[Entry]:
        """Gives the gaps that the reading shows up."""
        sensor.behind = 0
        gaps = self.dues.meet(sensor, time) if self.clock.step else []
        if sensor.on_change and sensor.wait < NEVER:
            sensor.hold, sensor.due = value, time + sensor.wait
            if not sensor.could_read(value) or sensor.offline:
                self.release(sensor, time + self.dues.stride(sensor))
        elif not self.clock.step:
            sensor.due = time + sensor.wait
        return [] if self.clock.far_ahead(time) else gaps

    def _judge(self) -> None:
        while self.rounds:
            self.judge.judge(self.rounds[0])
            del self.rounds[0]
            if self.judge.doubtful:
                self.reconsider()
        self.judge_at = NEVER

    def _yield(self, uptime: int, until: int) -> None:
        """Stop waiting for the other sensors, with the readings that were ahead by the uptime `until`."""
        clock = self.clock
        self.look(uptime, impatient=True)
        first = min((entry.time for entry in self.ahead if entry.heard <= until), default=NEVER)
        if first < clock.end + clock.step and self.used and not self.awaited:
            clock.time = clock.end  # the open step is complete
            self.look(uptime)
        for entry in self.ahead:
            if entry.heard <= until:
                self.admit(entry)
        self._keep([entry for entry in self.ahead if entry.heard > until])

    def judge_now(self, sensor: Sensor) -> None:
        """Judge all of a sensor's readings that wait."""
        for entry in self.ahead:
            if entry.sensor is sensor:
                self.admit(entry)
        self._keep([entry for entry in self.ahead if entry.sensor is not sensor])
        self._judge()

    def _keep(self, ahead: list[Entry]) -> None:
        self.ahead = ahead
        self.yield_at = min(map(heard_of, ahead)) + GATHER if ahead and self.hurried else NEVER

    def look(self, uptime: int, impatient: bool = False) -> None:
        """Read the clock, close the steps that it has left, and publish the fills that are overdue."""
        clock, sensors, dues = self.clock, self.sensors, self.dues
        self.look_at = NEVER
        if not clock.step or not sensors:
            return
        if self.restless:
            self.adopt_step(self.infer_step() or clock.step)
        # With nobody due the time stops, so that a recording that is resumed much later is not late.
        still = not dues.debtors and sensors[0].due > FAR and min(map(due_of, sensors)) > FAR
        clock.read(sensors, uptime, max(clock.end, *map(newest_of, sensors)) if still else NEVER, impatient)
        if clock.time >= clock.end:
            self._advance()
        following = dues.pay() if dues.debtors else NEVER
        due = min(map(due_of, sensors))
        if not self.hurried:
            following = NEVER if due < FAR else following  # the end of the next step is soon enough
        elif due < clock.end:
            following = min(following, self._fill_overdue())
        clock.poll(sensors)
        # Sensors that are out of step would each ask for a look of their own.
        wake = min(max(following, clock.time + clock.step // 8), clock.end if self.used else max(due, clock.end))
        self.look_at = NEVER if wake > FAR or clock.adrift else max(clock.uptime_at(wake), uptime + 1)

    def _fill_overdue(self) -> int:
        """Fill those that are overdue before the open step ends. Gives the time at which the next will be."""
        end = self.clock.end
        expected = [sensor for sensor in self.sensors if sensor.due < end]
        if gaps := self.dues.overdue(expected):
            self._judge()
            self.judge.judge(gaps)
        return min([sensor.due + (sensor.period >> 1) for sensor in expected], default=NEVER)

    def _advance(self) -> None:
        clock, ahead, taken = self.clock, self.ahead, 0
        ahead.sort(key=time_of)
        try:
            while clock.time >= clock.end:
                self.close()
                coming = min(clock.time, ahead[taken].time) if taken < len(ahead) else clock.time
                idle = self.dues.idle_steps(self.sensors, coming) if coming >= clock.end + clock.step else 0
                clock.move(self.sensors, idle)
                if idle:
                    self.pass_over(clock.start, clock.step, idle, self.held(clock.start))
                    for sensor in self.sensors:
                        self.dues.postpone(sensor, clock.start)
                self.open(clock.start + clock.step // 2)
                for index in range(taken, bisect_left(ahead, clock.end, key=time_of)):
                    self.admit(ahead[index])
                    taken += 1
        finally:
            self._keep(ahead[taken:])

    def close(self) -> None:
        clock, end = self.clock, self.clock.end
        self._judge()
        verdicts = self.matrix.close()
        if clock.step:
            for sensor in self.sensors:
                if sensor.due < end:
                    self.dues.owe(sensor, verdicts)
        clock.steps, clock.busy, clock.outrun, self.used = clock.steps + 1, clock.busy + self.used, False, False
        self.end_step(clock.steps)

    def open(self, time: int) -> None:
        end = self.clock.end if self.clock.step else -NEVER
        self.begin_step(time, self.held(end))
        awaited = 0
        for sensor in self.sensors:
            sensor.awaited = sensor.due < end and not (sensor.missed or sensor.behind or sensor.on_change)
            awaited += sensor.awaited
        self.awaited = awaited

    def infer_step(self) -> int:
        """The upper median of the live sensors' periods, so that most of them report in each step."""
        self.restless = 0
        voters = [sensor for sensor in self.clock.voters(self.sensors) if sensor.period]
        periods = sorted(sensor.period for sensor in [each for each in voters if not each.on_change] or voters)
        return self.set_step or (periods[len(periods) // 2] if periods else 0)

    def adopt_step(self, step: int) -> None:
        clock = self.clock
        if step >= SLOWER * self.longest > 0:
            self.learner.recovery = None
        self.longest = max(self.longest, step)
        clock.step, clock.end = step, min(clock.end, max(clock.time, clock.start) + step + step // 4)
        self.judge.pace(step)
