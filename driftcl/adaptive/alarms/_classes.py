"""What the alarms know of each class: its share, its rows' usual weight, and whether it is new."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import log

from driftcl.core._checks import check_count
from driftcl.core._vectors import Table

if not cython.compiled:
    # A class's rows, their summed weights, and the rows before its first, if that may yet be news.
    COUNT, WEIGHT, ABSENCE, N_FIELDS = range(4)


class Classes:
    def __init__(self) -> None:
        self._records, self._size = Table(2, N_FIELDS), 2
        self.evidence, self.newcomer = 0.0, 0

    def resize(self, n_classes: Py_ssize_t) -> None:
        self._size = n_classes
        self._records.reserve(n_classes)

    def take(self, label: Py_ssize_t, weight: float, rows: float) -> cython.void:
        """Count the last of `rows`. Set the `evidence` that a `newcomer` was not there all along.

        The tests of the errors miss it, since the fit learns a new class before they have settled.
        If it had always been as likely, all its k later rows would fall in the share s of the
        stream since its first with a chance of about s to the power k.
        """
        record = self._records.row(label)
        if record[COUNT] == 0:
            record[ABSENCE] = rows - 1.0
        if record[ABSENCE] > 0:
            evidence = -record[COUNT] * log(1.0 - record[ABSENCE] / rows)
            if evidence > self.evidence or label == self.newcomer:
                self.evidence, self.newcomer = evidence, label
        record[COUNT] += 1.0
        record[WEIGHT] += weight

    def count(self, label: Py_ssize_t) -> float:
        return self._records.row(label)[COUNT]

    def unweigh(self, chances: p_double) -> cython.void:
        """Turn chances that were fitted to weighted rows into those of the rows as they come."""
        total = 0.0
        for label in range(self._size):
            record = self._records.row(label)
            if record[WEIGHT] > 0:
                chances[label] *= record[COUNT] / record[WEIGHT]
            total += chances[label]
        for label in range(self._size if total > 0 else 0):
            chances[label] /= total

    def restart(self) -> None:
        self._records.array[:, ABSENCE] = self.evidence = 0.0

    def get_state(self) -> list:
        return [self._records.dump(self._size), float(self.evidence), self.newcomer]

    def set_state(self, state: Any) -> None:
        self._records.load(state[0], self._size)
        self.evidence = state[1]
        self.newcomer = check_count("the newest class", state[2], 0, self._size - 1)
