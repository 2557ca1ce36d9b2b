import numpy as np
import pytest
import scipy.linalg
from scipy.special import softmax

from driftcl import StreamingLDA


@pytest.mark.parametrize("shrinkage", [1e-4, None])
def test_it_equals_the_weighted_batch_estimate_in_any_order(shrinkage):
    random = np.random.default_rng(0)
    y, w = random.integers(3, size=700), random.uniform(0.5, 2, 700)
    X = random.normal(size=(700, 5)) @ random.normal(size=(5, 5)) + np.eye(5)[y]
    X[:300, 4] = 0  # this feature arrives late
    means = np.array([np.average(X[y == c], axis=0, weights=w[y == c]) for c in range(3)])
    covariance = (w[:, None] * (X - means[y])).T @ (X - means[y]) / w.sum()
    t, a = np.trace(covariance) / 5, np.mean(covariance**2)
    share, towards = (shrinkage, 1) if shrinkage else ((a + t**2) / (701 * (a - t**2 / 5)), t)
    weights = np.linalg.solve((1 - share) * covariance + share * towards * np.eye(5), means.T)
    expected = softmax(X @ weights - 0.5 * np.diag(means @ weights), axis=1)
    for order in (np.arange(700), np.argsort(y)):
        model = StreamingLDA(shrinkage=shrinkage)
        model.learn_many(
            [{j: v for j, v in enumerate(x) if v} for x in X[order]], y[order], w[order]
        )
        model.flush()
        assert model.predict_proba_many(X)[:, np.argsort(model.classes)] == pytest.approx(
            expected, abs=1e-7
        )


@pytest.mark.parametrize("scale", [1, 1e3])
def test_random_features_separate_rings_at_any_scale(scale):
    X = np.random.default_rng(0).normal(size=(1500, 2))
    y, model = np.linalg.norm(X, axis=1) > 1.2, StreamingLDA(random_features=100)
    model.learn_many(scale * X[:1000], y[:1000])
    assert np.mean(model.predict_many(scale * X[1000:]) == y[1000:]) > 0.93


def test_solves_follow_the_row_count_and_not_the_predictions(monkeypatch):
    solves, factor = [], scipy.linalg.cho_factor
    monkeypatch.setattr(
        scipy.linalg, "cho_factor", lambda *a, **k: solves.append(i) or factor(*a, **k)
    )
    model = StreamingLDA(refresh_every=100)
    for i in range(1, 461):
        model.predict_one({"x": 1.0})
        model.learn_one({"x": float(i % 7)}, "only")
    assert solves == [1, 4, 16, 64, 164, 256, 356, 456]
