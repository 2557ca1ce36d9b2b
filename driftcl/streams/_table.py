"""The columns of a table, settled from its records. `from_file` and `serving` share this."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from driftcl.core._batch import _STORED_INDEX
from driftcl.core._checks import shown
from driftcl.core._identity import folded
from driftcl.core._notices import DriftclWarning
from driftcl.streams._column import Column
from driftcl.streams._lines import InputError
from driftcl.streams._options import FileOptions
from driftcl.streams._records import MAX_COLUMNS, Records


class TableColumns:
    """`observe` rows, and then `settle`. The `features` and the `names` go by folded name.

    `known_kind` gives a column's kind where that is fixed already, and else "". If the reader
    `skips_bad_rows`, a cell that does not fit its column is an error only when it is read.
    """

    def __init__(
        self,
        options: FileOptions,
        known_kind: Callable[[str], str] = lambda name: "",
        skips_bad_rows: bool = False,
    ) -> None:
        self.options, self._known_kind, self._skips_bad_rows = options, known_kind, skips_bad_rows
        self.target = Column(options.target, options, False)
        self.target.skips_bad_rows = skips_bad_rows
        self.features: dict[str, Column] = {}
        self.names: dict[str, str] = {}  # each column's first spelling
        self.notes: list[DriftclWarning] = []
        self._keys: dict[str, str | None] = {}  # each spelling's folded name, or None if dropped

    def by_key(self, line: int, cells: dict[str, Any]) -> dict[str, Any]:
        """A record's cells by folded name, without those that are dropped."""
        result = {}
        for name, cell in cells.items():
            if name not in self._keys:
                if len(self._keys) == MAX_COLUMNS:
                    raise InputError(f"the columns pass the limit of {MAX_COLUMNS:,}", line)
                is_dropped = self.options.drops(name) or _STORED_INDEX.match(name)
                self._keys[name] = None if is_dropped else folded(name)
                self.names.setdefault(folded(name), name.strip())
            if (key := self._keys[name]) in result:
                raise InputError(f"this name appears twice; use --drop {shown(name)}", line, name)
            if key is not None:
                result[key] = cell
        return result

    def observe(self, line: int, key: str, cell: Any, records: Records) -> str:
        """Show a feature a cell, and return its sort."""
        if key not in self.features:
            name = self.names[key]
            kind = self._known_kind(name) or records.kinds.get(key, "")
            self.features[key] = Column(name, self.options, records.is_typed, kind)
            self.features[key].skips_bad_rows = self._skips_bad_rows
        return self.features[key].observe(line, cell)

    def settle(self, delimiter: str | None) -> None:
        parents = {key.rpartition(".")[0] for key in self.names}  # null where an object may be
        self.features = {k: c for k, c in self.features.items() if c.values or k not in parents}
        columns = [self.target, *self.features.values()]
        tolerated = contextlib.suppress(*[InputError] * self._skips_bad_rows)
        for column in columns:
            with tolerated:
                column.settle(self.notes, column is self.target)
        numeric = [column for column in columns if column.kind == "number"]
        marks = {mark for mark in ".," for column in numeric if column.counts[mark]}
        for column in numeric:
            with tolerated:
                column.settle_decimal(marks, delimiter)
