"""Long streams with nightly labels: the boosted learners beside LightGBM refitted every night.

The folder holds a NAME.parquet for each stream, with `time`, the target `y` and perhaps `task`.
Without one, a generated stream is used. A stream is cut into 200 nights. Each night's rows are
predicted, and then learnt. Refitting takes long, so both sides are scored on every sixth pair of
nights in the second half, and the peer's time for the other nights is interpolated.
"""

from __future__ import annotations

import statistics
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import common
import lightgbm
import numpy as np
import pandas as pd
from refitted import mean_loss

import driftcl

MAX_ROWS, NIGHTS = 300_000, 200
REFITS = range(104, NIGHTS - 1, 6)
LABEL_RATES = (1.0, 0.3, 0.05, 0.002)
MIN_ID_LEVELS, MAX_CATEGORY_LEVELS = 10, 400  # LightGBM overfits categories with more levels
PEER = {"lambda_l2": 5, "max_bin": 127, "feature_fraction": 0.7, "min_data_in_leaf": 40}
PEER |= {"verbose": -1, "num_threads": 1, "seed": 0}
# Leaves, rounds and learning rate. Each is also stopped at a half and a quarter of its rounds.
SIZES, MULTICLASS_SIZES = [(15, 120, 0.1), (80, 200, 0.08)], [(24, 40, 0.15)]


class Stream(NamedTuple):
    X: pd.DataFrame
    y: Any
    n_classes: int
    tasks: Any
    night: int

    def nights(self, first: int, n: int = 1) -> slice:
        return slice(first * self.night, (first + n) * self.night)

    def scored(self, values: Any) -> Any:
        return np.concatenate([values[self.nights(first, 2)] for first in REFITS])


class Score(NamedTuple):
    loss: float
    seconds: float


def as_stream(frame: pd.DataFrame) -> Stream:
    night = min(len(frame), MAX_ROWS) // NIGHTS
    X = frame[: night * NIGHTS].copy()
    y, tasks = X.pop("y"), X.pop("task").to_numpy() if "task" in X else None
    if y.nunique() > 2 and pd.api.types.is_numeric_dtype(y):
        return Stream(X, y.to_numpy(float), 0, tasks, night)
    return Stream(X, pd.factorize(y)[0], y.nunique(), tasks, night)


def generated(n: int) -> pd.DataFrame:
    """Orders of customers who differ in their level, and in how they take to an offer."""
    random = np.random.default_rng(0)
    customers, offer, size = (
        random.integers(n // 50, size=n),
        random.random(n) < 0.3,
        random.random(n),
    )
    level, response = random.normal(size=(2, n // 50))
    y = level[customers] + response[customers] * offer + np.sin(6 * size) + random.normal(size=n)
    columns = {"customer": [f"c{k}" for k in customers], "offer": offer, "size": size, "y": y}
    return pd.DataFrame({"time": pd.date_range("2024-01-01", periods=n, freq="min"), **columns})


def ours(stream: Stream) -> Score:
    model = driftcl.BoostedClassifier() if stream.n_classes else driftcl.BoostedRegressor()
    issued, start = [], time.process_time()
    for rows in map(stream.nights, range(NIGHTS)):
        X, task = stream.X[rows], None if stream.tasks is None else stream.tasks[rows]
        if isinstance(model, driftcl.BoostedClassifier):
            found = model.predict_proba_many(X, task=task)
            issued.append(found.reindex(columns=range(stream.n_classes), fill_value=0.0))
        else:
            issued.append(model.predict_many(X, task=task))
        model.learn_many(X, stream.y[rows], task=task)
    seconds = time.process_time() - start
    return Score(mean_loss(stream.scored(np.concatenate(issued)), stream.scored(stream.y)), seconds)


def label_history(stream: Stream, ids: Any) -> Any:
    """Each id's count and fading averages of its labels, as they were at the start of the night."""
    labels = np.eye(stream.n_classes)[stream.y] if stream.n_classes else stream.y[:, None]
    by_id = pd.DataFrame(labels[:, stream.n_classes == 2 :]).groupby(ids)
    rates = LABEL_RATES[2:] if stream.n_classes > 2 else LABEL_RATES
    means = [by_id.ewm(alpha=rate).mean().droplevel(0).sort_index() for rate in rates]
    after = np.column_stack([*means, by_id.cumcount() + 1])
    known, before = np.full((ids.max() + 1, after.shape[1]), np.nan), np.empty_like(after)
    for rows in map(stream.nights, range(NIGHTS)):
        before[rows] = known[ids[rows]]
        last = rows.start + np.flatnonzero(~pd.Index(ids[rows]).duplicated(keep="last"))
        known[ids[last]] = after[last]
    return before


def peer_table(stream: Stream) -> tuple[Any, list[int]]:
    """The features with the calendar and each id's history, and which are categories."""
    X = stream.X.copy() if stream.tasks is None else stream.X.assign(task=stream.tasks.astype(str))
    when = X.pop("time")
    X["at hour"], X["on weekday"] = when.dt.hour + when.dt.minute / 60, when.dt.day_of_week
    X["on day"], X["days in"] = when.dt.day_of_year, (when - when.min()) / pd.Timedelta(days=1)
    codes = {
        name: pd.factorize(X[name])[0] + 1 for name in X.select_dtypes(exclude=["number", "bool"])
    }
    ids = [np.zeros(len(X), int), *(c for c in codes.values() if c.max() >= MIN_ID_LEVELS)]
    table = [X.assign(**codes).astype(float), *(label_history(stream, column) for column in ids)]
    few = [name for name, column in codes.items() if column.max() <= MAX_CATEGORY_LEVELS]
    return np.column_stack(table).astype(np.float32), list(map(X.columns.get_loc, few))


def peers(stream: Stream) -> Iterator[Score]:
    """One for each size and stopping point. Its time is that of a fit for every night."""
    (table, categories), goal = peer_table(stream), {"objective": "regression"}
    if stream.n_classes:
        many = {"objective": "multiclass", "num_class": stream.n_classes}
        goal = many if stream.n_classes > 2 else {"objective": "binary"}
    for leaves, rounds, rate in MULTICLASS_SIZES if stream.n_classes > 2 else SIZES:
        settings = PEER | goal | {"num_leaves": leaves, "learning_rate": rate}
        issued: dict[int, list[Any]] = {rounds // part: [] for part in (1, 2, 4)}
        seconds = 0.0
        for night in REFITS:
            known, start = stream.nights(0, night), time.process_time()
            data = lightgbm.Dataset(table[known], stream.y[known], categorical_feature=categories)
            model = lightgbm.train(settings, data, rounds)
            seconds += time.process_time() - start
            for stop in issued:
                issued[stop].append(model.predict(table[stream.nights(night, 2)], 0, stop))
        seconds *= sum(range(NIGHTS)) / sum(REFITS)  # a fit takes time in proportion to its rows
        for stop, found in issued.items():
            p = np.concatenate(found)
            p = np.column_stack([1 - p, p]) if stream.n_classes == 2 else p
            yield Score(mean_loss(p, stream.scored(stream.y)), seconds * stop / rounds)


def compare(frames: dict[str, pd.DataFrame]) -> None:
    lines, ratios = [], []
    for name, frame in frames.items():
        stream = as_stream(frame)
        own, peer = ours(stream), min(peers(stream))
        ratios.append(own.loss / peer.loss)
        seconds = f"{own.seconds:,.0f}", f"{peer.seconds:,.0f}"
        lines.append([name, f"{len(stream.y):,}", f"{ratios[-1]:.3f}", *seconds])
    lines.append(["Median", "", f"{statistics.median(ratios):.3f}", "", ""])
    header = ["Stream", "Rows", "Loss over LightGBM's", "CPU seconds, ours", "LightGBM's"]
    common.table("Beside the best LightGBM in hindsight, refitted every night", header, lines)


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    options = parser.parse_args()
    warnings.simplefilter("ignore", driftcl.DriftclWarning)
    paths = sorted(options.folder.glob("*.parquet")) if options.folder else []
    found = {p.stem: pd.read_parquet(p) for p in paths if p.stem in (options.only or [p.stem])}
    compare(found or {"generated": generated(2000 if options.quick else 100_000)})
