"""Experience replay."""

from __future__ import annotations

from typing import TYPE_CHECKING

from driftcl.core._checks import check_count
from driftcl.memory._policy import Item
from driftcl.replay._strategies.base import Strategy

if TYPE_CHECKING:
    from driftcl.replay._trainer import Trainer


class ER(Strategy):
    """Take the mean loss over the new rows and the replayed ones together. It needs no task ids.

    Parameters
    ----------
    replay_size
        The rows replayed in each step. By default, as many as are new.

    References
    ----------
    Chaudhry et al. (2019), On Tiny Episodic Memories in Continual Learning.
    """

    def __init__(self, replay_size: int | None = None) -> None:
        self.replay_size = None if replay_size is None else check_count("replay_size", replay_size)

    def train(self, trainer: Trainer, new: list[Item]) -> None:
        rows = new + trainer.replay(new, self.replay_size)
        done = trainer.forward(rows)
        trainer.descend(done, *trainer.loss(done.outputs, rows))
