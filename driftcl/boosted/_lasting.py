"""The forest that does not forget: it corrects the linear centre, on a reservoir of all rows."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive.families._family import Truth
from driftcl.adaptive.inputs._design import Design
from driftcl.boosted._designs import Designs
from driftcl.boosted._habits import LASTING, rows_for
from driftcl.boosted._reservoir import Reservoir
from driftcl.boosted._trust import Trust
from driftcl.boosted.trees._forest import Forest
from driftcl.boosted.trees._ring import Votes
from driftcl.boosted.trees._tree import Point
from driftcl.core._vectors import Random, Table

REFRESHED_ROWS = cython.declare(Py_ssize_t, 512)  # for each tree, so twice in a turn of the ring
# One row in so many is held out. A small store gives up more, or too few would judge its trees.
LEAST_APART, MOST_APART, HELD_OUT_ROWS = 4, 16, 256
REVIEW_EVERY = cython.declare(Py_ssize_t, 4)  # trees


class Lasting:
    """The stored rows are in a random order, so any run of them is a fair sample."""

    def __init__(
        self, centre: Table, max_rows: Py_ssize_t, n_classes: Py_ssize_t, random: Random
    ) -> None:
        self._centre, self._random, self.capacity = centre, random, max_rows
        self.forest, self.designs = Forest(LASTING, n_classes, random), Designs()
        self.trust = Trust()
        self._reservoir = Reservoir(self.forest.store, random)
        self._reservoir.recount(n_classes or 1)
        self._max_rows = max_rows
        self._held_out_every = min(max(max_rows // HELD_OUT_ROWS, LEAST_APART), MOST_APART)

    def widen(self, n_classes: Py_ssize_t) -> None:
        self.capacity = rows_for(n_classes, self._max_rows)
        self.forest.widen(n_classes, self.capacity)
        self._reservoir.recount(n_classes)
        self.trust.widen(n_classes)

    def learn(
        self, point: Point, design: Design | None, votes: Votes, centre: Table, truth: Truth
    ) -> cython.void:
        """Without a `design`, the row keeps the centre's margins as they are now."""
        forest, store = self.forest, self.forest.store
        row = self._make_room(
            0 if truth.family.is_quantity else cython.cast(Py_ssize_t, truth.target)
        )
        if row >= 0:
            sign = 1.0 if self._random.below(self._held_out_every) else -1.0
            store.put(row, point, votes, centre, truth.target, sign * truth.absolute_weight)
            self.designs.put(row, design)
        if forest.is_due():
            self.designs.refresh(
                self._centre, store.bases, store.size, min(REFRESHED_ROWS, store.size)
            )
            self._reservoir.weigh(forest.residuals.class_weights)
            forest.turn(truth.family)
            if forest.ring.oldest % REVIEW_EVERY == 0:
                self.trust.review(store, forest.residuals.class_weights, truth.family)

    def _make_room(self, label: Py_ssize_t) -> Py_ssize_t:
        store, last = self.forest.store, self.forest.store.size
        if last >= self.capacity:
            return self._reservoir.offer(label)
        self._reservoir.add(label)
        store.extend(last + 1, self.capacity)
        self.designs.fit(store.room, 1)
        row = self._random.below(last + 1)
        store.copy(row, last)
        self.designs.copy(row, last)
        return row

    def get_state(self) -> dict:
        return {
            "forest": self.forest.get_state(),
            "designs": self.designs.get_state(self.forest.store.size),
            "trust": self.trust.get_state(self.forest.store.n_outputs),
            "seen": self._reservoir.get_state(),
        }

    def set_state(self, state: Any, n_slots: Py_ssize_t) -> None:
        self.forest.set_state(state["forest"], self.capacity)
        self.designs.set_state(state["designs"], self.forest.store.size, n_slots)
        self.trust.set_state(state["trust"], self.forest.store.n_outputs)
        self._reservoir.set_state(state["seen"])
