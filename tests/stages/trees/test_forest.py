"""An ensemble of trees, its store, and the shares of its prediction."""

import numpy as np
import pytest

from driftcl._native.rows import Random
from driftcl._native.trees import (
    ColumnSampler,
    LeafOutputs,
    Tree,
    TreeEnsemble,
    WindowForest,
    attribute,
)
from tests.stages.trees.parts import (
    PARAMS,
    fill,
    mixed_columns,
    naive_leaves,
    naive_total,
    stored,
    tree_rows,
)


def forest_of(X, y, params=PARAMS, is_regression=True, categories=(), max_rows=10_000):
    forest = WindowForest(params, max_rows, is_regression, Random(0))
    forest.sampler.open_column(X.shape[1] - 1)
    fill(forest.store, X, y, categories)
    return forest


def predicted(ensemble, row, delayed=False, categories=(), n_outputs=1):
    out = LeafOutputs(len(ensemble.latest.trees), n_outputs)
    ensemble.predict(*tree_rows([row], categories), delayed, out)
    return out


def test_stored_sums_and_predictions_stay_the_sum_over_the_trees_as_classes_come(rng):
    X = mixed_columns(rng, 500)
    y = np.nan_to_num(X[:, 0] * X[:, 1] + X[:, 3] % 2) > 0.5
    forest = forest_of(X, y, is_regression=False, categories={3}, max_rows=300)
    for _ in range(20):
        forest.replace_oldest()
    forest.add_classes(4)
    for _ in range(3):
        forest.replace_oldest()
    trees, fresh = forest.ensemble.latest.trees, mixed_columns(rng, 50) * [3, 3, 1, 20]
    assert ({tree.values.width for tree in trees}, forest.store.size) == ({1, 3}, 300)
    assert forest.store.sums.array[:300] == pytest.approx(naive_total(trees, X[:300], {3}, 3))
    outputs = [predicted(forest.ensemble, row, False, {3}, 3) for row in fresh]
    totals = np.array([out.total.flat for out in outputs])
    assert totals == pytest.approx(naive_total(trees, fresh, {3}, 3))
    leaves = np.array([naive_leaves(tree, fresh, {3}) for tree in trees])
    assert [out.leaves.flat[: len(trees)].tolist() for out in outputs] == leaves.T.tolist()


@pytest.mark.parametrize("inherited", [0.3, 0.7])
def test_a_forest_settles_where_what_it_adds_equals_what_it_drops(inherited):
    X = np.repeat([[0.0], [1.0]], 50, axis=0)
    params = PARAMS._replace(l2_regularization=1e-9, inherited=inherited, min_gain_to_split=0)
    forest = forest_of(X, 10 * X[:, 0], params)
    for _ in range(300):
        forest.replace_oldest()
    # Each of six trees has f = inherited × f + learning rate × (10 − 6f).
    expected = 6 * 3 / (1 - inherited + 1.8)
    assert predicted(forest.ensemble, [1.0]).total.flat[0] == pytest.approx(expected)


def test_an_epoch_is_predicted_by_the_trees_that_the_one_before_began_with():
    ensemble, found = TreeEnsemble(1), []
    for number, epoch in enumerate([2, 2, 3, 3, 4, 7, 8], start=1):
        ensemble.snapshot(epoch)
        found.append(predicted(ensemble, [0.0], delayed=True).total.flat[0])
        tree = Tree(1, 1)
        tree.values.flat[0] = number
        ensemble.replace_oldest(tree)
    assert found == [0, 0, 0, 0, 2, 5, 5]
    assert predicted(ensemble, [0.0]).total.flat[0] == 7


def test_constant_columns_are_never_drawn_and_useful_ones_nearly_always(rng):
    X = rng.normal(size=(20, 100))
    X[:, 0], X[:, 1] = 3.0, np.nan
    store, sampler, random = stored(X, np.zeros(20)), ColumnSampler(), Random(0)
    sampler.open_column(99)
    sampler.gains.flat[50], counts = 1.0, np.zeros(100)
    for _ in range(400):
        sampler.draw(store, 0.8, random)
        assert sampler.size == len(set(sampler.columns.flat[:24])) == 24
        counts[sampler.columns.flat[:24]] += 1
    assert counts[[0, 1, 50]].tolist() == [0, 0, 400]
    assert np.delete(counts, [0, 1, 50]) == pytest.approx(400 * 23 / 97, rel=0.4)


def test_attributions_worked_out_by_hand():
    tree = Tree(3, 1)
    tree.split(0, 1, 0.5, 0)
    tree.split(1, 0, 0.5, 0)
    tree.values.flat[:], tree.weights.flat[:] = [0, 4, 12], [4, 3, 1]
    # The mean is 3 over all, and 6 where column 1 is high.
    shares = attribute([tree], tree_rows([[1, 1], [0, 1], [1, 0]]), 2, 1)
    assert shares[:, :, 0] == pytest.approx(np.array([[3, 6, 3], [3, -2, 3], [3, 0, -3]]))


def test_a_prediction_that_starts_from_older_trees_is_the_sum_over_the_latest(rng):
    X = mixed_columns(rng, 300)
    forest = forest_of(X, np.nan_to_num(X[:, 0] * X[:, 1]), categories={3})
    for n_replaced in (0, 1, 5, 9):
        older = predicted(forest.ensemble, X[0], categories={3})
        for _ in range(n_replaced):
            forest.replace_oldest()
        out, trees = LeafOutputs(6, 1), forest.ensemble.latest.trees
        out.reuse(older)
        for row in X[:2]:  # only the first is the same row
            forest.ensemble.predict(*tree_rows([row], {3}), False, out)
            assert out.total.flat == pytest.approx(naive_total(trees, row[None], {3})[0])


@pytest.mark.parametrize("threshold", [0.0, -0.0, 0.15, -1e-300, 1e300, np.inf])
@pytest.mark.parametrize("missing_goes_right", [False, True])
def test_a_row_goes_right_exactly_if_it_is_above_the_threshold(threshold, missing_goes_right):
    ensemble, tree = TreeEnsemble(1), Tree(2, 1)
    tree.split(0, 0, threshold, missing_goes_right << 63)
    ensemble.replace_oldest(tree)
    near = np.nextafter(threshold, [-np.inf, np.inf])
    values = [threshold, *near, 0.0, -0.0, -5.0, 5.0, -np.inf, np.inf]
    leaves = [predicted(ensemble, [value]).leaves.flat[0] for value in [*values, np.nan]]
    assert leaves == [*(value > threshold for value in values), missing_goes_right]
