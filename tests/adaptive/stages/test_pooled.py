import numpy as np
import pytest
from numpy.testing import assert_allclose


class Run:
    """Tasks of a quantity with one standard feature, on a base of zero."""

    def __init__(self, src):
        self.src, self.family, self.memories = src, src.Squared(), {}
        self.pooled = src.Pooled(src.standard_moments(1))

    def memory(self, task):
        if task not in self.memories:
            self.memories[task] = self.pooled.bank.new_memory()
            self.memories[task].slopes.reserve(2)
        return self.memories[task]

    def forecast(self, task, situation, x=0.0, present=0.0):
        src, design = self.src, self.src.row([x])
        forecast, base, now = src.PooledForecast(self.pooled, 1), src.Table(1), src.table([present])
        self.pooled.forecast(self.memory(task), design, [0, 1], base, situation, now, 0.0, forecast)
        return forecast

    def answer(self, *arguments, **keywords):
        return self.forecast(*arguments, **keywords).margins.data[0]

    def learn(self, task, situation, target, x=0.0, present=0.0):
        design, truth = self.src.row([x]), self.src.Truth(self.family, target)
        forecast = self.forecast(task, situation, x, present)
        self.pooled.weigh(forecast, truth, 0.0)
        self.pooled.track(
            self.memory(task), design, [0, 1], forecast, truth, self.src.white(design)
        )
        return forecast, truth


def test_each_stack_has_a_weight_for_each_tracker_and_the_present(src):
    assert {len(weights) for weights in src.pooled.FIRST_WEIGHTS} == {len(src.pooled.TRACKERS) + 1}


def test_a_situations_stack_is_bayesian_regression_on_its_own_rows(src, rng, monkeypatch):
    monkeypatch.setattr(src.pooled, "STACK_DRIFT", 0.0)
    run, situation = Run(src), src.visits.RETURNING
    prior = np.eye(5) / src.pooled.STACK_PRIOR
    precision, pull = prior.copy(), prior @ src.pooled.FIRST_WEIGHTS[situation]
    for i, (x, present, target) in enumerate(rng.normal(size=(60, 3))):
        forecast, truth = run.learn(
            i % 3, src.visits.NEW if i % 2 else situation, target, x, present
        )
        if forecast.situation == situation:
            inputs = forecast.corrections.data
            precision += np.outer(inputs, inputs) / truth.variance
            pull += inputs * target / truth.variance
    found = run.pooled.stacks[situation].weights.data
    assert_allclose(found, np.linalg.solve(precision, pull), atol=1e-6)


def test_interleaved_tasks_each_near_their_own_least_squares_fit(src, rng):
    run, lines, xs = Run(src), {"a": (3, 1), "b": (-2, -1)}, rng.normal(size=400)
    targets = {
        task: level + slope * xs + rng.normal(size=400) for task, (level, slope) in lines.items()
    }
    for i, x in enumerate(xs):
        for task in lines:
            run.learn(task, src.visits.RETURNING, targets[task][i], x)
    for task in lines:
        found = [run.answer(task, src.visits.RETURNING, x) for x in (-1.0, 1.0)]
        assert_allclose(found, np.polyval(np.polyfit(xs, targets[task], 1), [-1, 1]), atol=0.25)


def test_the_present_speaks_for_a_task_only_where_it_has_been_right(src, rng):
    run = Run(src)
    for present in rng.normal(size=300):
        run.learn("a", src.visits.RUNNING, present + 0.3 * rng.normal(), present=present)
        run.learn("b", src.visits.RETURNING, 0.3 * rng.normal(), present=present)
    assert run.answer("new", src.visits.RUNNING, present=1.0) == pytest.approx(1, abs=0.1)
    assert run.answer("new", src.visits.RETURNING, present=1.0) == pytest.approx(0, abs=0.1)


def test_running_tasks_teach_how_to_answer_one_that_returns(src, rng):
    """Here a task's past says nothing of its next row, so its trackers should lose their weight."""
    run = Run(src)
    stack = run.pooled.stacks[src.visits.RETURNING]
    for i, target in enumerate(rng.normal(size=1200)):
        run.learn(i // 10, src.visits.RUNNING, target, rng.normal(), present=target + rng.normal())
    assert stack.weights.data[:-1].sum() < 0.6 * sum(src.pooled.FIRST_WEIGHTS[-1])
    assert stack.weights.data[-1] == 0


def test_a_restored_stage_goes_on_alike(src, rng):
    run, twin = Run(src), Run(src)
    for x, target in rng.normal(size=(21, 2)):
        run.learn("a", src.visits.RUNNING, target, x, 1.0)
    twin.pooled = src.restored(run.pooled, twin.pooled, 2)
    for x, target in rng.normal(size=(8, 2)):
        for each in (run, twin):
            each.learn("b", src.visits.RUNNING, target, x, 1.0)
    np.testing.assert_equal(twin.pooled.get_state(), run.pooled.get_state())
