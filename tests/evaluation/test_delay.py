import copy
import dataclasses
import datetime
import decimal
import math
import random
import types
import weakref

import numpy as np
import pandas as pd
import pytest
from river import base, dummy, evaluate, linear_model, metrics, stats, utils

import driftcl
from driftcl import SHARED, streams
from driftcl.evaluation import compare, continual_val_score, iter_continual_val_score
from tests.helpers import LEARNERS, state

START, MINUTE = datetime.datetime(2024, 1, 1), datetime.timedelta(minutes=1)


class Diary(base.Regressor):
    """Notes every call, and predicts how many rows it has learnt."""

    def __init__(self):
        self.calls, self.n_learnt = [], 0

    def learn_one(self, x, y, w=1.0, task=None):
        self.calls.append(("learn", dict(x), y, w, task))
        self.n_learnt += 1

    def predict_one(self, x, task=None):
        self.calls.append(("test" if task is SHARED else "predict", dict(x), task))
        return float(self.n_learnt)

    def flush(self):
        self.calls.append(("flush", {"i": ""}))

    def story(self):
        """Such as "p0 l0 f t9", for predict, learn, flush and test."""
        return " ".join(f"{kind[0]}{x['i']}" for kind, x, *_ in self.calls)

    def rows(self, kind):
        return [call[1]["i"] for call in self.calls if call[0] == kind]


class Narrow(base.Regressor):
    """Hides the times from a learner that takes numbers only."""

    def __init__(self, model):
        self.model = model

    def learn_one(self, x, y, w=1.0, task=None):
        self.model.learn_one({"u": x["u"]}, y, w=w, task=task)

    def predict_one(self, x, task=None):
        return self.model.predict_one({"u": x["u"]}, task=task)


def timed_rows(tasks="abc"):
    draws, rows, minutes = random.Random(0), [], 0
    for i in range(180):
        minutes += draws.choice([0, 0, 1, 2, 9])
        task, wait, u = tasks[i * len(tasks) // 180], draws.randrange(40), draws.gauss(0, 1)
        x = {"i": i, "u": u, "minutes": minutes, "wait": wait, "span": wait * MINUTE}
        x |= {"time": START + minutes * MINUTE, "jittery": minutes + draws.randrange(-20, 20)}
        y = u * (ord(task) - 98) + draws.gauss(0, 0.1)
        rows.append((x, y, {"task": task, "w": draws.choice([0.5, 1.0, 3.0])}))
    return rows


def counted_rows(n):
    return [({"i": i}, 0.0) for i in range(n)]


def small_tasks(*waits):
    """A task for each list of waits. Rows are numbered from 0, and test rows by a letter."""
    numbers = iter(range(100))
    return [
        streams.Task(
            name, [({"i": next(numbers), "wait": w}, 0.0) for w in own], [({"i": name}, 0.0)]
        )
        for name, own in zip("ABCD", waits, strict=False)
    ]


FORMS = {
    "0": {"delay": 0},
    "1": {"delay": 1},
    "7": {"delay": 7},
    "fraction": {"delay": 2.5},
    "past the end": {"delay": 1000},
    "infinite": {"delay": math.inf},
    "NumPy integer": {"delay": np.int64(4)},
    "feature": {"delay": "wait"},
    "function": {"delay": lambda x, y: abs(y) * 10},
    "numeric moment": {"moment": "minutes", "delay": 15},
    "tied moments": {"moment": "minutes", "delay": 0},
    "decimals": {"moment": "minutes", "delay": decimal.Decimal("7.5")},
    "timedelta": {"moment": "time", "delay": 15 * MINUTE},
    "two features": {"moment": "time", "delay": "span"},
    "two functions": {"moment": lambda x: x["time"], "delay": lambda x, y: abs(y) * 20 * MINUTE},
    "dates": {
        "moment": lambda x: START.date() + 1440 * x["minutes"] * MINUTE,
        "delay": 9e3 * MINUTE,
    },
    "pandas": {"moment": lambda x: pd.Timestamp(x["time"]), "delay": pd.Timedelta("10min")},
    "NumPy times": {"moment": lambda x: np.datetime64(x["time"]), "delay": np.timedelta64(9, "m")},
    "backwards, constant": {"moment": "jittery", "delay": 10},
    "backwards, varying": {"moment": "jittery", "delay": "wait"},
    "popped": {"moment": lambda x: x.pop("time"), "delay": lambda x, y: x.pop("span")},
    "moment alone": {"moment": "time"},
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def rivers_score(rows, model, metric, form):
    """A moment with no delay changes nothing, but River 0.26 fails on it."""
    return evaluate.progressive_val_score(rows, model, metric, **form if "delay" in form else {})


@every_form
@pytest.mark.parametrize("tasks", ["abc", "abcab" * 4])
def test_the_model_gets_the_same_calls_as_from_river(form, tasks):
    ours, rivers, rows = Diary(), Diary(), timed_rows(tasks)
    continual_val_score(rows, ours, metrics.MAE(), holdout=0, **form)
    rivers_score(timed_rows(tasks), rivers, metrics.MAE(), form)
    assert [call for call in ours.calls if call[0] != "flush"] == rivers.calls
    assert rows == timed_rows(tasks)


@every_form
@pytest.mark.parametrize(
    "metric", [metrics.RMSE, lambda: utils.Rolling(metrics.MAE, window_size=9)], ids=["all", "last"]
)
def test_the_score_is_exactly_rivers(form, metric):
    ours, rivers = (Narrow(driftcl.AdaptiveRegressor()) for _ in range(2))
    report = continual_val_score(timed_rows(), ours, metric(), holdout=0, **form)
    expected = rivers_score(timed_rows(), rivers, metric(), form)
    assert report.prequential == expected.get()


@pytest.mark.parametrize("metric", [metrics.Accuracy, metrics.F1, metrics.ROCAUC, metrics.LogLoss])
def test_a_river_classifier_gets_rivers_score_while_tasks_are_scored(metric):
    pairs = [({"u": x["u"], "wait": x["wait"] / 4}, y > 0) for x, y, _ in timed_rows()]
    tasks = [streams.Task(i, pairs[i : i + 60], pairs[:20]) for i in (0, 60, 120)]
    ours, rivers = linear_model.LogisticRegression(), linear_model.LogisticRegression()
    report = continual_val_score(tasks, ours, metric(), delay="wait", matrix=True)
    expected = evaluate.progressive_val_score(pairs, rivers, metric(), delay="wait")
    assert report.prequential == pytest.approx(expected.get(), rel=1e-12)


def test_a_delay_of_three_puts_two_rows_in_between():
    diary = Diary()
    report = continual_val_score(counted_rows(5), diary, metrics.MAE(), holdout=0, delay=3)
    assert diary.story() == "p0 p1 p2 l0 p3 l1 p4 l2 l3 l4 f"
    assert report.prequential == pytest.approx((0 + 0 + 0 + 1 + 2) / 5)


def test_a_task_is_flushed_and_scored_just_after_its_last_label():
    diary, tasks = Diary(), small_tasks([3, 3], [3, 3], [3])
    report = continual_val_score(tasks, diary, metrics.MAE(), delay=3, matrix=True)
    assert diary.story() == "p0 p1 p2 l0 p3 l1 f tA p4 l2 l3 f tB tA l4 f tC tA tB"
    assert (report.matrix, report.fe, report.notes) == (((2,), (4, 4), (5, 5, 5)), 2, ())


def test_tasks_end_in_order_and_overtaking_labels_are_noted():
    diary, tasks = Diary(), small_tasks([5, 1], [1, 1], [1, 1])
    report = continual_val_score(tasks, diary, metrics.MAE(), delay="wait")
    assert diary.story() == "p0 p1 l1 p2 l2 p3 l3 p4 l0 f tA f tB l4 p5 l5 f tC tA tB"
    assert (report.diagonal, report.final) == ((4, 4, 6), (6, 6, 6))
    assert report.notes[0].startswith("2 labels came before the last label of an earlier task")


def test_the_iterator_reports_on_the_tasks_that_have_ended():
    tasks = small_tasks([4, 4], [4, 4], [4, 4])
    reports = list(iter_continual_val_score(tasks, Diary(), metrics.MAE(), delay=4))
    assert [(r.tasks, r.boundaries, r.final, r.rows) for r in reports] == [
        (("A",), (), (2,), 5),
        (("A", "B"), (2,), (4, 4), 6),
        (("A", "B", "C"), (2, 4), (6, 6, 6), 6),
    ]
    assert [r.prequential for r in reports] == pytest.approx([0, 0, (1 + 2) / 6])
    assert reports[0].notes == ("There is no FE, because there is only one task.",)
    stepped = iter_continual_val_score(tasks, Diary(), metrics.MAE(), step=2, delay=4)
    assert [report.tasks for report in stepped] == [("A", "B"), ("A", "B", "C")]


def test_once_a_task_returns_only_the_last_report_follows():
    diary, rows = Diary(), [({"i": i}, 0.0, {"task": task}) for i, task in enumerate("abca")]
    (report,) = iter_continual_val_score(rows, diary, metrics.MAE(), holdout=0, delay=9)
    assert diary.story() == "p0 p1 p2 p3 l0 l1 l2 l3 f"
    assert (report.tasks, report.fe) == (("a", "b", "c"), None)


@pytest.mark.parametrize("name", ["adaptive late regressor", "replay regressor"])
@pytest.mark.parametrize("delay", [1, 25, 500])
def test_labels_in_order_leave_the_held_out_scores_as_they_were(name, delay):
    rows = [({"u": x["u"]}, y, keywords) for x, y, keywords in timed_rows()]
    prompt, late = (
        continual_val_score(
            rows, LEARNERS[name](), metrics.MSE(), matrix=True, task_aware=True, delay=wait
        )
        for wait in (None, delay)
    )
    assert (late == prompt) == (delay == 1)
    assert dataclasses.replace(late, prequential=prompt.prequential, curve=prompt.curve) == prompt


def test_a_default_learner_measures_the_delay_and_its_shared_answer_does_not_change():
    rows = [({"u": x["u"]}, y, keywords) for x, y, keywords in timed_rows()]
    model = driftcl.AdaptiveRegressor()
    late = continual_val_score(rows, model, metrics.MSE(), delay=26)
    prompt = continual_val_score(rows, model.clone(), metrics.MSE())
    assert (late.ge, late.fe) == (prompt.ge, prompt.fe)
    assert model.current_delay == pytest.approx(20, abs=2)  # a fifth of the 25 rows is held out


def test_a_warm_up_does_not_change_what_a_default_learner_does():
    rows = [({"u": x["u"]}, y, keywords) for x, y, keywords in timed_rows()]
    models = {warm_up: driftcl.AdaptiveRegressor() for warm_up in (0, 100)}
    for warm_up, model in models.items():
        continual_val_score(rows, model, metrics.MSE(), warm_up=warm_up)
    assert state(models[0]) == state(models[100])


def test_the_warm_up_covers_the_first_rows_and_not_the_first_labels():
    diary, tasks = Diary(), small_tasks([9, 9, 1, 1, 1])
    report = continual_val_score(tasks, diary, metrics.MAE(), delay="wait", warm_up=2)
    assert diary.story() == "p0 p1 p2 l2 p3 l3 p4 l4 l0 l1 f tA"
    assert report.prequential == pytest.approx((0 + 1 + 2) / 3)


def test_the_curve_counts_a_row_where_it_was_predicted():
    rows = [({"i": i}, float(i // 20)) for i in range(50)]
    report = continual_val_score(rows, Diary(), metrics.MAE(), holdout=0, delay=100)
    assert report.curve == ((20, 0), (40, 1), (50, 2))


def test_held_out_rows_move_the_clock_and_are_never_learnt():
    diary = Diary()
    continual_val_score(counted_rows(200), diary, metrics.MAE(), holdout=0.5, delay=10)
    assert sorted(diary.rows("learn") + diary.rows("test")) == list(range(200))
    story, kept = diary.story().split(), diary.rows("learn")
    for i in kept:
        predicted_before = [word for word in story[: story.index(f"l{i}")] if word[0] == "p"]
        assert predicted_before == [f"p{j}" for j in kept if j < i + 10]


def test_compare_gives_each_model_what_it_would_get_alone():
    models = {
        "adaptive": Narrow(driftcl.AdaptiveRegressor()),
        "mean": dummy.StatisticRegressor(stats.Mean()),
    }
    options = {"moment": "time", "delay": "span", "matrix": True, "warm_up": 5}
    comparison = compare(iter(timed_rows()), models, metrics.MAE(), quiet=True, **options)
    for name, model in models.items():
        assert comparison[name] == continual_val_score(
            timed_rows(), model, metrics.MAE(), **options
        )


class Vandal(base.Regressor):
    def predict_one(self, x):
        assert x.pop("tags").pop() == x.pop("i")

    def learn_one(self, x, y):
        self.predict_one(x)


@pytest.mark.parametrize("kind", [dict, types.MappingProxyType])
def test_a_model_that_changes_rows_harms_nobody(kind):
    rows = [(kind({"i": i, "tags": [i]}), 0.0, {"task": 1, "w": 2}) for i in range(6)]
    before = copy.deepcopy([(dict(x), y, keywords) for x, y, keywords in rows])
    compare(rows, {"a": Vandal(), "b": Vandal()}, metrics.MAE(), quiet=True, holdout=0, delay=2)
    assert rows == before


def test_a_stream_may_reuse_its_dict():
    x, diary = {}, Diary()
    rows = ((x.update(i=i) or x, 0.0) for i in range(4))
    continual_val_score(rows, diary, metrics.MAE(), holdout=0, delay=3)
    assert diary.rows("learn") == [0, 1, 2, 3]


def test_only_waiting_rows_are_kept():
    class Token:
        pass

    alive, counts = weakref.WeakSet(), []

    def rows():
        for i in range(1000):
            alive.add(token := Token())
            counts.append(len(alive))
            yield {"token": token, "wait": 10_000 if i == 0 else 10}, 0.0

    model = dummy.StatisticRegressor(stats.Mean())
    continual_val_score(rows(), model, metrics.MAE(), holdout=0, delay="wait")
    assert 11 <= max(counts) <= 14


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"delay": -1}, ValueError, "delay must not be negative, but is -1"),
        ({"delay": -np.inf}, ValueError, "delay must not be negative, but is -inf"),
        ({"delay": -MINUTE, "moment": "t"}, ValueError, "delay must not be negative"),
        ({"delay": np.timedelta64(-1, "s"), "moment": "t"}, ValueError, "must not be negative"),
        ({"delay": math.nan}, ValueError, "delay is missing: nan"),
        ({"delay": np.timedelta64("NaT"), "moment": "t"}, ValueError, "delay is missing"),
        ({"delay": True}, TypeError, "delay must be a number, .* not bool"),
        ({"delay": [1]}, TypeError, "delay must be a number, .* not list"),
        ({"delay": START}, TypeError, "delay must be a number, .* not datetime"),
        ({"delay": MINUTE}, TypeError, "delay is a timedelta, so moment="),
        ({"delay": np.timedelta64(1, "s")}, TypeError, "delay is a timedelta, so moment="),
        ({"delay": 1, "moment": 0}, TypeError, "moment must be a feature's name .* not int"),
        ({"moment": START}, TypeError, "moment must be a feature's name"),
    ],
)
def test_a_bad_option_is_refused_before_a_row_is_read(options, error, cause):
    rows = iter(counted_rows(1))
    with pytest.raises(error, match=cause):
        iter_continual_val_score(rows, Diary(), metrics.MAE(), **options)
    assert list(rows)


@pytest.mark.parametrize(
    ("first", "second", "error", "cause"),
    [
        ((0, 1), (1, -2), ValueError, "delay of row 2 must not be negative"),
        ((0, 1), (1, math.nan), ValueError, "delay of row 2 is missing: nan"),
        ((0, 1), (1, None), ValueError, "delay of row 2 is missing: None"),
        ((0, 1), (1, "3"), TypeError, "delay of row 2 must be a number .* not str '3'"),
        ((0, 1), (1,), ValueError, "delay='wait' names a feature that row 2 lacks"),
        ((0, 1), (), ValueError, "moment='t' names a feature that row 2 lacks"),
        ((0, 1), (math.nan, 1), ValueError, "moment of row 2 is missing"),
        ((0, 1), (math.inf, 1), ValueError, "moment of row 2 must be finite"),
        ((0, 1), ("2024-01-01", 1), TypeError, "moment of row 2 must be a number, .* not str"),
        ((0, 1), (1, MINUTE), TypeError, "row 2, timedelta .* added to its moment, int 1"),
        ((0, 1), (START, MINUTE), TypeError, "row 2, datetime .* the one before, int 0"),
        ((START, MINUTE), (START, 5), TypeError, "row 2, int 5, cannot be added"),
        ((START, MINUTE), (pd.NaT, MINUTE), ValueError, "moment of row 2 is missing"),
        ((START, MINUTE), (START.replace(tzinfo=datetime.UTC), MINUTE), TypeError, "row 2.*naive"),
        ((START, MINUTE), (START, datetime.timedelta.max), ValueError, "row 2 is too long"),
    ],
)
def test_a_bad_row_is_named(first, second, error, cause):
    rows = [(dict(zip(["t", "wait"], values, strict=False)), 0.0) for values in (first, second)]
    with pytest.raises(error, match=cause):
        continual_val_score(rows, Diary(), metrics.MAE(), moment="t", delay="wait")


@pytest.mark.parametrize(
    ("delay", "error", "cause"),
    [
        (lambda x, y: MINUTE, TypeError, "delay of row 1 is a timedelta, so moment="),
        ("auto", ValueError, "an evaluator needs the true delay"),
    ],
)
def test_a_likely_mistake_gets_its_remedy(delay, error, cause):
    with pytest.raises(error, match=cause):
        continual_val_score(counted_rows(2), Diary(), metrics.MAE(), delay=delay)
