"""Write a snapshot as JSON plus one block of bytes, and read it back without running code."""

from __future__ import annotations

import contextlib
import datetime
import decimal
import importlib
import math
import pickle
import uuid
import zoneinfo
from typing import Any

import numpy as np
import orjson

from driftcl.core._checks import check_count, is_pandas, shown
from driftcl.core._learner import Learner
from driftcl.core._state import restore

PLAIN_KINDS = "biufUSmM"  # NumPy's kinds that hold no Python objects
MANY_STRINGS = 1000  # are written in one call, since a service waits meanwhile


class Encoder:
    """Lists, strings, finite numbers, booleans and None stay as they are. All else is {tag: …}."""

    def __init__(self, allow_pickle: bool) -> None:
        self.allow_pickle = allow_pickle
        self.blocks: list[bytes] = []
        self.size = 0

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if kind is list:
            if len(value) >= MANY_STRINGS and set(map(type, value)) == {str}:
                with contextlib.suppress(orjson.JSONEncodeError):  # half of a surrogate pair
                    return {"strings": self._block(orjson.dumps(value))}
            return [self.encode(item) for item in value]
        if kind is tuple:
            return {"tuple": self.encode(list(value))}
        if kind is dict:
            return {"dict": [[self.encode(k), self.encode(v)] for k, v in value.items()]}
        if (
            kind is np.ndarray or isinstance(value, np.generic)
        ) and value.dtype.kind in PLAIN_KINDS:
            array = np.asarray(value)
            fields = [array.dtype.str, list(array.shape), *self._block(array.tobytes())]
            return {"array" if kind is np.ndarray else "scalar": fields}
        if isinstance(value, Learner):
            return {"learner": self.encode(value._snapshot())}
        return self._encode_rare(value)

    def _encode_rare(self, value: Any) -> Any:
        kind = type(value)
        if kind is datetime.datetime or is_pandas(value, "Timestamp"):
            zone = getattr(value.tzinfo, "key", None)
            return {
                "datetime" if kind is datetime.datetime else "timestamp": [value.isoformat(), zone]
            }
        if kind in (datetime.date, datetime.time):
            return {kind.__name__: value.isoformat()}
        if kind is decimal.Decimal:
            return {"decimal": str(value)}
        if kind is uuid.UUID:
            return {"uuid": str(value)}
        if is_pandas(value, "Period"):
            return {"period": [value.ordinal, value.freqstr]}
        if is_pandas(value, "Interval"):
            return {"interval": self.encode([value.left, value.right, value.closed])}
        if kind is bytes:
            return {"bytes": self._block(value)}
        if not self.allow_pickle:
            name = (value if isinstance(value, type) else kind).__name__
            raise ValueError(
                f"the model holds a {name}, which is not plain data; to store it with pickle, "
                "pass allow_pickle=True to both save and load"
            )
        return {"pickle": self._block(pickle.dumps(value, protocol=5))}

    def _block(self, data: bytes) -> list[int]:
        self.blocks.append(data)
        self.size += len(data)
        return [self.size - len(data), len(data)]


class Decoder:
    def __init__(self, data: memoryview, allow_pickle: bool) -> None:
        self.data = data
        self.allow_pickle = allow_pickle
        self.position = 0

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        match tag:
            case "float":
                return float(content)
            case "tuple":
                return tuple(self.decode(content))
            case "dict":
                return dict(self.decode(content))
            case "array":
                return self._array(*content)
            case "scalar":
                return self._array(*content)[()]
            case "learner":
                return restore(self.decode(content))
            case "datetime" | "timestamp":
                return _moment(tag, *content)
            case "date" | "time":
                return getattr(datetime, tag).fromisoformat(content)
            case "decimal":
                return decimal.Decimal(content)
            case "uuid":
                return uuid.UUID(content)
            case "period":
                return importlib.import_module("pandas").Period(ordinal=content[0], freq=content[1])
            case "interval":
                return importlib.import_module("pandas").Interval(*self.decode(content))
            case "strings":
                return list(map(str.__str__, orjson.loads(self._block(*content))))
            case "bytes":
                return bytes(self._block(*content))
            case "pickle" if self.allow_pickle:
                return pickle.loads(self._block(*content))
            case "pickle":
                raise ValueError(
                    "it holds a pickled part, and unpickling can run code; if you trust the file, "
                    "pass allow_pickle=True"
                )
        raise ValueError(f"it has a value of the unknown kind {shown(tag)}")

    def _array(self, dtype: str, shape: list[int], start: int, length: int) -> Any:
        if not isinstance(dtype, str) or np.dtype(dtype).kind not in PLAIN_KINDS:
            raise ValueError(f"it has an array of the type {shown(dtype)}")
        array = np.frombuffer(self._block(start, length), dtype).reshape(shape)
        return array.astype(array.dtype.newbyteorder("="))

    def _block(self, start: int, length: int) -> memoryview:
        # Blocks may not overlap, or a small file could ask for any amount of memory.
        check_count("a block's start", start, self.position, len(self.data))
        self.position = start + check_count("a block's length", length, 0, len(self.data) - start)
        return self.data[start : self.position]


def _moment(tag: str, text: str, zone: str | None) -> datetime.datetime:
    moment = datetime.datetime.fromisoformat(text)
    if tag == "timestamp":
        with contextlib.suppress(ImportError):  # without pandas, the equal datetime will do
            import pandas

            moment = pandas.Timestamp(text)
    return moment if zone is None else moment.astimezone(zoneinfo.ZoneInfo(zone))
