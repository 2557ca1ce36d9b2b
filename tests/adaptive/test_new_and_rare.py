"""What is new or rare is shrunk to a sound prior: levels, classes, tasks and features."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from driftcl import (
    SHARED,
    AdaptiveClassifier,
    AdaptiveRegressor,
    BoostedClassifier,
    BoostedRegressor,
    DriftclWarning,
)
from tests.helpers import state

regressors = pytest.mark.parametrize("make", [AdaptiveRegressor, BoostedRegressor])
classifiers = pytest.mark.parametrize("make", [AdaptiveClassifier, BoostedClassifier])


def prequential(model, rows, targets, task=None):
    """The prediction for each row, or its label's probability."""
    found = []
    for x, y in zip(rows, targets.tolist(), strict=True):
        if hasattr(model, "classes"):
            found.append(model.predict_proba_one(x, task).get(y, 0.5))
        else:
            found.append(model.predict_one(x, task))
        model.learn_one(x, y, task=task)
    return np.array(found)


def as_rows(X):
    return [dict(enumerate(row)) for row in X.tolist()]


@regressors
@pytest.mark.parametrize(("share", "usual", "missing"), [(0.25, 100, 105), (0.03, 10, 15)])
@pytest.mark.parametrize("gap", [{"colour": None}, {}])
def test_a_new_level_is_the_average_and_a_missing_one_is_learnt(
    make, share, usual, missing, gap, rng
):
    is_missing, model = rng.random(1000) < share, make()
    rows = [gap if it else {"colour": "rgb"[i % 3]} for i, it in enumerate(is_missing)]
    prequential(model, rows, y := np.where(is_missing, missing, usual) + rng.normal(0, 0.3, 1000))
    assert model.predict_one({"colour": "pink"}) == pytest.approx(y.mean(), abs=0.5)
    assert model.predict_one(gap) == pytest.approx(missing, abs=0.5)
    interval = model.predict_interval_one({"colour": "pink"})
    assert usual - 2 < interval.lower < interval.upper < missing + 2


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    st.sampled_from([AdaptiveRegressor, BoostedRegressor]),
    st.sampled_from([2, 3, 10, 70, 400]),
    st.sampled_from([0.0, 0.02, 0.4]),
    st.integers(0, 1000),
)
def test_a_new_levels_prediction_lies_within_the_known_ones(make, n_levels, missing, seed):
    random, model = np.random.default_rng(seed), make()
    levels = np.where(random.random(1500) < missing, -1, random.integers(n_levels, size=1500))
    rows = [{"c": None if k < 0 else f"c{k}", "u": 1.0} for k in levels.tolist()]
    prequential(model, rows, random.normal(100, 5, n_levels + 1)[levels] + random.normal(size=1500))
    for task in (None, SHARED):
        known = model.predict_many(rows, task)
        assert (
            known.min() - 0.3 < model.predict_one({"c": "new", "u": 1.0}, task) < known.max() + 0.3
        )


@regressors
@pytest.mark.parametrize(
    "value", [lambda i: float(i % 7), lambda i: pd.Timestamp(2024, 1, 1 + i % 7)]
)
def test_that_a_number_or_a_date_is_missing_can_matter(make, value, rng):
    is_missing, model = rng.random(1500) < 0.2, make()
    rows = [{"a": None if it else value(rng.integers(7))} for it in is_missing]
    prequential(model, rows, 10 + 5 * is_missing + rng.normal(0, 0.5, 1500))
    for task in (None, SHARED):
        found = [model.predict_one({"a": a}, task) for a in (value(3), None)]
        assert found == pytest.approx([10, 15], abs=0.3)


@pytest.mark.parametrize("n_levels", [5, 40, 300])
def test_the_prior_variance_of_levels_is_learnt(n_levels, rng):
    """The estimate is lowered by one standard error, which is large with few levels."""
    effects, levels = rng.normal(0, 3, n_levels), rng.integers(n_levels, size=4096)
    model = AdaptiveRegressor()
    model.learn_many([{"c": f"c{k}"} for k in levels], effects[levels] + rng.normal(0, 2, 4096))
    fit = model._engine.linear.least_squares
    (prior,) = set(fit.priors.variances.flat[1 : n_levels + 1])
    assert fit.priors.squares / fit.priors.information == pytest.approx(4, rel=0.1)
    assert prior == pytest.approx(effects.var() / 4 / (1 + (2 / n_levels) ** 0.5), rel=0.25)


def test_the_weights_are_those_of_ridge_regression_with_the_last_prior(rng):
    levels, model = rng.integers(12, size=700), AdaptiveRegressor()
    y = rng.normal(0, 0.3, 12)[levels] + rng.normal(size=700)
    model.learn_many([{"c": f"c{k}"} for k in levels], y)
    prior = model._engine.linear.least_squares.priors.variances.flat[1]
    X = np.column_stack([np.ones(700), np.eye(12)[levels]])
    weights = np.linalg.solve(X.T @ X + np.diag([0, *[1 / prior] * 12]), X.T @ y)
    found = [model.predict_one({"c": f"c{k}"}, SHARED) for k in range(12)]
    assert prior < 0.25
    assert found == pytest.approx(weights[0] + weights[1:], abs=0.002)


@pytest.mark.parametrize(
    "make", [AdaptiveRegressor, BoostedRegressor, AdaptiveClassifier, BoostedClassifier]
)
@pytest.mark.parametrize("drift", [0, 1])
def test_a_noise_column_of_any_cardinality_costs_at_most_two_percent(make, drift, rng):
    X, time = rng.normal(size=(3000, 3)), np.arange(3000)
    signal = X @ [1, -0.5, 0.25] + drift * (np.sin(time / 170) + X[:, 0] * np.cos(time / 300))
    is_regressor = make in (AdaptiveRegressor, BoostedRegressor)
    y = signal + rng.normal(size=3000) if is_regressor else signal > rng.logistic(size=3000)

    def loss(n_levels):
        rows = as_rows(X)
        for x in rows if n_levels else ():
            x["ticket"] = f"t{rng.integers(n_levels)}"
        found = prequential(make(), rows, y)
        return np.mean(((found - y) ** 2 if is_regressor else -np.log(found))[50:])

    assert max(map(loss, [2, 20, 200, 1000, 10**9])) < 1.02 * loss(0)


def classes_and_levels(order, n_levels, effect, rng, n=6000):
    """Held-out log-loss of the shared answer with a category, over that without it."""
    n_classes = 12 if order == "shuffled" else 5
    X, levels = rng.normal(size=(n, 4)), rng.integers(n_levels, size=n)
    effects = effect * rng.normal(size=(n_levels, n_classes))
    scores = X @ rng.normal(size=(4, n_classes)) + effects[levels]
    y = np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)
    frame = pd.DataFrame(X).add_prefix("x").assign(level=[f"level {k}" for k in levels])
    learnt, held = np.arange(n - 1500), np.arange(n - 1500, n)
    if order == "runs":
        learnt = np.lexsort([y[learnt], learnt // 300])
    if order == "late":
        learnt = learnt[(y[learnt] != 4) | (learnt > n // 2)]

    def loss(rows):
        model = AdaptiveClassifier()
        model.learn_many(rows.iloc[learnt], y[learnt])
        found = model.predict_proba_many(rows.iloc[held], SHARED)[list(range(n_classes))]
        return -np.log(found.to_numpy()[np.arange(len(held)), y[held]]).mean()

    return loss(frame) / loss(frame.drop(columns="level"))


@pytest.mark.parametrize("order", ["runs", "late", "shuffled"])
def test_levels_are_told_from_noise_where_classes_are_replayed(order, rng):
    assert np.mean([classes_and_levels(order, 1000, 0, rng) for _ in range(3)]) < 1.02
    assert np.mean([classes_and_levels(order, 200, 1, rng) for _ in range(3)]) < 0.96


def test_random_tickets_are_not_important(rng):
    X = pd.DataFrame({"price": rng.normal(size=3500), "ticket": rng.integers(1000, size=3500)})
    X["ticket"], model = "t" + X.ticket.astype(str), BoostedRegressor()
    model.learn_many(X[:3000], 0.25 * X.price[:3000] + rng.normal(size=3000))
    assert model.importances()["ticket"] < 0.35 * model.importances()["price"]
    assert np.std(model.predict_many(X[3000:], SHARED) - 0.25 * X.price[3000:]) < 0.08


def test_a_column_that_was_noise_is_soon_followed_once_it_matters(rng):
    levels = rng.integers(5, size=6000)
    signal = 3.0 * (levels == 0) * (np.arange(6000) >= 5000)
    rows = [{"c": f"c{k}"} for k in levels]
    found = prequential(AdaptiveRegressor(), rows, signal + rng.normal(0, 0.5, 6000))
    assert np.std((found - signal)[5200:5400]) < 0.3


@classifiers
@pytest.mark.parametrize("n_first", [2, 3])
def test_a_late_class_gets_its_share_of_the_shared_answer(make, n_first, rng):
    X, model = rng.normal(size=(7000, 4)), make()
    scores = X @ rng.normal(size=(4, n_first + 1)) + rng.gumbel(size=(7000, n_first + 1))
    scores[:5000, -1] = -np.inf
    model.learn_many(X, y := scores.argmax(axis=1))
    found, pooled = model.predict_proba_many(X, SHARED), LogisticRegression().fit(X, y)
    assert found[:, -1].mean() == pytest.approx(np.mean(y == n_first), rel=0.25)
    assert log_loss(y, found) < 1.06 * log_loss(y, pooled.predict_proba(X))


@classifiers
def test_a_class_seen_once_gets_about_its_share(make, rng):
    X, model = rng.normal(size=(2200, 1)), make()
    y = (X[:, 0] > rng.logistic(size=2200)).astype(int)
    prequential(model, as_rows(X[:2000]), np.append(y[:1999], 7))
    found = []
    for x, label in zip(as_rows(X[2000:]), y[2000:].tolist(), strict=True):
        found.append(model.predict_proba_one(x)[7])
        model.learn_one(x, label)
    assert np.mean(found) < 5 / 2000


def test_nine_classes_in_runs_are_shared_as_well_as_by_pooled_boosting(rng):
    shares = [0.4, 0.3, 0.15, 0.08, 0.04, 0.02, 0.006, 0.003, 0.001]
    y = np.repeat(np.append(rng.choice(9, 300, p=shares), range(9)), 20)
    X, is_test = (
        rng.normal(0, 1.5, (9, 5))[y] + rng.normal(size=(len(y), 5)),
        np.arange(len(y)) % 5 == 0,
    )
    model, peer = (
        BoostedClassifier(),
        LGBMClassifier(reg_lambda=3, n_estimators=60, verbose=-1, n_jobs=1),
    )
    model.learn_many(X[~is_test], y[~is_test])
    pooled = peer.fit(X[~is_test], y[~is_test]).booster_.predict(X[is_test])
    found = model.predict_proba_many(X[is_test], SHARED)
    assert log_loss(y[is_test], found) < 1.1 * log_loss(y[is_test], pooled)


@regressors
@pytest.mark.parametrize("is_interleaved", [False, True])
def test_a_small_task_is_not_swamped_by_later_large_ones(make, is_interleaved, rng):
    model, u = make(), rng.normal(size=(3200, 1))
    y = 13 + u[:, 0] + rng.normal(0, 0.5, 3200)
    prequential(model, as_rows(u[:200]), y[:200], "kiosk")
    tasks = np.arange(3000) % 3 if is_interleaved else np.arange(3000) // 1000
    model.learn_many(u[200:], 1000 * (y[200:] + tasks), task=tasks)
    assert model.predict_many(np.array([[-1.0], [1.0]]), "kiosk") == pytest.approx(
        [12, 14], abs=0.5
    )


NAMES = [lambda name: {name: 1.0}, lambda name: {"words": {name: 1.0}}, lambda name: {"id": name}]


@regressors
@pytest.mark.parametrize("row", NAMES, ids=["numbers", "nested", "levels"])
@pytest.mark.parametrize("delay", [0, 10])
def test_stale_features_make_room(make, row, delay, rng):
    rows = [row(f"n{i // 2}") | {"old": rng.normal()} for i in range(2400)]
    rows += [{"new": rng.normal(), "old": rng.normal(), "c": "ab"[i % 2]} for i in range(800)]
    y = [2 * x["old"] + 5 * x.get("new", 0) + (x.get("c") == "a") for x in rows]
    tasks, whole, part = np.arange(3200) % 3, *(make(max_features=600, delay=delay) for _ in "ab")
    with pytest.warns(DriftclWarning, match="max_features=600"):
        whole.learn_many(rows, y, task=tasks)
    assert whole.predict_one({"new": 1, "old": 1, "c": "a"}, 0) == pytest.approx(8, abs=0.2)
    assert whole.limits()[0].used <= 600
    with pytest.warns(DriftclWarning):  # noqa: PT031
        for start in range(0, 3200, 400):
            part.learn_many(
                *(each[start : start + 400] for each in (rows, y)), task=tasks[start:][:400]
            )
            part = pickle.loads(pickle.dumps(part))
    assert state(part) == state(whole)


def test_a_new_feature_inherits_nothing_from_the_one_it_replaces(rng):
    model = AdaptiveRegressor(max_features=500, delay=0)
    with pytest.warns(DriftclWarning):
        model.learn_many([{f"n{i}": 1.0} for i in range(520)], rng.normal(0, 50, 520), task="a")
    model.learn_one({"new": 0.0}, 0.0, task="a")
    assert [model.coefficients(task)["new"] for task in (None, "a", SHARED)] == [0, 0, 0]


@regressors
def test_the_floor_at_zero_holds_from_the_first_rows(make):
    model = make()
    model.learn_many([{"price": price} for price in (1, 2, 3, 4)], [30, 18, 11, 7])
    assert model.predict_one({"price": 7}) == 0 == model.predict_interval_one({"price": 7}).lower


@regressors
@pytest.mark.parametrize("factor", [10, 1000, -1e6])
def test_a_change_of_unit_keeps_predictions_near_the_targets(make, factor, rng):
    X = rng.uniform(1, 10, (2300, 2))
    y = 45 + X @ [5, 1] + rng.normal(size=2300)
    X[2000:, 0] *= factor
    found = prequential(make(), as_rows(X), y)[2000:]
    assert y.min() - 0.25 * np.ptp(y) < found.min() < found.max() < y.max() + 0.25 * np.ptp(y)


def test_trees_see_a_feature_with_a_huge_offset(rng):
    u = rng.normal(size=(3000, 1))
    y = 3.0 * (abs(u[:, 0]) < 0.7)
    errors = [(prequential(BoostedRegressor(), as_rows(u + k), y) - y)[2000:] for k in (0, 1e12)]
    assert np.std(errors[1]) < 1.2 * np.std(errors[0])


@regressors
@pytest.mark.parametrize("n_shops", [5, 500])
def test_a_rare_level_with_an_effect_is_learnt_among_levels_with_none(make, n_shops, rng):
    of_new = []
    for model in [make(delay=0) for _ in range(5)]:
        for size in [5000] + [50] * 10:
            if model.n_rows_learnt():
                model.learn_one({"shop": "vip"}, 30 + rng.normal())
            shops = [{"shop": f"s{i}"} for i in rng.integers(n_shops, size=size)]
            model.learn_many(shops, 10 + rng.normal(size=size))
        assert model.predict_one({"shop": "vip"}) == pytest.approx(30, abs=4)
        of_new.append(model.predict_one({"shop": "new"}))
    # The last new level was far above the others, so the next may get a little of that.
    assert np.median(of_new) == pytest.approx(10, abs=0.5)
    assert max(of_new) < 12


@pytest.mark.parametrize("spread", [0.2, 0.4, 0.6])
def test_no_level_is_less_certain_than_its_prior_says(spread, rng):
    """Or else a wider prior would take back precision that is not there, and the fit diverge."""
    model, effects = AdaptiveClassifier(), rng.normal(-3, spread, 12)
    shops = rng.integers(12, size=6000)
    labels = rng.logistic(size=6000) < effects[shops]
    model.learn_many([{"shop": f"s{i}"} for i in shops], labels)
    linear = model._engine.model
    for _ in range(30):
        model.learn_one({"shop": "fraud"}, True)
        priors, positions = linear.least_squares.priors.variances, linear.preprocessor.positions
        for level in np.flatnonzero(positions.flat):
            posterior = linear.least_squares.covariance.variance(positions.flat[level])
            assert posterior <= priors.flat[level] * (1 + 1e-9)
    assert priors.flat[level] > priors.flat[1]  # the last level has been given a wider prior


def test_a_new_level_that_is_always_fraud_is_found(rng):
    model = AdaptiveClassifier()
    for size in [5000] + [50] * 20:
        shops = [{"shop": f"s{i}"} for i in rng.integers(5, size=size)]
        model.learn_many(shops, rng.random(size) < 0.02)
        model.learn_one({"shop": "fraud"}, True)
    assert model.predict_proba_one({"shop": "fraud"})[True] > 0.7


@regressors
def test_a_noisy_task_leaves_small_quiet_ones_pooled(make, rng):
    X, model = rng.normal(size=(2550, 5)), make()
    signal, tasks = 50 + X @ [3, -2, 1, 2, -1], np.arange(2000) % 250
    model.learn_many(X[:2000], signal[:2000] + rng.normal(0, 0.3, 2000), task=tasks)
    model.learn_many(X[2000:2300], signal[2000:2300] + rng.normal(0, 8, 300), task="noisy")
    assert np.std(model.predict_many(X[2300:], tasks[:250]) - signal[2300:]) < 0.5


@regressors
def test_the_answer_far_out_of_range_is_continuous_and_its_interval_shows_the_doubt(make, rng):
    x, model = rng.uniform(0, 10, (1000, 1)), make()
    model.learn_many(x, 2 * x[:, 0] + rng.normal(0, 0.1, 1000))
    found = model.predict_many(np.arange(10, 100, 0.1)[:, None])
    assert np.abs(np.diff(found)).max() < 0.25
    assert found[[50, -1]] == pytest.approx([30, 20], abs=0.5)
    assert model.predict_interval_one({0: 100}).upper > 39


def test_an_outlier_that_does_not_matter_leaves_a_trend_alone(rng):
    X, model = np.column_stack([np.arange(1000), rng.normal(size=1000)]), AdaptiveRegressor()
    model.learn_many(X, X[:, 0] + rng.normal(size=1000))
    assert model.predict_one({0: 1500, 1: 1000}) == pytest.approx(1500, abs=3)


@regressors
def test_a_row_of_which_nothing_is_known_gets_a_wide_interval(make, rng):
    X, model = rng.normal(size=(1000, 1)), make()
    model.learn_many(X, y := 50 + 10 * X[:, 0] + rng.normal(0, 0.1, 1000))
    with pytest.warns(DriftclWarning, match="no feature is known"):
        interval = model.predict_interval_one({"misspelt": 1.0})
    assert np.mean((interval.lower < y) & (y < interval.upper)) > 0.9
    with pytest.warns(DriftclWarning, match="learnt as new ones"):
        model.learn_many(pd.DataFrame({"named": X[:, 0]}), y)
