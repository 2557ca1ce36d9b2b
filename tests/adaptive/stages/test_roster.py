import numpy as np
import pytest
from numpy.testing import assert_allclose

N_SLOTS = 40


def new_roster(src, limit=100):
    pooled, alone, upper = (src.Bank([src.Slopes(1, 1)], src.Moments()) for _ in range(3))
    table = src.TaskTable(limit, src.Notices())
    return src.Roster(table, src.Aged(N_SLOTS), pooled, alone, upper)


def visit(src, roster, name, slots=(1,)):
    """Return the task, and its row for each slot."""
    task, design = roster.enrol(name, roster.find(name)), src.row(np.ones(len(slots)), slots)
    rows = src.Indices(design.size)
    task.met.find_all(design, rows.data)
    roster.meet(task, design, rows)
    roster.recount(task)
    return task, rows.array[1:].tolist()


def banks_of(task):
    return task.pooled, task.alone, task.upper


@pytest.mark.parametrize("limit", [1, 4])
def test_it_keeps_the_tasks_learnt_last(src, rng, limit):
    roster, kept, numbers = new_roster(src, limit), {}, []
    for name, asked in rng.integers(8, size=(200, 2)).tolist():
        assert roster.find(asked) is kept.get(asked, roster.blank)
        task, _ = visit(src, roster, name, [1 + name, 20 + asked])
        if name not in kept:
            numbers.append(task.number)
        assert kept.pop(name, task) is task
        kept = dict([*kept.items(), (name, task)][-limit:])
        assert list(roster.table.entries) == list(kept)
        assert roster.cells == sum(task.count_cells() for task in kept.values())
    assert len(set(numbers)) == len(numbers)
    assert roster.blank.number not in numbers


def test_a_task_has_rows_only_for_its_own_features_anchored_at_the_centre(src, rng):
    roster = new_roster(src)
    roster._centre.data[:] = weights = rng.normal(size=N_SLOTS)
    _, first = visit(src, roster, "a", [30, 7])
    visit(src, roster, "b", [1, 2, 3])
    task, second = visit(src, roster, "a", [9, 30])
    assert second[1] == first[0]
    assert task.met.size == src.met.FIRST_ROW + 3
    assert_allclose(task.anchors.array[[0, *first, second[0]], 0], weights[[0, 30, 7, 9]])
    assert min(memory.slopes.capacity for memory in banks_of(task)) >= task.met.size


def test_the_stalest_tasks_give_way_when_memory_is_full(src, monkeypatch):
    roster = new_roster(src)
    for name in "abcd":
        visit(src, roster, name)
    monkeypatch.setattr(src.roster, "MAX_CELLS", roster.cells)
    visit(src, roster, "a", [1, 2])
    assert list(roster.table.entries) == list("cda")
    monkeypatch.setattr(src.roster, "MAX_CELLS", 1)
    task, _ = visit(src, roster, "c")
    assert (list(roster.table.entries), roster.cells) == (["c"], task.cells)


def test_more_classes_keep_what_was_learnt_for_the_first(src):
    roster = new_roster(src)
    task, (row,) = visit(src, roster, "a")
    task.pooled.slopes.array[row], before = 3.0, roster.cells
    roster._pooled.resize(3)
    roster._upper.resize(3)
    roster.widen()
    assert task.pooled.slopes.array[row].tolist() == [3, 0, 0]
    assert task.upper.slopes.width == roster.blank.pooled.slopes.width == 3
    assert roster.cells == task.count_cells() > before


@pytest.mark.parametrize(
    ("age", "position", "is_general"), [(1000, 1, True), (1, 1, False), (1000, 0, False)]
)
def test_whose_slopes_shrink_and_about_which_value(src, age, position, is_general):
    roster = new_roster(src)
    (own, (row,)), (other, _) = (visit(src, roster, name) for name in "ab")
    own.pooled.age = age
    other.moments.restart(1, 10.0, 1.0)
    for memory in (*banks_of(own), *banks_of(other)):
        memory.slopes.array[row] = 2.0
    roster.shrink(own, 1, position, 0.25, 4.0)
    for task, usual, slope in [(own, 4, 0.5), (other, 10, 0.5 if is_general else 2)]:
        for memory in banks_of(task):
            intercept, found = memory.slopes.array[[0, row], 0]
            assert (found, intercept + found * usual) == (slope, 2 * usual)


def test_a_restored_roster_drops_and_numbers_alike(src):
    roster = new_roster(src, 3)
    for name in "abcab":
        visit(src, roster, name, [1, ord(name) % N_SLOTS])
    twin = src.restored(roster, new_roster(src, 3), N_SLOTS, 1)
    assert visit(src, twin, "d")[0].number == visit(src, roster, "d")[0].number
    assert (list(twin.table.entries), twin.cells) == (list("abd"), roster.cells)
    state = roster.get_state()
    state["tasks"].append(state["tasks"][0])
    with pytest.raises(ValueError, match="stored twice"):
        new_roster(src).set_state(state, N_SLOTS, 1)
