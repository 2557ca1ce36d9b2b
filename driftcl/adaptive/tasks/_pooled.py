"""A task's answer that draws on all tasks: its own corrections, stacked with the present."""

from __future__ import annotations

import cython
from cython import Py_ssize_t
from cython.cimports.libc.math import sqrt

from driftcl.adaptive._aged import Aged
from driftcl.adaptive.families._family import Family, Truth
from driftcl.adaptive.inputs._design import Design, Direction
from driftcl.adaptive.inputs._moments import Moments
from driftcl.adaptive.mixing._stack import Candidates, Stack
from driftcl.adaptive.tasks._task import Task
from driftcl.adaptive.trackers._bank import Bank
from driftcl.adaptive.trackers._slopes import Slopes
from driftcl.core._vectors import Table

TRACKERS = {
    "mostly a level": Slopes(level=3, slopes=200, growth=1),
    "its own, of late": Slopes(level=2, slopes=15, growth=1, grows_for=60),
    "its own": Slopes(level=2, slopes=15, growth=1),
    "the slopes that vary": Slopes(level=3, slopes=300, focus=3, growth=1),
}
# How far the present speaks for a task depends on the situation, so each has a stack. Its inputs
# are the trackers and then the present.
NEW = cython.declare(Py_ssize_t, 0)
RUNNING = cython.declare(Py_ssize_t, 1)
RETURNING = cython.declare(Py_ssize_t, 2)
FIRST_WEIGHTS = ([0, 0, 0, 0, 0], [0.06, 0.06, 0.06, 0.06, 0.75], [0, 0.3, 0.7, 0, 0])
STACK_PRIOR, STACK_DRIFT = 0.05, 3e-8
REHEARSE_EVERY = cython.declare(cython.longlong, 4)  # rows, which is plenty; a power of two
# A task that comes back is running again after this many rows, or as many as it had before.
SETTLING_ROWS = cython.declare(cython.double, 200.0)
VARIETY_WINDOW = cython.declare(cython.double, 5000.0)
WILDEST = cython.declare(cython.double, 100.0)  # the most that one row adds to it
ROWS = cython.declare(Py_ssize_t, 0)  # in `Task.visits`
ROWS_OF_LATEST_VISIT = cython.declare(Py_ssize_t, 1)


class PooledForecast(Candidates):
    def __init__(self, pooled: Pooled, n_outputs: Py_ssize_t) -> None:
        Candidates.__init__(self, pooled.bank.size + 1, n_outputs)
        self.margins, self.situation, self.owned = Table(n_outputs), NEW, 0.0


class Pooled:
    """The centre keeps moving. If tasks differ a lot, one with a long visit behind it holds on to
    its own weights. If they are alike, it follows the centre.

    `variety` is the mean square of (task − centre), in noise variances.
    """

    def __init__(self, centre: Aged, moments: Moments) -> None:
        self._moments = moments
        self._centre, self.bank = centre, Bank(list(TRACKERS.values()), moments)
        self.stacks = [Stack(weights, STACK_PRIOR, STACK_DRIFT) for weights in FIRST_WEIGHTS]
        self._running = Aged(1)  # the number of the task that had the last row, or 0
        self.variety = self._rows = 0.0
        self.resize(1)

    def resize(self, n_outputs: Py_ssize_t) -> None:
        self._without_present = Candidates(self.bank.size + 1, n_outputs)
        self.bank.resize(n_outputs)
        for stack in self.stacks:
            stack.resize(n_outputs)

    def forecast(
        self,
        task: Task,
        design: Design,
        rows: cython.pointer[Py_ssize_t],
        base: Table,
        present: Table,
        family: Family,
        epoch: float,
        forecast: PooledForecast,
    ) -> cython.void:
        visits, n_outputs = task.visits.first_as_of(epoch, 1), forecast.n_outputs
        is_running = self._running.first_as_of(epoch, 1)[0] == task.number
        is_settled = visits[ROWS_OF_LATEST_VISIT] >= min(visits[ROWS], SETTLING_ROWS)
        forecast.situation = RUNNING if is_running and is_settled else RETURNING
        if visits[ROWS] == 0:
            forecast.situation = NEW
        # Its data against its prior.
        evidence = max(visits[ROWS_OF_LATEST_VISIT] - 1.0, 0.0) * self.variety
        forecast.owned = evidence / (evidence + self._moments.size)
        for o in range(n_outputs):
            forecast.base.data[o] = base.data[o]
        task.anchors.pull(self._centre, design, rows, epoch, forecast.owned, forecast.base.data)
        self.bank.forecast(task.pooled, design, rows, family, epoch, forecast)
        last = forecast.corrections.row(self.bank.size)
        for o in range(n_outputs):
            last[o] = present.data[o] - forecast.base.data[o]
        stack = cython.cast(Stack, self.stacks[forecast.situation])
        stack.combine(forecast, epoch, forecast.margins.data)

    def weigh(self, issued: PooledForecast, base: Table, truth: Truth, lag: float) -> cython.void:
        """Learn whom to trust, from a forecast as it was issued `lag` rows ago."""
        stack = cython.cast(Stack, self.stacks[issued.situation])
        temper, n_outputs = 1.0 / sqrt(1.0 + lag) if lag else 1.0, issued.n_outputs
        stack.learn(issued, truth, temper)
        gap, noise = 0.0, stack.contrast.noise
        for o in range(n_outputs):
            gap += stack.contrast.direction.data[o] * (issued.margins.data[o] - base.data[o])
        self._rows += 1.0
        square = gap * gap / noise if abs(gap) < 1e100 else WILDEST
        self.variety += (min(square, WILDEST) - self.variety) / min(self._rows, VARIETY_WINDOW)
        is_due = cython.cast(cython.longlong, self._rows) & (REHEARSE_EVERY - 1) == 0
        if issued.situation == RUNNING and is_due:
            # So that old tasks are answered well even in a stream where none has ever returned.
            own = self._without_present
            for o in range(n_outputs):
                own.base.data[o] = issued.base.data[o]
            for cell in range(self.bank.size * n_outputs):
                own.corrections.data[cell] = issued.corrections.data[cell]
            stack = cython.cast(Stack, self.stacks[RETURNING])
            stack.learn(own, truth, temper)

    def track(
        self,
        task: Task,
        design: Design,
        rows: cython.pointer[Py_ssize_t],
        latest: PooledForecast,
        truth: Truth,
        direction: Direction,
    ) -> cython.void:
        """Let the task's trackers learn, from the forecast of their latest weights."""
        self.bank.learn(task.pooled, design, rows, latest, truth, direction)
        task.anchors.follow(self._centre, design, rows, latest.owned)
        visits = task.visits.data
        if self._running.data[0] != task.number:
            self._running.data[0], visits[ROWS_OF_LATEST_VISIT] = task.number, 0.0
        visits[ROWS] += 1.0
        visits[ROWS_OF_LATEST_VISIT] += 1.0

    def interrupt(self, epoch: float) -> cython.void:
        """Hear of a row without a task."""
        self._running.first_as_of(epoch, 1)
        self._running.data[0] = 0.0

    def get_state(self) -> dict:
        return {
            "focus": self.bank.focus.get_state(),
            "stacks": [stack.get_state() for stack in self.stacks],
            "running": self._running.get_state(1),
            "variety": [float(self.variety), self._rows],
        }

    def set_state(self, state: dict, n_block: Py_ssize_t) -> None:
        self.bank.focus.set_state(state["focus"], n_block)
        for stack, saved in zip(self.stacks, state["stacks"], strict=True):
            stack.set_state(saved)
        self._running.set_state(state["running"], 1)
        self.variety, self._rows = state["variety"]
