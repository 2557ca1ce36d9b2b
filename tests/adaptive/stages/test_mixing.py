import numpy as np
import pytest
from numpy.linalg import inv, solve
from numpy.testing import assert_allclose

PRIOR = 0.2


def teach(src, stack, corrections, truth, lag=0.0, base=0.0):
    candidates = src.Candidates(stack.size, 1)
    candidates.base.data[0], candidates.corrections.data[:] = base, corrections
    stack.learn(candidates, truth, lag)


@pytest.mark.parametrize(("lag", "temper"), [(0, 1.0), (99, 0.1)])
def test_a_stack_without_drift_is_ridge_regression(src, rng, lag, temper):
    first, x, weights = np.array([0.5, 0, -1]), rng.normal(size=(40, 3)), rng.uniform(0.5, 2, 40)
    stack, y = src.Stack(first, PRIOR, 0.0), x @ [1, -2, 0.3] + rng.normal(size=40)
    for row, target, weight in zip(x, y, weights, strict=True):
        teach(src, stack, row, src.Truth(src.Squared(), target + 7, weight, 4.0), lag, base=7)
    weighted, prior = x.T * weights * temper / 4, np.eye(3) / PRIOR
    expected = solve(prior + weighted @ x, prior @ first + weighted @ y)
    assert_allclose(stack.weights.data, expected, rtol=1e-5)


def test_a_stack_with_drift_is_a_kalman_filter(src, rng):
    drift, mean, covariance = PRIOR / 100, np.zeros(2), PRIOR * np.eye(2)
    stack = src.Stack(mean, PRIOR, 2 * drift)
    for time, row in enumerate(rng.uniform(1, 2, (60, 2)) * rng.choice([-1, 1], (60, 2))):
        truth = src.Truth(src.Squared(), row @ [time / 30, 1])
        truth.pace = 0.5
        teach(src, stack, row, truth)
        precision = inv(covariance) + np.outer(row, row)
        mean = solve(precision, solve(covariance, mean) + row * truth.target)
        covariance = inv(precision) + drift * np.eye(2)
        stack = src.restored(stack, src.Stack([0, 0], PRIOR, 2 * drift))
    assert_allclose(stack.weights.data, mean, rtol=1e-5)


def test_a_stack_finds_the_scale_of_class_scores(src, rng):
    stack, family, candidates = src.Stack([0, 0], PRIOR, 0.0), src.Softmax(3), src.Candidates(2, 2)
    stack.resize(2)
    for corrections in rng.normal(size=(2000, 2, 2)):
        candidates.corrections.array[:] = corrections
        scores = 0.5 * np.r_[-corrections[0].sum(), corrections[0]] + rng.gumbel(size=3)
        stack.learn(candidates, src.Truth(family, int(scores.argmax())), 0.0)
    assert_allclose(stack.weights.data, [0.5, 0], atol=0.1)


@pytest.mark.parametrize(("lag", "temper", "weight"), [(0, 1, 1.0), (15, 0.125, 1.0), (0, 1, 3.0)])
def test_a_mixture_follows_bayes_rule_with_switches(src, lag, temper, weight):
    chances, mixture, belief = np.array([0.5, 0.9, 0.2]), src.Mixture(3, 0.4), np.eye(3)[0]
    experts, rate = src.table(np.log(chances / (1 - chances)) / 2), src.mixture.SWITCH_RATE * temper
    switches = (1 - rate) * np.eye(3) + rate * np.array([0.6, 0.2, 0.2])
    for label in [1, 0] + [1] * 120:
        likelihoods, belief = chances if label else 1 - chances, belief @ switches
        told = mixture.learn(experts, src.Truth(src.Logistic(), label, weight), lag)
        assert told == pytest.approx(belief @ likelihoods)
        belief *= likelihoods ** (temper * weight)
        belief /= belief.sum()
        assert_allclose(mixture.weights.data, belief)
    margins = np.zeros(1)
    src.restored(mixture, src.Mixture(3, 0.4)).combine(experts, 0.0, margins)
    assert margins[0] == pytest.approx(belief @ experts.data)
    assert mixture.leader() == 1


def test_noise_starts_as_the_mean_square(src, rng):
    noise, errors = src.Noise(), rng.normal(size=int(src.noise.RECENT_WINDOW))
    told = [noise.update(error, 0.5) for error in errors]
    assert_allclose(told, np.cumsum(errors**2 / 2) / np.arange(1, len(errors) + 1))


def test_noise_forgets_one_shock_but_not_errors_that_keep_coming(src):
    once, often = src.Noise(), src.Noise()
    for time in range(8000):
        after_one = once.update(1e4 if time == 100 else 1.0, 1.0)
        between = often.update(16.0 if time % 256 == 0 else 0.0, 1.0)
    for _ in range(190):
        between = often.update(0.0, 1.0)
    assert after_one == pytest.approx(1)
    assert between == pytest.approx(src.noise.LASTING_SHARE)
    assert src.restored(often, src.Noise()).update(0.0, 1.0) == often.update(0.0, 1.0)


def keys(rng, n):
    return rng.integers(1, 2**52, n).astype(float).tolist()


def metered(src, rows, delay, meter=None):
    meter = meter or src.DelayMeter()
    for time, key in enumerate(rows):
        meter.predicted(key, 0.0)
        if time >= delay:
            meter.learnt(rows[time - delay], 0.0)
    return meter


@pytest.mark.parametrize("delay", [0, 1, 2, 30, 1000, 100_000])
def test_a_constant_delay_is_measured(src, rng, delay):
    # A row counts only the labels that came since, so the first `delay` of them are younger.
    meter = metered(src, keys(rng, 3 * delay + 3000), delay)
    assert meter.is_measured
    assert meter.delay == pytest.approx(delay, rel=0.15)


def test_the_backlog_stands_in_when_rows_never_match(src, rng):
    meter = src.DelayMeter()
    for time, key in enumerate(keys(rng, 200)):
        meter.predicted(key, 0.0)
        if time >= 50:
            meter.learnt(key + 1, 0.0)
    assert (meter.delay, meter.is_measured) == (50, False)


def test_batches_are_half_their_length_late(src, rng):
    meter = src.DelayMeter()
    for _ in range(30):
        batch = keys(rng, 100)
        for call in (meter.predicted, meter.learnt):
            for key in batch:
                call(key, 0.0)
    assert meter.delay == pytest.approx(50, rel=0.25)


@pytest.mark.parametrize("delay", [0, 200])
def test_equal_rows_do_not_hide_the_delay(src, rng, delay):
    rows = rng.choice(keys(rng, 10), 4000).tolist()
    assert metered(src, rows, delay).delay == pytest.approx(delay, rel=0.25)


@pytest.mark.parametrize("delay", [0, 40])
def test_unlabelled_rows_neither_count_nor_pile_up(src, rng, delay):
    meter, rows = src.DelayMeter(), keys(rng, 4000)
    for time, key in enumerate(rows):
        for other in [*keys(rng, 3), key]:
            meter.predicted(other, 0.0)
        if time >= delay:
            meter.learnt(rows[time - delay], 0.0)
    assert meter.delay == pytest.approx(delay, rel=0.05)
    assert len(meter.get_state()["notes"]) <= src.delay.N_SHELVES * src.delay.SHELF_SIZE


def test_a_restored_meter_follows_a_change_alike(src, rng):
    meter, rows = metered(src, keys(rng, 3000), 100), keys(rng, 5000)
    twin = src.restored(meter, src.DelayMeter())
    assert metered(src, rows, 5, twin).delay == metered(src, rows, 5, meter).delay
    assert meter.delay == pytest.approx(5, rel=0.05)


def test_a_key_ignores_order_zeros_and_gaps(src):
    inputs = src.inputs()
    inputs.learn({"a": 1.0, "b": 1.0, "c": 1.0})

    def key(**x):
        inputs.reader.read(x)
        return src.DelayMeter().key(inputs.reader, 4)

    assert key(a=1, b=2) == key(b=2, a=1) == key(a=1, b=2, c=0) == key(a=1, b=2, c=None, d=5)
    assert len({key(a=1, b=2), key(a=2, b=1), key(a=1, c=2), key(a=-1, b=2), key()}) == 5
