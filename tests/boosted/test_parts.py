"""One test for each part that others can mostly stand in for, on a stream where they cannot.

Each fails when its part is taken out as benchmarks/ablation.py does it.
"""

import numpy as np
from scipy.special import expit

from driftcl import SHARED, AdaptiveRegressor, BoostedClassifier, BoostedRegressor

NOISE = 0.3


def losses(model, X, y, tasks=None):
    """Each row's squared error or log-loss, with labels as late as the model expects."""
    rows = X if isinstance(X, list) else [dict(enumerate(row)) for row in X.tolist()]
    tasks = [None] * len(y) if tasks is None else tasks.tolist()
    found, y, delay = [], y.tolist(), 0 if model.delay == "auto" else model.delay
    for i, x in enumerate(rows):
        if hasattr(model, "classes"):
            found.append(-np.log(max(model.predict_proba_one(x, tasks[i]).get(y[i], 0), 1e-4)))
        else:
            found.append((model.predict_one(x, tasks[i]) - y[i]) ** 2)
        if i >= delay:
            model.learn_one(rows[i - delay], y[i - delay], task=tasks[i - delay])
    return np.array(found)


def test_a_moving_level_is_followed_on_top_of_a_curve(rng):
    """The second drift ensemble."""
    X, level = rng.uniform(-1, 1, (5000, 4)), rng.normal(0, 0.1, 5000).cumsum()
    y = 4 * X[:, 0] * X[:, 1] + level + rng.normal(0, NOISE, 5000)
    kalman_error = NOISE**2 + (0.01 + np.sqrt(0.01**2 + 4 * 0.01 * NOISE**2)) / 2
    assert losses(BoostedRegressor(), X, y)[3000:].mean() < 2.5 * kalman_error


def test_each_task_has_its_own_slopes_on_top_of_a_curve(rng):
    """The second partial pooling."""
    X, tasks = rng.uniform(-1, 1, (5000, 4)), rng.integers(50, size=5000)
    own = (X * rng.normal(0, 0.5, (50, 4))[tasks]).sum(axis=1)
    y = 6 * X[:, 0] * X[:, 1] + own + rng.normal(0, NOISE, 5000)
    assert losses(BoostedRegressor(), X, y, tasks)[3000:].mean() < 2.4 * NOISE**2


def test_each_of_many_tasks_has_its_own_curve(rng):
    """The window forest. The short window holds too few rows of each task."""
    X, tasks = rng.uniform(-1, 1, (7000, 4)), rng.integers(40, size=7000)
    y = np.where(tasks % 2, 4, -4) * (abs(X[:, 0]) - 0.5) + rng.normal(0, NOISE, 7000)
    assert losses(BoostedRegressor(), X, y, tasks)[5000:].mean() < 5.5 * NOISE**2


def test_a_burst_that_is_over_when_its_labels_come_is_not_chased(rng):
    """The step to the shared prediction."""
    X = rng.uniform(-1, 1, (3000, 3))
    y = (X[:, 0] > 0) | (np.arange(3000) // 250 % 8 == 4)
    assert losses(BoostedClassifier(delay=200), X, y)[500:].mean() < np.log(2)


def test_late_batches_of_one_class_do_not_make_it_overconfident(rng):
    """The step to even odds."""
    batches = np.arange(3000) // 30
    y, shifts = rng.permutation(np.arange(100) % 4)[batches], rng.normal(size=(100, 5))[batches]
    X = 2 * np.eye(4, 5)[y] + shifts + rng.normal(0, 0.2, (3000, 5))
    assert losses(BoostedClassifier(delay=200), X, y)[500:].mean() < 0.55 * np.log(4)


def test_a_rare_class_keeps_its_share_of_the_shared_probability(rng):
    """The class offsets."""
    X, model = rng.normal(size=(15_000, 3)), BoostedClassifier()
    is_rare = rng.random(15_000) < expit(X[:, 0] * X[:, 1] - 5)
    losses(model, X, np.where(is_rare, 2, X[:, 2] + rng.logistic(size=15_000) > 0))
    share = model.predict_proba_many(X, SHARED)[:, model.classes.index(2)].mean()
    assert abs(share / is_rare.mean() - 1) < 0.05


def test_the_size_of_each_of_many_levels_scales_a_slope(rng):
    """The effect columns."""
    levels, prices = rng.integers(300, size=6000), rng.random(6000)
    y = 4 * rng.lognormal(0, 0.7, 300)[levels] * prices + rng.normal(0, NOISE, 6000)
    rows = [{"product": f"p{k}", "price": p} for k, p in zip(levels, prices.tolist(), strict=True)]
    boosted, linear = (
        losses(model, rows, y) for model in (BoostedRegressor(), AdaptiveRegressor())
    )
    assert boosted[4000:].mean() < 0.17 * linear[4000:].mean()


def test_three_columns_that_matter_are_found_among_a_hundred(rng):
    """Sampling columns by their gains."""
    X = rng.normal(size=(3000, 100))
    y = 2 * X[:, 7] * X[:, 58] + 2 * abs(X[:, 80]) + X[:, 7] + rng.normal(0, NOISE, 3000)
    assert losses(BoostedRegressor(), X, y)[2000:].mean() < 0.25 * y.var()


def test_shared_predictions_sum_to_rare_large_targets_that_the_store_lacks(rng):
    """The shrinkage's mean. Whether a sample misleads is chance, so there are several."""
    ratios = []
    for _ in range(4):
        X, model = rng.normal(size=(6000, 2)), BoostedRegressor(max_rows=500)
        y = (rng.random(6000) < 0.005) * rng.lognormal(7, 1, 6000) + rng.normal(size=6000)
        losses(model, X, y)
        ratios.append(model.predict_many(X, SHARED).sum() / y.sum())
    assert np.abs(np.array(ratios) - 1).max() < 0.2


def test_tasks_that_differ_only_in_level_need_few_rows(rng):
    """The task tracker `level`."""
    X, tasks = rng.normal(size=(20_000, 20)), rng.integers(2000, size=20_000)
    y = X.sum(axis=1) + rng.normal(0, 2, 2000)[tasks] + rng.normal(0, NOISE, 20_000)
    assert losses(AdaptiveRegressor(), X, y, tasks)[15_000:].mean() < 2.5 * NOISE**2


def test_the_slopes_of_steady_tasks_converge(rng):
    """The task tracker `all slopes`."""
    X, tasks = rng.normal(size=(10_000, 20)), rng.integers(5, size=10_000)
    signal, model = (X * rng.normal(size=(5, 20))[tasks]).sum(axis=1), AdaptiveRegressor()
    losses(model, X, signal + rng.normal(0, 1, 10_000), tasks)
    least_squares_error = 21 / 2000  # weights over a task's rows
    error = np.mean((model.predict_many(X, tasks.tolist()) - signal) ** 2)
    assert error < 6.5 * least_squares_error


def test_tasks_that_differ_in_one_slope_of_many_need_few_rows(rng):
    """The task tracker `relevant slopes`."""
    X, tasks = rng.normal(size=(6000, 20)), rng.integers(200, size=6000)
    y = X.sum(axis=1) + rng.normal(0, 2, 200)[tasks] * X[:, 0] + rng.normal(0, 1, 6000)
    assert losses(AdaptiveRegressor(), X, y, tasks)[4000:].mean() < 1.7
