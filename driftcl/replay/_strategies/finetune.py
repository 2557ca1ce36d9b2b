"""Plain SGD."""

from __future__ import annotations

from typing import TYPE_CHECKING

from driftcl.memory._policy import Item
from driftcl.replay._strategies.base import Strategy

if TYPE_CHECKING:
    from driftcl.replay._trainer import Trainer


class FineTune(Strategy):
    """Learn the new rows alone: the baseline that forgets. It has no use for task ids."""

    replays = False

    def train(self, trainer: Trainer, new: list[Item]) -> None:
        done = trainer.forward(new)
        trainer.descend(done, *trainer.loss(done.outputs, new))
