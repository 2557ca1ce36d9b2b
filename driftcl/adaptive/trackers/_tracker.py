"""What a tracker is, and what it is told about a row."""

from __future__ import annotations

import cython
from cython import Py_ssize_t, p_double

from driftcl.adaptive.families._family import Family, Truth, Verdict
from driftcl.core._vectors import Table


class Lesson:
    """One row, for the trackers of a bank.

    `of_base` is the family's verdict on the margins that they correct. `age` counts the rows that
    these trackers have had. `margins` is scratch space.
    """

    def __init__(self, n_outputs: Py_ssize_t) -> None:
        self.truth, self.age = Truth(Family(n_outputs)), 0.0
        self.of_base, self.margins = Verdict(n_outputs), Table(n_outputs)


class Tracker:
    """A rule for one correction to the base margins. It holds settings only.

    Its bank keeps what it learns: a `state` of two numbers for each output (all the first ones,
    then all the second ones) and, if it `has_slopes`, a weight for each feature. So one tracker
    serves any number of tasks, and is saved, aged and explained without knowing it.

    The first numbers, plus the row times any slopes, are its correction. If it `is_whole` they are
    its margins instead, and do not move with the base.
    """

    def __init__(self, is_whole: cython.bint = False) -> None:
        self.is_whole, self.has_slopes = is_whole, False

    def start(self, state: p_double, level: float) -> cython.void:
        """Before the first row of a quantity, hear roughly how large it is."""
        if self.is_whole:
            state[0] = level

    def learn(self, state: p_double, lesson: Lesson) -> cython.void:
        """Update the state. Trackers with slopes are moved by their bank's `Stepper` instead."""
