import numpy as np
import pytest
from numpy.linalg import inv, solve
from numpy.testing import assert_allclose

from driftcl._native.models import (
    BiasCorrection,
    Combination,
    Combiner,
    Corrections,
    FixedShare,
    KalmanStacker,
    NoiseVariance,
    _update_stacker,
)
from driftcl._native.rows import WeightedTarget
from driftcl.state.schema.linear import NOISE
from tests.stages.parts import class_scores, loss_for, restored, table

PRIOR = 0.2
SWITCH_RATE, RECENT_NOISE_WINDOW, LONG_RUN_NOISE_SHARE = 3e-3, 25, 0.7


def teach(stacker, values, y, lag=0.0, base=0.0):
    corrections = Corrections(*np.atleast_2d(values).shape)
    corrections.base.flat[:], corrections.values.array[:, : np.shape(values)[-1]] = base, values
    _update_stacker(stacker, corrections, y, lag)


@pytest.mark.parametrize(("lag", "tempering"), [(0, 1.0), (99, 0.1)])
def test_a_stacker_without_process_noise_is_ridge_regression(rng, lag, tempering):
    first, x, weights = np.array([0.5, 0, -1]), rng.normal(size=(40, 3)), rng.uniform(0.5, 2, 40)
    stacker = KalmanStacker(loss_for(), first, PRIOR, 0.0)
    targets = x @ [1, -2, 0.3] + rng.normal(size=40)
    for row, target, weight in zip(x, targets, weights, strict=True):
        teach(stacker, row, WeightedTarget(target + 7, weight, 4.0), lag, base=7)
    weighted, prior = x.T * weights * tempering / 4, np.eye(3) / PRIOR
    expected = solve(prior + weighted @ x, prior @ first + weighted @ targets)
    assert_allclose(stacker.weights.flat[: stacker.size], expected, rtol=1e-5)


@pytest.mark.parametrize("size", [2, 5, 9, 15, 20])  # each splits into other blocks of columns
def test_a_stacker_with_process_noise_is_a_kalman_filter(rng, size):
    noise, mean, covariance = PRIOR / 1000, np.zeros(size), PRIOR * np.eye(size)
    stacker = KalmanStacker(loss_for(), mean, PRIOR, 2 * noise)
    for time, row in enumerate(rng.uniform(1, 2, (60, size)) * rng.choice([-1, 1], (60, size))):
        y = WeightedTarget(row[0] * time / 30 + row[1:].sum())
        y.process_noise_scale = 0.5
        teach(stacker, row, y)
        precision = inv(covariance) + np.outer(row, row)
        mean = solve(precision, solve(covariance, mean) + row * y.value)
        covariance = inv(precision) + noise * np.eye(size)
    assert_allclose(stacker.weights.flat[: stacker.size], mean, rtol=1e-5)


def test_a_stacker_finds_the_scale_of_class_scores(rng):
    stacker = KalmanStacker(loss_for(3), [0, 0], PRIOR, 0.0)
    for corrections in rng.normal(size=(2000, 2, 2)):
        scores = 0.5 * class_scores(corrections[0]) + rng.gumbel(size=3)
        teach(stacker, corrections.T, WeightedTarget(scores.argmax()))
    assert_allclose(stacker.weights.flat[: stacker.size], [0.5, 0], atol=0.1)


@pytest.mark.parametrize(("lag", "tempering", "weight"), [(0, 1, 1), (15, 0.125, 1), (0, 1, 3)])
def test_fixed_share_follows_bayes_rule_with_switches(lag, tempering, weight):
    p, mixture, belief = np.array([0.5, 0.9, 0.2]), FixedShare(loss_for(2), 3, 0.4), np.eye(3)[0]
    experts, rate = table([np.log(p / (1 - p)) / 2]), SWITCH_RATE * tempering
    switches = (1 - rate) * np.eye(3) + rate * np.array([0.6, 0.2, 0.2])
    for label in [1, 0] + [1] * 120:
        likelihoods, belief = p if label else 1 - p, belief @ switches
        found = mixture.update(experts, WeightedTarget(label, weight), lag)
        assert found == pytest.approx(belief @ likelihoods)
        belief *= likelihoods ** (tempering * weight)
        belief /= belief.sum()
        assert_allclose(mixture.weights.flat, belief)


def test_a_combiner_mixes_the_stacked_prediction_the_base_and_single_corrections():
    combiner = Combiner(loss_for(), [0.5, -1.0], PRIOR, [1], 1)
    out = Combination(1, combiner)
    out.base.flat[0], out.values.flat[:2], out.experts.flat[-1] = 10, [4, 3], 20
    combiner.mixture.weights.flat[:] = 0.1, 0.2, 0.3, 0.4
    combiner.predict(out, False)
    assert out.experts.flat.tolist() == [9, 10, 13, 20]
    assert out.raw.flat[0] == pytest.approx(0.9 + 2 + 3.9 + 8)


def test_the_noise_variance_starts_as_the_mean_square(rng):
    noise, errors = NoiseVariance(), rng.normal(size=RECENT_NOISE_WINDOW)
    found = [noise.update(error, 0.5) for error in errors]
    assert_allclose(found, np.cumsum(errors**2 / 2) / np.arange(1, len(errors) + 1))


def test_the_noise_variance_forgets_one_shock_but_not_errors_that_keep_coming():
    once, often = NoiseVariance(), NoiseVariance()
    for time in range(8000):
        after_one = once.update(1e4 if time == 100 else 1.0, 1.0)
        often.update(16.0 if time % 256 == 0 else 0.0, 1.0)
    for _ in range(190):
        between = often.update(0.0, 1.0)
    assert after_one == pytest.approx(1)
    assert between == pytest.approx(LONG_RUN_NOISE_SHARE)
    assert restored(NOISE, often, NoiseVariance()).update(0.0, 1.0) == often.update(0.0, 1.0)


def test_a_bias_is_made_up_for_only_where_large_targets_are_rare():
    rare, ordinary, predicted = BiasCorrection(), BiasCorrection(), 0.0
    targets = np.resize([100.0] + [0.0] * 99, 10_000)
    for target in targets:
        predicted += rare.shift
        rare.update(target - rare.shift, 1.0, 1e-4)
        ordinary.update(target, 1.0, 1.0)
    # With a horizon of n / 12, a constant bias b is left with a summed error of bn / 13.
    assert predicted == pytest.approx(targets.sum() * 12 / 13, rel=0.01)
    assert ordinary.shift == 0
