"""What the lasting forest keeps, and how far it is trusted."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax

import driftcl
from driftcl.adaptive.families._classes import Softmax
from driftcl.adaptive.families._squared import Squared
from driftcl.boosted._reservoir import Reservoir
from driftcl.boosted._tails import Tails, derivatives
from driftcl.boosted._trust import Trust
from driftcl.core._vectors import Random, Table
from tests.boosted.parts import stored, table


def sampled(labels, size, seed):
    """The numbers of the rows that a reservoir ends with, and its weight for each class."""
    store, n_classes = stored(np.zeros((size, 0)), np.zeros(size)), max(labels) + 1
    store.extend(0, size)
    reservoir, held, weights = Reservoir(store, Random(seed)), list(range(size)), Table(n_classes)
    reservoir.recount(n_classes)
    store.extend(size, size)
    store.targets.array[:size, 0] = labels[:size]
    for number, label in enumerate(labels):
        if number < size:
            reservoir.add(label)
        elif (row := reservoir.offer(label)) >= 0:
            held[row], store.targets.array[row] = number, label
    reservoir.weigh(weights)
    return np.array(held), weights.array[:, 0]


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


def settled(store, votes, family, n_classes=1):
    trust, store.sums.array[: store.size] = Trust(), votes
    trust.widen(n_classes)
    for _ in range(30):
        trust.review(store, table(np.ones(n_classes)), family)
    return trust


@pytest.mark.parametrize(("true", "expected"), [(-1, 0), (0.3, 0.3), (2, 1)])
def test_trust_is_the_slope_on_the_held_out_rows_alone(true, expected, rng):
    votes, is_held = rng.normal(size=2000), np.arange(2000) % 2 == 0
    y = np.where(is_held, true, 1) * votes + 0.1 * rng.normal(size=2000)
    store = stored(np.zeros((2000, 0)), y, weights=np.where(is_held, -1, 1))
    trust = settled(store, 5 + votes[:, None], Squared())
    assert trust.factor == pytest.approx(expected, abs=0.01)
    assert trust.level == pytest.approx(5 + votes.mean())


def test_trust_in_votes_for_classes_minimises_the_log_loss(rng):
    bases, votes = rng.normal(size=(2, 3000, 3))
    bases, votes = bases - bases.mean(1, keepdims=True), votes - votes.mean(1, keepdims=True)
    y = (bases + 0.4 * votes + rng.gumbel(size=(3000, 3))).argmax(1)
    store = stored(np.zeros((3000, 0)), y, 3, weights=-np.ones(3000), bases=bases[:, 1:])
    best = minimize_scalar(lambda a: -log_softmax(bases + a * votes, 1)[np.arange(3000), y].sum()).x
    assert settled(store, votes[:, 1:], Softmax(3), 3).factor == pytest.approx(best, abs=0.005)


def test_offsets_give_a_rare_class_its_share_whatever_share_of_it_is_held_out(rng):
    y = np.arange(4000) < 80
    is_held = rng.random(4000) < np.where(y, 0.2, 0.5)
    votes = (rng.normal(size=4000) + y)[:, None] * 0.5
    weights, bases = np.where(is_held, -1, 1), np.full((4000, 1), -2.7)
    trust = settled(
        stored(np.zeros((4000, 0)), y, 2, weights=weights, bases=bases), votes, Softmax(2), 2
    )
    margins = bases + trust.factor * votes
    assert expit(2 * margins).mean() < 0.5 * y.mean()
    offset = trust.offsets.scores.array[1, 0]
    assert expit(2 * (margins + offset)).mean() == pytest.approx(y.mean(), rel=0.1)


def test_stored_rows_get_the_centres_latest_margins(rng):
    model = driftcl.BoostedRegressor(max_rows=100)
    X = rng.normal(size=(700, 3)) * (rng.random((700, 3)) < 0.7)
    model.learn_many(X, X @ [1, 2, 3] * np.linspace(0, 5, 700))
    inner, margins = model._engine.model, Table(100)
    inner.lasting.designs.refresh(inner.centre.weights, margins, 100, 100)
    weights, values = inner.centre.weights.array[:4, 0], inner.lasting.forest.store.values.array
    known = ~np.isnan(values[:3, :100]).any(axis=0)
    slots = inner.columns.founders.array[:3]
    assert known.sum() > 80
    assert margins.array[known, 0] == pytest.approx(
        weights[0] + weights[slots] @ values[:3, :100][:, known]
    )


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_a_tails_derivatives_are_those_of_the_log_likelihood(n_outputs, rng):
    slope, margins = rng.normal(size=n_outputs), rng.normal(size=(20, n_outputs))
    labels, step = rng.integers(n_outputs + 1, size=20), 1e-4

    def log_likelihood(value):
        moved = margins + value * slope
        return log_softmax(np.c_[-moved.sum(axis=1), moved], axis=1)[range(20), labels]

    below, here, above = map(log_likelihood, (-step, 0, step))
    slopes, curvatures = derivatives(slope, margins, labels, False)
    assert slopes == pytest.approx((above - below) / (2 * step), abs=1e-6)
    assert curvatures == pytest.approx((2 * here - above - below) / step**2, abs=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tail_of_zeros_is_no_tail(sign):
    # A zero may be left out of a row, so no share of it can be taken back.
    values = sign * np.r_[np.full(990, 100.0), np.zeros(10)]
    assert Tails().place_knots(0, values) == []
    values[-1] = sign
    [(side, rows, _)] = Tails().place_knots(0, values)
    assert (side, rows.tolist()) == (sign < 0, [999])
