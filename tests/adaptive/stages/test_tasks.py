import numpy as np
import pytest
from numpy.testing import assert_allclose


@pytest.mark.parametrize("stride", [1, 4096])
def test_met_is_a_dict_of_slots(src, rng, stride):
    met, expected, rows = src.Met(), {}, np.zeros(7, int)
    for _ in range(200):
        slots = (stride * (1 + rng.choice(300, 6, replace=False))).tolist()
        for asked in (slots, list(expected)[:6]):
            is_complete = met.find_all(src.row(np.ones(len(asked)), asked), rows)
            found = [0] + [expected.get(slot, src.met.BLANK) for slot in asked]
            assert rows[: len(found)].tolist() == found
            assert is_complete == (set(asked) <= set(expected))
        for slot in set(slots) - set(expected):
            expected[slot] = met.add(slot)
    assert list(expected.values()) == list(range(src.met.FIRST_ROW, met.size))
    twin = src.restored(met, src.Met(), 301 * stride)
    assert {slot: twin.find(slot) for slot in expected} == expected
    assert twin.find(999 * stride) == src.met.BLANK


@pytest.mark.parametrize("slots", [[0], [0, 0, 3, 3], [0, 0, 0], [0, 2, 3], [0, 0, 9], [0, 0, -1]])
def test_met_refuses_a_damaged_state(src, slots):
    with pytest.raises(ValueError, match=r"stored|number of rows"):
        src.Met().set_state(np.array(slots, np.int64), 9)


def test_anchors_undo_the_owned_share_of_each_move(src, rng):
    centre, anchors, rows = src.Aged(3, 2), src.Anchors(2, 4), [0, 3, 2]
    centre.array[:] = own = rng.normal(size=(3, 2))
    for slot, row in enumerate(rows):
        anchors.drop(row, centre, slot)
    design, u = src.row([2.0, -3.0]), np.array([1, 2, -3])

    def base(owned, rows=rows):
        margins = u @ centre.array
        anchors.pull(centre, design, rows, 0.0, owned, margins)
        return margins

    for owned in (1.0, 0.0, 0.3, 0.8):
        move = rng.normal(size=(3, 2))
        centre.array += move
        own += (1 - owned) * move
        assert_allclose(base(owned), u @ own)
        anchors.follow(centre, design, rows, owned)
        assert_allclose(base(0.5), u @ own)
    unmet = np.r_[own[:2], centre.array[2:]]
    assert_allclose(base(0.5, [0, 3, src.met.BLANK]), u @ unmet)

    centre.array[1] += 1.0
    anchors.slacken(3, centre, 1, 0.25, 2.0)  # about the row's own value
    assert_allclose(base(1.0), u @ own)
    design.values.data[1] = u[1] = 3
    slope = centre.array[1] + 0.25 * (own[1] - centre.array[1])
    assert_allclose(base(1.0), [1, 2, -3] @ own + slope)
