"""What the coding and the filter make of one small network. It is stored with the weights, and a test compares it."""

import numpy as np

from bench.teach.series import code
from reknit.recovery import filter

STEPS, SENSORS, STEP = 100, 4, 1_800_000_000


def probe(weights):
    steps, sensors = np.mgrid[:STEPS, :SENSORS]
    seen = (
        np.sin(steps / 7) * (1 + sensors / 3) + 0.2 * np.sin(steps * (1.3 + sensors)) + 0.1 * np.sin(steps**2 + sensors)
    )
    seen[70:80, 0] += 4
    seen[75:85, 1], seen[82:90, 2] = np.nan, seen[81, 2]
    state, outputs = filter.start(SENSORS), []
    for y, views in zip(seen.astype(np.float32), code(steps[:, 0] * STEP, seen, seen), strict=True):
        state, output = filter.step(np, np.asarray, weights, state, y, views, np.zeros(SENSORS))
        outputs.append(np.vstack([views, *output]))
    return np.array(outputs[40::10], np.float32)
