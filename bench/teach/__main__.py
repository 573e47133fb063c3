"""Teach the filter that reknit ships, on simulated networks alone: `python -m bench.teach`, under an hour on two cores.

Run it after any change to the coding, the fitting or the filter.
"""

import argparse
import os
import time
from multiprocessing import get_context
from pathlib import Path

os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2 --xla_cpu_multi_thread_eigen=false"

import numpy as np

from bench.teach.probe import probe
from bench.teach.series import simulate
from reknit.recovery.filter import WEIGHTS

NETWORKS, UPDATES = 480, 16_000


def main():
    parser = argparse.ArgumentParser("python -m bench.teach", description=__doc__)
    parser.add_argument("--out", type=Path, default=WEIGHTS, help="by default the shipped file")
    out, began, random = parser.parse_args().out, time.monotonic(), np.random.default_rng(0)
    with get_context("spawn").Pool(2) as pool:
        series, facts = map(np.concatenate, zip(*pool.map(simulate, range(NETWORKS), chunksize=4), strict=True))

    from bench.teach.teaching import teach, untaught  # JAX is for this process alone

    for weights, losses in teach(untaught(random), series, facts, UPDATES, random):
        np.savez(out, **weights, probe=probe(weights))
        print(f"{time.monotonic() - began:5.0f} s", *(f"{name} {it:.3f}" for name, it in losses.items()), flush=True)


if __name__ == "__main__":
    main()
