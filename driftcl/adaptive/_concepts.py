"""A bounded pool of past concepts, so that one which returns without an id is known at once."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t
from cython.cimports.libc.math import log

if cython.compiled:
    from cython.cimports.driftcl.adaptive._experts import Mixture
    from cython.cimports.driftcl.core._vectors import Table
else:
    from driftcl.adaptive._experts import Mixture
    from driftcl.core._vectors import Table

ROWS_LED = cython.declare(Py_ssize_t, 0)
LAST_LED = cython.declare(Py_ssize_t, 1)
# A concept is new once the trackers have beaten the pool by this much log-likelihood, beyond
# an allowance for each row.
ENOUGH_EVIDENCE = cython.declare(cython.double, 10.0)
ALLOWANCE = cython.declare(cython.double, 0.05)
LONGEST_WINDOW = cython.declare(cython.double, 2000.0)


class Concepts:
    """Decides which concept learns a row and when to start another. `Tracker` has their weights."""

    def __init__(self, capacity: Py_ssize_t) -> None:
        self.capacity = capacity
        self.mixture = Mixture(capacity, 0.0)
        self.mixture.size = 1
        self.records = Table(capacity, 2)
        self.leader = 0
        self.evidence = self.rows = self.last_seeded = 0.0

    def learn(self, rival: float, weight: float) -> float:
        """Take in the concepts' likelihoods and the trackers'. Return the pool's."""
        likelihood = max(self.mixture.learn(weight), 1e-100)
        self.evidence = max(0.0, self.evidence + min(log(rival / likelihood), 3.0) - ALLOWANCE)
        self.rows += 1.0
        self.leader = self.mixture.leader()
        self.records.row(self.leader)[ROWS_LED] += 1.0
        self.records.row(self.leader)[LAST_LED] = self.rows
        return likelihood

    def rate(self, n_values: float) -> float:
        """The leader's rate. Its window grows at half speed, to shed a rough start."""
        return 1.0 / min(0.5 * (n_values + self.records.row(self.leader)[ROWS_LED]), LONGEST_WINDOW)

    def place_to_seed(self, n_values: float, n_slots: Py_ssize_t) -> Py_ssize_t:
        """The concept that should now become a copy of the trackers, or −1."""
        # A copy visits every feature, so with many features it must be rare.
        if self.evidence < ENOUGH_EVIDENCE or 64.0 * (self.rows - self.last_seeded) < n_slots:
            return -1
        place = self.leader
        if self.records.row(place)[ROWS_LED] > 30.0 + 3.0 * n_values:  # else it was a false start
            if self.mixture.size < self.capacity:
                place = self.mixture.size
                self.mixture.size += 1
            else:
                for k in range(self.capacity):
                    if self.records.row(k)[LAST_LED] < self.records.row(place)[LAST_LED]:
                        place = k
        for k in range(self.mixture.size):
            self.mixture.weights.data[k] *= 0.5
        self.mixture.weights.data[place] += 0.5
        self.records.row(place)[ROWS_LED] = self.evidence = 0.0
        self.records.row(place)[LAST_LED] = self.last_seeded = self.rows
        return place

    def get_state(self) -> list:
        totals = [float(self.evidence), self.rows, self.last_seeded]
        return [self.mixture.get_state(), self.records.dump(self.capacity), totals]

    def set_state(self, state: Any) -> None:
        self.mixture.set_state(state[0])
        self.records.load(state[1], self.capacity)
        self.evidence, self.rows, self.last_seeded = state[2]
