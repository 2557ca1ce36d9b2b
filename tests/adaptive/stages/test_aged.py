import numpy as np
import pytest


def served(src, delays, is_used):
    """Row 1 counts its own updates. Return what it is served as, whenever it is used."""
    timeline, table, answers = src.Timeline(), src.Aged(2), {}
    for time, delay in enumerate(delays):
        epoch = timeline.tick(delay)
        if is_used[time]:
            answers[time] = table.as_of(epoch, [1], 1)[1]
            table.data[1] += 1
    return answers


def ages(src, delays):
    return np.array([t - count for t, count in served(src, delays, [True] * len(delays)).items()])


@pytest.mark.parametrize("delay", [0, 1])
def test_the_shortest_delays_are_exact(src, delay):
    assert set(ages(src, [delay] * 50)[1:]) == {delay}


@pytest.mark.parametrize("delay", [2, 3, 5, 10, 100, 301])
def test_weights_are_two_to_four_thirds_of_the_delay_old(src, delay):
    all_ages = ages(src, [delay] * 12 * delay)
    settled = all_ages[4 * delay :]
    assert 2 * delay / 3 <= settled.min() <= settled.max() <= np.ceil(4 * delay / 3)
    assert settled.mean() == pytest.approx(delay, rel=0.05, abs=0.6)
    assert (all_ages[10:] < np.arange(10, len(all_ages))).all()  # never the untrained weights


@pytest.mark.parametrize("share", [0.3, 0.05, 0.01])
def test_a_rare_row_is_served_as_of_the_same_moment(src, rng, share):
    delays, is_used = [30] * 3000, rng.random(3000) < share
    moments = served(src, delays, [True] * 3000)
    for time, count in served(src, delays, is_used).items():
        assert count == is_used[: int(moments[time])].sum()


def test_old_copies_do_not_outlive_a_prompt_spell(src):
    assert ages(src, [6] * 50 + [0] * 50 + [6] * 20)[100:].max() <= 8


def test_old_copies_survive_growth_and_saving(src):
    table = src.Aged(1)
    for epoch in (2, 3):
        table.first_as_of(epoch, 1)
        table.data[0] = epoch
    table.reserve(3)
    table.widen(2)
    for copy in (src.restored(table, src.Aged(1, 2), 3, saving=[3]), table):
        assert copy.first_as_of(4, 3)[:6].tolist() == [2, 0, 0, 0, 0, 0]


def test_a_restored_timeline_keeps_time(src):
    timeline = src.Timeline()
    for _ in range(47):
        timeline.tick(10)
    twin = src.restored(timeline, src.Timeline())
    assert [twin.tick(10) for _ in range(20)] == [timeline.tick(10) for _ in range(20)]


def test_shrinking_keeps_the_answer_at_the_pivot(src):
    table = src.Aged(2)
    table.data[:] = 1, 4
    table.shrink(1, 0.25, 10.0)
    assert table.data.tolist() == [31, 1]
