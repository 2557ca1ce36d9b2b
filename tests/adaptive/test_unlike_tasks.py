"""Tasks that differ in size, and the limit on the memory of all tasks."""

import collections
import pickle

import numpy as np
import pytest

from driftcl import SHARED, AdaptiveClassifier, AdaptiveRegressor


def test_a_gap_takes_the_tasks_own_usual_value():
    model = AdaptiveRegressor()
    for i in range(400):
        task, x = ("a", 10 + i % 3) if i % 2 else ("b", 1000 + i % 3)
        model.learn_one({"x": x}, x, task=task)
    found = [model.predict_one({"x": None}, task) for task in ("a", "b", SHARED)]
    assert found == pytest.approx([11, 1001, 506], rel=0.04)


@pytest.mark.parametrize("first", [0, 20, 60, 500])
def test_rows_that_agree_with_their_own_task_are_no_freaks(first):
    model = AdaptiveRegressor(delay=0)
    for i in range(max(32, first + 3)):
        is_big = first <= i < first + 3
        model.learn_one({}, 5000 if is_big else i % 2, task="big" if is_big else "small")
    assert model.predict_one({}, task="big") == pytest.approx(5000, rel=0.01)
    for i in range(20):
        model.learn_one({}, i % 2, task="small")
    assert model.predict_one({}, task="small") == pytest.approx(0.5, abs=0.6)


@pytest.mark.parametrize("at", [0, 1, 100])
def test_a_freak_target_in_a_task_is_still_a_freak(at):
    random, model = np.random.default_rng(0), AdaptiveRegressor()
    X = random.normal(size=(1500, 2))
    y = X @ [1, 2] + 0.1 * random.normal(size=1500)
    y[500 + at] = 1e9
    model.learn_many(X, y, task=np.arange(1500) >= 500)
    for task in (True, False, None, SHARED):
        assert model.predict_one({0: 1.0, 1: 1.0}, task) == pytest.approx(3, abs=0.05)


def errors_by_size(sizes, row, n=1000, delay=0):
    """Each size's mean absolute error in the second half: with `task=`, and in a model each."""
    random, rows = np.random.default_rng(0), []
    for i in range(n):
        rows.append((*row(random, sizes[i % len(sizes)]), i % len(sizes)))
    together = AdaptiveRegressor(delay=delay)
    apart = [AdaptiveRegressor(delay=delay // len(sizes)) for _ in sizes]
    errors = collections.defaultdict(list)
    for i, (x, y, task) in enumerate(rows):
        if i >= n // 2:
            found = together.predict_one(x, task), apart[task].predict_one(x)
            errors[sizes[task]].append(np.abs(np.subtract(found, y)))
        if i >= delay:
            x, y, task = rows[i - delay]
            together.learn_one(x, y, task=task)
            apart[task].learn_one(x, y)
    return {size: np.mean(pairs, axis=0) for size, pairs in errors.items()}


def scaled_target(random, size):
    x = random.normal()
    return {"x": x}, size * (5 + x + random.normal(0, 0.1))


def scaled_features(random, size):
    visits, price = size * random.normal(10, 2), random.normal(3, 0.5)
    day = "rest" if random.random() < 0.3 else "work"
    y = 0.5 * visits + size * (-2 * price + 3 * (day == "rest") + random.normal(0, 0.3))
    return {"visits": visits, "price": price, "day": day}, y


@pytest.mark.parametrize("delay", [0, 20])
@pytest.mark.parametrize("row", [scaled_target, scaled_features])
@pytest.mark.parametrize("sizes", [(1, 1000), (1, 3), (1e-3, 1, 30, 1e6)])
def test_each_task_does_about_as_well_as_it_would_alone(sizes, row, delay):
    for size, (together, apart) in errors_by_size(sizes, row, 500 * len(sizes), delay).items():
        assert together < 1.15 * apart, size


def test_like_tasks_still_learn_from_each_other():
    def row(random, _):
        x = random.normal(size=10)
        return dict(enumerate(x.tolist())), x.sum() + random.normal()

    together, apart = errors_by_size([1] * 100, row, 2000)[1]
    assert together < 0.85 < 0.6 * apart  # the noise alone gives 0.80


def test_a_rare_task_with_large_features_is_learnt():
    random, model = np.random.default_rng(0), AdaptiveRegressor()
    for i in range(10_000):
        size = 100 if i % 100 == 99 else 1
        x = size * random.normal(10, 2)
        model.learn_one({"x": x}, 2 * x + size * random.normal(0, 0.1), task=size)
    found = [model.predict_one({"x": x}, task) for x, task in [(1200, 100), (12, 1)]]
    assert found == pytest.approx([2400, 24], rel=0.02)


def test_features_that_arrive_cost_nothing_in_tasks_that_never_meet_them():
    model = AdaptiveRegressor(max_dense=512, delay=0)
    model.learn_many([{}] * 1000, np.zeros(1000), task=range(1000))
    before = len(pickle.dumps(model))
    model.learn_many(np.random.default_rng(0).normal(size=(100, 500)), np.zeros(100))
    assert len(pickle.dumps(model)) - before < 1.25 * 500 * 500 * 8 / 2  # the covariance


@pytest.mark.slow
def test_the_memory_limit_holds_when_classes_make_the_tasks_grow():
    model = AdaptiveClassifier(max_dense=0, delay=0)
    model.learn_many(np.random.default_rng(0).normal(size=(500, 200)), [0] * 500, task=range(500))
    with pytest.warns(UserWarning, match="256 MB"):
        model.learn_many([{}] * 120, range(120))
    # A task has about six numbers of eight bytes for each feature and class.
    assert len(model.tasks) * 200 * 119 * 48 == pytest.approx(2**28, rel=0.1)
    assert model.tasks[-1] == 499
