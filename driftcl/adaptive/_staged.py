"""What any learner on the adaptive engine has, whether or not its answers are linear."""

from __future__ import annotations

import types
import warnings
from collections.abc import Hashable
from typing import Any, Literal

import numpy as np

from driftcl.adaptive._engine import AdaptiveEngine
from driftcl.core._checks import check_count, shown
from driftcl.core._durations import DURATIONS
from driftcl.core._labels import Labels
from driftcl.core._learner import Classifier, Learner

Delay = int | Literal["auto"]


def check_delay(delay: Any) -> float | str:
    if isinstance(delay, str) and delay == "auto":
        return delay
    is_duration = isinstance(delay, DURATIONS)
    if isinstance(delay, bool) or not isinstance(delay, int | np.integer) or is_duration:
        advice = ""
        if is_duration:
            advice = "; for a time, use 'auto' or the number of rows that come in that time"
        kind = ValueError if isinstance(delay, str) else TypeError
        raise kind(f"delay must be a whole number of rows or 'auto', not {shown(delay)}{advice}")
    return float(check_count("delay", delay, 0, 10**15))


class StagedLearner(Learner):
    def _set_up(self, labels: Labels | None, delay: Delay, **limits: Any) -> None:
        self.max_features = check_count("max_features", limits["max_features"])
        self.max_tasks = check_count("max_tasks", limits["max_tasks"])
        self.max_dense = check_count("max_dense", limits["max_dense"], 0, 4096)
        self.max_concepts = check_count("max_concepts", limits["max_concepts"], 1, 256)
        self._start(self._new_engine(types.SimpleNamespace(**limits), labels))
        self.delay = delay

    def _new_engine(self, limits: Any, labels: Labels | None) -> AdaptiveEngine:
        """`limits` has an attribute for each keyword that `_set_up` was given."""
        return AdaptiveEngine(limits, labels)

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"delay"}

    @property
    def delay(self) -> Delay:
        """The setting. It may be changed at any time, also on a model that has been trained."""
        return "auto" if self._engine.is_auto else int(self._engine.delay())

    @delay.setter
    def delay(self, delay: Delay) -> None:
        with self._lock:
            self._engine.set_delay(check_delay(delay))

    @property
    def current_delay(self) -> int:
        """The delay that the model works with, in rows: as set, or as measured for `"auto"`."""
        with self._lock:
            return round(self._engine.delay())

    @property
    def tasks(self) -> list[Hashable]:
        """The task ids that the model remembers, the one learnt last at the end."""
        with self._lock:
            return list(self._engine.model.roster.table.entries)

    def _output_factors(self, label: Any) -> Any:
        """The combination of the engine's outputs that users see."""
        return np.ones(1)


class StagedClassifier(StagedLearner, Classifier):
    @property
    def _multiclass(self) -> bool:
        return True

    def learn_many(self, X: Any, y: Any, w: Any = 1.0, task: Any = None) -> None:
        """As for any learner. A first batch that is sorted by class gets a warning."""
        with self._lock:
            was_new = not self.classes
            super().learn_many(X, y, w, task)
            is_sorted = was_new and task is None and self._engine.is_sorted()
        if is_sorted:
            warnings.warn(
                "the rows are sorted by class, which looks like drift, so the answer for the "
                "present will favour the last class. Shuffle them, or predict with "
                "task=driftcl.SHARED.",
                UserWarning,
                stacklevel=2,
            )

    def _output_factors(self, label: Any) -> Any:
        index = self._engine.labels.index
        if label is None and len(index) > 2:
            raise ValueError(f"name a class with label=: one of {shown(list(index))}")
        if label is None:
            label = True if True in index else max(index, key=str, default=None)
        elif label not in index:
            raise KeyError(f"the label {shown(label)} has not been learnt")
        # The scores sum to zero, and class 0 has no output of its own.
        scores = np.eye(max(len(index), 2))[:, 1:]
        scores[0] = -1.0
        return scores[index.get(label, 0)] * (2.0 if len(index) <= 2 else 1.0)
