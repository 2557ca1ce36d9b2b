"""From lines of CSV or JSON, or from Parquet, to records: a dict of cells for each row."""

from __future__ import annotations

import collections
import csv
import difflib
import itertools
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import orjson

from driftcl.core._checks import shown
from driftcl.streams._cells import tidied
from driftcl.streams._frame import no_such_column
from driftcl.streams._lines import InputError, Lines

MAX_COLUMNS = 20_000
MAX_TITLE_LINES = 100
DELIMITERS = ",;\t|"


def folded(name: str) -> str:
    """A column's name without the differences that people do not mean: spaces and letter case."""
    return tidied(name).casefold()


class Records:
    """Iterating gives (line, raw record) cheaply. `cells` parses one, or says what is wrong."""

    columns: list[str] | None = None  # where they are known beforehand
    delimiter: str | None = None

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        raise NotImplementedError

    def cells(self, line: int, raw: Any) -> dict[str, Any]:
        return raw


def text_records(
    lines: Lines, target: str, delimiter: str | None, drop: Collection[str], exact: bool = True
) -> Records | None:
    """The CSV or JSON Lines reader that the first line calls for, or None if there is no line."""
    first = next((line for line in lines if line.strip()), None)
    if first is None:
        return None
    if "\0" in first:
        raise InputError("this is not a text file, or it needs --encoding", lines.number)
    if re.match(r"\s*\[\s*(\{|$)", first):
        raise InputError("this is a JSON array; write one object on each line", lines.number)
    lines.put_back(first)
    if first.lstrip().startswith("{"):
        return JsonLines(lines, exact)
    return Delimited(lines, target, delimiter, drop)


class JsonLines(Records):
    """With `exact`, a repeated key is an error. Without, the last wins, and parsing is quick."""

    def __init__(self, lines: Lines, exact: bool) -> None:
        self._lines = lines
        self._exact = exact

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        lines = self._lines
        return ((lines.number, text) for line in lines if (text := line.strip()))

    def cells(self, line: int, raw: Any) -> dict[str, Any]:
        try:
            value = None if self._exact else orjson.loads(raw)
        except orjson.JSONDecodeError:
            value = None  # Python's parser also takes NaN, and words its errors better
        try:
            value = json.loads(raw, object_pairs_hook=_without_repeats) if value is None else value
        except json.JSONDecodeError as error:
            raise InputError(
                f"this is not JSON: {error.msg} at character {error.colno}", line
            ) from None
        except (ValueError, RecursionError) as error:
            raise InputError(str(error), line) from None
        if type(value) is not dict:
            raise InputError(f"expected a JSON object, not {shown(value)}", line)
        return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        name = collections.Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {shown(name)} appears twice")
    return result


class Delimited(Records):
    """The header is the first line that names the target. Lines above it are titles."""

    def __init__(
        self, lines: Lines, target: str, delimiter: str | None, drop: Collection[str]
    ) -> None:
        self._lines = lines
        self.delimiter, header = self._find_header(target, delimiter)
        self._header = header
        while not header[-1]:
            header.pop()
        if len(header) > MAX_COLUMNS:
            problem = f"the header has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}"
            raise InputError(problem, lines.number)
        self.columns = [name for name in header if name]
        counts = collections.Counter(map(folded, self.columns))
        for name in self.columns:
            if counts[folded(name)] > 1 and folded(name) not in map(folded, drop):
                problem = f"the header has this name twice; rename one, or use --drop {shown(name)}"
                raise InputError(problem, lines.number, name)
        # A first column without a name is a data frame's row index.
        self._unnamed = [i for i, name in enumerate(header) if i and not name]

    def _find_header(self, target: str, delimiter: str | None) -> tuple[str, list[str]]:
        wanted, widest = folded(target), (0, 0, [""])
        lone: tuple[str, list[str]] | None = None
        for line in itertools.islice(self._lines, MAX_TITLE_LINES):
            if hint := re.fullmatch(r'"?sep=(.)"?', line.rstrip("\r\n")):
                delimiter = delimiter or hint[1]
                continue
            splits = [(mark, _split(line, mark)) for mark in delimiter or DELIMITERS]
            splits.sort(key=lambda split: -sum(map(bool, split[1])))
            n_names = sum(map(bool, splits[0][1]))
            if lone and n_names == 1 and not any(wanted in map(folded, c) for _, c in splits):
                self._lines.put_back(line)  # a table of one column
                return lone
            for mark, cells in splits:
                if wanted in map(folded, cells):
                    if sum(map(bool, cells)) > 1:
                        return mark, cells
                    lone = (mark, cells)  # or else a title that happens to be the target's name
            if n_names > widest[0]:
                widest = (n_names, self._lines.number, splits[0][1])
        names = [name for name in widest[2] if name]
        is_near = difflib.get_close_matches(wanted, list(map(folded, names)))
        advice = "" if is_near else " (if the header is not split right, set --delimiter)"
        raise InputError(f"--target: {no_such_column(target, names)}{advice}", widest[1] or None)

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        reader = csv.reader(
            self._lines, delimiter=self.delimiter or ",", skipinitialspace=True, strict=True
        )
        while True:
            line = self._lines.number + 1
            try:
                row = next(reader, None)
            except csv.Error as error:
                if "limit" in str(error):
                    limit = f"the limit of {csv.field_size_limit():,} characters"
                    problem = f"a quote is not closed, or a cell is over {limit}"
                else:
                    problem = f"a quote is not closed, or is not doubled inside its cell ({error})"
                # Raised here, it would end the iteration, and a caller may want to go on.
                yield line, InputError(problem, line)
                continue
            if row is None:
                return
            row = [cell.strip() for cell in row]
            if any(row) and row[: len(self._header)] != self._header:
                yield line, row

    def cells(self, line: int, raw: Any) -> dict[str, Any]:
        if isinstance(raw, InputError):
            raise raw
        header = self._header
        if len(raw) < len(header) or any(raw[len(header) :]):
            is_short = len(raw) < len(header)
            problem = f"the row has {len(raw)} cells, and the header has {len(header)}"
            raise InputError(problem, line, header[len(raw)] if is_short else header[-1])
        for place in self._unnamed:
            if raw[place]:
                raise InputError(f"cell {place + 1} has a value, and no name in the header", line)
        cells = dict(zip(header, raw, strict=False))
        cells.pop("", None)
        return cells


def _split(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


class Parquet(Records):
    """Here a "line" is a row's number."""

    def __init__(self, path: Path) -> None:
        try:
            import pyarrow.parquet
        except ImportError as error:
            raise ImportError("Parquet needs PyArrow: install driftcl's 'parquet' extra") from error
        self._file = pyarrow.parquet.ParquetFile(path)
        self.columns = [
            n for n in self._file.schema_arrow.names if not n.startswith("__index_level_")
        ]

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        with self._file:
            batches = self._file.iter_batches(1024, columns=self.columns, use_threads=False)
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)
