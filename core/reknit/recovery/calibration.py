"""Slow drift: how far each sensor has moved from its old place in the network.

A model that keeps retraining learns a drift as the truth. So the readings' moving means are also coded on a reference:
the level view, as the first half of the history had it. What that leaves to a sensor's own atom is its drift.
"""

from typing import NamedTuple

import numpy as np

from reknit.arrays import Bools, Floats, Ints
from reknit.recovery.coding import UNKNOWN, loosen
from reknit.recovery.sensors import Sensors

LEAST_STEPS, LEAST_SENSORS = 200, 3  # of history; and of sensors, as of two nothing says which has moved
SMOOTHING = 0.04  # the moving mean's span, as a share of the history
LONGEST_SPAN = 500  # steps
EVERY = 8  # steps between two comparisons
LEAST_DRIFT = 0.75  # standard deviations of the sensor's readings
OWN, PEERS = 5.0, 6.0  # times its own usual departure, and times what its peers show now, relative to theirs
RELEASE, AGREEMENT = 0.7, 0.3  # of the threshold: below which a drift has ended, and below which none had begun
MOST_DRIFTING = 0.25  # the share of a block


class Reference(NamedTuple):
    members: Ints  # (n,)
    centre: Floats  # (n,)
    scale: Floats  # (n,)
    inverse: Floats  # (n, n) P of the level view
    usual: Floats  # (n,) the root mean square of the moving mean's departure then, in scales

    def part(self, kept: Bools) -> "Reference":
        inverse = np.linalg.inv(np.linalg.inv(self.inverse.astype(float))[np.ix_(kept, kept)])
        return Reference(self.members[kept], self.centre[kept], self.scale[kept], inverse, self.usual[kept])


def span_of(steps: int) -> int:
    return min(round(SMOOTHING * steps) + 1, LONGEST_SPAN)


def departures(reference: Reference, means: Floats) -> tuple[Floats, Floats]:
    """Each member's departure from what the others say, and that as a share of its threshold. NaN is left out."""
    z, inverse = np.nan_to_num((means - reference.centre) / reference.scale), reference.inverse[None].astype(float)
    aside = np.isnan(means)
    if aside.any():
        inverse = loosen(inverse, aside.nonzero()[0], np.full((1, aside.sum()), UNKNOWN))
    for _ in range(int(MOST_DRIFTING * len(z)) + 2):
        pulls, weights = inverse[0] @ z, inverse[0].diagonal()
        departure = pulls / weights
        unusual = np.abs(departure) / reference.usual
        worst = (np.abs(pulls) / np.sqrt(weights) * ~aside).argmax(keepdims=True)  # it misleads its neighbours most
        if aside[worst] or unusual[worst] < OWN:
            break
        aside[worst], inverse = True, loosen(inverse, worst, np.full((1, 1), UNKNOWN))
    peers = np.sort(unusual[means == means])[(np.count_nonzero(means == means) - 1) // 2]
    threshold = np.maximum(LEAST_DRIFT, max(OWN, PEERS * peers) * reference.usual)
    return departure * reference.scale, np.abs(departure) / threshold


def review(references: list[Reference], sensors: Sensors, absent: Bools, time: int) -> None:
    """Set each sensor's `drift` and `agreed`. Those that are `absent` keep theirs."""
    drift = sensors.drift * absent
    for reference in references:
        members = reference.members
        present = ~absent[members]
        if np.count_nonzero(present) >= LEAST_SENSORS:
            departure, share = departures(reference, np.where(present, sensors.mean[members], np.nan))
            flagged = present & (share > np.where(sensors.drift[members] != 0, RELEASE, 1))
            drift[members[flagged]] = departure[flagged]
            sensors.agreed[members[present & (share < AGREEMENT)]] = time
    sensors.drift[:] = drift
