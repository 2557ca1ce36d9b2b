"""What a boosted model adds once its stream is long, or has had a break.

A small `max_rows` makes a stream count as long early.
"""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
import tqdm

from driftcl import BoostedClassifier, BoostedRegressor
from driftcl._native.models import RegrowthSchedule
from tests.helpers import state


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def nightly(model, X, y, tasks=None, night=200):
    issued = []
    for start in range(0, len(y), night):
        rows = slice(start, start + night)
        task = None if tasks is None else tasks[rows]
        issued += list(model.predict_many(X[rows], task=task))
        model.learn_many(X[rows], y[rows], task=task)
    return np.array(issued)


@functools.cache
def orders(n=20_000):
    """Each customer likes one of three channels, which no single column shows."""
    rng = np.random.default_rng(0)
    customer, channel = rng.integers(300, size=n), rng.integers(3, size=n)
    X = pd.DataFrame(
        {"customer": [f"c{k}" for k in customer], "channel": np.array([*"abc"])[channel]}
    )
    X["size"] = rng.normal(size=n)
    return X, 3.0 * (channel == customer % 3) + X["size"].to_numpy() + rng.normal(0, 0.5, n)


def test_an_id_has_an_effect_for_each_value_of_a_small_column():
    X, y = orders()
    issued = nightly(BoostedRegressor(max_rows=500), X, y)
    assert rms((issued - y)[-4000:]) < 0.6  # 1.5 without the pairs, and 0.5 at best


def test_the_trees_see_how_long_ago_an_id_last_came(rng):
    visitors = rng.integers(400, size=16_000)
    since = pd.Series(np.arange(16_000) // 200).groupby(visitors).diff().fillna(0).to_numpy()
    X = pd.DataFrame({"visitor": [f"v{k}" for k in visitors]})
    y = 2.0 * (since > 2) + rng.normal(0, 0.3, len(X))
    issued = nightly(BoostedRegressor(max_rows=500), X, y)
    assert rms((issued - y)[-4000:]) < 0.75 * y.std()


@pytest.mark.parametrize("learner", [BoostedRegressor, BoostedClassifier])
def test_batches_loops_and_saved_models_agree(learner):
    X, y = (part[:4000] for part in orders())
    if learner is BoostedClassifier:  # the third class comes once the stream is long
        y = np.where((np.arange(4000) > 3000) & (y < -1), 2, y > 1)
    whole, part, tasks = learner(max_rows=300), learner(max_rows=300), np.arange(4000) % 7
    nightly(whole, X, y, tasks)
    nightly(part, X[:2000], y[:2000], tasks)
    part, rows = pickle.loads(pickle.dumps(part)), X.to_dict("records")
    for start in range(2000, 4000, 200):
        for i in range(start, start + 200):
            part.predict_one(rows[i], task=i % 7)
        for i in range(start, start + 200):
            part.learn_one(rows[i], y[i], task=i % 7)
    assert whole._engine.ids.forest is not None
    assert state(part) == state(whole)
    assert list(whole.predict_many(X[:50], task=3)) == [part.predict_one(x, 3) for x in rows[:50]]


def test_explanations_of_a_long_stream_add_up():
    (X, y), model = orders(), BoostedRegressor(max_rows=300)
    nightly(model, X[:6000], y[:6000])
    x = X.iloc[0].to_dict()
    parts = model.explain_one(x)
    total = parts.baseline + sum(parts.features.values()) + parts.context
    assert total == pytest.approx(model.predict_one(x))


def test_the_rows_of_a_batch_are_judged_by_the_weights_that_predicted_them(rng):
    X, model = rng.normal(size=(3000, 2)), BoostedRegressor()
    y = X[:, 0] + np.repeat(rng.normal(size=30), 100)
    nightly(model, X[:2900], y[:2900], night=100)
    weights = model._engine.linear.least_squares.weights
    before = weights.array.copy()
    nightly(model, X[2900:], y[2900:])
    assert np.array_equal(weights.older.array, before)
    assert not np.array_equal(weights.array, before)


def prequential(model, X, y):
    issued = []
    for row, target in zip(X.tolist(), y, strict=True):
        issued.append(model.predict_one(dict(enumerate(row))))
        model.learn_one(dict(enumerate(row)), target)
    return np.array(issued)


@pytest.mark.parametrize("change", ["flips", "moves"])
def test_after_a_break_it_is_soon_as_good_as_a_fresh_model(change, rng):
    X, model = rng.normal(size=(7500, 4)), BoostedRegressor()
    later = -X[:, 0] * X[:, 1] if change == "flips" else X[:, 2] * X[:, 3]
    y = 3 * np.where(np.arange(7500) < 5000, X[:, 0] * X[:, 1], later) + rng.normal(0, 0.5, 7500)
    errors = (prequential(model, X, y) - y)[6000:]
    fresh = (prequential(BoostedRegressor(), X[5000:], y[5000:]) - y[5000:])[1000:]
    assert rms(errors) < 1.2 * rms(fresh)

    x, copy = dict(enumerate([1.0, 1.0, 1.0, -1.0])), pickle.loads(pickle.dumps(model))
    parts = copy.explain_one(x)
    total = parts.baseline + sum(parts.features.values()) + parts.context
    assert total == pytest.approx(model.predict_one(x)) == pytest.approx(-3, abs=1)


def test_rare_large_targets_keep_their_total_in_a_long_stream(rng):
    X, model = rng.normal(size=(20_000, 1)), BoostedRegressor(max_rows=1000)
    y = (rng.random(20_000) < 0.01) * 100 * rng.exponential(size=20_000)
    assert prequential(model, X, y)[10_000:].mean() == pytest.approx(y.mean(), rel=0.25)


def test_a_steady_stream_has_no_break(rng):
    X, model = rng.standard_t(4, size=(8000, 3)), BoostedRegressor(delay=0)
    for rows in np.array_split(X, 16):
        model.learn_many(rows, rows[:, 0] * np.sign(rows[:, 1]) + rng.normal(size=len(rows)))
        assert model._engine.model.recent is None


def test_windows_are_regrown_rarely_until_they_gain_or_the_loss_rises():
    def slowdown(gain, last_loss):
        schedule = RegrowthSchedule()
        for loss in [1.0] * 131_000 + [last_loss] * 72:
            schedule.update(loss + gain, loss, 0)
        return schedule.of_windows(0)

    assert slowdown(0.0, 1.0) == 4  # the stream is four times as long as a short one
    assert slowdown(0.01, 1.0) == pytest.approx(2)
    assert slowdown(0.1, 1.0) == slowdown(0.0, 3.0) == 1


def test_averages_that_change_once_a_night_do_no_harm(rng):
    y, X = rng.choice(5, 15_000, p=[0.4, 0.3, 0.2, 0.09, 0.01]), pd.DataFrame(index=range(15_000))
    X["a"] = y + rng.normal(size=len(y))
    shares = pd.get_dummies(y).astype(float).ewm(alpha=0.1).mean().add_prefix("share")
    nightly_shares = shares.iloc[np.maximum(np.arange(len(y)) // 500 * 500 - 1, 0)]
    losses = []
    for rows in (X, X.join(nightly_shares.reset_index(drop=True))):
        model, found = BoostedClassifier(), []
        for start in range(0, len(y), 500):
            night = slice(start, start + 500)
            p = model.predict_proba_many(rows[night]).reindex(columns=range(5), fill_value=0.0)
            found.append(-np.log(p.to_numpy()[np.arange(500), y[night]] + 1e-5).mean())
            model.learn_many(rows[night], y[night])
        losses.append(np.array(found[5:]))
    assert (losses[1] / losses[0]).max() < 1.15
    assert losses[1].mean() < 1.03 * losses[0].mean()


def test_progress_is_shown_only_when_asked(monkeypatch):
    shown = []
    monkeypatch.setattr(tqdm.tqdm, "update", lambda self, n: shown.append(n))
    X, y = (part[:640] for part in orders())
    quiet, asked = BoostedRegressor(), BoostedRegressor()
    quiet.learn_many(X, y)
    assert not shown
    asked.learn_many(X, y, progress=True)
    assert 500 < sum(shown) <= 640
    assert state(asked) == state(quiet)


@functools.cache
def shops(n_days=120, n_shops=200):
    """Two large shops have runs of good and bad days, and the small ones only noise."""
    rng, runs = np.random.default_rng(0), np.zeros((n_days, n_shops))
    for day in range(1, n_days):
        runs[day, :2] = 0.7 * runs[day - 1, :2] + rng.normal(0, 20, 2)
    y = (runs + rng.normal(size=runs.shape)).ravel()
    return rng.normal(size=(len(y), 1)), y, np.tile(np.arange(n_shops), n_days)


def test_a_large_series_follows_its_latest_errors_and_the_small_ones_do_not():
    (X, y, tasks), model = shops(), BoostedRegressor(max_rows=500)
    errors = (nightly(model, X, y, tasks) - y).reshape(-1, 200)[60:]
    assert rms(errors[:, :2]) < 22  # 20 at best, and 28 for the mean
    assert rms(errors[:, 2:]) < 1.15


@pytest.mark.parametrize("days", [slice(100, 101), slice(100, None)])
def test_an_outlier_or_a_shift_in_a_large_series_is_not_overshot(days):
    (X, y, tasks), model = shops(), BoostedRegressor(max_rows=500)
    y = y.reshape(-1, 200).copy()
    y[days, 0] += 1000
    issued = nightly(model, X, y.ravel(), tasks).reshape(-1, 200)[100:]
    assert issued[:, 0].min() > -200
    assert issued[:, 0].max() < 1200
    assert rms(issued[:, 1] - y[100:, 1]) < 40


def test_errors_at_an_assumed_delay_are_not_followed():
    (X, y, tasks), model = shops(), BoostedRegressor(max_rows=500)
    model.learn_many(X[:8000], y[:8000], task=tasks[:8000])
    assert model._engine.ids.forest is not None
    assert not model._engine.ids.autoregression.stacker.weights.flat.any()


def test_a_model_whose_rows_have_only_bins_learns_on_alike_once_saved(rng):
    X = rng.normal(size=(19_000, 2)) + np.linspace(0, [0, 30], 19_000)  # its bins must move
    y, model = X[:, 0] * np.sin(X[:, 1]), BoostedRegressor(delay=0, max_rows=2000)
    model.learn_many(X[:17_000], y[:17_000])
    store, copy = model._engine.ids.forest.store, pickle.loads(pickle.dumps(model))
    assert store.size > store.n_exact()
    for each in (model, copy):
        each.learn_many(X[17_000:], y[17_000:])
    assert state(copy) == state(model)


@pytest.mark.parametrize(("unit", "start"), [("ns", "2024"), ("s", "1500")])
def test_a_frames_dates_are_read_as_each_rows_are(unit, start, rng):
    times = (np.datetime64(start, "h") + np.arange(100)).astype(f"M8[{unit}]")
    times[7] = np.datetime64("NaT")
    X, y = pd.DataFrame({"time": times, "x": rng.normal(size=100)}), rng.normal(size=100)
    whole, each = BoostedRegressor(), BoostedRegressor()
    whole.learn_many(X, y)
    for x, target in zip(X.to_dict("records"), y, strict=True):
        each.learn_one(x, target)
    assert state(whole) == state(each)


def test_tasks_that_are_a_nanosecond_apart_stay_apart():
    X = pd.DataFrame({"x": range(40), "id": (np.arange(40) % 5).astype("M8[ns]")})
    model = BoostedRegressor(task_column="id")
    model.learn_many(X, np.arange(40.0))
    assert len(model._engine.linear.tasks.table.entries) == 5


def test_a_long_series_is_still_forecast_well_from_a_sample_of_its_rows(rng):
    hours, model = np.arange(80_000), BoostedRegressor(max_rows=2000)
    X = pd.DataFrame({"time": pd.Timestamp("2015") + pd.to_timedelta(hours, "h")})
    signal = np.sin(2 * np.pi * hours / 24) + np.cumsum(rng.normal(0, 0.02, len(hours)))
    model.learn_many(X[:-24], (signal + rng.normal(0, 0.3, len(hours)))[:-24])
    assert rms(model.predict_many(X[-24:]) - signal[-24:]) < 0.2
    assert model._engine.horizon.forecaster.forest.rows_each == 2
