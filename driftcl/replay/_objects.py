"""Readers for rows that are not just numbers: an image or a text, or anything a pipeline takes."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from typing import Any

import numpy as np

from driftcl._native.rows import Reader, Row
from driftcl.core._checks import as_dict, as_number, check_key, is_missing, shown
from driftcl.replay._networks import LARGEST_INPUT


class ObjectReader(Reader):
    """Reads numbers as any `Reader` does, and leaves a single array or string in `value`.

    The first row that is learnt fixes the `kind`. Until then, a row's kind is the last entry of its
    `unknown`. `check_input` raises if the encoder cannot take a value.
    """

    def __init__(self, max_features: int, notices: Any, check_input: Callable[[Any], None]) -> None:
        super().__init__(max_features, notices, keeps_zeros=True)
        self.check_input = check_input
        self.kind: str | None = None
        self.value: Any = None

    def read(self, x: Any, row: Row) -> int:
        items = as_dict(x)
        name, value = next(iter(items.items()), ("", 0))
        is_object = len(items) == 1 and (isinstance(value, str) or np.ndim(value) > 0)
        super().read({} if is_object else items, row)
        kind = "numbers"
        if is_object:
            value = _own_copy(name, value)
            kind = "text" if isinstance(value, str) else f"arrays of shape {value.shape}"
        if self.kind not in (None, kind):
            raise ValueError(f"the row {shown(x)} holds {kind}, not {self.kind} as before")
        if self.kind is None:
            if items and not is_object and not self.max_features:
                raise ValueError(
                    "the encoder has no linear layer of known width, so it cannot take a row of "
                    "numbers: give each row as one array, such as {'x': numpy.array([...])}"
                )
            try:
                self.check_input(value if is_object else np.zeros(self.max_features))
            except Exception as error:
                raise ValueError(f"the encoder cannot take {kind}: {error}") from error
            row.unknown.append(kind)
        self.value = value if is_object else None
        return 0

    def check_types(self, row: Row, first_values: dict[Any, Any]) -> None:
        if self.kind is None:
            kind = row.unknown[-1]
            if (first := first_values.setdefault("kind", kind)) != kind:
                raise ValueError(f"the row holds {kind}, not {first} as before")

    def add_unknown(self, row: Row) -> int:
        if self.kind is None:
            self.kind = row.unknown.pop()
        return super().add_unknown(row)

    def bind(self, columns: list[Any], row: Row) -> bool:
        return self.kind == "numbers" and super().bind(columns, row)


def _own_copy(name: Any, value: Any) -> Any:
    if isinstance(value, str):
        return str(value)
    array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value).copy()
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ValueError(f"feature {shown(name)} must hold finite numbers, not {shown(value)}")
    can_be_huge = array.dtype.kind == "f" and array.itemsize >= 4
    return array.clip(-LARGEST_INPUT, LARGEST_INPUT) if can_be_huge else array


class CopyingReader(Reader):
    """Leaves a checked copy of the row in `value`, without its missing values."""

    def __init__(self, max_features: int, notices: Any) -> None:
        super().__init__(max_features, notices, keeps_zeros=True)
        self.value: Any = None
        self.is_number: dict[Any, bool] = {}

    def read(self, x: Any, row: Row) -> int:
        super().read({}, row)
        if isinstance(x, str):  # a document for TFIDF or BagOfWords
            self.value = x
            return 0
        self.value = {}
        for name, value in as_dict(x).items():
            if is_missing(value):
                continue
            is_number = not isinstance(value, str | datetime.date)
            if is_number:
                number = as_number(value, f"feature {shown(name)}")
                is_small_integer = isinstance(value, int) and value == number
                value = value if is_small_integer else number
            if name not in self.is_number:
                check_key(name, "a feature's name")
                row.unknown.append((name, value))
            elif self.is_number[name] != is_number:
                held = "numbers" if self.is_number[name] else "strings or dates"
                raise TypeError(f"feature {shown(name)} is {shown(value)}, but it has held {held}")
            self.value[name] = value
        return 0

    def add_unknown(self, row: Row) -> int:
        # Past the limit, a feature is still passed on. Only the check on its type is lost.
        for name, value in row.unknown[: self.max_features - len(self.is_number)]:
            self.is_number[name] = not isinstance(value, str | datetime.date)
        return 0

    def bind(self, columns: list[Any], row: Row) -> bool:
        return False
