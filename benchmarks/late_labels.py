"""The adaptive learners with prompt and late labels, beside linear and naive peers.

The folder is as for real_streams.py, and its files may have a `time` column. Every model gets the
calendar and the task. The peer is the best in hindsight, for each stream and each delay.
"""

from __future__ import annotations

import collections
import math
import statistics
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import common
import pandas as pd
from real_streams import WARM_UP, features, kind_of, load
from river import linear_model, optim, preprocessing

import driftcl

ROWS, DELAY = 20_000, 100
LEAST_CHANCE = 1e-4  # so that no one row decides a log-loss


class Average:
    """The naive forecast: a fading average of the labels, for each task or for all."""

    def __init__(self, rate: float, labels: list[Any], by_task: bool) -> None:
        self.rate, self.labels, self.by_task = rate, labels, by_task
        self.means: dict[Any, dict[Any, float]] = {}
        self.counts: collections.Counter[Any] = collections.Counter()
        self.latest = dict.fromkeys(labels or [None], 0.0)

    def learn_one(self, x: Any, y: Any, task: Any = None) -> None:
        key = task if self.by_task else None
        self.counts[key] += 1
        rate, old = max(self.rate, 1 / self.counts[key]), self.means.get(key, self.latest)
        seen = {label: float(label == y) for label in self.labels} or {None: y}
        self.means[key] = self.latest = {k: old[k] + rate * (seen[k] - old[k]) for k in old}

    def predict_one(self, x: Any, task: Any = None) -> float:
        return self.means.get(task if self.by_task else None, self.latest)[None]

    def predict_proba_one(self, x: Any, task: Any = None) -> dict[Any, float]:
        means = self.means.get(task if self.by_task else None, self.latest)
        return {label: 0.98 * mean + 0.02 / len(means) for label, mean in means.items()}


def loss(model: Any, rows: list[Any], delay: int, has_classes: bool) -> float:
    total = 0.0
    try:
        for i, (x, y, keywords) in enumerate(rows):
            if has_classes:
                error = -math.log(
                    max(model.predict_proba_one(x, **keywords).get(y, 0), LEAST_CHANCE)
                )
            else:
                error = (model.predict_one(x, **keywords) - y) ** 2
            total += error * (i >= WARM_UP)
            if i >= delay:
                model.learn_one(*rows[i - delay][:2], **rows[i - delay][2])
    except OverflowError:
        return math.inf
    return total / (len(rows) - WARM_UP) if math.isfinite(total) else math.inf


def encoded(rows: list[Any]) -> Iterator[Any]:
    """Scaled numbers, and a flag for each category, part of the calendar and task."""
    scaler = preprocessing.StandardScaler()
    for x, y, keywords in rows:
        words = {name: value for name, value in x.items() if isinstance(value, str)} | keywords
        if when := x.get("time"):
            words |= {"hour": when.hour, "day": when.weekday(), "month": when.month}
            words["hour of the week"] = (when.weekday(), when.hour)
        numbers = {k: v for k, v in x.items() if isinstance(v, int | float) and v == v}
        scaler.learn_one(numbers)  # features are known at once, even if labels are late
        yield scaler.transform_one(numbers) | {f"{k}={v}": 1.0 for k, v in words.items()}, y, {}


def linear_peers(kind: str, scale: float, quick: bool) -> Iterator[Any]:
    settings = [(optim.SGD(0.01), 0.01), (optim.SGD(0.001), 0.003), (optim.SGD(0.003), 0.3)]
    settings += [(optim.SGD(0.05), 0.05)] + [(optim.AdaGrad(a * scale), 0.01) for a in (0.1, 0.5)]
    for optimizer, level_rate in settings[: 1 if quick else None]:
        if kind == "classes":
            yield linear_model.SoftmaxRegression(optimizer)
        elif kind == "binary":
            yield linear_model.LogisticRegression(optimizer, intercept_lr=level_rate)
        else:
            yield linear_model.LinearRegression(optimizer, intercept_lr=level_rate)


def raw_rows(frame: pd.DataFrame) -> list[Any]:
    """(x, y, keywords), with the time as a time and the task as a keyword."""
    table = features(frame)
    if "time" in table:
        table = table.assign(time=pd.to_datetime(table["time"], format="ISO8601"))
    ys = (frame.y.astype(bool) if kind_of(frame) == "binary" else frame.y).tolist()
    tasks = [{"task": task} for task in frame.task] if "task" in frame else [{}] * len(ys)
    return list(zip(table.to_dict("records"), ys, tasks, strict=True))


def ratios(frame: pd.DataFrame, quick: bool) -> list[float]:
    kind, rows = kind_of(frame), raw_rows(frame)
    has_classes, for_river = kind != "regression", list(encoded(rows))
    labels, scale = (list({y for _, y, _ in rows}), 1.0) if has_classes else ([], frame.y.std())
    ours, found = driftcl.AdaptiveClassifier if has_classes else driftcl.AdaptiveRegressor, []
    for delay, settings in [(0, ["auto"]), (DELAY, ["auto", DELAY, 0])]:
        peers = [(model, for_river) for model in linear_peers(kind, scale, quick)]
        for by_task in {False, "task" in frame}:
            peers += [(Average(r, labels, by_task), rows) for r in (1, 0.3, 0.05, 0.01, 0.001)]
        best = min(loss(model, its_rows, delay, has_classes) for model, its_rows in peers)
        found += [loss(ours(delay=told), rows, delay, has_classes) / best for told in settings]
    return found


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore", driftcl.DriftclWarning)
    frames = load(options.folder, 2000 if options.quick else ROWS)
    found = {name: ratios(f, options.quick) for name, f in frames.items() if "text" not in f}
    columns = list(zip(*found.values(), strict=True))
    found["Geometric mean"] = list(map(statistics.geometric_mean, columns))
    common.table(
        f"Loss over the best linear or naive peer's, with labels prompt or {DELAY} rows late",
        ["Stream", "Prompt", "Late", f"Late, delay={DELAY}", "Late, delay=0"],
        [[name, *(f"{ratio:.2f}" for ratio in row)] for name, row in found.items()],
    )


if __name__ == "__main__":
    main()
