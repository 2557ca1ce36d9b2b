"""The usual value, the mean and the variance of each feature of the block."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive.inputs._design import Design
from driftcl.core._checks import checked_array
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._hints import p_apart, simd_void, status

USUAL_WINDOW = cython.declare(cython.double, 1000.0)  # steady, yet it follows a season


@cython.cfunc
@cython.exceptval(check=False)
def _follow(
    values: p_apart,
    given: p_apart,
    n: Py_ssize_t,
    counts: p_apart,
    usual: p_apart,
    means: p_apart,
    variances: p_apart,
) -> simd_void:
    least = 1.0 / USUAL_WINDOW
    for i in range(1, n):
        share, offset = given[i] / (counts[i] + 1.0), values[i] - means[i]
        counts[i] += given[i]
        usual[i] += max(share, given[i] * least) * (values[i] - usual[i])
        means[i] += share * offset
        variances[i] += share * ((1.0 - share) * offset * offset - variances[i])


class Moments:
    """For the stream or for one task, by position in the block. Gaps are not counted.

    `usual` fills gaps, so it follows the recent rows. `means` and `variances` set the size of
    steps, so they cover all rows: over a window, a feature that stands still or a clock would seem
    to have next to no spread, and would get a huge slope from the noise.
    """

    def __init__(self) -> None:
        self._table = Table(4)
        self._resize(1)

    def _resize(self, size: Py_ssize_t) -> cython.void:
        self.size = size
        self._table.widen(size)
        self.counts, self.usual = self._table.row(0), self._table.row(1)
        self.means, self.variances = self._table.row(2), self._table.row(3)

    def restart(self, position: Py_ssize_t, mean: float, variance: float) -> cython.void:
        """Start a feature from a guess, which counts as one row."""
        self._resize(max(self.size, position + 1))
        self.counts[position], self.variances[position] = 1.0, variance
        self.usual[position] = self.means[position] = mean

    def follow(self, design: Design) -> status:
        if self.size < design.n_block:
            self._resize(design.n_block)
        u, given, n = design.values.data, design.given.data, design.n_block
        _follow(u, given, n, self.counts, self.usual, self.means, self.variances)

    def get_state(self) -> Any:
        return self._table.dump(4)

    def set_state(self, state: Any, n_block: Py_ssize_t) -> None:
        size = checked_array(state, (4, None)).shape[1]
        if not 1 <= size <= n_block:
            raise ValueError(f"there are stored moments for {size} of {n_block} features")
        self._resize(size)
        self._table.load(state, 4)
