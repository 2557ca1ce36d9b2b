"""The keys that every learner has: its features, its labels and the warnings that it has given."""

from __future__ import annotations

from typing import Any

from driftcl.state._fields import Access, Entry, Group, Size, Value


def _add_numbers(reader: Any, names: list[Any]) -> None:
    for name in names:
        reader.add_number(name)


# For a `Reader`. Models that take raw rows have their own.
NUMERIC_FEATURES: list[Entry] = [
    Group(
        "features",
        "reader",
        [
            Value("names", Access(lambda reader: reader.names[1:], _add_numbers), list),
            Size("features", "n_features"),
        ],
    )
]

LABELS_AND_WARNINGS: list[Entry] = [
    Group(
        "labels",
        "labels",
        [
            Value("names", Access(lambda old: list(old.index), lambda new, v: new.load(v)), list),
            Size("classes", lambda labels: len(labels.names)),
        ],
    ),
    Value(
        "warnings",
        Access(lambda old: list(old.notices.given), lambda new, v: new.notices.given.extend(v)),
        list,
    ),
]
