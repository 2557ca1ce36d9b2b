import numpy as np
import pytest

from tests.boosted.parts import stored
from tests.sources import import_sources


def binned(values, categories=()):
    store = stored(np.array(values, float)[:, None], np.zeros(len(values)), categories=categories)
    return store.binned.array[0, : len(values)], store.bins.edges.array[0]


@pytest.mark.parametrize("n", [50, 1000, 5000])
def test_a_bin_is_the_number_of_edges_below_the_value(n, rng):
    values = np.where(rng.random(n) < 0.1, np.nan, rng.standard_cauchy(n))
    bins, edges = binned(values)
    assert bins.tolist() == [63 if np.isnan(v) else sum(edges < v) for v in values]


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


@pytest.mark.parametrize("n_columns", range(1, 8))
def test_histograms_are_sums_by_bin_and_can_be_subtracted(n_columns, rng):
    sources = import_sources("driftcl.boosted.trees._histogram")
    histogram, buffers = (sources[f"driftcl.boosted.trees._{n}"] for n in ("histogram", "buffers"))
    bins, pairs, sums = buffers.Bytes(9, 100), buffers.Floats(100, 2), buffers.Floats(2, 128 * 7)
    columns = sources["driftcl.core._vectors"].Indices(9)
    bins.array[:], pairs.array[:] = rng.integers(64, size=(9, 100)), rng.normal(size=(100, 2))
    columns.array[:], rows, sums.array[:] = rng.permutation(9), rng.permutation(100).tolist(), 7.0

    def naive(chosen):
        cells = np.zeros((n_columns, 64, 2))
        for position, column in enumerate(columns.array[:n_columns]):
            np.add.at(cells[position], bins.array[column, chosen], pairs.array[chosen])
        return pytest.approx(cells.ravel(), abs=1e-5)

    for index, n in enumerate([60, 25]):
        histogram.build(sums.row(index), bins, columns, n_columns, pairs, rows, n)
        assert sums.array[index, : 128 * n_columns] == naive(rows[:n])
    histogram.subtract(sums.row(0), sums.row(1), n_columns)
    assert sums.array[0, : 128 * n_columns] == naive(rows[25:60])
