"""Error codes, physical ranges and freezes, with no trained model."""

import math

import pytest

from reknit.stream.options import SensorOptions
from reknit.stream.records import MINUTE, Cadence, Status
from tests.stream.rig import Rig, labels, untouched


def series(quantity, values, cadence=None, **options):
    rig = Rig(**options)
    for value in values:
        rig.send("m", value, quantity=quantity, cadence=cadence)
        rig.wait(10 * MINUTE, ticks=2)
    return [result for result in rig.results if result.raw is not None]


def wave(count, level=12, swing=3):
    return [round(level + swing * math.sin(step / 9), 2) for step in range(count)]


@pytest.mark.parametrize("cadence", list(Cadence))
@pytest.mark.parametrize(
    ("quantity", "code"),
    [("temperature", 85), ("x", -127), ("x", -9999), ("x", 999), ("co2", 65535), ("x", 327.67), ("x", 1e20)],
)
def test_a_code_is_caught_from_the_first_reading_and_never_learned(quantity, code, cadence):
    results = series(quantity, [code] * 40 + wave(30) + [code] * 3, cadence)
    assert {result.status for result in results[:40]} == {Status.LOST}
    assert untouched(results[40:70])
    assert labels(results[70:]) == [("repaired", "range")] * 3
    assert all(8 < result.value < 16 for result in results[70:])


@pytest.mark.parametrize(
    ("quantity", "values"),
    [
        ("pressure", [999, 999, 1000]),
        ("humidity", [85, 99.9]),
        ("humidity", [40, 40.2, 40.1, 99.9, 99.9]),
        ("temperature", [-16, -14.9, -13.8, -12.7]),
        ("temperature", [-120, -123, -125, -127]),
        ("co2", [940, 965, 999]),
        ("pulses", [9997, 9998, 9999]),
        ("x", [85, 85, 84]),
    ],
)
def test_a_true_value_that_looks_like_a_code_passes(quantity, values):
    assert untouched(series(quantity, values))


def test_nothing_inside_a_declared_range_is_impossible():
    results = series("humidity", [*wave(20), 999, 999, -127, -127], sensors={"m": SensorOptions(min=-200, max=2000)})
    assert [result.value for result in results[-3:]] == [999, -127, -127]


def test_a_physical_range_holds_unless_the_sensor_plainly_has_another_unit():
    assert {result.status for result in series("humidity", [131, 134, 129, 133, 140])} == {Status.LOST}
    assert untouched(series("humidity", [455, 457, 452, 460, 458])[2:])
    assert labels(series("humidity", [*wave(20), 455, 457, 452, 460])[20:]) == [("repaired", "range")] * 4


def test_a_late_code_is_not_passed_on_or_kept():
    rig = Rig()
    rig.run(20, "ab")
    rig.run(5, "b")
    (late,) = rig.send("a", -127, rig.now - 3 * MINUTE)
    assert (late.value, late.raw, late.reason) == (None, -127, "late")
    assert -127 not in rig.views.history("temperature").values


def test_every_freeze_is_found_however_many_came_before():
    results = series("x", (wave(100) + [12.5] * 40) * 6)
    for start in range(100, 6 * 140, 140):
        assert set(labels(results[start + 12 : start + 40])) == {("repaired", "stuck")}


@pytest.mark.parametrize("extreme", [0.0, 15.0])
def test_a_sensor_that_is_pinned_at_an_extreme_is_suspect(extreme):
    results = series("x", wave(200) + [extreme] * 40)[-25:]
    assert untouched(results)
    assert {result.status for result in results} == {Status.SUSPECT}


def test_nights_at_zero_and_a_coarse_sensors_plateaus_are_no_freeze():
    days = [max(0.0, round(500 * math.sin(step * math.tau / 144), 1)) for step in range(600)]
    coarse = [round(20 + 4 * math.sin(step / 30)) for step in range(600)]
    assert "stuck" not in {result.reason for result in series("x", days) + series("x", coarse)}


def test_an_on_change_sensor_may_repeat_itself():
    assert untouched(series("x", wave(100) + [12.5] * 40, Cadence.ON_CHANGE))
