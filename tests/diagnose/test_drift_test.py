"""The drift test on tables whose truth is known. benchmarks/verdict.py measures its error rate."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from sklearn import metrics as reference

from driftcl.diagnose._drift_test import run_drift_test
from driftcl.diagnose._metrics import ROCAUC, AveragePrecision, LogLoss
from driftcl.diagnose._summary import DriftSummary
from driftcl.diagnose._table import InputTable
from driftcl.streams._file import FileStream
from driftcl.streams._options import FileOptions

N = 1000
RANDOM = np.random.default_rng(0)
A, B, NOISE = RANDOM.normal(size=(3, N))
STORE = RANDOM.integers(0, 20, N)
LATE = np.arange(N) >= 600
HOURS = pd.date_range("2024-01-01", periods=N, freq="h")


def named(numbers):
    return [f"s{number}" for number in numbers]


@pytest.fixture
def table(tmp_path):
    def table(columns):
        pd.DataFrame(columns).to_csv(tmp_path / "table.csv", index=False)
        options = FileOptions("y", "task" if "task" in columns else None)
        return InputTable(FileStream(tmp_path / "table.csv", options))

    return table


@pytest.fixture
def summary(table):
    def summary(columns):
        (sample,) = (found := table(columns)).samples((10**6, 1))
        return DriftSummary(found, sample, run_drift_test(found, sample))

    return summary


STEADY = {
    "groups": {"store": named(STORE), "a": A, "y": 10 * STORE + A},
    "tasks": {"task": named(STORE), "a": A, "y": 10 * STORE + A},
    "sorted groups": {"store": named(np.sort(STORE)), "y": (1 + np.sort(STORE)) * (10 + NOISE)},
    "many levels": {"k": named(RANDOM.integers(0, 250, N)), "y": NOISE},
    "heavy tails": {"a": A, "y": A + NOISE / B},
    "a daily cycle": {"time": HOURS[:300], "y": 3 * np.sin(HOURS.hour[:300] / 4) + NOISE[:300]},
    "a column that moves": {"a": A + 3 * LATE, "y": A + 3 * LATE + NOISE},
}


@pytest.mark.parametrize("case", STEADY)
def test_a_steady_relation_is_not_drift(summary, case):
    found = summary(STEADY[case])
    assert found.headline().startswith("There is little sign of drift")
    assert ("a" in found.test.moving) == (case == "a column that moves")


CHANGES = {
    "the level of 'y' rises by about 2": {"a": A, "y": A + 2 * LATE + NOISE / 10},
    "the effect of 'b' falls": {"a": A, "b": B, "y": A - LATE * B + NOISE / 2},
    "the joint effect of 'a' and 'b' changes": {"a": A, "b": B, "y": (1 - 2 * LATE) * A * B},
    "the noise in 'y' rises": {"a": A, "y": A + (1 + 3 * LATE) * NOISE},
    "the level of 'y' for 'task' = 's1' rises": {
        "task": named(STORE % 4),
        "y": 3 * LATE * (STORE % 4 == 1) + NOISE,
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("words", CHANGES)
def test_a_change_is_dated_and_named_though_columns_tell_the_order(summary, words):
    found = summary(CHANGES[words] | {"time": HOURS, "number": np.arange(N)})
    (change,) = found.test.changes
    assert change.row == pytest.approx(600, abs=15)
    assert words in found.changes()[0]
    assert "(2024-01-2" in found.changes()[0]
    assert "leaves out 'number'" in " ".join(found.remarks())


def test_a_rare_class_that_flips_is_found(summary):
    random = np.random.default_rng(0)
    y = random.random(6000) < 0.02
    found = summary({"x": random.normal(size=6000) + y * np.repeat([2, -2], 3000), "y": 1 * y})
    assert found.headline().startswith("The data drifts")
    assert found.test.changes[0].row == pytest.approx(3000, abs=200)
    assert "the effect of 'x' on the chance of class 1 falls" in found.changes()[0]


def test_a_column_is_named_beside_the_level_only_if_its_own_effect_changes(summary):
    price = summary({"price": A + 4, "b": B, "y": B - (3 + 5 * LATE) * (A + 4) + 3 * NOISE})
    assert price.changes()[0].endswith("falls by about 20; the effect of 'price' falls.")
    moving = summary({"a": A + LATE, "y": np.abs(A + LATE) + 4 * LATE + NOISE / 2})
    assert [cause.term.shape for cause in moving.test.changes[0].causes] == ["level"]


def test_a_break_is_still_dated_where_a_trend_fits_as_well(summary):
    # The noise repeats, so that it favours neither the break nor the trend.
    y = 0.35 * (np.arange(N) >= 500) + np.linspace(0, 0.45, N) + np.tile(NOISE[:20], 50)
    found = summary({"y": y})
    assert found.changes()[0].startswith("Gradually, or at once near row")
    assert found.test.changes[0].or_row == pytest.approx(500, abs=100)


def test_gradual_drift_and_streaks_are_told_from_a_break(summary):
    assert summary({"y": np.linspace(0, 2, N) + NOISE}).changes()[0].startswith("Gradually")
    streaky = summary({"y": NOISE[1:] + NOISE[:-1]})
    assert streaky.test.correlation == pytest.approx(0.5, abs=0.1)


def test_few_rows_or_few_events_are_too_few_to_tell(summary):
    assert summary({"a": A[:100], "y": NOISE[:100]}).answer == "too few rows"
    assert summary({"a": A, "y": NOISE > 2.4}).answer == "too few rows"


DAYS = pd.date_range("2024-01-01", periods=100)


@pytest.mark.parametrize("column", ["task", "store"])
def test_a_table_that_is_sorted_by_store_is_tested_in_order_of_its_dates(summary, column):
    store = np.repeat(range(3), 100)
    y = (1 + store) * (10 + A[:300] + NOISE[:300])
    found = summary({column: named(store), "day": np.tile(DAYS, 3), "a": A[:300], "y": y})
    assert found.answer == "little sign of drift"
    assert [x["day"] for x, _, _ in found.sample.rows] == list(DAYS.repeat(3))


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        ({"day": DAYS[::-1]}, "day"),
        ({"born": DAYS[np.argsort(A[:100])]}, None),
        ({"day": DAYS[[*range(50), 51, 50, *range(52, 100)]]}, None),
        ({"expires": DAYS[::-1], "day": DAYS}, None),
        ({"day": [*DAYS[:0:-1], None]}, None),
    ],
)
def test_the_files_order_is_kept_unless_a_date_shows_another(table, columns, time):
    assert table(columns | {"y": NOISE[:100]}).time == time


def test_it_doubts_a_drift_that_a_moving_column_could_explain(summary):
    a = signal.lfilter([0.2], [1, -0.98], A)
    found = summary({"a": a, "y": np.sin(2 * a) + NOISE / 10})
    assert "may not be drift" in " ".join(found.remarks())


def test_a_panel_is_sampled_by_whole_tasks(table):
    panel = table({"task": named(np.arange(N) % 100), "y": np.arange(N) + 0.5})
    (sample,) = panel.samples((300, 8))
    assert set(pd.Series([task for _, _, task in sample.rows]).value_counts()) == {10}
    assert [y - 0.5 for _, y, _ in sample.rows] == sample.places.tolist()
    assert sample.task_share == len(sample.rows) / N == pytest.approx(0.3, abs=0.011)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (ROCAUC, reference.roc_auc_score),
        (AveragePrecision, reference.average_precision_score),
        (LogLoss, reference.log_loss),
    ],
)
def test_the_metrics_are_scikit_learns(metric, expected):
    hits, probabilities, found = A + NOISE > 2, np.round(np.exp(A) / 100, 2) + 0.001, metric()
    for hit, chance in zip(hits.tolist(), probabilities.tolist(), strict=True):
        found.update(hit, {False: 1 - chance, True: chance})
    assert found.get() == pytest.approx(expected(hits, probabilities))
