"""Averaged gradient episodic memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from driftcl.core._arrays import inner
from driftcl.core._checks import check_count
from driftcl.memory._policy import Item
from driftcl.replay._strategies.base import Strategy

if TYPE_CHECKING:
    from driftcl.replay._trainer import Trainer


def project(gradient: list[Any], reference: list[Any]) -> list[Any]:
    """Remove the part of the gradient that opposes the reference, over all layers at once."""
    agreement, size = inner(gradient, reference), inner(reference, reference)
    if agreement >= 0 or size == 0:
        return gradient
    return [g - (agreement / size) * r for g, r in zip(gradient, reference, strict=True)]


class AGEM(Strategy):
    """A-GEM: project each step so that, to first order, it does not raise the stored rows' loss.

    It needs no task ids. With them, `memory.TaskBalanced` gives the authors' equal shares.

    Parameters
    ----------
    replay_size
        The stored rows behind the reference gradient.

    References
    ----------
    Chaudhry, Ranzato, Rohrbach and Elhoseiny (2019), Efficient Lifelong Learning with A-GEM.
    """

    def __init__(self, replay_size: int = 128) -> None:
        self.replay_size = check_count("replay_size", replay_size)

    def train(self, trainer: Trainer, new: list[Item]) -> None:
        done = trainer.forward(new)
        loss, d_outputs = trainer.loss(done.outputs, new)
        gradient = trainer.network.gradient(done, d_outputs)
        if old := trainer.replay(new, self.replay_size):
            gradient = project(gradient, trainer.loss_gradient(old))
        trainer.network.apply(gradient, trainer.size_for(loss))
