"""Frames, notebook tables and reliability."""

import html.parser

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from river import metrics
from sklearn.calibration import calibration_curve

import driftcl
from driftcl import evaluation, plot, streams
from driftcl.evaluation._reliability import reliability_bins

HOSTILE = '<script>alert("&amp;")</script>'


class Page(html.parser.HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def comparison():
    stream = streams.RelatedRegressionTasks(n_tasks=3, n_features=3, seed=0)
    models = {HOSTILE: driftcl.AdaptiveRegressor(), "prox": driftcl.ProxRegressor()}
    return evaluation.compare(stream, models, metrics.MSE(), task_aware=True)


def test_a_comparison_is_a_frame_of_its_models(comparison):
    frame = comparison.to_frame()
    assert list(frame.index) == list(comparison)
    for name, report in comparison.items():
        scores = [report.prequential, report.ge, report.fe, report.task_aware.ge]
        assert list(frame.loc[name]) == [*scores, report.used_task_ids, "MSE"]


def test_a_report_is_a_frame_of_its_tasks(comparison):
    report = comparison["prox"]
    frame = report.to_frame()
    assert tuple(frame.index) == report.tasks
    assert list(frame.mean()) == pytest.approx([report.ge, report.plasticity, report.task_aware.ge])


def test_scores_that_are_undefined_are_nan():
    rows = pd.DataFrame({"x": range(2), "y": range(2), "task": [0, 1]})  # too few to hold one out
    stream = streams.from_frame(rows, "y", task="task")
    report = evaluation.continual_val_score(stream, driftcl.AdaptiveRegressor(), metrics.MAE())
    assert report.to_frame().diagonal.isna().tolist() == [True, True]
    assert np.isnan(evaluation.Comparison({"a": report}).to_frame().fe["a"])


def test_results_show_as_tables_and_names_stay_text(comparison):
    page = Page(comparison)
    assert "table" in page.tags
    assert "script" not in page.tags
    assert HOSTILE in page.texts
    texts = Page(comparison["prox"]).texts
    assert float(texts[texts.index("GE") + 1]) == pytest.approx(comparison["prox"].ge, rel=1e-2)


def test_a_model_shows_its_settings_and_its_alarms():
    rng, model = np.random.default_rng(0), driftcl.AdaptiveRegressor(delay=3)
    x = rng.normal(size=1500)
    y = 5 * x * (np.arange(1500) > 1000) + rng.normal(size=1500)
    model.learn_many(pd.DataFrame({HOSTILE: x}), y)
    page = Page(model)
    cells = dict(zip(page.texts[1::2], page.texts[2::2], strict=False))
    assert (cells["Rows learnt"], cells["delay"]) == ("1,500", "3")
    assert "script" not in page.tags
    assert HOSTILE in page.texts[-1]


def test_the_reliability_picture_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    probabilities = rng.choice([0.04, 0.2, 0.6], 3000)
    y = np.where(rng.random(3000) < probabilities, "fraud", "fine")
    ax = plot.reliability(y, [{"fraud": p, "fine": 1 - p} for p in probabilities], label="fraud")
    observed, predicted = calibration_curve(y, probabilities, pos_label="fraud", n_bins=10)
    np.testing.assert_allclose(ax.containers[0][0].get_data(), [predicted, observed])
    ax.figure.canvas.draw()
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    ("y", "probabilities", "message"),
    [([True], [], "1 labels and 0"), ([True], [1.5], "probability.*1.5"), (["a"], [0.5], "label=")],
)
def test_reliability_refuses_what_it_cannot_draw(y, probabilities, message):
    with pytest.raises(ValueError, match=message):
        plot.reliability(y, probabilities)


@pytest.mark.slow
@pytest.mark.parametrize("make", [driftcl.AdaptiveClassifier, driftcl.BoostedClassifier])
def test_a_class_at_one_in_a_thousand_is_calibrated(make):
    rng, model, n = np.random.default_rng(0), make(delay=250), 100_000
    X = rng.normal(size=(n, 3))
    true = 1 / (1 + np.exp(8 - X @ [1.2, -0.8, 0]))
    y, probabilities = rng.random(n) < true, []
    model.learn_many(X[:20_000], y[:20_000])
    for start in range(20_000, n, 500):
        probabilities += list(
            model.predict_proba_many(X[start : start + 500])[:, model.classes.index(True)]
        )
        model.learn_many(X[start : start + 500], y[start : start + 500])
    for found in reliability_bins(y[20_000:], probabilities, True):
        expected = found.rows * found.predicted
        assert abs(found.hits - expected) < 3 * expected**0.5 + 2
    assert np.mean(probabilities) == pytest.approx(true.mean(), rel=0.25)
