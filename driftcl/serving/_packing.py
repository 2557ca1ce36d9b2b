"""A row as bytes, exactly. That takes a sixth of a dict's memory, and is saved as it is.

The bytes are a float for each name, and then, if need be, a list of the task and of the values
that are not floats. NaN stands in for each of those.
"""

from __future__ import annotations

import datetime
import functools
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson

from driftcl._native.serving import pack_floats, unpack_floats
from driftcl.core._checks import is_missing, shown
from driftcl.core._codec import Decoder, Encoder

MAX_LAYOUTS, MAX_JSON_DEPTH = 256, 8
JSON_SCALARS = frozenset([type(None), str, int, bool])


class RowLayout:
    """The names of a row's features, which the rows that have them all share.

    `code` is their saved form.
    """

    def __init__(self, names: tuple[Any, ...]) -> None:
        self.names, self.code = names, _encoded(list(names))

    @classmethod
    def from_code(cls, code: bytes) -> RowLayout:
        return cls(tuple(_decoded(code)))

    @functools.cached_property
    def _blank(self) -> dict[Any, Any]:
        """A dict is copied sooner than it is grown."""
        return dict.fromkeys(self.names)

    def unpack(self, packed: bytes) -> tuple[dict[Any, Any], Any]:
        """The features and the task."""
        x, task, others = self._blank.copy(), None, []
        if rest := packed[8 * len(self.names) :]:
            others = _decoded(rest)[::-1]
            task = others.pop()
        unpack_floats(packed, self.names, x, others)
        return x, task


class RowPacker:
    """`layout` is that of the row packed last."""

    def __init__(self) -> None:
        self.layout = RowLayout(())
        self._layouts: dict[tuple[Any, ...], RowLayout] = {}

    def pack(self, x: dict[Any, Any], task: Any) -> bytes:
        others = [task]
        packed, has_same_names = pack_floats(x, self.layout.names, others)
        if not has_same_names:
            self.layout = self._find_layout(tuple(x))
        return packed if task is None and len(others) == 1 else packed + _encoded(others)

    def _find_layout(self, names: tuple[Any, ...]) -> RowLayout:
        if names not in self._layouts:
            if len(self._layouts) >= MAX_LAYOUTS:
                self._layouts.clear()
            self._layouts[names] = RowLayout(names)
        return self._layouts[names]


def _encoded(values: list[Any]) -> bytes:
    """JSON if that keeps each value, and else the checkpoint's own code, after a `!`."""
    if _is_json(values, 0):
        try:
            return orjson.dumps(values)
        except orjson.JSONEncodeError:  # a long integer, a key that is no string, a lone surrogate
            pass
    encoder = Encoder(allow_pickle=False)
    text = json.dumps(encoder.encode(saveable(values))).encode()
    return b"".join([b"!", text, b"\0", *encoder.blocks])


def _decoded(code: bytes) -> list[Any]:
    if not code.startswith(b"!"):
        return orjson.loads(code)
    text, _, blocks = code[1:].partition(b"\0")
    return Decoder(memoryview(blocks), allow_pickle=False).decode(json.loads(text))


def _is_json(values: list[Any], depth: int) -> bool:
    if JSON_SCALARS.issuperset(map(type, values)):
        return True
    for value in values:
        kind = type(value)
        if kind is list or kind is dict:
            inner = value if kind is list else list(value.values())
            if depth == MAX_JSON_DEPTH or not _is_json(inner, depth + 1):
                return False
        elif not (math.isfinite(value) if kind is float else kind in JSON_SCALARS):
            return False
    return True


def saveable(value: Any) -> Any:
    """A value that a checkpoint can hold, and that learners read as they do this one."""
    if value is None or type(value) in (str, int, bool, float, datetime.datetime):
        return value
    if is_missing(value):
        return None
    if isinstance(value, Mapping):
        return {saveable(key): saveable(inner) for key, inner in value.items()}
    if type(value) is tuple:
        return tuple(map(saveable, value))
    if isinstance(value, list | set | frozenset):
        return [saveable(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype == object:
        return saveable(value.tolist())
    if isinstance(value, datetime.timedelta):
        return np.timedelta64(value)
    try:
        Encoder(allow_pickle=False).encode(value)
    except ValueError:
        raise TypeError(
            f"a row that waits is saved, and the {type(value).__name__} {shown(value)} cannot be"
        ) from None
    return value
