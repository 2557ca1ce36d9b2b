"""Which column is the time, and which seasons a series of numbered times has."""

import numpy as np
import pytest

from driftcl.inputs._seasons import USUAL_SEASONS, _difference_variances, find_seasons
from driftcl.inputs._time_column import TimeColumnFinder


def chosen(columns, tasks=None):
    finder = TimeColumnFinder()
    for i, row in enumerate(zip(*columns.values(), strict=True)):
        if not finder.is_settled:
            finder.update(dict(zip(columns, row, strict=True)), None if tasks is None else tasks[i])
    return finder.name


def test_a_birth_date_is_not_the_time(rng):
    born = rng.normal(size=500)
    assert chosen({"born": born, "seen": np.arange(500) // 3}) == "seen"
    assert chosen({"born": born}) is None


def test_of_two_times_that_move_forward_the_first_is_taken():
    assert chosen({"sent": np.arange(500), "due": np.arange(500) + 9}) == "sent"


@pytest.mark.parametrize("is_by_task", [False, True])
def test_a_date_that_the_tasks_are_sorted_by_is_not_the_time(is_by_task):
    slow, fast = np.divmod(np.arange(10_000), 100)
    tasks, day = (slow, fast) if is_by_task else (fast, slow)
    assert chosen({"opened": tasks, "day": day}, tasks) == "day"


def test_rows_may_be_only_roughly_in_order(rng):
    assert chosen({"time": np.arange(500) + rng.normal(0, 10, 500)}) == "time"


def test_the_variances_are_those_of_the_differences(rng):
    series = np.where(rng.random(60) < 0.8, rng.normal(size=60), np.nan)
    found = _difference_variances(series)
    expected = [np.nanvar(series[lag:] - series[:-lag]) for lag in range(1, 31)]
    assert found[1:] / found[1] == pytest.approx(expected / expected[0])


@pytest.mark.parametrize("season", [2, 4, 5, 52, 365])
@pytest.mark.parametrize("shape", ["rough", "smooth"])
def test_a_season_is_found_beside_a_trend(season, shape, rng):
    t = np.arange(max(4 * season, 100))
    wave = rng.normal(0, 9, season) if shape == "rough" else 9 * np.cos(2 * np.pi * t / season)
    found = find_seasons(0.5 * t, wave[t % season] + 0.1 * t + rng.normal(size=len(t)), 0.5)
    assert min(abs(length - season) for length in found) <= season // 50


def test_a_week_is_found_above_a_day(rng):
    t = np.arange(1500)
    y = np.sin(2 * np.pi * t / 24) * np.where(t % 168 < 120, 10, 4) + rng.normal(0, 0.3, 1500)
    assert {24, 168} <= set(find_seasons(t, y, 1.0))


@pytest.mark.parametrize("n", [1, 12, 500])
def test_noise_and_constants_have_no_season_of_their_own(n, rng):
    for y in (rng.normal(size=n), np.ones(n), np.arange(n) * 1.0):
        assert find_seasons(np.arange(n), y, 1.0) == list(USUAL_SEASONS)


def test_a_time_that_runs_backwards_is_taken_only_if_none_runs_forward():
    steps = np.arange(500)
    assert chosen({"day": -steps}) == "day"
    assert chosen({"left": -steps, "day": steps}) == "day"
