"""What every family offers, and the records that it reads and fills."""

from __future__ import annotations

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import sqrt

from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._pointers import at

LEAST_PACE = 1e-4  # so that a first change is still followed


def pace_for(share: float) -> float:
    """The `Truth.pace` of a stream in which this share of the rows tell something."""
    return 1.0 if share >= 1 else max(share * sqrt(share), LEAST_PACE)


class Truth:
    """A label, as a stage learns from it. A class's `target` is its number.

    `weight` is one for an average row, and `absolute_weight` is on one scale for all time. Both
    include `credence`, how far the row is believed. `unguarded_weight` leaves out any doubt of the
    target. `arrears` is what is owed to the mean for earlier targets that were doubted.

    `pace` is below one if rows tell little, as with a rare class or weights of some `unevenness`:
    what is expected to change in so many rows then takes longer to show. `variance` is the recent
    mean squared error. For a quantity, a stage that weighs forecasts sets these from its own error.
    """

    def __init__(
        self, family: Family, target: float = 0.0, weight: float = 1.0, variance: float = 1.0
    ) -> None:
        self.family, self.target, self.variance = family, target, variance
        self.weight = self.absolute_weight = self.unguarded_weight = weight
        self.credence = self.unevenness = self.pace = 1.0
        self.arrears = 0.0


class Verdict:
    """`residuals` are observed less expected, for each output: the way that its margin should go.

    `information` is what the row tells about each margin. `curvature` is how fast the residuals
    fall as the margins follow them, and is never so small that Newton's step would fly off.
    """

    def __init__(self, n_outputs: Py_ssize_t) -> None:
        self.residuals = Table(n_outputs)
        self.curvature = self.information = 1.0


class Contrast:
    """A label as one measurement: direction·margins should rise by `surprise`, ± √`noise`."""

    def __init__(self, n_outputs: Py_ssize_t) -> None:
        self.direction = Table(n_outputs)
        self.direction.data[0] = 1.0
        self.surprise, self.noise = 0.0, 1.0


class Family:
    """A loss on `n_outputs` margins. It learns nothing, and does not ask where they come from."""

    def __init__(self, n_outputs: Py_ssize_t = 1) -> None:
        self.n_outputs, self.is_quantity = n_outputs, False
        self._margins, self._verdict = Table(n_outputs), Verdict(n_outputs)  # scratch

    def answer(self, margins: p_double, scores: p_double) -> cython.void:
        """Write the prediction, or each class's probability."""

    def observed(self, target: float, output: Py_ssize_t) -> float:
        """Whether the target is this output's class."""
        return 1.0 if target == output + 1 else 0.0

    def link(self, means: p_double, margins: p_double) -> cython.void:
        """Write the margins that predict these means of `observed`."""

    def judge(self, margins: p_double, target: float, verdict: Verdict) -> cython.void:
        """Fill the verdict."""

    def judge_each(
        self, margins: p_double, n: Py_ssize_t, target: float, curvatures: p_double
    ) -> cython.void:
        """Judge n forecasts, laid out as [output × n + forecast]. Leave their residuals there."""
        one, verdict = self._margins.data, self._verdict
        for k in range(n):
            for o in range(self.n_outputs):
                one[o] = margins[o * n + k]
            self.judge(one, target, verdict)
            for o in range(self.n_outputs):
                margins[o * n + k] = verdict.residuals.data[o]
            curvatures[k] = verdict.curvature

    def contrast(self, margins: p_double, truth: Truth, contrast: Contrast) -> cython.void:
        """Fill the contrast."""

    def likelihood(self, margins: p_double, truth: Truth) -> float:
        """How likely these margins made the label, from just above zero to one."""
        return 1.0

    def likelihoods(
        self, margins: p_double, n: Py_ssize_t, truth: Truth, likelihoods: p_double
    ) -> cython.void:
        """Write the `likelihood` of each of n rows of margins."""
        for k in range(n):
            likelihoods[k] = self.likelihood(at(margins, k * self.n_outputs), truth)
