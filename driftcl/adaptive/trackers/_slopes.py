"""A tracker with a weight for every feature: least mean squares on the whitened row."""

from __future__ import annotations

import math

import cython
from cython import p_double

from driftcl.adaptive.trackers._tracker import Lesson, Tracker

# The focus shares its step among the few features that vary, so its window grows more slowly.
FOCUS_GROWTH = cython.declare(cython.double, 0.3)


class Slopes(Tracker):
    """Moves the `level`, all `slopes`, and those in `focus`, each with a window of so many rows.

    For its first `grows_for` rows, each window grows by `growth` a row. A window that starts at S
    and grows by one a row is a mean with a prior worth S rows.
    """

    def __init__(
        self,
        level: float,
        slopes: float,
        focus: float = math.inf,
        growth: float = 0.0,
        grows_for: float = math.inf,
    ) -> None:
        Tracker.__init__(self, True, focus < math.inf)
        self.level, self.slopes, self.focus = level, slopes, focus
        self.growth, self.grows_for = growth, grows_for
        self._of_level, self._of_slopes = 1.0 / level, 1.0 / slopes

    def learn(
        self,
        state: p_double,
        correction: p_double,
        lesson: Lesson,
        along_row: p_double,
        along_focus: p_double,
    ) -> cython.void:
        truth, margins, verdict = lesson.truth, lesson.margins.data, lesson.verdict
        for o in range(truth.family.n_outputs):
            margins[o] = lesson.base.data[o] + correction[o]
        truth.family.judge(margins, truth.target, verdict)
        of_level, of_slopes, of_focus = self._of_level, self._of_slopes, 0.0
        if self.growth or self.has_focus:
            grown = self.growth * min(lesson.age, self.grows_for)
            of_level, of_slopes = 1.0 / (self.level + grown), 1.0 / (self.slopes + grown)
            of_focus = 1.0 / (self.focus + FOCUS_GROWTH * grown) if self.has_focus else 0.0
        # An implicit step, which cannot overshoot. `reach` is how far a unit step moves the margin.
        reach = of_level + of_slopes * lesson.leverage + of_focus * lesson.focus_leverage
        rate = truth.weight * lesson.rate
        size = rate / (1.0 + rate * verdict.curvature * reach)
        for o in range(truth.family.n_outputs):
            step = size * verdict.residuals.data[o]
            state[o] += of_level * step
            along_row[o], along_focus[o] = of_slopes * step, of_focus * step
