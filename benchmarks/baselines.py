"""The first paper's methods, and some that it leaves out, behind one small interface."""

from __future__ import annotations

import dataclasses
import functools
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
# A-GEM's step in the paper, for 32 rows, is ten times SGD's too.
BATCH = 10
EPOCHS = 5  # the paper's for A-GEM. For EWC it says only "multiple".
L2 = 0.01  # the paper states 0.1, but its figures for SGD and ER are those of 0.01


class Ours:
    def __init__(self, model: Any) -> None:
        self.model = model

    def learn(self, X: Any, y: Any, task: Any) -> None:
        self.model.learn_many(X, y, task=task)
        if hasattr(self.model, "flush"):
            self.model.flush()

    def predict(self, X: Any) -> Any:
        return self.model.predict_many(X, task=driftcl.SHARED)

    def predict_now(self, X: Any) -> Any:
        return self.model.predict_many(X)


class Averaged(Ours):
    def learn(self, X: Any, y: Any, task: Any) -> None:
        self.model.partial_fit(X, y, **({"classes": [False, True]} if y.dtype == bool else {}))

    def predict(self, X: Any) -> Any:
        return self.model.predict(X)

    predict_now = predict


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

    predict_now = predict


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

    predict_now = predict


@dataclasses.dataclass(frozen=True)
class Steps:
    """One schedule for all five methods: after N rows, `lr × boost / (1 + N / decay_rows)`.

    `lr` is the step for one row under River's losses. Prox's corrections keep it unchanged.
    """

    lr: float
    boost: float = 1.0
    decay_rows: float = 1e18

    def at(self, rows: float) -> float:
        return self.lr * self.boost / (1 + rows / self.decay_rows)


def scheduled(kind: type[replay.Strategy], steps: Steps, epochs: int) -> Any:
    class Scheduled(kind):
        rows = 0.0

        def train(self, trainer: Any, new: list[Any]) -> None:
            lr = BATCH * steps.at(self.rows)
            trainer.step_size = dataclasses.replace(trainer.step_size, lr=lr)
            self.rows += len(new) / epochs
            super().train(trainer, new)

    return Scheduled


@dataclasses.dataclass(frozen=True)
class Setting:
    classify: bool
    task_size: int
    seed: int
    buffer: int = 300
    has_intercept: bool = False
    lambdas: tuple[float, ...] = (0.01, 0.1, 1, 1e5)


def papers_methods(
    setting: Setting, steps: Steps, tune_on: str = "shared"
) -> dict[str, Callable[[], Any]]:
    common = {"seed": setting.seed}
    if setting.classify:
        common |= {"loss": losses.Hinge(), "l2": L2}

    def linear(kind: Any, *arguments: Any, epochs: int = 1, batch_size: int = BATCH) -> Ours:
        short_term = setting.task_size if epochs > 1 else BATCH
        learner = replay.ReplayClassifier if setting.classify else replay.ReplayRegressor
        return Ours(
            learner(
                replay.Linear(setting.has_intercept),
                scheduled(kind, steps, epochs)(*arguments),
                memory=memory.DualMemory(setting.buffer + short_term, short_term),
                batch_size=batch_size,
                epochs=epochs,
                **common,
            )
        )

    proximal = functools.partial(
        driftcl.ProxClassifier if setting.classify else driftcl.ProxRegressor,
        lr=steps.lr,
        shared_lr=steps.at(0),
        decay_rows=steps.decay_rows,
        buffer_size=setting.buffer,
        lambdas=setting.lambdas,
        tune_on=tune_on,
        fit_intercept=setting.has_intercept,
    )
    return {
        "SGD": lambda: linear(replay.FineTune),
        "EWC": lambda: linear(replay.EWC, 0.01, 1.0, epochs=EPOCHS),
        "ER": lambda: linear(replay.ER),
        "A-GEM": lambda: linear(replay.AGEM, setting.buffer, epochs=EPOCHS, batch_size=32),
        "Prox": lambda: Ours(proximal(**common)),
    }


def other_methods(setting: Setting, lr: float) -> dict[str, Callable[[], Any]]:
    averaged = {
        "learning_rate": "constant",
        "average": True,
        "shuffle": False,
        "fit_intercept": setting.has_intercept,
    }
    return {
        "Averaged SGD": lambda: Averaged(
            SGDClassifier(alpha=L2, eta0=lr, **averaged)
            if setting.classify
            else SGDRegressor(alpha=0, eta0=2 * lr, **averaged)
        ),
        "Bayesian": Bayesian,
        "Adaptive": lambda: Ours(
            driftcl.AdaptiveClassifier() if setting.classify else driftcl.AdaptiveRegressor()
        ),
        "Oracle": Oracle,
    }


def methods(setting: Setting, decaying: Steps) -> dict[tuple[str, str], Callable[[], Any]]:
    """By kind of step and name: the paper's five with each kind, and then the others."""
    groups = {
        "constant": papers_methods(setting, Steps(decaying.lr)),
        "decaying": papers_methods(setting, decaying),
        "": {
            "Prox, our tuner": papers_methods(setting, decaying, "current")["Prox"],
            **other_methods(setting, decaying.lr),
        },
    }
    return {(kind, name): make for kind, group in groups.items() for name, make in group.items()}
