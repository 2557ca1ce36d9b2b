"""One model for each key, in Spark's own state store. Needs the `spark` extra and Java 17."""

from __future__ import annotations

import contextlib
import datetime
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from river import base

from driftcl.core._checks import check_positive
from driftcl.core._learner import Learner
from driftcl.core._notices import warn
from driftcl.core._protocol import last_step
from driftcl.keyed import KeyedLearner, Prediction
from driftcl.replay import TorchNetwork
from driftcl.replay._rehearsal import RehearsalLearner
from driftcl.streams._frame import no_such_column

try:
    import pandas
    from pyspark.sql import functions, types

    from driftcl.serving._spark_types import codec_of, dump_float
except ImportError as error:
    raise ImportError("driftcl.spark needs PySpark: install driftcl's 'spark' extra") from error

__all__ = ["predict_then_learn"]


def predict_then_learn(
    frame: Any,
    model: Any,
    key: str | Sequence[str],
    order: str,
    target: str,
    *,
    features: Sequence[str] | None = None,
    task: str | None = None,
    allow_pickle: bool = False,
    id: str | None = None,
    max_waiting: int = KeyedLearner.max_waiting,
    default_label: Any = None,
    interval: float | None = None,
    probabilities: bool = False,
    expire_after: datetime.timedelta | float | None = None,
) -> Any:
    """Add test-then-train `prediction` and `status` columns to a streaming or batch frame.

    Each key has its own copy of the model. On a stream, write the result in append mode with a
    `checkpointLocation`: the models are then restored with the query. `keyed.KeyedLearner` gives
    the rules for order, late rows and bad rows. One key's batch must fit in a worker's memory.

    Parameters
    ----------
    frame
        A Spark DataFrame. Its columns come back with the same values, and nullable.
    model
        The model that each key starts from.
    key
        The column, or columns, that choose the model.
    order
        The column that each key's batch is sorted by.
    target
        The column to predict. Where it is null, the row is only predicted.
    features
        By default, all the other columns. Those of a type that the model cannot read are left
        out, with a warning.
    task
        The column of task ids, if there is one.
    allow_pickle
        As for `driftcl.save`.
    id, max_waiting, default_label
        For labels that come in later rows, as for `keyed.KeyedLearner`. Such a row needs the
        key, an order, the id and the target.
    interval
        The level of an interval, which adds the columns `lower` and `upper`.
    probabilities
        Whether to add a column `probabilities`, with a map from each label.
    expire_after
        On a stream, drop the model and the waiting rows of a key that has had no row for this long:
        a timedelta, or seconds by the clock. Spark cannot add it to a query that has already run.
    """
    keys = [key] if isinstance(key, str) else list(key)
    features = [features] if isinstance(features, str) else features
    named = [*keys, order, target, *(name for name in (task, id) if name is not None)]
    for name in [*named, *(features or ())]:
        if name not in frame.columns:
            raise ValueError(no_such_column(name, frame.columns))
    if target in keys:
        raise ValueError(f"the target {target!r} cannot also choose the model; take it out of key")
    kind = frame.schema[order].dataType
    if isinstance(kind, types.ArrayType | types.MapType | types.StructType):
        raise TypeError(
            f"the order {order!r} is {kind.simpleString()}; use a column with one value in each row"
        )
    if features is None:
        features = [name for name in frame.columns if name not in named]
        if unread := _unreadable(model, frame.schema, features):
            warn("unread columns", f"left out of the features: {_listed(unread, model)}")
        features = [name for name in features if name not in unread]
    elif unread := _unreadable(model, frame.schema, features):
        raise TypeError(f"features has {_listed(unread, model)}")
    learner = KeyedLearner(
        model,
        order,
        target,
        tuple(features),
        task,
        allow_pickle,
        id,
        max_waiting,
        default_label,
        interval,
        probabilities,
    )
    return _Query(learner, frame.schema, _milliseconds(expire_after)).apply(frame, keys)


def _milliseconds(duration: Any) -> int | None:
    return None if duration is None else math.ceil(1000 * check_positive("expire_after", duration))


def _unreadable(model: Any, schema: Any, names: Iterable[str]) -> dict[str, str]:
    """The columns of a type that the model refuses. Only driftcl's own learners can be asked."""
    if not issubclass(type(model), Learner) or isinstance(model, RehearsalLearner):
        return {}
    if isinstance(getattr(model, "network", None), TorchNetwork):  # it is for the encoder to say
        return {}
    untrained: Any = model.clone()
    found = {}
    for name in names:
        codec = codec_of(schema[name].dataType)
        try:
            untrained.predict_one({name: codec.load(codec.example)})
        except (TypeError, ValueError):
            found[name] = schema[name].dataType.simpleString()
    return found


def _listed(columns: dict[str, str], model: Any) -> str:
    listed = ", ".join(f"{name!r} ({kind})" for name, kind in columns.items())
    return f"{listed}, which {type(model).__name__} cannot read"


def _check_default(label: Any, target: Any) -> None:
    """It is learnt as a class, and must come back as a prediction of the target's type."""
    codec = codec_of(target.dataType)
    with contextlib.suppress(TypeError, ValueError, AttributeError, ArithmeticError):
        if codec.read(codec.write(label)) == label:
            return
    raise TypeError(
        f"default_label={label!r} is not a value of the column {target.name!r} "
        f"({target.dataType.simpleString()})"
    )


class _Query:
    """Sends each row to its key's model as JSON, and takes that text back with the answer.

    It stays with `applyInPandasWithState`: Spark cannot restart a query under another operator.
    """

    def __init__(self, learner: KeyedLearner, schema: Any, timeout: int | None = None) -> None:
        self._learner, self._schema, self._timeout = learner, schema, timeout
        classifies = isinstance(last_step(learner.model), base.Classifier)
        label = schema[learner.target].dataType if classifies else types.DoubleType()
        self._added = types.StructType().add("prediction", label).add("status", "string")
        if learner.interval is not None:
            self._added.add("lower", "double").add("upper", "double")
        if learner.probabilities:
            self._added.add("probabilities", types.MapType(label, types.DoubleType()))
        if clash := {name.lower() for name in schema.names} & set(self._added.names):
            raise ValueError(f"rename the column {clash.pop()!r}: the result has one of that name")
        if classifies and learner.default_label is not None:
            _check_default(learner.default_label, schema[learner.target])
        self._label = label

    def apply(self, frame: Any, keys: Sequence[str]) -> Any:
        # PySpark looks columns up by their bare names, so it must see only harmless ones.
        plain = [types.StructField(f"c{i}", f.dataType) for i, f in enumerate(self._schema)]
        row, answer = codec_of(types.StructType(plain)), codec_of(self._added)
        names = [field.name for field in plain]
        columns = [functions.col(names[self._schema.names.index(name)]) for name in keys]
        groups = (
            frame.toDF(*names)
            .select(
                functions.to_json(row.send(functions.struct(*names))).alias("row"),
                *(column.alias(f"key{i}") for i, column in enumerate(columns)),
            )
            .groupBy(*(f"key{i}" for i in range(len(keys))))
        )
        result = "row string, answer string"
        if frame.isStreaming:
            timeout = "ProcessingTimeTimeout" if self._timeout else "NoTimeout"
            answered = groups.applyInPandasWithState(
                self._on_stream, result, "model binary", "append", timeout
            )
        else:
            answered = groups.applyInPandas(lambda rows: self._advance(None, rows)[1], result)
        strictly = {"mode": "FAILFAST"}
        parsed = answered.select(
            functions.from_json("row", row.sent_type, strictly).alias("row"),
            functions.from_json("answer", answer.sent_type, strictly).alias("answer"),
        )
        return parsed.select(
            *(
                codec_of(field.dataType)
                .receive(parsed[part][str(i)])
                .alias(field.name, metadata=field.metadata)
                for part, fields in [("row", self._schema), ("answer", self._added)]
                for i, field in enumerate(fields)
            )
        )

    def _on_stream(self, _: Any, parts: Iterable[Any], state: Any) -> Iterator[Any]:
        if state.hasTimedOut:
            state.remove()
            return
        # Spark hands one key's batch over in parts, and only the whole can be sorted.
        rows = pandas.concat(list(parts), ignore_index=True)
        saved, result = self._advance(state.get[0] if state.exists else None, rows)
        state.update((saved,))
        if self._timeout:
            state.setTimeoutDuration(self._timeout)
        yield result

    def _advance(self, state: bytes | None, frame: Any) -> tuple[bytes, Any]:
        read, texts = self._row_reader(), frame["row"].tolist()
        answers, rows = {}, {}
        for i, text in enumerate(texts):
            try:
                rows[i] = read(json.loads(text))
            except (TypeError, ValueError) as error:
                answers[i] = Prediction(None, f"refused: {error}")
        state, found = self._learner.advance(state, rows.values())
        answers |= zip(rows, found, strict=True)
        write = self._answer_writer()
        written = [write(answers[i]) for i in range(len(texts))]
        return state, pandas.DataFrame({"row": texts, "answer": written})

    def _row_reader(self) -> Any:
        learner = self._learner
        used = {learner.order, learner.target, learner.task, learner.id, *learner.features}
        # The other columns stay as JSON. They only serve to break ties.
        columns = [
            (str(i), field.name, codec_of(field.dataType).read if field.name in used else repr)
            for i, field in enumerate(self._schema)
        ]

        def read(cells: dict[str, Any]) -> dict[str, Any]:
            row: dict[str, Any] = {}
            for place, name, load in columns:
                try:
                    row[name] = load(cells.get(place))
                except (TypeError, ValueError, OverflowError) as error:  # such as the year 10000
                    raise ValueError(f"{name!r} cannot be read: {error}") from None
            task = learner.task
            if task and task != learner.order and isinstance(row[task], datetime.datetime):
                row[task] = row[task].replace(tzinfo=None)  # as stored models know their tasks
            return row

        return read

    def _answer_writer(self) -> Any:
        label, text = codec_of(self._label).write, codec_of(types.StringType()).write

        def write(answer: Prediction) -> str:
            cells = [label(answer.value), text(answer.status)]
            if answer.interval is not None:
                cells += map(dump_float, (answer.interval.lower, answer.interval.upper))
            if answer.probabilities is not None:
                pairs = ((label(k), dump_float(p)) for k, p in answer.probabilities.items())
                cells.append([{"0": k, "1": p} for k, p in pairs if k is not None])
            return json.dumps(dict(enumerate(cells)))

        return write
