"""Online elastic weight consolidation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from driftcl.core._arrays import padded
from driftcl.core._checks import check_count, check_range
from driftcl.memory._policy import Item
from driftcl.replay._criteria import weighted
from driftcl.replay._strategies.base import Strategy

if TYPE_CHECKING:
    from driftcl.replay._trainer import Trainer


def penalised(gradient: Any, parameter: Any, anchor: Any, importance: Any, lr: float) -> Any:
    """The gradient of loss + Σ importance·(θ − θ*)² / 2, as an implicit step, which is stable."""
    return (gradient + importance * (parameter - anchor)) / (1 + lr * importance)


class EWC(Strategy):
    """Hold each weight near its value at the last task's end, by how much it mattered there.

    No rows are kept, so the empirical Fisher is averaged over a task's rows as they are learnt.
    A task ends when a new id arrives. Without ids, one ends every `task_size` rows.

    Parameters
    ----------
    strength
        The λ of the penalty (λ / 2) Σ F (θ − θ*)².
    decay
        The share of the old F that is kept when a task's is added.
    task_size
        The length of a task where rows have no id.

    References
    ----------
    Kirkpatrick et al. (2017), Overcoming Catastrophic Forgetting in Neural Networks. Schwarz et
    al. (2018), Progress & Compress.
    """

    replays = False

    def __init__(self, strength: float = 1.0, decay: float = 0.9, task_size: int = 1000) -> None:
        self.strength = check_range("strength", strength)
        self.decay = check_range("decay", decay, 0, 1)
        self.task_size = check_count("task_size", task_size)
        # These lists are replaced, never changed, so a snapshot may share them.
        self._anchor: list[Any] = []
        self._fisher: list[Any] = []
        self._squares: list[Any] = []
        self._rows, self._weight = 0, 0.0

    def begin(self, trainer: Trainer, rows: Sequence[Item]) -> None:
        if rows[0].task is None and self._rows >= self.task_size:
            self.end_task(trainer)

    def end_task(self, trainer: Trainer) -> None:
        if self._rows:
            fresh = [squares / self._weight for squares in self._squares]
            self._fisher = _added(fresh, [self.decay * old for old in self._fisher])
            self._anchor = [parameter.copy() for parameter in trainer.network.parameters()]
            self._squares, self._rows, self._weight = [], 0, 0.0

    def train(self, trainer: Trainer, new: list[Item]) -> None:
        network, inputs, shares = trainer.network, trainer.augmented(new), trainer.shares(new)
        done = network.forward(inputs, trainer.random)
        values, d_rows = trainer.criterion(done.outputs, trainer.targets(new))
        loss, d_outputs = weighted(values, d_rows, shares)
        gradient = network.gradient(done, d_outputs)
        if trainer.is_last_pass:
            weights = shares * len(new)
            squares = network.squared_gradients(inputs, done, d_rows * np.sqrt(weights)[:, None])
            self._squares = _added(squares, self._squares)
            self._rows, self._weight = self._rows + len(new), self._weight + float(weights.sum())
        for i, parameter in enumerate(network.parameters() if self._fisher else ()):
            anchor, fisher = (
                padded(old[i], parameter.shape) for old in (self._anchor, self._fisher)
            )
            importance = self.strength * fisher
            loss += 0.5 * float(np.vdot(importance, (parameter - anchor) ** 2))
            gradient[i] = penalised(
                gradient[i], parameter, anchor, importance, trainer.step_size.lr
            )
        network.apply(gradient, trainer.size_for(loss))

    def get_state(self) -> Any:
        return [self._anchor, self._fisher, self._squares, self._rows, self._weight]

    def set_state(self, trainer: Trainer, state: Any) -> None:
        self._anchor, self._fisher, self._squares, self._rows, self._weight = state


def _added(new: list[Any], old: list[Any]) -> list[Any]:
    """The sum, where the network may have grown since `old`, and `old` may be empty."""
    return [a + padded(b, a.shape) for a, b in zip(new, old, strict=True)] if old else new
