"""Keep the centre from forgetting a class while others have long runs, by replaying its rows.

One pass of Newton's method replaces each row's loss by a parabola about the margins of its day.
With classes in runs, or with many that have had few rows each, the margins then move far, and the
parabola of a row that was once safely right does not notice that it has become wrong. In a long
shuffled stream the parabolas hold, and nothing is replayed.
"""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t

from driftcl.adaptive.inputs._design import Design
from driftcl.core._checks import check_count, check_positive, checked_array
from driftcl.core._vectors import Indices, Random, Table

MAX_ROWS = cython.declare(Py_ssize_t, 4096)  # of all classes, which bounds the saved state
ROWS_OF_A_CLASS = cython.declare(Py_ssize_t, 512)  # with far fewer, the fit follows the sample
# Two classes are not replayed. A few of their rows are kept in case a third arrives.
ROWS_OF_EACH_OF_TWO = cython.declare(Py_ssize_t, 64)
MAX_VALUES = cython.declare(Py_ssize_t, 2**20)  # of all rows, so that wide rows take about 16 MB
LEAST_NEED = 0.2  # below this, replay adds only noise and time
# One covariance fits this many classes well enough for one pass over shuffled rows.
FEW_CLASSES = cython.declare(Py_ssize_t, 8)
# For each row learnt, one is replayed for every so many classes, so that no class waits for long.
CLASSES_A_REHEARSAL = cython.declare(Py_ssize_t, 2)
MAX_REHEARSALS = cython.declare(Py_ssize_t, 24)  # for a row, which bounds its time
# At the greatest need a replay counts as this many rows: the run in hand must not outweigh them.
REHEARSAL_WEIGHT = cython.declare(cython.double, 4.0)
STRIDE = cython.declare(cython.longlong, 7919)  # a prime, so that every kept row has its turn
SORTED_RUN = 10  # with fewer rows of each class, single runs may be chance


class KeptRow:
    """A design's non-zero entries, without the intercept."""

    def __init__(self, room: Py_ssize_t, label: Py_ssize_t) -> None:
        self.slots, self.values = Indices(room), Table(room)
        self.size, self.label, self.weight = 0, label, 1.0

    def copy(self, design: Design, weight: float) -> cython.void:
        self.slots.reserve(design.size)
        self.values.reserve(design.size)
        self.size, self.weight = 0, weight
        for i in range(1, design.size):
            if design.values.data[i] != 0:
                self.slots.data[self.size] = design.slots.data[i]
                self.values.data[self.size] = design.values.data[i]
                self.size += 1


class Replay:
    """`kept` has a reservoir for each class."""

    def __init__(self) -> None:
        self.kept = [[], []]  # type: list[list[KeptRow]]
        self._random, self._seen, self._last_label = Random(0), Table(2), -1
        # Of labels that equal the one before, and that would do so by chance.
        self._rows = self._repeats = self._pairs = 0.0

    def resize(self, n_classes: Py_ssize_t) -> None:
        self._seen.reserve(n_classes)
        while len(self.kept) < n_classes:
            self.kept.append([])
        for rows in self.kept:
            del rows[max(MAX_ROWS // n_classes, 1) :]

    def offer(self, design: Design, label: Py_ssize_t, weight: float) -> cython.void:
        """Count a row that has been learnt, and perhaps keep it."""
        rows: list = self.kept[label]
        n_classes: Py_ssize_t = len(self.kept)
        self._rows += 1.0
        self._repeats += label == self._last_label
        self._pairs += 2.0 * self._seen.data[label] + 1.0
        self._seen.data[label] += 1.0
        self._last_label = label
        most = ROWS_OF_A_CLASS if n_classes > 2 else ROWS_OF_EACH_OF_TWO
        most = min(most, max(min(MAX_ROWS, MAX_VALUES // design.size) // n_classes, 1))
        if len(rows) > most:  # rows have grown wider, or classes more
            rows.pop()
        place: Py_ssize_t = len(rows)
        if place >= most:
            place = self._random.below(cython.cast(Py_ssize_t, self._seen.data[label]))
            if place >= len(rows):
                return
        else:
            rows.append(KeptRow(design.size, label))
        row: KeptRow = rows[place]
        row.copy(design, weight)

    def impurity(self) -> float:
        """The chance that two rows drawn at random have different classes."""
        return 1.0 - self._pairs / (self._rows * self._rows) if self._rows else 1.0

    def clumping(self) -> float:
        """Cohen's κ between each label and the one before: 0 if shuffled, 1 if sorted."""
        changes = 1.0 - self._repeats / max(self._rows, 1.0)
        return 1.0 - changes / max(self.impurity(), 1e-9)

    def is_sorted(self) -> bool:
        n_runs = self._rows - self._repeats
        return n_runs == len(self.kept) and self._rows >= SORTED_RUN * n_runs

    def need(self) -> float:
        """How much to replay, from 0 to 1: the clumping, or else the share of rows still kept."""
        n_classes: Py_ssize_t = len(self.kept)
        if n_classes < 3:
            return 0.0
        need = self.clumping()
        if n_classes > FEW_CLASSES:
            room = cython.cast(cython.double, min(ROWS_OF_A_CLASS * n_classes, MAX_ROWS))
            need = max(need, room / max(self._rows, room))
        return need if need >= LEAST_NEED else 0.0

    def n_rehearsals(self) -> Py_ssize_t:
        return min(len(self.kept) // CLASSES_A_REHEARSAL, MAX_REHEARSALS) if self.need() else 0

    def passes(self) -> float:
        """How many times a row is learnt, by weight, at the present rate of replay."""
        return 1.0 + REHEARSAL_WEIGHT * self.need() * self.n_rehearsals()

    def draw(self, index: Py_ssize_t) -> KeptRow | None:
        """One of this row's rehearsals. Taking turns adds less noise than drawing lots would."""
        n_classes: Py_ssize_t = len(self.kept)
        turn: cython.longlong = cython.cast(cython.longlong, self._rows)
        turn = turn * self.n_rehearsals() + index
        rows: list = self.kept[turn % n_classes]
        return rows[turn // n_classes * STRIDE % len(rows)] if rows else None

    def weight_of(self, row: KeptRow) -> float:
        """Classes are drawn evenly, so weights restore their shares of the stream."""
        share = len(self.kept) * self._seen.data[row.label] / self._rows
        return REHEARSAL_WEIGHT * self.need() * share * row.weight

    def get_state(self) -> dict:
        rows = [row for rows in self.kept for row in rows]
        return {
            "rows": [[row.label, row.size, row.weight] for row in rows],
            "slots": np.concatenate([np.zeros(0, np.int64), *[r.slots.dump(r.size) for r in rows]]),
            "values": np.concatenate([np.zeros((0, 1)), *[r.values.dump(r.size) for r in rows]]),
            "seen": self._seen.dump(len(self.kept)),
            "counts": [self._last_label, float(self._repeats), self._random.state],
        }

    def set_state(self, state: dict, n_slots: Py_ssize_t) -> None:
        seen = checked_array(state["seen"], (len(self.kept), 1))
        if not ((seen >= 0) & (seen < 2.0**53)).all():
            raise ValueError("a stored count of a class's rows is not a count")
        self._seen.load(seen, len(self.kept))
        self._rows, self._pairs = float(seen.sum()), float((seen * seen).sum())
        self._last_label, self._repeats, self._random.state = state["counts"]
        total = sum([check_count("a row's size", row[1], 0) for row in state["rows"]])
        slots = checked_array(state["slots"], (total,), np.int64)
        values, start = checked_array(state["values"], (total, 1)), 0
        for label, size, weight in state["rows"]:
            check_count("a kept row's class", label, 0, len(self.kept) - 1)
            row, end = KeptRow(size, label), start + size
            row.size, row.weight = size, check_positive("a kept row's weight", weight)
            row.slots.load(slots[start:end], size, n_slots)
            row.values.load(values[start:end], size)
            self.kept[label].append(row)
            start = end
