"""Generated streams with the faults of production, for which no public stream is at hand."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

Rows = list[tuple[dict[Any, float], Any, Any]]  # x, y and the task


def _rows(X: np.ndarray, y: np.ndarray, tasks: np.ndarray | None = None) -> Rows:
    ids = [None] * len(y) if tasks is None else tasks.tolist()
    return list(zip((dict(enumerate(x)) for x in X.tolist()), y.tolist(), ids, strict=True))


def _visits(random: np.random.Generator, n: int, length: int, has_ids: bool) -> Rows:
    X, tasks = random.normal(size=(n, 10)), np.arange(n) // length % 5
    y = (X * random.normal(size=(5, 10))[tasks]).sum(axis=1) + 0.5 * random.normal(size=n)
    return _rows(X, y, tasks if has_ids else None)


def returning_concepts(random: np.random.Generator, n: int) -> Rows:
    return _visits(random, n, 300, has_ids=False)


def returning_tasks(random: np.random.Generator, n: int) -> Rows:
    return _visits(random, n, 300, has_ids=True)


def one_slope_by_task(random: np.random.Generator, n: int) -> Rows:
    X, tasks = random.normal(size=(n, 20)), random.integers(n // 50, size=n)
    y = X.sum(axis=1) + 2 * random.normal(size=n // 50)[tasks] * X[:, 0] + random.normal(size=n)
    return _rows(X, y, tasks)


def rare_claims(random: np.random.Generator, n: int) -> Rows:
    claims = (random.random(n) < 0.002) * random.lognormal(7, 0.5, n)
    return _rows(random.normal(size=(n, 3)), claims)


def rare_positives(random: np.random.Generator, n: int) -> Rows:
    X = random.normal(size=(n, 3))
    return _rows(X, random.random(n) < expit(X[:, 0] - 6))


def a_rare_third_class(random: np.random.Generator, n: int) -> Rows:
    X = random.normal(size=(n, 3))
    scores = np.c_[0 * X[:, 0], X[:, 1], X[:, 0] - 6]
    return _rows(X, (scores + random.gumbel(size=(n, 3))).argmax(axis=1))


def freak_targets(random: np.random.Generator, n: int) -> Rows:
    X = random.normal(size=(n, 5))
    y = X.sum(axis=1) + random.normal(size=n)
    y[[200, 400]] = 1e9, -1e6  # before any row is scored
    return _rows(X, y)


def a_change_of_unit(random: np.random.Generator, n: int) -> Rows:
    X = random.normal(size=(n, 5))
    y = X.sum(axis=1) + random.normal(size=n) > 0
    X[300:, 0] *= 1000
    return _rows(X, y)


def long_tailed_features(random: np.random.Generator, n: int) -> Rows:
    X = random.lognormal(0, 1.5, (n, 5)) * (random.random((n, 5)) < 0.2)
    slopes = 1 + 0.01 * random.normal(size=(n, 5)).cumsum(axis=0)
    return _rows(X, (X * slopes).sum(axis=1) + random.normal(size=n))


def sparse_drift(random: np.random.Generator, n: int) -> Rows:
    weights, rows = random.normal(size=(2, 500)), []
    for i in range(n):
        x = dict.fromkeys(random.choice(500, 10, replace=False).tolist(), 1.0)
        rows.append((x, float(weights[2 * i // n, list(x)].sum() + random.normal()), None))
    return rows


STREAMS: list[Callable[[np.random.Generator, int], Rows]] = [
    returning_concepts,
    returning_tasks,
    one_slope_by_task,
    rare_claims,
    rare_positives,
    a_rare_third_class,
    freak_targets,
    a_change_of_unit,
    long_tailed_features,
    sparse_drift,
]
