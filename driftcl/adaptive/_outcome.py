"""All that differs between regression and classification: how margins meet the outcome."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import exp

if cython.compiled:
    from cython.cimports.driftcl.core._vectors import Table
else:
    from driftcl.core._vectors import Table

MAX_COLUMNS = 512  # the most candidates that are judged at once
NOISE_WINDOW = cython.declare(cython.double, 25.0)  # short, so that a shock soon fades
LEAST_LIKELIHOOD = cython.declare(cython.double, 1e-12)
LEAST_INFORMATION = cython.declare(cython.double, 0.06)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _student(error: float, variance: float) -> float:
    """Student's t with 7 degrees of freedom, whose tails still rank candidates after a shock."""
    root = max(7.0 * variance / (7.0 * variance + error * error), 1e-25)
    return root * root * root * root


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _odds(log_odds: float) -> float:
    """exp(x) for |x| up to 30, to 13 digits. Unlike the C library's, a loop of it vectorises."""
    x = min(max(log_odds, -30.0), 30.0) * (1.0 / 256.0)
    square = x * x  # Taylor's series for a 256th of it, in pairs of terms that run side by side
    late = (1.0 / 720.0 + x * (1.0 / 5040.0)) + square * (1.0 / 40320.0 + x * (1.0 / 362880.0))
    middle = (1.0 / 24.0 + x * (1.0 / 120.0)) + square * late
    x = (1.0 + x) + square * ((0.5 + x * (1.0 / 6.0)) + square * middle)
    x = x * x * x * x
    x = x * x * x * x
    x = x * x * x * x
    return x * x * x * x


class Outcome:
    """Callers fill `margins`, one for each output, and then call a method."""

    def __init__(self) -> None:
        self.n_outputs = 1
        self.likelihoods, self.curvatures = Table(MAX_COLUMNS), Table(MAX_COLUMNS)
        self.margins, self.residuals, self.contrast = Table(2), Table(2), Table(2)
        self.contrast.data[0] = 1.0
        self.target = self.likelihood = self.surprise = self.noise = 0.0
        self.curvature = self.information = 1.0

    def resize(self, n_classes: Py_ssize_t) -> cython.void:
        self.n_outputs = max(n_classes - 1, 1)
        self.margins.reserve(self.n_outputs + 1)
        self.residuals.reserve(self.n_outputs + 1)
        self.contrast.reserve(self.n_outputs + 1)

    def answer(self, scores: p_double) -> cython.void:
        """Write the prediction, or each class's probability."""
        scores[0] = self.margins.data[0]

    def reveal(self, target: float) -> float:
        """Set the outcome, given the model's answer in `margins`. Return how credible it is."""
        self.target = target
        return 1.0

    def judge(self) -> cython.void:
        """Set `residuals`, `likelihood`, `curvature` (damps a step) and `information`."""

    def judge_columns(self, margins: p_double, n: Py_ssize_t, stride: Py_ssize_t) -> cython.void:
        """Judge n candidates, whose margins are at [output × stride + k].

        Their residuals replace those margins. `likelihoods` and `curvatures` get the rest.
        """
        for k in range(n):
            for o in range(self.n_outputs):
                self.margins.data[o] = margins[o * stride + k]
            self.judge()
            for o in range(self.n_outputs):
                margins[o * stride + k] = self.residuals.data[o]
            self.likelihoods.data[k], self.curvatures.data[k] = self.likelihood, self.curvature

    def reduce(self) -> cython.void:
        """After `judge`: `contrast`·margins should rise by `surprise`, with variance `noise`."""

    def echo(self, output: Py_ssize_t, centre: float) -> float:
        """A correction to the centre's margin which bets that the outcome will repeat."""
        return self.target - centre

    def get_state(self) -> list:
        return []

    def set_state(self, state: Any) -> None:
        pass


@cython.final
@cython.cclass
class Quantity(Outcome):
    rows: float
    variance: float
    largest_error: float

    def __init__(self) -> None:
        Outcome.__init__(self)
        self.rows = self.variance = self.largest_error = 0.0
        self.curvatures.array[:] = 1.0

    @cython.cfunc
    @cython.exceptval(check=False)
    def reveal(self, target: float) -> float:
        # An error may be four times the largest of late. A lone freak thus hardly counts, while a
        # real change raises the limit fourfold with each row.
        error, limit, credence = abs(target - self.margins.data[0]), 4.0 * self.largest_error, 1.0
        self.rows += 1.0
        if self.rows > 8 and error > limit > 1e-9 * abs(self.margins.data[0]):
            credence = max((limit / error) * (limit / error), 1e-120)
            error = limit
        fading = 1.0 - max(1e-3, 3.0 / (self.rows + 30.0))
        self.largest_error = max(error, fading * self.largest_error)
        self.variance += (error * error - self.variance) / min(self.rows, NOISE_WINDOW)
        self.variance = max(self.variance, 1e-150)
        self.target = target
        return credence

    @cython.cfunc
    @cython.exceptval(check=False)
    def judge(self) -> cython.void:
        error = self.target - self.margins.data[0]
        self.residuals.data[0] = error
        self.likelihood = _student(error, self.variance)

    @cython.cfunc
    @cython.exceptval(check=False)
    def judge_columns(self, margins: p_double, n: Py_ssize_t, stride: Py_ssize_t) -> cython.void:
        target, variance, likelihoods = self.target, self.variance, self.likelihoods.data
        for k in range(n):
            margins[k] = target - margins[k]
            likelihoods[k] = _student(margins[k], variance)

    @cython.cfunc
    @cython.exceptval(check=False)
    def reduce(self) -> cython.void:
        self.surprise, self.noise = self.residuals.data[0], self.variance

    def get_state(self) -> list:
        return [self.rows, float(self.variance), float(self.largest_error)]

    def set_state(self, state: Any) -> None:
        self.rows, self.variance, self.largest_error = state


@cython.final
@cython.cclass
class Category(Outcome):
    """A softmax whose scores sum to zero: output o is class o + 1, and class 0 takes the rest."""

    chances: Table
    gap: float
    output_share: float

    def __init__(self) -> None:
        Outcome.__init__(self)
        self.chances = Table(2)
        self.gap = 0.0  # how far the label's score is below the best
        self.output_share = 1.0

    @cython.cfunc
    def resize(self, n_classes: Py_ssize_t) -> cython.void:
        Outcome.resize(self, n_classes)
        self.chances.reserve(self.n_outputs + 1)
        self.output_share = 1.0 / self.n_outputs

    @cython.cfunc
    @cython.exceptval(check=False)
    def answer(self, scores: p_double) -> cython.void:
        scores[0] = 0.0
        for o in range(self.n_outputs):
            scores[o + 1] = self.margins.data[o]
            scores[0] -= self.margins.data[o]
        best, total = scores[0], 0.0
        for c in range(1, self.n_outputs + 1):
            best = max(best, scores[c])
        self.gap = best - scores[cython.cast(Py_ssize_t, self.target)]
        for c in range(self.n_outputs + 1):
            scores[c] = 1.0 if scores[c] == best else exp(max(scores[c] - best, -30.0))
            total += scores[c]
        total = 1.0 / total
        for c in range(self.n_outputs + 1):
            scores[c] *= total

    @cython.cfunc
    @cython.exceptval(check=False)
    def judge(self) -> cython.void:
        chances, label = self.chances.data, cython.cast(Py_ssize_t, self.target)
        if self.n_outputs == 1:  # the same numbers as below, with far fewer branches
            odds_against = (2.0 - 4.0 * label) * self.margins.data[0]
            chance = 1.0 / (1.0 + _odds(odds_against))
            self.gap = max(odds_against, 0.0)
            chances[label], chances[1 - label] = chance, 1.0 - chance
            self.residuals.data[0] = (2.0 * label - 1.0) * (1.0 - chance)
            impurity = 2.0 * chance * (1.0 - chance)
        else:
            self.answer(chances)
            chance, impurity = chances[label], 1.0 - chances[0] * chances[0]
            for c in range(1, self.n_outputs + 1):
                self.residuals.data[c - 1] = (c == label) - chances[c]
                impurity -= chances[c] * chances[c]
        self.likelihood = max(chance, LEAST_LIKELIHOOD)
        # Where the answer is confidently wrong the loss is flat, and Newton's step would fly off.
        # The second term is the slope of a chord, which ends the step just past the boundary.
        chord = 2.0 * (1.0 - chance) / (self.gap + 2.0) if self.gap > 0 else 0.0
        self.curvature = max(impurity, chord)
        # The Hessian's trace is the impurity, and all outputs share one covariance.
        self.information = max(impurity, LEAST_INFORMATION) * self.output_share

    @cython.cfunc
    @cython.exceptval(check=False)
    def judge_columns(self, margins: p_double, n: Py_ssize_t, stride: Py_ssize_t) -> cython.void:
        if self.n_outputs > 1:
            Outcome.judge_columns(self, margins, n, stride)
            return
        sign, likelihoods, curvatures = (
            2.0 * self.target - 1.0,
            self.likelihoods.data,
            self.curvatures.data,
        )
        for k in range(n):
            gap = -2.0 * sign * margins[k]
            chance = 1.0 / (1.0 + _odds(gap))
            chord = 1.0 / (max(gap, 0.0) + 2.0)
            margins[k], likelihoods[k] = sign * (1.0 - chance), max(chance, LEAST_LIKELIHOOD)
            # Where the label is the likelier, `chance` is above ½ and so above the chord's term.
            curvatures[k] = 2.0 * (1.0 - chance) * max(chance, chord)

    @cython.cfunc
    @cython.exceptval(check=False)
    def reduce(self) -> cython.void:
        # The log-odds of the label against the other classes, as those are weighted now.
        chances, label = self.chances.data, cython.cast(Py_ssize_t, self.target)
        miss = max(1.0 - chances[label], 1e-15)
        first = (1.0 if label == 0 else 0.0) - chances[0]
        for o in range(self.n_outputs):
            self.contrast.data[o] = (self.residuals.data[o] - first) / miss
        self.noise = 1.0 / max(miss * chances[label], miss / (self.gap + 2.0) if self.gap else 1e-4)
        self.surprise = miss * self.noise

    @cython.cfunc
    @cython.exceptval(check=False)
    def echo(self, output: Py_ssize_t, centre: float) -> float:
        return 4.0 * ((self.target == output + 1) - 1.0 / (self.n_outputs + 1))
