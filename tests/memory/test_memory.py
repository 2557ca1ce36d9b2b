import collections
import itertools
import math

import numpy as np
import pytest

from driftcl import memory, replay
from driftcl.memory import DualMemory
from driftcl.memory._dual import Stores
from driftcl.memory._herding import herd
from driftcl.memory._policy import Item
from driftcl.memory._shapley import knn_shapley

POLICIES = [getattr(memory, name)() for name in memory.__all__ if name != "DualMemory"]


class Model:
    """A row's x serves as its features and as its gradient."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)

    def features(self, items):
        return np.array([item.x for item in items], float)

    def loss_gradient(self, items):
        return [self.features(items).mean(axis=0)]


def fill(dual, rows, seed=0):
    stores, model = Stores(dual), Model(seed)
    for number, (x, y) in enumerate(rows):
        if stores.add(Item(x, y, 1.0, y, number), model):
            stores.consolidate(model)
    return stores.long


def test_a_reservoir_keeps_every_row_with_the_same_chance():
    held = np.zeros(30)
    for seed in range(1500):
        held[[item.number for item in fill(DualMemory(20, 10), [(0, 0)] * 30, seed)]] += 1 / 1500
    assert held == pytest.approx(np.full(30, 1 / 3), abs=0.04)


def test_several_passes_offer_a_row_once():
    model = replay.ReplayRegressor(replay.Linear(), memory=DualMemory(60, 10), epochs=3)
    model.learn_many(np.ones((45, 1)), np.arange(45))
    assert [item.y for item in model._engine.stores.long] == list(range(40))
    assert [store.total() for store in model.stored_rows()] == [5, 40]


@pytest.mark.parametrize("policy", POLICIES, ids=str)
@pytest.mark.parametrize("short_term", [1, 25, "task"])
def test_the_budget_is_never_passed(policy, short_term):
    model = replay.ReplayClassifier(replay.MLP(4), memory=DualMemory(50, short_term, policy))
    random, most = np.random.default_rng(0), 0
    for task, size in enumerate([10, 20, 15, 40, 30]):
        for _ in range(size):
            model.learn_one(
                dict(enumerate(random.normal(size=2))), int(random.integers(task + 2)), task=task
            )
            most = max(most, sum(store.total() for store in model.stored_rows()))
    assert 40 <= most <= 50


def test_a_task_is_learnt_when_the_id_changes_or_with_a_warning_when_it_is_too_long():
    model = replay.ReplayRegressor(replay.Linear(), memory=DualMemory(100, "task"))
    model.learn_many(np.ones((60, 1)), np.ones(60), task="a")
    assert model.predict_one({0: 1.0}) == 0
    model.learn_one({0: 1.0}, 1.0, task="b")
    assert model.stored_rows() == ({"b": 1}, {"a": 40})
    with pytest.warns(UserWarning, match="does not fit in budget=100"):
        model.learn_many(np.ones((100, 1)), np.ones(100), task="b")


def test_the_ratio_moves_the_split_and_not_the_budget():
    assert [DualMemory(1100, mcr=mcr).sizes for mcr in (10 / 1090, 1, 10)] == [
        (10, 1090),
        (550, 550),
        (1000, 100),
    ]
    with pytest.raises(ValueError, match="short_term"):
        DualMemory(10, 11)


@pytest.mark.parametrize(
    "policy", [memory.ClassBalanced(), memory.TaskBalanced(), memory.Herding()], ids=str
)
def test_balanced_policies_keep_rare_groups_whole(policy):
    rows = [([1.0, i], y) for y, size in enumerate([600, 4, 300]) for i in range(size)]
    sizes = collections.Counter(item.y for item in fill(DualMemory(34, 4, policy), rows))
    assert sizes[1] == 4
    assert sizes[0] == sizes[2] >= 10


def test_a_full_class_is_a_reservoir_and_does_not_favour_recent_rows():
    rows = [(0, i % 2) for i in range(200)]
    kept = [
        item.number
        for seed in range(40)
        for item in fill(DualMemory(21, 1, memory.ClassBalanced()), rows, seed)
    ]
    assert np.mean(kept) == pytest.approx(99.5, abs=7)


def test_herding_equals_the_greedy_rule():
    features, picks = np.random.default_rng(0).normal(size=(30, 3)), []
    mean = features.mean(axis=0)
    for _ in range(12):
        free = [i for i in range(30) if i not in picks]
        picks.append(
            min(free, key=lambda i: np.linalg.norm(mean - features[[*picks, i]].mean(axis=0)))
        )
    assert herd(features, mean, 12) == picks


def test_gss_admits_only_gradients_that_oppose_the_memory():
    alike, opposed = ([1.0, 0.0], 0), ([-1.0, 0.1], 1)
    dual = DualMemory(6, 1, memory.GSS(batch_size=1))
    assert [item.number for item in fill(dual, [alike] * 20 + [([0.0, 0.0], 0)])] == list(range(5))
    kept = fill(dual, [alike] * 20 + [opposed] * 5)
    assert sum(item.y for item in kept) == 1
    assert kept[0].number == 0  # its score is the lowest: it is the least redundant


def test_asers_update_lets_a_new_class_in():
    random = np.random.default_rng(0)
    rows = [(np.eye(3)[y] + random.normal(0, 0.1, 3), y) for y in [0, 1] * 100 + [2] * 200]
    sizes = collections.Counter(
        item.y for item in fill(DualMemory(70, 10, memory.ASERUpdate()), rows)
    )
    assert min(sizes[y] for y in range(3)) >= 5


def test_shapley_values_by_hand():
    values = knn_shapley(np.arange(5.0)[::-1, None], [0, 1, 1, 0, 1], [[0.0]], [1], k=2)
    assert values[0, ::-1] == pytest.approx([0.25, -0.25, 0.25, 0.25, 0])


@pytest.mark.parametrize(("n", "k"), [(6, 1), (6, 3), (2, 5)])
def test_shapley_values_equal_enumeration(n, k):
    random = np.random.default_rng(n + k)
    points, labels, model = random.normal(size=(n, 2)), np.arange(n) % 2, random.normal(size=2)

    def worth(members):
        nearest = sorted(members, key=lambda i: np.linalg.norm(points[i] - model))[:k]
        return sum(labels[i] == 1 for i in nearest) / k

    expected = np.zeros(n)
    for order in itertools.permutations(range(n)):
        for place, i in enumerate(order):
            expected[i] += (worth(order[: place + 1]) - worth(order[:place])) / math.factorial(n)
    assert knn_shapley(points, labels, [model], [1], k)[0] == pytest.approx(expected)
