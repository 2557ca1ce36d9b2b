import copy
import datetime
import pickle
import statistics
import types
import zoneinfo

import numpy as np
import pandas as pd
import pytest
from river import checks, datasets, evaluate, linear_model, metrics, time_series

import driftcl
from driftcl import AdaptiveRegressor, BoostedRegressor, Forecaster

AIRLINE = list(datasets.AirlinePassengers())
BERLIN = zoneinfo.ZoneInfo("Europe/Berlin")
either_model = pytest.mark.parametrize("kind", [AdaptiveRegressor, BoostedRegressor])


class SeasonalNaive:
    def __init__(self, season):
        self.season, self.values = season, []

    def learn_one(self, y, x=None):
        self.values.append(y)

    def forecast(self, horizon, xs=None):
        return [self.values[step % self.season - self.season] for step in range(horizon)]


class Recording(AdaptiveRegressor):
    def predict_many(self, X, task=None):
        self.asked = X
        return super().predict_many(X, task)


def seasonal(season, n):
    random = np.random.default_rng(0)
    shape = random.normal(100, 10, season)
    return [(None, shape[i % season] + random.normal()) for i in range(n)]


def trained(rows, model=None):
    forecaster = Forecaster(model)
    for x, y in rows:
        forecaster.learn_one(y, x)
    return forecaster


def rmse(forecaster, rows, horizon=12):
    """From each origin in the second half."""
    errors = []
    for origin, (x, y) in enumerate(rows[:-horizon], 1):
        forecaster.learn_one(y, x)
        if 2 * origin >= len(rows):
            xs, ys = zip(*rows[origin : origin + horizon], strict=True)
            errors += list(np.subtract(forecaster.forecast(horizon, xs), ys))
    return np.sqrt(np.mean(np.square(errors)))


def asked_after(times, horizon, xs=None, time_column=None):
    forecaster = trained([({"t": time}, 1.0) for time in times], Recording(time_column=time_column))
    forecaster.forecast(horizon, xs)
    return [x["t"] for x in forecaster.model.asked]


def test_it_passes_rivers_checks():
    assert isinstance(Forecaster(), time_series.base.Forecaster)
    checks.check_estimator(Forecaster())
    checks.check_estimator(Forecaster(AdaptiveRegressor()))


@either_model
@pytest.mark.parametrize("season", [7, 12, 24])
def test_without_x_it_beats_the_seasonal_naive_forecast(kind, season):
    rows = seasonal(season, 600)
    assert rmse(Forecaster(kind()), rows) < rmse(SeasonalNaive(season), rows)


@either_model
def test_without_x_it_continues_a_trend(kind):
    forecaster = trained([(None, 10 + 2 * step) for step in range(200)], kind())
    assert forecaster.forecast(10) == pytest.approx(range(410, 430, 2), abs=3)


@either_model
def test_it_beats_the_seasonal_naive_forecast_of_airline_passengers(kind):
    assert rmse(Forecaster(kind()), AIRLINE) < rmse(SeasonalNaive(12), AIRLINE)


def test_rivers_evaluation_scores_it_above_snarimax():
    found = evaluate.evaluate(AIRLINE, Forecaster(), metrics.MAE(), 12, statistics.fmean)
    peer, values = time_series.SNARIMAX(p=12, d=1, q=12, m=12, sd=1), [({}, y) for _, y in AIRLINE]
    assert found.get() < evaluate.evaluate(values, peer, metrics.MAE(), 12, statistics.fmean).get()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_it_works_under_the_names_in_time_series():
    *_, (_, _, last, steps) = time_series.iter_evaluate(AIRLINE, Forecaster(), metrics.MAE(), 12)
    assert last == pytest.approx([y for _, y in AIRLINE[-12:]], rel=0.15)
    assert time_series.evaluate(AIRLINE, Forecaster(), metrics.MAE(), 12).get() == steps.get()


@either_model
def test_other_features_are_used_beside_the_count_of_steps(kind):
    offers = np.random.default_rng(1).random(500) < 0.3
    rows = [({"offer": o}, y + 20 * o) for o, (_, y) in zip(offers, seasonal(7, 500), strict=True)]
    assert rmse(Forecaster(kind()), rows) < 2  # the noise is 1, and the season and offers 9 each
    forecaster = trained(rows, kind())
    assert forecaster.forecast(7) == forecaster.forecast(7, [{"offer": None}] * 7)


def test_it_answers_as_the_model_does_for_the_same_rows():
    model = BoostedRegressor()
    model.learn_many(*map(list, zip(*AIRLINE[:-12], strict=True)))
    xs = [x for x, _ in AIRLINE[-12:]]
    expected, forecaster = model.predict_many(xs).tolist(), trained(AIRLINE[:-12])
    assert forecaster.forecast(12, xs) == forecaster.forecast(12) == expected


@pytest.mark.parametrize(
    "every", ["15min", "h", "D", "2D", "B", "W", "28D", "MS", "ME", "QE", "YS"]
)
@pytest.mark.parametrize("zone", [None, BERLIN])
def test_dates_go_on_as_pandas_continues_them(every, zone):
    # The clocks change on the 31st, and one row is lost.
    times = list(pd.date_range(end="2024-03-30 23:00", periods=20, freq=every, tz=zone))
    expected = pd.date_range(times[-1], periods=15, freq=every)[1:]
    assert asked_after(times[:12] + times[13:], 14) == list(expected)


def test_dates_keep_their_day_of_the_month_or_their_weekdays():
    times = [datetime.date(2023, month, 30) for month in (10, 11, 12)]
    assert [f"{t:%m-%d}" for t in asked_after(times, 3)] == ["01-30", "02-29", "03-30"]
    times = [t for t in pd.date_range("2024-01-01", periods=28) if t.weekday() in (0, 2, 4)]
    assert [f"{t:%m-%d}" for t in asked_after(times, 4)] == ["01-29", "01-31", "02-02", "02-05"]


@pytest.mark.parametrize("unit", ["D", "ns"])
def test_numpy_dates_go_on_too(unit):
    times = np.arange("2024-01-01", "2024-01-04", dtype="datetime64[D]").astype(f"M8[{unit}]")
    assert asked_after(times, 1) == [datetime.datetime(2024, 1, 4)]


def test_times_go_on_from_the_latest_and_from_those_in_xs():
    assert asked_after([0, 5, 10, 20, 20, 15], 2, time_column="t") == [25, 30]
    assert asked_after([0, 5, 10], 3, [{}, {"t": 100}, {"t": None}], "t") == [15, 100, 105]
    assert asked_after([0, 5, None, np.nan], 1, time_column="t") == [20]


def test_a_date_that_stands_still_is_not_continued():
    rows = [({"founded": datetime.date(1927, 3, 14)} | x, y) for x, y in AIRLINE]
    forecaster = trained(rows, Recording())
    forecaster.forecast(1)
    assert forecaster.model.asked == [{"founded": None, "month": datetime.datetime(1961, 1, 1)}]


def test_a_models_own_time_column_is_kept_and_it_is_trained_in_place():
    model = BoostedRegressor(time_column="week")
    rows = [({"week": 3 * i}, y) for i, (_, y) in enumerate(seasonal(12, 400))]
    forecaster = trained(rows[:-12], model)
    assert forecaster.model is model
    assert model.n_rows_learnt() == 388
    assert forecaster.forecast(12) == pytest.approx([y for _, y in rows[-12:]], abs=4)
    with pytest.raises(ValueError, match="x must have the time column 'wek'"):
        trained(rows, BoostedRegressor(time_column="wek"))


def test_counting_steps_keeps_the_models_other_settings():
    model = trained(seasonal(7, 3), BoostedRegressor(seed=5, max_rows=999)).model
    assert (model.seed, model.max_rows, model.n_rows_learnt()) == (5, 999, 3)


def test_a_model_that_was_trained_before_needs_to_be_told_the_time():
    model = trained(AIRLINE[:-3]).model
    forecaster = Forecaster(model)
    for x, y in AIRLINE[-3:-1]:
        assert forecaster.forecast(1, [x]) == [model.predict_one(x)]
        for call in (forecaster.forecast, forecaster.learn_one):
            with pytest.raises(ValueError, match="x must have a date"):
                call(1)
        forecaster.learn_one(y, x)
    assert forecaster.forecast(1) == [model.predict_one(AIRLINE[-1][0])]


@pytest.mark.parametrize("x", [None, AIRLINE[0][0]])
def test_one_row_is_enough_for_a_forecast(x):
    assert trained([(x, 5.0)]).forecast(2) == pytest.approx([5.0, 5.0])


def test_an_untrained_forecaster_says_zero():
    assert Forecaster().forecast(2) == [0.0, 0.0]
    assert Forecaster(AdaptiveRegressor(time_column="t")).forecast(1) == [0.0]
    assert Forecaster().forecast(0) == []


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="BoostedRegressor, not LinearRegression"):
        Forecaster(linear_model.LinearRegression())
    with pytest.raises(ValueError, match="a row for each of the 3 steps, not 2"):
        Forecaster().forecast(3, [{}, {}])
    with pytest.raises(ValueError, match="horizon must be at least 0"):
        Forecaster().forecast(-1)
    with pytest.raises(TypeError, match="a row must map feature names to values"):
        Forecaster().learn_one({"a": 1.0}, 5.0)  # the order of a regressor's arguments


@pytest.mark.parametrize("rows", [[], seasonal(7, 40), AIRLINE[:40]], ids=["new", "steps", "dates"])
def test_a_refused_row_changes_nothing(rows):
    forecaster = trained(rows)
    before = pickle.dumps(forecaster)
    for x in (None, AIRLINE[40][0]):
        for y in (None, np.nan, np.inf):
            with pytest.raises(ValueError, match="the target y"):
                forecaster.learn_one(y, x)
    with pytest.raises(TypeError, match="'a'"):
        forecaster.learn_one(1.0, {"a": object()})
    assert pickle.dumps(forecaster) == before


def test_the_callers_rows_are_only_read():
    x = {"price": 1.0}
    forecaster = trained([(x, 1.0), (types.MappingProxyType(x), 2.0)])
    forecaster.forecast(2, [x, types.MappingProxyType(x)])
    assert x == {"price": 1.0}


def test_a_clone_starts_afresh():
    clone = trained(seasonal(7, 40)).clone()
    assert "BoostedRegressor" in repr(clone)
    for x, y in AIRLINE:
        clone.learn_one(y, x)
    assert clone.forecast(12) == trained(AIRLINE).forecast(12)


def reloaded(forecaster, folder):
    driftcl.save(forecaster, folder / "model")
    return driftcl.load(folder / "model")


@pytest.mark.parametrize(
    "rows",
    [
        seasonal(7, 100),
        AIRLINE[:100],
        [({"t": t}, t.hour) for t in pd.date_range("2024-03-27", periods=100, freq="h", tz=BERLIN)],
    ],
    ids=["steps", "months", "hours"],
)
def test_a_copy_goes_on_as_the_original_does(rows, tmp_path):
    original = trained(rows[:-10])
    copies = [reloaded(original, tmp_path), pickle.loads(pickle.dumps(original))]
    copies += [copy.deepcopy(original), original.clone(include_attributes=True)]
    for forecaster in [*copies, original]:
        for _, y in rows[-10:]:
            forecaster.learn_one(y)
    assert [forecaster.forecast(5) for forecaster in copies] == [original.forecast(5)] * 4


def test_a_checkpoint_with_wrong_times_is_refused(tmp_path):
    forecaster = trained(AIRLINE[:3])
    forecaster._times["month"].append("soon")
    with pytest.raises(driftcl.CheckpointError, match="expected the times of 'month'"):
        reloaded(forecaster, tmp_path)


def test_a_mistyped_year_does_not_move_the_next_dates():
    forecaster = driftcl.Forecaster()
    for i in range(210):
        day = datetime.date(2024, 1, 1) + datetime.timedelta(i)
        x = {"day": day.replace(year=2204) if i == 200 else day}
        forecaster.learn_one(50 if i % 7 in (1, 2) else 20, x)
    assert forecaster.forecast(4) == pytest.approx([20, 50, 50, 20], abs=4)
