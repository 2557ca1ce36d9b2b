import numpy as np
import pytest

from driftcl._native.monitor import Cusums, NewClassDetector
from driftcl.monitor._diagnosis import fit

BLOCK_ROWS, BET_SIZE = 16, 0.4


def evidence_of(terms, is_centred=False, slack=0.0):
    """The evidence after each block, and the way that the mean has moved in the end."""
    tests, blocks, found = Cusums(is_centred), terms.reshape(-1, BLOCK_ROWS), []
    for block in blocks:
        tests.sums.flat[0], tests.squares.flat[0] = block.sum(), block @ block
        found.append(tests.close(0, 0, BLOCK_ROWS, slack, slack, 0.0))
    assert abs(tests.evidence().item()) == found[-1]
    return np.array(found), np.sign(tests.evidence().item())


@pytest.mark.parametrize("is_centred", [False, True])
@pytest.mark.parametrize("p", [0.5, 0.05, 0.003])
def test_evidence_has_an_exponential_tail_whatever_the_distribution(rng, p, is_centred):
    evidence, _ = evidence_of(4.0 * ((rng.random(BLOCK_ROWS * 6000) < p) - p), is_centred)
    for height in (2.0, 4.0, 6.0):  # by Ville's inequality, for each of two sides
        assert (evidence > height).mean() <= 2 * np.exp(-height)


def test_a_false_alarm_at_h_comes_at_most_once_in_exp_h_blocks_each_way(rng):
    tests, height, n_alarms = Cusums(False), 3.0, 0
    for block in rng.normal(size=(20_000, BLOCK_ROWS)):
        tests.sums.flat[0], tests.squares.flat[0] = block.sum(), block @ block
        if tests.close(0, 0, BLOCK_ROWS, 0.0, 0.0, 0.0) > height:
            n_alarms += 1
            tests.restart(height, False)
            assert not tests.evidence().any()
    assert 0 < n_alarms <= 2 * 20_000 * np.exp(-height)


@pytest.mark.parametrize(("move", "slack"), [(1, 0.0), (-1, 0.0), (1, 0.3), (-1, 0.3)])
def test_evidence_grows_as_its_exponent_says(rng, move, slack):
    n = BLOCK_ROWS * 50
    terms = rng.normal(size=21 * n) + np.repeat([0, move], [20 * n, n])
    evidence, sign = evidence_of(terms, slack=slack)
    # The variance is 1 before the change, and the mean square 2 after it.
    expected = n * (BET_SIZE * (1 - slack) - BET_SIZE**2 * (2 + 2) / 6)
    assert sign * evidence[-1] == pytest.approx(move * expected, rel=0.15)


def test_a_test_allows_for_a_mean_that_wanders(rng):
    time = np.arange(BLOCK_ROWS * 2000)
    cycle = np.sin(time / 30) + 0.3 * rng.normal(size=len(time))
    assert evidence_of(cycle, True)[0].max() < 5
    assert evidence_of(cycle + 5 * (time > BLOCK_ROWS * 1900), True)[0].max() > 20


def test_a_late_class_is_as_surprising_as_all_its_rows_coming_so_late():
    detector = NewClassDetector()
    for rows, label in enumerate([0] * 90 + [1, 0, 0] * 3 + [1], 1):
        detector.update(label, 1.0, rows)
    assert (detector.newest, detector.evidence) == (1, pytest.approx(-np.log(0.1**3)))


def test_a_change_is_explained_by_least_squares_on_the_features_that_matter(rng):
    values = np.column_stack([np.ones(90), rng.normal(size=(90, 30))])
    residuals = 7 + values[:, 4] - 2 * values[:, 20] + 0.3 * rng.normal(size=90)
    weights, chosen = fit(values, residuals, None)
    assert chosen == [20, 4]
    expected = np.linalg.lstsq(values[:, [0, 4, 20]], residuals)[0]
    assert weights[[0, 4, 20]] == pytest.approx(expected)
    assert fit(values, rng.standard_t(2, 90), 0.0)[1] == []
