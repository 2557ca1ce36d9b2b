"""Choose the columns that a tree sees. Among many, those that have gained are likelier."""

from __future__ import annotations

import cython
from cython import Py_ssize_t
from cython.cimports.libc.math import log

from driftcl.boosted.trees._store import Store
from driftcl.boosted.trees._tree import Tree
from driftcl.core._vectors import Indices, Random, Table

MOST_COLUMNS = cython.declare(Py_ssize_t, 24)  # so that a tree costs no more in wide rows
WINDOW = cython.declare(cython.double, 8.0)  # trees that saw the column


class Merits:
    """`gains` has what each column has lately gained in a tree that saw it."""

    def __init__(self) -> None:
        self.gains, self.chosen, self._keys = Table(1), Indices(1), Table(1)

    def open(self, column: Py_ssize_t) -> None:
        self.gains.reserve(column + 1)
        self.chosen.reserve(column + 1)
        self._keys.reserve(column + 1)
        self.gains.data[column] = 0.0

    def choose(self, store: Store, share: float, random: Random) -> Py_ssize_t:
        """Put a share of the columns that vary first in `chosen`, and return how many."""
        chosen, keys, gains, total = self.chosen.data, self._keys.data, self.gains.data, 1e-9
        n: Py_ssize_t = 0
        for column in range(store.n_columns):
            if store.varies.data[column]:
                chosen[n], total, n = column, total + gains[column], n + 1
        for i in range(n):
            # The smallest of exponential draws, each at its own rate (Efraimidis and Spirakis).
            rate = 1.0 + n * gains[chosen[i]] / total if n > MOST_COLUMNS else 1.0
            keys[i] = -log((random.below(1 << 30) + 0.5) / (1 << 30)) / rate
        wanted = min(cython.cast(Py_ssize_t, share * n + 0.999), MOST_COLUMNS)
        for position in range(wanted):
            best = position
            for i in range(position + 1, n):
                if keys[i] < keys[best]:
                    best = i
            chosen[position], chosen[best] = chosen[best], chosen[position]
            keys[best] = keys[position]
        return wanted

    def credit(self, n_chosen: Py_ssize_t, tree: Tree, gains: Table) -> cython.void:
        """Take in a tree that was grown on the chosen columns, with each split's gain."""
        for position in range(n_chosen):
            self.gains.data[self.chosen.data[position]] *= 1.0 - 1.0 / WINDOW
        for k in range(tree.n_splits):
            self.gains.data[tree.column(k)] += gains.data[k] / WINDOW
