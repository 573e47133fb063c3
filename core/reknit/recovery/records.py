"""What a network is told about its sensors, and what it says of them."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from reknit.arrays import Floats, Ints

MATURE = 1000  # readings, before which a sensor has not shown its range
SENTINEL = 10.0  # error codes (85, -127, 999) lie at least so far off: the only scale for a sensor that never moved
IDLE = 0.15  # of its usual peak: a reading so small is next to nothing
LARGEST = 1e15  # no reading is larger, and the kernels' squares stay finite
APPRENTICESHIP = 16  # believed readings under a model, before which a sensor is not judged


class Fault(IntEnum):
    """What is wrong with a reading. The name, in lower case, is the published reason."""

    NONE = 0
    SPIKE = 1
    STUCK = 2
    OFFSET = 3
    DRIFT = 4
    NOISE = 5
    RANGE = 6


@dataclass(frozen=True)
class Traits:
    """What is known of a sensor before any reading."""

    low: float = -math.inf  # the valid range: readings outside it are faults, and estimates stay inside it
    high: float = math.inf
    bursty: bool = False  # it is never judged: rain
    held: bool = False  # it reports on change, and its last value stands in each step until then
    place: tuple[float, float] | None = None  # latitude and longitude, for the starting Laplacian


class Verdicts(NamedTuple):
    """One step's outcome, an entry a sensor. The numbers are NaN where nothing can be said."""

    fault: Ints  # NONE for a believed or a missing reading
    expected: Floats  # what a healthy sensor would have read: without the reading, if that is believed
    denoised: Floats  # a believed reading less its white noise
    low: Floats
    high: Floats


class Score(NamedTuple):
    """Mean absolute error, in units of a sensor's spread, on recent readings that were hidden from the estimate."""

    error: float
    last_value_error: float
    readings: int


class Graph(NamedTuple):
    """The learned Laplacian's edges, each once, by sensor index."""

    first: Ints
    second: Ints
    weight: Floats
