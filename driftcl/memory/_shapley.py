"""Shapley values of a nearest-neighbour classifier, and ASER's update of the memory."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from driftcl.core._checks import check_count
from driftcl.memory._policy import Item, Policy, Scorer, grouped, sample


def knn_shapley(features: Any, labels: Any, test_features: Any, test_labels: Any, k: int) -> Any:
    """A row for each test point, with each candidate's value for it (Jia et al. 2019)."""
    features, test_features = np.asarray(features, float), np.asarray(test_features, float)
    distances = (features**2).sum(axis=1) - 2 * test_features @ features.T  # less a constant
    order = distances.argsort(axis=1, kind="stable")
    agrees = 1.0 * (np.asarray(labels)[order] == np.asarray(test_labels)[:, None])
    # s_i = s_{i+1} + (a_i − a_{i+1}) / max(i, k), from a_{N+1} = s_{N+1} = 0.
    steps = -np.diff(agrees, append=0.0) / np.maximum(np.arange(1, len(features) + 1), k)
    values = np.empty_like(steps)
    np.put_along_axis(values, order, steps[:, ::-1].cumsum(axis=1)[:, ::-1], axis=1)
    return values


def shapley_values(
    candidates: Sequence[Item], evaluated: Sequence[Item], k: int, model: Scorer
) -> Any:
    items, n = [*candidates, *evaluated], len(candidates)
    features, labels = model.features(items), [item.y for item in items]
    return knn_shapley(features[:n], labels[:n], features[n:], labels[n:], k)


class ASERUpdate(Policy):
    """Keep the rows that help a nearest-neighbour classifier most on the rest of the memory.

    Parameters
    ----------
    k
        The neighbours of that classifier.
    per_class
        The stored rows of each class to evaluate on, and the number that may be replaced.

    References
    ----------
    Shim et al. (2021), Online Class-Incremental Continual Learning with Adversarial Shapley Value.
    """

    _needs_classes = True
    _needs_network = True
    _BATCH = 10  # a larger offer is scored in parts, or it would outnumber the candidates

    def __init__(self, k: int = 3, per_class: int = 9) -> None:
        self.k = check_count("k", k)
        self.per_class = check_count("per_class", per_class)

    def _offer(self, kept: list[Item], capacity: int, new: Sequence[Item], model: Scorer) -> None:
        free = capacity - len(kept)
        kept.extend(new[:free])
        for start in range(free, len(new), self._BATCH):
            self._exchange(kept, new[start : start + self._BATCH], model)

    def _exchange(self, kept: list[Item], new: Sequence[Item], model: Scorer) -> None:
        classes, random = grouped(kept), model.random
        n_classes = len(classes | grouped(new))
        # At most half of a class is evaluated on, so that the other half can be replaced.
        evaluated = [
            item
            for rows in classes.values()
            for item in sample(rows, min(self.per_class, len(rows) // 2), random)
        ]
        excluded = set(evaluated)
        replaceable = sample(
            [i for i in kept if i not in excluded], self.per_class * n_classes, random
        )
        # Without evaluation rows of its own, a new class would never score above zero.
        sizes, rare = collections.Counter(item.y for item in kept), random.random() / n_classes
        evaluated += [item for item in new if sizes[item.y] < rare * len(kept)]
        candidates = [*replaceable, *new]
        scores = shapley_values(candidates, evaluated or new, self.k, model).sum(axis=0)
        staying = {candidates[i] for i in np.argsort(-scores, kind="stable")[: len(replaceable)]}
        leaving = [item for item in replaceable if item not in staying]
        swaps = dict(zip(leaving, (item for item in new if item in staying), strict=True))
        kept[:] = [swaps.get(item, item) for item in kept]
