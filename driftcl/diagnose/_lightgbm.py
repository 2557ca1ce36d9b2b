"""LightGBM as a careful user runs it: with the calendar and past labels, refitted on a schedule."""

from __future__ import annotations

import collections
import datetime
import importlib.util
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from river.datasets.base import REG

from driftcl.diagnose._schedule import Schedule
from driftcl.diagnose._table import InputTable
from driftcl.streams._base import TaskRow

LIGHTGBM = "LightGBM, refitted"
N_REFITS = 8
MIN_ROWS, MAX_COLUMNS, MAX_CLASSES = 40, 300, 32
WINDOWS = (1, 4, 16, 64, 10**9)  # of labels, over which each mean is taken
MIN_ID_LEVELS, MAX_ID_COLUMNS = 10, 4
MAX_LEVELS = 400  # with more, trees overfit a category, and get only its label history
LEAVES, ROUNDS = (31, 6), (15, 40, 100)
SETTINGS = {"learning_rate": 0.1, "lambda_l2": 1, "max_bin": 63, "verbose": -1, "num_threads": 1}


def why_left_out(table: InputTable, schedule: Schedule) -> str | None:
    if importlib.util.find_spec("lightgbm") is None:
        return "To compare with LightGBM, install driftcl's 'compare' extra."
    if table.kind != REG and len(table.labels) > MAX_CLASSES:
        return f"LightGBM is left out, since it is slow with over {MAX_CLASSES} classes."
    if schedule.known[schedule.first] < MIN_ROWS:
        return "LightGBM is left out, since it would have too few labels to start from."
    return None


def refits(schedule: Schedule, n_classes: int) -> Any:
    """The rows before which it is refitted. Each class has trees of its own, and costs time."""
    return schedule.parts(N_REFITS if n_classes <= 8 else 2)


def _codes(cells: list[Any]) -> Any:
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(cell, len(numbers)) for cell in cells])


def label_history(keys: Any, targets: Any, known: Any, windows: tuple[int, ...]) -> list[Any]:
    """For each row, means of the last known `targets` with its key, and then the last one's row."""
    n, order = len(keys), np.argsort(keys, kind="stable")
    places = keys[order] * n + order
    start, stop = np.searchsorted(places, keys * n), np.searchsorted(places, keys * n + known)
    centre = targets.mean(axis=0)  # only so that the sums lose no digits
    sums = np.cumsum(np.vstack([0 * centre, targets[order] - centre]), axis=0)
    counts = [np.minimum(stop - start, window) for window in windows]
    means = [
        centre + (sums[stop] - sums[stop - it]) / np.where(it, it, np.nan)[:, None] for it in counts
    ]
    return [*means, np.where(stop > start, order[stop - 1], -1)]


class RefittedLightGBM:
    """Its trees' size, and whether it starts from the last label, are chosen on the unscored rows.

    The number of trees is the best in hindsight, so that any doubt goes in its favour.
    """

    def __init__(self, table: InputTable, rows: list[TaskRow], schedule: Schedule) -> None:
        self._schedule, labels = schedule, [y for _, y, _ in rows]
        self._classes = [] if table.kind == REG else list(dict.fromkeys(labels))
        self._classes += [None] * (len(self._classes) == 1)
        self._y = _codes(labels) if self._classes else np.array(labels, float)
        self._categories: list[int] = []
        self._starts: list[Any] = [None]
        self._X = np.column_stack([*self._columns(table, rows)])

    def _columns(self, table: InputTable, rows: list[TaskRow]) -> Iterator[Any]:
        schedule, n = self._schedule, len(rows)
        tasks = _codes([task if table.options.task else None for _, _, task in rows])
        names = collections.Counter(name for x, _, _ in rows for name in x)
        cells = {it: [x.get(it) for x, _, _ in rows] for it, _ in names.most_common(MAX_COLUMNS)}
        levels = [_codes(cells.pop(name)) for name in table.columns["Categories"] if name in cells]
        for codes in (tasks, *levels):
            if codes.max() < MAX_LEVELS:
                self._categories.append(len(self._categories))
                yield codes
        for name, column in cells.items():
            if name in table.columns["Times"]:
                yield np.array([_calendar(time) for time in column], float)
            else:
                yield np.array(column, float)
        yield schedule.times

        groups = [tasks, *[np.zeros(n, int)] * bool(tasks.max())]
        if schedule.moments and (season := schedule.season()):
            groups.append(
                _codes([*zip(tasks.tolist(), map(season[1], schedule.moments), strict=True)])
            )
        groups += [codes for codes in levels if codes.max() >= MIN_ID_LEVELS][:MAX_ID_COLUMNS]
        n_classes = len(self._classes)
        targets = np.eye(n_classes)[self._y] if n_classes > 2 else self._y[:, None].astype(float)
        for keys in groups:
            windows = WINDOWS[::2] if n_classes > 2 else WINDOWS
            *means, last = label_history(keys, targets, schedule.known, windows)
            yield from means
            if keys is tasks:
                yield np.where(last < 0, np.nan, schedule.times - schedule.times[last])
                self._starts += [] if n_classes else [np.nan_to_num(means[0][:, 0], nan=self._y[0])]

    def _fit_predict(self, n: int, rows: slice, leaves: int, start: Any) -> Any:
        """Fit the first n rows, and predict these after each number of `ROUNDS`."""
        import lightgbm

        n_classes = len(self._classes)
        goal: dict[str, Any] = {"objective": "binary" if n_classes else "regression"}
        if n_classes > 2:
            goal = {"objective": "multiclass", "num_class": n_classes}
        y = self._y[:n] if start is None else self._y[:n] - start[:n]
        data = lightgbm.Dataset(self._X[:n], y, categorical_feature=self._categories)
        model = lightgbm.train(SETTINGS | goal | {"num_leaves": leaves}, data, ROUNDS[-1])
        found = np.array([model.predict(self._X[rows], 0, it, num_threads=1) for it in ROUNDS])
        if n_classes == 2:
            return np.stack([1 - found, found], axis=-1)
        return found if start is None else found + start[rows]

    def _best(self, by_rounds: Any, rows: slice) -> tuple[float, Any]:
        """The least loss, and its predictions."""
        y, options = self._y[rows], []
        for found in by_rounds:
            losses = -np.log(found[range(len(y)), y] + 1e-6) if self._classes else (found - y) ** 2
            options.append((losses.mean(), found))
        return min(options, key=lambda option: option[0])

    def predictions(self) -> list[Any]:
        """For the scored rows."""
        schedule, n = self._schedule, self._schedule.known[self._schedule.first]
        held = slice(n - n // 4, n)
        choice = min(
            itertools.product(LEAVES, self._starts),
            key=lambda it: self._best(self._fit_predict(held.start, held, *it), held)[0],
        )
        edges = [*refits(schedule, len(self._classes)), len(self._y)]
        parts = [
            self._fit_predict(schedule.known[rows.start], rows, *choice)
            for rows in map(slice, edges, edges[1:])
        ]
        found = self._best(np.concatenate(parts, axis=1), slice(schedule.first, None))[1].tolist()
        if not self._classes:
            return found
        return [dict(zip(self._classes, it, strict=True)) for it in found]


def _calendar(time: datetime.datetime | None) -> tuple[Any, ...]:
    if time is None:
        return (None,) * 4
    return time.hour + time.minute / 60, time.weekday(), time.day, time.timetuple().tm_yday
