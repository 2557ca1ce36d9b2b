"""The containers and types that `learn_many` takes."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import linear_model, preprocessing

from driftcl import AdaptiveClassifier, AdaptiveRegressor, ProxRegressor, replay
from tests.helpers import state

X = np.arange(8.0).reshape(4, 2)
COLUMNS = {
    "extension array": pd.array,
    "values": lambda values: pd.Series(values).values,
    "categorical": pd.Categorical,
    "index": pd.Index,
    "arrow array": pa.array,
    "arrow dictionary": lambda values: pa.array(values).dictionary_encode(),
    "chunked array": lambda values: pa.chunked_array([values[:1], values[1:]]),
    "polars": pl.Series,
}


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
@pytest.mark.parametrize(
    ("make", "y"), [(AdaptiveClassifier, list("abab")), (ProxRegressor, [1.5, 2.0, 3.0, 4.0])]
)
def test_any_column_gives_one_value_for_each_row(make, y, column):
    w, task = [1.0, 2.0, 0.5, 1.0], [7, 7, 8, 9]
    listed, other = make(), make()
    listed.learn_many(X, y, w, task)
    other.learn_many(X, column(y), column(w), column(task))
    assert state(other) == state(listed)
    assert list(other.predict_many(X, column(task))) == list(listed.predict_many(X, task))
    with pytest.raises(ValueError, match="each of 4 rows"):
        other.learn_many(X, y, task=column(task[:3]))
    with pytest.raises(ValueError, match=r"row 1.*missing"):
        other.learn_many(X, column([y[0], None, *y[2:]]))


def test_a_multi_index_gives_tuples():
    model = AdaptiveRegressor()
    model.learn_many(X, range(4), task=pd.MultiIndex.from_product([["a"], range(4)]))
    assert model.tasks == [("a", i) for i in range(4)]


@pytest.mark.parametrize("unit", ["D", "h", "s", "us", "ns"])
def test_dates_and_durations_are_alike_in_every_unit(unit):
    dates = np.array([["2024-01-01"], ["NaT"]], f"M8[{unit}]")
    durations = np.array([[2], ["NaT"]], "m8[D]").astype(f"m8[{unit}]")
    for make, array, value in [
        (AdaptiveRegressor, dates, datetime.date(2024, 1, 1)),
        (AdaptiveRegressor, durations, 172_800),
        (ProxRegressor, durations, 172_800),
    ]:
        found, expected = make(), make()
        found.learn_many(array, [1, 2])
        expected.learn_many([{0: value}, {0: None}], [1, 2])
        assert state(found) == state(expected)
    with pytest.raises(TypeError, match="must be a number, not date"):
        ProxRegressor().learn_many(dates, [1, 2])
    rehearsal = replay.RehearsalRegressor(
        preprocessing.OneHotEncoder() | linear_model.LinearRegression()
    )
    rehearsal.learn_many(dates, [1, 2])
    assert next(iter(rehearsal.model[-1].weights)).startswith("0_2024-01-01")


@pytest.mark.parametrize("ids", [[2**53, 2**53 + 1], [2**63 - 1, None], [2**64 - 1, 3]])
def test_large_arrow_integers_are_rounded_as_in_other_frames(ids):
    arrow, listed = AdaptiveRegressor(), AdaptiveRegressor()
    arrow.learn_many(pa.table({"id": pa.array(ids, pa.uint64()), "x": [1.0, 2.0]}), [1, 2])
    listed.learn_many([{"id": ids[0], "x": 1.0}, {"id": ids[1], "x": 2.0}], [1, 2])
    assert state(arrow) == state(listed)


@pytest.mark.parametrize("kind", [pa.table, pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize(
    ("data", "names"), [({"x": [1.0, 2.0]}, ["x"]), ({"c": ["a", "a"]}, ["c=a"]), ({}, [])]
)
def test_a_stored_index_is_no_feature(kind, data, names):
    model, frame = AdaptiveRegressor(), kind({**data, "__index_level_0__": [5, 2]})
    model.learn_many(frame, [1, 2])
    assert (list(model.coefficients()), len(model.predict_many(frame))) == (names, 2)


def test_a_wrapped_model_is_spared_a_batch_that_mixes_dates_and_numbers():
    model = replay.RehearsalRegressor(linear_model.LinearRegression())
    with pytest.raises(TypeError, match=r"row 1.*'t' mixes"):
        model.learn_many([{"t": 1.0}, {"t": datetime.date(2024, 1, 1)}], [1, 2])
    assert not model.model.weights
