"""The model as `driftcl run` serves it: it answers in JSON, and its answers are scored."""

from __future__ import annotations

from typing import Any

import cython
import orjson

from driftcl.core._checks import as_target

DEFAULT = object()  # the default label, whose type is not known until the input's format is
OUTPUT_KEYS = ("row", "prediction", "probabilities", "lower", "upper")
STYLE = cython.declare(object, orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS)
dumps = cython.declare(object, orjson.dumps)


@cython.final
@cython.cclass
class Forecaster:
    """The pupil of a `Join`. `answer` is the line of output for the latest row, or None."""

    answer = cython.declare(object, visibility="readonly")
    default_label = cython.declare(object, visibility="public")
    _model: Any
    _engine: Any
    _labels: Any
    _scorecard: Any
    _level: Any
    _id_key: Any
    _measures_delay: cython.bint
    _number: Any
    _row_id: Any

    def __init__(
        self, model: Any, scorecard: Any, level: Any, id_name: Any, measures_delay: bool
    ) -> None:
        self._model, self._engine, self._labels = model, model._engine, model._engine.labels
        self._scorecard, self._level, self._measures_delay = scorecard, level, measures_delay
        self._id_key = "id" if id_name in OUTPUT_KEYS else id_name
        self.answer = self.default_label = self._number = self._row_id = None

    def serve(self, join: Any, number: Any, row_id: Any, row: tuple) -> str:
        """Pass a line to the join, and return what became of it."""
        self.answer, self._number, self._row_id = None, number, row_id
        x, y, task = row
        if task is not None:
            task = self._as_known(task)
        if self._labels is not None and y is not None and type(y) is not bool:
            dumps(y)  # a label that cannot be written would spoil every later answer
        return join.take(row_id, x, y, task)

    @cython.cfunc
    def _as_known(self, task: Any) -> Any:
        """History in CSV has the task "7", where live JSON has 7."""
        tasks = self._engine.model.roster.table.entries
        if type(task) is list or task in tasks:
            return task
        for twin in _twins(task):
            if twin in tasks:
                return twin
        return task

    def predict(self, x: dict, task: Any) -> tuple:
        answer = {"row": self._number}
        if self._id_key is not None:
            row_id = self._row_id
            is_long = type(row_id) is int and row_id.bit_length() > 63
            answer[self._id_key] = orjson.Fragment(str(row_id)) if is_long else row_id
        if self._labels is not None:
            chances: dict = self._engine.probabilities(x, task)
            answer["prediction"], answer["probabilities"] = _likeliest(chances), chances
            self.answer = dumps(answer, str, STYLE)
            return tuple(chances.values())
        answer["prediction"] = prediction = self._engine.predict(x, task)
        forecast: tuple = (prediction, self._scorecard.last_label(task))
        if self._level is not None:
            interval = self._model.predict_interval_one(x, self._level, task)
            answer["lower"], answer["upper"] = interval.lower, interval.upper
            forecast += (interval.lower, interval.upper)
        self.answer = dumps(answer, None, orjson.OPT_APPEND_NEWLINE)
        return forecast

    def learn(self, x: dict, y: Any, task: Any, forecast: tuple) -> None:
        y = self.default_label if y is DEFAULT else y
        if task is not None:
            task = self._as_known(task)
        if self._labels is None:
            self._engine.learn(x, y, 1.0, task)
            is_plain = type(y) is float and abs(cython.cast(cython.double, y)) < 1e50
            self._scorecard.add_quantity(y if is_plain else as_target(y), task, forecast)
            return
        index = self._labels.index
        if type(y) is not list and y not in index:
            for twin in _twins(y):
                y = twin if twin in index else y
        self._engine.learn(x, y, 1.0, task)
        self._scorecard.add_class(index[y], forecast)

    def hear_delay(self, rows: Any) -> None:
        if self._measures_delay:
            self._model.delay = rows


@cython.cfunc
def _likeliest(chances: dict) -> Any:
    best, most = None, -1.0
    for label, chance in chances.items():
        if chance > most:
            best, most = label, chance
    return best


@cython.cfunc
def _twins(value: Any) -> tuple:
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
