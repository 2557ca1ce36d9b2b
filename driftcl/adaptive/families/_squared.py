"""Squared error, for a quantity."""

from __future__ import annotations

import cython
from cython import Py_ssize_t, p_double

if cython.compiled:
    from cython.cimports.driftcl.adaptive.families._family import Contrast, Family, Truth, Verdict
else:
    from driftcl.adaptive.families._family import Contrast, Family, Truth, Verdict

# Errors are taken for Student's t, whose tails still rank forecasts after a shock. With this many
# degrees of freedom its density is a fourth power, which needs no `pow`.
FREEDOM = cython.declare(cython.double, 7.0)
LARGEST_ERROR = cython.declare(cython.double, 1e150)  # so that its square is finite
LEAST_ROOT = cython.declare(cython.double, 1e-25)  # so that no likelihood is zero


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _likelihood(error: float, variance: float) -> float:
    size, spread = min(abs(error), LARGEST_ERROR), FREEDOM * variance
    root = max(spread / (spread + size * size), LEAST_ROOT)
    return root * root * root * root


@cython.final
@cython.cclass
class Squared(Family):
    def __init__(self) -> None:
        Family.__init__(self)
        self.is_quantity = True

    @cython.cfunc
    @cython.exceptval(check=False)
    def answer(self, margins: p_double, scores: p_double) -> cython.void:
        scores[0] = margins[0]

    @cython.cfunc
    @cython.exceptval(check=False)
    def judge(self, margins: p_double, target: float, verdict: Verdict) -> cython.void:
        verdict.residuals.data[0] = target - margins[0]
        verdict.curvature = verdict.information = 1.0

    @cython.cfunc
    @cython.exceptval(check=False)
    def judge_each(
        self, margins: p_double, n: Py_ssize_t, target: float, curvatures: p_double
    ) -> cython.void:
        for k in range(n):
            margins[k], curvatures[k] = target - margins[k], 1.0

    @cython.cfunc
    @cython.exceptval(check=False)
    def contrast(self, margins: p_double, truth: Truth, contrast: Contrast) -> cython.void:
        contrast.surprise, contrast.noise = truth.target - margins[0], truth.variance

    @cython.cfunc
    @cython.exceptval(check=False)
    def likelihood(self, margins: p_double, truth: Truth) -> float:
        return _likelihood(truth.target - margins[0], truth.variance)

    @cython.cfunc
    @cython.exceptval(check=False)
    def likelihoods(
        self, margins: p_double, n: Py_ssize_t, truth: Truth, likelihoods: p_double
    ) -> cython.void:
        target, variance = truth.target, truth.variance
        for k in range(n):
            likelihoods[k] = _likelihood(target - margins[k], variance)
