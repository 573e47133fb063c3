"""Graph regularized pursuit (Section V)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from reknit.arrays import Bools, Floats
from reknit.dictionary.checks import Matrix, as_array, as_count, as_laplacian, as_problem, as_weight
from reknit.dictionary.matching import omp, refit
from reknit.dictionary.rows import energies, pop_largest, residuals
from reknit.dictionary.smoothing import Smoother, System

ADMM_STEPS = 5
RHO = 1.0
TIE = 1e-12  # a gain below this share of a code's energy is rounding
ADMM_TOLERANCE = 0.003  # of each step's correction to X; the next step makes up for what is left


def solve_sylvester(dictionary: ArrayLike, manifold: Matrix, right: ArrayLike, beta: float, rho: float = RHO) -> Floats:
    """Equation (22), transposed: solve X (D Dᵀ + ρI) + β L_c X = `right` for X (signals × atoms).

    In the eigenvectors of D Dᵀ the columns of X part into sparse systems, so L_c is never made dense.
    """
    atoms = as_array(dictionary, "dictionary", None, None)
    target = as_array(right, "right (signals × atoms)", None, len(atoms))
    matrix = as_laplacian(manifold, "manifold", len(target)) * as_weight(beta, "beta")
    shifts, basis = _diagonalise(atoms, as_weight(rho, "rho", positive=True))
    return System(matrix, shifts).solve(target @ basis) @ basis.T


def graph_pursuit(
    signals: ArrayLike,
    dictionary: ArrayLike,
    manifold: Matrix,
    sparsity: int | None = None,
    *,
    beta: float,
    error: float | None = None,
    rho: float = RHO,
    n_iter: int = ADMM_STEPS,
) -> Floats:
    """Algorithm 2: minimise ‖Y − X D‖² + β Tr(Xᵀ L_c X) subject to ‖x‖₀ ≤ T for each row, by ADMM from OMP.

    `manifold` is L_c, signals × signals. It decides which atoms a signal uses; their weights are then plain least
    squares, as in the paper. ADMM can wander on this problem, so unlike there a signal leaves its OMP code only if
    that alone lowers the objective. With `error`, each row keeps as many atoms as `omp` needs to reach it. NaN is
    missing. With `beta=0` this is `omp`. Returns codes, signals × atoms.
    """
    rows, atoms = as_problem(signals, dictionary)
    smoother = Smoother(as_laplacian(manifold, "manifold", len(rows)), as_weight(beta, "beta"))
    rho, n_iter = as_weight(rho, "rho", positive=True), as_count(n_iter, "n_iter")
    codes = omp(rows, atoms, sparsity, error=error)
    return smooth_codes(rows, atoms, codes, smoother, rho, n_iter) if beta else codes


def smooth_codes(
    signals: Floats, dictionary: Floats, codes: Floats, smoother: Smoother, rho: float = RHO, n_iter: int = ADMM_STEPS
) -> Floats:
    """Run Algorithm 2 from the start `codes`, on checked input."""
    if not codes.any():
        return codes
    residual = residuals(signals, dictionary, codes)
    support = _admm_support(residual, dictionary, codes, smoother, rho, n_iter)
    moved = np.flatnonzero((support != (codes != 0)).any(axis=1))
    if not len(moved):
        return codes
    old, new = codes[moved], refit(signals[moved], dictionary, support[moved])
    change, result = new - old, codes.copy()
    slope = 2 * (smoother.matrix @ codes)[moved] + smoother.degrees[moved, None] * change
    roughening = np.einsum("ij,ij->i", slope, change)
    worsening = energies(residuals(signals[moved], dictionary, new)) - energies(residual[moved])
    better = worsening + roughening < -TIE * energies(old)
    result[moved[better]] = new[better]
    return result


def _admm_support(
    residual: Floats, dictionary: Floats, codes: Floats, smoother: Smoother, rho: float, n_iter: int
) -> Bools:
    """Iterate (21), and return where Z is not zero. Only that is kept, so single precision will do."""
    shifts, basis = (part.astype(np.float32) for part in _diagonalise(dictionary, rho))
    scale, system = np.abs(codes).max(), System(smoother.single, shifts)
    owners, atoms = np.divmod(np.flatnonzero(codes != 0), len(dictionary))
    starts = np.searchsorted(owners, np.arange(len(codes) + 1))
    ranks, most = np.arange(len(owners)) - starts[owners], np.diff(starts).max()
    weights = (codes[owners, atoms] / scale).astype(np.float32)
    sparse = csr_array((weights, atoms, starts), codes.shape)  # Z, whose rows keep their number of entries

    # x, z and u are X, Z and U in the eigenvectors of D Dᵀ. Each step solves (22) for the change in x alone, and
    # `right` carries what that solve left over. Holes hold the values that the start gives them.
    x = sparse @ basis
    target, u = x.copy(), np.zeros_like(x)
    right = (residual / scale).astype(np.float32) @ (dictionary.T.astype(np.float32) @ basis)
    right -= smoother.single @ x
    for step in range(1, n_iter + 1):
        x += system.solve(right, ADMM_TOLERANCE)
        u += x
        dense = u @ basis.T
        sparse.indices[:] = pop_largest(np.abs(dense), most)[0][owners, ranks]
        if step == n_iter:
            break
        sparse.data[:] = dense[owners, sparse.indices]
        z = sparse @ basis
        u -= z
        z -= u
        right += rho * (z - target)
        target = z
    support = np.zeros(codes.shape, bool)
    support[owners, sparse.indices] = True
    return support


def _diagonalise(dictionary: Floats, rho: float) -> tuple[Floats, Floats]:
    values, basis = np.linalg.eigh(dictionary @ dictionary.T)
    return np.maximum(values, 0) + rho, basis
