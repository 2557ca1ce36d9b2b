"""Ids that differ only in type."""

import datetime
import warnings

import numpy as np
import pytest

from driftcl import AdaptiveRegressor, ProxRegressor, replay

with_task_tables = pytest.mark.parametrize(
    "make", [AdaptiveRegressor, ProxRegressor, replay.ReplayRegressor]
)


@with_task_tables
@pytest.mark.parametrize(
    "pair",
    [
        (1, "1"),
        (np.int64(-3), "-3"),
        (2.0, "2"),
        (2, "2.0"),
        (datetime.date(2024, 1, 1), "2024-01-01"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_twin_ids_warn_once_and_at_once(make, pair, order):
    model, (first, second) = make(), pair[::order]
    model.learn_one({}, 1, task=first)
    with pytest.warns(UserWarning, match=f"{pair[1]!r}.*two tasks"):
        model.learn_one({}, 1, task=second)
    with warnings.catch_warnings(action="error"):
        model.learn_many([{}] * 60, range(60), task=[first, second, 5, "5"] * 15)


@with_task_tables
def test_other_ids_do_not(make):
    with warnings.catch_warnings(action="error"):
        make().learn_many([{}] * 7, range(7), task=[1, "01", "2", "1a", "", None, "None"])
