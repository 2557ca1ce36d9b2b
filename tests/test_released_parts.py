"""Pipelines, subclasses and bare parts that were pickled in format 2 or later still work."""

import pickle
import statistics

import pytest

import driftcl
from tests.fixtures import parts
from tests.fixtures.records import assert_close, every_format, recorded, saved


@every_format
@pytest.mark.parametrize("name", parts.PARTS)
def test_a_pickled_part_works_as_a_new_one(folder, name):
    make, use = parts.PARTS[name]
    old, new = pickle.loads(pickle.loads(saved(folder, "parts.pickle"))[name]), make()
    assert type(old) is type(new)
    assert use(old) == use(new)


@every_format
@pytest.mark.parametrize("name", parts.WRAPPED)
def test_a_learner_in_a_foreign_object_gives_the_same_answers(folder, name, tmp_path):
    expected = recorded(folder, name)["predictions"]
    (tmp_path / "model").write_bytes(saved(folder, f"{name}.driftcl"))
    loaded = driftcl.load(tmp_path / "model", allow_pickle=True)
    for model in (loaded, pickle.loads(saved(folder, f"{name}.pickle"))):
        assert type(model) is type(parts.WRAPPED[name][0]())
        assert_close(parts.predictions(name, model), expected, statistics.pstdev(expected))
