"""Graph construction (Section II).

A node is a row of `points`: a sensor's coordinates, its readings (`signals.T`), or a whole signal for the manifold.
The three `*_graph` functions return sparse edge weights W, and `to_laplacian` turns those into L.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, diags_array, vstack

from reknit.arrays import Floats, Ints, known_mean
from reknit.dictionary.checks import Matrix, as_array, as_count, as_symmetric, as_weight
from reknit.dictionary.rows import energies, pop_largest

BLOCK_ROWS = 128  # distances are made this many rows at a time, so that nothing signals × signals is ever dense
NEIGHBOURS = 8
MANIFOLD_WIDTH = 0.3  # σ of the manifold as a share of the signals' spread: only signals that are truly alike count
WEAKEST_EDGE = 0.01  # kernel value below which an edge of the manifold costs time and changes nothing


def distance_blocks(points: Floats) -> Iterator[Floats]:
    """Yield squared distances, some rows at a time, with infinity from a node to itself.

    With holes, a distance is taken over the coordinates that both nodes have and scaled up to all of them.
    It is infinite if they share none.
    """
    known = ~np.isnan(points)
    centred = np.where(known, points - known_mean(points, 0), 0)
    if complete := known.all():
        lengths, ones = energies(centred)[:, None], np.ones((len(points), 1))
    else:
        lengths, ones = centred**2, known.astype(float)
    left, right = np.hstack([lengths, ones, -2 * centred]), np.hstack([ones, lengths, centred])
    for start in range(0, len(points), BLOCK_ROWS):
        block = np.abs(left[start : start + BLOCK_ROWS] @ right.T)
        if not complete:
            shared = ones[start : start + BLOCK_ROWS] @ ones.T / points.shape[1]
            block = np.divide(block, shared, out=np.full_like(block, np.inf), where=shared > 0)
        np.fill_diagonal(block[:, start:], np.inf)
        yield block


def gaussian_graph(points: ArrayLike, sigma: float, radius: float | None = None) -> csr_array:
    """Equation (5): W_ij = exp(−d²(i, j) / 2σ²) where d(i, j) ≤ `radius` (κ), and 0 elsewhere.

    >>> gaussian_graph([[0], [1], [3]], sigma=1, radius=2).toarray().round(2).tolist()
    [[0.0, 0.61, 0.0], [0.61, 0.0, 0.14], [0.0, 0.14, 0.0]]
    """
    width = 2 * as_weight(sigma, "sigma", positive=True) ** 2
    return _undirected(vstack([csr_array(np.exp(-block / width)) for block in _within(points, radius)], "csr"))


def inverse_distance_graph(points: ArrayLike, radius: float | None = None) -> csr_array:
    """W_ij = 1 / d(i, j) where d(i, j) ≤ `radius`, as in Sections VI-B and VI-C.

    Nodes at the same place are joined as strongly as the closest pair that is not.

    >>> inverse_distance_graph([[0], [1], [3]], radius=2).toarray().round(2).tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.5], [0.0, 0.5, 0.0]]
    """
    nodes = as_array(points, "points", None, None, holes=True)
    same = 1e-12 * _spread(nodes) + 1e-200  # squared distances below this are rounding
    graph = vstack([csr_array(np.maximum(block, same / 4) ** -0.5) for block in _within(nodes, radius)], "csr")
    apart = graph.data < same**-0.5
    graph.data[~apart] = graph.data[apart].max() if apart.any() else 1
    return _undirected(graph)


def neighbour_graph(points: ArrayLike, n_neighbours: int = NEIGHBOURS, sigma: float | None = None) -> csr_array:
    """Join each node to its nearest neighbours, and them to it: by weight 1, or by the kernel of (5) with `sigma`.

    >>> neighbour_graph([[0], [1], [3]], n_neighbours=1).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
    """
    columns, distances = _nearest(as_array(points, "points", None, None, holes=True), n_neighbours)
    if sigma is None:
        return _from_neighbours(columns, np.isfinite(distances).astype(float))
    return _from_neighbours(columns, np.exp(-distances / (2 * as_weight(sigma, "sigma", positive=True) ** 2)))


def to_laplacian(weights: Matrix, gamma: float | None = 1.0) -> csr_array:
    """Return L = Δ − W, scaled to trace γN unless `gamma` is None or there is no edge.

    >>> to_laplacian([[0, 2, 0], [2, 0, 1], [0, 1, 0]]).toarray().tolist()
    [[1.0, -1.0, 0.0], [-1.0, 1.5, -0.5], [0.0, -0.5, 0.5]]
    """
    graph = as_symmetric(weights, "weights")
    if (graph.data < 0).any():
        raise ValueError("weights must not be negative")
    laplacian = _laplacian(graph)
    if gamma is not None and (trace := laplacian.trace()) > 0:
        laplacian.data *= as_weight(gamma, "gamma", positive=True) * graph.shape[0] / trace
    return laplacian


def manifold_laplacian(signals: ArrayLike, n_neighbours: int = NEIGHBOURS, *, consecutive: float = 0.0) -> csr_array:
    """Return a sparse L_c (signals × signals): the estimator's default manifold.

    Each signal is joined to its nearest neighbours by the kernel of (5) over their number, so a signal among
    near copies has a degree of about 1 and one that resembles no other is left alone. Those weights are then scaled
    by the share of the signals' energy that varies: neighbours on different atoms pay for their whole energy, and
    without this a common offset would drown the fit. For a time series, `consecutive` adds an edge of that weight
    between each row and the next.
    """
    rows = as_array(signals, "signals", None, None, holes=True)
    columns, distances = _nearest(rows, n_neighbours)
    spread, energy = _spread(rows), known_mean(rows**2, 0).sum()
    weights = np.exp(-distances / (2 * MANIFOLD_WIDTH**2 * spread or 1))
    strength = spread / (energy or 1) / n_neighbours
    graph = _from_neighbours(columns, np.where(weights < WEAKEST_EDGE, 0, strength * weights))
    if as_weight(consecutive, "consecutive") and len(rows) > 1:
        graph = graph + diags_array([float(consecutive)] * 2, offsets=[-1, 1], shape=graph.shape)
    return _laplacian(graph)


def _spread(points: Floats) -> float:
    """Return the mean squared distance of a node from the centre."""
    return float(known_mean((points - known_mean(points, 0)) ** 2, 0).sum())


def _within(points: ArrayLike, radius: float | None) -> Iterator[Floats]:
    limit = np.inf if radius is None else as_weight(radius, "radius") ** 2 * (1 + 1e-9)  # rounding must not cut a tie
    for block in distance_blocks(as_array(points, "points", None, None, holes=True)):
        yield np.where(block <= limit, block, np.inf)


def _nearest(points: Floats, n_neighbours: int) -> tuple[Ints, Floats]:
    count = min(as_count(n_neighbours, "n_neighbours"), len(points) - 1)
    columns, closeness = zip(*(pop_largest(-block, count) for block in distance_blocks(points)), strict=True)
    return np.vstack(columns), -np.vstack(closeness)


def _from_neighbours(columns: Ints, weights: Floats) -> csr_array:
    size, count = columns.shape
    return _undirected(csr_array((weights.ravel(), columns.ravel(), np.arange(size + 1) * count), (size, size)))


def _undirected(graph: csr_array) -> csr_array:
    return graph.maximum(graph.T)


def _laplacian(graph: csr_array) -> csr_array:
    nodes = np.arange(graph.shape[0] + 1)
    return csr_array((graph.sum(axis=1), nodes[:-1], nodes), graph.shape) - graph
