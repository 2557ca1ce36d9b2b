"""Helpers that lay out nested state as the flat keys of format 3."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

State = dict[str, Any]


def under(prefix: str, state: State) -> State:
    return {f"{prefix}/{key}": value for key, value in state.items()}


def named(names: str, values: Sequence[Any]) -> State:
    """Give names, separated by spaces, to the values of a positional list."""
    return dict(zip(names.split(), values, strict=True))


def each(key: str, items: Sequence[State], lists: Sequence[str] = ()) -> State:
    """The keys of a list of items, each with the items' values in one flat array.

    Python's floats, integers and booleans give arrays of their own type. The keys in `lists` hold
    any plain data, and stay lists. Items may themselves hold the result of `each`.
    """
    if not items:
        return {}
    state: State = {"count": np.array([len(items)], np.int64)}
    for name in dict.fromkeys(name for item in items for name in item):
        if name in lists:
            state[name] = [item[name] for item in items]
        elif name.endswith("/count"):
            state[name] = np.concatenate([item.get(name, _no_items(item, name)) for item in items])
        else:
            state[name] = np.concatenate([item[name] for item in items if name in item], axis=None)
    return under(key, state)


def _no_items(item: State, count_key: str) -> Any:
    """A zero for each owner of a list that is empty, and so was left out."""
    outer = [key for key in item if key.endswith("/count") and count_key.startswith(key[:-5])]
    return np.zeros(int(item[max(outer, key=len)].sum()) if outer else 1, np.int64)


def optional(key: str, item: State | None) -> State:
    return each(key, [] if item is None else [item])


def delayed(key: str, tables: Sequence[Any], arrange: Any = np.asarray) -> State:
    """A table of format 2, which came with two copies and their stamps if labels were late.

    `arrange` gives the table and each copy their new shape.
    """
    latest, *copies = tables
    state = {key: arrange(latest)}
    if copies:
        newer, older, stamps = copies
        newer, older = arrange(newer), arrange(older)
        # Where rows have been rearranged, all of them had one stamp.
        stamps = np.resize(stamps, len(newer))
        state |= optional(f"{key}/copies", {"newer": newer, "older": older, "stamps": stamps})
    return state
