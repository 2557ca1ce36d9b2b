"""A row as bytes, exactly. That takes a sixth of a dict's memory, and is saved as it is.

The bytes are a float for each name, and then, if need be, a list of the task and of the values
that are not floats. NaN stands in for each of those.
"""

from __future__ import annotations

import datetime
import json
import math
import struct
from collections.abc import Mapping
from typing import Any

import cython
import numpy as np
import orjson
from cython import Py_ssize_t

from driftcl.core._checks import is_missing, shown
from driftcl.core._codec import Decoder, Encoder

ELSEWHERE = cython.declare(object, math.nan)
MOST_LAYOUTS = 256


@cython.final
@cython.cclass
class Layout:
    """The names of a row's features, which the rows that have them all share."""

    names = cython.declare(tuple, visibility="readonly")
    size = cython.declare(Py_ssize_t, visibility="readonly")  # of the names, about, in bytes
    floats: Any

    def __init__(self, names: tuple) -> None:
        self.names, self.size = names, 0
        self.floats = struct.Struct(f"<{len(names)}d")
        for name in names:
            self.size += len(name) if type(name) is str else len(_encoded([name]))

    def pack(self, x: dict, task: Any) -> bytes:
        numbers, others = list(x.values()), [task]
        for i in range(len(numbers)):
            value = numbers[i]
            if type(value) is not float or value != value:
                others.append(value)
                numbers[i] = ELSEWHERE
        packed = self.floats.pack(*numbers)
        return packed if task is None and len(others) == 1 else packed + _encoded(others)

    def unpack(self, packed: bytes) -> tuple:
        """The features and the task."""
        numbers: tuple = self.floats.unpack_from(packed)
        names, x = self.names, {}
        if len(packed) == 8 * len(names):
            for i in range(len(names)):
                x[names[i]] = numbers[i]
            return x, None
        others = iter(_decoded(packed[8 * len(names) :]))
        task = next(others)
        for i in range(len(names)):
            number: float = numbers[i]
            x[names[i]] = numbers[i] if number == number else next(others)
        return x, task


@cython.final
@cython.cclass
class Layouts:
    """Finds the layout of a row among the latest ones."""

    known: dict
    latest: Layout

    def __init__(self) -> None:
        self.known, self.latest = {}, Layout(())

    def of(self, x: dict) -> Layout:
        names = tuple(x)
        if names != self.latest.names:
            if names not in self.known:
                if len(self.known) >= MOST_LAYOUTS:
                    self.known.clear()
                self.known[names] = Layout(names)
            self.latest = self.known[names]
        return self.latest


@cython.cfunc
def _encoded(values: list) -> bytes:
    """JSON if that keeps each value, and else the checkpoint's own code, after a `!`."""
    if _is_json(values):
        try:
            return orjson.dumps(values)
        except orjson.JSONEncodeError:  # an integer past 64 bits, or half a surrogate pair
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
def _is_json(values: list) -> cython.bint:
    for value in values:
        if not (value is None or type(value) is str or type(value) is int or type(value) is bool):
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
        return tuple([plain(item) for item in value])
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
