"""The engine as `replay` and `import` drive it."""

import csv
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from reknit.stream.engine import Engine
from reknit.stream.options import EngineOptions, SensorOptions
from reknit.stream.records import DAY, HOUR, MINUTE, SECOND, Cadence, Reading, Status
from tests.stream.rig import START, Rig, check_contract, labels, untouched

MESSAGES = Path(__file__).parents[3] / "shared/data/intel9_messages.csv"
COLUMNS = [(name, "") for name in "abcd"]


def table(rows=120):
    draw = np.random.default_rng(0)
    values = np.sin(np.arange(rows) / 9)[:, None] + draw.normal(0, 0.05, (rows, 4))
    values[draw.random(values.shape) < 0.1] = values[70:73] = values[:30, 3] = np.nan
    intervals = draw.choice([MINUTE, MINUTE, MINUTE, 7 * SECOND, 10 * MINUTE], rows)
    intervals[90] = 3650 * DAY
    return np.cumsum(intervals).tolist(), values  # from 1970: a file's times are all possible


def replay(times, values, chunk=1000, **options):
    engine = Engine(EngineOptions(**options), recorded=True)
    for first in range(0, len(times), chunk):
        engine.feed_rows(COLUMNS, times[first : first + chunk], values[first : first + chunk])
    engine.flush()
    assert not engine.errors()
    return engine.drain()[0]


def test_a_wide_file_gives_one_row_for_each_cell_from_a_sensors_first_reading():
    times, values = table()
    results, begun = replay(times, values), np.maximum.accumulate(~np.isnan(values))
    assert [(it.time, it.device) for it in results] == [(times[row], "abcd"[at]) for row, at in np.argwhere(begun)]
    np.testing.assert_array_equal(np.array([result.raw for result in results], float), values[begun])
    assert Status.OK in {result.status for result in results}
    for result in results:
        check_contract(result)


def test_the_first_rows_give_the_first_results_however_they_are_cut():
    times, values = table()
    part = replay(times[:95], values[:95], chunk=7)
    assert part == replay(times, values)[: len(part)]


def test_an_on_change_column_is_filled_with_what_it_holds():
    times, values = [MINUTE * row for row in range(40)], table()[1][30:70]
    values[20:, 0], values[19, 0] = np.nan, 0.3
    results = replay(times, values, sensors={"a": SensorOptions(cadence=Cadence.ON_CHANGE)})
    assert [result.value for result in results if result.device == "a"][-20:] == [0.3] * 20


def imported(quantity, start=START - 30 * DAY, live=0):
    rig = Rig()
    rig.run(live)
    engine = Engine.restore(rig.options, rig.engine.state(), recorded=True)
    for rig.steps in range(80):
        time = start + rig.steps * MINUTE
        engine.feed([Reading(device, quantity, value, time, time) for device, value in rig.rooms().items()])
    engine.flush()
    rig.engine, rig.steps = Engine.restore(rig.options, engine.state()), 80
    rig.wait(HOUR)
    return rig


@pytest.mark.parametrize(("quantity", "live"), [("temperature", 0), ("temperature", 12), ("", 0)])
def test_imported_history_protects_from_the_first_minute(quantity, live):
    rig = imported(quantity, live=live)
    rig.send("a", 71, quantity="humidity")
    rig.wait(SECOND)
    results = rig.run(3)
    assert set(labels(results)) == {("ok", None)}
    assert labels(rig.of("e", rig.run(2, "abcd"))) == [("filled", "missing")] * 2
    assert Counter(sensor.network for sensor in rig.views.sensors()) == {"temperature": 5, "humidity": 1}


def test_a_recording_goes_on_where_its_import_ended():
    rig = imported("temperature")
    assert untouched(rig.play(3, START - 30 * DAY))
    rig.play(4, START - 30 * DAY, "abcd")
    assert len(rig.gaps()) == 3


@pytest.mark.skipif(not MESSAGES.exists(), reason=f"needs the Intel lab's messages in {MESSAGES}")
def test_real_messages_come_out_once_with_their_gaps_filled():
    with MESSAGES.open() as file:
        rows = list(csv.DictReader(file))
    epoch, microsecond = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
    times = [(datetime.fromisoformat(row["time"]) - epoch) // microsecond for row in rows]
    engine = Engine(EngineOptions(), recorded=True)
    readings = [
        Reading(row["sensor"], "temperature", float(row["temperature"]), t, t)
        for row, t in zip(rows, times, strict=True)
    ]
    engine.feed(readings)
    engine.flush()
    results = engine.drain()[0]
    out = [result for result in results if result.raw is not None]
    assert sorted((it.device, it.time, it.raw) for it in out) == sorted(
        (it.device, it.time, it.value) for it in readings
    )
    for part in (out, [result for result in out if result.time <= times[12000]]):  # the first sunrise is among those
        assert sum(result.value != result.raw for result in part) < 0.01 * len(part)
    for device in {reading.device for reading in readings}:
        first_day = [result.time for result in results if result.device == device and result.time <= times[12000]]
        intervals = np.diff(first_day[100:]) / SECOND
        assert np.mean(intervals < 46) > 0.95
        assert np.mean(intervals) == pytest.approx(30, rel=0.05)
