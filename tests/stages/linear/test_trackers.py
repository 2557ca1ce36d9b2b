import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

from driftcl._native.models import Corrections, SlopeRelevance, TrackerBank, TrackerState
from driftcl._native.rows import WeightedTarget
from driftcl.adaptive._params import Tracker
from tests.stages.parts import class_scores, direction_of, loss_for, moments_of, vector

LABEL_SMOOTHING = 0.1


def recent_targets(window):
    return Tracker(window, replaces_base=True)


class Run:
    """A bank over standard features, with a constant base."""

    def __init__(self, trackers, n_features=0, n_classes=None, base=0.0):
        self.bank = TrackerBank(
            loss_for(n_classes), dict(enumerate(trackers)), moments_of(n_features)
        )
        self.bank.resize(n_features + 1)
        self.state = TrackerState(self.bank)
        self.out = Corrections(self.bank.n_outputs, len(trackers))
        self.state.resize(self.bank, n_features + 1)
        self.out.base.flat[:] = base

    def predict(self, values=()):
        """An array of [tracker, output]."""
        x = vector(values)
        self.bank.predict(self.state, x, x.indices, False, self.out)
        return (self.out.base.array + self.out.values.array[:, : self.bank.size]).T

    def learn(self, target, values=(), weight=1.0):
        self.predict(values)
        x, y = vector(values), WeightedTarget(target, weight)
        self.bank.update(self.state, x, x.indices, self.out, y, direction_of(x))


def test_averages_have_their_closed_forms(rng):
    run = Run([Tracker(5), recent_targets(5), recent_targets(1)], base=3.0)
    targets = rng.normal(size=20)
    for target in targets:
        run.learn(target)
    decay = 0.2 * 0.8 ** np.arange(19, -1, -1)
    mean_at_first = 0.8**15 * targets[:5].mean() + decay[5:] @ targets[5:]
    assert_allclose(run.predict()[:, 0], [3 + decay @ (targets - 3), mean_at_first, targets[-1]])


@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_recent_classes_give_their_smoothed_frequencies(rng, n_classes):
    for labels in [*rng.integers(n_classes, size=(5, 20)), *np.arange(n_classes)[:, None]]:
        run = Run([recent_targets(100)], n_classes=n_classes)
        for label in labels:
            run.learn(label)
        shares = np.bincount(labels, minlength=n_classes) / len(labels)
        expected = (shares + LABEL_SMOOTHING / n_classes) / (1 + LABEL_SMOOTHING)
        assert_allclose(special.softmax(class_scores(run.predict()[0])), expected)


def test_a_growing_window_is_a_mean_with_a_prior(rng):
    run, targets = Run([Tracker(level=4, slopes=1e100, growth=1)]), rng.normal(size=30)
    for target in targets:
        run.learn(target)
    assert run.predict().item() == pytest.approx(targets.sum() / 34)


@pytest.mark.parametrize("weight", [0.1, 1.0, 1000.0])
def test_the_implicit_step_solves_its_proximal_problem(weight):
    run, u = Run([Tracker(level=2, slopes=7)], 2, base=1.0), np.array([1, 0.5, -3])
    run.learn(6.0, u[1:], weight)

    def terms(p):
        miss = 6 - (1 + p[0] + p[1:] @ u)
        return np.r_[np.sqrt(weight) * miss, np.sqrt(2) * p[0], np.sqrt(7) * p[1:]]

    found = np.r_[run.state.levels.flat[0], run.state.slopes.flat[:3]]
    assert_allclose(found, optimize.least_squares(terms, np.zeros(4)).x, rtol=1e-5)


def test_a_trend_follows_a_ramp_without_lag():
    run = Run([Tracker(4, 30, trend=20, replaces_base=True), Tracker(4, 30)], base=50.0)
    for time in range(600):
        run.learn(2.0 * time)
    lags = 1200 - run.predict()[:, 0]
    assert_allclose(lags, [0, 2 * (1 + 1 / (1 / 4 + 1 / 30))], atol=1e-6)


@pytest.mark.parametrize("n_classes", [None, 2, 4])
@pytest.mark.parametrize("n_plain", [0, 1, 2, 3, 4, 5, 11])  # for each way to block the columns
def test_trackers_in_a_bank_learn_as_they_would_alone(rng, n_classes, n_plain):
    trackers = [Tracker(0.3 + k, 4 + 10 * k) for k in range(n_plain)]
    trackers += [Tracker(4, 30, trend=60, replaces_base=True), Tracker(2, 15, growth=1)]
    trackers += [recent_targets(1), recent_targets(10), Tracker(1), Tracker(5)]
    runs = [Run(chosen, 2, n_classes, 0.2) for chosen in [trackers, *([t] for t in trackers)]]
    for values in rng.normal(size=(15, 2)):
        label = rng.integers(n_classes or 9)
        for run in runs:
            run.learn(label, values)
    together, *apart = (run.predict([1.0, -2.0]) for run in runs)
    assert_allclose(together, np.concatenate(apart), atol=1e-12)


def test_trackers_with_slopes_must_come_first():
    with pytest.raises(ValueError, match="must come first"):
        Run([Tracker(1), Tracker(1, 1)])


def test_a_standardised_step_is_shared_by_relevance():
    slopes, x = SlopeRelevance(moments_of(3, 1.0, 4.0)), vector([3.0, 3.0, 3.0])
    slopes.relevance.reserve(4)
    slopes.steps.reserve(4)
    assert slopes.set_steps(x) == 0
    slopes.relevance.flat[:4] = 0, 6, 2, -10
    assert slopes.set_steps(x) == pytest.approx(1)
    assert_allclose(slopes.steps.flat[:4], [-0.5, 0.375, 0.125, 0])


def test_relevance_is_correction_times_centred_value_times_residual():
    run = Run([Tracker(3, 30), Tracker(3, 300, relevant=5)], 3, base=1.0)
    run.state.slopes.array[1:4, 0] = 3, 1, -5
    run.learn(3.0, [1.0, -2.0, 0.5], weight=0.5)
    assert_allclose(run.bank.relevance.relevance.flat[:4], [0, 3, -2, -2.5])


def test_relevance_finds_the_slope_that_varies(rng):
    run = Run([Tracker(30, 30), Tracker(300, 1000, relevant=5)], 4)
    for time, x in enumerate(rng.normal(size=(800, 4))):
        run.learn(x[2] * (-1) ** (time // 200) + 0.3 * rng.normal(), x)
    run.bank.relevance.set_steps(vector(np.ones(4)))
    assert run.bank.relevance.steps.flat[3] > 0.9
    assert run.predict([0, 0, 1, 0])[1, 0] == pytest.approx(-1, abs=0.3)
