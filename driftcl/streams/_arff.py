"""Weka's format. SciPy's reader refuses strings and sparse rows, and River's ends at a bad row."""

from __future__ import annotations

import datetime
import re
from typing import Any

from driftcl.core._checks import shown
from driftcl.streams._cells import number
from driftcl.streams._lines import InputError
from driftcl.streams._records import MAX_COLUMNS, Records

_WORD = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|%.*|\{|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")
# Java's letters for the parts of a date. Where their number matters, it is the most that counts.
_DATE_PARTS = {"yy": "%y", "yyy": "%Y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"}
_DATE_PARTS |= dict(zip("yMdDHhmsSaEzZX", ("%" + part for part in "YmdjHIMSfpaZzz"), strict=True))


class Arff(Records):
    _comment = ("%",)

    def _read_head(self) -> None:
        lines = self._lines
        self._zeros: dict[str, Any] = {}  # what a sparse row leaves out
        self._date_formats: dict[str, str] = {}
        for keyword, *words in filter(None, map(_words, lines)):
            if keyword.lower() == "@data":
                break
            if keyword.lower() == "@attribute":
                self._add_attribute(words)
        self.columns = list(self._zeros)

    def _add_attribute(self, words: list[str]) -> None:
        if len(words) < 2 or _text(words[0]) in self._zeros or len(self._zeros) == MAX_COLUMNS:
            raise InputError("an attribute needs its own name and a type", self._lines.number)
        name, kind, first = _text(words[0]), words[1].lower(), _text("".join(words[2:3]))
        self._zeros[name] = first if kind == "{" else 0.0 if kind in _NUMERIC else None
        if kind == "date" and first:
            self._date_formats[name] = re.sub(r"'([^']*)'|([A-Za-z])\2*|%", _date_part, first)

    def _parse(self, line: int, raw: Any) -> dict[str, Any]:
        words, names = _words(raw), list(self._zeros)
        try:
            places = [names[int(i)] for i in words[1::2]] if raw[0] == "{" else names
            cells = dict(zip(places, words[2::2] if raw[0] == "{" else words, strict=True))
        except (ValueError, IndexError):
            raise InputError(f"the row does not fit the {len(names)} attributes", line) from None
        return self._zeros | {name: self._value(line, name, word) for name, word in cells.items()}

    def _value(self, line: int, name: str, word: str) -> Any:
        if word == "?":
            return None
        text = _text(word)
        if name in self._date_formats:
            try:
                return datetime.datetime.strptime(text, self._date_formats[name])
            except (ValueError, re.error):
                raise InputError(f"{shown(text)} is not a date as declared", line, name) from None
        value = number(text, ".") if self._zeros[name] == 0.0 else None
        return text if value is None else value


def _words(line: str) -> list[str]:
    return [word for word in _WORD.findall(line) if word[0] != "%"]


def _text(word: str) -> str:
    if not word.startswith(("'", '"')):
        return word
    return re.sub(r"\\(.)", lambda escaped: _ESCAPES.get(escaped[1], escaped[1]), word[1:-1])


def _date_part(match: re.Match[str]) -> str:
    if not match[2]:
        return (match[0] if match[1] is None else match[1]).replace("%", "%%")
    prefixes = (match[0][:n] for n in (4, 3, 2, 1))
    return next((_DATE_PARTS[part] for part in prefixes if part in _DATE_PARTS), match[0])
