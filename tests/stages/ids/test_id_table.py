import numpy as np

from driftcl._native.models import IdTable


def keys(rng, n):
    return rng.choice(2**52, n, replace=False).astype(float).tolist()


def test_it_is_a_dict_below_its_limit(rng):
    table, expected, all_keys = IdTable(1, 5000), {}, keys(rng, 3000)
    for key in rng.choice(all_keys, 6000).tolist():
        record = table.use(key, 0)
        table.records.flat[record] += 1
        expected[key] = expected.get(key, 0) + 1
    assert [table.records.flat[table.find(key)] for key in all_keys] == [
        expected.get(key, 0) for key in all_keys
    ]


def test_past_its_limit_busy_keys_stay_and_a_new_key_starts_from_zero(rng):
    table, busy = IdTable(1, 200), keys(rng, 20)
    for i, key in enumerate(keys(rng, 4000)):
        for used in (busy[i % 20], key):
            record = table.use(used, 0)
            table.records.flat[record] += 1
        assert table.records.flat[table.find(key)] == 1
    assert table.size == 201
    assert np.median([table.records.flat[table.find(key)] for key in busy]) == 200


def test_keys_that_come_in_turn_are_not_all_lost_just_past_the_limit(rng):
    table, cycle, found = IdTable(1, 1000), keys(rng, 1100), 0
    for key in cycle * 4:
        found += table.find(key) > 0
        table.use(key, 0)
    assert found > 0.75 * 3 * 1100


def test_the_delayed_copy_of_a_new_key_is_empty(rng):
    table = IdTable(1, 4)
    for i, key in enumerate(keys(rng, 50)):
        record = table.use(key, 2 + i // 3)
        assert table.records.older.flat[record] == 0
        table.records.flat[record] = 7


def test_a_lower_limit_keeps_the_first_keys(rng):
    table, all_keys = IdTable(1, 100), keys(rng, 50)
    for key in all_keys:
        table.use(key, 0)
    table.limit_to(10)
    assert list(map(table.find, all_keys)) == [*range(1, 11)] + [0] * 40
