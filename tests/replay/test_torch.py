import pickle

import numpy as np
import pytest
from river import checks

import driftcl
from driftcl import memory, replay
from tests.helpers import state

torch = pytest.importorskip("torch", reason="needs the 'torch' extra")
nn = torch.nn
STRATEGIES = [
    replay.FineTune(),
    replay.ER(),
    replay.ERACE(),
    replay.DERpp(),
    replay.ICaRL(min_rows=5),
]
STRATEGIES += [replay.SCR(projection=4), replay.AGEM(), replay.EWC(strength=5)]
PARTS = [{"strategy": strategy} for strategy in STRATEGIES]
PARTS += [{"retrieval": replay.MIR()}, {"retrieval": replay.ASER()}]
PARTS += [
    {"memory": memory.DualMemory(40, 10, policy)} for policy in (memory.GSS(2), memory.Herding())
]


@pytest.mark.parametrize("parts", PARTS, ids=lambda parts: str(*parts.values()))
def test_numpy_and_pytorch_agree_from_the_same_weights(parts):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(90, 5)), np.arange(90) % 2 + 2 * (np.arange(90) // 30)
    weights, biases, top = (
        random.normal(size=(5, 12)),
        random.normal(size=12),
        random.normal(size=(12, 7)),
    )
    encoder = nn.Sequential(nn.Linear(5, 12), nn.ReLU()).double()
    encoder.load_state_dict({"0.weight": torch.tensor(weights.T), "0.bias": torch.tensor(biases)})
    settings = {"memory": memory.DualMemory(40), "l2": 0.01} | parts
    ours = replay.ReplayClassifier(replay.MLP(12, "float64"), **settings)
    theirs = replay.ReplayClassifier(replay.TorchNetwork(encoder), **settings)
    ours._engine.network.set_state({"weights": [weights, top], "biases": [biases, np.zeros(7)]})
    theirs._engine.network.weights, theirs._engine.network.biases = [top.copy()], [np.zeros(7)]
    for model in (ours, theirs):
        model.learn_many(X, y, task=y // 2)
    assert theirs.predict_proba_many(X) == pytest.approx(ours.predict_proba_many(X), abs=1e-9)
    assert np.array_equal(encoder[0].bias.detach(), biases)  # a copy was trained


def images(n):
    for i, image in enumerate(np.random.default_rng(0).normal(0, 0.3, size=(n, 1, 6, 6))):
        image[0, i % 3] += 2
        yield {"image": torch.tensor(image) if i % 2 else image}, i % 3


def convolutional(**options):
    torch.manual_seed(0)
    encoder = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.1))
    return replay.ReplayClassifier(replay.TorchNetwork(encoder, **options))


@pytest.mark.parametrize("options", [{}, {"optimizer": "adamw", "encoder_lr": 1e-3}])
def test_images_are_learnt_and_a_saved_model_goes_on_identically(options, tmp_path):
    model, rows = convolutional(**options), list(images(200))
    for i, (x, y) in enumerate(rows):
        if i == 55:
            with pytest.raises(driftcl.CheckpointError, match="allow_pickle"):
                driftcl.save(model, tmp_path / "model")
            driftcl.save(model, tmp_path / "model", allow_pickle=True)
        model.predict_one(x)
        model.learn_one(x, y)
    loaded = driftcl.load(tmp_path / "model", allow_pickle=True)
    loaded.learn_many(*map(list, zip(*rows[55:], strict=True)))
    assert state(loaded)["state"] == state(model)["state"]
    assert [model.predict_one(x) for x, _ in rows[:9]] == [0, 1, 2] * 3


def test_an_image_that_does_not_fit_is_refused():
    model = convolutional()
    with pytest.raises(ValueError, match="encoder cannot take arrays"):
        model.learn_one({"image": np.zeros((3, 6, 6))}, 0)
    model.learn_one(*next(images(1)))
    before = state(model)["state"]
    for value, message in [
        (np.zeros((1, 7, 7)), "shape"),
        (np.full((1, 6, 6), np.inf), "finite"),
        ("a", "text"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.learn_one({"image": value}, 5)
    assert state(model)["state"] == before


class Letters(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(128, 8)

    def forward(self, texts):
        return torch.stack([self.embedding(torch.tensor(list(t.encode()))).mean(0) for t in texts])


@pytest.mark.parametrize(
    "strategy", [replay.ER(), replay.SCR(replay_size=10), replay.EWC()], ids=str
)
def test_texts_reach_the_encoder_as_a_list(strategy):
    torch.manual_seed(0)
    model = replay.ReplayClassifier(replay.TorchNetwork(Letters()), strategy)
    model.learn_many([{"text": "abba"}, {"text": "xyz"}] * 50, ["early", "late"] * 50)
    assert [model.predict_one({"text": text}) for text in ("ab", "zy")] == ["early", "late"]


def test_river_checks_pass():
    model = replay.ReplayRegressor(replay.TorchNetwork(nn.Sequential(nn.Linear(6, 4), nn.Tanh())))
    checks.check_estimator(model)
    assert isinstance(pickle.loads(pickle.dumps(model)).network.encoder, nn.Module)
