"""Algorithms 1 to 3 over a stream: step sizes, task boundaries and the reservoir."""

from __future__ import annotations

import collections
from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t
from cython.cimports.libc.math import log, sqrt

from driftcl.core._checks import check_count
from driftcl.core._notices import Notices
from driftcl.core._tasks import SHARED, TaskTable
from driftcl.prox._decaying import DecayingTrack
from driftcl.prox._example import load_example

if cython.compiled:
    from cython.cimports.driftcl.core._engine import Engine
    from cython.cimports.driftcl.core._losses import Loss, sigmoid
    from cython.cimports.driftcl.core._rows import Reader
    from cython.cimports.driftcl.core._vectors import Random, Table
    from cython.cimports.driftcl.prox._example import Example
    from cython.cimports.driftcl.prox._monitor import ChangeDetector, Level
    from cython.cimports.driftcl.prox._step import Rates, Track
    from cython.cimports.driftcl.prox._tuner import Tuner
else:
    from driftcl.core._engine import Engine
    from driftcl.core._losses import Loss, sigmoid
    from driftcl.core._rows import Reader
    from driftcl.core._vectors import Random, Table
    from driftcl.prox._example import Example
    from driftcl.prox._monitor import ChangeDetector, Level
    from driftcl.prox._step import Rates, Track
    from driftcl.prox._tuner import Tuner

# The weights of past tasks take at most 256 MB in all.
MAX_STORED_WEIGHTS = 2**25


@cython.final
@cython.cclass
class PastTask:
    """θ + ν as a task left them, and the constants chosen for it (None if none were)."""

    weights: Table
    size = cython.declare(Py_ssize_t, visibility="readonly")
    constants = cython.declare(object, visibility="readonly")

    def __init__(self, weights: Any, constants: Any) -> None:
        self.size = len(weights)
        self.weights = Table(self.size)
        self.weights.load(weights, self.size)
        self.constants = constants

    def get_state(self) -> list:
        return [self.weights.dump(self.size), self.constants]


@cython.final
@cython.cclass
class ProxEngine(Engine):
    settings: Any
    rates: Rates
    lr: float
    shared_lr: float
    lr_follows_rows: cython.bint
    shared_lr_follows_rows: cython.bint
    decay_rows: float
    decay_follows_features: cython.bint
    intercept: float
    buffer_size: Py_ssize_t
    random: Random
    now: Example
    row_size: Level
    slope_size: Level
    error_size: Level
    detector: ChangeDetector
    buffer: list
    replay: list
    tuner: Tuner
    rows: Py_ssize_t
    n_tasks: Py_ssize_t
    task_rows: Py_ssize_t
    stored_weights: Py_ssize_t
    rate: float
    last_constants: Any
    track = cython.declare(Track, visibility="readonly")
    task = cython.declare(object, visibility="readonly")
    constants = cython.declare(object, visibility="readonly")
    past_tasks = cython.declare(object, visibility="readonly")
    boundaries = cython.declare(object, visibility="readonly")

    def __init__(self, settings: Any, loss: Loss, labels: Any) -> None:
        notices = Notices()
        Engine.__init__(self, Reader(settings.max_features, notices, False, False), labels, notices)
        self.settings = settings
        self.rates = Rates(loss, settings.l2)
        self.lr, self.shared_lr, self.decay_rows = settings.steps
        self.lr_follows_rows = settings.lr is None
        self.shared_lr_follows_rows = settings.shared_lr is None
        self.decay_follows_features = settings.decay_rows is None
        self.intercept = float(settings.fit_intercept)
        self.buffer_size = settings.buffer_size
        self.random = Random(settings.seed)
        self.now = Example()
        self.row_size = Level()  # ‖x‖²
        self.slope_size = Level()  # (weight × ℓ')²
        self.error_size = Level()  # (2 × error)², which is ℓ'² under the squared loss
        self.detector = ChangeDetector(settings.drift_detector)
        self.buffer = []
        self.replay = []  # the buffer as it stood when this task began
        new_track = DecayingTrack if settings.l2 else Track
        self.tuner = Tuner(settings, new_track)
        self.rows = self.n_tasks = self.task_rows = self.stored_weights = 0
        self.rate = 0.0
        middle = float(sorted(settings.lambdas)[(len(settings.lambdas) - 1) // 2])
        self.last_constants = (middle, middle)
        self.track = new_track()  # while tuning, the best candidate so far
        self.track.constant = self.track.past_constant = middle
        self.task = None
        self.constants = None
        self.past_tasks = TaskTable(settings.max_tasks, notices)
        self.boundaries = collections.deque(maxlen=settings.max_tasks)

    @cython.ccall
    def score(self, task: Any) -> cython.void:
        self.now.take(self.reader, self.intercept)
        self.track.read(self.now, self.track.current)
        margin = self.track.shared
        if task is None or task is self.task or (task is not SHARED and self._is_current(task)):
            margin += self.track.own
        elif task is not SHARED and task in self.past_tasks.entries:
            margin += self._stored_correction(self.past_tasks.entries[task])
        if self.labels is None:
            self.scores.data[0] = margin
        else:
            self.scores.data[0] = 1.0 if len(self._label_names) == 1 else sigmoid(-margin)
            self.scores.data[1] = sigmoid(margin)

    @cython.cfunc
    def _is_current(self, task: Any) -> cython.bint:
        # Hashes first, as in a dict: a tuple compared with a NumPy scalar gives an array.
        return task is self.task or (hash(task) == hash(self.task) and task == self.task)

    @cython.cfunc
    def _stored_correction(self, past: PastTask) -> float:
        total = 0.0
        for i in range(self.now.size):
            slot: Py_ssize_t = i if self.now.dense else self.now.slots.data[i]
            if slot < past.size:
                correction = past.weights.data[slot] - self.track.shared_weight(slot)
                total += correction * self.now.values.data[i]
        return total

    @cython.ccall
    def step(self, target: float, weight: float, task: Any) -> cython.void:
        now = self.now
        now.take(self.reader, self.intercept)
        now.aim(target, weight)
        if self.track.n_slots < self.reader.n_slots:
            self._grow()
        if self.rows == 0 or (task is not None and not self._is_current(task)):
            self._open_task(task)
        margin = self._margin()
        if task is None and self.detector.detects(self.rates.loss.value(target, margin)):
            self._open_task(None)
            margin = self._margin()
        self._set_rates(margin)
        replayed: Example | None = None
        if self.replay:
            replayed = self.replay[self.random.below(len(self.replay))]
        if self.tuner.is_running and replayed is not None:
            self.track = self.tuner.step(self.track, now, replayed, self.rates)
            if self.tuner.rows >= self.tuner.window:
                self._end_tuning()
        else:
            self.track.step(now, replayed, self.rates)
        self.rows += 1
        self.task_rows += 1
        # About once for every so many rows as there are features, which keeps the cost flat.
        if (
            self.task_rows & 255 == 0
            and (self.task_rows >> 8) % (self.track.n_slots // 256 + 1) == 0
        ):
            self.track.settle()
        self._offer_to_buffer()

    @cython.cfunc
    @cython.exceptval(check=False)
    def _margin(self) -> float:
        self.track.read(self.now, self.track.current)
        return self.track.shared + self.track.own

    @cython.cfunc
    def _grow(self) -> cython.void:
        self.track.grow(self.reader.n_slots)
        self.tuner.grow(self.reader.n_slots)
        self._set_task_rates()

    @cython.cfunc
    def _set_rates(self, margin: float) -> cython.void:
        now, rates = self.now, self.rates
        slope = now.weight * rates.loss.slope(now.target, margin)
        self.row_size.update(now.squared_norm)
        self.slope_size.update(slope * slope)
        row_size = max(self.row_size.mean, 1e-100)
        step_unit = 1.0 / row_size
        if self.labels is None:
            # A loss whose slope has no unit needs a step in the unit of y.
            self.error_size.update(4.0 * (margin - now.target) * (margin - now.target))
            if self.slope_size.mean > 0:
                step_unit *= sqrt(self.error_size.mean / self.slope_size.mean)
        rates.eta = self.lr * (step_unit if self.lr_follows_rows else 1.0)
        rates.gamma = self.shared_lr * (step_unit if self.shared_lr_follows_rows else 1.0)
        decay_rows = self.decay_rows
        if self.decay_follows_features:
            decay_rows = max(600.0, decay_rows * self.track.n_slots)
        rates.gamma *= decay_rows / (decay_rows + self.rows)
        # σ of Theorem 1: the size of one coordinate of the gradient.
        sigma = sqrt(self.slope_size.mean * row_size / max(self.track.n_slots - 1, 1))
        rates.lambda_unit = sigma * self.rate

    @cython.cfunc
    def _set_task_rates(self) -> cython.void:
        """Set a₁ and Theorem 1's rate for λ, in the paper's symbols."""
        m: float = len(self.replay)
        if m == 0:
            return
        p: float = self.track.n_slots - 1
        t: float = max(self.n_tasks, 2)
        n: float = self.settings.task_size or (self.rows - self.task_rows) / (t - 1.0)
        self.rate = sqrt((p + log(t)) / n) + sqrt(p / m) + sqrt(p / (n * (t - 1.0)))
        given = self.settings.past_weight
        self.rates.past_share = m / (n + m) if given is None else given

    @cython.cfunc
    def _end_tuning(self) -> cython.void:
        if self.tuner.is_running and self.tuner.rows > 1:
            self.constants = self.last_constants = (self.track.constant, self.track.past_constant)
        self.tuner.is_running = False

    @cython.cfunc
    def _open_task(self, task: Any) -> cython.void:
        self._end_tuning()
        past: PastTask = self.past_tasks.entries.pop(task, None)
        if past is not None:
            self.stored_weights -= past.size
        if self.rows:
            self.boundaries.append(self.rows)
            self._store_task()
        if past is None and task is not None:  # it joins the table only when it ends
            self.past_tasks.warn_of_twin(task)
        self.task = task
        self.task_rows = 0
        self.constants = None if past is None else past.constants
        self.replay = self.buffer.copy()
        self.track.restart(self.track)
        self.track.constant, self.track.past_constant = self.constants or self.last_constants
        if past is not None:
            self.track.resume(past.weights, past.size)
        else:
            self.n_tasks += 1
            if self.replay and self.tuner.window:
                self.track = self.tuner.start(self.track, self.last_constants)
        self._set_task_rates()

    @cython.cfunc
    def _store_task(self) -> cython.void:
        if self.task is None:
            return  # no id can ask for it again
        self.stored_weights += self.track.n_slots
        past = PastTask(self.track.own_weights()[:, None], self.constants)
        if dropped := self.past_tasks.put(self.task, past):
            self.stored_weights -= dropped.size
        while self.stored_weights > MAX_STORED_WEIGHTS:
            self.stored_weights -= self.past_tasks.drop_oldest("past tasks fill 256 MB").size

    @cython.cfunc
    def _offer_to_buffer(self) -> cython.void:
        """Algorithm 3: every row so far is equally likely to be in the buffer."""
        if len(self.buffer) < self.buffer_size:
            self.buffer.append(self.now.copy())
        else:
            place = self.random.below(self.rows)
            if place < self.buffer_size:
                self.buffer[place] = self.now.copy()

    def weights(self, task: Any) -> Any:
        """The weights, by slot, that a prediction for `task` uses."""
        if task is None or (task is not SHARED and self._is_current(task)):
            return self.track.own_weights()
        weights = self.track.shared_weights()
        if task in self.past_tasks.entries:
            stored = self.past_tasks.entries[task].get_state()[0]
            weights[: len(stored)] = stored[:, 0]
        return weights

    def terms(self, x: Any) -> list:
        self.reader.read(x)
        self.now.take(self.reader, self.intercept)
        return self.now.terms()

    def get_state(self) -> dict:
        return {
            **Engine.get_state(self),
            "tuner": self.tuner.get_state(self.track),
            "buffer": [example.get_state() for example in self.buffer],
            "replay": [example.get_state() for example in self.replay],
            "random": self.random.state,
            "levels": [level.get_state() for level in self._levels()],
            "detector": self.detector.get_state(),
            "counts": [self.rows, self.n_tasks, self.task_rows],
            "task": self.task,
            "constants": [self.constants, self.last_constants],
            "past_tasks": [[k, past.get_state()] for k, past in self.past_tasks.entries.items()],
            "boundaries": np.array(self.boundaries, np.int64),
        }

    def _levels(self) -> list:
        return [self.row_size, self.slope_size, self.error_size]

    def set_state(self, state: dict) -> None:
        Engine.set_state(self, state)
        n_slots = self.reader.n_slots
        self.buffer = [load_example(example, n_slots) for example in state["buffer"]]
        self.replay = [load_example(example, n_slots) for example in state["replay"]]
        self.track = self.tuner.set_state(state["tuner"], n_slots)
        self.random.state = state["random"]
        for level, saved in zip(self._levels(), state["levels"], strict=True):
            level.set_state(saved)
        self.detector.set_state(state["detector"])
        counts = [check_count("a count of rows", count, 0, 2**62) for count in state["counts"]]
        self.rows, self.n_tasks, self.task_rows = counts
        self.task = state["task"]
        self.constants, self.last_constants = state["constants"]
        for task, (weights, constants) in state["past_tasks"]:
            self.stored_weights += check_count("a task's size", len(weights), 1, n_slots)
            self.past_tasks.entries[task] = PastTask(weights, constants)
        self.boundaries.extend(state["boundaries"].tolist())
        self._set_task_rates()
