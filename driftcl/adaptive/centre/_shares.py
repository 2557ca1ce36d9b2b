"""With three classes or more, each one's share of the information in the covariance.

All classes have one covariance, which fits a class of average frequency. A rare or new class has
had less information than that, and would hardly move. Its steps are scaled up to match, which takes
the Hessian for a product of a diagonal over the classes and one matrix over the features.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t, p_double

from driftcl.adaptive.families._family import Verdict
from driftcl.core._vectors import Table

# The information that a class has before any row, from the prior.
HEAD_START = 4.0


class Shares:
    def __init__(self) -> None:
        self._n_classes = 2
        self._information, self._scales = Table(2), Table(2)

    def resize(self, n_outputs: Py_ssize_t) -> None:
        self._n_classes = n_outputs + 1
        self._information.reserve(self._n_classes)
        self._scales.reserve(self._n_classes)

    def count(self, verdict: Verdict, weight: float) -> cython.void:
        """Add each class's squared residual, whose mean is p(1 − p), for a row just judged."""
        first = 0.0
        for c in range(1, self._n_classes):
            miss = verdict.residuals.data[c - 1]
            self._information.data[c] += weight * miss * miss
            first += miss
        self._information.data[0] += weight * first * first
        self._set_scales()

    def _set_scales(self) -> cython.void:
        information, total = self._information.data, 0.0
        for c in range(self._n_classes):
            total += information[c]
        mean = HEAD_START + total / self._n_classes
        for c in range(self._n_classes):
            self._scales.data[c] = mean / (HEAD_START + information[c])

    def scale(self, residuals: p_double) -> float:
        """Scale each class's residual, and return how much larger they are on the whole."""
        scales, n_outputs, first = self._scales.data, self._n_classes - 1, 0.0
        total = 0.0
        size: float = 1e-300
        scaled_size: float = 1e-300
        for o in range(n_outputs):
            first -= residuals[o]
            size += abs(residuals[o])
            residuals[o] *= scales[o + 1]
            total += residuals[o]
            scaled_size += abs(residuals[o])
        mean = (total + scales[0] * first) / self._n_classes  # scores must go on summing to zero
        for o in range(n_outputs):
            residuals[o] -= mean
        return (scaled_size + scales[0] * abs(first)) / (size + abs(first))

    def get_state(self) -> Any:
        return self._information.dump(self._n_classes)

    def set_state(self, state: Any) -> None:
        self._information.load(state, self._n_classes)
