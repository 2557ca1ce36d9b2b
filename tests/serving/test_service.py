"""`Service` predicts, joins, learns and saves, and loses nothing that it has acknowledged."""

import concurrent.futures
import datetime
import json
import os
import shutil
import stat

import numpy as np
import pandas as pd
import pytest

import driftcl
from driftcl.cli import main
from driftcl.serving import Service
from tests.helpers import state
from tests.serving.streams import flights, messages, saved, send

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def new(name="m", model=None, **options):
    return Service(name, model, **{"target": "y", "id": "n"} | options)


def as_after_a_crash(name, copy):
    """Copy the files of a service that is open."""
    for suffix in ("", ".journal", ".journal-wal", ".snapshot-1"):
        shutil.copy(name + suffix, copy + suffix)
    return copy


def test_it_answers_and_learns_as_run_does(tmp_path, capfd):
    lines = messages(150)
    with new(interval=0.8) as service:
        found = [it for it in send(service, lines) if it != "joined"]
        live = service.status()
    (tmp_path / "input").write_text("".join(json.dumps(line) + "\n" for line in lines))
    main(["run", "--target=y", "--id=n", "--interval=0.8", "--checkpoint=r", "input"])
    assert found == list(map(json.loads, capfd.readouterr().out.splitlines()))
    assert saved("m") == saved("r")
    assert driftcl.load("m").feature_type("time") is datetime.datetime
    main(["inspect", "--json", "m"])
    inspected = json.loads(capfd.readouterr().out)
    of_the_file = dict.fromkeys(["bytes", "saved", "limits"])
    assert live | of_the_file == inspected | of_the_file
    assert (live["rows_learnt"], live["rows_waiting"], live["delay"]) == (143, 7, 7)


def test_whole_rows_are_learnt_as_by_the_model_itself():
    first, model = driftcl.AdaptiveRegressor(max_dense=3), driftcl.AdaptiveRegressor(max_dense=3)
    with Service("m", first, target="y") as service:
        for row, label in flights(60):
            x = {"a": row["a"], "b": row["b"]}
            assert service.learn(x | {"y": label["y"]}) == "learnt"
            model.predict_one(x)
            model.learn_one(x, label["y"])
    assert saved("m") == state(model)
    assert first.n_rows_learnt() == 0


@pytest.mark.parametrize("labels", [(True, False), ("late", "on time")])
def test_the_first_label_shows_that_it_classifies(labels):
    with new() as service:
        service.predict([{"n": i, "a": i % 2} for i in range(100)])
        service.learn([{"n": i, "y": labels[i % 2]} for i in range(100)])
        with Service(as_after_a_crash("m", "copy")) as restarted:
            answer = restarted.predict({"n": 100, "a": 1})
        assert service.predict({"n": 100, "a": 1}) == answer
    assert answer["prediction"] == labels[1]
    assert isinstance(driftcl.load("m"), driftcl.BoostedClassifier)


@pytest.mark.parametrize("n_saved", [0, 101])
@pytest.mark.parametrize("options", [{}, {"max_waiting": 5, "default_label": 0.5}], ids=str)
def test_a_restart_after_a_crash_equals_an_unbroken_service(n_saved, options):
    lines = messages(120)
    with new(**options) as service:
        send(service, lines[:n_saved])
        service.save()
        send(service, lines[n_saved:170])
        as_after_a_crash("m", "copy")
        expected = send(service, lines[170:])
    with Service("copy") as restarted:
        assert send(restarted, lines[170:]) == expected
    assert saved("copy") == saved("m")


def test_values_that_json_would_change_survive_a_crash():
    zoned = datetime.datetime(2024, 3, 1, 9, tzinfo=datetime.timezone(datetime.timedelta(hours=2)))
    row = {"n": 2**70, "at": zoned, "gap": np.nan, "k": np.int8(3), "tags": ["a"], "u": {"v": 1}}
    with new() as service:
        service.predict(row)
        service.learn([row | {"n": i, "y": i} for i in range(3)] + [{"n": 2**70, "y": 1}])
        Service(as_after_a_crash("m", "copy")).close()
    assert saved("copy") == saved("m")


def test_what_is_sent_again_is_learnt_once():
    with new() as service:
        first = service.predict({"n": 1, "a": 1})
        assert service.predict({"n": 1, "a": 1})["prediction"] == first["prediction"]
        assert service.learn([{"n": 1, "y": 5}] * 2) == ["joined", "repeated"]
        assert [service.learn({"n": 2, "a": 2, "y": 6}) for _ in "ab"] == ["learnt", "repeated"]
        assert service.learn({"a": 3, "y": 7}, key="k") == "learnt"
        as_after_a_crash("m", "copy")
    with Service("copy") as service:
        assert service.learn({"a": 3, "y": 7}, key="k") == "repeated"
        assert service.learn({"n": "1", "y": 5}) == "repeated"
        assert service.status()["rows_learnt"] == 3


def test_an_early_label_waits_for_its_row():
    lines = [
        it for row, label in flights(400) for it in [row, label][:: -1 if row["n"] % 4 == 3 else 1]
    ]
    with new() as service:
        send(service, lines[:7])
    with Service("m") as service:
        send(service, lines[7:])
        status = service.status()
    assert (status["rows_learnt"], status["rows_waiting"], status["ids"]["unknown"]) == (400, 0, 0)


def test_a_class_whose_labels_come_first_is_not_taken_for_certain():
    found = []
    with new(classify=True) as service:
        for i in range(900):
            found.append(service.predict({"n": i, "a": i % 7})["probabilities"])
            if i % 10 == 0 and i:
                service.learn({"n": i - 10, "y": True})
    assert found == [{}] * 900


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ({"n": 50, "a": "many", "y": 1}, "'a'"),
        ({"n": 50, "a": [1], "y": 1}, "'a'"),
        ({"n": 50, "a": 1, "time": "soon", "y": 1}, "'time'"),
        ({"n": 50, "a": 1, "y": "much"}, "'y'"),
        ({"n": 50, "a": 1}, "'y' is missing"),
        ({"n": [1], "y": 1}, "the id"),
        ([1], "must map"),
    ],
)
def test_a_bad_row_is_named_and_its_call_changes_nothing(bad, problem):
    lines = messages(40)
    for name in ("m", "clean"):
        with new(name) as service:
            send(service, lines[:50])
            if name == "m":
                with pytest.raises((ValueError, TypeError), match=f"row 1 .*{problem}"):
                    service.learn([{"n": 99, "a": 1, "other": "text", "y": 2}, bad])
            send(service, [*lines[50:], {"n": 99, "a": 1, "other": 5, "y": 2}])
    assert saved("m") == saved("clean")


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize("first", [{"n": -1, "a": "tbd"}, {"n": -1, "a": "tbd", "y": 1}], ids=str)
def test_a_first_word_does_not_make_numbers_a_category(first, size):
    with new() as service:
        send(service, [first])
        for start in range(0, 100, size):
            service.predict([{"n": i, "a": i / 10} for i in range(start, start + size)])
        assert set(service.learn([{"n": i, "y": i / 5} for i in range(100)])) == {"joined"}
        Service(as_after_a_crash("m", "copy")).close()
    assert saved("copy") == saved("m")
    assert driftcl.load("m").predict_one({"a": 4.05}, driftcl.SHARED) == pytest.approx(8.1, abs=0.3)


def test_a_refused_first_label_decides_nothing_and_an_early_one_outlives_new_settings():
    with new() as service:
        with pytest.raises(ValueError, match="row 1"):
            service.learn([{"n": 1, "a": 1, "y": "oops"}, {"n": 2}])
        assert service.learn({"n": 3, "y": 1.5}) == "unknown"
    with Service("m", max_waiting=500) as service:
        service.predict({"n": 3, "a": 1})
        assert service.predict({"n": 3})["prediction"] == 1.5


def test_numpy_and_pandas_values_are_plain_ones():
    with new(classify=True) as service:
        assert service.predict([{"n": np.int64(1), "a": pd.NA}])[0]["n"] == 1
        assert service.learn({"n": 1, "y": np.int64(7)}) == "joined"
        with pytest.raises(ValueError, match="'y' is missing"):
            service.learn({"n": 2, "y": pd.NA})


def test_a_full_disk_is_an_error_and_loses_nothing():
    lines = messages(400)
    with new("unbroken") as service:
        send(service, lines)
    with new() as service:
        journal, done = service.job.history.journal, 0
        journal._run("PRAGMA max_page_count = 12")
        with pytest.raises(OSError, match="full"):  # noqa: PT012
            for line in lines:
                send(service, [line])
                done += 1
        assert service.status()["rows_read"] == done > 0
        journal._run("PRAGMA max_page_count = 1000000")
        send(service, lines[done:])
        Service(as_after_a_crash("m", "copy")).close()
    assert saved("copy") == saved("m") == saved("unbroken")


def test_threads_share_it_while_it_saves():
    def work(pair):
        service.predict(pair[0])
        return service.learn(pair[1]), service.status()["model"]

    with new(save_rows=50) as service, concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert set(pool.map(work, flights(300))) == {("joined", "BoostedRegressor")}
        with service._saving:
            as_after_a_crash("m", "copy")
    Service("copy").close()
    assert saved("copy") == saved("m")
    assert driftcl.load("m").n_rows_learnt() == 300


@pytest.mark.parametrize("model", ["adaptive", "boosted"])
def test_reasons_are_the_largest_contributions(model):
    with new(model=model) as service:
        send(service, messages(300))
        row = {"n": -1, "a": 2.0, "b": 1.0, "carrier": "y"}
        reasons = service.predict(row, explain=2)["reasons"]
    assert [reason["feature"] for reason in reasons] == ["a", "b"]
    assert [reason["contribution"] for reason in reasons] == pytest.approx([4, -1], abs=0.5)


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ([{"--id": 1}], "^id: in the first row, there is no column 'n'; .* are '--id'$"),
        ([{"n": 1, "a": "2.5"}], "use numeric='a'$"),
        ([{"n": 1, "a": "01/02/2024"}], "set dates='dmy' or dates='mdy' "),
        ([{"n": i, "it's": f"k{i}"} for i in range(300)], """use id="it's" or drop="it's"$"""),
    ],
)
def test_warnings_name_arguments_and_the_line_of_the_call(rows, text):
    with new() as service, pytest.warns(driftcl.DriftclWarning, match=text) as caught:
        service.predict(rows)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error")
def test_a_row_to_predict_is_not_expected_to_have_a_target(tmp_path, capfd):
    with new(target="minutes") as service:
        service.predict({"n": 7, "miles": 2475})
        service.learn({"n": 7, "minutes": 330})
    (tmp_path / "input").write_text("n,miles\n8,2475\n")
    assert main(["predict", "m", "input"]) == 0
    assert capfd.readouterr().err == ""


def test_it_has_one_owner_and_refuses_what_does_not_fit():
    with new() as service:
        service.learn({"n": 1, "a": 1, "y": 1})
        with pytest.raises(ValueError, match="already using"):
            new()
    with pytest.raises(RuntimeError, match="closed"):
        service.predict({})
    with pytest.raises(ValueError, match="was made with"):
        new(target="z")
    with pytest.raises(ValueError, match="BoostedRegressor"):
        new(model=driftcl.AdaptiveClassifier())
    with pytest.raises(TypeError, match="adaptive or a boosted"):
        new("other", driftcl.ProxRegressor())
    with pytest.raises(ValueError, match="does not name its target"):
        Service("other")


@posix_only
def test_only_the_owner_can_read_the_journal_and_the_snapshots(tmp_path):
    with new() as service:
        send(service, messages(20))
        service.rollback(5)
        files = [it for it in tmp_path.iterdir() if it.name not in ("m", "m.lock")]
        assert len(files) >= 5
        assert {stat.S_IMODE(it.stat().st_mode) for it in files} == {0o600}
