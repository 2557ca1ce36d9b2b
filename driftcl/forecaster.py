"""River's forecasting interface on top of an adaptive or boosted regressor."""

from __future__ import annotations

import datetime
import itertools
import statistics
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Self

import numpy as np
from dateutil.relativedelta import relativedelta
from river import time_series

from driftcl.adaptive._base import ModelRegressor
from driftcl.boosted import BoostedRegressor
from driftcl.core._checks import as_dict, as_number, check_count, is_missing, plain, shown
from driftcl.core._learner import Row

STEP = "_step"  # the time column of a series that has none
RECENT_TIMES = 32
DAY = datetime.timedelta(days=1)


class Forecaster(time_series.base.Forecaster):
    """Forecast one series through River's `learn_one(y, x)` and `forecast(horizon, xs)`.

    A row's time is in the model's `time_column`, or else it is a date in `x`. If the first row has
    no date, the rows are counted, and the seasons are found in the values. A later row
    that lacks its time is taken to come one step after the latest.

    Parameters
    ----------
    model
        The adaptive or boosted regressor to train, by default `BoostedRegressor()`. To count the
        rows, it is replaced by a clone with a `time_column`, so read it back from `model`.

    Examples
    --------
    >>> import driftcl
    >>> forecaster = driftcl.Forecaster()
    >>> for day in range(700):
    ...     forecaster.learn_one(50 if day % 7 in (1, 2) else 20)
    >>> [round(y, -1) for y in forecaster.forecast(4)]
    [20.0, 50.0, 50.0, 20.0]
    """

    def __init__(self, model: ModelRegressor | None = None) -> None:
        if not isinstance(model, ModelRegressor | None):
            raise TypeError(
                "model must be an AdaptiveRegressor or a BoostedRegressor, "
                f"not {type(model).__name__}"
            )
        self.model = BoostedRegressor() if model is None else model
        # The latest values of each column that may be the time.
        self._times: dict[Hashable, list[Any]] = {}

    def learn_one(self, y: float, x: Row | None = None) -> None:
        """Learn the next value. A refused row, as with a missing `y`, changes nothing."""
        model, row = self.model, self._as_row(x)
        if not model.n_rows_learnt() and model.time_column in (None, STEP):
            column = None if any(map(_is_date, row.values())) else STEP
            if column != model.time_column:
                model = model.clone({"time_column": column})
            if column == STEP:
                row[STEP] = 0.0
        self._fill_times([row], model)
        times = {
            name: _as_time(name, row[name])
            for name in _time_columns(row, model)
            if name in self._times or not self._times
        }
        model.learn_one(row, y)
        self.model = model
        for name, time in times.items():
            recent = self._times.setdefault(name, [])
            if time not in recent:
                recent[:] = [*recent[1 - RECENT_TIMES :], time]

    def forecast(self, horizon: int, xs: Iterable[Row | None] | None = None) -> list[float]:
        """The next `horizon` values.

        Parameters
        ----------
        horizon
            The number of steps.
        xs
            One row of features for each step. Without them, the features are missing, and times go
            on at their usual spacing: dates keep to their day of the month, or to their weekdays.
        """
        horizon = check_count("horizon", horizon, 0)
        rows = [self._as_row(x) for x in ([None] * horizon if xs is None else xs)]
        if len(rows) != horizon:
            raise ValueError(f"xs must have a row for each of the {horizon} steps, not {len(rows)}")
        if self.model.n_rows_learnt():
            self._fill_times(rows, self.model)
        return self.model.predict_many(rows).tolist()

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """An untrained forecaster like this one; `include_attributes` keeps the training."""
        clone = super().clone(new_params, include_attributes)
        if include_attributes:  # River's own would copy the times and not what the model has learnt
            clone.model = self.model.clone(clone.model._get_params(), include_attributes=True)
        return clone

    def _as_row(self, x: Row | None) -> dict[Any, Any]:
        """A copy. No row means missing values, where a key that is left out would mean zero."""
        return dict.fromkeys(self.model.known_features()) if x is None else as_dict(x)

    def _fill_times(self, rows: list[dict[Any, Any]], model: ModelRegressor) -> None:
        """Give each row that lacks its time the one after that of the row before."""
        name = max(self._times, key=lambda name: _steps_forward(self._times[name]), default=None)
        if name != STEP and len(self._times.get(name, ())) < 2:
            # After its only row, a model has one answer for any time.
            if model.n_rows_learnt() != 1 and not all(_time_columns(row, model) for row in rows):
                column = model.time_column
                wanted = "a date" if column is None else f"the time column {shown(column)}"
                raise ValueError(f"x must have {wanted}, until two times have shown their spacing")
        elif any(is_missing(plain(row.get(name))) for row in rows):
            times = _in_order(self._times[name])
            time, after = times[-1], _continuation(times)
            for row in rows:
                if is_missing(plain(row.get(name))):
                    row[name] = time = after(time)
                else:
                    time = _as_time(name, row[name])

    def _snapshot(self) -> dict[str, Any]:
        return {"model": self.model, "times": self._times}

    @classmethod
    def _restore(cls, snapshot: dict[str, Any]) -> Forecaster:
        forecaster = cls(snapshot["model"])
        for name, times in snapshot["times"].items():
            if {type(time) for time in times} not in ({float}, {datetime.datetime}):
                raise ValueError(f"expected the times of {shown(name)}, found {shown(times)}")
            forecaster._times[name] = list(times)
        return forecaster


def _is_date(value: Any) -> bool:
    return isinstance(plain(value), datetime.date | np.datetime64) and not is_missing(value)


def _time_columns(row: dict[Any, Any], model: ModelRegressor) -> list[Hashable]:
    """The keys of the row that the model may take its time from."""
    if model.time_column is None:
        return [name for name, value in row.items() if _is_date(value)]
    return [] if is_missing(plain(row.get(model.time_column))) else [model.time_column]


def _as_time(name: Hashable, value: Any) -> datetime.datetime | float:
    if not _is_date(value):
        return as_number(value, f"the time {shown(name)}, unless it is a date,")
    if isinstance(value := plain(value), np.datetime64):
        value = value.astype("datetime64[us]").item()
    is_datetime = isinstance(value, datetime.datetime)
    return datetime.datetime.combine(value, value.timetz() if is_datetime else datetime.time())


def _on_the_clock(time: Any) -> Any:
    """Local time, in which a day has 24 hours, and which compares with any other."""
    return time.replace(tzinfo=None) if isinstance(time, datetime.datetime) else time


def _in_order(recent: list[Any]) -> list[Any]:
    """Sorted, and without a time that was learnt earlier and yet lies far beyond all the others."""
    times = sorted(recent, key=_on_the_clock)
    if len(times) > 3 and times[-1] != recent[-1]:
        first, before, last = map(_on_the_clock, (times[0], times[-2], times[-1]))
        return times[:-1] if last - before > before - first else times
    return times


def _steps_forward(times: list[Any]) -> int:
    return sum(a < b for a, b in itertools.pairwise(map(_on_the_clock, times)))


def _continuation(times: list[Any]) -> Callable[[Any], Any]:
    """A function from a time to the next one, at the usual spacing of these sorted times."""
    gaps = [b - a for a, b in itertools.pairwise(map(_on_the_clock, times))]
    gap: Any = statistics.median_low(gaps or [1.0])
    if isinstance(gap, float):
        return lambda time: time + gap
    if gap < DAY and times[-1].tzinfo:  # hours go on evenly when the clocks change
        return lambda time: (time.astimezone(datetime.UTC) + gap).astimezone(time.tzinfo)
    for day in (31, max(time.day for time in times)) if gap >= 28 * DAY else ():
        if all(time + relativedelta(day=day) == time for time in times):  # 31 is any month's end
            months = relativedelta(months=round(gap / DAY / 30.44), day=day)
            return lambda time: time + months
    weekdays = {time.weekday() for time in times}
    if DAY <= gap < 7 * DAY and len(weekdays) < 7 and len(times) >= 10:  # such as working days
        return lambda time: time + DAY * min((w - time.weekday() - 1) % 7 + 1 for w in weekdays)
    return lambda time: time + gap
