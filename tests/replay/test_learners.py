import numpy as np
import pytest
from river import (
    datasets,
    evaluate,
    feature_extraction,
    linear_model,
    metrics,
    naive_bayes,
    optim,
    preprocessing,
    tree,
)
from river.optim import losses

import driftcl
from driftcl import evaluation, memory, replay, streams
from driftcl.memory import DualMemory
from driftcl.memory._policy import Item
from driftcl.replay import MLP, Linear, ReplayClassifier, ReplayRegressor
from tests.helpers import drifting_rows, plain, state, train


def blobs(n, seed):
    random = np.random.default_rng(seed)
    y = random.integers(6, size=n)
    return 3 * np.eye(8)[y] + 1.5 + 0.5 * random.normal(size=(n, 8)), y


SPLIT = streams.class_incremental(blobs(1800, 0), blobs(150, 1))
REMEMBERING = {
    "ER": {},
    "ER-ACE": {"strategy": replay.ERACE()},
    "DER++": {"strategy": replay.DERpp()},
    "iCaRL": {"strategy": replay.ICaRL()},
    "SCR": {"strategy": replay.SCR(replay_size=30, projection=8)},
    "MIR": {"retrieval": replay.MIR()},
    "ASER": {"retrieval": replay.ASER(), "memory": DualMemory(130, 10, memory.ASERUpdate())},
    "ASV": {"retrieval": replay.ASER(use_mean=False), "memory": DualMemory(130)},
    "offline herding": {
        "strategy": replay.ICaRL(),
        "memory": DualMemory(800, "task", memory.Herding()),
    },
    "semi-offline": {
        "memory": DualMemory(300, mcr=0.5, policy=memory.ClassBalanced()),
        "epochs": 2,
    },
    "augmented": {
        "augment": replay.Noise(0.1),
        "memory": DualMemory(90, 10, memory.TaskBalanced()),
    },
}


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize("parts", REMEMBERING.values(), ids=REMEMBERING)
@pytest.mark.slow
def test_replay_remembers_old_classes(parts, ids):
    model = ReplayClassifier(MLP(32), **parts)
    assert (
        evaluation.continual_val_score(SPLIT, model, metrics.Accuracy(), use_task_ids=ids).ge > 0.9
    )


def test_fine_tuning_forgets_unless_it_is_told_the_task():
    model = ReplayClassifier(MLP(32), replay.FineTune(), lr=0.2)
    report = evaluation.continual_val_score(SPLIT, model, metrics.Accuracy(), task_aware=True)
    assert report.ge < 0.6 < 0.8 < report.task_aware.ge
    assert {c for c, p in model.predict_proba_one({4: 3.0}, task=0).items() if p} == {0, 1}
    assert all(model.predict_proba_one({}, task="unknown").values())
    assert not model.stored_rows()[1]


@pytest.mark.parametrize("name", ["ER", "ER-ACE", "DER++", "iCaRL", "SCR"])
@pytest.mark.slow
def test_domain_incremental_streams_are_learnt_to_the_last_domain(name):
    X, y = blobs(2400, 0)
    shifts = [lambda x, k=k: {j + 8 * k: value for j, value in x.items()} for k in range(3)]
    stream = streams.domain_incremental((X, y), blobs(150, 1), transforms=shifts)
    model = ReplayClassifier(MLP(32), lr=0.1, **REMEMBERING[name])
    assert min(evaluation.continual_val_score(stream, model, metrics.Accuracy()).final) > 0.7


@pytest.mark.parametrize("loss", [losses.Squared(), losses.Hinge()], ids=str)
def test_a_linear_network_with_fine_tuning_is_rivers_sgd(loss):
    is_binary = isinstance(loss, losses.Hinge)
    ours = (ReplayClassifier if is_binary else ReplayRegressor)(
        Linear(), replay.FineTune(), batch_size=1, lr=0.01, l2=0.1, loss=loss
    )
    glm = linear_model.LogisticRegression if is_binary else linear_model.LinearRegression
    rivers = glm(optim.SGD(0.01), loss, l2=0.1, intercept_lr=0.01)
    for x, y, _ in drifting_rows(ours):
        ours.learn_one(x, y, w=0.5)
        rivers.learn_one(x, y, w=0.5)
    predict = "predict_proba_one" if is_binary else "predict_one"
    assert getattr(ours, predict)(x) == pytest.approx(getattr(rivers, predict)(x))


def test_er_by_hand_never_replays_a_row_against_itself():
    model = ReplayRegressor(Linear(False), memory=DualMemory(2, 1), lr=0.1)
    model.learn_one({"a": 1.0}, 1.0)  # a = 0.1 × 2 × 1
    model.learn_one({"b": 1.0}, 1.0)  # the mean of two rows: a += 0.1 × 0.8, b = 0.1 × 1
    assert [model.predict_one({name: 1.0}) for name in "ab"] == pytest.approx([0.28, 0.1])


def test_ewcs_fisher_squares_each_row_and_its_penalty_changes_the_step():
    found = []
    for strength in (0.0, 10.0):
        model = ReplayRegressor(Linear(False), replay.EWC(strength), batch_size=2, lr=0.1)
        model.learn_many(np.ones((2, 1)), [0.5, -0.5], task="a")  # gradients −1 and +1
        model.learn_many(np.ones((4, 1)), [1.0] * 4, task="b")
        assert model._engine.strategy._fisher[0].item() == 1
        found.append(model.predict_one({0: 1.0}))
    assert found == pytest.approx([0.2 + 0.16, 0.1 + (0.18 - 0.1) / 2])


def test_ewc_without_ids_ends_a_task_every_so_many_rows():
    model = ReplayRegressor(Linear(), replay.EWC(1e9, task_size=200), lr=0.05)
    model.learn_many(np.ones((400, 1)), [1.0] * 200 + [5.0] * 200)
    assert model.predict_one({0: 1.0}) == pytest.approx(1, abs=0.05)


def test_agem_never_raises_the_stored_rows_loss_to_first_order():
    model = ReplayRegressor(Linear(False), replay.AGEM(), memory=DualMemory(9, 1), lr=0.01)
    model.learn_one({"a": 1.0}, 1.0)
    before = model.predict_one({"a": 1.0})
    model.learn_one({"a": 1.0, "b": 1.0}, -1.0)
    assert model.predict_one({"a": 1.0}) == pytest.approx(before)
    assert model.predict_one({"b": 1.0}) < 0


def test_der_records_the_outputs_from_before_the_step_and_keeps_them():
    model = ReplayRegressor(Linear(False), replay.DERpp(), memory=DualMemory(9, 1), lr=0.1)
    model.learn_many(np.ones((5, 1)), [1.0] * 5)
    assert [item.outputs.item() for item in model._engine.stores.long[:2]] == pytest.approx(
        [0, 0.2]
    )


def test_mir_ranks_by_the_rise_in_loss_and_throws_its_trial_step_away():
    model = ReplayRegressor(Linear(False), retrieval=replay.MIR(), batch_size=1)
    model.learn_one({"a": 0.0, "b": 0.0}, 0.0)
    trainer = model._engine
    new, hurt, high_loss = (
        Item(np.array(x), y, 1.0, None, 0)
        for x, y in [([1.0, 0], 1), ([1.0, 0], -1), ([0, 1.0], 9)]
    )
    before = plain(trainer.network.parameters())
    assert trainer.replay([new], among=[high_loss, hurt]) == [hurt]
    assert plain(trainer.network.parameters()) == before


def test_class_means_are_fresh_normalised_and_leave_out_classes_without_rows():
    model = ReplayClassifier(MLP(16), replay.ICaRL(), memory=DualMemory(200))
    (X, y), x = blobs(101, 0), dict(enumerate(np.eye(8)[2]))
    y[-1] = 99  # still in the short-term store
    for rows in (slice(50), slice(50, None)):
        model.learn_many(X[rows], y[rows])
        probabilities = model.predict_proba_one(x)
    network = model._engine.network
    features = network.infer(np.vstack([X[:100], np.eye(8)[2]])).features.astype(float)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    means = np.array([features[:100][y[:100] == c].mean(axis=0) for c in range(6)])
    odds = np.exp(means @ features[100] / np.linalg.norm(means, axis=1) / 0.05)
    assert [probabilities[c] for c in (*range(6), 99)] == pytest.approx(
        [*odds / odds.sum(), 0], abs=1e-5
    )


def test_without_ids_a_tasks_second_class_does_not_freeze_its_first():
    model = ReplayClassifier(MLP(8), replay.ICaRL(), batch_size=1)
    model.learn_many(np.ones((62, 1)), [0, 1] * 30 + [2, 3])
    assert model._engine.strategy._taught == [0, 1]


def test_augmented_rows_are_not_stored():
    def spoil(batch, random):
        batch += 100
        return batch

    model = ReplayClassifier(MLP(4), augment=spoil)
    model.learn_many(np.zeros((30, 2)), [0, 1] * 15)
    assert not any(item.x.any() for item in model._engine.stores.long)


def test_labels_have_even_probabilities_until_a_flush_trains_them():
    model = train(ReplayClassifier(Linear()), [({"x": 1.0}, "a", None), ({"x": -1.0}, "b", None)])
    assert model.predict_proba_one({"x": 1.0}) == {"a": 0.5, "b": 0.5}
    model.flush()
    assert model.predict_proba_one({"x": 1.0})["a"] > 0.5


@pytest.mark.parametrize(
    ("learner", "parts", "reason"),
    [
        (ReplayRegressor, {"strategy": replay.ICaRL()}, "output for each class"),
        (ReplayClassifier, {"strategy": replay.ERACE(), "loss": losses.Hinge()}, "each class"),
        (ReplayClassifier, {"strategy": replay.SCR(), "network": Linear()}, "learnt features"),
        (ReplayClassifier, {"strategy": replay.SCR(), "retrieval": replay.MIR()}, "never trains"),
        (ReplayClassifier, {"strategy": replay.EWC(), "retrieval": replay.MIR()}, "never be used"),
        (ReplayClassifier, {"memory": DualMemory(10, 10)}, "whole budget"),
        (ReplayClassifier, {"retrieval": replay.MIR(50), "batch_size": 50}, "more candidates"),
        (ReplayRegressor, {"retrieval": replay.ASER()}, "classes"),
        (ReplayRegressor, {"memory": DualMemory(policy=memory.Herding())}, "no classes"),
        (ReplayRegressor, {"strategy": replay.ER}, "an object such as ER"),
        (replay.RehearsalRegressor, {"model": tree.HoeffdingTreeClassifier()}, "Regressor"),
    ],
)
def test_senseless_combinations_are_refused_with_the_reason(learner, parts, reason):
    with pytest.raises((TypeError, ValueError), match=reason):
        learner(**parts)


@pytest.mark.parametrize(
    ("dataset", "model", "metric", "bound"),
    [
        (datasets.ImageSegments(), ReplayClassifier(), metrics.Accuracy(), 0.8),
        (datasets.Phishing(), ReplayClassifier(), metrics.Accuracy(), 0.85),
        (datasets.TrumpApproval(), ReplayRegressor(), metrics.MAE(), 2.5),
    ],
    ids=["classes", "binary", "regression"],
)
def test_the_defaults_learn_in_one_pass(dataset, model, metric, bound):
    score = evaluate.progressive_val_score(
        dataset, preprocessing.StandardScaler() | model, metric
    ).get()
    assert score > bound if metric.bigger_is_better else score < bound


def test_rehearsal_stops_a_river_pipeline_from_forgetting():
    river = driftcl.DropNonFinite() | linear_model.SoftmaxRegression(optim.SGD(0.03))
    models = {"alone": river, "with replay": replay.RehearsalClassifier(river)}
    found = evaluation.compare(SPLIT, models, metrics.Accuracy(), quiet=True)
    assert found["with replay"].ge > 0.97 > found["alone"].ge


def test_rehearsal_takes_text_and_passes_ids_on():
    model = replay.RehearsalClassifier(
        feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
    )
    train(model, [("good film", "up", 1), ("awful film", "down", 2)])
    assert model.predict_one("good") == "up"
    before = state(model)
    with pytest.raises(ValueError, match="takes no weight"):
        model.learn_one("fine", "up", w=2)
    assert state(model) == before
    wrapped = train(
        replay.RehearsalRegressor(driftcl.AdaptiveRegressor()), [({"c": "red"}, 1.0, "t")]
    )
    assert wrapped.model.tasks == ["t"]
