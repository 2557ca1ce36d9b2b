"""The settings of one forest."""

from __future__ import annotations

from typing import NamedTuple


class Habit(NamedTuple):
    """How a forest grows. Rows are counted at their average weight.

    Attributes
    ----------
    n_trees, max_leaves
        The size of the ring, and of each tree.
    least_rows, least_gain
        A leaf needs so many rows, and a split must gain so many times what noise would.
    ridge
        A leaf's value is found as if it had so many more rows with nothing to correct.
    rate, kept
        A new tree takes over the share `kept` of the one that it replaces, and adds the share
        `rate` of what the whole forest still gets wrong. With `kept` equal to `rate` it is grown as
        if the old tree had never been. More lets a forest fit closely, and still move calmly.
    column_share
        The share of the columns that one tree sees.
    period, ramp
        A tree is regrown every `period` rows, or whenever a store has grown by 1 / `ramp`.
    """

    n_trees: int
    max_leaves: int
    least_rows: float
    least_gain: float
    ridge: float
    rate: float
    kept: float
    column_share: float
    period: float
    ramp: float
