import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special


class Run:
    """A bank over standard features, with a constant base."""

    def __init__(self, src, trackers, n_features=0, family=None, base=0.0):
        self.src, self.family = src, family or src.Squared()
        self.bank = src.Bank(trackers, src.standard_moments(n_features))
        self.bank.resize(self.family.n_outputs)
        self.memory = self.bank.new_memory()
        self.memory.slopes.reserve(n_features + 1)
        self.candidates = src.Candidates(len(trackers), self.family.n_outputs)
        self.candidates.base.data[:] = base

    def forecast(self, x=()):
        design, candidates = self.src.row(x), self.candidates
        self.bank.forecast(self.memory, design, design.slots.data, 0.0, candidates)
        return candidates.base.data + candidates.corrections.array

    def learn(self, target, x=(), weight=1.0):
        self.forecast(x)
        design, truth = self.src.row(x), self.src.Truth(self.family, target, weight)
        direction = self.src.white(design)
        self.bank.learn(self.memory, design, design.slots.data, self.candidates, truth, direction)


def test_averages_have_their_closed_forms(src, rng):
    run = Run(src, [src.RecentError(5), src.RecentTarget(5), src.RecentTarget(1)], base=3.0)
    targets = rng.normal(size=20)
    for target in targets:
        run.learn(target)
    decay = 0.2 * 0.8 ** np.arange(19, -1, -1)
    mean_at_first = 0.8**15 * targets[:5].mean() + decay[5:] @ targets[5:]
    assert_allclose(run.forecast()[:, 0], [3 + decay @ (targets - 3), mean_at_first, targets[-1]])


def test_recent_classes_give_their_frequencies(src):
    run, extra = Run(src, [src.RecentTarget(100)], family=src.Softmax(3)), src.classes.SMOOTHING
    for label in [0, 1, 1, 2, 1]:
        run.learn(label)
    margins, expected = run.forecast()[0], (np.array([0.2, 0.6, 0.2]) + extra / 3) / (1 + extra)
    assert_allclose(special.softmax(np.r_[-margins.sum(), margins]), expected)


def test_a_growing_window_is_a_mean_with_a_prior(src, rng):
    run, targets = Run(src, [src.Slopes(level=4, slopes=np.inf, growth=1)]), rng.normal(size=30)
    for target in targets:
        run.learn(target)
    assert run.forecast().item() == pytest.approx(targets.sum() / 34)


@pytest.mark.parametrize("weight", [0.1, 1.0, 1000.0])
def test_the_implicit_step_solves_its_proximal_problem(src, weight):
    run, u = Run(src, [src.Slopes(level=2, slopes=7)], 2, base=1.0), np.array([1, 0.5, -3])
    run.learn(6.0, u[1:], weight)

    def terms(p):
        miss = 6 - (1 + p[0] + p[1:] @ u)
        return np.r_[np.sqrt(weight) * miss, np.sqrt(2) * p[0], np.sqrt(7) * p[1:]]

    found = np.r_[run.memory.states.data[0], run.memory.slopes.data[:3]]
    assert_allclose(found, optimize.least_squares(terms, np.zeros(4)).x, rtol=1e-5)


def test_a_trend_follows_a_ramp_without_lag(src):
    run = Run(src, [src.Trend(level=4, slopes=30, trend=20), src.Slopes(4, 30)], base=50.0)
    for time in range(600):
        run.learn(2.0 * time)
    lags = 1200 - run.forecast()[:, 0]
    assert_allclose(lags, [0, 2 * (1 + 1 / (1 / 4 + 1 / 30))], atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_trackers_in_a_bank_learn_as_they_would_alone(src, rng, n_classes):
    trackers, family = list(src.present.TRACKERS.values()), src.Softmax(n_classes)
    runs = [Run(src, chosen, 2, family) for chosen in [trackers, *([t] for t in trackers)]]
    for x in rng.normal(size=(15, 2)):
        label = int(rng.integers(n_classes))
        for run in runs:
            run.learn(label, x)
    runs[0].memory = src.restored(runs[0].memory, runs[0].bank.new_memory(), 3, saving=[3])
    together, *apart = (run.forecast([1.0, -2.0]) for run in runs)
    assert_allclose(together, np.concatenate(apart), atol=1e-12)


def test_trackers_with_slopes_must_come_first(src):
    with pytest.raises(ValueError, match="must come first"):
        src.Bank([src.RecentError(1), src.Slopes(1, 1)], src.Moments())


def test_the_tracker_that_seeds_concepts_has_slopes_on_top_of_the_centres(src):
    assert type(src.present.TRACKERS[src.present.SOLOISTS[0]]) is src.Slopes


def test_the_focus_shares_a_standardised_step_by_relevance(src):
    moments, design = src.Moments(), src.row([3.0, 3.0, 3.0])
    for position in (1, 2, 3):
        moments.restart(position, 1.0, 4.0)
    focus = src.Focus(moments)
    assert focus.aim(design) == 0
    focus.credit(design, np.array([0, 3.0, 1.0, -5.0]), 1, design.slots.data, 1.0)
    focus = src.restored(focus, src.Focus(moments), 4)
    assert focus.aim(design) == pytest.approx(1)
    assert_allclose(focus.steps.data[:4], [-0.5, 0.375, 0.125, 0])


def test_the_focus_finds_the_slope_that_varies(src, rng):
    run = Run(src, [src.Slopes(30, 30), src.Slopes(300, 1000, focus=5)], 4)
    for time, x in enumerate(rng.normal(size=(800, 4))):
        run.learn(x[2] * (-1) ** (time // 200) + 0.3 * rng.normal(), x)
    run.bank.focus.aim(src.row(np.ones(4)))
    assert run.bank.focus.steps.data[3] > 0.9
    assert run.forecast([0, 0, 1, 0])[1, 0] == pytest.approx(-1, abs=0.3)


def pool_of(src, capacity):
    pool = src.Pool(capacity)
    pool.resize(2, 1)
    return pool


def visit(src, pool, slope, n_rows):
    """Teach y = slope·x beside a fairly good rival. Return the last error and the seedings."""
    concepts, margins, n_seeded = src.Table(pool.capacity), np.zeros(1), 0
    for x in np.resize([1.0, -1.0], n_rows):
        design, truth = src.row([x]), src.Truth(src.Squared(), slope * x, variance=0.1)
        pool.forecast(design, None, 0.0, concepts, margins)
        if pool.learn(design, concepts, truth, src.white(design), 0.3, 2):
            pool.seed(np.array([[0.0], [slope]]), 2)
            n_seeded += 1
    return abs(margins[0] - truth.target), n_seeded


def test_a_concept_that_returns_is_known_at_once(src):
    pool = pool_of(src, 3)
    for slope in (0, 5, -5):
        assert visit(src, pool, slope, 100)[1] == (slope != 0)
    pool = src.restored(pool, pool_of(src, 3), 2, saving=[2])
    for slope in (5, 0, -5):
        assert visit(src, pool, slope, 3) == (pytest.approx(0, abs=0.5), 0)


def test_the_stalest_concept_gives_way(src):
    pool = pool_of(src, 3)
    for slope in (0, 5, -5, 5, 10):
        visit(src, pool, slope, 100)
    assert_allclose(np.sort(pool.weights.array[1]), [-5, 5, 10], atol=1)
    assert pool.mixture.weights.data.sum() == pytest.approx(1)


def test_concepts_shrink_towards_the_centre_about_the_pivot(src):
    pool = pool_of(src, 2)
    pool.weights.array[:2] = [[0, 1], [6, -2]]
    pool.shrink(1, 0.5, 10.0, src.table([0, 2]))
    assert pool.weights.array[:2].tolist() == [[20, -19], [4, 0]]
