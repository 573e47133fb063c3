"""A sensor's kind: how it is inferred, and what the model sees of it.

A level or a bursty sensor is one row of the model. An angle is two, its cosine and sine, which do not jump at north.
A counter is one, its rate; and a state is an empty row.
"""

import math
from itertools import pairwise
from operator import gt, lt

from reknit.recovery import Fault, Traits, Verdicts
from reknit.stream.policy import Verdict
from reknit.stream.records import Kind
from reknit.stream.screening import bounds
from reknit.stream.sensor import REVIEW, Sensor

# Rises without a fall that make a counter. A column of a file has no quantity to go by, and may be a slow level.
RISES, RISES_IN_FILE = 100, 400
MOSTLY_ZERO, ZERO_EVIDENCE = 0.85, 256
OFTEN_ZERO = 0.25  # the least share of zeros at which a name makes a sensor bursty
WRAPS, NEAR_NORTH = 4, 20  # changes from so many degrees of one end of the circle to the other that make an angle


def tally(sensor: Sensor) -> None:
    """Count what the readings since the last review show."""
    values = sensor.values[-REVIEW - 1 :]
    sensor.zeros += values[-REVIEW:].count(0)
    sensor.ones += values[-REVIEW:].count(1)
    if sensor.profile.hint is None and sensor.screen.least >= 0 and 360 - NEAR_NORTH < sensor.screen.most <= 360:
        sensor.wraps += sum(min(pair) > 0 and abs(pair[0] - pair[1]) > 360 - NEAR_NORTH for pair in pairwise(values))
    if sensor.falls < 3:
        sensor.falls += sum(map(lt, values[1:], values))
        sensor.rises += sum(map(gt, values[1:], values))


def infer(sensor: Sensor) -> Kind:
    """The setting; else the name, unless the history contradicts it; else the history."""
    profile = sensor.profile
    if profile.kind is not None:
        return profile.kind
    hint, reviewed = profile.hint, sensor.count - sensor.count % REVIEW
    if hint in (Kind.COUNTER, Kind.STATE):
        return Kind.LEVEL if sensor.refuted else hint
    if hint in (Kind.LEVEL, Kind.ANGLE):
        return hint
    if sensor.wraps >= WRAPS and not sensor.refuted:
        return Kind.ANGLE
    counting = sensor.kind is Kind.COUNTER or (
        not sensor.falls and sensor.rises >= (RISES_IN_FILE if sensor.tabular else RISES)
    )
    if counting and not sensor.refuted:
        return Kind.COUNTER
    if hint is None and sensor.zeros and sensor.ones and sensor.zeros + sensor.ones == reviewed and not sensor.refuted:
        return Kind.STATE
    if ZERO_EVIDENCE <= reviewed > sensor.zeros > MOSTLY_ZERO * reviewed:
        return Kind.BURSTY
    return Kind.LEVEL if hint is None or sensor.zeros < OFTEN_ZERO * reviewed else hint


def traits_of(sensor: Sensor) -> list[Traits]:
    """An entry for each of its rows."""
    place = sensor.profile.place
    if sensor.kind is Kind.ANGLE:
        return [Traits(-1, 1, held=sensor.on_change, place=place)] * 2
    if sensor.kind is Kind.COUNTER:
        return [Traits(low=0, bursty=True, place=place)]
    low, high = bounds(sensor.screen, sensor.profile.limits)
    return [Traits(low, high, bursty=sensor.kind is Kind.BURSTY, held=sensor.on_change, place=place)]


def on_circle(sensor: Sensor, value: float) -> bool:
    return -sensor.profile.turn / 2 <= value <= sensor.profile.turn * 1.001


def components(sensor: Sensor, angle: float) -> tuple[float, float]:
    radians = angle * math.tau / sensor.profile.turn
    return (math.cos(radians), math.sin(radians)) if on_circle(sensor, angle) else (math.nan, math.nan)


def angle_verdict(sensor: Sensor, raw: float, verdicts: Verdicts) -> Verdict:
    """The interval is not wrapped, so that it always holds the estimate."""
    rows, turn = slice(sensor.row, sensor.row + 2), sensor.profile.turn
    (cos, sin), (wide, tall) = verdicts.expected[rows].tolist(), (verdicts.high[rows] - verdicts.low[rows]).tolist()
    if not math.isfinite(cos + sin + wide + tall):
        return Verdict()
    half = min(math.pi, math.hypot(sin * wide, cos * tall) / 2 / max(cos**2 + sin**2, 1e-9)) * turn / math.tau
    sensor.signed |= raw < 0 and on_circle(sensor, raw)
    estimate = math.atan2(sin, cos) * turn / math.tau
    estimate = estimate if sensor.signed else estimate % turn
    error = (raw - estimate + turn / 2) % turn - turn / 2
    # One component is flat near its extreme, where a small turn looks large to the model.
    fault = int(verdicts.fault[rows].max()) if abs(error) > 2 * half else Fault.NONE
    return Verdict(fault, estimate, raw if raw == raw else estimate, estimate - half, estimate + half)
