import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import driftcl
from driftcl._native.models import NAIVE_NAMES, Forecast, LabelHistory, _day_of_month, _row_values
from tests.stages.parts import table

DAY = 86_400.0


def history_of(times, labels, capacity=2048):
    history = LabelHistory(1)
    for time, label in zip(times, labels, strict=True):
        change = history.change(time, label, DAY)
        history.add(time, table([[label, 10.0]]), change, 1.0, DAY, capacity)
    return history


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(-9, 9)), min_size=1), st.integers(-1, 31))
def test_it_holds_the_mean_label_of_each_time_in_any_order(pairs, asked):
    history, means = history_of(*zip(*pairs, strict=True)), pd.DataFrame(pairs).groupby(0)[1].mean()
    times, labels = history.recent_labels()
    assert (times.tolist(), labels.tolist()) == (
        means.index.tolist(),
        pytest.approx(means.tolist()),
    )
    assert history.find(asked, 1.0) == history.find(asked, 1e-3) == np.sum(means.index <= asked)


def test_thinning_keeps_the_newest_entries_and_the_sum_of_all(rng):
    labels = rng.normal(size=5000)
    history = history_of(np.arange(5000) * DAY, labels, 64)
    assert history.entries.capacity <= 66
    assert history.recent_labels()[1][-32:] == pytest.approx(labels[-32:])
    assert history.entries.array[history.size, [1, 3]] == pytest.approx([5000, labels.sum()])


@pytest.fixture(scope="module")
def forecast():
    """A function that forecasts a day from a history, as of an origin, with a trained model."""
    days, model = (
        pd.DataFrame({"t": pd.date_range("2020-01-01", periods=500)}),
        driftcl.BoostedRegressor(),
    )
    model.learn_many(days, np.random.default_rng(0).normal(10, 1, 500))
    forecaster, output = model._engine.horizon.forecaster, model._engine.inspect({}, None).latest

    def made(history, day, origin):
        out = Forecast(1, forecaster)
        assert forecaster.predict(
            history, history, day * DAY, origin * DAY, output, 1.0, False, out
        )
        return out

    return made


def columns(out):
    return np.concatenate([_row_values(out.row), out.naive.flat, out.prediction.flat])


@pytest.mark.parametrize("origin", [3, 40, 399, 793])
@pytest.mark.parametrize("ahead", [1, 7, 30, 400])
def test_a_label_after_the_origin_changes_no_column(forecast, origin, ahead, rng):
    times, labels = np.arange(1300) * DAY, rng.normal(10, 3, 1300)
    other = np.where(np.arange(1300) > origin, rng.normal(50, 30, 1300), labels)
    histories = [(times, labels), (times, other), (times[: origin + 1], labels[: origin + 1])]
    first, *rest = (columns(forecast(history_of(*it), origin + ahead, origin)) for it in histories)
    for found in rest:
        np.testing.assert_array_equal(found, first)
    labels[origin] += 1
    changed = columns(forecast(history_of(times, labels), origin + ahead, origin))
    assert not np.array_equal(changed, first, equal_nan=True)


def test_the_naive_forecasts_are_what_they_say(forecast, rng):
    y = rng.normal(10, 1, 800)
    out = forecast(history_of(np.arange(800) * DAY, y), 790, 780)
    found = dict(zip(NAIVE_NAMES, out.level + out.unit * out.naive.flat, strict=True))
    weeks = y[[776, 769, 762, 755]]
    expected = {
        "last": y[780],
        "last 3": y[778:781].mean(),
        "last cycle": y[774:781].mean(),
        "last 4 cycles": y[753:781].mean(),
        "long run": y[:781].mean(),
        "long run by difference": y[:781].mean() + found["expected"] - 10,
        "trend": 2 * y[780] - y[773],
        "week lag": y[776],
        "week mean": weeks.mean(),
        "week lag from last": y[780] + y[776] - y[766],
        "year lag": y[790 - 364],
        "year mean": y[[790 - 364, 790 - 728]].mean(),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert np.isnan(found["day lag"])
    assert (out.age, out.unit) == pytest.approx((10, np.sqrt(np.sum(np.diff(y[:781]) ** 2) / 781)))


@given(st.datetimes())
def test_the_day_of_the_month_is_the_calendars(moment):
    seconds = (moment.replace(microsecond=0) - datetime.datetime(1970, 1, 1)).total_seconds()
    assert _day_of_month(seconds) == moment.day - 1
