import numpy as np
import pytest
from scipy import stats

from driftcl.diagnose import _permutation
from driftcl.diagnose._change_points import breaks, lead_of_trend
from driftcl.diagnose._permutation import autocorrelation, constancy, contrast


def sums(scores):
    return [scores, np.ones_like(scores), scores**2]


def test_a_contrast_is_the_fall_in_squared_error_from_a_mean_for_each_part():
    values = np.random.default_rng(0).normal(size=30)
    within = 10 * values[:10].var() + 20 * values[10:].var()
    assert contrast(values[:10].sum(), 10, values.sum(), 30) == pytest.approx(
        30 * values.var() - within
    )


@pytest.mark.slow
def test_p_values_are_uniform_for_skewed_scores_and_unlike_tasks(monkeypatch):
    monkeypatch.setattr(_permutation, "SHUFFLES", 39)
    random, found = np.random.default_rng(0), []
    for _ in range(200):
        scores, tasks = random.lognormal(size=(80, 2)) - 1.6, random.integers(0, 4, 80)
        p = autocorrelation(scores + 3 * tasks[:, None], tasks, -np.inf, random)[1]
        found.append([constancy(sums(scores), "ab", random).p, p])
    for p_values in np.transpose(found):
        assert stats.kstest(p_values - random.random(200) / 40, "uniform").pvalue > 0.01


def test_only_the_group_that_changes_is_named():
    random = np.random.default_rng(0)
    scores = random.normal(size=(300, 4))
    scores[:, 2] += np.repeat([-0.5, 0.5], 150)
    evidence = constancy(sums(scores), "aabc", random)
    assert [group for group, p in evidence.groups.items() if p < 0.05] == ["b"]
    assert evidence.p == 0.001


def test_breaks_are_found_to_the_row_and_told_from_a_trend():
    noise, ones = np.random.default_rng(0).normal(size=(1000, 1)), np.ones((1000, 1))
    steps = np.repeat([0, 8, 0, -8], [123, 400, 254, 223])[:, None] + noise
    assert breaks(steps, ones) == [123, 523, 777]
    assert lead_of_trend(steps, ones, [123, 523, 777]) < 0
    trend = np.linspace(-2, 2, 1000)[:, None] + noise
    assert lead_of_trend(trend, ones, breaks(trend, ones)) > 0
