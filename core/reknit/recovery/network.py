"""One network's recovery: columns of readings in, verdicts out."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from reknit.arrays import Floats, Ints, State
from reknit.recovery.blocks import Block
from reknit.recovery.layout import DAY, FINDING, MIND, SENSOR
from reknit.recovery.model import LEAST_READINGS, Lesson, Model
from reknit.recovery.prior import prior
from reknit.recovery.records import APPRENTICESHIP, LARGEST, Fault, Graph, Score, Traits, Verdicts
from reknit.recovery.screening import listen, screen
from reknit.recovery.sensors import TRAITS, new_sensors, outline
from reknit.recovery.storing import plain, structured
from reknit.recovery.window import UNCHECKED, Window

Estimator = Literal["blend", "paper"]

FIRST_TRAINING = 32  # steps
USUAL_TRAINING = 512  # steps between trainings once history has stopped growing, but at most one an hour
NEWCOMER = 100  # readings
HOUR = DAY // 24
MANY = 1000  # sensors in a process, from which its networks keep less and train less often
COUNTERS = ("step", "next_id", "trained_step", "trained_time", "growth")


class Recovery:
    """Sensors are numbered from 0 in order of joining. A column holds one float64 a sensor, NaN for no reading.

    Times are microseconds since 1970. Steps are consecutive: a step in which nothing came is an all-NaN column.
    """

    def __init__(self, estimator: Estimator = "blend", retrain_interval: int | None = None) -> None:
        self.estimator, self.retrain_interval = estimator, retrain_interval
        self.sensors, self.ids = new_sensors([]), np.arange(0)
        self.edges: Ints = np.zeros((0, 2), np.int64)
        self.window = Window()
        self.blocks: list[Block] = []
        self.mind = np.zeros(1, MIND)
        self.mind["gate"], self.mind["lenient"] = prior("gate"), True
        self.step = self.next_id = self.trained_step = self.trained_time = 0
        self.growth = 1.25  # of the history, from one training to the next
        self._changed()

    def _changed(self) -> None:
        self.findings = np.zeros(self.size, FINDING)
        self.members = np.flatnonzero(self.sensors["modelled"])
        self.young = np.flatnonzero(self.sensors["believed"] < APPRENTICESHIP)
        self.judged: tuple[bytes, int, Floats] | None = None  # the column that `findings` hold

    @property
    def size(self) -> int:
        return len(self.sensors)

    def add(self, traits: Sequence[Traits]) -> None:
        """Append sensors. Each call copies the state, so add all of a batch at once."""
        self.window.keep(np.arange(self.size), self.size + len(traits))
        self.sensors = np.concatenate([self.sensors, new_sensors(traits)], dtype=SENSOR)
        self.ids, self.next_id = np.append(self.ids, self.next_id + np.arange(len(traits))), self.next_id + len(traits)
        self._changed()

    def remove(self, sensors: Sequence[int]) -> None:
        """Forget sensors; those after them move down."""
        kept, ids = np.delete(np.arange(self.size), sensors), self.ids
        self.sensors, self.ids = self.sensors[kept], ids[kept]
        numbers = self._numbers(ids)
        self.blocks, self.edges = _renumbered(self.blocks, numbers), numbers[self.edges]
        self.edges = self.edges[(self.edges >= 0).all(axis=1)]
        self.window.keep(kept, len(kept))
        self._changed()

    def _numbers(self, ids: Ints) -> Ints:
        return np.where(np.isin(ids, self.ids), np.searchsorted(self.ids, ids), -1)

    def describe(self, sensor: int, traits: Traits) -> None:
        """Replace a sensor's traits."""
        self.sensors[TRAITS][sensor] = new_sensors([traits])[TRAITS][0]
        self.judged = None

    def link(self, edges: Iterable[tuple[int, int]]) -> None:
        """Set the edges of the starting Laplacian."""
        self.edges = np.array([edge for edge in edges if edge[0] != edge[1]], np.int64).reshape(-1, 2)

    def economise(self, total_sensors: int) -> None:
        """Keep a shorter window, and train less often, when the process holds many sensors over all its networks."""
        self.window.limit(total_sensors > MANY)
        self.growth = 2.0 if total_sensors > MANY else 1.25

    def judge(self, column: Floats, time: int) -> Verdicts:
        """Judge the open step's readings so far. Changes nothing."""
        return self._verdicts(self._judge(column, time))

    def _judge(self, column: Floats, time: int) -> Floats:
        key = column.tobytes()
        if self.judged is not None and self.judged[:2] == (key, time):
            return self.judged[2]
        absurd = np.abs(column) > LARGEST
        column, out = np.where(absurd, np.nan, column), np.full((5, self.size), np.nan)
        if len(self.young):
            out[:4, self.young] = screen(self.sensors, self.young, column, self.step)
            out[4] = np.where(np.isnan(column) | (out[0] > 0), out[1], np.nan)
            column[self.young[out[0, self.young] > 0]] = np.nan
        if self.blocks:
            self._ask_model(column, time, out)
        out[0, absurd] = Fault.RANGE
        self.judged = key, time, out
        return out

    def _ask_model(self, column: Floats, time: int, out: Floats) -> None:
        from reknit.recovery import stepping  # numba loads only once there is a model

        evidence = stepping.admit(self.sensors, self.findings, self.members, column)
        stepping.look(self.sensors, self.findings, evidence, self.blocks, self.step, time % DAY / DAY)
        stepping.judge(self.sensors, self.findings, self.mind, prior("judge"), self.members, self.step, out)
        if self.estimator == "paper":
            from reknit.recovery.paper import use_dictionary_alone

            use_dictionary_alone(self.sensors, self.blocks, column, out)

    def _verdicts(self, out: Floats) -> Verdicts:
        return Verdicts(out[0].astype(np.int8), out[4], out[1], out[2], out[3])

    def advance(self, column: Floats, time: int) -> Verdicts:
        """Close the step. Gives what `judge` would, at almost no cost if it has just judged this same column."""
        out = self._judge(column, time)
        verdicts, trace = self._verdicts(out), self.window.trace.push()
        trace["traced"] = False
        if self.blocks:
            from reknit.recovery.stepping import close

            if close(self.sensors, self.findings, self.mind, self.members, self.step, trace):
                for sensor in np.flatnonzero(self.findings["revised"]).tolist():
                    self.window.revise(sensor, self.findings["revised"][sensor], bool(verdicts.fault[sensor]))
        marks = verdicts.fault
        if len(self.young):
            marks = np.where((self.sensors["believed"] >= APPRENTICESHIP) | (marks > 0), marks, UNCHECKED)
            listen(self.sensors, self.young, column, marks, self.step)
            self.young = self.young[self.sensors["believed"][self.young] < APPRENTICESHIP]
        self.window.push(time, column, marks, out[:4])
        self.step, self.judged = self.step + 1, None
        return verdicts

    def backfill(self, sensor: int, time: int, value: float) -> None:
        """Put a late reading into the history, if its step is still in the window, empty, and the value plausible."""
        if (
            max(self.sensors["valid_low"][sensor], -LARGEST)
            <= value
            <= min(self.sensors["valid_high"][sensor], LARGEST)
        ):
            self.window.backfill(sensor, time, value)

    def trust(self, sensor: int) -> None:
        """Believe the sensor at the level where it now is, from its next reading."""
        self.sensors["settled"][sensor] = np.inf if self.sensors["believed"][sensor] else 0
        self.sensors["earlier"][sensor], self.judged = np.nan, None

    def wants_training(self) -> bool:
        """True when history has grown enough, a sensor has joined, or `retrain_interval` has passed since `lesson`."""
        steps = self.step - self.trained_step
        if self.step < FIRST_TRAINING or not steps or not self.size:
            return False
        waited = abs(self.window.now - self.trained_time)
        if self.retrain_interval is not None and waited >= self.retrain_interval:
            return True
        if steps < FIRST_TRAINING // 2:
            return False
        if self.step >= self.growth * self.trained_step + 8 or (steps >= USUAL_TRAINING and waited >= HOUR):
            return True
        return steps >= FIRST_TRAINING and self._has_newcomer()

    def _has_newcomer(self) -> bool:
        """A sensor has enough readings to be modelled, or has doubled the few that it was modelled on."""
        history, believed = self.sensors["history"], self.sensors["believed"]
        ready = ~self.sensors["modelled"] & (self.sensors["heard"] >= 2 * LEAST_READINGS)
        return bool((ready | ((history < believed) & (believed < min(NEWCOMER, self.step // 4)))).any())

    def lesson(self) -> Lesson:
        """Ask once for each `wants_training`; steps may pass and sensors may join or leave before `adopt`."""
        self.trained_step, self.trained_time, self.sensors["heard"] = self.step, self.window.now, 0
        window, gate = self.window, self.mind["gate"].copy()
        history = *window.whole(), window.raw.count, window.trace.last(window.trace.limit)
        return Lesson(self.ids, outline(self.sensors), *history, self.edges, self.blocks, gate, self.step)

    def adopt(self, model: Model) -> bool:
        """Swap the model in, at any moment. False if it is clearly worse, or not finite, and the old one stays."""
        from reknit.recovery.adopting import adopted

        numbers = self._numbers(model.ids)
        blocks = _renumbered(model.blocks, numbers)
        if not blocks or not model.is_finite():
            return False
        trained = np.concatenate([block.members for block in model.blocks])
        trained = trained[numbers[trained] >= 0]
        phase = self.window.now % DAY / DAY
        sensors = adopted(self.sensors, self.blocks, blocks, model.scales[trained], numbers[trained], self.step, phase)
        if sensors is None:
            return False
        self.sensors, self.blocks, self.mind["gate"] = sensors, blocks, model.gate
        self._changed()
        return True

    def score(self) -> Score | None:
        """None until something is scored, and for the paper's estimator, which this would flatter."""
        tally = self.mind["tally"][0]
        if not tally["scored"] or self.estimator == "paper":
            return None
        return Score(float(tally["error"]), float(tally["last_value_error"]), int(tally["scored"]))

    def graph(self) -> Graph:
        edges = [Graph(np.arange(0), np.arange(0), np.zeros(0)), *(block.edges() for block in self.blocks)]
        return Graph(*(np.concatenate(part) for part in zip(*edges, strict=True)))

    def history(self) -> tuple[Ints, Floats]:
        """The window in time order: times (steps,) and the believed readings (steps, sensors)."""
        times, raw, marks = self.window.whole()
        return times, np.where(marks > 0, np.nan, raw)

    def state(self) -> State:
        """A copy of everything, traits and model included. The blocks never change, so they are shared."""
        return {
            **{name: getattr(self, name) for name in (*COUNTERS, "ids", "edges")},
            "sensors": plain(self.sensors),
            "window": self.window.state(),
            "blocks": {f"b{number}": block._asdict() for number, block in enumerate(self.blocks)},
            "mind": plain(self.mind[["gate", "tally", "lenient"]]),
        }

    @classmethod
    def restore(cls, state: State, estimator: Estimator, retrain_interval: int | None) -> "Recovery":
        self = cls(estimator, retrain_interval)
        vars(self).update({name: state[name] for name in (*COUNTERS, "ids", "edges")})
        self.sensors = structured(state["sensors"], SENSOR)
        self.window.load(state["window"])
        self.blocks = [Block(**block) for block in state["blocks"].values()]
        self.mind = structured(state["mind"], MIND)
        self._changed()
        return self


def _renumbered(blocks: list[Block], numbers: Ints) -> list[Block]:
    return [block.renumber(numbers) for block in blocks if (numbers[block.members] >= 0).any()]
