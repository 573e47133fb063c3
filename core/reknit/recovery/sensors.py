"""A sensor's record: its traits, and what its history says of its scale."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.recfunctions import repack_fields

from reknit.arrays import Bools, Floats
from reknit.recovery.layout import SENSOR, SLOTS, Records
from reknit.recovery.records import IDLE, MATURE, SENTINEL, Traits

TRAITS = ["valid_low", "valid_high", "rests", "surges", "bursty", "held", "place"]
SCALES = [
    "history",
    "center",
    "spread",
    "resolution",
    "floor",
    "ceiling",
    "never_negative",
    "zero_share",
    "idles",
    "seen_a_day",
    "family",
    "step_variance",
    "profile",
]
OUTLINE = [*TRAITS, *SCALES, "origin", "reach"]
GROSS = 25.0  # central ranges from the median
PRECISION = 0.02  # of the median: the least central range that is assumed
FAMILY = 8  # sensors, at least
CREEP = 0.3  # of the usual range
PROFILE_WIDTH = 1.5  # slots, at least


def new_sensors(traits: Sequence[Traits]) -> Records:
    sensors = np.zeros(len(traits), SENSOR)
    sensors[TRAITS] = [(t.low, t.high, False, False, t.bursty, t.held, t.place or (np.nan, np.nan)) for t in traits]
    sensors["reach"], sensors["earlier"] = (np.inf, -np.inf), np.nan
    return sensors


def outline(sensors: Records) -> Records:
    """A copy of what training needs of them."""
    return np.array(repack_fields(sensors[OUTLINE]))


def untrained(outlines: Records) -> Records:
    """Sensors that know their traits and scales, but have seen no reading."""
    fresh = np.zeros(len(outlines), SENSOR)
    fresh[OUTLINE], fresh["last_raw"] = outlines[OUTLINE], outlines["center"]
    return fresh


def quantiles(values: Floats, levels: Sequence[float]) -> Floats:
    """Of each column, without NaN, by the nearest rank. numpy's own is a Python loop over the columns."""
    ranks = np.multiply.outer(levels, np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)).round().astype(int)
    return np.take_along_axis(np.sort(values, axis=0), ranks, axis=0)


def gross_distance(values: Floats, tail: float) -> tuple[Floats, Floats]:
    """Each column's median, and how far from it a reading is gross. `tail` is left out of the central range."""
    low, median, high = quantiles(values, (tail, 0.5, 1 - tail))
    distance = GROSS * np.maximum(high - low, PRECISION * np.abs(median))
    return median, np.where(high > low, distance, np.where(median == 0, np.inf, np.maximum(distance, SENTINEL)))


def without_gross(values: Floats, unchecked: Bools) -> Floats:
    """Drop the wild readings that came before anything could check them."""
    median, distance = gross_distance(values, 0.15)
    return np.where((np.abs(values - median) > distance / 2) & (values != 0) & unchecked, np.nan, values)


def measure(sensors: Records, values: Floats, phases: Floats, days: float) -> None:
    """Set the SCALES from believed `values` (steps, sensors), of which each column has some."""
    known = ~np.isnan(values)
    low, median, high = quantiles(values, (0.005, 0.5, 0.995))
    steps = np.abs(np.diff(values, axis=0))
    gaps = np.diff(np.sort(values, axis=0), axis=0)
    distinct = gaps > 1e-12 * np.abs(median)
    resolution = quantiles(np.where(distinct, gaps, np.nan), (0.5,))[0]
    # One that has shown a level or two at most moves at least by its last decimal.
    sensors["resolution"] = resolution = np.where(
        distinct.sum(axis=0) < 2, np.fmin(resolution, _last_decimal(median)), resolution
    )
    clipped = values.clip(low, high)
    # A range that is well known widens only slowly, so that nothing can creep out of it from one training to the next.
    creep = np.where(
        sensors["history"] >= MATURE, CREEP * (sensors["ceiling"] - sensors["floor"]) + 4 * resolution, np.inf
    )
    low = np.maximum(low, np.minimum(sensors["floor"], sensors["reach"][:, 0]) - creep).clip(None, high)
    high = np.minimum(high, np.maximum(sensors["ceiling"], sensors["reach"][:, 1]) + creep).clip(low)
    sensors["history"] = np.maximum(sensors["history"], counts := known.sum(axis=0))
    sensors["floor"], sensors["ceiling"] = low, high
    sensors["center"] = center = np.nanmean(clipped, axis=0)
    sensors["spread"] = spread = np.maximum(np.nanstd(clipped, axis=0), resolution) + 1e-30
    sensors["zero_share"] = (values == 0).sum(axis=0) / counts
    sensors["never_negative"] = (values < 0).sum(axis=0) <= 0.002 * counts * ~(values[-100:] < 0).any(axis=0)
    sensors["idles"] = (np.abs(values) < IDLE * high).sum(axis=0) > 0.25 * counts
    family = np.quantile(low - spread, 0.25), np.quantile(high + spread, 0.75)
    among = (np.median(low) < center) & (low < np.median(high)) & (len(sensors) >= FAMILY)
    quiet = among & (np.median(high - low) > 1.5 * (high - low))
    sensors["family"] = np.where(quiet[:, None], family, 0)
    typical = np.nansum(np.minimum(steps, 2 * spread) ** 2, axis=0) + 0.1 * spread**2
    sensors["step_variance"] = typical / ((~np.isnan(steps)).sum(axis=0) + 1)
    sensors["seen_a_day"] |= days * (1 - known.argmax(axis=0) / len(known)) > 1
    sensors["profile"] = _profiles(np.where(known, clipped - center, 0), known, phases).T if days > 1 else 0


def _last_decimal(values: Floats) -> Floats:
    places = 10.0 ** -np.arange(7)
    multiples = values[:, None] / places
    whole = np.abs(multiples - multiples.round()) < 1e-6
    decimal: Floats = np.where(whole.any(axis=1), places[whole.argmax(axis=1)], places[-1])
    return np.maximum(decimal, 1e-4 * np.abs(values))


def _profiles(deviations: Floats, known: Floats, phases: Floats) -> Floats:
    """The mean by time of day (slots, sensors), smoothed around the clock and leaning to the latest days."""
    apart = np.abs(phases * SLOTS - np.arange(SLOTS)[:, None])
    near = 1 / (1 + np.square(np.minimum(apart, SLOTS - apart) / PROFILE_WIDTH))
    weights = near * near * near * np.linspace(0.3, 1, len(phases))
    return np.asarray(weights @ deviations / (weights @ known + 1e-9))
