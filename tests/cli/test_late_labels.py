"""`driftcl run` with late labels, beside plain loops over the learners."""

import datetime
import json
import math
import os

import numpy as np
import pytest

import driftcl
from driftcl.cli import main
from driftcl.serving._status import checkpoint_status
from tests.helpers import drifting_rows, state
from tests.serving.resent import DELAY, resent_rows, rmse

ROWS = drifting_rows(driftcl.AdaptiveRegressor(), 300, 2)


def as_json(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_csv(rows):
    names = list({name: None for row in rows for name in row})
    lines = [names, *([row.get(name, "") for name in names] for row in rows)]
    return "".join(",".join(map(str, line)) + "\n" for line in lines)


def late(delay, rows=ROWS):
    for i, (x, _, task) in enumerate(rows):
        yield {"n": f"r{i}", **x, "t": task}
        if i >= delay:
            yield {"n": f"r{i - delay}", "y": rows[i - delay][1]}


def learnt(model):
    """The state, without what the model has noted about the delay."""
    model.delay = 1
    return state(model)


@pytest.fixture
def facts(tmp_path):
    return lambda: checkpoint_status(tmp_path / "model")


@pytest.mark.parametrize("written", [as_json, as_csv])
@pytest.mark.parametrize(
    ("flag", "kind"),
    [("adaptive", driftcl.AdaptiveRegressor), ("boosted", driftcl.BoostedRegressor)],
)
def test_labels_are_joined_across_restarts_and_scored_as_issued(run, facts, written, flag, kind):
    lines, found = list(late(20)), []
    flags = ["--id=n", "--task=t", f"--model={flag}", "--interval=0.8"]
    for end in (30, 31, 333, None):
        found += run(written(lines[:end]), *flags)[0]
    model, expected = kind(delay=20), []
    for i, (x, _, task) in enumerate(ROWS):
        ends = model.predict_interval_one(x, 0.8, task)
        ends = [end if math.isfinite(end) else None for end in (ends.lower, ends.upper)]
        expected.append([f"r{i}", model.predict_one(x, task), *ends])
        if i >= 20:
            model.learn_one(*ROWS[i - 20][:2], task=ROWS[i - 20][2])
    assert [list(answer.values())[1:] for answer in found] == expected
    assert list(found[0]) == ["row", "n", "prediction", "lower", "upper"]
    model.delay = "auto"  # the checkpoint keeps its setting
    assert state(driftcl.load("model")) == state(model)
    # Before the first label there is no naive forecast, and nothing is scored.
    errors = [abs(expected[i][1] - ROWS[i][1]) for i in range(21, 280)]
    assert facts()["loss"]["model"]["overall"] == pytest.approx(np.mean(errors))
    assert (facts()["rows_learnt"], facts()["rows_waiting"]) == (280, 20)


def test_a_delay_is_given_for_labels_in_place_and_stays(run):
    lines = [x | {"y": y} for x, y, _ in ROWS]
    found = run(as_json(lines[:100]), "--delay=50")[0] + run(as_json(lines))[0]
    model = driftcl.AdaptiveRegressor(delay=50)
    for answer, (x, y, _) in zip(found, ROWS, strict=True):
        assert answer["prediction"] == model.predict_one(x)
        model.learn_one(x, y)
    run(as_json(late(5)), "--id=n", "--delay=7", name="live")
    assert driftcl.load("model").delay == 7


@pytest.mark.parametrize(
    ("model", "n_history", "are_equal"),
    [
        ("adaptive", 0, False),
        ("boosted", 0, False),
        ("adaptive", 500, False),
        ("adaptive", 0, True),
    ],
)
def test_rows_sent_again_with_their_labels_do_as_well_as_when_told(
    run, facts, model, n_history, are_equal
):
    lines, targets = resent_rows(n_history, are_equal)
    found = run(as_json(lines), f"--model={model}")[0]
    told = run(as_json(lines), f"--model={model}", "--checkpoint=told", f"--delay={DELAY}")[0]
    error, least = (rmse([a["prediction"] for a in answers], targets) for answers in (found, told))
    assert error < min(1.1 * least, 0.6)
    assert (facts()["delay"], facts()["settings"]["delay"]) == (DELAY, "auto")


@pytest.mark.parametrize("written", [as_json, as_csv])
def test_resent_rows_are_known_across_restarts_and_scored_as_first_issued(run, facts, written):
    lines, found = resent_rows(n=200)[0], []
    for end in (30, 31, 111, None):
        found += run(written(lines[:end]))[0]
    assert found == run(written(lines), "--checkpoint=unbroken")[0]
    assert state(driftcl.load("model")) == state(driftcl.load("unbroken"))
    issued = [a["prediction"] for a, line in zip(found, lines, strict=True) if "y" not in line]
    errors = np.subtract(issued[:-DELAY], [line["y"] for line in lines if "y" in line])
    # Before the first label there is no naive forecast, and nothing is scored.
    assert facts()["loss"]["model"]["overall"] == pytest.approx(np.abs(errors[DELAY + 1 :]).mean())


def test_ids_give_the_delay_of_equal_rows_of_which_half_get_no_label(run, facts):
    lines = []
    for i in range(1000):
        lines += [{"n": i, "x": 1}] + [{"n": i - 40, "y": i % 7}] * (i >= 40 and i % 2)
    run(as_json(lines), "--id=n")
    assert facts()["delay"] == 20


def test_a_saved_number_stands_without_ids_until_auto_is_asked_for(run, facts):
    driftcl.save(driftcl.AdaptiveRegressor(delay=3), "model")
    lines = resent_rows(n=200)[0]
    run(as_json(lines[:100]))
    assert (facts()["delay"], facts()["settings"]["delay"]) == (3, 3)
    run(as_json(lines), "--delay=auto")
    assert (facts()["delay"], facts()["settings"]["delay"]) == (DELAY, "auto")


def test_the_lag_that_a_model_prepares_for_is_not_shown_as_a_delay(run, facts, capfd):
    model = driftcl.AdaptiveRegressor()
    model.learn_many([x for x, _, _ in ROWS], [y for _, y, _ in ROWS])
    driftcl.save(model, "model")
    assert model.current_delay > 0
    lines = [line | {"t": None} for line in late(5)]
    assert "delay" not in run(as_json(lines[:5]), "--id=n")[1]
    assert (facts()["delay"], main(["inspect", "model"])) == (None, 0)
    assert "Delay" not in capfd.readouterr().out
    assert "delay 5" in run(as_json(lines[:7]))[1]


@pytest.mark.parametrize("model", ["adaptive", "boosted"])
def test_dated_rows_after_the_history_get_forecasts(run, model):
    rng, lines, means = np.random.default_rng(0), [], []
    for n in range(214):
        day = datetime.date(2024, 1, 1) + datetime.timedelta(n)
        for shop in range(8):
            means.append((50 + 30 * shop) * [1, 1, 1, 1.1, 1.3, 1.6, 0.4][day.weekday()])
            y = means[-1] * rng.normal(1, 0.08) if n < 200 else ""
            lines.append({"day": day, "shop": f"s{shop}", "y": y})
    answers = run(as_csv(lines), "--task=shop", f"--model={model}")[0]
    errors = [answer["prediction"] - mean for answer, mean in zip(answers, means, strict=True)]
    # The sales of the same day last week would miss the mean by their noise.
    assert np.linalg.norm(errors[1600:]) < 0.75 * 0.08 * np.linalg.norm(means[1600:])


def test_odd_ids_are_counted_reported_and_never_learnt(run, facts):
    lines = [
        {"n": "first", "y": 9},
        *({"n": n, "x": x} for n, x in [("a", 1), ("b", 2), ("c", 3), ("c", 4)]),
        {"n": "a", "y": 9},
        {"n": "nobody", "y": 9, "source": "crm"},
        {"y": 9},
        {"n": "c", "y": 3},
        {"n": "c", "y": 9},
        {"n": "c", "x": 3, "y": 9},
    ]
    answers, messages = run(as_json(lines), "--id=n", "--max-waiting=2")
    assert [answer["n"] for answer in answers] == ["a", "b", "c", "c"]
    model = driftcl.AdaptiveRegressor(delay=0)
    model.learn_one({"x": 3}, 3)
    assert learnt(driftcl.load("model")) == learnt(model)
    counts = {name: n for name, n in facts()["ids"].items() if n}
    usual = {"joined": 1, "learnt_late": 1, "dropped": 1}
    assert counts == usual | {"unknown": 2, "repeated": 3, "expired": 1, "unjoined": 1}
    for text in ["line 6: the row with the id 'a' waited", "id 'nobody'", "3 repeated ids"]:
        assert text in messages


@pytest.mark.parametrize("written", [as_json, as_csv])
def test_a_label_is_not_learnt_alone_and_the_advised_join_works(run, written):
    content = written([{"id": "a", "x": 5}, {"id": "a", "y": 10}])
    assert "use --id COL" in run(content, "--drop=id")[1]
    assert learnt(driftcl.load("model")) == learnt(driftcl.AdaptiveRegressor())
    run(content, "--id=id")
    assert driftcl.load("model").predict_one({"x": 5}) == 10


def test_a_row_of_gaps_is_learnt_where_no_label_is_awaited(run):
    assert "3 rows learnt" in run("x,y\n1,1\n,2\nn/a,3\n")[1]


def test_ids_are_exact_and_match_whatever_their_type(run):
    big = 2**64
    lines = [{"row": big, "x": 1}, {"row": big + 1, "x": 2}, {"row": 7, "x": 3}]
    lines += [{"row": big + 1, "y": 1}, {"row": "7", "y": 1}]
    answers, messages = run(as_json(lines), "--id=row")
    assert [answer["id"] for answer in answers] == [big, big + 1, 7]
    assert "2 labels joined" in messages


@pytest.mark.parametrize(("written", "no", "yes"), [(as_json, 0, 1), (as_csv, "0", "1")])
def test_a_default_label_is_learnt_in_order_with_the_clicks(run, written, no, yes):
    lines, model = [], driftcl.AdaptiveClassifier(delay=10)
    for i in range(100):
        lines += [{"n": i, "x": i % 5 / 2}] + [{"n": i, "y": 1}] * (i % 5 == 4)
    flags = ["--id=n", "--classify", "--max-waiting=10", "--default-label=0"]
    run(written(lines[:50]), *flags)
    run(written(lines), "--classify")  # the checkpoint remembers the rest
    for i in range(90):
        model.learn_one({"x": i % 5 / 2}, yes if i % 5 == 4 else no)
    model.delay = "auto"
    assert state(driftcl.load("model")) == state(model)


def test_history_in_csv_and_live_json_share_their_tasks_and_classes(run):
    history = [{"shop": i % 2, "x": i % 3, "y": i % 3 == 0} for i in range(60)]
    flags = ["--classify", "--task=shop"]
    run(as_csv(history), *flags)
    run(as_json(history), *flags, name="live")
    model = driftcl.load("model")
    assert (model.tasks, model.classes) == (["0", "1"], ["False", "True"])


def test_timestamps_wait_as_time_and_an_id_column_is_named(run):
    start = datetime.datetime(2024, 1, 1)
    times = [start + datetime.timedelta(hours=i) for i in range(250)]
    lines = [{"n": f"u{i}", "at": str(at)} for i, at in enumerate(times)]
    labels = [{"n": f"u{i}", "y": at.hour} for i, at in enumerate(times)]
    assert "warning" not in run(as_json(lines + labels), "--id=n")[1]
    assert "at.hour" in str(driftcl.load("model").coefficients())
    os.remove("model")
    whole = [line | label for line, label in zip(lines, labels, strict=True)]
    assert run(as_csv(whole))[1].count("use --id 'n' or --drop 'n'") == 1


def test_from_start_learns_rows_whose_ids_have_come_before(run):
    run(as_json(late(3)), "--id=n")
    assert "297 labels joined" in run(as_json(late(3)), "--id=n", "--from-start")[1]


def test_alarms_and_the_running_loss_are_said_once(run):
    rng = np.random.default_rng(0)
    xs = rng.normal(size=3000)
    lines = [{"x": x, "y": x * (3 if i < 1500 else -3) + rng.normal()} for i, x in enumerate(xs)]
    messages = run(as_json(lines[:2000]))[1] + run(as_json(lines))[1]
    alarms = [line for line in messages.splitlines() if "alarm" in line]
    said = [line.partition(" That label was learnt at 20")[0] for line in alarms]
    assert said == [f"driftcl: alarm: {alarm}" for alarm in driftcl.load("model").alarms] != alarms
    assert "the effect of x" in alarms[0]
    assert "3000 rows read, 3000 learnt, recent MAE" in messages


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--id=nn"], "--id: there is no column 'nn'"),
        (["--id=Y"], "must differ"),
        (["--default-label=0"], "add --id COL"),
        (["--id=n", "--default-label=no"], "is not a number"),
        (["--id=n", "--max-waiting=0"], "at least 1"),
        (["--delay=-1"], "--delay must be"),
        (["--interval=90"], "use 0.9"),
        (["--interval=0.9", "--classify"], "is for a quantity"),
    ],
)
def test_options_that_cannot_work_are_refused(run, flags, message):
    assert message in run("n,x,y\na,1,1\n", *flags, status=2)[1]
    assert not os.path.exists("model")


@pytest.mark.parametrize("written", [as_json, as_csv])
@pytest.mark.parametrize("carried", [{"shop": "p"}, {"source": "crm"}])
def test_labels_of_rows_from_before_the_job_went_live_are_unknown(run, facts, written, carried):
    rows = [{"n": i, "shop": "pq"[i % 2], "a": i % 5, "b": i % 3} for i in range(60)]
    run(written([row | {"y": 1} for row in rows[:40]]), "--id=n", name="history")
    before = learnt(driftcl.load("model"))
    labels = [{"n": f"old{i}", "y": 1000, **carried} for i in range(20)]
    lines = [line for pair in zip(rows[40:], labels, strict=True) for line in pair]
    lines = [{"n": "first", "y": 1000, "source": "crm"}, *lines]
    answers = run(written(lines[:2]), name="first")[0] + run(written(lines[2:]))[0]
    assert [int(answer["n"]) for answer in answers] == list(range(40, 60))
    assert facts()["ids"]["unknown"] == 21
    assert learnt(driftcl.load("model")) == before


def test_whole_rows_with_few_features_are_learnt_beside_rows_that_wait(run, facts):
    full = {"a": 1, "b": 2, "c": 3, "d": 4}
    lines = [{"n": i, **full, "y": 1} for i in range(40)] + [{"n": "outage", "a": 1, "y": 1}]
    lines += [{"n": "waits", **full}, {"n": "half", "a": 1, "b": 2, "y": 1}]
    run(as_json([*lines, {"n": "again", "d": 1, "y": 1}]), "--id=n")
    assert facts()["rows_learnt"] == 43


def test_a_label_is_spoilt_neither_by_its_own_columns_nor_by_coming_empty_first(run):
    lines = [{"n": n, "x": 1} for n in "abc"] + [{"n": "a", "y": None}]
    lines += [{"n": n, "y": 2, "note": note} for n, note in zip("abc", [3, "w", [1]], strict=True)]
    answers, messages = run(as_json([*lines, {"n": "b", "y": None}]), "--id=n")
    assert [answer["n"] for answer in answers] == ["a", "b", "c"]
    assert "0 bad rows skipped, 3 labels joined" in messages


def test_a_wrong_id_column_is_named_and_can_be_put_right(run):
    content = as_json([{"order": 1, "x": 5}, {"order": 1, "y": 10}])
    assert "--id: in the first row, there is no column 'key'" in run(content, "--id=key")[1]
    assert "1 labels joined" in run(content, "--id=order")[1]
    assert driftcl.load("model").predict_one({"x": 5}) == 10


def test_labels_do_not_hide_that_every_row_was_bad(run):
    content = "n;x;y\na;1,500;\na;;2\n"
    run(content, "--id=n", status=2)
    assert "1 labels joined" in run(content, "--id=n", "--decimal=,")[1]


@pytest.mark.parametrize("first", [[], [{"n": "a", "x0": 1}, {"n": "a", "y": 1}]])
def test_the_advised_longer_wait_joins_the_labels_that_had_expired(run, facts, first):
    content = as_json([*first, *late(20)])
    assert "see --max-waiting" in run(content, "--id=n", "--max-waiting=5")[1]
    run(content, "--max-waiting=50")
    assert (facts()["rows_learnt"], facts()["ids"]["expired"]) == (280 + bool(first), 0)


def test_a_wait_that_is_changed_without_advice_goes_on_from_its_place(run):
    run(as_json(late(20)), "--id=n")
    assert run(as_json(late(20)), "--max-waiting=50")[0] == []


@pytest.mark.parametrize("written", [as_json, as_csv])
@pytest.mark.parametrize("spelt", [lambda n: n, lambda n: int(n[1:])], ids=["text", "number"])
def test_a_forgotten_id_is_named_once_and_the_advice_joins_every_label(run, facts, written, spelt):
    content = written([line | {"n": spelt(line["n"])} for line in late(20)])
    assert run(content)[1].count("if it is a late label, use --id 'n'") == 1
    run(content, "--id=n")
    assert (facts()["rows_learnt"], facts()["ids"]["joined"]) == (280, 280)


def test_rows_with_gaps_beside_unlabelled_ones_are_not_taken_for_labels(run):
    assert "warning" not in run("a,b,c,y\n5,2,p,\n5,,p,1\n5,2,p,\n0.5,,,1\n5,2,p,\n1,,,1\n")[1]


def test_the_learners_advice_is_put_as_flags(run):
    lines = [line | {"size": "12"} if "x0" in line else line for line in late(20)]
    messages = run(as_json(lines), "--id=n", "--delay=0")[1]
    assert "use --numeric if it is a quantity" in messages
    assert "use --delay 20 or auto" in messages


def test_a_finished_id_may_be_used_again_for_another_row(run, facts):
    pairs = [[{"n": 1, "x": x}, {"n": 1, "y": x}] for x in (1, 2, 2)]
    run(as_json(line for pair in pairs for line in pair), "--id=n")
    assert (facts()["rows_learnt"], facts()["ids"]["repeated"]) == (2, 2)
