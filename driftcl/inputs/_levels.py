"""The text by which a level of a category is kept and found."""

from __future__ import annotations

import decimal
import hashlib
import math
import numbers
from collections.abc import Hashable
from typing import Any

import numpy as np

from driftcl.core._checks import as_number, shown
from driftcl.core._durations import DURATIONS, seconds
from driftcl.core._notices import Notices

MAX_LENGTH = 100
MISSING_LEVEL = ""


class Level(str):
    """Text that its source has declared to be a category, whatever number it spells."""

    __slots__ = ()


def shortened(text: str) -> str:
    """A plain string of at most `MAX_LENGTH` characters: a longer one ends in its digest."""
    if len(text) <= MAX_LENGTH:
        return str.__str__(text)  # `str` would give an enum's name, which is not equal to it
    digest = hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()
    return f"{text[:80]}…{digest}"


def level_of(name: Any, value: Any) -> str:
    """The text of a declared level. Equal numbers have one text."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return str(value)
    if isinstance(value, DURATIONS):
        return number_text(seconds(value))
    if isinstance(value, int | np.integer) and abs(int(value)) < 2**128:
        return str(int(value))
    if isinstance(value, numbers.Real | decimal.Decimal):
        return number_text(as_number(value, f"feature {shown(name)}"))
    kind: Any = type(value)
    has_text = kind.__str__ is not object.__str__ or kind.__repr__ is not object.__repr__
    if not (has_text and isinstance(value, Hashable)):
        raise TypeError(
            f"feature {shown(name)} is a category, and cannot hold {kind.__name__}: {shown(value)}"
        )
    return shortened(str(value))


def number_text(number: float) -> str:
    return str(int(number)) if number.is_integer() and abs(number) < 2**64 else repr(number)


def reads_as_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def warn_if_numeric(name: Any, level: str, notices: Notices) -> None:
    if reads_as_number(level):
        notices.add(
            "numeric string",
            f"feature {shown(name)} is the string {shown(level)}, which is learnt as a category",
            "convert it with float() if it is a quantity",
            name,
        )
