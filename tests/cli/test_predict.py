"""`driftcl predict` scores a file, and changes nothing."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

import driftcl
from driftcl.cli import main


@pytest.fixture
def table(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"price": rng.uniform(1, 9, 200).round(2), "shop": ["007", "b"] * 100})
    table["day"] = pd.date_range("2024-01-01", periods=200)
    table["y"] = 30 - 2 * table.price + 5 * (table.shop == "b") + rng.normal(size=200)
    return table


def predicted(capfd, *flags, status=0):
    capfd.readouterr()
    assert main(["predict", "m", *flags]) == status
    captured = capfd.readouterr()
    return [json.loads(line) for line in captured.out.splitlines()], captured.err


WRITERS = {
    "csv": lambda rows: rows.to_csv("new", index=False),
    "semicolons": lambda rows: rows.to_csv("new", index=False, sep=";", decimal=","),
    "jsonl": lambda rows: rows.to_json("new", orient="records", lines=True, date_format="iso"),
    "parquet": lambda rows: rows.to_parquet("new"),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("has_target", [False, True])
def test_it_gives_the_models_predictions_and_intervals(table, write, has_target, tmp_path, capfd):
    table[:180].to_csv("old", index=False)
    main(["run", "--target=y", "--task=shop", "--checkpoint=m", "old"])
    write(table[180:] if has_target else table[180:].drop(columns="y"))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    found, X = pd.DataFrame(predicted(capfd, "new")[0]), table[180:][["price", "day"]]
    model, tasks = driftcl.load("m"), table.shop[180:]
    assert list(found.prediction) == list(model.predict_many(X, tasks))
    assert np.array_equal(found[["lower", "upper"]], model.predict_interval_many(X, 0.9, tasks))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_text_stays_text_in_a_csv(table, tmp_path):
    model = driftcl.BoostedClassifier()
    model.learn_many(table[["price"]], np.where(table.price > 5, "=1+1", "@low"))
    driftcl.save(model, "m")
    rows = [{"n": n, "price": 8} for n in ("=HYPERLINK(1)", "-5", -5, 'a,"b')]
    (tmp_path / "new").write_text("\n".join(map(json.dumps, rows)))
    assert not main(["predict", "m", "new", "--id=n", "-o", "out.csv"])
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["row", "n", "prediction", "probability_=1+1", "probability_@low"]
    assert [row[1] for row in rows] == ["'=HYPERLINK(1)", "-5", "-5", 'a,"b']
    assert (rows[0][2], float(rows[0][3]) > 0.9) == ("'=1+1", True)


@pytest.mark.filterwarnings("default")
def test_bad_rows_and_files_are_named(table, tmp_path, capfd):
    model = driftcl.AdaptiveRegressor()
    model.learn_many(table[["price", "shop"]].replace("007", "a"), table.y)
    driftcl.save(model, "m")
    (tmp_path / "new").write_text("price\n1\ntbd\n3\n")
    answers, messages = predicted(capfd, "new")
    assert [answer["row"] for answer in answers] == [1, 3]
    assert "line 3, column 'price'" in messages
    assert "'shop', which the file lacks" in messages
    assert "line 3" in predicted(capfd, "new", "--strict", status=2)[1]
    assert "would overwrite" in predicted(capfd, "new", "-o", "m", status=2)[1]
    (tmp_path / "new").write_text("cost,town\n1,a\n")
    assert "'cost'" in predicted(capfd, "new", "-o", "out", status=2)[1]
    assert not (tmp_path / "out").exists()
