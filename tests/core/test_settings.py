"""Settings that are changed by attribute after the engine has been built."""

import copy
import inspect
import pickle

import pytest

import driftcl
from driftcl import memory, replay
from tests.helpers import LEARNERS, answer, drifting_rows, learnt_state, train

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("make", LEARNERS.values(), ids=LEARNERS)
def test_every_setting_is_saved_as_the_engine_has_it(make):
    model = make()
    rows = drifting_rows(model, 60)
    expected = learnt_state(train(model, rows))
    for name in inspect.signature(type(model)).parameters.keys() - {"model", "delay"}:
        first = getattr(model, name)
        setattr(model, name, 3)
        for duplicate in (copy.deepcopy, lambda m: m.clone(include_attributes=True)):
            with pytest.warns(UserWarning, match=f"^{name} was changed"):
                other = duplicate(model)
            assert learnt_state(other) == expected
            assert answer(other, rows[0][0]) == answer(model, rows[0][0])
        setattr(model, name, first)
    assert learnt_state(model) == expected


def test_a_checkpoint_loads_and_a_plain_clone_takes_the_new_setting(tmp_path):
    model = driftcl.AdaptiveRegressor()
    train(model, drifting_rows(model, 40))
    model.max_dense = 1
    with pytest.warns(UserWarning, match="max_dense=256"):
        driftcl.save(model, tmp_path / "model")
    assert driftcl.load(tmp_path / "model").predict_one({"x0": 1}) == model.predict_one({"x0": 1})
    assert pickle.loads(pickle.dumps(model.clone())).max_dense == 1


def test_a_parts_setting_is_saved_as_the_engine_has_it():
    model = replay.ReplayClassifier(memory=memory.DualMemory(40), retrieval=replay.MIR(50))
    rows = drifting_rows(model, 200)
    train(model, rows[:100])
    model.memory.budget = 12  # read once
    model.retrieval.candidates = 20  # read at every step
    with pytest.warns(UserWarning, match="^memory was changed"):
        other = copy.deepcopy(model)
    assert (other.memory.budget, other.retrieval.candidates) == (40, 20)
    assert answer(train(other, rows[100:]), rows[0][0]) == answer(
        train(model, rows[100:]), rows[0][0]
    )
    model.memory.budget, model.retrieval.candidates = 40, 1  # which no constructor would take
    with pytest.warns(UserWarning, match="^retrieval was changed"):
        assert copy.deepcopy(model).retrieval.candidates == 50


class Doubled(driftcl.AdaptiveRegressor):
    def __init__(self, max_dense=4, offset=0.0):
        super().__init__(max_dense=2 * max_dense)
        self.max_dense, self.offset = max_dense, offset


class Forgetful(driftcl.AdaptiveRegressor):
    def __init__(self, size=4):
        super().__init__(max_dense=size)


def test_a_subclass_keeps_its_own_settings():
    model = Doubled()
    model.offset = 5.0
    other = copy.deepcopy(model)
    assert (other.max_dense, other.offset) == (4, 5.0)
    assert train(Forgetful(), [({}, 2.0, None)]).predict_one({}) == 2.0
