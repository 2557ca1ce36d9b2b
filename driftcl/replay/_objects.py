"""Readers for rows that are not just numbers: an image or a text, or anything a pipeline takes."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from typing import Any

import numpy as np

from driftcl.core._checks import as_number, check_key, is_missing, shown
from driftcl.core._rows import Reader, as_dict
from driftcl.replay._networks import LARGEST_INPUT


class ObjectReader(Reader):
    """Reads numbers as any `Reader` does, and leaves a lone array or string in `value`.

    The first row fixes the `kind`. `try_out` raises if the encoder cannot take a value.
    """

    def __init__(self, limit: int, notices: Any, try_out: Callable[[Any], None]) -> None:
        super().__init__(limit, notices, True, False)
        self.try_out = try_out
        self.kind: str | None = None
        self.row_kind = ""
        self.value: Any = None

    def read(self, x: Any) -> None:
        row = as_dict(x)
        name, value = next(iter(row.items()), ("", 0))
        is_object = len(row) == 1 and (isinstance(value, str) or np.ndim(value) > 0)
        super().read({} if is_object else row)
        self.value = _own_copy(name, value) if is_object else None
        if self.value is None:
            self.row_kind = "numbers"
        else:
            self.row_kind = (
                "text" if isinstance(value, str) else f"arrays of shape {self.value.shape}"
            )
        if self.kind not in (None, self.row_kind):
            raise ValueError(f"the row {shown(x)} holds {self.row_kind}, not {self.kind} as before")
        if self.kind is None:
            if row and self.value is None and not self.limit:
                raise ValueError(
                    "the encoder has no linear layer of known width, so it cannot take a row of "
                    "numbers: give each row as one array, such as {'x': numpy.array([...])}"
                )
            try:
                self.try_out(np.zeros(self.limit) if self.value is None else self.value)
            except Exception as error:
                raise ValueError(f"the encoder cannot take {self.row_kind}: {error}") from error

    def get_state(self) -> dict[str, Any]:
        return {**super().get_state(), "kind": self.kind}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self.kind = state["kind"]


def _own_copy(name: Any, value: Any) -> Any:
    if isinstance(value, str):
        return str(value)
    array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value).copy()
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ValueError(f"feature {shown(name)} must hold finite numbers, not {shown(value)}")
    can_be_huge = array.dtype.kind == "f" and array.itemsize >= 4
    return array.clip(-LARGEST_INPUT, LARGEST_INPUT) if can_be_huge else array


class RawReader(Reader):
    """Leaves a checked copy of the row in `value`, without its missing values."""

    def __init__(self, limit: int, notices: Any) -> None:
        super().__init__(limit, notices, True, False)
        self.value: Any = None
        self.is_number: dict[Any, bool] = {}

    def read(self, x: Any) -> None:
        super().read({})
        if isinstance(x, str):  # a document for TFIDF or BagOfWords
            self.value = x
            return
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
                self.unknown.append((name, value))
            elif self.is_number[name] != is_number:
                held = "numbers" if self.is_number[name] else "strings or dates"
                raise TypeError(f"feature {shown(name)} is {shown(value)}, but it has held {held}")
            self.value[name] = value

    def admit(self) -> None:
        # Past the limit, a feature is still passed on. Only the check on its kind is lost.
        for name, value in self.unknown[: self.limit - len(self.is_number)]:
            self.is_number[name] = not isinstance(value, str | datetime.date)

    def bind(self, columns: list[Any]) -> bool:
        return False

    def get_state(self) -> dict[str, Any]:
        return {"is_number": list(self.is_number.items())}

    def set_state(self, state: dict[str, Any]) -> None:
        self.is_number = dict(state["is_number"])
