"""The parts of the alarms and the intervals, against their mathematics."""

import numpy as np
import pytest
from scipy import stats


def evidence_of(src, terms, is_centred=False):
    gauges, found = src.Gauges(is_centred), []
    for block in terms.reshape(-1, 16):
        gauges.sums.data[0], gauges.squares.data[0] = block.sum(), block @ block
        found.append(gauges.close(0, 0, 16.0, 0.0, 0.0, 0.0))
    return np.array(found)


@pytest.mark.parametrize("chance", [0.5, 0.05, 0.003])
def test_evidence_has_an_exponential_tail_whatever_the_distribution(src, rng, chance):
    evidence = evidence_of(src, 4.0 * ((rng.random(16 * 6000) < chance) - chance))
    for height in (2.0, 4.0, 6.0):  # by Ville's inequality, for each of two sides
        assert (evidence > height).mean() <= 2 * np.exp(-height)


def test_evidence_grows_as_its_exponent_says(src, rng):
    terms = rng.normal(size=16 * 1050) + (np.arange(16 * 1050) >= 16 * 1000)
    bet = src.gauges.STAKE  # the variance is 1 before the change, and the mean square 2 after it
    expected = 16 * 50 * (bet - bet**2 * (2 + 2) / 6)
    assert evidence_of(src, terms)[-1] == pytest.approx(expected, rel=0.15)


def test_a_gauge_allows_for_a_mean_that_wanders(src, rng):
    cycle = np.sin(np.arange(16 * 2000) / 30) + 0.3 * rng.normal(size=16 * 2000)
    assert evidence_of(src, cycle, True).max() < 5
    assert evidence_of(src, cycle + 5 * (np.arange(len(cycle)) > 16 * 1900), True).max() > 20


def test_the_fit_of_a_case_is_least_squares_on_the_features_that_matter(src, rng):
    values = np.column_stack([np.ones(90), rng.normal(size=(90, 30))])
    residuals = 7 + values[:, 4] - 2 * values[:, 20] + 0.3 * rng.normal(size=90)
    weights, chosen = src.diagnosis.fit(values, residuals, False)
    assert chosen == [20, 4]
    assert weights[[0, 4, 20]] == pytest.approx(
        np.linalg.lstsq(values[:, [0, 4, 20]], residuals)[0]
    )
    assert src.diagnosis.fit(values, rng.standard_t(2, 90), True)[1] == []


def test_the_ladder_starts_as_students_t_and_is_exact_for_a_logistic(src):
    chances = src.ladder.CHANCES
    np.testing.assert_allclose(src.ladder.FIRST_RUNGS, stats.t.ppf(chances, 4), atol=1e-6)
    for chance in (1e-5, 0.013, 0.4, 0.93, 0.9999):
        found = src.ladder.between(stats.logistic.ppf(chances), chance, 1e12)
        assert found == pytest.approx(stats.logistic.ppf(chance))


def test_the_ladder_is_steered_to_its_coverage_while_the_errors_drift(src, rng):
    errors, ladder = rng.normal(size=12_000) + np.linspace(0, 4, 12_000), src.Ladder()
    assert np.mean([ladder.take(z, 0.0, 0.0) for z in errors]) == pytest.approx(0.1, abs=0.015)
