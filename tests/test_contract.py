"""The contract that every learner keeps."""

import collections
import copy
import datetime
import decimal
import math
import pickle
import sys
import threading
import types

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from river import base, checks

from driftcl import SHARED
from tests.helpers import LEARNERS, answer, drifting_rows, learnt_state, state, train

every_learner = pytest.mark.parametrize("make", LEARNERS.values(), ids=LEARNERS)
CLASSIFIERS = {k: make for k, make in LEARNERS.items() if isinstance(make(), base.Classifier)}
every_classifier = pytest.mark.parametrize("make", CLASSIFIERS.values(), ids=CLASSIFIERS)
X0 = {"x0": 0.5, "x1": -1.0, "x2": 0.25, "x3": 2.0}


def trained(make, n=90):
    model = make()
    return train(model, drifting_rows(model, n))


def near(value):
    return pytest.approx(value, rel=1e-4, abs=1e-5)


@every_learner
def test_river_checks_pass_with_no_skips(make):
    assert not make()._unit_test_skips()
    checks.check_estimator(make())


@every_learner
def test_predicting_changes_nothing(make):
    model = trained(make)
    before = learnt_state(model)
    for task in (None, "a", "never seen", SHARED):
        answer(model, {**X0, "new": 1.0}, task)
        model.predict_many([X0] * 3, task=task)
    assert learnt_state(model) == before


@every_learner
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist, list])
def test_learn_many_equals_the_loop(make, frame):
    one, many = make(), make()
    rows = drifting_rows(one, 130)
    rows[7][0]["x1"] = None
    weights = [float(i % 3) for i in range(len(rows))]
    for (x, y, task), w in zip(rows, weights, strict=True):
        one.learn_one(x, y, w=w, task=task)
    xs, ys, tasks = map(list, zip(*rows, strict=True))
    for part in (slice(0, 53), slice(53, None)):
        many.learn_many(frame(xs[part]), ys[part], w=weights[part], task=tasks[part])
    assert answer(many, X0, "b") == answer(one, X0, "b")
    predictions = np.array(many.predict_many(frame(xs[:9]), task=tasks[:9]), dtype=float)
    assert predictions == near([float(one.predict_one(x, task=t)) for x, _, t in rows[:9]])


@every_learner
@pytest.mark.parametrize("matrix", [np.asarray, np.asfortranarray, scipy.sparse.csr_matrix])
def test_columns_of_arrays_are_numbered(make, matrix):
    one, many = make(), make()
    rows = drifting_rows(one, 60, n_features=12)
    X = np.array([list(x.values()) for x, _, _ in rows])
    train(one, [(dict(enumerate(x.values())), y, ("one", "id")) for x, y, _ in rows])
    many.learn_many(matrix(X), np.array([y for _, y, _ in rows]), task=("one", "id"))
    assert state(many) == state(one)


@every_learner
def test_a_frame_keeps_its_index(make):
    frame = pd.DataFrame([X0, X0], index=["p", "q"])
    assert list(trained(make).predict_many(frame).index) == ["p", "q"]


BAD_CALLS = [
    ({"x": {**X0, "new": 1.0, "x3": math.inf}}, "x3.*inf"),
    ({"x": {**X0, "new": -math.inf}}, "new.*inf"),
    ({"x": {**X0, "new": [1, 2]}}, r"new.*\[1, 2\]"),
    ({"x": {**X0, "x1": object()}}, "x1.*object"),
    ({"x": {**X0, "x1": "high"}}, "x1.*high"),
    ({"x": {**X0, math.nan: 1.0}}, "name.*nan"),
    ({"y": None}, "y.*None"),
    ({"y": math.nan}, "y.*nan"),
    ({"y": math.inf}, "y.*inf"),
    ({"w": -1}, "weight.*-1"),
    ({"w": math.nan}, "weight.*nan"),
    ({"task": SHARED}, "SHARED"),
    ({"task": math.nan}, "task.*nan"),
    ({"task": ("a", math.nan)}, "task.*nan"),
    ({"task": {"a"}}, "task.*hashable"),
]


@every_learner
def test_a_refused_row_or_batch_changes_nothing(make):
    model = trained(make)
    before = state(model)
    good = {"x": {**X0, "new": 1.0}, "y": True, "w": 1.0, "task": "new"}
    for change, message in BAD_CALLS:
        bad = good | change
        with pytest.raises((TypeError, ValueError), match=message):
            model.learn_one(**bad)
        with pytest.raises((TypeError, ValueError), match=f"row 2.*{message}"):
            model.learn_many(*([good[key], good[key], bad[key]] for key in good))
        assert state(model) == before
    with pytest.raises(ValueError, match=r"row 1.*x0.*inf"):
        model.learn_many(pd.DataFrame({"x0": [1.0, math.inf]}), [True, False])
    with pytest.raises(ValueError, match="each of 2 rows"):
        model.learn_many(np.ones((2, 2)), [True])
    with pytest.raises(TypeError, match="must map"):
        model.learn_one([1.0], True)
    assert state(model) == before


@every_learner
def test_any_mapping_and_any_kind_of_number(make):
    plain, exotic = make(), make()
    kinds = [int, decimal.Decimal, np.float32, np.int8, np.float64]
    mappings = [collections.Counter, collections.OrderedDict, types.MappingProxyType]
    for i in range(60):
        x = {"a": float(i % 7), "b": float(i % 2), "c": math.nan if i % 9 == 0 else 1.0 + i % 3}
        odd = {"c": pd.NA if i % 9 == 0 else x["c"], "b": bool(i % 2), "a": kinds[i % 5](i % 7)}
        plain.learn_one(x, i % 3 == 0)
        exotic.learn_one(mappings[i % 3](odd), i % 3 == 0, w=1)
    assert answer(exotic, x) == near(answer(plain, x))


@every_learner
def test_the_caller_may_change_a_row_afterwards(make):
    kept, reused, x = make(), make(), {}
    for row, y, task in drifting_rows(kept, 100):
        kept.learn_one(row, y, task=task)
        x.update(row)
        reused.learn_one(x, y, task=task)
        x.clear()
    assert answer(reused, X0) == answer(kept, X0)


@every_learner
@pytest.mark.parametrize("freak", [1e6, 1e200, -1.7e308, 10**400, 1e-200])
@pytest.mark.parametrize("at", [0, 70])
def test_no_freak_value_makes_a_model_non_finite(make, freak, at):
    model = make()
    rows = drifting_rows(model, 140)
    rows[at][0]["x1"] = freak
    if isinstance(model, base.Regressor):
        rows[at + 3] = (rows[at + 3][0], freak, rows[at + 3][2])
    train(model, rows)
    for x in (X0, {**X0, "x1": freak}):
        found = answer(model, x)
        assert np.isfinite(list(found.values()) if isinstance(found, dict) else found).all()


values = st.one_of(st.none(), st.floats(-5, 5), st.integers(-3, 3))
ids = st.sampled_from([None, None, "a", 1, 2.5, ("b", 1), datetime.date(2020, 1, 1), np.int64(7)])
ragged_rows = st.lists(
    st.tuples(
        st.dictionaries(st.sampled_from(["p", "q", 3, (4, "r")]), values), st.booleans(), ids
    ),
    max_size=50,
)


@pytest.mark.slow
@pytest.mark.fuzz
@every_learner
@given(rows=ragged_rows, cut=st.integers(0, 50))
def test_a_copy_goes_on_as_the_original_does(make, rows, cut):
    model = train(make(), rows[:cut])
    copies = [
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
        model.clone(include_attributes=True),
    ]
    expected = state(train(model, rows[cut:]))
    assert [state(train(other, rows[cut:])) for other in copies] == [expected] * 3


@every_learner
@given(rows=ragged_rows)
def test_key_order_and_predictions_in_between_do_not_matter(make, rows):
    quiet, busy = make(), make()
    if hasattr(quiet, "delay"):  # under "auto", predictions show how late the labels come
        quiet.delay = busy.delay = 0
    train(quiet, rows)
    for x, y, task in rows:
        answer(busy, x, "elsewhere")
        busy.learn_one(dict(reversed(x.items())), y, task=task)
    x = {"p": 1.0, 3: -1.0}
    assert answer(busy, x) == near(answer(quiet, x))


@every_classifier
@pytest.mark.parametrize("labels", [(-1, 1), (1, 2), ("0", "1"), ("yes", "no"), ((0, 1), (1, 0))])
def test_labels_come_back_as_given(make, labels):
    model = make()
    for i, noise in enumerate(np.random.default_rng(0).normal(0, 0.1, 400).tolist()):
        model.learn_one({"x": (-1.0, 1.0)[i % 2] + noise}, labels[i % 2])
    found = [model.predict_one({"x": x}) for x in (-1.0, 1.0)]
    assert [(y, type(y)) for y in found] == [(y, type(y)) for y in labels]
    assert set(model.predict_proba_one({"x": 0.0})) == set(labels)
    assert list(model.predict_many([{"x": -1.0}, {"x": 1.0}])) == list(labels)


@every_learner
def test_memory_stops_growing(make):
    model = make()
    rows = drifting_rows(model, 512)
    early = len(pickle.dumps(train(model, rows)))
    assert len(pickle.dumps(train(model, rows * 4))) < 1.2 * early


@every_learner
@pytest.mark.slow
def test_one_thread_learns_while_others_predict_and_copy(make):
    model, alone = make(), make()
    if hasattr(model, "delay"):  # under "auto", the other thread's predictions would count
        model.delay = alone.delay = 0
    rows = [
        ({**x, f"new{i // 8}": 1.0}, i // 40 if getattr(model, "_multiclass", False) else y, task)
        for i, (x, y, task) in enumerate(drifting_rows(model, 200))
    ]
    done, errors, copies = threading.Event(), [], []

    def repeat(action):
        try:
            while not done.is_set():
                action()
        except Exception as error:
            errors.append(error)

    actions = [lambda: answer(model, X0), lambda: copies.append(pickle.dumps(model))]
    threads = [threading.Thread(target=repeat, args=(action,)) for action in actions]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        train(model, rows)
    finally:
        done.set()
        sys.setswitchinterval(interval)
        for thread in threads:
            thread.join()
    assert not errors
    # Every copy must be the model as it stood after some whole number of rows.
    whole_states = [state(alone), *(state(train(alone, [row])) for row in rows)]
    assert all(
        state(pickle.loads(saved)) in whole_states for saved in copies[:: len(copies) // 20 + 1]
    )
    assert state(model) == whole_states[-1]


def test_masked_cells_are_missing_and_a_matrix_is_an_array():
    X = np.random.default_rng(0).normal(size=(60, 2))
    y, masked = X @ [1.0, 2.0], np.ma.masked_greater(X, 1.0)
    models = [LEARNERS["adaptive regressor"]() for _ in range(4)]
    forms = [masked, masked.filled(np.nan), scipy.sparse.csr_matrix(X).todense(), X]
    for model, form in zip(models, forms, strict=True):
        model.learn_many(form, y)
    assert state(models[0]) == state(models[1]) != state(models[2]) == state(models[3])
    with pytest.raises(ValueError, match="missing"):
        models[0].learn_many(X, np.ma.masked_greater(y, 1.0))


@pytest.mark.filterwarnings("error")
def test_labels_that_print_alike_get_a_column_each():
    model, frame = LEARNERS["adaptive classifier"](), pl.DataFrame({"x": [1.0, 2.0] * 20})
    model.learn_many(frame, [(1, 2), "(1, 2)"] * 20)
    assert model.predict_proba_many(frame).columns == ["(1, 2)", "'(1, 2)'"]
