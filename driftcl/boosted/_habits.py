"""The three forests' settings."""

from __future__ import annotations

from driftcl.boosted.trees._habit import Habit

# It may fit closely, since held-out rows decide how far it is trusted. It must move calmly, since
# every tracker above it feels each move.
LASTING = Habit(
    n_trees=64,
    max_leaves=48,
    least_rows=4,
    least_gain=2.5,
    ridge=1.5,
    rate=0.15,
    kept=0.6,
    column_share=0.8,
    period=32,
    ramp=192,
)
# It corrects an answer that is already good, so it is wary.
RECENT = Habit(
    n_trees=32,
    max_leaves=16,
    least_rows=10,
    least_gain=3,
    ridge=8,
    rate=0.1,
    kept=0.1,
    column_share=0.7,
    period=32,
    ramp=32,
)
# It is for the rows after a break. A pure interaction gains nothing at its first split, so it
# splits on a hunch, and leaves it to the blend to say whether that helped.
QUICK = Habit(
    n_trees=16,
    max_leaves=14,
    least_rows=8,
    least_gain=1.5,
    ridge=8,
    rate=0.25,
    kept=0.5,
    column_share=1.0,
    period=16,
    ramp=16,
)
RECENT_ROWS, QUICK_ROWS = 4096, 1024
# A stored row has two margins for each class. Past this many classes, fewer rows are stored.
MANY_CLASSES, FEWEST_KEPT = 32, 384


def rows_for(n_classes: int, max_rows: int) -> int:
    """The rows that a store holds: half as many each time that many classes double."""
    halvings = ((n_classes - 1) // MANY_CLASSES).bit_length()
    return max(max_rows >> halvings, min(max_rows, FEWEST_KEPT))
