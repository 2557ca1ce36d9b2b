"""The step of a bank of corrections, each with its own memory.

A correction moves along three directions, each at a rate that is one over a window in rows: the
level (the intercept alone), the slopes (the whitened row d), and the focus (only those features
whose coefficients have been seen to vary).
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t, p_double

if cython.compiled:
    from cython.cimports.driftcl.adaptive._geometry import Geometry
    from cython.cimports.driftcl.adaptive._outcome import Outcome
    from cython.cimports.driftcl.core._pointers import at
    from cython.cimports.driftcl.core._vectors import Table, add_scaled
else:
    from driftcl.adaptive._geometry import Geometry
    from driftcl.adaptive._outcome import Outcome
    from driftcl.core._pointers import at
    from driftcl.core._vectors import Table, add_scaled

RELEVANCE_WINDOW = cython.declare(cython.double, 5000.0)


class Steps:
    """For weights laid out as [output × n_columns + column], one such row for each feature.

    `n_columns` is a multiple of eight.
    """

    def __init__(self, n_columns: Py_ssize_t) -> None:
        self.n_columns = self.width = n_columns
        self.level, self.slopes, self.focused = Table(n_columns), Table(n_columns), Table(n_columns)
        self.centre = Table(n_columns)  # multiples of the centre's own gain
        # Each column's rates, which the owner sets.
        self.level_rates, self.slope_rates, self.focus_rates = (
            Table(n_columns),
            Table(n_columns),
            Table(n_columns),
        )
        self.sizes = Table(n_columns)
        self.focus = Table(1)
        self.relevance = Table(1)  # for each place in the block: how much its coefficient varies
        self.rate = self.leverage = self.focus_leverage = 0.0

    def resize(self, n_outputs: Py_ssize_t, n_block: Py_ssize_t) -> cython.void:
        self.width = n_outputs * self.n_columns
        self.level.reserve(self.width)
        self.slopes.reserve(self.width)
        self.focused.reserve(self.width)
        self.centre.reserve(self.width)
        self.focus.reserve(n_block)
        self.relevance.reserve(n_block)

    def begin(self, geometry: Geometry, weight: float) -> cython.void:
        """Start on a row at which `geometry` has been aimed."""
        self.rate = weight * geometry.rows / geometry.information
        self.leverage = geometry.leverage
        focus, relevance, moments = self.focus.data, self.relevance.data, geometry.moments.data
        total, offset, leverage = 0.0, 0.0, 0.0
        for i in range(1, geometry.n_block):
            total += max(relevance[i], 0.0)
        share = 1.0 / total if total > 1e-250 else 0.0
        for i in range(1, geometry.n_block):
            focus[i] = max(relevance[i], 0.0) * share * geometry.pull.data[i]
            offset += focus[i] * moments[2 * i]
            leverage += focus[i] * (geometry.values.data[i] - moments[2 * i])
        focus[0] = -offset
        self.focus_leverage = leverage

    def plan(self, outcome: Outcome, residuals: p_double, n: Py_ssize_t) -> cython.void:
        """Plan an implicit step, which cannot overshoot, for the first n columns, just judged."""
        of_level, of_slopes, of_focus = (
            self.level_rates.data,
            self.slope_rates.data,
            self.focus_rates.data,
        )
        rate, leverage, focus_leverage = self.rate, self.leverage, self.focus_leverage
        sizes, curvatures = self.sizes.data, outcome.curvatures.data
        for k in range(n):
            reach = of_level[k] + of_slopes[k] * leverage + of_focus[k] * focus_leverage
            sizes[k] = rate / (1.0 + rate * curvatures[k] * reach)
        for o in range(outcome.n_outputs):
            first = o * self.n_columns
            level, slopes, focused = (
                at(self.level.data, first),
                at(self.slopes.data, first),
                at(self.focused.data, first),
            )
            for k in range(n):
                step = sizes[k] * residuals[first + k]
                level[k], slopes[k], focused[k] = (
                    of_level[k] * step,
                    of_slopes[k] * step,
                    of_focus[k] * step,
                )

    def take(
        self,
        table: p_double,
        rows: cython.pointer[Py_ssize_t],
        geometry: Geometry,
        first: Py_ssize_t,
        end: Py_ssize_t,
    ) -> cython.void:
        """Move the weights of the entries `first` to `end` of u. Entry i has the row `rows[i]`."""
        direction, gain, focus, width = (
            geometry.direction.data,
            geometry.gain.data,
            self.focus.data,
            self.width,
        )
        slopes, focused, centre, n_block = (
            self.slopes.data,
            self.focused.data,
            self.centre.data,
            geometry.n_block,
        )
        # Four columns at a time, so that their factors stay in registers.
        for group in range(width // 4):
            c = 4 * group
            s0, s1, s2, s3 = slopes[c], slopes[c + 1], slopes[c + 2], slopes[c + 3]
            f0, f1, f2, f3 = focused[c], focused[c + 1], focused[c + 2], focused[c + 3]
            g0, g1, g2, g3 = centre[c], centre[c + 1], centre[c + 2], centre[c + 3]
            if not (s0 or s1 or s2 or s3 or g0 or g1 or g2 or g3):
                continue
            for i in range(first, end):
                weights, s, g = at(table, rows[i] * width + c), direction[i], gain[i]
                f = focus[i] if i < n_block else 0.0
                weights[0] += s * s0 + f * f0 + g * g0
                weights[1] += s * s1 + f * f1 + g * g1
                weights[2] += s * s2 + f * f2 + g * g2
                weights[3] += s * s3 + f * f3 + g * g3
        if first == 0:
            add_scaled(table, self.level.data, 1.0, width)

    def credit(
        self,
        corrections: p_double,
        rows: cython.pointer[Py_ssize_t],
        geometry: Geometry,
        residuals: p_double,
    ) -> cython.void:
        """Average (a feature's past correction) × (its centred value) × (the centre's residual).

        That mean is above zero only if the coefficient really varies.
        """
        relevance, values, moments = (
            self.relevance.data,
            geometry.values.data,
            geometry.moments.data,
        )
        width, n_columns, share = self.width, self.n_columns, 1.0 / RELEVANCE_WINDOW
        kept = 1.0 - share
        for o in range(width // n_columns):
            residual = share * residuals[o]
            for i in range(1, geometry.n_block):
                correction = corrections[rows[i] * width + o * n_columns]
                relevance[i] = kept * relevance[i] + correction * residual * (
                    values[i] - moments[2 * i]
                )
            kept = 1.0

    def get_state(self, n_block: Py_ssize_t) -> Any:
        return self.relevance.dump(n_block)

    def set_state(self, state: Any, n_block: Py_ssize_t) -> None:
        self.relevance.load(state, n_block)
