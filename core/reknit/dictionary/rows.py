"""Operations on the rows of a matrix that several algorithms share."""

import numpy as np

from reknit.arrays import Floats, Ints, known_mean


def energies(rows: Floats) -> Floats:
    """Return each row's squared length."""
    squares: Floats = np.einsum("ij,ij->i", rows, rows)
    return squares


def unit(rows: Floats) -> Floats:
    """Return the rows at unit length. A zero row stays zero."""
    lengths = np.sqrt(energies(rows))
    return rows / np.where(lengths > 0, lengths, 1)[:, None]


def pop_largest(scores: Floats, count: int) -> tuple[Ints, Floats]:
    """Return the columns and values of each row's `count` largest scores, largest first, overwriting them.

    For the few that are wanted here, repeated argmax is several times quicker than argpartition.
    """
    scores = np.ascontiguousarray(scores)
    flat, offsets = scores.ravel(), np.arange(len(scores)) * scores.shape[1]
    columns = np.empty((count, len(scores)), np.intp)
    values = np.empty((count, len(scores)), scores.dtype)
    for rank in range(count):
        places = offsets + scores.argmax(axis=1, out=columns[rank])
        values[rank] = flat[places]
        flat[places] = -np.inf
    return columns.T, values.T


def roughly_filled(signals: Floats) -> Floats:
    """Fill each hole with its sensor's mean plus its signal's mean departure from those."""
    levels = known_mean(signals, 0)
    return np.where(np.isnan(signals), levels + known_mean(signals - levels, 1)[:, None], signals)


def residuals(signals: Floats, dictionary: Floats, codes: Floats) -> Floats:
    """Return Y − XD, with zero in the holes."""
    residual = codes @ dictionary
    np.subtract(signals, residual, out=residual)
    residual[np.isnan(residual)] = 0
    return residual
