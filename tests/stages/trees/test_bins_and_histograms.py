import numpy as np
import pytest

from driftcl._native.rows import Buffer, Random, Table
from driftcl._native.trees import (
    ColumnSampler,
    LeafOutputs,
    RowStore,
    _build_histogram,
    _subtract_histogram,
)
from tests.stages.trees.parts import fill, stored, tree_rows


def binned(values, categories=()):
    store = stored(np.array(values, float)[:, None], np.zeros(len(values)), categories=categories)
    return store.binned.array[0, : len(values)], store.bins.edges.array[0]


@pytest.mark.parametrize("n", [50, 1000, 5000])
def test_a_bin_is_the_number_of_edges_below_the_value(n, rng):
    values = np.where(rng.random(n) < 0.1, np.nan, rng.standard_cauchy(n))
    bins, edges = binned(values)
    assert bins.tolist() == [63 if np.isnan(v) else (edges < v).sum() for v in values]


def test_bins_hold_equal_shares(rng):
    assert set(np.bincount(binned(rng.lognormal(size=63 * 16))[0])) == {16}


def test_few_values_get_a_bin_each_with_edges_half_way():
    bins, edges = binned([5] * 900 + [1, 2, 9])
    assert (bins[-4:].tolist(), edges[:4].tolist()) == ([2, 0, 1, 3], [1.5, 3.5, 7, np.inf])


def test_a_common_value_leaves_the_other_bins_to_the_rest(rng):
    assert len(set(binned([0] * 800 + list(1 + rng.random(200)))[0])) == 63


def test_one_flag_among_thousands_of_zeros_gets_its_own_bin():
    assert binned([0] * 9000 + [1])[0][-2:].tolist() == [0, 1]


def test_rounding_makes_no_bins():
    assert binned([0.3, 0.1 + 0.2, 1.0])[0].tolist() == [0, 0, 1]


def test_late_levels_share_a_bin():
    assert binned([0, 5, 61, 62, 900, np.nan], {0})[0].tolist() == [0, 5, 61, 62, 62, 63]


def test_bins_follow_values_that_leave_their_range(rng):
    store = stored(rng.random((600, 1)), np.zeros(600))
    for place, row in enumerate(tree_rows(5 + rng.random((300, 1)))):
        store.put(place, row, LeafOutputs(1, 1), Table(), 0.0, 1.0)
    assert len(set(store.binned.array[0, :300])) == 1
    store.refit_bins(Random(0))
    assert len(set(store.binned.array[0, :300])) >= 31


@pytest.mark.parametrize("n_columns", range(1, 8))
def test_histograms_are_sums_by_bin_and_can_be_subtracted(n_columns, rng):
    store, sampler = stored(rng.normal(size=(100, 9)), np.zeros(100)), ColumnSampler()
    sampler.open_column(8)
    sampler.draw(store, n_columns / 9, Random(0))
    bins, pairs, rows = store.binned.array, Buffer(100, 2, np.float32), rng.permutation(100)
    bins[:], pairs.array[:] = rng.integers(64, size=bins.shape), rng.normal(size=(100, 2))

    def naive(chosen):
        cells = np.zeros((n_columns, 64, 2))
        for position, column in enumerate(sampler.columns.flat[:n_columns]):
            np.add.at(cells[position], bins[column, chosen], pairs.array[chosen])
        return pytest.approx(cells.reshape(n_columns, -1), abs=1e-5)

    whole, part = (Buffer(n_columns, 128, np.float32) for _ in range(2))
    assert sampler.size == n_columns
    for sums, n in [(whole, 60), (part, 25)]:
        chosen = Buffer(n, 1, np.int32)
        chosen.flat[:], sums.flat[:] = rows[:n], 7.0
        _build_histogram(sums, store.binned, sampler, pairs, chosen)
        assert sums.array == naive(rows[:n])
    _subtract_histogram(whole, part, n_columns)
    assert whole.array == naive(rows[25:60])


def half_exact(values):
    """A store in which only the first 2,000 rows keep their values."""
    return fill(RowStore(1, 2000), np.array(values, float)[:, None], np.zeros(len(values)))


def overwrite(store, places, values):
    for place, row in zip(places, tree_rows(values[:, None]), strict=True):
        store.put(place, row, LeafOutputs(1, 1), Table(), 0.0, 1.0)


def test_rows_without_values_keep_exact_bins_while_their_distribution_holds(rng):
    store, values = half_exact(rng.normal(size=4000)), rng.normal(size=4000)
    edges = store.bins.edges.array[0].copy()
    overwrite(store, range(4000), values)
    store.refit_bins(Random(1))
    assert store.values.width < 2100
    assert store.binned.array[0, :4000].tolist() == np.searchsorted(edges, values).tolist()
    assert store.bins.edges.array[0].tolist() == edges.tolist()


def test_rows_without_values_follow_moved_edges_to_within_a_bin(rng):
    store, values = half_exact(rng.random(4000)), rng.random(4000)
    values[::2] += 5.0
    values[2001] = np.nan
    overwrite(store, range(4000), values)
    store.refit_bins(Random(1))
    bins, exact = store.binned.array[0, :4000], np.searchsorted(store.bins.edges.array[0], values)
    assert len(set(bins[:2000:2])) >= 30
    assert bins[2001] == 63
    is_in_old_range = values < 0.95
    assert np.abs(bins - exact)[is_in_old_range].max() == 1
    assert bins[2000::2].min() > bins[is_in_old_range].max()
