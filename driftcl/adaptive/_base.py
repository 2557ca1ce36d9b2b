"""What the adaptive and the boosted learners have in common."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from driftcl._native.models import MAX_HISTORY_CELLS, MAX_TASK_CELLS, ModelEngine
from driftcl._native.rows import RawReader
from driftcl.adaptive._effects import Effects, linear_effects
from driftcl.adaptive._params import ModelParams
from driftcl.core._batch import Batch
from driftcl.core._checks import check_count, check_probability, shown
from driftcl.core._durations import DURATIONS
from driftcl.core._html import html_table
from driftcl.core._labels import Labels, OrderedLabels
from driftcl.core._learner import Classifier, Learner, Limit, Regressor, Row
from driftcl.core._notices import Notices, warn
from driftcl.core._tasks import check_task
from driftcl.inputs._features import FeatureKind, describe, in_use
from driftcl.inputs._roles import ColumnRoles, check_column, check_columns, check_monotone
from driftcl.monitor import Alarm
from driftcl.state.schema.model import MODEL

if TYPE_CHECKING:
    from river.conf import Interval

HELD_AT_ZERO = "\nNo target has been negative, so the prediction is held at 0"

MIN_SORTED_ROWS = 100

Delay = int | Literal["auto"]
Names = Sequence[Hashable]


class Columns(NamedTuple):
    """The arguments that name keys of a row."""

    time: Hashable
    task: Hashable
    offset: Hashable
    categorical: Names
    text: Names


def _plain(names: Any) -> Any:
    """As it was given, if that can be saved."""
    return names if type(names) in (tuple, list, str, int) else check_columns("it", names)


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


def _is_sorted(targets: Any) -> bool:
    """Whether many targets only rise, or only fall."""
    steps = np.diff(targets)
    rises, falls = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    return len(steps) >= MIN_SORTED_ROWS and not (rises and falls) and rises + falls > 1


def _ends(level: Any) -> tuple[float, float]:
    """The probabilities that bound a central interval."""
    tail = max((1 - check_probability("level", level)) / 2, 2.0**-53)  # or 1 − tail would be 1
    return tail, 1 - tail


class ModelLearner(Learner):
    _schema = MODEL
    _family = "model"
    _beyond_max_features = "the rarest make room"
    _engine: ModelEngine

    def _set_up(
        self,
        max_classes: int | None,
        delay: Delay,
        columns: Columns,
        max_features: int,
        max_tasks: int,
        max_dense: int,
        max_concepts: int,
        trees: Any = None,
        monotone: Any = None,
    ) -> None:
        self.max_features = check_count("max_features", max_features)
        self.max_tasks = check_count("max_tasks", max_tasks)
        self.max_dense = check_count("max_dense", max_dense, 0, 4096)
        self.max_concepts = check_count("max_concepts", max_concepts, 1, 256)
        self.time_column, self.task_column, self.offset_column = columns[:3]
        self.categorical, self.text = map(_plain, columns[3:])
        signs = check_monotone(monotone)
        roles = ColumnRoles(*columns[1:], signs, max_classes is not None)
        if roles.role_of(check_column("time_column", columns.time)) not in (None, "monotone"):
            raise ValueError(f"the time_column {shown(columns.time)} can have no other role")
        labels = None if max_classes is None else Labels(max_classes)
        if labels and (signs or columns.offset is not None):
            labels = OrderedLabels()
        limits = self.max_tasks, self.max_dense, self.max_concepts
        params = ModelParams(*limits, trees, columns.time, columns.offset, signs)
        self._start(ModelEngine(RawReader(self.max_features, Notices()), labels, params))
        self._engine.roles, self.delay = roles or None, delay

    def _split(self, x: Row, task: Hashable) -> tuple[Row, Hashable]:
        """A row as the engine's `inspect` takes it, and its task."""
        x, task = self._engine.roles.read(x, task) if self._engine.roles else (x, task)
        check_task(task, learning=False)
        return x, task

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
        """The delay that the model works with, in rows: as set, or as measured for `"auto"`.

        Until it is known, this is the delay that the model prepares for: a sixteenth of its rows.
        """
        with self._lock:
            return round(self._engine.delay())

    def is_delay_known(self) -> bool:
        """Whether `current_delay` was set or measured, and is not just the lag prepared for."""
        with self._lock:
            return self._engine.knows_delay()

    @property
    def tasks(self) -> list[Hashable]:
        """The task ids that the model remembers, the one learnt last at the end."""
        with self._lock:
            return list(self._engine.linear.tasks.table.entries)

    def has_task(self, task: Hashable) -> bool:
        """Whether this id is in `tasks`, in any spelling. It takes constant time."""
        return self._engine.linear.tasks.table.get(task) is not None

    def _task_limits(self) -> list[Limit]:
        tasks, beyond = self._engine.linear.tasks, "the stalest are dropped"
        histories = (task.history for task in tasks.table.entries.values())
        cells = sum(history.entries.flat.size for history in histories if history is not None)
        return [
            Limit("tasks", len(tasks.table.entries), self.max_tasks, beyond),
            Limit("MB of tasks", 8 * tasks.n_cells / 2**20, 8 * MAX_TASK_CELLS // 2**20, beyond),
            Limit(
                "MB of labels", 8 * cells / 2**20, 8 * MAX_HISTORY_CELLS // 2**20, "old ones merge"
            ),
        ]

    def known_features(self) -> list[Hashable]:
        """The keys of a row that the model has learnt from. A nested mapping counts as one."""
        with self._lock:
            reader = self._engine.reader
            return list({describe(reader, i).path[0]: None for i in in_use(reader)})

    def feature_type(self, name: Hashable) -> type | None:
        """`float`, `str` (tags too), `datetime` or `dict` for a known key of a row, else `None`."""
        with self._lock:
            return self._engine.reader.type_of(name)

    def _check_rows(self, rows: list[Row], targets: list[Any] | None, tasks: list[Any]) -> None:
        """Refuse rows as learning them would, or with no targets as predicting would."""
        if len(rows) == 1:
            self._engine.check_one(rows[0], targets and targets[0], tasks[0])
        else:
            self._engine.check_many(Batch(rows), targets, tasks)

    def _last_alarm_row(self) -> int:
        alarms = self._engine.monitor.log.alarms
        return alarms[-1].row if alarms else 0

    def _read_as_number(self, name: Hashable) -> None:
        """For serving, when a column that began with a word turns out to hold numbers."""
        with self._lock:
            reader = self._engine.reader
            if reader.type_of(name) in (str, None) and reader.n_features <= reader.max_features:
                reader.add(FeatureKind.NUMBER, (name,), None)
                self._engine.resize()

    def effects(self) -> Effects:
        """How much each feature matters, and how far it has drifted from the shared answer."""
        with self._lock:
            classes = [] if self._engine.labels is None else self._engine.labels.names
            return linear_effects(self._engine, classes, self._output_factors)

    @property
    def alarms(self) -> list[Alarm]:
        """The latest 100 changes that the model has noticed, oldest first."""
        with self._lock:
            return [self._labelled(alarm) for alarm in self._engine.monitor.log.alarms]

    @property
    def drift_detected(self) -> bool:
        """Whether the row learnt last raised an alarm. After a batch, compare `alarms` instead."""
        with self._lock:
            alarms = self._engine.monitor.log.alarms
            return bool(alarms) and alarms[-1].row == self._engine.rows

    def _repr_html_(self) -> str:
        with self._lock:
            engine, alarms = self._engine, self.alarms
            counts = {
                "Rows learnt": engine.rows,
                "Features and levels": engine.reader.n_used(),
            }
            counts["Tasks"] = len(engine.linear.tasks.table.entries)
            if engine.labels is not None:
                counts["Classes"] = len(engine.labels.names)
        rows = [(name, f"{count:,.0f}") for name, count in counts.items()]
        rows += [(name, repr(value)) for name, value in self._get_params().items()]
        return html_table(type(self).__name__, [], rows, notes=map(str, alarms[-5:]))

    def _labelled(self, alarm: Alarm) -> Alarm:
        if alarm.label is None:
            return alarm
        names = self._engine.labels.names
        return dataclasses.replace(alarm, label=names[min(alarm.label, len(names) - 1)])

    def _output_factors(self, label: Any) -> Any:
        """The combination of the model's outputs that users see."""
        return np.ones(1)


class ModelRegressor(ModelLearner, Regressor):
    def _learn_batch(self, batch: Batch, y: Any, w: Any, task: Any, report: Any) -> None:
        targets = super()._learn_batch(batch, y, w, task, report)
        if self._engine.times.name is None and _is_sorted(targets):
            warn(
                "sorted",
                "the rows are sorted by their target, which looks like drift, so the answer for "
                "the present will lie near the last one",
                "shuffle them, or predict with task=driftcl.SHARED. If they are a series in order "
                "of time, name a time_column",
            )

    def predict_interval_one(self, x: Row, level: float = 0.9, task: Hashable = None) -> Interval:
        """An interval that holds the target with the chance `level`, and misses equally each way.

        For `task=SHARED` it holds that share of all the targets so far, of whichever task.
        """
        import river.conf  # it imports much of SciPy

        return river.conf.Interval(*self._engine.quantiles(x, task, _ends(level), False))

    def predict_quantile_one(self, x: Row, q: float, task: Hashable = None) -> float:
        """The value that the target stays at or below with the chance `q`."""
        return self._engine.quantiles(x, task, (check_probability("q", q),), False)[0]

    def predict_interval_many(self, X: Any, level: float = 0.9, task: Any = None) -> Any:
        """The columns `lower` and `upper`: a frame for a frame, and an array otherwise."""
        ends, batch = _ends(level), Batch(X)
        return batch.frame_like(self._engine.quantiles(batch, task, ends, True), ["lower", "upper"])

    def predict_quantile_many(self, X: Any, q: float, task: Any = None) -> Any:
        """The quantile of each row: a series for a frame, and an array otherwise."""
        probabilities, batch = (check_probability("q", q),), Batch(X)
        return batch.series_like(self._engine.quantiles(batch, task, probabilities, True)[:, 0])


class ModelClassifier(ModelLearner, Classifier):
    @property
    def _multiclass(self) -> bool:
        return not isinstance(self._engine.labels, OrderedLabels)

    def _learn_batch(self, batch: Batch, y: Any, w: Any, task: Any, report: Any) -> None:
        was_new = not self.classes
        super()._learn_batch(batch, y, w, task, report)
        if was_new and task is None and self._engine.linear.least_squares.replay.is_sorted():
            warn(
                "sorted",
                "the rows are sorted by class, which looks like drift, so the answer for the "
                "present will favour the last class",
                "shuffle them, or predict with task=driftcl.SHARED",
            )

    def _output_factors(self, label: Any) -> Any:
        names, label = self._engine.labels.names, self._engine.labels.spellings.find(label)
        if label is None and len(names) > 2:
            raise ValueError(f"name a class with label=: one of {shown(self.classes)}")
        if label is None:
            label = self._second_class()
        elif label not in names:
            raise KeyError(f"the label {shown(label)} has not been learnt")
        # The scores sum to zero, and class 0 has no output of its own.
        scores = np.eye(max(len(names), 2))[:, 1:]
        scores[0] = -1.0
        return scores[names.index(label) if names else 0] * (2.0 if len(names) <= 2 else 1.0)

    def _second_class(self) -> Any:
        """Of two, the one whose log-odds are shown."""
        return self.classes[-1] if self.classes else None
