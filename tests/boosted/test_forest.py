"""The ring of trees, its store, and the shares of its answer."""

import numpy as np
import pytest

from driftcl.adaptive.families._classes import Logistic, Softmax
from driftcl.adaptive.families._squared import Squared
from driftcl.boosted.trees._attribution import attributed
from driftcl.boosted.trees._forest import Forest
from driftcl.boosted.trees._habit import Habit
from driftcl.boosted.trees._merits import Merits
from driftcl.boosted.trees._ring import Ring, Votes
from driftcl.boosted.trees._tree import Tree
from driftcl.core._vectors import Random
from tests.boosted.parts import awkward, fill, naive_leaves, naive_total, point, stored

HABIT = Habit(6, 8, 5, 1, 2, rate=0.3, kept=0.5, column_share=1.0, period=8, ramp=8)


def planted(X, y, habit=HABIT, n_classes=0, categories=()):
    forest = Forest(habit, n_classes, Random(0))
    for column in range(X.shape[1]):
        forest.merits.open(column)
    fill(forest.store, X, y, categories)
    return forest


def asked(ring, row, epoch=0.0, categories=(), n_outputs=1):
    ring.ask(point(row, categories), epoch, votes := Votes(len(ring.trees), n_outputs))
    return votes


def test_stored_sums_and_answers_stay_the_sum_over_the_trees_as_classes_come(rng):
    X = awkward(rng, 500)
    y = (np.nan_to_num(X[:, 0] * X[:, 1] + X[:, 3] % 2) > 0.5).astype(int)
    forest = planted(X, y, n_classes=2, categories={3})
    for _ in range(20):
        forest.turn(Logistic())
    forest.widen(4, 300)
    for _ in range(3):
        forest.turn(Softmax(4))
    trees, fresh = forest.ring.trees, awkward(rng, 50) * [3, 3, 1, 20]
    assert ({tree.n_outputs for tree in trees}, forest.store.size) == ({1, 3}, 300)
    assert forest.store.sums.array[:300] == pytest.approx(naive_total(trees, X[:300], {3}, 3))
    votes = [asked(forest.ring, row, 0, {3}, 3) for row in fresh]
    totals = np.array([v.total.array[:, 0] for v in votes])
    assert totals == pytest.approx(naive_total(trees, fresh, {3}, 3))
    leaves = np.array([naive_leaves(tree, fresh, {3}) for tree in trees])
    assert [v.leaves.array.tolist() for v in votes] == leaves.T.tolist()


@pytest.mark.parametrize("kept", [0.3, 0.7])
def test_the_ring_settles_where_what_it_adds_equals_what_it_drops(kept):
    X = np.repeat([[0.0], [1.0]], 50, axis=0)
    forest = planted(X, 10 * X[:, 0], HABIT._replace(ridge=1e-9, kept=kept, least_gain=0))
    for _ in range(300):
        forest.turn(Squared())
    # Each of six trees has f = kept × f + rate × (10 − 6f).
    assert asked(forest.ring, [1.0]).total.array[0, 0] == pytest.approx(6 * 3 / (1 - kept + 1.8))


def test_an_epoch_is_answered_by_the_trees_that_the_one_before_began_with():
    ring, found = Ring(1), []
    for number, epoch in enumerate([2, 2, 3, 3, 4, 7, 8], start=1):
        found.append(asked(ring, [0.0], epoch).total.array[0, 0])
        ring.replace_oldest(tree := Tree(1, 1))
        tree.values.array[0] = number
    assert found == [0, 0, 0, 0, 2, 5, 5]
    assert asked(ring, [0.0]).total.array[0, 0] == 7


def test_bins_follow_values_that_leave_their_range(rng):
    store = stored(rng.random((600, 1)), np.zeros(600))
    for row, value in enumerate(5 + rng.random(300)):
        store.put(row, point([value]), Votes(1, 1), store.sums, 0.0, 1.0)
    assert len(set(store.binned.array[0, :300])) == 1
    store.renew_bins(Random(0))
    assert len(set(store.binned.array[0, :300])) >= 31


def test_still_columns_are_never_chosen_and_useful_ones_nearly_always(rng):
    X = rng.normal(size=(20, 100))
    X[:, 0], X[:, 1] = 3.0, np.nan
    store, merits, random, counts = stored(X, np.zeros(20)), Merits(), Random(0), np.zeros(100)
    for column in range(100):
        merits.open(column)
    merits.gains.array[50] = 1.0
    for _ in range(400):
        assert merits.choose(store, 0.8, random) == len(set(merits.chosen.array[:24])) == 24
        counts[merits.chosen.array[:24]] += 1
    assert counts[[0, 1, 50]].tolist() == [0, 0, 400]
    assert np.delete(counts, [0, 1, 50]) == pytest.approx(400 * 23 / 97, rel=0.4)


def test_shares_worked_out_by_hand():
    tree = Tree(3, 1)
    tree.split(0, 1, 0.5, 0)
    tree.split(1, 0, 0.5, 0)
    tree.values.array[:, 0], tree.weights.array[:, 0] = [0, 4, 12], [4, 3, 1]
    # The mean is 3 over all, and 6 where column 1 is high.
    shares = attributed([tree], [point([1, 1]), point([0, 1]), point([1, 0])], 2, 1)
    assert shares[:, :, 0] == pytest.approx(np.array([[3, 6, 3], [3, -2, 3], [3, 0, -3]]))
