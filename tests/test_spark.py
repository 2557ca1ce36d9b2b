"""On a real local Spark session."""

import datetime
import math
import os
import shutil
from pathlib import Path

import pytest

import driftcl
from tests import spark_queries
from tests.test_keyed import LATE_ROWS, ROWS, in_one_process, with_labels_five_rows_late

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:PySpark does not yet")]
COLUMNS = {"key": "shop", "order": "t", "target": "y"}


@pytest.fixture(scope="module")
def spark():
    pytest.importorskip("pyspark.sql", reason="needs the 'spark' extra")
    if not (shutil.which("java") or "JAVA_HOME" in os.environ):
        pytest.skip("Spark needs Java 17")
    with spark_queries.session() as session:
        yield session


def served(frame, model=None, **arguments):
    from driftcl.spark import predict_then_learn

    return predict_then_learn(frame, model or driftcl.AdaptiveRegressor(), **COLUMNS | arguments)


def test_a_restarted_query_and_a_batch_equal_one_process(spark, tmp_path):
    schema, streamed = "shop string, t long, x0 double, x1 double, y double", []
    for part in (ROWS[:70], ROWS[70:]):
        model = driftcl.AdaptiveRegressor()
        streamed += spark_queries.stream(
            spark, tmp_path, part[::-1], schema, model=model, **COLUMNS
        )
    for result in (streamed, served(spark.createDataFrame(ROWS, schema)).collect()):
        assert {row.t: row.prediction for row in result} == in_one_process(ROWS)
        assert len(result) == len(ROWS)


def test_late_labels_are_joined_across_a_restart_with_boosted_intervals(spark, tmp_path):
    schema, found = "shop string, t long, n long, x0 double, x1 double, y double", []
    rows = [row | {"shop": "p"} for row in LATE_ROWS]
    for part in (rows[:101], rows[101:]):
        arguments = COLUMNS | {"model": driftcl.BoostedRegressor(), "id": "n", "interval": 0.8}
        found += spark_queries.stream(spark, tmp_path, part, schema, **arguments)
    _, expected = with_labels_five_rows_late(driftcl.BoostedRegressor(delay=5))
    asked = {row.n: (row.prediction, row.lower, row.upper) for row in found if row.y is None}
    assert asked == expected
    labels = {(row.status, row.prediction, row.lower) for row in found if row.y is not None}
    assert labels == {("joined", None, None)}


def test_a_key_that_has_had_no_row_for_long_starts_afresh(spark, tmp_path):
    def first_prediction(t, shop):
        arguments = COLUMNS | {"model": driftcl.AdaptiveRegressor(), "expire_after": 0.001}
        schema = "shop string, t long, y double"
        (row,) = spark_queries.stream(spark, tmp_path, [(shop, t, 5.0)], schema, **arguments)
        return row.prediction

    spark.conf.set(setting := "spark.sql.streaming.noDataMicroBatches.enabled", "false")
    found = [first_prediction(*row) for row in enumerate("ppqp")]
    spark.conf.unset(setting)
    assert found == [0, 5, 0, 0]


def test_a_query_of_the_first_release_restarts(spark, tmp_path):
    fixture = Path(__file__).parent / "fixtures/format-1/spark-query.zip"
    shutil.unpack_archive(fixture, tmp_path / "state")
    spark_queries.move_input(tmp_path, "FOLDER", tmp_path.as_uri())
    # Shop q's latest row was number 59. An hour on either side of it shows the zone is allowed for.
    rows = [spark_queries.ROWS[58], *spark_queries.ROWS[60:]]
    rows[0] = ("q", *rows[0][1:-1], -10.0)
    found = sorted(spark_queries.released_query(spark, tmp_path, rows), key=lambda row: row.time)
    assert [row.status for row in found] == ["late"] + ["learnt"] * 40
    assert [row.prediction for row in found] == pytest.approx([row.y for row in found], abs=0.5)


AWKWARD = {
    "big": ("long", "9007199254740993", "NULL", "-9223372036854775808"),
    "double": ("double", "'NaN'", "NULL", "'-0.0'"),
    "float": ("float", "0.1", "'-Infinity'", "'1.4E-45'"),
    "money": ("decimal(38,18)", "'12345678901234567890.123456789012345678'", "NULL", "'1E-18'"),
    "a.b": ("string", "'NULL'", "''", "X'C328FF'"),
    "a `b` c": ("binary", "X'00FF'", "X''", "NULL"),
    "twice": ("timestamp", "'2024-10-27 00:30:00.000001Z'", "'2024-10-27 01:30:00Z'", "NULL"),
    "ends": ("timestamp", "'0001-01-01 00:00:00Z'", "'1582-10-10'", "'12345-01-01'"),
    "clock": ("timestamp_ntz", "'2024-03-31 02:30:00.5'", "NULL", "'0001-01-01'"),
    "day": ("date", "'1582-10-10'", "NULL", "'9999-12-31'"),
    "wait": ("interval day to second", "'-3 04:05:06.000007'", "NULL", "'0 0:0:0'"),
    "months": ("interval year to month", "'1-2'", "NULL", "'-0-1'"),
    "list": ("array<long>", "array(9007199254740993, NULL)", "array()", "NULL"),
    "map": ("map<int,double>", "map(2, double('NaN'), 1, NULL)", "map()", "NULL"),
    "nest": (
        "struct<`x.y`:long,z:array<timestamp>>",
        "struct(9007199254740993, array(timestamp'2024-10-27 01:30:00Z'))",
        "struct(NULL, NULL)",
        "NULL",
    ),
    "row": ("boolean", "true", "NULL", "false"),
}


def test_input_columns_come_back_exactly(spark, tmp_path):
    from pyspark.sql import functions

    selects = [
        f"SELECT 'p' AS `k.k`, {i} AS t, 1.5D AS y, "
        + ", ".join(f"CAST({values[i]} AS {kind})" for kind, *values in AWKWARD.values())
        for i in range(3)
    ]
    frame = spark.sql(" UNION ALL ".join(selects)).toDF("k.k", "t", "y", *AWKWARD)
    frame = frame.withMetadata("big", {"comment": "kept"})
    frame.write.parquet(str(tmp_path / "in"))
    frame = spark.read.parquet(str(tmp_path / "in"))
    arguments = {"key": "k.k", "features": ["a.b", "twice", "wait", "money", "map"]}
    streamed = served(
        spark.readStream.schema(frame.schema).parquet(str(tmp_path / "in")), **arguments
    )
    writer = streamed.writeStream.option("checkpointLocation", str(tmp_path / "state"))
    assert writer.trigger(availableNow=True).start(str(tmp_path / "out")).awaitTermination(300)

    def exactly(table):
        """As Spark prints them, with the zone's offset, since Python's values would lose some."""
        columns = [functions.col("`" + name.replace("`", "``") + "`") for name in frame.columns]
        hashed = [c for name, c in zip(frame.columns, columns, strict=True) if name != "map"]
        return sorted(
            table.select(
                functions.xxhash64(*hashed), *(c.cast("string") for c in columns)
            ).collect()
        )

    for result in (served(frame, **arguments), spark.read.parquet(str(tmp_path / "out"))):
        assert result.schema.fields[:-2] == frame.schema.fields
        assert exactly(result) == exactly(frame)
        assert [row.status for row in result.select("status").collect()] == ["learnt"] * 3


def test_long_ids_and_orders_stay_apart(spark):
    big = 2**53
    rows = [("p", big + i, big + i % 2, 10.0 * (i % 2)) for i in range(60)]
    frame = spark.createDataFrame(
        [*rows[::-1], ("p", None, None, 1.0)], "shop string, t long, k long, y double"
    )
    model, expected = driftcl.AdaptiveRegressor(), {None: None}
    for _, t, task, y in rows:
        expected[t] = model.predict_one({}, task)
        model.learn_one({}, y, task=task)
    assert {row.t: row.prediction for row in served(frame, task="k").collect()} == expected


def test_the_hour_that_repeats_is_ordered_by_the_instant_and_read_by_the_clock(spark):
    start = datetime.datetime(2024, 10, 27, tzinfo=datetime.UTC)  # 02:00 in Berlin, the first time
    rows = [("p", start + datetime.timedelta(minutes=5 * i), i, float(i)) for i in range(24)]
    frame = spark.createDataFrame(rows[::-1], "shop string, t timestamp, i int, y double")
    model, expected = driftcl.AdaptiveRegressor(), {}
    for *_, i, y in rows:
        x = {"t": datetime.datetime(2024, 10, 27, 2)}
        expected[i] = model.predict_one(x)
        model.learn_one(x, y)
    assert {row.i: row.prediction for row in served(frame, features=["t"]).collect()} == expected


@pytest.mark.parametrize(("kind", "labels"), [("string", ["ham", "spam"]), ("int", [7, 9])])
def test_a_binary_classifier_answers_null_until_it_has_a_label(spark, kind, labels):
    rows = [("p", t, (-1.0, 1.0)[t % 2], labels[t % 2]) for t in range(60)]
    frame = spark.createDataFrame(rows, f"shop string, t int, x double, y {kind}")
    result = served(frame, driftcl.ProxClassifier(), probabilities=True).orderBy("t").collect()
    assert [row.prediction for row in result[:2] + result[-2:]] == [None, labels[0], *labels]
    assert result[-1].probabilities[labels[1]] > 0.5
    assert math.fsum(result[-1].probabilities.values()) == pytest.approx(1)


def test_a_column_that_the_model_cannot_read_is_left_out_or_refused(spark):
    rows = [("p", t, 1.0, datetime.date(2024, 1, 1), 2.0) for t in range(3)]
    frame = spark.createDataFrame(rows, "shop string, t int, x double, d date, y double")
    with pytest.warns(UserWarning, match=r"left out of the features: 'd' \(date\), which Prox"):
        result = served(frame, driftcl.ProxRegressor())
    assert {row.status for row in result.collect()} == {"learnt"}
    with pytest.raises(TypeError, match=r"features has 'd' \(date\)"):
        served(frame, driftcl.ProxRegressor(), features=["x", "d"])


def test_tied_rows_do_not_give_their_labels_away(spark):
    rows = [("p", 0, t < 250) for t in range(500)]
    frame = spark.createDataFrame(rows, "shop string, t int, y boolean")
    result = served(frame, driftcl.AdaptiveClassifier()).collect()
    assert 200 < sum(row.prediction == row.y for row in result) < 300


@pytest.mark.parametrize(("kind", "right", "wrong"), [("string", "0", 0), ("int", 0, "no")])
def test_a_default_label_must_be_of_the_type_of_the_target(spark, kind, right, wrong):
    frame = spark.createDataFrame([], f"shop string, t int, n int, y {kind}")
    served(frame, driftcl.AdaptiveClassifier(), id="n", default_label=right)
    with pytest.raises(TypeError, match=rf"not a value of the column 'y' \({kind}\)"):
        served(frame, driftcl.AdaptiveClassifier(), id="n", default_label=wrong)


def test_a_key_that_tells_the_target_and_an_order_of_many_values_are_refused(spark):
    frame = spark.createDataFrame([], "shop string, t long, at array<int>, price double, y double")
    with pytest.raises(ValueError, match="take it out of key"):
        served(frame, key=["shop", "y"])
    with pytest.raises(TypeError, match="the order 'at' is array<int>"):
        served(frame, order="at", features="price")


def test_an_unknown_label_with_empty_collections_is_not_learnt(spark):
    schema = "shop string, t long, n long, tags array<string>, user struct<age:long>, y double"
    rows = [("p", 1, 1, ["a"], (30,), None), ("p", 2, 9, [], (None,), 4.0)]
    found = served(spark.createDataFrame(rows, schema), id="n").collect()
    assert {row.t: row.status for row in found} == {1: "waiting", 2: "unknown"}
