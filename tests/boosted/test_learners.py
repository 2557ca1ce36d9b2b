"""Settings, saved state and explanations."""

import copy
import datetime
import pickle
import tracemalloc

import numpy as np
import pytest

import driftcl
from driftcl import SHARED, BoostedClassifier, BoostedRegressor
from driftcl.core._state import restore
from tests.helpers import answer, state


def raw_rows(n, n_classes=0):
    """Tasks of unlike size, with every kind of value, and classes that go on arriving."""
    rng, rows = np.random.default_rng(0), []
    for i, (a, b) in enumerate(rng.uniform(-1, 1, (n, 2)).tolist()):
        x = {"a": a, "user": {"b": None if i % 9 == 0 else b}, "city": f"c{rng.integers(80)}"}
        x |= {"tags": ["t", "uv"[i % 2]], "time": datetime.datetime(2024, 1, 1 + i % 28, i % 24)}
        y, task = 3 + a + 2 * a * b + i % 2, i % 3
        y = min(int(y * 6), i // 10) % n_classes if n_classes else y * 100**task
        rows.append((x, y, task))
    return rows


def trained(n_classes, n=700, **settings):
    model, rows = (
        (BoostedClassifier if n_classes else BoostedRegressor)(**settings),
        raw_rows(n, n_classes),
    )
    for x, y, task in rows:
        model.learn_one(x, y, task=task)
    return model, rows


@pytest.mark.parametrize(
    "settings",
    [{"seed": -1}, {"seed": 1.5}, {"max_rows": 10}, {"max_rows": 10**9}, {"max_columns": 0}],
)
@pytest.mark.parametrize("learner", [BoostedRegressor, BoostedClassifier])
def test_a_bad_setting_is_refused_by_name(learner, settings):
    with pytest.raises((TypeError, ValueError), match=next(iter(settings))):
        learner(**settings)


def test_the_seed_decides_the_trees():
    first, again, other = (trained(2, 200, seed=seed)[0] for seed in (1, 1, 2))
    assert answer(first, {"a": 0.3}) == answer(again, {"a": 0.3}) != answer(other, {"a": 0.3})


@pytest.mark.parametrize("delay", [0, 40])
@pytest.mark.parametrize("n_classes", [0, 2, 40])
def test_saving_predicting_and_explaining_change_nothing(n_classes, delay, tmp_path):
    whole, rows = trained(n_classes, 900, delay=delay, max_rows=800, max_columns=7)
    model = whole.clone()
    for i, (x, y, task) in enumerate(rows):
        answer(model, x, (task, None, SHARED, 1)[i % 4])
        if i % 130 == 45:
            model.debug_one(x, task), model.importances()
        model.learn_one(x, y, task=task)
        if i % 130 == 20:
            driftcl.save(model, tmp_path / "model")
            model = driftcl.load(tmp_path / "model")
    assert state(model) == state(whole)


def test_the_order_of_a_rows_keys_changes_only_the_rounding():
    whole, rows = trained(0, 400)
    model = whole.clone()
    for x, y, task in rows:
        model.learn_one(dict(reversed(x.items())), y, task=task)
    for x, _, task in rows[:30]:
        assert model.predict_one(x, task) == pytest.approx(whole.predict_one(x, task), rel=1e-6)


@pytest.mark.slow
@pytest.mark.fuzz
@pytest.mark.parametrize("n_classes", [0, 3])
def test_loading_checks_every_index(n_classes):
    snapshot = trained(n_classes, 300, delay=3)[0]._snapshot()
    integers = {
        key: np.asarray(value)
        for key, value in snapshot["state"].items()
        if key.startswith("boosted/") and not isinstance(value, list) and np.size(value)
        if np.asarray(value).dtype.name in ("int32", "int64", "uint8") and key != "boosted/random"
    }
    assert len(integers) > 40
    for key, sound in integers.items():
        for wrong in (-1, 2**31 - 1):
            value = np.full(sound.shape, wrong).astype(sound.dtype) if sound.ndim else wrong
            with pytest.raises(ValueError, match="not valid"):
                restore(snapshot | {"state": snapshot["state"] | {key: value}})


def test_a_stored_label_or_count_that_cannot_be_is_refused():
    snapshot = trained(3, 100)[0]._snapshot()
    wrong_label, wrong_count = copy.deepcopy(snapshot), copy.deepcopy(snapshot)
    wrong_label["state"]["boosted/reservoir/store/targets"][0] = 3
    wrong_count["state"]["boosted/reservoir/seen"][:] = 0
    for broken, message in [(wrong_label, "label"), (wrong_count, "more rows")]:
        with pytest.raises(ValueError, match=message):
            restore(broken)


def test_rivers_measure_of_memory_is_what_python_allocates():
    saved = pickle.dumps(trained(0)[0])
    tracemalloc.start()
    model, allocated = pickle.loads(saved), tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert model._raw_memory_usage == pytest.approx(allocated, rel=0.15)


@pytest.mark.parametrize("delay", [0, 40])
@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_contributions_add_up_to_the_answer(n_classes, delay):
    model, rows = trained(n_classes, delay=delay)
    for x in (rows[3][0], rows[9][0], {"a": 0.0, "city": "new", "unknown": 1}, {}):
        for task in (None, SHARED, 0, 2, "new"):
            labels = [{"label": label} for label in model.classes] if n_classes else [{}]
            parts = [model.explain_one(x, task, **label) for label in labels]
            sums = np.array([p.baseline + sum(p.features.values()) + p.context for p in parts])
            assert sums == pytest.approx([p.total for p in parts])
            if n_classes:
                odds = np.exp(sums / (2 if n_classes == 2 else 1))
                assert odds / odds.sum() == pytest.approx(list(answer(model, x, task).values()))
            else:
                assert max(sums[0], 0) == pytest.approx(answer(model, x, task))


@pytest.fixture(scope="module")
def additive():
    rng, model = np.random.default_rng(0), BoostedRegressor()
    rows = [
        {"line": 100 + u, "user": {"step": v}, "idle": w, "sky": "ab"[i % 2]}
        for i, (u, v, w) in enumerate(rng.uniform(-1, 1, (3000, 3)).tolist())
    ]
    y = [
        3 * (x["line"] - 100) + 5 * (abs(x["user"]["step"]) > 0.5) + (x["sky"] == "a") for x in rows
    ]
    model.learn_many(rows, y)
    return model


def test_each_feature_is_credited_with_its_own_term(additive):
    x = {"line": 100.5, "user": {"step": 0.1}, "idle": 0.9, "sky": "a"}
    found = additive.explain_one(x, SHARED).features
    assert list(found)[:2] == ["user.step", "line"]
    assert [found["user.step"], found["line"], found["idle"]] == pytest.approx(
        [-2.5, 1.5, 0], abs=0.2
    )
    lines = [line.split() for line in additive.debug_one(x, SHARED).splitlines()]
    assert [line[:2] for line in lines[3:5]] == [["user.step", "0.1"], ["line", "100.5"]]
    assert float(lines[-1][-1]) == pytest.approx(additive.predict_one(x, SHARED), rel=1e-5)


def test_importances_are_the_terms_standard_deviations(additive):
    expected = {"user.step": 2.5, "line": 3**0.5, "sky": 0.5, "idle": 0}
    assert list(additive.importances()) == list(expected)
    assert additive.importances() == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize("learner", [BoostedRegressor, BoostedClassifier])
def test_a_new_model_has_nothing_to_explain(learner):
    assert learner().importances() == learner().explain_one({"a": 1}).features == {}


def test_a_gap_is_not_answered_as_the_row_before_it():
    random, model = np.random.default_rng(0), BoostedRegressor()
    for i in range(2000):
        is_gap = random.random() < 0.3
        x = {"a": random.normal(), "size": None if is_gap else (5.0, 9.0)[i % 2]}
        model.learn_one(x, 10.0 * is_gap + random.normal(0, 0.1), task=i % 2)
    # The gap is filled with the task's own size, which is 5.
    found = [model.predict_one({"a": 0.1, "size": size}, task=0) for size in (5.0, None, 5.0)]
    assert found == pytest.approx([0, 10, 0], abs=0.5)
