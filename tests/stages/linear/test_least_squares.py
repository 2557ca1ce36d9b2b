import numpy as np
import pytest
from numpy.linalg import inv, solve
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from driftcl._native.models import Covariance, LeastSquares, _tighten_prior
from driftcl._native.rows import Table, WeightedTarget
from driftcl.state.schema.linear import LEAST_SQUARES
from tests.stages.parts import Inputs, class_scores, loss_for, restored, table

REGRESSION_PRIOR, CLASS_PRIOR, INTERCEPT_PRIOR, CLASS_PRIOR_INFORMATION = 1.0, 0.25, 10.0, 4.0


def matrix(covariance):
    n = covariance.size
    upper = np.eye(n) + np.tril(covariance.columns.array[:n, :n], -1).T
    return upper * covariance.diagonal.flat[:n] @ upper.T


def pivoted(n, position, variance, pivot):
    """The covariance of a slope that turns about a pivot."""
    a = np.eye(n)[position] - pivot * np.eye(n)[0]
    return variance * np.outer(a, a)


@pytest.mark.parametrize("n", [7, 12, 13])
def test_covariance_is_the_inverse_of_the_information(rng, n):
    covariance, expected = Covariance(), 0
    for position in range(n):
        variance, pivot = rng.uniform(0.5, 2), rng.normal() * (position > 0)
        covariance.append(variance, pivot)
        expected += pivoted(n, position, variance, pivot)
    for u, noise in zip(rng.normal(size=(30, n)), rng.uniform(0.1, 3, 30), strict=True):
        assert covariance.project(table(u)) == pytest.approx(u @ expected @ u)
        covariance.observe(noise)
        assert_allclose(covariance.gain.flat[:n], expected @ u, atol=1e-10)
        expected = inv(inv(expected) + np.outer(u, u) / noise)
    covariance.inflate(5, 0.7, 3.0)
    assert_allclose(matrix(covariance), expected + pivoted(n, 5, 0.7, 3.0), atol=1e-10)


class Fit:
    """Its preprocessor has seen all the rows, so that its prior is fixed from the start."""

    def __init__(self, rows, n_classes=None, max_dense=16):
        self.loss, self.inputs = loss_for(n_classes), Inputs(max_dense)
        for row in rows:
            self.x = self.inputs.learn(dict(enumerate(row.tolist())))
        self.n_features, self.n_dense = rows.shape[1] + 1, self.x.n_dense
        self.least_squares = LeastSquares(self.loss, self.inputs.preprocessor)
        self.least_squares.resize(self.n_features)
        self.least_squares.weights.array[:] = 0  # a new class would start low
        self.least_squares.add_dense(self.x)

    def learn(self, rows, targets, weights=None, deferred_error=0.0):
        raw = Table(self.loss.n_outputs)
        for i, row in enumerate(rows):
            x = self.inputs.transform(dict(enumerate(row.tolist())))
            y = WeightedTarget(targets[i], 1.0 if weights is None else weights[i])
            y.deferred_error = deferred_error
            self.least_squares.predict(x, False, raw)
            self.least_squares.update(x, raw, y)
        return self.least_squares.weights.array[: self.n_features].copy()


@pytest.fixture
def rows(rng):
    return rng.uniform(-1, 1, (600, 3)) @ [[1, 50, 0], [0, 30, 0.01], [0, 0, 0.01]] + [0, 40, 0]


def test_it_is_weighted_ridge_regression(rng, rows):
    rows, weights = rows[:40], rng.uniform(0.2, 3, 40)
    targets = rows @ [1, 0.1, 30] + rng.normal(size=40)
    prior = pivoted(4, 0, REGRESSION_PRIOR * INTERCEPT_PRIOR, 0)
    for j, column in enumerate(rows.T, 1):
        prior += pivoted(4, j, REGRESSION_PRIOR / column.var(), column.mean())
    u = np.c_[np.ones(40), rows]
    expected = solve(inv(prior) + u.T * weights @ u, u.T * weights @ (targets + 2))
    assert_allclose(Fit(rows).learn(rows, targets, weights, 2.0)[:, 0], expected, rtol=1e-7)


def test_the_direction_is_the_preconditioned_row(rows):
    fit, u = Fit(rows), np.c_[np.ones(len(rows)), rows]
    fit.learn(rows, np.zeros(len(rows)))
    direction, expected = fit.least_squares.direction, solve(u.T @ u / len(u), u[-1])
    steps = direction.steps.flat[:4]
    assert np.linalg.norm(u @ (steps - expected)) < 0.03 * np.linalg.norm(u @ expected)
    assert direction.leverage == pytest.approx(u[-1] @ steps)


def test_sparse_features_that_are_independent_get_their_slopes(rng):
    rows = rng.uniform(-1, 1, (500, 3)) * [1, 100, 0.01] + [0, 50, 0]
    weights = Fit(rows, max_dense=1).learn(rows, 3 + rows @ [2, 0.02, -200])
    assert_allclose(weights[:, 0], [3, 2, 0.02, -200], rtol=0.05)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_pass_over_classes_nears_the_offline_fit(rng, n_classes):
    rows = rng.uniform(-2, 2, (1200, 2))
    scores = rows @ rng.normal(size=(2, n_classes)) + rng.gumbel(size=(1200, n_classes))
    raw = np.c_[np.ones(1200), rows] @ Fit(rows, n_classes).learn(rows, scores.argmax(1))
    offline = LogisticRegression(C=100).fit(rows, scores.argmax(1)).predict_proba(rows)
    assert np.abs(softmax(class_scores(raw), 1) - offline).mean() < 0.02


def test_tightening_the_prior_is_a_measurement_that_the_weight_is_zero(rows):
    fit = Fit(rows, 2)
    before, covariance = fit.learn(rows[:50], rows[:50, 0] > 0), fit.least_squares.covariance
    precision, extra = inv(matrix(covariance)), np.zeros((4, 4))
    square = fit.inputs.preprocessor.scales.flat[1]  # it has grown from a quarter of this
    extra[1, 1] = (square - square / 4) / CLASS_PRIOR
    _tighten_prior(fit.least_squares, fit.x, 1, 0.5)
    assert_allclose(matrix(covariance), inv(precision + extra), rtol=1e-6)
    expected = solve(precision + extra, precision @ before)
    assert_allclose(fit.least_squares.weights.array[:4], expected, rtol=1e-6)


def test_each_classes_step_is_its_residual_over_its_information():
    """With an intercept alone, the implicit step has a closed form."""
    fit, nothing = Fit(np.zeros((1, 0)), 4), np.zeros((1, 0))
    information, before = np.full(4, CLASS_PRIOR_INFORMATION), np.zeros(3)
    for label in [0, 1, 0, 3, 0, 1, 0, 1, 0, 3]:  # never twice running, so none is replayed
        p, variance = softmax(class_scores(before)), matrix(fit.least_squares.covariance).item()
        after, residuals = fit.learn(nothing, [label], [2.0])[0], np.eye(4)[label] - p
        information += 2 * residuals**2
        scaled = residuals * information.mean() / information
        secant = (1 - p[label]) * max(p[label], 1 / (np.log(p.max() / p[label]) + 2))
        hessian = max(1 - p @ p, 2 * (secant if p[label] < p.max() else p[label] * (1 - p[label])))
        hessian *= np.abs(scaled).sum() / np.abs(residuals).sum()
        expected = 2 * variance * (scaled - scaled.mean()) / (1 + 2 * hessian * variance)
        assert_allclose(after - before, expected[1:])
        before = after


def test_a_restored_fit_replays_alike(rows):
    fit, labels = Fit(rows[:90], 3), np.arange(90) // 30
    fit.learn(rows[:70], labels)
    twin = restored(LEAST_SQUARES, fit, Fit(rows[:90], 3), features=4, dense=4, outputs=2, scores=3)
    assert twin.least_squares.replay.need() > 0
    np.testing.assert_array_equal(*(each.learn(rows[70:90], labels[70:]) for each in (fit, twin)))
