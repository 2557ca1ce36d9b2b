"""Checks on what users pass in and on what saved states hold, with errors that name the cause."""

from __future__ import annotations

import datetime
import decimal
import math
import numbers
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from driftcl.core._durations import DURATIONS, seconds

# Larger magnitudes are read as this one, so that squares and products stay finite.
LARGEST = 1e50


def shown(value: Any) -> str:
    """A value for an error message, cut short if it is long."""
    return reprlib.repr(value)


def is_missing(value: Any) -> bool:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    if isinstance(value, np.datetime64 | np.timedelta64):
        return bool(np.isnat(value))
    if isinstance(value, decimal.Decimal):
        return value.is_nan()
    return isinstance(value, float | np.floating) and value != value


def is_pandas(value: Any, *types: str) -> bool:
    """Whether it has one of these types of pandas, which need not be installed."""
    return type(value).__name__ in types and type(value).__module__.startswith("pandas")


def plain(value: Any) -> Any:
    """An Arrow scalar as the Python value that it holds, and a period as its start."""
    if is_pandas(value, "Period"):
        return value.start_time
    return value.as_py() if hasattr(value, "as_py") else value


def as_number(value: Any, role: str) -> float:
    """Read any kind of real number as a float, a duration as seconds, and a gap as NaN."""
    if type(value) is int and value.bit_length() < 64:
        return float(value)
    if is_missing(value := plain(value)):
        return math.nan
    if isinstance(value, DURATIONS):
        return seconds(value)
    if not isinstance(value, numbers.Real | decimal.Decimal | np.bool_):
        raise TypeError(f"{role} must be a number, not {type(value).__name__}: {shown(value)}")
    if value in (math.inf, -math.inf):
        raise ValueError(f"{role} must be finite, not {value}")
    try:
        return max(-LARGEST, min(LARGEST, float(value)))
    except OverflowError:
        return LARGEST if value > 0 else -LARGEST  # type: ignore[operator]


def as_feature(name: Any, value: Any, takes_strings: bool) -> float:
    """Read the value of a feature that must be a number."""
    if isinstance(value, str):
        advice = (
            "it has held numbers so far (None marks a missing one)"
            if takes_strings
            else "encode it first, for example with river.preprocessing.OneHotEncoder"
        )
        raise TypeError(f"feature {shown(name)} is the string {shown(value)}, but {advice}")
    if isinstance(value, DURATIONS):
        return seconds(value)
    return as_number(value, f"feature {shown(name)}")


def as_dict(x: Any) -> dict[Any, Any]:
    if not isinstance(x, Mapping):
        raise TypeError(
            f"a row must map feature names to values, like {{'age': 31}}; got "
            f"{type(x).__name__}: {shown(x)}"
        )
    return dict(x.items())


def check_same_type(name: Any, first: Any, later: Any) -> None:
    if isinstance(first, str | datetime.date) != isinstance(later, str | datetime.date):
        raise TypeError(
            f"feature {shown(name)} mixes numbers and strings or dates: {shown(first)}, "
            f"then {shown(later)}"
        )


def as_target(value: Any) -> float:
    number = as_number(value, "the target y")
    if number != number:
        raise ValueError(f"the target y is missing: {shown(value)}")
    return number


def as_weight(value: Any) -> float:
    number = as_number(value, "the weight w")
    if not number >= 0:
        raise ValueError(f"the weight w must be zero or more, not {shown(value)}")
    return number


def check_key(value: Any, role: str) -> None:
    """Refuse a label, task id or feature name that could never be looked up again."""
    try:
        hash(value)
    except TypeError:
        raise TypeError(
            f"{role} must be hashable, not {type(value).__name__}: {shown(value)}"
        ) from None
    if is_missing(value):
        raise ValueError(f"{role} is missing: {shown(value)}")
    if isinstance(value, float | np.floating) and math.isinf(value):
        raise ValueError(f"{role} must be finite, not {value}")
    if isinstance(value, tuple):
        for part in value:
            if part is not None:
                check_key(part, f"a part of {role}")


def check_count(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {shown(value)}")
    if not least <= int(value) <= most:
        bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be {bounds}, not {value}")
    return int(value)


def check_range(name: str, value: Any, least: float = 0.0, most: float = math.inf) -> float:
    number = as_number(value, name)
    if not least <= number <= most:
        bounds = f"at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise ValueError(f"{name} must be {bounds}, not {shown(value)}")
    return number


def check_positive(name: str, value: Any) -> float:
    number = as_number(value, name)
    if not number > 0:
        raise ValueError(f"{name} must be above zero, not {shown(value)}")
    return number


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}, not {shown(value)}")


def check_seed(seed: Any) -> None:
    if seed is not None:
        check_count("seed", seed, least=0)


def check_probability(name: str, value: Any) -> float:
    probability = as_number(value, name)
    if not 0 < probability < 1:
        advice = (
            f"; for {probability:g}%, use {probability / 100:g}" if 1 < probability < 100 else ""
        )
        raise ValueError(f"{name} must be above 0 and below 1, not {shown(value)}{advice}")
    return probability


def check_not_nan(array: Any) -> None:
    if array.dtype.kind == "f" and np.isnan(array).any():
        raise ValueError("it holds a NaN")


def checked_array(array: Any, shape: tuple[int | None, ...], dtype: Any = np.float64) -> Any:
    """Return a stored array if it has this type and shape. `None` admits any length."""
    if not isinstance(array, np.ndarray) or array.dtype != dtype:
        raise ValueError(f"expected a stored array of {np.dtype(dtype)}, found {shown(array)}")
    if array.ndim != len(shape) or any(
        wanted not in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"expected a stored array of shape {shape}, found {array.shape}")
    return array
