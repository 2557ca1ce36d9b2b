"""The ways in which a column can bear on the target, each as a number for every row."""

from __future__ import annotations

import collections
import dataclasses
import itertools
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from driftcl.diagnose._residuals import Cycle, OrderFreeRows

MAX_LEVELS = 24  # of each category, the commonest
MAX_PAIRED = 8  # columns, whose products are terms too
MAX_CELLS = 12_000_000
MIN_ROWS = 5


@dataclasses.dataclass(frozen=True)
class Term:
    """`shape` is "level", "noise", "slope", "bend", "pair", "calendar" or "category"."""

    shape: str
    columns: tuple[str, ...] = ()
    level: Any = None  # of a category


def terms(rows: OrderFreeRows, limit: int) -> tuple[list[Term], Any]:
    """Up to `limit` terms and their values. The first is the level, which is 1 in every row."""
    limit = max(2, min(limit, MAX_CELLS // len(rows)))
    found = itertools.islice(_terms(rows), limit - 1)
    names, columns = [Term("level")], [np.ones(len(rows), np.float32)]
    for name, values in found:
        if np.ptp(values) > 0:
            names.append(name)
            # Centred flags would all repeat the level wherever one category holds for a while.
            centre = 0 if name.shape in ("category", "calendar") else values.mean()
            columns.append((values - centre).astype(np.float32))
    return names, np.column_stack(columns)


def _terms(rows: OrderFreeRows) -> Iterator[tuple[Term, Any]]:
    """The plainest come first, in case there is no room for all."""
    n, table = len(rows), rows.table
    numbers = {name: np.full(n, np.nan) for name in table.columns["Numbers"]}
    places: dict[Hashable, dict[Any, list[int]]] = collections.defaultdict(dict)
    for i in range(n):
        for name, value in rows.features(i).items():
            if value is None:
                continue
            if name in numbers:
                numbers[name][i] = value
            else:  # a level of a category, a tag, or a word of a text
                column, level = name if type(name) is tuple else (name, value)
                places[column].setdefault(level, []).append(i)
        if rows.tasks[i] is not None:
            places[table.options.task].setdefault(rows.tasks[i], []).append(i)
    slopes = {name: _standard(v) for name, v in numbers.items() if not np.isnan(v).all()}
    yield from ((Term("slope", (name,)), values) for name, values in slopes.items())
    for rank_flags in itertools.zip_longest(*(_flags(*item, n) for item in places.items())):
        yield from filter(None, rank_flags)
    for name, values in slopes.items():
        if len(np.unique(values)) > 3:
            yield Term("bend", (name,)), np.abs(values)
    two_levels = (next(_flags(*item, n), None) for item in places.items() if len(item[1]) == 2)
    paired = [*slopes.items(), *((t.columns[0], _standard(v)) for t, v in filter(None, two_levels))]
    for (first, a), (second, b) in itertools.combinations(paired[:MAX_PAIRED], 2):
        yield Term("pair", (first, second)), a * b


def _flags(column: Any, levels: dict[Any, list[int]], n: int) -> Iterator[tuple[Term, Any]]:
    ranked = sorted(levels.items(), key=lambda item: (-len(item[1]), str(item[0])))
    for level, where in ranked[: 1 if len(ranked) == 2 else MAX_LEVELS]:
        if len(where) >= MIN_ROWS:
            flag = np.bincount(where, minlength=n).astype(float)
            if isinstance(column, Cycle):
                yield Term("calendar", (column.column,)), flag
            else:
                yield Term("category", (column,), level), flag


def _standard(values: Any) -> Any:
    """In standard deviations, with outliers clipped and missing values at the mean."""
    low, high = np.nanquantile(values, [0.01, 0.99])
    clipped = np.clip(values, low, high) if low < high else np.sign(values - low)
    clipped = clipped / max(np.nanmax(np.abs(clipped)), 1e-300)  # so that squares cannot overflow
    return np.nan_to_num((clipped - np.nanmean(clipped)) / max(np.nanstd(clipped), 1e-15))
