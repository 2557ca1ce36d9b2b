import os
import shutil
import sys

import pytest

import driftcl
from driftcl.keyed import KeyedLearner
from tests.helpers import drifting_rows

ROWS = [
    {"shop": "pq"[t % 2], "t": t, **x, "y": None if t % 17 == 9 else y}
    for t, (x, y, _) in enumerate(drifting_rows(driftcl.AdaptiveRegressor(), 160, 2))
]


def in_one_process(rows):
    models, found = {}, {}
    for row in rows:
        model = models.setdefault(row["shop"], driftcl.AdaptiveRegressor())
        x = {"x0": row["x0"], "x1": row["x1"]}
        found[row["t"]] = model.predict_one(x)
        if row["y"] is not None:
            model.learn_one(x, row["y"])
    return found


def learner():
    return KeyedLearner(driftcl.AdaptiveRegressor(), "t", "y", ["x0", "x1"])


def test_unsorted_batches_give_the_predictions_of_one_process():
    rows, state, found = ROWS[::2], None, {}
    for batch in (rows[:25][::-1], [], rows[25:][::-1]):
        state, answers = learner().advance(state, batch)
        found |= {row["t"]: answer.value for row, answer in zip(batch, answers, strict=True)}
    assert found == in_one_process(rows)


def test_late_bad_and_unlabelled_rows_are_marked():
    state, _ = learner().advance(None, ROWS[5:8])
    batch = [ROWS[0], ROWS[8], ROWS[9], ROWS[10] | {"x0": float("inf")}, ROWS[11] | {"t": None}]
    statuses = [answer.status for answer in learner().advance(state, batch)[1]]
    assert statuses[:3] == ["late", "learnt", "predicted"]
    assert statuses[3:] == [
        "refused: feature 'x0' must be finite, not inf",
        "refused: 't' is missing",
    ]


def test_ties_do_not_depend_on_the_order_of_arrival():
    rows = [row | {"t": 0} for row in ROWS[:20]]
    assert learner().advance(None, rows)[0] == learner().advance(None, rows[::-1])[0]


def test_spark_restarted_from_its_checkpoint_equals_one_process(tmp_path, monkeypatch):
    sql = pytest.importorskip("pyspark.sql", reason="needs the 'spark' extra")
    if not (shutil.which("java") or "JAVA_HOME" in os.environ):
        pytest.skip("Spark needs Java 17")
    from driftcl.spark import predict_then_learn

    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    settings = {
        "driver.bindAddress": "127.0.0.1",
        "driver.host": "127.0.0.1",
        "ui.enabled": "false",
    }
    settings |= {"sql.shuffle.partitions": "2", "sql.execution.arrow.maxRecordsPerBatch": "16"}
    builder = sql.SparkSession.builder.master("local[1]").config(
        map={f"spark.{k}": v for k, v in settings.items()}
    )
    schema, source, sink = (
        "shop string, t long, x0 double, x1 double, y double",
        tmp_path / "in",
        tmp_path / "out",
    )
    columns = {"model": driftcl.AdaptiveRegressor(), "key": "shop", "order": "t", "target": "y"}
    for part in (ROWS[:70], ROWS[70:]):
        with builder.getOrCreate() as spark:
            spark.createDataFrame(part[::-1], schema).write.mode("append").parquet(str(source))
            stream = predict_then_learn(
                spark.readStream.schema(schema).parquet(str(source)), **columns
            )
            writer = stream.writeStream.option("checkpointLocation", str(tmp_path / "state"))
            assert (
                writer.trigger(availableNow=True).start(str(sink), "parquet").awaitTermination(300)
            )
            streamed = spark.read.parquet(str(sink)).collect()
            batched = predict_then_learn(spark.read.parquet(str(source)), **columns).collect()
    for result in (streamed, batched):
        assert sorted((row.t, row.prediction) for row in result) == sorted(
            in_one_process(ROWS).items()
        )
