"""One model for each key, as a function from (state, rows) to (state, predictions).

It knows no engine. `driftcl.spark` calls it, and so can any other store of keyed state.
"""

from __future__ import annotations

import collections
import contextlib
import copy
import dataclasses
import datetime
import hashlib
import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from river import base
from river.conf import Interval

from driftcl import checkpoint
from driftcl._native.serving import Join
from driftcl.core._checks import as_target, check_count, check_key, check_probability, is_missing
from driftcl.core._learner import Classifier, Learner
from driftcl.core._protocol import last_step, takes_task, transformed
from driftcl.serving._delay import auto_delay
from driftcl.state._codec import Encoder
from driftcl.state.schema import serving as schema

__all__ = ["KeyedLearner", "Prediction"]


class _Pair(NamedTuple):
    value: Any
    status: str


class Prediction(_Pair):
    """The answer for one row. It unpacks as `value, status`.

    Attributes
    ----------
    value
        The prediction, made before the row was learnt. `None` if there is none.
    status
        `"learnt"`, `"late"` (learnt out of order), `"predicted"` (it has no target), or
        `"refused: "` and the reason. With ids, also `"waiting"`, `"joined"`, `"unknown"`,
        `"repeated"` or `"expired"`.
    interval
        A `river.conf.Interval`, if the learner has an `interval` and the row was predicted.
    probabilities
        Each label's probability, if the learner has `probabilities` and the row was predicted.
    """

    interval: Interval | None = None
    probabilities: dict[Any, float] | None = None


@dataclasses.dataclass(frozen=True)
class KeyedLearner:
    """Test-then-train on one key's rows, a batch at a time.

    Each batch is sorted by `order`. Ties are shuffled, by a hash of all but the target. A row that
    comes *late*, with an order below that of a row learnt in an earlier batch, is still predicted
    and learnt, and is marked so. A bad row is marked and skipped.

    Parameters
    ----------
    model
        Each key starts from a copy of it.
    order
        The column to sort by.
    target
        The column to predict.
    features
        The columns to learn from.
    task
        The column of task ids, if there is one.
    allow_pickle
        As for `driftcl.save`.
    id
        The column that joins late labels. A row without a target then waits in the state, and is
        learnt when a later one brings its id and a target. An adaptive or boosted model whose
        `delay` is `"auto"` or 0 is told how late the labels come. Without ids, one with `"auto"`
        is told if rows are sent again with their targets.
    max_waiting
        The most rows that wait, for each key. The oldest expire first.
    default_label
        The label of a row that expires, as for clicks. All rows are then learnt as they expire,
        also those whose label has come.
    interval
        The level of an interval for each prediction, from an adaptive or boosted regressor.
    probabilities
        Whether to give a classifier's probabilities too.

    Examples
    --------
    >>> import driftcl
    >>> from driftcl.keyed import KeyedLearner
    >>> learner = KeyedLearner(driftcl.AdaptiveRegressor(), "t", "y", features=["x"], id="n")
    >>> state, _ = learner.advance(None, [{"t": 1, "n": "a", "x": 0.5}])
    >>> learner.advance(state, [{"t": 2, "n": "a", "y": 3.0}, {"t": 3, "n": "b", "x": 0.5}])[1]
    [Prediction(value=None, status='joined'), Prediction(value=3.0, status='waiting')]
    """

    model: Any
    order: str
    target: str
    features: Sequence[str]
    task: str | None = None
    allow_pickle: bool = False
    id: str | None = None
    max_waiting: int = 10_000
    default_label: Any = None
    interval: float | None = None
    probabilities: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.features, str):
            object.__setattr__(self, "features", (self.features,))
        for role, name in [("target", self.target), ("id", self.id)]:
            if name is not None and name in self.features:
                raise ValueError(f"the {role} {name!r} cannot also be a feature")
        if self.target in (self.order, self.task, self.id):
            raise ValueError(f"the target {self.target!r} cannot also be the order, task or id")
        if self.task is not None and not takes_task(self.model):
            raise ValueError(f"{self.model} takes no task ids, so leave out task={self.task!r}")
        check_count("max_waiting", self.max_waiting)
        classifies = isinstance(last_step(self.model), base.Classifier)
        if self.default_label is not None:
            if self.id is None:
                raise ValueError("default_label is for rows that wait, so it needs id")
            check_key(self.default_label, "default_label")
            if not classifies:
                as_target(self.default_label)
        if self.interval is not None:
            check_probability("interval", self.interval)
            if not _is_own(last_step(self.model), "predict_interval_one"):
                raise ValueError(
                    f"interval needs an adaptive or boosted regressor, not {self.model}"
                )
        if self.probabilities and not classifies:
            raise ValueError(f"probabilities needs a classifier, not {self.model}")
        checkpoint._pack(self.model, None, self.allow_pickle)  # fail now, not on some worker

    def advance(
        self, state: bytes | None, rows: Iterable[Mapping[str, Any]]
    ) -> tuple[bytes, list[Prediction]]:
        """Learn a batch. Return the new state, and the predictions in the rows' own order.

        The state is `None` for a new key, and else a checkpoint that `driftcl.load` can read.
        """
        key, batch = _Key(self, state), list(rows)
        answers = [Prediction(None, f"refused: {self.order!r} is missing")] * len(batch)
        for i in self._sorted(batch):
            answers[i] = key.answer(batch[i])
        return key.state(), answers

    def _sorted(self, batch: list[Mapping[str, Any]]) -> list[int]:
        orders = [_instant(_cell(row, self.order)) for row in batch]
        places = [i for i, order in enumerate(orders) if order is not None]
        with _comparing(self.order):
            places.sort(key=orders.__getitem__)
        ties = (list(tie) for _, tie in itertools.groupby(places, orders.__getitem__))
        return [i for tie in ties for i in (self._shuffled(tie, batch) if tie[1:] else tie)]

    def _shuffled(self, tie: list[int], batch: list[Mapping[str, Any]]) -> list[int]:
        """An order that follows neither the target, nor any one column, nor that of arrival."""
        seen: collections.Counter[str] = collections.Counter()
        ranks = {}
        for i in tie:
            values = repr(sorted(repr(item) for item in batch[i].items() if item[0] != self.target))
            # Equal rows are told apart by their count, or they would come in one run.
            seen[values] += 1
            # A label must follow a row of the same moment.
            is_last = self.id is not None and not is_missing(batch[i].get(self.target))
            ranks[i] = is_last, hashlib.sha256(f"{seen[values]}{values}".encode()).digest()
        return sorted(tie, key=ranks.__getitem__)


class _Key:
    """One key's model while it takes a batch. It is the handler of its own join."""

    def __init__(self, learner: KeyedLearner, state: bytes | None) -> None:
        self._learner = learner
        if state is None:
            self._model, extra = copy.deepcopy(learner.model), None
        else:
            self._model, extra = checkpoint._unpack(
                bytes(state), learner.allow_pickle, "a key's state"
            )
        self._last_step, given = last_step(self._model), last_step(learner.model)
        self._is_auto = self._measures_delay = False
        if _is_own(given, "delay") and _is_own(self._last_step, "delay"):
            is_joined = learner.id is not None and given.delay in (0, "auto")
            if (
                not is_joined and given.delay != "auto"
            ):  # also for keys that began before it was set
                self._last_step.delay = given.delay
            self._is_auto = self._last_step.delay == "auto"
            self._measures_delay = is_joined or self._is_auto
        self.latest_order: Any = None
        schema.load(schema.KEYED, self, saved := schema.current(extra))
        self._join = Join(self, learner.max_waiting, learner.default_label)
        if not learner.features:
            self._join.expect({})
        self._has_join = schema.load(schema.JOIN, self._join, saved)
        self._has_join |= learner.id is not None or self._measures_delay
        self._value: Any = None
        self._details: dict[str, Any] = {}

    def answer(self, row: Mapping[str, Any]) -> Prediction:
        learner, self._value, self._details = self._learner, None, {}
        x = {name: row[name] for name in learner.features if name in row}
        y, task = _cell(row, learner.target), _cell(row, learner.task)
        label = y if isinstance(self._last_step, base.Classifier) else None
        try:
            self._check_saveable(_instant(row[learner.order]), task, label)
            if learner.id is not None:
                status = self._join.process(_cell(row, learner.id), x, y, task)
            elif self._measures_delay:
                status = self._join.process_row(x, y, task)
            else:
                forecast, status = self.predict(x, task), "predicted" if y is None else "learnt"
                if y is not None:
                    self.learn(x, y, task, forecast)
        except (TypeError, ValueError) as error:
            return Prediction(None, f"refused: {error}")
        if status == "learnt" and self._is_late(row[learner.order]):
            status = "late"
        prediction = Prediction(self._value, status)
        vars(prediction).update(self._details)
        return prediction

    def _check_saveable(self, *values: Any) -> None:
        """Refuse one row now, or else the whole batch would be lost with the state."""
        for value in values:
            if value is not None and type(value) not in (str, int, float, datetime.datetime):
                Encoder(self._learner.allow_pickle).encode(value)

    def _is_late(self, order: Any) -> bool:
        """Also notes the order, if it is the latest."""
        latest = self.latest_order
        if isinstance(latest, datetime.datetime) and latest.tzinfo is None:
            # A time that was saved with no zone is local to the rows.
            latest = latest.replace(tzinfo=getattr(order, "tzinfo", None))
        with _comparing(self._learner.order):
            if latest is not None and _instant(order) < _instant(latest):
                return True
        self.latest_order = _instant(order)
        return False

    def predict(self, x: dict[Any, Any], task: Hashable) -> tuple[float, ...]:
        model, keywords = self._model, {} if task is None else {"task": task}
        if isinstance(self._last_step, Classifier) and not self._last_step.n_rows_learnt():
            model.predict_one(x, **keywords)  # to refuse a bad row; a binary model would say False
            return ()
        self._value = model.predict_one(x, **keywords)
        if (level := self._learner.interval) is not None:
            self._details["interval"] = self._last_step.predict_interval_one(
                transformed(model, x), level, task
            )
        if self._learner.probabilities:
            self._details["probabilities"] = model.predict_proba_one(x, **keywords)
        return ()

    def learn(self, x: dict[Any, Any], y: Any, task: Hashable, forecast: tuple[float, ...]) -> None:
        self._model.learn_one(x, y, **({} if task is None else {"task": task}))

    def set_delay(self, rows: int) -> None:
        if self._measures_delay:
            self._last_step.delay = rows

    def state(self) -> bytes:
        extra = schema.dump(schema.KEYED, self)
        if self._has_join:
            extra |= schema.dump(schema.JOIN, self._join)
        with auto_delay(self._last_step) if self._is_auto else contextlib.nullcontext():
            return b"".join(checkpoint._pack(self._model, extra, self._learner.allow_pickle))


def _is_own(model: Any, attribute: str) -> bool:
    """Whether this is one of driftcl's learners, with this attribute."""
    return issubclass(type(model), Learner) and hasattr(model, attribute)


def _cell(row: Mapping[str, Any], name: str | None) -> Any:
    return None if name is None or is_missing(value := row.get(name)) else value


@contextlib.contextmanager
def _comparing(column: str) -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        raise TypeError(f"the values of {column!r} cannot be put in order: {error}") from None


def _instant(order: Any) -> Any:
    """Python compares two times of one zone by the clock, which repeats an hour in autumn."""
    if isinstance(order, datetime.timedelta):
        return np.timedelta64(order)  # which a checkpoint can hold
    is_zoned = isinstance(order, datetime.datetime) and order.tzinfo is not None
    return order.astimezone(datetime.UTC) if is_zoned else order
