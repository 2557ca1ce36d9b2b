"""When two values are one thing: for labels, levels, task ids and the names of columns."""

from __future__ import annotations

import contextlib
import datetime
import functools
import re
import unicodedata
import uuid
from collections.abc import Collection, Container, Hashable
from typing import Any

import numpy as np

from driftcl.core._checks import is_pandas, shown
from driftcl.core._notices import Notices

BOOLEANS = {"true": True, "false": False}
MAX_REMEMBERED = 100_000
MAX_COMPARED = 256  # codes that a new one is compared with, one by one
SHORT_WORDS = frozenset(["no", "ok", "on"])

# As Python prints them, so that 007 and the version 1.10 stay text.
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,39})(?:\.0)?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?")
_BAND = re.compile(r"([(\[])([^,]+), ([^,]+)([)\]])")
_WORD = re.compile(r"[^\W\d_]{4}|[a-z]{3}|[A-Z][a-z]{2}|[A-Z]{3}|[^\W\d_a-zA-Z]\w\w")
_CODE = re.compile(r"\d[A-Za-z]|^(?=.{,4}$)(?:(?i:(.)\1)|.*[a-z][A-Z]|[A-Z]{2}[a-z])")
_PHRASE_OR_UUID = re.compile(r"(?:^| )[^\W\d_]{4,} | [^\W\d_]{4,}$|^\w{8}(?:-\w{4}){3}-\w{12}$")


def tidied(text: str) -> str:
    """Text without the differences that cannot be seen: in spaces, and in how accents are coded."""
    return " ".join(unicodedata.normalize("NFC", text).split())


@functools.lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """A name in a header or an option, where neither spaces nor letter case matter."""
    return tidied(name).casefold()


def text_key(text: str) -> str:
    """Letter case does not matter in words. It does in codes, such as `Mb`, `Aaa` or `7fK2`."""
    is_plain = text.islower() and text.isidentifier() and text.isascii()  # most are
    return text if is_plain else _text_key(text)


@functools.lru_cache(maxsize=256)  # a new value is asked about several times
def _text_key(text: str) -> str:
    text = tidied(text)
    lower = text.casefold()
    if lower == text or lower in SHORT_WORDS:
        return lower
    is_word = _WORD.search(text) and not _CODE.search(text)
    return lower if is_word or _PHRASE_OR_UUID.search(text) else text


def key_of(value: Any) -> Hashable:
    """Equal for all spellings of a value: `1` and `"1"`, `"Paris"` and `"paris "`."""
    if type(value) is int:
        return value
    if isinstance(value, str):
        text = text_key(str.__str__(value))
        return BOOLEANS.get(text, text) if text[:1].isalpha() else _spelt_value(text)
    if isinstance(value, tuple):
        return tuple(map(key_of, value))
    if isinstance(value, np.datetime64):
        return key_of(str(value))
    if type(value) is datetime.date:
        return datetime.datetime.combine(value, datetime.time())
    if isinstance(value, uuid.UUID) or is_pandas(value, "Period", "Interval"):
        return key_of(str(value))
    return value.item() if isinstance(value, np.generic) else value


def name_key(name: Any) -> Hashable:
    """As `key_of`, for a feature's name. The name "true" is a word like any other."""
    return text_key(name) if isinstance(name, str) else str(name) if type(name) is int else name


def _spelt_value(text: str) -> Hashable:
    """The number, the date or the band of numbers that a text spells, or else the text."""
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return int(whole[1])
    with contextlib.suppress(ValueError):
        if _DATE.fullmatch(text):
            return datetime.datetime.fromisoformat(text)
        if band := _BAND.fullmatch(text):
            return band[1], float(band[2]), float(band[3]), band[4]
        if "." in text and repr(float(text)) == text:
            return float(text)
    return text


class Spellings:
    """Finds the first spelling of a value among those that are `known`, which are added here too.

    It holds only those that differ from their keys.
    """

    __slots__ = ("_by_key", "_key_of", "_known")

    def __init__(self, known: Container[Any], key: Any = key_of) -> None:
        self._known, self._key_of = known, key
        self._by_key: dict[Hashable, Any] = {}

    def add(self, value: Any) -> None:
        key = self._key_of(value)
        if key is not value and (type(key) is not type(value) or key != value):
            self._by_key.setdefault(key, value)

    def discard(self, value: Any) -> None:
        self._by_key.pop(self._key_of(value), None)

    def find(self, value: Any) -> Any:
        """A value that is new in every spelling is returned as it is."""
        if value in self._known:
            return value
        key = self._key_of(value)
        return key if key in self._known else self._by_key.get(key, value)


class FirstSpellings:
    """Gives each value as it first came. It remembers up to `MAX_REMEMBERED` of them."""

    def __init__(self) -> None:
        self._known: set[Hashable] = set()
        self._spellings = Spellings(self._known)

    def first(self, value: Any) -> Any:
        value = self._spellings.find(value)
        if value not in self._known and len(self._known) < MAX_REMEMBERED:
            self._known.add(value)
            self._spellings.add(value)
        return value


def warn_if_similar(
    new: Any, known: Collection[Any], what: str, notices: Notices, feature: Hashable = None
) -> None:
    """Codes that differ only in case may or may not be one, so the user is told."""
    if isinstance(new, str):
        lower, is_few = new.lower(), len(known) <= MAX_COMPARED
        for other in known if is_few else (lower, new.upper(), new.title(), new.swapcase()):
            is_similar = isinstance(other, str) and other != new and other.lower() == lower
            if is_similar and other in known:
                notices.add(
                    "similar codes",
                    f"the {what} {shown(other)} and {shown(new)} differ only in case. Since they "
                    "are short or look like codes, they are learnt as two",
                    "if they are one, spell them alike",
                    feature,
                )
