"""One step for all the modelled sensors of a network: what to publish, and then closing the step."""

import math

from reknit.arrays import Floats, Ints, inner, kernel
from reknit.recovery.blocks import Block
from reknit.recovery.health import assess, commit
from reknit.recovery.layout import TRUSTED, Record, Records
from reknit.recovery.precedent import review
from reknit.recovery.records import APPRENTICESHIP, MATURE, Fault
from reknit.recovery.rules import PATIENCE, bounds, impossible
from reknit.recovery.tracing import record
from reknit.recovery.tracking import grain
from reknit.recovery.viewing import remember, view

LOUDEST = 0.28  # of the spread: nothing tells white variation beyond this from the real thing, so it is left alone
FREEDOM = 16.0  # of the Student distribution taken for an estimate's error
HALF_WIDTH = 1.63  # of its 90% interval, in standard deviations
MISSES = 0.1  # the share of readings that should fall outside the interval
SCORE_MEMORY = 20_000  # readings


@inner
def _noise_variance(sensor: Record) -> float:
    white = max(min(sensor.nugget[0], sensor.nugget[1]), 0.0) / (sensor.nugget[2] + 1e-300)
    return float(white / math.sqrt(1 + (white / (LOUDEST * sensor.spread) ** 2) ** 2))


@inner
def _denoise(sensor: Record, finding: Record) -> float:
    """Tweedie's formula: the reading plus the noise variance times the slope of its log density.

    The density has heavy tails, so a reading far from the estimate is taken as news and is moved little.
    """
    residual, variance = finding.raw - finding.estimates[TRUSTED], (finding.scales[TRUSTED] / HALF_WIDTH) ** 2
    share = _noise_variance(sensor) * (FREEDOM + 1) / ((FREEDOM - 2) * variance + residual**2)
    return float(finding.raw - min(share, 1.0) * residual)


@inner
def _hear_noise(sensor: Record, finding: Record, step: int) -> None:
    """White noise is the part of a surprise that the next step takes back. Calm stretches show it best."""
    if sensor.stamps[TRUSTED] == step - 1 and sensor.innovation[1]:
        surprise, weight = sensor.innovation
        rate = max(1 / sensor.believed, 1e-3)
        sensor.nugget[0] += rate * (-weight * surprise * finding.step - sensor.nugget[0])
        sensor.nugget[1] += rate * (-weight * surprise * (finding.raw - sensor.last_raw) - sensor.nugget[1])
        sensor.nugget[2] += rate * (weight - sensor.nugget[2])
    scale = finding.scales[TRUSTED]
    sensor.innovation[0] = min(max(finding.raw - finding.estimates[TRUSTED], -2 * scale), 2 * scale)
    sensor.innovation[1] = (sensor.spread / (scale + grain(sensor))) ** 3


@kernel
def admit(sensors: Records, findings: Records, members: Ints, column: Floats) -> Floats:
    """Enter the readings in the findings, and return those that may serve as evidence about other sensors."""
    evidence = column.copy()
    for i in members:
        sensor, findings[i].raw = sensors[i], column[i]
        if sensor.fault or (sensor.believed and impossible(sensor, column[i]) and sensor.settled < PATIENCE):
            evidence[i] = math.nan
    return evidence


def look(sensors: Records, findings: Records, evidence: Floats, blocks: list[Block], step: int, phase: float) -> None:
    for block in blocks:
        view(sensors, findings, evidence, *block[:6], step, phase)


@kernel
def judge(
    sensors: Records,
    findings: Records,
    minds: Records,
    judges: Records,
    members: Ints,
    step: int,
    out: Floats,
) -> None:
    """Assess the members' readings. `out` (4, sensors) gets the fault, the estimate, and its interval."""
    widening = math.exp(minds[0].tally.widening)
    for i in members:
        sensor, finding = sensors[i], findings[i]
        assess(sensor, finding, minds[0], judges[0], step)
        if sensor.believed < APPRENTICESHIP:
            continue
        estimate = finding.estimate
        low, high = estimate - widening * (estimate - finding.low), estimate + widening * (finding.high - estimate)
        least, most = bounds(sensor, 0.2)
        if finding.fault != Fault.RANGE or sensor.history < MATURE:
            least, most = min(least, finding.candidates[0, 0]), max(most, finding.candidates[0, 0])
        floor = max(sensor.valid_low, 0.0 if sensor.never_negative else -math.inf)
        if finding.fault or math.isnan(finding.raw):
            estimate = min(max(estimate, least), most)
        else:
            estimate, floor = finding.raw if finding.renewed else _denoise(sensor, finding), min(floor, finding.raw)
        estimate = min(max(estimate, floor), sensor.valid_high)
        out[0, i], out[1, i] = finding.fault, estimate
        if not (finding.fault or math.isnan(finding.raw)):
            estimate = min(max(finding.estimate, floor), sensor.valid_high)
        out[2, i], out[3, i] = min(max(low, floor), estimate), max(min(high, sensor.valid_high), estimate)
        out[4, i] = estimate


@inner
def _score(sensor: Record, finding: Record, tally: Record) -> None:
    """The trusted track's estimate never saw this reading, so it is a fair test."""
    estimate, widening = finding.estimate, math.exp(tally.widening)
    outside = not widening * (finding.low - estimate) <= finding.raw - estimate <= widening * (finding.high - estimate)
    tally.widening = min(max(tally.widening + 0.002 * (outside - MISSES), 0.0), 1.0)
    tally.scored += 1
    rate = 1 / min(tally.scored, SCORE_MEMORY)
    tally.error += rate * (abs(finding.raw - estimate) / sensor.spread - tally.error)
    tally.last_value_error += rate * (
        abs(finding.raw - finding.candidates[0, 0]) / sensor.spread - tally.last_value_error
    )


@kernel
def close(sensors: Records, findings: Records, minds: Records, members: Ints, step: int, trace: Records) -> bool:
    """Move the members on by their findings, and write the first ones' `trace`. True if a verdict was revised."""
    revised = False
    for i in members:
        sensor, finding = sensors[i], findings[i]
        present, age, finding.revised = not math.isnan(finding.raw), step - sensor.stamps[TRUSTED], 0
        believed = present and not finding.fault
        if believed and sensor.believed >= APPRENTICESHIP and not finding.renewed:
            _hear_noise(sensor, finding, step)
            _score(sensor, finding, minds[0].tally)
        if present:
            review(sensor, finding, minds[0].tally, step)
            commit(sensor, finding, step, True)
        remember(sensor, finding, believed, age)
        revised |= finding.revised > 0
        if i < len(trace):
            record(sensor, finding, trace[i])
    return revised
