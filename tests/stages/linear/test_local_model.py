import numpy as np
import pytest
from numpy.testing import assert_allclose

from driftcl._native.models import LocalModel, LocalOutput, TaskState
from driftcl._native.rows import WeightedTarget
from driftcl.adaptive._params import ModelParams
from tests.stages.parts import direction_of, indices, loss_for, moments_of, vector

ROWS = indices([0, 1])


class Run:
    """One task with one feature, in a stream where that feature has this variance."""

    def __init__(self, variance=1.0):
        self.model = LocalModel(loss_for(), moments_of(1, 0.0, variance), ModelParams())
        self.task, self.out = (
            TaskState(self.model.bank, self.model.bank, False),
            LocalOutput(self.model),
        )

    def predict(self, value):
        self.model.predict(self.task, vector([value]), ROWS, False, self.out)
        return self.out.stacked.raw.flat[0]

    def learn(self, values, targets, pooled):
        """Return the prediction for each row, and whether it would have been given."""
        predictions, wins = [], []
        for value, target, rival in zip(values, targets, pooled, strict=True):
            predictions.append(self.predict(value))
            wins.append(self.out.wins)
            x, y = vector([value]), WeightedTarget(target)
            self.task.moments.update(x)
            self.model.update(self.task, x, ROWS, self.out, self.out, rival, y, direction_of(x))
        return np.array(predictions), np.array(wins)


def line(rng, n):
    xs = rng.normal(size=n)
    return xs, 5 + 2 * xs + 0.3 * rng.normal(size=n)


def test_it_nears_the_tasks_own_least_squares_fit(rng):
    run, (xs, targets) = Run(), line(rng, 400)
    run.learn(xs, targets, 0 * targets)
    found = [run.predict(x) for x in (-1.0, 1.0)]
    assert_allclose(found, np.polyval(np.polyfit(xs, targets, 1), [-1, 1]), atol=0.1)


def test_its_predictions_follow_the_units_of_the_target_and_the_feature(rng):
    xs, targets = line(rng, 80)
    predictions, wins = Run().learn(xs, targets, 0 * targets)
    scaled, scaled_wins = Run(1e8).learn(1e4 * xs, 1e-6 * targets + 3, 0 * targets + 3)
    assert_allclose(scaled[1:] - 3, 1e-6 * predictions[1:], rtol=1e-5)
    assert (scaled_wins == wins).all()


def test_it_takes_over_the_sooner_the_worse_the_pooled_prediction_is(rng):
    xs, targets = line(rng, 60)
    firsts = [Run().learn(xs, targets, targets + miss)[1].argmax() for miss in (1000, 10, 2)]
    assert 2 < firsts[0] < firsts[1] < firsts[2]


def test_luck_seldom_beats_a_pooled_prediction_that_is_right(rng):
    tasks = [line(rng, 40) for _ in range(60)]
    assert np.mean([Run().learn(xs, targets, 5 + 2 * xs)[1] for xs, targets in tasks]) < 0.01


def test_it_pauses_after_losing_and_resumes_when_the_pooled_prediction_fails(rng):
    run, (xs, targets) = Run(), line(rng, 100)
    run.learn(xs, targets, targets)
    before = run.task.local.rows
    run.learn(xs[:96], targets[:96], targets[:96])
    assert run.task.local.rows - before == 96 / 8
    predictions, wins = run.learn(xs, targets, targets + 20)
    assert wins[5:].all()
    assert np.std((predictions - targets)[5:]) == pytest.approx(0.3, rel=0.3)


def test_a_feature_that_has_hardly_moved_gets_no_wild_slope(rng):
    run, targets = Run(), rng.normal(size=60)
    run.learn(10 + 1e-6 * rng.normal(size=60), targets, targets)
    assert run.task.local.rows > 50
    assert abs(run.predict(10.1)) < 1
