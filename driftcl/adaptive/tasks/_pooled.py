"""A task's answer that draws on all tasks: its own corrections, stacked with the present."""

from __future__ import annotations

import cython
from cython import Py_ssize_t

from driftcl.adaptive.families._family import Contrast, Truth
from driftcl.adaptive.inputs._design import Design, Direction
from driftcl.adaptive.inputs._moments import Moments
from driftcl.adaptive.mixing._noise import Noise
from driftcl.adaptive.mixing._stack import Candidates, Stack
from driftcl.adaptive.trackers._bank import Bank, Memory
from driftcl.adaptive.trackers._slopes import Slopes
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.adaptive.tasks._visits import RETURNING, RUNNING
    from driftcl.core._hints import status

TRACKERS = {
    "mostly a level": Slopes(level=3, slopes=200, growth=1),
    "its own, of late": Slopes(level=2, slopes=15, growth=1, grows_for=60),
    "its own": Slopes(level=2, slopes=15, growth=1),
    "the slopes that vary": Slopes(level=3, slopes=300, focus=3, growth=1),
}
# How far the present speaks for a task depends on the situation, so each has a stack. Its inputs
# are the trackers and then the present. They start thus, for a new, running and returning task.
FIRST_WEIGHTS = ([0, 0, 0, 0, 0], [0.06, 0.06, 0.06, 0.06, 0.75], [0, 0.3, 0.7, 0, 0])
# All tasks share these weights, and they start near their place, so they may move little.
STACK_PRIOR, STACK_DRIFT = 0.05, 3e-8
REHEARSE_EVERY = cython.declare(cython.longlong, 4)  # rows, which is plenty; a power of two


class PooledForecast(Candidates):
    def __init__(self, pooled: Pooled, n_outputs: Py_ssize_t) -> None:
        Candidates.__init__(self, pooled.bank.size + 1, n_outputs)
        self.margins, self.situation = Table(n_outputs), 0


class Pooled:
    """What a task has learnt is in the `Memory` that each call is given."""

    def __init__(self, moments: Moments) -> None:
        self.bank = Bank(list(TRACKERS.values()), moments)
        self.stacks = [Stack(weights, STACK_PRIOR, STACK_DRIFT) for weights in FIRST_WEIGHTS]
        self.noise, self._rows = Noise(), 0.0
        self.resize(1)

    def resize(self, n_outputs: Py_ssize_t) -> None:
        self._without_present = Candidates(self.bank.size + 1, n_outputs)
        self.bank.resize(n_outputs)
        for stack in self.stacks:
            stack.resize(n_outputs)

    def forecast(
        self,
        memory: Memory,
        design: Design,
        rows: cython.pointer[Py_ssize_t],
        base: Table,
        situation: Py_ssize_t,
        present: Table,
        epoch: float,
        forecast: PooledForecast,
    ) -> status:
        forecast.situation, n_outputs = situation, forecast.n_outputs
        for o in range(n_outputs):
            forecast.base.data[o] = base.data[o]
        self.bank.forecast(memory, design, rows, epoch, forecast)
        last = self.bank.size * n_outputs
        for o in range(n_outputs):
            forecast.corrections.data[last + o] = present.data[o] - forecast.base.data[o]
        stack = cython.cast(Stack, self.stacks[forecast.situation])
        stack.combine(forecast, epoch, forecast.margins.data)

    def weigh(self, issued: PooledForecast, truth: Truth, lag: float) -> Contrast:
        """Learn whom to trust, from a forecast as it was issued `lag` rows ago.

        For a quantity, this sets the truth's variance. It returns how the label was measured.
        """
        if truth.family.is_quantity:
            error = truth.target - issued.margins.data[0]
            truth.variance = self.noise.update(error, truth.credence)
        stack, n_outputs = cython.cast(Stack, self.stacks[issued.situation]), issued.n_outputs
        stack.learn(issued, truth, lag)
        self._rows += 1.0
        is_due = cython.cast(cython.longlong, self._rows) & (REHEARSE_EVERY - 1) == 0
        if issued.situation == RUNNING and is_due:
            # So that old tasks are answered well even in a stream where none has ever returned.
            own = self._without_present
            for o in range(n_outputs):
                own.base.data[o] = issued.base.data[o]
            for cell in range(self.bank.size * n_outputs):
                own.corrections.data[cell] = issued.corrections.data[cell]
            cython.cast(Stack, self.stacks[RETURNING]).learn(own, truth, lag)
        return stack.contrast

    def track(
        self,
        memory: Memory,
        design: Design,
        rows: cython.pointer[Py_ssize_t],
        latest: PooledForecast,
        truth: Truth,
        direction: Direction,
    ) -> status:
        """Let the task's trackers learn, from the forecast of their latest weights."""
        self.bank.learn(memory, design, rows, latest, truth, direction)

    def get_state(self) -> dict:
        return {
            "focus": self.bank.focus.get_state(),
            "stacks": [stack.get_state() for stack in self.stacks],
            "noise": self.noise.get_state(),
            "rows": self._rows,
        }

    def set_state(self, state: dict, n_block: Py_ssize_t) -> None:
        self.bank.focus.set_state(state["focus"], n_block)
        for stack, saved in zip(self.stacks, state["stacks"], strict=True):
            stack.set_state(saved)
        self.noise.set_state(state["noise"])
        self._rows = state["rows"]
