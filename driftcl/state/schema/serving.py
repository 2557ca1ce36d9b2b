"""The keys that `driftcl run` and keyed learners save beside the model, in a checkpoint's `extra`.

Each section, such as `join/`, is loaded on its own, and a checkpoint may lack any of them.
"""

from __future__ import annotations

import collections
import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from driftcl.core._checks import checked_array, shown
from driftcl.state import _fields
from driftcl.state._fields import (
    Access,
    Array,
    Check,
    Count,
    Each,
    Entry,
    Flag,
    Group,
    Length,
    Number,
    Rebuild,
    Size,
    State,
    Value,
)
from driftcl.state.migrations.serving import migrate
from driftcl.state.schema._waiting_table import UnlabelledTable, WaitingTable

VERSION = 3


def dump(section: Group, owner: Any) -> State:
    """An `extra` that holds one section. Several are merged with `|`."""
    state = _fields.dump([section], owner)
    return {"version": VERSION} | {
        key: copy.copy(value) if type(value) in (list, dict) else value
        for key, value in state.items()
    }


def current(extra: Any) -> State:
    """An `extra` of any format, in this one."""
    with _reading():
        state = migrate(extra)
        if state["version"] != VERSION:
            raise ValueError(
                f"the state beside the model has version {shown(state['version'])}, and this "
                f"driftcl reads versions up to {VERSION}; upgrade driftcl"
            )
        for key in state:
            if key != "version" and key.partition("/")[0] not in _SECTIONS:
                raise ValueError(f"the saved state has the unknown key {shown(key)}")
    return state


def load(section: Group, owner: Any, state: State) -> bool:
    """Fill a new `owner` from a `current` state, and say whether that has the section."""
    if own := {key: value for key, value in state.items() if key.startswith(f"{section.key}/")}:
        with _reading():
            _fields.load([section], owner, own)
    return bool(own)


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    """The file is whole, so what is wrong is its content, in any of many ways."""
    try:
        yield
    except (TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"the state beside the model is not valid: {error!r}") from error


def _are(values: Iterable[Any], kind: Any) -> bool:
    return all(isinstance(value, kind) for value in values)


def _converted(key: str, kind: Any, to_saved: Any, from_saved: Any) -> Value:
    """An attribute that is saved in another form. None stays None."""

    def get(owner: Any) -> Any:
        return None if (value := getattr(owner, key)) is None else to_saved(value)

    def put(owner: Any, saved: Any) -> None:
        setattr(owner, key, None if saved is None else from_saved(saved))

    return Value(key, Access(get, put), kind)


def _column_names(key: str, kind: Any = list) -> Value:
    return _converted(key, kind, list, dict.fromkeys)


def _running_mean(key: str) -> Group:
    return Group(key, key, _fields.numbers("count total recent_count recent_total"))


# For a `WaitingTable`. The limit and the size are only for `driftcl inspect`.
_WAITING: list[Entry] = [
    Count("waiting/limit", most=2**1024),
    Count("waiting/size"),
    Value("waiting/ids", kind=list),
    Size("rows", lambda table: len(table.ids)),
    Value("waiting/layouts", kind=list),
    Size("layouts", lambda table: len(table.layouts)),
    Array("waiting/layout_indices", ("rows",), below="layouts"),
    Array("waiting/row_numbers", ("rows",), dtype=np.int64, least=0),
    Array("waiting/packed_sizes", ("rows",), dtype=np.int64, least=0),
    Value("waiting/packed", kind=bytes),
    Check(
        lambda table: table.packed_sizes.sum() == len(table.packed),
        "the waiting rows do not match their sizes",
    ),
    Array("waiting/forecast_sizes", ("rows",), dtype=np.int64, least=0),
    Size("forecast values", lambda table: int(table.forecast_sizes.sum())),
    Array("waiting/forecasts", ("forecast values",), may_be_missing=True),
    Value("finished/ids", "finished_ids", list),
    Size("finished", lambda table: len(table.finished_ids)),
    Array("finished/codes", ("finished",), "finished_codes", np.int64),
    Rebuild(lambda table: table.restore()),
]


_UNLABELLED: list[Entry] = [
    Length("row_numbers", "rows", lambda table: len(table.row_numbers)),
    Array("row_numbers", ("rows",), dtype=np.int64, least=0),
    Check(lambda table: (np.diff(table.row_numbers) > 0).all(), "the rows are out of order"),
    Array("hashes", ("rows",), dtype=np.int64),
    Array("forecast_sizes", ("rows",), dtype=np.int64, least=0),
    Size("forecast values", lambda table: int(table.forecast_sizes.sum())),
    Array("forecasts", ("forecast values",), may_be_missing=True),
    Rebuild(lambda table: table.restore()),
]

_DELAY: list[Entry] = [
    Value("estimate", "delay", int | None),
    *_fields.numbers("n_labels sum_of_logs start"),
]

_LABEL_DETECTOR: list[Entry] = [
    Count("max_content", most=2),
    Flag("has_row"),
    Count("n_sampled"),
    Count("n_whole"),
    _column_names("label_columns"),
    _column_names("row_columns", list | None),
    _column_names("common_columns"),
    Value("latest_columns", kind=list),
]

_JOIN_COUNTS: list[Entry] = [
    Value("counts", Access(lambda old: old.counts, lambda new, v: new.counts.update(v)), dict),
    Check(lambda join: _are(join.counts.values(), int), "a count is no whole number"),
    Value("held_labels", kind=dict),
    _converted("early_labels", dict, dict, collections.OrderedDict),
    Count("n_predicted"),
    Count("n_to_confirm"),
    Flag("has_unlabelled_row"),
    Group("label_detector", "detector", _LABEL_DETECTOR),
    Group("delay", "estimator", _DELAY),
    Rebuild(lambda join: join.announce_delay()),
]


def _tables(join: Any) -> tuple[WaitingTable, UnlabelledTable]:
    return WaitingTable(join.waiting), UnlabelledTable(join.unlabelled)


_JOIN_TABLES: list[Entry] = [
    Group("", lambda tables: tables[0].in_columns(), _WAITING),
    Group("unlabelled", lambda tables: tables[1].in_columns(), _UNLABELLED),
]

# For a `Join`.
JOIN = Group("join", "", [Group("", _tables, _JOIN_TABLES), *_JOIN_COUNTS])


def copy_join(join: Any) -> Callable[[], State]:
    """Copy it quickly, and return what does the rest of `dump`."""
    counts, tables = dump(Group("join", "", _JOIN_COUNTS), join), _tables(join)
    return lambda: counts | dump(Group("join", "", _JOIN_TABLES), tables)


# For a `Scorecard`.
SCORECARD = Group(
    "scorecard",
    "",
    [
        *map(_running_mean, ["loss", "naive_loss", "coverage"]),
        Value("last_labels", kind=dict),
        Value("class_counts", kind=list),
        Value("history/points", kind=list),
        Number("history/step", least=1),
        Check(lambda card: _are(card.last_labels.values(), float), "a last label is no float"),
        Check(lambda card: _are(card.class_counts, int), "a class count is no whole number"),
        Check(lambda card: {*map(len, card.points)} <= {4}, "a point of the history is cut"),
    ],
)

_FILE: list[Entry] = [
    Value("path", kind=str),
    Count("rows"),
    Count("checksum"),
    Count("first"),
    Count("unrepaired_rows"),
    Value("tail", "tail_values", list | None),
    Value("undo", kind=bytes | None),
    Value("written", kind=list),
    _converted(
        "skipped",
        np.ndarray,
        lambda skipped: np.array(list(skipped.items()), np.int64).reshape(-1, 2),
        lambda saved: {n: bool(bad) for n, bad in checked_array(saved, (None, 2), "i8").tolist()},
    ),
]

# For a `Progress`.
RUN = Group(
    "run",
    "",
    [
        Count("rows"),
        Count("bad_rows"),
        Value("columns", kind=list),
        Check(lambda progress: len(progress.columns) == 2, "it lacks the target or the task"),
        Value("flags", kind=dict),
        _converted("advised", list, sorted, set),
        Flag("is_first_run"),
        Value("kinds", kind=dict),
        Check(
            lambda progress: {*map(len, progress.kinds.values())} <= {2, 4}, "a kind is cut short"
        ),
        Each("files", "saved_offsets", lambda progress: progress.new_offset(), _FILE),
    ],
)

# For a `ServedModel`.
SERVED = Group(
    "served",
    "",
    [
        Value("settings", "saved_settings", dict),
        Value("alarm_times", kind=dict),
        Check(lambda served: _are(served.alarm_times.values(), float), "an alarm has no time"),
        Count("n_alarms"),
    ],
)

# For a `JournalState`.
JOURNAL = Group(
    "journal",
    "",
    [
        Value("token", kind=str),
        *map(Count, ["position", "size", "rows", "n_snapshots"]),
        Value("snapshots", "saved_snapshots", list),
        Value("undone", "saved_undone", list),
    ],
)

# For one key of a `KeyedLearner`.
KEYED = Group("keyed", "", [Value("latest_order")])

_SECTIONS = [section.key for section in (JOIN, SCORECARD, SERVED, JOURNAL, RUN, KEYED)]
