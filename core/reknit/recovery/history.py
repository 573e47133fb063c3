"""A network's bounded history, which is all that must be stored: any model can be trained again from it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from reknit.arrays import Floats, Ints, State

BELIEVED, DOUBTED, HELD = range(3)  # marks; a held value stands in a step without having been read in it
GOLDEN = (5**0.5 - 1) / 2
# Steps kept in full, and older steps sampled: as a rule, and where a process holds very many sensors.
AMPLE, SPARING = (2048, 1024), (512, 192)


class Ring:
    """The last `limit` rows. Memory is taken as rows come."""

    def __init__(self, blank: Any, limit: int, width: int = 0) -> None:
        self.blank, self.limit = blank, limit
        self.rows = np.full((0, width), blank)
        self.count = self.next = 0

    def push(self, row: Any) -> None:
        if self.count == len(self.rows) != self.limit:
            self.load(self.last(), min(2 * self.count + 16, self.limit))
        self.rows[self.next] = row
        self.count, self.next = min(self.count + 1, len(self.rows)), (self.next + 1) % len(self.rows)

    def places(self, count: int | None = None) -> Ints:
        """Where the last `count` rows are, oldest first."""
        return np.arange(self.next - min(count or self.count, self.count), self.next) % max(len(self.rows), 1)

    def last(self, count: int | None = None) -> NDArray[Any]:
        return self.rows.take(self.places(count), axis=0)

    def load(self, rows: NDArray[Any], room: int = 0) -> None:
        self.rows = np.full((max(room, len(rows)), rows.shape[1]), self.blank)
        self.rows[: len(rows)] = rows
        self.count, self.next, self.limit = len(rows), len(rows) % max(len(self.rows), 1), max(self.limit, len(rows))

    def keep(self, columns: Ints, width: int) -> None:
        """Keep these columns, and add blank ones up to `width`."""
        rows = np.full((len(self.rows), width), self.blank)
        rows[:, : len(columns)] = self.rows[:, columns]
        self.rows = rows


class History:
    """Recent steps in full, and a sample of the older ones that is thinned by half whenever it fills.

    A row is a step and a column a sensor. Only believed readings are sampled.
    """

    def __init__(self) -> None:
        recent, older = AMPLE
        self.times, self.readings, self.marks = Ring(0, recent, 1), Ring(np.nan, recent), Ring(np.int8(0), recent)
        self.older_times, self.older = Ring(0, older, 1), Ring(np.nan, older)
        self.stride, self.passed = 2, 0

    @property
    def now(self) -> int:
        return int(self.times.rows[self.times.next - 1, 0]) if self.times.count else 0

    def rings(self) -> dict[str, Ring]:
        return {name: ring for name, ring in vars(self).items() if isinstance(ring, Ring)}

    def keep(self, columns: Ints, width: int) -> None:
        for ring in (self.readings, self.marks, self.older):
            ring.keep(columns, width)

    def limit(self, sparing: bool) -> None:
        """A window that is told to be sparing stops growing, but gives up nothing."""
        recent, older = SPARING if sparing else AMPLE
        for name, ring in self.rings().items():
            if ring.limit != (limit := max(older if name.startswith("older") else recent, ring.count)):
                ring.limit = limit
                ring.load(ring.last())

    def push(self, time: int, column: Floats, marks: Ints) -> None:
        if self.times.count == self.times.limit:
            self._retire(self.times.next)
        self.times.push(time)
        self.readings.push(column)
        self.marks.push(marks)

    def _retire(self, row: int) -> None:
        self.passed += 1
        if self.passed * GOLDEN % 1 * self.stride >= 1:  # jittered, so as not to keep to one time of day
            return
        believed = np.where(self.marks.rows[row], np.nan, self.readings.rows[row])
        if np.isnan(believed).all():
            return
        if self.older.count == self.older.limit:
            self.stride *= 2
            for ring in (self.older, self.older_times):
                ring.load(ring.last()[1::2])
        self.older.push(believed)
        self.older_times.push(self.times.rows[row])

    def believed(self, count: int | None = None) -> tuple[Ints, Floats]:
        """Times (steps,) and believed or held values (steps, sensors), oldest first: all, or the last `count`."""
        times, values = self.times.last(count), self.readings.last(count)
        values[self.marks.last(count) == DOUBTED] = np.nan
        if count is None and self.older.count:
            times, values = np.vstack([self.older_times.last(), times]), np.vstack([self.older.last(), values])
        return times[:, 0], values

    def measured(self) -> tuple[Ints, Floats]:
        """As `believed`, without the values that were only held."""
        times, values = self.believed()
        values[self.older.count :][self.marks.last() == HELD] = np.nan
        return times, values

    def backfill(self, sensor: int, time: int, value: float) -> None:
        """Put a late reading in, if its step is still in the window and empty."""
        rows = self.times.places()
        times = self.times.rows[rows, 0]
        if len(times) > 1:
            nearest = np.abs(times - time).argmin()
            row, close = rows[nearest], abs(times[nearest] - time) <= np.abs(np.diff(times[-9:])).min()
            if close and np.isnan(self.readings.rows[row, sensor]):
                self.readings.rows[row, sensor], self.marks.rows[row, sensor] = value, BELIEVED

    def state(self) -> State:
        return {name: ring.last() for name, ring in self.rings().items()} | {
            "stride": self.stride,
            "passed": self.passed,
        }

    def load(self, state: State) -> None:
        for name, ring in self.rings().items():
            ring.load(state[name])
        self.stride, self.passed = int(state["stride"]), int(state["passed"])
