import numpy as np
import pytest


def assess(src, assessor, target, weight=1.0, credence=1.0, forecast=0.0, impurity=1.0):
    truth = src.Truth(src.Squared())
    assessor.assess(target, weight, credence, forecast, impurity, truth)
    return truth


def settled(src, has_classes=False):
    """An assessor that has had errors of ±1."""
    assessor = src.Assessor(has_classes)
    for target in [1.0, -1.0] * 50:
        assess(src, assessor, target)
    return assessor


def test_doubt_of_a_rows_values_scales_every_weight(src):
    truth = assess(src, settled(src), 0.5, credence=0.25)
    assert (truth.target, truth.pace, truth.arrears) == (0.5, 1, 0)
    assert truth.weight == truth.absolute_weight == truth.unguarded_weight == 0.25


def test_uneven_weights_sum_to_kishs_effective_sample_size(src):
    assessor, weights = src.Assessor(True), np.resize([1.0] * 9 + [20.0], 4000)
    assessor.weighting.unit = 2.0
    truths = [assess(src, assessor, 0.0, weight) for weight in weights]
    assert [truth.absolute_weight for truth in truths] == (weights / 2).tolist()
    effective = weights.sum() ** 2 / (weights**2).sum()
    settled_sum = sum(truth.weight for truth in truths[2000:])
    assert settled_sum == pytest.approx(effective / 2, rel=0.02)
    assert truths[-1].pace == pytest.approx(effective / len(weights), rel=0.02)


def test_a_freak_pulls_less_the_further_off_it_is(src):
    near, far = (assess(src, settled(src), target) for target in (1e3, 1e4))
    assert 1e3 * near.weight < 0.1
    assert 1e4 * far.weight == pytest.approx(0.1 * 1e3 * near.weight)
    assert near.unguarded_weight == 1
    assert assess(src, settled(src), 1e3, forecast=1e3).weight == 1
    assert assess(src, settled(src, has_classes=True), 1e3).weight == 1


def test_large_targets_that_recur_are_paid_in_full(src):
    assessor, targets, paid = settled(src), [900.0, 1100.0, 1000.0], 0.0
    for target in targets:
        assessor = src.restored(assessor, src.Assessor(False))
        truth = assess(src, assessor, target)
        paid += truth.absolute_weight * (truth.target + truth.arrears)
    assert paid == pytest.approx(sum(targets), rel=1e-3)
    assert assess(src, assessor, 0.0).arrears == 0


def test_the_pace_falls_with_a_rare_class(src):
    rates = np.array([0.5, 0.1, 0.01, 1e-9])
    paces = [assess(src, src.Assessor(True), 0.0, impurity=2 * p * (1 - p)).pace for p in rates]
    assert paces[0] == 1
    assert paces == sorted(set(paces), reverse=True)
    assert paces[-1] > 0
