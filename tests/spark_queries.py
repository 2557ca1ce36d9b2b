"""A local Spark session, and the query that `fixtures/format-1/spark-query.zip` was made with.

That file is a query's checkpoint after the first 60 of `ROWS`. It was written by
`python -m tests.spark_queries FILE`, with a driftcl that saves format 1, and never changes.
"""

import datetime
import os
import shutil
import sys
import tempfile
from pathlib import Path

import driftcl

SCHEMA = "shop string, time timestamp, week timestamp, x double, y double"
START = datetime.datetime(2024, 6, 3, tzinfo=datetime.UTC)
ROWS = [
    ("pq"[i % 2], START + datetime.timedelta(hours=i), START, i % 7 / 2, (3, -5)[i % 2] * (i % 7))
    for i in range(100)
]
ROWS = [(*row[:-1], float(row[-1])) for row in ROWS]


def session():
    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "driver.bindAddress": "127.0.0.1",
        "driver.host": "127.0.0.1",
        "ui.enabled": "false",
        "ui.showConsoleProgress": "false",
        "sql.shuffle.partitions": "1",
        "sql.execution.arrow.maxRecordsPerBatch": "16",
        "sql.session.timeZone": "Europe/Berlin",
    }
    settings = {f"spark.{name}": value for name, value in settings.items()}
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()


def stream(spark, folder, rows, schema, **arguments):
    """Add rows to a query's input, start it from its checkpoint, and return what it answers."""
    from driftcl.spark import predict_then_learn

    source, found = str(folder / "in"), []
    spark.createDataFrame(rows, schema).write.mode("append").parquet(source)
    result = predict_then_learn(spark.readStream.schema(schema).parquet(source), **arguments)
    writer = result.writeStream.foreachBatch(lambda batch, _: found.extend(batch.collect()))
    writer = writer.option("checkpointLocation", str(folder / "state"))
    assert writer.trigger(availableNow=True).start().awaitTermination(300)
    return found


def released_query(spark, folder, rows):
    columns = {"key": "shop", "order": "time", "target": "y", "task": "week"}
    return stream(spark, folder, rows, SCHEMA, model=driftcl.AdaptiveRegressor(), **columns)


def move_input(folder, old, new):
    """A query's checkpoint names its input files in full."""
    log = folder / "state/sources/0/0"
    log.write_text(log.read_text().replace(old, new))
    log.with_name(".0.crc").unlink(missing_ok=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, session() as spark:
        released_query(spark, Path(scratch), ROWS[:60])
        move_input(Path(scratch), Path(scratch).as_uri(), "FOLDER")
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", Path(scratch, "state"))
