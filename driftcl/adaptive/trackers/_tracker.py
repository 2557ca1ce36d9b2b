"""What a tracker is, and what it is told about a row."""

from __future__ import annotations

import cython
from cython import Py_ssize_t, p_double

from driftcl.adaptive.families._family import Family, Truth, Verdict
from driftcl.core._vectors import Table


class Lesson:
    """One row, for the trackers of a bank.

    `base` is the margins that they correct, and `of_base` the family's verdict on those. `age`
    counts the rows that these trackers have had. `rate` and `leverage` are the `Direction`'s.
    `margins` and `verdict` are scratch space.
    """

    def __init__(self, n_outputs: Py_ssize_t) -> None:
        self.truth = Truth(Family(n_outputs))
        self.base, self.margins = Table(n_outputs), Table(n_outputs)
        self.of_base, self.verdict = Verdict(n_outputs), Verdict(n_outputs)
        self.age = self.rate = self.leverage = self.focus_leverage = 0.0


class Tracker:
    """A rule for one correction to the base margins. It holds settings only.

    Its bank keeps what it learns: a `state` of two numbers for each output (all the first ones,
    then all the second ones) and, if it `has_slopes`, a weight for each feature. So one tracker
    serves any number of tasks, and is saved, aged and explained without knowing it. A correction
    must be linear in the base and the row.
    """

    def __init__(self, has_slopes: cython.bint = False, has_focus: cython.bint = False) -> None:
        self.has_slopes, self.has_focus = has_slopes, has_focus

    def start(self, state: p_double, level: float) -> cython.void:
        """Before the first row of a quantity, hear roughly how large it is."""

    def correct(
        self, state: p_double, base: p_double, correction: p_double, family: Family
    ) -> cython.void:
        """Complete the correction, which holds the row times the slopes, or else zero."""
        for o in range(family.n_outputs):
            correction[o] += state[o]

    def learn(
        self,
        state: p_double,
        correction: p_double,
        lesson: Lesson,
        along_row: p_double,
        along_focus: p_double,
    ) -> cython.void:
        """Update the state. With slopes, write how far they should move along each direction."""
