"""What every learner tells of itself."""

import datetime

import pytest

import driftcl
from tests.helpers import LEARNERS, drifting_rows, train


@pytest.mark.parametrize("name", LEARNERS)
def test_rows_learnt_leaves_out_predictions_and_rows_of_weight_zero(name):
    model = LEARNERS[name]()
    rows = drifting_rows(model, 40)
    assert model.n_rows_learnt() == 0
    assert train(model, rows[:1]).n_rows_learnt() == 1
    model.predict_one(rows[0][0])
    model.learn_one(*rows[0][:2], w=0)
    assert train(model, rows[1:]).n_rows_learnt() == 40


@pytest.mark.parametrize("kind", [driftcl.AdaptiveClassifier, driftcl.BoostedClassifier])
def test_features_tasks_and_limits_by_hand(kind):
    model = kind(max_tasks=2, max_classes=5)
    x = {"n": 1.0, "c": "p", "at": datetime.datetime(2024, 1, 1), "user": {"age": 3}}
    for task in "ab":
        model.learn_one(x, task, task=task)
    with pytest.warns(driftcl.DriftclWarning, match="max_tasks=2"):
        model.learn_one(x, "c", task="c")
    types = {name: model.feature_type(name) for name in model.known_features()}
    assert types == {"n": float, "c": str, "at": datetime.datetime, "user": dict}
    assert model.feature_type("age") is None
    assert [model.has_task(task) for task in "abc"] == [False, True, True]
    limits = {limit.name: (limit.used, limit.limit) for limit in model.limits()}
    assert (limits["tasks"], limits["classes"]) == ((2, 2), (3, 5))
