"""`run` reads a file as `from_file` does, and one odd cell or line costs one row."""

import datetime
import json
import subprocess
import sys

import numpy as np
import pytest

import driftcl
from driftcl.cli import main
from driftcl.streams import from_file
from tests.helpers import state

PRICES = np.random.default_rng(0).uniform(1000, 2000, 600).round(1).tolist()
CLEAN = [f"{price},{price / 10}" for price in PRICES]


def learnt_from_file():
    model = driftcl.AdaptiveRegressor()
    for x, y in from_file("input", "y"):
        model.predict_one(x)
        model.learn_one(x, y)
    return state(model)


@pytest.mark.parametrize("first", ["tbd,150", "EUR,kg"])
def test_a_word_in_the_first_row_is_one_bad_row(run, first):
    answers, messages = run("\n".join(["price,y", first, *CLEAN, ""]))
    assert " 1 bad rows skipped" in messages
    assert answers[-1]["prediction"] == pytest.approx(PRICES[-1] / 10, abs=0.1)


@pytest.mark.parametrize("stray", [["n/a"], [1, 2]])
def test_a_list_among_numbers_is_one_bad_row(run, stray):
    rows = [{"price": price, "y": 1} for price in [*PRICES[:50], stray, *PRICES[:50]]]
    assert "100 rows learnt, 0 without a target, 1 bad" in run("\n".join(map(json.dumps, rows)))[1]
    assert driftcl.load("model").feature_type("price") is float


def test_one_leading_zero_does_not_make_prices_codes(run):
    run("\n".join(["price,y", *[f"{i}.5,1" for i in range(100)], "007,1", ""]))
    assert driftcl.load("model").feature_type("price") is float


@pytest.mark.parametrize(
    ("first", "rest", "kind"),
    [(["tbd"] * 5, PRICES[:40], float), (["S"], [10, 12, 14, "M", "L"] * 20, str)],
)
def test_a_column_that_few_cells_settled_is_reviewed_after_a_restart(run, first, rest, kind):
    for name, cells in [("first", first), ("rest", rest)]:
        assert " 0 bad" in run("a,y\n" + "".join(f"{it},1\n" for it in cells), name=name)[1]
    assert driftcl.load("model").feature_type("a") is kind


def test_a_word_among_dates_is_one_bad_row(run):
    assert " 1 bad rows skipped" in run("day,y\ntbd,1\n" + "2024-01-31,2\n" * 20)[1]
    assert driftcl.load("model").feature_type("day") is datetime.datetime


@pytest.mark.parametrize("is_json", [False, True])
def test_a_pipe_that_waits_for_each_answer_recovers_from_a_first_word(is_json, tmp_path):
    command = [sys.executable, "-m", "driftcl", "run", "--target=y", f"--checkpoint={tmp_path}/m"]
    lines = ["price,y\ntbd,150", *CLEAN[:80]]
    if is_json:
        lines = [
            json.dumps({"price": p, "y": 150 if p == "tbd" else p / 10})
            for p in ["tbd", *PRICES[:80]]
        ]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        for line in lines:
            print(line, file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
    assert answer["prediction"] == pytest.approx(PRICES[79] / 10, abs=2)
    assert driftcl.load(tmp_path / "m").feature_type("price") is float


FILES = {
    "decimal commas": "p;y\n1822;3\n1822,7;4,5\n1.000;2\n",
    "day first": "d;y\n01.02.2024;1\n02.02.2024;2\n31.01.2024;3\n",
    "settled very late": "d;y\n" + "01.02.2024;1\n" * 60 + "31.01.2024;3\n",
    "months": "m,y\n2010-11,1\n2010-12,2\n2011-01,3\n",
    "a late id": "shop,y\n12,1\n13,2\n007,3\n",
    "levels past 64 bits": '{"c":"a","y":1}\n{"c":"b","y":1}\n{"c":"c","y":1}\n'
    + "".join(f'{{"c":{2**70 + i},"y":{i}}}\n' for i in range(2)),
}


@pytest.mark.filterwarnings("ignore::driftcl.DriftclWarning")
@pytest.mark.parametrize("case", FILES)
def test_it_learns_what_from_file_gives(run, case, monkeypatch):
    monkeypatch.setattr("driftcl.serving._columns.SCANNED_CELLS", 50)
    assert " 0 bad rows skipped" in run(FILES[case])[1]
    assert state(driftcl.load("model")) == learnt_from_file()


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ('{"town": "Mü'.encode()[:-1], "not utf-8"),
        (b'{"town": "a", "town" : "b", "y": 1}', "'town' appears twice"),
        (b'{"a":' * 1000 + b"1" + b"}" * 1000, "nested more than"),
        (b'{"y": 1, "town":' + b"[" * 1000 + b"]" * 1000 + b"}", "nested more than"),
        (b'{"town": "a", "y": [1]}', "line 2"),
    ],
    ids=["torn", "repeated key", "deep object", "deep list", "list for a target"],
)
def test_one_bad_line_of_json_is_one_bad_row(bad, message, tmp_path, capfd):
    good = '{"town": "München", "y": 1}\n'.encode()
    (tmp_path / "input").write_bytes(good + bad + b"\n" + good * 2)
    files = [f"--checkpoint={tmp_path}/m", f"{tmp_path}/input"]
    assert not main(["run", "--target=y", "--model=adaptive", *files])
    messages = capfd.readouterr().err
    assert message in messages
    assert "3 rows learnt, 0 without a target, 1 bad rows" in messages
    assert list(driftcl.load(tmp_path / "m").coefficients()) == ["town=München"]


def test_going_on_in_python_finds_the_same_classes(run):
    run("x,y\n" + "1,1\n-1,0\n" * 20, "--classify")
    model = driftcl.load("model")
    for x, y in from_file("input", "y"):
        model.learn_one(x, y)
    assert model.classes == ["0", "1"]
