"""Forecasts several periods ahead, beside AutoETS, LightGBM with lags and the seasonal naive one.

The folders hold the panels named in PANELS, as NAME.parquet or NAME.csv.gz, with `time`, the target
`y` and perhaps `task`. Without a folder, only generated shops are used. AutoETS needs statsforecast
and LightGBM needs mlforecast; each is skipped if its package is not installed.
"""

from __future__ import annotations

import dataclasses
import functools
import importlib
import importlib.util
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import common
import numpy as np
import pandas as pd

import driftcl

LEVEL, SERIES = 90, 80
ORIGINS = (0.7, 0.85, 1.0)  # as shares of the periods before the last horizon
CONFORMAL_WINDOWS = 5
KEYS, ANSWERS = ["task", "time"], ["forecast", "lower", "upper"]


@dataclasses.dataclass(frozen=True)
class Plan:
    every: str
    horizon: int
    season: int
    calendar: tuple[str, ...]  # LightGBM's date features
    not_known_ahead: tuple[str, ...] = ()


DAILY = Plan("D", 14, 7, ("day_of_week", "day"))
PANELS = {
    "rossmann": DAILY,
    "grocery_daily": dataclasses.replace(DAILY, not_known_ahead=("last_price",)),
    "orange_juice": Plan("7D", 8, 52, ("week",)),
    "us_employment": Plan("MS", 12, 12, ("month",)),
    "seoul_bike": Plan("h", 48, 24, ("hour", "day_of_week")),
}

# Takes the history and the future rows, and gives ANSWERS for each future row.
Method = Callable[[pd.DataFrame, pd.DataFrame], Any]


class Score(NamedTuple):
    rmsse: float
    first_coverage: float
    last_coverage: float
    seconds: float


def shops(n_shops: int, n_days: int) -> pd.DataFrame:
    """Poisson sales with a size, a weekly pattern, a wandering level and offers for each shop."""
    random, days = np.random.default_rng(0), pd.date_range("2023-01-02", periods=n_days)
    week = np.array([-0.2, -0.2, -0.1, 0, 0.2, 0.5, -0.3]) + random.normal(0, 0.1, (n_shops, 7))
    offer = random.random((n_shops, n_days)) < 0.15
    level = random.normal(4, 0.8, (n_shops, 1)) + random.normal(0, 0.015, offer.shape).cumsum(1)
    y = random.poisson(np.exp(level + week[:, days.day_of_week] + 0.3 * offer))
    index = pd.MultiIndex.from_product([[f"shop {i}" for i in range(n_shops)], days], names=KEYS)
    return pd.DataFrame({"offer": 1.0 * offer.ravel(), "y": y.ravel()}, index).reset_index()


def load(folders: list[Path]) -> Iterator[tuple[str, pd.DataFrame, Plan]]:
    for name, plan in PANELS.items():
        paths = [folder / (name + end) for folder in folders for end in (".parquet", ".csv.gz")]
        if path := next(filter(Path.exists, paths), None):
            frame = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
            frame = frame.assign(task=frame.get("task", name), time=pd.to_datetime(frame.time))
            yield name, frame.drop(columns=list(plan.not_known_ahead)), plan
        elif folders:
            print(f"Skipping {name}, which is in none of the folders.")


def regular(frame: pd.DataFrame, plan: Plan, n_series: int) -> tuple[pd.DataFrame, pd.Series]:
    """A sample of series on a full grid of times, which the peers need, and which rows are real.

    A gap repeats the row before it. Series that start late are left out.
    """
    times = pd.date_range(frame.time.min(), frame.time.max(), freq=plan.every, unit="ns")
    tasks = np.random.default_rng(0).permutation(frame.task[frame.time == times[0]])[:n_series]
    grid = pd.MultiIndex.from_product([times, sorted(tasks)], names=["time", "task"])
    frame = frame.astype({"time": times.dtype, "y": float}).sort_values("time")
    rows = pd.merge_asof(
        grid.to_frame(index=False), frame.assign(seen=frame.time), on="time", by="task"
    )
    return rows, rows.pop("seen") == rows.time


def ours(kind: type, plan: Plan) -> Method:
    model = kind()

    def forecast(past: pd.DataFrame, future: pd.DataFrame) -> Any:
        new = past[model.n_rows_learnt() :]
        model.learn_many(new.drop(columns=["task", "y"]), new.y, task=new.task)
        X = future.drop(columns="task")
        intervals = model.predict_interval_many(X, LEVEL / 100, task=future.task)
        return np.column_stack([model.predict_many(X, task=future.task), intervals])

    return forecast


def seasonal_naive(plan: Plan) -> Method:
    """Its interval is normal, with the variance of a random walk from season to season."""

    def forecast(past: pd.DataFrame, future: pd.DataFrame) -> Any:
        y = past.pivot(index="time", columns="task", values="y").to_numpy()
        cycles, place = np.divmod(np.arange(plan.horizon), plan.season)
        variance = np.mean((y[plan.season :] - y[: -plan.season]) ** 2, axis=0)
        z = statistics.NormalDist().inv_cdf(0.5 + LEVEL / 200)
        mean, half = y[place - plan.season], z * np.sqrt(np.outer(cycles + 1, variance))
        return np.stack([mean, mean - half, mean + half], axis=-1).reshape(-1, 3)

    return forecast


def in_order_of(future: pd.DataFrame, found: pd.DataFrame, model: str) -> Any:
    columns = [model, f"{model}-lo-{LEVEL}", f"{model}-hi-{LEVEL}"]
    return future[KEYS].merge(found, on=KEYS, how="left")[columns].to_numpy()


def auto_ets(plan: Plan) -> Method:
    from statsforecast import StatsForecast, models

    def forecast(past: pd.DataFrame, future: pd.DataFrame) -> Any:
        found = StatsForecast([models.AutoETS(plan.season)], plan.every).forecast(
            df=past[[*KEYS, "y"]], h=plan.horizon, level=[LEVEL], id_col="task", time_col="time"
        )
        return in_order_of(future, found, "AutoETS")

    return forecast


def lightgbm(plan: Plan, differences: bool) -> Method:
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast, lag_transforms, target_transforms, utils

    season = plan.season
    means = [lag_transforms.RollingMean(n, min_samples=1) for n in {4, 13, season, 4 * season}]
    model = MLForecast(
        LGBMRegressor(
            n_estimators=300, learning_rate=0.04, colsample_bytree=0.7, n_jobs=1, verbose=-1
        ),
        plan.every,
        lags=sorted({1, 2, 3, season, 2 * season, 3 * season, 7 * season}),
        lag_transforms={
            1: [*means, lag_transforms.ExpandingMean()],
            season: [lag_transforms.SeasonalRollingMean(season, n, min_samples=1) for n in (4, 8)],
        },
        date_features=list(plan.calendar),
        target_transforms=[target_transforms.Differences([1])] * differences
        + [target_transforms.LocalStandardScaler()],
    )

    def forecast(past: pd.DataFrame, future: pd.DataFrame) -> Any:
        rows = pd.concat([past, future])
        rows["series"] = rows.task
        words = rows.drop(columns=KEYS).select_dtypes(exclude="number")
        rows = rows.astype(dict.fromkeys(words, "category"))
        # The windows that calibrate its intervals take at most half of the history.
        windows = np.clip(past.time.nunique() // (2 * plan.horizon), 2, CONFORMAL_WINDOWS)
        model.fit(
            rows[: len(past)],
            id_col="task",
            time_col="time",
            static_features=[],
            dropna=False,
            prediction_intervals=utils.PredictionIntervals(int(windows), plan.horizon),
        )
        found = model.predict(plan.horizon, level=[LEVEL], X_df=rows[len(past) :].drop(columns="y"))
        return in_order_of(future, found, "LGBMRegressor")

    return forecast


def methods() -> dict[str, list[Callable[[Plan], Method]]]:
    """The forms of each method, of which the best in hindsight counts."""
    found: dict[str, list[Any]] = {
        "Boosted": [functools.partial(ours, driftcl.BoostedRegressor)],
        "Adaptive": [functools.partial(ours, driftcl.AdaptiveRegressor)],
    }
    for name, package, forms in [
        ("LightGBM", "mlforecast", [functools.partial(lightgbm, differences=d) for d in (0, 1)]),
        ("AutoETS", "statsforecast", [auto_ets]),
    ]:
        if importlib.util.find_spec(package):
            found[name] = forms
        else:
            print(f"Skipping {name}, since {package} is not installed.")
    return found | {"Seasonal naive": [seasonal_naive]}


def score(method: Method, rows: pd.DataFrame, is_real: pd.Series, plan: Plan) -> Score:
    period = rows.time.factorize()[0]
    origins = [int(share * (period.max() + 1 - plan.horizon)) for share in ORIGINS]
    parts, seconds = [], 0.0
    for origin in origins:
        is_ahead = (origin <= period) & (period < origin + plan.horizon)
        past, future = rows[period < origin], rows[is_ahead].drop(columns="y")
        start = time.process_time()
        answers = method(past, future)
        seconds += time.process_time() - start
        if not np.isfinite(answers).all():
            raise ValueError("a forecast or a bound is not finite")
        part = rows.loc[is_ahead, ["task", "y"]].assign(step=period[is_ahead] - origin)
        part[ANSWERS] = answers
        parts.append(part[is_real[is_ahead]])
    found, early = pd.concat(parts, ignore_index=True), rows[period < origins[0]]
    scale = (early.groupby("task").y.diff() ** 2).groupby(early.task).mean()
    squares = ((found.forecast - found.y) ** 2).groupby(found.task).mean()
    is_held, third = found.y.between(found.lower, found.upper), round(plan.horizon / 3)
    return Score(
        np.sqrt(squares / scale[scale > 0]).mean(),
        is_held[found.step < third].mean(),
        is_held[found.step >= plan.horizon - third].mean(),
        seconds,
    )


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="mlforecast|statsforecast")
    n_series, compared, scores = 6 if options.quick else SERIES, methods(), {}
    generated = shops(n_series, 150 if options.quick else 365)
    for name, frame, plan in [("Generated shops", generated, DAILY), *load(options.folders)]:
        rows, is_real = regular(frame, plan, n_series)
        scores[name] = [
            min(score(form(plan), rows, is_real, plan) for form in forms)
            for forms in compared.values()
        ]
    header, columns = ["Panel", *compared], list(zip(*scores.values(), strict=True))
    means = [statistics.geometric_mean(s.rmsse for s in column) for column in columns]
    for title, cell, last in [
        ("RMSSE", "{0.rmsse:.3f}", [["Geometric mean", *(f"{mean:.3f}" for mean in means)]]),
        (
            f"Coverage of {LEVEL}% intervals in the first / last third of the horizon",
            "{0.first_coverage:.0%} / {0.last_coverage:.0%}",
            [],
        ),
        (f"CPU seconds for {len(ORIGINS)} origins", "{0.seconds:.1f}", []),
    ]:
        lines = [[name, *map(cell.format, row)] for name, row in scores.items()]
        common.table(title, header, lines + last)


if __name__ == "__main__":
    main()
