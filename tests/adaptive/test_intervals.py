"""Intervals and quantiles, against the known distribution of made-up streams."""

import datetime
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river.conf import Interval
from scipy import stats

import driftcl
from driftcl import SHARED
from tests.helpers import state
from tests.released_streams import CASES, FOLDER

REGRESSORS = [driftcl.AdaptiveRegressor, driftcl.BoostedRegressor]
every_regressor = pytest.mark.parametrize("make", REGRESSORS)


def linear(n, seed=0, width=3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, width))
    return rng, X, X @ np.arange(1.0, width + 1)


def hits(model, X, y, level=0.9, delay=0, tasks=None):
    """Test-then-train: whether each target was in its interval."""
    rows, y, found = [dict(enumerate(x)) for x in X.tolist()], y.tolist(), []
    tasks = [None] * len(y) if tasks is None else tasks.tolist()
    for i, x in enumerate(rows):
        found.append(y[i] in model.predict_interval_one(x, level, tasks[i]))
        if i >= delay:
            model.learn_one(rows[i - delay], y[i - delay], task=tasks[i - delay])
    return np.array(found)


def held_out(model, X, y, level=0.9, task=None):
    lower, upper = model.predict_interval_many(X, level, task).T
    return ((lower <= y) & (y <= upper)).mean()


@pytest.mark.filterwarnings("ignore:labels come about")
@every_regressor
@pytest.mark.parametrize(
    "noise", [stats.norm(), stats.t(3), stats.expon(-1)], ids=["z", "t", "exp"]
)
def test_quantiles_are_those_of_the_noise(make, noise):
    rng, X, mean = linear(20_000)
    y, model = mean + noise.rvs(20_000, random_state=rng), make()
    chances = {q: [] for q in (0.02, 0.15, 0.5, 0.8, 0.99)}
    for rows in np.split(np.arange(20_000), 200):
        for q, found in chances.items():
            found.append(noise.cdf(model.predict_quantile_many(X[rows[:5]], q) - mean[rows[:5]]))
        model.learn_many(X[rows], y[rows])
    for q, found in chances.items():
        assert np.mean(found[20:]) == pytest.approx(q, abs=0.06 * math.sqrt(q * (1 - q)))


@every_regressor
@pytest.mark.parametrize("delay", [0, 100])
def test_coverage_holds_when_errors_run_in_time(make, delay):
    rng, X, mean = linear(8000)
    y = mean + rng.normal(size=8000) + 0.2 * rng.normal(size=8000).cumsum()
    assert hits(make(delay=delay), X, y, delay=delay)[500:].mean() == pytest.approx(0.9, abs=0.02)


@every_regressor
@pytest.mark.parametrize("factor", [0.1, 10])
def test_coverage_returns_after_the_noise_changes(make, factor):
    rng, X, mean = linear(4000)
    y = mean + rng.normal(size=4000) * np.where(np.arange(4000) < 2000, 1, factor)
    assert hits(make(), X, y)[2500:].mean() == pytest.approx(0.9, abs=0.03)


@every_regressor
def test_rush_hour_is_wide(make):
    rng, model = np.random.default_rng(0), make()
    rows = [
        {"time": datetime.datetime(2025, 1, 1) + datetime.timedelta(hours=i)} for i in range(9000)
    ]
    model.learn_many(rows, [rng.normal(100, 8 if x["time"].hour == 8 else 2) for x in rows])
    night, rush = (
        model.predict_interval_one({"time": datetime.datetime(2026, 1, 12, hour)}).width
        for hour in (3, 8)
    )
    assert rush / night == pytest.approx(4, rel=0.4)


@every_regressor
def test_each_store_gets_its_own_width_and_a_new_one_a_wide_one(make):
    rng, X, _ = linear(9000)
    stores, sizes, model = np.arange(9000) % 3, np.array([10.0, 100.0, 1000.0]), make()
    y = sizes[stores] * (1 + 0.05 * rng.normal(size=9000))
    found = hits(model, X, y, tasks=stores)
    for store, size in enumerate(sizes):
        assert found[store::3][200:].mean() == pytest.approx(0.9, abs=0.03)
        lower, upper = model.predict_interval_many(X[:200], task=store).T
        assert np.mean(upper - lower) == pytest.approx(2 * 1.645 * 0.05 * size, rel=0.35)
    assert held_out(model, X, y, task="new") > 0.85


@every_regressor
def test_the_shared_interval_holds_the_targets_of_all_tasks(make):
    rng, X, mean = linear(12_000)
    tasks, model = np.arange(12_000) // 300, make()
    y = mean + 3 * rng.normal(size=40)[tasks] + rng.normal(size=12_000)
    model.learn_many(X[::2], y[::2], task=tasks[::2])
    assert held_out(model, X[1::2], y[1::2], task=SHARED) == pytest.approx(0.9, abs=0.04)


@every_regressor
def test_quantiles_never_cross_and_counts_get_no_negative_bound(make):
    rng, X, _ = linear(400)
    y, model = rng.poisson(np.exp(X[:, 0] - 1)), make()
    chances = [1e-300, 1e-6, *np.linspace(0.01, 0.99, 21), 1 - 1e-15]
    for start, stop in [(0, 1), (1, 10), (10, 50), (50, 400)]:
        model.learn_many(X[start:stop], y[start:stop], task=np.arange(start, stop) % 2)
        for task in (None, 1, "new", SHARED):
            found = np.array([model.predict_quantile_many(3 * X[:20], q, task) for q in chances])
            assert (found[1:] >= found[:-1]).all()
            assert stop == 1 or found.min() >= 0


@every_regressor
def test_intervals_are_wide_before_there_is_evidence(make):
    assert make().predict_interval_one({"x": 1.0}) == Interval(-math.inf, math.inf)
    runs = []
    for seed in range(30):
        rng, X, mean = linear(40, seed)
        runs.append(hits(make(), X, 500 + 30 * mean + 50 * rng.normal(size=40)))
    assert np.mean(runs) > 0.9
    assert np.mean(runs, axis=0)[:8].mean() > 0.9


@every_regressor
@pytest.mark.parametrize("freak", [1e9, -1e200])
def test_a_freak_target_does_not_spoil_the_intervals(make, freak):
    rng, X, mean = linear(2000)
    y, model = mean + rng.normal(size=2000), make()
    y[1000] = freak
    model.learn_many(X, y)
    lower, upper = model.predict_interval_many(X[:200]).T
    assert np.mean(upper - lower) == pytest.approx(2 * 1.645, rel=0.25)


@every_regressor
@pytest.mark.parametrize("delay", [0, 20])
def test_asking_changes_nothing_and_a_copy_agrees(make, delay):
    rng, X, mean = linear(600)
    y, tasks = mean + rng.normal(size=600), np.arange(600) % 3
    quiet, busy = make(delay=delay), make(delay=delay)
    quiet.learn_many(X, y, task=tasks)
    hits(busy, X[:300], y[:300], tasks=tasks[:300])
    busy.predict_interval_many(X[:3], task=[None, SHARED, "new"])
    busy = pickle.loads(pickle.dumps(busy))
    hits(busy, X[300:], y[300:], tasks=tasks[300:])
    assert state(busy) == state(quiet)


@every_regressor
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_many_equals_one(make, frame):
    rng, X, mean = linear(200)
    rows, model = [dict(zip("abc", x, strict=True)) for x in X.tolist()], make()
    model.learn_many(rows, mean + rng.normal(size=200), task=np.arange(200) % 2)
    asked = list(zip(rows, [0, 1, None, SHARED, "new"], strict=False))
    rows, tasks = map(list, zip(*asked, strict=True))
    intervals = model.predict_interval_many(frame(rows), 0.8, tasks)
    assert type(intervals) is frame
    each = [model.predict_interval_one(x, 0.8, task) for x, task in asked]
    assert list(intervals["lower"]) == [interval.lower for interval in each]
    assert list(intervals["upper"]) == [interval.upper for interval in each]
    uppers = model.predict_quantile_many(frame(rows), 0.9, tasks)
    assert list(uppers) == pytest.approx([interval.upper for interval in each])
    assert model.predict_interval_many([]).shape == (0, 2)


@pytest.mark.parametrize("bad", [0, 1, -0.1, 90, math.nan, math.inf, None, True, "0.9"])
def test_a_level_outside_zero_to_one_is_refused(bad):
    model = driftcl.AdaptiveRegressor()
    for name, call, rows in [
        ("level", model.predict_interval_one, {}),
        ("level", model.predict_interval_many, [{}]),
        ("q", model.predict_quantile_one, {}),
        ("q", model.predict_quantile_many, [{}]),
    ]:
        with pytest.raises((TypeError, ValueError), match=f"^{name} must .*{bad}"):
            call(rows, bad)


def test_a_refused_row_leaves_no_question_open():
    model = driftcl.AdaptiveRegressor()
    model.learn_many([{"x": 1.0}, {"x": 2.0}], [1.0, 2.0])
    with pytest.raises(ValueError, match=r"x.*inf"):
        model.predict_interval_one({"x": math.inf})
    model.predict_one({"x": 1.0})
    assert len(model.predict_quantile_many([{"x": 1.0}], 0.5)) == 1


@pytest.mark.parametrize(
    "name", [n for n, c in CASES.items() if c.kind is driftcl.AdaptiveRegressor]
)
def test_a_model_saved_without_its_errors_starts_wide(name):
    model, found = driftcl.load(FOLDER / f"{name}.driftcl"), []
    for x, y, task, *_ in CASES[name].rows()[1][:60]:
        interval = model.predict_interval_one(x, task=task)
        assert math.isfinite(interval.width) or not (found or CASES[name].rows()[0])
        found.append(y in interval)
        model.learn_one(x, y, task=task)
    assert np.mean(found) >= 0.85
    assert model.alarms == []


def test_late_quantiles_stay_in_range_after_a_spell_of_zeros():
    rng, X, _ = linear(5000)
    y = (rng.poisson(50, 5000) * (np.arange(5000) // 1000 != 2)).tolist()
    model, rows = driftcl.AdaptiveRegressor(delay=100), [dict(enumerate(x)) for x in X.tolist()]
    for i in range(100, 5000):
        assert i < 500 or model.predict_quantile_one(rows[i], 0.95) < 2 * max(y[:500])
        model.learn_one(rows[i - 100], y[i - 100])


@every_regressor
def test_no_quantile_of_a_count_lies_between_zero_and_one(make):
    rng, X, _ = linear(3000)
    model = make()
    model.learn_many(X, rng.poisson(0.1, 3000))
    for task in (None, SHARED):
        assert not model.predict_quantile_many(X[:100], 0.5, task).any()
        assert np.median(model.predict_quantile_many(X[:100], 0.99, task)) >= 1
