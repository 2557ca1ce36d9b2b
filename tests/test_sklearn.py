import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import driftcl
from driftcl.sklearn import Classifier, Regressor
from tests.helpers import state

REASON = "an online learner takes a weight as one larger step, and copies as several"
EXPECTED = {f"check_sample_weight_equivalence_on_{it}_data": REASON for it in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [Regressor(), Classifier()], ids=str)
def test_scikit_learns_checks(estimator):
    results = check_estimator(estimator, expected_failed_checks=EXPECTED)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.fixture
def table(rng):
    X = pd.DataFrame({"a": rng.normal(size=1200), "b": rng.normal(size=1200)})
    X["sky"] = rng.choice(["sun", "rain", None], 1200)
    y = np.sin(2 * X.a) + X.b * (X.sky == "sun") + rng.normal(0, 0.2, 1200)
    return X.assign(b=X.b.mask(rng.random(1200) < 0.05)), y


@pytest.mark.parametrize(
    "container", [lambda X: X, pl.from_pandas, lambda X: X[["a", "b"]].to_numpy()]
)
def test_a_fit_does_not_depend_on_the_order_of_the_rows(table, container, rng):
    (X, y), weights = table, rng.integers(1, 4, 1200)
    first, second = (
        Regressor().fit(container(X.iloc[order]), y.iloc[order], weights[order])
        for order in (np.arange(1200), np.argsort(y.to_numpy()))
    )
    assert state(first.model_) == state(second.model_)


def test_it_is_as_good_as_lightgbm(table):
    X, y = table
    peer = LGBMRegressor(verbose=-1, n_jobs=1), X.astype({"sky": "category"})
    ours, theirs = (
        cross_val_score(*it, y, scoring="neg_mean_squared_error", cv=3).mean()
        for it in [(Regressor(), X), peer]
    )
    assert ours / theirs < 1.1  # on one small table; benchmarks/tables.py has the mean of many


def test_searches_pipelines_and_calibration(table):
    X, y = table[0], np.where(table[1] > 0, "up", "down")
    pipeline = make_pipeline(FunctionTransformer(), Classifier())
    search = GridSearchCV(
        pipeline, {"classifier__model__max_rows": [64, 4096]}, cv=2, scoring="neg_log_loss"
    )
    assert search.fit(X, y).best_estimator_[-1].model_.max_rows == 4096
    calibrated = pickle.loads(pickle.dumps(CalibratedClassifierCV(Classifier(), cv=2).fit(X, y)))
    assert calibrated.score(X, y) > 0.85


def test_weights_count():
    X, y = np.zeros((400, 1)), np.tile([0, 10], 200)
    assert Regressor().fit(X, y, y / 5 + 1).predict(X[:1]) == pytest.approx(7.5, abs=0.5)


def test_dated_rows_are_forecast_after_the_table_and_interpolated_within_it(rng):
    X = pd.DataFrame(
        {"day": pd.date_range("2024-01-01", periods=600).repeat(2), "shop": [1, 2] * 600}
    )
    y = 10.0 * X.shop + 20 * (X.index > 600) + rng.normal(size=1200)
    learnt = rng.permutation(1180)[:1000]
    estimator = Regressor(driftcl.BoostedRegressor(task_column="shop"))
    errors = abs(estimator.fit(X.iloc[learnt], y[learnt]).predict(X) - y)
    assert max(errors[:1180].drop(learnt).median(), errors[1180:].mean()) < 1.5


def test_partial_fit_goes_on_as_a_stream(table):
    X, y = table
    estimator, model = Regressor(), driftcl.BoostedRegressor()
    for rows in (slice(700), slice(700, None)):
        estimator.partial_fit(X[rows], y[rows])
    model.learn_many(X, y)
    assert state(estimator.model_) == state(model)
    classifier = Classifier().fit(X, np.where(y > 0, "b", "c")).partial_fit(X[:300], ["a"] * 300)
    assert list(classifier.classes_) == ["a", "b", "c"]
    assert classifier.predict_proba(X[:1]).argmax() == 0


def test_a_frames_columns_are_known_by_position_in_an_array(table):
    X = table[0][["a", "b"]]
    estimator = Regressor().fit(X, table[1])
    with pytest.warns(UserWarning, match="feature names"):
        assert list(estimator.predict(X.to_numpy())) == list(estimator.predict(X))
    with pytest.raises(TypeError, match="must be a regressor"):
        Regressor(driftcl.BoostedClassifier()).fit(*table)


@pytest.mark.parametrize("as_dates", [lambda it: it, lambda it: it.dt.date])
def test_every_date_is_a_quantity_whatever_the_order_and_after_a_partial_fit(as_dates, rng):
    def days(start, most):
        return pd.Series(pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, most, 600), "D"))

    signup, born = days("2020-01-01", 300), days("1950-01-01", 20_000)
    y = (born - born.min()).dt.days / 1000 + rng.normal(0, 0.1, 600)
    X = pd.DataFrame({"signup": as_dates(signup), "born": as_dates(born)})
    estimator, by_birth = Regressor().fit(X[:400], y[:400]), born[:400].argsort()
    found = Regressor().fit(X.iloc[by_birth], y[by_birth]).predict(X)
    assert list(found) == list(estimator.predict(X))
    assert estimator.partial_fit(X[:1], y[:1]).score(X[400:], y[400:]) > 0.95


def test_a_constraint_on_the_time_holds_past_the_end_of_the_table(rng):
    X = pd.DataFrame({"age": rng.uniform(0, 10, 600)})
    estimator = Regressor(driftcl.BoostedRegressor(time_column="age", monotone={"age": 1}))
    found = estimator.fit(X, 5 * np.sin(X.age)).predict(pd.DataFrame({"age": np.arange(56) / 4}))
    assert np.diff(found).min() >= 0


def test_columns_may_be_numbered_and_an_error_has_the_rows_own_number(rng):
    X = pd.DataFrame({0: pd.date_range("2024-01-01", periods=200), 1: rng.normal(size=200)})
    X.columns = pd.Index(np.arange(2))
    assert Regressor().fit(X, X[1]).score(X, X[1]) > 0.9
    with pytest.raises(ValueError, match="row 7 "):
        Regressor().fit(X, X[1], np.where(X.index == 7, -1.0, 1.0))
