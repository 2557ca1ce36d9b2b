"""Real data that ships with the package."""

from __future__ import annotations

import csv
import datetime
import gzip
import importlib.resources
from collections.abc import Iterator

from river.datasets import base

from driftcl.core._checks import check_choice
from driftcl.streams._base import TaskRow, TaskStream


class FlightTimes(TaskStream):
    """Minutes in the air of 36,500 flights from New York in 2013, 100 from each day.

    The features are the `distance` in miles, how many miles `west` and `south` the destination
    lies, the `hour` of departure, and the flags `from_jfk` and `from_lga` (else Newark). The cost
    of a mile west follows the wind, so it drifts from day to day and with the seasons.

    The data is from the US Bureau of Transportation Statistics, by way of Hadley Wickham's
    nycflights13 (CC0).

    Parameters
    ----------
    every
        The length of a task: `"day"`, `"week"` or `"month"`. Tasks are numbered from 1.

    Examples
    --------
    >>> from driftcl import streams
    >>> x, y, keywords = next(iter(streams.FlightTimes().with_tasks()))
    >>> list(x), keywords
    (['distance', 'west', 'south', 'hour', 'from_jfk', 'from_lga'], {'task': 1})
    """

    def __init__(self, every: str = "day") -> None:
        check_choice("every", every, ("day", "week", "month"))
        super().__init__(base.REG, n_features=6, n_samples=36_500)
        self.every = every

    def _task_of(self, day: int) -> int:
        if self.every == "month":
            return (datetime.date(2012, 12, 31) + datetime.timedelta(day)).month
        return day if self.every == "day" else min((day + 6) // 7, 52)

    def _rows(self) -> Iterator[TaskRow]:
        source = importlib.resources.files("driftcl.streams") / "flight_times.csv.gz"
        with source.open("rb") as packed, gzip.open(packed, "rt", encoding="ascii") as lines:
            rows = csv.reader(lines)
            next(rows)
            for day, distance, west, south, hour, origin, minutes in rows:
                x = {
                    "distance": float(distance),
                    "west": float(west),
                    "south": float(south),
                    "hour": float(hour),
                    "from_jfk": float(origin == "JFK"),
                    "from_lga": float(origin == "LGA"),
                }
                yield x, float(minutes), self._task_of(int(day))
