"""The forest that does not forget: it corrects the linear centre, on a reservoir of all rows."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t

from driftcl.adaptive.families._family import Truth
from driftcl.adaptive.inputs._design import Design
from driftcl.boosted._columns import Columns
from driftcl.boosted._designs import Designs
from driftcl.boosted._habits import LASTING, rows_for
from driftcl.boosted._reservoir import Reservoir
from driftcl.boosted._tails import Tails, derivatives
from driftcl.boosted._trust import Trust
from driftcl.boosted.trees._forest import Forest
from driftcl.boosted.trees._ring import Votes
from driftcl.boosted.trees._tree import Point
from driftcl.core._checks import check_count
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
        self.trust, self.tails, self._reviewed = Trust(), Tails(), 0
        self.forest, self.designs = Forest(LASTING, n_classes, random), Designs(self.tails)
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
        self,
        point: Point,
        design: Design | None,
        votes: Votes,
        centre: Table,
        truth: Truth,
        columns: Columns,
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
            if self.tails.is_active:
                self.designs.refresh_row(self._centre, store.bases, row)
        if forest.is_due():
            self.designs.refresh(
                self._centre, store.bases, store.size, min(REFRESHED_ROWS, store.size)
            )
            self._reservoir.weigh(forest.residuals.class_weights)
            forest.turn(truth.family)
            if forest.ring.oldest % REVIEW_EVERY == 0:
                self.trust.review(store, forest.residuals.class_weights, truth.family)
            elif forest.ring.oldest % REVIEW_EVERY == 2 and design is not None and columns.size:
                self._review_tails(columns, truth.family.is_quantity)

    def _review_tails(self, columns: Columns, is_quantity: cython.bint) -> None:
        """Review the next column of numbers."""
        store, slot = self.forest.store, 0
        for _ in range(columns.size):
            self._reviewed = (self._reviewed + 1) % columns.size
            if slot := columns.number_in(self._reviewed):
                break
        else:
            return
        values = store.values.array[self._reviewed, : store.size]
        for side, rows, excess in self.tails.place_knots(slot, values):
            for row in rows.tolist():
                self.designs.refresh_row(self._centre, store.bases, row)
            margins = store.bases.array[rows] + store.sums.array[rows]
            targets, weights = store.targets.array[rows, 0], abs(store.weights.array[rows, 0])
            if not is_quantity:
                weights *= self.forest.residuals.class_weights.array[targets.astype(int), 0]
            with np.errstate(all="ignore"):  # a step that is not finite is not taken
                slopes, curvatures = derivatives(
                    self._centre.array[slot], margins, targets, is_quantity
                )
                weights *= (self.designs.sizes.array[rows] > 0) / weights.mean()
                self.tails.move(slot, side, excess, weights * slopes, weights * curvatures)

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
            "tails": [self.tails.get_state(), self._reviewed],
            "seen": self._reservoir.get_state(),
        }

    def set_state(self, state: Any, n_slots: Py_ssize_t) -> None:
        self.forest.set_state(state["forest"], self.capacity)
        self.designs.set_state(state["designs"], self.forest.store.size, n_slots)
        self.trust.set_state(state["trust"], self.forest.store.n_outputs)
        self.tails.set_state(state["tails"][0])
        self._reviewed = check_count("the column reviewed last", state["tails"][1], 0, 2**12)
        self._reservoir.set_state(state["seen"])
