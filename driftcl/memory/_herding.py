"""iCaRL's choice of exemplars."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftcl.core._arrays import unit
from driftcl.memory._policy import Item, Policy, Scorer, grouped


def herd(features: Any, mean: Any, size: int) -> list[int]:
    """Pick rows in turn, each time the one that brings the picks' mean nearest to `mean`."""
    # ‖k·μ − sum − f‖² differs between rows f only by ‖f‖² − 2f·(k·μ − sum).
    products, towards_mean = features @ features.T, features @ mean
    cost, picks = np.diag(products) / 2, []
    for _ in range(min(size, len(features))):
        cost = cost - towards_mean
        picks.append(int(cost.argmin()))
        cost += products[picks[-1]]
        cost[picks[-1]] = np.inf
    return picks


class Herding(Policy):
    """Each class keeps an equal number of rows, chosen so that their mean feature is the class's.

    It suits a large short-term store: each time that store is emptied, the classes in it are
    chosen afresh from their stored and new rows.

    References
    ----------
    Rebuffi, Kolesnikov, Sperl and Lampert (2017), iCaRL.
    """

    _needs_classes = True
    _needs_network = True

    def __init__(self) -> None:
        self._offered: dict[int, int] = {}

    def _offer(self, kept: list[Item], capacity: int, new: Sequence[Item], model: Scorer) -> None:
        exemplars, arrivals = grouped(kept), grouped(new)
        quota = max(capacity // len(exemplars | arrivals), 1)
        for label, rows in arrivals.items():
            old, before = exemplars.get(label, []), self._offered.get(label, 0)
            pool = old + rows
            features = unit(model.features(pool))
            # The old exemplars stand for all the class's earlier rows.
            weights = [before / max(len(old), 1)] * len(old) + [1.0] * len(rows)
            picks = herd(features, np.average(features, axis=0, weights=weights), quota)
            exemplars[label] = [pool[i] for i in picks]
            self._offered[label] = before + len(rows)
        kept[:] = [item for rows in exemplars.values() for item in rows[:quota]][:capacity]

    def _evict(self, kept: list[Item], model: Scorer) -> None:
        kept.remove(max(grouped(kept).values(), key=len)[-1])
