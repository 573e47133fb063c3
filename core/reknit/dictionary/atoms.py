"""The dictionary update: one atom and its coefficients at a time (Sections III and V)."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from reknit.arrays import Floats, Ints
from reknit.dictionary.checks import Matrix, as_array, as_laplacian, as_problem, as_weight
from reknit.dictionary.rows import residuals
from reknit.dictionary.smoothing import Smoother

Spectrum: TypeAlias = tuple[Floats, Floats]
"""The eigenvalues and eigenvectors of αL."""


def update_atom(error: ArrayLike, coefficients: ArrayLike, laplacian: Matrix = None, alpha: float = 0.0) -> Floats:
    """Equation (11), by way of (12): d = (‖v‖² I + αL)⁻¹ Eᵀ v, not yet scaled to unit length.

    `error` (E, users × sensors) is what the other atoms leave of the signals that use this one, and
    `coefficients` (v) are their weights on it.
    """
    rows = as_array(error, "error", None, None)
    weights = as_array(coefficients, "coefficients", len(rows))
    if not weights.any():
        raise ValueError("coefficients are all zero: no signal uses the atom")
    return _atom(weights @ rows, weights.dot(weights), _checked_spectrum(laplacian, alpha, rows.shape[1]))


def update_coefficients(
    error: ArrayLike, atom: ArrayLike, manifold: Matrix = None, beta: float = 0.0, users: ArrayLike | None = None
) -> Floats:
    """Equation (17): v = (‖d‖² I + β L_cᴿ)⁻¹ E d, which with `beta=0` is equation (10).

    `manifold` is the whole of L_c, and `users` are the indices in it of the rows of `error` (by default, all).
    """
    rows = as_array(error, "error", None, None)
    direction = as_array(atom, "atom", rows.shape[1])
    if not direction.any():
        raise ValueError("atom is zero")
    smoother = _checked_smoother(manifold, beta, len(rows) if users is None else None)
    nodes = np.arange(len(rows) if smoother is None else smoother.matrix.shape[0])
    if smoother is not None and users is not None:
        nodes = nodes[np.asarray(users)]
        if nodes.shape != (len(rows),) or len(np.unique(nodes)) != len(rows):
            raise ValueError(f"users must be {len(rows)} distinct indices, one for each row of error")
    return _coefficients(rows @ direction, direction.dot(direction), smoother, nodes)


def update_dictionary(
    signals: ArrayLike,
    dictionary: ArrayLike,
    codes: ArrayLike,
    *,
    laplacian: Matrix = None,
    alpha: float = 0.0,
    manifold: Matrix = None,
    beta: float = 0.0,
) -> tuple[Floats, Floats]:
    """The dictionary update of Algorithms 1 and 3. Returns a new dictionary and new codes on the same support.

    Each atom in use is updated by (11) and scaled to unit length, then its coefficients by (17). A hole counts
    as what the model now says of it, so it pulls on nothing.
    """
    rows, atoms = as_problem(signals, dictionary)
    weights = as_array(codes, "codes (signals × atoms)", len(rows), len(atoms))
    spectrum = _checked_spectrum(laplacian, alpha, rows.shape[1])
    return sweep(rows, atoms, weights, spectrum, _checked_smoother(manifold, beta, len(rows)))[:2]


def sweep(
    signals: Floats, dictionary: Floats, codes: Floats, spectrum: Spectrum | None, smoother: Smoother | None
) -> tuple[Floats, Floats, Floats]:
    """Update every atom in turn, on checked input. Returns the dictionary, the codes and the residual."""
    residual = residuals(signals, dictionary, codes)
    known = ~np.isnan(signals)
    complete = known.all()
    dictionary, usage = dictionary.copy(), codes.T.copy()
    for atom, weights, used in zip(dictionary, usage, usage != 0, strict=True):
        users = used.nonzero()[0]
        if not len(users):
            continue
        # E is `rest` plus the atom's own part, and is never formed: the products with it are taken term by term.
        rest, old, before = residual.take(users, axis=0), atom.copy(), weights[users]
        energy = before.dot(before)
        direction = _atom(before.dot(rest) + energy * old, energy, spectrum)
        if (length := math.sqrt(direction.dot(direction))) > 0:
            atom[:] = direction / length
        pull = rest.dot(atom) + old.dot(atom) * before
        weights[users] = after = _coefficients(pull, atom.dot(atom), smoother, users)
        rest += np.array([before, -after]).T.dot(np.array([old, atom]))
        residual[users] = rest if complete else rest * known[users]
    return dictionary, usage.T, residual


def spectrum_of(laplacian: Floats, alpha: float) -> Spectrum | None:
    """Decompose αL once, for (12)."""
    if not alpha:
        return None
    values, vectors = np.linalg.eigh(laplacian)
    values[values < 1e-12 * values[-1]] = 0  # rounding must not hide the null space from small signals
    return alpha * values, vectors


def _atom(pull: Floats, energy: float, spectrum: Spectrum | None) -> Floats:
    """Equation (12), from Eᵀv and ‖v‖²."""
    if spectrum is None:
        return pull / energy
    values, vectors = spectrum
    atom: Floats = vectors.dot(pull.dot(vectors) / (energy + values))
    return atom


def _coefficients(pull: Floats, energy: float, smoother: Smoother | None, users: Ints) -> Floats:
    """Equation (17), from E d and ‖d‖²."""
    return pull / energy if smoother is None else smoother.solve(users, energy, pull)


def _checked_spectrum(laplacian: Matrix, alpha: float, size: int) -> Spectrum | None:
    if not as_weight(alpha, "alpha"):
        return None
    if laplacian is None:
        raise ValueError("alpha above 0 needs a laplacian")
    return spectrum_of(as_laplacian(laplacian, "laplacian", size).toarray(), alpha)


def _checked_smoother(manifold: Matrix, beta: float, size: int | None) -> Smoother | None:
    if not as_weight(beta, "beta"):
        return None
    if manifold is None:
        raise ValueError("beta above 0 needs a manifold")
    return Smoother(as_laplacian(manifold, "manifold", size), beta)
