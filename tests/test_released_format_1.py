"""Adaptive models saved in format 1 keep their answers and go on learning. Public API only."""

import json
import math
import pickle
import shutil
import statistics
import zlib

import pytest

import driftcl
from driftcl.cli import main
from tests import released_streams as released
from tests.fixtures.records import TOLERANCE
from tests.released_streams import CASES, FOLDER

FILES = [f"{name}.driftcl" for name in CASES] + [f"{name}.pickle" for name in released.PICKLED]
every_file = pytest.mark.parametrize("file", [FOLDER / file for file in FILES], ids=FILES)


def opened(file):
    return pickle.loads(file.read_bytes()) if file.suffix == ".pickle" else driftcl.load(file)


def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def assert_answers_as_released(model, name):
    case, expected = CASES[name], recorded(name)
    assert type(model) is case.kind
    assert {limit: getattr(model, limit) for limit in case.limits} == case.limits
    found = released.answers(model, case.probes)
    assert found["names"] == expected["names"]
    for question, by_task in expected["numbers"].items():
        for task, numbers in by_task.items():
            close = pytest.approx(numbers, rel=TOLERANCE, abs=1e-12)
            assert found["numbers"][question][task] == close, f"{question}, task {task}"


def assert_learns_as_well_as_released(losses, name):
    expected = recorded(name)
    assert statistics.fmean(losses) <= 1.15 * expected["mean loss"]
    # At a change of concept, a good classifier is surer than a poor one, and so more wrong.
    surprise = -math.log(1e-4) if CASES[name].kind is driftcl.AdaptiveClassifier else 0.0
    assert max(losses) <= max(2 * expected["worst loss"], surprise), "a prediction is wild"


@pytest.mark.parametrize("name", CASES)
def test_the_stream_is_the_one_that_was_learnt(name):
    assert zlib.crc32(repr(CASES[name].rows()).encode()) == recorded(name)["stream checksum"]


@every_file
def test_it_gives_the_same_answers(file):
    assert_answers_as_released(opened(file), file.stem)


@every_file
def test_it_goes_on_learning(file):
    losses = released.losses(opened(file), CASES[file.stem].rows()[1])
    assert_learns_as_well_as_released(losses, file.stem)


@every_file
def test_saving_it_again_changes_nothing(file, tmp_path):
    model, following = opened(file), CASES[file.stem].rows()[1][:100]
    driftcl.save(model, tmp_path / "again")
    copies = [driftcl.load(tmp_path / "again"), pickle.loads(pickle.dumps(model))]
    losses = released.losses(model, following)
    for copy in copies:
        assert_answers_as_released(copy, file.stem)
        assert released.losses(copy, following) == losses


def test_run_resumes_on_a_longer_file(tmp_path, capfd):
    learnt, following = CASES["run"].rows()
    shutil.copy(FOLDER / "run.driftcl", tmp_path)
    for rows in (following[:150], following):  # the second start reads what the first one saved
        assert main(released.run_arguments(tmp_path, learnt + rows)) == 0
    lines = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    assert [line["row"] - len(learnt) for line in lines] == list(range(1, len(following) + 1))
    errors = released.absolute_errors([line["prediction"] for line in lines], following)
    assert_learns_as_well_as_released(errors, "run")


def test_a_keys_state_goes_on_and_remembers_its_place():
    learner, (learnt, following) = released.keyed_learner(), CASES["keyed"].rows()
    state, values = (FOLDER / "keyed.driftcl").read_bytes(), []
    assert learner.advance(state, released.as_records(learnt[:1]))[1][0].status == "late"
    records = released.as_records(following, start=len(learnt))
    for batch in (records[:150], records[150:]):
        state, predictions = learner.advance(state, batch)
        assert {status for _, status in predictions} == {"learnt"}
        values += [value for value, _ in predictions]
    assert_learns_as_well_as_released(released.absolute_errors(values, following), "keyed")
