"""Two ways to combine candidates: least squares for steady gains, Bayes for quick switches."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import sqrt

from driftcl.core._checks import check_count

if cython.compiled:
    from cython.cimports.driftcl.adaptive._outcome import Outcome
    from cython.cimports.driftcl.core._pointers import at
    from cython.cimports.driftcl.core._vectors import (
        Indices,
        Table,
        add_rows,
        add_scaled,
        dot,
        fill,
    )
else:
    from driftcl.adaptive._outcome import Outcome
    from driftcl.core._pointers import at
    from driftcl.core._vectors import Indices, Table, add_rows, add_scaled, dot, fill

STACK_PRIOR = cython.declare(cython.double, 0.05)
STACK_DRIFT = cython.declare(cython.double, 3e-8)  # the variance that a weight gains in a row
SWITCH_RATE = cython.declare(cython.double, 1e-3)


class Stack:
    """Weights on corrections, fitted by recursive least squares. They may be negative."""

    def __init__(self, first_weights: Any) -> None:
        self.size = len(first_weights)
        self.weights, self.inputs, self.gain = Table(self.size), Table(self.size), Table(self.size)
        self.weights.array[:, 0] = first_weights
        # The drift keeps this plain matrix positive. It is padded to suit `add_rows`.
        self.covariance = Table(self.size, (self.size + 7) // 8 * 8)
        self.covariance.array[:, : self.size] = STACK_PRIOR * np.eye(self.size)
        self.gain.reserve(self.covariance.width)
        self.rows = Indices(self.size)
        self.rows.array[:] = range(self.size)

    def learn(
        self, outcome: Outcome, margins: p_double, stride: Py_ssize_t, weight: float
    ) -> cython.void:
        """Learn from an outcome just judged. Input k of output o is `margins[o * stride + k]`."""
        outcome.reduce()
        inputs, gain, covariance = self.inputs.data, self.gain.data, self.covariance.data
        n, width = self.size, self.covariance.width
        fill(inputs, 0.0, n)
        for o in range(outcome.n_outputs):
            add_scaled(inputs, at(margins, o * stride), outcome.contrast.data[o], n)
        fill(gain, 0.0, width)
        add_rows(gain, covariance, width, self.rows.data, inputs, n)
        # The middle term stops any single row from settling a weight for good.
        spread = outcome.noise / weight + 1e-8 * dot(inputs, inputs, n) + dot(inputs, gain, n)
        add_scaled(self.weights.data, gain, outcome.surprise / spread, n)
        # Scaling both factors alike keeps the matrix exactly symmetric.
        root = 1.0 / sqrt(spread)
        for k in range(n):
            gain[k] *= root
        for k in range(n):
            row, factor = at(covariance, k * width), gain[k]
            for j in range(width):
                row[j] -= factor * gain[j]
        for k in range(n):
            if covariance[k * width + k] < STACK_PRIOR:
                covariance[k * width + k] += STACK_DRIFT

    def get_state(self) -> list:
        return [self.weights.dump(self.size), self.covariance.dump(self.size)]

    def set_state(self, state: Any) -> None:
        self.weights.load(state[0], self.size)
        self.covariance.load(state[1], self.size)


class Mixture:
    """Bayes' rule over experts that may change places (fixed share; Herbster and Warmuth 1998)."""

    def __init__(self, size: Py_ssize_t, share_of_first: float) -> None:
        self.size = size
        self.share_of_first = share_of_first  # of the mass that moves; the rest is spread evenly
        self.weights, self.likelihoods = Table(size), Table(size)
        self.weights.data[0] = 1.0

    def learn(self, weight: float) -> float:
        """Take in `likelihoods`, and return the mixture's own."""
        weights, likelihoods, total = self.weights.data, self.likelihoods.data, 0.0
        # The mass moves here and not after the update, so that answers use the plain posterior.
        # Even a sliver of weight on a wild expert would spoil a mean.
        moved = SWITCH_RATE * (1.0 - self.share_of_first) / self.size
        n, kept = self.size, 1.0 - SWITCH_RATE
        if weight != 1:
            for k in range(n):
                likelihoods[k] = likelihoods[k] ** min(weight, 2.0)
        weights[0] += SWITCH_RATE * self.share_of_first / kept
        for k in range(n):
            weights[k] = (kept * weights[k] + moved) * likelihoods[k]
            total += weights[k]
        inverse = 1.0 / total
        for k in range(self.size):
            weights[k] *= inverse
        return total if weight == 1 else total ** (1.0 / min(weight, 2.0))

    def leader(self) -> Py_ssize_t:
        best: Py_ssize_t = 0
        for k in range(1, self.size):
            if self.weights.data[k] > self.weights.data[best]:
                best = k
        return best

    def get_state(self) -> Any:
        return self.weights.dump(self.size)

    def set_state(self, state: Any) -> None:
        self.size = check_count("a mixture's size", len(state), 1, self.likelihoods.capacity)
        self.weights.load(state, self.size)
