"""A first pipeline step that keeps NaN and infinity away from River's transformers."""

from __future__ import annotations

import decimal
import math
from typing import Any

import numpy as np
from river import base

from driftcl.core._checks import is_missing


class DropNonFinite(base.Transformer):
    """Leave out a row's `None`, NaN and infinite values.

    One NaN ruins River's `StandardScaler` for good, so put this in front of it. The adaptive
    learners need neither.

    Examples
    --------
    >>> import driftcl
    >>> driftcl.DropNonFinite().transform_one({"a": 1.0, "b": float("nan"), "c": None, "d": "x"})
    {'a': 1.0, 'd': 'x'}
    """

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, Any]:
        return {name: value for name, value in x.items() if _is_usable(value)}


def _is_usable(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return math.isfinite(value)
    return value.is_finite() if isinstance(value, decimal.Decimal) else not is_missing(value)
