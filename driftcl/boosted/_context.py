"""What the forests of the latest rows see beside the row: the task, the draft and recent labels."""

from __future__ import annotations

import math

import cython
from cython import Py_ssize_t

from driftcl.adaptive._present import TRACKERS, PresentForecast
from driftcl.adaptive.tasks._alone import AloneForecast
from driftcl.boosted._blend import Blended
from driftcl.boosted.trees._tree import Point

if not cython.compiled:
    from driftcl.boosted._revision import N_CONTEXT, N_CONTEXT_CATEGORIES

NAN = cython.declare(cython.double, math.nan)
TASK = cython.declare(Py_ssize_t, 0)
LEADING_CLASS = cython.declare(Py_ssize_t, 1)
LAST_TARGET = cython.declare(Py_ssize_t, list(TRACKERS).index("last target"))
LAST_TARGETS = cython.declare(Py_ssize_t, list(TRACKERS).index("last 10 targets"))
LAST_ERROR = cython.declare(Py_ssize_t, list(TRACKERS).index("last error"))


def begin(point: Point, row: Point, n_columns: Py_ssize_t, task_number: float) -> cython.void:
    """Write the row and the task, which has the number zero if it is unknown or there is none."""
    for column in range(N_CONTEXT):
        point.put(column, NAN, False)
    if task_number:
        point.put(TASK, task_number - 1.0, True)
    for column in range(n_columns):
        point.values.data[N_CONTEXT + column] = row.values.data[column]
        point.bits.data[N_CONTEXT + column] = row.bits.data[column]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _put(point: Point, number: Py_ssize_t, value: float) -> cython.void:
    point.put(N_CONTEXT_CATEGORIES + number, value, False)


def add_draft(point: Point, draft: Blended, present: PresentForecast) -> cython.void:
    """Trees cannot subtract, so they are given the differences that matter."""
    margins = draft.margins.data
    if draft.n_outputs > 1:
        leader: Py_ssize_t = 0
        first = 0.0  # the first class has no margin of its own
        for o in range(draft.n_outputs):
            first -= margins[o]
            if margins[o] > margins[leader]:
                leader = o
        point.put(LEADING_CLASS, 0.0 if first > margins[leader] else leader + 1.0, True)
        _put(point, 0, max(first, margins[leader]))
        return
    shared, corrections = present.base.data[0], present.corrections.data
    _put(point, 0, margins[0])
    _put(point, 1, margins[0] - shared)
    _put(point, 2, draft.corrections.data[0])
    _put(point, 3, shared + corrections[LAST_TARGET])
    _put(point, 4, shared + corrections[LAST_TARGET] - margins[0])
    _put(point, 5, shared + corrections[LAST_TARGETS] - margins[0])
    _put(point, 6, corrections[LAST_ERROR])


def add_own(point: Point, alone: AloneForecast, unit: float) -> cython.void:
    """For a task that answers alone: its answer, and how its trackers differ, in its own unit."""
    answer = alone.answer.data[0]
    _put(point, 0, answer / unit)
    for k in range(alone.corrections.capacity):
        _put(point, 1 + k, (alone.base.data[0] + alone.corrections.data[k] - answer) / unit)
