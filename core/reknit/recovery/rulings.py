"""The few rules that stand above the filter, for what lies beyond the spans and sizes that it was taught on.

Distances are in spreads, a sensor's mean distance from its centre, beyond any excursion that has faded before.
"""

import numpy as np

from reknit.arrays import Bools, Floats
from reknit.recovery.coding import CHANNELS, PLACE
from reknit.recovery.filter import CANDIDATES, State
from reknit.recovery.records import Fault
from reknit.recovery.sensors import Sensors

GROSS, LEAST_READINGS = 15.0, 100  # a reading so far off is doubted whatever the others do
FAR, MATURE = 6.0, 500  # and one that is still so far off has not recovered, once a sensor has so many readings
LONG_DOUBT = 100  # steps, after which a sensor's own last level is no evidence any more
BAND = 4.0  # long-run mean errors of the level view, within which a sensor then agrees with its network
HARMLESS = 0.15  # a reading so near its repair is not worth a flag
ALONE = np.log(0.3)  # a level view that leaves this share of the variance says little
LEVEL_DOUBT = CHANNELS.index("level_doubt")


def gross(state: State, sensors: Sensors, y: Floats, seasoned: bool) -> Bools:
    """`seasoned` says that the network has run for some hours."""
    distance = np.minimum(np.abs(y - state.centre) - state.precedent, np.abs(y - state.mended))
    scale = state.spread + state.grain
    far = (distance > GROSS * scale) & (state.count > LEAST_READINGS) & (scale > 0)
    if seasoned and sensors.fault.any():
        far |= (distance > FAR * scale) & (sensors.fault > 0) & (state.count - state.age > MATURE)
    return far


def resting(state: State, sensors: Sensors, column: Floats, y: Floats, views: Floats) -> Bools:
    """It stays at zero, and no neighbour says that it should not."""
    alone = ~(views[LEVEL_DOUBT] < ALONE)
    return (column == 0) & (y == state.raw) & alone & ((sensors.fault == Fault.NONE) | (sensors.fault == Fault.STUCK))


def harmful(state: State, y: Floats, repair: Floats) -> Bools:
    return np.abs(y - repair) > HARMLESS * state.spread


def lapse(state: State, sensors: Sensors, views: Floats, young: bool) -> None:
    """End long doubts: of a sensor that stands where its network allows, or that has been doubted for most of its life.

    The second holds only in a `young` network, whose first hours need not have been usual.
    """
    long = (sensors.fault > 0) & (sensors.fault != Fault.STUCK) & (state.age > LONG_DOUBT)
    if long.any():
        place = np.where(views[PLACE] == views[PLACE], views[PLACE], state.centre)
        agrees = np.abs(state.raw - place) < BAND * state.strays[CANDIDATES - 2]
        believe(state, sensors, long & (agrees | (young & (2 * state.age > state.count))))


def believe(state: State, sensors: Sensors, chosen: Bools) -> None:
    """Take the last readings of some sensors for true."""
    offset = (state.raw - state.mended) * chosen
    state.candidates[:] += offset
    state.precedent[:] = np.maximum(state.precedent, np.abs(offset))
    state.mended[chosen] = state.raw[chosen]
    for part in (state.hidden, state.offset, state.slope, state.age, sensors.fault):
        part[..., chosen] = 0
