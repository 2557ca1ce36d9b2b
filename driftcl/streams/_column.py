"""Work out what a column holds from the cells that it is shown, and then read its cells."""

from __future__ import annotations

import collections
import math
import re
from datetime import date, datetime, time, timedelta
from numbers import Number
from typing import Any

from driftcl.core._checks import as_number, is_missing, shown
from driftcl.core._identity import BOOLEANS, folded, tidied
from driftcl.core._notices import DriftclWarning
from driftcl.streams._cells import MISSING, PLACEHOLDERS, moment, number, sort_of
from driftcl.streams._lines import InputError
from driftcl.streams._options import FileOptions

MAX_DISTINCT = 1000  # values are counted up to this many
NO_VALUE = ("missing", "placeholder")
NUMBERS = ("identifier", "quoted", "number", ".", ",", "either .", "either ,")
QUOTED = dict.fromkeys(NUMBERS[1:], "quoted") | {"boolean": "text"}  # the sorts of a typed string
DATES = ("date", "date dmy", "date mdy", "date either")
COMPACT = re.compile(r"(19|20)\d\d(0\d|1[0-2])[0-3]\d[0-2]\d([0-5]\d)?")  # such as 2024013109
WORDS = ("text", "boolean", "season", *DATES)
FEW_STRAYS = 0.1  # of a column's dates or numbers
FEW_CODES = 0.02  # with a leading zero, of its numbers with decimals
DAY_OR_MONTH = "may have the day or the month first; set --dates dmy or --dates mdy"
POINT_OR_COMMA = "has a decimal mark that is in doubt; set --decimal . or --decimal ,"
UNFIT = {
    "number": "is not a finite number; see --missing and --categorical (for a target, --classify)",
    "boolean": "is not true or false; see --missing and --categorical",
    "time": "is not a date such as 2024-01-31; see --missing (for a feature, --categorical)",
}


class Column:
    """`observe` cells, `settle` once, and then `read`.

    `kind` becomes "number", "boolean", "time", "tags", "category", or "code" for a category in
    which NA is a level. In a source that `is_typed`, a string is text whatever it spells.
    """

    def __init__(self, name: str, options: FileOptions, is_typed: bool, kind: str = "") -> None:
        self.name, self.options, self.is_typed = name, options, is_typed
        self.is_declared_category = folded(name) in map(folded, options.categorical)
        self.kind = "category" if self.is_declared_category else kind
        self.kind = "number" if folded(name) in map(folded, options.numeric) else self.kind
        self.kind = "time" if options.time and folded(name) == folded(options.time) else self.kind
        self.is_given = bool(self.kind)
        self.decimal, self.order = options.decimal or ".", options.dates
        self.skips_bad_rows = False  # so a few stray cells do not change the kind
        self.doubts: list[str] = []  # the sorts of number whose decimal mark is not known
        self.values: collections.Counter[Any] = collections.Counter()
        self.counts: collections.Counter[str] = collections.Counter()  # of each sort of cell
        self._sorts: dict[str, str] = {}  # of the first texts, since most come again
        self._first: dict[str, tuple[int, Any]] = {}  # each sort's first cell, with its line
        self._missing = {"", *(token.strip().casefold() for token in options.missing)}
        self.codes = {number(t, ".") or number(t, ",") for t in self._missing} - {None}

    def observe(self, line: int, cell: Any) -> str:
        if type(cell) is not str:
            sort = self.sort_of(cell)
        elif not (sort := self._sorts.get(cell, "")):
            sort = self.sort_of(cell)
            if len(self._sorts) < MAX_DISTINCT and len(cell) < 100:
                self._sorts[cell] = sort
        self.counts[sort] += 1
        self._first.setdefault(sort, (line, cell))
        if sort not in ("missing", "tags", "other"):
            cell = cell[:400] if type(cell) is str else cell
            # Placeholders, and codes such as -999, may begin late.
            factor = 3 if sort == "placeholder" else 2 if "999" in str(cell)[:4] else 1
            if len(self.values) < factor * MAX_DISTINCT or cell in self.values:
                self.values[cell] += 1
        return sort

    def sort_of(self, cell: Any) -> str:
        if isinstance(cell, list | dict | bytes):
            is_text = self.is_declared_category or all(type(tag) is str for tag in cell)
            return "tags" if type(cell) is list and is_text else "other"
        is_string, text = type(cell) is str, "" if is_missing(cell) else str(cell).strip()
        is_quoted, key = is_string and self.is_typed, text.casefold()
        if key in self._missing or (self.codes and self.codes & {number(text, m) for m in ".,"}):
            return "missing"
        if key in MISSING or key in PLACEHOLDERS:
            return "missing" if key in MISSING and not is_quoted and text != "NA" else "placeholder"
        if isinstance(cell, date):
            return "date"
        if self.kind == "time":
            return sort_of(text, as_date=True)
        if not is_string and type(cell) is not bool and isinstance(cell, Number | timedelta):
            return "text" if cell in (math.inf, -math.inf) else "number"
        sort = sort_of(text)
        return QUOTED.get(sort, sort) if is_quoted else sort

    def count(self, *sorts: str) -> int:
        return sum(self.counts[sort] for sort in sorts)

    def has_values(self) -> bool:
        return self.counts.total() > self.count(*NO_VALUE)

    def is_decided(self, is_typed: bool) -> bool:
        """Whether more cells would hardly change its kind. Whole numbers may yet prove codes."""
        is_plain = is_typed or self.counts["."] or self.counts[","] or self.counts["text"]
        is_many = self.counts.total() - self.count(*NO_VALUE) >= MAX_DISTINCT
        return bool(is_plain) and is_many and not self.has_dates_in_doubt()

    def has_dates_in_doubt(self) -> bool:
        return bool(self.counts["date either"]) and not (self.order or self.count(*DATES[1:3]))

    def _error(self, problem: str, *sorts: str) -> InputError:
        line, cell = min(self._first[sort] for sort in sorts if sort in self._first)
        return InputError(f"{shown(cell)} {problem}", line, self.name)

    def _note(self, kind: str, problem: str, remedy: str) -> DriftclWarning:
        return DriftclWarning(problem, remedy, self.name, kind)

    def settle(self, notes: list[DriftclWarning], is_target: bool = False) -> None:
        """Choose the kind, unless it was given. If some cell does not fit, raise after that."""
        if self.counts["date"]:
            self.counts["date"] += self.counts.pop("season", 0)
        name, words, numbers = shown(self.name), self.count(*WORDS), self.count(*NUMBERS)
        if self.skips_bad_rows and words + numbers:
            del self.counts["other"]
            if self.counts["tags"] <= FEW_STRAYS * numbers:
                del self.counts["tags"]
        if self.counts["other"] or (is_target and self.counts["tags"]):
            advice = "a target is one value" if is_target else f"use --drop {name}"
            raise self._error(f"is neither a number nor text; {advice}", "other", "tags")
        is_dated = not self.kind and not is_target and 2 * self.count(*DATES) > words + numbers
        if self.counts["tags"]:
            self.kind = "tags"
        elif self.kind == "time" or is_dated:
            error, strays = self._settle_order(), words + numbers - self.count(*DATES)
            has_bad_rows = self.skips_bad_rows and 0 < strays <= FEW_STRAYS * self.count(*DATES)
            if error and self.kind:
                raise error
            self.kind = "category" if error and not has_bad_rows else "time"
            if self.kind == "category":
                notes.append(self._note("dates", f"{error} (the column is kept as text)", ""))
        elif not self.kind and self.counts["boolean"] == words + numbers > 0:
            self.kind = "boolean"
        elif not self.kind:
            # One 007 makes whole numbers codes, but not prices.
            has_codes = self.counts["identifier"] > FEW_CODES * self.count(*NUMBERS[3:])
            is_text = has_codes or 0 < self.counts["quoted"] == numbers
            if is_text and not words and any("." in str(cell) for cell in self.values):
                is_text = not is_target  # a label with decimals is for regression
                remedy = f"for numbers, use --numeric {name}"
                notes += [
                    self._note("numeric string", f"{name} is stored as text", remedy)
                ] * is_text
            self.kind = "category" if is_text or numbers < words else "number"
        if self.kind == "number" and words:
            if not is_target or self.options.kind != "classification":
                raise self._error(UNFIT["number"], *WORDS)
            self.kind = "category"  # labels such as 1, 2 and "3+" stay text
        # NA is Namibia beside ZA, and North America beside EU and APAC.
        levels = {str(cell) for cell in self.values} - {"NA"} if self.kind == "category" else ()
        if 2 in map(len, levels) and all(re.fullmatch(r"(?!YES)[A-Z]{2,5}", v) for v in levels):
            self.kind = "code"
            if is_target and "NA" in self.values:
                remedy = "if it is a gap, use --missing NA"
                notes.append(self._note("NA", f"NA is read as a class of {name}", remedy))

    def _settle_order(self) -> InputError | None:
        orders = [sort[5:] for sort in self._first if sort in ("date dmy", "date mdy")]
        stamps = [COMPACT.fullmatch(text) for text in map(str, self.values) if text[:1].isdigit()]
        self.order = "ymd" if stamps and all(stamps) else self.order or next(iter(orders), None)
        if self.count(*(others := ("text", "boolean", *NUMBERS))):
            return self._error(UNFIT["time"], *others)
        if odd := [f"date {order}" for order in orders if order != self.order]:
            return self._error(f"is not in the order {self.order} of other dates or --dates", *odd)
        is_open = not self.order and self.counts["date either"]
        return self._error(DAY_OR_MONTH, "date either") if is_open else None

    def settle_decimal(self, in_file: set[str], delimiter: str | None) -> None:
        """`in_file` has the marks that some number in the file cannot be read without."""
        given = self.options.decimal
        own = [sort for sort, _ in self.counts.most_common() if sort in (".", ",")]
        own = own if self.skips_bad_rows else [sort for sort in self._first if sort in own]
        known = given or next(iter(own or (in_file if len(in_file) == 1 else [])), None)
        # Where cells are split by commas, the decimal mark is a point.
        doubts = {",": [], ";": ["either ,", "either ."]}.get(delimiter or "", ["either ,"])
        self.decimal, self.doubts = known or ".", [] if known else doubts
        if odd := [mark for mark in own if mark != known]:
            raise self._error(f"lacks the decimal mark {known!r} of other lines or --decimal", *odd)
        if self.count(*self.doubts):
            raise self._error(POINT_OR_COMMA, *doubts)

    def read(self, line: int | None, cell: Any) -> Any:
        if type(cell) is not str:
            if is_missing(cell) or (self.codes and cell in self.codes):
                return None
            if self.kind == "time" and isinstance(cell, date):
                return cell if isinstance(cell, datetime) else datetime.combine(cell, time())
            if self.kind in ("number", "boolean") and isinstance(cell, list):
                raise InputError(f"{shown(cell)} {UNFIT[self.kind]}", line, self.name)
            if self.kind in ("number", "boolean"):
                return cell if self.kind == "boolean" else as_number(cell, self.name)
            cell = str(cell).lower() if type(cell) is bool else str(cell)
        kind, text, problem = self.kind, cell.strip(), ""
        value: Any = number(text, self.decimal) if kind == "number" or self.codes else None
        if (key := text.casefold()) in self._missing or value in self.codes:
            return None
        if kind in ("category", "code", "tags"):
            is_level = key not in MISSING or self.is_typed or (kind, text) == ("code", "NA")
            return tidied(text) if is_level else None
        if kind != "number":
            value = moment(text, self.order) if kind == "time" else BOOLEANS.get(key)
        # Only cells that were never observed, as those of a pipe, can be in doubt or be wrong.
        if kind == "time" and value and not self.order and (order := sort_of(text, True)[5:]):
            self.order, problem = (None, DAY_OR_MONTH) if order == "either" else (order, "")
        elif value is None and key not in MISSING and key not in PLACEHOLDERS:
            problem = POINT_OR_COMMA if kind == "number" and sort_of(text) in ".," else UNFIT[kind]
        elif self.doubts and "," in text and sort_of(text) in self.doubts:
            problem = POINT_OR_COMMA
        if problem:
            raise InputError(f"{shown(cell)} {problem}", line, self.name)
        return value

    def read_into(self, x: dict[str, Any], line: int, cell: Any) -> None:
        """Add the cell to a row's features. Tags become a flag each."""
        if self.kind != "tags":
            x[self.name] = self.read(line, cell)
        else:
            tags = (self.read(line, tag) for tag in (cell if type(cell) is list else [cell]))
            x.update((f"{self.name}={tag}", True) for tag in tags if tag)

    def far_code(self) -> float | None:
        """A value such as -999: it keeps coming, and lies far beyond all the others."""
        counts: collections.Counter[float] = collections.Counter()
        for cell, count in self.values.items() if self.kind == "number" else ():
            counts[self.read(None, cell)] += count
        ranked = sorted(value for value in counts if value is not None)
        for code, near, *rest in (ranked, ranked[::-1]) if len(ranked) > 2 else ():
            is_far = abs(code - near) > 3 * abs(near - rest[-1])
            if code and is_far and counts[code] >= 3 and (len(rest) > 8 or "99" in str(code)):
                return code
        return None
