import io

import numpy as np
import pytest
from matplotlib import pyplot
from river import metrics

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
