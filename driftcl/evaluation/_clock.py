"""Read `moment` and `delay` as River does: when a row arrives, and when its label is due."""

from __future__ import annotations

import datetime
import decimal
import math
import numbers
from typing import Any

import numpy as np

from driftcl.core._checks import is_missing, shown
from driftcl.core._durations import DURATIONS, seconds

# The common types come first, because a check against `numbers.Real` is slow.
NUMBERS = (int, float, decimal.Decimal, numbers.Real)
DATES = (datetime.date, np.datetime64)


class Clock:
    def __init__(self, moment: Any, delay: Any) -> None:
        check_moment_option(moment)
        self._moment, self._delay = moment, delay
        self._previous: Any = None
        self.has_constant_delay = not (isinstance(delay, str) or callable(delay))
        if self.has_constant_delay:
            if not _is_amount(delay):
                raise TypeError(
                    "delay must be a number, a timedelta, a feature's name or a function of "
                    f"(x, y), not {_described(delay)}"
                )
            self._check_delay(delay, None)

    def read(self, x: Any, y: Any, position: int) -> tuple[Any, Any]:
        """The moment of the row at this position (from 0), and the moment of its label."""
        now = position if self._moment is None else self._moment_of(x, position)
        delay = self._delay if self.has_constant_delay else self._delay_of(x, y, position)
        try:
            return now, now + delay
        except TypeError:
            raise TypeError(
                f"{_name('delay', position)}, {_described(delay)}, cannot be added to its moment, "
                f"{_described(now)}; use a timedelta with dates, and a number with numbers"
            ) from None
        except OverflowError:
            raise ValueError(f"{_name('delay', position)} is too long: {delay}") from None

    def _moment_of(self, x: Any, position: int) -> Any:
        source = self._moment
        now = _feature(x, "moment", source, position) if isinstance(source, str) else source(x)
        if is_missing(now):
            raise ValueError(f"{_name('moment', position)} is missing: {shown(now)}")
        if not (isinstance(now, DATES) or _is_amount(now)):
            raise TypeError(
                f"{_name('moment', position)} must be a number, a date or a datetime, "
                f"not {_described(now)}"
            )
        if isinstance(now, float | np.floating | decimal.Decimal) and math.isinf(now):
            raise ValueError(f"{_name('moment', position)} must be finite, not {now}")
        if position:
            self._check_comparable(now, position)
        self._previous = now
        return now

    def _check_comparable(self, now: Any, position: int) -> None:
        try:
            _ = self._previous < now
        except TypeError as error:
            raise TypeError(
                f"{_name('moment', position)}, {_described(now)}, cannot be compared with the one "
                f"before, {_described(self._previous)}: {error}"
            ) from None

    def _delay_of(self, x: Any, y: Any, position: int) -> Any:
        source = self._delay
        delay = _feature(x, "delay", source, position) if isinstance(source, str) else source(x, y)
        self._check_delay(delay, position)
        return delay

    def _check_delay(self, delay: Any, position: int | None) -> None:
        if is_missing(delay):
            raise ValueError(f"{_name('delay', position)} is missing: {shown(delay)}")
        if not _is_amount(delay):
            raise TypeError(
                f"{_name('delay', position)} must be a number or a timedelta, "
                f"not {_described(delay)}"
            )
        if (seconds(delay) if isinstance(delay, DURATIONS) else delay) < 0:
            raise ValueError(f"{_name('delay', position)} must not be negative, but is {delay}")
        if self._moment is None and isinstance(delay, DURATIONS):
            raise TypeError(
                f"{_name('delay', position)} is a timedelta, so moment= must give each row's time"
            )


def check_moment_option(moment: Any) -> None:
    if not (moment is None or isinstance(moment, str) or callable(moment)):
        raise TypeError(
            f"moment must be a feature's name or a function of x, not {_described(moment)}"
        )


def _is_amount(value: Any) -> bool:
    return isinstance(value, DURATIONS) or (isinstance(value, NUMBERS) and type(value) is not bool)


def _feature(x: Any, option: str, name: str, position: int) -> Any:
    try:
        return x[name]
    except (KeyError, TypeError):
        is_auto = (option, name) == ("delay", "auto")
        hint = "; an evaluator needs the true delay, and cannot measure it" * is_auto
        raise ValueError(
            f"{option}={name!r} names a feature that row {position + 1:,} lacks: {shown(x)}{hint}"
        ) from None


def _name(option: str, position: int | None) -> str:
    return option if position is None else f"the {option} of row {position + 1:,}"


def _described(value: Any) -> str:
    text = value if isinstance(value, DATES + DURATIONS) else shown(value)
    return f"{type(value).__name__} {text}"
