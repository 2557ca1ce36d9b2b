"""Records, which are a dict of cells for each row, and those of CSV and JSON."""

from __future__ import annotations

import collections
import contextlib
import copy
import csv
import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from driftcl.core._batch import no_known_feature
from driftcl.core._checks import shown
from driftcl.core._identity import folded
from driftcl.core._notices import DriftclWarning
from driftcl.streams._frame import no_such_column
from driftcl.streams._lines import MAX_LINE, InputError, Lines
from driftcl.streams._options import FileOptions

MAX_COLUMNS = 20_000
MAX_TITLE_LINES = 100
MAX_DEPTH = 64
# The first cell of a row of totals: on its own, or as the first value of a JSON object.
_TOTAL = re.compile(r'(?i)(\{\s*"[^"]*"\s*:\s*")?(grand )?(totals?|sum):?(?(1)"|$)')


class Records:
    """Iterating gives (line, raw record) cheaply. `cells` parses one, or says what is wrong.

    A raw record may be an `InputError`: raised any sooner, it would end the iteration.
    """

    columns: list[str] | None = None  # where they are known beforehand
    kinds: Mapping[str, str] = {}  # of the columns that are declared to be other than they look
    delimiter: str | None = None
    is_typed = True  # whether numbers come as numbers, so that a string is text
    finds_totals = True  # which means waiting for the next row, when one may be of totals
    totals: Any = None  # the raw record, set before it is given
    _comment: tuple[str, ...] = ()
    _parse: Callable[..., dict[str, Any]]

    def __init__(self, lines: Lines, options: FileOptions) -> None:
        self._lines, self._options, self.notes = lines, options, lines.notes
        self._read_head()
        if self.columns is not None:
            options.check_names(self.columns)

    def _read_head(self) -> None: ...

    def _raw(self) -> Iterator[tuple[int, Any]]:
        lines = self._lines
        texts = (t for line in lines if (t := line.strip()) and not t.startswith(self._comment))
        return ((lines.number, lines.fault(text, lines.number) or text) for text in texts)

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        records = self._raw()
        for line, raw in records:
            first = next(iter(raw.values()), "") if type(raw) is dict else raw
            first = next(filter(None, raw[:2]), "") if type(raw) is list else first
            if self.finds_totals and type(first) is str and _TOTAL.match(first):
                if not (following := list(itertools.islice(records, 1))):
                    self.totals = raw
                    problem = f"line {line} is a row of totals, and is skipped"
                    self._lines.notes.append(DriftclWarning(problem, kind="totals"))
                yield from itertools.chain([(line, raw)], following, records)
            else:
                yield line, raw

    def cells(self, line: int, raw: Any) -> dict[str, Any]:
        """An object inside the record gives a cell for each path, such as `user.age`."""
        if isinstance(raw, InputError):
            raise raw
        cells = raw if type(raw) is dict else self._parse(line, raw)
        is_nested = self.delimiter is None and dict in map(type, cells.values())
        return _unique(list(self._flat(cells, "")), line) if is_nested else cells

    def arrived(self) -> Iterator[tuple[int, Any]]:
        """The next records, as far as they have been read already. They are still to come."""
        ahead = copy.copy(self)
        ahead._lines = self._lines.arrived()
        return iter(ahead)

    def _flat(self, cells: dict[str, Any], parent: str) -> Iterator[tuple[str, Any]]:
        for name, cell in cells.items():
            if type(cell) is dict and not self._options.drops(parent + name):
                yield from self._flat(cell, f"{parent}{name}.")
            else:
                yield parent + name, cell


class Json(Records):
    def _parse(self, line: int, raw: Any) -> dict[str, Any]:
        if type(value := parse_json(raw, line)) is not dict:
            raise InputError(f"expected a JSON object, not {shown(value)}", line)
        return value


def parse_json(text: str, line: int | None = None) -> Any:
    if text.count("{") + text.count("[") > MAX_DEPTH and _depth(text) > MAX_DEPTH:
        raise InputError(f"the JSON is nested more than {MAX_DEPTH} deep", line)
    try:
        return _DECODER.decode(text)
    except ValueError as error:
        raise InputError(f"this is not JSON: {str(error).split(': line')[0]}", line) from None


def _depth(text: str) -> int:
    """It stops counting past `MAX_DEPTH`."""
    brackets = re.sub(r'"(?:[^"\\]++|\\.)*+"?|[^][{}"]++', "", text)
    depths = itertools.accumulate(map({"[": 1, "{": 1, "]": -1, "}": -1}.__getitem__, brackets))
    return next((depth for depth in depths if depth > MAX_DEPTH), 0)


class Objects(Records):
    """Records that come as dicts."""

    def __init__(self, options: FileOptions) -> None:
        self._options = options


class JsonArray(Json):
    """Objects that share a line or span several. One is in memory at a time."""

    def _raw(self) -> Iterator[tuple[int, Any]]:
        text, line, decode = "", 1, json.JSONDecoder().raw_decode
        while len(text) <= MAX_LINE and (block := next(self._lines.blocks, None)) is not None:
            text += block
            with contextlib.suppress(ValueError, RecursionError):  # the object may go on
                while rest := text.lstrip(", \t\r\n[]"):
                    line, text = line + text.count("\n", 0, len(text) - len(rest)), rest
                    raw = text[: decode(text)[1]]
                    yield line, self._lines.fault(raw, line) or raw
                    line, text = line + raw.count("\n"), text[len(raw) :]
        if text.strip(", \t\r\n[]"):
            raise InputError("the object that begins here is not JSON, or is cut short", line)


def _unique(pairs: list[tuple[str, Any]], line: int | None = None) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        name = collections.Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {shown(name)} appears twice", line)
    return result


_DECODER = json.JSONDecoder(object_pairs_hook=_unique)


class Delimited(Records):
    """The header is the first record that names the target. Lines above it are titles."""

    is_typed = False
    repairs_quotes = True  # if not, a torn quote takes the next lines with it

    def _read_head(self) -> None:
        lines, options = self._lines, self._options
        self.delimiter, self._header = self._find_header(options.target, options.delimiter)
        while not self._header[-1]:
            self._header.pop()
        if len(self._header) > MAX_COLUMNS:
            raise InputError(f"the header passes the limit of {MAX_COLUMNS:,} cells", lines.number)
        self.columns = [name for name in self._header if name]
        counts = collections.Counter(folded(n) for n in self.columns if not options.drops(n))
        for name in (name for name in self.columns if counts[folded(name)] > 1):
            problem = f"the header has this name twice; rename one, or use --drop {shown(name)}"
            raise InputError(problem, lines.number, name)

    def _record(self, first: str, delimiter: str) -> tuple[list[str], list[str], str]:
        """The cells from the line `first` on, the further lines that they span, and any fault.
        Those lines are put back, since a torn quote must not take them with it."""
        ahead, taken = itertools.tee(self._lines)
        style: Any = {"delimiter": delimiter, "skipinitialspace": True, "strict": True}
        reader, cells, fault = csv.reader(itertools.chain([first], ahead), **style), [], ""
        try:
            cells = next(reader, [])
        except csv.Error as error:
            fault = f"a quote is not closed or not doubled, or a cell is too long ({error})"
        self._lines.put_back(more := list(itertools.islice(taken, reader.line_num - 1)))
        # Where each line is a whole row as it stands, a TSV does not quote its cells.
        is_torn = fault or {line.count("\t") for line in more} == {first.count("\t")}
        if delimiter == "\t" and "\t" in first and is_torn and self.repairs_quotes:
            cells, more, fault = first.split("\t"), [], ""
        return list(map(str.strip, cells)), [] if fault and self.repairs_quotes else more, fault

    def _find_header(self, target: str, delimiter: str | None) -> tuple[str, list[str]]:
        lines, widest = self._lines, (0, 0, [""])
        wanted = set(map(folded, [target, *self._options.features]))
        lone: tuple[str, list[str]] | None = None
        for line in itertools.islice(lines, MAX_TITLE_LINES):
            if hint := re.fullmatch(r'"?sep=(.)"?', line.rstrip("\r\n")):
                delimiter = delimiter or hint[1]
                continue
            splits = [(mark, *self._record(line, mark)) for mark in delimiter or ",;\t|"]
            splits.sort(key=lambda split: -sum(map(bool, split[1])))
            names = [name for name in splits[0][1] if name]
            naming = [split for split in splits if wanted.intersection(map(folded, split[1]))]
            if lone and len(names) == 1 and not naming:
                lines.put_back([line])  # a table of one column
                return lone
            for mark, cells, more, _ in naming:
                if sum(map(bool, cells)) > 1:
                    if fault := lines.fault(line, lines.number):
                        raise fault
                    list(itertools.islice(lines, len(more)))
                    return mark, cells
                lone = (mark, cells)  # or else a title that happens to be the target's name
            widest = max(widest, (len(names), -lines.number, names))
        if self._options.features:
            raise InputError(no_known_feature(widest[2], self._options.features), -widest[1])
        problem = no_such_column(target, widest[2])
        advice = " (if they look wrong, set --delimiter or --encoding)" * (problem[-1] != "?")
        raise InputError(f"--target: {problem}{advice}", -widest[1])

    def _raw(self) -> Iterator[tuple[int, Any]]:
        lines, header, delimiter = self._lines, self._header, str(self.delimiter)
        for text in lines:
            line, row, torn = lines.number, list(map(str.strip, text.split(delimiter))), ""
            if '"' in text:
                row, more, torn = self._record(text, delimiter)
                text += "".join(itertools.islice(lines, len(more)))
            if fault := lines.fault(text, line) or (torn and InputError(torn, line)):
                yield line, fault
            elif any(row) and row[: len(header)] != header:
                yield line, row

    def _parse(self, line: int, raw: Any) -> dict[str, Any]:
        header = self._header
        if len(raw) < len(header) or any(raw[len(header) :]):
            problem = f"the row has {len(raw)} cells, and the header has {len(header)}"
            raise InputError(problem, line, header[min(len(raw), len(header) - 1)])
        cells = dict(zip(header, raw, strict=False))
        if cells.pop("", None) is not None:  # without a name, a first column is a frame's index
            for place in (i for i, name in enumerate(header) if i and raw[i] and not name):
                raise InputError(f"cell {place + 1} has a value, and no name in the header", line)
        return cells
