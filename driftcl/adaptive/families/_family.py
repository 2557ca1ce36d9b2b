"""What every family offers, and the records that it reads and fills."""

from __future__ import annotations

import cython
from cython import Py_ssize_t, p_double

from driftcl.core._vectors import Table


class Truth:
    """A label, as a stage learns from it.

    `weight` is one for an average row. `variance` is the recent mean squared error, which only a
    quantity needs. A class's `target` is its number. `pace` is below one if rows tell little, as
    with a rare class: what is expected to change in so many rows then takes longer to show.
    """

    def __init__(
        self, family: Family, target: float = 0.0, weight: float = 1.0, variance: float = 1.0
    ) -> None:
        self.family, self.target, self.weight, self.variance = family, target, weight, variance
        self.pace = 1.0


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
        self.n_outputs = n_outputs

    def answer(self, margins: p_double, scores: p_double) -> cython.void:
        """Write the prediction, or each class's probability."""

    def observed(self, target: float, output: Py_ssize_t) -> float:
        """The target as one output sees it: itself, or whether it is that output's class."""
        return 1.0 if target == output + 1 else 0.0

    def link(self, means: p_double, margins: p_double) -> cython.void:
        """Write the margins that predict these means of `observed`."""

    def judge(self, margins: p_double, target: float, verdict: Verdict) -> cython.void:
        """Fill the verdict."""

    def contrast(self, margins: p_double, truth: Truth, contrast: Contrast) -> cython.void:
        """Fill the contrast."""

    def likelihood(self, margins: p_double, truth: Truth) -> float:
        """How likely these margins made the label, from just above zero to one."""
        return 1.0
