"""One network's recovery: columns of readings in, verdicts out."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from reknit.arrays import Bools, Floats, Ints
from reknit.recovery import calibration, filter, rulings
from reknit.recovery.calibration import Reference
from reknit.recovery.coding import CHANGE, PLACE, PULL, Coder, Memory
from reknit.recovery.history import DOUBTED, HELD, History
from reknit.recovery.model import LEAST_READINGS, TRIAL_STEPS, Lesson, Model, acceptable
from reknit.recovery.records import APPRENTICESHIP, DAY, Fault, Graph, Score, Traits, Verdicts
from reknit.recovery.sensors import Sensors

Estimator = Literal["blend", "paper"]

FIRST_TRAINING = 32  # steps
USUAL_TRAINING = 512  # steps between trainings once history has stopped growing, but at most one an hour
GROWTH, SPARING_GROWTH = 1.4, 2.0  # of the history, from one training to the next
HOUR = DAY // 24
MANY = 1000  # sensors in a process, from which its networks keep less and train less often
CONVICTION = 0.5  # the chance of being sound, below which a reading is flagged
BLACKOUT = 1.5  # widens the interval when all sensors are silent, where the filter's own holds too few
SEASONED = DAY // 4  # after which a network has shown something of its range
SCORE_MEMORY, SCORED_FROM = 20_000, 64  # readings: of the network, and of a sensor, whose spread is unknown before


class Judgement(NamedTuple):
    """A step that has been judged and may yet be closed."""

    key: tuple[bytes, int, str]
    verdicts: Verdicts
    values: Floats  # read or held
    views: Floats
    origin: Floats
    correction: Floats
    doubted: Ints  # the filter's own faults
    state: filter.State
    memories: list[Memory]


class Recovery:
    """Sensors are numbered from 0 in order of joining. A column holds one float64 a sensor, NaN for no reading.

    Times are microseconds since 1970. Steps are consecutive: a step in which nothing came is an all-NaN column.
    """

    def __init__(self, estimator: Estimator = "blend", retrain_interval: int | None = None) -> None:
        self.estimator, self.retrain_interval = estimator, retrain_interval
        self.sensors, self.history = Sensors.of([], 0), History()
        self.edges: Ints = np.zeros((0, 2), np.int64)
        self.moves: list[
            tuple[int, int, float]
        ] = []  # a sensor's id, when it was trusted, and by how much it had moved
        self.filter = filter.start(0)
        self.coders: list[Coder] = []
        self.references: list[Reference] = []
        self.step = self.next_id = self.trained_step = self.trained_time = self.first_time = 0
        self.growth = GROWTH
        self.tally = np.zeros(3)  # of the self-score: errors, those of the last value, and their number
        self._judged: Judgement | None = None

    @property
    def size(self) -> int:
        return len(self.sensors.id)

    def add(self, traits: Sequence[Traits]) -> None:
        """Append sensors. Each call copies the state, so add all of a batch at once."""
        self.history.keep(np.arange(self.size), self.size + len(traits))
        self.sensors = Sensors._make(map(np.hstack, zip(self.sensors, Sensors.of(traits, self.next_id), strict=True)))
        pairs = zip(self.filter, filter.start(len(traits)), strict=True)
        self.filter = filter.State(*(np.concatenate(pair, axis=-1) for pair in pairs))
        self.next_id, self._judged = self.next_id + len(traits), None

    def remove(self, sensors: Sequence[int]) -> None:
        """Forget sensors; those after them move down."""
        kept = np.delete(np.arange(self.size), sensors)
        model = Model(self.sensors.id, [coder.block for coder in self.coders], self.references)
        self.edges = np.searchsorted(kept, self.edges[np.isin(self.edges, kept).all(axis=1)])
        self.sensors = Sensors._make(part[..., kept] for part in self.sensors)
        self.filter = filter.State(*(part[..., kept] for part in self.filter))
        self.moves = [move for move in self.moves if move[0] in self.sensors.id]
        self.history.keep(kept, len(kept))
        self._install(model.of(self.sensors.id))

    def describe(self, sensor: int, traits: Traits) -> None:
        """Replace a sensor's traits."""
        self.sensors.describe(sensor, traits)
        self._judged = None

    def link(self, edges: Iterable[tuple[int, int]]) -> None:
        """Set the edges that the user gave."""
        self.edges = np.array([edge for edge in edges if edge[0] != edge[1]], np.int64).reshape(-1, 2)

    def economise(self, total_sensors: int) -> None:
        """Keep a shorter window, and train less often, when the process holds many sensors over all its networks."""
        self.history.limit(total_sensors > MANY)
        self.growth = SPARING_GROWTH if total_sensors > MANY else GROWTH

    def trust(self, sensor: int) -> None:
        """Believe the sensor at the level where it now is, from its next reading."""
        self.sensors.trusted[sensor], self._judged = True, None

    def judge(self, column: Floats, time: int, holds: Floats | None = None) -> Verdicts:
        """Judge the open step's readings so far. Changes nothing.

        `holds` are values that stand without a reading. They are evidence about the other sensors, and no more.
        """
        return self._judge(column, time, holds).verdicts

    def _judge(self, column: Floats, time: int, holds: Floats | None) -> Judgement:
        seen = column == column
        values = column if holds is None else np.where(seen, column, holds)
        key = column.tobytes() + values.tobytes(), time, self.estimator
        if self._judged is not None and self._judged.key == key:
            return self._judged
        sensors, old, correction = self.sensors, self.filter, self._correction(column)
        readings, origin = column - correction, self._origin(column)
        y = (readings - origin).astype(np.float32)
        believed = sensors.bursty | sensors.trusted | (sensors.grace > 0)
        wild = rulings.wild(old, sensors, y) & ~believed
        gross, y[wild] = wild | rulings.gross(old, sensors, y, time - self.first_time > SEASONED), np.nan
        evidence = np.where((sensors.fault > 0) | gross, np.nan, values - correction)
        views, memories = filter.unaided(self.size), []
        for coder in self.coders:
            members = coder.block.members
            channels, memory = coder.code(evidence[members], time % DAY / DAY)
            channels[PLACE] -= origin[members]
            views[:, members] = channels
            memories.append(memory)

        if not column.all():
            believed |= rulings.resting(old, sensors, column, y, views)
        state, out = filter.run(old, y, views, np.where(believed, 1, -1 * gross))
        doubted = ((out.sound < CONVICTION) & rulings.harmful(old, y, out.repair)) * (out.logits[1:].argmax(axis=0) + 1)
        doubted[(doubted == Fault.DRIFT) & (sensors.doubts > rulings.LONG_DOUBT)] = Fault.OFFSET  # it has levelled off
        expected: filter.Array = np.where(doubted > 0, out.repair, out.expected)
        faults = doubted = doubted + wild * Fault.OFFSET
        if (unseen := ~seen & (sensors.fault > 0) & (sensors.fault != Fault.STUCK)).any():
            carried = old.mended + views[CHANGE]  # a repair goes on without a jolt, as the fills follow it
            state.mended[unseen] = expected[unseen] = (carried + PULL * (expected - carried))[unseen]
        if sensors.drift.any():
            drifting = seen & (sensors.drift != 0) & (doubted == 0) & ~sensors.trusted
            faults, expected = doubted + drifting * Fault.DRIFT, np.where(drifting, y, expected) - sensors.drift
        width = BLACKOUT if self.size > 1 and np.isnan(values).all() else 1
        numbers = np.array([expected, expected, expected - width * out.below, expected + width * out.above]) + origin
        numbers = np.minimum(np.maximum(numbers, sensors.plausible[0]), sensors.plausible[1])
        np.copyto(numbers[1], readings + (out.denoised - y), where=y == y)
        if self.estimator == "paper":
            from reknit.recovery.paper import use_dictionary_alone

            use_dictionary_alone(self.coders, np.where(doubted, np.nan, readings), numbers)
        floor = np.where(sensors.signed | (column < 0), sensors.low, np.maximum(sensors.low, 0))
        numbers = np.minimum(np.maximum(numbers + correction, floor), sensors.high)
        numbers[:, old.count < APPRENTICESHIP] = np.nan
        self._judged = Judgement(
            key, Verdicts(faults, *numbers), values, views, origin, correction, doubted, state, memories
        )
        return self._judged

    def _origin(self, column: Floats) -> Floats:
        """The filter works in single precision, from a sensor's first reading."""
        return np.where(self.filter.count > 0, self.sensors.origin, np.where(column == column, column, 0))

    def _correction(self, column: Floats) -> Floats:
        """How far each sensor has been moved. The model goes on in the terms of where it first was."""
        sensors = self.sensors
        if not sensors.trusted.any():
            return sensors.correction
        move = column - sensors.correction - (sensors.latest - sensors.drift)
        known = self.filter.offset + sensors.drift  # which leaves out this step's true change
        move = np.where(np.abs(move - known) < np.abs(known) / 2, known, move)
        moved = sensors.trusted & (self.filter.count > 0) & (np.abs(move) > filter.NOTICEABLE * self.filter.unit)
        return sensors.correction + np.where(moved, move, 0)

    def advance(self, column: Floats, time: int, holds: Floats | None = None) -> Verdicts:
        """Close the step. Gives what `judge` would, at little cost if it has just judged this same column."""
        judged, sensors, seen = self._judge(column, time, holds), self.sensors, column == column
        self._score(column, judged)
        if judged.doubted.any():
            leap = (
                np.abs(column - judged.correction - judged.origin - self.filter.raw) > rulings.LEAP * self.filter.spread
            )
            np.copyto(sensors.leapt, leap, where=sensors.fault == 0)
        self.filter, self._judged, self.step = judged.state, None, self.step + 1
        self.first_time, sensors.origin[:] = self.first_time or time, judged.origin
        self.filter.flat[sensors.held] = 0
        for coder, memory in zip(self.coders, judged.memories, strict=True):
            coder.commit(memory, self.step)
        np.copyto(sensors.fault, judged.doubted, where=seen)
        sensors.doubts[:] = (sensors.doubts + seen) * (sensors.fault > 0)
        sensors.grace[:] -= seen & (sensors.grace > 0)
        sensors.signed[:] |= (column < 0) & (judged.doubted == 0)
        known = judged.values == judged.values
        self.history.push(time, judged.values, np.where(sensors.fault, DOUBTED, HELD * (known > seen)))
        if sensors.trusted.any():
            self._note_moves(sensors.trusted & seen, judged.correction, time)
        latest = np.where(known > seen, judged.values - judged.correction, sensors.origin + self.filter.mended)
        sensors.heard[:] += known & (latest != sensors.latest)
        np.copyto(sensors.latest, latest, where=known | (self.filter.count > 0))
        span = calibration.span_of(self.step)
        sensors.mean[:] += (latest - sensors.mean) / np.minimum(np.maximum(self.filter.count, 1), span)
        if not self.step % calibration.EVERY:
            absent = (self.filter.age > span) | (self.filter.count < span)
            calibration.review(self.references, sensors, absent, self.step, time)
            rulings.lapse(self.filter, sensors, judged.views, self.coders, time - self.first_time < 2 * DAY)
            self._recentre()
        return judged.verdicts

    def _score(self, column: Floats, judged: Judgement) -> None:
        """A believed reading is a fair test, as its estimate was made without it."""
        old, errors = self.filter, column - judged.verdicts.expected
        fair = (
            (errors == errors)
            & (judged.verdicts.fault == 0)
            & (old.spread > 0)
            & (old.age < 1)
            & (old.count > SCORED_FROM)
        )
        if count := np.count_nonzero(fair):
            sums = np.abs(np.array([errors, judged.state.raw - old.raw, old.spread])[:, fair] / old.spread[fair])
            self.tally = self.tally * (SCORE_MEMORY / (SCORE_MEMORY + count)) + sums.sum(axis=1)

    def _note_moves(self, trusted: Bools, correction: Floats, time: int) -> None:
        sensors = self.sensors
        for sensor in np.flatnonzero(correction != sensors.correction):
            self.moves.append((int(sensors.id[sensor]), time, float(correction[sensor] - sensors.correction[sensor])))
        sensors.correction[:] = correction
        sensors.mean[trusted] -= sensors.drift[trusted]
        rulings.believe(self.filter, sensors, trusted)
        sensors.grace[trusted] = APPRENTICESHIP
        sensors.trusted[trusted], sensors.drift[trusted], sensors.astray[trusted] = False, 0, 0

    def _recentre(self) -> None:
        """A wild first reading must not cost the later ones their precision."""
        state = self.filter
        shift = state.centre * (np.abs(state.centre) > 1000 * (state.spread + state.grain))
        if shift.any():
            self.sensors.origin[:] += shift
            for part in (state.candidates, state.raw, state.mended, state.centre):
                part -= shift

    def wants_training(self) -> bool:
        """True when history has grown enough, a sensor has joined, or `retrain_interval` has passed since `lesson`."""
        steps = self.step - self.trained_step
        if self.step < FIRST_TRAINING or not steps or not self.size:
            return False
        waited = abs(self.history.now - self.trained_time)
        if self.retrain_interval is not None and waited >= self.retrain_interval:
            return True
        if self.step >= self.growth * self.trained_step + 8 or (steps >= USUAL_TRAINING and waited >= HOUR):
            return True
        # A sensor has changed more often since the last training than before it: it is new, or has come alive.
        sensors = self.sensors
        return not steps % FIRST_TRAINING and bool((sensors.heard > 3 * sensors.trained_on + 2 * LEAST_READINGS).any())

    def believed(self, count: int | None = None) -> tuple[Ints, Floats]:
        """As `History.believed`, in the terms of where each sensor first was."""
        times, values = self.history.believed(count)
        for sensor, time, move in self.moves:
            values[times >= time, np.searchsorted(self.sensors.id, sensor)] -= move
        return times, values

    def lesson(self) -> Lesson:
        """Ask once for each `wants_training`; steps may pass and sensors may join or leave before `adopt`."""
        sensors, (times, values) = self.sensors, self.believed()
        self.trained_step, self.trained_time, sensors.trained_on[:] = self.step, self.history.now, sensors.heard
        sensors.plausible[:], self._judged = rulings.plausible(times, values), None
        sensors.plausible[:, sensors.bursty] = [[-np.inf], [np.inf]]
        sound_until = np.where(sensors.drift != 0, sensors.agreed, self.history.now)
        atoms = [(coder.block.members, coder.block.dictionary) for coder in self.coders]
        recent, places = self.history.times.count, sensors.place.T.copy()
        return Lesson(sensors.id, times, values, recent, self.step, self.edges, places, sound_until, atoms)

    def adopt(self, model: Model) -> bool:
        """Swap the model in, at any moment. False if it fails on the held-out steps, and the old one stays."""
        model, old = model.of(self.sensors.id), [coder.block for coder in self.coders]
        if accepted := acceptable(model.blocks, old, self.believed(TRIAL_STEPS)[1], self.step):
            self._install(model)
        return accepted

    def _install(self, model: Model) -> None:
        self.coders = [Coder.starting(block, self.sensors.latest[block.members]) for block in model.blocks]
        self.references, self._judged = model.references, None

    def drift_since(self, sensor: int) -> int | None:
        """When a sensor that has lost its calibration last agreed with the others."""
        return int(self.sensors.agreed[sensor]) if self.sensors.drift[sensor] else None

    def score(self) -> Score | None:
        """None until something is scored, and for the paper's estimator, which this would flatter."""
        errors, last_errors, count = self.tally.tolist()
        if not count or self.estimator == "paper":
            return None
        return Score(errors / count / filter.DEVIATION, last_errors / count / filter.DEVIATION, round(count))

    def graph(self) -> Graph:
        edges = [Graph(np.arange(0), np.arange(0), np.zeros(0)), *(coder.block.edges() for coder in self.coders)]
        return Graph(*map(np.concatenate, zip(*edges, strict=True)))
