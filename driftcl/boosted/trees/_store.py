"""The rows that a forest is regrown from, with each one's leaf in each tree."""

from __future__ import annotations

import math
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t

from driftcl.boosted.trees._bins import Bins
from driftcl.boosted.trees._buffers import Bytes, Masks
from driftcl.boosted.trees._ring import Votes
from driftcl.boosted.trees._tree import Point, Tree
from driftcl.core._checks import check_count, checked_array
from driftcl.core._vectors import Indices, Random, Table

if not cython.compiled:
    from driftcl.boosted.trees._bins import N_BINS

# Bins are cut afresh once a share of the rows is new, which is at most a half. It is done a few
# columns at a time.
STALE_SHARE = cython.declare(cython.double, 0.125)
STALE_ROWS = cython.declare(cython.double, 256.0)
CELLS_CUT_AT_ONCE = cython.declare(Py_ssize_t, 2048)
FEWEST_CUTS = cython.declare(Py_ssize_t, 2)
# Rows of a table that are a power of two apart would fight over the same lines of the cache.
PADDING = cython.declare(Py_ssize_t, 64)


class Store:
    """Which rows it holds, and where, is up to its owner. It has `room` for so many.

    `values`, `binned` and `leaves` have a line for each column or tree, so that a pass over one is
    a pass over adjacent cells. A stored row's margins are its `bases` plus its `sums` over the
    trees. A column `varies` once it has held two values. Trees do not learn from a row whose
    weight is negative.
    """

    def __init__(self, n_trees: Py_ssize_t) -> None:
        self.size = self.n_columns = 0
        self.room, self.n_outputs, self.n_trees = 1, 1, n_trees
        self.bins, self.is_category, self.varies = Bins(), Indices(1), Indices(1)
        self.values, self.binned = Table(1), Bytes(1)
        self.leaves, self.assigned = Bytes(n_trees), Bytes(1)
        self.targets, self.weights, self.bases, self.sums = Table(1), Table(1), Table(1), Table(1)
        self._rows_put, self._cut_at = 0.0, Table(1)

    def extend(self, n_rows: Py_ssize_t, most: Py_ssize_t) -> cython.void:
        """Hold this many rows, of at `most` so many. The new ones must be written at once."""
        if n_rows > self.room:
            self._make_room(min(2 * n_rows, most) + PADDING)
        self.size = n_rows

    def _make_room(self, room: Py_ssize_t) -> None:
        n = self.size = min(self.size, room)
        self.room, self.assigned = room, Bytes(1, room)
        values, binned, leaves = self.values.array, self.binned.array, self.leaves.array
        self.values, self.binned = Table(len(values), room), Bytes(len(binned), room)
        self.leaves = Bytes(self.n_trees, room)
        self.values.array[:, :n], self.binned.array[:, :n] = values[:, :n], binned[:, :n]
        self.leaves.array[:, :n] = leaves[:, :n]
        self.targets, self.weights = _moved(self.targets, n, room), _moved(self.weights, n, room)
        self.bases, self.sums = _moved(self.bases, n, room), _moved(self.sums, n, room)

    def widen(self, n_outputs: Py_ssize_t, most: Py_ssize_t) -> None:
        """Make room for more classes, and drop the rows past the first `most`."""
        self.size, self.n_outputs = min(self.size, most), n_outputs
        if self.room > most + PADDING:
            self._make_room(most + PADDING)
        self.bases.widen(n_outputs)
        self.sums.widen(n_outputs)

    def open(self, column: Py_ssize_t, is_category: cython.bint, past: float) -> None:
        self.n_columns = max(self.n_columns, column + 1)
        for table in (self.values, self.is_category, self.varies, self._cut_at):
            table.reserve(self.n_columns)
        self.binned.fit(self.values.capacity, 1)
        self.is_category.data[column], self.varies.data[column] = is_category, False
        self._cut_at.data[column] = -math.inf
        self.bins.add(column, is_category)
        self.values.array[column, : self.size] = past
        self.binned.array[column, : self.size] = self.bins.find(column, past)

    def forget(self, column: Py_ssize_t, level: float) -> None:
        """Make a level a gap in the stored rows, so that another can have its bin."""
        rows = np.flatnonzero(self.values.array[column, : self.size] == level)
        self.values.array[column, rows] = math.nan
        self.binned.array[column, rows] = self.bins.find(column, math.nan)

    def put(
        self, row: Py_ssize_t, point: Point, votes: Votes, base: Table, target: float, weight: float
    ) -> cython.void:
        """Write a row, with the trees' votes on it as they are now."""
        room, n_outputs, values = self.room, self.n_outputs, self.values.data
        other: Py_ssize_t = 0 if row or self.size == 1 else 1
        for column in range(self.n_columns):
            value = values[column * room + row] = point.values.data[column]
            self.binned.data[column * room + row] = self.bins.find(column, value)
            if not self.varies.data[column]:
                held = values[column * room + other]
                if value != held and (value == value or held == held):
                    self.varies.data[column] = 1
        stored, found = self.leaves.data, votes.leaves.data
        for place in range(self.n_trees):
            stored[place * room + row] = found[place]
        for o in range(n_outputs):
            self.bases.data[row * n_outputs + o] = base.data[o]
            self.sums.data[row * n_outputs + o] = votes.total.data[o]
        self.targets.data[row], self.weights.data[row] = target, weight
        self._rows_put += 1.0

    def copy(self, source: Py_ssize_t, row: Py_ssize_t) -> cython.void:
        room, values = self.room, self.values.data
        binned, leaves = self.binned.data, self.leaves.data
        for column in range(self.n_columns):
            values[column * room + row] = values[column * room + source]
            binned[column * room + row] = binned[column * room + source]
        for place in range(self.n_trees):
            leaves[place * room + row] = leaves[place * room + source]
        for o in range(self.n_outputs):
            self.bases.row(row)[o] = self.bases.row(source)[o]
            self.sums.row(row)[o] = self.sums.row(source)[o]
        self.targets.data[row] = self.targets.data[source]
        self.weights.data[row] = self.weights.data[source]

    def point(self, row: Py_ssize_t) -> Point:
        point = Point(self.n_columns)
        for column in range(self.n_columns):
            point.put(column, self.values.row(column)[row], self.is_category.data[column])
        return point

    def renew_bins(self, random: Random) -> cython.void:
        """Cut the stalest columns of numbers afresh."""
        cut_at = self._cut_at.data
        patience = min(max(STALE_SHARE * self.size, STALE_ROWS), 0.5 * self.size)
        for _ in range(max(FEWEST_CUTS, CELLS_CUT_AT_ONCE // self.size)):
            stalest, oldest = -1, self._rows_put - patience
            for column in range(self.n_columns):
                is_cut = self.varies.data[column] and not self.is_category.data[column]
                if is_cut and cut_at[column] < oldest:
                    stalest, oldest = column, cut_at[column]
            if stalest < 0:
                return
            cut_at[stalest] = self._rows_put
            self.bins.cut(stalest, self.values.row(stalest), self.size, random)
            self._bin(stalest)

    def _bin(self, column: Py_ssize_t) -> cython.void:
        self.bins.find_all(column, self.values.row(column), self.size, self.binned.row(column))

    def assign(self, tree: Tree, sides: Masks) -> cython.void:
        """Write each row's leaf in a new tree to `assigned`. Split k sends `sides[k]` right."""
        leaves, n = self.assigned.data, self.size
        for row in range(n):
            leaves[row] = 0
        for k in range(tree.n_splits):
            binned = self.binned.row(tree.column(k))
            first: Py_ssize_t = 0
            for b in range(N_BINS + 1):
                if b == N_BINS or not sides.data[k] >> b & 1:
                    if first < b:
                        _move(leaves, binned, n, tree.divided(k), k + 1, first, b - 1 - first)
                    first = b + 1

    def replace(self, place: Py_ssize_t, old: Tree, new: Tree) -> cython.void:
        """Put the tree just assigned in the old one's place. An old tree may lack late classes."""
        was, now, sums = self.leaves.row(place), self.assigned.data, self.sums.data
        gone, come = old.values.data, new.values.data
        n_rows, n, n_old = self.size, self.n_outputs, old.n_outputs
        if n == 1:
            for row in range(n_rows):
                sums[row] += come[now[row]] - gone[was[row]]
        else:
            for row in range(n_rows):
                first, first_old = now[row] * n, was[row] * n_old
                for o in range(n_old):
                    sums[row * n + o] += come[first + o] - gone[first_old + o]
                for o in range(n_old, n):
                    sums[row * n + o] += come[first + o]
        for row in range(n_rows):
            was[row] = now[row]

    def get_state(self) -> dict:
        n, n_columns = self.size, self.n_columns
        return {
            "edges": self.bins.get_state(n_columns),
            "cuts": [self._rows_put, self._cut_at.dump(n_columns), self.varies.dump(n_columns)],
            "values": self.values.array[:n_columns, :n].copy(),
            "leaves": self.leaves.array[:, :n].copy(),
            "rows": [t.dump(n) for t in (self.targets, self.weights, self.bases, self.sums)],
        }

    def set_state(self, state: dict, most: Py_ssize_t, n_leaves: Any, n_classes: int) -> None:
        """Fill an empty store whose columns are open. `n_leaves` has a number for each tree."""
        values = checked_array(state["values"], (self.n_columns, None))
        n: Py_ssize_t = check_count("the number of stored rows", values.shape[1], 0, most)
        leaves = checked_array(state["leaves"], (self.n_trees, n), np.uint8)
        if (leaves.max(axis=1, initial=0) >= n_leaves).any():
            raise ValueError("a stored row is in a leaf that does not exist")
        self.extend(n, most)
        self.values.array[: self.n_columns, :n], self.leaves.array[:, :n] = values, leaves
        tables = (self.targets, self.weights, self.bases, self.sums)
        for table, array in zip(tables, state["rows"], strict=True):
            table.load(array, n)
        if n_classes and not np.isin(self.targets.array[:n], range(n_classes)).all():
            raise ValueError("a stored row has a label that the model does not know")
        self._rows_put, cut_at, varies = state["cuts"]
        self._cut_at.load(cut_at, self.n_columns)
        self.varies.load(varies, self.n_columns, 2)
        self.bins.set_state(state["edges"], self.n_columns)
        for column in range(self.n_columns):
            self._bin(column)


def _moved(table: Table, n_rows: Py_ssize_t, room: Py_ssize_t) -> Table:
    moved = Table(room, table.width)
    moved.array[:n_rows] = table.array[:n_rows]
    return moved


@cython.cfunc
@cython.exceptval(check=False)
def _move(
    leaves: cython.p_uchar,
    binned: cython.p_uchar,
    n: Py_ssize_t,
    old: cython.uchar,
    new: cython.uchar,
    first: cython.uchar,
    span: cython.uchar,
) -> cython.void:
    """Move a leaf's rows whose bins lie in a run. Bytes throughout, for many rows a cycle."""
    for i in range(n):
        leaf: cython.uchar = leaves[i]
        offset: cython.uchar = (binned[i] - first) & 0xFF
        leaves[i] = new if (leaf == old) & (offset <= span) else leaf
