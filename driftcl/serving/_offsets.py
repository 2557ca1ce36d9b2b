"""How far `driftcl run` has read each file, and whether a file still begins as it did."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from driftcl._native.serving import checksum

MAX_SKIPPED = 100_000

Record = tuple[int, Any]  # its line, and its raw form


class Tail(NamedTuple):
    """The records that more text could still change, such as a last line without a line break.

    It has the count and the checksum of the rows before it, and the length and the checksum of
    its first record's text.
    """

    rows: int
    checksum: int
    length: int
    text_checksum: int

    @classmethod
    def after(cls, offset: FileOffset, raw: Any) -> Tail:
        return cls(offset.rows, offset.checksum, len(_text(raw)), checksum(_text(raw)))

    def has_grown_into(self, raw: Any) -> bool:
        """A record that cannot be read, such as one with an open quote, has no text to go by."""
        start = _text(raw)[: self.length]
        return isinstance(raw, Exception) or checksum(start) == self.text_checksum


def _text(raw: Any) -> str:
    return "" if isinstance(raw, Exception) else raw if type(raw) is str else "\0".join(raw)


@dataclasses.dataclass
class FileOffset:
    """The rows of a file that a checkpoint covers.

    `first` is the checksum of the first record, by which a file is known under any name, or 0.
    In the first `unrepaired_rows`, a torn quote takes the next lines with it.

    The details are kept for the latest file only. `undo` is the whole checkpoint as it was before
    the tail, and `written` has the checksums of the tail's answers. `skipped` has the numbers of
    rows that other options might let in, each with whether it was bad or only had nothing to join.
    """

    path: str = ""
    rows: int = 0
    checksum: int = 0
    first: int = 0
    unrepaired_rows: int = 0
    tail: Tail | None = None
    undo: bytes | None = None
    written: list[int] = dataclasses.field(default_factory=list)
    skipped: dict[int, bool] = dataclasses.field(default_factory=dict)

    @property
    def tail_values(self) -> list[int] | None:
        return None if self.tail is None else list(self.tail)

    @tail_values.setter
    def tail_values(self, values: list[int] | None) -> None:
        self.tail = None if values is None else Tail(*values)

    def without_details(self) -> FileOffset:
        return dataclasses.replace(self, undo=None, written=[], skipped={})

    def close_tail(self) -> None:
        self.tail, self.undo, self.written = None, None, []

    def skip(self, number: int) -> None:
        if len(self.skipped) < MAX_SKIPPED:
            self.skipped[number] = True


class Resumption(NamedTuple):
    """What a file that fits its offset must have served again. Skipped records go by number."""

    skipped: dict[int, Record]
    tail: list[Record]


def match_records(
    records: Iterator[Record], offset: FileOffset, wants_skipped: bool
) -> Resumption | None:
    """Pass over the rows that are covered. None if they are not the same."""
    final = offset.tail or offset
    wanted, skipped = offset.skipped if wants_skipped else {}, {}
    count = found = 0
    for count, record in enumerate(itertools.islice(records, final.rows), 1):
        found = checksum(record[1], found)
        if count in wanted:
            skipped[count] = record
    if (count, found) != (final.rows, final.checksum):
        return None
    tail = list(itertools.islice(records, offset.rows - final.rows))
    for _, raw in tail:
        found = checksum(raw, found)
    if (count + len(tail), found) == (offset.rows, offset.checksum):
        # Rows that are learnt after the tail would be lost if it were undone later.
        return Resumption(skipped, tail if wanted and offset.undo else [])
    is_grown = offset.tail and tail and offset.tail.has_grown_into(tail[0][1])
    return Resumption(skipped, tail) if is_grown else None
