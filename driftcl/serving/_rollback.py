"""The model that would exist if a span of labels had never come."""

from __future__ import annotations

import collections
import contextlib
import datetime
import numbers
from typing import Any

import orjson

from driftcl import checkpoint
from driftcl._native.serving import decode_entry
from driftcl.core._checks import check_count, shown
from driftcl.serving._history import History, Snapshot
from driftcl.serving._served import ServedModel, Span
from driftcl.state.schema import serving as schema

Bound = int | str | datetime.date


def iso_time(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat(timespec="milliseconds")


def reach(snapshots: list[Snapshot]) -> dict[str, Any] | None:
    """The earliest label and time that can be undone."""
    return (
        {"since": snapshots[0].rows + 1, "time": iso_time(snapshots[0].time)} if snapshots else None
    )


def find_span(history: History, since: Bound, until: Bound | None) -> Span:
    first, last = _read("since", since), None if until is None else _read("until", until)
    state, oldest = history.state, history.state.snapshots[0]
    if last is not None and type(first) is type(last) and last < first:
        raise ValueError(f"until, {until}, is before since, {since}")
    # A model that had learnt nothing has no labels before its journal.
    if first <= oldest.rows if type(first) is int else (first < oldest.time - 1e-3 and oldest.rows):
        raise ValueError(
            f"{since} is too old to undo: the journal goes back to label {oldest.rows + 1:,}, "
            f"at {iso_time(oldest.time)}"
        )
    if type(first) is int and first > state.rows:
        raise ValueError(f"there is no label {first:,}: {state.rows:,} rows have been learnt")
    start = (
        _after_label(history, first) - 1
        if type(first) is int
        else history.journal.first_after(first, ">=")
    )
    stop = None
    if last is not None and type(last) is not int:
        stop = history.journal.first_after(last, ">")
    elif last is not None and last < state.rows:
        stop = _after_label(history, max(last, oldest.rows + 1))
    start, stop = (state.position if end is None else end for end in (start, stop))
    return Span(start, stop, type(first) is not int)


def with_repeats(history: History, span: Span) -> list[Span]:
    """Add later copies of its labels. They were ignored, and would now be learnt in their place."""
    spans, undone = [span], {}
    for block in history.journal.blocks(history.journal.block_of(span.start)):
        for position, entry in enumerate(orjson.loads(block.entries), block.position):
            if type(entry) is dict or position < span.start:
                continue
            row_id, _, y, _ = decode_entry(entry)
            if row_id is None or y is None:
                continue
            if position < span.stop:
                undone[str(row_id)] = y
            elif undone.get(str(row_id)) == y:
                spans.append(Span(position, position + 1, span.by_arrival))
    return spans


def without_spans(history: History, spans: list[Span]) -> tuple[ServedModel, list[Snapshot]]:
    """Also return the snapshots that still hold."""
    kept = [snapshot for snapshot in history.state.snapshots if snapshot.position <= spans[0].start]
    served = _open(history, kept[-1])
    undone = [*history.state.undone, *spans]
    collections.deque(history.replay(served, kept[-1].position, undone), 0)
    return served, kept


def _read(name: str, bound: Any) -> int | float:
    """A label's number as an int, and a time in seconds as a float."""
    if isinstance(bound, str):
        try:
            bound = int(bound) if bound.isdecimal() else datetime.datetime.fromisoformat(bound)
        except ValueError:
            problem = "must be a label's number or a time such as 2024-01-31T09:00Z"
            raise ValueError(f"{name} {problem}, not {shown(bound)}") from None
    if isinstance(bound, numbers.Number) or not isinstance(bound, datetime.date):
        return check_count(name, bound)
    if not isinstance(bound, datetime.datetime):
        bound = datetime.datetime.combine(bound, datetime.time())
    return bound.timestamp()


def _after_label(history: History, number: int) -> int:
    """The position after the entry by which so many rows had been learnt."""
    snapshot = [it for it in history.state.snapshots if it.rows < number][-1]
    served = _open(history, snapshot)
    entries: Any = history.replay(served, snapshot.position, history.state.undone)
    with contextlib.closing(entries):
        for position, _ in entries:
            if served.model.n_rows_learnt() >= number:
                return position
    raise ValueError(f"the journal ends before label {number:,}")


def _open(history: History, snapshot: Snapshot) -> ServedModel:
    model, extra = checkpoint._read(snapshot.path(history.path))
    return ServedModel(model, schema.current(extra))
