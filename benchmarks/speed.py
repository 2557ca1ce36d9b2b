"""Time predict + learn on dicts, and learn_many, beside River, scikit-learn and Vowpal Wabbit."""

from __future__ import annotations

import functools
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

import common
import numpy as np
from river import base, linear_model, optim, preprocessing
from sklearn.linear_model import SGDRegressor

import driftcl
from driftcl import streams

TASK_SIZE = 2500
L2 = 0.001
STRETCH = 500  # rows that are timed together
Rows = list[tuple[dict[str, float], Any, int]]


def dense_rows(n_features: int, n_tasks: int) -> Rows:
    names = [f"x{j}" for j in range(n_features)]
    stream = streams.RelatedRegressionTasks(n_tasks, TASK_SIZE, n_features)
    return [
        (dict(zip(names, x.values(), strict=True)), y, keywords["task"])
        for x, y, keywords in stream.with_tasks()
    ]


def sparse_rows(n_features: int, n_tasks: int) -> Rows:
    random, names = np.random.default_rng(0), [f"x{j}" for j in range(n_features)]
    centre, rows = random.normal(size=n_features), []
    for task in range(n_tasks):
        weights = centre + 0.3 * random.normal(size=n_features)
        for _ in range(TASK_SIZE):
            chosen, values = random.choice(n_features, 20, replace=False), random.normal(size=20)
            x = {names[j]: value for j, value in zip(chosen, values.tolist(), strict=True)}
            rows.append((x, float(values @ weights[chosen]), task))
    return rows


def run_driftcl(make: Callable[[], Any], rows: Rows) -> Iterator[None]:
    model = make()
    predict = model.predict_proba_one if isinstance(model, base.Classifier) else model.predict_one
    for start in range(0, len(rows), STRETCH):
        for x, y, task in rows[start : start + STRETCH]:
            predict(x, task=task)
            model.learn_one(x, y, task=task)
        yield


def run_river(make: Callable[[], Any], rows: Rows) -> Iterator[None]:
    model = make()
    predict = model.predict_proba_one if isinstance(model, base.Classifier) else model.predict_one
    for start in range(0, len(rows), STRETCH):
        for x, y, _ in rows[start : start + STRETCH]:
            predict(x)
            model.learn_one(x, y)
        yield


def run_vowpal_wabbit(rows: Rows) -> Iterator[None]:
    """Its Python interface takes text, so writing each dict as a line is part of the cost."""
    import vowpalwabbit

    model = vowpalwabbit.Workspace("--quiet")
    for start in range(0, len(rows), STRETCH):
        for x, y, _ in rows[start : start + STRETCH]:
            line = "| " + " ".join([f"{name}:{value:.6g}" for name, value in x.items()])
            model.predict(line)
            model.learn(f"{y} {line}")
        yield


def one_at_a_time(name: str, rows: Rows, repeats: int) -> list[str]:
    labelled = [(x, y > 0, task) for x, y, task in rows]
    sgd, scaler = functools.partial(optim.SGD, 1e-4), preprocessing.StandardScaler
    runs = {
        "prox": lambda: run_driftcl(driftcl.ProxRegressor, rows),
        "plain": lambda: run_river(lambda: linear_model.LinearRegression(sgd()), rows),
        "prox l2": lambda: run_driftcl(lambda: driftcl.ProxRegressor(l2=L2), rows),
        "plain l2": lambda: run_river(lambda: linear_model.LinearRegression(sgd(), l2=L2), rows),
        "regressor": lambda: run_driftcl(driftcl.AdaptiveRegressor, rows),
        "scaled": lambda: run_river(lambda: scaler() | linear_model.LinearRegression(sgd()), rows),
        "classifier": lambda: run_driftcl(driftcl.AdaptiveClassifier, labelled),
        "logistic": lambda: run_river(
            lambda: scaler() | linear_model.LogisticRegression(sgd()), labelled
        ),
    }
    if importlib.util.find_spec("vowpalwabbit"):
        runs["vw"] = lambda: run_vowpal_wabbit(rows)
    took = {k: 1e6 * seconds / len(rows) for k, seconds in common.fastest(runs, repeats).items()}
    pairs = [
        ("prox", "plain"),
        ("prox l2", "plain l2"),
        ("regressor", "scaled"),
        ("classifier", "logistic"),
    ]
    cells = [f"{took[a]:.2f} / {took[b]:.1f} = {took[b] / took[a]:.1f}×" for a, b in pairs]
    return [name, *cells, f"{took['vw']:.1f}" if "vw" in took else "not installed"]


def in_batches(n_tasks: int, repeats: int) -> None:
    batches = [task.train.arrays() for task in streams.RelatedRegressionTasks(n_tasks).tasks]
    whole = [np.concatenate(part) for part in zip(*batches, strict=True)]
    ids = np.arange(n_tasks).repeat(TASK_SIZE)

    def by_task(model: Any) -> None:
        for task, (X, y) in enumerate(batches):
            model.partial_fit(X, y) if hasattr(model, "partial_fit") else model.learn_many(
                X, y, task=task
            )

    runs = {
        "SGDRegressor.partial_fit, a call a task": lambda: by_task(SGDRegressor(shuffle=False)),
        "ProxRegressor, a call a task": lambda: by_task(driftcl.ProxRegressor()),
        "SGDRegressor.partial_fit, one call": lambda: SGDRegressor(shuffle=False).partial_fit(
            *whole
        ),
        "ProxRegressor, one call": lambda: driftcl.ProxRegressor().learn_many(*whole, task=ids),
    }
    rates = {name: len(ids) / seconds for name, seconds in common.fastest(runs, repeats).items()}
    cells = []
    for name, rate in rates.items():
        peer = rates[f"SGDRegressor.partial_fit, {name.split(', ')[1]}"]
        cells.append([name, f"{rate / 1e6:.2f}", f"{rate / peer:.2f}"])
    common.table("learn_many at 50 features", ["Model", "Million rows a second", "Ratio"], cells)


def main() -> None:
    quick = common.parser(__doc__).parse_args().quick
    repeats, n_tasks = (1, 2) if quick else (5, 20)
    cases = {
        "10": lambda: dense_rows(10, n_tasks),
        "50": lambda: dense_rows(50, n_tasks),
        "1,500": lambda: dense_rows(1500, 1 if quick else 3),
        "20 of 10,000": lambda: sparse_rows(10_000, n_tasks),
        "20 of 100,000": lambda: sparse_rows(100_000, n_tasks),
    }
    header = [
        "Features",
        "ProxRegressor / LinearRegression",
        f"The same with l2={L2}",
        "AdaptiveRegressor / scaler + LinearRegression",
        "AdaptiveClassifier / scaler + LogisticRegression",
        "Vowpal Wabbit",
    ]
    rows = [one_at_a_time(name, make(), repeats) for name, make in cases.items()]
    common.table("Microseconds a row for predict + learn, and the speed-up", header, rows)
    in_batches(n_tasks, 3 * repeats)


if __name__ == "__main__":
    main()
