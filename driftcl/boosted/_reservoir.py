"""Which rows a store of fixed size should hold, to stand for all that have come.

Within a class, every row is as likely to be held (Vitter 1985). A class gives up rows only while it
has the most, so a rare one is kept whole (Chrysakis and Moens 2020). A quantity is one class.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t

from driftcl.boosted.trees._store import Store
from driftcl.core._vectors import Random, Table


class Reservoir:
    """It chooses places in the `store`, whose targets must be kept in step with its choices."""

    def __init__(self, store: Store, random: Random) -> None:
        self._store, self._random = store, random
        self._n_classes, self._seen, self._held = 1, Table(1), Table(1)

    def recount(self, n_classes: Py_ssize_t) -> None:
        """Hear that there are more classes, or that the store has been cut short or loaded."""
        self._n_classes, size = n_classes, self._store.size
        self._seen.reserve(n_classes)
        self._held.reserve(n_classes)
        labels = self._store.targets.array[:size, 0] if n_classes > 1 else np.zeros(size)
        self._held.array[:n_classes, 0] = np.bincount(labels.astype(int), minlength=n_classes)

    def add(self, label: Py_ssize_t) -> cython.void:
        """Count a row for which the store has room."""
        self._seen.data[label] += 1.0
        self._held.data[label] += 1.0

    def offer(self, label: Py_ssize_t) -> Py_ssize_t:
        """The row of a full store that a new one replaces, or −1."""
        seen, held = self._seen.data, self._held.data
        largest: Py_ssize_t = 0
        for c in range(self._n_classes):
            if held[c] > held[largest]:
                largest = c
        is_whole = held[label] == seen[label] or held[label] == 0
        seen[label] += 1.0
        if is_whole and held[label] + 1.0 < held[largest]:
            row = self._any_of(largest)
            held[largest] -= 1.0
            held[label] += 1.0
            return row
        if self._random.below(cython.cast(Py_ssize_t, seen[label])) < held[label]:
            return self._any_of(label)
        return -1

    def _any_of(self, label: Py_ssize_t) -> Py_ssize_t:
        """Few draws are needed, since only a large class is ever asked for."""
        while True:
            row = self._random.below(self._store.size)
            if self._n_classes == 1 or self._store.targets.data[row] == label:
                return row

    def weigh(self, weights: Table) -> cython.void:
        """Write how many rows each held row of a class stands for."""
        for c in range(self._n_classes):
            weights.data[c] = max(self._seen.data[c], 1.0) / max(self._held.data[c], 1.0)

    def get_state(self) -> Any:
        return self._seen.dump(self._n_classes)

    def set_state(self, state: Any) -> None:
        n = self._n_classes
        self.recount(n)
        self._seen.load(state, n)
        if not ((self._held.array[:n] <= state) & (state < 2.0**62)).all():
            raise ValueError("more rows of a class are stored than were seen")
