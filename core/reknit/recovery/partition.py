"""Splitting a large network along its graph, so that cost grows only linearly with its size."""

import numpy as np

from reknit.arrays import Floats, Ints, known_mean
from reknit.recovery.coding import SWING, signals_of

SKETCH_STEPS = 1024
LARGEST_GRAPH = 600  # sensors whose whole graph is cheap to cut
NEIGHBOURS = 5
ROUNDS = 12


def split(values: Floats, largest: int, random: np.random.Generator) -> list[Ints]:
    """Group the columns of `values` (steps, sensors) into blocks of at most `largest` that move together."""
    if values.shape[1] <= largest:
        return [np.arange(values.shape[1])]
    parts = np.array_split(values[-SKETCH_STEPS:], values.shape[1] // largest, axis=1)  # which bounds the memory
    moves = np.vstack([_swings(part) for part in parts])
    moves /= np.linalg.norm(moves, axis=1, keepdims=True) + 1e-9
    return _bisect(np.arange(len(moves)), moves, largest, random)


def _swings(values: Floats) -> Floats:
    swings = signals_of(values, known_mean(values, 0))[SWING]
    swings /= np.sqrt(known_mean(swings**2, 0)) + 1e-300
    return np.asarray(np.nan_to_num(swings).clip(-3, 3).T, np.float32)


def _bisect(members: Ints, moves: Floats, largest: int, random: np.random.Generator) -> list[Ints]:
    if len(members) <= largest:
        return [np.sort(members)]
    own = moves[members]
    order, costs = _along_graph(own) if len(members) <= LARGEST_GRAPH else _along_spread(own, random)
    third = len(members) // 3
    cut = third + 1 + int(costs[third : len(members) - third - 1].argmin())
    return [block for part in np.split(members[order], [cut]) for block in _bisect(part, moves, largest, random)]


def _along_graph(moves: Floats) -> tuple[Ints, Floats]:
    """Order the sensors by the Fiedler vector of their neighbour graph, with the weight that each cut would sever."""
    alike = np.abs(moves @ moves.T) - 2 * np.eye(len(moves))
    weights = np.where(alike >= np.sort(alike, axis=1)[:, -min(NEIGHBOURS, len(moves) - 1), None], alike**4, 0)
    weights += weights.T + 1e-3 * weights.mean() + 1e-12  # faint edges keep it in one piece
    scale = weights.sum(axis=1) ** -0.5
    order = np.argsort(np.linalg.eigh(weights * scale * scale[:, None])[1][:, -2] * scale, kind="stable")
    ordered = weights[np.ix_(order, order)]
    return order, np.cumsum(np.triu(ordered, 1).sum(axis=1) - np.tril(ordered, -1).sum(axis=1))


def _along_spread(moves: Floats, random: np.random.Generator) -> tuple[Ints, Floats]:
    """In linear time: order them along the leading direction of their moves. A wide gap is a cheap cut."""
    centred, place = moves - moves.mean(axis=0), random.normal(size=len(moves)).astype(np.float32)
    for _ in range(ROUNDS):
        place = centred @ (place @ centred)
        place /= np.linalg.norm(place) + 1e-20
    order = np.argsort(place, kind="stable")
    return order, -np.diff(place[order])
