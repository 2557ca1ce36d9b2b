import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from driftcl._native.models import ConceptPool, DriftEnsemble, EnsembleOutput, _update_pool
from driftcl._native.rows import DelayClock, Table, WeightedTarget
from driftcl.adaptive._params import ModelParams
from driftcl.state.schema.linear import DRIFT_ENSEMBLE
from tests.stages.parts import direction_of, loss_for, moments_of, restored, table, vector

PARAMS = ModelParams(max_concepts=3)


class Run:
    """An ensemble over standard features, on top of any base."""

    def __init__(self, n_features=0, n_classes=None):
        loss, size = loss_for(n_classes), n_features + 1
        self.n_outputs, self.shared = loss.n_outputs, Table(size, loss.n_outputs)
        self.ensemble = DriftEnsemble(loss, self.shared, moments_of(n_features), PARAMS)
        self.ensemble.resize(size, size)
        self.clock = DelayClock()

    def predict(self, values=(), base=0.0, delayed=False, offset=None):
        out = EnsembleOutput(self.n_outputs, self.ensemble)
        out.base.flat[:] = base
        self.ensemble.predict(vector(values), offset and table([offset]), delayed, out)
        return out

    def learn(self, target, values=(), base=0.0, delay=0, process_noise_scale=1.0):
        """Return the prediction as it was issued."""
        x, y = vector(values), WeightedTarget(target)
        y.process_noise_scale = process_noise_scale
        latest = issued = self.predict(values, base)
        self.clock.tick(delay)
        if self.clock.epoch:
            self.ensemble.snapshot(x, self.clock.epoch)
            issued = self.predict(values, base, delayed=True)
        self.ensemble.update(x, latest, issued, y, direction_of(x), self.clock.lag)
        return issued


def trained(rng, n_classes=None):
    run = Run(2, n_classes)
    for values in rng.normal(size=(40, 2)):
        run.learn(rng.integers(run.n_outputs + 1), values, base=0.3 * values[0])
    return run


@pytest.mark.parametrize("n_classes", [None, 2, 4])
def test_the_prediction_is_linear_in_the_row_and_the_base(rng, n_classes):
    run = trained(rng, n_classes)
    a, b = rng.normal(size=(2, 2 + run.n_outputs))
    first, second, beyond = (run.predict(p[:2], p[2:]).raw.array for p in (a, b, 3 * a - 2 * b))
    assert_allclose(beyond, 3 * first - 2 * second)


def test_the_experts_are_reweighed_by_bayes_rule(rng):
    run = trained(rng, 2)
    weights = run.ensemble.combiner.mixture.weights.array[0]
    prior, issued = weights.copy(), run.learn(1, [0.5, -1.0], 0.2, process_noise_scale=0.0)
    assert issued.raw.flat[0] == pytest.approx(prior @ issued.experts.flat)
    posterior = prior * special.expit(2 * issued.experts.flat)
    assert_allclose(weights, posterior / posterior.sum())


def test_autoregressive_errors_are_predicted_about_as_well_as_by_their_true_model(rng):
    run, shocks, target, errors = Run(), rng.normal(size=800), 0.0, []
    for shock in shocks:
        target = 0.9 * target + shock
        errors.append(target - run.learn(target).raw.flat[0])
    assert np.mean(np.square(errors[200:])) < 1.05 * np.mean(shocks[200:] ** 2)


def test_a_base_that_is_right_is_left_nearly_alone(rng):
    run, rows = Run(2), rng.normal(size=(800, 2))
    gaps = [run.learn(x[0] + rng.normal(), x, x[0]).raw.flat[0] - x[0] for x in rows]
    assert np.mean(np.square(gaps[200:])) < 0.03  # of the noise's variance


def test_a_break_is_followed_within_a_few_rows(rng):
    run, levels = Run(), np.repeat([0.0, 20.0], [200, 10])
    predictions = [run.learn(level + rng.normal()).raw.flat[0] for level in levels]
    assert_allclose(predictions[-6:], 20, atol=3)


def test_the_last_label_is_trusted_only_if_it_came_in_time(rng):
    """Targets repeat for four rows, so nothing is known of one that is twenty rows ahead."""
    targets, losses = rng.normal(size=150).repeat(4), []
    for delay in (0, 20):
        run, errors = Run(), []
        for target, ahead in zip(targets, targets[20:], strict=False):
            errors.append(ahead - run.predict().raw.flat[0])
            run.learn(target, delay=delay)
        losses.append(np.mean(np.square(errors[200:])) / np.mean(targets[220:] ** 2))
    assert losses[0] > 1.5
    assert losses[1] < 1.15


def test_an_offset_moves_the_concepts_and_nothing_else(rng):
    run = trained(rng)
    plain, offset = (run.predict([1.0, 2.0], 0.5, offset=shift) for shift in (None, 7.0))
    expected = [7.0 * (name == "concepts") for name in run.ensemble.expert_names]
    assert_allclose(offset.experts.flat - plain.experts.flat, expected, atol=1e-12)


def test_shrinking_a_slope_keeps_the_prediction_at_the_pivot(rng):
    run = trained(rng)
    before = [run.predict([x, 1.0]).raw.flat[0] for x in (3.0, 4.0)]
    run.ensemble.shrink(1, 0.25, 3.0)
    after = [run.predict([x, 1.0]).raw.flat[0] for x in (3.0, 4.0)]
    assert_allclose(after, [before[0], before[0] + 0.25 * (before[1] - before[0])])


def test_concepts_shrink_towards_the_shared_weights_about_the_pivot():
    run = Run(1)
    run.shared.flat[:], weights = [0, 2], run.ensemble.pool.weights.array[:2, :2]
    weights[:] = [[0, 1], [6, -2]]
    run.ensemble.shrink(1, 0.5, 10.0)
    assert weights.tolist() == [[20, -19], [4, 0]]


def test_a_new_concept_starts_as_the_first_single_trackers_prediction(rng):
    run, tracker = Run(1), PARAMS.single_trackers[0]
    run.shared.flat[:] = 1, 2
    for time, x in enumerate(rng.normal(size=1000)):
        run.learn(x * (2 if time < 900 else -9) + rng.normal(), [x], 1 + 2 * x)
        if time > 900 and run.ensemble.pool.last_added == time + 1:
            break
    out, names = run.predict([3.0], 7.0), run.ensemble.expert_names
    newest = run.ensemble.pool.rows_led.flat[: run.ensemble.pool.mixture.size].argmin()
    assert out.concepts.flat[newest] == pytest.approx(out.experts.flat[names.index(tracker)])


def test_a_restored_ensemble_goes_on_alike(rng):
    run, twin = trained(rng), Run(2)
    restored(DRIFT_ENSEMBLE, run.ensemble, twin.ensemble, features=3, outputs=1)
    for values in rng.normal(size=(5, 2)):
        assert run.learn(2.0, values).raw.flat[0] == twin.learn(2.0, values).raw.flat[0]


@pytest.fixture
def pool():
    pool = ConceptPool(loss_for(), 3)
    pool.resize(2)
    return pool


def visit(pool, slope, n_rows):
    """Teach y = slope·x beside a fairly good rival. Return the last error and the new concepts."""
    n_added = 0
    for value in np.resize([1.0, -1.0], n_rows):
        x, y = vector([value]), WeightedTarget(slope * value, variance=0.1)
        prediction, place = _update_pool(pool, x, y, direction_of(x), 0.3)
        if place >= 0:
            pool.weights.array[:2, place], n_added = [0, slope], n_added + 1
    return abs(prediction - y.value), n_added


def test_a_concept_that_returns_is_known_at_once(pool):
    for slope in (0, 5, -5):
        assert visit(pool, slope, 100)[1] == (slope != 0)
    for slope in (5, 0, -5):
        assert visit(pool, slope, 3) == (pytest.approx(0, abs=0.5), 0)


def test_the_stalest_concept_gives_way(pool):
    for slope in (0, 5, -5, 5, 10):
        visit(pool, slope, 100)
    assert_allclose(np.sort(pool.weights.array[1]), [-5, 5, 10], atol=1)
    assert pool.mixture.weights.array.sum() == pytest.approx(1)
