"""Learners saved in format 2 or later keep their answers and go on learning. Public API only."""

import ast
import pickle

import pytest

import driftcl
from tests.fixtures import records
from tests.fixtures.cases import CASES, PICKLED
from tests.fixtures.records import every_format, recorded, saved

FILES = [f"{name}.driftcl" for name in CASES] + [f"{name}.pickle" for name in PICKLED]
every_file = pytest.mark.parametrize("file", FILES)


@pytest.fixture
def name(file):
    return file.partition(".")[0]


@pytest.fixture
def model(folder, file, tmp_path):
    if file.endswith(".pickle"):
        return pickle.loads(saved(folder, file))
    (tmp_path / file).write_bytes(saved(folder, file))
    return driftcl.load(tmp_path / file)


def test_the_current_format_has_its_files():
    assert records.current_folder() / "rich" in records.FOLDERS, "run tests.fixtures.write_rich"


@every_format
@every_file
def test_it_gives_the_same_answers(folder, name, model):
    case, expected = CASES[name], recorded(folder, name)
    assert records.checksum(case.rows) == expected["stream checksum"], "the stream has changed"
    assert type(model) is case.kind
    assert records.facts(model, case.settings) == expected["facts"]
    records.assert_same_answers(records.answers(model, case), expected["answers"])


@every_format
@every_file
def test_it_goes_on_learning(folder, name, model):
    """The facts include the measured delay, and the alarm for a change that was only suspected."""
    case, expected = CASES[name], recorded(folder, name)
    records.assert_learns_as_well(case.go_on(model), expected["loss"])
    found, later = records.facts(model, case.settings), expected["later facts"]
    alarms = [map(ast.literal_eval, facts.pop("alarms", [])) for facts in (found, later)]
    assert found == later
    for (row, *what), (released_row, *released) in zip(*alarms, strict=True):
        assert (row, what) == (pytest.approx(released_row, abs=64), released)


@every_format
@every_file
def test_saving_it_again_changes_nothing(name, model, tmp_path):
    driftcl.save(model, tmp_path / "again")
    copies = [driftcl.load(tmp_path / "again"), pickle.loads(pickle.dumps(model))]
    losses = CASES[name].go_on(model, 70)
    assert [CASES[name].go_on(copy, 70) for copy in copies] == [losses, losses]
