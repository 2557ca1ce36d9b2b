"""Rows that have a time get the answer and the interval for their own horizon."""

import datetime
import functools
import pickle

import numpy as np
import pandas as pd
import pytest

import driftcl
from driftcl import AdaptiveClassifier, AdaptiveRegressor, BoostedClassifier, BoostedRegressor
from tests.helpers import answer, state

regressors = pytest.mark.parametrize("learner", [AdaptiveRegressor, BoostedRegressor])
everyone = pytest.mark.parametrize(
    "learner", [AdaptiveRegressor, BoostedRegressor, AdaptiveClassifier, BoostedClassifier]
)
FIRST_DAY = pd.Timestamp("2023-01-02")


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


@functools.cache
def shops(n_shops=30, n_days=214, seed=0):
    """Each shop has its size, its week, and a level that wanders. `mean` is the truth."""
    rng = np.random.default_rng(seed)
    day, shop = np.divmod(np.arange(n_days * n_shops), n_shops)
    level = rng.lognormal(4, 1, n_shops) * np.exp(rng.normal(0, 0.02, (n_days, n_shops)).cumsum(0))
    is_open = rng.random(len(day)) > 0.1
    mean = level.ravel() * rng.uniform(0.5, 1.5, (n_shops, 7))[shop, day % 7] * is_open
    columns = {"time": FIRST_DAY + pd.to_timedelta(day, "D"), "open": is_open, "shop": shop}
    y = mean * rng.normal(1, 0.05, len(day))
    return pd.DataFrame(columns | {"day": day, "y": y, "size": level.mean(0)[shop]})


def forecast(model, past, future, columns=("time", "open")):
    model.learn_many(past[list(columns)], past.y, task=past.shop)
    return model.predict_many(future[list(columns)], task=future.shop)


def split(frame):
    return frame[frame.day < 200], frame[frame.day >= 200]


def error(found, future):
    return rms((found - future.y) / future["size"])


@functools.cache
def plain_error(learner):
    past, future = split(shops())
    return error(forecast(learner(), past, future), future)


@regressors
def test_it_is_as_good_as_a_seasonal_forecast_that_knows_to_skip_closed_days(learner):
    past, future = split(shops())
    last = past[past.open].groupby(["shop", past.day % 7]).y.last()
    naive = last[list(zip(future.shop, future.day % 7, strict=True))].to_numpy() * future.open
    assert plain_error(learner) < 1.12 * error(naive, future)


def test_totals_are_right_and_closed_shops_sell_nothing():
    past, future = split(shops())
    found = forecast(BoostedRegressor(), past, future)
    assert found.sum() == pytest.approx(future.y.sum(), rel=0.04)
    assert found[~future.open].mean() < 0.05 * future.y.mean()


@regressors
def test_a_shop_that_is_shut_every_sunday_sells_nothing_then(learner):
    frame = shops()
    is_shut = (frame.day % 7 == 6) & (frame.shop < 4)
    past, future = split(frame.assign(y=frame.y.where(~is_shut, 0.0)))
    found = forecast(learner(), past, future) / future["size"]
    assert found[is_shut & future.open].mean() < 0.03


def test_weeks_without_a_sale_may_be_chance(rng):
    frame = shops(100, 114).assign(y=rng.poisson(0.2, 11_400))
    found = forecast(AdaptiveRegressor(), frame[frame.day < 100], frame[frame.day >= 100], ["time"])
    assert found.mean() == pytest.approx(0.2, rel=0.15)


@regressors
def test_intervals_widen_like_a_random_walk_and_hold(learner, rng):
    frame = shops(100, 132).assign(y=(500 + rng.normal(size=(132, 100)).cumsum(0)).ravel())
    past, future, model = frame[frame.day < 116], frame[frame.day >= 116], learner()
    forecast(model, past, future, ["time"])
    bounds = model.predict_interval_many(future[["time"]], task=future.shop)
    widths = (bounds.upper - bounds.lower).groupby(future.day - 115).mean()
    for days in (1, 4, 16):
        assert widths[days] == pytest.approx(2 * 1.645 * np.sqrt(days), rel=0.25)
    assert future.y.between(bounds.lower, bounds.upper).mean() == pytest.approx(0.9, abs=0.05)


@regressors
@pytest.mark.parametrize("case", ["by shop", "gaps", "roughly", "no time", "birth date", "twice"])
def test_times_need_not_be_tidy(learner, case, rng):
    (past, future), columns = split(shops()), ["time", "open"]
    if case == "by shop":
        past = past.sort_values(["shop", "time"])
    elif case == "gaps":
        past = past[rng.random(len(past)) < 0.8]
    elif case == "roughly":
        past = past.iloc[np.argsort(past.day.to_numpy() + rng.uniform(0, 3, len(past)))]
    elif case == "no time":
        past = past.assign(time=past.time.where(rng.random(len(past)) < 0.9))
    elif case == "twice":
        past = past.loc[past.index.repeat(2)]
    else:
        born = FIRST_DAY - pd.to_timedelta(np.sort(rng.integers(9000, size=30))[::-1], "D")
        past, future = (rows.assign(born=born[rows.shop]) for rows in (past, future))
        columns = ["born", *columns]
    model = learner()
    while case == "by shop" and past.shop.nunique() > 1:  # one call would sort them
        first, past = (
            past[it] for it in (past.shop == past.shop.min(), past.shop > past.shop.min())
        )
        model.learn_many(first[columns], first.y, task=first.shop)
    found = forecast(model, past, future, columns)
    # The first shops were learnt beside a shared week that was still their own.
    assert error(found, future) < (1.6 if case == "by shop" else 1.35) * plain_error(learner)


@regressors
def test_time_column_chooses_among_times_and_may_hold_numbers(learner):
    past, future = (rows.assign(sent=rows.time.dt.floor("30D")) for rows in split(shops()))
    for name, columns in [("time", ["sent", "time", "open"]), ("day", ["day", "open"])]:
        found = forecast(learner(time_column=name), past, future, columns)
        assert error(found, future) < 1.25 * plain_error(learner)


def test_a_time_column_of_text_is_refused_and_nothing_is_learnt():
    model = BoostedRegressor(time_column="day")
    before = state(model)
    with pytest.raises(TypeError, match="time_column 'day' must hold dates or numbers"):
        model.learn_many([{"a": 1.0}, {"day": "2024-01-01"}], [1, 2])
    assert state(model) == before
    with pytest.raises(TypeError, match="time_column must be the name of a column"):
        BoostedRegressor(time_column=["day"])


def test_a_time_column_that_never_comes_gets_a_warning():
    with pytest.warns(UserWarning, match="time_column is 'tmie'"):
        AdaptiveRegressor(time_column="tmie").learn_many(shops()[["time"]][:50], shops().y[:50])


@regressors
def test_a_wandering_level_with_labels_a_week_late_is_as_good_as_the_last_label(learner, rng):
    days = [{"day": datetime.date(2021, 1, 4) + datetime.timedelta(i)} for i in range(600)]
    y = 100 * np.exp(rng.normal(0, 0.03, 600).cumsum()) * np.where(np.arange(600) % 7 > 4, 0.5, 1)
    model, found = learner(delay=6), []
    for i, x in enumerate(days):
        found.append(model.predict_one(x))
        if i >= 6:
            model.learn_one(days[i - 6], y[i - 6])
    assert rms((found - y)[100:]) < 1.1 * rms((np.roll(y, 7) - y)[100:])


def test_a_holiday_week_that_was_seen_is_expected_again(rng):
    week, shop = np.divmod(np.arange(156 * 40), 40)
    mean = rng.uniform(50, 150, 40)[shop] * np.where(week % 52 == 49, 2, 1)
    frame = pd.DataFrame({"time": FIRST_DAY + pd.to_timedelta(7 * week, "D"), "shop": shop})
    frame["y"] = rng.poisson(mean)
    found = forecast(BoostedRegressor(), frame[week < 148], frame[week >= 148], ["time"])
    totals = (found / mean[week >= 148]).groupby(week[week >= 148]).mean()
    assert totals.to_numpy() == pytest.approx(1, abs=0.15)


@regressors
def test_pay_days_are_learnt(learner, rng):
    days = pd.DataFrame({"time": pd.date_range(FIRST_DAY, periods=640)})
    mean, model = 100 + 40 * days.time.dt.day.isin([1, 15]), learner()
    model.learn_many(days[:600], rng.normal(mean, 3)[:600])
    assert rms(model.predict_many(days[600:]) - mean[600:]) < 3


@regressors
def test_a_month_that_was_seen_for_two_days_is_not_believed_in_full(learner, rng):
    day = np.repeat(np.arange(122), 50)  # the last two are the first of May
    shocks = np.append(rng.normal(0, 3, 120), [8, 8])
    X, model = (
        pd.DataFrame({"time": pd.Timestamp("2023-01-01") + pd.to_timedelta(day, "D")}),
        learner(),
    )
    model.learn_many(X, rng.normal(100 + shocks[day], 1))
    late_in_may = pd.DataFrame({"time": pd.date_range("2023-05-10", periods=14)})
    assert model.predict_many(late_in_may).mean() < 104


@pytest.mark.parametrize("learner", [AdaptiveClassifier, BoostedClassifier])
def test_classes_are_forecast_from_their_own_task_and_weekday(learner, rng):
    frame = shops()
    p = rng.choice([0.1, 0.9], (30, 7))[frame.shop, frame.day % 7]
    past, future = split(frame.assign(y=rng.random(len(p)) < p))
    model = learner()
    model.learn_many(past[["time"]], past.y, task=past.shop)
    found = model.predict_proba_many(future[["time"]], task=future.shop)[True]
    assert -np.log(np.where(future.y, found, 1 - found)).mean() < 0.5  # 0.33 at best


def trained(learner, n=1500):
    rows, model = shops()[:n], learner()
    y = rows.y if "Regressor" in learner.__name__ else np.digitize(rows.y, [20, 80])
    model.learn_many(rows[["time", "open"]], y, task=rows.shop)
    return model, y


@everyone
def test_batches_loops_and_saved_models_agree(learner):
    (whole, y), (part, _) = trained(learner), trained(learner, 700)
    part, rows = pickle.loads(pickle.dumps(part)), shops()[["time", "open"]].to_dict("records")
    for i in range(700, 1500):
        part.learn_one(rows[i], y[i], task=i % 30)
    assert state(part) == state(whole)
    later = rows[1500:1900:7]
    many = getattr(whole, "predict_proba_many", whole.predict_many)(later, task=3)
    one = [answer(whole, x, 3) for x in later]
    assert many.tolist() == [list(p.values()) if isinstance(p, dict) else p for p in one]


def test_explanations_include_the_history():
    x = {"time": FIRST_DAY + pd.Timedelta(days=60), "open": True}
    boosted, adaptive = trained(BoostedRegressor)[0], trained(AdaptiveRegressor)[0]
    parts = boosted.explain_one(x, task=3)
    total = parts.baseline + sum(parts.features.values()) + parts.context
    assert total == pytest.approx(parts.total) == boosted.predict_one(x, task=3)
    table = adaptive.debug_one(x, task=3)
    assert "History of labels" in table
    assert float(table.split()[-1]) == pytest.approx(adaptive.predict_one(x, task=3), rel=1e-5)


def test_the_history_of_a_long_series_is_bounded():
    hours, model = (
        pd.DataFrame({"t": pd.date_range(FIRST_DAY, periods=9000, freq="h")}),
        AdaptiveRegressor(),
    )
    model.learn_many(hours, np.arange(9000) % 24, task="only")
    (used,) = [limit.used for limit in model.limits() if limit.name == "MB of labels"]
    assert 0 < used * 2**20 <= 2050 * 5 * 8
    assert model.predict_one({"t": FIRST_DAY + pd.Timedelta(hours=9029)}, "only") == pytest.approx(
        5, abs=0.5
    )
    assert model.predict_one({"t": FIRST_DAY}, driftcl.SHARED) == pytest.approx(0, abs=0.5)


@regressors
def test_rows_that_come_newest_first_get_a_warning_and_a_naive_forecast(learner):
    past, future = split(shops())
    model = learner()
    days = [rows for _, rows in past.groupby("day")]
    with pytest.warns(UserWarning, match="sorted newest first"):
        [model.learn_many(it[["time", "open"]], it.y, task=it.shop) for it in days[:0:-1]]
    found = forecast(model, days[0], future)
    last_week = past[past.day >= 193].set_index(["shop", past.day[past.day >= 193] % 7]).y
    naive = last_week[list(zip(future.shop, future.day % 7, strict=True))].to_numpy()
    assert error(found, future) < error(naive, future)


@pytest.mark.parametrize("container", [pd.DataFrame, lambda it: it.to_dict("records")])
@pytest.mark.parametrize("time_column", [None, "day"])
@pytest.mark.parametrize("order", [["shop", "day"], ["age", "shop"], ["shop", "age"]])
def test_a_table_by_shop_or_newest_first_is_learnt_in_order_of_time(order, time_column, container):
    past, states = shops().query("day < 60").eval("age = -day"), []
    for rows in (past.sort_values(["day", "shop"]), past.sort_values(order)):
        model = AdaptiveRegressor(time_column=time_column)
        model.learn_many(container(rows[[time_column or "time", "open"]]), rows.y, task=rows.shop)
        states.append(state(model))
    assert states[0] == states[1]


@pytest.mark.parametrize(
    ("n_days", "order", "columns"),
    [
        (12, ["day", "shop"], ["time", "opened"]),
        (40, ["day", "shop"], ["opened"]),
        (40, ["shop", "day"], ["opened", "time"]),
        (12, ["age", "shop"], ["time"]),
        (3, ["shop", "day"], ["time"]),
    ],
)
def test_short_series_are_sorted_by_their_time_and_never_by_an_opening_date(n_days, order, columns):
    past = pd.DataFrame(np.ndindex(n_days, 30), columns=["day", "shop"]).eval("age = -day")
    past["time"] = FIRST_DAY + pd.to_timedelta(past.day, "D")
    past["opened"] = FIRST_DAY - pd.to_timedelta(9000 - 50 * past.shop, "D")
    past["y"] = past.shop % 7 + past.day
    at_once, in_turn, rows = AdaptiveRegressor(), AdaptiveRegressor(), past.sort_values(order)
    at_once.learn_many(rows[columns], rows.y, task=rows.shop)
    for x, y, shop in zip(past[columns].to_dict("records"), past.y, past.shop, strict=True):
        in_turn.learn_one(x, y, task=shop)
    assert state(at_once) == state(in_turn)


@pytest.mark.parametrize("hours", [np.arange(200) % 24, np.random.default_rng(0).permutation(200)])
def test_times_of_day_and_shuffled_dates_keep_their_order(hours):
    rows = [{"time": FIRST_DAY + pd.Timedelta(hours=it)} for it in hours]
    at_once, in_turn = AdaptiveRegressor(), AdaptiveRegressor()
    at_once.learn_many(rows, np.sin(range(200)))
    for x, y in zip(rows, np.sin(range(200)), strict=True):
        in_turn.learn_one(x, y)
    assert state(at_once) == state(in_turn)


def test_an_interval_for_no_task_is_for_any_of_the_shops():
    (past, future), model = split(shops()), AdaptiveRegressor()
    forecast(model, past, future)
    bounds = model.predict_interval_many(future[["time", "open"]])
    assert future.y.between(bounds.lower, bounds.upper).mean() > 0.8


@regressors
def test_users_with_a_row_or_two_are_predicted_as_well_as_new_ones(learner, rng):
    X, users = pd.DataFrame({"a": rng.normal(size=1200)}), rng.integers(200, size=1200)
    X["time"] = FIRST_DAY + pd.to_timedelta(rng.exponential(600, 1200).cumsum(), "s")
    y, model = 50 + 3 * X.a + rng.normal(0, 0.1, 1200), learner()
    model.learn_many(X[:600], y[:600], task=users[:600])
    assert rms(model.predict_many(X[600:], task=users[600:]) - y[600:]) < 0.15


def test_each_day_keeps_its_own_interval_once_forecasts_come_back(rng):
    frame = shops(30, 210).assign(y=(500 + rng.normal(size=(210, 30)).cumsum(0)).ravel())
    model = AdaptiveRegressor()
    for _, rows in frame.groupby(frame.day // 14):
        bounds = model.predict_interval_many(rows[["time"]], task=rows.shop)
        model.learn_many(rows[["time"]], rows.y, task=rows.shop)
    widths = (bounds.upper - bounds.lower).groupby(rows.day % 14).mean()
    assert model.is_delay_known()
    assert widths[13] / widths[0] == pytest.approx(np.sqrt(14), rel=0.3)


def test_a_new_day_is_learnt_after_days_that_are_sent_again():
    frame, model = shops(200, 41), AdaptiveRegressor()
    for rows in (frame[frame.day < 40], frame[frame.day >= 33]):
        model.learn_many(rows[["time"]], rows.y, task=rows.shop)
    tasks = model._engine.linear.tasks.table.entries.values()
    assert {task.history.size for task in tasks} == {41}


def test_one_time_far_in_the_future_does_not_hide_the_season(rng):
    steps, model = np.arange(420), AdaptiveRegressor(time_column="step")
    y = rng.normal(100, 10, 10)[steps % 10] + rng.normal(size=420)
    rows = [{"step": 10**6 if step == 5 else step} for step in steps.tolist()]
    model.learn_many(rows[:400], y[:400])
    assert rms(model.predict_many(rows[400:]) - y[400:]) < 2
