import numpy as np
import pytest

from driftcl._native.rows import DelayClock, DelayedTable
from driftcl.state._fields import Delayed, numbers
from tests.stages.parts import restored


def served(delays, is_used):
    """The table counts its own updates. Return what it is served as, whenever it is used."""
    clock, weights, answers = DelayClock(), DelayedTable(), {}
    for time, delay in enumerate(delays):
        clock.tick(delay)
        if is_used[time]:
            if clock.epoch:
                weights.snapshot(clock.epoch, 1)
            answers[time] = (weights.older if clock.epoch else weights).flat[0]
            weights.flat[0] += 1
    return answers


def ages(delays):
    return np.array([t - count for t, count in served(delays, [True] * len(delays)).items()])


@pytest.mark.parametrize("delay", [0, 1])
def test_the_shortest_delays_are_exact(delay):
    assert set(ages([delay] * 50)[1:]) == {delay}


@pytest.mark.parametrize("delay", [2, 3, 5, 10, 100, 301])
def test_weights_are_two_to_four_thirds_of_the_delay_old(delay):
    all_ages = ages([delay] * 12 * delay)
    settled = all_ages[4 * delay :]
    assert 2 * delay / 3 <= settled.min() <= settled.max() <= np.ceil(4 * delay / 3)
    assert settled.mean() == pytest.approx(delay, rel=0.05, abs=0.6)
    assert (all_ages[10:] < np.arange(10, len(all_ages))).all()  # never the untrained weights


@pytest.mark.parametrize("share", [0.3, 0.05, 0.01])
def test_a_rare_row_is_served_as_of_the_same_moment(rng, share):
    delays, is_used = [30] * 3000, rng.random(3000) < share
    moments = served(delays, [True] * 3000)
    for time, count in served(delays, is_used).items():
        assert count == is_used[: int(moments[time])].sum()


def test_old_copies_do_not_outlive_a_prompt_spell():
    assert ages([6] * 50 + [0] * 50 + [6] * 20)[100:].max() <= 8


def test_a_snapshot_copies_only_the_rows_asked_for_and_once_an_epoch():
    weights = DelayedTable(2)
    assert weights.older is None
    for epoch, value in [(2, 1), (2, 5), (3, 7), (3, 9)]:
        weights.flat[:] = value
        weights.snapshot(epoch, 1)
    assert (weights.older.flat.tolist(), weights.newer.flat.tolist()) == ([1, 0], [7, 0])


def test_old_copies_survive_growth_and_saving():
    weights = DelayedTable()
    for epoch in (2, 3):
        weights.snapshot(epoch, 1)
        weights.flat[0] = epoch
    weights.reserve(3)
    weights.widen(2)
    for copy in (restored([Delayed("weights", (3, 2), "")], weights, DelayedTable()), weights):
        copy.snapshot(4, 3)
        assert copy.older.flat.tolist() == [2, 0, 0, 0, 0, 0]


def test_a_restored_clock_keeps_time():
    clock = DelayClock()
    for _ in range(47):
        clock.tick(10)
    twin = restored(numbers("rows lag last_epoch rows_in_epoch"), clock, DelayClock())
    for _ in range(20):
        clock.tick(10)
        twin.tick(10)
        assert twin.epoch == clock.epoch


@pytest.mark.parametrize(("n_rows", "is_discarded"), [(10, False), (11, True)])
def test_old_copies_are_discarded_once_a_scale_keeps_growing(n_rows, is_discarded):
    clock, epochs = DelayClock(), []
    for time in range(300 + n_rows):
        if time >= 300:
            clock.note_scale_growth()
        clock.tick(60)
        epochs.append(clock.epoch)
    assert (np.diff(epochs).max() == 2) == is_discarded


def test_shrinking_keeps_the_prediction_at_the_pivot():
    weights = DelayedTable(2)
    weights.flat[:] = 1, 4
    weights.shrink(1, 0.25, 10.0)
    assert weights.flat.tolist() == [31, 1]
