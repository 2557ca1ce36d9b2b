import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from river import conf, metrics

import driftcl
from driftcl import evaluation, plot, streams


@pytest.fixture
def trained():
    tasks = streams.RelatedRegressionTasks(3, 60, 2, test_size=20).tasks
    # Matplotlib would fail on these names if it read them as mathematics.
    tasks = [streams.Task(rf"$\bad{task.name}$", task.train, task.test) for task in tasks]
    model = driftcl.ProxRegressor()
    yield model, evaluation.continual_val_score(tasks, model, metrics.MSE(), matrix=True)
    pyplot.close("all")


def test_the_pictures_show_the_reported_numbers(trained):
    model, report = trained
    named = {r"_$\bad$": report}
    axes = [plot.generalization(named), plot.forgetting(report), plot.curve(named)]
    axes += [plot.matrix(report), plot.coefficients(model, [1])]
    assert axes[0].lines[0].get_ydata()[-1] == report.ge
    assert axes[1].lines[0].get_ydata()[-1] == report.fe
    assert [line.get_xdata()[0] for line in axes[2].lines[:2]] == [60, 120]
    assert np.array_equal(axes[3].images[0].get_array()[-1], report.final)
    assert axes[4].lines[-1].get_ydata()[0] == model.coefficients(model.tasks[0])[1]
    for ax in axes:
        ax.figure.savefig(io.BytesIO())


def test_a_report_without_a_matrix_is_refused():
    stream = streams.RelatedRegressionTasks(2, 5, 2, test_size=2)
    with pytest.raises(ValueError, match="matrix=True"):
        plot.matrix(evaluation.continual_val_score(stream, driftcl.ProxRegressor(), metrics.MSE()))


def test_an_effect_is_the_mean_answer_with_one_feature_set():
    random, model = np.random.default_rng(0), driftcl.BoostedClassifier()
    rows = [{r"$\bad$": v, "sky": "ab"[i % 2]} for i, v in enumerate(random.normal(size=150))]
    model.learn_many(rows, [abs(x[r"$\bad$"]) > 0.7 for x in rows], task="shop")
    curve, levels = (
        plot.effect(model, r"$\bad$", rows[:30], ["shop"]),
        plot.effect(model, "sky", rows),
    )
    for line, task in zip(curve.lines, (None, driftcl.SHARED, "shop"), strict=True):
        value, found = line.get_xydata()[7]
        changed = [x | {r"$\bad$": value} for x in rows[:30]]
        chances = [model.predict_proba_one(x, task)[True] for x in changed]
        assert found == pytest.approx(np.mean(chances))
    assert [tick.get_text() for tick in levels.get_xticklabels()] == ["a", "b"]
    curve.figure.savefig(io.BytesIO())
    with pytest.raises(KeyError, match="none of the rows has a value for the feature 'wind'"):
        plot.effect(model, "wind", rows)
    with pytest.raises(ValueError, match="name a class"):
        plot.effect(model, "sky", rows, label="yes")
    pyplot.close("all")


def test_an_effect_can_be_of_a_nested_feature_a_tag_or_the_hour():
    random, model, rows = np.random.default_rng(0), driftcl.AdaptiveRegressor(), []
    for i in range(1200):
        when, tags = datetime.datetime(2024, 1, 1, i % 24), ["sale", "new"][: i % 5]
        rows.append({"user": {"age": random.normal()}, "tags": tags, "time": when})
    y = [2 * x["user"]["age"] + 5 * ("new" in x["tags"]) + 3 * (x["time"].hour == 8) for x in rows]
    model.learn_many(rows, y)
    age, tags, hours = (
        plot.effect(model, name, rows[:10]).lines[0].get_xydata()
        for name in ("user.age", "tags", "time")
    )
    assert np.polyfit(*age.T, 1)[0] == pytest.approx(2, abs=0.1)
    assert tags[0, 1] - tags[1, 1] == pytest.approx(5, abs=0.2)
    assert hours[8, 1] - hours[9, 1] == pytest.approx(3, abs=0.2)


def test_a_forecast_is_drawn_in_order_of_time_with_its_interval():
    intervals = [conf.Interval(4, 9), None, conf.Interval(1, 3)]
    ax = plot.forecast([3, 1, 2], [None, 5, 2.5], [6, np.nan, 2], intervals)
    actual, predicted = (line.get_xydata() for line in ax.lines)
    np.testing.assert_equal(actual, [[1, 5], [2, 2.5], [3, np.nan]])
    np.testing.assert_equal(predicted, [[1, np.nan], [2, 2], [3, 6]])
    (band,) = ax.collections[0].get_paths()
    assert set(map(tuple, band.vertices)) == {(2, 1), (2, 3), (3, 4), (3, 9)}
    given = pyplot.subplots()[1]
    assert plot.forecast([1, 2], [1, 2], [1, 2], ax=given) is given
    assert [text.get_text() for text in given.get_legend().get_texts()] == ["actual", "forecast"]
    pyplot.close("all")


@pytest.mark.parametrize("library", [pd, pl])
def test_each_task_gets_a_panel_of_its_own_forecasts(library):
    days = [datetime.datetime(2024, 1, day) for day in range(1, 21) for _ in range(2)]
    X, y = library.DataFrame({"day": days}), np.tile([10.0, 50.0], 20) + np.arange(40) % 3
    tasks, model = [r"$\bad$", "market"] * 20, driftcl.AdaptiveRegressor()
    model.learn_many(X, y, task=tasks)
    predictions = model.predict_many(X, task=tasks)
    intervals = model.predict_interval_many(X, task=tasks)
    panels = plot.forecast(X["day"], y, predictions, intervals, tasks)
    assert panels[1].get_title("left") == "market"
    for i, ax in enumerate(panels):
        assert list(ax.lines[0].get_xdata()) == days[i::2]
        assert list(ax.lines[1].get_ydata()) == list(predictions)[i::2]
        heights = ax.collections[0].get_paths()[0].vertices[:, 1]
        assert set(heights) == set(np.asarray(intervals)[i::2].ravel())
    panels[0].figure.savefig(io.BytesIO())
    pyplot.close("all")


def test_a_forecast_has_at_most_twelve_panels_and_takes_given_ones():
    rows, axes = [range(20)] * 3, pyplot.subplots(4, 3)[1]
    assert plot.forecast(*rows, task=range(20), ax=axes) == list(axes.flat)
    with pytest.raises(ValueError, match="12 tasks to draw, but ax has only 3 axes"):
        plot.forecast(*rows, task=range(20), ax=axes[0])
    pyplot.close("all")


def test_forecasts_that_do_not_match_their_times_are_refused():
    with pytest.raises(ValueError, match="2 times, but predictions has 1 entries"):
        plot.forecast([1, 2], [1, 2], [1])
    with pytest.raises(ValueError, match="a lower and an upper bound"):
        plot.forecast([1, 2], [1, 2], [1, 2], [1, 2])
    with pytest.raises(ValueError, match="no row with a time"):
        plot.forecast([], [], [])
