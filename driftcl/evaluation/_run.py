"""Score one model, or compare several, on a stream of tasks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from driftcl.core._checks import check_count, shown
from driftcl.evaluation._evaluation import Evaluation, finish
from driftcl.evaluation._report import Comparison, Report


def continual_val_score(dataset: Any, model: Any, metric: Any, **options: Any) -> Report:
    """Train a model on a stream of tasks, and report its GE, FE and test-then-train score.

    The model that is passed in is trained. Held-out rows are predicted with `task=SHARED` if it
    takes a task. Its `flush()` is called at the end of each task, until a task returns.

    Parameters
    ----------
    dataset
        A stream, a list of `streams.Task`, or rows shaped `(x, y)` or `(x, y, {"task": id})`.
        A weight may be given as `"w"` beside the id; it affects learning, not scores.
    model
        Any River regressor, classifier or pipeline.
    metric
        A River metric. It is copied, not updated. Of a compound one, such as `MAE() + RMSE()`,
        the report is of the first part, and its `by_metric` has the report of each.
    **options
        `matrix=False`: `True` scores every earlier task after each task, at a cost that is
        quadratic in tasks; a number k does so after every k-th task.

        `task_aware=False`: also score held-out rows with their own task id.

        `use_task_ids=True`: `False` withholds the ids from the model.

        `warm_up=0`: leave this many rows at the start out of the test-then-train score.

        `holdout=0.2`, `max_test_rows=1000`, `seed=0`: the share of a task that is held out when
        it has no test rows, the most that are kept for each task, and the seed of that choice.

        `progress=None`: show a progress bar; by default, only on a terminal.

        `delay=None`: how long each label takes, as in River's `progressive_val_score`. It is a
        number, a `timedelta`, a feature's name or a function of `(x, y)`. A row is predicted on
        arrival, and learnt just before the first row at or past its moment plus its delay, or
        else when the stream ends. A task ends, and is scored, once its last label is learnt.

        `moment=None`: each row's time, as a feature's name or a function of `x`. By default it
        is the row's position in the stream, so `delay=N` puts N − 1 other rows between a row's
        prediction and its label. It is not read without a delay.

    Examples
    --------
    >>> from river import dummy, metrics, stats
    >>> from driftcl import evaluation, streams
    >>> tasks = [streams.Task(y, train=[({}, y)] * 10, test=[({}, y)]) for y in (0.0, 4.0)]
    >>> model = dummy.StatisticRegressor(stats.Mean())
    >>> report = evaluation.continual_val_score(tasks, model, metrics.MAE())
    >>> round(report.ge, 6), round(report.fe, 6)
    (2.0, 2.0)

    Late labels cost the test-then-train score, and here leave the others as they were.

    >>> late = evaluation.continual_val_score(tasks, model.clone(), metrics.MAE(), delay=5)
    >>> round(report.prequential, 2), round(late.prequential, 2), round(late.fe, 6)
    (1.44, 1.78, 2.0)
    """
    return finish(Evaluation(dataset, [model], metric, **options))[0]


def iter_continual_val_score(
    dataset: Any, model: Any, metric: Any, step: int = 1, **options: Any
) -> Iterator[Report]:
    """Do as `continual_val_score`, with a `Report` after every `step` tasks and at the end.

    Each report scores all tasks so far. Once a task has returned, only the last report follows.
    With a `delay`, a task's report comes when its last label is learnt, and leaves out the later
    tasks that have begun by then.
    """
    options["matrix"] = check_count("step", step)
    evaluation = Evaluation(dataset, [model], metric, **options)
    return (evaluation.report(evaluation.evaluators[0]) for _ in evaluation.run())


def compare(
    dataset: Any, models: Mapping[str, Any], metric: Any, *, quiet: bool = False, **options: Any
) -> Comparison:
    """Train a clone of each model on the same rows, in one pass, and print a table.

    Parameters
    ----------
    dataset, metric, **options
        As for `continual_val_score`.
    models
        The models by name. They are left untrained.
    quiet
        Do not print the table.
    """
    if not isinstance(models, Mapping) or not models:
        raise TypeError(f"models must be a dict such as {{'name': model}}, not {shown(models)}")
    clones = [model.clone() for model in models.values()]
    reports = finish(Evaluation(dataset, clones, metric, **options))
    comparison = Comparison(dict(zip(models, reports, strict=True)))
    if not quiet:
        print(comparison)
    return comparison
