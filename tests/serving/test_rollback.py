"""A rollback gives the model that would exist if a span of labels had never come."""

import datetime
import json
import time

import numpy as np
import pytest

import driftcl
from driftcl import checkpoint
from driftcl.cli import main
from driftcl.serving import Service
from tests.serving.streams import flights, messages, saved, send


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def without(lines, *spans):
    """Without the labels of these numbers, which count from 1."""
    labels = [line for line in lines if "y" in line]
    undone = {id(label) for first, last in spans for label in labels[first - 1 : last]}
    return [line for line in lines if id(line) not in undone]


def served(name, lines, **options):
    with Service(name, target="y", id="n", **options) as service:
        send(service, lines)
    return saved(name)


@pytest.mark.parametrize("span", [(1, 30), (40, 90), (77, 77), (100, None)], ids=str)
def test_it_equals_a_model_that_never_had_the_span(span):
    lines = messages(200)
    with Service("m", target="y", id="n") as service:
        send(service, lines[:300])
        before = service.status()["rows_learnt"]
        done = service.rollback(*span)
        send(service, lines[300:])
    last = span[1] or before
    assert saved("m") == served("other", without(lines, (span[0], last)))
    assert (done["undone"], done["rows_learnt"]) == (last - span[0] + 1, before - done["undone"])
    assert saved(done["replaced"]) == served("before", lines[:300])


def test_a_second_rollback_counts_the_labels_that_are_left():
    served("m", lines := messages(120))
    for span in [(10, 19), (30, 39)]:
        assert not main(["rollback", "m", f"--since={span[0]}", f"--until={span[1]}"])
    assert saved("m") == served("other", without(lines, (10, 19), (40, 49)))


def test_corrected_labels_can_be_sent():
    with Service("m", target="y", id="n") as service:
        send(service, messages(30))
        service.rollback(21)
        assert service.learn([{"n": 19, "y": 0}, {"n": 20, "y": 0}]) == ["repeated", "joined"]


def test_labels_that_were_sent_again_or_came_early_are_undone_too():
    pairs = list(flights(60))
    rows, labels = map(list, zip(*pairs, strict=True))
    with Service("m", target="y", id="n") as service:
        send(service, rows[:40] + labels[:50] + labels[30:40] + rows[40:] + labels[50:])
        assert service.rollback(31, 50)["undone"] == 20
        assert service.status()["rows_waiting"] == 20
        assert service.learn([labels[35], labels[45]]) == ["joined"] * 2
        assert service.rollback(1, 1)["rows_learnt"] == 41


def test_a_span_of_time_drops_clicks_that_are_still_held():
    with Service("m", target="y", id="n", default_label=False, max_waiting=100) as service:
        service.predict([{"n": i, "a": i % 3} for i in range(300)])
        time.sleep(0.01)
        start = datetime.datetime.now()
        service.learn([{"n": i, "y": True} for i in range(210, 300)])
        assert service.rollback(start)["undone"] == 90
        service.predict([{"n": i, "a": i % 3} for i in range(300, 400)])
        assert service.status()["classes"] == [False]


def test_the_journals_size_is_remembered_and_its_first_time_can_be_undone():
    (model := driftcl.AdaptiveRegressor()).learn_one({"a": 1.0}, 1.0)
    served("m", messages(20), model=model, max_journal_mb=1000)
    with Service("m") as service:
        assert service.job.history.max_bytes == 1000 * 2**20
        assert service.rollback(service.status()["rollback"]["time"])["rows_learnt"] == 1


def test_times_bound_a_span():
    lines, moments = messages(60), []
    with Service("m", target="y", id="n") as service:
        for part in (lines[:41], lines[41:81], lines[81:]):
            send(service, part)
            time.sleep(0.01)
            moments.append(datetime.datetime.now(datetime.UTC))
        assert service.rollback(moments[0], moments[1].isoformat())["undone"] == 20
    assert saved("m") == served("other", without(lines, (18, 37)))


@pytest.mark.parametrize("has_ids", [False, True])
def test_it_works_on_a_checkpoint_of_run(has_ids, tmp_path, capfd):
    def run(name, lines):
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(it) + "\n" for it in lines))
        flags = ["--id=n" if has_ids else "--drop=n", f"--checkpoint={name}", f"{name}.jsonl"]
        assert not main(["run", "--target=y", *flags])

    lines = messages(150) if has_ids else [row | label for row, label in flights(150)]
    run("m", lines[:70])
    run("m", lines[:140])
    assert not main(["rollback", "m", "--since=20", "--until=50"])
    assert "31 labels are undone" in capfd.readouterr().out
    run("m", lines)
    run("other", without(lines, (20, 50)))
    assert saved("m") == saved("other")


@pytest.mark.parametrize("flags", [[], ["--id=n"], ["--id=n", "--task=shop"]], ids=str)
def test_lines_of_json_are_replayed_as_they_were_read(flags, tmp_path, rng):
    def run(name, lines):
        (tmp_path / "in.jsonl").write_text("".join(json.dumps(it) + "\n" for it in lines))
        arguments = ["--drop=secret", "--missing=none", f"--checkpoint={name}", "in.jsonl"]
        assert not main(["run", "--target=y", *flags, *arguments])

    changes = [{}, {}, {"a": "none"}, {"a": None}, {"shop": " é "}, {"secret": "hunter2"}, {}]
    lines = [
        {"n": i, "a": a, "b": i % 3, "shop": "éb"[i % 2], "Yy"[i % 5 > 0]: a} | changes[i % 7]
        for i, a in enumerate(rng.normal(size=100).tolist())
    ]
    run("m", lines)
    assert b"hunter2" not in (tmp_path / "m.journal").read_bytes()
    assert not main(["rollback", "m", "--since=81"])
    run("other", lines[:80])
    assert saved("m") == saved("other")


@pytest.mark.slow
def test_the_journal_is_bounded_and_says_what_is_too_old(tmp_path, capfd):
    lines, options = messages(2400), {"model": "adaptive", "max_journal_mb": 0.1}
    with Service("m", target="y", id="n", **options) as service:
        for start in range(0, len(lines), 100):
            send(service, lines[start : start + 100])
            service.save()
        oldest = service.status()["rollback"]["since"]
        with pytest.raises(ValueError, match=f"too old.*label {oldest:,}"):
            service.rollback(oldest - 1)
    assert 1500 < oldest < 2100
    assert (tmp_path / "m.journal").stat().st_size < 0.15 * 2**20
    assert len(list(tmp_path.glob("m.snapshot-*"))) <= 4
    main(["inspect", "m"])
    assert f"back to label {oldest:,}" in capfd.readouterr().out
    with Service("m") as service:
        service.rollback(oldest, oldest + 400)
    assert saved("m") == served("other", without(lines, (oldest, oldest + 400)), **options)


@pytest.mark.parametrize(
    ("span", "problem"),
    [
        ((0,), "at least 1"),
        ((24,), "no label 24"),
        ((9, 3), "before since"),
        (("yesterday",), "a label's number or a time"),
        (("2999-01-01",), "nothing to undo"),
    ],
)
def test_a_bad_span_is_refused(span, problem):
    before = served("m", messages(30))
    with Service("m") as service, pytest.raises(ValueError, match=problem):
        service.rollback(*span)
    assert saved("m") == before


@pytest.mark.parametrize("n_writes", [0, 1, 2])
def test_a_rollback_that_fails_changes_nothing(n_writes, monkeypatch):
    def write(*arguments, real=checkpoint._write, writes=iter(range(n_writes))):  # noqa: B008
        if next(writes, None) is None:
            raise OSError("the disk is full")
        real(*arguments)

    lines = messages(60)
    with Service("m", target="y", id="n") as service:
        send(service, lines[:80])
        with monkeypatch.context() as patch:
            patch.setattr(checkpoint, "_write", write)
            with pytest.raises(OSError, match="full"):
                service.rollback(10)
        send(service, lines[80:])
        service.rollback(50)
    assert saved("m") == served("other", without(lines, (50, 53)))


def test_a_model_that_has_learnt_elsewhere_starts_a_new_journal(tmp_path, caplog):
    served("m", messages(30))
    (model := driftcl.load("m")).learn_one({"a": 1.0}, 2.0)
    driftcl.save(model, "m")
    with Service("m") as service:
        assert service.status()["rollback"]["since"] == 25
        assert service.learn({"n": 29, "y": 1}) == "joined"
    assert "set aside" in caplog.text
    assert b'"carrier"' in (tmp_path / "m.journal.old").read_bytes()


def test_forced_labels_raise_an_alarm_that_says_where_to_roll_back_to(rng):
    X = rng.normal(size=(5500, 3))
    y = rng.logistic(size=5500) < X @ [2, -1, 1] - 1
    y[4000:4500] = True
    rows = [dict(zip("abc", x, strict=True)) for x in X.tolist()]

    def loss():
        found = [it["probabilities"]["1"] for it in service.predict(rows[5000:])]
        return -np.log(np.where(y[5000:], found, 1 - np.array(found))).mean()

    with Service("m", target="y", classify=True) as service:
        service.learn([x | {"y": int(it)} for x, it in zip(rows[:4500], y, strict=False)])
        alarm = service.status()["alarms"][0]
        assert "the share of 1 in the target has risen" in alarm["text"]
        assert 4000 < alarm["row"] < 4200
        assert datetime.datetime.fromisoformat(alarm["time"]) < datetime.datetime.now(datetime.UTC)
        assert loss() > 1
        service.rollback(4001, 4500)
        assert loss() < 0.45
        assert service.status()["alarms"] == []
