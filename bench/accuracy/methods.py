"""A method takes a table of readings (steps × sensors) and their quantity, and never looks ahead."""

from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

from reknit.recovery import coding, fitting, training
from reknit.stream.engine import Engine
from reknit.stream.options import EngineOptions
from reknit.stream.records import Status

SHRINKAGE = 0.02  # of the covariance that stands in for the dictionary


def replay(seen, quantity, change=nullcontext, **options):
    """What `reknit replay --quantity` gives, each column as a matrix."""
    engine, times = Engine(EngineOptions(**options), recorded=True), seen.index.as_unit("us").asi8
    with change():
        engine.feed_rows([(name, quantity) for name in seen], times, seen.to_numpy())
    for _, error in engine.errors():
        raise error
    results = engine.drain()[0]
    cells = np.searchsorted(times, [it.time for it in results]), seen.columns.get_indexer([it.device for it in results])
    columns = {name: np.full(seen.shape, np.nan) for name in ("value", "denoised", "expected", "status")}
    for name, column in columns.items():
        column[cells] = np.array([getattr(result, name) for result in results], float)
    return columns | {"suspect": columns["status"] == Status.SUSPECT}


def reknit(seen, quantity, **options):
    return replay(seen, quantity, **options)["value"]


def changed(module, **parts):
    return partial(reknit, change=partial(patch.multiple, module, **parts))


def unrelated(*arguments):
    block = fitting.fit_block(*arguments)
    return block._replace(strengths=0 * block.strengths, reach=0 * block.reach, own=np.ones(block.own.shape))


def covariances(signals, atoms, laplacian):
    """Each view's shrunk covariance, as its eigenvectors and their eigenvalues."""
    holes, (views, _, size) = np.isnan(signals), signals.shape
    rows, inverse = np.nan_to_num(signals), np.tile(np.eye(size), (views, 1, 1))
    for _ in range(4):
        rows = coding.impute(rows, holes, inverse)
        covariance = (1 - SHRINKAGE) * fitting.scatter_of(rows, holes, inverse) + SHRINKAGE * np.eye(size)
        inverse = np.linalg.inv(covariance)
    values, vectors = np.linalg.eigh(covariance)
    strengths = (np.eye(views)[:, :, None] * values).reshape(views, -1)
    return np.vstack(vectors.transpose(0, 2, 1)), strengths, np.zeros(views), 0.3 / inverse.diagonal(axis1=1, axis2=2)


def with_covariances(seen, quantity):
    with (
        patch.multiple(coding, GROWTH=1, RECENT=0),
        patch.object(training, "old_atoms", lambda _, it: np.zeros((0, len(it)))),
    ):
        return changed(fitting, most_likely=covariances)(seen, quantity)


without_neighbours = changed(training, fit_block=unrelated)
with_fixed_strengths = changed(coding, RECENT=0)
without_laplacian = changed(fitting, learn_laplacian=lambda rows, *_: np.zeros((rows.shape[1],) * 2))
paper = partial(reknit, estimator="paper")


def last_value(seen, quantity):
    return seen.ffill().to_numpy()


def imputed(imputer, seen, quantity):
    """Fitted on the standardised past at the start of each half of the scored steps."""
    seen, steps = seen.to_numpy(), len(seen)
    published = seen.copy()
    for start, stop in ((steps // 2, 3 * steps // 4), (3 * steps // 4, steps)):
        center, spread = np.nanmean(seen[:start], axis=0), np.nanstd(seen[:start], axis=0)
        standard = (seen - center) / spread
        published[start:stop] = imputer.fit(standard[:start]).transform(standard[start:stop]) * spread + center
    return published


def hampel(seen):
    """A reading over four robust deviations from the median of the last 25 is replaced by that median."""
    median = seen.rolling(25, min_periods=1).median()
    deviation = 1.48 * (seen - median).abs().rolling(100, min_periods=1).median()
    return seen.mask((seen - median).abs() > 4 * deviation, median).to_numpy()


def smoothed(seen, rate):
    return pd.DataFrame(seen).ewm(alpha=rate).mean().to_numpy()


knn = partial(imputed, KNNImputer())
iterative = partial(imputed, IterativeImputer(max_iter=3, n_nearest_features=40, random_state=0))
