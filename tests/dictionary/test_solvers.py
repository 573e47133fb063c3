"""The solvers pick a method, or a block, by size. None of that may show in a result."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import orthogonal_mp

import reknit


@pytest.mark.parametrize("count", [1, 30, 120, 300])
@pytest.mark.parametrize("beta", [1e-20, 0.05, 0.6, 100])
def test_coefficients_for_few_or_many_users_on_a_weak_or_strong_graph(random, count, beta):
    manifold = reknit.to_laplacian(reknit.neighbour_graph(random.random((400, 2)), 4))
    users, error = random.permutation(400)[:count], random.normal(size=(count, 1))
    expected = np.linalg.solve(np.eye(count) + beta * manifold.toarray()[np.ix_(users, users)], error[:, 0])
    assert_allclose(reknit.update_coefficients(error, [1], manifold, beta, users), expected, atol=1e-10)


def test_omp_on_many_signals_of_which_a_few_need_many_atoms(random, atoms):
    signals = atoms[random.integers(30, size=2500)] + random.normal(0, 0.01, (2500, 20))
    signals[::50] = random.normal(size=(50, 20))
    expected = orthogonal_mp(atoms.T, signals.T, tol=20 * 0.1**2).T
    assert np.count_nonzero(expected, axis=1).max() > 10
    assert_allclose(reknit.omp(signals, atoms, error=0.1), expected, atol=1e-9)


def test_omp_passes_over_an_atom_that_is_nearly_one_already_chosen():
    atoms = [[1, 0, 0], [1, -1e-6, 0], [0, 0, 1]]
    assert_allclose(reknit.omp([[2, 1, 1e-8], [0, 0, 3]], atoms, 2), [[2, 0, 1e-8], [0, 0, 3]])


def test_learning_loads_only_the_sparse_arrays_of_scipy():
    script = (
        "import sys, numpy, reknit; signals = numpy.random.default_rng(0).random((50, 5));"
        "reknit.DualGraphDictionaryLearning(max_iter=2).fit(signals).reconstruct(signals);"
        "assert not {'scipy.linalg', 'scipy.sparse.linalg', 'scipy.special'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
