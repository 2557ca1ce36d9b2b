"""A row as bytes, exactly. That takes a sixth of a dict's memory, and is saved as it is.

The bytes are a float for each name, and then, if need be, a list of the task and of the values
that are not floats. NaN stands in for each of those.
"""

from __future__ import annotations

import datetime
import json
import math
from collections.abc import Mapping
from typing import Any

import cython
import numpy as np
import orjson
from cython import Py_ssize_t

from driftcl.core._checks import is_missing, shown
from driftcl.core._codec import Decoder, Encoder
from driftcl.core._vectors import Table

ELSEWHERE = cython.declare(cython.double, math.nan)
MOST_LAYOUTS, DEEPEST_JSON = 256, 8


class Layout:
    """The names of a row's features, which the rows that have them all share.

    `code` is their saved form.
    """

    def __init__(self, names: tuple) -> None:
        self.names, self.code = names, _encoded(list(names))
        self._blank = None  # type: Any

    def unpack(self, packed: bytes) -> tuple:
        """The features and the task."""
        if self._blank is None:  # a dict is copied sooner than it is grown
            self._blank = dict.fromkeys(self.names)
        names, x, task = self.names, self._blank.copy(), None
        n: Py_ssize_t = len(names)
        if len(packed) < 8 * n:
            raise ValueError("a waiting row is shorter than its names")
        if cython.compiled:
            numbers = cython.cast(cython.p_double, cython.cast(cython.p_char, packed))
        else:
            numbers = np.frombuffer(packed, float, n).tolist()
        others: list = []
        if len(packed) > 8 * n:
            others = _decoded(packed[8 * n :])[::-1]
            task = others.pop()
        for i in range(n):
            x[names[i]] = numbers[i] if numbers[i] == numbers[i] else others.pop()
        return x, task


def layout_of(code: bytes) -> Layout:
    return Layout(tuple(_decoded(code)))


class Packer:
    """`layout` is that of the row packed last."""

    def __init__(self) -> None:
        self.layout, self._numbers = Layout(()), Table(1)
        self._known = {}  # type: dict[tuple, Layout]

    def pack(self, x: dict, task: Any) -> bytes:
        self._numbers.reserve(len(x))
        names, numbers, others = self.layout.names, self._numbers.data, [task]
        fits: cython.bint = len(x) == len(names)
        n: Py_ssize_t = 0
        for name, value in x.items():
            fits = fits and (name is names[n] or name == names[n])
            numbers[n] = value if type(value) is float else ELSEWHERE
            if numbers[n] != numbers[n]:
                others.append(value)
            n += 1
        if not fits:
            self._find_layout(tuple(x))
        if cython.compiled:
            packed: bytes = cython.cast(cython.p_char, numbers)[: 8 * n]
        else:
            packed = numbers[:n].tobytes()
        return packed if task is None and len(others) == 1 else packed + _encoded(others)

    def _find_layout(self, names: tuple) -> cython.void:
        if names not in self._known:
            if len(self._known) >= MOST_LAYOUTS:
                self._known.clear()
            self._known[names] = Layout(names)
        self.layout = self._known[names]


@cython.cfunc
def _encoded(values: list) -> bytes:
    """JSON if that keeps each value, and else the checkpoint's own code, after a `!`."""
    if _is_json(values, 0):
        try:
            return orjson.dumps(values)
        except orjson.JSONEncodeError:  # a long integer, a key that is no string, a lone surrogate
            pass
    encoder = Encoder(allow_pickle=False)
    text = json.dumps(encoder.encode(plain(values))).encode()
    return b"".join([b"!", text, b"\0", *encoder.blocks])


@cython.cfunc
def _decoded(code: bytes) -> list:
    if not code.startswith(b"!"):
        return orjson.loads(code)
    text, _, blocks = code[1:].partition(b"\0")
    return Decoder(memoryview(blocks), allow_pickle=False).decode(json.loads(text))


@cython.cfunc
def _is_json(values: list, depth: Py_ssize_t) -> cython.bint:
    for value in values:
        kind = type(value)
        if kind is list or kind is dict:
            if depth == DEEPEST_JSON:
                return False
            if not _is_json(value if kind is list else list(value.values()), depth + 1):
                return False
        elif kind is float:
            if not math.isfinite(value):
                return False
        elif not (value is None or kind is str or kind is int or kind is bool):
            return False
    return True


def plain(value: Any) -> Any:
    """A value that a checkpoint can hold, and that learners read as they do this one."""
    if value is None or type(value) in (str, int, bool, float, datetime.datetime):
        return value
    if is_missing(value):
        return None
    if isinstance(value, Mapping):
        return {plain(key): plain(inner) for key, inner in value.items()}
    if type(value) is tuple:
        return tuple(map(plain, value))
    if isinstance(value, (list, set, frozenset)):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype == object:
        return plain(value.tolist())
    if isinstance(value, datetime.timedelta):
        return np.timedelta64(value)
    try:
        Encoder(allow_pickle=False).encode(value)
    except ValueError:
        raise TypeError(
            f"a row that waits is saved, and the {type(value).__name__} {shown(value)} cannot be"
        ) from None
    return value
