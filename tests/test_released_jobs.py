"""Jobs saved in format 2 or later go on from their place, and join their late labels."""

import shutil

import pytest

from tests import spark_queries
from tests.fixtures import jobs, records
from tests.fixtures.records import assert_close, every_format, recorded, saved
from tests.test_spark import spark  # noqa: F401 (a fixture)


@every_format
@pytest.mark.parametrize("name", jobs.RUNS)
def test_run_resumes_on_a_longer_file(folder, name, tmp_path):
    run, expected = jobs.RUNS[name], recorded(folder, name)
    assert records.checksum(run.events()) == expected["stream checksum"], "the stream has changed"
    (tmp_path / "job.driftcl").write_bytes(saved(folder, f"{name}.driftcl"))
    assert jobs.status(tmp_path) == (expected["status"], pytest.approx(expected["running loss"]))

    # The second start reads what the first one saved, while some of the old rows still wait.
    lines = run.resume(tmp_path, 10) + run.resume(tmp_path)
    if run.cut and lines[0]["row"] == expected["rows"][0] - 1:
        del lines[0]  # the unfinished row is answered again if a last digit has changed
    assert [line["row"] for line in lines] == expected["rows"]
    for key, value in expected["first line"].items():
        if run.cut and key == "prediction":  # it follows a row that today's stages have learnt
            assert lines[0][key] == pytest.approx(value, abs=expected["spread"] / 100)
        elif isinstance(value, float | dict):
            assert_close(lines[0][key], value, expected["spread"], key)
        else:
            assert lines[0][key] == value
    records.assert_learns_as_well(run.losses(lines), expected["loss"])
    running_loss = pytest.approx(expected["later running loss"], rel=0.05)
    assert jobs.status(tmp_path) == (expected["later status"], running_loss)


@every_format
@pytest.mark.parametrize("name", jobs.KEYS)
def test_a_keys_state_goes_on(folder, name):
    key, expected = jobs.KEYS[name], recorded(folder, name)
    assert records.checksum(key.events()) == expected["stream checksum"], "the stream has changed"
    served = key.resume(saved(folder, f"{name}.driftcl"))
    assert [prediction.status for _, prediction in served] == expected["statuses"].split()
    first, numbers = served[0][1], expected["first answer"]
    numbers = sorted(numbers) if first.probabilities else numbers  # their order has changed
    assert_close(jobs.numbers(first), numbers, expected["spread"])
    records.assert_learns_as_well(key.losses(served), expected["loss"])


@every_format
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:PySpark does not yet")
def test_a_spark_query_restarts(folder, spark, tmp_path):  # noqa: F811
    expected, (_, after, targets) = recorded(folder, "spark-query"), jobs.query_events()
    (tmp_path / "query.zip").write_bytes(saved(folder, "spark-query.zip"))
    shutil.unpack_archive(tmp_path / "query.zip", tmp_path)
    spark_queries.move_input(tmp_path, "FOLDER", tmp_path.as_uri())
    found = jobs.query(spark, tmp_path, after)
    assert [row.status for row in found] == expected["statuses"].split()
    asked = [row for row in found if row.prediction is not None]
    assert_close(asked[0].prediction, expected["first answer"], expected["spread"])
    errors = [abs(row.prediction - targets[row.n]) for row in asked]
    records.assert_learns_as_well(errors, expected["loss"])
