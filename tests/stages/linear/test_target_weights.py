import numpy as np
import pytest

from driftcl._native.models import LinearModel, TargetOutlierFilter, WeightNormalizer, _weigh
from driftcl._native.rows import WeightedTarget
from driftcl.adaptive._params import ModelParams
from driftcl.state.schema.inputs import OUTLIER_FILTER, WEIGHT_NORMALIZER
from tests.stages.parts import Inputs, restored

OUTLIER_RATIO, SIMILAR_OUTLIERS, IMPLAUSIBLE_RATIO, MIN_FILTER_ROWS = 6, 100, 1e5, 8
MAX_WEIGHT_RATIO = 1e6


@pytest.fixture
def outliers():
    outliers = TargetOutlierFilter()
    outliers.start(1.0)
    return outliers


def test_an_outlier_counts_as_an_error_at_the_limit_and_the_third_makes_up(outliers):
    limit = OUTLIER_RATIO
    for error in (100 * limit, 200 * limit):
        assert outliers.update(5 + error, 5) * error**2 == pytest.approx(limit**2)
        assert outliers.deferred_error == 0
    outliers = restored(OUTLIER_FILTER, outliers, TargetOutlierFilter())
    assert (outliers.update(150 * limit, 0), outliers.deferred_error) == (1, 300 * limit)
    assert (outliers.update(300 * limit, 0), outliers.deferred_error) == (1, 0)


def test_unlike_outliers_do_not_confirm_each_other(outliers):
    assert all(outliers.update(100 * (2 * SIMILAR_OUTLIERS) ** k, 0) < 1 for k in range(3))


def test_implausible_targets_are_believed_only_in_a_run(outliers):
    target = 1e3 * IMPLAUSIBLE_RATIO
    for _ in range(5):
        assert outliers.update(target, 0) < 1e-6
        assert all(outliers.update(1, 0) == 1 for _ in range(3 * MIN_FILTER_ROWS))
    assert [outliers.update(target, 0) == 1 for _ in range(3)] == [False, False, True]


@pytest.mark.parametrize("cycle", [[1], [7], [1, 9], [1, 1, 1, 50]])
def test_relative_weights_add_up_to_kishs_effective_sample_size(cycle):
    normalizer, weights = WeightNormalizer(), np.resize(cycle, 8000).astype(float)
    worth = np.array([normalizer.update(normalizer.absolute(weight)) for weight in weights])
    kish = weights.mean() ** 2 / (weights**2).mean()
    assert worth[4000:].mean() == pytest.approx(kish, rel=0.02)
    twin = restored(WEIGHT_NORMALIZER, normalizer, WeightNormalizer())
    assert twin.update(3.0) == normalizer.update(3.0)


def test_absolute_weights_are_bounded_multiples_of_the_unit():
    normalizer, most = WeightNormalizer(), MAX_WEIGHT_RATIO
    normalizer.unit = 4.0
    assert [normalizer.absolute(weight) for weight in (1e-300, 2, 1e300)] == [1 / most, 0.5, most]


def weighed(model, target, weight=1.0, robust_weight=1.0, prediction=0.0):
    y = WeightedTarget(target, weight)
    y.robust_weight = robust_weight
    _weigh(model, y, prediction)
    return y


def new_model(is_regression):
    return LinearModel(Inputs().reader, is_regression, ModelParams())


def settled(is_regression=True):
    """A model that has had errors of ±1."""
    model = new_model(is_regression)
    for target in [1.0, -1.0] * 50:
        weighed(model, target)
    return model


def test_a_rows_robust_weight_scales_every_weight():
    y = weighed(settled(), 0.5, robust_weight=0.25)
    assert (y.value, y.process_noise_scale, y.deferred_error) == (0.5, 1, 0)
    assert y.weight == y.absolute_weight == y.unfiltered_weight == 0.25


def test_uneven_weights_lower_the_process_noise_by_the_design_effect():
    model, weights = new_model(False), np.resize([1.0] * 9 + [20.0], 4000)
    model.weight_normalizer.unit = 2.0
    ys = [weighed(model, 0.0, weight) for weight in weights]
    assert [y.absolute_weight for y in ys] == (weights / 2).tolist()
    effective = weights.sum() ** 2 / (weights**2).sum()
    assert sum(y.weight for y in ys[2000:]) == pytest.approx(effective / 2, rel=0.02)
    assert ys[-1].process_noise_scale == pytest.approx(effective / len(weights), rel=0.02)


def test_an_outlier_pulls_less_the_further_off_it_is():
    near, far = (weighed(settled(), target) for target in (1e3, 1e4))
    assert 1e3 * near.weight < 0.1
    assert 1e4 * far.weight == pytest.approx(0.1 * 1e3 * near.weight)
    assert near.unfiltered_weight == 1
    assert weighed(settled(), 1e3, prediction=1e3).weight == 1
    assert weighed(settled(is_regression=False), 1e3).weight == 1


def test_large_targets_that_recur_count_in_full():
    model, targets = settled(), [900.0, 1100.0, 1000.0]
    ys = [weighed(model, target) for target in targets]
    counted = sum(y.absolute_weight * (y.value + y.deferred_error) for y in ys)
    assert counted == pytest.approx(sum(targets), rel=1e-3)
    assert weighed(model, 0.0).deferred_error == 0


def test_the_process_noise_falls_with_a_rare_class():
    model, scales = new_model(False), []
    for p in (0.5, 0.1, 0.01, 1e-9):
        model.least_squares.replay.rows, model.least_squares.replay.pairs = 1, p**2 + (1 - p) ** 2
        scales.append(weighed(model, 0.0).process_noise_scale)
    assert scales[0] == 1
    assert scales == sorted(set(scales), reverse=True)
    assert scales[-1] > 0
