"""Orthogonal matching pursuit over a batch of signals, with or without holes."""

import numpy as np
from numpy.typing import ArrayLike

from reknit.arrays import Bools, Floats, Ints
from reknit.dictionary.checks import as_count, as_problem, as_weight
from reknit.dictionary.rows import energies

DEPENDENT = 1e-10  # an atom with less than this share of its energy outside the chosen ones' span adds nothing
EXACT = 1e-24  # a gain below this share of the signal's energy is rounding
BLOCK_ENTRIES = 2**16  # signals × atoms that are coded together: keeps the work in the processor's cache
STRAGGLERS = (
    0.2  # when only this share of a block wants more atoms, it is cheaper to start those again without the rest
)


def omp(
    signals: ArrayLike, dictionary: ArrayLike, sparsity: int | None = None, *, error: float | None = None
) -> Floats:
    """Equation (23): greedily minimise ‖y − x D‖² subject to ‖x‖₀ ≤ T, for each row y of `signals`.

    A row stops at `sparsity` atoms, or as soon as the root mean square of its residual is at most `error`.
    Give either or both. NaN is missing: such a row is fitted on its known entries, and atoms compete by their
    length on those. Atoms need not have unit length. Returns codes, signals × atoms.

    >>> omp([[3, 0, 4], [float("nan"), 2, 0]], np.eye(3), sparsity=1).tolist()
    [[0.0, 0.0, 4.0], [0.0, 2.0, 0.0]]
    """
    rows, atoms = as_problem(signals, dictionary)
    if sparsity is None and error is None:
        raise ValueError("give sparsity, error or both, so that the pursuit knows when to stop")
    limit = len(atoms) if sparsity is None else as_count(sparsity, "sparsity")
    return _code(rows, atoms, limit, 0.0 if error is None else as_weight(error, "error"))


def refit(signals: Floats, dictionary: Floats, support: Bools) -> Floats:
    """Return least-squares codes on a support (signals × atoms): the last step of Algorithm 2."""
    return _code(signals, dictionary, support.sum(axis=1).max(initial=0), 0.0, support)


def _code(signals: Floats, dictionary: Floats, sparsity: int, error: float, allowed: Bools | None = None) -> Floats:
    lengths = np.sqrt(energies(dictionary))
    lengths[lengths == 0] = 1
    atoms = dictionary / lengths[:, None]
    gram, codes = atoms @ atoms.T, np.zeros((len(signals), len(atoms)))
    steps, height = min(sparsity, *atoms.shape), max(1, BLOCK_ENTRIES // len(atoms))
    waiting = np.arange(len(signals))
    while len(waiting):
        block, waiting = waiting[:height], waiting[height:]
        support = None if allowed is None else allowed[block]
        chosen, weights, unfinished = _pursue(signals[block], atoms, gram, steps, error, support)
        if unfinished.any():
            waiting, weights[:, unfinished] = np.append(waiting, block[unfinished]), 0
        taken = weights.nonzero()
        codes[block[taken[1]], chosen[taken]] = weights[taken] / lengths[chosen[taken]]
    return codes


def _pursue(
    signals: Floats, atoms: Floats, gram: Floats, steps: int, error: float, allowed: Bools | None
) -> tuple[Ints, Floats, Bools]:
    """Return the unit atoms that each signal takes and their weights (steps × signals), and the unfinished signals.

    The residual is never formed. `basis[t, i]` is every atom's inner product with the t-th atom of signal i after
    Gram-Schmidt, which also makes it a row of the Cholesky factor. A signal that has stopped takes steps of zero.
    """
    known = ~np.isnan(signals)
    scales: Floats | Bools | None = allowed  # 1 / an atom's length on the known entries, or 0 to bar it
    if complete := known.all():
        counts = np.full(len(signals), signals.shape[1])
    else:
        counts, signals, visible = known.sum(axis=1), np.where(known, signals, 0), known @ (atoms**2).T
        usable = visible > DEPENDENT if allowed is None else (visible > DEPENDENT) & allowed
        scales = usable / np.sqrt(np.maximum(visible, DEPENDENT))
    correlations, energy = signals @ atoms.T, energies(signals)
    excess = energy - error**2 * counts if error else np.full(len(signals), np.inf)
    least, offsets = np.sqrt(EXACT * energy), np.arange(len(signals)) * len(atoms)

    basis = np.empty((steps, *correlations.shape))
    chosen = np.empty((steps, len(signals)), np.intp)
    gains, reciprocals = np.empty((2, steps, len(signals)))  # the latter, of the Cholesky factor's diagonal
    going = np.zeros(len(signals), bool)
    links: list[Floats] = []  # the factor's columns, above the diagonal
    while (t := len(links)) < steps:
        scores = np.abs(correlations)
        if scales is not None:
            scores *= scales
        chosen[t] = best = scores.argmax(axis=1)
        places = offsets + best
        going = (scores.take(places) > least) & (excess > 0) & (t < counts)
        if np.count_nonzero(going) <= STRAGGLERS * len(going):
            break
        link = basis[:t].reshape(t, correlations.size).take(places, axis=1)
        length = 1 if complete else visible.take(places)
        novelty = length - energies(link.T)
        if (dependent := going & (novelty < DEPENDENT * length)).any():
            correlations.put(places[dependent], 0)
            continue
        links.append(link)
        reciprocals[t] = going / np.sqrt(np.where(going, novelty, 1))
        gains[t] = correlations.take(places) * reciprocals[t]
        if t + 1 < steps:
            overlaps = gram.take(best, axis=0) if complete else (atoms.take(best, axis=0) * known) @ atoms.T
            if t:
                overlaps -= np.einsum("si,sik->ik", link, basis[:t])
            np.einsum("i,ik->ik", reciprocals[t], overlaps, out=basis[t])
            correlations -= np.einsum("i,ik->ik", gains[t], basis[t], out=overlaps)
            excess -= gains[t] ** 2

    for t in reversed(range(len(links))):  # back substitution turns the gains into weights
        gains[t] *= reciprocals[t]
        gains[:t] -= links[t] * gains[t]
    return chosen[: len(links)], gains[: len(links)], going & (len(links) < steps)
