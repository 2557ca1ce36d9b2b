"""Read a column of dates, without guessing whether the day or the month comes first."""

from __future__ import annotations

import datetime
import functools
import re
from typing import Any

from dateutil import parser

from driftcl.core._checks import shown
from driftcl.streams._lines import InputError

PERIODS = ("day", "week", "month")
_TIME = re.compile(
    r"(?i)(?:T|[\s,]+|^)(?:at )?\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[ap]\.?m\b\.?)?"
    r"\s*(?:Z\b|UTC|GMT|[A-Z]{1,3}[SD]?T\b)?\s*(?:[-+]\d\d:?(?:\d\d)?)?"
)
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([-/. ]) ?(\d{1,2})\2 ?(\d{4}|\d{2})")


class Dates:
    """The day on which each cell falls, as it is written: time zones are not converted."""

    def __init__(self, column: str, order: str | None) -> None:
        self.column = column
        self.order = order
        self._is_given = order is not None
        self._doubt: tuple[int, Any] | None = None

    def observe(self, line: int, cell: Any) -> None:
        readings = self._readings(line, cell)
        if len(set(readings.values())) > 1:
            self._doubt = self._doubt or (line, cell)
        elif len(readings) == 1 and not self._is_given:
            self.order = self.order or next(iter(readings))
        if self.order and self.order not in readings:
            first = "day" if self.order == "dmy" else "month"
            source = f"--dates {self.order}" if self._is_given else "earlier lines"
            problem = f"{shown(cell)} is not a date with the {first} first, as in {source}"
            raise InputError(problem, line, self.column)

    def settle(self) -> None:
        if self._doubt and not self.order:
            line, cell = self._doubt
            problem = (
                f"{shown(cell)} may have the day or the month first; set --dates dmy or --dates mdy"
            )
            raise InputError(problem, line, self.column)

    def day(self, line: int, cell: Any) -> datetime.date:
        return self._readings(line, cell)[self.order or "dmy"]

    def _readings(self, line: int, cell: Any) -> dict[str, datetime.date]:
        if isinstance(cell, datetime.date):
            cell = cell.isoformat()
        text = _TIME.sub(" ", str(cell)[:200]).strip()
        if not (readings := _parse(text)):
            problem = f"{shown(cell)} is not a date; write it like 2024-01-31, or use --every N"
            raise InputError(problem, line, self.column)
        return readings


@functools.lru_cache(maxsize=4096)
def _parse(text: str) -> dict[str, datetime.date]:
    """The date under each order of day and month in which the text is one."""
    readings = {}
    for order in ("dmy", "mdy"):
        try:
            if day := _parse_as(text, order):
                readings[order] = day
        except (ValueError, OverflowError):
            pass
    return readings


def _parse_as(text: str, order: str) -> datetime.date | None:
    if parts := _DAY_AND_MONTH.fullmatch(text):
        day, month = (parts[1], parts[3]) if order == "dmy" else (parts[3], parts[1])
        year = "%Y" if len(parts[4]) == 4 else "%y"
        return datetime.datetime.strptime(f"{day} {month} {parts[4]}", f"%d %m {year}").date()
    if re.fullmatch(r"\d{9,10}(\.\d+)?|\d{12,13}", text):  # Unix time, in seconds or milliseconds
        seconds = float(text) / (1000 if float(text) > 1e11 else 1)
        return datetime.datetime.fromtimestamp(seconds, datetime.UTC).date()
    if parts := re.fullmatch(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})", text):
        return datetime.date(*map(int, parts.groups()))
    if re.fullmatch(r"[-+\d.,]*", text) and not re.fullmatch(r"\d{8}|\d{4}-\d\d", text):
        return None  # any other bare number could be anything
    # Two different defaults show whether the text itself gives the year and the month.
    first, second = (
        parser.parse(text, default=datetime.datetime(year, month, 1), ignoretz=True).date()
        for year, month in ((1904, 1), (1908, 3))
    )
    return first if first == second else None


def period_of(day: datetime.date, period: str) -> str:
    if period == "week":
        year, week, _ = day.isocalendar()
        return f"{year}-W{week:02d}"
    return day.isoformat()[: 10 if period == "day" else 7]
