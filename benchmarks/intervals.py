"""Coverage and interval score of the regressors, beside three other ways to an interval.

The folder is as for real_streams.py. Every method is scored on the rows after the first 500, with
labels prompt or 100 rows late. No target here is negative, so every method's bounds are held at 0.
The peers get the calendar and the task, and each is the best of its settings in hindsight.
"""

from __future__ import annotations

import statistics
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import common
import lightgbm
import numpy as np
import pandas as pd
from late_labels import DELAY, ROWS, encoded, linear_peers, raw_rows
from real_streams import WARM_UP, features, kind_of, load
from river import conf

import driftcl

LEVELS = (0.5, 0.9, 0.99)
LEARNERS = {"adaptive": driftcl.AdaptiveRegressor, "boosted": driftcl.BoostedRegressor}


def covered(bounds: Any, y: Any) -> Any:
    return ((bounds[:, 0] <= y) & (y <= bounds[:, 1]))[WARM_UP:]


def score(bounds: Any, y: Any) -> float:
    """The mean of the 90% interval's width, plus 20 times the distance of any miss."""
    lower, upper = np.maximum(bounds[WARM_UP:], 0 if y.min() >= 0 else -np.inf).T
    misses = np.maximum(lower - y[WARM_UP:], 0) + np.maximum(y[WARM_UP:] - upper, 0)
    return float(np.nan_to_num(np.mean(upper - lower + 20 * misses), nan=np.inf))


def ours(model: Any, rows: list[Any], delay: int) -> tuple[Any, Any]:
    """The forecasts, and the bounds as [level, row, end]."""
    forecasts, bounds = [], []
    for i, (x, _, keywords) in enumerate(rows):
        forecasts.append(model.predict_one(x, **keywords))
        intervals = [model.predict_interval_one(x, level, **keywords) for level in LEVELS]
        bounds.append([(interval.lower, interval.upper) for interval in intervals])
        if i >= delay:
            model.learn_one(*rows[i - delay][:2], **rows[i - delay][2])
    return np.array(forecasts), np.array(bounds).swapaxes(0, 1)


def recent_errors(forecasts: Any, y: Any, delay: int) -> Any:
    """The same forecasts, plus plain quantiles of the last 1,000 errors that are known."""
    window = pd.Series(y - forecasts).rolling(1000, min_periods=1)
    return np.column_stack([forecasts + window.quantile(q).shift(delay + 1) for q in (0.05, 0.95)])


def jackknives(rows: list[Any], y: Any, delay: int, quick: bool) -> Iterator[Any]:
    """River's jackknife, on its linear models and on the boosted regressor."""
    for_river = list(encoded(rows))
    bases = [(model, for_river) for model in linear_peers("regression", y.std(), quick)]
    for base, its_rows in [*bases, (Asked(delay), rows)]:
        model, bounds = conf.RegressionJackknife(base, 0.9, window_size=1000), []
        try:
            for i, (x, _, keywords) in enumerate(its_rows):
                interval = model.predict_one(x, with_interval=True, **keywords)
                bounds.append((interval.lower, interval.upper))
                if i >= delay:
                    x, target, base.keywords = its_rows[i - delay]
                    model.learn_one(x, target, **base.keywords)
        except OverflowError:
            continue
        yield np.array(bounds)


class Asked:
    """The jackknife measures its error without the task, so this remembers it."""

    def __init__(self, delay: int) -> None:
        self.model, self.keywords = driftcl.BoostedRegressor(delay=delay), {}
        self.learn_one = self.model.learn_one

    def predict_one(self, x: Any, **keywords: Any) -> float:
        return self.model.predict_one(x, **(keywords or self.keywords))


def lightgbms(frame: pd.DataFrame, delay: int, quick: bool) -> Iterator[Any]:
    """Quantile loss, refitted whenever the labelled rows have grown by 10%.

    It also gets the averages of the labels known so far, for the stream and for the task. It fits
    the target itself, or its distance from the task's last one.
    """
    X, y = features(frame), frame.y
    if "time" in X:
        when = pd.to_datetime(X.pop("time"), format="ISO8601").dt
        X = X.assign(**{f"time_{k}": getattr(when, k) for k in ("hour", "day_of_week", "month")})
    X = X.assign(task=frame.task.astype(str) if "task" in frame else "")
    known = pd.DataFrame({"row": frame.index + delay + 1, "task": X.task})
    asked = pd.DataFrame({"row": frame.index, "task": X.task})
    for rate in (0.01, 0.05, 0.3, 1.0):
        X[f"all_{rate}"] = y.ewm(alpha=rate).mean().shift(delay + 1)
        means = known.assign(mean=y.groupby(X.task).ewm(alpha=rate).mean().droplevel(0))
        X[f"own_{rate}"] = pd.merge_asof(asked, means, on="row", by="task")["mean"]
    last = X["own_1.0"].fillna(X["all_1.0"]).fillna(0).to_numpy()
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
    for leaves, offset in [(31, last), (6, last), (31, 0 * last), (6, 0 * last)][: 4 - 3 * quick]:
        settings = {"objective": "quantile", "num_leaves": leaves, "max_bin": 63, "verbose": -1}
        bounds, start = np.zeros((len(y), 2)), WARM_UP
        while start < len(y):
            stop, seen = int(start * 1.1), start - delay
            data = lightgbm.Dataset(X[:seen], (y - offset)[:seen], free_raw_data=False)
            for end, q in enumerate((0.05, 0.95)):
                trees = lightgbm.train(settings | {"alpha": q, "num_threads": 1}, data, 60)
                bounds[start:stop, end] = offset[start:stop] + trees.predict(X[start:stop])
            start = stop
        yield np.sort(bounds, axis=1)


def measure(frame: pd.DataFrame, delay: int, quick: bool) -> tuple[list[str], dict[str, float]]:
    """Cells on coverage, and scores over that of the recent errors of each learner's forecasts."""
    rows, y = raw_rows(frame), frame.y.to_numpy(float)
    tasks = [keywords for _, _, keywords in rows]
    cells, ratios = [], {}
    for name, learner in LEARNERS.items():
        forecasts, bounds = ours(learner(delay=delay), rows, delay)
        plain = score(recent_errors(forecasts, y, delay), y)
        ratios[name] = score(bounds[1], y) / plain
        cells.append(" / ".join(f"{100 * covered(each, y).mean():.1f}" for each in bounds))
    by_task = pd.Series(covered(bounds[1], y)).groupby([str(task) for task in tasks[WARM_UP:]])
    cells.append(f"{((by_task.mean() - 0.9).abs() <= 0.07).mean():.0%}" if tasks[0] else "")
    peers = {
        "jackknife": jackknives(rows, y, delay, quick),
        "LightGBM": lightgbms(frame, delay, quick),
    }
    for name, found in peers.items():
        best = min(found, key=lambda bounds: score(bounds, y))
        ratios[name] = score(best, y) / plain
        cells.append(f"{100 * covered(np.maximum(best, min(y.min(), 0)), y).mean():.1f}")
    return cells, ratios


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore", driftcl.DriftclWarning)
    frames = load(options.folder, 1500 if options.quick else ROWS)
    frames = {name: frame for name, frame in frames.items() if kind_of(frame) == "regression"}
    for delay, labels in [(0, "prompt labels"), (DELAY, f"labels {DELAY} rows late")]:
        found = {name: measure(frame, delay, options.quick) for name, frame in frames.items()}
        scores = pd.DataFrame({name: ratios for name, (_, ratios) in found.items()})
        methods, last = list(scores.index), list(LEARNERS)[-1]
        header = [*LEARNERS, f"{last}: tasks within 7 points", *methods[len(LEARNERS) :]]
        common.table(
            f"Coverage in per cent at 50 / 90 / 99, and the peers' at 90, with {labels}",
            ["Stream", *header],
            [[name, *cells] for name, (cells, _) in found.items()],
        )
        scores["Geometric mean"] = scores.apply(statistics.geometric_mean, axis=1)
        common.table(
            f"90% interval score over that of plain quantiles of recent errors, with {labels}. "
            f"The peers are over the {last} learner's plain quantiles",
            ["Stream", *methods],
            [[name, *(f"{ratio:.2f}" for ratio in column)] for name, column in scores.items()],
        )


if __name__ == "__main__":
    main()
