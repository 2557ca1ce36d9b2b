"""At the defaults, a model counts on fresh labels only as far as it has seen them be fresh."""

import datetime

import numpy as np
import pandas as pd
import pytest
from river import preprocessing

import driftcl
from driftcl import AdaptiveClassifier, AdaptiveRegressor, BoostedClassifier, BoostedRegressor

regressors = pytest.mark.parametrize("learner", [AdaptiveRegressor, BoostedRegressor])
classifiers = pytest.mark.parametrize("learner", [AdaptiveClassifier, BoostedClassifier])


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def cycle(rng, n=2500, are_equal=False):
    """A cycle of 48 rows, so that the last error misleads most when labels are 24 rows late."""
    X = rng.integers(0, 2, (n, 2)).astype(float) if are_equal else rng.normal(size=(n, 2))
    y = 20 + X @ [2, -1] + 3 * np.sin(2 * np.pi * np.arange(n) / 48) + rng.normal(0, 0.2, n)
    return [{"a": a, "b": b} for a, b in X.tolist()], y


LEAST_SQUARES = 3 / np.sqrt(2)  # the error of a fit that ignores the cycle


def serve(model, rows, y, lag, prompt=0, is_labelled=None):
    """The predictions, with labels `lag` rows late after the first `prompt` rows."""
    found, is_classifier = [], hasattr(model, "classes")
    for i, x in enumerate(rows):
        found.append(
            model.predict_proba_one(x).get(1, 0) if is_classifier else model.predict_one(x)
        )
        j = i if i < prompt else i - lag
        if (i < prompt or j >= prompt) and (is_labelled is None or is_labelled[j]):
            model.learn_one(rows[j], y[j])
    return np.array(found)


@regressors
@pytest.mark.parametrize("case", ["plain", "scaler", "equal rows", "prompt at first"])
def test_late_labels_are_learnt_as_well_as_when_told(learner, case, rng):
    rows, y = cycle(rng, are_equal=case == "equal rows")
    errors = []
    for model in (learner(), learner(delay=24)):
        prompt = 500 * (case == "prompt at first" and model.delay == "auto")
        model = preprocessing.StandardScaler() | model if case == "scaler" else model
        errors.append(rms((serve(model, rows, y, 24, prompt) - y)[1200:]))
    assert errors[0] < 1.2 * errors[1] < 0.4 * LEAST_SQUARES


@regressors
def test_rows_may_be_predicted_again_when_their_labels_come(learner, rng):
    (rows, y), model, found = cycle(rng), learner(), []
    for i, x in enumerate(rows):
        found.append(model.predict_one(x))
        if i >= 24:
            model.predict_one(rows[i - 24])
            model.learn_one(rows[i - 24], y[i - 24])
    assert rms((found - y)[1200:]) < 1.2 * rms((serve(learner(delay=24), rows, y, 24) - y)[1200:])


@pytest.mark.parametrize("lag", [3, 3000])
@pytest.mark.parametrize("is_new_row_first", [True, False])
def test_a_second_prediction_hides_no_delay(lag, is_new_row_first, rng):
    rows, model = cycle(rng, 4 * lag + 200)[0], AdaptiveRegressor()
    for i, x in enumerate(rows):
        old = [rows[i - lag]] if i >= lag else []
        for row in [x, *old] if is_new_row_first else [*old, x]:
            model.predict_one(row)
        for row in old:
            model.learn_one(row, 1.0)
    assert model.current_delay == pytest.approx(lag, rel=0.2)


@pytest.mark.parametrize("n_kinds", [2, 30, 1000])
def test_a_what_if_row_that_later_happens_is_no_first_prediction(n_kinds, rng):
    model, delays = AdaptiveRegressor(), []
    for size, offer in zip(rng.integers(n_kinds, size=5000), rng.random(5000) < 0.5, strict=True):
        model.predict_one({"size": size, "offer": not offer})
        model.predict_one({"size": size, "offer": offer})
        model.learn_one({"size": size, "offer": offer}, 1.0)
        delays.append(model.current_delay)
    assert np.mean(np.array(delays[100:]) > 0) < 0.01


def test_one_of_several_candidates_may_be_learnt_at_once(rng):
    model = AdaptiveRegressor()
    for customer in rng.integers(20, size=2000).tolist():
        rows = [{"customer": customer, "price": price} for price in rng.permutation(5).tolist()]
        model.predict_many(rows)
        model.learn_one(rows[rng.integers(5)], rng.normal())
    assert model.current_delay == 0


@regressors
def test_half_of_the_labels_may_never_come(learner, rng):
    rows, y = cycle(rng)
    found = serve(learner(), rows, y, 24, is_labelled=rng.random(len(y)) < 0.5)
    assert rms((found - y)[1000:]) < LEAST_SQUARES


@regressors
def test_history_alone_gives_the_answer_that_is_safe_far_ahead(learner, rng):
    X = rng.normal(size=(4500, 2))
    noise = np.convolve(rng.normal(size=4519), np.ones(20) / 2, "valid")
    noise[3990:4000] += 6  # it ends on an error that will not last
    y, model = X @ [2, -1] + noise, learner()
    model.learn_many(X[:4000], y[:4000])
    assert not model.is_delay_known()
    assert rms(model.predict_many(X[4000:]) - y[4000:]) < 1.15 * rms(noise[4000:])


@regressors
def test_history_alone_still_follows_slow_drift(learner, rng):
    X = rng.normal(size=(4200, 2))
    y, model = X[:, 0] * np.linspace(-3, 3, 4200) + rng.normal(0, 0.3, 4200), learner()
    model.learn_many(X[:4000], y[:4000])
    assert rms(model.predict_many(X[4000:]) - y[4000:]) < 0.7


@regressors
def test_a_few_prompt_rows_earn_the_quick_answer(learner, rng):
    (rows, y), errors = cycle(rng, 2200), []
    for model in (learner(), learner(delay=0)):
        model.learn_many(rows[:2000], y[:2000])
        errors.append(rms((serve(model, rows[2000:], y[2000:], 0) - y[2000:])[20:]))
    assert errors[0] < 1.5 * errors[1] < 0.3 * LEAST_SQUARES


@regressors
@pytest.mark.parametrize("n_rows", [1, 10, 300])
def test_tables_of_what_if_rows_cost_a_prompt_stream_nothing(learner, n_rows, rng):
    (rows, y), quiet, asked, found = cycle(rng, 1500), learner(), learner(), []
    table = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    for i, x in enumerate(rows):
        if i % 50 == 49:
            asked.predict_many(table)
        found.append(asked.predict_one(x))
        asked.learn_one(x, y[i])
    assert rms((found - y)[50:]) < 1.03 * rms((serve(quiet, rows, y, 0) - y)[50:])


def test_a_frame_that_is_learnt_twice_is_no_evidence(rng):
    X = rng.normal(size=(3000, 5))
    y, regressor, classifier = (
        X[:, 0] + rng.normal(size=3000),
        BoostedRegressor(),
        BoostedClassifier(),
    )
    for _ in range(2):
        regressor.learn_many(X[:500], y[:500])
        classifier.learn_many(X[:500], y[:500] > 0)
    lower, upper = regressor.predict_interval_many(X[500:]).T
    assert np.mean((lower <= y[500:]) & (y[500:] <= upper)) == pytest.approx(0.9, abs=0.05)
    p = classifier.predict_proba_many(X[500:])[:, classifier.classes.index(True)]
    assert -np.log(np.where(y[500:] > 0, p, 1 - p)).mean() < 0.55


@pytest.mark.parametrize(("delay", "lag"), [("auto", 0), ("auto", 200), (200, 200)])
def test_rare_large_targets_do_not_throw_the_predictions(delay, lag, rng):
    rows = [{"a": a} for a in rng.normal(size=12_000)]
    y = (rng.random(12_000) < 0.01) * rng.lognormal(8, 1.2, 12_000)
    found = serve(BoostedRegressor(delay=delay), rows, y, lag)[3000:]
    assert np.quantile(found, 0.99) < 6 * y.mean()
    assert found.mean() == pytest.approx(y.mean(), rel=0.35)


@classifiers
def test_long_runs_of_a_class_do_not_make_it_too_sure(learner, rng):
    y = np.cumsum(rng.random(12_000) < 1 / 200) % 2
    p = serve(learner(), [{"a": a} for a in rng.normal(size=12_000)], y, 0)
    chance_of_miss = np.minimum(p, 1 - p)
    is_sure = chance_of_miss < 1 / 300
    promised = chance_of_miss[is_sure].sum()
    assert np.sum((p[is_sure] > 0.5) != y[is_sure]) < promised + 3 * np.sqrt(promised) + 3


@classifiers
def test_the_first_late_labels_are_no_worse_than_their_running_share(learner, rng):
    level = np.convolve(rng.normal(size=1349), np.ones(100) / 10, "valid")
    y = (level + rng.logistic(size=1250) > 1).astype(int)
    rows = [
        {"a": a, "kind": f"k{k}"}
        for a, k in zip(rng.normal(size=1250), rng.integers(30, size=1250), strict=True)
    ]
    p, share = serve(learner(), rows, y, 250)[260:], (np.cumsum(y) + 1)[9:999] / np.arange(12, 1002)
    ours, theirs = (-np.log(np.where(y[260:], q, 1 - q)).mean() for q in (p, share))
    assert ours < 1.1 * theirs


@regressors
def test_rows_that_are_sorted_by_target_get_a_warning(learner, rng):
    X = rng.normal(size=(300, 2))
    X = X[np.argsort(X[:, 0])]
    for order in (1, -1):
        with pytest.warns(UserWarning, match="sorted"):
            learner().learn_many(X[::order], X[::order, 0])


@pytest.mark.filterwarnings("error")
def test_a_series_with_dates_may_only_rise():
    days = [{"day": datetime.date(2024, 1, 1) + datetime.timedelta(i)} for i in range(210)]
    model = driftcl.BoostedRegressor()
    model.learn_many(days[:200], np.arange(200.0))
    assert model.predict_many(days[200:]) == pytest.approx(np.arange(200, 210), rel=0.03)


def test_tasks_of_unlike_size_may_come_one_after_another(rng):
    sizes, levels = rng.lognormal(0, 2, 100), rng.normal(10, 2, 100)
    tasks, X = np.repeat(np.arange(100), 150), rng.normal(size=(15_000, 2))
    truth, model = levels[tasks] + X[:, 0], AdaptiveRegressor()
    model.learn_many(X, sizes[tasks] * (truth + rng.normal(0, 0.5, 15_000)), task=tasks)
    assert rms(model.predict_many(X, task=tasks) / sizes[tasks] - truth) < 0.4


def test_one_target_far_above_the_other_rare_ones_is_not_expected_again(rng):
    y = (rng.random(30_000) < 0.002) * rng.lognormal(7, 1.2, 30_000)
    y[25_000] = 200_000
    found = serve(AdaptiveRegressor(), [{"a": a} for a in rng.normal(size=30_000)], y, 0)
    assert found[25_000:].max() < 1000
