"""Categories, limits, and what users can read from an adaptive learner."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from river import datasets, evaluate, feature_extraction, metrics, multiclass

from driftcl import SHARED, AdaptiveClassifier, AdaptiveRegressor
from tests.helpers import state, train


@pytest.fixture(scope="module")
def shops():
    """Price has the slope 2 in the north and 4 in the south; size always has 0.01."""
    random, model = np.random.default_rng(0), AdaptiveRegressor()
    for task, slope in [("north", 2), ("south", 4)]:
        for _ in range(1500):
            x = {"price": random.normal(10, 3), "size": random.normal(500, 100)}
            x["day"] = "rest" if random.random() < 0.25 else "work"
            y = slope * (x["price"] - 10) + 0.01 * x["size"] + 8 * (x["day"] == "rest")
            model.learn_one(x, y + random.normal(0, 0.1), task=task)
    return model


@pytest.mark.parametrize(("task", "slope"), [("north", 2), ("south", 4), (None, 4), (SHARED, 3)])
def test_coefficients_are_in_the_features_own_units(shops, task, slope):
    found = shops.coefficients(task)
    assert (found["price"], found["size"]) == pytest.approx((slope, 0.01), rel=0.08)
    assert found["day=rest"] - found["day=work"] == pytest.approx(8, rel=0.05)
    by_hand = shops.intercept(task) + 7 * found["price"] + 450 * found["size"] + found["day=rest"]
    x = {"price": 7, "size": 450, "day": "rest"}
    assert shops.predict_one(x, task) == pytest.approx(by_hand)
    assert float(shops.debug_one(x, task).split()[-1]) == pytest.approx(by_hand, rel=1e-5)


def test_drift_says_how_far_and_where(shops):
    drift = shops.drift()
    assert next(iter(drift.features)) == "price"
    assert (drift.distance, drift.features["price"]) == pytest.approx((3, 3), rel=0.08)
    assert shops.drift("north").features["price"] == pytest.approx(-3, rel=0.08)
    assert abs(drift.level) < 0.2
    assert shops.drift(SHARED).distance == 0


def test_a_missing_category_takes_its_usual_mix(shops):
    work, rest, missing = (shops.predict_one({"day": day}) for day in ("work", "rest", None))
    assert missing == pytest.approx(0.75 * work + 0.25 * rest, abs=0.3)
    assert math.isfinite(shops.predict_one({"day": "never seen"}))


@pytest.mark.parametrize("labels", [["yes", "no"], [False, True], ["c", "a", "b"]])
@pytest.mark.parametrize("max_dense", [0, 256])
def test_a_classifiers_coefficients_give_its_probabilities(labels, max_dense):
    model = AdaptiveClassifier(max_dense=max_dense)
    for i, noise in enumerate(np.random.default_rng(0).normal(size=300)):
        model.learn_one({"x": i % len(labels) + noise}, labels[i % len(labels)], task=i // 100)
    for task in (None, SHARED, 0, 2, "new"):
        scores = [model.intercept(task, c) + model.coefficients(task, c)["x"] for c in labels]
        chances = model.predict_proba_one({"x": 1.0}, task)
        odds = scores[1] if len(labels) == 2 else scores[1] - scores[0]
        assert math.log(chances[labels[1]] / chances[labels[0]]) == pytest.approx(odds)
    if len(labels) == 2:
        assert model.coefficients() == model.coefficients(label=max(labels))
    else:
        with pytest.raises(ValueError, match="label="):
            model.coefficients()


def test_a_feature_keeps_its_kind():
    model = train(AdaptiveRegressor(), [({"n": 0, "c": "red"}, 1.0, None)])
    before = state(model)
    for x, message in [({"n": "7"}, "'n'.*'7'.*numbers"), ({"c": 7}, "'c'.*7.*strings")]:
        with pytest.raises(TypeError, match=message):
            model.learn_one(x, 1.0)
    with pytest.raises(TypeError, match=r"row 1.*'new' mixes"):
        model.learn_many(pd.DataFrame({"new": [1.0, "a"]}), [1, 2])
    with pytest.raises(TypeError, match=r"row 0.*'c'"):
        model.learn_many(pd.DataFrame({"c": [1.0, 2.0]}), [1, 2])
    assert state(model) == before


def test_a_string_that_reads_as_a_number_warns_once():
    with pytest.warns(UserWarning, match="'zip' is the string '0'.*category") as caught:
        train(AdaptiveRegressor(), [({"zip": str(i)}, 1.0, None) for i in range(50)])
    assert len(caught) == 1


def test_emerging_features_and_tasks_stay_within_the_limits():
    model, sizes = AdaptiveRegressor(max_features=300, max_tasks=50), []
    with pytest.warns(UserWarning, match="is reached") as caught:  # noqa: PT031
        for start, stop in [(0, 5000), (5000, 7000), (7000, 9000)]:  # 6,400 tasks keep a level
            rows = [({f"f{i}": 1.0, "c": f"v{i}"}, i % 3, i) for i in range(start, stop)]
            sizes.append(len(pickle.dumps(train(model, rows))))
    assert sorted(str(w.message).split("=")[0] for w in caught) == ["max_features", "max_tasks"]
    assert sizes[2] == pytest.approx(sizes[1], rel=0.002)  # names come and go
    assert 225 <= len(model.coefficients()) <= 300
    assert model.tasks == list(range(8950, 9000))


def test_a_class_past_the_limit_is_refused():
    model = train(AdaptiveClassifier(max_classes=3), [({}, label, None) for label in "abc"])
    with pytest.raises(ValueError, match=r"'d'.*max_classes=3"):
        model.learn_one({}, "d")
    assert model.classes == list("abc")


def test_many_classes_on_raw_rows():
    for model in (AdaptiveClassifier(), multiclass.OneVsRestClassifier(AdaptiveClassifier())):
        score = evaluate.progressive_val_score(datasets.ImageSegments(), model, metrics.Accuracy())
        assert score.get() > 0.85


def test_text_behind_a_bag_of_words():
    random, model = np.random.default_rng(0), feature_extraction.BagOfWords() | AdaptiveClassifier()
    labels = random.integers(3, size=1200).tolist()
    words = [
        [*random.integers(600, size=12), *(1000 * (y + 1) + random.integers(60, size=3))]
        for y in labels
    ]
    rows = [
        (" ".join(f"w{word}" for word in text), y) for text, y in zip(words, labels, strict=True)
    ]
    assert evaluate.progressive_val_score(rows, model, metrics.Accuracy()).get() > 0.88


def test_a_topic_that_starts_late_is_not_held_down_for_good():
    random, model = np.random.default_rng(0), AdaptiveClassifier()

    def text(topic):
        words = [
            *random.integers(600, size=25),
            *(1000 * (topic + 1) + random.integers(90, size=2)),
        ]
        return dict.fromkeys(words, 1)

    for row in range(3000):
        topic = int(random.integers(3 if row < 300 else 4))
        model.learn_one(text(topic), topic)
    # Its share of the rows is 0.9 × 1/4.
    assert model.predict_proba_one({}, task=SHARED)[3] == pytest.approx(0.225, abs=0.05)


def test_a_task_may_arrive_with_a_new_class():
    model = AdaptiveClassifier()
    for label in range(5):
        for i in range(40):
            model.learn_one({"x": label + i % 2}, label, task=f"task {label}")
    tasks = model._engine.linear.tasks.table.entries.values()
    assert [task.number for task in tasks] == [1, 2, 3, 4, 5]
    assert [model.predict_one({"x": k}, task=f"task {k}") for k in range(1, 5)] == [1, 2, 3, 4]
