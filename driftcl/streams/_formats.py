"""Tell a file's format from its start."""

from __future__ import annotations

import contextlib
import itertools
import re
from pathlib import Path
from typing import Any

from driftcl.streams._arff import Arff
from driftcl.streams._lines import MAX_LINE, InputError, Lines
from driftcl.streams._options import FileOptions
from driftcl.streams._parquet import Parquet
from driftcl.streams._records import Delimited, Json, JsonArray, Records


def open_records(path: Path, options: FileOptions, stack: contextlib.ExitStack) -> Records:
    """Of a file, or a folder of Parquet parts. The stack closes it."""
    binary: Any = None if path.is_dir() else stack.enter_context(path.open("rb"))
    lines = Lines(binary, options.encoding)
    is_parquet = binary is None or binary.peek(4)[:4] == b"PAR1"
    records = Parquet(lines, options, path) if is_parquet else text_records(lines, options)
    if records is None:
        raise InputError(f"{path} is empty")
    return records


def text_records(lines: Lines, options: FileOptions) -> Records | None:
    """The reader that the start of the text calls for, or None if there is no text."""
    start = ""
    while not (lines.is_spent or len(start) > MAX_LINE or re.search(r"(?m)^ *[^\s%]", start)):
        start += next(lines.blocks).removeprefix("\ufeff")
    if re.match(r"PAR1|BZh\d1AY|.*[\0-\b]", start[:100]):
        raise InputError("this is not text; save Excel as CSV, unpack it, or set --encoding")
    lines.blocks = itertools.chain([start], lines.blocks)
    if re.match(r"\s*(\{|\[\s*(\{|\]?\s*$))", start):
        records = (JsonArray if re.match(r"\s*(\[|\{[ \r]*\n)", start) else Json)(lines, options)
        # A table that was turned into JSON cell by cell has quotes around its numbers too.
        first, target = start[: start.find("}")], re.escape(options.target)
        is_quoted = re.search(rf'(?i)"{target}"\s*:\s*"-?\d|:\s*"-?\d+\.\d+"', first)
        records.is_typed = not is_quoted or bool(re.search(r'"\s*:\s*[-\d]', first))
        return records
    reader = Arff if re.match(r"(?i)(\s*%.*\n)*\s*@relation\s", start) else Delimited
    return reader(lines, options) if start.strip() else None
