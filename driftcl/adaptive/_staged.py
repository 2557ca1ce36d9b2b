"""What any learner on the adaptive engine has, whether or not its answers are linear."""

from __future__ import annotations

import dataclasses
import types
import warnings
from collections.abc import Hashable
from typing import Any, Literal

import numpy as np
from river.conf import Interval

from driftcl.adaptive._effects import Effects, linear_effects
from driftcl.adaptive._engine import AdaptiveEngine
from driftcl.adaptive.alarms._alarm import Alarm
from driftcl.core._batch import Batch
from driftcl.core._checks import as_number, check_count, shown
from driftcl.core._durations import DURATIONS
from driftcl.core._html import html_table
from driftcl.core._labels import Labels
from driftcl.core._learner import Classifier, Learner, Limit, Regressor, Row

HELD_AT_ZERO = "\nNo target has been negative, so the prediction is held at 0"
MAX_TASK_MB = 256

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


def check_chance(name: str, value: Any) -> float:
    chance = as_number(value, name)
    if not 0 < chance < 1:
        advice = f"; for {chance:g}%, use {chance / 100:g}" if 1 < chance < 100 else ""
        raise ValueError(f"{name} must be above 0 and below 1, not {shown(value)}{advice}")
    return chance


def _ends(level: Any) -> tuple[float, float]:
    """The chances that bound a central interval."""
    tail = max((1 - check_chance("level", level)) / 2, 2.0**-53)  # or 1 − tail would round to 1
    return tail, 1 - tail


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

    def has_task(self, task: Hashable) -> bool:
        """Whether this id is in `tasks`, in constant time."""
        return task in self._engine.model.roster.table.entries

    def _task_limits(self) -> list[Limit]:
        roster, beyond = self._engine.model.roster, "the stalest are dropped"
        return [
            Limit("tasks", len(roster.table.entries), self.max_tasks, beyond),
            Limit("MB of tasks", 8 * roster.cells / 2**20, MAX_TASK_MB, beyond),
        ]

    @property
    def rows_learnt(self) -> int:
        """The number of rows learnt so far. Those of weight zero do not count."""
        return int(self._engine.model.timeline.rows)

    @property
    def feature_names(self) -> list[Hashable]:
        """The keys of a row that the model has learnt from. A nested mapping counts as one."""
        with self._lock:
            reader = self._engine.reader
            return list({reader.describe(slot).path[0]: None for slot in range(1, reader.n_slots)})

    def feature_type(self, name: Hashable) -> type | None:
        """`float`, `str` (tags too), `datetime` or `dict` for a known key of a row, else `None`."""
        with self._lock:
            return self._engine.reader.kind_of(name)

    def effects(self) -> Effects:
        """How much each feature matters, and how far it has drifted from the shared answer."""
        with self._lock:
            return linear_effects(self._engine, getattr(self, "classes", []), self._output_factors)

    @property
    def alarms(self) -> list[Alarm]:
        """The latest 100 changes that the model has noticed, oldest first."""
        with self._lock:
            return [self._labelled(alarm) for alarm in self._engine.model.monitor.log.alarms]

    @property
    def drift_detected(self) -> bool:
        """Whether the row learnt last raised an alarm. After a batch, compare `alarms` instead."""
        with self._lock:
            model = self._engine.model
            alarms = model.monitor.log.alarms
            return bool(alarms) and alarms[-1].row == model.timeline.rows

    def _repr_html_(self) -> str:
        with self._lock:
            model, alarms = self._engine.model, self.alarms
            counts = {"Rows learnt": model.timeline.rows, "Features and levels": model.n_slots - 1}
            counts["Tasks"] = len(model.roster.table.entries)
            if self._engine.labels is not None:
                counts["Classes"] = len(self._engine.labels.names)
        rows = [(name, f"{count:,.0f}") for name, count in counts.items()]
        rows += [(name, repr(value)) for name, value in self._get_params().items()]
        return html_table(type(self).__name__, [], rows, notes=map(str, alarms[-5:]))

    def _labelled(self, alarm: Alarm) -> Alarm:
        if alarm.label is None:
            return alarm
        names = self._engine.labels.names
        return dataclasses.replace(alarm, label=names[min(alarm.label, len(names) - 1)])

    def _output_factors(self, label: Any) -> Any:
        """The combination of the engine's outputs that users see."""
        return np.ones(1)


class StagedRegressor(StagedLearner, Regressor):
    def predict_interval_one(self, x: Row, level: float = 0.9, task: Hashable = None) -> Interval:
        """An interval that holds the target with the chance `level`, and misses equally each way.

        For `task=SHARED` it holds that share of all the targets so far, of whichever task.
        """
        return Interval(*self._quantiles_one(x, _ends(level), task))

    def predict_quantile_one(self, x: Row, q: float, task: Hashable = None) -> float:
        """The value that the target stays at or below with the chance `q`."""
        return self._quantiles_one(x, (check_chance("q", q),), task)[0]

    def predict_interval_many(self, X: Any, level: float = 0.9, task: Any = None) -> Any:
        """The columns `lower` and `upper`: a frame for a frame, and an array otherwise."""
        chances, batch = _ends(level), Batch(X)
        return batch.frame_like(self._quantiles_many(batch, chances, task), ["lower", "upper"])

    def predict_quantile_many(self, X: Any, q: float, task: Any = None) -> Any:
        """The quantile of each row: a series for a frame, and an array otherwise."""
        chances, batch = (check_chance("q", q),), Batch(X)
        return batch.series_like(self._quantiles_many(batch, chances, task)[:, 0])

    def _quantiles_one(self, x: Row, chances: tuple[float, ...], task: Hashable) -> list[float]:
        with self._lock:
            return self._engine.quantiles(chances, self._engine.predict, x, task)

    def _quantiles_many(self, batch: Batch, chances: tuple[float, ...], task: Any) -> Any:
        with self._lock:
            found = self._engine.quantiles(chances, self._engine.score_batch, batch, task)
        return np.array(found, dtype=float).reshape(batch.size, len(chances))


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
