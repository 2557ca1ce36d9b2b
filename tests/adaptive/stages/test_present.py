import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special


class Run:
    """The present over standard features, on top of any base."""

    def __init__(self, src, n_features=0, family=None):
        self.src, self.family, self.n_slots = src, family or src.Squared(), n_features + 1
        self.moments = src.standard_moments(n_features)
        self.present = self.blank()

    def blank(self):
        n_outputs = self.family.n_outputs
        present = self.src.Present(self.src.Aged(self.n_slots, n_outputs), self.moments, 3)
        present.resize(self.n_slots, n_outputs)
        return present

    def forecast(self, x=(), base=0.0, epoch=0.0, offset=None):
        forecast = self.src.PresentForecast(self.present, self.family.n_outputs)
        base = self.src.table(np.broadcast_to(base, self.family.n_outputs))
        offset = None if offset is None else self.src.table([offset])
        self.present.forecast(self.src.row(x), base, offset, epoch, forecast)
        return forecast

    def learn(self, target, x=(), base=0.0, epoch=0.0, lag=0.0):
        """Return the forecast as it was issued."""
        design, truth = self.src.row(x), self.src.Truth(self.family, target)
        latest = self.forecast(x, base)
        issued = self.forecast(x, base, epoch) if epoch else latest
        self.present.weigh(issued, truth, lag)
        self.present.track(design, latest, truth, self.src.white(design))
        return issued


def trained(src, rng, family=None):
    run = Run(src, 2, family)
    for x in rng.normal(size=(40, 2)):
        run.learn(int(rng.integers(run.family.n_outputs + 1)), x, base=0.3 * x[0])
    return run


@pytest.mark.parametrize("n_classes", [None, 2, 4])
def test_the_answer_is_linear_in_the_row_and_the_base(src, rng, n_classes):
    run = trained(src, rng, n_classes and src.Softmax(n_classes))
    a, b = rng.normal(size=(2, 2 + run.family.n_outputs))
    first, second, beyond = (run.forecast(p[:2], p[2:]).margins.data for p in (a, b, 3 * a - 2 * b))
    assert_allclose(beyond, 3 * first - 2 * second)


def test_the_experts_are_reweighed_by_bayes_rule(src, rng, monkeypatch):
    run = trained(src, rng, src.Logistic())
    monkeypatch.setattr(src.mixture, "SWITCH_RATE", 0.0)
    prior = run.present.mixture.weights.data.copy()
    issued = run.learn(1, [0.5, -1.0], base=0.2)
    assert issued.margins.data[0] == pytest.approx(prior @ issued.experts.data)
    posterior = prior * special.expit(2 * issued.experts.data)
    assert_allclose(run.present.mixture.weights.data, posterior / posterior.sum())


def test_errors_that_run_on_are_forecast_about_as_well_as_by_their_true_model(src, rng):
    run, shocks, target, errors = Run(src), rng.normal(size=800), 0.0, []
    for shock in shocks:
        target = 0.9 * target + shock
        errors.append(target - run.learn(target).margins.data[0])
    assert np.mean(np.square(errors[200:])) < 1.05 * np.mean(shocks[200:] ** 2)


def test_a_base_that_is_right_is_left_nearly_alone(src, rng):
    run, rows = Run(src, 2), rng.normal(size=(800, 2))
    gaps = [run.learn(x[0] + rng.normal(), x, x[0]).margins.data[0] - x[0] for x in rows]
    assert np.mean(np.square(gaps[200:])) < 0.03  # of the noise's variance


def test_a_break_is_followed_within_a_few_rows(src, rng):
    run, levels = Run(src), np.repeat([0.0, 20.0], [200, 10])
    answers = [run.learn(level + rng.normal()).margins.data[0] for level in levels]
    assert_allclose(answers[-6:], 20, atol=3)


def test_the_last_label_is_trusted_only_if_it_came_in_time(src, rng):
    """Targets repeat for four rows, so nothing is known of one that is twenty rows ahead."""
    targets, losses = rng.normal(size=150).repeat(4), []
    for delay in (0, 20):
        run, timeline, errors = Run(src), src.Timeline(), []
        for target, ahead in zip(targets, targets[20:], strict=False):
            errors.append(ahead - run.forecast().margins.data[0])
            run.learn(target, epoch=timeline.tick(delay), lag=timeline.lag)
        losses.append(np.mean(np.square(errors[200:])) / np.mean(targets[220:] ** 2))
    assert losses[0] > 1.5
    assert losses[1] < 1.15


def test_an_offset_moves_the_concepts_and_nothing_else(src, rng):
    run = trained(src, rng)
    plain, offset = (run.forecast([1.0, 2.0], 0.5, offset=shift) for shift in (None, 7.0))
    expected = 7.0 * (np.arange(run.present.mixture.size) == src.present.POOL)
    assert_allclose(offset.experts.data - plain.experts.data, expected, atol=1e-12)


def test_shrinking_a_slope_keeps_the_answer_at_the_pivot(src, rng):
    run = trained(src, rng)
    before = [run.forecast([x, 1.0]).margins.data[0] for x in (3.0, 4.0)]
    run.present.shrink(1, 0.25, 3.0)
    after = [run.forecast([x, 1.0]).margins.data[0] for x in (3.0, 4.0)]
    assert_allclose(after, [before[0], before[0] + 0.25 * (before[1] - before[0])])


def test_a_restored_present_goes_on_alike(src, rng):
    run, twin = trained(src, rng), Run(src, 2)
    twin.present = src.restored(run.present, twin.present, 3)
    for x in rng.normal(size=(5, 2)):
        assert run.learn(2.0, x).margins.data[0] == twin.learn(2.0, x).margins.data[0]
