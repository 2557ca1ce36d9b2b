import datetime

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from driftcl._native.rows import Table
from driftcl._native.trees import MISSING_BIN, LeafOutputs, RowStore
from driftcl.boosted import BoostedRegressor


def trained(rows, targets=None):
    model = BoostedRegressor(max_rows=64)
    for i, x in enumerate(rows):
        model.learn_one(x, 0.0 if targets is None else targets[i])
    return model._engine


def seen(engine, x):
    """The value that the trees see in each column."""
    store, size = RowStore(1), engine.model.columns.size
    for column in range(size):
        store.open_column(column, False, 0.0)
    store.extend(1, 1)
    store.put(0, engine.inspect(x, None).latest.row, LeafOutputs(1, 1), Table(), 0.0, 1.0)
    return store.values.array[:size, 0]


def test_a_number_keeps_its_value_and_a_category_is_one_column_of_codes(rng):
    engine = trained({"n": rng.normal(), "c": "abc"[i % 3]} for i in range(200))
    assert_array_equal(seen(engine, {"n": 0.5, "c": "c"}), [2, 0.5])
    assert_array_equal(seen(engine, {"c": "a"}), [0, 0])
    assert_array_equal(seen(engine, {"n": None, "c": None}), [np.nan, np.nan])
    assert_array_equal(seen(engine, {"n": 0.5, "c": "unknown"}), [3, 0.5])  # a bin with no rows


def test_a_rare_number_waits_for_a_column():
    rows = [{"rare": 1.0} if i % 40 == 39 else {} for i in range(400)]
    assert (trained(rows[:200]).model.columns.size, trained(rows).model.columns.size) == (0, 1)


def test_tags_that_come_together_get_a_column_each():
    engine = trained({"tags": [["a"], ["b"], ["a", "b"]][i % 3]} for i in range(200))
    a, b, both = (np.nan_to_num(seen(engine, {"tags": list(tags)})) for tags in ("a", "b", "ab"))
    assert (a.sum(), b.sum(), a @ b) == (1, 1, 0)
    assert_array_equal(both, a + b)


def test_the_calendar_is_in_order():
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(i) for i in range(200)]
    with pytest.warns(UserWarning, match="newest first"):
        engine = trained({"day": day} for day in reversed(days))
    week = np.array([seen(engine, {"day": day}) for day in days[7:14]])
    assert [1] * 6 in np.diff(week, axis=0).T.tolist()


def test_levels_beyond_the_bins_get_overflow_bins_and_their_linear_effects():
    levels = np.arange(1500) % 80
    engine = trained([{"c": f"level {level}"} for level in levels], levels * 1.0)
    codes, effects, overflow = np.transpose([seen(engine, {"c": f"level {i}"}) for i in range(80)])
    assert sorted(codes) == [*range(MISSING_BIN)] + [MISSING_BIN] * 17
    assert sorted(overflow[codes == MISSING_BIN]) == list(range(17))
    assert np.isnan(overflow[codes < MISSING_BIN]).all()
    assert np.corrcoef(effects, range(80))[0, 1] == pytest.approx(1, abs=0.01)
