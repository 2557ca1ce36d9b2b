import collections

import numpy as np
import pytest
from numpy.linalg import inv, solve
from numpy.testing import assert_allclose

from driftcl._native.models import PartialPooling, TrackerState, _update_pooling
from driftcl._native.rows import WeightedTarget
from driftcl.adaptive._params import ModelParams
from driftcl.state.schema.linear import PARTIAL_POOLING
from tests.stages.parts import (
    NEW,
    RETURNING,
    RUNNING,
    direction_of,
    loss_for,
    moments_of,
    restored,
    table,
    vector,
)

PARAMS, STACKER_PRIOR, PROCESS_NOISE = ModelParams(), 0.05, 3e-8


class Run:
    """Tasks of a regression with one standard feature, on a base of zero."""

    def __init__(self):
        self.pooling = PartialPooling(loss_for(), moments_of(1), PARAMS)
        self.pooling.resize(2)
        self.states = collections.defaultdict(lambda: TrackerState(self.pooling.bank))
        self.out = self.pooling.new_output()

    def predict(self, task, situation, value=0.0, present=0.0):
        x, state = vector([value]), self.states[task]
        self.pooling.predict(state, x, x.indices, situation, table([present]), False, self.out)
        return self.out.raw.flat[0]

    def learn(self, task, situation, target, value=0.0, present=0.0):
        x, y = vector([value]), WeightedTarget(target)
        self.predict(task, situation, value, present)
        _update_pooling(self.pooling, self.out, situation, y)
        self.pooling.bank.update(self.states[task], x, x.indices, self.out, y, direction_of(x))
        return y


def test_each_stacker_has_a_weight_for_each_tracker_and_the_present():
    assert set(map(len, PARAMS.task_weights)) == {len(PARAMS.task_trackers) + 1}


def test_a_situations_stacker_is_a_kalman_filter_on_its_own_rows(rng):
    run, mean = Run(), np.array(PARAMS.task_weights[RETURNING], float)
    covariance = STACKER_PRIOR * np.eye(len(mean))
    for i, (value, present, target) in enumerate(rng.normal(size=(60, 3))):
        y = run.learn(i % 3, NEW if i % 2 else RETURNING, target, value, present)
        if i % 2 == 0:
            inputs = run.out.values.flat[: len(mean)]
            precision = inv(covariance) + np.outer(inputs, inputs) / y.variance
            mean = solve(precision, solve(covariance, mean) + inputs * target / y.variance)
            covariance = inv(precision)
            covariance += PROCESS_NOISE * np.diag(covariance.diagonal() < STACKER_PRIOR - 1e-12)
    assert_allclose(run.pooling.returning.weights.flat[: len(mean)], mean, atol=1e-6)


def test_interleaved_tasks_each_near_their_own_least_squares_fit(rng):
    run, lines, xs = Run(), {"a": (3, 1), "b": (-2, -1)}, rng.normal(size=400)
    targets = {
        task: level + slope * xs + rng.normal(size=400) for task, (level, slope) in lines.items()
    }
    for i, x in enumerate(xs):
        for task in lines:
            run.learn(task, RETURNING, targets[task][i], x)
    for task in lines:
        found = [run.predict(task, RETURNING, x) for x in (-1.0, 1.0)]
        assert_allclose(found, np.polyval(np.polyfit(xs, targets[task], 1), [-1, 1]), atol=0.25)


def test_the_present_counts_for_a_task_only_where_it_has_been_right(rng):
    run = Run()
    for present in rng.normal(size=300):
        run.learn("a", RUNNING, present + 0.3 * rng.normal(), present=present)
        run.learn("b", RETURNING, 0.3 * rng.normal(), present=present)
    assert run.predict("new", RUNNING, present=1.0) == pytest.approx(1, abs=0.1)
    assert run.predict("new", RETURNING, present=1.0) == pytest.approx(0, abs=0.1)


def test_running_tasks_teach_how_to_predict_one_that_returns(rng):
    """Here a task's past says nothing of its next row, so its trackers should lose their weight."""
    run = Run()
    for i, target in enumerate(rng.normal(size=1200)):
        run.learn(i // 10, RUNNING, target, rng.normal(), present=target + rng.normal())
    *trackers, present = run.pooling.returning.weights.flat[: run.pooling.returning.size]
    assert sum(trackers) < 0.6 * sum(PARAMS.task_weights[RETURNING])
    assert present == 0


def test_a_restored_stage_goes_on_alike(rng):
    run, twin = Run(), Run()
    for value, target in rng.normal(size=(21, 2)):
        run.learn("a", RUNNING, target, value, 1.0)
    restored(PARTIAL_POOLING, run.pooling, twin.pooling, dense=2)
    for value, target in rng.normal(size=(8, 2)):
        for each in (run, twin):
            each.learn("b", RUNNING, target, value, 1.0)
    for situation in (RUNNING, RETURNING):
        assert twin.predict("b", situation, 1.0, 1.0) == run.predict("b", situation, 1.0, 1.0)
