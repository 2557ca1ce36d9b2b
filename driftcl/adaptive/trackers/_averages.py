"""Trackers of a level alone. They know nothing of the loss: the stack finds their scale."""

from __future__ import annotations

import cython
from cython import p_double

if cython.compiled:
    from cython.cimports.driftcl.adaptive.trackers._tracker import Lesson, Tracker
else:
    from driftcl.adaptive.trackers._tracker import Lesson, Tracker


@cython.final
@cython.cclass
class RecentError(Tracker):
    """The base's residual, averaged over about `window` rows: errors tend to run on."""

    window: float

    def __init__(self, window: float) -> None:
        Tracker.__init__(self)
        self.window = window

    @cython.cfunc
    @cython.exceptval(check=False)
    def learn(self, state: p_double, lesson: Lesson) -> cython.void:
        share = min(lesson.truth.weight / self.window, 1.0)
        for o in range(lesson.truth.family.n_outputs):
            state[o] += share * (lesson.of_base.residuals.data[o] - state[o])


@cython.final
@cython.cclass
class RecentTarget(Tracker):
    """The target itself, averaged over about `window` rows, in place of the base."""

    window: float

    def __init__(self, window: float) -> None:
        Tracker.__init__(self, True)
        self.window = window

    @cython.cfunc
    @cython.exceptval(check=False)
    def start(self, state: p_double, level: float) -> cython.void:
        state[0] = state[1] = level

    @cython.cfunc
    @cython.exceptval(check=False)
    def learn(self, state: p_double, lesson: Lesson) -> cython.void:
        truth, n_outputs = lesson.truth, lesson.truth.family.n_outputs
        share = min(truth.weight / min(self.window, lesson.age + 1.0), 1.0)
        if truth.family.is_quantity:  # its margin is its mean
            state[0] = state[1] = state[1] + share * (truth.target - state[1])
            return
        means = lesson.margins.data
        for o in range(n_outputs):
            state[n_outputs + o] += share * (
                truth.family.observed(truth.target, o) - state[n_outputs + o]
            )
            means[o] = state[n_outputs + o]
        truth.family.link(means, state)
