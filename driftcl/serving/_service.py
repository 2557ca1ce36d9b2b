"""A model with its join and its scorecard: predict a row, or learn its label. It does no I/O."""

from __future__ import annotations

import datetime
from typing import Any

import orjson
from orjson import OPT_APPEND_NEWLINE, OPT_NON_STR_KEYS, dumps
from river import base

from driftcl.core._checks import LARGEST, as_target
from driftcl.serving._join import Join
from driftcl.serving._scorecard import Scorecard
from driftcl.state.schema import serving as schema

OUTPUT_KEYS = ("row", "prediction", "probabilities", "lower", "upper")
_DEFAULT = object()  # the default label, whose type is not known until the input's format is


class Service:
    """Serves an adaptive or boosted model. It is the `RowHandler` of its own join.

    `answer` is the line of JSON for the latest row, or None. If `has_default_label`, the caller
    sets `default_label` before the first row.
    """

    def __init__(
        self,
        model: Any,
        *,
        id_name: str | None,
        interval: float | None,
        max_waiting: int,
        has_default_label: bool,
        measures_delay: bool,
    ) -> None:
        self.model = model
        self.answer: bytes | None = None
        self.default_label: Any = None
        self.scorecard = Scorecard(lambda: model.rows_learnt)
        default = _DEFAULT if has_default_label else None
        self.join = Join(self, max_waiting, default, model.current_delay)
        self._id_key = "id" if id_name in OUTPUT_KEYS else id_name
        self._interval, self._measures_delay = interval, measures_delay
        self._classifies = isinstance(model, base.Classifier)
        self._class_indices = self._index_classes() if self._classifies else {}
        self._number = 0
        self._row_id: Any = None

    def serve(self, number: int, row_id: Any, x: dict[Any, Any], y: Any, task: Any) -> str:
        """Pass the line of this number to the join, and return its status."""
        self.answer, self._number, self._row_id = None, number, row_id
        if task is not None:
            task = self._known_task(task)
        if self._classifies and y is not None:
            dumps(y)  # a label that cannot be written would spoil every later answer
        return self.join.process(row_id, x, y, task)

    def predict(self, x: dict[Any, Any], task: Any) -> tuple[float, ...]:
        answer: dict[str, Any] = {"row": self._number}
        if self._id_key is not None:
            row_id = self._row_id
            is_long = type(row_id) is int and row_id.bit_length() > 63
            answer[self._id_key] = orjson.Fragment(str(row_id)) if is_long else row_id
        if self._classifies:
            probabilities = self.model.predict_proba_one(x, task)
            likeliest = max(probabilities, key=probabilities.get) if probabilities else None
            answer["prediction"], answer["probabilities"] = likeliest, probabilities
            self.answer = dumps(answer, str, OPT_APPEND_NEWLINE | OPT_NON_STR_KEYS)
            return tuple(probabilities.values())
        answer["prediction"] = prediction = self.model.predict_one(x, task)
        forecast: tuple[float, ...] = (prediction, self.scorecard.last_label(task))
        if self._interval is not None:
            interval = self.model.predict_interval_one(x, self._interval, task)
            answer["lower"], answer["upper"] = interval.lower, interval.upper
            forecast += (interval.lower, interval.upper)
        self.answer = dumps(answer, None, OPT_APPEND_NEWLINE)
        return forecast

    def learn(self, x: dict[Any, Any], y: Any, task: Any, forecast: tuple[float, ...]) -> None:
        if y is _DEFAULT:
            y = self.default_label
        if task is not None:
            task = self._known_task(task)
        if not self._classifies:
            self.model.learn_one(x, y, 1.0, task)
            is_plain = type(y) is float and -LARGEST < y < LARGEST
            self.scorecard.add_regression(y if is_plain else as_target(y), task, forecast)
            return
        if type(y) is not list and y not in self._class_indices:
            for spelling in _other_spellings(y):
                y = spelling if spelling in self._class_indices else y
        self.model.learn_one(x, y, 1.0, task)
        if y not in self._class_indices:
            self._class_indices = self._index_classes()
        self.scorecard.add_class(self._class_indices[y], forecast)

    def set_delay(self, rows: int) -> None:
        if self._measures_delay:
            self.model.delay = rows

    def _index_classes(self) -> dict[Any, int]:
        return {label: i for i, label in enumerate(self.model.classes)}

    def _known_task(self, task: Any) -> Any:
        """History in CSV has the task "7", where live JSON has 7."""
        if type(task) is list or self.model.has_task(task):
            return task
        return next(filter(self.model.has_task, _other_spellings(task)), task)

    def state(self) -> dict[str, Any]:
        """What is saved beside the model."""
        return schema.dump((schema.JOIN, self.join), (schema.SCORECARD, self.scorecard))

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a `state`. If it has no join, the model's features show what rows hold."""
        schema.load(schema.SCORECARD, self.scorecard, state)
        if not schema.load(schema.JOIN, self.join, state) and self.model.rows_learnt:
            example: dict[str, Any] = {}
            for name in self.model.feature_names:
                is_time = self.model.feature_type(name) is datetime.datetime
                example[str(name)] = datetime.date.min if is_time else 0.0
            self.join.expect(example)


def _other_spellings(value: Any) -> tuple[Any, ...]:
    """The texts that spell a JSON value in CSV, or the value that a text spells."""
    if type(value) is bool:
        return str(value), str(value).lower(), str(value).upper()
    if type(value) is not str:
        is_whole = type(value) is int or (type(value) is float and value.is_integer())
        return (str(int(value)), f"{int(value)}.0") if is_whole else (str(value),)
    if value.lower() in ("true", "false"):
        return (value.lower() == "true",)
    try:
        number = orjson.loads(value) if value[:1] in "-0123456789" else None
    except orjson.JSONDecodeError:
        return ()
    return (number,) if value in (str(number), f"{number}.0") and number is not None else ()
