"""Revise a draft answer by forests of the latest rows, which follow drift in what is not linear.

They learn what the draft got wrong as it was issued. Beside the row they see some `context`, such
as the task and the latest labels, and so can tell when to trust the trackers.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive.families._family import Truth
from driftcl.boosted._blend import Blend, Blended
from driftcl.boosted._habits import QUICK, QUICK_ROWS, RECENT, RECENT_ROWS
from driftcl.boosted._recent import Recent
from driftcl.boosted.trees._ring import Votes
from driftcl.boosted.trees._tree import Point
from driftcl.core._vectors import Random, Table

if not cython.compiled:
    # The context takes a point's first columns: categories, and then numbers.
    N_CONTEXT, N_CONTEXT_CATEGORIES = 9, 2

# The blend's corrections: the two forests', a step back to what holds in the long run, and for
# classes a step towards even odds. The last may not take over alone.
BY_RECENT = cython.declare(Py_ssize_t, 0)
BY_QUICK = cython.declare(Py_ssize_t, 1)
RETREAT = cython.declare(Py_ssize_t, 2)
DOUBT = cython.declare(Py_ssize_t, 3)
N_SOLOISTS = 3
FIRST_WEIGHTS, STACK_PRIOR = (0.3, 0.0, 0.0, 0.0), 0.02
DOUBT_SIZE = cython.declare(cython.double, 0.5)


class Revised:
    """The caller fills the `point`, the `draft`, its `retreat`, the `situation` and `is_late`."""

    def __init__(self, revision: Revision, n_columns: Py_ssize_t, n_outputs: Py_ssize_t) -> None:
        self.point, self.blended = (
            Point(N_CONTEXT + n_columns),
            Blended(revision.blends[0], n_outputs),
        )
        self.draft, self.retreat, self.margins = (
            self.blended.base,
            Table(n_outputs),
            self.blended.margins,
        )
        self.recent, self.quick = Votes(RECENT.n_trees, n_outputs), Votes(QUICK.n_trees, n_outputs)
        self.situation, self.is_late = 0, False


class Revision:
    """Each situation has a blend. Late labels bring in the retreat."""

    def __init__(
        self, max_rows: Py_ssize_t, n_classes: Py_ssize_t, n_situations: Py_ssize_t, random: Random
    ) -> None:
        self.recent = Recent(RECENT, min(RECENT_ROWS, max_rows), n_classes, random)
        self.quick = Recent(QUICK, min(QUICK_ROWS, max_rows), n_classes, random)
        self.blends = [Blend(FIRST_WEIGHTS, STACK_PRIOR, N_SOLOISTS) for _ in range(n_situations)]
        self._doubt = DOUBT_SIZE if n_classes else 0.0
        for column in range(N_CONTEXT):
            self.open(column - N_CONTEXT, column < N_CONTEXT_CATEGORIES, 0.0)

    def open(self, column: Py_ssize_t, is_category: cython.bint, past: float) -> None:
        """Start one of the row's columns."""
        self.recent.forest.open(N_CONTEXT + column, is_category, past)
        self.quick.forest.open(N_CONTEXT + column, is_category, past)

    def forget(self, column: Py_ssize_t, level: float) -> None:
        self.recent.forest.store.forget(N_CONTEXT + column, level)
        self.quick.forest.store.forget(N_CONTEXT + column, level)

    def widen(self, n_classes: Py_ssize_t) -> None:
        self.recent.widen(n_classes)
        self.quick.widen(n_classes)
        for blend in self.blends:
            blend.stack.resize(n_classes - 1)

    def ask(self, revised: Revised, epoch: float) -> cython.void:
        self.recent.forest.ring.ask(revised.point, epoch, revised.recent)
        self.quick.forest.ring.ask(revised.point, epoch, revised.quick)

    def combine(self, revised: Revised, epoch: float) -> cython.void:
        """Fill the margins, from the forests' votes."""
        n, corrections = revised.blended.n_outputs, revised.blended.corrections.data
        for o in range(n):
            corrections[BY_RECENT * n + o] = revised.recent.total.data[o]
            corrections[BY_QUICK * n + o] = revised.quick.total.data[o]
            corrections[RETREAT * n + o] = revised.retreat.data[o] if revised.is_late else 0.0
            corrections[DOUBT * n + o] = -self._doubt * revised.draft.data[o]
        cython.cast(Blend, self.blends[revised.situation]).combine(revised.blended, epoch)

    def learn(self, issued: Revised, truth: Truth, lag: float) -> cython.void:
        """Learn from a forecast as it was issued `lag` rows ago. That spends its votes."""
        cython.cast(Blend, self.blends[issued.situation]).learn(issued.blended, truth, lag)
        if lag:
            self.ask(issued, 0.0)
        self.recent.learn(issued.point, issued.recent, issued.draft, truth)
        self.quick.learn(issued.point, issued.quick, issued.draft, truth)

    def get_state(self) -> dict:
        return {
            "recent": self.recent.get_state(),
            "quick": self.quick.get_state(),
            "blends": [blend.get_state() for blend in self.blends],
        }

    def set_state(self, state: Any) -> None:
        self.recent.set_state(state["recent"])
        self.quick.set_state(state["quick"])
        for blend, saved in zip(self.blends, state["blends"], strict=True):
            blend.set_state(saved)
