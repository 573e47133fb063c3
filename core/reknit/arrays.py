"""Type names for arrays and stored state, and the mean of an array with holes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

State: TypeAlias = dict[str, Any]
"""A tree whose keys are plain ASCII words and whose leaves are numeric arrays, numbers or bytes."""


def known_mean(values: Floats, axis: int) -> Floats:
    """Return the mean of what is not NaN along an axis, or zero where nothing is."""
    known = ~np.isnan(values)
    mean: Floats = np.where(known, values, 0).sum(axis) / np.maximum(known.sum(axis), 1)
    return mean
