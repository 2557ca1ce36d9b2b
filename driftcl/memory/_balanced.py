"""Reservoirs that give each class, or each task, an equal share."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

from driftcl.memory._policy import Item, Policy, Scorer


class Balanced(Policy):
    def __init__(self) -> None:
        self._offered: dict[Any, int] = {}
        self._full: dict[Any, None] = {}  # the groups that have ever been among the largest

    def _group(self, item: Item) -> Any:
        raise NotImplementedError

    def _offer(self, kept: list[Item], capacity: int, new: Sequence[Item], model: Scorer) -> None:
        for item in new:
            group = self._group(item)
            self._offered[group] = self._offered.get(group, 0) + 1
            if len(kept) < capacity:
                kept.append(item)
                continue
            sizes, largest = self._sizes(kept)
            self._full.update(largest)
            if group not in self._full or not sizes[group]:
                kept[self._place_among(largest, kept, model)] = item
            elif model.random.random() < sizes[group] / self._offered[group]:
                kept[self._place_among({group: None}, kept, model)] = item
            if len(self._offered) > 2 * capacity:  # forget groups that have lost all their rows
                self._offered = {g: n for g, n in self._offered.items() if sizes[g] or g == group}
                self._full = {g: None for g in self._full if sizes[g]}

    def _evict(self, kept: list[Item], model: Scorer) -> None:
        del kept[self._place_among(self._sizes(kept)[1], kept, model)]

    def _sizes(self, kept: list[Item]) -> tuple[collections.Counter[Any], dict[Any, None]]:
        sizes = collections.Counter(map(self._group, kept))
        most = max(sizes.values())
        return sizes, {group: None for group, size in sizes.items() if size == most}

    def _place_among(self, groups: dict[Any, None], kept: list[Item], model: Scorer) -> int:
        places = [i for i, item in enumerate(kept) if self._group(item) in groups]
        return places[int(model.random.integers(len(places)))]


class ClassBalanced(Balanced):
    """A rare class takes rows from the largest, and each is a reservoir once it has its share.

    References
    ----------
    Chrysakis and Moens (2020), Online Continual Learning from Imbalanced Data.
    """

    _needs_classes = True

    def _group(self, item: Item) -> Any:
        return item.y


class TaskBalanced(Balanced):
    """`ClassBalanced` by task id. Without ids there is one group, so it is a plain reservoir."""

    def _group(self, item: Item) -> Any:
        return item.task
