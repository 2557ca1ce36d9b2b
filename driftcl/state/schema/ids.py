"""The keys of the last stage: the ids' effects and histories, and the forest of a long stream."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from driftcl._native.models import (
    AGE_BUCKETS,
    FIRST_GROUP,
    GROUPS_PER_COLUMN,
    ID_CORRECTION_NAMES,
    ID_RECORD_FIELDS,
    KEY_GROUP_FIELDS,
    MAX_HISTORY_COLUMNS,
)
from driftcl._native.rows import Table
from driftcl.state._fields import (
    Access,
    Array,
    Count,
    Delayed,
    Each,
    Entry,
    Group,
    Names,
    Number,
    Part,
    Rebuild,
    Size,
    random_state,
)
from driftcl.state.schema.linear import NOISE, stacker


@dataclasses.dataclass
class _SavedGroup:
    fields: Table
    number: int = 0


def _used_groups(ids: Any) -> Iterator[_SavedGroup]:
    groups = ids.effects.groups.array
    for number in np.flatnonzero((groups != FIRST_GROUP).any(axis=1)).tolist():
        saved = _SavedGroup(Table(1, len(FIRST_GROUP)), number)
        saved.fields.flat[:] = groups[number]
        yield saved


def _put_groups(ids: Any, all_saved: list[_SavedGroup]) -> None:
    for saved in all_saved:
        if saved.number >= GROUPS_PER_COLUMN * ids.columns.size or not saved.fields.flat[0] > 0:
            raise ValueError("it has a group that does not exist, or whose prior is not above zero")
        ids.effects.groups.array[saved.number] = saved.fields.flat


def _first_features(ids: Any) -> Any:
    return ids.columns.features.flat[: ids.columns.size]


def _reindex(ids: Any, features: Any) -> None:
    """After an eviction, the columns are no longer in the order of their features."""
    if not np.array_equal(features, _first_features(ids)):
        ids.columns.reindex(features[1:].tolist())


def _table(key: str, attribute: str, width: str) -> Group:
    entries = [
        Size("most records", lambda table: table.max_size + 1),
        Count("size", least=1, most="most records", size="records"),
        Array("entries", ("records", 2), least=0, most=2.0**62),
        Delayed("records", ("records", width)),
        random_state("random", "random"),
        Rebuild(lambda table: table.rehash()),
    ]
    return Group(key, attribute, entries)


def id_model(forest: Sequence[Entry] = ()) -> Group:
    """A boosted model gives the entries of its `forest`."""
    entries = [
        Number("rows", least=0),
        Number("evidence", least=-100, most=100),
        Array("ages", (AGE_BUCKETS + 2,), least=0),
        Size("id columns", "columns.size"),
        Array("features", ("id columns",), Access(_first_features, _reindex), below="features"),
        Array("ranges", ("id columns", 3), "columns.ranges"),
        Size("key groups", lambda ids: GROUPS_PER_COLUMN * ids.columns.size),
        Names("group_fields", "group fields", KEY_GROUP_FIELDS),
        Each(
            "groups",
            Access(_used_groups, _put_groups),
            lambda ids: _SavedGroup(Table(1, len(FIRST_GROUP))),
            [Count("number"), Array("fields", (1, "group fields"))],
            most="key groups",
        ),
        Size("effect sums", "effects.ids.records.width"),
        _table("effects", "effects.ids", "effect sums"),
        _table("pairs", "effects.pairs", "effect sums"),
        _table("tasks", "effects.tasks", "effect sums"),
        Names("corrections", "id corrections", ID_CORRECTION_NAMES),
        stacker("stacker", "id corrections"),
        Group("noise", "noise", NOISE),
        Number("history/rows", "history.rows", least=0),
        Count("history/room", "history.room", most=MAX_HISTORY_COLUMNS, size="history room"),
        Count("history/n_columns", "history.size", most="history room", size="histories"),
        Array("history/columns", ("histories",), "history.columns", below="id columns"),
        Names("history/fields", "id fields", ID_RECORD_FIELDS),
        _table("history", "history.table", "id fields"),
    ]
    if forest:
        entries.append(Part("forest", "forest", operator.methodcaller("new_forest"), forest))
        errors = [Size("error weights", "stacker.size"), stacker("stacker", "error weights")]
        entries.append(Group("autoregression", "autoregression", errors))
    return Group("ids", "ids", entries)
