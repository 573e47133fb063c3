"""The one sparse linear system of the paper, (s I + β L) x = b, which (17), (22) and interpolation all come to."""

import math
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from reknit.arrays import Floats, Ints, known_mean
from reknit.dictionary.rows import roughly_filled

PRECISE = 1e-12  # residual, relative to the right-hand side
MAX_STEPS = 10_000  # steps grow as the root of β · degree / s, so this covers any ratio of use
FAINT = 1e-9  # pull toward the fallback, relative to the largest degree: felt only by nodes with no path to a value
WEAK = 0.5  # while edges weigh less than this share of the diagonal, Jacobi's cheap steps beat conjugate gradients
DENSE_NODES = 200  # on a stronger graph, a dense solve beats conjugate gradients up to this many
NEARLY_SINGULAR = 1 - 1e-9  # from this share on, a dense solve could be far off without saying so


class Smoother:
    """β L, laid out for solving."""

    def __init__(self, laplacian: csr_array, beta: float) -> None:
        self.matrix = beta * laplacian
        self.degrees = self.matrix.diagonal()
        owners = np.repeat(np.arange(len(self.degrees)), np.diff(self.matrix.indptr))
        edges = owners != self.matrix.indices
        self._neighbours, self._weights = self.matrix.indices[edges].astype(np.intp), -self.matrix.data[edges]
        self._counts = np.bincount(owners[edges], minlength=len(self.degrees))
        self._ends = self._counts.cumsum()

    @cached_property
    def single(self) -> csr_array:
        """The matrix in single precision."""
        return self.matrix.astype(np.float32)

    def solve(self, nodes: Ints, shift: float, right: Floats) -> Floats:
        """Solve (shift I + β Lᴿ) x = `right` for one vector, where Lᴿ is L restricted to `nodes`."""
        rows, columns, weights = self._edges_among(nodes)
        diagonal = shift + self.degrees[nodes]
        start: Floats = right / diagonal
        if not len(rows):
            return start
        shares = weights / diagonal[rows]
        contraction = np.bincount(rows, np.abs(shares)).max()  # each of Jacobi's steps leaves at most this of the error
        if contraction <= WEAK:
            solution = start
            for _ in range(int(math.log(PRECISE, max(contraction, PRECISE)))):
                solution = start + np.bincount(rows, shares * solution[columns], len(nodes))
            return solution
        if len(nodes) <= DENSE_NODES and contraction < NEARLY_SINGULAR:
            dense = np.eye(len(nodes))
            dense[rows, columns] = -shares
            return np.linalg.solve(dense, start)
        return System(self.matrix[nodes][:, nodes], np.array([shift])).solve(right[:, None].copy())[:, 0]

    def _edges_among(self, nodes: Ints) -> tuple[Ints, Ints, Floats]:
        """Return the edges' two ends, as places in `nodes`, and their weights. Indexing the matrix is far slower."""
        order, places = np.arange(len(nodes)), np.full(len(self.degrees), -1)
        places[nodes] = order
        counts = self._counts[nodes]
        rows = order.repeat(counts)
        edges = (self._ends[nodes] - counts.cumsum())[rows] + np.arange(len(rows))
        columns = places[self._neighbours[edges]]
        inside = (columns >= 0).nonzero()[0]
        return rows[inside], columns[inside], self._weights[edges[inside]]


class System:
    """(shifts[k] I + `matrix`) x = b for each column k, in the precision of its arguments."""

    def __init__(self, matrix: csr_array, shifts: Floats) -> None:
        self._matrix, self._shifts = matrix, shifts
        self._preconditioner = 1 / (matrix.diagonal()[:, None] + shifts)

    def solve(self, right: Floats, tolerance: float = PRECISE) -> Floats:
        """Run conjugate gradients from x = 0 on all columns at once, and leave the residual in `right`."""
        solution, direction = np.zeros_like(right), right * self._preconditioner
        work, left = np.empty_like(right), _column_products(right, direction)
        goal = float(left.sum()) * tolerance**2
        for _ in range(MAX_STEPS):
            image = self._matrix @ direction
            image += np.multiply(direction, self._shifts, out=work)
            step = _ratio(left, _column_products(direction, image))
            solution += np.multiply(direction, step, out=work)
            right -= np.multiply(image, step, out=image)
            np.multiply(right, self._preconditioner, out=work)
            before, left = left, _column_products(right, work)
            if float(left.sum()) <= goal:
                return solution
            direction *= _ratio(left, before)
            direction += work
        raise ArithmeticError("the graph term is too strong to solve for: lower beta or the manifold's weights")


def interpolate(values: Floats, laplacian: csr_array, fallback: Floats | None = None) -> Floats:
    """Fill the rows that are wholly NaN, one a node, with what is smoothest on the graph.

    A node with no path to a known row gets `fallback`, by default the mean row.
    """
    blank = np.flatnonzero(np.isnan(values).all(axis=1))
    if not len(blank):
        return values
    fallback = known_mean(values, 0) if fallback is None else fallback
    departures = roughly_filled(values) - fallback
    departures[blank] = 0
    pull = -(laplacian[blank] @ departures)
    shifts = np.full(values.shape[1], FAINT * laplacian.diagonal().max() or 1.0)
    filled = values.copy()
    filled[blank] = fallback + System(laplacian[blank][:, blank], shifts).solve(np.ascontiguousarray(pull), 1e-8)
    return filled


def _column_products(first: Floats, second: Floats) -> Floats:
    products: Floats = np.einsum("ij,ij->j", first, second)
    return products


def _ratio(above: Floats, below: Floats) -> Floats:
    """Divide, with zero for a column that is already solved."""
    return above / np.where(below > 0, below, np.inf)
