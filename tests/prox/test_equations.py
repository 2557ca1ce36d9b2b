import numpy as np
import pytest
from river.optim import losses

import driftcl
from driftcl import SHARED
from driftcl.core._vectors import Random
from tests.prox.reference import NaiveProx

LOSSES = [
    losses.Squared(),
    losses.Huber(0.7),
    losses.Absolute(),
    losses.Quantile(0.8),
    losses.Log(weight_pos=2.0),
    losses.Hinge(),
]
# Tasks that return, and some that are left before their tuning is over.
TASKS = [0] * 40 + [1] * 300 + [2] * 6 + [0] * 20 + [3] + [1, 2, 3] * 8 + [4] * 30


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize(
    ("p", "density", "l2", "tune_on", "fit_intercept"),
    [(5, 1, 0, "current", True), (5, 1, 0.1, "shared", False), (200, 0.01, 0, "current", True)],
)
def test_each_step_equals_the_naive_transcription(loss, p, density, l2, tune_on, fit_intercept):
    binary = isinstance(loss, losses.BinaryLoss)
    settings = {"loss": loss, "lr": 0.02, "shared_lr": 0.04, "decay_rows": 100, "l2": l2}
    settings |= {"buffer_size": 25, "tuning_window": 12, "tune_on": tune_on}
    learner = driftcl.ProxClassifier if binary else driftcl.ProxRegressor
    model, naive = learner(**settings, fit_intercept=fit_intercept), NaiveProx(p, **settings)
    random = np.random.default_rng(1)
    concepts = random.normal(size=(5, p))
    for i, task in enumerate(TASKS):
        x = random.normal(size=p) * (random.random(p) < (density if i else 1))
        y = x @ concepts[task] + random.normal()
        y, w = bool(y > 0) if binary else y, random.uniform(0.5, 2)
        model.learn_one({j: value for j, value in enumerate(x) if value}, y, w, task)
        naive.learn(np.r_[fit_intercept, x], y, w, task)
        expected = {k: weights for k, (weights, _) in naive.stored.items() if i % 50 == 0}
        expected |= {SHARED: naive.theta, task: naive.theta + naive.nu}
        for asked, weights in expected.items():
            found = [model.intercept(asked), *model.coefficients(asked).values()]
            np.testing.assert_allclose(found, weights, rtol=0, atol=1e-10)
        assert model.chosen_lambdas() == naive.chosen


def test_the_first_steps_by_hand():
    model = driftcl.ProxRegressor(lr=0.1, shared_lr=0.1, decay_rows=1, fit_intercept=False)
    model.learn_one({"x": 1.0}, 1.0)  # θ = 0.1 × 2 × 1
    model.learn_one({"x": 1.0}, 1.0)  # θ += 0.05 × 2 × 0.8
    assert model.coefficients() == {"x": pytest.approx(0.28)}


def test_a_long_step_stops_where_it_fits_the_row():
    model = driftcl.ProxRegressor(shared_lr=100.0)
    model.learn_one({"x": 3.0}, 5.0)
    assert model.predict_one({"x": 3.0}) == pytest.approx(5.0)


def test_zeros_may_be_given_or_left_out():
    random = np.random.default_rng(0)
    dense, sparse = driftcl.ProxRegressor(), driftcl.ProxRegressor()
    for i, x in enumerate(random.normal(size=(600, 40)) * (random.random((600, 40)) < 0.1)):
        dense.learn_one(dict(enumerate(x)), x.sum(), task=i // 150)
        sparse.learn_one({j: v for j, v in enumerate(x) if v}, x.sum(), task=i // 150)
    assert dense.coefficients() == sparse.coefficients()


def test_the_generator_gives_the_published_splitmix64_numbers():
    random = Random(0)
    random.state = 0
    published = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]
    assert [random.below(2**62) for _ in published] == [number % 2**62 for number in published]


def test_every_row_is_equally_likely_to_be_in_the_buffer():
    held = np.zeros(1010)
    for seed in range(200):
        model = driftcl.ProxRegressor(buffer_size=100, tuning_window=0, seed=seed)
        model.learn_many(np.ones((1010, 1)), np.arange(1010), task=[0] * 10 + [1] * 1000)
        rows = {int(row[3]) for row in model._snapshot()["state"]["buffer"]}
        assert len(rows) == 100
        held[list(rows)] += 1 / 200
    for part in (held[:10], held[10:100], held[100:500], held[-100:]):
        assert part.mean() == pytest.approx(100 / 1010, abs=0.02)
    assert held.max() < 0.25
