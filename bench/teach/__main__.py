"""Teach the two nets that reknit ships, on simulated networks alone: `python -m bench.prior` (about 10 minutes of CPU).

Run it after any change to the views, the candidates or the features.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from bench.prior.damage import add_faults
from bench.prior.simulation import Simulation
from bench.prior.trials import judge_questions
from reknit.recovery.layout import GATE, JUDGE, LAYERS, LOGITS, MIND, REPAIRS
from reknit.recovery.prior import WEIGHTS, prior
from reknit.recovery.rehearsal import gate_questions
from reknit.recovery.teaching import teach
from threadpoolctl import threadpool_limits

from reknit.recovery import Recovery, Traits, training

SENSORS_KEPT = 12  # of each network
GATE_QUESTIONS = 1_200_000
RATE, BATCH = 3e-3, 512


def save(nets):
    np.savez(WEIGHTS, **{f"{name}_{layer}": net[layer][0] for name, net in nets.items() for layer in LAYERS})
    prior.cache_clear()


def untaught(random):
    """Random nets whose gate blends by past errors alone, and whose judge believes everything."""
    nets = {"gate": np.zeros(1, GATE), "judge": np.zeros(1, JUDGE)}
    for net in nets.values():
        for layer, size in zip(LAYERS, (1, 1, 0.05), strict=True):
            weights = net[layer][0, :-1]
            weights[:] = random.normal(0, size * (1.5 / len(weights)) ** 0.5, weights.shape)
    nets["judge"]["third"][0, -1, LOGITS + REPAIRS] = 4
    return nets


def live_through(seed):
    """Run one simulated network, half the time with faults, and return its sensors' traces with the true readings."""
    simulation = Simulation(seed)
    true = simulation.readings()
    seen, random = true.copy(), simulation.random
    for column in seen.T if seed % 2 else ():
        if len(gaps := np.diff(np.unique(column[~np.isnan(column)]))):
            column[:] = add_faults(column, np.nanstd(column), gaps.min(), random, sound_run=700)[0]
    recovery = Recovery()
    recovery.add([Traits()] * simulation.sensors)
    for time, column in zip(simulation.times.tolist(), seen, strict=True):
        recovery.advance(column, time)
        if recovery.wants_training():
            lesson = recovery.lesson()
            lesson.trace = lesson.trace[:0]  # so that the gate stays as it ships
            recovery.adopt(training.train(lesson))
    lesson = recovery.lesson()
    lesson.raw, lesson.marks = true, np.zeros(true.shape, np.int8)
    return training.traced_series(lesson, lesson.sensors)[:SENSORS_KEPT]


def collect(networks):
    with ProcessPoolExecutor() as pool:
        return [series for found in pool.map(live_through, range(networks), chunksize=5) for series in found]


def teach_gate(nets, pasts, updates, random):
    share = min(1, GATE_QUESTIONS / sum(len(series.values) for series in pasts))
    questions = np.concatenate([gate_questions(series, share, random) for series in pasts])
    teach(nets["gate"][0], questions, updates, RATE, random, BATCH)


def teach_judge(nets, pasts, rounds, random):
    """Each round is (the share of the pasts to go through, updates), and learns from the last round's questions too."""
    earlier, mind = [], np.zeros(1, MIND)
    mind["gate"] = nets["gate"]
    for share, updates in rounds:
        chosen = random.permutation(len(pasts))[: round(share * len(pasts))]
        questions = np.concatenate([judge_questions(pasts[i], mind, nets["judge"], random) for i in chosen])
        teach(nets["judge"][0], np.concatenate([*earlier, questions]), updates, RATE, random, BATCH)
        earlier = [questions]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", type=int, default=560)
    networks, random = parser.parse_args().networks, np.random.default_rng(0)
    nets = untaught(random)
    save(nets)
    # The first pass gives nets good enough for the second pass's traces to be like those of a real run.
    for count, updates, rounds in (
        (40, 2000, [(0.3, 500), (0.5, 1000), (1, 2000)]),
        (networks, 20_000, [(0.1, 3000), (0.3, 8000), (0.6, 12_000), (1, 30_000)]),
    ):
        pasts = collect(count)
        teach_gate(nets, pasts, updates, random)
        teach_judge(nets, pasts, rounds, random)
        save(nets)
        print(f"taught on {count} networks", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
