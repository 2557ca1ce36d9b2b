"""One model for each key, in Spark's own state store. Needs the `spark` extra and Java 17."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from river import base

from driftcl.keyed import KeyedLearner
from driftcl.streams._frame import no_such_column

try:
    import pandas
    from pyspark.sql import types
except ImportError as error:
    raise ImportError("driftcl.spark needs PySpark: install driftcl's 'spark' extra") from error

__all__ = ["predict_then_learn"]

_ADDED = ("prediction", "status")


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
) -> Any:
    """Add test-then-train `prediction` and `status` columns to a streaming or batch frame.

    Each key has its own copy of the model. On a stream, write the result in append mode with a
    `checkpointLocation`: the models are then restored with the query. `keyed.KeyedLearner` gives
    the rules for order, late rows and bad rows. One key's batch must fit in a worker's memory.

    Parameters
    ----------
    frame
        A Spark DataFrame.
    model
        The model that each key starts from.
    key
        The column, or columns, that choose the model.
    order
        The column that each key's batch is sorted by.
    target
        The column to predict. Where it is null, the row is only predicted.
    features
        By default, all the other columns.
    task
        The column of task ids, if there is one.
    allow_pickle
        As for `driftcl.save`.
    """
    keys = [key] if isinstance(key, str) else list(key)
    named = [*keys, order, target, *([] if task is None else [task])]
    if features is None:
        features = [name for name in frame.columns if name not in named]
    for name in [*named, *features]:
        if name not in frame.columns:
            raise ValueError(no_such_column(name, frame.columns))
    if clash := {name.lower() for name in frame.columns} & set(_ADDED):
        raise ValueError(f"rename the column {clash.pop()!r}: the result has one of that name")
    learner = KeyedLearner(model, order, target, tuple(features), task, allow_pickle)
    kind = (
        frame.schema[target].dataType if isinstance(model, base.Classifier) else types.DoubleType()
    )
    added = map(types.StructField, _ADDED, (kind, types.StringType()))
    schema = types.StructType([*frame.schema.fields, *added])

    def on_batch(rows: pandas.DataFrame) -> pandas.DataFrame:
        return _advance(learner, None, rows)[1]

    def on_stream(_: Any, parts: Iterable[Any], state: Any) -> Iterator[Any]:
        # Spark hands one key's batch over in parts, and only the whole can be sorted.
        rows = pandas.concat(list(parts), ignore_index=True)
        saved, result = _advance(learner, state.get[0] if state.exists else None, rows)
        state.update((saved,))
        yield result

    groups = frame.groupBy(*(frame["`" + name.replace("`", "``") + "`"] for name in keys))
    if frame.isStreaming:
        return groups.applyInPandasWithState(
            on_stream, schema, "model binary", "append", "NoTimeout"
        )
    return groups.applyInPandas(on_batch, schema)


def _advance(learner: KeyedLearner, state: bytes | None, rows: Any) -> tuple[bytes, Any]:
    state, answers = learner.advance(state, rows.to_dict("records"))
    values, statuses = zip(*answers, strict=True)
    return state, rows.assign(prediction=pandas.Series(values, rows.index, object), status=statuses)
