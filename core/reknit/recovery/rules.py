"""The plain rules that stand above the judge, first to last:

outside the valid range                                        range
faulty, but has long moved like a sound sensor                 believed, at its new level
outside its own range, where its livelier peers often go       believed
far outside all that the sensor has read before                range
bursty, still learning, or has never moved                     believed
rests, and stops or starts                                     believed
often idles, and drops to next to nothing                      believed
surges, and rises or falls back                                believed
held, and has not changed                                      as before
jumps together with most of its network                        believed
faulty, well outside its usual range, far from its estimate    still faulty
"""

import math

from reknit.arrays import inner
from reknit.recovery.layout import BIASES, CROWD, FAR, LEVEL, TRUSTED, Record
from reknit.recovery.records import APPRENTICESHIP, IDLE, MATURE, SENTINEL, Fault
from reknit.recovery.tracking import grain

NONE, RANGE, UNDECIDED = int(Fault.NONE), int(Fault.RANGE), -1
LEAST_HISTORY = 28  # readings trained on, for the judge to be asked
PATIENCE = 160  # readings for which a sensor must move soundly at a new level
MARGIN = 2.0  # usual ranges beyond the usual range, from which a reading is impossible
LEEWAY = 0.12  # of the level: the least usual range that is assumed
STANDBY = 0.02  # of a load's usual peak
FOLLOWING = 0.25  # spreads: the mean error from its peers alone, of a sensor that follows them
SURGE = 50.0  # how much further a load or a pollutant may rise
CROWDED = 0.6  # of the other sensors
HASTE = (
    32  # how much sooner a new level is believed when the network jumped there together, or a flat sensor came alive
)


@inner
def bounds(sensor: Record, margin: float) -> tuple[float, float]:
    """The usual range, widened by `margin` times itself, and more while the sensor has yet to show all of it."""
    low, high = min(sensor.floor, sensor.reach[0]), max(sensor.ceiling, sensor.reach[1])
    margin *= max(
        (high - low + 4 * grain(sensor)) * math.sqrt(max(MATURE / sensor.history, 1.0)), LEEWAY * max(-low, high)
    )
    margin = max(margin, SENTINEL) if sensor.floor == sensor.ceiling else margin
    if sensor.zero_share > 0.5 or ((sensor.rests or sensor.surges or sensor.bursty) and high <= 0):
        return low - margin, math.inf
    return low - margin, high + margin * (SURGE if sensor.rests or sensor.surges or sensor.bursty else 1)


@inner
def impossible(sensor: Record, raw: float) -> bool:
    low, high = bounds(sensor, MARGIN)
    # A young sensor may walk anywhere, step by step.
    walking = (
        sensor.history < MATURE
        and not sensor.wild
        and abs(raw - sensor.last_raw) < (sensor.floor - low) / 2 + 4 * sensor.bustle
    )
    return not (
        sensor.valid_low <= raw <= sensor.valid_high and (low <= raw <= high or walking or (sensor.rests and raw == 0))
    )


@inner
def resting(sensor: Record, raw: float) -> bool:
    """A load at zero or on standby, or a light in the dark."""
    return bool(sensor.rests) and bool(
        raw == 0
        or 0 < raw <= STANDBY * sensor.ceiling
        or (sensor.surges and 0 < raw <= sensor.floor + 2 * sensor.resolution)
    )


@inner
def _switching(sensor: Record, finding: Record) -> bool:
    """A load stops, rests or starts. One that keeps time with its peers, as solar does, may only trip and resume."""
    stopped, was_stopped = resting(sensor, finding.raw), resting(sensor, sensor.last_raw)
    if sensor.idles and sensor.errors[1, (LEVEL + 1) * BIASES - 1] < FOLLOWING * sensor.spread:
        return bool(sensor.tripped or (stopped and not was_stopped and not sensor.fault))
    return bool(stopped or (was_stopped and not sensor.fault))


@inner
def rule(sensor: Record, finding: Record) -> int:
    """The verdict of the plain rules, or UNDECIDED to leave it to the judge."""
    raw, faulty = finding.raw, sensor.fault != NONE
    calm = abs(raw - sensor.latest) <= 4 * (sensor.agitation + grain(sensor))
    if (sensor.together and sensor.settled >= PATIENCE and calm) or math.isinf(sensor.settled):
        finding.renewed = sensor.valid_low <= raw <= sensor.valid_high
        return NONE if finding.renewed else RANGE
    if impossible(sensor, raw):
        return RANGE
    learning = sensor.believed < APPRENTICESHIP or sensor.history < LEAST_HISTORY
    if sensor.bursty or learning or sensor.floor == sensor.ceiling:
        return NONE
    if _switching(sensor, finding):
        return NONE
    if (
        sensor.idles
        and abs(raw) < IDLE * sensor.ceiling < finding.estimates[TRUSTED] + finding.estimates[FAR]
        and not faulty
        and raw != sensor.last_raw
    ):
        return NONE
    flat = raw == sensor.last_raw and sensor.flat > 3 + 2 * sensor.flat_longest
    if sensor.surges and not flat and (raw >= min(sensor.floor, finding.estimates[TRUSTED]) or sensor.rests):
        return NONE
    if raw == sensor.last_raw:
        return sensor.fault if sensor.held else UNDECIDED
    return NONE if finding.context[CROWD] > CROWDED and not faulty else UNDECIDED


@inner
def stranded(sensor: Record, finding: Record) -> bool:
    """A faulty sensor that is well outside its usual range, and far from its estimate, has not recovered."""
    low, high = bounds(sensor, MARGIN / 4)
    far = abs(finding.raw - finding.estimates[TRUSTED]) > max(3 * finding.scales[TRUSTED], sensor.floor - low)
    return bool((sensor.fault or sensor.wild) and sensor.history >= MATURE and far and not low <= finding.raw <= high)


@inner
def settle(sensor: Record, finding: Record) -> None:
    """Count the readings for which a faulty sensor has been lively and steady. Jumpy ones count a quarter."""
    raw, usual = finding.raw, sensor.usual_pace + sensor.motion + grain(sensor)
    moved, off = abs(raw - sensor.latest), raw - finding.estimates[TRUSTED]
    began = sensor.latest == sensor.last_raw and not sensor.fault
    sensor.latest, sensor.still = raw, 0 if moved else sensor.still + 1
    sensor.agitation += 0.1 * (min(moved, 8 * (sensor.agitation + usual)) - sensor.agitation)
    sensor.astray = (
        off
        if began or abs(off - sensor.astray) > abs(off) / 2 + 10 * usual
        else sensor.astray + 0.2 * (off - sensor.astray)
    )
    lively = sensor.held or sensor.still <= 2 * sensor.flat_longest + 8
    room = 2 * finding.scales[TRUSTED] + 0.1 * abs(off) + sensor.spread * min(sensor.lasted / PATIENCE, 3) / 2
    hasty = sensor.together or (sensor.floor == sensor.ceiling and moved > 0)
    if not finding.fault:
        sensor.settled = 0.0 if finding.renewed else 0.8 * sensor.settled
    elif not lively or abs(sensor.astray - sensor.settled_level) > room:
        sensor.settled, sensor.settled_level = 0.0, sensor.astray
    elif moved or sensor.held or sensor.flat_share > 0.1:
        sensor.settled += (1 if sensor.agitation < 4 * usual else 0.25) * (HASTE if hasty else 1)
    if began:
        sensor.together = finding.context[CROWD] > CROWDED
