"""The interface of a strategy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from driftcl.core._state import Part
from driftcl.memory._policy import Item

if TYPE_CHECKING:
    from driftcl.replay._trainer import Trainer


class Strategy(Part):
    """How one mini-batch is learnt. Subclass it and write `train` to add a method.

    A learner works on its own clone, so a strategy may keep state.

    Attributes
    ----------
    replays
        Whether it draws on the long-term store.
    needs_classes
        Whether it needs an output for each class, which rules out regression and binary losses.
    uses_class_means
        Whether to predict by the nearest mean of each class's stored rows, not by the outputs.
    """

    replays = True
    needs_classes = False
    uses_class_means = False

    def train(self, trainer: Trainer, new: list[Item]) -> None:
        """Take one step on a mini-batch from the short-term store."""
        raise NotImplementedError

    def begin(self, trainer: Trainer, rows: Sequence[Item]) -> None:
        """Called before the short-term store is learnt, and before the network grows for it."""

    def end_task(self, trainer: Trainer) -> None:
        """Called when an id arrives that has not been seen before."""

    def get_state(self) -> Any:
        """A copy of whatever the strategy has learnt, as lists, dicts, numbers and arrays."""
        return None

    def set_state(self, trainer: Trainer, state: Any) -> None:
        """Take back what `get_state` gave."""
