"""The first paper's methods, and two that it leaves out, behind one small interface."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from river import linear_model
from river.optim import losses
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier, SGDRegressor

import driftcl
from driftcl import memory, replay

# SGD, EWC and ER take ten rows a step at ten times the rate, which is ten times quicker to run.
BATCH = 10


class Ours:
    def __init__(self, model: Any) -> None:
        self.model = model

    def learn(self, X: Any, y: Any, task: Any) -> None:
        self.model.learn_many(X, y, task=task)
        if hasattr(self.model, "flush"):
            self.model.flush()

    def predict(self, X: Any) -> Any:
        return self.model.predict_many(X, task=driftcl.SHARED)


class Averaged(Ours):
    def learn(self, X: Any, y: Any, task: Any) -> None:
        self.model.partial_fit(X, y, **({"classes": [False, True]} if y.dtype == bool else {}))

    def predict(self, X: Any) -> Any:
        return self.model.predict(X)


class Bayesian:
    """River's, fitted to ±1 where the target is a label."""

    def __init__(self) -> None:
        self.model = linear_model.BayesianLinearRegression()

    def learn(self, X: Any, y: Any, task: Any) -> None:
        self.is_binary = y.dtype == bool
        self.model.learn_many(
            pd.DataFrame(X).assign(one=1.0), pd.Series(2.0 * y - 1 if self.is_binary else y)
        )

    def predict(self, X: Any) -> Any:
        values = self.model.predict_many(pd.DataFrame(X).assign(one=1.0)).to_numpy()
        return values > 0 if self.is_binary else values


class Oracle:
    """The offline fit to all tasks so far. It fits when it is asked, not when it learns."""

    def __init__(self) -> None:
        self.tasks: list[tuple[Any, Any]] = []
        self.model: Any = None

    def learn(self, X: Any, y: Any, task: Any) -> None:
        self.tasks, self.model = [*self.tasks, (X, y)], None

    def predict(self, X: Any) -> Any:
        if self.model is None:
            rows, y = map(np.concatenate, zip(*self.tasks, strict=True))
            self.model = LogisticRegression(C=0.01) if y.dtype == bool else LinearRegression()
            self.model.fit(rows, y)
        return self.model.predict(X)


def methods(
    classify: bool, lr: float, prox: dict[str, Any], task_size: int, seed: int, buffer: int = 300
) -> dict[str, Callable[[], Any]]:
    """`lr` is the step for one row under River's losses. A-GEM has the paper's own schedule."""
    shared = {"loss": losses.Hinge(), "l2": 0.01} if classify else {}
    has_intercept = prox.get("fit_intercept", True)

    def linear(strategy: Any, short_term: int = BATCH, **settings: Any) -> Ours:
        settings = {"batch_size": BATCH, "lr": BATCH * lr, "seed": seed} | shared | settings
        stores = memory.DualMemory(buffer + short_term, short_term)
        learner = replay.ReplayClassifier if classify else replay.ReplayRegressor
        return Ours(learner(replay.Linear(has_intercept), strategy, memory=stores, **settings))

    averaged = {
        "learning_rate": "constant",
        "average": True,
        "shuffle": False,
        "fit_intercept": has_intercept,
    }
    proximal = driftcl.ProxClassifier if classify else driftcl.ProxRegressor
    return {
        "SGD": lambda: linear(replay.FineTune()),
        "EWC": lambda: linear(replay.EWC(0.01, decay=1.0)),
        "ER": lambda: linear(replay.ER()),
        "A-GEM": lambda: linear(replay.AGEM(32), task_size, batch_size=32, epochs=5, lr=10 * lr),
        "Prox": lambda: Ours(proximal(buffer_size=buffer, seed=seed, **shared, **prox)),
        "Averaged SGD": lambda: Averaged(
            SGDClassifier(alpha=0.01, eta0=lr, **averaged)
            if classify
            else SGDRegressor(alpha=0, eta0=2 * lr, **averaged)
        ),
        "Bayesian": Bayesian,
        "Adaptive": lambda: Ours(
            driftcl.AdaptiveClassifier() if classify else driftcl.AdaptiveRegressor()
        ),
        "Oracle": Oracle,
    }
