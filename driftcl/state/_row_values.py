"""The values of a waiting row that JSON would change, in the checkpoint's own code."""

from __future__ import annotations

import datetime
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from driftcl.core._checks import is_missing, shown
from driftcl.state._codec import Decoder, Encoder


def encode_values(values: list[Any]) -> bytes:
    encoder = Encoder(allow_pickle=False)
    text = json.dumps(encoder.encode(saveable(values))).encode()
    return b"".join([text, b"\0", *encoder.blocks])


def decode_values(code: bytes) -> list[Any]:
    text, _, blocks = code.partition(b"\0")
    return Decoder(memoryview(blocks), allow_pickle=False).decode(json.loads(text))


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
