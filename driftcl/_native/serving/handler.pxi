cimport cython
from libc.math cimport fabs

from orjson import OPT_APPEND_NEWLINE, OPT_NON_STR_KEYS, Fragment, JSONDecodeError, dumps, loads

from driftcl.core._checks import LARGEST, as_target

cdef tuple OUTPUT_KEYS = ("row", "prediction", "probabilities", "lower", "upper")
cdef object CLASSIFIER_OPTIONS = OPT_APPEND_NEWLINE | OPT_NON_STR_KEYS
cdef double LARGEST_TARGET = LARGEST
DEFAULT_LABEL = object()  # stands for `default_label`, whose type depends on the input's format


@cython.final
cdef class ModelHandler:
    """The handler of a join, for an adaptive or boosted model.

    `answer` is the line of JSON for the latest row, or None.
    """

    cdef readonly bytes answer
    cdef public object default_label
    cdef Scorecard _scorecard
    cdef object _model, _predict, _learn, _has_task, _id_key, _interval
    cdef object _number, _row_id, _task  # of the line in hand
    cdef bint _classifies, _measures_delay
    cdef dict _class_indices

    def __init__(self, model, Scorecard scorecard not None, id_name, interval, measures_delay):
        self._model, self._learn, self._has_task = model, model.learn_one, model.has_task
        self._classifies = hasattr(model, "predict_proba_one")
        self._predict = model.predict_proba_one if self._classifies else model.predict_one
        self._class_indices = self._index_classes() if self._classifies else {}
        self._id_key = "id" if id_name in OUTPUT_KEYS else id_name
        self._scorecard, self._interval, self._measures_delay = scorecard, interval, measures_delay

    cpdef str serve(self, Join join, number, row_id, dict x, y, task):
        """Pass the line of this number to the join, and return its status."""
        self.answer, self._number, self._row_id = None, number, row_id
        if task is not None:
            task = self._known_task(task)
        self._task = task
        if self._classifies and y is not None and type(y) is not bool:
            dumps(y)  # a label that cannot be written would spoil every later answer
        return join.process(row_id, x, y, task)

    def predict(self, dict x, task):
        cdef tuple forecast
        cdef dict probabilities
        answer = {"row": self._number}
        if self._id_key is not None:
            row_id = self._row_id
            is_long = type(row_id) is int and row_id.bit_length() > 63
            answer[self._id_key] = Fragment(str(row_id)) if is_long else row_id
        if self._classifies:
            probabilities = self._predict(x, task)
            answer["prediction"], answer["probabilities"] = _likeliest(probabilities), probabilities
            self.answer = dumps(answer, str, CLASSIFIER_OPTIONS)
            return tuple(probabilities.values())
        answer["prediction"] = prediction = self._predict(x, task)
        forecast = (prediction, self._scorecard.last_label(task))
        if self._interval is not None:
            interval = self._model.predict_interval_one(x, self._interval, task)
            answer["lower"], answer["upper"] = interval.lower, interval.upper
            forecast += (interval.lower, interval.upper)
        self.answer = dumps(answer, None, OPT_APPEND_NEWLINE)
        return forecast

    def learn(self, dict x, y, task, tuple forecast):
        if y is DEFAULT_LABEL:
            y = self.default_label
        if task is not None and task is not self._task:  # a row that has waited
            task = self._known_task(task)
        if not self._classifies:
            self._learn(x, y, 1.0, task)
            is_plain = type(y) is float and fabs(y) < LARGEST_TARGET
            self._scorecard.add_regression(y if is_plain else as_target(y), task, forecast)
            return
        if type(y) is not list and y not in self._class_indices:
            for spelling in _other_spellings(y):
                y = spelling if spelling in self._class_indices else y
        self._learn(x, y, 1.0, task)
        if y not in self._class_indices:
            self._class_indices = self._index_classes()
        self._scorecard.add_class(self._class_indices[y], forecast)

    def set_delay(self, rows):
        if self._measures_delay:
            self._model.delay = rows

    cdef _index_classes(self):
        return {label: i for i, label in enumerate(self._model.classes)}

    cdef _known_task(self, task):
        """History in CSV has the task "7", where live JSON has 7."""
        if type(task) is list or self._has_task(task):
            return task
        return next(filter(self._has_task, _other_spellings(task)), task)


cdef _likeliest(dict probabilities):
    cdef double probability, highest = -1.0
    best = None
    for label, probability in probabilities.items():
        if probability > highest:
            best, highest = label, probability
    return best


cdef tuple _other_spellings(value):
    """The texts that spell a JSON value in CSV, or the value that a text spells."""
    if type(value) is bool:
        return str(value), str(value).lower(), str(value).upper()
    if type(value) is not str:
        is_whole = type(value) is int or (type(value) is float and value.is_integer())
        return (str(int(value)), f"{int(value)}.0") if is_whole else (str(value),)
    if value.lower() in ("true", "false"):
        return (value.lower() == "true",)
    try:
        number = loads(value) if value[:1] in "-0123456789" else None
    except JSONDecodeError:
        return ()
    return (number,) if value in (str(number), f"{number}.0") and number is not None else ()
