"""The paper's methods as one estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from reknit.arrays import Floats, known_mean
from reknit.dictionary.averaging import average_codes
from reknit.dictionary.checks import Matrix, as_array, as_count, as_laplacian
from reknit.dictionary.conventions import NotFittedError, Transformer
from reknit.dictionary.learning import ITERATIONS, learn_dictionary
from reknit.dictionary.matching import omp
from reknit.dictionary.renewal import first_dictionary
from reknit.dictionary.restoration import encode
from reknit.dictionary.smoothing import interpolate

SIGNALS_PER_ATOM = 4  # with fewer, a default dictionary would only memorise its signals


class DualGraphDictionaryLearning(Transformer):
    """Dual graph regularized dictionary learning (Yankelevsky and Elad, 2016), problem (24):

        minimise ‖Y − X D‖² + α Tr(D L Dᵀ) + β Tr(Xᵀ L_c X) + μ ‖L‖²
        subject to ‖x‖₀ ≤ T for each signal, and L a Laplacian of trace γN

    Y is signals × sensors, with NaN for a missing reading. It is neither centred nor scaled.

    Parameters
    ----------
    n_atoms : K. By default twice the sensors, but at most a quarter of the signals.
    sparsity : T, the most atoms that a signal uses.
    alpha : how smooth atoms are on the sensor graph L. With `beta=0`, 0 gives K-SVD.
    beta : how alike the codes of alike signals are. 0 drops the manifold L_c, which gives graphDL.
    mu : how evenly the learned L spreads its weight. None keeps L fixed.
    gamma : the mean degree of L.
    max_iter : the number of iterations.
    renew : exchange the least useful atoms while learning. False is the paper's iteration to the letter.
    warm_start : let `fit` go on from the last fit's dictionary and Laplacian.
    random_state : a seed or a numpy generator.

    Attributes
    ----------
    components_ : D, atoms × sensors, each of unit length.
    laplacian_ : L, sensors × sensors, dense, of trace γN. One that is given and kept fixed stays as given.
    objective_ : the value of (24) after each iteration.
    mean_ : the mean training signal, which stands in for a signal of which nothing is known.
    noise_ : the root mean square of what sparse codes leave of the training signals.
    n_iter_, n_features_in_, feature_names_in_ : as in scikit-learn.
    """

    components_: Floats
    laplacian_: Floats
    objective_: Floats
    mean_: Floats
    noise_: float
    n_iter_: int
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    def __init__(
        self,
        n_atoms: int | None = None,
        sparsity: int = 4,
        *,
        alpha: float = 0.1,
        beta: float = 0.6,
        mu: float | None = 0.08,
        gamma: float = 1.0,
        max_iter: int = ITERATIONS,
        renew: bool = True,
        warm_start: bool = False,
        random_state: int | np.random.Generator | None = None,
    ) -> None:
        self.n_atoms = n_atoms
        self.sparsity = sparsity
        self.alpha = alpha
        self.beta = beta
        self.mu = mu
        self.gamma = gamma
        self.max_iter = max_iter
        self.renew = renew
        self.warm_start = warm_start
        self.random_state = random_state

    def fit(
        self,
        signals: ArrayLike,
        y: object = None,
        *,
        laplacian: Matrix = None,
        manifold: Matrix = None,
        dictionary: ArrayLike | None = None,
    ) -> Self:
        """Learn from `signals` (signals × sensors). `y` is ignored.

        `laplacian` (sensors × sensors) and `dictionary` (atoms × sensors) are starts; a start with too few atoms
        is made up from the signals. `manifold` is L_c (signals × signals). Either graph may be sparse. A sensor
        with no reading at all is taken to follow its neighbours in `laplacian`, or else the mean of the others.
        """
        if self.warm_start and hasattr(self, "components_"):
            rows = self._as_fitted(signals)
            dictionary = self.components_ if dictionary is None else dictionary
            laplacian = self.laplacian_ if laplacian is None else laplacian
        else:
            rows = as_array(signals, "signals (signals × sensors)", None, None, holes=True)
        rows = _with_empty_sensors_filled(rows, laplacian)
        random = np.random.default_rng(self.random_state)
        self.components_, _, self.laplacian_, self.objective_ = learn_dictionary(
            rows,
            self._start(rows, dictionary, random),
            self.sparsity,
            alpha=self.alpha,
            beta=self.beta,
            mu=self.mu,
            gamma=self.gamma,
            laplacian=laplacian,
            manifold=manifold,
            n_iter=as_count(self.max_iter, "max_iter"),
            renew=self.renew,
            random_state=random,
        )
        misfit = rows - omp(rows, self.components_, self.sparsity) @ self.components_
        self.noise_ = float(np.sqrt(np.nanmean(misfit**2)))
        self.mean_, self.n_iter_, self.n_features_in_ = known_mean(rows, 0), len(self.objective_), rows.shape[1]
        vars(self).pop("feature_names_in_", None)
        if names := _column_names(signals):
            self.feature_names_in_ = np.array(names, object)
        return self

    def transform(self, signals: ArrayLike, *, manifold: Matrix = None, noise: float | None = None) -> Floats:
        """Return sparse codes, signals × atoms. With `beta` above 0 the rows are coded jointly.

        `manifold` is L_c for these rows. With `noise` (σ), a row takes no more atoms than that level calls for.
        A row with no reading at all is coded as its neighbours in `manifold`, or else as the mean signal.
        """
        return self._encode(signals, manifold, noise)[1]

    def fit_transform(self, signals: ArrayLike, y: object = None, **starts: Any) -> Floats:
        """`fit`, then `transform` on the same manifold."""
        return self.fit(signals, **starts).transform(signals, manifold=starts.get("manifold"))

    def inverse_transform(self, codes: ArrayLike) -> Floats:
        """Return the signals that `codes` stand for."""
        return as_array(codes, "codes (signals × atoms)", None, len(self._atoms())) @ self.components_

    def reconstruct(
        self, signals: ArrayLike, *, manifold: Matrix = None, noise: float | None = None, average: bool = True
    ) -> Floats:
        """Return the signals denoised and inpainted, as in (28). `manifold` and `noise` are as in `transform`.

        The estimate is a mean over the supports that could explain a signal, starting from the one that
        `transform` finds. `average=False` is the paper's X D from that one alone: quicker, and less accurate.
        """
        rows, codes = self._encode(signals, manifold, noise)
        if average:
            codes = average_codes(rows, self.components_, codes, max(self.noise_, noise or 0))
        return codes @ self.components_

    def score(self, signals: ArrayLike, y: object = None) -> float:
        """Return minus the mean squared error of `reconstruct` on the known entries."""
        rows = self._as_fitted(signals)
        return -float(np.nanmean((self.reconstruct(rows) - rows) ** 2))

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Name the columns of the codes."""
        return np.array([f"atom{index}" for index in range(len(self._atoms()))], object)

    def _encode(self, signals: ArrayLike, manifold: Matrix, noise: float | None) -> tuple[Floats, Floats]:
        rows = self._as_fitted(signals)
        rows = interpolate(rows, _graph_or_empty(manifold, "manifold", len(rows)), self.mean_)
        return rows, encode(rows, self.components_, self.sparsity, noise, manifold, self.beta)

    def _atoms(self) -> Floats:
        if not hasattr(self, "components_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")
        return self.components_

    def _as_fitted(self, signals: ArrayLike) -> Floats:
        sensors = self._atoms().shape[1]
        rows = as_array(signals, "signals (signals × sensors)", None, None, holes=True)
        if rows.shape[1] != sensors:
            name = type(self).__name__
            raise ValueError(f"X has {rows.shape[1]} features, but {name} is expecting {sensors} features as input")
        if (names := _column_names(signals)) and names != list(getattr(self, "feature_names_in_", names)):
            raise ValueError("the columns must have the names that they had in fit, in the same order")
        return rows

    def _start(self, signals: Floats, dictionary: ArrayLike | None, random: np.random.Generator) -> Floats:
        count, sensors = signals.shape
        given: Floats
        if dictionary is None:
            given, usual = np.empty((0, sensors)), max(1, min(2 * sensors, count // SIGNALS_PER_ATOM))
        else:
            given = as_array(dictionary, "dictionary (atoms × sensors)", None, sensors)
            usual = len(given)
        lacking = (usual if self.n_atoms is None else as_count(self.n_atoms, "n_atoms")) - len(given)
        if lacking < 0:
            raise ValueError(f"the starting dictionary has {len(given)} atoms, but n_atoms is {self.n_atoms}")
        return np.vstack([given, first_dictionary(signals, lacking, random)]) if lacking else given


def _with_empty_sensors_filled(signals: Floats, laplacian: Matrix) -> Floats:
    holes = np.isnan(signals)
    empty = holes.all(axis=0)
    if empty.all():
        raise ValueError("signals holds no reading: every entry is NaN")
    if not empty.any():
        return signals
    graph = _graph_or_empty(laplacian, "laplacian", signals.shape[1])
    return np.where(holes.all(axis=1, keepdims=True), np.nan, interpolate(signals.T, graph).T)


def _graph_or_empty(laplacian: Matrix, name: str, size: int) -> csr_array:
    return csr_array((size, size)) if laplacian is None else as_laplacian(laplacian, name, size)


def _column_names(table: object) -> list[str]:
    names = list(getattr(table, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []
