import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

from driftcl._native.models import (
    FeatureStatistics,
    _are_equal,
    _consider_sentinel,
    _mean_pivot_and_square,
    _observe_ordinary,
)
from driftcl._native.rows import Indices, Moments, Row
from driftcl.adaptive import AdaptiveRegressor
from tests.stages.parts import Inputs, vector

SENTINEL_SIGHTINGS, MAX_SENTINELS, MAX_SENTINEL_CANDIDATES = 3, 4, 256
OUT_OF_BOUNDS, REJECTED = -1, 0
RECENT_MEAN_WINDOW, UNIT_PERIOD, SCALE_GROWTH = 1000, 256, 3


def test_sentinels_must_recur_and_lie_apart():
    inputs, n = Inputs(), SENTINEL_SIGHTINGS
    inputs.learn({"a": 1.0})
    sentinels = inputs.preprocessor.sentinels
    are_found = [_consider_sentinel(sentinels, 1, -999.0, 10) for _ in range(n)]
    assert are_found == [False] * (n - 1) + [True]
    assert not any(_consider_sentinel(sentinels, 1, -998.0, 10) for _ in range(n))
    assert (sentinels.found, inputs.named(vector([1], [2]))) == ([(1, -999, 2)], {"a=-999": 1})
    for value in np.repeat(1000.0 * np.arange(1, 2 * MAX_SENTINELS), n):
        _consider_sentinel(sentinels, 1, value, 10)
    assert len(sentinels.found) == MAX_SENTINELS


def test_sentinel_candidates_are_bounded():
    sentinels = Inputs().preprocessor.sentinels
    values = 1e3 + np.arange(2 * MAX_SENTINEL_CANDIDATES)
    assert not any(_consider_sentinel(sentinels, 1, value, 1) for value in values)
    assert len(sentinels.candidates) == MAX_SENTINEL_CANDIDATES


def test_moments_skip_missing_values(rng):
    moments, rows, observed = Moments(), rng.normal(1e6, 2, (200, 2)), rng.random((200, 2)) < 0.7
    for row, mask in zip(rows, observed, strict=True):
        x = vector(row)
        x.observed.flat[1:3] = mask
        moments.update(x)
    counts, recent_means, means, variances = moments.table.array[:, 1:3]
    assert counts.tolist() == observed.sum(0).tolist()
    assert_allclose([means, recent_means], [rows.mean(0, where=observed)] * 2, rtol=1e-12)
    assert_allclose(variances, rows.var(0, where=observed))


def test_only_the_recent_mean_forgets():
    moments, n = Moments(), RECENT_MEAN_WINDOW
    for x in [vector([0.0])] * n + [vector([1.0])] * n:
        moments.update(x)
    assert_allclose(moments.table.array[1:, 1], [1 - (1 - 1 / n) ** n, 0.5, 0.25])


def statistics_of(values):
    statistics = FeatureStatistics()
    statistics.resize(2)
    for value in values:
        statistics.rows += 1
        if statistics.observe(1, value) == OUT_OF_BOUNDS:
            statistics.observe_outlier(1, value, True)
    return statistics


def field(statistics, name):
    return statistics.table.array[1, statistics.fields.index(name)]


def test_statistics_count_absences_as_zeros_and_skip_missing_values(rng):
    values = rng.uniform(2, 3, 300) * (rng.random(300) < 0.3)
    values[0], values[5::10] = 2.5, np.nan
    statistics = statistics_of(values)
    means, variances = statistics.means_and_variances()
    mean, pivot, mean_square = _mean_pivot_and_square(statistics, 1)
    assert_allclose([mean, means[1]], np.nanmean(values))
    assert variances[1] == pytest.approx(np.nanvar(values))
    assert pivot == 0
    assert mean_square == pytest.approx(np.mean(values[values > 0] ** 2))


def test_the_clip_bounds_are_one_range_out_and_yield_to_a_third_outlier():
    statistics = statistics_of([-1.0, 3.0, 1.0, 2.0] * 128)
    bounds = [field(statistics, name) for name in ("lower_bound", "upper_bound")]
    assert_allclose(bounds, [-5, 7], atol=0.01)
    assert statistics.observe(1, 1e9) == OUT_OF_BOUNDS
    changes = [statistics.observe_outlier(1, 1e9, False) for _ in range(3)]
    assert_allclose(changes, [REJECTED, REJECTED, 0.5], atol=0.01)
    assert field(statistics, "high") - field(statistics, "low") == pytest.approx(8, abs=0.01)


def test_a_feature_is_never_zero_if_it_is_always_there_and_far_from_zero(rng):
    far = rng.uniform(1000, 1010, 100)
    assert not field(statistics_of(far - 1005), "is_never_zero")
    assert not field(statistics_of(far * (np.arange(100) % 2)), "is_never_zero")
    statistics = statistics_of(far)
    assert field(statistics, "is_never_zero")
    assert field(statistics, "lower_bound") > 980
    assert statistics.observe(1, 0.0) == OUT_OF_BOUNDS
    assert_allclose(_mean_pivot_and_square(statistics, 1), [far.mean(), far.mean(), far.var()])


def test_the_clip_bounds_follow_a_change_to_a_finer_unit(rng):
    values = np.r_[rng.uniform(-1e6, 1e6, 300), rng.uniform(-1, 1, 3 * UNIT_PERIOD)]
    assert field(statistics_of(values), "upper_bound") == pytest.approx(3, abs=0.1)


def test_the_short_path_for_ordinary_values_changes_no_statistic(rng):
    n, row, others, n_ordinary = 600, Row(), Indices(4), 0
    columns = [rng.standard_t(2, n), rng.integers(2, size=n), rng.normal(50, size=n), np.arange(n)]
    rows = np.transpose(columns) * rng.choice([1, 0, np.nan, 1e-60], (n, 4), p=[0.97] + [0.01] * 3)
    row.reserve(4)
    row.indices.flat[:4], row.size = range(4), 4
    short, plain = FeatureStatistics(), FeatureStatistics()
    for statistics in (short, plain):
        statistics.resize(4)
        for values in rows:
            statistics.rows += 1
            row.values.flat[:4], rest = values, range(4)
            if statistics is short:
                rest = others.array[: _observe_ordinary(short, row, others), 0]
            n_ordinary += 4 - len(rest)
            for feature in rest:
                if statistics.observe(feature, values[feature]) == OUT_OF_BOUNDS:
                    statistics.observe_outlier(feature, values[feature], False)
    np.testing.assert_array_equal(short.table.array, plain.table.array)
    assert n_ordinary > 2 * n


ROWS = [
    {"a": a, "kelvin": 300.0 + time % 3, "sparse": time % 2}
    for time, a in enumerate([-1.0, 3.0, 0.5, 1.5, 1.0] * 60)
]


@pytest.fixture
def inputs():
    inputs = Inputs(max_dense=2)
    for x in ROWS:
        inputs.learn(x)
    return inputs


def test_dense_features_keep_their_places_and_sparse_ones_omit_zeros(inputs):
    x = inputs.transform({"sparse": 1, "kelvin": 301.5, "a": 0, "unknown": 4})
    assert list(inputs.named(x).items()) == [("a", 0), ("kelvin", 301.5), ("sparse", 1)]
    assert (x.n_dense, x.values.flat[0]) == (3, 1)
    assert inputs.transform({"sparse": 0, "kelvin": 301.5}).size == 3
    assert _are_equal(x, inputs.transform({"kelvin": 301.5, "sparse": 1}))
    assert not _are_equal(x, inputs.transform({"kelvin": 301.0, "sparse": 1}))


def test_missing_values_take_the_recent_mean_and_a_tasks_own_comes_first(inputs):
    x = inputs.transform({"a": None, "sparse": None})
    assert inputs.named(x) == pytest.approx({"a": 1, "kelvin": 301, "sparse": 0.5}, abs=0.02)
    assert x.observed.flat[1:3].tolist() == [0, 0]
    own = Moments()
    own.update(vector([2.5, 302.0]))
    assert inputs.named(inputs.transform({"a": None}, own)) == {"a": 2.5, "kelvin": 302}


def test_an_outlier_is_clipped_and_weighs_little_until_it_proves_a_sentinel(inputs):
    x = {"a": -999.0, "kelvin": 301.0}
    assert inputs.named(inputs.transform({**x, "a": 1e9}))["a"] == pytest.approx(7, abs=0.05)
    for _ in range(SENTINEL_SIGHTINGS - 1):
        assert inputs.named(inputs.learn(x))["a"] == pytest.approx(-5, abs=0.05)
        assert inputs.robust_weight == pytest.approx((4 / 998) ** 2, rel=0.01)
    expected = {"a": 1, "kelvin": 301, "a=-999": 1}
    assert inputs.named(inputs.learn(x)) == pytest.approx(expected, abs=0.1)
    assert inputs.robust_weight == 1


@pytest.mark.filterwarnings("ignore:feature 'a' keeps taking")
def test_a_restored_preprocessor_knows_its_sentinels_and_what_is_never_zero():
    model = AdaptiveRegressor(max_dense=2)
    for x in ROWS + [{"a": -999.0, "kelvin": 301.0}] * SENTINEL_SIGHTINGS:
        model.learn_one(x, 0.0)
    x = copy.deepcopy(model)._engine.inspect({"a": -999.0}, None).x
    assert_allclose(x.values.flat[: x.size], [1, 1, 301, 1], atol=0.1)


def test_a_clocks_growth_is_reported_in_full():
    inputs, factors = Inputs(), []
    for time in range(1, 1001):
        inputs.learn({"clock": float(time)})
        factors += [factor for _, factor in inputs.preprocessor.scale_changes if time > 50]
        inputs.preprocessor.scale_changes.clear()
    assert 1 / SCALE_GROWTH < (np.prod(factors) * 1000 / 50) ** 2 < SCALE_GROWTH
