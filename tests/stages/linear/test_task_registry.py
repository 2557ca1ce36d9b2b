import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

from driftcl._native.models import (
    MAX_TASK_CELLS,
    TaskFeatures,
    TaskRegistry,
    TrackerBank,
    _find_rows,
)
from driftcl._native.rows import Indices, Moments, Table
from driftcl.adaptive import AdaptiveRegressor
from driftcl.adaptive._params import Tracker
from driftcl.core._notices import Notices
from driftcl.core._tasks import TaskTable
from driftcl.state._fields import dump, load
from driftcl.state.schema.model import MODEL
from tests.stages.parts import FIRST_TASK_ROW, UNSEEN_ROW, loss_for, vector


@pytest.mark.parametrize("stride", [1, 4096])
def test_task_features_are_a_dict_from_feature_to_row(rng, stride):
    features, expected, rows = TaskFeatures(), {}, Indices(7)
    for _ in range(200):
        drawn = (stride * (1 + rng.choice(300, 6, replace=False))).tolist()
        for asked in (drawn, list(expected)[:6]):
            has_all = _find_rows(features, vector(np.ones(len(asked)), asked), rows)
            found = [0] + [expected.get(feature, UNSEEN_ROW) for feature in asked]
            assert rows.flat[: len(found)].tolist() == found
            assert has_all == (set(asked) <= set(expected))
        for feature in set(drawn) - set(expected):
            expected[feature] = features.add(feature)
    assert list(expected.values()) == list(range(FIRST_TASK_ROW, features.size))
    features.rehash()
    assert {feature: features.find(feature) for feature in expected} == expected
    assert features.find(999 * stride) == UNSEEN_ROW


class Run:
    """A registry whose tasks have all three kinds of tracker state."""

    def __init__(self, limit=100):
        self.loss, self.shared, trackers = loss_for(), Table(40), {"only": Tracker(1, 1)}
        self.pooled = TrackerBank(self.loss, trackers, Moments())
        local, table = TrackerBank(loss_for(), trackers, Moments()), TaskTable(limit, Notices())
        self.tasks = TaskRegistry(table, self.shared, self.pooled, local, True)
        self.entries = table.entries

    def visit(self, name, features=(1,)):
        """Return the task, and its row for each feature."""
        task = self.tasks.enter(name, self.tasks.find(name))
        x, rows = vector(np.ones(len(features)), features), Indices(len(features) + 1)
        _find_rows(task.features, x, rows)
        self.tasks.add_features(task, x, rows)
        self.tasks.recount(task)
        return task, rows.flat[1:].tolist()


def states_of(task):
    return task.pooled, task.local, task.boosted


@pytest.mark.parametrize("limit", [1, 4])
def test_it_keeps_the_tasks_learnt_last(rng, limit):
    run, kept, numbers = Run(limit), {}, []
    for name, asked in rng.integers(8, size=(200, 2)).tolist():
        assert run.tasks.find(asked) is kept.get(asked, run.tasks.unknown)
        task, _ = run.visit(name, [1 + name, 20 + asked])
        if name not in kept:
            numbers.append(task.number)
        assert kept.pop(name, task) is task
        kept = dict([*kept.items(), (name, task)][-limit:])
        assert list(run.entries) == list(kept)
        assert run.tasks.n_cells == sum(task.n_cells for task in kept.values())
    assert len(set(numbers)) == len(numbers)
    assert run.tasks.unknown.number not in numbers


def test_a_task_has_rows_only_for_its_own_features_anchored_at_the_shared_weights(rng):
    run = Run()
    run.shared.flat[:] = weights = rng.normal(size=40)
    _, first = run.visit("a", [30, 7])
    run.visit("b", [1, 2, 3])
    task, second = run.visit("a", [9, 30])
    assert second[1] == first[0]
    assert task.features.size == FIRST_TASK_ROW + 3
    assert_allclose(task.anchors.array[[0, *first, second[0]], 0], weights[[0, 30, 7, 9]])
    assert min(state.slopes.capacity for state in states_of(task)) >= task.features.size


def test_the_stalest_tasks_give_way_when_memory_is_full():
    run = Run()
    tasks = {name: run.visit(name)[0] for name in "abcd"}

    def grow(name, n_cells):
        """Cells are counted from the number of rows, so they need not be allocated."""
        task = run.tasks.enter(name, tasks[name])
        before = task.n_cells
        task.features.size += 1
        run.tasks.recount(task)
        task.features.size += n_cells // (task.n_cells - before)
        run.tasks.recount(task)

    grow("a", MAX_TASK_CELLS - run.tasks.n_cells)
    assert list(run.entries) == list("cda")
    grow("c", MAX_TASK_CELLS)
    assert (list(run.entries), run.tasks.n_cells) == (["c"], tasks["c"].n_cells)


def test_more_classes_keep_what_was_learnt_for_the_first():
    run = Run()
    task, (row,) = run.visit("a")
    task.pooled.slopes.array[row], before = 3.0, run.tasks.n_cells
    run.loss.resize(3)
    run.pooled.resize(1)
    run.tasks.resize()
    assert task.pooled.slopes.array[row].tolist() == [3, 0, 0]
    assert task.boosted.slopes.width == run.tasks.unknown.pooled.slopes.width == 3
    assert run.tasks.n_cells == task.n_cells > before


@pytest.mark.parametrize(
    ("age", "position", "is_general"), [(1000, 1, True), (1, 1, False), (1000, 0, False)]
)
def test_whose_slopes_shrink_and_about_which_value(age, position, is_general):
    run = Run()
    (own, (row,)), (other, _) = (run.visit(name) for name in "ab")
    own.pooled.rows = age
    other.moments.restart(1, 10.0, 1.0)
    for state in (*states_of(own), *states_of(other)):
        state.slopes.array[row] = 2.0
    run.tasks.shrink(own, 1, position, 0.25, 4.0)
    for task, pivot, slope in [(own, 4, 0.5), (other, 10, 0.5 if is_general else 2)]:
        for state in states_of(task):
            intercept, found = state.slopes.array[[0, row], 0]
            assert (found, intercept + found * pivot) == (slope, 2 * pivot)


def trained(names):
    model = AdaptiveRegressor(max_tasks=3)
    for name in names:
        model.learn_one({name: 1.0, "both": 1.0}, 1.0, task=name)
    return model


@pytest.mark.filterwarnings("ignore:max_tasks=3 is reached")
def test_a_restored_registry_drops_and_numbers_alike():
    model = trained("abcab")
    twin = copy.deepcopy(model)
    for each in (model, twin):
        each.learn_one({}, 1.0, task="d")
    tasks, twins = model._engine.linear.tasks, twin._engine.linear.tasks
    assert twins.find("d").number == tasks.find("d").number
    assert (twin.tasks, twins.n_cells) == (list("abd"), tasks.n_cells)


@pytest.mark.parametrize(
    ("key", "place", "value"),
    [
        ("id", 1, "a"),
        ("n_rows", 0, 1),
        ("features", 1, 1),
        ("features", 2, 0),
        ("features", 2, 2),
        ("features", 2, 4),
        ("features", 2, -1),
    ],
)
def test_damaged_tasks_are_refused(key, place, value):
    state = dump(MODEL, trained("ab")._engine)
    assert state["tasks/features"][:4].tolist() == [0, 0, 1, 2]
    state[f"tasks/{key}"][place] = value
    with pytest.raises(ValueError, match="not valid"):
        load(MODEL, trained("")._engine, state)
