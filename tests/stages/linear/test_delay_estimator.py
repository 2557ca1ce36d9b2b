import numpy as np
import pytest

from driftcl._native.models import NOTE_TIERS, NOTES_PER_TIER, DelayEstimator
from driftcl.adaptive import AdaptiveRegressor
from driftcl.state.schema.inputs import DELAY_ESTIMATOR
from tests.stages.parts import restored


def keys(rng, n):
    """Sketches of rows that are all different."""
    return [
        {"key": float(key), "first": first, "second": second}
        for key, (first, second) in zip(
            rng.integers(1, 2**52, n), rng.normal(size=(n, 2)), strict=True
        )
    ]


def estimated(rows, delay, estimator=None):
    estimator = estimator or DelayEstimator()
    for time, key in enumerate(rows):
        estimator.predicted(key, 0.0, False)
        if time >= delay:
            estimator.learnt(rows[time - delay], 0.0)
    return estimator


@pytest.mark.parametrize("delay", [0, 1, 2, 30, 1000, 100_000])
def test_a_constant_delay_is_measured(rng, delay):
    # A row counts only the labels that came since, so the first `delay` of them are younger.
    estimator = estimated(keys(rng, 3 * delay + 3000), delay)
    assert estimator.is_known
    assert estimator.delay == pytest.approx(delay, rel=0.15)


def test_the_backlog_stands_in_when_rows_never_match(rng):
    estimator = DelayEstimator()
    for time, (key, other) in enumerate(zip(keys(rng, 200), keys(rng, 200), strict=True)):
        estimator.predicted(key, 0.0, False)
        if time >= 50:
            estimator.learnt(other, 0.0)
    assert (estimator.delay, estimator.is_known) == (50, True)


@pytest.mark.parametrize("n_test_rows", [100, 5000])
def test_a_test_set_between_passes_of_training_shows_no_delay(rng, n_test_rows):
    estimator, test_set = DelayEstimator(), keys(rng, n_test_rows)
    for _ in range(4):
        for key in keys(rng, 500):
            estimator.learnt(key, 0.0)
        assert not estimator.is_known
        for key in test_set:
            estimator.predicted(key, 0.0, False)


def test_batches_are_half_their_length_late(rng):
    estimator = DelayEstimator()
    for _ in range(30):
        batch = keys(rng, 100)
        for key in batch:
            estimator.predicted(key, 0.0, False)
        for key in batch:
            estimator.learnt(key, 0.0)
    assert estimator.delay == pytest.approx(50, rel=0.25)


@pytest.mark.parametrize("delay", [0, 200])
def test_equal_rows_do_not_hide_the_delay(rng, delay):
    rows = rng.choice(keys(rng, 10), 4000).tolist()
    assert estimated(rows, delay).delay == pytest.approx(delay, rel=0.02)


@pytest.mark.parametrize("delay", [0, 40])
def test_unlabelled_rows_neither_count_nor_pile_up(rng, delay):
    estimator, rows = DelayEstimator(), np.reshape(keys(rng, 16_000), (-1, 4))
    for time, batch in enumerate(rows.tolist()):
        for key in batch:
            estimator.predicted(key, 0.0, False)
        if time >= delay:
            estimator.learnt(rows[time - delay, -1], 0.0)
    assert estimator.delay == pytest.approx(delay, rel=0.05)
    assert estimator.notes.capacity <= NOTE_TIERS * NOTES_PER_TIER


def test_a_restored_estimator_follows_a_change_alike(rng):
    estimator, rows = estimated(keys(rng, 3000), 100), keys(rng, 5000)
    twin = restored(DELAY_ESTIMATOR, estimator, DelayEstimator())
    assert estimated(rows, 5, twin).delay == estimated(rows, 5, estimator).delay
    assert estimator.delay == pytest.approx(5, rel=0.05)


def test_a_key_ignores_order_zeros_and_missing_values():
    model, row = AdaptiveRegressor(delay="auto"), {"a": 1.0, "b": 1.0, "c": 1.0}
    model.predict_one(row)
    model.learn_one(row, 0.0)

    def key(**x):
        model.predict_one(x)
        return model._engine.delay_estimator.last_key

    assert key(a=1, b=2) == key(b=2, a=1) == key(a=1, b=2, c=0) == key(a=1, b=2, c=None, d=5)
    assert len({key(a=1, b=2), key(a=2, b=1), key(a=1, c=2), key(a=-1, b=2), key()}) == 5
