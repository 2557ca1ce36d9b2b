import numpy as np
import pytest

from driftcl._native.models import NAIVE_NAMES, Corrections, ForecastStacker
from driftcl._native.rows import WeightedTarget
from tests.stages.parts import loss_for

N = len(NAIVE_NAMES)


def fitted(X, targets):
    stacker, issued, y = ForecastStacker(loss_for()), Corrections(1, N), WeightedTarget()
    for forecasts, target in zip(X, targets, strict=True):
        issued.values.flat[:N] = forecasts
        y.value, y.weight, y.variance, y.process_noise_scale = target, 1.0, 1.0, 0.0
        stacker.rows += 1
        stacker.update(issued, y)
    return stacker


def test_the_weights_are_ridge_regression_towards_the_last_prior_mean(rng):
    X = rng.normal(size=(200, N))
    y = X[:, :2] @ [0.6, 0.5] + rng.normal(size=200)
    stacker = fitted(X, y)
    mean = stacker.prior_mean.flat
    expected = mean + np.linalg.solve(X.T @ X + np.eye(N) / 0.003, X.T @ (y - X @ mean))
    assert stacker.stacker.weights.flat[:N] == pytest.approx(expected, abs=1e-5)


def test_a_few_rows_find_a_forecast_that_is_far_the_best(rng):
    X = rng.normal(size=(12, N))
    assert fitted(X, X[:, 9] + rng.normal(0, 0.1, 12)).prior_mean.flat[9] > 0.99
