"""A forest's trees, and its answer: now, or as it was when a late row was predicted."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t

from driftcl.boosted.trees._tree import Point, Tree, restored
from driftcl.core._checks import check_count, checked_array
from driftcl.core._vectors import Indices, Table

if not cython.compiled:
    from driftcl.core._vectors import fill


class Votes:
    """A row's leaf in each tree, and the `total` of their values."""

    def __init__(self, n_trees: Py_ssize_t, n_outputs: Py_ssize_t) -> None:
        self.leaves, self.total = Indices(n_trees), Table(n_outputs)


class Ring:
    """A tree never changes once it is grown, so the ring as it was is a list of references."""

    def __init__(self, n_trees: Py_ssize_t) -> None:
        self.trees, self.oldest = [Tree(1, 1)] * n_trees, 0
        self._walking = Indices(n_trees)
        self._newer, self._older, self._epoch = [], [], 0.0  # type: list[Tree], list[Tree], float

    def replace_oldest(self, tree: Tree) -> cython.void:
        self.trees[self.oldest] = tree
        self.oldest = (self.oldest + 1) % len(self.trees)

    def _as_of(self, epoch: float) -> list:
        """The trees as the epoch before this one found them, as in `Aged`. Zero is now."""
        if epoch == 0:
            return self.trees
        if epoch != self._epoch or not self._newer:
            follows = epoch == self._epoch + 1.0 and len(self._newer) > 0
            self._older = self._newer if follows else self.trees.copy()
            self._newer, self._epoch = self.trees.copy(), epoch
        return self._older

    def ask(self, point: Point, epoch: float, votes: Votes) -> cython.void:
        trees, leaves, total = self._as_of(epoch), votes.leaves.data, votes.total.data
        # Each tree takes a step in turn, so that none waits for its own last step to be loaded.
        walking = self._walking.data
        n_walking: Py_ssize_t = 0
        for place in range(len(trees)):
            node = leaves[place] = cython.cast(Tree, trees[place]).root()
            walking[n_walking] = place
            n_walking += node >= 0
        while n_walking:
            n, n_walking = n_walking, 0
            for i in range(n):
                place = walking[n_walking] = walking[i]
                node = leaves[place] = cython.cast(Tree, trees[place]).step(leaves[place], point)
                n_walking += node >= 0
        fill(total, 0.0, votes.total.capacity)
        for place in range(len(trees)):
            tree = cython.cast(Tree, trees[place])
            leaf = leaves[place] = ~leaves[place]
            values = tree.values.data
            for o in range(tree.n_outputs):
                total[o] += values[leaf * tree.n_outputs + o]

    def get_state(self) -> dict:
        """Each tree is saved once, however many of the three lists it is in."""
        listed = self.trees + self._newer + self._older
        distinct = {id(tree): tree for tree in listed}
        numbers = {key: number for number, key in enumerate(distinct)}
        return {
            "trees": [tree.get_state() for tree in distinct.values()],
            "places": np.array([numbers[id(tree)] for tree in listed], np.int64),
            "oldest": self.oldest,
            "epoch": self._epoch,
        }

    def set_state(self, state: Any, n_columns: Py_ssize_t, n_outputs: Py_ssize_t) -> None:
        n, places = len(self.trees), checked_array(state["places"], (None,), np.int64)
        n_saved = check_count("the number of trees", len(state["trees"]), 1, 3 * n)
        if len(places) not in (n, 3 * n) or not 0 <= places.min() <= places.max() < n_saved:
            raise ValueError("a stored forest lists trees that do not exist")
        trees = [restored(saved, n_columns, n_outputs) for saved in state["trees"]]
        listed = [trees[place] for place in places.tolist()]
        self.trees, self._newer, self._older = listed[:n], listed[n : 2 * n], listed[2 * n :]
        self.oldest = check_count("the oldest tree's place", state["oldest"], 0, n - 1)
        self._epoch = state["epoch"]
