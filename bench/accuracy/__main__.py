"""Measure recovery on real networks, and write the tables of docs/accuracy.md: `python -m bench.accuracy [DATA]`."""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bench.accuracy import damage, methods
from bench.pages import ROOT, publish, table

NETWORKS = {
    "aqi36": "pm25",
    "house": "temperature",
    "keti_rooms": "temperature",
    "metr_la": "speed",
    "molene": "temperature",
    "noaa_tmax": "temperature_f",
    "pv_plant1": "power",
    "skab": "",
}
STEPS, SENSORS = 2000, 72
GAPS = ("dropout", "outage", "group")
NOISES = (0.1, 0.3)  # spreads
FILLERS = {
    "reknit": methods.reknit,
    "last value": methods.last_value,
    "scikit-learn `KNNImputer`": methods.knn,
    "scikit-learn `IterativeImputer`": methods.iterative,
    "the paper's method alone": methods.paper,
    "reknit with no neighbours": methods.without_neighbours,
    "reknit with a shrunk covariance for the dictionary and Laplacian": methods.with_covariances,
    "reknit with fixed strengths": methods.with_fixed_strengths,
    "reknit with no Laplacian": methods.without_laplacian,
}


def measure(path):
    """Every figure for one network. Only the second half of its steps is scored."""
    frame, quantity = pd.read_csv(path, index_col=0, parse_dates=True).iloc[:STEPS].astype(float), NETWORKS[path.stem]
    frame = frame.loc[:, frame.iloc[: len(frame) // 2].notna().mean() > 0.3].iloc[:, :SENSORS]
    true, random = np.ascontiguousarray(frame), np.random.default_rng(7)
    spread, scored = damage.spreads(true), ~np.isnan(true) & (np.arange(len(true)) >= len(true) // 2)[:, None]

    def errors(published):
        return np.abs(np.where(np.isnan(published), np.nanmean(true, axis=0), published) - true) / spread

    kinds, figures = damage.gaps(true, random), {}
    for name, method in FILLERS.items():
        error = errors(method(frame.mask(kinds != ""), quantity))
        figures[name] = np.array([error[scored & (kinds == kind)].mean() for kind in GAPS])
    seen, faulty = damage.faults(true, random)
    table = pd.DataFrame(seen, frame.index, frame.columns)
    ours, hampel, sound = methods.replay(table, quantity), methods.hampel(table), scored & ~faulty
    mended = np.where(ours["suspect"], ours["expected"], ours["value"])
    figures["faults"] = [
        errors(each)[scored].sum() / errors(seen)[scored].sum() for each in (ours["value"], mended, hampel)
    ]
    figures["alarms"] = [each[sound].mean() for each in (ours["value"] != seen, ours["suspect"], hampel != seen)]
    for noise in NOISES:
        table = frame + noise * spread * random.normal(size=true.shape)
        outputs = methods.replay(table, quantity)["denoised"], *(methods.smoothed(table, k / 5) for k in range(1, 6))
        left, *peers = (np.sqrt(np.mean(errors(published)[scored] ** 2)) / noise for published in outputs)
        figures[noise] = left, min(peers)
    return figures


def geometric_mean(values):
    return np.exp(np.log(values).mean(axis=0))


def report(results):
    write = partial(publish, ROOT / "docs" / "accuracy.md")
    means = {name: geometric_mean([figures[name] for figures in results.values()]) for name in FILLERS}
    rows = [
        [name, *(f"{error:.3f} ({error / ours:.2f}×)" for error, ours in zip(errors, means["reknit"], strict=True))]
        for name, errors in means.items()
    ]
    write("gaps", table(["method", "dropouts", "outages", "groups"], rows))
    rows = []
    for network, figures in results.items():
        best = np.min([figures[name] for name in list(FILLERS)[1:4]], axis=0)
        cells = [*zip(figures["reknit"], best, strict=True), *(figures[noise] for noise in NOISES)]
        rows.append([network, *(f"{ours:.3f} / {peer:.3f}" for ours, peer in cells)])
    write("networks", table(["network", "dropouts", "outages", "groups", *(f"noise {it}" for it in NOISES)], rows))
    rows = [
        [network, *(f"{it:.2f}" for it in figures["faults"]), *(f"{it:.2%}" for it in figures["alarms"])]
        for network, figures in results.items()
    ]
    header = ["network", "left in `value`", "with suspects at `expected`", "Hampel", "replaced", "suspect", "Hampel"]
    write("faults", table(header, rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=ROOT.parent / "shared" / "data")
    paths = [parser.parse_args().data / f"{name}.csv" for name in NETWORKS]
    warnings.filterwarnings("ignore", module="sklearn")
    with threadpool_limits(1), ProcessPoolExecutor() as pool:
        report(dict(zip(NETWORKS, pool.map(measure, paths), strict=True)))


if __name__ == "__main__":
    main()
