"""One tree: its residuals, its sample, its splits and its leaves, against exhaustive searches."""

import itertools

import numpy as np
import pytest
from scipy.special import expit, softmax

from driftcl.adaptive.families._classes import Logistic, Softmax
from driftcl.adaptive.families._squared import Squared
from driftcl.boosted.trees._buffers import Floats
from driftcl.boosted.trees._grower import Grower
from driftcl.boosted.trees._residuals import Residuals
from driftcl.boosted.trees._sample import Sample
from driftcl.boosted.trees._splitter import Split, Splitter
from driftcl.boosted.trees._tree import Tree
from driftcl.core._vectors import Indices, Random
from tests.boosted.parts import awkward, naive_leaves, stored

RIDGE = 2.0


def judged(store, family, n_scores=1, class_weights=1.0):
    residuals = Residuals(n_scores, RIDGE)
    residuals.class_weights.array[:, 0] = class_weights
    residuals.take(store, 0, store.size)
    residuals.judge(store, 0, Tree(1, 1), 1.0, family, Random(0))
    return residuals


def grown(store, residuals, max_leaves, least_gain=0.0):
    sample, grower, columns = Sample(), Grower(max_leaves, 5, least_gain), Indices(store.n_columns)
    sample.draw(residuals, store.size, store.room, Random(0))
    columns.array[:] = range(store.n_columns)
    tree = grower.grow(store, sample, columns, store.n_columns, RIDGE)
    store.assign(tree, grower.sides)
    return tree


def gain_of(pairs, right, least):
    halves = pairs[right].sum(0), pairs[~right].sum(0)
    if min(h for _, h in halves) < least:
        return -np.inf
    return sum(g * g / (h + RIDGE) for g, h in halves) - pairs[:, 0].sum() ** 2 / (
        pairs[:, 1].sum() + RIDGE
    )


def searched(pairs, least):
    """A splitter, a leaf, and a histogram with these pairs: the last is in the missing bin."""
    splitter, leaf, cells = Splitter(), Split(), Floats(1, 128)
    splitter.ridge, splitter.least_curvature = RIDGE, least
    cells.array.reshape(64, 2)[[*range(len(pairs) - 1), 63]] = pairs
    leaf.residual, leaf.curvature = pairs.sum(0)
    return splitter, leaf, cells


def sent_right(leaf, n_bins):
    return np.array([leaf.right >> b & 1 for b in [*range(n_bins), 63]], bool)


@pytest.mark.parametrize("seed", range(12))
def test_the_best_threshold_and_side_for_gaps(seed):
    rng = np.random.default_rng(seed)
    pairs = np.c_[rng.normal(0, 5, 21), rng.uniform(1, 9, 21)]
    splitter, leaf, cells = searched(pairs, 12)
    splitter.try_numbers(cells, 0, 7, 20, leaf)
    ways = [np.r_[np.arange(20) > last, gaps] for last in range(20) for gaps in (True, False)]
    best = max(ways, key=lambda right: gain_of(pairs, right, 12))
    assert (leaf.column, sent_right(leaf, 20).tolist()) == (7, best.tolist())
    assert leaf.gain == pytest.approx(gain_of(pairs, best, 12), rel=1e-4)
    assert [leaf.left_residual, leaf.left_curvature] == pytest.approx(pairs[~best].sum(0), abs=1e-4)


@pytest.mark.parametrize(("counts", "goes_right"), [([30, 10], False), ([10, 30], True)])
def test_gaps_that_were_never_seen_follow_the_larger_half(counts, goes_right):
    splitter, leaf, cells = searched(np.array([[-9, counts[0]], [9, counts[1]], [0, 0.0]]), 5)
    splitter.try_numbers(cells, 0, 0, 2, leaf)
    assert sent_right(leaf, 2).tolist() == [False, True, goes_right]


@pytest.mark.parametrize("seed", range(6))
def test_the_best_of_all_subsets_of_levels(seed):
    pairs = np.c_[np.random.default_rng(seed).normal(0, 30, 8), np.full(8, 40.0)]
    splitter, leaf, cells = searched(pairs, 5)
    splitter.try_levels(cells, 0, 0, leaf)
    best = max(
        gain_of(pairs, np.array(way), 5) for way in itertools.product([False, True], repeat=8)
    )
    right = sent_right(leaf, 7)
    assert gain_of(pairs, right, 5) == pytest.approx(best)
    assert right.sum() <= 4  # so that a new level goes with the larger half
    assert not leaf.right >> 20 & 1


def test_a_tree_is_the_greedy_one_that_is_grown_best_leaf_first(rng):
    X = rng.integers(12, size=(600, 5)).astype(float)
    y = np.sin(X[:, 0]) * X[:, 1] + (X[:, 4] > 6) + rng.normal(size=600)
    pairs, leaves = np.c_[y, np.ones(600)], np.zeros(600, int)
    for new in range(1, 12):
        _, leaf, column, last = max(
            (
                gain_of(pairs[leaves == leaf], X[leaves == leaf, column] > last, 5),
                leaf,
                column,
                last,
            )
            for leaf, column, last in itertools.product(range(new), range(5), range(11))
        )
        leaves[(leaves == leaf) & (X[:, column] > last)] = new
    store = stored(X, y)
    grown(store, judged(store, Squared()), 12)
    assert store.assigned.array[0, :600].tolist() == leaves.tolist()


@pytest.mark.parametrize("unit", [1e-40, 1, 1e40])
def test_rows_reach_the_same_leaves_by_bins_as_by_values_in_any_unit(unit, rng):
    X = awkward(rng, 2000)
    y = np.isnan(X).sum(1) + np.nan_to_num(X[:, 0] * X[:, 1] + X[:, 3] % 2) + X[:, 2]
    store = stored(X, unit * y, categories={3})
    tree = grown(store, judged(store, Squared()), 40)
    assert {tree.column(k) for k in range(39)} == {0, 1, 2, 3}
    assert store.assigned.array[0, :2000].tolist() == naive_leaves(tree, X, {3}).tolist()


def test_noise_is_not_split_however_many_levels_there_are(rng):
    store = stored(rng.integers(60, size=(3000, 1)) * 1.0, rng.normal(size=3000), categories={0})
    assert grown(store, judged(store, Squared()), 8, least_gain=20).n_splits == 0


def test_a_quantitys_leaves_are_shrunk_weighted_means_without_held_out_rows(rng):
    X, (y, bases), weights = (
        rng.normal(size=(300, 2)),
        rng.normal(size=(2, 300)),
        rng.normal(2, 2, 300),
    )
    store = stored(X, y, weights=weights, bases=bases)
    residuals, used = (
        judged(store, Squared()),
        np.maximum(weights, 0) / np.maximum(weights, 0).mean(),
    )
    residuals.fill_leaves(store, tree := grown(store, residuals, 6), 0.3)
    leaves = naive_leaves(tree, X)
    means = np.bincount(leaves, used * (y - bases)) / (np.bincount(leaves, used) + RIDGE)
    assert tree.values.array[:, 0] == pytest.approx(0.3 * means)


def test_two_classes_leaves_are_newtons_step_on_the_weighted_log_loss(rng):
    X, bases = rng.normal(size=(400, 2)), rng.normal(0, 0.3, 400)
    y = (X[:, 0] + rng.normal(size=400) > 1).astype(int)
    store, weights = stored(X, y, 2, bases=bases), np.where(y, 1, 3) / np.where(y, 1, 3).mean()
    residuals = judged(store, Logistic(), 2, [3, 1])
    residuals.fill_leaves(store, tree := grown(store, residuals, 4), 1.0)
    for leaf, (value,) in enumerate(tree.values.array):
        rows = naive_leaves(tree, X) == leaf
        below, at, above = (
            -weights[rows] @ np.log(expit((2 * y - 1) * (2 * bases + shift)))[rows]
            for shift in (-1e-3, 0, 1e-3)
        )
        curvature = (above - 2 * at + below) / 1e-6 + 0.25 * RIDGE * weights.min()
        assert 2 * value == pytest.approx((below - above) / 2e-3 / curvature, rel=1e-4)


def test_many_classes_are_split_by_one_question_and_all_mended(rng):
    X, bases = rng.normal(size=(900, 1)), rng.normal(0, 0.3, (900, 3))
    y = np.digitize(X[:, 0] + 0.3 * rng.normal(size=900), [-0.7, 0, 0.7])
    store, scores = stored(X, y, 4, bases=bases), np.c_[-bases.sum(1), bases]
    residuals = judged(store, Softmax(4), 4)
    signs = residuals.signs.array[:, 0]
    chance = softmax(scores, 1) @ signs
    assert 0 < signs.sum() < 4
    assert residuals.pairs.array[:900] == pytest.approx(
        np.c_[signs[y] - chance, chance * (1 - chance)]
    )
    residuals.fill_leaves(store, tree := grown(store, residuals, 8), 1e-3)
    leaves, steps = naive_leaves(tree, X), np.c_[-tree.values.array.sum(1), tree.values.array]
    gains = np.log(softmax(scores + steps[leaves], 1) / softmax(scores, 1))[np.arange(900), y]
    assert (np.bincount(leaves, gains) > 0).all()


def test_a_sample_is_unbiased_and_keeps_the_large_residuals(rng):
    y = np.r_[100, 1 + rng.standard_t(3, 1999)]
    store, sample, random = stored(np.zeros((2000, 1)), y), Sample(), Random(0)
    residuals, stands_for = judged(store, Squared()), np.zeros(2000)
    for _ in range(1500):
        sample.draw(residuals, 400, store.room, random)
        rows = sample.rows.array[: sample.size, 0]
        stands_for[rows] += sample.pairs.array[rows, 1] / 1500
        assert 380 <= len(rows) <= 400
        assert np.abs(y).argmax() in rows
    assert stands_for == pytest.approx(1, abs=0.35)
    assert stands_for @ y == pytest.approx(y.sum(), rel=0.01)
