"""Each kind of entry in a schema: what it saves, what it loads, and what it refuses."""

from types import SimpleNamespace as Owner

import numpy as np
import pytest

from driftcl._native.rows import DelayedTable, Indices, Random, Table
from driftcl.state import _fields
from driftcl.state._fields import (
    Array,
    Check,
    Copied,
    Count,
    Delayed,
    Each,
    Flag,
    Group,
    Names,
    Number,
    Optional,
    Rebuild,
    Size,
    Value,
    dump,
)
from driftcl.state.migrations import _flat


def loaded(schema, owner, state):
    _fields.load(schema, owner, state)
    return owner


def listed(state):
    return {key: np.asarray(value).tolist() for key, value in state.items()}


SCALARS = [
    Value("name", kind=str),
    Number("part/share", "inner.share", least=0, most=1),
    Flag("is_on"),
    Count("rows"),
    _fields.random_state("random", "random"),
]


def scalars():
    return Owner(name="", inner=Owner(share=0.5), is_on=False, rows=0, random=Random(0))


def test_scalars_come_back():
    state = {"name": "a", "part/share": 0.25, "is_on": True, "rows": 7, "random": 2**64 - 1}
    owner = loaded(SCALARS, scalars(), state)
    assert (owner.inner.share, owner.random.state) == (0.25, 2**64 - 1)
    assert dump(SCALARS, owner) == state


def test_a_missing_key_keeps_the_default_and_an_unknown_one_is_refused():
    assert dump(SCALARS, loaded(SCALARS, scalars(), {})) == dump(SCALARS, scalars())
    with pytest.raises(ValueError, match="unknown key 'other'"):
        loaded(SCALARS, scalars(), {"other": 1})


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("name", 3),
        ("part/share", 1.5),
        ("part/share", np.nan),
        ("part/share", "0.5"),
        ("is_on", None),
        ("rows", -1),
        ("rows", 1.0),
        ("rows", 2**63),
        ("random", 2**64),
    ],
)
def test_a_wrong_scalar_is_refused_by_name(key, value):
    with pytest.raises(ValueError, match=f"saved {key} is not valid"):
        loaded(SCALARS, scalars(), {key: value})


def test_a_copied_list_is_shared_with_neither_model():
    schema, first = [Copied("items")], Owner(items=[1])
    state = dump(schema, first)
    first.items.append(2)
    loaded(schema, Owner(items=[]), state).items.append(3)
    assert state == {"items": [1]}


TABLES = [
    Count("size", most=50, size="rows"),
    Array("table", ("rows", 2, 3), least=0),
    Array("indices", ("rows",), below="rows"),
    Array("plain", ("rows",)),
]


def tables():
    return Owner(size=0, table=Table(), indices=Indices(), plain=np.zeros(0))


def tables_state():
    table = np.arange(24.0).reshape(4, 2, 3)
    return {"size": 4, "table": table, "indices": np.array([3, 0, 1, 3]), "plain": np.ones(4)}


def test_buffers_grow_and_only_their_used_cells_are_saved():
    state = tables_state()
    owner = loaded(TABLES, tables(), state)
    assert owner.table.array[1].tolist() == [6, 7, 8, 9, 10, 11]
    assert not np.shares_memory(owner.plain, state["plain"])
    owner.table.reserve(30), owner.table.widen(9), owner.indices.reserve(30)
    again = dump(TABLES, owner)
    assert listed(again) == listed(state)
    assert not np.shares_memory(again["table"], owner.table.array)


def test_a_buffer_without_its_key_still_fits_its_sizes():
    owner = loaded(TABLES, tables(), {"size": 40})
    assert owner.table.array[:40].shape == (40, 6)
    assert owner.indices.capacity >= 40


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("size", 51),
        ("table", np.zeros((5, 2, 3))),
        ("table", np.zeros((4, 6))),
        ("table", np.zeros((4, 2, 3), np.float32)),
        ("table", np.full((4, 2, 3), -1.0)),
        ("table", np.full((4, 2, 3), np.nan)),
        ("indices", np.array([0, 1, 2, 4])),
        ("indices", np.array([0, 1, 2, -1])),
        ("indices", np.zeros(4)),
        ("plain", [1.0] * 4),
    ],
)
def test_a_wrong_array_is_refused_by_name(key, value):
    with pytest.raises(ValueError, match=f"saved {key} is not valid"):
        loaded(TABLES, tables(), tables_state() | {key: value})


def by_name(names):
    return [
        Names("names", "experts", names),
        Array("weights", ("experts",)),
        Array("best", (1,), below="experts"),
    ]


def test_named_entries_may_be_reordered_and_added_to():
    state = dump(by_name("ab"), Owner(weights=np.array([1.0, 2.0]), best=np.array([1])))
    owner = loaded(by_name("bca"), Owner(weights=np.full(3, 9.0), best=None), state)
    assert (owner.weights.tolist(), owner.best.tolist()) == ([2, 9, 1], [0])
    for names in (["a", "z"], ["a", "a"]):
        with pytest.raises(ValueError, match="unknown or repeated names"):
            loaded(by_name("bca"), owner, state | {"names": names})


def test_a_part_that_is_none_is_neither_saved_nor_loaded():
    schema = [Group("part", "part", [Count("rows")])]
    assert dump(schema, Owner(part=Owner(rows=3))) == {"part/rows": 3}
    assert dump(schema, Owner(part=None)) == {}
    assert loaded(schema, Owner(part=None), {"part/rows": 3}).part is None


def new_item(owner):
    return Owner(id=None, size=0, values=Table(), extra=None)


ITEM = [
    Value("id"),
    Count("size", most="limit", size="values"),
    Array("values", ("values",)),
    Optional("extra", "extra", lambda item: Owner(level=0.0), [Number("level")]),
]
ITEMS = [Size("limit", lambda owner: 5), Each("items", "items", new_item, ITEM, most=3)]
ITEMS_STATE = {
    "items/count": np.array([3]),
    "items/id": ["a", 2, None],
    "items/size": np.array([2, 0, 1]),
    "items/values": np.array([1.0, 2.0, 3.0]),
    "items/extra/count": np.array([0, 1, 0]),
    "items/extra/level": np.array([0.5]),
}


def test_items_share_one_flat_array_for_each_key():
    owner = loaded(ITEMS, Owner(items=[]), ITEMS_STATE)
    assert [item.values.flat[: item.size].tolist() for item in owner.items] == [[1, 2], [], [3]]
    assert [item.extra and item.extra.level for item in owner.items] == [None, 0.5, None]
    assert listed(dump(ITEMS, owner)) == listed(ITEMS_STATE)
    assert dump(ITEMS, Owner(items=[])) == {}


def test_a_migration_lays_items_out_in_the_same_way():
    items = [
        {"id": "a", "size": 2, "values": np.array([[1.0], [2.0]])},
        {"id": 2, "size": 0, "values": np.zeros(0), **_flat.optional("extra", {"level": 0.5})},
        {"id": None, "size": 1, "values": np.array([3.0])},
    ]
    assert listed(_flat.each("items", items, lists=["id"])) == listed(ITEMS_STATE)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("items/count", np.array([2**40])),
        ("items/count", np.array([-1])),
        ("items/count", np.array([2])),
        ("items/id", ["a"]),
        ("items/size", np.array([2, 1, 1])),
        ("items/size", np.array([4, -2, 1])),
        ("items/size", np.array([6, 0, 0])),
        ("items/extra/count", np.array([0, 2, 0])),
    ],
)
def test_items_that_disagree_are_refused(key, value):
    with pytest.raises(ValueError, match="saved items/"):
        loaded(ITEMS, Owner(items=[]), ITEMS_STATE | {key: value})


def test_a_delayed_table_saves_its_copies_only_if_it_has_them():
    schema, owner = [Delayed("table", (2, 1))], Owner(table=DelayedTable(2))
    assert list(dump(schema, owner)) == ["table"]
    for epoch in (1.0, 2.0):
        owner.table.array[:] = epoch
        owner.table.snapshot(epoch, 2)
    owner.table.array[:] = 3.0
    table = loaded(schema, Owner(table=DelayedTable()), dump(schema, owner)).table
    assert [part.flat[1] for part in (table.older, table.newer, table)] == [1, 2, 3]


def test_checks_and_rebuilds_see_what_was_loaded_before_them():
    schema = [
        Count("rows"),
        Check(lambda owner: owner.rows % 2 == 0, "the rows are odd"),
        Rebuild(lambda owner: setattr(owner, "half", owner.rows // 2)),
    ]
    assert loaded(schema, Owner(rows=0), {"rows": 6}).half == 3
    with pytest.raises(ValueError, match="the rows are odd"):
        loaded(schema, Owner(rows=0), {"rows": 5})
