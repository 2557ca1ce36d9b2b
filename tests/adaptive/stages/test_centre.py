import numpy as np
import pytest
from numpy.linalg import inv, solve
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score


def dense(covariance):
    n = covariance.size
    upper = np.eye(n) + np.tril(covariance.columns.array[:n, :n], -1).T
    return upper * covariance.diagonal.data[:n] @ upper.T


def turning(n, position, variance, pivot):
    """The covariance of a slope that turns about a pivot."""
    a = np.eye(n)[position] - pivot * np.eye(n)[0]
    return variance * np.outer(a, a)


def test_covariance_is_the_inverse_of_the_information(src, rng):
    n, covariance, expected = 12, src.Covariance(), 0
    for position in range(n):
        variance, pivot = rng.uniform(0.5, 2), rng.normal() * (position > 0)
        covariance.append(variance, pivot)
        expected += turning(n, position, variance, pivot)
    for u, noise in zip(rng.normal(size=(30, n)), rng.uniform(0.1, 3, 30), strict=True):
        assert covariance.project(u) == pytest.approx(u @ expected @ u)
        covariance.observe(noise)
        assert_allclose(covariance.gain.data[:n], expected @ u, atol=1e-10)
        expected = inv(inv(expected) + np.outer(u, u) / noise)
    assert covariance.information(u) == pytest.approx(u @ solve(expected, u))
    covariance.loosen(5, 0.7, 3.0)
    expected += turning(n, 5, 0.7, 3.0)
    assert_allclose(dense(covariance), expected, atol=1e-10)
    assert_allclose(dense(src.restored(covariance, src.Covariance(), n)), expected, atol=1e-10)


class Fit:
    """A centre whose inputs have seen all the rows, so that its prior is fixed from the start."""

    def __init__(self, src, rows, family, max_dense=16):
        self.src, self.family, self.inputs = src, family, src.inputs(max_dense)
        for row in rows:
            self.design = self.inputs.learn(dict(enumerate(row.tolist())))
        self.n = rows.shape[1] + 1
        self.centre, self.direction = self.blank(), src.Direction()
        self.centre.admit(self.design)

    def blank(self):
        centre = self.src.Centre(
            self.inputs.designer, not isinstance(self.family, self.src.Squared)
        )
        centre.resize(self.n, self.family.n_outputs)
        return centre

    def learn(self, rows, targets, weights=None, arrears=0.0):
        margins = self.src.Table(self.family.n_outputs)
        for i, row in enumerate(rows):
            design = self.inputs.arrange(dict(enumerate(row.tolist())))
            truth = self.src.Truth(self.family, targets[i])
            truth.absolute_weight, truth.arrears = 1.0 if weights is None else weights[i], arrears
            self.centre.forecast(design, 0.0, margins)
            self.centre.learn(design, margins, truth, self.direction)
        return self.centre.weights.array[: self.n].copy()


@pytest.fixture
def rows(rng):
    return rng.uniform(-1, 1, (600, 3)) @ [[1, 50, 0], [0, 30, 0.01], [0, 0, 0.01]] + [0, 40, 0]


def test_the_centre_is_weighted_ridge_regression(src, rng, rows):
    rows, weights = rows[:40], rng.uniform(0.2, 3, 40)
    fit, targets = Fit(src, rows, src.Squared()), rows @ [1, 0.1, 30] + rng.normal(size=40)
    scale = src.centre.QUANTITY_PRIOR
    prior = turning(4, 0, scale * src.centre.INTERCEPT_PRIOR, 0)
    for j, column in enumerate(rows.T, 1):
        prior += turning(4, j, scale / column.var(), column.mean())
    u = np.c_[np.ones(40), rows]
    expected = solve(inv(prior) + u.T * weights @ u, u.T * weights @ (targets + 2))
    assert_allclose(fit.learn(rows, targets, weights, arrears=2.0)[:, 0], expected, rtol=1e-7)


def test_the_direction_is_the_whitened_row(src, rows):
    fit, u = Fit(src, rows, src.Squared()), np.c_[np.ones(len(rows)), rows]
    fit.learn(rows, np.zeros(len(rows)))
    steps, expected = fit.direction.steps.data[:4], solve(u.T @ u / len(u), u[-1])
    assert np.linalg.norm(u @ (steps - expected)) < 0.03 * np.linalg.norm(u @ expected)
    assert fit.direction.leverage == pytest.approx(u[-1] @ steps)


def test_the_tail_finds_the_slopes_of_independent_features(src, rng):
    rows = rng.uniform(-1, 1, (500, 3)) * [1, 100, 0.01] + [0, 50, 0]
    weights = Fit(src, rows, src.Squared(), max_dense=1).learn(rows, 3 + rows @ [2, 0.02, -200])
    assert_allclose(weights[:, 0], [3, 2, 0.02, -200], rtol=0.05)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_pass_over_classes_nears_the_offline_fit(src, rng, n_classes):
    rows = rng.uniform(-2, 2, (1200, 2))
    scores = rows @ rng.normal(size=(2, n_classes)) + rng.gumbel(size=(1200, n_classes))
    fit = Fit(src, rows, src.Softmax(n_classes))
    margins = np.c_[np.ones(1200), rows] @ fit.learn(rows, scores.argmax(1).tolist())
    odds = np.exp(np.c_[-margins.sum(1), margins])
    offline = LogisticRegression(C=100).fit(rows, scores.argmax(1)).predict_proba(rows)
    assert np.abs(odds / odds.sum(1, keepdims=True) - offline).mean() < 0.02


def test_tightening_is_a_measurement_that_the_weight_is_zero(src, rows):
    fit = Fit(src, rows, src.Logistic())
    before = fit.learn(rows[:50], (rows[:50, 0] > 0).astype(int).tolist())
    precision, extra = inv(dense(fit.centre.covariance)), np.zeros((4, 4))
    spread = fit.inputs.designer.spreads.data[1]  # it has grown from a quarter of this
    extra[1, 1] = (spread - spread / 4) / src.centre.CLASS_PRIOR
    fit.centre.tighten(fit.design, 1, 0.5)
    assert_allclose(dense(fit.centre.covariance), inv(precision + extra), rtol=1e-6)
    expected = solve(precision + extra, precision @ before)
    assert_allclose(fit.centre.weights.array[:4], expected, rtol=1e-6)


def test_a_restored_centre_rehearses_alike(src, rows):
    fit, labels = Fit(src, rows[:90], src.Softmax(3)), [i // 30 for i in range(90)]
    fit.learn(rows[:70], labels)
    twin = src.restored(fit.centre, fit.blank())
    expected, fit.centre = fit.learn(rows[70:90], labels[70:]), twin
    np.testing.assert_array_equal(fit.learn(rows[70:90], labels[70:]), expected)


def test_shares_divide_each_residual_by_its_classes_information(src, rng):
    shares, verdict, history = src.Shares(), src.Verdict(3), rng.normal(size=(20, 4)) * [1, 2, 0, 1]
    shares.resize(3)
    history -= history.mean(1, keepdims=True)
    for residuals in history:
        verdict.residuals.data[:] = residuals[1:]
        shares.count(verdict, 2.0)
    information = src.shares.HEAD_START + 2 * (history**2).sum(0)
    expected = residuals * information.mean() / information
    growth = shares.scale(verdict.residuals.data)
    assert_allclose(verdict.residuals.data, (expected - expected.mean())[1:])
    assert growth == pytest.approx(np.abs(expected).sum() / np.abs(residuals).sum())


def replay_of(src, labels, n_classes, width=1):
    replay, design = src.Replay(), src.row(np.ones(width))
    replay.resize(n_classes)
    for i, label in enumerate(labels):
        design.values.data[1] = i + 1
        replay.offer(design, int(label), 1.0)
    return replay


def test_clumping_is_cohens_kappa(src, rng):
    # Three of six repeat, against a third by chance.
    assert replay_of(src, [0, 0, 1, 1, 2, 2], 3).clumping() == pytest.approx(0.25)
    labels = np.repeat(rng.integers(3, size=300), 3)
    kappa = cohen_kappa_score(labels[1:], labels[:-1])
    assert replay_of(src, labels, 3).clumping() == pytest.approx(kappa, abs=0.005)


def test_only_runs_of_three_classes_or_more_are_rehearsed(src, rng):
    labels = np.repeat([0, 1, 2], [300, 150, 50])
    in_runs, shuffled = replay_of(src, labels, 3), replay_of(src, rng.permutation(labels), 3)
    assert (in_runs.is_sorted(), shuffled.is_sorted()) == (True, False)
    assert in_runs.n_rehearsals() > 0
    assert shuffled.n_rehearsals() == replay_of(src, labels[:450], 2).n_rehearsals() == 0
    drawn = [in_runs.draw(index) for index in range(3000)]
    mass = np.bincount([row.label for row in drawn], [in_runs.weight_of(row) for row in drawn])
    assert_allclose(mass / mass.sum(), [0.6, 0.3, 0.1])
    assert {id(row) for row in drawn} == {id(row) for rows in in_runs.kept for row in rows}


def test_many_shuffled_classes_are_rehearsed_while_a_fair_share_is_kept(src, monkeypatch):
    monkeypatch.setattr(src.replay, "MAX_ROWS", 100)
    needs = [replay_of(src, np.arange(n) % 20, 20).need() for n in (60, 400, 600)]
    assert needs == [1, 0.25, 0]


def test_the_passes_are_the_weight_of_a_row_and_its_replays(src):
    replay = replay_of(src, np.arange(12).repeat(20), 12)
    replayed = sum(replay.weight_of(replay.draw(i)) for i in range(replay.n_rehearsals()))
    assert replay.passes() == pytest.approx(1 + replayed)
    assert replayed > 12


def test_the_reservoir_is_uniform(src):
    size = src.replay.ROWS_OF_A_CLASS
    kept = [row.values.data[0] for row in replay_of(src, [0] * 20 * size, 3).kept[0]]
    assert len(set(kept)) == size
    quarters = np.histogram(kept, 4, (0, 20 * size))[0]
    assert np.abs(quarters - size / 4).max() < 4 * np.sqrt(size * 3 / 16)


def test_kept_rows_are_limited(src, monkeypatch):
    monkeypatch.setattr(src.replay, "MAX_ROWS", 60)
    monkeypatch.setattr(src.replay, "MAX_VALUES", 600)
    replay = replay_of(src, [0, 1, 2] * 50, 3)
    assert [len(rows) for rows in replay.kept] == [20] * 3
    replay.resize(6)
    assert [len(rows) for rows in replay.kept] == [10, 10, 10, 0, 0, 0]
    wide = replay_of(src, [0, 1, 2] * 50, 3, width=49)
    assert 500 < sum(row.size for rows in wide.kept for row in rows) <= 600
