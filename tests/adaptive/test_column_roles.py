"""`task_column`, `offset_column`, `categorical` and `text`."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import checks, imblearn, metrics, preprocessing

from driftcl import (
    SHARED,
    AdaptiveClassifier,
    AdaptiveRegressor,
    BoostedClassifier,
    BoostedRegressor,
    DriftclWarning,
    load,
)
from driftcl.cli import main
from driftcl.evaluation import continual_val_score
from tests.helpers import answer, drifting_rows, state, train

LEARNERS = [AdaptiveRegressor, BoostedRegressor, AdaptiveClassifier, BoostedClassifier]


@pytest.mark.parametrize("make", LEARNERS)
@pytest.mark.parametrize("container", [list, pd.DataFrame, pl.DataFrame, None])
def test_a_task_column_is_the_task_keyword(make, container):
    rows = drifting_rows(make(), 120, 2)
    plain, model = train(make(), rows), make(task_column="shop")
    X, y = [x | {"Shop": task} for x, _, task in rows], [y for _, y, _ in rows]
    if container:
        model.learn_many(container(X), y)
    else:
        train(model, zip(X, y, [None] * 120, strict=True))
    assert state(model)["state"] == state(plain)["state"]
    x = rows[0][0]
    for cell, given, task in [
        ("b", None, "b"),
        ("b", SHARED, SHARED),
        ("b", "c", "c"),
        (np.nan, None, None),
    ]:
        assert answer(model, x | {"shop": cell}, given) == answer(plain, x, task)
    assert "Shop" in X[0]


def test_the_roles_of_an_arrays_columns(rng):
    X = np.column_stack([rng.integers(3, size=300), rng.choice([7, 500, 20], 300)])
    model = AdaptiveRegressor(task_column=0, categorical=[1])
    model.learn_many(X, y := 10 * X[:, 0] + 5 * (X[:, 1] == 20))
    assert (sorted(model.tasks), set(model.coefficients())) == ([0, 1, 2], {"1=7", "1=500", "1=20"})
    assert model.predict_many(X) == pytest.approx(y, abs=1)


@pytest.mark.parametrize(
    "wrap",
    [preprocessing.TargetStandardScaler, lambda it: imblearn.HardSamplingRegressor(it, 5, 0.2)],
)
def test_evaluators_put_the_task_in_the_row_for_a_wrapped_learner(wrap):
    rows = [({"x": i % 5}, 100.0 * (i % 2), {"task": "ab"[i % 2]}) for i in range(600)]
    model = wrap(inner := AdaptiveRegressor(task_column="shop")).clone()
    assert model._wrapped_model._get_params() == inner._get_params()
    report = continual_val_score(rows, model, metrics.MAE(), task_aware=True)
    assert sorted(model._wrapped_model.tasks) == ["a", "b"]
    assert report.task_aware.ge < 5 < 45 < report.ge


@pytest.mark.parametrize("make", [AdaptiveClassifier, BoostedClassifier])
def test_text_is_read_as_words_and_else_gets_a_warning(make, rng):
    words = rng.choice([f"w{i}" for i in range(50)], (600, 6))
    y = rng.choice(["good", "bad"], 600)
    X = pd.DataFrame(
        {"note": [f"{' '.join(w)}, {label.upper()}!" for w, label in zip(words, y, strict=True)]}
    )
    (model := make(text=["note"])).learn_many(X[:500], y[:500])
    assert np.mean(model.predict_many(X[500:]) == y[500:]) == 1
    assert model.predict_one({"note": "quite good"}) == "good"
    with pytest.warns(DriftclWarning, match=r"text=\['note'\]"):
        make().learn_many(X, y)


def with_incumbent(make, rng, stale, delay, labels=(False, True)):
    """The losses of the model and of the offset, row by row."""
    X = rng.normal(size=(1500, 6))
    old = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]
    truth, model, found = old + stale * (1 + X[:, 3]), make(offset_column="old"), []
    if is_regressor := make in LEARNERS[:2]:
        y = truth + rng.normal(0, 0.5, 1500)
    else:
        y, old = truth > rng.logistic(size=1500), 1 / (1 + np.exp(-old))
    rows = [dict(enumerate(x)) | {"old": it} for x, it in zip(X.tolist(), old, strict=True)]
    for i, x in enumerate(rows):
        found.append(
            model.predict_one(x) if is_regressor else model.predict_proba_one(x).get(labels[1], 0.5)
        )
        if i >= delay:
            model.learn_one(
                rows[i - delay], y[i - delay] if is_regressor else labels[int(y[i - delay])]
            )
    both = np.array([found, old])
    return (both - y) ** 2 if is_regressor else -np.log(np.where(y, both, 1 - both).clip(0.05))


@pytest.mark.parametrize("make", LEARNERS)
@pytest.mark.parametrize("delay", [0, 300])
def test_a_perfect_offset_is_kept_and_a_stale_one_is_beaten(make, delay, rng):
    ours, theirs = with_incumbent(make, rng, 0, delay)
    assert ours.sum() < 1.02 * theirs.sum()
    ours, theirs = with_incumbent(make, rng, 1, delay)[:, delay + 300 :]
    assert ours.sum() < 0.93 * theirs.sum()


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("labels", [("late", "on time"), (1, 2), (0, 1)], ids=str)
def test_an_offset_is_the_probability_of_the_class_that_sorts_second(labels, seed):
    ours, theirs = with_incumbent(AdaptiveClassifier, np.random.default_rng(seed), 0, 0, labels)
    assert ours[20:].sum() == pytest.approx(theirs[20:].sum(), rel=0.01)


@pytest.mark.parametrize("make", [BoostedRegressor, BoostedClassifier])
def test_with_roles_saving_and_batches_change_nothing(make, rng):
    def new():
        return make(
            task_column="t",
            offset_column="p",
            categorical="zip",
            text=("note",),
            monotone={"x0": 1},
        )

    rows = drifting_rows(make(), 200, 2)
    X = [
        x | {"t": task, "p": rng.random() if i % 9 else None, "zip": i % 3, "note": f"a b{i % 4}"}
        for i, (x, _, task) in enumerate(rows)
    ]
    y, whole, part = [y for _, y, _ in rows], new(), new()
    whole.learn_many(pd.DataFrame(X), y)
    for i, x in enumerate(X):
        part.learn_one(x, y[i])
        part = pickle.loads(pickle.dumps(part)) if i % 45 == 0 else part
    assert state(part) == state(whole)
    assert list(whole.predict_many(pd.DataFrame(X))) == list(map(part.predict_one, X))
    for x in X[:10]:
        found, total = whole.explain_one(x), answer(whole, x)
        total = total if make is BoostedRegressor else np.log(total[True] / total[False])
        assert found.baseline + sum(found.features.values()) + found.context == pytest.approx(total)


def test_bad_roles_and_cells_are_refused():
    with pytest.raises(ValueError, match="both task_column and text"):
        AdaptiveRegressor(task_column="a", text=["a"])
    with pytest.raises(TypeError, match="offset_column must be the name"):
        AdaptiveRegressor(offset_column=["a"])
    model = AdaptiveClassifier(offset_column="p")
    assert model.predict_proba_one({"p": 0.2}) == pytest.approx({False: 0.8, True: 0.2})
    with pytest.raises(ValueError, match=r"row 1 .*'p' must be a probability, not 20"):
        model.learn_many([{"p": 0.2}, {"p": 20}], [0, 1])
    with pytest.raises(ValueError, match="for two classes"):
        model.learn_many([{"p": 0.2}] * 3, [0, 1, 2])
    assert model.n_rows_learnt() == 0
    with pytest.warns(DriftclWarning, match="offset_column names 'p', which the first row lacks"):
        model.learn_one({"q": 0.2}, 1)


@pytest.mark.filterwarnings("ignore::driftcl.DriftclWarning")
def test_rivers_checks_pass_with_roles():
    checks.check_estimator(AdaptiveRegressor(task_column="t", offset_column="o", text=["n"]))


@pytest.mark.parametrize("labels", [("0", "1"), ("late", "on time")])
def test_the_commands_take_the_roles(labels, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    lines = [f"{0.1 + i % 2 * 0.8},{i % 7},some words {i},{labels[i % 2]}\n" for i in range(60)]
    (tmp_path / "in").write_text("".join(["old,price,note,y\n", *lines]))
    run = ["run", "in", "--target=y", "--classify", "--checkpoint=m"]
    assert not main([*run, "--offset=old", "--text=note", "--monotone=price=-1"])
    model = load("m")
    assert (model.offset_column, model.text, model.monotone) == ("old", ["note"], {"price": -1})
    capfd.readouterr()
    assert not main(["predict", "m", "in"])
    assert json.loads(capfd.readouterr().out.splitlines()[1])["probabilities"][labels[1]] > 0.85
    assert main([*run, "--offset=price"]) == 2
    assert "leave out --offset" in capfd.readouterr().err


@pytest.mark.parametrize("learner", [AdaptiveRegressor, BoostedRegressor])
def test_an_offset_that_is_left_out_is_missing_and_not_zero(learner, rng):
    X = pd.DataFrame({"a": rng.normal(size=400)})
    y = 24 + 9 * X.a + rng.normal(size=400)
    model = learner(offset_column="old")
    model.learn_many(X.assign(old=24 + 9 * X.a), y)
    assert model.predict_one({"a": 0.0}) == model.predict_one({"a": 0.0, "old": None})
    assert model.predict_one({"a": 0.0}) == pytest.approx(24, abs=1)
    assert list(model.predict_many(X)) == list(model.predict_many(X.assign(old=np.nan)))
