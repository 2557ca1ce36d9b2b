"""Shapley values against brute force, and reasons that can be shown."""

import itertools
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

from driftcl import SHARED, BoostedClassifier, BoostedRegressor, plot
from driftcl._native.trees import Tree, TreeShapley
from driftcl.boosted._correlated import correlated_groups
from tests.stages.trees.parts import tree_rows


def shapley(value, n):
    """By the definition, from the value of each set of players."""
    found = np.zeros(n)
    for order in itertools.permutations(range(n)):
        for k, player in enumerate(order):
            found[player] += value({*order[: k + 1]}) - value({*order[:k]})
    return found / math.factorial(n)


def random_tree(random, n_leaves):
    """A tree, and the same as nested lists: [column, threshold, left, right] or [leaf]."""
    tree, leaves = Tree(n_leaves, 2), [root := [0]]
    for new in range(1, n_leaves):
        leaf, column, threshold = random.integers(new), random.integers(5), random.normal()
        tree.split(leaf, column, threshold, 0)
        left, right = [leaf], [new]
        leaves[leaf][:] = column, threshold, left, right
        leaves = [*leaves[:leaf], left, *leaves[leaf + 1 :], right]
    tree.values.flat[:], tree.weights.flat[:] = (
        random.normal(size=2 * n_leaves),
        1 + random.random(n_leaves),
    )
    return tree, root


@pytest.mark.parametrize("players", [[0, 1, 2, 3, 4], [0, 1, 1, 2, 0]])
@pytest.mark.parametrize("seed", range(5))
def test_tree_values_equal_brute_force(seed, players):
    random = np.random.default_rng(seed)
    forest, x = [random_tree(random, n) for n in (1, 2, 7, 25)], random.normal(size=5)

    def expected(tree, node, known):
        """The mean of the leaves that the row may reach, and the weight of all below."""
        if len(node) == 1:
            return tree.values.array[node[0]] @ [1, -2], tree.weights.flat[node[0]]
        means, weights = zip(*(expected(tree, child, known) for child in node[2:]), strict=True)
        if players[node[0]] in known:
            return means[int(x[node[0]] > node[1])], sum(weights)
        return np.average(means, weights=weights), sum(weights)

    def value(known):
        return sum(expected(tree, root, known)[0] for tree, root in forest)

    n = max(players) + 1
    found = TreeShapley([tree for tree, _ in forest], players, n, [1, -2])
    assert found.mean == pytest.approx(value(set()))
    assert found.values(*tree_rows([x])) == pytest.approx(shapley(value, n))


def test_values_of_correlated_features_equal_brute_force(rng):
    sample = rng.normal(size=(4, 500)) * 0.4 + rng.normal(size=500)
    (group,), R, (weights, x) = (
        correlated_groups(sample),
        np.corrcoef(sample),
        rng.normal(size=(2, 4)),
    )

    def value(known):
        known = list(known)
        return weights @ R[:, known] @ np.linalg.solve(R[np.ix_(known, known)], x[known])

    assert group.values(weights, x) == pytest.approx(shapley(value, 4), abs=1e-4)
    assert correlated_groups(rng.normal(size=(4, 500))) == []


def test_correlated_columns_get_no_large_parts_that_cancel(rng):
    temp, gap, wind = rng.normal(size=(3, 3000))
    X, model = (
        pd.DataFrame({"temp": temp, "dew": temp - 0.1 * gap, "wind": wind}),
        BoostedRegressor(),
    )
    model.learn_many(X, gap + 2 * wind + rng.normal(0, 0.3, 3000))
    parts = model.explain_many(X[:200], SHARED)
    assert parts[["temp", "dew"]].std().max() < 0.7  # each weight times its column has 10
    assert np.corrcoef(parts.temp + parts.dew, gap[:200])[0, 1] > 0.98
    assert list(parts.wind) == pytest.approx(2 * wind[:200], abs=0.4)


def test_a_stores_level_is_its_own_and_drift_is_named(rng):
    stores = np.tile(np.arange(10), 200)
    X = pd.DataFrame(
        {"area": 5.0 * stores, "kind": np.where(stores < 5, "a", "b"), "promo": rng.random(2000)}
    )
    (model := BoostedRegressor()).learn_many(X, 10.0 * stores + 4 * X.promo, task=stores)
    found = model.explain_one({"area": 45.0, "kind": "b", "promo": 1.0}, task=9)
    assert found.features == pytest.approx({"promo": 2, "area": 0, "kind": 0}, abs=0.3)
    assert (found.baseline, found.task + found.history + found.drift) == pytest.approx(
        (47, 45), abs=1
    )
    assert found.task > 40
    assert "Task" in model.debug_one(X.iloc[9].to_dict(), 9)

    model = BoostedRegressor(0)
    model.learn_many(X[["promo"]], 4 * X.promo + 10 * (X.index >= 1800) + rng.normal(0, 0.3, 2000))
    found = model.explain_one({"promo": 0.5})
    assert (found.drift, found.task) == (pytest.approx(9, abs=1), 0)
    assert found.context == found.drift + found.history


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, list])
@pytest.mark.parametrize("labels", [["b", "a"], [1, 0], ["c", "a", "b"]], ids=str)
def test_the_class_is_stated_and_a_frames_rows_add_up(frame, labels, rng):
    rows = [{"x": x, "sky": "ab"[i % 2]} for i, x in enumerate(rng.random(400).tolist())]
    model = BoostedClassifier()
    model.learn_many(rows, [labels[int(x["x"] * len(labels))] for x in rows])
    each = [model.explain_one(x) for x in rows[:20]]
    found = pd.DataFrame(
        dict(
            zip((it := model.explain_many(frame(rows[:20]))).columns, it.to_numpy().T, strict=True)
        )
    )
    if len(labels) == 2:
        assert {it.label for it in each} == {max(labels)}
        chances = model.predict_proba_many(rows[:20])
        assert list(found.sum(axis=1)) == pytest.approx(np.log(chances[:, 1] / chances[:, 0]))
    else:
        assert list(found.pop("(label)")) == list(model.predict_many(rows[:20]))
    assert list(found.x) == [it.features["x"] for it in each]
    assert list(found.columns[2:]) == ["(baseline)", "(task)", "(history)", "(recent drift)"]


def test_the_plot_leads_from_the_baseline_to_the_answer(rng):
    X, model = rng.normal(size=(300, 14)), BoostedRegressor()
    model.learn_many(X, X @ np.arange(14))
    ax = plot.explanation(model, x := dict.fromkeys(range(14), 1.0))
    assert ax.get_yticklabels()[-1].get_text().endswith("more")
    last = ax.patches[-1]
    assert last.get_x() + last.get_width() == pytest.approx(model.predict_one(x))
    plot.pyplot.close("all")
