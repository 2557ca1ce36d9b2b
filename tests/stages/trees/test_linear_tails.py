import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from driftcl._native.rows import Random
from driftcl._native.trees import (
    LinearTails,
    ReservoirForest,
    _class_derivatives,
    _refresh_bases,
    _review_tails,
)
from tests.stages.parts import class_scores, table, vector
from tests.stages.trees.parts import PARAMS, fill

PRIOR_VARIANCE, TAIL_SHARE = 0.25, 0.03


def forest_of(values, targets):
    """A forest without trees, on a linear model that predicts twice its one feature."""
    forest = ReservoirForest(PARAMS, len(values), True, Random(0), table([0, 2]))
    forest.open_column(0, False, 0.0, 1)
    fill(forest.store, values[:, None], targets)
    forest.features.reserve(len(values), 2)
    for row, value in enumerate(values):
        forest.features.put(row, vector([value]))
    return forest


def reviewed(values, targets, n_reviews=1):
    """The low tail's knot and damping, and then the high one's."""
    forest = forest_of(values, targets)
    forest.tails.table.reserve(2)
    for _ in range(n_reviews):
        _review_tails(forest)
    return forest.tails.table.array[1].reshape(2, 2), forest


def test_a_share_of_the_excess_beyond_each_knot_is_taken_back():
    tails = LinearTails()
    tails.table.flat[:] = 2, 0.5, 10, 0.25
    assert [tails.taken_back(0, value) for value in (-2, 0, 5, 18)] == [-2, 0, 0, 2]
    assert tails.taken_back(1, 18) == 0


def test_a_step_is_ridge_regression_of_the_errors_on_the_excess(rng):
    values = rng.lognormal(size=1000)
    targets = 2 * values - 0.6 * np.maximum(values - 5, 0) + rng.normal(size=1000)
    (low, (knot, damping)), _ = reviewed(values, targets)
    excess, errors = 2 * (values - knot)[values > knot], (targets - 2 * values)[values > knot]
    excess, variance = excess - excess.mean(), np.mean(errors**2)
    assert (low.tolist(), np.mean(values > knot)) == ([0, 0], TAIL_SHARE)
    expected = -excess @ errors / (excess @ excess + variance / PRIOR_VARIANCE)
    assert damping == pytest.approx(expected)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("true", [0.0, 0.4, 1.0])
def test_the_damping_settles_at_the_share_of_the_slope_that_is_lost(rng, sign, true):
    values = rng.lognormal(size=2000)
    means = 2 * values - 2 * true * np.maximum(values - np.sort(values)[-61], 0)
    tails, forest = reviewed(sign * values, sign * means + 0.1 * rng.normal(size=2000), 10)
    assert tails[int(sign > 0), 1] == pytest.approx(true, abs=0.01)
    _refresh_bases(forest)
    assert forest.store.bases.flat[:2000] == pytest.approx(sign * means, abs=0.2)


def test_a_normal_tail_is_not_long(rng):
    assert not reviewed(rng.normal(size=2000), rng.normal(size=2000))[0].any()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tail_of_zeros_is_no_tail(sign):
    # A zero may be left out of a row, so no share of it can be taken back.
    values = sign * np.r_[np.full(990, 100.0), np.zeros(10)]
    assert not reviewed(values, values)[0].any()
    values[-1] = sign
    knots = reviewed(values, values)[0][:, 0]
    assert knots.tolist() == ([100, 0] if sign > 0 else [0, -100])


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_the_derivatives_for_classes_are_those_of_the_log_likelihood(n_outputs, rng):
    slope, step = rng.normal(size=n_outputs), 1e-4
    for raw in rng.normal(size=(10, n_outputs)):
        below, here, above = (log_softmax(class_scores(raw + s * slope)) for s in (-step, 0, step))
        p = table(softmax(class_scores(raw)))
        found = np.array([_class_derivatives(table(slope), p, c) for c in range(n_outputs + 1)])
        assert found[:, 0] == pytest.approx((above - below) / (2 * step), abs=1e-6)
        assert found[:, 1] == pytest.approx((2 * here - above - below) / step**2, abs=1e-5)
