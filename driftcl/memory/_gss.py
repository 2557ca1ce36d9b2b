"""Gradient-based sample selection."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftcl.core._arrays import inner
from driftcl.core._checks import check_count
from driftcl.memory._policy import Item, Policy, Scorer, sample


class GSS(Policy):
    """Keep rows whose gradients point in different directions (GSS-greedy).

    Once the store is full, a batch gets in only if its gradient opposes all the references.

    Parameters
    ----------
    n_references
        The stored batches whose gradients a new row is compared with.
    batch_size
        The rows in each of those, and in each batch that is offered.

    References
    ----------
    Aljundi, Lin, Goujaud and Bengio (2019), Gradient Based Sample Selection for Online Continual
    Learning.
    """

    _needs_network = True

    def __init__(self, n_references: int = 10, batch_size: int = 10) -> None:
        self.n_references = check_count("n_references", n_references)
        self.batch_size = check_count("batch_size", batch_size)

    def _offer(self, kept: list[Item], capacity: int, new: Sequence[Item], model: Scorer) -> None:
        for start in range(0, len(new), self.batch_size):
            self._offer_batch(kept, capacity, new[start : start + self.batch_size], model)

    def _offer_batch(
        self, kept: list[Item], capacity: int, new: Sequence[Item], model: Scorer
    ) -> None:
        drawn = sample(kept, self.n_references * self.batch_size, model.random)
        batches = [drawn[i : i + self.batch_size] for i in range(0, len(drawn), self.batch_size)]
        references = [_direction(model.loss_gradient(batch)) for batch in batches]

        def similarity(items: Sequence[Item]) -> float:
            direction = _direction(model.loss_gradient(items))
            return max((inner(direction, other) for other in references), default=0.1)

        free = capacity - len(kept)
        for item in new[:free]:
            item.score = similarity([item])
            kept.append(item)
        rest = new[free:][:capacity]
        if not rest or similarity(rest) >= 0:
            return
        # A high score means redundant. The constant keeps the odds defined when scores tie.
        odds = np.array([item.score for item in kept])
        odds = odds - odds.min() + 1e-9
        places = model.random.choice(len(kept), len(rest), replace=False, p=odds / odds.sum())
        for item, place in zip(rest, places.tolist(), strict=True):
            item.score, old = similarity([item]), kept[place].score
            if model.random.random() * (old + item.score + 2) < old + 1:
                kept[place] = item


def _direction(gradient: list[Any]) -> list[Any]:
    norm = max(inner(gradient, gradient) ** 0.5, 1e-12)
    return [part / norm for part in gradient]
