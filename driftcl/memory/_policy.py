"""Stored rows, the interface of a long-term policy, and the reservoir."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from driftcl.core._checks import check_count
from driftcl.core._state import Part


@dataclasses.dataclass(slots=True, eq=False)
class Item:
    """A stored row. For a classifier, `y` is the number of its label."""

    x: Any
    y: Any
    weight: float
    task: Hashable
    number: int  # the rows that came before it
    outputs: Any = None  # for DER++
    score: float = 0.0  # for GSS

    def get_state(self) -> list[Any]:
        # Arrays in an item are replaced and never changed, so a snapshot may share them.
        return [getattr(self, field.name) for field in dataclasses.fields(self)]


class Judge(Protocol):
    """What a policy may ask of the learner."""

    random: np.random.Generator

    def features(self, items: Sequence[Item]) -> Any: ...

    def loss_gradient(self, items: Sequence[Item]) -> list[Any]: ...


class Policy(Part):
    """Decides which rows stay. A learner works on a clone, which holds the policy's counts."""

    _needs_classes = False
    _needs_network = False

    def _offer(self, kept: list[Item], capacity: int, new: Sequence[Item], judge: Judge) -> None:
        """Offer each new row once, changing `kept` in place."""
        raise NotImplementedError

    def _evict(self, kept: list[Item], judge: Judge) -> None:
        """Drop one row, because the short-term store needs its place."""
        del kept[int(judge.random.integers(len(kept)))]

    def _get_state(self) -> Any:
        return None

    def _set_state(self, state: Any) -> None:
        pass


class Reservoir(Policy):
    """Every row so far is equally likely to be kept (Vitter 1985)."""

    def __init__(self) -> None:
        self._offered = 0

    def _offer(self, kept: list[Item], capacity: int, new: Sequence[Item], judge: Judge) -> None:
        for item, draw in zip(new, judge.random.random(len(new)).tolist(), strict=True):
            self._offered += 1
            if len(kept) < capacity:
                kept.append(item)
            elif (place := int(draw * self._offered)) < capacity:
                kept[place] = item

    def _get_state(self) -> Any:
        return self._offered

    def _set_state(self, state: Any) -> None:
        self._offered = check_count("the count of offered rows", state, least=0)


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
