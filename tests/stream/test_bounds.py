"""No one sensor or name can flood the stream, or cost the others their history."""

import math
import tracemalloc

import pytest

from reknit.stream.records import HOUR, MINUTE, SECOND, Cadence, Reading, Status
from tests.stream.rig import Rig, labels, untouched


@pytest.mark.parametrize("cadence", list(Cadence))
@pytest.mark.parametrize(("period", "apart"), [(MINUTE, 10_000), (HOUR, 2000)])
def test_a_newcomers_burst_causes_no_flood(period, apart, cadence):
    rig = Rig()
    rig.run(20, period=period, cadence=cadence)
    for count in range(40):
        rig.send("burst", 20 + count % 7 / 10)
        rig.wait(apart, ticks=1)
    rig.run(30, period=period, cadence=cadence)
    rig.restart()
    rig.run(10, period=period, cadence=cadence)
    assert len(rig.gaps("burst")) < 300
    assert untouched(rig.of("a"))
    assert len(rig.of("a")) == 60


def test_a_network_keeps_its_history_when_only_a_slow_sensor_is_left():
    rig = Rig(trains=True)
    for minute in range(600):
        rig.run(1, ["a", "b", "c"] * (minute < 300) + ["slow"] * (minute % 15 == 0))
    history = rig.views.history("temperature")
    assert (history.values[:, 0] == history.values[:, 0]).sum() == 300
    assert rig.views.networks()[0].model_time
    assert set(labels(rig.gaps("a"))) == {("filled", "missing")}
    assert rig.of("slow")[-1].status is Status.OK


def flood(rig, start, stop):
    for first in range(start, stop, 1000):
        rig.engine.feed([Reading(f"p{k}", f"q{k}x", 1.0, None, rig.now) for k in range(first, first + 1000)])
        assert len(rig.engine.drain()[0]) >= 700


def test_stray_names_cost_no_history_little_memory_and_no_newcomer_its_place():
    rig = Rig(max_sensors=1500)
    rig.run(600, "abc")
    flood(rig, 0, 6000)
    tracemalloc.start()
    flood(rig, 6000, 9000)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    rig.run(40, ["a", "b", "c", "new"])
    assert size / 3000 < 600  # bytes a new name, the bounded cache of their meanings included
    assert len(rig.views.history("temperature").times) == 640
    assert untouched(rig.of("new"))
    assert (len(rig.of("new")), rig.of("new")[-1].status) == (40, Status.OK)


def test_a_strangers_readings_are_screened_and_its_repeats_dropped():
    rig = Rig()
    flood(rig, 0, 1000)
    assert labels(rig.send("new", -127) + rig.send("new", -127)) == [("lost", "learning")]
    assert rig.views.drops() == {"repeat": 1}


@pytest.mark.parametrize("before", [0, 2, 30])
def test_one_reading_from_the_future_does_not_make_a_lone_sensor_late(before):
    rig = Rig()
    rig.run(before, "a", period=30 * SECOND)
    rig.send("a", 22, rig.now + 290 * SECOND)
    rig.wait(30 * SECOND)
    after = rig.run(15, "a", period=30 * SECOND)
    assert len(after) == 15
    assert untouched(after)
    assert not rig.gaps()


def test_a_lone_sensors_clock_may_be_set_ahead_for_good():
    rig = Rig()
    for step in range(40):
        rig.send("a", 20 + step % 5 / 10, rig.now + 200 * SECOND * (step >= 20))
        rig.wait(30 * SECOND)
    readings = [result for result in rig.results if result.raw is not None]
    assert untouched(readings)
    assert readings[-1].time == rig.now + 170 * SECOND


def test_history_holds_an_on_change_sensors_readings_and_not_its_held_value():
    rig = Rig()
    for step in range(240):
        if step % 4 == 0:
            rig.send("quiet", round(20 + math.sin(step / 30), 1), cadence=Cadence.ON_CHANGE)
        rig.run(1)
    history = rig.views.history("temperature")
    column = history.values[:, history.sensors.index(("quiet", "temperature"))]
    assert column[column == column].tolist() == [result.raw for result in rig.of("quiet")]
