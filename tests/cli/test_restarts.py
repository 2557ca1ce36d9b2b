"""Files that grow in the middle of a line, and advice that must work when it is followed."""

import json
import os
import zlib
from datetime import datetime

import pytest

import driftcl
from driftcl import checkpoint
from tests.helpers import state

GROWING = {
    "csv": ('y,x,c\n10,1.25,a\n20,2.5,"b, c"\r\n35,-3,é\n', []),
    "late": ("n,x,y\na,1.5,\nb,2,7\na,,10\n", ["--id=n"]),
    "json": ('{"x": 1, "y": 10}\n{"x": 2, "y": 20}\n', []),
}


def one_run(run, content, *flags):
    """The answers and the model of a new checkpoint."""
    if os.path.exists("model"):
        os.remove("model")
    return run(content, *flags)[0], state(driftcl.load("model"))


@pytest.mark.parametrize("case", GROWING)
def test_a_file_that_grows_by_single_characters_ends_as_one_run(run, case):
    content, flags = GROWING[case]
    answers = {}
    for end in range(content.index("\n") + 1, len(content) + 1):
        answers |= {answer["row"]: answer for answer in run(content[:end], *flags)[0]}
    found = state(driftcl.load("model"))
    expected, model = one_run(run, content, *flags)
    assert ([answers[answer["row"]] for answer in expected], found) == (expected, model)


def test_a_last_line_without_a_break_is_learnt_and_answered_once(run):
    assert one_run(run, "x,y\n1,10\n2,2\n") == one_run(run, "x,y\n1,10\n2,2")
    assert [answer["row"] for answer in run("x,y\n1,10\n2,20\n3,30\n")[0]] == [3]


def test_a_file_that_has_been_replaced_is_not_taken_for_grown(run):
    run("x,y\n1,10")
    assert "--from-start" in run("x,y\n5,7\n", status=2)[1]
    run("x,y\n5,7\n", name="other")
    assert "learnt unfinished" in run("x,y\n1,100\n2,2\n")[1]


def test_rows_may_come_before_a_last_row_of_totals(run):
    run("x,y\na,1\nTotal,1\n")
    assert [answer["row"] for answer in run("x,y\na,1\nb,2\nTotal,3\n")[0]] == [2]


@pytest.mark.parametrize(
    ("content", "advice", "status"),
    [
        ("x,y\n1,yes\n2,no", ["--classify"], 2),
        ("x;y\n1,500;1\n2,500;2\n", ["--decimal", ","], 2),
        ("x;y\n1;1\n2,500;2\n3;3\n", ["--decimal", ","], 0),
        ("x,y\n1,\n2,no\n", ["--classify"], 0),
        ("x,y\n1,0\n2,1\n3,many\n", ["--classify"], 0),
        ("x,y\n1,1\nfew,2\n3,3\n", ["--categorical", "x"], 0),
        ("x,y\n1,1\nfew,2\n3,3\n", ["--missing", "few"], 0),
        ("x,y\n01/01/2024,1\n01/03/2024,2\n", ["--dates", "mdy"], 0),
        ("x,y\n01/02/2024,1\n01/03/2024,2\n", ["--dates", "mdy"], 0),
    ],
)
def test_the_advised_retry_equals_a_run_that_was_right_at_once(run, content, advice, status):
    assert advice[0] in run(content, status=status)[1]
    assert os.path.exists("model") == (status == 0)
    answers, messages = run(content, *advice)
    assert " 0 bad rows" in messages
    assert (answers, state(driftcl.load("model"))) == one_run(run, content, *advice)


def test_a_model_with_a_past_is_kept_and_tries_its_skipped_rows_again(run):
    run("x;y\n0;0\n", name="past")
    before = state(driftcl.load("model"))
    run("x;y\n1,500;1\n", status=2)
    assert state(driftcl.load("model")) == before
    content = "x;y\n1,500;1\n2;2\n3,500;3\n"
    run(content)
    for flags in (["--classify"], ["--categorical=x"], ["--model=boosted"], ["--task=x"]):
        assert "another --checkpoint" in run(content, *flags, status=2)[1]
    assert [answer["row"] for answer in run(content, "--decimal=,")[0]] == [1, 3]
    assert run(content, "--decimal=,", "--missing=x")[0] == []
    model = driftcl.AdaptiveRegressor()
    for x, y in [(0, 0), (2, 2), (1.5, 1), (3.5, 3)]:
        model.predict_one({"x": x})
        model.learn_one({"x": x}, y)
    assert state(driftcl.load("model")) == state(model)


def test_a_misspelt_target_does_not_bind_the_checkpoint(run):
    content = '{"x": 1, "yy": 2}\n'
    assert "'yy'" in run(content)[1]
    assert "1 rows learnt" in run(content, "--target=yy")[1]


def test_a_model_that_was_saved_in_python_keeps_its_settings(run):
    driftcl.save(driftcl.BoostedRegressor(delay=9, max_rows=100), "model")
    run("x,y\n1,\n")
    run("x,y\n1,\n2,2\n", "--missing=x")
    model = driftcl.load("model")
    assert (model.delay, model.max_rows, model.predict_one({"x": 2})) == (9, 100, 2)
    driftcl.save(driftcl.ProxRegressor(), "model")
    assert "only the adaptive and the boosted" in run("x,y\n1,1\n", status=2)[1]


def test_a_checkpoint_of_version_0_1_reads_its_columns_as_it_did(run, tmp_path):
    model = driftcl.AdaptiveRegressor(delay=0)
    model.learn_one({"day": "2024-01-31"}, 1)
    files = {str((tmp_path / "input").resolve()): [1, zlib.crc32(b"['2024-01-31', '1']")]}
    progress = {"rows": 1, "files": files, "columns": ["y", None]}
    checkpoint._write(tmp_path / "model", checkpoint._pack(model, progress, False))
    content = 'day,y\n2024-01-31,1\n"torn,5\n2024-02-01,2\n'
    run(content)
    assert [answer["row"] for answer in run(content + "2024-02-02,3\n")[0]] == [4]
    model.learn_many([{"day": "2024-02-01"}, {"day": "2024-02-02"}], [2, 3])
    assert state(driftcl.load("model")) == state(model)


def test_the_advice_of_version_0_1_works_on_the_checkpoint_that_it_left(run, tmp_path):
    files = {str((tmp_path / "input").resolve()): [1, zlib.crc32(b"['1,5', '1']")]}
    progress = {"rows": 1, "files": files, "columns": ["y", None]}
    pieces = checkpoint._pack(driftcl.AdaptiveRegressor(), progress, False)
    checkpoint._write(tmp_path / "model", pieces)
    assert "1 rows learnt" in run("x;y\n1,5;1\n", "--decimal=,")[1]


def test_a_number_that_was_taken_for_classes_can_be_served_again(run):
    content = "x,y\n" + "".join(f"1,{i}.5\n" for i in range(257))
    assert "leave out --classify if it is a quantity" in run(content, "--classify")[1]
    assert "257 rows learnt" in run(content)[1]


def test_a_declared_category_of_digits_gets_no_warning(run):
    assert "warning" not in run("Zip,y\n10115,1\n", "--categorical=zip")[1]


def test_a_model_that_was_trained_in_python_is_served_its_objects_and_lists(run):
    def row(i):
        user = {"age": i % 7, "seen": {"at": datetime(2024, 1, 1, i % 3)}, "likes": ["ab"[i % 2]]}
        return {"user": user if i % 10 else None, "tags": ["p", "q"][: i % 3], "a.b": i % 4}

    model, expected = driftcl.AdaptiveRegressor(), []
    for i in range(80):
        if i == 50:
            driftcl.save(model, "model")
        expected.append(model.predict_one(row(i)))
        model.learn_one(row(i), i % 7 + i % 3 + i % 2)
    rows = [row(i) | {"y": i % 7 + i % 3 + i % 2} for i in range(50, 80)]
    answers = run("".join(json.dumps(line, default=str) + "\n" for line in rows))[0]
    assert [answer["prediction"] for answer in answers] == expected[50:]
