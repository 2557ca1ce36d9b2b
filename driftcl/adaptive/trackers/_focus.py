"""A direction that moves only those slopes which have been seen to vary."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t, p_double

from driftcl.adaptive.inputs._design import Design
from driftcl.adaptive.inputs._moments import Moments
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._hints import p_apart, simd_void

WINDOW = cython.declare(cython.double, 5000.0)  # which slopes vary changes slowly
LEAST_TOTAL = cython.declare(cython.double, 1e-250)  # of the relevances, which is divided by


@cython.cfunc
@cython.exceptval(check=False)
def _aim(
    relevance: p_apart,
    u: p_apart,
    means: p_apart,
    variances: p_apart,
    n: Py_ssize_t,
    steps: p_apart,
    product: p_apart,
) -> simd_void:
    """Let the relevances fade, and share a standardised step among those above zero."""
    total, shift, leverage, kept = 0.0, 0.0, 0.0, 1.0 - 1.0 / WINDOW
    for i in range(1, n):
        relevance[i] *= kept
        total += max(relevance[i], 0.0)
    share = 1.0 / total if total > LEAST_TOTAL else 0.0
    for i in range(1, n):
        offset = u[i] - means[i]
        steps[i] = max(relevance[i], 0.0) * share * offset / variances[i]
        shift += steps[i] * means[i]
        leverage += steps[i] * offset
    steps[0], product[0] = -shift, leverage


class Focus:
    """A feature's relevance is the mean of (its past correction) × (its centred value) × (the
    base's residual). That is above zero only if its slope really varies."""

    def __init__(self, moments: Moments) -> None:
        self._moments = moments
        self._relevance, self.steps, self._size = Table(1), Table(1), 1
        self._leverage = Table(1)  # scratch

    def aim(self, design: Design) -> float:
        """Set `steps` for the block, and return its product with the row."""
        if self._size < design.n_block:
            self._size = design.n_block
            self._relevance.reserve(self._size)
        if self.steps.capacity < self._size:
            self.steps.reserve(self._size)
        steps, u, means = self.steps.data, design.values.data, self._moments.means
        relevance, variances = self._relevance.data, self._moments.variances
        _aim(relevance, u, means, variances, design.n_block, steps, self._leverage.data)
        return self._leverage.data[0]

    def credit(
        self,
        design: Design,
        slopes: p_double,
        width: Py_ssize_t,
        rows: cython.pointer[Py_ssize_t],
        residual: float,
    ) -> cython.void:
        """Count one output's residual. Entry i's correction is `slopes[rows[i] * width]`."""
        relevance, u, means = self._relevance.data, design.values.data, self._moments.means
        for i in range(1, design.n_block):
            relevance[i] += slopes[rows[i] * width] * residual * (u[i] - means[i])

    def get_state(self) -> Any:
        return self._relevance.dump(self._size)

    def set_state(self, state: Any, n_block: Py_ssize_t) -> None:
        self._size = min(max(len(state), 1), n_block)
        self._relevance.load(state, self._size)
