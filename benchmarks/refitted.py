"""LightGBM as a careful user runs it: with the calendar and recent labels, and on a schedule."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from late_labels import LEAST_CHANCE
from real_streams import WARM_UP, features, kind_of

GROWTH = 1.07  # it is refitted whenever the labelled rows have grown by this much
LABEL_RATES = (1.0, 0.3, 0.05, 0.01, 0.001)
SETTINGS = {"lambda_l2": 1, "max_bin": 63, "verbose": -1, "num_threads": 1, "seed": 0}


def as_numbers(frame: pd.DataFrame, is_forecast: bool) -> tuple[pd.DataFrame, list[str]]:
    """The features, and the names of the categories. A forecast may use the task and the date."""
    table = features(frame).copy()
    if "time" in table:
        when = pd.to_datetime(table.pop("time"), format="ISO8601")
        table = table.assign(
            at_hour=when.dt.hour, on_day=when.dt.day_of_week, in_month=when.dt.month
        )
        if is_forecast:
            table["days_in"] = (when - when.iloc[0]) / pd.Timedelta(days=1)
    if is_forecast and "task" in frame:
        table["task"] = frame.task.astype(str)
    categories = list(table.select_dtypes(exclude=["number", "bool"]))
    codes = {name: pd.factorize(table[name])[0] for name in categories}
    return table.assign(**codes).astype(float), categories


def targets(frame: pd.DataFrame) -> tuple[Any, int]:
    """Numbers, or class numbers and how many there are."""
    if kind_of(frame) == "regression":
        return frame.y.to_numpy(float), 0
    return pd.factorize(frame.y)[0], frame.y.nunique()


def known_labels(y: Any, n_classes: int, groups: Any, delay: int) -> Any:
    """Fading averages of the labels that have arrived, in each row's group or else the latest."""
    seen = np.eye(n_classes)[y] if n_classes else y[:, None]
    rates = np.array(LABEL_RATES[: 2 if n_classes > 8 else None])[:, None]
    latest, by_group, lines = np.zeros((len(rates), seen.shape[1])), {}, []
    for i, group in enumerate(groups):
        lines.append(by_group.get(group, (latest, 0))[0].ravel())
        if i >= delay:
            means, count = by_group.get(groups[i - delay], (latest, 0))
            latest = means + np.maximum(rates, 1 / (count + 1)) * (seen[i - delay] - means)
            by_group[groups[i - delay]] = latest, count + 1
    return np.array(lines)


def fitted(X: Any, y: Any, n_classes: int, categories: list[int], size: tuple) -> Any:
    """A function from rows to predictions, or to each class's probability."""
    leaves, rounds, rate = size
    goal = {"objective": "binary" if n_classes else "regression"}
    if n_classes > 2:
        goal = {"objective": "multiclass", "num_class": n_classes}
    settings = SETTINGS | goal | {"num_leaves": leaves, "learning_rate": rate}
    model = lightgbm.train(settings, lightgbm.Dataset(X, y, categorical_feature=categories), rounds)
    if n_classes == 2:
        return lambda rows: np.column_stack([1 - (chance := model.predict(rows)), chance])
    return model.predict


def mean_loss(guesses: Any, y: Any) -> float:
    if guesses.ndim == 1:
        return float(np.mean((guesses - y) ** 2))
    return float(-np.log(np.maximum(guesses[np.arange(len(y)), y], LEAST_CHANCE)).mean())


def refitted_losses(frame: pd.DataFrame, delay: int) -> Iterator[float]:
    """The test-then-train loss of each size of model."""
    (table, names), (y, n_classes), n = as_numbers(frame, True), targets(frame), len(frame)
    groupings = [[None] * n] + ([frame.task.tolist()] if "task" in frame else [])
    X = np.hstack([table, *(known_labels(y, n_classes, groups, delay) for groups in groupings)])
    categories = list(map(table.columns.get_loc, names))
    for size in [(8, 40, 0.1)] if n_classes > 2 else [(31, 100, 0.08), (6, 60, 0.08)]:
        guesses, start = [], WARM_UP
        while start < n:
            predict = fitted(X[: start - delay], y[: start - delay], n_classes, categories, size)
            guesses.append(predict(X[start : int(start * GROWTH)]))
            start = int(start * GROWTH)
        yield mean_loss(np.concatenate(guesses), y[WARM_UP:])


def pooled_guesses(frame: pd.DataFrame, held: Any) -> Any:
    """The guesses for the held-out rows of whichever size of model fits them better."""
    (table, names), (y, n_classes) = as_numbers(frame, False), targets(frame)
    X, categories = table.to_numpy(), list(map(table.columns.get_loc, names))
    guesses = [
        fitted(X[~held], y[~held], n_classes, categories, size)(X[held])
        for size in [(31, 100, 0.1), (6, 60, 0.08)]
    ]
    return min(guesses, key=lambda found: mean_loss(found, y[held]))
