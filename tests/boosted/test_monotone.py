"""`monotone` holds for every answer, and costs nothing where the truth agrees."""

import datetime
import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftcl import SHARED, BoostedClassifier, BoostedRegressor

SIGNS = {"price": -1, "stock": 1, "flag": 1, "d": -1, "e": 1}
START = datetime.datetime(2024, 1, 1)


@functools.cache
def trained(kind, n_constraints):
    """On a truth that breaks every constraint, and drifts."""
    random, signs = np.random.default_rng(0), dict([*SIGNS.items()][:n_constraints])
    model = (BoostedRegressor if kind == "number" else BoostedClassifier)(
        monotone=signs, max_rows=256
    )
    for i in range(1500):
        a, d, e, z = random.normal(size=4).tolist()
        x = {"price": 10 + a, "stock": int(random.integers(30)), "flag": i % 5 == 0, "d": d, "e": e}
        y = np.sin(3 * a + i / 300) + x["stock"] % 3 - x["flag"] + d * e * z + i % 3
        x |= {"z": z, "time": START + datetime.timedelta(hours=i // 3)}
        model.learn_one(x, y if kind == "number" else "ba"[int(y > 1.5)], task=i % 3)
    return model


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(["number", "class"]),
    st.sampled_from([1, 2, 3, 5]),
    st.sampled_from([None, SHARED, 1, "new"]),
    st.sampled_from([100, 500, 530, 900]),
    st.integers(0, 10**6),
)
def test_no_answer_moves_against_a_constraint(kind, n_constraints, task, hours, seed):
    model, random = trained(kind, n_constraints), np.random.default_rng(seed)
    x = dict(zip([*SIGNS, "z"], random.normal([10, 15, 0.2, 0, 0, 0], 2), strict=True))
    x |= {
        "time": START + datetime.timedelta(hours=hours),
        str(random.choice(["z", "d", "x"])): None,
    }
    name = random.choice(list(model.monotone))
    values = np.sort(
        [*random.normal(x[name] or 0, 3, 12), *random.integers(30, size=4), 0, -1e6, 1e6]
    )
    rows = [x | {name: value} for value in values]
    if kind == "class":
        found = model.predict_proba_many(rows, task)[:, 1:]
    else:
        found = np.column_stack(
            [model.predict_many(rows, task), model.predict_interval_many(rows, 0.8, task)]
        )
    assert (np.diff(found, axis=0) * SIGNS[name] >= 0).all()


def test_without_the_constraint_that_stream_breaks_it():
    rows = [{"price": price, "stock": 5, "z": 0.0} for price in np.linspace(8, 12, 30)]
    assert np.diff(trained("number", 0).predict_many(rows, SHARED)).max() > 0.05


TRUTHS = {
    "line": lambda X: 2 * X[:, 0] - X[:, 1],
    "step": lambda X: 3 * (X[:, 0] > 0.3) * (X[:, 1] < 0),
    "interaction": lambda X: np.exp(0.5 * X[:, 0] - 0.3 * X[:, 1]) * (1 + (X[:, 2] > 0)),
}


@pytest.mark.parametrize("truth", TRUTHS.values(), ids=TRUTHS)
def test_it_costs_at_most_two_percent_where_the_truth_is_monotone(truth, rng):
    X = rng.normal(size=(2500, 4))
    y, losses = truth(X) + rng.normal(0, 0.3, 2500), []
    for model in (BoostedRegressor(monotone={0: 1, 1: -1}), BoostedRegressor()):
        model.learn_many(X[:1500], y[:1500])
        losses.append(np.mean((model.predict_many(X[1500:]) - y[1500:]) ** 2))
    assert losses[0] < 1.02 * losses[1]


def test_bad_constraints_are_refused():
    with pytest.raises(ValueError, match="must be 1, -1 or 0"):
        BoostedRegressor(monotone={"a": 2})
    with pytest.raises(TypeError, match="must be a dict"):
        BoostedRegressor(monotone=[1, 0])
    with pytest.raises(TypeError, match="'a'"):
        BoostedRegressor(monotone={"a": 1}).learn_one({"a": "low"}, 1)
    with pytest.raises(ValueError, match="for two classes"):
        BoostedClassifier(monotone={"a": 1}).learn_many([{"a": 1}] * 3, ["a", "b", "c"])


def test_an_explanation_credits_a_correction_to_the_feature_that_needed_it(rng):
    model = BoostedRegressor(monotone={"price": -1, "stock": 1})
    for price, stock in rng.uniform(0, 10, (800, 2)):
        model.learn_one({"price": price, "stock": stock}, 3 * price + rng.normal(0, 0.1))
    parts = model.explain_one({"price": 9.5, "stock": 5.0}).features
    assert max(map(abs, parts.values())) < 1
