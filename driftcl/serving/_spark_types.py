"""Take Spark's values through JSON to Python and back, exactly.

Spark hands state only to functions of pandas frames, and pandas would turn long integers into
floats, NaN into null and instants into local times. So a row travels as one string.
"""

from __future__ import annotations

import base64
import dataclasses
import datetime
import decimal
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pyspark.sql import functions, types

EPOCH = datetime.datetime(1970, 1, 1)
MICROSECOND = datetime.timedelta(microseconds=1)


def _same(value: Any) -> Any:
    return value


@dataclasses.dataclass(frozen=True)
class Codec:
    """How one Spark type travels, as a type that JSON holds in full.

    `send` and `receive` turn a column into that type and back. `load` turns its JSON into what a
    model takes, and `dump` does the reverse for a label. `example` is JSON that is not null.
    """

    sent_type: Any
    example: Any
    send: Callable[[Any], Any] = _same
    receive: Callable[[Any], Any] = _same
    load: Callable[[Any], Any] = _same
    dump: Callable[[Any], Any] = str

    def read(self, value: Any) -> Any:
        return None if value is None else self.load(value)

    def write(self, label: Any) -> Any:
        return None if label is None else self.dump(label)


def codec_of(kind: Any) -> Codec:
    match kind:
        case types.BooleanType():
            return Codec(kind, True, dump=bool)
        case types.IntegralType():
            return Codec(kind, 1, dump=int)
        case types.FloatType() | types.DoubleType():
            return _cast(kind, types.DoubleType(), 1.0, float, dump_float)
        case types.DecimalType():
            return _cast(kind, types.StringType(), "1", decimal.Decimal)
        case types.DateType():
            return _cast(kind, types.StringType(), "2000-01-01", datetime.date.fromisoformat)
        case types.TimestampNTZType():
            return _cast(kind, types.StringType(), "2000-01-01", datetime.datetime.fromisoformat)
        case types.DayTimeIntervalType():
            return _duration(kind)
        case types.StringType():  # as bytes, since a string need not be valid UTF-8
            return _cast(kind, types.BinaryType(), "YQ==", _load_text, _dump_text)
        case types.BinaryType():
            return Codec(kind, "YQ==", load=base64.b64decode, dump=_dump_bytes)
        case types.TimestampType():
            return _timestamp()
        case types.ArrayType():
            return _array(kind.elementType)
        case types.MapType():
            return _map(kind)
        case types.StructType():
            return _struct(kind.fields)
    if kind.typeName().startswith("time"):  # of day, which Spark 4.0 lacks
        return _cast(kind, types.StringType(), "00:00", datetime.time.fromisoformat)
    return Codec(kind, [0.0])  # such as a vector or a variant: passed on, and read by no model


def dump_float(value: Any) -> float | str:
    """Spark reads NaN and the infinities from strings."""
    number = float(value)
    return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}.get(repr(number), number)


def _cast(kind: Any, sent_type: Any, example: Any, load: Any, dump: Any = str) -> Codec:
    return Codec(
        sent_type, example, lambda c: c.cast(sent_type), lambda c: c.cast(kind), load, dump
    )


def _load_text(code: str) -> str:
    return base64.b64decode(code).decode(errors="replace")


def _dump_text(label: Any) -> str | None:
    """River's binary models answer False or True whatever they have learnt."""
    return _dump_bytes(label.encode()) if isinstance(label, str) else None


def _dump_bytes(label: bytes) -> str:
    return base64.b64encode(label).decode()


def _duration(kind: Any) -> Codec:
    finest, seconds = types.DayTimeIntervalType(), types.DecimalType(20, 6)
    return Codec(
        types.StringType(),
        "1",
        lambda c: c.cast(finest).cast(seconds).cast("string"),
        lambda c: c.cast(seconds).cast(finest).cast(kind),
        lambda text: int(decimal.Decimal(text) * 10**6) * MICROSECOND,
        lambda label: str(decimal.Decimal(label // MICROSECOND) / 10**6),
    )


def _timestamp() -> Codec:
    """The instant and the session's clock, in microseconds. Models read the clock."""

    def send(column: Any) -> Any:
        clock = functions.from_utc_timestamp(column, functions.current_timezone())
        both = functions.array(functions.unix_micros(column), functions.unix_micros(clock))
        return functions.when(column.isNotNull(), both)

    def load(micros: list[int]) -> datetime.datetime:
        zone = datetime.timezone((micros[1] - micros[0]) * MICROSECOND)
        return (EPOCH + micros[1] * MICROSECOND).replace(tzinfo=zone)

    return Codec(
        types.ArrayType(types.LongType()),
        [0, 0],
        send,
        lambda column: functions.timestamp_micros(column[0]),
        load,
        lambda label: [(label - EPOCH.replace(tzinfo=datetime.UTC)) // MICROSECOND],
    )


def _array(kind: Any) -> Codec:
    item = codec_of(kind)

    def load(values: list[Any]) -> Any:
        items = [item.read(value) for value in values]
        return np.array(items, float) if isinstance(kind, types.NumericType) else items

    return Codec(
        types.ArrayType(item.sent_type),
        [item.example],
        lambda column: functions.transform(column, lambda value: item.send(value)),
        lambda column: functions.transform(column, lambda value: item.receive(value)),
        load,
    )


def _map(kind: Any) -> Codec:
    """As its entries, since JSON's keys are all text."""
    entry = types.StructType().add("key", kind.keyType).add("value", kind.valueType)
    entries = _array(entry)
    return Codec(
        entries.sent_type,
        entries.example,
        lambda column: entries.send(functions.map_entries(column)),
        lambda column: functions.map_from_entries(entries.receive(column)),
        lambda values: {entry["key"]: entry["value"] for entry in entries.load(values)},
    )


def _struct(fields: Sequence[Any]) -> Codec:
    """Its fields go by their places, since names need not be fit for JSON."""
    parts = [(str(i), field, codec_of(field.dataType)) for i, field in enumerate(fields)]

    def send(column: Any) -> Any:
        sent = [codec.send(column[field.name]).alias(i) for i, field, codec in parts]
        return functions.when(column.isNotNull(), functions.struct(*sent))

    def receive(column: Any) -> Any:
        found = [
            codec.receive(column[i]).alias(field.name, metadata=field.metadata)
            for i, field, codec in parts
        ]
        return functions.when(column.isNotNull(), functions.struct(*found))

    return Codec(
        types.StructType([types.StructField(i, codec.sent_type) for i, _, codec in parts]),
        {i: codec.example for i, _, codec in parts},
        send,
        receive,
        lambda cells: {field.name: codec.read(cells.get(i)) for i, field, codec in parts},
    )
