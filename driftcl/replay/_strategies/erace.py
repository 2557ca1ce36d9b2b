"""Experience replay with asymmetric cross-entropy."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from driftcl.core._checks import check_count
from driftcl.memory._policy import Item
from driftcl.replay._criteria import cross_entropy, weighted
from driftcl.replay._strategies.base import Strategy

if TYPE_CHECKING:
    from driftcl.replay._trainer import Trainer


def objective(outputs: Any, y: Any, shares: Any, n_new: int, present: Any) -> tuple[float, Any]:
    """Cross-entropy, over the `present` classes for the first `n_new` rows and else over all."""
    outputs = outputs.copy()
    outputs[:n_new, ~np.isin(np.arange(outputs.shape[1]), present)] = -np.inf
    return weighted(*cross_entropy(outputs, y), shares)


class ERACE(Strategy):
    """New rows compete only among the recent classes, so they do not suppress the old ones.

    It needs no task ids. The output layer is linear, where the authors' is a scaled cosine.

    Parameters
    ----------
    window
        The recent classes are those of the batch, filled out to this many rows from earlier
        batches. Without that, a batch of one row would teach little.

    References
    ----------
    Caccia et al. (2022), New Insights on Reducing Abrupt Representation Change in Online
    Continual Learning.
    """

    needs_classes = True

    def __init__(self, window: int = 10) -> None:
        self.window = check_count("window", window)
        self._recent: list[int] = []

    def train(self, trainer: Trainer, new: list[Item]) -> None:
        self._recent = (self._recent + [item.y for item in new])[-max(self.window, len(new)) :]
        old = trainer.replay(new)
        done, y = trainer.forward(new + old), trainer.targets(new + old)
        shares = np.concatenate([trainer.shares(new), trainer.shares(old)])
        present = [*self._recent, trainer.network.n_outputs - 1]  # with the classes not seen yet
        trainer.descend(done, *objective(done.outputs, y, shares, len(new), present))

    def get_state(self) -> Any:
        return list(self._recent)

    def set_state(self, trainer: Trainer, state: Any) -> None:
        self._recent = list(state)
