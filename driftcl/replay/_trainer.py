"""The replay learners' engine: the services that strategies use, and prediction."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from driftcl._native.rows import Workspace
from driftcl.core._arrays import extended, log_softmax, unit
from driftcl.core._notices import Notices
from driftcl.core._tasks import TaskTable
from driftcl.memory._dual import Stores
from driftcl.memory._policy import Item, grouped
from driftcl.replay._buffered import BufferedEngine
from driftcl.replay._criteria import cross_entropy, of_margin, weighted
from driftcl.replay._networks import LARGEST_INPUT, Layers, Pass, StepSize

# Turns cosines with the class means into probabilities. It does not affect which is likeliest.
MEANS_TEMPERATURE = 0.05
INFERENCE_BATCH = 256


class Trainer(BufferedEngine):
    """`parts` has the network, strategy, retrieval and memory, with defaults filled in.

    `loss` is a loss on one output, or None for cross-entropy over all classes.
    """

    def __init__(self, settings: Any, parts: Any, loss: Any, labels: Any) -> None:
        notices = Notices()
        self.network: Layers = parts.network._build()
        super().__init__(self.network.reader(settings.max_features, notices), labels)
        self.strategy, self.retrieval = parts.strategy.clone(), parts.retrieval
        stores = Stores(parts.memory, self.strategy.replays)
        self.set_up(stores, settings.batch_size, settings.epochs, settings.seed)
        # Hidden layers would otherwise be spent on fitting the level of y.
        self.starts_at_median = labels is None and parts.network._learns_features
        self.has_one_output = loss is not None
        self.criterion = functools.partial(of_margin, loss) if loss else cross_entropy
        self.step_size = StepSize(
            settings.lr or settings._default_lr, settings.l2, settings.max_step or math.inf
        )
        self.augment = settings.augment
        self.classes_of = TaskTable(settings.max_tasks, notices)
        self.is_last_pass = False
        self._class_means: Any = None  # a cache, which any training empties

    def update(self, workspace: Workspace, target: float, weight: float, task: Any) -> int:
        if task is not None:
            task = self.classes_of.known_id(task)
            classes = self.classes_of.get(task)
            if classes is None and self.rows:  # only an id not seen before ends a task
                self.flush()
                self.strategy.end_task(self)
            classes = classes or set()
            if self.labels is not None:
                classes.add(int(target))
            self.classes_of.put(task, classes)
        if abs(target) > LARGEST_INPUT or weight > LARGEST_INPUT:
            target, weight = np.clip([target, weight], -LARGEST_INPUT, LARGEST_INPUT)
        self.store(self.network.input_of(self.reader, workspace.row), target, weight, task)
        return 0

    def prepare(self, rows: Sequence[Item]) -> None:
        self._class_means = None
        self.strategy.begin(self, rows)
        # A last, extra output stands for all classes not seen yet, as if they had had outputs from
        # the start. A new class starts from it.
        n_outputs = 1 if self.has_one_output else 2 + max(item.y for item in rows)
        is_first = not self.network.n_outputs
        self.network.grow(rows[-1].x, max(n_outputs, self.network.n_outputs), self.random)
        if is_first and self.starts_at_median:
            self.network.biases[-1][:] = np.median(self.targets(rows))

    def train(self, batch: list[Item], is_last_pass: bool) -> None:
        self.is_last_pass = is_last_pass
        self.strategy.train(self, batch)

    def replay(
        self, new: Sequence[Item], size: int | None = None, among: Sequence[Item] | None = None
    ) -> list[Item]:
        """Stored rows to learn beside `new`: by default as many, from the long-term store."""
        stored = self.stores.long if among is None else among
        return self.retrieval._draw(self, stored, new, size or len(new)) if stored else []

    def inputs(self, items: Sequence[Item]) -> Any:
        return self.network.batch([item.x for item in items])

    def augmented(self, items: Sequence[Item]) -> Any:
        inputs = self.inputs(items)
        return inputs if self.augment is None else self.augment(inputs, self.random)

    def targets(self, items: Sequence[Item]) -> Any:
        return np.array([item.y for item in items])

    def shares(self, items: Sequence[Item]) -> Any:
        """Each row's part in a weighted mean loss."""
        return np.array([item.weight / len(items) for item in items])

    def forward(self, items: Sequence[Item]) -> Pass:
        """A training pass over these rows, augmented."""
        return self.network.forward(self.augmented(items), self.random)

    def loss(self, outputs: Any, items: Sequence[Item]) -> tuple[float, Any]:
        """The rows' mean supervised loss, and its gradient with respect to `outputs`."""
        return weighted(*self.criterion(outputs, self.targets(items)), self.shares(items))

    def size_for(self, loss: float) -> StepSize:
        # A squared error is least where its first-order fall would be twice its value.
        if self.labels is None:
            return dataclasses.replace(self.step_size, max_decrease=2 * loss)
        return self.step_size

    def descend(self, done: Pass, loss: float, d_outputs: Any, d_features: Any = 0.0) -> None:
        """Take one step, given the loss's gradient with respect to the pass's results."""
        self.network.descend(done, d_outputs, d_features, self.size_for(loss))

    def after_trial_step(self, items: Sequence[Item]) -> Layers:
        """A copy of the network that has taken a step on these rows alone."""
        trial = self.network.copy()
        done = trial.forward(self.inputs(items))
        loss, d_outputs = self.loss(done.outputs, items)
        trial.descend(done, d_outputs, 0.0, self.size_for(loss))
        return trial

    def loss_gradient(self, items: Sequence[Item]) -> list[Any]:
        done = self.network.forward(self.inputs(items))
        return self.network.gradient(done, self.loss(done.outputs, items)[1])

    def features(self, items: Sequence[Item]) -> Any:
        parts = (items[i : i + INFERENCE_BATCH] for i in range(0, len(items), INFERENCE_BATCH))
        return np.concatenate([self.network.infer(self.inputs(part)).features for part in parts])

    def score(self, workspace: Workspace, task: Any) -> int:
        done = None
        if self.network.n_outputs:
            x = self.network.input_of(self.reader, workspace.row)
            done = self.network.infer(self.network.batch([x]))
        if self.labels is None:
            workspace.scores.array[0] = 0.0 if done is None else done.outputs[0, 0]
        elif n_classes := len(self.labels.names):
            scores = np.zeros(n_classes) if done is None else self._class_scores(done, n_classes)
            if classes := self.classes_of.get(task):
                allowed = np.isin(np.arange(n_classes), list(classes))
                scores = np.where(allowed, np.maximum(scores, -1e300), -np.inf)
            workspace.scores.array[:n_classes, 0] = np.exp(log_softmax(scores))
        return 0

    def _class_scores(self, done: Pass, n_classes: int) -> Any:
        if self.has_one_output:
            return np.array([0.0, done.outputs[0, 0]])[:n_classes]
        if not self.strategy.uses_class_means:
            return extended(done.outputs[0], n_classes)
        # A short-term store that holds a task takes rows from the long-term store as it grows.
        if self._class_means is None or self._class_means[0] != len(self.stores.long):
            classes = grouped(self.stores.long)
            means = unit([unit(self.features(rows)).mean(axis=0) for rows in classes.values()])
            self._class_means = (len(self.stores.long), list(classes), means)
        _, labels, means = self._class_means
        scores = np.full(n_classes, -np.inf)
        scores[labels] = means @ unit(done.features[0]) / MEANS_TEMPERATURE
        return scores
