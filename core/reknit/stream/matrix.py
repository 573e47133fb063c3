"""Sensors as rows of the model, and the open step as its column."""

import numpy as np

from reknit.arrays import Floats
from reknit.recovery import Recovery, Verdicts
from reknit.stream import kinds
from reknit.stream.learner import Learner
from reknit.stream.records import Kind
from reknit.stream.sensor import Sensor


class Matrix:
    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self.rows: list[Sensor] = []  # an angle stands twice
        self.column: Floats = np.zeros(0)
        self.time = 0
        self.edges: tuple[tuple[str, str], ...] = ()
        # Each change of rows copies the model, so they wait until it is next used.
        self.joining: dict[Sensor, None] = {}
        self.leaving: list[int] = []

    def join(self, sensor: Sensor) -> None:
        self.joining[sensor] = None

    def leave(self, sensor: Sensor) -> None:
        self.joining.pop(sensor, None)
        if sensor.row >= 0:
            self.leaving += [row for row in (sensor.row, sensor.row + 1) if self.rows[row : row + 1] == [sensor]]
        sensor.row = -1

    def describe(self, sensor: Sensor) -> None:
        if sensor.row >= 0:
            for row, traits in enumerate(kinds.traits_of(sensor), sensor.row):
                self.learner.attempt(lambda recovery: recovery.describe(row, traits))  # noqa: B023

    def arrange(self) -> None:
        if not self.joining and not self.leaving:
            return
        if self.leaving:
            leaving, self.leaving = sorted(self.leaving), []
            self.learner.attempt(lambda recovery: recovery.remove(leaving))
            self.column, gone = np.delete(self.column, leaving), set(leaving)
            self.rows = [sensor for row, sensor in enumerate(self.rows) if row not in gone]
            for row, sensor in reversed(list(enumerate(self.rows))):
                sensor.row = row
        added = []
        for sensor in self.joining:
            traits = kinds.traits_of(sensor)
            sensor.row = len(self.rows)
            self.rows += [sensor] * len(traits)
            added += traits
        if added:
            self.column, self.joining = np.append(self.column, np.full(len(added), np.nan)), {}
            self.learner.attempt(lambda recovery: recovery.add(added))
        self.link()

    def link(self) -> None:
        if self.edges:
            self.learner.attempt(self._link)

    def _link(self, recovery: Recovery) -> None:
        rows: dict[str, set[int]] = {}
        for row, sensor in enumerate(self.rows):
            for name in (sensor.device, sensor.name):
                rows.setdefault(name, set()).add(row)
        pairs = {(i, j) for one, other in self.edges for i in rows.get(one, ()) for j in rows.get(other, ()) if i != j}
        recovery.link(sorted(pairs))

    def put(self, sensor: Sensor, value: float) -> None:
        """Enter a held value, or NaN to withdraw it."""
        if sensor.row >= 0 and sensor.kind is Kind.ANGLE:
            self.column[sensor.row : sensor.row + 2] = kinds.components(sensor, value)
        elif sensor.row >= 0 and sensor.plain:
            self.column[sensor.row] = value

    def open(self, time: int, held: list[Sensor]) -> None:
        """A held value is evidence during a usual silence. In a longer one it might put neighbours in the wrong."""
        self.arrange()
        self.time, self.column = time, np.full(len(self.rows), np.nan)
        for sensor in held:
            if sensor.hold is not None and time - sensor.newest < 0.9 * sensor.quiet:
                self.put(sensor, sensor.hold)

    def judge(self) -> Verdicts | None:
        return self.learner.judge(self.column, self.time)

    def close(self) -> Verdicts | None:
        self.arrange()
        if self.learner.recovery is None:
            self.learner.start([kinds.traits_of(sensor)[0] for sensor in self.rows])
            self.link()
        return self.learner.advance(self.column, self.time)

    def backfill(self, sensor: Sensor, time: int, value: float) -> None:
        if sensor.row >= 0 and sensor.plain and sensor.could_read(value):
            self.learner.attempt(lambda recovery: recovery.backfill(sensor.row, time, value))

    def trust(self, sensor: Sensor) -> None:
        self.arrange()
        for row in range(sensor.row, sensor.row + len(kinds.traits_of(sensor))):
            self.learner.attempt(lambda recovery: recovery.trust(row))  # noqa: B023
