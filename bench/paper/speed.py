"""CPU time and memory, beside SPAMS and scikit-learn."""

import resource
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

import reknit
from bench.paper.synthetic import GRAPH2DL, make_problem


def cost(call: Callable[[], object], repeat: int = 5) -> float:
    """The least CPU time of several calls, which leaves out what only the first has to load."""
    return min(timeit.repeat(call, timer=time.process_time, repeat=repeat, number=1))


def large_fit() -> tuple[float, float]:
    """Seconds, and this process's peak memory in MB."""
    signals = make_problem(0, n_signals=20_000).train
    with threadpool_limits(1):
        seconds = cost(lambda: reknit.DualGraphDictionaryLearning(**GRAPH2DL, random_state=0).fit(signals), 1)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def warm_fit(n_sensors: int, n_signals: int, n_atoms: int) -> float:
    signals = make_problem(0, n_sensors, n_signals).train
    signals[np.random.default_rng(0).random(signals.shape) < 0.2] = np.nan
    model = reknit.DualGraphDictionaryLearning(n_atoms, max_iter=3, warm_start=True, random_state=0)
    return cost(lambda: model.fit(signals))


def run() -> None:
    import spams  # here, so that the process whose memory is measured does not load the peers
    from sklearn.linear_model import orthogonal_mp_gram

    from bench.pages import table
    from bench.paper.page import publish
    from bench.paper.peers import spams_dictionary

    small = warm_fit(10, 100, 12), warm_fit(200, 512, 48)
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        seconds, megabytes = pool.submit(large_fit).result()
    problem = make_problem(0)
    signals, atoms = problem.train, problem.dictionary
    known = np.random.default_rng(0).random(signals.shape) > 0.3
    holed, wide = np.where(known, signals, np.nan), make_problem(0, 578, 1).dictionary
    model = reknit.DualGraphDictionaryLearning(**GRAPH2DL, random_state=0)
    ours = {
        "fit": cost(lambda: model.fit(signals), 2),
        "omp": cost(lambda: reknit.omp(signals, atoms, 4)),
        "masked": cost(lambda: reknit.omp(holed, atoms, 4)),
    }
    peers = [
        ("graph²DL fit", "fit", "SPAMS `trainDL`", lambda: spams_dictionary(signals, 200)),
        ("`omp`", "omp", "SPAMS `omp`", lambda: spams.omp(signals.T, np.asfortranarray(atoms.T), L=4, numThreads=1)),
        (
            "`omp`",
            "omp",
            "scikit-learn",
            lambda: orthogonal_mp_gram(atoms @ atoms.T, atoms @ signals.T, n_nonzero_coefs=4),
        ),
        (
            "`omp`, 30% holes",
            "masked",
            "SPAMS `ompMask`",
            lambda: spams.ompMask(signals.T, np.asfortranarray(atoms.T), known.T, L=4, numThreads=1),
        ),
    ]
    rows = []
    for job, key, peer, call in peers:
        theirs = cost(call, 2 if key == "fit" else 5)
        rows.append([job, shown(ours[key]), f"{peer}: {shown(theirs)}", f"{theirs / ours[key]:.1f}×"])
    alone = {
        "`transform`": shown(cost(lambda: model.transform(signals), 2)),
        "`reconstruct`": shown(cost(lambda: model.reconstruct(signals), 2)),
        "`learn_laplacian`, 578 sensors, 1,156 atoms": shown(cost(lambda: reknit.learn_laplacian(wide), 2)),
        "graph²DL fit, 20,000 signals": f"{shown(seconds)}, peak {megabytes:.0f} MB",
        "3 warm iterations, 20% holes: 10 sensors, 100 signals, 12 atoms": shown(small[0]),
        "the same: 200 sensors, 512 signals, 48 atoms": shown(small[1]),
    }
    rows += [[job, figure, "", ""] for job, figure in alone.items()]
    publish("speed", table(["job", "reknit", "peer", "peer / reknit"], rows))


def shown(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
