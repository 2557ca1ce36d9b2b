import math

import numpy as np
import pytest
from river import (
    compose,
    datasets,
    drift,
    evaluate,
    feature_extraction,
    metrics,
    multiclass,
    preprocessing,
)
from river.optim import losses

import driftcl
from driftcl import SHARED, ProxClassifier, ProxRegressor, evaluation, streams
from tests.helpers import drifting_rows, state, train


def opposite_tasks(model, n=600, ids="AB"):
    for task, slope in zip(ids, (1, -1), strict=True):
        for x in np.random.default_rng(0).normal(size=n).tolist():
            model.learn_one({"x": x}, slope * x + 0.1 * math.sin(1e3 * x), task=task)
    return model


def population_ge(stream, weights):
    return 0.25 + ((stream.coefficients - weights) ** 2).sum(axis=1).mean()


def ge_over_oracle(stream, model):
    arrays = [task.train.arrays() for task in stream.tasks]
    oracle = np.linalg.lstsq(*map(np.concatenate, zip(*arrays, strict=True)))[0]
    centre = list(model.coefficients(SHARED).values())
    return population_ge(stream, centre) / population_ge(stream, oracle)


@pytest.mark.parametrize(("epsilon", "delta"), [(0, 0), (0.1, 0.5), (0.2, 1)])
@pytest.mark.slow
def test_example_5_1_is_near_the_oracle(epsilon, delta):
    ratios = []
    for seed in range(4):
        stream = streams.RelatedRegressionTasks(epsilon=epsilon, delta=delta, seed=seed)
        model = ProxRegressor(
            lr=0.0005, shared_lr=0.0005, decay_rows=2500, tune_on="shared", fit_intercept=False
        )
        for task in stream.tasks:
            model.learn_many(*task.train.arrays(), task=task.name)
        ratios.append(ge_over_oracle(stream, model))
    assert np.mean(ratios) <= 1.03


@pytest.mark.parametrize(("ids", "ge", "mse"), [(True, 1.08, 0.40), (False, 1.12, 0.45)])
def test_the_defaults_keep_up_and_generalize(ids, ge, mse):
    stream, model = streams.RelatedRegressionTasks(test_size=1), ProxRegressor()
    report = evaluation.continual_val_score(stream, model, metrics.MSE(), use_task_ids=ids)
    assert report.prequential <= mse
    assert ge_over_oracle(stream, model) <= ge


@pytest.mark.parametrize("loss", [None, losses.Absolute(), losses.Quantile(0.3)], ids=str)
def test_the_defaults_do_not_depend_on_the_unit_of_y(loss):
    rows = drifting_rows(ProxRegressor(), 600)
    small = train(ProxRegressor(loss), rows)
    large = train(ProxRegressor(loss), [(x, 2**20 * y, task) for x, y, task in rows])
    assert large.chosen_lambdas("b") == small.chosen_lambdas("b")
    assert large.predict_one(rows[0][0]) == pytest.approx(2**20 * small.predict_one(rows[0][0]))


def test_a_quantile_loss_finds_its_quantile():
    model, ys = ProxRegressor(losses.Quantile(0.9)), np.random.default_rng(0).random(8000)
    model.learn_many(np.zeros((8000, 1)), ys)
    assert model.predict_one({}) == pytest.approx(0.9, abs=0.07)


def test_each_question_gets_its_own_answer():
    model = opposite_tasks(ProxRegressor())
    answers = [model.predict_one({"x": 1.0}, task=task) for task in ("A", "B", None)]
    assert answers == pytest.approx([1, -1, -1], abs=0.15)
    assert model.predict_one({"x": 1.0}, task="new") == model.predict_one({"x": 1.0}, task=SHARED)
    model.learn_one({"x": 0.1}, 0.1, task="A")
    assert model.predict_one({"x": 1.0}) == pytest.approx(1, abs=0.15)
    assert (model.tasks, model.boundaries) == (["B", "A"], [600, 1200])


@pytest.mark.parametrize("detector", [None, drift.ADWIN(), drift.binary.HDDMA()], ids=str)
def test_a_detector_finds_the_boundary_without_ids(detector):
    model = ProxRegressor(drift_detector=detector, shared_lr=0.003, decay_rows=1e6)
    opposite_tasks(model, 2000, (None, None))
    assert any(2000 <= row < 2100 for row in model.boundaries)
    assert model.predict_one({"x": 1.0}) == pytest.approx(-1, abs=0.2)


def test_debug_one_adds_up_to_the_prediction():
    model = opposite_tasks(ProxRegressor())
    total = model.debug_one({"x": 2.0, "unknown": 1.0}, task="A").split()[-1]
    assert float(total) == pytest.approx(model.predict_one({"x": 2.0}, task="A"), rel=1e-5)


def test_missing_values_count_as_zero():
    with_gaps, without = ProxRegressor(), ProxRegressor()
    for gap in (1.0, None, math.nan):
        with_gaps.learn_one({"a": 1.0, "b": gap}, 2.0)
        without.learn_one({"a": 1.0, "b": 1.0} if gap == 1 else {"a": 1.0}, 2.0)
    assert state(with_gaps) == state(without)


def test_strings_and_third_labels_point_to_the_remedy():
    model = ProxClassifier()
    with pytest.raises(TypeError, match=r"colour.*red.*OneHotEncoder"):
        model.learn_one({"colour": "red"}, "a")
    assert set(model.predict_proba_one({})) == {False, True}
    with pytest.raises(ValueError, match=r"row 2.*binary.*'c'.*OneVsRest"):
        model.learn_many(np.ones((3, 1)), ["a", "b", "c"])
    assert model.classes == [False, True]


def test_limits_drop_with_one_warning_each():
    model = ProxRegressor(max_features=20, max_tasks=5)
    with pytest.warns(UserWarning, match="is reached") as caught:
        train(model, [({f"f{i}": 1.0}, 1.0, i) for i in range(200)])
    assert [str(w.message).split("=")[0] for w in caught] == ["max_tasks", "max_features"]
    assert (len(model.coefficients()), model.tasks) == (20, list(range(194, 200)))


@pytest.mark.parametrize(
    "settings",
    [
        {"lr": 0},
        {"lambdas": ()},
        {"lambdas": (-1,)},
        {"tune_on": "both"},
        {"buffer_size": 1.5},
        {"loss": losses.Log()},
        {"drift_detector": "adwin"},
        {"past_weight": 2},
    ],
    ids=str,
)
def test_bad_settings_are_named(settings):
    with pytest.raises((TypeError, ValueError), match=next(iter(settings))):
        ProxRegressor(**settings)


@pytest.mark.parametrize(
    "step",
    [
        preprocessing.OneHotEncoder(),
        preprocessing.FeatureHasher(seed=0),
        feature_extraction.TFIDF(on="text"),
    ],
    ids=str,
)
def test_at_the_end_of_a_pipeline(step):
    model = compose.Pipeline(step, ProxClassifier())
    for i in range(300):
        model.learn_one({"text": ("good film", "awful film")[i % 2]}, i % 2, task=i // 100)
    assert [model.predict_one({"text": t}, task=0) for t in ("good film", "awful film")] == [0, 1]
    assert model[-1].tasks == [0, 1, 2]


def test_in_one_vs_rest():
    model = preprocessing.StandardScaler() | multiclass.OneVsRestClassifier(ProxClassifier())
    score = evaluate.progressive_val_score(datasets.ImageSegments(), model, metrics.Accuracy())
    assert score.get() > 0.8


@pytest.mark.parametrize("delay", [None, 3])
def test_in_progressive_validation_each_row_goes_to_its_own_task(delay):
    stream = streams.RelatedRegressionTasks(3, 500, 3, delta=1.0, noise_variance=0.01)
    model = driftcl.ProxRegressor()
    score = evaluate.progressive_val_score(stream.with_tasks(), model, metrics.MSE(), delay=delay)
    assert score.get() < 0.25
    assert state(model) == state(train(model.clone(), stream._rows()))


def two_tasks(n_rows, **settings):
    model = ProxRegressor(**settings)
    for i, x in enumerate(np.random.default_rng(0).normal(size=n_rows).tolist()):
        model.learn_one({"x": x}, x if i < 300 else 1 - 2 * x, task=i // 300)
    return model


@pytest.mark.parametrize("n_rows", [310, 550])
@pytest.mark.parametrize(("before", "after"), [(0.5, 0.0), (0.0, 0.5)])
def test_a_trained_clone_with_another_l2_keeps_its_answers(before, after, n_rows):
    model = two_tasks(n_rows, l2=before)
    clone = model.clone({"l2": after}, include_attributes=True)
    for task in (None, 0, SHARED):
        expected = model.predict_one({"x": 1.0}, task)
        assert clone.predict_one({"x": 1.0}, task) == pytest.approx(expected)


def test_a_trained_clone_uses_its_own_lambdas_and_detector():
    clone = two_tasks(310).clone({"lambdas": (3.0,)}, include_attributes=True)
    for _ in range(60):
        clone.learn_one({"x": 1.0}, 1.0, task=7)
    assert clone.chosen_lambdas(task=7) == (3.0, 3.0)

    detector = drift.DummyDriftDetector(t_0=50)
    clone = two_tasks(310).clone({"drift_detector": detector}, include_attributes=True)
    n_before = len(clone.boundaries)
    for _ in range(500):
        clone.learn_one({"x": 1.0}, -1.0)
    assert len(clone.boundaries) >= n_before + 5


def test_a_subclass_may_have_other_arguments():
    class Penalised(ProxRegressor):
        def __init__(self, strength=0.5):
            super().__init__(l2=strength)

    rows = drifting_rows(ProxRegressor(), 60)
    expected = train(ProxRegressor(l2=0.5), rows).coefficients()
    assert train(Penalised(), rows).coefficients() == expected
