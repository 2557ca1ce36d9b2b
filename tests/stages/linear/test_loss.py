from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from driftcl._native.models import (
    Corrections,
    FixedShare,
    _gradients,
    _measure,
    _residuals,
    _scores,
)
from driftcl._native.rows import Table, WeightedTarget
from tests.stages.parts import class_scores, loss_for, table


@pytest.fixture(params=[2, 3, 6])
def loss(request):
    return loss_for(request.param)


class Derivatives(NamedTuple):
    residuals: np.ndarray
    hessian: float
    information: float


class Measurement(NamedTuple):
    direction: np.ndarray
    innovation: float
    variance: float


def gradient(function, point, step=1e-5):
    moves = step * np.eye(len(point))
    return np.array([(function(point + d) - function(point - d)) / (2 * step) for d in moves])


def probabilities(loss, raw):
    _scores(loss, table(raw), scores := Table(loss.n_outputs + 1))
    return scores.flat


def derivatives(loss, raw, target):
    residuals = Table(loss.n_outputs)
    return Derivatives(residuals.flat, *_residuals(loss, table(raw), target, residuals))


def measured(loss, raw, target, variance=1.0):
    direction, y = Table(loss.n_outputs), WeightedTarget(target, 1.0, variance)
    return Measurement(direction.flat, *_measure(loss, table(raw), y, direction))


def likelihoods(loss, predictions, target, variance=1.0):
    mixture = FixedShare(loss, len(predictions), 0.0)
    mixture.update(table(np.transpose(predictions)), WeightedTarget(target, 1.0, variance), 0.0)
    return mixture.likelihoods.flat


def test_probabilities_and_likelihoods_are_the_softmax(loss, rng):
    raw = rng.normal(size=loss.n_outputs)
    p = special.softmax(class_scores(raw))
    assert_allclose(probabilities(loss, raw), p)
    assert_allclose([likelihoods(loss, [raw], label)[0] for label in range(len(p))], p)


@pytest.mark.parametrize("n_classes", [None, 2, 4])
def test_many_predictions_at_once_are_scored_as_each_alone(rng, n_classes):
    loss = loss_for(n_classes)
    predictions = 3 * rng.normal(size=(5, loss.n_outputs))
    each = Corrections(loss.n_outputs, 5)
    each.base.flat[:], each.values.array[:, :5] = predictions[0], (predictions - predictions[0]).T
    _gradients(loss, each, 1, gradients := Table(loss.n_outputs, 5), hessians := Table(5))
    alone = [derivatives(loss, raw, 1) for raw in predictions]
    assert_allclose(-gradients.array.T, [found.residuals for found in alone])
    assert_allclose(hessians.flat, [found.hessian for found in alone])
    expected = [likelihoods(loss, [raw], 1)[0] for raw in predictions]
    assert_allclose(likelihoods(loss, predictions, 1), expected)


def test_residuals_descend_the_log_loss(loss, rng):
    raw = rng.normal(size=loss.n_outputs)
    for label in range(loss.n_outputs + 1):
        rise = gradient(lambda s, c=label: special.log_softmax(s)[c], class_scores(raw))
        assert_allclose(derivatives(loss, raw, label).residuals, rise[1:], atol=1e-8)


def test_the_hessian_bounds_the_true_ones_trace_and_is_exact_for_two_classes(loss, rng):
    for raw in rng.normal(size=(10, loss.n_outputs)):
        scores = class_scores(raw)
        trace = np.trace(gradient(special.softmax, scores))
        for label in range(len(scores)):
            assert derivatives(loss, raw, label).hessian >= trace - 1e-8
        if len(scores) == 2:
            assert derivatives(loss, raw, scores.argmax()).hessian == pytest.approx(trace)


@pytest.mark.parametrize("raw", [-2.0, -10.0, -100.0])
def test_newtons_step_from_a_sure_mistake_ends_just_past_the_boundary(raw):
    found = derivatives(loss_for(2), [raw], 1)
    assert 0 < raw + found.residuals[0] / found.hessian < 1.5


def test_a_measurement_is_newtons_step_in_the_labels_log_odds(loss, rng):
    raw = rng.normal(size=loss.n_outputs)
    for label in range(loss.n_outputs + 1):
        rise = gradient(lambda r, c=label: special.logit(special.softmax(class_scores(r))[c]), raw)
        assert_allclose(measured(loss, raw, label).direction, rise, atol=1e-6)
    p = special.softmax(class_scores(raw))
    best, odds = measured(loss, raw, p.argmax()), special.logit([p.max()])
    first = gradient(special.log_expit, odds).item()
    second = gradient(lambda z: gradient(special.log_expit, z, 1e-3), odds, 1e-3).item()
    assert_allclose([best.variance, best.innovation], [-1 / second, -first / second], rtol=1e-4)


def test_calibrated_information_averages_the_fisher_information(loss, rng):
    raw = rng.normal(size=loss.n_outputs)
    p = special.softmax(class_scores(raw))
    fisher = np.diag(p) - np.outer(p, p)  # its rank is the number of outputs
    found = [derivatives(loss, raw, label).information for label in range(len(p))]
    assert p @ found == pytest.approx(np.trace(fisher) / loss.n_outputs)


@pytest.mark.parametrize("raw", [-6.0, -0.3, 0.0, 1.2, 6.0])
@pytest.mark.parametrize("label", [0, 1])
def test_two_classes_are_three_of_which_one_is_impossible(raw, label):
    two, three, lifted = loss_for(2), loss_for(3), [20 + raw, -40]
    found, expected = derivatives(two, [raw], label), derivatives(three, lifted, label)
    assert_allclose(found.residuals, expected.residuals[:1], rtol=1e-6)
    assert_allclose(found[1:], [expected.hessian, 2 * expected.information], rtol=1e-6)
    found, expected = measured(two, [raw], label), measured(three, lifted, label)
    assert_allclose(found.direction, expected.direction[:1], rtol=1e-6)
    assert_allclose(found[1:], expected[1:], rtol=1e-6)


def test_no_class_is_ever_impossible(loss):
    p = probabilities(loss, np.full(loss.n_outputs, 1e200))
    assert p.min() > 0
    assert p.sum() == pytest.approx(1)


def test_squared_error_has_the_likelihood_of_students_t():
    loss = loss_for()
    assert np.hstack(derivatives(loss, [1.0], 4.0)).tolist() == [3, 1, 1]
    assert np.hstack(measured(loss, [1.0], 4.0, 2.25)).tolist() == [1, 3, 2.25]
    near, far = likelihoods(loss, [[1.0], [1e300]], 4.0, 2.25)
    assert near == pytest.approx(stats.t.pdf(2, 7) / stats.t.pdf(0, 7))
    assert far > 0
