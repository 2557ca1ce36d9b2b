import copy
import math

import pytest
from river import base, dummy, linear_model, metrics, multiclass, preprocessing, stats, utils

import driftcl
from driftcl import SHARED, streams
from driftcl.evaluation import compare, continual_val_score, iter_continual_val_score


class Scripted(base.Classifier):
    """After task i it gets `table[i][j]` of task j's ten test rows right."""

    def __init__(self, table):
        self.table, self.learnt = table, 0

    def learn_one(self, x, y):
        self.learnt = x["task"]

    def predict_one(self, x):
        return "row" in x and x["row"] < self.table[self.learnt][x["task"]]


def scripted_tasks(n):
    tests = [[({"task": j, "row": i}, True) for i in range(10)] for j in range(n)]
    return [streams.Task(j, [({"task": j}, True)], tests[j]) for j in range(n)]


class Spy(base.Regressor):
    def __init__(self, value=0.0):
        self.value, self.learnt, self.asked, self.flushes = value, [], [], []

    def learn_one(self, x, y, w=1.0, task=None):
        self.learnt.append((x.get("i"), w, task))

    def predict_one(self, x, task=None):
        self.asked.append((x.get("i"), task))
        return self.value

    def flush(self):
        self.flushes.append(len(self.learnt))


def rows(tasks):
    return [({"i": i}, 1.0, {"task": task}) for i, task in enumerate(tasks)]


def test_every_score_by_hand():
    table = [[8], [9, 7], [5, 6, 10]]
    report = continual_val_score(
        scripted_tasks(3), Scripted(table), metrics.Accuracy(), matrix=True
    )
    assert report.matrix == ((0.8,), (0.9, 0.7), (0.5, 0.6, 1.0))
    assert (report.ge, report.fe, report.backward_transfer) == pytest.approx((0.7, 0.2, -0.2))
    assert report.forgetting == pytest.approx(0.25)
    assert (report.plasticity, report.stability) == pytest.approx((2.5 / 3, -0.4 / 3))
    assert report.history[1] == pytest.approx((2, 0.8, -0.1))
    assert (report.prequential, report.boundaries, report.used_task_ids) == (0, (1, 2), False)


def test_the_iterator_reports_after_each_task():
    model = Scripted([[9], [5, 7]])
    first, second = iter_continual_val_score(scripted_tasks(2), model, metrics.Accuracy())
    assert (first.ge, first.fe, second.fe) == (0.9, None, pytest.approx(0.4))


def test_the_cost_is_linear_without_the_matrix():
    tasks, spy = [streams.Task(j, [({}, 1.0)], [({}, 1.0)]) for j in range(30)], Spy()
    report = continual_val_score(tasks, spy, metrics.MSE())
    assert spy.asked.count((None, SHARED)) == 30 + 29
    assert (report.matrix, report.forgetting, report.fe) == (None, None, 0)


def test_held_out_rows_are_bounded_seeded_spread_out_and_never_learnt():
    spy, again = Spy(), Spy()
    for model in (spy, again):
        report = continual_val_score(rows("a" * 3000), model, metrics.MSE(), max_test_rows=50)
    tested = {i for i, task in spy.asked if task is SHARED}
    assert len(tested) == 50
    assert 15 < sum(i > 1500 for i in tested) < 35
    assert tested.isdisjoint(i for i, _, _ in spy.learnt)
    assert report.held_out == 3000 - len(spy.learnt)
    assert spy.asked == again.asked


def test_fe_where_tasks_return_is_from_each_last_visit_by_hand():
    targets = [("a", 0.0), ("b", 10.0), ("a", 2.0), ("c", 7.0), ("b", 6.0)]
    data = [({}, y, {"task": task}) for task, y in targets for _ in range(20)]
    last_value = dummy.StatisticRegressor(stats.Shift(0))
    report = continual_val_score(data, last_value, metrics.MSE(), holdout=0.5, matrix=True)
    twos = (report.final[0] - 36) / (16 - 36)  # the share of a's test rows from its second visit
    assert 0 < twos < 1
    assert report.diagonal == pytest.approx((4 * (1 - twos), report.final[1], 0))
    # The stream ends on b, which has had no time to be forgotten.
    assert report.fe == pytest.approx((report.final[0] - report.diagonal[0] + 1) / 2)
    assert report.ge == pytest.approx(report.plasticity + report.stability)
    assert (report.last, report.matrix, report.backward_transfer) == (1, None, report.fe)
    assert "interleave: 'a' returns at row 41" in report.notes[0]


@pytest.mark.parametrize("delay", [None, 7])
def test_fe_costs_a_few_predictions_a_row_however_often_tasks_alternate(delay):
    spy = Spy()
    report = continual_val_score(rows("ab" * 1000), spy, metrics.MAE(), delay=delay)
    assert (report.ge, report.fe, report.diagonal) == (1, 0, (1, 1))
    assert len(spy.asked) < 3 * 2000


def test_given_test_rows_are_scored_again_where_tasks_interleave():
    tasks = [streams.Task(y, [({}, y)] * 300, (({}, y),) * 50) for y in (0.0, 4.0)]
    last_value = dummy.StatisticRegressor(stats.Shift(0))
    report = continual_val_score(streams.TaskSequence(tasks, True), last_value, metrics.MAE())
    assert (report.diagonal, report.fe) == ((0, 0), 4)


@pytest.mark.parametrize("options", [{}, {"delay": 5, "matrix": True, "task_aware": True}])
def test_each_part_of_a_compound_metric_scores_as_it_would_alone(options):
    stream = streams.RelatedClassificationTasks(n_tasks=3, task_size=60, n_features=3, seed=0)
    parts = [metrics.Accuracy(), metrics.LogLoss(), metrics.F1(), metrics.F1(pos_val=False)]
    models = {"model": linear_model.LogisticRegression()}
    together = compare(stream, models, parts[0] + parts[1] + parts[2] + parts[3], **options)
    assert list(together.by_metric) == ["Accuracy", "LogLoss", "F1", "F1 2"]
    assert together["model"].ge == together["model"].by_metric["Accuracy"].ge
    for part, (name, found) in zip(parts, together.by_metric.items(), strict=True):
        alone = compare(stream, models, part, **options)["model"]
        assert vars(found["model"]) == vars(alone) | {"metric": name}
        assert f"{name} (" in repr(together)
        assert f"{name} (" in together._repr_html_()
    assert together.to_frame().metric.tolist() == list(together.by_metric)


def test_a_compound_metric_takes_one_pass():
    spy = Spy(3.0)
    report = continual_val_score(iter(rows("aaa")), spy, metrics.MAE() + metrics.MSE(), holdout=0)
    assert [part.prequential for part in report.by_metric.values()] == [2, 4]
    assert len(spy.asked) == 3
    assert "MSE: GE n/a" in repr(report)


def test_ids_weights_and_flush_reach_the_end_of_a_pipeline():
    data = [({"i": 0}, 1.0, {"task": task, "w": 2}) for task in "aab"]
    before, spy = copy.deepcopy(data), Spy()
    report = continual_val_score(
        data, preprocessing.StandardScaler() | spy, metrics.MAE(), holdout=0
    )
    assert [row[1:] for row in spy.learnt] == [(2, "a"), (2, "a"), (2, "b")]
    assert (spy.flushes, report.used_task_ids, report.ge, data) == ([2, 3], True, None, before)


def test_ids_can_be_withheld():
    spy = Spy()
    report = continual_val_score(rows("a" * 20 + "b" * 20), spy, metrics.MAE(), use_task_ids=False)
    assert {task for _, _, task in spy.learnt} == {None}
    assert not report.used_task_ids


def test_task_aware_scores_tell_the_model_the_task():
    stream = streams.RelatedRegressionTasks(3, 600, 3, delta=1.5, noise_variance=0.01, test_size=50)
    report = continual_val_score(stream, driftcl.ProxRegressor(), metrics.MSE(), task_aware=True)
    assert report.task_aware.ge < 0.1 < 1 < report.ge


def test_ids_pass_through_one_vs_rest():
    model = multiclass.OneVsRestClassifier(driftcl.ProxClassifier())
    assert continual_val_score(rows("aabb"), model, metrics.Accuracy()).used_task_ids
    assert model.classifiers[1.0].tasks == ["a", "b"]


@pytest.mark.parametrize(
    ("value", "counts", "cause"),
    [(None, (3, 0), "no answer"), (math.nan, (0, 3), "diverged"), (1e200, (0, 3), "diverged")],
)
def test_unusable_predictions_are_counted(value, counts, cause):
    report = continual_val_score(rows("aaa"), Spy(value), metrics.MSE(), holdout=0)
    assert (report.unanswered, report.diverged, report.prequential) == (*counts, None)
    assert cause in repr(report)


@pytest.mark.parametrize("metric", [metrics.LogLoss, metrics.ROCAUC, metrics.F1])
def test_word_labels_get_the_right_score_or_an_error(metric):
    flags = [({"x": math.sin(i)}, math.sin(i) + math.cos(7 * i) > 0) for i in range(1, 300)]
    words = [(x, "yes" if y else "no") for x, y in flags]
    expected = continual_val_score(flags, driftcl.ProxClassifier(), metric()).ge
    if metric is not metrics.LogLoss:
        with pytest.raises(ValueError, match="pos_val='yes'"):
            continual_val_score(words, driftcl.ProxClassifier(), metric())
    named = metric() if metric is metrics.LogLoss else metric(pos_val="yes")
    assert continual_val_score(words, driftcl.ProxClassifier(), named).ge == pytest.approx(expected)


def test_a_rolling_metric_keeps_its_window():
    data = [({}, y) for y in (9.0, 1.0, 3.0)]
    metric = utils.Rolling(metrics.MAE, window_size=2)
    assert continual_val_score(data, Spy(), metric, holdout=0).prequential == pytest.approx(2)


@pytest.mark.parametrize("dataset", [({"x": 1.0}, 2.0), {"x": 1.0}, [], 3, [({}, 1, 2)]], ids=str)
def test_a_wrong_dataset_is_told_the_expected_shape(dataset):
    with pytest.raises((TypeError, ValueError), match=r"\(x, y\)"):
        continual_val_score(dataset, Spy(), metrics.MSE())


def test_compare_trains_clones_on_the_same_rows_in_one_pass(capsys):
    stream = streams.RelatedRegressionTasks(3, 100, 3)
    models = {
        "river": linear_model.LinearRegression(),
        "prox": driftcl.ProxRegressor(),
        "mean": dummy.StatisticRegressor(stats.Mean()),
    }
    comparison = compare(iter(stream.with_tasks()), models, metrics.MSE())
    assert not models["river"].weights
    for name, model in models.items():
        alone = continual_val_score(list(stream.with_tasks()), model, metrics.MSE())
        assert (comparison[name].ge, comparison[name].fe) == (alone.ge, alone.fe)
    line = capsys.readouterr().out.splitlines()[4].split()
    assert (line[0], line[2], line[-1]) == ("prox", f"{comparison['prox'].ge:#.4g}", "yes")
