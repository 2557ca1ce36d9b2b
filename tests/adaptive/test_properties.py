"""On random mixes of awkward features, tasks and delays, answers stay sane and calibrated."""

from typing import Any, NamedTuple

import numpy as np
import pytest
from scipy.special import expit

from driftcl import SHARED, AdaptiveClassifier, AdaptiveRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of codes, and of late labels

N_ROWS, BATCH, SETTLED, NOISE = 20_000, 50, 1000, 0.3
AWKWARD = ("still", "rare", "heavy", "clock", "coded", "vanishing")
UNITS = {"grown": 1e6, "shrunk": 1e-6}


class Stream(NamedTuple):
    X: Any
    margins: Any
    tasks: Any
    random: Any


def feature(kind, random):
    """A column, and its effect. What is odd about it may last only for a spell in the middle."""
    effect = random.normal(size=N_ROWS)
    values, spell = effect.copy(), slice(random.integers(2000, 8000), random.integers(9000, 15_000))
    if kind == "still":
        effect[spell] = effect[spell.start]
        values = 5 + effect
    elif kind == "rare":
        values = effect = (random.random(N_ROWS) < 0.002).astype(float)
    elif kind == "heavy":
        values, effect = random.standard_t(1.5, N_ROWS), 0 * effect
    elif kind == "clock":
        values, effect = 1.7e9 + np.arange(N_ROWS), 0 * effect
    elif kind == "coded":
        values = np.where(random.random(N_ROWS) < 0.01, -999, 20 + 5 * effect)
    elif kind == "vanishing":
        values[spell] = np.nan
    elif kind in UNITS:
        values[spell] *= UNITS[kind]
    return values, effect


def mix(seed, order, also=()):
    random = np.random.default_rng(seed)
    kinds = ["plain", *also, *random.choice(AWKWARD, 3, replace=False)]
    columns, effects = zip(*[feature(kind, random) for kind in kinds], strict=True)
    tasks = {
        None: None,
        "interleaved": random.integers(4, size=N_ROWS),
        "returning": np.arange(N_ROWS) // 1250 % 4,
    }[order]
    levels = 0 if tasks is None else 0.5 * (tasks - 1.5)
    return Stream(np.column_stack(columns), sum(effects) + levels, tasks, random)


def answers(model, stream, y):
    """Test, then train, in batches: the answers for the present, all tasks and the row's own."""
    found = {name: np.zeros(N_ROWS) for name in ("present", "shared", "own")}
    for start in range(0, N_ROWS, BATCH):
        part = slice(start, start + BATCH)
        X, own = stream.X[part], None if stream.tasks is None else stream.tasks[part]
        for name, task in zip(found, (None, SHARED, own), strict=True):
            if isinstance(model, AdaptiveRegressor):
                found[name][part] = model.predict_many(X, task=task)
            elif start:
                found[name][part] = model.predict_proba_many(X, task=task)[
                    :, model.classes.index(True)
                ]
        model.learn_many(X, y[part], task=own)
    return found


def rms(values):
    return np.sqrt(np.mean(values**2))


def delay_for(seed):
    return (0, BATCH // 2, "auto")[seed % 3]


@pytest.mark.parametrize("order", [None, "interleaved", "returning"])
@pytest.mark.parametrize("seed", range(4))
def test_quantities_stay_in_range_and_unbiased(seed, order):
    stream = mix(seed, order)
    y = stream.margins + NOISE * stream.random.normal(size=N_ROWS)
    for name, found in answers(AdaptiveRegressor(delay=delay_for(seed)), stream, y).items():
        errors = (found - y)[SETTLED:]
        assert np.abs(found[SETTLED:]).max() < 1.5 * np.abs(y).max(), name
        assert abs(errors.mean()) < (0.2 if name == "shared" else 0.05) * y.std(), name
        assert rms(errors) < 0.7 * y.std(), name


@pytest.mark.parametrize("order", [None, "interleaved", "returning"])
@pytest.mark.parametrize("seed", range(6, 9))
def test_probabilities_stay_calibrated(seed, order):
    stream = mix(seed, order)
    y = stream.random.random(N_ROWS) < expit(stream.margins)
    for name, found in answers(AdaptiveClassifier(delay=delay_for(seed)), stream, y).items():
        p, labels = found[SETTLED:], y[SETTLED:]
        assert ((p > 0) & (p < 1)).all(), name
        for fifth in np.array_split(p.argsort(), 5):
            assert p[fifth].mean() == pytest.approx(labels[fifth].mean(), abs=0.05), name
        assert rms(p - labels) < 0.95 * labels.std(), name


@pytest.mark.parametrize("seed", range(12, 16))
def test_interleaved_tasks_of_unlike_size_each_stay_in_their_own_range(seed):
    stream = mix(seed, "interleaved")
    unscaled, sizes = stream.margins + NOISE * stream.random.normal(size=N_ROWS), 10.0**stream.tasks
    found = answers(AdaptiveRegressor(delay=delay_for(seed)), stream, sizes * unscaled)
    for name in ("present", "shared"):
        assert np.abs(found[name][SETTLED:]).max() < 1.5 * np.abs(sizes * unscaled).max(), name
    for task in range(4):
        rows = np.flatnonzero(stream.tasks == task)[SETTLED // 4 :]
        own = found["own"][rows] / sizes[rows]
        assert np.abs(own).max() < 1.5 * np.abs(unscaled).max(), task
        assert rms(own - unscaled[rows]) < 0.7 * unscaled.std(), task


@pytest.mark.parametrize("order", [None, "interleaved"])
@pytest.mark.parametrize("kind", ["grown", "shrunk"])
@pytest.mark.parametrize("seed", range(18, 21))
def test_quantities_recover_from_a_unit_that_changes_and_changes_back(seed, kind, order):
    stream = mix(seed, order, also=[kind])
    y = stream.margins + NOISE * stream.random.normal(size=N_ROWS)
    found = answers(AdaptiveRegressor(delay=delay_for(seed)), stream, y)
    for name, each in found.items():
        assert np.abs(each[SETTLED:]).max() < 20 * np.abs(y).max(), name  # and not a million times
        assert np.abs(each[-3000:]).max() < 1.5 * np.abs(y).max(), name
    assert rms((found["own"] - y)[-3000:]) < 2 * NOISE


@pytest.mark.parametrize("factor", [1e6, 1e-6])
@pytest.mark.parametrize("seed", range(2))
def test_a_classifiers_centre_recovers_from_a_unit_that_changes_back(seed, factor):
    random, model = np.random.default_rng(seed), AdaptiveClassifier()
    X = random.normal(size=(40_000, 2))
    y = random.random(len(X)) < expit(X.sum(axis=1))
    X[5000:10_000, 0] *= factor
    model.learn_many(X, y)
    assert list(model.coefficients(SHARED).values()) == pytest.approx([1, 1], abs=0.25)


def test_a_task_that_was_away_while_a_unit_changed_comes_back_in_range():
    random, model = np.random.default_rng(0), AdaptiveRegressor()
    X = random.normal(size=(12_000, 2))
    y = X.sum(axis=1) + NOISE * random.normal(size=len(X))
    X[3000:8000, 0] *= 1e-6
    model.learn_many(X, y, task=np.where(np.arange(len(X)) < 8000, np.arange(len(X)) % 2, 1))
    assert model.predict_one({0: 1.0, 1: 1.0}, task=0) == pytest.approx(2, abs=0.5)
