"""The settings of the five forests."""

from __future__ import annotations

from typing import NamedTuple


class ForestParams(NamedTuple):
    """How a forest grows. Rows are counted at their average weight.

    Attributes
    ----------
    max_rows
        The rows that it stores, unless the learner's own limit is lower.
    min_samples_leaf, min_gain_to_split
        A leaf needs so many rows, and a split must gain so many times what noise would.
    l2_regularization
        A leaf's value is found as if it had so many more rows with nothing to correct.
    learning_rate, inherited
        A new tree inherits a share of the one that it replaces, and adds the share `learning_rate`
        of what the whole forest still gets wrong. If the two are equal, it is grown as if the old
        tree had never been. Inheriting more lets a forest fit closely, and still move calmly.
    feature_fraction
        The share of the columns that one tree sees.
    period, ramp
        A tree is replaced every `period` rows, or whenever the store has grown by 1 / `ramp`.
    split_rows
        The rows that splits are chosen on. Leaf values are found from all.
    max_exact_rows
        The stored rows that keep their values. The others keep only their bins.
    """

    max_rows: int
    n_trees: int
    max_leaves: int
    min_samples_leaf: float
    min_gain_to_split: float
    l2_regularization: float
    learning_rate: float
    inherited: float
    feature_fraction: float
    period: float
    ramp: float
    split_rows: int = 4096
    max_exact_rows: int = 2**20


# It may fit closely, since held-out rows decide how far it is trusted. It must move calmly, since
# every tracker above it feels each move.
RESERVOIR = ForestParams(
    max_rows=2**20,
    n_trees=64,
    max_leaves=48,
    min_samples_leaf=4,
    min_gain_to_split=2.5,
    l2_regularization=1.5,
    learning_rate=0.15,
    inherited=0.6,
    feature_fraction=0.8,
    period=64,
    ramp=160,
)
# It corrects a prediction that is already good, so it is strongly regularised.
WINDOW = ForestParams(
    max_rows=4096,
    n_trees=32,
    max_leaves=16,
    min_samples_leaf=10,
    min_gain_to_split=3,
    l2_regularization=8,
    learning_rate=0.1,
    inherited=0.1,
    feature_fraction=0.7,
    period=48,
    ramp=32,
)
# It is for the rows after a break. A pure interaction gains nothing at its first split, so it
# splits on little evidence, and leaves it to the combiner to say whether that helped.
SHORT_WINDOW = ForestParams(
    max_rows=1024,
    n_trees=16,
    max_leaves=14,
    min_samples_leaf=8,
    min_gain_to_split=1.5,
    l2_regularization=8,
    learning_rate=0.25,
    inherited=0.5,
    feature_fraction=1.0,
    period=24,
    ramp=16,
)
# It corrects forecasts, and many of its columns are alike, so each tree sees few of them.
HORIZON = ForestParams(
    max_rows=2**20,
    n_trees=40,
    max_leaves=32,
    min_samples_leaf=20,
    min_gain_to_split=2.5,
    l2_regularization=5,
    learning_rate=0.07,
    inherited=0.65,
    feature_fraction=0.3,
    period=128,
    ramp=256,
    max_exact_rows=16_384,
)
# It corrects the final answer of a long stream. Its sample is large, so it changes slowly. What is
# left to correct is mostly noise, so it takes small steps.
LONG = ForestParams(
    max_rows=2**20,
    n_trees=48,
    max_leaves=32,
    min_samples_leaf=40,
    min_gain_to_split=2.5,
    l2_regularization=100,
    learning_rate=0.06,
    inherited=0.6,
    feature_fraction=0.3,
    period=1024,
    ramp=96,
    split_rows=16_384,
    max_exact_rows=8192,
)


class TreeParams(NamedTuple):
    seed: int | None = 0
    max_rows: int = 16_384
    max_columns: int = 256
    reservoir: ForestParams = RESERVOIR
    window: ForestParams = WINDOW
    short_window: ForestParams = SHORT_WINDOW
    horizon: ForestParams = HORIZON
    long: ForestParams = LONG
