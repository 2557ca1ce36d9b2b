"""A row as the stages read it, and the direction in which it asks weights to move."""

from __future__ import annotations

import cython
from cython import Py_ssize_t

from driftcl.core._vectors import Indices, Table


class Design:
    """The vector u: the intercept, every feature of the *block*, then the *tail's* non-zeros.

    The block is the frequent features, whose correlations are tracked. Each keeps its position for
    good. Values are fenced and filled, and stay in the features' own units: statistics shape the
    direction of a step, and never change what an old weight means. `given` is 0 at a position of
    the block that was filled in, and else 1.
    """

    def __init__(self) -> None:
        self.slots, self.values, self.given = Indices(1), Table(1), Table(1)
        self.values.data[0] = self.given.data[0] = 1.0
        self.size = self.n_block = 1

    def reserve(self, size: Py_ssize_t) -> cython.void:
        self.values.reserve(size)
        self.slots.reserve(self.values.capacity)
        self.given.reserve(self.values.capacity)

    def equals(self, other: Design) -> cython.bint:
        if self.size != other.size or self.n_block != other.n_block:
            return False
        values, other_values = self.values.data, other.values.data
        for i in range(self.size):
            if values[i] != other_values[i]:
                return False
        for i in range(1, self.n_block):  # trees tell a gap from the value that fills it
            if self.given.data[i] != other.given.data[i]:
                return False
        for i in range(self.n_block, self.size):
            if self.slots.data[i] != other.slots.data[i]:
                return False
        return True


class Direction:
    """d ≈ E[uuᵀ]⁻¹u, with an entry in `steps` for each of u: along it, scales do not matter.

    `leverage` is uᵀd, which averages the number of weights. `rate` is one over a row's mean
    information, and turns a residual into a margin. The tail's parts of the leverage and of the
    intercept's step are `tail_leverage` and `tail_shift`.
    """

    def __init__(self) -> None:
        self.steps = Table(1)
        self.leverage = self.tail_leverage = self.tail_shift = 0.0
        self.rate = 1.0
