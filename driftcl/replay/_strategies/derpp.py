"""Dark experience replay."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from driftcl.core._arrays import extended
from driftcl.core._checks import check_range
from driftcl.memory._policy import Item
from driftcl.replay._criteria import weighted
from driftcl.replay._strategies.base import Strategy

if TYPE_CHECKING:
    from driftcl.replay._trainer import Trainer


def distillation(outputs: Any, recorded: Sequence[Any], shares: Any) -> tuple[float, Any]:
    """The mean squared gap to recorded outputs.

    A class that is newer than a record was then part of the extra output, the record's last.
    """
    width = outputs.shape[1]
    gaps = outputs - [row if len(row) == width else extended(row, width) for row in recorded]
    return weighted((gaps**2).sum(axis=1), 2 * gaps, shares / width)


class DERpp(Strategy):
    """DER++: replay both the labels of stored rows and the outputs that they once gave.

    It needs no task ids.

    Parameters
    ----------
    alpha
        The weight of the squared gap to the recorded outputs.
    beta
        The weight of the replayed labels. Zero gives plain DER.

    References
    ----------
    Buzzega et al. (2020), Dark Experience for General Continual Learning.
    """

    def __init__(self, alpha: float = 1.0, beta: float = 0.5) -> None:
        self.alpha = check_range("alpha", alpha)
        self.beta = check_range("beta", beta)

    def train(self, trainer: Trainer, new: list[Item]) -> None:
        recalled, labelled = trainer.replay(new), trainer.replay(new)
        done = trainer.forward(new + recalled + labelled)
        on_new, on_recalled, on_labelled = np.split(done.outputs, [len(new), len(new + recalled)])
        terms = [(1.0, trainer.loss(on_new, new))]
        if recalled:
            records = [item.outputs for item in recalled]
            terms.append((self.alpha, distillation(on_recalled, records, trainer.shares(recalled))))
            terms.append((self.beta, trainer.loss(on_labelled, labelled)))
        for item, outputs in zip(new, on_new, strict=True):
            item.outputs = outputs.copy()
        loss = sum(weight * value for weight, (value, _) in terms)
        trainer.descend(done, loss, np.concatenate([weight * d for weight, (_, d) in terms]))
