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
    from driftcl.core._hints import p_apart, simd_void, status

# No row may settle a weight more finely than this variance, however large the correction.
FINEST = cython.declare(cython.double, 1e-8)
WIDEST = cython.declare(cython.double, 1e300)  # a row with more variance than this is passed over


def temper_for(lag: float) -> float:
    """What a row counts for when labels are this late. Late errors come in runs, and tell less."""
    return 1.0 / sqrt(1.0 + lag) if lag else 1.0


class Candidates:
    """Base margins, and a row of `corrections` to them for each candidate."""

    def __init__(self, size: Py_ssize_t, n_outputs: Py_ssize_t) -> None:
        self.n_outputs = n_outputs
        self.base, self.corrections = Table(n_outputs), Table(size, n_outputs)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _combine(
    weights: p_double, n: Py_ssize_t, candidates: Candidates, margins: p_double
) -> cython.void:
    n_outputs, corrections = candidates.n_outputs, candidates.corrections.data
    for o in range(n_outputs):
        total = 0.0
        for k in range(n):
            total += weights[k] * corrections[k * n_outputs + o]
        margins[o] = candidates.base.data[o] + total


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _measure(
    direction: p_double, candidates: Candidates, n: Py_ssize_t, inputs: p_apart
) -> cython.void:
    """Write each candidate's correction along the direction."""
    n_outputs, corrections, first = candidates.n_outputs, candidates.corrections.data, direction[0]
    for k in range(n):
        inputs[k] = first * corrections[k * n_outputs]
    for o in range(1, n_outputs):
        for k in range(n):
            inputs[k] += direction[o] * corrections[k * n_outputs + o]


@cython.cfunc
@cython.exceptval(check=False)
def _correct(
    weights: p_apart, gain: p_apart, opposite: p_apart, n: Py_ssize_t, scale: float, step: float
) -> simd_void:
    """Scale the gain, write its opposite, and move the weights along it."""
    for k in range(n):
        gain[k] *= scale
        opposite[k] = -gain[k]
        weights[k] += step * gain[k]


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

    def combine(self, candidates: Candidates, epoch: float, margins: p_double) -> status:
        weights = self.weights.first_as_of(epoch, 1) if epoch else self.weights.data
        _combine(weights, self.size, candidates, margins)

    def learn(self, candidates: Candidates, truth: Truth, lag: float) -> cython.void:
        """Learn from candidates as they were issued `lag` rows ago."""
        n, contrast, weights = self.size, self.contrast, self.weights.data
        inputs, gain, covariance = self._inputs.data, self._gain.data, self._covariance.data
        _combine(weights, n, candidates, self._margins.data)
        truth.family.contrast(self._margins.data, truth, contrast)
        _measure(contrast.direction.data, candidates, n, inputs)
        sum_rows(gain, n, covariance, n, self._rows.data, inputs, n)
        spread = contrast.noise / (temper_for(lag) * truth.weight)
        for k in range(n):
            spread += (gain[k] + FINEST * inputs[k]) * inputs[k]
        if not 0 < spread < WIDEST:
            return
        # Scaling both factors alike keeps the matrix exactly symmetric.
        root = 1.0 / sqrt(spread)
        _correct(weights, gain, inputs, n, root, root * contrast.surprise)
        move_rows(inputs, n, covariance, n, self._rows.data, gain, n)
        drift, prior = self._drift * truth.pace, self._prior
        for k in range(n):
            if covariance[k * n + k] < prior:
                covariance[k * n + k] += drift

    def get_state(self) -> list:
        return [self.weights.get_state(1), self._covariance.dump(self.size)]

    def set_state(self, state: Any) -> None:
        self.weights.set_state(state[0], 1)
        self._covariance.load(state[1], self.size)
