"""What the adaptive learners must achieve, on tidy streams and on hostile ones."""

import math

import numpy as np
import pytest
from river import linear_model, optim

from driftcl import SHARED, AdaptiveClassifier, AdaptiveRegressor

W = np.array([2.0, -1.0, 0.5, 0.0, 1.0])


def tidy(n=2500, noise=0.1, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, len(W)))
    return X, X @ W + noise * random.normal(size=n)


def errors(model, X, y, task=None):
    """Test-then-train squared errors."""
    found = []
    for row, target in zip(X, y, strict=True):
        x = row if isinstance(row, dict) else dict(enumerate(row.tolist()))
        found.append((model.predict_one(x, task=task) - target) ** 2)
        model.learn_one(x, target, task=task)
    return np.array(found)


def loss(model, X, y, task=None):
    if isinstance(model, AdaptiveRegressor):
        return np.mean((model.predict_many(X, task=task) - y) ** 2)
    chances = model.predict_proba_many(X, task=task)
    return -np.log(chances[np.arange(len(y)), [model.classes.index(c) for c in y]]).mean()


def test_the_centre_is_the_pooled_least_squares_fit():
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 4)) @ random.normal(size=(4, 4)) * [1, 1e3, 1e-3, 1] + [
        0,
        0,
        5,
        1e4,
    ]
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    y = (scaled * random.normal(size=(3, 4)).repeat(2000, axis=0)).sum(axis=1) + random.normal(
        size=6000
    )
    model, design = AdaptiveRegressor(), np.c_[np.ones(6000), scaled]
    model.learn_many(X, y, task=np.arange(6000) // 2000)
    fitted = design @ np.linalg.lstsq(design, y)[0]
    assert model.predict_many(X, task=SHARED) == pytest.approx(fitted, abs=0.05)


@pytest.mark.parametrize("at", [0, 5, 40, 500])
@pytest.mark.parametrize(("column", "freak"), [(0, 1e6), (0, 1e200), (3, -1e6), ("y", 1e9)])
def test_one_freak_value_is_soon_forgotten(column, freak, at):
    (X, y), test = tidy(at + 1000), tidy(seed=1)
    clean, hit = AdaptiveRegressor(), AdaptiveRegressor()
    clean.learn_many(X, y)
    if column == "y":
        y[at] = freak
    else:
        X[at, column] = freak
    hit.learn_many(X, y)
    for task in (None, SHARED):
        assert loss(hit, *test, task) < 1.1 * loss(clean, *test, task)


@pytest.mark.parametrize("at", [0, 500])
def test_a_classifier_forgets_a_freak_value_too(at):
    (X, y), (X_test, y_test) = tidy(at + 1000, 1.0), tidy(noise=1.0, seed=1)
    clean, hit = AdaptiveClassifier(), AdaptiveClassifier()
    clean.learn_many(X, y > 0)
    X[at, 0] = -1e200 * np.sign(y[at])
    hit.learn_many(X, y > 0)
    for task in (None, SHARED):
        assert loss(hit, X_test, y_test > 0, task) < 1.1 * loss(clean, X_test, y_test > 0, task)


@pytest.mark.parametrize("max_dense", [256, 0])
@pytest.mark.parametrize(
    ("x_scale", "x_shift", "y_scale", "y_shift"),
    [(1e6, 0, 1, 0), (1e-6, 0, 1, 0), (1, 0, 1e6, 0), (1, 0, 1e-6, 0), (1, 1e6, 1, 1e9)],
)
def test_units_do_not_matter(x_scale, x_shift, y_scale, y_shift, max_dense):
    X, y = tidy(1500)
    plain = errors(AdaptiveRegressor(max_dense=max_dense), X, y)
    other = errors(
        AdaptiveRegressor(max_dense=max_dense), X * x_scale + x_shift, y * y_scale + y_shift
    )
    assert other[200:].mean() / y_scale**2 == pytest.approx(plain[200:].mean(), rel=0.02)


@pytest.mark.parametrize(
    ("with_time", "slope"), [(True, 0), (True, 0.05), (False, 0.001), (False, 0.05)]
)
def test_timestamps_and_rising_targets(with_time, slope):
    (X, y), time = tidy(4000), np.arange(4000.0)
    X = np.c_[X, 1.6e9 + time] if with_time else X
    assert errors(AdaptiveRegressor(), X, y + slope * time)[1000:].mean() < (
        0.011 if with_time else 0.016
    )


@pytest.mark.parametrize("factor", [1e6, 1e-6])
def test_a_real_change_of_scale_is_followed(factor):
    X, y = tidy(3000)
    X[1000:, 0] *= factor
    assert errors(AdaptiveRegressor(), X, y)[2000:].mean() < 0.015


def test_a_real_jump_in_the_target_is_followed():
    X, y = tidy(2000)
    y[1000:] += 1e4
    assert np.median(errors(AdaptiveRegressor(), X, y)[1500:]) < 0.05


@pytest.mark.parametrize("first_change", [1.0, 1e-9, 1e3])
def test_a_constant_feature_may_start_to_vary(first_change):
    X, y = tidy(1500)
    y[:546] -= 2 * X[:546, 0]
    X[:545, 0], X[545, 0] = 0.0, first_change
    X[:, 0] += 7.0
    found = errors(AdaptiveRegressor(), X, y)
    assert found[540:].max() < 400
    assert found[1000:].mean() < 0.02


def test_identical_features_share_a_coefficient():
    (X, y), model = tidy(), AdaptiveRegressor()
    assert errors(model, np.c_[X, X[:, 0]], y)[200:].mean() < 0.011
    assert [model.coefficients()[j] for j in (0, 5)] == pytest.approx([1, 1], abs=0.02)


def test_five_hundred_features_stay_bounded_and_are_learnt():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 500))
    y = X @ random.normal(size=500) / math.sqrt(500) + 0.1 * random.normal(size=3000)
    found = errors(AdaptiveRegressor(), X + 100, y)
    assert found.max() < 30
    assert found[-500:].mean() < 0.1


@pytest.mark.parametrize("max_dense", [256, 0])
def test_missing_values_and_absent_readings_take_the_usual_value(max_dense):
    (X, y), model = tidy(), AdaptiveRegressor(max_dense=max_dense)
    X[:, 0] += 1000
    X[:, 1] += 1
    model.learn_many(X, y)
    usual = {0: 1000.0, 1: 1.0}
    for x in ({0: None, 1: math.nan}, {1: 1.0}):
        assert model.predict_one(x) == pytest.approx(model.predict_one(usual), abs=0.2)
    assert model.predict_one({0: 1000.0}) == model.predict_one({0: 1000.0, 1: 0.0})
    model.learn_one({1: 1.0}, 0.0)
    assert loss(model, X, y) < 0.012


def test_a_reading_that_arrives_late_is_learnt():
    X, y = tidy(3000)
    y[:1000] -= 2 * X[:1000, 0]
    X[:1000, 0], X[1000:, 0] = np.nan, X[1000:, 0] + 1000
    assert errors(AdaptiveRegressor(), X, y)[1500:].mean() < 0.013


def test_sparse_rows_of_many_features_are_learnt_for_each_task():
    random, model = np.random.default_rng(0), AdaptiveRegressor()
    weights = random.normal(size=1000)
    chosen = [random.choice(1000, 10, replace=False).tolist() for _ in range(8000)]
    X = [{j: random.normal() for j in slots} for slots in chosen]
    y = np.array([sum(weights[j] * v for j, v in x.items()) for x in X])
    assert errors(model, X, y, "A")[-1000:].mean() < 0.01 * y.var()
    assert errors(model, X, -y, "B")[-1000:].mean() < 0.1 * y.var()
    assert loss(model, X[:500], y[:500], "A") < 0.05 * y.var()


@pytest.mark.parametrize("learner", [AdaptiveRegressor, AdaptiveClassifier])
def test_a_returning_task_is_predicted_well_at_once(learner):
    (X, y), (X_test, y_test), model = tidy(500), tidy(seed=1), learner()
    label = (lambda y: y) if learner is AdaptiveRegressor else (lambda y: y > 0)
    for task, sign in [("A", 1), ("B", -1), ("A", 1), ("B", -1)]:
        if task in model.tasks:
            assert loss(model, X_test, label(sign * y_test), task) < (
                0.05 if learner is AdaptiveRegressor else 0.2
            )
        model.learn_many(X, label(sign * y), task=task)


def test_late_labels_go_to_their_own_tasks():
    (X, y), model = tidy(1200), AdaptiveRegressor(delay=3)
    signs = np.random.default_rng(0).choice([1, -1], 1200)
    found = []
    for i in range(3, 1200):
        found.append(model.predict_one(dict(enumerate(X[i])), task=signs[i]) - signs[i] * y[i])
        model.learn_one(dict(enumerate(X[i - 3])), signs[i - 3] * y[i - 3], task=signs[i - 3])
    assert np.mean(np.square(found[600:])) < 0.02


@pytest.mark.parametrize(("spread", "noise"), [(1.0, 0.5), (0.2, 0.5)])
def test_concepts_that_return_without_ids_are_recognised(spread, noise):
    random = np.random.default_rng(0)
    order = np.concatenate([random.permutation(5) for _ in range(6)]).repeat(500)
    X = random.normal(size=(len(order), 20))
    signal = (X * spread * random.normal(size=(5, 20))[order]).sum(axis=1)
    y = signal + noise * random.normal(size=len(order))

    def excess(model):
        total = 0.0
        for i, row in enumerate(X.tolist()):
            x = dict(enumerate(row))
            total += (model.predict_one(x) - signal[i]) ** 2 * (i >= 5000)
            model.learn_one(x, y[i])
        return total

    rivals = [
        linear_model.LinearRegression(optim.SGD(lr), intercept_lr=0) for lr in (0.005, 0.01, 0.02)
    ]
    assert excess(AdaptiveRegressor()) < 0.5 * min(map(excess, rivals))


def test_a_new_class_leaves_the_old_ones_in_place():
    random, model = np.random.default_rng(0), AdaptiveClassifier()
    centres = {"m": (3, 0), "z": (-3, 0), "a": (0, 4)}
    for i in range(900):
        label = "mza"[i % 2 if i < 500 else i % 3]
        model.learn_one(dict(enumerate(centres[label] + random.normal(size=2))), label)
        if i in (500, 899):
            known = list(centres)[: 2 if i == 500 else 3]
            assert [
                model.predict_one(dict(enumerate(centres[c])), task=SHARED) for c in known
            ] == known
    assert model.classes == ["a", "m", "z"]


def test_weights_count_as_in_weighted_least_squares():
    model = AdaptiveRegressor()
    model.learn_many(np.zeros((2000, 1)), [0.0, 1.0] * 1000, w=[1e3, 3e3] * 1000)
    assert model.predict_one({}, task=SHARED) == pytest.approx(0.75, abs=0.01)


def test_rare_large_targets_are_not_taken_for_freaks():
    y, model = 100.0 * (np.random.default_rng(0).random(20_000) < 0.005), AdaptiveRegressor()
    model.learn_many(np.zeros((len(y), 1)), y)
    assert model.predict_one({}, task=SHARED) == pytest.approx(y.mean(), rel=0.1)
