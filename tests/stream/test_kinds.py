import numpy as np
import pytest

from reknit.stream.options import SensorOptions
from reknit.stream.records import MINUTE, Kind, Status
from tests.stream.rig import Rig, labels, untouched


def series(rig, quantity, values, device="m"):
    first = len(rig.results)
    for value in values:
        if value is not ...:
            rig.send(device, value, quantity=quantity)
        rig.wait(MINUTE, ticks=2)
    return rig.results[first:]


def meter(values, quantity="energy", **options):
    rig = Rig(**options)
    series(rig, quantity, [497 + step / 10 for step in range(30)])
    return rig, series(rig, quantity, values)


@pytest.mark.parametrize(
    ("glitch", "reason"),
    [([0], "spike"), ([17.3], "spike"), ([499.0], "spike"), ([70_000], "spike"), ([65535, 65535], "range")],
)
def test_a_counters_glitch_is_withheld(glitch, reason):
    rig, results = meter([500, *glitch, 500.3, 500.4])
    assert [result.value for result in results] == [500] * (1 + len(glitch)) + [500.3, 500.4]
    assert {result.status for result in results[1:-2]} == {Status.REPAIRED}
    assert rig.faults("m") == [("begin", reason), ("end", reason)]


@pytest.mark.parametrize(("repair", "passed"), [("safe", 0), ("all", 500)])
def test_a_counter_that_stays_at_zero_is_suspect_from_its_second_reading(repair, passed):
    _, results = meter([500, *[0] * 12, 500.3], repair=repair)
    assert [result.value for result in results] == [500, 500, *[passed] * 11, 500.3]
    assert {result.expected for result in results[1:-1]} == {500}


def test_a_real_reset_passes_once_the_counter_counts_on():
    _, results = meter([500, 0, 0.1, 0.2])
    assert [result.value for result in results] == [500, 500, 0.1, 0.2]


def test_a_real_leap_passes_once_the_counter_counts_on():
    _, results = meter([500, 9000, 9000.1])
    assert [result.value for result in results] == [500, 500, 9000.1]


def test_a_counters_fill_is_never_above_the_next_true_reading():
    _, results = meter([500, *[...] * 20, 500])
    assert [result.value for result in results] == [500] * 22
    assert results[-2].high >= 501.9


def test_an_idle_counter_may_start():
    assert untouched(series(Rig(), "pulses", [0] * 20 + [1, 4, 9]))


def test_a_counter_by_name_that_keeps_falling_is_a_level():
    rig, wave = Rig(), [round(50 + 5 * np.sin(step / 3), 2) for step in range(60)]
    assert untouched(series(rig, "people_count", wave)[20:])
    assert rig.views.sensor("m/people_count").kind is Kind.LEVEL


def test_a_count_that_starts_afresh_each_interval_is_no_counter():
    assert untouched(series(Rig(), "tip_count", [0, 0, 1, 0, 0, 2, 1, 0, 0]))


def test_a_counter_is_known_by_its_history_and_a_rising_temperature_is_not_one():
    rig = Rig()
    for quantity in ("gas", "temperature"):
        series(rig, quantity, [step / 7 for step in range(130)])
    assert [sensor.kind for sensor in rig.views.sensors()] == [Kind.COUNTER, Kind.LEVEL]


def test_a_kind_can_be_set():
    _, results = meter([500, 0, 500.2], "x", sensors={"m/x": SensorOptions(kind=Kind.COUNTER)})
    assert [result.value for result in results] == [500, 500, 500.2]


def test_an_angle_wraps():
    rig = Rig()
    assert untouched(series(rig, "wind_dir", [rig.random.gauss(0, 6) % 360 for _ in range(40)] + [349, 359, 2, 11]))
    fill, wrong = series(rig, "wind_dir", [..., 999])
    assert labels([fill, wrong]) == [("filled", "missing"), ("repaired", "range")]
    assert all(0 <= result.value <= 360 and min(result.value, 360 - result.value) < 20 for result in (fill, wrong))
    assert rig.views.history("wind_direction").values[-3, 0] == pytest.approx(11, abs=0.01)


def test_an_angle_is_known_by_its_history_until_it_leaves_the_circle():
    rig = Rig()
    series(rig, "vane", [round(rig.random.gauss(0, 5) % 360, 1) for _ in range(70)])
    assert rig.views.sensor("m/vane").kind is Kind.ANGLE
    assert series(rig, "vane", [410, 420])[-1].value == 420
    assert rig.views.sensor("m/vane").kind is Kind.LEVEL


def test_a_name_does_not_make_a_lively_sensor_bursty():
    rig = Rig()
    series(rig, "rain", [round(rig.random.gauss(20, 1), 1) for _ in range(40)])
    assert rig.views.sensor("m/rain").kind is Kind.LEVEL


def test_rain_is_repaired_only_for_range():
    rig = Rig()
    assert untouched(series(rig, "rain_rate", [0] * 30 + [11.4, 0, 0]))
    wrong, fill = series(rig, "rain_rate", [-999, ...])
    assert labels([wrong]) == [("repaired", "range")]
    assert min(wrong.value, fill.value, fill.low) >= 0


def test_a_state_is_passed_on_and_never_filled():
    rig = Rig()
    results = series(rig, "mode", [1] * 20 + [900, ..., ..., 2])
    assert labels(results) == [("unchecked", "state")] * 22


def test_a_state_is_known_by_its_history_until_it_shows_another_value():
    rig = Rig()
    series(rig, "x", [step // 5 % 2 for step in range(40)])
    assert rig.views.sensor("m/x").kind is Kind.STATE
    series(rig, "x", [0.4])
    assert rig.views.sensor("m/x").kind is Kind.LEVEL


def test_a_valid_range_holds_from_the_first_reading():
    rig = Rig(sensors={"*/temperature": SensorOptions(min=-30, max=10), "m": SensorOptions(max=5)})
    results = series(rig, "temperature", [8, *[4 + step % 3 / 10 for step in range(15)], 5.01])
    assert (results[0].raw, *labels(results[:1])) == (8, ("lost", "learning"))
    assert untouched(results[1:-1])
    assert labels(results[-1:]) == [("repaired", "range")]
    assert results[-1].value <= 5


@pytest.mark.parametrize("period", [0, MINUTE])
def test_gross_outliers_are_repaired_from_the_tenth_reading(period):
    rig = Rig()
    for value in [4.1, 4.2, 4.0, 4.1, 4.3, 4.2, 4.1, 4.0, 4.2, -127]:
        rig.send("a", value, None)
        rig.wait(period)
    rig.wait(MINUTE // 60)
    assert labels(rig.results[9:]) == [("repaired", "range")]
