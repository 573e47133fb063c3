"""Counters: a fall or a jump is doubted until later readings confirm it.

A counter's estimate is its last believed reading. Any higher one might be above the next true reading, which a
consumer would book as a reset.
"""

import math

from reknit.recovery import Fault
from reknit.stream.policy import Verdict
from reknit.stream.records import SECOND
from reknit.stream.sensor import Meter

LEAP, LEAP_SHARE = 20, 0.01  # a rise is doubted above this many times the peak rate and this share of the level
FIRST_RISE = 100  # with no rate to go by, a rise is doubted above this and above the level
RESET = 0.9  # a fall to below this share of the level is a reset; Home Assistant draws the same line
SLIP = 10  # readings that confirm a smaller fall
FALLS = 4  # in the last 16 readings, and it is no counter
CLIMB = 3  # nor is one that falls again within this many rises from zero: it counts each interval afresh
FADE = 0.999  # of the peak rate, a reading


def count(meter: Meter, time: int, value: float) -> float:
    """Take a reading, and set `meter.fault`. Gives the rate a second, or NaN where there is none to learn."""
    meter.falls = (meter.falls << 1 | (0 != value < meter.previous)) & 0xFFFF
    meter.refuted = meter.falls.bit_count() >= FALLS or (value < meter.level and meter.climb < CLIMB)
    meter.previous, meter.before, meter.fault = value, (meter.level, meter.time), Fault.NONE
    seconds = max(time - meter.time, 1) / SECOND
    rise, rate = value - meter.level, math.nan
    usual = LEAP * meter.peak * seconds if meter.peak else max(abs(meter.level), FIRST_RISE)
    if 0 <= rise <= max(usual, LEAP_SHARE * abs(meter.level)):
        rate = rise / seconds
        meter.peak = max(rate, meter.peak * FADE)
    elif not math.isnan(rise):
        if not (meter.refuted or confirmed(meter, value)):
            meter.fault = Fault.SPIKE
            return math.nan
        meter.peak = max(meter.peak, (value - meter.doubted) / seconds)
    meter.climb = 0 if value == 0 else meter.climb + (rise > 0)
    meter.level, meter.time, meter.doubted, meter.confirmations = value, time, math.nan, 0
    return rate


def confirmed(meter: Meter, value: float) -> bool:
    """True once the counter has gone on counting from the doubted reading. One that only repeats it proves nothing."""
    if (value > meter.level) != (meter.doubted > meter.level) or not value >= meter.doubted:
        meter.doubted, meter.confirmations = value, 0
        return False
    meter.confirmations += 1
    if RESET * meter.level <= value < meter.level:
        return meter.confirmations >= SLIP
    return value > meter.doubted or (value > meter.level and meter.confirmations >= SLIP)


def verdict(meter: Meter, time: int, raw: float, rate: Verdict) -> Verdict:
    """From the model's verdict on the rate. `raw` has been counted, or is NaN."""
    believed = raw == raw and not meter.fault
    if believed and not rate.known:
        return Verdict()
    expected = meter.before[0] if believed and meter.before[0] <= raw else meter.level
    if raw == raw and meter.fault:  # what the counter may have reached says nothing against a fall or a jump
        return Verdict(meter.fault, expected, raw, expected, expected)
    low, high = band(meter, time, believed, rate.low, rate.high)
    return Verdict(Fault.NONE, expected, raw if believed else expected, min(low, expected), high)


def band(meter: Meter, time: int, believed: bool, slowest: float, fastest: float) -> tuple[float, float]:
    """Where the model's band of rates leads, from the last believed reading before this time."""
    level, since = meter.before if believed else (meter.level, meter.time)
    if not math.isfinite(slowest + fastest):
        slowest, fastest = 0, meter.peak
    if not level <= meter.level:
        return meter.level, meter.level
    seconds = max(time - since, 0) / SECOND
    return min(meter.level, level + max(slowest, 0) * seconds), max(meter.level, level + fastest * seconds)
