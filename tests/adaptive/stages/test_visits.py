import itertools

import numpy as np
import pytest


class Run:
    """Tasks with an intercept only. The centre is moved by hand."""

    def __init__(self, src):
        self.src, self.centre, self.design = src, src.Aged(1), src.row([])
        self.visits, self.tasks = src.Visits(self.centre, src.Moments()), {}

    def standing(self, number, epoch=0.0):
        if number not in self.tasks:
            self.tasks[number] = self.src.Task(self.src.Memory(1), None, None, 1)
            self.tasks[number].number = number
            self.tasks[number].anchors.drop(0, self.centre, 0)
        standing = self.src.Standing(1)
        self.visits.forecast(self.tasks[number], self.design, [0], self.centre, epoch, standing)
        return standing

    def learn(self, number, n_rows=1):
        for _ in range(n_rows):
            standing = self.standing(number)
            self.visits.track(self.tasks[number], self.design, [0], standing)

    def weigh(self, gap, noise):
        contrast = self.src.Contrast(1)
        contrast.noise = noise
        self.visits.weigh(self.src.table([gap + 7]), self.src.table([7]), contrast)


def test_a_tasks_situation_can_be_read_off_the_ids_so_far(src, rng, monkeypatch):
    monkeypatch.setattr(src.visits, "SETTLING_ROWS", 4)
    run, past, seen = Run(src), [], set()
    for number in rng.integers(4, size=60).repeat(rng.integers(1, 7, 60)).tolist():
        if number == 0:
            run.visits.interrupt(0.0)
        else:
            streak = len(list(itertools.takewhile(number.__eq__, reversed(past))))
            is_running = streak >= min(past.count(number), 4)
            expected = "NEW" if number not in past else "RUNNING" if is_running else "RETURNING"
            assert run.standing(number).situation == getattr(src.visits, expected)
            seen.add(expected)
            run.learn(number)
        past.append(number)
    assert len(seen) == 3


def test_the_variety_is_the_mean_squared_gap_in_noise_variances(src, rng):
    run, gaps, noises = Run(src), rng.normal(size=50), rng.uniform(0.5, 2, 50)
    for gap, noise in zip(gaps, noises, strict=True):
        run.weigh(gap, noise)
    assert run.visits.variety == pytest.approx(np.mean(gaps**2 / noises))
    visits = src.restored(run.visits, Run(src).visits)
    run.weigh(1e200, 1.0)
    assert run.visits.variety < visits.variety + src.visits.WILDEST / 50


@pytest.mark.parametrize("variety", [0.0, 0.01, 4.0])
@pytest.mark.parametrize("n_rows", [1, 5, 100])
def test_a_task_follows_the_centre_as_a_posterior_mean_follows_its_prior(src, variety, n_rows):
    """A normal prior of this variance, and the rows after the first, with unit noise."""
    run = Run(src)
    run.weigh(np.sqrt(variety), 1.0)
    run.learn(1, n_rows)
    run.learn(2)
    run.centre.data[0] = 10.0
    priors_share = 1 / (1 + variety * (n_rows - 1))
    assert run.standing(1).base.data[0] == pytest.approx(10 * priors_share)


def test_the_situation_as_issued_lags_behind(src):
    run = Run(src)
    for epoch, expected in enumerate(["NEW", "NEW", "RUNNING"], 2):
        assert run.standing(1, epoch).situation == getattr(src.visits, expected)
        run.learn(1)
