"""Rows and comparisons that many tests share."""

import numpy as np
from river import base, linear_model
from river.optim import losses

import driftcl
from driftcl import memory, replay


def answer(model, x, task=None):
    is_classifier = isinstance(model, base.Classifier)
    return (model.predict_proba_one if is_classifier else model.predict_one)(x, task=task)


def plain(value):
    """A state in a form that `==` compares bit for bit."""
    if isinstance(value, np.ndarray):
        return (value.dtype.str, value.shape, value.tobytes())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "_snapshot"):
        return plain(value._snapshot())
    if isinstance(value, base.Base):
        return repr(value), getattr(value, "weights", None)
    return "nan" if isinstance(value, float) and value != value else value


def state(model):
    return plain(model._snapshot())


def learnt_state(model):
    """All but the note of which rows were predicted, which `delay="auto"` keeps."""
    found = state(model)
    return {key: value for key, value in found["state"].items() if not key.startswith("delay/")}


def drifting_rows(model, n=240, n_features=4, seed=0, tasks="abca"):
    """(x, y, task) for this kind of model, with a new concept in each block."""
    random = np.random.default_rng(seed)
    concepts = {task: random.normal(size=n_features) for task in tasks}
    rows = []
    for i, x in enumerate(random.normal(size=(n, n_features))):
        task = tasks[i * len(tasks) // n]
        y = float(x @ concepts[task] + 0.1 * random.normal())
        y = y > 0 if isinstance(model, base.Classifier) else y
        rows.append(({f"x{j}": value for j, value in enumerate(x.tolist())}, y, task))
    return rows


def train(model, rows):
    for x, y, task in rows:
        model.learn_one(x, y, task=task)
    return model


def replaying(strategy, policy=None, short_term=10, learner=replay.ReplayClassifier, **parts):
    stores = memory.DualMemory(40, short_term, policy)
    return lambda: learner(replay.MLP(6), strategy, memory=stores, **parts)


LEARNERS = {
    "adaptive regressor": driftcl.AdaptiveRegressor,
    "adaptive classifier": driftcl.AdaptiveClassifier,
    "adaptive late regressor": lambda: driftcl.AdaptiveRegressor(delay=5),
    "adaptive late classifier": lambda: driftcl.AdaptiveClassifier(delay=3),
    "boosted regressor": lambda: driftcl.BoostedRegressor(max_rows=64),
    "boosted classifier": lambda: driftcl.BoostedClassifier(max_rows=64),
    "boosted late regressor": lambda: driftcl.BoostedRegressor(delay=30, max_rows=64),
    "boosted late classifier": lambda: driftcl.BoostedClassifier(delay=3, max_rows=64),
    "prox regressor": lambda: driftcl.ProxRegressor(buffer_size=40, tuning_window=20),
    "prox classifier": lambda: driftcl.ProxClassifier(buffer_size=40, tuning_window=20),
    "lda": driftcl.StreamingLDA,
    "lda random features": lambda: driftcl.StreamingLDA(random_features=20),
    "replay regressor": replaying(
        replay.AGEM(), memory.TaskBalanced(), learner=replay.ReplayRegressor
    ),
    "replay ewc": replaying(replay.EWC(), loss=losses.Log()),
    "replay derpp": replaying(replay.DERpp(), memory.ClassBalanced(), retrieval=replay.MIR()),
    "replay icarl": replaying(replay.ICaRL(min_rows=5), memory.Herding(), 20, epochs=2),
    "replay scr": replaying(replay.SCR(projection=4), memory.ASERUpdate(), retrieval=replay.ASER()),
    "replay erace": replaying(replay.ERACE(), memory.GSS(2), augment=replay.Noise(0.01, 0)),
    "rehearsal regressor": lambda: replay.RehearsalRegressor(
        linear_model.LinearRegression(), memory.DualMemory(40, 4)
    ),
    "rehearsal classifier": lambda: replay.RehearsalClassifier(
        linear_model.LogisticRegression(), memory.DualMemory(40, 1)
    ),
}
