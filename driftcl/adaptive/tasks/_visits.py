"""Where a task stands: whether it is new, running or returning, and the base it is anchored to."""

from __future__ import annotations

import cython
from cython import Py_ssize_t

from driftcl.adaptive._aged import Aged
from driftcl.adaptive.families._family import Contrast
from driftcl.adaptive.inputs._design import Design
from driftcl.adaptive.inputs._moments import Moments
from driftcl.adaptive.tasks._task import Task
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._hints import status

NEW, RUNNING, RETURNING = 0, 1, 2  # the situations
# A task that comes back is running again after this many rows, or as many as it had before.
SETTLING_ROWS = cython.declare(cython.double, 200.0)
VARIETY_WINDOW = cython.declare(cython.double, 5000.0)  # long enough to span several tasks
WILDEST = 100.0  # the most that one row adds to the variety
ROWS = cython.declare(Py_ssize_t, 0)  # in `Task.visits`
ROWS_OF_LATEST_VISIT = cython.declare(Py_ssize_t, 1)


class Standing:
    """`base` is the centre's margins, less the share of its moves that the task has `owned`."""

    def __init__(self, n_outputs: Py_ssize_t) -> None:
        self.base, self.situation, self.owned = Table(n_outputs), NEW, 0.0


class Visits:
    """The centre keeps moving. If tasks differ a lot, one with a long visit behind it holds on to
    its own weights. If they are alike, it follows the centre.

    `variety` is the mean square of (task − centre), in noise variances.
    """

    def __init__(self, centre: Aged, moments: Moments) -> None:
        self._centre, self._moments = centre, moments
        self._running = Aged(1)  # the number of the task that had the last row, or 0
        self.variety = self._rows = 0.0

    def forecast(
        self,
        task: Task,
        design: Design,
        rows: cython.pointer[Py_ssize_t],
        centre: Table,
        epoch: float,
        standing: Standing,
    ) -> status:
        """Fill the standing, given the centre's margins."""
        visits, running = task.visits.data, self._running.data
        if epoch:
            visits, running = task.visits.first_as_of(epoch, 1), self._running.first_as_of(epoch, 1)
        is_running = running[0] == task.number
        is_settled = visits[ROWS_OF_LATEST_VISIT] >= min(visits[ROWS], SETTLING_ROWS)
        standing.situation = RUNNING if is_running and is_settled else RETURNING
        if visits[ROWS] == 0:
            standing.situation = NEW
        # Its data against its prior.
        evidence = max(visits[ROWS_OF_LATEST_VISIT] - 1.0, 0.0) * self.variety
        standing.owned = evidence / (evidence + self._moments.size)
        for o in range(self._centre.width):
            standing.base.data[o] = centre.data[o]
        task.anchors.pull(self._centre, design, rows, epoch, standing.owned, standing.base.data)

    def weigh(self, margins: Table, centre: Table, contrast: Contrast) -> cython.void:
        """Count the gap between a task's margins and the centre's, as a label measured it."""
        gap = 0.0
        for o in range(self._centre.width):
            gap += contrast.direction.data[o] * (margins.data[o] - centre.data[o])
        self._rows += 1.0
        square = gap * gap / contrast.noise if abs(gap) < 1e100 else WILDEST
        self.variety += (min(square, WILDEST) - self.variety) / min(self._rows, VARIETY_WINDOW)

    def track(
        self, task: Task, design: Design, rows: cython.pointer[Py_ssize_t], latest: Standing
    ) -> cython.void:
        """Count a row of this task, which the centre has just learnt."""
        task.anchors.follow(self._centre, design, rows, latest.owned)
        visits = task.visits.data
        if self._running.data[0] != task.number:
            self._running.data[0], visits[ROWS_OF_LATEST_VISIT] = task.number, 0.0
        visits[ROWS] += 1.0
        visits[ROWS_OF_LATEST_VISIT] += 1.0

    def interrupt(self, epoch: float) -> status:
        """Hear of a row without a task."""
        if epoch:
            self._running.first_as_of(epoch, 1)
        self._running.data[0] = 0.0

    def get_state(self) -> dict:
        return {"running": self._running.get_state(1), "variety": [float(self.variety), self._rows]}

    def set_state(self, state: dict) -> None:
        self._running.set_state(state["running"], 1)
        self.variety, self._rows = state["variety"]
