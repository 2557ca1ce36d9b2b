import decimal
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import checks, preprocessing

import driftcl


def test_river_checks_pass():
    checks.check_estimator(driftcl.DropNonFinite())


@pytest.mark.parametrize(
    "bad", [None, math.nan, -math.inf, np.float32("nan"), decimal.Decimal("inf")]
)
def test_it_protects_a_scaler(bad):
    model = driftcl.DropNonFinite() | preprocessing.StandardScaler() | driftcl.ProxRegressor()
    for i in range(500):
        model.learn_one({"x": bad if i == 9 else i % 7}, i % 7)
    assert model.predict_one({"x": 5}) == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_it_protects_a_scaler_from_frames(frame):
    model = driftcl.DropNonFinite() | preprocessing.StandardScaler() | driftcl.ProxRegressor()
    for _ in range(10):
        x = [1000.0 + i % 7 for i in range(98)]
        y = [value - 1000 for value in x]
        x[3], x[10], x[17] = math.nan, math.inf, None
        model.learn_many(frame({"x": x, "n": [None, *range(97)], "empty": [None] * 98}), y)
    for gap in (math.nan, -math.inf, None):
        for xs in ([1005.0, gap], [gap]):
            found = np.array(model.predict_many(frame({"x": xs, "n": [3] * len(xs)})))
            assert found == pytest.approx([model.predict_one({"x": x, "n": 3}) for x in xs])
    assert model.predict_one({"x": 1005.0, "n": 3}) == pytest.approx(5, abs=0.1)


def test_only_the_gaps_of_numeric_columns_are_filled():
    step = driftcl.DropNonFinite()
    step.learn_one({0: 10.0})
    given = pd.DataFrame({0: [math.inf, 1.0], "c": ["a", None], 2: [4, None]}, index=["p", "q"])
    expected = pd.DataFrame({0: [10.0, 1.0], "c": ["a", None], 2: [4.0, 4.0]}, index=["p", "q"])
    pd.testing.assert_frame_equal(step.transform_many(given), expected)
    assert given.loc["p", 0] == math.inf
    assert step.transform_many(np.array([[math.nan, 2.0]])).tolist() == [[10.0, 2.0]]
    assert step.transform_many([{0: math.nan, 1: 2.0}]) == [{1: 2.0}]
