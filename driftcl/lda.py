"""Streaming linear discriminant analysis, with optional random features."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.linalg

from driftcl.core._arrays import log_softmax, padded, stacked
from driftcl.core._checks import LARGEST, check_count, check_range, check_seed, checked_array
from driftcl.core._engine import Engine
from driftcl.core._labels import Labels
from driftcl.core._learner import Classifier
from driftcl.core._notices import Notices
from driftcl.core._rows import Reader

__all__ = ["StreamingLDA"]

_BLOCK = 256  # rows join the statistics this many at a time, in one matrix product
_LARGEST_SIZE = 2**15


class StreamingLDA(Classifier):
    """Class means and one shared covariance: no stored past, no gradients, and no forgetting.

    The order of the rows does not matter, so it cannot follow a change in what a class looks
    like. Task ids are accepted and not needed. Features should be numbers on similar scales.

    Solving for the weights is costly, so it is done while learning: every `refresh_every` rows,
    when a class has its 1st, 4th, 16th, … row before that many, and on `flush()`.

    Parameters
    ----------
    random_features
        If given, rows are first mapped to this many random Fourier features, whose bandwidth is
        set by the first 256 rows. Memory grows with its square: 32 MB at 2,000.
    seed
        Seeds the random features.
    shrinkage
        The ε in (1 − ε)Σ + εI. By default it is estimated (OAS), towards a multiple of I.
    refresh_every
        The rows between solves. By default, as many as there are features, and at least 32.
    max_features
        Features that arrive after this many are ignored, with one warning.
    max_classes
        A row that would bring one class more than this is refused.

    Examples
    --------
    >>> import driftcl
    >>> model = driftcl.StreamingLDA()
    >>> for label, centre in [("low", 0.0), ("high", 5.0)]:
    ...     for i in range(50):
    ...         model.learn_one({"x": centre + i % 3}, label)
    >>> model.flush()
    >>> model.predict_one({"x": 1.0})
    'low'

    References
    ----------
    Hayes and Kanan (2020), Lifelong Machine Learning with Deep Streaming Linear Discriminant
    Analysis. Prabhu et al. (2024), RanDumb. Chen, Wiesel, Eldar and Hero (2010), Shrinkage
    Algorithms for MMSE Covariance Estimation.
    """

    def __init__(
        self,
        random_features: int | None = None,
        seed: int | None = 0,
        *,
        shrinkage: float | None = None,
        refresh_every: int | None = None,
        max_features: int = 4096,
        max_classes: int = 1000,
    ) -> None:
        self.random_features = random_features
        self.seed = seed
        self.shrinkage = None if shrinkage is None else check_range("shrinkage", shrinkage, 0, 1)
        self.refresh_every = refresh_every
        self.max_features = check_count("max_features", max_features)
        self.max_classes = check_count("max_classes", max_classes, least=2)
        check_seed(seed)
        if random_features is not None:
            check_count("random_features", random_features, 1, _LARGEST_SIZE)
        if refresh_every is not None:
            check_count("refresh_every", refresh_every)
        self._start(_Engine(self))

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def rows_learnt(self) -> int:
        """The number of rows learnt so far. Those of weight zero do not count."""
        with self._lock:
            return sum(self._engine.counts)

    def flush(self) -> None:
        """Solve now, so that predictions reflect every row so far."""
        with self._lock:
            self._engine.refresh()


class _Engine(Engine):
    """Its arrays are replaced and never changed, so a snapshot may share them."""

    def __init__(self, settings: StreamingLDA) -> None:
        notices = Notices()
        reader = Reader(settings.max_features, notices, True, False)
        super().__init__(reader, Labels(settings.max_classes), notices)
        self.size = settings.random_features or 0
        self.shrinkage, self.refresh_every = settings.shrinkage, settings.refresh_every
        self.random = np.random.default_rng(settings.seed)
        self.directions = np.zeros((0, self.size))
        self.phases = self.random.uniform(0, 2 * math.pi, self.size)
        self.bandwidth = 0.0
        # Each class's total weight and mean, and the scatter within classes.
        self.totals, self.means, self.scatter = np.zeros(0), np.zeros((0, 0)), np.zeros((0, 0))
        self.pending: list[tuple[Any, int, float]] = []
        self.counts: list[int] = []
        self.unsolved_rows = 0
        self.weights, self.offsets = np.zeros((0, 0)), np.zeros(0)

    def step(self, target: float, weight: float, task: Any) -> None:
        x, label = self.reader.dense(LARGEST), int(target)
        if self.size and len(x) > len(self.directions):
            fresh = self.random.standard_normal((len(x) - len(self.directions), self.size))
            self.directions = np.concatenate([self.directions, fresh])
        self.pending.append((x, label, min(float(weight), 1e12)))
        self.counts += [0] * (label + 1 - len(self.counts))
        self.counts[label] += 1
        self.unsolved_rows += 1
        completes_first_block = len(self.pending) == _BLOCK and not len(self.totals)
        if len(self.pending) == _BLOCK:
            self.totals, self.means, self.scatter = self._with_pending()
            self.pending = []
        interval, count = self.refresh_every or max(self.size or len(x), 32), self.counts[label]
        is_young = count < interval and count.bit_count() == 1 and count.bit_length() % 2 == 1
        if is_young or completes_first_block or self.unsolved_rows >= interval:
            self.refresh()

    def _embed(self, X: Any) -> Any:
        if not self.size:
            return X
        return math.sqrt(2 / self.size) * np.cos(
            self.bandwidth * (X @ self.directions) + self.phases
        )

    def _with_pending(self) -> tuple[Any, Any, Any]:
        """The statistics with the pending rows merged in."""
        if not self.pending:
            return self.totals, self.means, self.scatter
        rows, labels, weights = zip(*self.pending, strict=True)
        X, y, w = stacked(rows, len(rows[-1])), np.array(labels), np.array(weights)
        if not len(self.totals):  # √(2γ), with γ = 1 / (features × the variance of all entries)
            spread = X.var() * X.shape[1] if X.size else 0.0
            self.bandwidth = math.sqrt(2 / spread) if spread > 1e-100 else 1.0
        X = self._embed(X)
        shape = (len(self.counts), X.shape[1])
        old_totals, old_means = padded(self.totals, shape[:1]), padded(self.means, shape)
        membership = w * (y == np.arange(shape[0])[:, None])
        new_totals = membership.sum(axis=1)
        new_means = membership @ X / np.where(new_totals > 0, new_totals, 1)[:, None]
        totals, shift = old_totals + new_totals, new_means - old_means
        # The rows' own scatter, and a term for the distance between the old and the new means.
        within = np.sqrt(w)[:, None] * (X - new_means[y])
        between = np.sqrt(old_totals * new_totals / totals)[:, None] * shift
        deviations = np.concatenate([within, between])
        scatter = padded(self.scatter, (shape[1], shape[1])) + deviations.T @ deviations
        return totals, old_means + (new_totals / totals)[:, None] * shift, scatter

    def refresh(self) -> None:
        if not self.unsolved_rows:
            return
        totals, means, scatter = self._with_pending()
        covariance, size = scatter / totals.sum(), max(len(scatter), 1)
        scale = np.trace(covariance) / size
        if self.shrinkage is not None:
            share, towards = self.shrinkage, 1.0
        elif scale > 1e-200:
            mean_square, n = np.mean((covariance / scale) ** 2), sum(self.counts)
            excess = (n + 1) * (mean_square - 1 / size)
            share, towards = (mean_square + 1) / max(excess, mean_square + 1), scale
        else:
            share, towards = 1.0, 1.0
        covariance *= 1 - share
        covariance[np.diag_indices_from(covariance)] += share * towards + 1e-10 * scale or 1.0
        factor = scipy.linalg.cho_factor(covariance, overwrite_a=True)
        self.weights = np.ascontiguousarray(scipy.linalg.cho_solve(factor, means.T))
        self.offsets = -0.5 * np.sum(self.weights.T * means, axis=1)
        self.unsolved_rows = 0

    def score(self, task: Any) -> None:
        if len(self.offsets):  # a class's first row always brings a refresh
            features = padded(self._embed(self.reader.dense(LARGEST)), self.weights.shape[:1])
            scores = np.nan_to_num(features @ self.weights + self.offsets)
            self.scores.array[: len(scores), 0] = np.exp(log_softmax(scores))

    def get_state(self) -> dict[str, Any]:
        return {
            **super().get_state(),
            "random": self.random.bit_generator.state,
            "embedding": [self.directions, self.phases, self.bandwidth],
            "statistics": [self.totals, self.means, self.scatter],
            "pending": list(self.pending),
            "counts": [list(self.counts), self.unsolved_rows],
            "solution": [self.weights, self.offsets],
        }

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self.random.bit_generator.state = state["random"]
        self.directions, self.phases, self.bandwidth = state["embedding"]
        self.totals, self.means, self.scatter = state["statistics"]
        self.pending = list(state["pending"])
        self.counts, self.unsolved_rows = list(state["counts"][0]), state["counts"][1]
        self.weights, self.offsets = state["solution"]
        n_classes = len(self.labels.names)
        checked_array(self.directions, (self.reader.n_slots - 1 if self.size else 0, self.size))
        checked_array(self.phases, (self.size,))
        checked_array(self.means, (len(self.totals), len(self.scatter)))
        checked_array(self.scatter, (len(self.scatter), len(self.scatter)))
        checked_array(self.weights, (None, n_classes))
        checked_array(self.offsets, (n_classes,))
