import collections

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import datasets
from scipy import stats

from driftcl import streams

Related = streams.RelatedRegressionTasks
LABELLED = [({"a": float(i), "b": -1.0, "c": 0.5}, i % 5) for i in range(40)]
STREAMS = [
    Related(3, 20, 4, seed=None),
    Related(3, [5, 20, 9], 4, interleave=True),
    streams.RelatedClassificationTasks(3, 20, 6, drift="gradual"),
    streams.class_incremental(iter(LABELLED)),
    streams.domain_incremental(LABELLED),
    streams.from_frame(pd.DataFrame({"t": [1, 2] * 9, "x": range(18), "y": 1}), "y", "t"),
    streams.FlightTimes().take(150),
]


def ids(stream):
    return [keywords["task"] for _, _, keywords in stream.with_tasks()]


@pytest.mark.parametrize("stream", STREAMS, ids=lambda stream: type(stream).__name__)
def test_every_stream_is_a_repeatable_river_dataset(stream):
    rows = list(stream)
    assert isinstance(stream, datasets.base.Dataset)
    assert rows == list(stream) == [(x, y) for x, y, _ in stream.with_tasks()]
    assert list(stream.take(12).take(30)) == rows[:12]
    assert ids(stream.take(12)) == ids(stream)[:12]
    assert stream.n_samples in (None, len(rows))
    assert "Name" in repr(stream)


def test_generators_are_lazy():
    assert len(list(Related(task_size=10**12).take(3))) == 3


@pytest.mark.parametrize(
    ("n_tasks", "epsilon", "outliers"), [(30, 0.1, 3), (20, 0.11, 3), (5, 0, 0)]
)
def test_the_coefficients_are_epsilon_delta_related(n_tasks, epsilon, outliers):
    stream = Related(n_tasks, epsilon=epsilon, delta=0.5)
    related = np.isclose(np.linalg.norm(stream.coefficients - stream.centre, axis=1), 0.5)
    assert list(stream.centre[:2]) == [2, 0]
    assert (~related).sum() == outliers
    assert np.linalg.norm(stream.coefficients[~related], axis=1) == pytest.approx([2] * outliers)


def test_noise_is_as_stated_and_test_rows_may_have_none():
    stream = Related(2, 5000, 3, noisy_test=False)
    (X, y), (X_test, y_test) = stream.tasks[1].train.arrays(), stream.tasks[1].test.arrays()
    assert np.var(y - X @ stream.coefficients[1]) == pytest.approx(0.25, rel=0.08)
    assert y_test == pytest.approx(X_test @ stream.coefficients[1])
    assert not np.isin(X_test, X).any()


def test_labels_follow_the_probit_model():
    stream = streams.RelatedClassificationTasks(1, 20_000, 6, epsilon=0)
    X, y = stream.tasks[0].train.arrays()
    signal = X @ stream.coefficients[0]
    assert np.mean(y == (signal > 0)) == pytest.approx(stats.norm.cdf(abs(signal)).mean(), abs=0.01)


def share_of_new_concept(drift, width):
    stream = Related(2, [100, 300], 3, noise_variance=0, drift=drift, drift_width=width)
    X = np.array([list(x.values()) for x, _ in stream])
    old, new = stream.coefficients @ X.T
    return np.round((np.array([y for _, y in stream]) - old) / (new - old), 6)


def test_a_gradual_drift_mixes_whole_concepts_and_then_ends():
    share = share_of_new_concept("gradual", 100)
    assert (set(share[:100]), set(share[100:200]), set(share[200:])) == ({0}, {0, 1}, {1})
    assert share[100:150].mean() < share[150:200].mean()
    assert list(share_of_new_concept("gradual", 1)) == [0] * 100 + [1] * 300


def test_an_incremental_drift_moves_in_a_line():
    assert list(share_of_new_concept("incremental", 4)[99:105]) == [0, 0.25, 0.5, 0.75, 1, 1]


def test_concepts_recur_under_their_names():
    order = ids(Related(12, 1, 2, drift="recurring", n_concepts=3))
    assert collections.Counter(order) == {0: 4, 1: 4, 2: 4}
    assert all(np.diff(order))


def test_interleaving_keeps_each_task_whole_and_in_order():
    mixed, blocks = (Related(3, [5, 2000, 90], 2, interleave=flag) for flag in (True, False))
    assert ids(mixed) != ids(blocks)
    assert sorted(mixed.with_tasks(), key=lambda row: row[2]["task"]) == list(blocks.with_tasks())


def test_class_incremental_tasks_of_rows_and_of_arrays_agree():
    X, y = np.arange(20.0).reshape(10, 2), np.arange(10) % 5
    pairs = [(dict(enumerate(x)), label) for x, label in zip(X, y, strict=True)]
    stream = streams.class_incremental((X, y), (X, y))
    assert [{y for _, y in task.test} for task in stream.tasks] == [{0, 1}, {2, 3}, {4}]
    assert list(stream) == list(streams.class_incremental(pairs))
    assert [y for _, y in streams.class_incremental(pairs, None, 1, order=[3, 0])] == [3, 3, 0, 0]


def test_domains_share_their_permutation_between_train_and_test():
    stream = streams.domain_incremental(LABELLED, LABELLED, n_tasks=4)
    assert all(list(task.train) == list(task.test) for task in stream.tasks)
    assert list(stream.tasks[0].train) == LABELLED[::4]
    assert any(x["b"] != -1 for x, _ in stream)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_frames_with_gaps(kind):
    frame = kind({"x": [1.0, None, 3.0], "Price": [1.0, 2.0, None]})
    with pytest.warns(UserWarning, match="1 rows have no 'Price'"):
        assert list(streams.from_frame(frame, target="Price")) == [({"x": 1}, 1), ({"x": None}, 2)]
    with pytest.raises(ValueError, match="did you mean 'Price'"):
        streams.from_frame(frame, target="prize")


def test_flight_times_cover_the_year():
    assert collections.Counter(ids(streams.FlightTimes())) == dict.fromkeys(range(1, 366), 100)
    assert ids(streams.FlightTimes("month")).count(2) == 2800


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="epsilon"):
        Related(epsilon=2)
    with pytest.raises(ValueError, match="2 sizes"):
        Related(3, [1, 2])
    with pytest.raises(TypeError, match="only once"):
        streams.Task("a", iter(LABELLED))
