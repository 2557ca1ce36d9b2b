"""The keys of the tasks. Each key has the values of all of them."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from typing import Any

from driftcl._native.models import LOCAL_SCORE_FIELDS, VISIT_FIELDS, LabelHistory
from driftcl._native.monitor import new_history
from driftcl.state._fields import (
    Access,
    Array,
    Check,
    Count,
    Delayed,
    Each,
    Entry,
    Group,
    Names,
    Number,
    Optional,
    Rebuild,
    Size,
    Value,
    numbers,
)
from driftcl.state.schema.horizon import LABEL_HISTORY
from driftcl.state.schema.inputs import OUTLIER_FILTER
from driftcl.state.schema.linear import tracker_state
from driftcl.state.schema.monitor import TASK_DETECTOR, error_history


@dataclasses.dataclass
class _Item:
    engine: Any
    task: Any
    id: Hashable = None


def _items(engine: Any) -> list[_Item]:
    return [_Item(engine, task, id) for id, task in engine.linear.tasks.table.entries.items()]


def _register(engine: Any, items: list[_Item]) -> None:
    registry = engine.linear.tasks
    for item in items:
        registry.table.load(item.id, item.task)
    registry.resize()


def _has_distinct_features(item: _Item) -> bool:
    intercept, unseen, *others = item.task.features.indices.flat[: item.task.features.size].tolist()
    return intercept == unseen == 0 and len({0, *others}) == 1 + len(others)


def _make_room(item: _Item) -> None:
    item.task.features.rehash()
    item.task.resize(item.engine.linear.pooling.bank)


_TASK: list[Entry] = [
    *numbers("number outlier_rows id_products id_squares"),
    Count(
        "n_moments",
        Access(lambda task: task.moments.size, lambda task, n: task.moments.resize(n)),
        least=1,
        most="dense",
        size="task moments",
    ),
    Array("moments", ("moments", "task moments"), "moments.table"),
    Delayed("anchors", ("task rows", "outputs", 2)),
    Delayed("visits", (1, "visit fields")),
    Group("pooled", "pooled", tracker_state("task trackers", "task rows")),
    Group("boosted", "boosted", tracker_state("task trackers", "task rows")),
    Group("local", "local", tracker_state("local trackers", "task rows")),
    Group(
        "local",
        lambda task: task.local and task,
        [Delayed("scores", (1, "local scores"), "local_scores")],
    ),
    Group("outlier_filter", "outlier_filter", OUTLIER_FILTER),
]

TASKS: list[Entry] = [
    Number("tasks/last_number", "linear.tasks.last_number"),
    Names("tasks/visit_fields", "visit fields", VISIT_FIELDS),
    Names("tasks/local_score_fields", "local scores", LOCAL_SCORE_FIELDS),
    Size("most task rows", lambda engine: engine.reader.n_features + 1),
    Each(
        "tasks",
        Access(_items, _register),
        lambda engine: _Item(engine, engine.linear.tasks.new_task()),
        [
            Value("id"),
            Count("n_rows", "task.features.size", 2, "most task rows", "task rows"),
            Array("features", ("task rows",), "task.features.indices", below="features"),
            Check(_has_distinct_features, "a task names a feature twice"),
            Rebuild(_make_room),
            Group("", "task", _TASK),
            Optional(
                "history",
                "task.history",
                lambda item: LabelHistory(item.engine.linear.loss.n_outputs),
                LABEL_HISTORY,
            ),
            Optional(
                "monitor",
                "task.monitor",
                lambda item: item.engine.monitor.new_task(),
                [
                    Group("", lambda own: own.history and own, error_history("history")),
                    Optional("ahead", "ahead", lambda own: new_history(), error_history("")),
                    Group("detector", "detector", TASK_DETECTOR),
                ],
            ),
        ],
    ),
]
