"""Choosing atoms: a first dictionary, and a way out of the local minima that the paper's iteration stays in."""

import numpy as np

from reknit.arrays import Bools, Floats
from reknit.dictionary.rows import energies, roughly_filled, unit

POWER_STEPS = 4  # enough to find a direction that stands out, and no other matters
BLOCK_ATOMS = 12  # searched together: more save calls, but multiply more rows that an atom does not use
MOST_RENEWED = 0.1  # share of the atoms in one round: each estimate below assumes that the others stay
COST_SHARE = 0.5  # of the loss that an atom's twin cannot make up, the other atoms make up about half


def first_dictionary(signals: Floats, n_atoms: int, random: np.random.Generator) -> Floats:
    """Return randomly chosen signals at unit length, and random atoms if there are too few."""
    usable = np.flatnonzero(np.nansum(signals**2, axis=1))
    chosen = roughly_filled(signals)[random.permutation(usable)[:n_atoms]]
    return unit(np.vstack([chosen, random.standard_normal((n_atoms - len(chosen), signals.shape[1]))]))


def renew_atoms(dictionary: Floats, codes: Floats, residual: Floats, random: np.random.Generator) -> Floats:
    """Move the atoms that are cheapest to lose to where one atom does the work of two.

    Losing an atom costs the part of its energy that its nearest twin cannot take over, so idle and duplicate
    atoms cost nothing. An atom that stands for two leaves its users' residuals along one direction, and is split
    along it. An exchange is made only if it is expected to win more than it costs.
    """
    used, directions = codes.T != 0, random.standard_normal(dictionary.shape)
    for start in range(0, len(dictionary), BLOCK_ATOMS):
        block = slice(start, start + BLOCK_ATOMS)
        directions[block] = _leading(residual, used[block], dictionary[block], directions[block])
    strengths, loads = np.sqrt(energies(directions)), energies(codes.T)
    likeness = (dictionary @ dictionary.T) ** 2
    np.fill_diagonal(likeness, 0)
    twins, costs = likeness.argmax(axis=1), loads * (1 - likeness.max(axis=1))

    renewed, taken = dictionary.copy(), np.zeros(len(dictionary), bool)
    cheapest = iter(np.argsort(costs))
    for split in np.argsort(-strengths)[: int(np.ceil(MOST_RENEWED * len(dictionary)))]:
        if taken[split]:
            continue
        taken[split] = True
        lost = next((atom for atom in cheapest if not taken[atom]), None)
        if lost is None or strengths[split] <= COST_SHARE * max(costs[lost], 0):
            break
        taken[[lost, twins[lost]]] = True
        offset = directions[split] / strengths[split] * np.sqrt(strengths[split] / loads[split])
        renewed[[split, lost]] = dictionary[split] + offset, dictionary[split] - offset
    return unit(renewed)


def _leading(residual: Floats, used: Bools, atoms: Floats, directions: Floats) -> Floats:
    """Return the leading direction across each atom of its users' residuals, with their energy along it as its length.

    `used` is atoms × signals, and `directions` are where the power iteration starts.
    """
    users = used.any(axis=0)
    rows, mask = residual[users], used[:, users].astype(float, order="C")
    for _ in range(POWER_STEPS):
        directions = (unit(directions) @ rows.T * mask) @ rows
        directions -= np.einsum("ij,ij->i", directions, atoms)[:, None] * atoms
    return directions
