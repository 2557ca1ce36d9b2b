"""The keys of the replay and rehearsal learners."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from driftcl.core._checks import check_count, checked_array
from driftcl.memory._balanced import Balanced
from driftcl.memory._herding import Herding
from driftcl.memory._policy import Item, Reservoir
from driftcl.state._fields import (
    Access,
    Check,
    Copied,
    Count,
    Each,
    Entry,
    Group,
    Size,
    Value,
    numbers,
)
from driftcl.state.schema.engine import LABELS_AND_WARNINGS, NUMERIC_FEATURES


def _policy_if(kind: type) -> Callable[[Any], Any]:
    return lambda stores: stores.policy if isinstance(stores.policy, kind) else None


def _new_item(stores: Any) -> Item:
    return Item(None, 0, 1.0, None, 0)


def _labels_are_known(engine: Any) -> bool:
    if engine.labels is None:
        return True
    known = range(len(engine.labels.names))
    return all(item.y in known for item in engine.stores.short + engine.stores.long)


_ITEM: list[Entry] = [
    Value("x"),
    Value("y", kind=int | float),
    Value("task"),
    Count("number"),
    Value("outputs"),
    *numbers("weight"),
    *numbers("score", may_be_missing=True),  # if the network has diverged
]

_MEMORY: list[Entry] = [
    Each("short", "short", _new_item, _ITEM),
    Each("long", "long", _new_item, _ITEM),
    Size("long rows", lambda stores: len(stores.long)),
    Size("free rows", lambda stores: min(stores.long_capacity, stores.budget - len(stores.short))),
    Count("long_capacity", least="long rows", most="free rows"),
    Group("reservoir", _policy_if(Reservoir), [Count("offered", "_offered")]),
    Group(
        "balanced",
        _policy_if(Balanced),
        [Copied("offered", "_offered", dict), Copied("full", "_full", dict)],
    ),
    Group("herding", _policy_if(Herding), [Copied("offered", "_offered", dict)]),
]

_BUFFERED: list[Entry] = [
    *LABELS_AND_WARNINGS,
    Count("rows"),
    Value("random", "random.bit_generator.state", dict),
    Group("memory", "stores", _MEMORY),
    Check(_labels_are_known, "a stored row has an unknown label"),
]


def _put_weights(layers: Any, saved: list[Any]) -> None:
    """Only the numbers of inputs and outputs may differ from a new network's."""
    sizes = [None, *map(len, layers.biases[:-1]), None]
    shapes = zip(saved, sizes[:-1], sizes[1:], strict=True)
    layers.weights = [checked_array(old, (m, n), layers.dtype).copy() for old, m, n in shapes]


def _put_biases(layers: Any, saved: list[Any]) -> None:
    pairs = zip(saved, layers.weights, strict=True)
    layers.biases = [checked_array(old, w.shape[1:], layers.dtype).copy() for old, w in pairs]


# A strategy also saves its own networks by these keys.
LAYERS: list[Entry] = [
    Value("weights", Access(lambda old: copy.deepcopy(old.weights), _put_weights), list),
    Value("biases", Access(lambda old: copy.deepcopy(old.biases), _put_biases), list),
    Group(
        "",
        lambda layers: layers if hasattr(layers, "encoder") else None,
        [
            Count("passes"),
            Value("encoder", "encoder_state", dict),
            Value("optimizer", "optimizer_state", list),
        ],
    ),
]


def _task_classes(trainer: Any) -> dict[Any, list[int]]:
    return {task: sorted(classes) for task, classes in trainer.classes_of.entries.items()}


def _put_task_classes(trainer: Any, saved: dict[Any, list[int]]) -> None:
    last = len(trainer.labels.names) - 1 if trainer.labels else 0
    for task, classes in saved.items():
        trainer.classes_of.load(task, {check_count("a class", c, 0, last) for c in classes})


REPLAY: list[Entry] = [
    *NUMERIC_FEATURES,
    Group(
        "input",
        lambda trainer: trainer.reader if hasattr(trainer.reader, "kind") else None,
        [Value("kind", kind=str | None)],
    ),
    *_BUFFERED,
    Group("network", "network", LAYERS),
    # Users write strategies too, so this is whatever the public `Strategy.get_state` returns.
    Value(
        "strategy",
        Access(lambda old: old.strategy.get_state(), lambda new, v: new.strategy.set_state(new, v)),
    ),
    Value("task_classes", Access(_task_classes, _put_task_classes), dict),
]

REHEARSAL: list[Entry] = [
    Copied("features/is_number", "reader.is_number", dict),
    *_BUFFERED,
    Value(
        "model",
        Access(lambda old: copy.deepcopy(old.model), lambda new, v: setattr(new, "model", v)),
    ),
]
