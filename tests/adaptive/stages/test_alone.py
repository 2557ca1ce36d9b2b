import numpy as np
import pytest
from numpy.testing import assert_allclose


class Run:
    """One task with one feature, in a stream where that feature has this variance."""

    def __init__(self, src, variance=1.0):
        moments = src.Moments()
        moments.restart(1, 0.0, variance)
        self.src, self.alone = src, src.Alone(moments)
        self.task = src.Task(src.Memory(1), self.alone.bank.new_memory(), None, 1)

    def forecast(self, x):
        forecast = self.src.AloneForecast(self.alone)
        self.alone.forecast(self.task, self.src.row([x]), [0, 1], 0.0, forecast)
        return forecast

    def learn(self, xs, targets, rivals):
        """Return the answer for each row, and whether it would have been given."""
        src, forecasts = self.src, []
        for x, target, rival in zip(xs, targets, rivals, strict=True):
            design, forecast, truth = (
                src.row([x]),
                self.forecast(x),
                src.Truth(src.Squared(), target),
            )
            self.task.moments.follow(design)
            self.alone.learn(
                self.task, design, [0, 1], forecast, forecast, rival, truth, src.white(design)
            )
            forecasts.append(forecast)
        return np.array([f.answer.data[0] for f in forecasts]), np.array(
            [f.wins for f in forecasts]
        )


def line(rng, n):
    xs = rng.normal(size=n)
    return xs, 5 + 2 * xs + 0.3 * rng.normal(size=n)


def test_it_nears_the_tasks_own_least_squares_fit(src, rng):
    run, (xs, targets) = Run(src), line(rng, 400)
    run.learn(xs, targets, 0 * targets)
    found = [run.forecast(x).answer.data[0] for x in (-1.0, 1.0)]
    assert_allclose(found, np.polyval(np.polyfit(xs, targets, 1), [-1, 1]), atol=0.1)


def test_its_answers_follow_the_units_of_the_target_and_the_feature(src, rng):
    xs, targets = line(rng, 80)
    answers, wins = Run(src).learn(xs, targets, 0 * targets)
    scaled, scaled_wins = Run(src, 1e8).learn(1e4 * xs, 1e-6 * targets + 3, 0 * targets + 3)
    assert_allclose(scaled[1:] - 3, 1e-6 * answers[1:], rtol=1e-5)
    assert (scaled_wins == wins).all()


def test_it_takes_over_the_sooner_the_worse_the_pooled_answer_is(src, rng):
    xs, targets = line(rng, 60)
    firsts = [Run(src).learn(xs, targets, targets + miss)[1].argmax() for miss in (1000, 10, 2)]
    assert 2 < firsts[0] < firsts[1] < firsts[2]


def test_luck_seldom_beats_a_pooled_answer_that_is_right(src, rng):
    tasks = [line(rng, 40) for _ in range(60)]
    wins = [Run(src).learn(xs, targets, 5 + 2 * xs)[1] for xs, targets in tasks]
    assert np.mean(wins) < 0.01


def test_it_rests_after_losing_and_wakes_when_the_pooled_answer_fails(src, rng):
    run, (xs, targets) = Run(src), line(rng, 100)
    run.learn(xs, targets, targets)
    before = run.task.alone.get_state(2)
    run.learn(xs, targets, targets)
    np.testing.assert_equal(run.task.alone.get_state(2), before)
    answers, wins = run.learn(xs, targets, targets + 20)
    assert wins[5:].all()
    assert np.std((answers - targets)[5:]) == pytest.approx(0.3, rel=0.3)


def test_a_feature_that_has_hardly_moved_gets_no_wild_slope(src, rng):
    run, targets = Run(src), rng.normal(size=60)
    run.learn(10 + 1e-6 * rng.normal(size=60), targets, targets)
    assert abs(run.forecast(10.1).answer.data[0]) < 1
