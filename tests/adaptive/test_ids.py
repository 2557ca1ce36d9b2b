"""Ids that have no weights of their own still get their levels: codes, rare levels and tasks."""

import pickle

import numpy as np
import pandas as pd
import pytest

from driftcl import AdaptiveClassifier, AdaptiveRegressor, BoostedClassifier, BoostedRegressor
from tests.helpers import state

regressors = pytest.mark.parametrize("learner", [AdaptiveRegressor, BoostedRegressor])


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def postcodes(rng, n=5000, n_codes=200):
    """Rows, and each one's level."""
    codes, which = (
        10_000 + rng.choice(90_000, n_codes, replace=False),
        rng.integers(n_codes, size=n),
    )
    X = pd.DataFrame({"a": rng.normal(size=n), "postcode": codes[which]})
    return X, rng.normal(size=n_codes)[which]


@regressors
def test_whole_numbers_that_repeat_are_learnt_as_well_as_a_category(learner, rng):
    (X, levels), errors = postcodes(rng), []
    y = 50 + 7 * levels + 2 * X.a + rng.normal(0, 0.7, len(X))
    for rows in (X, X.astype({"postcode": "category"})):
        model = learner()
        model.learn_many(rows[:4500], y[:4500])
        errors.append(rms(model.predict_many(rows[4500:]) - y[4500:]))
    assert errors[0] < 1.25 * errors[1] < 1


def test_their_intervals_are_as_narrow_as_their_errors(rng):
    (X, levels), model = postcodes(rng), AdaptiveRegressor(delay=0)
    y = 7 * levels + rng.normal(size=len(X))
    model.learn_many(X[:4500], y[:4500])
    bounds = model.predict_interval_many(X[4500:])
    assert (bounds.upper - bounds.lower).mean() == pytest.approx(2 * 1.645, rel=0.25)


@pytest.mark.parametrize("learner", [AdaptiveClassifier, BoostedClassifier])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_each_code_has_its_own_classes(learner, n_classes, rng):
    X, levels = postcodes(rng, 6000, 100)
    usual = (1000 * levels).astype(int) % n_classes
    y, model = np.where(rng.random(len(X)) < 0.8, usual, (usual + 1) % n_classes), learner()
    model.learn_many(X[:5000], y[:5000])
    p = model.predict_proba_many(X[5000:])[list(range(n_classes))].to_numpy()
    entropy = -(0.8 * np.log(0.8) + 0.2 * np.log(0.2))
    assert -np.log(p[np.arange(1000), y[5000:]]).mean() < 1.15 * entropy


def test_whole_numbers_that_are_only_quantities_leave_the_model_linear(rng):
    X, model = pd.DataFrame({"age": rng.integers(18, 90, 5000)}), AdaptiveRegressor(delay=0)
    model.learn_many(X, 0.1 * X.age + rng.normal(size=5000))
    linear = model.intercept() + 40 * model.coefficients()["age"]
    assert model.predict_one({"age": 40}) == pytest.approx(linear, abs=1e-9)


def prequential(model, X, y, tasks=None):
    issued = []
    for i, x in enumerate(X.to_dict("records")):
        task = None if tasks is None else tasks[i]
        issued.append(model.predict_one(x, task=task))
        model.learn_one(x, y[i], task=task)
    return np.array(issued)


def test_effects_follow_a_change_and_outlast_a_stray_fraction(rng):
    X, levels = postcodes(rng, 9000, 30)
    y = 3 * np.where(np.arange(9000) < 7000, levels, -levels) + rng.normal(0, 0.3, 9000)
    X = X.astype(float)
    X.loc[3000, "postcode"] = 50_000.5
    errors = prequential(AdaptiveRegressor(), X, y) - y
    assert max(rms(errors[4000:7000]), rms(errors[8000:])) < 0.5


@regressors
def test_the_effects_in_large_tasks_do_not_swamp_a_small_one(learner, rng):
    (X, levels), tasks = postcodes(rng, 4000, 100), rng.integers(6, size=4000)
    sizes = np.geomspace(1, 1000, 6)[tasks]
    y = (sizes * (5 + X.a + levels + rng.normal(0, 0.3, 4000))).to_numpy()
    errors = (prequential(learner(), X, y, tasks) - y) / sizes
    assert rms(errors[3000:][tasks[3000:] == 0]) < 1.3  # 1.04 with no effects at all


@regressors
def test_explanations_credit_an_effect_to_its_column(learner, rng):
    (X, levels), model = postcodes(rng, 3000, 100), learner(delay=0)
    model.learn_many(X, 7 * levels + rng.normal(size=3000))
    x, effect = X.to_dict("records")[levels.argmax()], 7 * (levels.max() - levels.mean())
    if learner is BoostedRegressor:
        found = model.explain_one(x).features["postcode"]
    else:
        (line,) = [line for line in model.debug_one(x).splitlines() if "This postcode" in line]
        found = float(line.split()[-1])
    assert found == pytest.approx(effect, rel=0.3)


@pytest.mark.filterwarnings("ignore:max_tasks")
def test_the_order_of_a_task_s_parts_matters(rng):
    model, tasks = AdaptiveRegressor(max_tasks=20), [(a, b) for a in range(15) for b in range(15)]
    rng.shuffle(tasks)
    y = [10.0 * (a - b) + rng.normal() for a, b in tasks * 6]
    model.learn_many([{}] * len(y), y, task=tasks * 6)
    assert model.predict_one({}, task=(1, 5)) == pytest.approx(-40, abs=5)


def test_a_row_counter_takes_little_room():
    model = AdaptiveRegressor()
    model.learn_many(pd.DataFrame({"row": np.arange(40_000)}), np.arange(40_000) % 2)
    assert model._engine.ids.effects.ids.size < 6000


@pytest.mark.filterwarnings("ignore:max_tasks")
@regressors
@pytest.mark.parametrize("n_tasks", [1150, 1250, 3000])
def test_there_is_no_cliff_at_the_limit_on_tasks(learner, n_tasks, rng):
    tasks, model = np.tile(np.arange(n_tasks), 4), learner(max_tasks=1200)
    y = rng.normal(100, 30, n_tasks)[tasks] + rng.normal(size=len(tasks))
    X = rng.normal(size=(len(tasks), 1))
    model.learn_many(X[:-n_tasks], y[:-n_tasks], task=tasks[:-n_tasks])
    found = model.predict_many(X[-n_tasks:], task=tasks[-n_tasks:])
    assert rms(found - y[-n_tasks:]) < 2.5  # 30 without their levels


@pytest.mark.filterwarnings("error")
def test_the_default_limit_on_tasks_needs_no_warning():
    model = AdaptiveRegressor()
    model.learn_many([{}] * 10_010, np.arange(10_010) % 7, task=np.arange(10_010))
    assert len(model.tasks) == 10_000


@pytest.mark.filterwarnings("ignore:max_features")
def test_levels_past_the_limit_on_features_keep_their_effects(rng):
    which, model = rng.integers(1500, size=15_000), AdaptiveRegressor(max_features=600)
    X = pd.DataFrame({"customer": [f"c{k}" for k in which]})
    y = rng.normal(0, 10, 1500)[which] + rng.normal(size=len(X))
    model.learn_many(X[:14_000], y[:14_000])
    assert rms(model.predict_many(X[14_000:]) - y[14_000:]) < 2


@pytest.mark.filterwarnings("ignore:max_tasks")
def test_a_dropped_task_is_known_under_any_equal_id_and_after_saving(rng):
    model, levels = AdaptiveRegressor(max_tasks=20), rng.normal(100, 30, 300)
    y = np.tile(levels, 5) + rng.normal(0, 0.1, 1500)
    model.learn_many([{}] * 1500, y, task=np.tile(np.arange(300), 5))
    copy = pickle.loads(pickle.dumps(model))
    assert state(copy) == state(model)
    for task in (7, 7.0, np.int32(7)):
        assert copy.predict_one({}, task=task) == pytest.approx(levels[7], abs=2)
