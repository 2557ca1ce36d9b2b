import json
import os
import random
import signal
import subprocess
import sys

import pytest

import driftcl
from driftcl.cli import main
from driftcl.serving._status import checkpoint_status
from tests.helpers import drifting_rows, state

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
ROWS = drifting_rows(driftcl.AdaptiveRegressor(), 120, 2)


def lines(rows):
    return "".join(json.dumps(x | {"y": y, "t": task}) + "\n" for x, y, task in rows)


def expected(rows):
    model = driftcl.AdaptiveRegressor()
    for x, y, task in rows:
        model.predict_one(x, task)
        model.learn_one(x, y, task=task)
    return state(model)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def start(*flags, before="", stderr=subprocess.PIPE):
    script = f"import sys; from driftcl.cli import main; {before}sys.exit(main())"
    command = [
        sys.executable,
        "-c",
        script,
        "run",
        "--target=y",
        "--task=t",
        "--checkpoint=model",
        "--model=adaptive",
        *flags,
    ]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    return subprocess.Popen(command, text=True, stderr=stderr, **pipes)


def test_csv_and_json_lines_are_predicted_and_then_learnt(run):
    model, predictions = driftcl.AdaptiveRegressor(), []
    for i, (x, y, task) in enumerate(ROWS):
        predictions.append({"row": i + 1, "prediction": model.predict_one(x, task)})
        model.learn_one(x, y, task=task)
    as_csv = "x0,x1,Y,t\n" + "".join(f"{x['x0']},{x['x1']},{y},{task}\n" for x, y, task in ROWS)
    for content in (lines(ROWS), as_csv):
        assert run(content, "--task", "t")[0] == predictions
        assert state(driftcl.load("model")) == state(model)
        os.remove("model")


def test_a_growing_a_moved_a_new_and_a_changed_file(run):
    run(lines(ROWS[:50]), "--task", "t")
    assert run(lines(ROWS[:50]), "--task", "t")[0] == []
    assert run(lines(ROWS[:70]), "--task", "t")[0][0]["row"] == 51
    assert run(lines(ROWS[:90]), "--task", "t", name="moved")[0][0]["row"] == 71
    assert run(lines(ROWS[90:]), "--task", "t", name="new")[0][0]["row"] == 1
    assert "--from-start" in run(lines(ROWS[1:]), "--task", "t", name="moved", status=2)[1]
    assert state(driftcl.load("model")) == expected(ROWS)
    assert len(run(lines(ROWS[1:]), "--task", "t", "--from-start")[0]) == 119


@pytest.mark.parametrize("is_tail_first", [False, True])
def test_each_row_of_a_rotated_file_is_learnt_once(run, tmp_path, is_tail_first):
    run(lines(ROWS[:50]), "--task=t", name="a.log")
    (tmp_path / "a.log.1").write_text(lines(ROWS[:70]))
    parts = [("a.log", ROWS[70:]), ("a.log.1", ROWS[:70])][:: -1 if is_tail_first else 1]
    for name, rows in parts * 2:
        run(lines(rows), "--task=t", name=name)
    rest = ROWS[50:] if is_tail_first else ROWS[70:] + ROWS[50:70]
    assert state(driftcl.load("model")) == expected(ROWS[:50] + rest)


def test_a_new_checkpoint_is_boosted_and_may_have_a_long_name(tmp_path):
    (tmp_path / "input").write_text(lines(ROWS))
    assert not main(["run", "--target=y", "--task=t", "--checkpoint", name := "m" * 230, "input"])
    assert isinstance(driftcl.load(name), driftcl.BoostedRegressor)


def test_saving_a_loaded_checkpoint_over_itself_loses_nothing(run, tmp_path):
    content = "n,x,y\n1,1,\n2,2,\n3,3,\n1,,5\n2,,6\n"
    run(content, "--id=n")
    before = checkpoint_status(tmp_path / "model")
    driftcl.save(driftcl.load("model"), "model")
    assert checkpoint_status(tmp_path / "model") | {"saved": 0} == before | {"saved": 0}
    assert "1 rows learnt" in run(content + "3,,7\n", "--id=n")[1]


def test_bad_rows_are_named_skipped_and_counted(run):
    content = '{"x": 1, "y": 1}\n{"x": \n\n{"x": "a", "y": 1}\n{"x": 2, "y": "?!"}\n{"x": NaN}\n'
    answers, messages = run(content)
    assert [answer["row"] for answer in answers] == [1, 5]
    assert all(f"skipped line {line}" in messages for line in (2, 4, 5))
    assert "1 rows learnt, 1 without a target, 3 bad rows" in messages


def test_a_restart_takes_the_task_column_from_the_checkpoint(run):
    whole = run(lines(ROWS), "--task=t", "--checkpoint=unbroken")[0]
    parts = [run(lines(ROWS[:50]), "--task=t"), run(lines(ROWS[:70])), run(lines(ROWS))]
    assert [answer for answers, _ in parts for answer in answers] == whole
    assert state(driftcl.load("model")) == state(driftcl.load("unbroken"))


def test_a_restart_remembers_what_is_dropped_or_missing_until_that_is_cleared(run):
    def learnt(content, *options):
        assert (
            "1 rows learnt, 0 without a target, 0 bad rows"
            in run(content, "--from-start", *options)[1]
        )
        return set(driftcl.load("model").known_features())

    assert learnt("x,leak,y\n1,1,1\n", "--drop=leak", "--missing=unknown") == {"x"}
    assert learnt("x,leak,y\nunknown,2,2\n") == {"x"}
    assert learnt("x,y\n3,3\n") == {"x"}
    assert learnt("x,leak,y\n4,4,4\n", "--drop=") == {"x", "leak"}


def test_a_task_column_that_was_warned_of_can_be_left_out(run):
    content = '{"shop": "a", "y": 1}\n'
    assert "did you mean 'shop'" in run(content, "--task=shops")[1]
    assert "starting over" in run(content)[1]


def test_strict_stops_at_a_bad_row_and_goes_on_once_it_is_mended(run):
    assert "line 3, column 'x'" in run("x,y\n1,1\nfew,2\n3,3\n", "--strict", status=2)[1]
    assert [answer["row"] for answer in run("x,y\n1,1\n2,2\n3,3\n", "--strict")[0]] == [2, 3]


def test_classes_and_a_checkpoint_of_another_job(run):
    answers, _ = run("x;y\n" + "0,5;no\n7,5;yes\n" * 30, "--classify", "--decimal", ",")
    assert (answers[0]["prediction"], answers[-1]["prediction"]) == (None, "yes")
    assert sum(answers[-1]["probabilities"].values()) == pytest.approx(1)
    assert "--classify" in run("x,y\n1,1\n", status=2)[1]
    assert "was made with" in run("x,y\n1,1\n", "--classify", "--task", "x", status=2)[1]


@posix_only
def test_a_pipe_is_answered_at_once_locked_and_saved_on_signals(run):
    for done, number in [(0, signal.SIGTERM), (3, signal.SIGINT)]:
        with start() as process:
            greeting = next(line for line in process.stderr if line.startswith("driftcl:"))
            assert f"covers {done} rows" in greeting
            for i in range(done, done + 3):
                print(lines([ROWS[i]]), end="", file=process.stdin, flush=True)
                assert json.loads(process.stdout.readline())["row"] == i + 1
            assert "another process" in run("", status=2)[1]
            assert main(["inspect", "model"]) == (0 if done else 2)
            process.send_signal(number)
            assert process.wait(60) == 128 + number
    assert state(driftcl.load("model")) == expected(ROWS[:6])


@posix_only
def test_it_saves_while_idle_and_when_its_reader_goes_away(tmp_path):
    with start("--save-seconds=0.01") as process:
        print(lines(ROWS[:1]), end="", file=process.stdin, flush=True)
        process.stdout.readline()
        while not (tmp_path / "model").exists():
            assert process.poll() is None
        process.stdout.close()
        print(lines(ROWS[1:2]), end="", file=process.stdin, flush=True)
        assert process.wait(60) == 0
    assert state(driftcl.load("model")) == expected(ROWS[:2])


@posix_only
def test_a_failed_write_leaves_the_last_checkpoint_whole(run, tmp_path):
    run(lines(ROWS[:50]), "--task", "t")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); "
    with start(before=limit) as process:
        messages = process.communicate(lines(ROWS[50:]), 60)[1]
    assert (process.returncode, "model.journal: the journal cannot" in messages) == (2, True)
    assert state(driftcl.load("model")) == expected(ROWS[:50])
    assert not list(tmp_path.glob(".*.partial"))


@posix_only
@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--id=n", "--model=boosted", "--max-waiting=400"]], ids=str)
def test_ten_kills_end_with_the_output_and_the_model_of_an_unbroken_run(run, tmp_path, flags):
    rows, moments = drifting_rows(driftcl.AdaptiveRegressor(), 40_000, 2), random.Random(0)
    events = [(i, x | {"y": y, "t": task}) for i, (x, y, task) in enumerate(rows)]
    if flags:
        labels = [(i + moments.expovariate(0.003), {"n": i, "y": row["y"]}) for i, row in events]
        events = [(i, row | {"n": i, "y": None}) for i, row in events] + labels
    content = "".join(json.dumps(row) + "\n" for _, row in sorted(events, key=lambda e: e[0]))
    unbroken, answers = run(content, "--task=t", "--checkpoint=unbroken", *flags)[0], {}
    for kill in [True] * 10 + [False]:
        with start("input", "--save-rows=537", *flags, stderr=subprocess.DEVNULL) as process:
            seen = [process.stdout.readline() for _ in range(moments.randrange(1, 1500))]
            if kill:
                process.kill()
            seen += process.stdout.readlines()
            assert process.wait(60) == (-signal.SIGKILL if kill else 0)
        for answer in map(json.loads, seen):  # no line is torn
            assert answers.setdefault(answer["row"], answer) == answer
    assert list(answers.values()) == unbroken
    assert state(driftcl.load("model")) == state(driftcl.load("unbroken"))
    ours, theirs = (checkpoint_status(tmp_path / name) for name in ("model", "unbroken"))
    assert (ours["loss"], ours["ids"]) == (theirs["loss"], theirs["ids"])
    assert not list(tmp_path.glob(".*.partial"))
