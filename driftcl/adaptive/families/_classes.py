"""Log-loss, for two classes or many.

The classes' scores sum to zero: output o is the score of class o + 1, and class 0 takes the rest.
A new class then starts at the mean score, and leaves the odds between the others as they were.
"""

from __future__ import annotations

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import exp, log

if cython.compiled:
    from cython.cimports.driftcl.adaptive.families._family import Contrast, Family, Truth, Verdict
    from cython.cimports.driftcl.core._vectors import Table
else:
    from driftcl.adaptive.families._family import Contrast, Family, Truth, Verdict
    from driftcl.core._vectors import Table

# No class is given less than about 1e-13, so that a log-loss stays finite.
LONGEST_ODDS = cython.declare(cython.double, 30.0)
# `link` spreads this much probability over the classes, since a mean may be exactly 0 or 1.
SMOOTHING = cython.declare(cython.double, 0.1)
# A row's information is the mean of the loss's curvature and its squared residual, which comes to
# 1 − the label's chance. The two agree on average once the model is calibrated. Before that the
# curvature alone is too large while a rare class is overrated, which would freeze it there, and too
# small where the answer is sure and wrong. It is divided by, so it cannot be zero.
LEAST_INFORMATION = cython.declare(cython.double, 1e-5)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _bend(chance: float, gap: float) -> float:
    """The loss's curvature in the log-odds of the label, whose score is `gap` below the best.

    Where the answer is confidently wrong the loss is straight, and Newton's step would fly off.
    The slope of a chord then stands in, which ends the step just past the boundary.
    """
    return (1.0 - chance) * (max(chance, 1.0 / (gap + 2.0)) if gap > 0 else chance)


@cython.final
@cython.cclass
class Softmax(Family):
    chances: Table  # scratch

    def __init__(self, n_classes: Py_ssize_t) -> None:
        Family.__init__(self, n_classes - 1)
        self.chances = Table(n_classes)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _fill(self, margins: p_double, chances: p_double, label: Py_ssize_t) -> float:
        """Write the probabilities, and return how far the label's score is below the best."""
        first, best, total = 0.0, margins[0], 0.0
        for o in range(self.n_outputs):
            chances[o + 1] = margins[o]
            first -= margins[o]
            best = max(best, margins[o])
        chances[0], best = first, max(best, first)
        gap = best - chances[label]
        for c in range(self.n_outputs + 1):
            chances[c] = exp(max(chances[c] - best, -LONGEST_ODDS))
            total += chances[c]
        total = 1.0 / total
        for c in range(self.n_outputs + 1):
            chances[c] *= total
        return gap

    @cython.cfunc
    @cython.exceptval(check=False)
    def answer(self, margins: p_double, scores: p_double) -> cython.void:
        self._fill(margins, scores, 0)

    @cython.cfunc
    @cython.exceptval(check=False)
    def link(self, means: p_double, margins: p_double) -> cython.void:
        extra, first, total = SMOOTHING / (self.n_outputs + 1), 1.0, 0.0
        for o in range(self.n_outputs):
            first -= means[o]
            margins[o] = log(max(means[o], 0.0) + extra)
            total += margins[o]
        mean = (total + log(max(first, 0.0) + extra)) / (self.n_outputs + 1)
        for o in range(self.n_outputs):
            margins[o] -= mean

    @cython.cfunc
    @cython.exceptval(check=False)
    def judge(self, margins: p_double, target: float, verdict: Verdict) -> cython.void:
        chances, label = self.chances.data, cython.cast(Py_ssize_t, target)
        gap = self._fill(margins, chances, label)
        impurity = 1.0 - chances[0] * chances[0]  # the trace of the Hessian
        for c in range(1, self.n_outputs + 1):
            verdict.residuals.data[c - 1] = (c == label) - chances[c]
            impurity -= chances[c] * chances[c]
        verdict.information = max(1.0 - chances[label], LEAST_INFORMATION) / self.n_outputs
        verdict.curvature = max(impurity, 2.0 * _bend(chances[label], gap))

    @cython.cfunc
    @cython.exceptval(check=False)
    def contrast(self, margins: p_double, truth: Truth, contrast: Contrast) -> cython.void:
        # The log-odds of the label against the other classes, as those are weighted now.
        chances, label = self.chances.data, cython.cast(Py_ssize_t, truth.target)
        gap = self._fill(margins, chances, label)
        miss = max(1.0 - chances[label], 1e-15)
        first: float = (label == 0) - chances[0]
        for c in range(1, self.n_outputs + 1):
            contrast.direction.data[c - 1] = ((c == label) - chances[c] - first) / miss
        contrast.noise = 1.0 / max(_bend(chances[label], gap), LEAST_INFORMATION)
        contrast.surprise = miss * contrast.noise

    @cython.cfunc
    @cython.exceptval(check=False)
    def likelihood(self, margins: p_double, truth: Truth) -> float:
        label = cython.cast(Py_ssize_t, truth.target)
        self._fill(margins, self.chances.data, label)
        return self.chances.data[label]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _chance(odds_against: float) -> float:
    return 1.0 / (1.0 + exp(min(max(odds_against, -LONGEST_ODDS), LONGEST_ODDS)))


@cython.final
@cython.cclass
class Logistic(Family):
    """`Softmax(2)`, with half the work. The margin is half the log-odds of class 1."""

    @cython.cfunc
    @cython.exceptval(check=False)
    def answer(self, margins: p_double, scores: p_double) -> cython.void:
        odds = exp(min(max(2.0 * margins[0], -LONGEST_ODDS), LONGEST_ODDS))
        scores[0] = 1.0 / (1.0 + odds)
        scores[1] = odds / (1.0 + odds)

    @cython.cfunc
    @cython.exceptval(check=False)
    def link(self, means: p_double, margins: p_double) -> cython.void:
        mean, extra = min(max(means[0], 0.0), 1.0), 0.5 * SMOOTHING
        margins[0] = 0.5 * log((mean + extra) / (1.0 - mean + extra))

    @cython.cfunc
    @cython.exceptval(check=False)
    def judge(self, margins: p_double, target: float, verdict: Verdict) -> cython.void:
        sign = 2.0 * target - 1.0
        gap = -2.0 * sign * margins[0]
        chance = _chance(gap)
        verdict.residuals.data[0] = sign * (1.0 - chance)
        verdict.information = max(1.0 - chance, LEAST_INFORMATION)
        verdict.curvature = 2.0 * _bend(chance, gap)

    @cython.cfunc
    @cython.exceptval(check=False)
    def judge_each(
        self, margins: p_double, n: Py_ssize_t, target: float, curvatures: p_double
    ) -> cython.void:
        sign = 2.0 * target - 1.0
        for k in range(n):
            gap = -2.0 * sign * margins[k]
            chance = _chance(gap)
            margins[k], curvatures[k] = sign * (1.0 - chance), 2.0 * _bend(chance, gap)

    @cython.cfunc
    @cython.exceptval(check=False)
    def contrast(self, margins: p_double, truth: Truth, contrast: Contrast) -> cython.void:
        sign = 2.0 * truth.target - 1.0
        gap = -2.0 * sign * margins[0]
        chance = _chance(gap)
        contrast.direction.data[0] = 2.0 * sign
        contrast.noise = 1.0 / max(_bend(chance, gap), LEAST_INFORMATION)
        contrast.surprise = (1.0 - chance) * contrast.noise

    @cython.cfunc
    @cython.exceptval(check=False)
    def likelihood(self, margins: p_double, truth: Truth) -> float:
        return _chance((2.0 - 4.0 * truth.target) * margins[0])

    @cython.cfunc
    @cython.exceptval(check=False)
    def likelihoods(
        self, margins: p_double, n: Py_ssize_t, truth: Truth, likelihoods: p_double
    ) -> cython.void:
        factor = 2.0 - 4.0 * truth.target
        for k in range(n):
            likelihoods[k] = _chance(factor * margins[k])
