import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats


@pytest.fixture(params=["logistic", 2, 3, 6])
def family(src, request):
    return src.Logistic() if request.param == "logistic" else src.Softmax(request.param)


def scores_of(margins):
    return np.r_[-margins.sum(), margins]


def slope(function, point, step=1e-5):
    moves = step * np.eye(len(point))
    return np.array([(function(point + d) - function(point - d)) / (2 * step) for d in moves])


def answer(family, margins):
    chances = np.zeros(family.n_outputs + 1)
    family.answer(margins, chances)
    return chances


def judge(src, family, margins, label):
    verdict = src.Verdict(family.n_outputs)
    family.judge(margins, label, verdict)
    return verdict


def contrast(src, family, margins, label):
    result = src.Contrast(family.n_outputs)
    family.contrast(margins, src.Truth(family, label), result)
    return result


def test_answers_and_likelihoods_are_the_softmax(src, family, rng):
    margins = rng.normal(size=family.n_outputs)
    chances = special.softmax(scores_of(margins))
    assert_allclose(answer(family, margins), chances)
    truths = [src.Truth(family, label) for label in range(len(chances))]
    assert_allclose([family.likelihood(margins, truth) for truth in truths], chances)


@pytest.mark.parametrize("name", ["Squared", "Logistic", "Softmax"])
def test_many_forecasts_at_once_are_judged_as_each_alone(src, rng, name):
    family = src.Softmax(4) if name == "Softmax" else getattr(src, name)()
    margins, truth = 3 * rng.normal(size=(5, family.n_outputs)), src.Truth(family, 1)
    residuals, curvatures, likelihoods = margins.T.flatten(), np.zeros(5), np.zeros(5)
    family.judge_each(residuals, 5, truth.target, curvatures)
    family.likelihoods(margins.ravel(), 5, truth, likelihoods)
    verdicts = [judge(src, family, row, truth.target) for row in margins]
    assert_allclose(residuals.reshape(-1, 5).T, [verdict.residuals.data for verdict in verdicts])
    assert_allclose(curvatures, [verdict.curvature for verdict in verdicts])
    assert_allclose(likelihoods, [family.likelihood(row, truth) for row in margins])


def test_residuals_descend_the_log_loss(src, family, rng):
    margins = rng.normal(size=family.n_outputs)
    for label in range(family.n_outputs + 1):
        rise = slope(lambda s, c=label: special.log_softmax(s)[c], scores_of(margins))
        assert_allclose(judge(src, family, margins, label).residuals.data, rise[1:], atol=1e-8)


def test_curvature_bounds_the_hessian_and_is_exact_for_two_classes(src, family, rng):
    for margins in rng.normal(size=(10, family.n_outputs)):
        scores = scores_of(margins)
        trace = np.trace(slope(special.softmax, scores))
        for label in range(len(scores)):
            assert judge(src, family, margins, label).curvature >= trace - 1e-8
        if len(scores) == 2:
            assert judge(src, family, margins, scores.argmax()).curvature == pytest.approx(trace)


@pytest.mark.parametrize("margin", [-2.0, -10.0, -100.0])
def test_newtons_step_from_a_sure_mistake_ends_just_past_the_boundary(src, margin):
    verdict = judge(src, src.Logistic(), np.array([margin]), 1)
    assert 0 < margin + verdict.residuals.data[0] / verdict.curvature < 1.5


def test_a_contrast_is_newtons_step_in_the_labels_log_odds(src, family, rng):
    margins = rng.normal(size=family.n_outputs)
    for label in range(family.n_outputs + 1):
        rise = slope(lambda m, c=label: special.logit(special.softmax(scores_of(m))[c]), margins)
        assert_allclose(contrast(src, family, margins, label).direction.data, rise, atol=1e-6)
    chances = special.softmax(scores_of(margins))
    best, odds = contrast(src, family, margins, chances.argmax()), special.logit([chances.max()])
    first = slope(special.log_expit, odds).item()
    second = slope(lambda z: slope(special.log_expit, z, 1e-3), odds, 1e-3).item()
    assert_allclose([best.noise, best.surprise], [-1 / second, -first / second], rtol=1e-4)


def test_calibrated_information_averages_the_fisher_information(src, family, rng):
    margins = rng.normal(size=family.n_outputs)
    chances = special.softmax(scores_of(margins))
    fisher = np.diag(chances) - np.outer(chances, chances)  # its rank is the number of outputs
    told = [judge(src, family, margins, label).information for label in range(len(chances))]
    assert chances @ told == pytest.approx(np.trace(fisher) / family.n_outputs)


def test_link_inverts_answer_but_for_smoothing(src, family, rng):
    n, extra, margins = family.n_outputs + 1, src.classes.SMOOTHING, np.zeros(family.n_outputs)
    certain = [[family.observed(label, o) for o in range(n - 1)] for label in range(n)]
    assert_allclose(certain, np.eye(n)[:, 1:])
    for means in [*rng.dirichlet(np.ones(n), 5), *np.eye(n)]:
        family.link(means[1:], margins)
        assert_allclose(answer(family, margins), (means + extra / n) / (1 + extra))


@pytest.mark.parametrize("margin", [-6.0, -0.3, 0.0, 1.2, 6.0])
@pytest.mark.parametrize("label", [0, 1])
def test_logistic_is_softmax_of_two(src, margin, label):
    def everything(family):
        v, c = (ask(src, family, np.array([margin]), label) for ask in (judge, contrast))
        return np.r_[
            v.residuals.data, v.curvature, v.information, c.direction.data, c.noise, c.surprise
        ]

    assert_allclose(everything(src.Logistic()), everything(src.Softmax(2)), rtol=1e-8)


def test_no_class_is_ever_impossible(family):
    chances = answer(family, np.full(family.n_outputs, 1e200))
    assert chances.min() > 0
    assert chances.sum() == pytest.approx(1)


def test_squared_error_is_judged_by_students_t(src):
    family, margins, told = src.Squared(), np.array([1.0]), src.Contrast(1)
    verdict, truth = judge(src, family, margins, 4.0), src.Truth(family, 4.0, variance=2.25)
    assert (verdict.residuals.data[0], verdict.curvature, verdict.information) == (3, 1, 1)
    family.contrast(margins, truth, told)
    assert (told.direction.data[0], told.surprise, told.noise) == (1, 3, 2.25)
    assert family.likelihood(margins, truth) == pytest.approx(stats.t.pdf(2, 7) / stats.t.pdf(0, 7))
    assert family.likelihood(np.array([1e300]), truth) > 0
