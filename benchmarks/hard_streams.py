"""Generated streams for ablation.py. Most are written for one part of a model."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit


class Stream(NamedTuple):
    """`rows` of x, y and the task. Errors are in `units`, by task, if it has them."""

    rows: list[tuple[dict[Any, Any], Any, Any]]
    has_classes: bool
    boosted_settings: dict[str, int] | None = None
    break_row: int | None = None
    units: list[float] | None = None
    has_rare_targets: bool = False


STREAMS: dict[str, Callable[[Generator, int], Stream]] = {}


def listed(make: Callable[[Generator, int], Stream]) -> Callable[[Generator, int], Stream]:
    STREAMS[make.__name__] = make
    return make


def _stream(X: Any, y: np.ndarray, tasks: np.ndarray | None = None, **more: Any) -> Stream:
    xs = X if isinstance(X, list) else [dict(enumerate(x)) for x in X.tolist()]
    ids = [None] * len(y) if tasks is None else tasks.tolist()
    return Stream(list(zip(xs, y.tolist(), ids, strict=True)), y.dtype != float, **more)


# Linear drift


def _visits(random: Generator, tasks: np.ndarray, has_ids: bool) -> Stream:
    X, slopes = random.normal(size=(len(tasks), 10)), random.normal(size=(10, 10))
    y = (X * slopes[tasks]).sum(axis=1) + random.normal(0, 0.5, len(tasks))
    return _stream(X, y, tasks if has_ids else None)


@listed
def returning_concepts(random: Generator, n: int) -> Stream:
    return _visits(random, np.arange(n) // 300 % 5, has_ids=False)


@listed
def ramp(random: Generator, n: int) -> Stream:
    X = random.normal(size=(n, 5))
    return _stream(X, X.sum(axis=1) + 0.05 * np.arange(n) + random.normal(0, 0.1, n))


@listed
def target_jumps(random: Generator, n: int) -> Stream:
    X, levels = random.normal(size=(n, 5)), random.normal(0, 20, n)[np.arange(n) // 500]
    return _stream(X, X.sum(axis=1) + levels + random.normal(0, 0.3, n))


@listed
def wandering_slopes(random: Generator, n: int) -> Stream:
    X, slopes = random.normal(size=(n, 10)), random.normal(0, 0.02, (n, 10)).cumsum(axis=0)
    return _stream(X, (X * slopes).sum(axis=1) + random.normal(size=n))


@listed
def many_slow_slopes(random: Generator, n: int) -> Stream:
    X = random.normal(size=(3 * n, 40))
    slopes = 1 + random.normal(0, 0.002, X.shape).cumsum(axis=0)
    return _stream(X, (X * slopes).sum(axis=1) + random.normal(size=3 * n))


# Tasks


@listed
def returning_tasks(random: Generator, n: int) -> Stream:
    return _visits(random, np.arange(n) // 300 % 5, has_ids=True)


@listed
def tasks_that_come_once(random: Generator, n: int) -> Stream:
    return _visits(random, np.arange(n) * 10 // n, has_ids=True)


@listed
def tasks_that_drift(random: Generator, n: int) -> Stream:
    X, tasks = random.normal(size=(n, 5)), random.integers(10, size=n)
    slopes = random.normal(size=(10, 5)) + random.normal(0, 0.02, (n, 10, 5)).cumsum(axis=0)
    y = (X * slopes[np.arange(n), tasks]).sum(axis=1) + random.normal(0, 0.5, n)
    return _stream(X, y, tasks)


@listed
def interleaved_tasks(random: Generator, n: int) -> Stream:
    return _visits(random, random.integers(5, size=n), has_ids=True)


@listed
def one_level_by_task(random: Generator, n: int) -> Stream:
    X, tasks = random.normal(size=(n, 20)), random.integers(n // 10, size=n)
    y = X.sum(axis=1) + random.normal(0, 2, n)[tasks] + random.normal(size=n)
    return _stream(X, y, tasks)


@listed
def one_slope_by_task(random: Generator, n: int) -> Stream:
    X, tasks = random.normal(size=(n, 20)), random.integers(n // 50, size=n)
    y = X.sum(axis=1) + random.normal(0, 2, n)[tasks] * X[:, 0] + random.normal(size=n)
    return _stream(X, y, tasks)


@listed
def tasks_of_unlike_size(random: Generator, n: int) -> Stream:
    X, tasks = random.uniform(-1, 1, (n, 2)), random.integers(6, size=n)
    y = 10.0**tasks * (3 + 2 * X[:, 0] * X[:, 1] + random.normal(0, 0.1, n))
    return _stream(X, y, tasks, units=[10.0**task for task in range(6)])


# Faults and rare events


@listed
def outlying_targets(random: Generator, n: int) -> Stream:
    X = random.normal(size=(n, 5))
    y = X.sum(axis=1) + random.normal(size=n)
    y[[200, 400]] = 1e9, -1e6  # before any row is scored
    return _stream(X, y)


@listed
def a_change_of_unit(random: Generator, n: int) -> Stream:
    X = random.normal(size=(n, 5))
    y = X.sum(axis=1) + random.normal(size=n) > 0
    X[300:, 0] *= 1000
    return _stream(X, y)


@listed
def rare_claims(random: Generator, n: int) -> Stream:
    X = random.normal(size=(5 * n, 2))
    y = (random.random(5 * n) < 0.003) * random.lognormal(7, 1, 5 * n) + random.normal(size=5 * n)
    return _stream(X, y, boosted_settings={"max_rows": 1000}, has_rare_targets=True)


@listed
def few_stored_claims(random: Generator, n: int) -> Stream:
    X = random.normal(size=(n, 2))
    y = (random.random(n) < 0.005) * random.lognormal(7, 1, n) + random.normal(size=n)
    return _stream(X, y, boosted_settings={"max_rows": 500}, has_rare_targets=True)


@listed
def rare_positives(random: Generator, n: int) -> Stream:
    X = random.normal(size=(3 * n, 3))
    y = random.random(3 * n) < expit(X[:, 0] * X[:, 1] - 5)
    return _stream(X, y, has_rare_targets=True)


@listed
def a_rare_third_class(random: Generator, n: int) -> Stream:
    X = random.normal(size=(3 * n, 3))
    is_rare = random.random(3 * n) < expit(X[:, 0] * X[:, 1] - 5)
    y = np.where(is_rare, 2, X[:, 2] + random.logistic(size=3 * n) > 0)
    return _stream(X, y, has_rare_targets=True)


@listed
def a_late_third_class(random: Generator, n: int) -> Stream:
    X, at = random.normal(size=(n, 3)), n * 3 // 4
    scores = np.c_[0 * X[:, 0], 2 * X[:, 1], 2 * X[:, 0] - np.where(np.arange(n) < at, 99, 2)]
    return _stream(X, (scores + random.gumbel(size=(n, 3))).argmax(axis=1), break_row=at)


@listed
def classes_in_runs(random: Generator, n: int) -> Stream:
    X = random.uniform(-1, 1, (n, 2))
    rings = np.digitize(np.hypot(*X.T), [0.4, 0.65, 0.85, 1.0])
    order = np.argsort(rings, kind="stable")
    return _stream(X[order], rings[order], boosted_settings={"max_rows": 1000})


@listed
def a_class_in_bursts(random: Generator, n: int) -> Stream:
    X = random.uniform(-1, 1, (n, 3))
    return _stream(X, (X[:, 0] > 0) | (np.arange(n) // 150 % 6 == 3))


@listed
def batches_of_one_class(random: Generator, n: int) -> Stream:
    batches = np.arange(n) // 50
    y, shifts = random.integers(4, size=n)[batches], random.normal(size=(n, 5))[batches]
    return _stream(random.normal(size=(4, 5))[y] + shifts + random.normal(0, 0.2, (n, 5)), y)


# Curves and interactions


@listed
def a_product_flips(random: Generator, n: int) -> Stream:
    X, at = random.uniform(-1, 1, (n, 4)), n * 3 // 4
    y = np.where(np.arange(n) < at, 4, -4) * X[:, 0] * X[:, 1] + random.normal(0, 0.3, n)
    return _stream(X, y, break_row=at)


@listed
def a_product_moves(random: Generator, n: int) -> Stream:
    X, at = random.uniform(-1, 1, (n, 6)), n * 3 // 4
    product = np.where(np.arange(n) < at, X[:, 0] * X[:, 1], X[:, 3] * X[:, 4])
    return _stream(X, 4 * product + X[:, 2] + random.normal(0, 0.3, n), break_row=at)


@listed
def level_on_a_curve(random: Generator, n: int) -> Stream:
    X, level = random.uniform(-1, 1, (n, 4)), random.normal(0, 0.1, n).cumsum()
    return _stream(X, 4 * X[:, 0] * X[:, 1] + level + random.normal(0, 0.3, n))


@listed
def tasks_on_a_curve(random: Generator, n: int) -> Stream:
    X, tasks = random.uniform(-1, 1, (n, 4)), np.arange(n) // 300 % 5
    own = (X * random.normal(size=(5, 4))[tasks]).sum(axis=1)
    return _stream(X, 4 * X[:, 0] * X[:, 1] + own + random.normal(0, 0.3, n), tasks)


@listed
def a_curve_by_task(random: Generator, n: int) -> Stream:
    X, tasks = random.uniform(-1, 1, (n, 4)), random.integers(40, size=n)
    y = np.where(tasks % 2, 4, -4) * (abs(X[:, 0]) - 0.5) + random.normal(0, 0.3, n)
    return _stream(X, y, tasks)


@listed
def moving_inputs(random: Generator, n: int) -> Stream:
    X = random.normal(size=(n, 3))
    X[:, 0] += np.linspace(-3, 3, n)
    return _stream(X, X[:, 0] ** 2 + X[:, 1] + random.normal(0, 0.3, n))


@listed
def an_effect_levels_off(random: Generator, n: int) -> Stream:
    z = random.normal(size=(n, 1))
    return _stream(np.exp(2 * z), z[:, 0] + random.normal(0, 0.3, n))


# Many levels and many columns


def _products(levels: np.ndarray, prices: np.ndarray) -> list[dict[str, Any]]:
    pairs = zip(levels.tolist(), prices.tolist(), strict=True)
    return [{"product": f"p{level}", "price": price} for level, price in pairs]


@listed
def a_slope_by_level(random: Generator, n: int) -> Stream:
    levels, prices = random.integers(150, size=n), random.normal(size=n)
    y = np.where(levels % 2, prices, -prices) + random.normal(0, 0.3, n)
    return _stream(_products(levels, prices), y)


@listed
def a_size_by_level(random: Generator, n: int) -> Stream:
    levels, prices = random.integers(300, size=n), random.random(n)
    y = 4 * random.lognormal(0, 0.7, 300)[levels] * prices + random.normal(0, 0.3, n)
    return _stream(_products(levels, prices), y)


@listed
def a_category_of_noise(random: Generator, n: int) -> Stream:
    levels, prices = random.integers(200, size=n), random.normal(size=n)
    slope = 1 + random.normal(0, 0.02, n).cumsum()
    return _stream(_products(levels, prices), slope * prices + random.normal(0, 0.3, n))


@listed
def numbered_customers(random: Generator, n: int) -> Stream:
    customers, prices = random.integers(n // 12, size=n), random.normal(size=n)
    y = random.normal(size=n)[customers] + prices + random.normal(0, 0.3, n)
    return _stream(np.column_stack([customers, prices]), y)


@listed
def a_week_for_each_shop(random: Generator, n: int) -> Stream:
    days, shops = np.divmod(np.arange(n), 20)
    first = datetime.date(2024, 1, 1)
    rows = [{"day": first + datetime.timedelta(day)} for day in days.tolist()]
    level = random.normal(0, 0.1, (days[-1] + 1, 20)).cumsum(axis=0)[days, shops]
    y = level + random.normal(size=(7, 20))[days % 7, shops] + random.normal(0, 0.3, n)
    return _stream(rows, y, shops)


@listed
def three_columns_of_100(random: Generator, n: int) -> Stream:
    X = random.normal(size=(n, 100))
    y = 2 * X[:, 7] * X[:, 58] + 2 * abs(X[:, 80]) + X[:, 7] + random.normal(0, 0.5, n)
    return _stream(X, y)


@listed
def too_few_columns(random: Generator, n: int) -> Stream:
    X = random.normal(size=(n, 30))
    y = 2 * abs(X[:, 0]) + 0.3 * X[:, 1:].sum(axis=1) + random.normal(0, 0.3, n)
    return _stream(X, y, boosted_settings={"max_columns": 8})
