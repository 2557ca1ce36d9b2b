"""Ordinary streams that go on for long: still features, rare events, codes, clocks and ids."""

import pickle

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression

from driftcl import SHARED, AdaptiveClassifier, AdaptiveRegressor


def prequential(model, X, y, weights=None, task=None):
    """Each row's prediction, or its probability of the label 1, before it is learnt."""
    found, weights = [], np.ones(len(y)) if weights is None else weights
    for row, target, w in zip(X.tolist(), y.tolist(), weights.tolist(), strict=True):
        x = dict(enumerate(row))
        if isinstance(model, AdaptiveRegressor):
            found.append(model.predict_one(x, task))
        else:
            found.append(model.predict_proba_one(x, task).get(1, 0.0))
        model.learn_one(x, target, w)
    return np.array(found)


@pytest.mark.parametrize("task", [None, "shop"])
@pytest.mark.parametrize("max_dense", [256, 0])
def test_a_feature_that_stands_still_keeps_its_slope(max_dense, task):
    random, model = np.random.default_rng(0), AdaptiveRegressor(max_dense=max_dense)
    a, b = random.normal(size=305_000), np.r_[5 + random.normal(size=5000), np.full(300_000, 5.0)]
    model.learn_many(np.c_[a, b], a + 0.5 * b + 0.1 * random.normal(size=len(a)), task=task)
    for price in (5.1, 3.0):
        assert model.predict_one({0: 0.0, 1: price}, task) == pytest.approx(0.5 * price, abs=0.1)


def test_a_flag_that_sticks_leaves_probabilities_as_they_were():
    random, model = np.random.default_rng(0), AdaptiveClassifier()
    a, flag = random.normal(size=200_000), np.r_[random.random(5000) < 0.5, np.ones(195_000)]
    model.learn_many(np.c_[a, flag], random.random(len(a)) < expit(a))
    assert model.predict_proba_one({0: 0.0, 1: 0.0})[True] == pytest.approx(0.5, abs=0.1)


def test_a_lull_is_not_a_change_of_unit():
    random, model = np.random.default_rng(0), AdaptiveRegressor()
    x = random.normal(size=1100) * np.r_[np.ones(1000), np.full(100, 1e-4)]
    model.learn_many(x[:, None], 2 * x + 0.1 * random.normal(size=1100))
    assert model.predict_one({0: 1.0}, SHARED) == pytest.approx(2, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_rare_positives_get_their_true_probability(seed):
    random, model = np.random.default_rng(seed), AdaptiveClassifier()
    X = random.normal(size=(200_000, 3))
    y = (random.random(len(X)) < expit(X[:, 0] - 7.4)).astype(int)
    assert prequential(model, X, y)[20_000:].mean() == pytest.approx(y[20_000:].mean(), rel=0.15)
    for task in (None, SHARED):
        chances = model.predict_proba_many(X[:20_000], task)[:, model.classes.index(1)]
        assert chances.mean() == pytest.approx(y.mean(), rel=0.15)
    assert model.coefficients(SHARED)[0] == pytest.approx(1, abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_a_rare_class_among_several_gets_its_true_probability(seed):
    random, model = np.random.default_rng(seed), AdaptiveClassifier()
    X = random.normal(size=(200_000, 3))
    y = (np.c_[0 * X[:, 0], X[:, 1], X[:, 0] - 6.5] + random.gumbel(size=X.shape)).argmax(axis=1)
    model.learn_many(X, y)
    for task in (None, SHARED):
        chances = model.predict_proba_many(X[:20_000], task)[:, model.classes.index(2)]
        assert chances.mean() == pytest.approx(np.mean(y == 2), rel=0.15)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("share", [0.01, 0.001])
@pytest.mark.slow
def test_large_targets_that_keep_coming_are_real(share, noise, seed):
    random, model = np.random.default_rng(seed), AdaptiveRegressor()
    X = random.normal(size=(100_000, 2))
    y = (random.random(len(X)) < share) * random.lognormal(7, 1.2, len(X))
    y += noise * random.normal(size=len(X))
    # A large target is made up for slowly, so those of the last rows may still be owed.
    assert 0.9 * y[:90_000].sum() < prequential(model, X, y).sum() < 1.1 * y.sum()
    assert model.predict_many(X[:20_000], SHARED).mean() == pytest.approx(y.mean(), rel=0.1)


def readings(n, seed=0):
    random = np.random.default_rng(seed)
    b = 20 + 5 * random.normal(size=n)
    return random, b, 0.6 * b + 0.1 * random.normal(size=n)


@pytest.mark.parametrize("share", [0.01, 0.02, 0.3])
@pytest.mark.parametrize("codes", [[-999], [-999, 9999]])
def test_a_sentinel_is_read_as_missing_with_a_flag(codes, share):
    (random, b, y), model = readings(20_000), AdaptiveRegressor()
    is_code = random.random(len(b)) < share
    X = np.where(is_code, random.choice(codes, len(b)), b)[:, None]
    with pytest.warns(UserWarning, match="feature 0 keeps taking the value .*999") as caught:
        found = prequential(model, X, np.where(is_code, 12 + 7, y))
    assert len(caught) == 1
    assert np.sqrt(np.mean((found - y)[~is_code][2000:] ** 2)) < 0.12
    assert "0=-999" in model.coefficients()
    assert model.predict_one({0: -999}, SHARED) == pytest.approx(19, abs=0.4)


def test_an_outage_leaves_the_slope_alone():
    (_, b, y), model = readings(5000), AdaptiveRegressor()
    b[1000:1020] = -999
    with pytest.warns(UserWarning, match="code"):
        model.learn_many(b[:, None], y)
    assert model.coefficients(SHARED)[0] == pytest.approx(0.6, abs=0.003)


@pytest.mark.filterwarnings("ignore:.*read as a code")
def test_a_price_that_moves_far_in_steps_is_still_a_number():
    random, model = np.random.default_rng(0), AdaptiveRegressor()
    price = np.r_[random.uniform(5, 6, 1000), random.choice([20.0, 20.2, 20.4, 22.0], 4000)]
    found = prequential(model, price[:, None], 3 * price + 0.1 * random.normal(size=5000))
    assert np.abs(found - 3 * price)[2000:].mean() < 0.03
    assert model.predict_one({0: 21.0}) == pytest.approx(63, abs=0.2)


def test_a_clock_without_an_effect_gets_no_slope():
    random, model, errors = np.random.default_rng(0), AdaptiveRegressor(), []
    X = np.c_[random.normal(size=300_000), 1.7e9 + np.arange(300_000)]
    y = X[:, 0] + 0.1 * random.normal(size=len(X))
    for start in range(0, len(X), 10_000):
        model.learn_many(X[start : start + 10_000], y[start : start + 10_000])
        errors.append(model.predict_one({0: 0.0, 1: X[start + 9999, 1] + 86_400}))
    assert np.abs(errors[10:]).max() < 0.05


def test_ids_leave_room_for_features_that_come_later():
    random, model = np.random.default_rng(0), AdaptiveRegressor(max_features=2000, delay=0)
    a, b = random.normal(size=(2, 6000))
    rows = [{"a": a[i], "id": f"u{i}"} | ({"b": b[i]} if i >= 5000 else {}) for i in range(6000)]
    model.learn_many(rows, a + 2 * b * (np.arange(6000) >= 5000))
    assert model.coefficients()["b"] == pytest.approx(2, abs=0.05)
    assert len(pickle.dumps(model)) < 520_000


def test_class_weights_move_the_answer_for_the_present():
    random = np.random.default_rng(0)
    y = (random.random(10_000) < 0.03).astype(int)
    x = random.normal(size=len(y)) + 1.5 * y
    chances = prequential(AdaptiveClassifier(), x[:, None], y, 1.0 + 19 * y)
    # The weighted log-odds are 1.5x − 1.125 + log(0.6 / 0.97), which pass zero at x = 1.07.
    assert np.mean(chances[y == 1] > 0.5) == pytest.approx(np.mean(x[y == 1] > 1.07), abs=0.04)
    assert np.mean(chances[y == 0] > 0.5) == pytest.approx(np.mean(x[y == 0] > 1.07), abs=0.03)


def test_counts_are_not_predicted_below_zero_until_a_target_is():
    random, model = np.random.default_rng(0), AdaptiveRegressor()
    x = random.normal(size=2000)
    assert prequential(model, x[:, None], random.poisson(np.exp(0.7 * x)))[32:].min() == 0
    linear = model.intercept() - 3 * model.coefficients()[0]
    assert (model.predict_one({0: -3.0}), linear < -0.5) == (0, True)
    assert "held at 0" in model.debug_one({0: -3.0})
    model.learn_one({0: -3.0}, -1.0)
    assert model.predict_one({0: -3.0}) == pytest.approx(linear, abs=0.2)


def test_a_batch_sorted_by_class_warns_and_its_shared_answer_is_good():
    (X, y), model = load_wine(return_X_y=True), AdaptiveClassifier()
    with pytest.warns(UserWarning, match="sorted by class.*shuffle.*SHARED"):
        model.learn_many(X, y)
    assert np.mean(model.predict_many(X, SHARED) == y) > 0.93


@pytest.mark.parametrize(("n_classes", "run"), [(4, 1500), (6, 200), (12, 100)])
def test_the_shared_answer_keeps_classes_that_come_in_long_runs(n_classes, run):
    random, model = np.random.default_rng(0), AdaptiveClassifier()
    y = np.resize(np.arange(n_classes).repeat(run), 6000)
    mixing = np.eye(12) + 0.5 * random.normal(size=(12, 12))
    X = (0.9 * random.normal(size=(n_classes, 12))[y] + random.normal(size=(6000, 12))) @ mixing
    held = random.random(6000) < 0.2
    for part in np.array_split(np.flatnonzero(~held), 10):
        model.learn_many(X[part][:5], y[part][:5])
        model.learn_many(X[part][5:], y[part][5:])
    pooled = LogisticRegression(max_iter=1000).fit(X[~held], y[~held]).score(X[held], y[held])
    assert np.mean(model.predict_many(X[held], SHARED) == y[held]) > pooled - 0.03


@pytest.mark.parametrize("run", [1, 10])
@pytest.mark.slow
def test_the_shared_answer_tells_many_close_classes_apart(run):
    """Each class lies near a few others, so its curvature is unlike the mean over all."""
    random, model = np.random.default_rng(0), AdaptiveClassifier()
    y = random.permutation(np.arange(40).repeat(100 // run)).repeat(run)
    means = 3 * random.normal(size=(8, 20)).repeat(5, axis=0) + 0.4 * random.normal(size=(40, 20))
    X, fresh = (means[y] + 0.5 * random.normal(size=(len(y), 20)) for _ in range(2))
    model.learn_many(X, y)
    pooled = LogisticRegression(max_iter=1000).fit(X, y).score(fresh, y)
    assert np.mean(model.predict_many(fresh, SHARED) == y) > pooled - 0.03


def test_on_shuffled_rows_the_centre_is_the_multinomial_fit():
    random, model = np.random.default_rng(0), AdaptiveClassifier()
    X, weights = random.normal(size=(20_000, 5)), 0.7 * random.normal(size=(5, 4))
    y = (X @ weights + random.gumbel(size=(len(X), 4))).argmax(axis=1)
    model.learn_many(X, y)
    found = model.predict_proba_many(X[:2000], SHARED)[:, np.argsort(model.classes)]
    assert np.abs(found - softmax(X[:2000] @ weights, axis=1)).mean() < 0.01


@pytest.mark.filterwarnings("error")
def test_a_small_step_out_of_a_narrow_range_is_no_code():
    model, rate = AdaptiveRegressor(), [4.855, 4.856, 4.857] * 100 + [4.967] * 100
    model.learn_many([{"rate": value} for value in rate], np.array(rate))
    assert list(model.coefficients()) == ["rate"]


def test_a_flag_that_first_goes_off_late_does_not_rewrite_the_past():
    random, model = np.random.default_rng(0), AdaptiveRegressor()
    is_open = (np.arange(6000) < 3000) | (random.random(6000) < 0.8)
    season = np.arange(6000) // 3000
    for on, late in zip(is_open.tolist(), season.tolist(), strict=True):
        model.learn_one({"open": int(on), "summer": late}, 10 * on + 3 * late + random.normal())
    found = [model.predict_one({"open": 1, "summer": late}, SHARED) for late in (0, 1)]
    assert found == pytest.approx([10, 13], abs=0.2)
