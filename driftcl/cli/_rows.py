"""Turn one record into (x, y, task) for `driftcl run`, which cannot look ahead in its input."""

from __future__ import annotations

import difflib
import warnings
from typing import Any

from river import base

from driftcl.core._checks import is_missing, shown
from driftcl.streams._cells import IDENTIFIER, MISSING, MISSING_NUMBER, number
from driftcl.streams._frame import no_such_column
from driftcl.streams._lines import InputError
from driftcl.streams._options import FileOptions
from driftcl.streams._records import Records, folded


class RowParser:
    """JSON values keep their types. A CSV column keeps the kind that the model has for it, so
    that a row is read the same way after a restart."""

    def __init__(self, model: Any, options: FileOptions, records: Records) -> None:
        self._kind_of = model._engine.reader.kind_of
        self._classifies = isinstance(model, base.Classifier)
        self._records, self._options = records, options
        self._missing = MISSING | {token.strip().casefold() for token in options.missing}
        self._categorical = set(map(folded, options.categorical))
        self._dropped = set(map(folded, options.drop))
        self._has_options = bool(options.categorical or options.drop or options.missing)
        self._is_first = True
        if records.columns is not None:
            options.check_names(records.columns)

    def parse(self, line: int, raw: Any) -> tuple[dict[str, Any], Any, Any]:
        cells, options = self._records.cells(line, raw), self._options
        y = (
            cells.pop(options.target)
            if options.target in cells
            else self._pop(cells, options.target)
        )
        task = None if options.task is None else self._pop(cells, options.task)
        self._is_first = False
        if type(y) is str:
            y = self._target(line, y.strip())
        elif y != y:
            y = None
        if self._records.columns is not None or self._has_options:
            cells = {
                name: self._feature(line, name, cell)
                for name, cell in cells.items()
                if not self._dropped or folded(name) not in self._dropped
            }
        return cells, y, None if task == "" else task

    def _pop(self, cells: dict[str, Any], wanted: str) -> Any:
        key = folded(wanted)
        name = wanted if wanted in cells else next((n for n in cells if folded(n) == key), None)
        if name is None and self._is_first and difflib.get_close_matches(wanted, cells):
            warnings.warn(f"in the first row, {no_such_column(wanted, list(cells))}", stacklevel=1)
        return None if name is None else cells.pop(name)

    def _target(self, line: int, text: str) -> Any:
        if text.casefold() in self._missing:
            return None
        if self._classifies:
            return text
        value = self._number(line, self._options.target, text)
        if value is None and text.casefold() not in MISSING_NUMBER:
            problem = f"{shown(text)} is not a finite number; for labels, use --classify"
            raise InputError(problem, line, self._options.target)
        return value

    def _feature(self, line: int, name: str, cell: Any) -> Any:
        if is_missing(cell) or str(cell).casefold() in self._missing:
            return None
        if self._categorical and folded(name) in self._categorical:
            return str(cell)
        kind = self._kind_of(name)
        if (
            self._records.columns is None
            or kind is str
            or (not kind and IDENTIFIER.fullmatch(cell))
        ):
            return cell
        value = self._number(line, name, cell)
        if value is not None or cell.casefold() in MISSING_NUMBER:
            return value
        if kind is float:
            problem = f"{shown(cell)} is not a finite number; see --missing and --categorical"
            raise InputError(problem, line, name)
        return cell

    def _number(self, line: int, name: str, text: str) -> float | None:
        mark = self._options.decimal or "."
        value = number(text, mark)
        if "," in text or "." in text:
            other = (
                number(text, "," if mark == "." else ".") if value is None or "," in text else value
            )
            is_open = self._options.decimal is None and self._records.delimiter != ","
            if other is not None and other != value and (value is None or is_open):
                problem = (
                    f"the decimal mark of {shown(text)} is in doubt; set --decimal . or --decimal ,"
                )
                raise InputError(problem, line, name)
        return value
