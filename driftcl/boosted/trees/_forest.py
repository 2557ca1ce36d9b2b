"""Rolling boosting: a ring of trees, of which the oldest is regrown in the light of all the others.

So the forest is always whole, and no call waits for more than one of its trees.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive._warm_up import WARM_UP_ROWS
from driftcl.adaptive.families._family import Family
from driftcl.boosted.trees._grower import Grower
from driftcl.boosted.trees._habit import Habit
from driftcl.boosted.trees._merits import Merits
from driftcl.boosted.trees._residuals import Residuals
from driftcl.boosted.trees._ring import Ring
from driftcl.boosted.trees._sample import Sample
from driftcl.boosted.trees._store import Store
from driftcl.boosted.trees._tree import Tree
from driftcl.core._checks import check_count
from driftcl.core._vectors import Random

SAMPLE_ROWS = cython.declare(Py_ssize_t, 4096)  # that splits are chosen on
FEWEST_ROWS = cython.declare(Py_ssize_t, WARM_UP_ROWS + 1)  # those are learnt twice, in one call
SHORTEST_PERIOD = cython.declare(cython.double, 4.0)
# The rows times the classes that leaf values are found from, which bounds the time of a turn.
MOST_CELLS = cython.declare(Py_ssize_t, 2**17)


class Forest:
    """Its owner puts rows in the `store`, asks `is_due` after each row, and then lets it `turn`."""

    def __init__(self, habit: Habit, n_classes: Py_ssize_t, random: Random) -> None:
        self.habit, self._random = habit, random
        self._rate, self._kept, self._column_share = habit.rate, habit.kept, habit.column_share
        self._period, self._ramp = habit.period, habit.ramp
        self.ring, self.store, self.merits = Ring(habit.n_trees), Store(habit.n_trees), Merits()
        self.residuals, self._sample = Residuals(n_classes or 1, habit.ridge), Sample()
        self._grower = Grower(habit.max_leaves, habit.least_rows, habit.least_gain)
        self._waited = 0

    def open(self, column: Py_ssize_t, is_category: cython.bint, past: float) -> None:
        """Start a column, or start it afresh, with this value in the rows that are stored."""
        self.store.open(column, is_category, past)
        self.merits.open(column)

    def widen(self, n_classes: Py_ssize_t, most_rows: Py_ssize_t) -> None:
        self.store.widen(n_classes - 1, most_rows)
        self.residuals = Residuals(n_classes, self.habit.ridge)

    def is_due(self) -> cython.bint:
        """Count a row, and say whether it is time for a turn."""
        self._waited += 1
        period = min(max(self.store.size / self._ramp, SHORTEST_PERIOD), self._period)
        return self._waited >= period and self.store.size >= FEWEST_ROWS

    def turn(self, family: Family) -> cython.void:
        """Replace the oldest tree."""
        store, residuals, grower, random = self.store, self.residuals, self._grower, self._random
        place, self._waited = self.ring.oldest, 0
        old = cython.cast(Tree, self.ring.trees[place])
        store.renew_bins(random)
        size = min(store.size, MOST_CELLS // residuals.n_scores)
        residuals.take(store, random.below(store.size) if size < store.size else 0, size)
        residuals.judge(store, place, old, self._kept / self._rate, family, random)
        self._sample.draw(residuals, SAMPLE_ROWS, store.room, random)
        n_columns = self.merits.choose(store, self._column_share, random)
        tree = grower.grow(store, self._sample, self.merits.chosen, n_columns, residuals.ridge)
        store.assign(tree, grower.sides)
        residuals.fill_leaves(store, tree, self._rate)
        store.replace(place, old, tree)
        self.ring.replace_oldest(tree)
        self.merits.credit(n_columns, tree, grower.gains)

    def get_state(self) -> dict:
        return {
            "ring": self.ring.get_state(),
            "store": self.store.get_state(),
            "merits": self.merits.gains.dump(self.store.n_columns),
            "waited": self._waited,
        }

    def set_state(self, state: Any, most_rows: Py_ssize_t) -> None:
        """Fill a new forest, whose columns are open and which is wide enough for the classes."""
        store, n_scores = self.store, self.residuals.n_scores
        self.ring.set_state(state["ring"], store.n_columns, store.n_outputs)
        n_leaves = [tree.n_splits + 1 for tree in self.ring.trees]
        store.set_state(state["store"], most_rows, n_leaves, n_scores if n_scores > 1 else 0)
        self.merits.gains.load(state["merits"], store.n_columns)
        self._waited = check_count("the rows since the last tree", state["waited"], 0, 2**30)
