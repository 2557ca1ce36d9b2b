"""A tracker that stands apart from the base, and follows a trend in the level."""

from __future__ import annotations

import cython
from cython import p_double

if cython.compiled:
    from cython.cimports.driftcl.adaptive.families._family import Family
    from cython.cimports.driftcl.adaptive.trackers._slopes import Slopes
    from cython.cimports.driftcl.adaptive.trackers._tracker import Lesson
else:
    from driftcl.adaptive.families._family import Family
    from driftcl.adaptive.trackers._slopes import Slopes
    from driftcl.adaptive.trackers._tracker import Lesson


@cython.final
@cython.cclass
class Trend(Slopes):
    """Holt's smoothing with slopes. It is the one to trust when a jump or a trend in the target
    throws the centre about, since its weights are whole and do not move with the centre's."""

    trend: float  # the window of the level's own steps

    def __init__(self, level: float, slopes: float, trend: float) -> None:
        Slopes.__init__(self, level, slopes)
        self.trend = trend

    @cython.cfunc
    @cython.exceptval(check=False)
    def start(self, state: p_double, level: float) -> cython.void:
        state[0] = level

    @cython.cfunc
    @cython.exceptval(check=False)
    def correct(
        self, state: p_double, base: p_double, correction: p_double, family: Family
    ) -> cython.void:
        for o in range(family.n_outputs):
            correction[o] += state[o] - base[o]

    @cython.cfunc
    @cython.exceptval(check=False)
    def learn(
        self,
        state: p_double,
        correction: p_double,
        lesson: Lesson,
        along_row: p_double,
        along_focus: p_double,
    ) -> cython.void:
        Slopes.learn(self, state, correction, lesson, along_row, along_focus)
        n_outputs = lesson.truth.family.n_outputs
        for o in range(n_outputs):
            level_step = along_row[o] * self.slopes / self.level
            state[n_outputs + o] += level_step / self.trend
            state[o] += state[n_outputs + o]
