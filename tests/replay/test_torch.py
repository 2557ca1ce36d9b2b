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
    ours._engine.network.weights = [weights.copy(), top.copy()]
    ours._engine.network.biases = [biases.copy(), np.zeros(7)]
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


def fed(encoder, rows, **options):
    model = replay.ReplayClassifier(replay.TorchNetwork(encoder), replay.FineTune(), **options)
    for i, row in enumerate(rows):
        model.learn_one({"x": row}, i % 2)
    return model


def normalising():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.5))


ROWS = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)


class Exponential(nn.Module):
    def forward(self, x):
        return x.exp()


@pytest.mark.parametrize(
    ("first", "outlier"),
    [(nn.Identity(), np.float32(1e30)), (nn.Identity(), 1e300), (Exponential(), np.float32(200))],
)
def test_a_batch_that_overflows_leaves_the_running_statistics(first, outlier):
    model = fed(nn.Sequential(first, normalising()), ROWS, batch_size=10)
    norm = model._engine.network.encoder[1][1]
    before = [buffer.clone() for buffer in norm.buffers()]
    assert before[2] == 4
    for i, row in enumerate([np.full(3, outlier), *ROWS[:9]]):
        model.learn_one({"x": row}, i % 2)
    assert all(map(torch.equal, norm.buffers(), before))
    assert sum(model.predict_proba_one({"x": ROWS[0]}).values()) == pytest.approx(1)


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_frozen_part_stays_in_eval_mode(is_whole):
    frozen = normalising().requires_grad_(False).eval()
    encoder = frozen if is_whole else nn.Sequential(frozen, nn.Linear(4, 4), nn.Dropout()).eval()
    modes = {}
    for part in encoder.modules():
        if isinstance(part, nn.Dropout):
            key = part is frozen[2]
            part.register_forward_hook(lambda m, *_, k=key: modes.update({k: m.training}))
    model = fed(encoder, ROWS, batch_size=10)
    assert modes == ({True: False} if is_whole else {True: False, False: True})
    assert all(map(torch.equal, model._engine.network.encoder.buffers(), frozen.buffers()))


def test_learning_leaves_the_callers_generators_alone(monkeypatch):
    encoder, seeds = nn.Sequential(nn.LazyLinear(4), nn.Dropout()), []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    before = torch.get_rng_state()
    fed(encoder, ROWS)
    assert torch.equal(torch.get_rng_state(), before)
    assert seeds == []


@pytest.mark.parametrize("make", [nn.Identity, lambda: nn.LazyLinear(8)])
def test_an_encoder_of_unknown_width_refuses_numbers_and_takes_arrays(make):
    model = replay.ReplayClassifier(replay.TorchNetwork(make()))
    with pytest.raises(ValueError, match="no linear layer of known width"):
        model.learn_one({"a": 1.0}, True)
    with pytest.raises(ValueError, match="no linear layer of known width"):
        model.learn_many(ROWS, ROWS[:, 0] > 0)
    for row in np.tile(ROWS, (20, 1)):
        model.learn_one({"x": row}, bool(row[0] > 0))
    assert [model.predict_one({"x": np.array([a, 0, 0])}) for a in (-2.0, 2.0)] == [False, True]
