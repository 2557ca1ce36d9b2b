import gc

import numpy as np
import pytest

from driftcl import BoostedRegressor
from driftcl._native.rows import DelayedTable, Table


@pytest.mark.parametrize("holds_view", [False, True])
def test_a_large_table_keeps_its_cells_as_it_grows_and_a_view_stays_valid(holds_view):
    table, cells = Table(10_000, 3), np.arange(30_000.0)
    table.flat[:] = cells
    view = table.flat if holds_view else cells
    for rows in (10_001, 20_000, 500_000):
        table.reserve(rows)
        assert rows <= table.capacity == len(table.array) < 1.2 * rows
        assert np.array_equal(table.flat[:30_000], cells)
        assert not table.flat[30_000:].any()
    assert np.array_equal(view, cells)


@pytest.mark.parametrize("width", range(1, 9))
def test_the_delayed_copies_of_a_growing_table_cover_all_its_rows(width):
    table = DelayedTable(9000, width)
    for epoch, rows in enumerate(range(9000, 30_000, 150), start=1):
        table.reserve(rows)
        table.snapshot(epoch, 1)
        assert min(it.capacity for it in (table.newer, table.older, table.stamps)) >= table.capacity


def test_tasks_give_the_garbage_collector_no_work():
    model, counts = BoostedRegressor(), []
    for tasks in (range(500), range(500, 1500)):
        for task in tasks:
            model.learn_one({"x": task % 7}, task % 3, task=task)
        gc.collect()
        counts.append(len(gc.get_objects()))
    assert counts[1] - counts[0] < 500
