"""The keys of the last stage: the ids' effects and histories, and the forest of a long stream."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from driftcl._native.models import (
    AGE_BUCKETS,
    GROUPS_PER_COLUMN,
    ID_CORRECTION_NAMES,
    ID_RECORD_FIELDS,
    KEY_GROUP_FIELDS,
    MAX_HISTORY_COLUMNS,
)
from driftcl.state._fields import (
    Array,
    Check,
    Count,
    Delayed,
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
        Array("ranges", ("id columns", 3), "columns.ranges"),
        Size("key groups", lambda ids: GROUPS_PER_COLUMN * ids.columns.size),
        Names("group_fields", "group fields", KEY_GROUP_FIELDS),
        Array("groups", ("key groups", "group fields"), "effects.groups"),
        Check(lambda ids: ids.effects.groups.array[:, 0].min() > 0, "a prior is not above zero"),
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
    return Group("ids", "ids", entries)
