"""Rows that come as dicts, read as `driftcl run` reads a line of JSON."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import orjson

from driftcl._native.serving import RowParser
from driftcl.core._batch import in_row
from driftcl.core._checks import as_dict, is_missing, shown
from driftcl.serving._columns import ColumnReader
from driftcl.serving._served import ServedModel
from driftcl.streams._options import FileOptions
from driftcl.streams._records import Objects

Line = tuple[Any, dict[str, Any], Any, Any]  # the id, the features, the target and the task
MAX_KEY_LENGTH = 256
JSON_TYPES = frozenset([float, int, bool, str, list, dict, type(None)])


class Request(NamedTuple):
    """Rows to predict or, if it `learns`, labels. `explain` is the number of reasons wanted."""

    rows: list[Mapping[Any, Any]]
    learns: bool
    key: str | None = None
    explain: int = 0


class BecameNumber(Exception):
    """A category's column has turned out to hold numbers, so the request must be read again."""


def _interrupt(event: dict[str, Any]) -> None:
    raise BecameNumber(event["number"])


def _plain(cell: Any) -> Any:
    is_numpy = isinstance(cell, np.number | np.bool_ | np.str_) and cell.dtype.kind != "m"
    return cell.item() if is_numpy else None if is_missing(cell) else cell


class RequestReader:
    """A request is refused whole if any of its rows would be, and then settles no column."""

    def __init__(
        self,
        served: ServedModel,
        options: FileOptions,
        kinds: dict[str, list[Any]],
        on_event: Callable[[dict[str, Any]], object],
        names_flags: bool = True,
    ) -> None:
        self._served, self._options, self._on_event = served, options, on_event
        self._names_flags = names_flags
        self.kinds, self._kept_kinds = kinds, copy.deepcopy(kinds)
        self._start()

    def _start(self) -> None:
        columns = ColumnReader(
            self._served.model,
            self._options,
            Objects(self._options),
            self.kinds,
            self._served.settings.id,
            on_event=_interrupt,
            names_flags=self._names_flags,
        )
        self._parser = RowParser(columns)

    def read(self, request: Request) -> list[Line]:
        try:
            if request.key is not None and len(request.key) > MAX_KEY_LENGTH:
                raise ValueError(f"the request's key has over {MAX_KEY_LENGTH} characters")
            return self._read(request)
        except (TypeError, ValueError):
            self.take_back()
            raise
        except BecameNumber as event:
            self.take_back()
            name = event.args[0]
            self._on_event({"number": name, "kinds": (kinds := {name: ["number", None]})})
            self._kept_kinds |= kinds
            self.take_back()
            return self.read(request)

    def _read(self, request: Request) -> list[Line]:
        lines: list[Line] = []
        for row in request.rows:
            try:
                lines.append(self._read_row(row, request.learns))
            except (TypeError, ValueError) as error:
                plain = (TypeError if isinstance(error, TypeError) else ValueError)(str(error))
                raise (in_row(len(lines), plain) if len(request.rows) > 1 else plain) from None
        if lines:
            _, rows, targets, tasks = map(list, zip(*lines, strict=True))
            self._served.model._check_rows(rows, targets if request.learns else None, tasks)
        return lines

    def _read_row(self, row: Any, learns: bool) -> Line:
        served = self._served
        cells = dict(row) if type(row) is dict else as_dict(row)
        if set(map(type, cells)) != {str}:
            cells = {str(name): cell for name, cell in cells.items()}
        if not JSON_TYPES.issuperset(map(type, cells.values())):
            cells = {name: _plain(cell) for name, cell in cells.items()}
        if not learns:
            cells.pop(self._options.target, None)
        try:
            row_id, x, y, task = self._parser.parse_entry(None, cells, served.join)
        except RecursionError:
            raise ValueError("the row is nested too deep, or holds itself") from None
        served.join.check_id(row_id)
        if not learns:
            return row_id, x, None, task
        if y is None:
            raise ValueError(f"the target {shown(self._options.target)} is missing")
        served.handler.check_label(y)
        return (row_id, {}, y, None) if served.join.is_waiting(row_id) else (row_id, x, y, task)

    def new_kinds(self) -> dict[str, list[Any]]:
        """Those that have been settled since `keep`."""
        if self.kinds == self._kept_kinds:
            return {}
        return {
            name: kind for name, kind in self.kinds.items() if self._kept_kinds.get(name) != kind
        }

    def keep(self) -> None:
        self._kept_kinds |= copy.deepcopy(self.new_kinds())

    def take_back(self) -> None:
        self.kinds.clear()
        self.kinds |= copy.deepcopy(self._kept_kinds)
        self._start()


def with_reasons(answer: bytes, model: Any, line: Line, n: int) -> bytes:
    """The largest contributions. For classes they are to the score of the class that is named."""
    found: dict[str, Any] = {}
    if classes := getattr(model, "classes", None):
        likeliest = orjson.loads(answer)["prediction"]
        found["explained"] = classes[-1] if len(classes) <= 2 else likeliest
    arguments = (line[1], line[3], *found.values())
    if not model.n_rows_learnt():
        parts = {}
    elif hasattr(model, "explain_one"):
        parts = model.explain_one(*arguments).features
    else:
        parts = model._contributions(*arguments)
    listed = [{"feature": name, "contribution": part} for name, part in parts.items()]
    return answer.rstrip()[:-1] + b"," + orjson.dumps(found | {"reasons": listed[:n]}, str)[1:]
