"""A task's answer from its own rows alone, for a quantity whose tasks differ in size.

What a small shop can learn from a large one is lost in the large one's noise. So each task also has
trackers that start from its first target, and take their scales from its own rows. They answer once
they have clearly beaten the pooled answer. Tasks share only the stack, whose weights have no unit.
"""

from __future__ import annotations

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import pow, sqrt

from driftcl.adaptive.families._family import Truth
from driftcl.adaptive.families._squared import Squared
from driftcl.adaptive.inputs._design import Design, Direction
from driftcl.adaptive.inputs._moments import Moments
from driftcl.adaptive.mixing._stack import Candidates, Stack
from driftcl.adaptive.tasks._task import Task
from driftcl.adaptive.trackers._bank import Bank
from driftcl.adaptive.trackers._slopes import Slopes
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.adaptive.mixing._stack import temper_for

TRACKERS = {
    "for good": Slopes(level=1, slopes=1, growth=0.5),  # the stack corrects this one
    "under a moving level": Slopes(level=0.01, slopes=0.5),
}
# All tasks share these weights, so no one task should move them far.
STACK_PRIOR, STACK_DRIFT = 0.05, 3e-8
# It answers if the pooled answer's squared error is LEAD times its own, and beyond chance: over n
# rows, a ratio of DOUBT^(1/n) comes about once in √DOUBT tasks.
LEAD = 1.2
DOUBT = cython.declare(cython.double, 1e5)
# The errors' window is this share of the rows, to forget a rough start, and at most this long.
WINDOW_SHARE = cython.declare(cython.double, 1.0 / 3.0)
LONGEST_WINDOW = cython.declare(cython.double, 500.0)
TRIAL_ROWS = cython.declare(cython.double, 64.0)  # before which losing trackers may not rest
# A feature that has hardly moved in a task must not get a huge slope from the noise. So its
# variance there counts as at least this share of its squared mean, or of the stream's variance.
LEAST_SPREAD = cython.declare(cython.double, 0.01)
# In the first rows the stream's variance counts too, up to this many times the task's mean square.
WIDEST_PRIOR = cython.declare(cython.double, 100.0)
LARGEST_ERROR = cython.declare(cython.double, 1e100)  # so that sums of squares stay finite
LEAST_VARIANCE = cython.declare(cython.double, 1e-150)  # it is divided by
# In `Task.contest`.
ROWS = cython.declare(Py_ssize_t, 0)
ORIGIN = cython.declare(Py_ssize_t, 1)
OWN_ERROR = cython.declare(Py_ssize_t, 2)
POOLED_ERROR = cython.declare(Py_ssize_t, 3)
EVIDENCE = cython.declare(Py_ssize_t, 4)  # the rows on which both were judged, tempered if late


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_awake(contest: p_double) -> cython.bint:
    """Trackers that have lost rest, until the pooled answer does worse than they last did."""
    return contest[ROWS] < TRIAL_ROWS or contest[POOLED_ERROR] > contest[OWN_ERROR]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _average(contest: p_double, field: Py_ssize_t, error: float, weight: float) -> cython.void:
    share = min(weight / min(WINDOW_SHARE * (contest[ROWS] + 2.0), LONGEST_WINDOW), 1.0)
    size = min(abs(error), LARGEST_ERROR)
    contest[field] += share * (size * size - contest[field])


class AloneForecast(Candidates):
    """The trackers' corrections to the first target, and in `stacked` to the first tracker.

    `error` is the root mean square of the answer's recent errors.
    """

    def __init__(self, alone: Alone) -> None:
        Candidates.__init__(self, alone.bank.size, 1)
        self.stacked = Candidates(alone.stack.size, 1)
        self.answer, self.rows = Table(1), 0.0
        self.wins, self.error = False, 0.0


class Alone:
    def __init__(self, moments: Moments) -> None:
        self._moments, self.bank = moments, Bank(list(TRACKERS.values()), moments)
        self.stack = Stack([0.0] * (len(TRACKERS) - 1), STACK_PRIOR, STACK_DRIFT)
        self._direction, self._truth = Direction(), Truth(Squared())

    def forecast(
        self,
        task: Task,
        design: Design,
        rows: cython.pointer[Py_ssize_t],
        epoch: float,
        forecast: AloneForecast,
    ) -> cython.void:
        contest = task.contest.first_as_of(epoch, 1) if epoch else task.contest.data
        stacked = forecast.stacked
        forecast.rows, forecast.wins = contest[ROWS], False
        if not _is_awake(task.contest.data):
            return
        forecast.base.data[0] = contest[ORIGIN]
        self.bank.forecast(task.alone, design, rows, epoch, forecast)
        corrections = forecast.corrections.data
        stacked.base.data[0] = contest[ORIGIN] + corrections[0]
        for k in range(self.stack.size):
            stacked.corrections.data[k] = corrections[k + 1] - corrections[0]
        self.stack.combine(stacked, epoch, forecast.answer.data)
        forecast.error = sqrt(contest[OWN_ERROR])
        bar, n = LEAD * contest[OWN_ERROR], contest[EVIDENCE]
        forecast.wins = (
            n >= 2
            and contest[POOLED_ERROR] > bar
            and contest[POOLED_ERROR] > bar * pow(DOUBT, 1.0 / n)
        )

    def learn(
        self,
        task: Task,
        design: Design,
        rows: cython.pointer[Py_ssize_t],
        latest: AloneForecast,
        issued: AloneForecast,
        rival: float,
        shared: Truth,
        direction: Direction,
    ) -> cython.void:
        """Learn a row for which the pooled answer, as issued, was `rival`.

        What is a freak for the stream may be usual for this task, so it has its own guard.
        """
        truth, target, weight = self._truth, shared.target, shared.unguarded_weight
        if latest.rows == 0:
            task.contest.data[ORIGIN] = target
            self.bank.start(task.alone, target)
        elif not _is_awake(task.contest.data):
            _average(task.contest.data, POOLED_ERROR, target - rival, weight)
        else:
            truth.target = target
            truth.weight = weight * task.guard.credence(target, latest.answer.data[0])
            if issued.rows:
                self._weigh(task, issued, rival)
            self._aim(task, design, direction)
            self.bank.learn(task.alone, design, rows, latest, truth, self._direction)
        task.contest.data[ROWS] += 1.0

    def _weigh(self, task: Task, issued: AloneForecast, rival: float) -> cython.void:
        contest, truth = task.contest.data, self._truth
        _average(contest, OWN_ERROR, truth.target - issued.answer.data[0], truth.weight)
        _average(contest, POOLED_ERROR, truth.target - rival, truth.weight)
        truth.variance = max(contest[OWN_ERROR], LEAST_VARIANCE)
        lag = contest[ROWS] - issued.rows  # in the task's own rows
        contest[EVIDENCE] += temper_for(lag)
        self.stack.learn(issued.stacked, truth, lag)

    def _aim(self, task: Task, design: Design, shared: Direction) -> cython.void:
        """Standardise the block by the task's own moments. The tail keeps the stream's steps."""
        direction = self._direction
        if design.size > direction.steps.capacity:
            direction.steps.reserve(design.size)
        steps, u = direction.steps.data, design.values.data
        means, variances, overall = (
            task.moments.means,
            task.moments.variances,
            self._moments.variances,
        )
        n = task.contest.data[ROWS] + 1.0
        prior, shift, leverage = 1.0 / (n * n * n), 0.0, 0.0
        for i in range(1, design.n_block):
            square = means[i] * means[i]
            least = LEAST_SPREAD * min(overall[i], square)
            least += prior * min(overall[i], WIDEST_PRIOR * (square + variances[i]))
            offset = design.given.data[i] * (u[i] - means[i])
            steps[i] = offset / max(variances[i], least, LEAST_VARIANCE)
            shift += steps[i] * means[i]
            leverage += steps[i] * offset
        for i in range(design.n_block, design.size):
            steps[i] = shared.steps.data[i]
        steps[0], direction.leverage = shared.tail_shift - shift, shared.tail_leverage + leverage
