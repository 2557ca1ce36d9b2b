"""One tree: its gradients, its sample, its splits and its leaves, against exhaustive searches."""

import itertools

import numpy as np
import pytest
from scipy.special import expit, softmax

from driftcl._native.rows import Buffer, Random
from driftcl._native.trees import (
    ColumnSampler,
    Gradients,
    RowSampler,
    Tree,
    TreeGrower,
    _best_split,
    _find_leaves,
)
from tests.stages.parts import class_scores
from tests.stages.trees.parts import PARAMS, mixed_columns, naive_leaves, nodes_of, stored

L2 = 2.0


def gradients_of(store, n_scores=1, class_weights=1.0):
    gradients = Gradients(n_scores, L2)
    gradients.class_weights.flat[:] = class_weights
    gradients.select(store, 0, store.size)
    gradients.compute(store, 0, Tree(1, 1), 1.0, Random(0))
    return gradients


def grown(store, gradients, max_leaves, min_gain=0.0):
    rows, columns = RowSampler(), ColumnSampler()
    rows.draw(gradients, store.size, store.room, Random(0))
    columns.open_column(store.n_columns - 1)
    columns.draw(store, 1.0, Random(0))
    params = PARAMS._replace(max_leaves=max_leaves, min_gain_to_split=min_gain)
    grower = TreeGrower(params, store, rows, columns)
    _find_leaves(store, tree := grower.grow(L2), grower)
    return tree


def gain_of(pairs, right, min_hessian):
    halves, (residual, hessian) = (pairs[right].sum(0), pairs[~right].sum(0)), pairs.sum(0)
    if min(h for _, h in halves) < min_hessian:
        return -np.inf
    return sum(g * g / (h + L2) for g, h in halves) - residual**2 / (hessian + L2)


def histogram_of(pairs):
    """The last pair is in the bin of missing values."""
    cells = Buffer(64, 2, np.float32)
    cells.array[[*range(len(pairs) - 1), 63]] = pairs
    return cells


def sent_right(right_bins, n_bins):
    return np.array([right_bins >> b & 1 for b in [*range(n_bins), 63]], bool)


@pytest.mark.parametrize("seed", range(12))
def test_the_best_threshold_and_side_for_missing_values(seed):
    rng = np.random.default_rng(seed)
    pairs = np.c_[rng.normal(0, 5, 21), rng.uniform(1, 9, 21)]
    column, gain, right_bins, *left = _best_split(histogram_of(pairs), 7, 20, L2, 12)
    ways = [np.r_[np.arange(20) > last, side] for last in range(20) for side in (True, False)]
    best = max(ways, key=lambda right: gain_of(pairs, right, 12))
    assert (column, sent_right(right_bins, 20).tolist()) == (7, best.tolist())
    assert gain == pytest.approx(gain_of(pairs, best, 12), rel=1e-4)
    assert left == pytest.approx(pairs[~best].sum(0), abs=1e-4)


@pytest.mark.parametrize(("counts", "goes_right"), [([30, 10], False), ([10, 30], True)])
def test_missing_values_that_were_never_seen_follow_the_larger_half(counts, goes_right):
    cells = histogram_of([[-9, counts[0]], [9, counts[1]], [0, 0]])
    _, _, right_bins, *_ = _best_split(cells, 0, 2, L2, 5)
    assert sent_right(right_bins, 2).tolist() == [False, True, goes_right]


@pytest.mark.parametrize("seed", range(6))
def test_the_best_of_all_subsets_of_levels(seed):
    pairs = np.c_[np.random.default_rng(seed).normal(0, 30, 8), np.full(8, 40.0)]
    _, _, right_bins, *_ = _best_split(histogram_of(pairs), 0, 0, L2, 5)
    ways, right = itertools.product([False, True], repeat=8), sent_right(right_bins, 7)
    best = max(gain_of(pairs, np.array(way), 5) for way in ways)
    assert gain_of(pairs, right, 5) == pytest.approx(best)
    assert right.sum() <= 4  # so that a new level goes with the larger half
    assert not right_bins >> 20 & 1


def test_a_tree_is_the_greedy_one_that_is_grown_best_leaf_first(rng):
    X = rng.integers(12, size=(600, 5)).astype(float)
    y = np.sin(X[:, 0]) * X[:, 1] + (X[:, 4] > 6) + rng.normal(size=600)
    pairs, leaves = np.c_[y, np.ones(600)], np.zeros(600, int)

    def gain(split):
        leaf, column, last = split
        return gain_of(pairs[leaves == leaf], X[leaves == leaf, column] > last, 5)

    for new in range(1, 12):
        leaf, column, last = max(itertools.product(range(new), range(5), range(11)), key=gain)
        leaves[(leaves == leaf) & (X[:, column] > last)] = new
    store = stored(X, y)
    grown(store, gradients_of(store), 12)
    assert store.new_leaves.array[0, :600].tolist() == leaves.tolist()


@pytest.mark.parametrize("unit", [1e-40, 1, 1e40])
def test_rows_reach_the_same_leaves_by_bins_as_by_values_in_any_unit(unit, rng):
    X = mixed_columns(rng, 2000)
    y = np.isnan(X).sum(1) + np.nan_to_num(X[:, 0] * X[:, 1] + X[:, 3] % 2) + X[:, 2]
    store = stored(X, unit * y, categories={3})
    tree = grown(store, gradients_of(store), 40)
    assert (tree.n_nodes, set(nodes_of(tree)["column"])) == (39, {0, 1, 2, 3})
    assert store.new_leaves.array[0, :2000].tolist() == naive_leaves(tree, X, {3}).tolist()


def test_noise_is_not_split_however_many_levels_there_are(rng):
    store = stored(rng.integers(60, size=(3000, 1)) * 1.0, rng.normal(size=3000), categories={0})
    assert grown(store, gradients_of(store), 8, min_gain=20).n_nodes == 0


def test_a_regressions_leaves_are_shrunk_weighted_means_without_held_out_rows(rng):
    X, (y, bases) = rng.normal(size=(300, 2)), rng.normal(size=(2, 300))
    weights = rng.normal(2, 2, 300)
    store, used = stored(X, y, weights=weights, bases=bases), np.maximum(weights, 0)
    gradients, used = gradients_of(store), used / used.mean()
    gradients.fill_leaves(store, tree := grown(store, gradients, 6), 0.3)
    leaves = naive_leaves(tree, X)
    means = np.bincount(leaves, used * (y - bases)) / (np.bincount(leaves, used) + L2)
    assert tree.values.array[:, 0] == pytest.approx(0.3 * means)


def test_two_classes_leaves_are_newtons_step_on_the_weighted_log_loss(rng):
    X, bases = rng.normal(size=(400, 2)), rng.normal(0, 0.3, 400)
    y = (X[:, 0] + rng.normal(size=400) > 1).astype(int)
    store, weights = stored(X, y, 2, bases=bases), np.where(y, 1, 3) / np.where(y, 1, 3).mean()
    gradients = gradients_of(store, 2, [3, 1])
    gradients.fill_leaves(store, tree := grown(store, gradients, 4), 1.0)
    for leaf, (value,) in enumerate(tree.values.array):
        rows = naive_leaves(tree, X) == leaf
        below, at, above = (
            -weights[rows] @ np.log(expit((2 * y - 1) * (2 * bases + shift)))[rows]
            for shift in (-1e-3, 0, 1e-3)
        )
        hessian = (above - 2 * at + below) / 1e-6 + 0.25 * L2 * weights.min()
        assert 2 * value == pytest.approx((below - above) / 2e-3 / hessian, rel=1e-4)


def test_many_classes_are_split_by_one_subset_and_every_leaf_lowers_the_loss(rng):
    X, bases = rng.normal(size=(900, 1)), rng.normal(0, 0.3, (900, 3))
    y = np.digitize(X[:, 0] + 0.3 * rng.normal(size=900), [-0.7, 0, 0.7])
    store, scores = stored(X, y, 4, bases=bases), class_scores(bases)
    gradients = gradients_of(store, 4)
    chosen = gradients.chosen.array[:, 0]
    p = softmax(scores, 1) @ chosen
    assert 0 < chosen.sum() < 4
    assert gradients.pairs.array[:900] == pytest.approx(np.c_[chosen[y] - p, p * (1 - p)])
    gradients.fill_leaves(store, tree := grown(store, gradients, 8), 1e-3)
    leaves, steps = naive_leaves(tree, X), class_scores(tree.values.array)
    gains = np.log(softmax(scores + steps[leaves], 1) / softmax(scores, 1))[np.arange(900), y]
    assert (np.bincount(leaves, gains) > 0).all()


def test_a_sample_is_unbiased_and_keeps_the_large_residuals(rng):
    y = np.r_[100, 1 + rng.standard_t(3, 1999)]
    store, sample, random = stored(np.zeros((2000, 1)), y), RowSampler(), Random(0)
    gradients, stands_for = gradients_of(store), np.zeros(2000)
    for _ in range(1500):
        sample.draw(gradients, 400, store.room, random)
        rows = sample.rows.array[: sample.size, 0]
        stands_for[rows] += sample.pairs.array[rows, 1] / 1500
        assert 380 <= len(rows) <= 400
        assert np.abs(y).argmax() in rows
    assert stands_for == pytest.approx(1, abs=0.35)
    assert stands_for @ y == pytest.approx(y.sum(), rel=0.01)
