"""Weigh corrections by least squares, which earns most in steady drift."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import sqrt

from driftcl.adaptive._aged import Aged
from driftcl.adaptive.families._family import Contrast, Truth
from driftcl.core._vectors import Indices, Table

if not cython.compiled:
    from driftcl.core._gather import move_rows, sum_rows

# No row may settle a weight more finely than this variance, however large the correction.
FINEST = cython.declare(cython.double, 1e-8)


def temper_for(lag: float) -> float:
    """What a row counts for when labels are this late. Late errors come in runs, and tell less."""
    return 1.0 / sqrt(1.0 + lag) if lag else 1.0


class Candidates:
    """Base margins, and a row of `corrections` to them for each candidate."""

    def __init__(self, size: Py_ssize_t, n_outputs: Py_ssize_t) -> None:
        self.n_outputs = n_outputs
        self.base, self.corrections = Table(n_outputs), Table(size, n_outputs)


class Stack:
    """margins = base + Σ weight × correction. Weights may be negative, and need not sum to one.

    They are a Kalman filter's state, which takes a random step of variance `drift` in each row.
    `prior` is a weight's first variance, and its largest.
    """

    def __init__(self, first_weights: Any, prior: float, drift: float) -> None:
        self.size, self._prior, self._drift = len(first_weights), prior, drift
        self.weights = Aged(1, self.size)
        self.weights.array[0] = first_weights
        self._covariance = Table(self.size, self.size)  # the drift keeps this plain form positive
        self._covariance.array[:] = prior * np.eye(self.size)
        self._inputs, self._gain = Table(self.size), Table(self.size)
        self._rows = Indices(self.size)
        self._rows.array[:] = range(self.size)
        self.resize(1)

    def resize(self, n_outputs: Py_ssize_t) -> None:
        self.contrast, self._margins = Contrast(n_outputs), Table(n_outputs)

    def combine(self, candidates: Candidates, epoch: float, margins: p_double) -> cython.void:
        weights, n_outputs = self.weights.first_as_of(epoch, 1), candidates.n_outputs
        corrections = candidates.corrections.data
        for o in range(n_outputs):
            total = 0.0
            for k in range(self.size):
                total += weights[k] * corrections[k * n_outputs + o]
            margins[o] = candidates.base.data[o] + total

    def learn(self, candidates: Candidates, truth: Truth, lag: float) -> cython.void:
        """Learn from candidates as they were issued `lag` rows ago."""
        n, n_outputs, contrast = self.size, candidates.n_outputs, self.contrast
        inputs, gain, covariance = self._inputs.data, self._gain.data, self._covariance.data
        corrections, weights = candidates.corrections.data, self.weights.data
        self.combine(candidates, 0.0, self._margins.data)
        truth.family.contrast(self._margins.data, truth, contrast)
        for k in range(n):
            inputs[k] = contrast.direction.data[0] * corrections[k * n_outputs]
        for o in range(1, n_outputs):
            for k in range(n):
                inputs[k] += contrast.direction.data[o] * corrections[k * n_outputs + o]
        spread = contrast.noise / (temper_for(lag) * truth.weight)
        sum_rows(gain, n, covariance, n, self._rows.data, inputs, n)
        for k in range(n):
            spread += (gain[k] + FINEST * inputs[k]) * inputs[k]
        if not 0 < spread < 1e300:
            return
        # Scaling both factors alike keeps the matrix exactly symmetric.
        root = 1.0 / sqrt(spread)
        step = root * contrast.surprise
        for k in range(n):
            gain[k] *= root
            weights[k] += step * gain[k]
            inputs[k] = -gain[k]
        move_rows(inputs, n, covariance, n, self._rows.data, gain, n)
        drift = self._drift * truth.pace
        for k in range(n):
            if covariance[k * n + k] < self._prior:
                covariance[k * n + k] += drift

    def get_state(self) -> list:
        return [self.weights.get_state(1), self._covariance.dump(self.size)]

    def set_state(self, state: Any) -> None:
        self.weights.set_state(state[0], 1)
        self._covariance.load(state[1], self.size)
