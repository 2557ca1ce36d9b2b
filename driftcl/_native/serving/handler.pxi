cimport cython
from libc.math cimport fabs

from orjson import OPT_APPEND_NEWLINE, OPT_NON_STR_KEYS, Fragment, dumps

from driftcl.core._checks import LARGEST, as_target
from driftcl.core._identity import Spellings

cdef tuple OUTPUT_KEYS = ("row", "prediction", "probabilities", "lower", "upper")
cdef object CLASSIFIER_OPTIONS = OPT_APPEND_NEWLINE | OPT_NON_STR_KEYS
cdef double LARGEST_TARGET = LARGEST


@cython.final
cdef class ModelHandler:
    """The handler of a join, for an adaptive or boosted model.

    `answer` is the line of JSON for the latest row, or None. If it `is_muted`, it learns nothing.
    """

    cdef readonly bytes answer
    cdef public bint is_muted
    cdef Py_ssize_t _n_waiting
    cdef Scorecard _scorecard
    cdef object _model, _predict, _learn, _id_key, _interval, _spellings
    cdef object _number, _row_id  # of the line in hand
    cdef bint _classifies, _measures_delay
    cdef dict _class_indices

    def __init__(self, model, Scorecard scorecard not None, id_name, interval, measures_delay):
        self._model, self._learn = model, model.learn_one
        self._classifies = hasattr(model, "predict_proba_one")
        self._predict = model.predict_proba_one if self._classifies else model.predict_one
        if self._classifies:
            self._index_classes()
        self._id_key = "id" if id_name in OUTPUT_KEYS else id_name
        self._scorecard, self._interval, self._measures_delay = scorecard, interval, measures_delay

    cpdef str serve(self, Join join, number, row_id, dict x, y, task):
        """Pass the line of this number to the join, and return its status."""
        self.answer, self._number, self._row_id = None, number, row_id
        self._n_waiting = len(join.waiting.rows)
        self.check_label(y)
        return join.process(row_id, x, y, task)

    cpdef check_label(self, y):
        if self._classifies and y is not None and type(y) is not bool:
            dumps(y)  # a label that cannot be written would spoil every later answer

    def answer_only(self, number, row_id, dict x, task):
        """Predict a row that will not wait for a label."""
        self._number, self._row_id = number, row_id
        self.predict(x, task)
        return self.answer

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
            forecast = tuple([probabilities[label] for label in self._class_indices])
            # The rows that wait may all be of a class whose labels take longer.
            if len(forecast) == 1 and self._n_waiting > self._model.n_rows_learnt():
                probabilities = {}
            answer["prediction"], answer["probabilities"] = _likeliest(probabilities), probabilities
            self.answer = dumps(answer, str, CLASSIFIER_OPTIONS)
            return forecast
        answer["prediction"] = prediction = self._predict(x, task)
        forecast = (prediction, self._scorecard.last_label(task))
        if self._interval is not None:
            interval = self._model.predict_interval_one(x, self._interval, task)
            answer["lower"], answer["upper"] = interval.lower, interval.upper
            forecast += (interval.lower, interval.upper)
        self.answer = dumps(answer, str, OPT_APPEND_NEWLINE)
        return forecast

    def learn(self, dict x, y, task, tuple forecast):
        if self.is_muted:
            return
        self._learn(x, y, 1.0, task)
        if not self._classifies:
            is_plain = type(y) is float and fabs(y) < LARGEST_TARGET
            self._scorecard.add_regression(y if is_plain else as_target(y), task, forecast)
            return
        if y not in self._class_indices:
            if list(self._class_indices) != self._model._classes_by_output():
                self._index_classes()
            y = self._spellings.find(y)
        self._scorecard.add_class(self._class_indices[y], forecast)

    def set_delay(self, rows):
        if self._measures_delay:
            self._model.delay = rows

    cdef _index_classes(self):
        self._class_indices = {label: i for i, label in enumerate(self._model._classes_by_output())}
        self._spellings = Spellings(self._class_indices)
        for label in self._class_indices:
            self._spellings.add(label)


cdef _likeliest(dict probabilities):
    cdef double probability, highest = -1.0
    best = None
    for label, probability in probabilities.items():
        if probability > highest:
            best, highest = label, probability
    return best
