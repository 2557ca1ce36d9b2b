import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from driftcl._native.monitor import ErrorModel, QuantileTracker, Standardizer, StandardRow
from driftcl._native.rows import DelayClock
from driftcl.monitor._quantiles import PROBABILITIES
from tests.stages.parts import moments_of, vector


def test_quantiles_start_as_students_t_and_interpolate_a_logistic_exactly():
    tracker = QuantileTracker()
    assert_allclose(tracker.quantiles.flat, stats.t.ppf(PROBABILITIES, 4), atol=1e-6)
    tracker.quantiles.flat[:], tracker.rows = stats.logistic.ppf(PROBABILITIES), 1e12
    for p in (1e-5, 0.013, 0.4, 0.93, 0.9999):
        assert tracker.quantile(p) == pytest.approx(stats.logistic.ppf(p))


def test_quantiles_near_those_of_a_skewed_distribution_and_never_cross(rng):
    tracker, history = QuantileTracker(), []
    for errors in rng.exponential(size=(400, 100)).tolist():
        for z in errors:
            tracker.update(z, False, 0.0)
        history.append(tracker.quantiles.array[0].copy())
    assert (np.diff(history) >= 0).all()
    assert_allclose(stats.expon.cdf(np.mean(history[200:], 0)), PROBABILITIES, atol=0.02)


def test_coverage_holds_while_the_errors_drift(rng):
    errors, tracker = rng.normal(size=12_000) + np.linspace(0, 4, 12_000), QuantileTracker()
    assert np.mean([tracker.update(z, False, 0.0) for z in errors]) == pytest.approx(0.1, abs=0.015)


def test_a_late_error_is_counted_against_the_quantiles_as_issued():
    tracker = QuantileTracker()
    tracker.quantiles.snapshot(2, 1)
    tracker.quantiles.array[:] += 10
    assert (tracker.update(0.0, True, 5.0), tracker.update(0.0, False, 0.0)) == (False, True)


def test_z_is_standard_bounded_and_zero_where_a_value_is_missing():
    standardizer, x, z = Standardizer(moments_of(3, 10.0, 4.0)), vector([13, -99, 7]), StandardRow()
    standardizer.resize(4)
    x.observed.flat[3] = 0
    standardizer.transform(x, z)
    assert (z.values.flat[:4].tolist(), z.square, z.n_missing) == ([1, 1.5, -4, 0], 19.25, 1)


def test_intervals_learn_that_the_noise_grows_with_the_prediction(rng):
    model, x, z, clock = ErrorModel(), vector(), StandardRow(), DelayClock()
    Standardizer(moments_of(0)).transform(x, z)
    for prediction in rng.choice([10.0, 40.0], 10_000):
        model.update(x, z, None, prediction, prediction * (1 + 0.1 * rng.normal()), clock)
    for prediction in (10.0, 40.0):
        low, high = (model.quantile(x, z, None, prediction, p) for p in (0.05, 0.95))
        assert high - low == pytest.approx(0.2 * prediction * stats.norm.ppf(0.95), rel=0.25)
