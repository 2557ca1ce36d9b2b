"""Replay for any River model or pipeline."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from river import base, linear_model, preprocessing

from driftcl._native.rows import Workspace
from driftcl.core._batch import as_list
from driftcl.core._checks import check_count, check_seed, shown
from driftcl.core._labels import BinaryLabels, Labels
from driftcl.core._learner import Classifier, Regressor
from driftcl.core._notices import Notices
from driftcl.core._protocol import flush, takes, takes_task
from driftcl.memory._dual import DualMemory, Stores
from driftcl.memory._policy import Item, sample
from driftcl.replay._buffered import BufferedEngine, BufferedLearner
from driftcl.replay._objects import CopyingReader
from driftcl.state.schema.replay import REHEARSAL

MAX_CHECKED_FEATURES = 2**16
MAX_CLASSES = 10_000


class RehearsalEngine(BufferedEngine):
    reader: CopyingReader

    def __init__(self, model: Any, n_replays: int, labels: Any) -> None:
        super().__init__(CopyingReader(MAX_CHECKED_FEATURES, Notices()), labels)
        self.model, self.n_replays = model, n_replays
        self.takes_task, self.takes_weight = takes_task(model), takes(model, "w")
        self.is_binary = isinstance(labels, BinaryLabels)

    def _check_weights(self, weights: Any) -> None:
        if not self.takes_weight and any(w not in (0, 1) for w in weights):
            raise ValueError(f"{self.model} takes no weight w, so it cannot be {shown(weights)}")

    def learn_one(self, x: Any, y: Any, w: Any, task: Any, /) -> None:
        self._check_weights([w])
        super().learn_one(x, y, w, task)

    def learn_many(self, batch: Any, y: Any, w: Any, task: Any, report: Any = None) -> Any:
        each = batch.each_or_one("w", w)
        self._check_weights([w] if each is None else as_list(each))
        return super().learn_many(batch, y, w, task, report)

    def update(self, workspace: Workspace, target: float, weight: float, task: Any) -> int:
        self.store(self.reader.value, target, weight, task)
        return 0

    def train(self, batch: list[Item], is_last_pass: bool) -> None:
        for item in batch + sample(self.stores.long, self.n_replays, self.random):
            keywords = self._task_keyword(item.task) | (
                {"w": item.weight} if self.takes_weight else {}
            )
            y = item.y if self.labels is None else self._inner_labels()[item.y]
            self.model.learn_one(copy.copy(item.x), y, **keywords)

    def _task_keyword(self, task: Any) -> dict[str, Any]:
        return {"task": task} if self.takes_task else {}

    def _inner_labels(self) -> list[Any]:
        """River's binary models understand only False and True."""
        return [False, True][: len(self.labels.names)] if self.is_binary else self.labels.names

    def score(self, workspace: Workspace, task: Any) -> int:
        x, keywords = self.reader.value, self._task_keyword(task)
        if self.labels is None:
            workspace.scores.array[0] = self.model.predict_one(x, **keywords) or 0.0
        elif labels := self._inner_labels():
            try:
                answer = self.model.predict_proba_one(x, **keywords)
            except NotImplementedError:
                answer = {self.model.predict_one(x, **keywords): 1.0}
            probabilities = np.array([answer.get(label, 0.0) for label in labels])
            probabilities = probabilities if probabilities.any() else np.ones(len(labels))
            workspace.scores.array[: len(labels), 0] = probabilities / probabilities.sum()
        return 0


class RehearsalLearner(BufferedLearner):
    _schema = REHEARSAL
    _wraps: type

    def __init__(
        self,
        model: Any,
        memory: DualMemory | None = None,
        *,
        n_replays: int = 1,
        epochs: int = 1,
        seed: int | None = 0,
    ) -> None:
        if not isinstance(model, self._wraps):
            raise TypeError(f"model must be a River {self._wraps.__name__}, not {shown(model)}")
        if not isinstance(memory, DualMemory | None):
            raise TypeError(f"memory must be a memory.DualMemory, not {shown(memory)}")
        self.memory = memory
        self.n_replays = check_count("n_replays", n_replays)
        self.epochs = epochs
        self.seed = seed
        check_seed(seed)
        stores, labels = Stores(memory or DualMemory(501, 1)), self._labels_for(model)
        if stores.policy._needs_network:
            raise ValueError(f"the policy {stores.policy} needs a network: use a ReplayClassifier")
        if stores.policy._needs_classes and labels is None:
            raise ValueError(f"the policy {stores.policy} needs classes, and a regressor has none")
        if not stores.long_capacity:
            raise ValueError("there is nothing to replay when short_term takes the whole budget")
        engine = RehearsalEngine(model, n_replays, labels)
        engine.set_up(stores, 1, epochs, seed)
        self._start(engine)

    def _labels_for(self, model: Any) -> Labels | None:
        return None

    @property
    def model(self) -> Any:
        """The wrapped model, as trained so far."""
        return self._engine.model

    def flush(self) -> None:
        """Train on a part-filled short-term store now, and flush the wrapped model too."""
        with self._lock:
            super().flush()
            flush(self.model)

    def _snapshot(self) -> dict[str, Any]:
        snapshot = super()._snapshot()
        snapshot["params"]["model"] = snapshot["state"]["model"]  # the copy, not the live model
        return snapshot


class RehearsalRegressor(RehearsalLearner, Regressor):
    """Follow each new row with stored ones, for any River regressor or pipeline.

    Rows are kept raw, so a replayed row passes through today's scaler. Their values may be
    numbers, strings or dates, and missing ones are left out. Task ids and weights are passed on
    if the model takes them. If the model itself raises an error, the short-term rows are dropped.

    Parameters
    ----------
    model
        The model to train, in place.
    memory
        A `memory.DualMemory`. By default each row is learnt at once, and 500 are kept.
    n_replays
        The stored rows that follow each new one.
    epochs
        The passes over the short-term store.
    seed
        Seeds the memory and the replay.

    Examples
    --------
    >>> from river import linear_model
    >>> from driftcl import replay
    >>> model = replay.RehearsalRegressor(linear_model.LinearRegression())
    >>> for name, y in [("a", 5.0), ("b", -5.0)]:
    ...     for _ in range(1000):
    ...         model.learn_one({name: 1.0}, y)
    >>> round(model.predict_one({"a": 1.0}))
    5

    References
    ----------
    Chaudhry et al. (2019), On Tiny Episodic Memories in Continual Learning.
    """

    _wraps = base.Regressor

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"model": preprocessing.StandardScaler() | linear_model.LinearRegression()}


class RehearsalClassifier(RehearsalLearner, Classifier):
    """The classification form of `RehearsalRegressor`, with the same parameters.

    A binary model is shown `False` and `True`, whatever the two labels are.

    Examples
    --------
    >>> from river import linear_model
    >>> from driftcl import replay
    >>> model = replay.RehearsalClassifier(linear_model.LogisticRegression())
    >>> for x, label in [(-1.0, "no"), (1.0, "yes")]:
    ...     for _ in range(300):
    ...         model.learn_one({"x": x}, label)
    >>> model.predict_one({"x": -1.0})
    'no'

    References
    ----------
    See `RehearsalRegressor`.
    """

    _wraps = base.Classifier

    def _labels_for(self, model: Any) -> Labels | None:
        return Labels(MAX_CLASSES) if model._multiclass else BinaryLabels()

    @property
    def _multiclass(self) -> bool:
        return bool(self.model._multiclass)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"model": preprocessing.StandardScaler() | linear_model.LogisticRegression()}
