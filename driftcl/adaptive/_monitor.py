"""Look on while a model learns, for its intervals and its alarms. Nothing here moves a forecast."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive._standard import StandardRow
from driftcl.adaptive.alarms._log import Log
from driftcl.adaptive.alarms._sentry import Sentry
from driftcl.adaptive.alarms._watch import Watch
from driftcl.adaptive.families._family import Truth
from driftcl.adaptive.inputs._description import SlotKind
from driftcl.adaptive.inputs._design import Design, Direction
from driftcl.adaptive.intervals._intervals import Intervals
from driftcl.adaptive.intervals._spread import load_history
from driftcl.adaptive.tasks._task import Task
from driftcl.core._checks import check_count
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.adaptive.intervals._spread import new_history

# A task's watch grows only while all tasks could have as many gauges. That is about 40 MB.
MOST_GAUGES = cython.declare(Py_ssize_t, 2**18)
PROBATION = cython.declare(cython.double, 128.0)  # rows


@cython.cfunc
@cython.inline
def _key(task: Task) -> Py_ssize_t:
    return cython.cast(Py_ssize_t, task.number)  # a float is slow to hash


class Notes:
    """What is kept for one task. Only a quantity has a `history`."""

    def __init__(self, is_quantity: cython.bint, stream: Watch) -> None:
        self.history: Any = new_history() if is_quantity else None
        self.watch = Watch(is_quantity, stream.unit)
        self.watch.generation = stream.generation


class Monitor:
    """It is made last of a model's stages. Classes have no `intervals`."""

    def __init__(self, reader: Any, model: Any) -> None:
        self._reader, self._designer, self._timeline = reader, model.designer, model.timeline
        self._tasks, is_quantity = model.roster.table.entries, model.family.is_quantity
        self._row = StandardRow(model.designer.moments)
        self.sentry = Sentry(self._row, model.centre.weights, is_quantity)
        self.log = Log(reader, model.designer, is_quantity)
        self.intervals: Any = Intervals(self._row) if is_quantity else None
        self._notes = {}  # type: dict[int, Notes]
        self._latest: Any = None
        self._latest_number = self._due = 0.0
        self._n_due = 1  # the row's size once the row `_due` is reached

    def review(
        self,
        design: Design,
        task: Task | None,
        truth: Truth,
        direction: Direction,
        epoch: float,
        answer: Table,
        present: Table,
        shared: Table,
        centre: Table,
    ) -> cython.void:
        row, sentry, rows = self._row, self.sentry, self._timeline.rows
        if row.size < design.n_block:
            self._admit(design.n_block, rows)
        if sentry.n_outputs < truth.family.n_outputs:
            self._grow(row.size, truth.family.n_outputs)
        row.read(design)
        notes: Notes | None = None
        if task is not None:
            notes = self._latest if task.number == self._latest_number else self._notes_for(task)
            self._keep_up(notes.watch)
        if self.intervals is not None:
            self.intervals.learn(
                design,
                None if notes is None else notes.history,
                answer.data[0],
                present.data[0],
                shared.data[0],
                truth.target,
                epoch,
                self._timeline.lag,
            )
        own: Watch | None = None if notes is None else notes.watch
        # Anything more supple than the centre takes up a change in a rare class before it is found.
        slow = centre if self.intervals is None else shared
        was_sampled: cython.bint = sentry.stream.pending > 0 and sentry.is_sampling()
        sure = sentry.take(design, slow, slow.data[0] - centre.data[0], truth, direction, rows, own)
        if sure is not None:
            self.log.report(sentry, sure, self._watches(), int(rows))
        if was_sampled and sentry.stream.pending == 0:
            self._rebase()

    def quantile(
        self,
        design: Design,
        task: Task | None,
        is_shared: cython.bint,
        answer: float,
        shared: float,
        chance: float,
    ) -> float:
        """For the shared answer's quantile, `answer` is the present's."""
        self._row.read(design)
        if is_shared:
            return self.intervals.shared_quantile(design, answer, shared, chance)
        notes: Notes | None = None if task is None else self._notes.get(_key(task))
        history = None if notes is None else notes.history
        return self.intervals.quantile(design, history, task is not None, answer, shared, chance)

    def _admit(self, n_block: Py_ssize_t, rows: float) -> cython.void:
        """Take in the block's new features. In a running stream, first let their slopes settle."""
        if rows <= PROBATION:
            self._grow(n_block, self.sentry.n_outputs)
        elif self._n_due <= self._row.size:
            self._n_due, self._due = n_block, rows + PROBATION
        elif rows >= self._due:
            self._grow(self._n_due, self.sentry.n_outputs)

    def _grow(self, size: Py_ssize_t, n_outputs: Py_ssize_t) -> None:
        slots = self._designer.block.array[self.sentry.stream.size : size].tolist()
        self._row.grow(size)
        self.sentry.resize(
            n_outputs, [self._reader.describe(s).kind is SlotKind.CELL for s in slots]
        )
        if self.intervals is not None:
            self.intervals.grow()

    def _notes_for(self, task: Task) -> Notes:
        notes: Notes | None = self._notes.get(_key(task))
        if notes is None:
            if len(self._notes) > 1.25 * len(self._tasks) + 8:  # the roster has dropped tasks
                self._notes = dict(self._kept())
            notes = Notes(self.intervals is not None, self.sentry.stream)
            self._notes[_key(task)] = notes
        self._latest, self._latest_number = notes, task.number
        return notes

    def _kept(self) -> list:
        numbers = [_key(task) for task in self._tasks.values()]
        return [(number, self._notes[number]) for number in numbers if number in self._notes]

    def _watches(self) -> dict:
        notes: Notes | None
        watches = {}
        for name, task in self._tasks.items():
            notes = self._notes.get(_key(task))
            if notes is not None:
                watches[name] = notes.watch
        return watches

    def _keep_up(self, watch: Watch) -> cython.void:
        """Give a task's watch the stream's size, and the news of the stream's last alarm."""
        stream = self.sentry.stream
        is_short: cython.bint = watch.size < stream.size or watch.n_outputs < stream.n_outputs
        if is_short and len(self._tasks) * stream.n_outputs * stream.size <= MOST_GAUGES:
            watch.resize(stream.n_outputs, stream.size)
        if watch.generation != stream.generation:
            watch.generation = stream.generation
            watch.restart(False)

    def _rebase(self) -> cython.void:
        """Refresh the standard units that are out of date, unless that might hide a change."""
        notes: Notes
        row, inputs = self._row, self.sentry.inputs
        for position in range(1, row.size):
            if row.is_stale(position) and inputs.is_calm(position):
                centre, factor = row.centres.data[position], row.factors.data[position]
                row.refresh(position)
                shift = (row.centres.data[position] - centre) * factor
                factor = row.factors.data[position] / factor
                inputs.rebase(position, factor)
                if self.intervals is None:
                    self.sentry.profiles.rebase(position, factor)
                self.sentry.stream.rebase(position, shift, factor)
                for notes in self._notes.values():
                    notes.watch.rebase(position, shift, factor)

    def get_state(self) -> dict:
        notes: Notes
        tasks = []
        for number, notes in self._kept():
            history = None if notes.history is None else notes.history.get_state(1)
            tasks.append([number, notes.watch.get_state(), history])
        return {
            "row": self._row.get_state(),
            "due": [self._n_due, self._due],
            "outputs": self.sentry.n_outputs,
            "sentry": self.sentry.get_state(),
            "alarms": self.log.get_state(),
            "intervals": None if self.intervals is None else self.intervals.get_state(),
            "tasks": tasks,
        }

    def set_state(self, state: dict, n_outputs: Py_ssize_t) -> None:
        """Fill a new monitor, after the model's other stages."""
        self._row.set_state(state["row"])
        self._grow(
            self._row.size, check_count("the watched outputs", state["outputs"], 1, n_outputs)
        )
        n_due, self._due = state["due"]
        self._n_due = check_count("the features due", n_due, 1, self._designer.n_block)
        self.sentry.set_state(state["sentry"])
        self.log.set_state(state["alarms"], n_outputs + 1)
        if self.intervals is not None:
            self.intervals.set_state(state["intervals"])
        stream = self.sentry.stream
        check_count("the number of watched tasks", len(state["tasks"]), 0, len(self._tasks))
        for number, watch, history in state["tasks"]:
            notes = Notes(self.intervals is not None, stream)
            notes.watch.set_state(watch, stream.n_outputs, stream.size)
            if self.intervals is not None:
                load_history(notes.history, history)
            self._notes[check_count("a task's number", number)] = notes
