import numpy as np
import pytest

from driftcl import SHARED, AdaptiveClassifier, AdaptiveRegressor
from tests.adaptive.reference import NaiveAdaptive

TASKS = "a" * 120 + "b" * 120 + "a" * 20 + "cab" * 20


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_each_step_equals_the_naive_reference(n_classes, dense):
    random = np.random.default_rng(3)
    X = random.normal(size=(len(TASKS), 3))
    # Concepts close enough that no row is taken for a freak.
    shared = random.normal(size=(3, 3))
    concepts = {task: shared + random.normal(size=(3, 3)) for task in "abc"}
    scores = np.array([x @ concepts[task] for x, task in zip(X, TASKS, strict=True)])
    scores += random.normal(size=scores.shape)
    y = scores[:, :n_classes].argmax(axis=1) if n_classes else scores[:, 0]
    y[:n_classes] = range(n_classes)
    X = X * [1, 30, 0.01] + [0, 50, 0]
    model = (AdaptiveClassifier if n_classes else AdaptiveRegressor)(max_dense=256 * dense)
    naive = NaiveAdaptive(X[:32], y[:32], n_classes, dense)
    for i, task in enumerate(TASKS):
        model.learn_one(dict(enumerate(X[i])), y[i], task=task)
        naive.learn(X[i], y[i], task)
        expected = {SHARED: naive.theta, None: naive.present()}
        expected |= {name: naive.for_task(name) for name in "abc"}
        for asked, weights in expected.items() if i >= 31 else ():
            margins = np.r_[1, X[0]] @ weights
            if n_classes:
                odds = naive.chances(margins)[0]
                found = list(model.predict_proba_one(dict(enumerate(X[0])), asked).values())
                np.testing.assert_allclose(found, odds / odds.sum(), rtol=0, atol=1e-8)
            else:
                found = model.predict_one(dict(enumerate(X[0])), asked)
                np.testing.assert_allclose(found, margins[0], rtol=0, atol=1e-8)
    assert n_classes or len(naive.pool) > 1
