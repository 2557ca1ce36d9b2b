"""Shapley values of a nearest-neighbour classifier, and ASER's update of the memory."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from driftcl.core._checks import check_count
from driftcl.memory._policy import Item, Judge, Policy, grouped, sample


def knn_shapley(features: Any, labels: Any, judge_features: Any, judge_labels: Any, k: int) -> Any:
    """s(candidate | judging row), with a row for each judging row (Jia et al. 2019)."""
    features, judge_features = np.asarray(features, float), np.asarray(judge_features, float)
    distances = (features**2).sum(axis=1) - 2 * judge_features @ features.T  # less a constant
    order = distances.argsort(axis=1, kind="stable")
    agrees = 1.0 * (np.asarray(labels)[order] == np.asarray(judge_labels)[:, None])
    # s_i = s_{i+1} + (a_i − a_{i+1}) / max(i, k), from a_{N+1} = s_{N+1} = 0.
    steps = -np.diff(agrees, append=0.0) / np.maximum(np.arange(1, len(features) + 1), k)
    values = np.empty_like(steps)
    np.put_along_axis(values, order, steps[:, ::-1].cumsum(axis=1)[:, ::-1], axis=1)
    return values


def shapley_values(candidates: Sequence[Item], judges: Sequence[Item], k: int, judge: Judge) -> Any:
    items, n = [*candidates, *judges], len(candidates)
    features, labels = judge.features(items), [item.y for item in items]
    return knn_shapley(features[:n], labels[:n], features[n:], labels[n:], k)


class ASERUpdate(Policy):
    """Keep the rows that help a nearest-neighbour classifier most on the rest of the memory.

    Parameters
    ----------
    k
        The neighbours of that classifier.
    per_class
        The stored rows of each class that judge, and the number that are at risk.

    References
    ----------
    Shim et al. (2021), Online Class-Incremental Continual Learning with Adversarial Shapley Value.
    """

    _needs_classes = True
    _needs_network = True
    _BATCH = 10  # a larger offer is judged in parts, or it would swamp the candidates

    def __init__(self, k: int = 3, per_class: int = 9) -> None:
        self.k = check_count("k", k)
        self.per_class = check_count("per_class", per_class)

    def _offer(self, kept: list[Item], capacity: int, new: Sequence[Item], judge: Judge) -> None:
        free = capacity - len(kept)
        kept.extend(new[:free])
        for start in range(free, len(new), self._BATCH):
            self._exchange(kept, new[start : start + self._BATCH], judge)

    def _exchange(self, kept: list[Item], new: Sequence[Item], judge: Judge) -> None:
        classes, random = grouped(kept), judge.random
        n_classes = len(classes | grouped(new))
        # At most half of a class judges, so that the other half can be replaced.
        judges = [
            item
            for rows in classes.values()
            for item in sample(rows, min(self.per_class, len(rows) // 2), random)
        ]
        busy = set(judges)
        at_risk = sample([i for i in kept if i not in busy], self.per_class * n_classes, random)
        # Without judges of its own, a new class would never score above zero.
        sizes, rare = collections.Counter(item.y for item in kept), random.random() / n_classes
        judges += [item for item in new if sizes[item.y] < rare * len(kept)]
        candidates = [*at_risk, *new]
        scores = shapley_values(candidates, judges or new, self.k, judge).sum(axis=0)
        staying = {candidates[i] for i in np.argsort(-scores, kind="stable")[: len(at_risk)]}
        leaving = [item for item in at_risk if item not in staying]
        swaps = dict(zip(leaving, (item for item in new if item in staying), strict=True))
        kept[:] = [swaps.get(item, item) for item in kept]
