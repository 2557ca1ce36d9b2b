import datetime
import decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftcl._native.serving import Join
from driftcl.state.schema import serving as schema


class Recorder:
    def __init__(self):
        self.learnt, self.delays = [], []

    def predict(self, x, task):
        return ()

    def learn(self, x, y, task, forecast):
        self.learnt.append((x, y, task))

    def set_delay(self, rows):
        self.delays.append(rows)


def restarted(join, handler, limit):
    again = Join(handler, limit)
    schema.load(schema.JOIN, again, schema.dump(schema.JOIN, join))
    return again


TIMES = st.datetimes().map(lambda time: time.replace(fold=0))
LEAVES = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.dates(), TIMES
)
NAMES = st.text(max_size=2) | st.integers(0, 3)
VALUES = LEAVES | st.lists(st.text()) | st.dictionaries(NAMES, LEAVES)
ODD = {"a": 2**70, "b": "\ud800", "c": decimal.Decimal("1.5"), (1, 2): np.float32(0.1), "e": -0.0}


@given(st.lists(st.tuples(st.dictionaries(NAMES, VALUES) | st.just(ODD), st.none() | NAMES)))
def test_a_row_is_learnt_exactly_as_it_came(rows):
    join = Join(handler := Recorder(), 1000)
    for i, (x, task) in enumerate(rows):
        join.process(i, x, None, task)
    join = restarted(join, handler, 1000)
    assert {join.process(i, {}, 1, None) for i in range(len(rows))} <= {"joined"}
    assert repr(handler.learnt) == repr([(x, 1, task) for x, task in rows])


def test_a_row_that_cannot_be_saved_is_refused_and_does_not_wait():
    join = Join(Recorder(), 10)
    with pytest.raises(TypeError, match="the object"):
        join.process("a", {"x": object()}, None, None)
    assert join.process("a", {"x": datetime.timedelta(1)}, None, None) == "waiting"


def test_memory_is_bounded_and_the_oldest_go_first():
    join = Join(Recorder(), 5)
    for i in range(3000):
        join.process(i, {"x": 1.0}, None, None)
    assert (list(join.waiting.rows), len(join.waiting.finished)) == (
        list(map(str, range(2995, 3000))),
        1000,
    )


@pytest.mark.parametrize(
    ("due", "expected", "factor"),
    [
        (lambda i, rng: i + 300, 300, 1.1),
        (lambda i, rng: i + 300 if i % 10 == 0 else None, 30, 1.3),
        (lambda i, rng: i + int(rng.exponential(300)), 300 * np.log(2), 1.6),
        (lambda i, rng: i // 1000 * 1000 + 999, 500, 1.6),
        (lambda i, rng: i + (10 if i < 2000 else 500), 500, 1.3),
    ],
    ids=["steady", "a tenth of the rows", "scattered", "nightly", "lengthening"],
)
def test_the_delay_is_the_usual_number_of_rows_learnt_during_a_wait(due, expected, factor):
    join, rng, labels = Join(handler := Recorder(), 10_000), np.random.default_rng(0), {}
    for i in range(6000):
        join.process(i, {"x": 1.0}, None, None)
        labels.setdefault(due(i, rng), []).append(i)
        for row in labels.pop(i, ()):
            join.process(row, {}, 1, None)
    assert expected / factor <= handler.delays[-1] <= expected * factor


def test_a_resent_row_is_known_by_its_values_and_its_task():
    join = Join(handler := Recorder(), 10)
    join.process(None, {"a": 1, "b": "p", "c": None}, None, "shop")
    for x, task in [({"a": 2, "b": "p"}, "shop"), ({"a": 1, "b": "p"}, "other")] * 2:
        join.process(None, x, None, task)
    join = restarted(join, handler, 10)
    assert join.process(None, {"b": "p", "a": 1.0}, 1, "shop") == "learnt"
    assert (handler.delays[0], list(join.unlabelled.rows)) == (4, [1, 2, 3, 4])


def test_rows_that_are_equal_by_chance_tell_no_delay_and_are_forgotten():
    join, rng = Join(handler := Recorder(), 500), np.random.default_rng(0)
    for i in range(5000):
        join.process(None, {"x": int(rng.integers(300))}, None if i % 10 == 9 else 1, None)
    assert handler.delays == []
    assert min(join.unlabelled.rows) >= join.n_predicted - 501


@pytest.mark.parametrize("empty", [[], (), np.array([]), {}, {"a": None, "b": {"c": np.nan}}])
def test_empty_collections_do_not_make_a_row_of_an_unknown_label(empty):
    join = Join(handler := Recorder(), 10)
    join.process("a", {"x": ["p"]}, None, None)
    assert join.process("b", {"x": empty}, 1, None) == "unknown"
    assert join.process("c", {"x": {"a": 0.0}}, 2, None) == "learnt"
    assert handler.learnt == [({"x": {"a": 0.0}}, 2, None)]
