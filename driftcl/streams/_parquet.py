"""Parquet's records: of a file, or of a folder of parts."""

from __future__ import annotations

import itertools
import re
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from driftcl.core._identity import folded
from driftcl.streams._lines import Lines
from driftcl.streams._options import FileOptions
from driftcl.streams._records import Records

NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Parquet(Records):
    """Here a "line" is a row's number."""

    def __init__(self, lines: Lines, options: FileOptions, path: Path) -> None:
        super().__init__(lines, options)
        try:
            import pyarrow.dataset
        except ImportError as error:
            raise ImportError("Parquet needs PyArrow: install driftcl's 'parquet' extra") from error
        # In nanoseconds, the dates that stand for "never" would wrap round.
        parquet = pyarrow.dataset.ParquetFileFormat(coerce_int96_timestamp_unit="us")
        whole = pyarrow.dataset.dataset(path, format=parquet)
        self._parts = sorted(  # part 2 comes before part 10
            whole.get_fragments(), key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), p.path)
        )
        # The path itself may be a part, or lie within folders such as `shop=7`.
        outer = itertools.takewhile(lambda name: "=" in name, path.resolve().parent.parts[::-1])
        own = Path(*outer, path.resolve().name)
        paths = [own / Path(part.path).relative_to(path) for part in self._parts]
        self._partitions = _partitions(paths)
        self._blank = {name: None for part in self._parts for name in part.physical_schema.names}
        stored = (whole.schema.pandas_metadata or {}).get("columns", [])
        names = [str(column["name"]) for column in stored if column["pandas_type"] == "categorical"]
        self.kinds = dict.fromkeys(map(folded, names), "category")

    def _raw(self) -> Iterator[tuple[int, Any]]:
        rows = itertools.chain(*map(_rows, self._parts, self._partitions))
        return enumerate((self._blank | row for row in rows), 1)


def _rows(part: Any, partition: dict[str, Any]) -> Iterator[dict[str, Any]]:
    import pyarrow

    maps = [field.name for field in part.physical_schema if pyarrow.types.is_map(field.type)]
    partition = {k: v for k, v in partition.items() if k not in part.physical_schema.names}
    for batch in part.to_batches(batch_size=1024, use_threads=False):
        for row in batch.to_pylist():
            yield row | partition | {name: {str(k): v for k, v in row[name] or ()} for name in maps}


def _partitions(parts: list[Path]) -> list[dict[str, Any]]:
    """The values in each part's folders, such as `shop=007`. Arrow would make that one 7."""
    found: list[dict[str, Any]] = []
    for part in parts:
        pairs = (folder.split("=", 1) for folder in part.parts[:-1] if "=" in folder)
        found.append({name: urllib.parse.unquote(text) for name, text in pairs})
    for name in {name for values in found for name in values}:
        texts = {values.get(name, NO_PARTITION) for values in found} - {NO_PARTITION}
        are_numbers = all(re.fullmatch(r"-?\d{1,18}", text) for text in texts)
        are_codes = any(re.fullmatch(r"0\d\d+", text) for text in texts)  # unlike month=01
        are_numbers = are_numbers and not are_codes and len(set(map(int, texts))) == len(texts)
        read = int if are_numbers else str
        for values in found:
            values[name] = read(values[name]) if values.get(name) in texts else None
    return found
