"""The boosted learners' time and memory: beside peers, by size, and over a long life."""

from __future__ import annotations

import datetime
import functools
import gc
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import common
import lightgbm
import numpy as np
import pandas as pd
from boosted_drift import as_rows
from river import forest
from river.datasets import synth

import driftcl

STRETCH = 500


def curved(n: int, n_features: int, n_classes: int, random: Any) -> list[Any]:
    X = random.normal(size=(n, n_features))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] + random.normal(0, 0.3, n)
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)
    return as_rows(X, y)


def serve(make: Any, rows: list[Any]) -> Iterator[None]:
    model = make()
    for start in range(0, len(rows), STRETCH):
        for x, y in rows[start : start + STRETCH]:
            model.predict_one(x)
            model.learn_one(x, y)
        yield


def beside_river(n: int, repeats: int) -> None:
    cases = {
        "Friedman": (synth.Friedman(seed=0), driftcl.BoostedRegressor, forest.ARFRegressor),
        "Hyperplane": (synth.Hyperplane(seed=0), driftcl.BoostedClassifier, forest.ARFClassifier),
        "Agrawal": (synth.Agrawal(2, seed=0), driftcl.BoostedClassifier, forest.ARFClassifier),
    }
    lines = []
    for name, (stream, *kinds) in cases.items():
        rows = list(stream.take(n))
        runs = {
            k.__name__: functools.partial(serve, functools.partial(k, seed=0), rows) for k in kinds
        }
        ours, theirs = (1e6 * taken / n for taken in common.fastest(runs, repeats).values())
        cells = f"{ours:.0f}", kinds[1].__name__, f"{theirs:,.0f}", f"{theirs / ours:.1f}"
        lines.append([name, len(rows[0][0]), *cells])
    header = ["Stream", "Features", "Boosted, µs", "River", "River, µs", "Ratio"]
    common.table(f"Predict + learn, over the first {n:,} rows", header, lines)


def beside_lightgbm(n: int) -> None:
    """Whole frames of 10 numbers, beside one fit of 200 trees with 80 leaves."""
    rows, y = zip(*curved(n, 10, 0, np.random.default_rng(0)), strict=True)
    plain, y = pd.DataFrame(rows).add_prefix("x"), np.array(y)
    hours = pd.Timestamp("2024") + pd.to_timedelta(np.arange(n) // 12, "h")
    frames = {"10 numbers": plain, "The same and a date": plain.assign(time=hours)}
    lines = [[name, *frame_times(X, y, np.arange(n) % 12)] for name, X in frames.items()]
    header = ["Columns", "learn_many", "LightGBM's fit", "predict_many", "LightGBM's"]
    common.table(f"Seconds for {n:,} rows of 12 tasks", [*header, "On two threads"], lines)


def frame_times(X: pd.DataFrame, y: Any, tasks: Any) -> list[str]:
    table = X.assign(task=pd.Categorical(tasks))
    if "time" in X:
        table = table.assign(time=X.time.dt.hour, day=X.time.dt.day_of_week, month=X.time.dt.month)
    ours = driftcl.BoostedRegressor()
    theirs = lightgbm.LGBMRegressor(n_estimators=200, num_leaves=80, n_jobs=1, verbose=-1)
    fits = {
        "ours": lambda: ours.learn_many(X, y, task=tasks),
        "theirs": lambda: theirs.fit(table, y),
    }
    halves = np.array_split(np.arange(len(y)), 2)
    with ThreadPoolExecutor(2) as pool:
        predictions = {
            "ours": lambda: ours.predict_many(X, tasks),
            "theirs": lambda: theirs.predict(table),
            "threads": lambda: list(
                pool.map(lambda half: ours.predict_many(X.iloc[half], tasks[half]), halves)
            ),
        }
        seconds = [*common.fastest(fits, 1).values(), *common.fastest(predictions, 3).values()]
    return [f"{taken:.1f}" for taken in seconds]


def timed(model: Any, rows: list[Any]) -> Any:
    """Each row's seconds of this thread's own time, so that other processes do not count."""
    gc.collect()
    gc.freeze()
    seconds = np.zeros(len(rows))
    for i, (x, y) in enumerate(rows):
        start = time.thread_time()
        model.predict_one(x)
        model.learn_one(x, y)
        seconds[i] = time.thread_time() - start
    return seconds


def figures(model: Any, seconds: Any) -> list[str]:
    megabytes = model._raw_memory_usage / 1e6
    return [f"{1e6 * seconds.mean():.0f}", f"{1e3 * seconds.max():.1f}", f"{megabytes:.1f}"]


FIGURES = ["µs a row", "Slowest row, ms", "Memory, MB"]


def by_size(n: int) -> None:
    lines = []
    sizes = [(10, 0, 0), (20, 0, 0), (20, 0, 100), (80, 0, 0), (320, 0, 0)]
    for n_features, n_classes, delay in sizes + [(20, k, 0) for k in (2, 7, 32, 100)]:
        model = (driftcl.BoostedClassifier if n_classes else driftcl.BoostedRegressor)(delay)
        rows = curved(n, n_features, n_classes, np.random.default_rng(0))
        # Both runs do the same work at each row, so a pause in only one of them is the machine's.
        seconds = np.minimum(timed(model.clone(), rows), timed(model, rows))
        lines.append([n_features, n_classes or "", delay, *figures(model, seconds)])
    model, rows = driftcl.BoostedRegressor(), curved(n, 10, 0, np.random.default_rng(0))
    for i, (x, _) in enumerate(rows):
        x["time"] = datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=i)
    seconds = np.minimum(timed(model.clone(), rows), timed(model, rows))
    lines.append(["10 and a date", "", 0, *figures(model, seconds)])
    common.table(f"Over {n:,} rows", ["Features", "Classes", "Delay", *FIGURES], lines)


def long_life(block: int, n_blocks: int, n_ids: int = 0) -> None:
    random, model, lines = np.random.default_rng(0), driftcl.BoostedRegressor(), []
    effects = random.normal(size=n_ids)

    def draw(n: int) -> list[Any]:
        rows = curved(n, 20, 0, random)
        if not n_ids:
            return rows
        pairs = zip(rows, random.integers(n_ids, size=n), strict=True)
        return [({**x, "customer": f"c{k}"}, y + effects[k]) for (x, y), k in pairs]

    slowest = 0.0
    for count in range(1, n_blocks + 1):
        seconds = timed(model, draw(block))
        slowest = max(slowest, seconds.max())
        if count in (2, 6, n_blocks):
            error = np.mean([(model.predict_one(x) - y) ** 2 for x, y in draw(block // 10)])
            cells = *figures(model, seconds), f"{1e3 * slowest:.1f}", f"{error:.3f}"
            lines.append([f"{count * block:,}", *cells])
    title = f"20 features and {n_ids:,} ids, over the last {block:,} rows; noise variance 0.09"
    common.table(title, ["Rows", *FIGURES, "Slowest so far, ms", "MSE"], lines)


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--only", choices=["river", "frames", "size", "life"])
    options = parser.parse_args()
    if options.only in (None, "river"):
        beside_river(*((500, 1) if options.quick else (10_000, 1)))
    if options.only in (None, "frames"):
        beside_lightgbm(1000 if options.quick else 300_000)
    if options.only in (None, "size"):
        by_size(500 if options.quick else 25_000)
    if options.only in (None, "life"):
        for n_ids in (0, 100_000):
            long_life(*((500, 2) if options.quick else (50_000, 60)), n_ids)
