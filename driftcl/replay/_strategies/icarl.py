"""Incremental classifier and representation learning."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from driftcl.core._checks import check_count
from driftcl.memory._policy import Item
from driftcl.replay._criteria import weighted
from driftcl.replay._strategies.base import Strategy
from driftcl.state import _fields
from driftcl.state.schema.replay import LAYERS

if TYPE_CHECKING:
    from driftcl.replay._trainer import Trainer


def objective(outputs: Any, targets: Any, shares: Any) -> tuple[float, Any]:
    """Binary cross-entropy for each class, summed over classes."""
    values = (np.logaddexp(0, outputs) - targets * outputs).sum(axis=1)
    return weighted(values, expit(outputs) - targets, shares)


class ICaRL(Strategy):
    """Distil old classes from a frozen teacher, and predict by the nearest class mean.

    The teacher is copied when a new task id arrives. Without ids, it is copied before learning
    rows that bring a new class. Only rows stored before that are replayed. A new row of an old
    class is learnt by its label, so that classes may return or drift.

    Parameters
    ----------
    min_rows
        The rows of a class that must have been learnt before it is distilled from the teacher.

    References
    ----------
    Rebuffi, Kolesnikov, Sperl and Lampert (2017), iCaRL; in the online form of Mai et al. (2022).
    """

    needs_classes = True
    uses_class_means = True

    def __init__(self, min_rows: int = 20) -> None:
        self.min_rows = check_count("min_rows", min_rows)
        self._teacher: Any = None
        self._taught: list[int] = []  # the classes that are distilled
        self._counts: dict[int, int] = {}
        self._rows_before = 0

    def begin(self, trainer: Trainer, rows: Sequence[Item]) -> None:
        if any(item.task is None and item.y not in self._counts for item in rows):
            self.end_task(trainer)
        for item in rows:
            self._counts[item.y] = self._counts.get(item.y, 0) + 1

    def end_task(self, trainer: Trainer) -> None:
        self._taught = sorted(y for y, count in self._counts.items() if count >= self.min_rows)
        if self._taught:
            self._teacher, self._rows_before = trainer.network.copy(), sum(self._counts.values())

    def train(self, trainer: Trainer, new: list[Item]) -> None:
        earlier = [item for item in trainer.stores.long if item.number < self._rows_before]
        rows = new + trainer.replay(new, among=earlier)
        inputs, y = trainer.augmented(rows), trainer.targets(rows)
        done = trainer.network.forward(inputs, trainer.random)
        targets = np.eye(done.outputs.shape[1])[y]
        if self._taught:
            # The teacher ignores features that are newer than it.
            self._teacher.grow(inputs[0], self._teacher.n_outputs, trainer.random)
            taught = expit(self._teacher.infer(inputs).outputs[:, self._taught])
            is_distilled = (np.arange(len(rows)) >= len(new)) | ~np.isin(y, self._taught)
            targets[np.flatnonzero(is_distilled)[:, None], self._taught] = taught[is_distilled]
        trainer.descend(done, *objective(done.outputs, targets, trainer.shares(rows)))

    def get_state(self) -> Any:
        teacher = _fields.dump(LAYERS, self._teacher) if self._taught else None
        return [teacher, list(self._taught), list(self._counts.items()), self._rows_before]

    def set_state(self, trainer: Trainer, state: Any) -> None:
        teacher, self._taught, counts, self._rows_before = state
        self._counts = dict(counts)
        if self._taught:
            self._teacher = trainer.network.copy()
            _fields.load(LAYERS, self._teacher, teacher)
