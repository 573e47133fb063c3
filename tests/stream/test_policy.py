"""The promise, on arbitrary streams under a model that says anything at all."""

import math
import random
from itertools import pairwise

import numpy as np
import pytest

from reknit.recovery import Fault, Verdicts
from reknit.stream.learner import Learner
from reknit.stream.options import SensorOptions
from reknit.stream.records import MINUTE, Cadence, Kind, Repair, Status
from tests.stream.rig import Rig

LOW, HIGH, CODE = 0.0, 360.0, -9999.0
every_sensor = pytest.mark.parametrize(("kind", "cadence"), [(kind, cadence) for kind in Kind for cadence in Cadence])


@pytest.fixture(autouse=True)
def wild_model(monkeypatch):
    draw = np.random.default_rng(0)

    def verdicts(self, column, time, holds):
        size = len(column)
        faults = draw.integers(len(Fault), size=size) * (draw.random(size) < 0.2)
        expected = np.where(draw.random(size) < 0.1, np.nan, draw.uniform(LOW, HIGH, size))
        width = 10.0 ** draw.uniform(-3, 2, size)
        return (
            None if draw.random() < 0.02 else Verdicts(faults, expected, expected, expected - width, expected + width)
        )

    monkeypatch.setattr(Learner, "judge", verdicts)
    monkeypatch.setattr(Learner, "advance", verdicts)


def results_of(seed, kind, cadence, repair=Repair.SAFE):
    """A walk with leaps, spikes, plateaus, codes, nulls and silences."""
    draw, level, mode = random.Random(seed), 100.0, "walk"
    own = SensorOptions(kind=kind, cadence=cadence, min=LOW, max=HIGH)
    rig = Rig(sensors={"m": own}, repair=repair)
    for _ in range(400):
        if draw.random() < (0.1 if mode in ("walk", "flat") else 0.5):
            mode = draw.choice(["walk", "walk", "walk", "flat", "leap", "spike", "code", "null", "silent"])
        if mode in ("walk", "leap"):
            level = round(min(max(level + draw.gauss(0.1, 1 if mode == "walk" else 120), LOW), HIGH), 3)
        if mode != "silent":
            rig.send("m", {"spike": draw.uniform(LOW, HIGH), "code": CODE, "null": None}.get(mode, level), quantity="x")
        rig.wait(MINUTE, ticks=2)
    return rig.results


@every_sensor
@pytest.mark.parametrize("seed", range(4))
def test_an_alarm_on_value_is_at_most_one_reading_late_and_never_ends_early(seed, kind, cadence):
    results = results_of(seed, kind, cadence)
    assert all(result.value is None or LOW <= result.value <= HIGH for result in results)
    possible = [result for result in results if result.raw not in (None, CODE)]
    assert Status.LOST not in {result.status for result in possible}
    for index, (before, result) in enumerate(pairwise(possible), 1):
        if result.value == result.raw:
            continue
        assert cadence is Cadence.PERIODIC
        if result.reason == "stuck":
            raws = [each.raw for each in possible[: index + 1]]
            assert len(set(raws[-5:])) == 1
            assert min(raws) < result.raw < max(raws)
        else:  # so whatever threshold both readings are past, both values are
            assert before.value == before.raw
            assert min(before.raw, result.raw) <= result.value <= max(before.raw, result.raw)


def test_those_streams_reach_every_row_of_the_table():
    seen = {(it.status, it.reason) for seed in range(4) for it in results_of(seed, Kind.LEVEL, Cadence.PERIODIC)}
    assert seen >= {(Status.REPAIRED, reason) for reason in ("range", "stuck", "spike")}
    assert seen >= {(Status.SUSPECT, "offset"), (Status.FILLED, "missing"), (Status.OK, None)}


@every_sensor
def test_repair_none_replaces_no_reading(kind, cadence):
    assert all(it.value == it.raw for it in results_of(0, kind, cadence, Repair.NONE) if it.raw is not None)


def test_repair_all_passes_on_only_suspects_that_it_has_no_estimate_for():
    results = results_of(0, Kind.LEVEL, Cadence.PERIODIC, Repair.ALL)
    assert all(it.expected is None for it in results if it.status is Status.SUSPECT)
    offsets = [it for it in results if it.reason == "offset" and it.status is Status.REPAIRED]
    assert offsets
    assert all(it.value == it.expected for it in offsets)


@pytest.mark.parametrize("seed", range(4))
def test_a_fill_keeps_a_suspects_offset_or_its_value(seed):
    pairs = [
        (before, fill)
        for before, fill in pairwise(results_of(seed, Kind.LEVEL, Cadence.PERIODIC))
        if before.status is Status.SUSPECT and fill.status is Status.FILLED
    ]
    assert pairs
    for before, fill in pairs:
        carried = min(max(fill.expected + before.value - (before.expected or math.nan), LOW), HIGH)
        assert fill.value in (before.value, pytest.approx(carried))
