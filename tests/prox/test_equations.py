import copy
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from river.optim import losses

import driftcl
from driftcl import SHARED
from driftcl._native.rows import Random
from driftcl.core._state import restore
from tests.prox.reference import NaiveProx

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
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
    [
        (5, 1, 0, "current", True),
        (5, 1, 0.1, "shared", False),
        (200, 0.01, 0, "current", True),
        (2000, 0.002, 0.1, "current", True),
    ],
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


def sparse_rows(n_rows, p):
    """The first row has every feature, and the others have three."""
    random = np.random.default_rng(2)
    concepts = random.normal(size=(2, p))
    for i in range(n_rows):
        x, chosen = np.zeros(p), random.choice(p, 3 if i else p, replace=False)
        x[chosen] = random.normal(size=len(chosen)) / np.sqrt(len(chosen))
        task = int(i >= 100)
        yield x, x @ concepts[task] + random.normal() ** 3, task


# With these constants a correction never, often or always shrinks to zero.
@pytest.mark.parametrize("constant", [0.0, 1.0, 3.0, 8.0, 1e5])
@pytest.mark.parametrize("l2", [1e-6, 0.02, 5.0, 1e3])
def test_l2_stays_exact_on_a_long_sparse_stream(l2, constant):
    settings = {"loss": losses.Squared(), "lr": 0.05, "shared_lr": 0.1, "decay_rows": 1000}
    settings |= {"buffer_size": 25, "tuning_window": 2, "tune_on": "current"}
    settings |= {"l2": l2, "lambdas": [constant]}
    model, naive = driftcl.ProxRegressor(**settings), NaiveProx(800, **settings)
    for i, (x, y, task) in enumerate(sparse_rows(1300, 800)):
        model.learn_one({int(j): x[j] for j in x.nonzero()[0]}, y, task=task)
        naive.learn(np.r_[1, x], y, 1.0, task)
        if i % 20 == 19:
            for asked, weights in [(SHARED, naive.theta), (task, naive.theta + naive.nu)]:
                found = [model.intercept(asked), *model.coefficients(asked).values()]
                np.testing.assert_allclose(found, weights, rtol=0, atol=1e-9)
        if i % 300 == 299:
            model = copy.deepcopy(model)


def test_l2_leaves_the_weights_of_absent_features_alone():
    model, n_changed = driftcl.ProxRegressor(l2=0.01, tuning_window=0, lambdas=[1.0]), []
    for x, y, task in sparse_rows(300, 800):
        before = model._snapshot()["state"]["candidates/centre"]
        model.learn_one({int(j): x[j] for j in x.nonzero()[0]}, y, task=task)
        after = model._snapshot()["state"]["candidates/centre"]
        n_changed.append((before != after).sum())
    assert np.median(n_changed[100:]) <= 7  # the row, the replayed row and the intercept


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
        rows = set(model._snapshot()["state"]["buffer/target"].astype(int).tolist())
        assert len(rows) == 100
        held[list(rows)] += 1 / 200
    for part in (held[:10], held[10:100], held[100:500], held[-100:]):
        assert part.mean() == pytest.approx(100 / 1010, abs=0.02)
    assert held.max() < 0.25


def test_a_format_1_state_with_l2_holds_the_weights_themselves():
    plain = driftcl.load(FORMAT_1 / "prox-regressor.driftcl")
    with mock.patch("driftcl.state._codec.restore", wraps=restore) as spy:
        driftcl.load(FORMAT_1 / "prox-regressor.driftcl")
    (snapshot,) = spy.call_args.args
    assert snapshot["format"] == 1
    snapshot["params"]["l2"] = 1e-300  # format 1 had one layout, whatever the penalty
    penalised = restore(snapshot)
    x = dict.fromkeys(plain.coefficients(), 0.5)
    for _ in range(20):
        for task in (None, SHARED, plain.tasks[0]):
            assert penalised.predict_one(x, task) == pytest.approx(plain.predict_one(x, task))
        plain.learn_one(x, 3.0)
        penalised.learn_one(x, 3.0)
