"""Stored rows, the interface of a long-term policy, and the reservoir."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from driftcl.core._state import Part


@dataclasses.dataclass(slots=True, eq=False)
class Item:
    """A stored row. For a classifier, `y` is the number of its label.

    Its arrays are replaced and never changed, so a saved state may share them.
    """

    x: Any
    y: Any
    weight: float
    task: Hashable
    number: int  # the rows that came before it
    outputs: Any = None  # for DER++
    score: float = 0.0  # for GSS


class Scorer(Protocol):
    """What a policy may ask of the learner."""

    random: np.random.Generator

    def features(self, items: Sequence[Item]) -> Any: ...

    def loss_gradient(self, items: Sequence[Item]) -> list[Any]: ...


class Policy(Part):
    """Decides which rows stay. A learner works on a clone, which holds the policy's counts."""

    _needs_classes = False
    _needs_network = False

    def _offer(self, kept: list[Item], capacity: int, new: Sequence[Item], model: Scorer) -> None:
        """Offer each new row once, changing `kept` in place."""
        raise NotImplementedError

    def _evict(self, kept: list[Item], model: Scorer) -> None:
        """Drop one row, because the short-term store needs its place."""
        del kept[int(model.random.integers(len(kept)))]


class Reservoir(Policy):
    """Every row so far is equally likely to be kept (Vitter 1985)."""

    def __init__(self) -> None:
        self._offered = 0

    def _offer(self, kept: list[Item], capacity: int, new: Sequence[Item], model: Scorer) -> None:
        for item, draw in zip(new, model.random.random(len(new)).tolist(), strict=True):
            self._offered += 1
            if len(kept) < capacity:
                kept.append(item)
            elif (place := int(draw * self._offered)) < capacity:
                kept[place] = item


def sample(items: Sequence[Item], size: int, random: np.random.Generator) -> list[Item]:
    """Up to `size` of the items, without replacement."""
    if size * size <= len(items):
        # Repeats are rare enough here that drawing again is the quicker way.
        while True:
            places = [int(draw * len(items)) for draw in random.random(size).tolist()]
            if len(set(places)) == size:
                return [items[i] for i in places]
    chosen = random.choice(len(items), min(size, len(items)), replace=False)
    return [items[i] for i in chosen.tolist()]


def label_of(item: Item) -> Any:
    return item.y


def grouped(items: Iterable[Item], key: Callable[[Item], Any] = label_of) -> dict[Any, list[Item]]:
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
