import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import cohen_kappa_score

from driftcl._native.models import ClassReplay, _draw_replay, _replays_and_passes
from tests.stages.parts import vector

MAX_ROWS, ROWS_PER_CLASS, MAX_VALUES = 4096, 512, 2**20


def replay_of(labels, n_classes, width=1):
    """The first value of each row is its number."""
    replay, x = ClassReplay(), vector(np.ones(width))
    replay.resize(n_classes)
    for i, label in enumerate(labels):
        x.values.flat[1] = i + 1
        replay.offer(x, label, 1.0)
    return replay


def n_replays(replay):
    return _replays_and_passes(replay)[0]


def test_the_need_is_cohens_kappa(rng):
    # Three of six repeat, against a third by chance.
    assert replay_of([0, 0, 1, 1, 2, 2], 3).need() == pytest.approx(0.25)
    labels = np.repeat(rng.integers(3, size=300), 3)
    kappa = cohen_kappa_score(labels[1:], labels[:-1])
    assert replay_of(labels, 3).need() == pytest.approx(kappa, abs=0.005)


def test_only_runs_of_three_classes_or_more_are_replayed(rng):
    labels = np.repeat([0, 1, 2], [300, 150, 50])
    in_runs, shuffled = replay_of(labels, 3), replay_of(rng.permutation(labels), 3)
    assert (in_runs.is_sorted(), shuffled.is_sorted()) == (True, False)
    assert n_replays(in_runs) > 0
    assert n_replays(shuffled) == n_replays(replay_of(labels[:450], 2)) == 0
    drawn, weights = zip(*(_draw_replay(in_runs, number) for number in range(3000)), strict=True)
    mass = np.bincount([example.label for example in drawn], weights)
    assert_allclose(mass / mass.sum(), [0.6, 0.3, 0.1])
    assert set(drawn) == {example for examples in in_runs.examples for example in examples}


def test_many_shuffled_classes_are_replayed_while_a_fair_share_is_stored():
    needs = [replay_of(np.arange(n * MAX_ROWS) % 20, 20).need() for n in (1, 4, 6)]
    assert needs == [1, 0.25, 0]


def test_the_passes_are_the_weight_of_a_row_and_its_replays():
    replay = replay_of(np.arange(12).repeat(20), 12)
    n, passes = _replays_and_passes(replay)
    replayed = sum(_draw_replay(replay, number)[1] for number in range(n))
    assert passes == pytest.approx(1 + replayed)
    assert replayed > 12


def test_the_reservoir_is_uniform():
    size = ROWS_PER_CLASS
    stored = [example.values.flat[0] for example in replay_of([0] * 20 * size, 3).examples[0]]
    assert len(set(stored)) == size
    quarters = np.histogram(stored, 4, (0, 20 * size))[0]
    assert np.abs(quarters - size / 4).max() < 4 * np.sqrt(size * 3 / 16)


def test_stored_rows_are_limited():
    replay = replay_of(np.arange(16 * 300) % 16, 16)
    assert list(map(len, replay.examples)) == [MAX_ROWS // 16] * 16
    replay.resize(32)
    assert list(map(len, replay.examples)) == [MAX_ROWS // 32] * 16 + [0] * 16
    wide = replay_of([0, 1, 2] * 50, 3, width=10_000)
    n_values = sum(example.size for examples in wide.examples for example in examples)
    assert 0.9 * MAX_VALUES < n_values <= MAX_VALUES
