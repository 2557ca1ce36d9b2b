import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from driftcl._native.models import TaskAnchors, TaskRegistry, TrackerBank, _update_task_variance
from driftcl._native.rows import DelayedTable, Moments
from driftcl.adaptive._params import Tracker
from driftcl.core._notices import Notices
from driftcl.core._tasks import TaskTable
from tests.stages.parts import (
    NEW,
    RETURNING,
    RUNNING,
    UNSEEN_ROW,
    indices,
    loss_for,
    table,
    vector,
)

SETTLING_ROWS, MAX_TASK_DEVIATION = 200, 100


class Run:
    """The shared weights are moved by hand. Unless told, a row has only the intercept."""

    def __init__(self, n_features=0, n_classes=None):
        bank = TrackerBank(loss_for(n_classes), {"only": Tracker(1, 1)}, Moments())
        self.shared = DelayedTable(n_features + 1, bank.n_outputs)
        self.tasks = TaskRegistry(TaskTable(9, Notices()), self.shared, bank, None, False)
        self.anchors = TaskAnchors(self.shared, Moments())
        self.x, self.rows = vector(), indices([0])

    def task(self, name):
        return self.tasks.enter(name, self.tasks.find(name))

    def context(self, name, delayed=False):
        return self.anchors.context(self.task(name), delayed)

    def base(self, name, retention):
        raw = table(self.x.values.flat[: self.x.size] @ self.shared.array)
        self.anchors.predict(self.task(name), self.x, self.rows, retention, False, raw)
        return raw.flat

    def learn(self, name, n_rows=1):
        for _ in range(n_rows):
            self.anchors.update(self.task(name), self.x, self.rows, self.context(name)["retention"])


def test_a_tasks_situation_can_be_read_off_the_ids_so_far(rng):
    run, past, seen = Run(), [], set()
    lengths = rng.choice([1, 2, 5, SETTLING_ROWS + 10], 40, p=[0.3, 0.3, 0.25, 0.15])
    for name in rng.integers(4, size=40).repeat(lengths).tolist():
        if name == 0:
            run.anchors.running.flat[0] = 0  # as for a row without a task
        else:
            streak = len(list(itertools.takewhile(name.__eq__, reversed(past))))
            is_running = streak >= min(past.count(name), SETTLING_ROWS)
            expected = NEW if name not in past else RUNNING if is_running else RETURNING
            assert run.context(name)["situation"] == expected
            seen.add((expected, streak == past.count(name)))
            run.learn(name)
        past.append(name)
    assert seen == {(NEW, True), (RUNNING, True), (RETURNING, False), (RUNNING, False)}


def test_the_situation_as_issued_lags_behind():
    run = Run()
    for epoch, expected in enumerate([NEW, NEW, RUNNING], 2):
        run.anchors.running.snapshot(epoch, 1)
        run.task("a").visits.snapshot(epoch, 1)
        assert run.context("a", delayed=True)["situation"] == expected
        run.learn("a")


def test_the_task_variance_is_the_mean_squared_gap_in_noise_variances(rng):
    anchors, gaps, noises = Run().anchors, rng.normal(size=50), rng.uniform(0.5, 2, 50)
    for gap, noise in zip(gaps, noises, strict=True):
        _update_task_variance(anchors, gap + 7, 7, noise)
    assert anchors.task_variance == pytest.approx(np.mean(gaps**2 / noises))
    _update_task_variance(anchors, 1e200, 7, 1.0)
    assert anchors.task_variance < np.mean(gaps**2 / noises) + MAX_TASK_DEVIATION / 50


@pytest.mark.parametrize("variance", [0.0, 0.01, 4.0])
@pytest.mark.parametrize("n_rows", [1, 5, 100])
def test_a_task_follows_the_shared_weights_as_a_posterior_mean_follows_its_prior(variance, n_rows):
    """A normal prior of this variance, and the rows after the first, with unit noise."""
    run = Run()
    run.anchors.task_variance = variance
    run.learn("a", n_rows)
    run.learn("b")
    run.shared.flat[0] = 10.0
    priors_share = 1 / (1 + variance * (n_rows - 1))
    assert run.base("a", run.context("a")["retention"])[0] == pytest.approx(10 * priors_share)


def test_anchors_undo_the_retained_share_of_each_move(rng):
    run, u = Run(2, 3), np.array([1, 2, -3])
    shared, run.x, run.rows = run.shared.array, vector(u[1:]), indices([0, UNSEEN_ROW, UNSEEN_ROW])
    shared[:] = own = rng.normal(size=(3, 2))
    run.tasks.add_features(task := run.task("a"), vector([1], [2]), indices([0, UNSEEN_ROW]))
    run.rows.flat[2] = task.features.find(2)
    run.tasks.add_features(task, run.x, run.rows)
    assert run.rows.flat[:].tolist() == [0, 3, 2]

    for retention in (1.0, 0.0, 0.3, 0.8):
        move = rng.normal(size=(3, 2))
        shared += move
        own += (1 - retention) * move
        assert_allclose(run.base("a", retention), u @ own)
        run.anchors.update(task, run.x, run.rows, retention)
        assert_allclose(run.base("a", 0.5), u @ own)
    run.rows.flat[2] = UNSEEN_ROW
    assert_allclose(run.base("a", 0.5), u @ np.r_[own[:2], shared[2:]])
    run.rows.flat[2] = 2

    shared[1] += 1.0
    run.tasks.shrink(task, 1, 0, 0.25, 2.0)  # about the row's own value
    assert_allclose(run.base("a", 1.0), u @ own)
    run.x.values.flat[1] = 3
    assert_allclose(run.base("a", 1.0), u @ own + shared[1] + 0.25 * (own[1] - shared[1]))
