"""Which rows the reservoir forest keeps, and how far its trees are shrunk."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax

import driftcl
from driftcl._native.rows import Random, Table
from driftcl._native.trees import HoldoutShrinkage, RowReservoir, RowStore, _refresh_bases
from tests.stages.parts import table
from tests.stages.trees.parts import stored


def sampled(labels, size, seed):
    """The numbers of the rows that a reservoir ends with, and its weight for each class."""
    store, n_classes = RowStore(1), max(labels) + 1
    reservoir, held = RowReservoir(store, n_classes, Random(seed)), list(range(size))
    store.extend(size, size)
    targets, weights = store.targets.array[:, 0], Table(n_classes)
    targets[:size] = labels[:size]
    for number, label in enumerate(labels):
        if number < size:
            reservoir.add(label)
        elif (row := reservoir.offer(label)) >= 0:
            held[row], targets[row] = number, label
    reservoir.weigh(weights)
    return np.array(held), weights.flat


@pytest.mark.parametrize("labels", [[0] * 200, [0] * 150 + [1, 0] * 25, [0, 1] * 50 + [2] * 100])
def test_each_rows_weight_averages_one_whenever_it_came(labels):
    total = np.zeros(len(labels))
    for seed in range(600):
        held, weights = sampled(labels, 30, seed)
        total[held] += weights[np.array(labels)[held]] / 600
    assert total.reshape(-1, 10).mean(axis=1) == pytest.approx(1, abs=0.13)


def test_a_rare_class_is_kept_whole_and_the_rest_share_alike(rng):
    labels = rng.choice(3, 20_000, p=[0.9, 0.099, 0.001])
    held, weights = sampled(labels.tolist(), 200, 0)
    counts = np.bincount(labels[held])
    assert counts[2] == np.sum(labels == 2)
    assert abs(counts[0] - counts[1]) <= 2
    assert counts * weights == pytest.approx(np.bincount(labels))


def settled(store, totals, n_classes=1):
    shrinkage, store.sums.array[: store.size] = HoldoutShrinkage(), totals
    shrinkage.offsets.scores.reserve(n_classes)
    for _ in range(30):
        shrinkage.review(store, table(np.ones(n_classes)))
    return shrinkage


@pytest.mark.parametrize(("true", "expected"), [(-1, 0), (0.3, 0.3), (2, 1)])
def test_the_factor_is_the_slope_on_the_held_out_rows_alone(true, expected, rng):
    totals, is_held_out = rng.normal(size=2000), np.arange(2000) % 2 == 0
    y = np.where(is_held_out, true, 1) * totals + 0.1 * rng.normal(size=2000)
    store = stored(np.zeros((2000, 0)), y, weights=np.where(is_held_out, -1, 1))
    shrinkage = settled(store, 5 + totals[:, None])
    assert shrinkage.factor == pytest.approx(expected, abs=0.01)
    assert shrinkage.mean == pytest.approx(5 + totals.mean())


def test_the_factor_for_classes_minimises_the_log_loss(rng):
    bases, totals = rng.normal(size=(2, 3000, 3))
    bases, totals = bases - bases.mean(1, keepdims=True), totals - totals.mean(1, keepdims=True)
    y = (bases + 0.4 * totals + rng.gumbel(size=(3000, 3))).argmax(1)
    store = stored(np.zeros((3000, 0)), y, 3, weights=-np.ones(3000), bases=bases[:, 1:])
    best = minimize_scalar(lambda a: -log_softmax(bases + a * totals, 1)[range(3000), y].sum()).x
    assert settled(store, totals[:, 1:], 3).factor == pytest.approx(best, abs=0.005)


def test_offsets_give_a_rare_class_its_share_whatever_share_of_it_is_held_out(rng):
    y = np.arange(4000) < 80
    is_held_out = rng.random(4000) < np.where(y, 0.2, 0.5)
    totals = (rng.normal(size=4000) + y)[:, None] * 0.5
    weights, bases = np.where(is_held_out, -1, 1), np.full((4000, 1), -2.7)
    shrinkage = settled(stored(np.zeros((4000, 0)), y, 2, weights=weights, bases=bases), totals, 2)
    raw, offset = bases + shrinkage.factor * totals, shrinkage.offsets.scores.flat[1]
    assert expit(2 * raw).mean() < 0.5 * y.mean()
    assert expit(2 * (raw + offset)).mean() == pytest.approx(y.mean(), rel=0.1)


def test_stored_rows_get_the_latest_linear_predictions(rng):
    model = driftcl.BoostedRegressor(max_rows=100)
    X = rng.normal(size=(700, 3)) * (rng.random((700, 3)) < 0.7)
    model.learn_many(X, X @ [1, 2, 3] * np.linspace(0, 5, 700))
    boosted = model._engine.model
    _refresh_bases(boosted.reservoir)
    store, weights = boosted.reservoir.store, boosted.linear.least_squares.weights.flat
    values, features = store.values.array[:3, :100], boosted.columns.features.flat[:3]
    known = ~np.isnan(values).any(axis=0)
    assert known.sum() > 80
    expected = weights[0] + weights[features] @ values[:, known]
    assert store.bases.flat[:100][known] == pytest.approx(expected)


def test_rows_that_stand_for_four_each_get_their_share_of_the_store():
    store = RowStore(1)
    reservoir, is_late = RowReservoir(store, 1, Random(0)), np.zeros(2000, bool)
    store.extend(2000, 2000)
    for _ in range(2000):
        reservoir.add(0)
    for n_rows in [1] * 8000 + [4] * 2500:
        if (row := reservoir.offer(0, n_rows)) >= 0:
            is_late[row] = n_rows == 4
    assert is_late.mean() == pytest.approx(0.5, abs=0.04)


def test_a_late_class_is_kept_whole_from_a_sample_of_the_rows():
    store = RowStore(1)
    reservoir = RowReservoir(store, 2, Random(0))
    store.extend(200, 200)
    for _ in range(200):
        reservoir.add(0)
    for _ in range(50):
        store.targets.flat[reservoir.offer(1, 4)] = 1
    assert store.targets.flat[:200].sum() == reservoir.held.flat[1] == 50
