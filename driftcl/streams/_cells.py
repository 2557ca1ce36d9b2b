"""What the text of a cell means: missing, true or false, a number or a date."""

from __future__ import annotations

import contextlib
import datetime
import functools
import math
import re

from dateutil import parser

from driftcl.core._identity import BOOLEANS

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"])
# These are real categories often enough that they are missing only among numbers and dates.
PLACEHOLDERS = frozenset(["none", "nil", "-", "--", "–", "—", "?", ".", "n.a.", "missing", "nat"])
PLACEHOLDERS |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}  # from spreadsheets

PLAIN = re.compile(r"-?(?:0|[1-9][0-9]{0,29})(?:\.[0-9]+)?")
_SIGNED = re.compile(
    r"(?P<open>\()?(?P<sign>[-+−])?\s?[$€£¥₹]?\s?(?P<late_sign>[-−])?"
    r"(?P<digits>[0-9.,](?:[0-9.,'’ \xa0\u202f\u2009]*[0-9.,])?)(?P<power>[eE][-+]?[0-9]+)?"
    r"\s?[$€£¥₹%]?(?(open)\)|(?P<last_sign>-)?)"
)
_GROUPED = r"[1-9]\d{0,2}(?:[T'’ \xa0\u202f\u2009]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}"  # T: thousands
_DIGITS = {
    point: re.compile(rf"(?=.*\d)({_GROUPED.replace('T', other)}|\d*)(?:[{point}](\d*))?")
    for point, other in (".,", ",.")
}
# A whole date, or a month and its year. dateutil alone would also take codes and versions.
FULL_DATE = re.compile(
    r"(?i)\b(?:1[6-9]|2[01])\d\d[-/.]\d\d?[-/.]\d|\b\d\d?[-/.] ?\d\d?[-/.] ?(?:19|20)\d\d|\d{8}T\d"
    r"|^(?:9999|2999|0001)-\d\d-\d\d|^(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])$"
    r"|\b\d\d?/\d\d?/\d\d\b|\d\d[-.]\d\d[-.]\d\d \d\d?:|\d[a-z]{0,2}\W*[a-z]{3,9}\W*\d\d"
    r"|[a-z]{3}\W+\d\d?[a-z]{0,2}\W.*\d{4}|^[a-z]{3,9}[- ](?:19|20)\d\d$|^\d\d(\.\d\d){2}$"
)
_NO_YEAR = datetime.datetime(4, 1, 1)
_DAY_AND_MONTH = re.compile(r"(?<![\d:./+-])(\d\d?)([-/. ]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?![\d:])")


def number(text: str, decimal: str) -> float | None:
    """The finite number that `text` spells with this decimal mark, or None."""
    if PLAIN.fullmatch(text) and (decimal == "." or "." not in text):
        return float(text)
    parts = _SIGNED.fullmatch(text) if len(text) < 400 else None
    digits = parts and _DIGITS[decimal].fullmatch(parts["digits"])
    if not parts or not digits:
        return None
    signs = [parts[name] for name in ("open", "sign", "late_sign", "last_sign") if parts[name]]
    whole = re.sub(r"[^0-9]", "", digits[1])
    value = float(f"{whole or 0}.{digits[2] or 0}{parts['power'] or ''}")
    if len(signs) > 1 or not math.isfinite(value):
        return None
    return -value if signs and signs != ["+"] else value


def sort_of(text: str, as_date: bool = False) -> str:
    """What `text` spells. A number's sort is its decimal mark, and a date's has its order."""
    if not as_date:
        if PLAIN.fullmatch(text) and text[-4:-3] != ".":
            return "." if "." in text else "number"
        if re.fullmatch(r"0[0-9]+", text) or text.casefold() in BOOLEANS:
            return "identifier" if text[0] == "0" else "boolean"  # such as 007
        point, comma = number(text, "."), number(text, ",")
        if point is not None and comma is not None:
            return "number" if point == comma else "either ," if "," in text else "either ."
        if point != comma or not FULL_DATE.search(text[:100]):
            return "text" if point == comma else "," if point is None else "."
        if len(text) == 7 and text[:4].isdigit() and int(text[:4]) % 100 + 1 == int(text[5:]):
            return "season"  # or a month, as with 2011-12
    return f"date {_order_of(text)}".strip() if moment(text, None) else "text"


def _order_of(text: str) -> str:
    """What a date shows: "dmy", "mdy", "either", or "" if it reads the same in both orders."""
    parts = _DAY_AND_MONTH.search(text)
    first, second = (int(parts[1]), int(parts[3])) if parts else (0, 0)
    return "" if first == second else "dmy" if first > 12 else "mdy" if second > 12 else "either"


@functools.lru_cache(maxsize=4096)
def moment(text: str, order: str | None) -> datetime.datetime | None:
    """The date and time as they are written, or None. Time zones are not converted."""
    if order != "ymd" and re.fullmatch(r"\d{9,10}(\.\d+)?|\d{12,13}", text):  # Unix time
        seconds = float(text) / (1000 if float(text) > 1e11 else 1)  # it may be in milliseconds
        return datetime.datetime.fromtimestamp(seconds, datetime.UTC)
    with contextlib.suppress(ValueError):
        return datetime.datetime.fromisoformat(f"{text[:8]}T{text[8:]}" if order == "ymd" else text)
    if len(text) > 100 or re.fullmatch(r"[-+]?\d*[.,]?\d*", text):
        return None  # any other bare number could be anything
    shown_order = _order_of(text)
    with contextlib.suppress(ValueError, ArithmeticError):
        is_day_first = "dmy" in (shown_order, shown_order and order)
        found = parser.parse(text, default=_NO_YEAR, dayfirst=is_day_first, ignoretz=True)
        # dateutil swaps the day and the month in silence, where only that makes a date.
        if found.year > 1000 and (not order or shown_order in ("", "either", order)):
            return found
    return None
