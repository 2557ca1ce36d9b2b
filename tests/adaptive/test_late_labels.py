"""Labels that come late: a delay that is told, one that is measured, and one that is overlooked."""

import collections
import datetime
import itertools
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from river import checks, evaluate, metrics, preprocessing
from scipy.signal import lfilter
from scipy.special import logit

import driftcl
from driftcl import SHARED, AdaptiveClassifier, AdaptiveRegressor
from tests.helpers import answer, state

both = pytest.mark.parametrize("learner", [AdaptiveRegressor, AdaptiveClassifier])


def sticky_rows(learner, n=3000, seed=0):
    """(x, y) pairs whose errors last some 20 rows: a fresh one tells much, and an old one not."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 2))
    y = X @ [2.0, -1.0] + lfilter([0.5], [1, -0.95], random.normal(size=n))
    y = y if learner is AdaptiveRegressor else y > 0
    return [
        ({"a": a, "b": b}, target) for (a, b), target in zip(X.tolist(), y.tolist(), strict=True)
    ]


def growing_rows(learner, n=900):
    """(x, y, task) triples, in which features, levels, tasks and classes keep arriving."""
    random, rows = np.random.default_rng(1), []
    for i in range(n):
        x = {f"x{j}": random.normal() for j in range(1 + i // 200)}
        x["kind"] = f"k{random.integers(1 + i // 100)}"
        task = int(random.integers(2 + i // 150))
        y = (-1) ** task * x["x0"] + np.sin(i / 40) + 0.3 * random.normal()
        if learner is AdaptiveClassifier:
            y = "abcde"[int(np.clip(y + 1, 0, 1 + i // 250))]
        rows.append((x, y, task or None))
    return rows


def serve(model, rows, lag, start=0, stop=None):
    """Predict each row, and learn the one `lag` rows before it. Return the answers."""
    answers = []
    for i in range(start, len(rows) if stop is None else stop):
        answers.append(answer(model, rows[i][0], *rows[i][2:]))
        if i >= lag:
            x, y, *task = rows[i - lag]
            model.learn_one(x, y, task=task[0] if task else None)
    return answers


def late_loss(learner, delay, lag=100):
    rows, model = sticky_rows(learner, 6000), learner(delay=delay)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "labels come about")
        pairs = list(zip(serve(model, rows, lag), rows, strict=True))[1000:]
    if learner is AdaptiveRegressor:
        return np.mean([(found - y) ** 2 for found, (_, y) in pairs])
    return np.mean([-np.log(found[y]) for found, (_, y) in pairs])


@both
@pytest.mark.parametrize("delay", [1, 40])
def test_a_told_delay_does_not_depend_on_predictions(learner, delay):
    rows, served, trained = growing_rows(learner), learner(delay=delay), learner(delay=delay)
    serve(served, rows, 40)
    for x, y, task in rows[:-40]:
        trained.learn_one(x, y, task=task)
    assert state(served) == state(trained)


@both
@pytest.mark.parametrize("delay", [40, "auto"])
def test_learn_many_equals_the_loop(learner, delay):
    xs, ys, tasks = map(list, zip(*growing_rows(learner), strict=True))
    frame, looped, batched = pd.DataFrame(xs), learner(delay=delay), learner(delay=delay)
    for start in range(0, len(frame), 100):
        part = slice(start, start + 100)
        rows = frame[part].to_dict("records")
        for x, task in zip(rows, tasks[part], strict=True):
            looped.predict_one(x, task)
        for x, y, task in zip(rows, ys[part], tasks[part], strict=True):
            looped.learn_one(x, y, task=task)
        batched.predict_many(frame[part], task=tasks[part])
        batched.learn_many(frame[part], ys[part], task=tasks[part])
    assert batched.current_delay > 0
    assert state(batched) == state(looped)


@both
@pytest.mark.parametrize("delay", [40, "auto"])
def test_saving_and_going_on_equals_never_stopping(learner, delay, tmp_path):
    rows, steady, resumed = growing_rows(learner), learner(delay=delay), learner(delay=delay)
    stops, answers = [0, 20, 50, 72, 201, 291, 541, 777, len(rows)], []
    for start, stop in itertools.pairwise(stops):
        answers += serve(resumed, rows, 40, start, stop)
        driftcl.save(resumed, tmp_path / "model")
        resumed = driftcl.load(tmp_path / "model")
    assert answers == serve(steady, rows, 40)
    assert state(resumed) == state(steady)


@both
def test_a_rough_delay_is_enough_to_beat_none(learner):
    exact = late_loss(learner, 100)
    assert exact < 0.75 * late_loss(learner, 0)
    for rough in (33, 300, "auto"):
        assert late_loss(learner, rough) < 1.1 * exact


@both
def test_a_model_trained_on_history_is_ready_for_late_labels(learner):
    rows, losses = sticky_rows(learner, 5500), {}
    xs, ys = zip(*rows[:5000], strict=True)
    for delay in (0, 100):
        model = learner(delay=delay)
        model.learn_many(pd.DataFrame(xs), list(ys))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "labels come about")
            found = serve(model, rows[5000:], 100)
        found = found if learner is AdaptiveRegressor else [p[True] for p in found]
        losses[delay] = np.mean((np.array(found) - [y for _, y in rows[5000:]]) ** 2)
    assert losses[100] < 0.85 * losses[0]


@pytest.mark.parametrize("delay", [5, 100, 1000])
def test_auto_measures_the_delay_of_rivers_evaluator(delay):
    model = AdaptiveRegressor(delay="auto")
    rows = sticky_rows(AdaptiveRegressor, 10_000)
    evaluate.progressive_val_score(rows, model, metrics.MAE(), delay=delay)
    assert model.delay == "auto"
    assert model.current_delay == pytest.approx(delay, rel=0.25)


def test_auto_takes_the_usual_delay_when_it_depends_on_the_label():
    model = AdaptiveClassifier(delay="auto")
    rows = [(x, y > 3) for x, y in sticky_rows(AdaptiveRegressor, 6000)]
    evaluate.progressive_val_score(
        rows, model, metrics.LogLoss(), delay=lambda x, y: 5 if y else 200
    )
    assert model.current_delay == pytest.approx(200, rel=0.25)


def test_auto_measures_half_a_batch():
    model = AdaptiveRegressor(delay="auto")
    for X in np.random.default_rng(0).normal(size=(20, 200, 2)):
        model.predict_many(X)
        model.learn_many(X, X[:, 0])
    assert model.current_delay == pytest.approx(100, rel=0.35)


def test_auto_works_behind_a_scaler():
    model = AdaptiveRegressor(delay="auto")
    pipeline = preprocessing.StandardScaler() | model
    evaluate.progressive_val_score(
        sticky_rows(AdaptiveRegressor), pipeline, metrics.MAE(), delay=100
    )
    assert model.current_delay == pytest.approx(100, rel=0.1)


@pytest.mark.parametrize("lag", [0, 100])
@pytest.mark.parametrize("n_kinds", [3, 50])
def test_auto_works_on_rows_that_repeat(n_kinds, lag):
    model, kinds = (
        AdaptiveRegressor(delay="auto"),
        np.random.default_rng(0).integers(n_kinds, size=3000),
    )
    serve(model, [({"kind": f"k{kind}"}, float(kind)) for kind in kinds], lag)
    assert lag / 3 <= model.current_delay <= 3 * lag


@pytest.mark.parametrize("lag", [0, 100])
def test_auto_overlooks_predictions_that_never_get_a_label(lag):
    model, rows = AdaptiveRegressor(delay="auto"), sticky_rows(AdaptiveRegressor, 2000)
    for i, (x, _) in enumerate(rows):
        for shift in (1, 2, 3):
            model.predict_one({"a": x["a"] + shift, "b": x["b"]})
        serve(model, rows, lag, i, i + 1)
    assert model.current_delay == lag


def test_auto_follows_a_delay_that_changes():
    model, waiting = AdaptiveRegressor(delay="auto"), collections.deque()
    rows = iter(sticky_rows(AdaptiveRegressor, 18_000))
    for lag in (0, 60, 5):
        for _ in range(6000):
            waiting.append(next(rows))
            model.predict_one(waiting[-1][0])
            while len(waiting) > lag:
                model.learn_one(*waiting.popleft())
        assert model.current_delay == lag


@both
def test_a_delay_of_zero_warns_once_and_learns_as_ever(learner):
    rows, served, trained = sticky_rows(learner, 1000), learner(delay=0), learner(delay=0)
    with pytest.warns(UserWarning, match="delay=50 or delay='auto'") as caught:
        serve(served, rows, 50)
    assert [warning.filename for warning in caught] == [__file__]
    for x, y in rows[:-50]:
        trained.learn_one(x, y)
    assert state(served) == state(trained)


@both
@pytest.mark.filterwarnings("error")
def test_prompt_labels_bring_no_warning_and_auto_costs_nothing(learner):
    rows, served, trained = growing_rows(learner), learner(delay=0), learner(delay=0)
    auto = learner()
    assert serve(served, rows, 0) == serve(auto, rows, 0)
    for x, y, task in rows:
        trained.learn_one(x, y, task=task)
    assert state(served) == state(trained)
    assert auto.current_delay == 0


@both
@pytest.mark.parametrize(
    "delay",
    [
        -1,
        2.5,
        float("nan"),
        10**30,
        True,
        None,
        "100",
        "Auto",
        [1],
        datetime.timedelta(1),
        np.timedelta64(5),
    ],
    ids=repr,
)
def test_a_bad_delay_is_refused_by_name(learner, delay):
    with pytest.raises((TypeError, ValueError), match="delay"):
        learner(delay=delay)
    model = learner(delay=np.int64(7))
    with pytest.raises((TypeError, ValueError), match="delay"):
        model.delay = delay
    assert model.delay == model.current_delay == 7


@pytest.mark.parametrize("delay", [10**6, "auto"])
def test_memory_does_not_grow_with_the_rows_that_wait(delay):
    random, model = np.random.default_rng(0), AdaptiveRegressor(delay=delay)
    X = random.normal(size=(100_000, 3))
    model.predict_many(X)
    model.learn_many(X[:50_000], X[:50_000, 0])
    assert len(pickle.dumps(model)) < 150_000  # the waiting rows alone take 1,200,000


@both
def test_the_delay_of_a_trained_model_can_be_changed(learner):
    rows, model = sticky_rows(learner, 6000), learner()
    serve(model, rows[:2000], 0)
    before = answer(model, rows[0][0])
    for delay in ("auto", 10**6, 100):
        model.delay = delay
        assert answer(model, rows[0][0]) == before
        assert model.clone().delay == pickle.loads(pickle.dumps(model)).delay == delay
    told = learner(delay=100)
    serve(told, rows[:2000], 100)
    losses = []
    for each in (model, told):
        found = serve(each, rows[2000:], 100)
        found = found if learner is AdaptiveRegressor else [p[True] for p in found]
        losses.append(np.mean((np.array(found) - [y for _, y in rows[2000:]])[2000:] ** 2))
    assert losses[0] < 1.2 * losses[1]


@pytest.mark.parametrize(
    ("learner", "delay"),
    [(AdaptiveRegressor, 20), (AdaptiveRegressor, "auto"), (AdaptiveClassifier, "auto")],
)
def test_rivers_checks_pass(learner, delay):
    checks.check_estimator(learner(delay=delay))


@both
@pytest.mark.parametrize("delay", [40, "auto"])
def test_coefficients_still_give_the_prediction(learner, delay):
    rows = [(x, y, i % 3) for i, (x, y) in enumerate(sticky_rows(learner, 1500))]
    model, x = learner(delay=delay), {"a": 0.4, "b": -0.2}
    serve(model, rows, 40)
    for task in (None, SHARED, 0, 2):
        found, weights = answer(model, x, task), model.coefficients(task)
        margin = found if learner is AdaptiveRegressor else logit(found[True])
        assert margin == pytest.approx(model.intercept(task) + sum(weights[k] * x[k] for k in x))


def test_the_warning_gives_the_median_delay_of_batches():
    X, model = np.random.default_rng(0).normal(size=(2000, 2)), AdaptiveRegressor(delay=0)

    def serve_batches():
        for batch in np.split(X, 4):
            model.predict_many(batch)
            model.learn_many(batch, batch[:, 0])

    with pytest.warns(UserWarning, match=r"delay=[123]\d\d or"):
        serve_batches()


def test_rare_large_targets_are_not_overstated_when_they_come_late():
    rng, model = np.random.default_rng(1), AdaptiveRegressor(delay=500)
    y = ((rng.random(60_000) < 0.01) * rng.lognormal(7, 1.2, 60_000)).tolist()
    predictions = []
    for target in y:
        model.learn_one({"x": rng.normal()}, target)
        predictions.append(model.predict_one({"x": rng.normal()}))
    assert sum(predictions) == pytest.approx(sum(y), rel=0.1)
    assert max(predictions[10_000:]) < 0.1 * max(y)
