"""What the boosted learners must achieve. Each bound is set by the noise or by a linear model."""

import datetime

import numpy as np
import pytest
from scipy.special import expit, kl_div

from driftcl import (
    SHARED,
    AdaptiveClassifier,
    AdaptiveRegressor,
    BoostedClassifier,
    BoostedRegressor,
)


def losses(model, X, y, delay=0, tasks=None):
    """Each row's squared error or log-loss, before it is learnt."""
    rows = X if isinstance(X, list) else [dict(enumerate(row)) for row in X.tolist()]
    found, y, tasks = [], y.tolist(), tasks or [None] * len(y)
    for i, x in enumerate(rows):
        if hasattr(model, "classes"):
            found.append(-np.log(model.predict_proba_one(x, tasks[i]).get(y[i], 1e-4)))
        else:
            found.append((model.predict_one(x, tasks[i]) - y[i]) ** 2)
        if i >= delay:
            model.learn_one(rows[i - delay], y[i - delay], task=tasks[i - delay])
    return np.array(found)


def shared_error(model, X, y):
    return np.mean((model.predict_many(X, SHARED) - y) ** 2)


@pytest.mark.parametrize("delay", [0, 100])
def test_an_interaction_is_learnt_for_every_question(delay, rng):
    X = rng.uniform(-1, 1, (5000, 4))
    signal, model = 4 * X[:, 0] * X[:, 1], BoostedRegressor(delay)
    found = losses(
        model, X[:4000], signal[:4000] + rng.normal(0, 0.3, 4000), delay, ["a", "b"] * 2000
    )
    assert found[-1000:].mean() < 2 * 0.3**2
    for task in (None, SHARED, "a", "new"):
        assert (
            np.mean((model.predict_many(X[4000:], task) - signal[4000:]) ** 2) < 0.05 * signal.var()
        )


def test_trees_help_within_the_first_hundreds_of_rows(rng):
    X = rng.normal(size=(200, 4))
    y = 3.0 * (abs(X[:, 0]) > 0.7) + rng.normal(0, 0.3, 200)
    ours, linear = (losses(m(), X, y)[100:].mean() for m in (BoostedRegressor, AdaptiveRegressor))
    assert ours < 0.5 * linear


@pytest.mark.parametrize("delay", [0, 100])
@pytest.mark.parametrize("kind", ["linear", "noise", "logistic"])
def test_trees_do_no_harm_where_they_do_not_help(kind, delay, rng):
    X, noise = rng.normal(size=(5000, 6)), rng.logistic(size=5000)
    y = noise + (kind != "noise") * X @ rng.normal(size=6)
    models = BoostedRegressor(delay), AdaptiveRegressor(delay=delay)
    if kind == "logistic":
        y, models = y > 0, (BoostedClassifier(delay), AdaptiveClassifier(delay=delay))
    ours, linear = (losses(m, X[:4000], y[:4000], delay)[200:].mean() for m in models)
    assert ours < 1.02 * linear
    if kind != "logistic":
        ours, linear = (shared_error(model, X[4000:], y[4000:]) for model in models)
        assert ours < 1.02 * linear


def test_a_trend_is_extrapolated(rng):
    X, model = np.c_[np.arange(3000), rng.uniform(-1, 1, 3000)], BoostedRegressor()
    model.learn_many(X, 0.01 * X[:, 0] + 3 * X[:, 1] ** 2 + rng.normal(0, 0.1, 3000))
    assert model.predict_one({0: 4000, 1: 0.0}, SHARED) == pytest.approx(40, abs=0.5)


def test_the_present_follows_an_interaction_that_moves_and_the_shared_answer_keeps_both(rng):
    X, model = rng.uniform(-1, 1, (7000, 4)), BoostedRegressor()
    old, new = 4 * X[:, 0] * X[:, 1], 4 * X[:, 2] * X[:, 3]
    y = np.r_[old[:3000], new[3000:6000]] + rng.normal(0, 0.3, 6000)
    assert losses(model, X[:6000], y)[3400:3800].mean() < 0.5 * new.var()
    assert shared_error(model, X[6000:], (old + new)[6000:] / 2) < 0.15 * new.var()


def test_classes_that_come_late_and_in_runs_are_kept(rng):
    X, model = rng.uniform(-1, 1, (4000, 2)), BoostedClassifier(max_rows=1000)
    rings = np.digitize(np.hypot(*X.T), [0.4, 0.65, 0.85, 1.0])
    order = np.argsort(rings[:3000], kind="stable")
    model.learn_many(X[order], rings[order], task=rings[order])
    assert np.mean(model.predict_many(X[3000:], SHARED) == rings[3000:]) > 0.8


def test_a_rare_class_in_a_corner_is_found_and_stays_rare(rng):
    X, model = rng.uniform(-1, 1, (40_000, 2)), BoostedClassifier()
    true = expit(np.where((abs(X) > 0.7).all(axis=1), -3, -8))
    y = rng.random(40_000) < true
    model.learn_many(X, y)
    chances = model.predict_proba_many(X, SHARED)[:, model.classes.index(True)]
    assert chances.mean() == pytest.approx(y.mean(), rel=0.25)
    # The best linear answer is the base rate. From 190 events, most of its excess loss is to go.
    assert kl_div(true, chances).mean() < 0.5 * kl_div(true, true.mean()).mean()


def test_rare_large_targets_keep_their_mean_in_a_small_sample(rng):
    X, model = rng.normal(size=(30_000, 2)), BoostedRegressor(max_rows=1000)
    y = (rng.random(30_000) < 0.005) * rng.lognormal(7, 1, 30_000) + rng.normal(size=30_000)
    model.learn_many(X, y)
    assert model.predict_many(X, SHARED).mean() == pytest.approx(y.mean(), rel=0.1)


def test_weights_count_in_the_trees(rng):
    X, is_heavy, model = rng.uniform(-1, 1, (4000, 1)), rng.random(4000) < 0.5, BoostedRegressor()
    model.learn_many(X, is_heavy * (abs(X[:, 0]) < 0.5), np.where(is_heavy, 9, 1))
    middle, edge = np.linspace([-0.4, 0.6], [0.4, 1], 50).T[:, :, None]
    found = [model.predict_many(x, SHARED).mean() for x in (middle, edge)]
    assert found == pytest.approx([0.9, 0], abs=0.06)


def test_series_of_unlike_size_share_a_curve(rng):
    X, tasks = rng.uniform(-1, 1, (6000, 2)), rng.integers(6, size=6000)
    sizes = 10.0**tasks
    y = sizes * (3 + 2 * X[:, 0] * X[:, 1] + rng.normal(0, 0.1, 6000))
    ours, linear = (
        (losses(m(), X, y, tasks=tasks.tolist()) / sizes**2)[3000:]
        for m in (BoostedRegressor, AdaptiveRegressor)
    )
    for task in range(6):
        assert ours[tasks[3000:] == task].mean() < 0.5 * linear[tasks[3000:] == task].mean()


START = datetime.datetime(2024, 1, 1)
# Each kind of value, from a number i, and whether that value switches the effect of x on.
SWITCHES = {
    "gap": lambda i: (None if i % 2 else i % 7 + 0.5, i % 2),
    "category": lambda i: (f"level {i % 20}", i % 2),
    "many levels": lambda i: (f"level {i % 200}", i % 2),
    "hour": lambda i: (START + datetime.timedelta(hours=i % 500), 6 <= i % 500 % 24 < 18),
    "tags": lambda i: ([f"tag {i % 5}", "xy"[i % 2]], i % 2),
    "nested": lambda i: ({"inner": {"age": i % 50}}, i % 50 >= 25),
}


@pytest.mark.parametrize("switch", SWITCHES.values(), ids=SWITCHES)
def test_trees_see_every_kind_of_value(switch, rng):
    values, is_on = zip(*map(switch, rng.integers(10**6, size=5000).tolist()), strict=True)
    xs = rng.uniform(0, 1, 5000)
    rows, y = [{"x": x, "v": v} for x, v in zip(xs, values, strict=True)], 4 * xs * is_on
    ours, linear = (
        losses(m(), rows, y)[3000:].mean() for m in (BoostedRegressor, AdaptiveRegressor)
    )
    assert ours < 0.25 * linear


def test_words_do_not_crowd_out_columns_that_come_later(rng):
    X = rng.uniform(-1, 1, (4000, 2))
    rows = [{f"word {w}": 1 for w in rng.zipf(1.3, 12) % 2000} for _ in X]
    rows[500:] = [
        words | {"a": a, "b": b} for words, (a, b) in zip(rows[500:], X[500:], strict=True)
    ]
    y = X.sum(axis=1) + 4 * X[:, 0] * X[:, 1]
    assert losses(BoostedRegressor(max_columns=8), rows, y)[3000:].mean() < 0.2 * y.var()


def test_of_too_many_numbers_the_trees_get_those_that_matter(rng):
    X = rng.normal(size=(3000, 60))
    y = X[:, 58] + X[:, 59] + 2 * X[:, 58] * X[:, 59]
    assert losses(BoostedRegressor(max_columns=6), X, y)[2000:].mean() < 0.2 * y.var()


@pytest.mark.parametrize(("column", "freak"), [(0, 1e40), (2, -1e9), (2, 1e50)])
@pytest.mark.parametrize("at", [5, 1000])
def test_one_freak_value_does_no_lasting_harm(column, freak, at, rng):
    X = rng.uniform(-1, 1, (3000, 2))
    table, model = np.c_[X, 4 * X[:, 0] * X[:, 1]], BoostedRegressor()
    table[at, column] = freak
    assert losses(model, table[:2500, :2], table[:2500, 2])[2000:].mean() < 0.1
    assert shared_error(model, X[2500:], table[2500:, 2]) < 0.1


@pytest.mark.parametrize("factor", [1e6, 1e-6])
def test_a_unit_that_changes_and_changes_back_leaves_the_answers_in_range(factor, rng):
    X, model = rng.uniform(-1, 1, (9000, 2)), BoostedRegressor()
    y = 2 * X[:, 0] + 3 * X[:, 1] ** 2
    X[2000:4000, 0] *= factor
    assert losses(model, X[:8000], y[:8000])[7000:].mean() < 0.05 * y.var()
    assert shared_error(model, X[8000:], y[8000:]) < 0.3 * y.var()
