"""The interval for a gain, and the label history that LightGBM is given."""

import numpy as np
import pytest
from scipy.signal import lfilter

from driftcl.diagnose._gain import shares
from driftcl.diagnose._lightgbm import label_history


@pytest.mark.parametrize("streak", [0, 0.9])
def test_the_interval_holds_the_true_gain_95_times_in_100(streak, rng):
    errors = lfilter([1], [1, -streak], rng.normal(size=(2, 600, 2000))) * [[[0.8]], [[1]]]
    parts = (errors**2).reshape(2, 600, 20, 100).sum(axis=3)
    found = np.array([shares(ours, theirs, 0.5) for ours, theirs in zip(*parts, strict=True)])
    assert found[:, 0].mean() == pytest.approx(0.2, abs=0.01)
    assert np.mean((found[:, 1] < 0.2) & (found[:, 2] > 0.2)) == pytest.approx(0.95, abs=0.03)


def test_label_history_has_only_the_labels_that_are_known(rng):
    keys, y, known = rng.integers(4, size=60), rng.normal(size=(60, 1)), np.arange(60) // 7 * 7
    last, mean, row = label_history(keys, y, known, (1, 3))
    for i in range(60):
        before = [j for j in range(known[i]) if keys[j] == keys[i]]
        expected = (
            [y[before[-1], 0], y[before[-3:]].mean(), before[-1]]
            if before
            else [np.nan, np.nan, -1]
        )
        assert [last[i, 0], mean[i, 0], row[i]] == pytest.approx(expected, nan_ok=True)
