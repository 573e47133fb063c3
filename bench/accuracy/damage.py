"""Damage for measuring. Its faults are shaped otherwise than those that the filter was taught on."""

import numpy as np


def spreads(true):
    return np.nanstd(true.clip(*np.nanquantile(true, (0.01, 0.99), axis=0)), axis=0)


def gaps(true, random):
    """Where to hide readings, by kind: single dropouts, outages of a sensor, and of a third or all of the network."""
    steps, sensors = true.shape
    kinds = np.where(random.random(true.shape) < 0.05, "dropout", "").astype("U8")
    for start, sensor in np.argwhere(random.random(true.shape) < 0.002):
        kinds[start : start + random.integers(8, 72), sensor] = "outage"
    for start in np.flatnonzero(random.random(steps) < 0.02):
        group = random.permutation(sensors)[: sensors if random.random() < 0.4 else sensors // 3]
        kinds[start : start + random.integers(2, 16), group] = "group"
    return kinds


def faults(true, random):
    """The readings with about 3% faulty, and where they are."""
    seen, faulty, spread = true.copy(), np.zeros(true.shape, bool), spreads(true)
    for start, sensor in np.argwhere(random.random(true.shape) < 0.0006):
        span = slice(start, start + int(np.exp(random.uniform(np.log(6), np.log(150)))))
        values = true[span, sensor]
        if start < 60 or np.isnan(values[0]) or faulty[span, sensor].any():
            continue
        size, along = random.choice([-1, 1]) * random.uniform(1, 6) * spread[sensor], np.linspace(0, 1, len(values))
        shapes = (
            size * (random.random(len(values)) < 0.25),  # a loose contact
            size * np.minimum(np.arange(1, len(values) + 1) / 3, 1),  # an offset that takes three steps to set in
            size * along**2,  # a drift that gathers pace
            values[0] - values,  # a frozen reading
            size * random.uniform(-0.6, 0.6, len(values)),  # interference
            size / 2 + 0.5 * (values - values[0]),  # a wrong calibration
        )
        error = shapes[random.integers(len(shapes))]
        seen[span, sensor], faulty[span, sensor] = (values + error).round(6), error != 0
    return seen, faulty
