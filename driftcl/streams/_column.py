"""Work out from all its cells whether a column holds numbers or categories, and then read it."""

from __future__ import annotations

import collections
import datetime
import decimal as decimals
import math
from collections.abc import Collection
from typing import Any

from driftcl.core._checks import as_number, is_missing, shown
from driftcl.streams._cells import IDENTIFIER, MISSING, MISSING_NUMBER, TRUTHS, number, tidied
from driftcl.streams._lines import InputError

MAX_DISTINCT = 1000  # values are counted up to this many


class Column:
    """`observe` every cell, `settle` once, and then `read`."""

    def __init__(self, name: str, is_declared_category: bool, missing: Collection[str]) -> None:
        self.name = name
        self.is_declared_category = is_declared_category
        self.kind = "category"  # or "number", or "truth"
        self.decimal = "."
        self.present = 0
        self.words = 0
        self.values: collections.Counter[Any] = collections.Counter()
        self._missing = MISSING | {token.strip().casefold() for token in missing}
        # For each sort of cell: how many there are, and the first with its line.
        self._counts: collections.Counter[str] = collections.Counter()
        self._first: dict[str, tuple[int, Any]] = {}
        self._sorts: dict[str, str] = {}

    def observe(self, line: int, cell: Any) -> None:
        sort = self._sorts.get(cell) if type(cell) is str else None
        if sort is None:
            sort = self._sort_of(line, cell)
            if type(cell) is str and len(self._sorts) < 100:
                self._sorts[cell] = sort
        self.present += 1
        self._counts[sort] += 1
        if sort not in self._first:
            self._first[sort] = (line, cell)
        if sort == "text" and type(cell) is str:
            self.words += cell.count(" ") + 1
            cell = cell[:100]
        if sort != "missing" and (len(self.values) < MAX_DISTINCT or cell in self.values):
            self.values[cell] += 1

    def _sort_of(self, line: int, cell: Any) -> str:
        if not isinstance(cell, str):
            if is_missing(cell):
                return "missing"
            if isinstance(cell, bool):
                return "truth"
            if isinstance(cell, int | float | decimals.Decimal):
                return "text" if cell in (math.inf, -math.inf) else "number"
            if isinstance(cell, datetime.date | datetime.time):
                return "text"
            problem = f"{shown(cell)} is neither a number nor text; use --drop {shown(self.name)}"
            raise InputError(problem, line, self.name)
        text = cell.strip().casefold()
        if text in self._missing:
            return "missing"
        if text in MISSING_NUMBER or text in TRUTHS:
            return "truth" if text in TRUTHS else "gap"
        if IDENTIFIER.fullmatch(text):
            return "identifier"
        with_point = number(text, ".")
        with_comma = number(text, ",") if "." in text or "," in text else with_point
        if with_point is None or with_comma is None:
            return "text" if with_point == with_comma else "," if with_point is None else "."
        return "number" if with_point == with_comma else "either ," if "," in text else "either ."

    @property
    def decimal_marks(self) -> set[str]:
        """The marks that some cell of a numeric column cannot be read without."""
        return {".", ","} & set(self._counts) if self.kind == "number" else set()

    def settle_kind(self, must_be_numbers: bool, category_flag: str) -> None:
        counts = self._counts
        words = counts["text"] + counts["truth"]
        numbers = self.present - words - counts["missing"] - counts["gap"]
        if self.is_declared_category:
            return
        if not must_be_numbers:
            if counts["truth"] and not numbers + counts["text"]:
                self.kind = "truth"
                return
            if counts["identifier"] or (words and numbers < words):
                return
        if words:
            line, cell = min(self._first[sort] for sort in ("text", "truth") if counts[sort])
            problem = (
                f"{shown(cell)} is not a finite number, in a column of numbers; if it marks a "
                f"missing value use --missing {shown(str(cell))}, and if these are categories "
                f"use {category_flag}"
            )
            raise InputError(problem, line, self.name)
        self.kind = "number"

    def settle_decimal(self, given: str | None, in_file: set[str], delimiter: str | None) -> None:
        if self.kind != "number":
            return
        own = self.decimal_marks
        if len(own | {given} - {None}) > 1:
            odd = ({".", ","} - {given}).pop() if given else max(own, key=self._first.__getitem__)
            line, cell = self._first[odd]
            others = f"--decimal {given!r} is set" if given else "earlier lines have the other"
            problem = (
                f"{shown(cell)} has {odd!r} as its decimal mark, but {others}; make them agree"
            )
            raise InputError(problem, line, self.name)
        if given or own or len(in_file) == 1:
            self.decimal = given or next(iter(own or in_file))
            return
        # Where cells are split by commas, or not split at all, the decimal mark is a point.
        doubts = {",": (), None: ("either ,",), ";": ("either ,", "either .")}.get(
            delimiter, ("either ,",)
        )
        for sort in doubts:
            if sort in self._first:
                line, cell = self._first[sort]
                problem = (
                    f"{shown(cell)} may have decimals or thousands; set --decimal . or --decimal ,"
                )
                raise InputError(problem, line, self.name)

    def read(self, cell: Any) -> Any:
        if type(cell) is not str:
            if is_missing(cell):
                return None
            if self.kind == "category":
                return str(cell).lower() if isinstance(cell, bool) else str(cell)
            return cell if self.kind == "truth" else as_number(cell, self.name)
        cell = cell.strip()
        if cell.casefold() in self._missing:
            return None
        if self.kind == "number":
            return number(cell, self.decimal)
        return TRUTHS.get(cell.casefold()) if self.kind == "truth" else tidied(cell)

    def count_missing(self) -> int:
        return self._counts["missing"] + self._counts["gap"] * (self.kind != "category")
