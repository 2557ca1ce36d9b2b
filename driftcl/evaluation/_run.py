"""One pass over a stream, for one model or several."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

from driftcl.core._checks import check_count, shown
from driftcl.core._protocol import flush
from driftcl.core._tasks import check_task
from driftcl.core._text import with_progress
from driftcl.evaluation._judge import Judge
from driftcl.evaluation._report import Comparison, Report
from driftcl.evaluation._source import EXPECTED, Holdout, Source
from driftcl.streams._base import Pair

CURVE_POINTS = 200


@dataclasses.dataclass
class TaskRecord:
    name: Hashable
    start: int
    given_test: Iterable[Pair] | None
    held_out: list[Pair] = dataclasses.field(default_factory=list)
    rows: int = 0

    @property
    def test(self) -> Iterable[Pair]:
        return self.held_out if self.given_test is None else self.given_test


class Evaluation:
    def __init__(
        self,
        dataset: Any,
        models: Iterable[Any],
        metric: Any,
        *,
        matrix: bool | int = False,
        task_aware: bool = False,
        use_task_ids: bool = True,
        warm_up: int = 0,
        holdout: float = 0.2,
        max_test_rows: int = 1000,
        seed: int | None = 0,
        progress: bool | None = None,
    ) -> None:
        self.judges = [Judge(model, metric, use_task_ids, task_aware) for model in models]
        self.step = int(matrix) if isinstance(matrix, bool) else check_count("matrix", matrix, 0)
        self.holdout = Holdout(holdout, max_test_rows, seed)
        self.warm_up = check_count("warm_up", warm_up, least=0)
        self.source = Source(dataset)
        self.progress = progress
        self.tasks: dict[Hashable, TaskRecord] = {}
        self.rows = 0
        self.first_return: tuple[Hashable, int] | None = None

    def run(self) -> Iterator[None]:
        """Read the stream, pausing whenever every task so far has been scored."""
        current: TaskRecord | None = None
        window_end = self._window()
        rows = with_progress(self.source, "Learning", self.source.size, self.progress)
        for x, y, task, keywords in rows:
            record = self._record(task)
            if record is not current:
                if record.rows and not self.first_return:
                    self.first_return = (task, self.rows)
                if current and not self.first_return and self._end_task(current, is_last=False):
                    yield
                current = self.tasks[task] = record
            if record.given_test is not None or not self.holdout.keeps(
                x, y, record.rows, record.held_out
            ):
                for judge in self.judges:
                    judge.test_then_train(x, y, task, keywords, self.rows >= self.warm_up)
            record.rows += 1
            self.rows += 1
            if self.rows == window_end:
                self._close_windows()
                window_end += self._window()
        if current is None:
            raise ValueError(f"the dataset is empty; {EXPECTED}")
        self._close_windows()
        self._end_task(current, is_last=True)
        yield

    def _record(self, task: Hashable) -> TaskRecord:
        try:
            return self.tasks[task]
        except (KeyError, TypeError):
            pass
        check_task(task, learning=True)
        return TaskRecord(task, self.rows, self.source.test_rows(task))

    def _window(self) -> int:
        """Rows to the curve's next point. In a stream of unknown length the windows widen."""
        return max(20, (self.source.size or 2 * self.rows) // CURVE_POINTS)

    def _close_windows(self) -> None:
        for judge in self.judges:
            judge.close_window(self.rows)

    def _end_task(self, task: TaskRecord, is_last: bool) -> bool:
        in_order = not self.first_return
        scores_all = is_last or bool(self.step and len(self.tasks) % self.step == 0)
        tests = [(record.name, record.test) for record in self.tasks.values()] if scores_all else []
        for judge in self.judges:
            flush(judge.model)
            for sheet in judge.sheets:
                if in_order:
                    sheet.diagonal.append(sheet.score(task.name, task.test))
                if scores_all:
                    sheet.add_row(tests, in_order)
        return scores_all

    def report(self, judge: Judge) -> Report:
        layout = (not self.first_return, bool(self.step))
        scores = judge.shared.scores(*layout)
        return Report(
            **vars(scores),
            metric=judge.scoring.name,
            prequential=judge.prequential,
            curve=tuple(judge.curve),
            task_aware=judge.aware.scores(*layout) if judge.aware else None,
            tasks=tuple(self.tasks),
            boundaries=tuple(record.start for record in self.tasks.values())[1:],
            rows=self.rows,
            held_out=self.holdout.count,
            used_task_ids=judge.used_task_ids,
            unanswered=judge.scoring.unanswered,
            diverged=judge.scoring.diverged,
            notes=(*self._notes(scores.final.count(None)), *judge.notes()),
        )

    def _notes(self, unscored_tasks: int) -> Iterator[str]:
        if self.first_return:
            task, row = self.first_return
            yield (
                f"There is no FE, because the tasks interleave: {shown(task)} returns at row "
                f"{row + 1:,}, and FE needs a moment at which each task is finished."
            )
        elif len(self.tasks) == 1:
            yield "There is no FE, because there is only one task."
        if unscored_tasks:
            yield f"{unscored_tasks:,} of {len(self.tasks):,} tasks have no held-out score."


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
        Any one River metric. It is copied, not updated.
    **options
        `matrix=False`: `True` scores every earlier task after each task, at a cost that is
        quadratic in tasks; a number k does so after every k-th task.

        `task_aware=False`: also score held-out rows with their own task id.

        `use_task_ids=True`: `False` withholds the ids from the model.

        `warm_up=0`: leave this many rows at the start out of the test-then-train score.

        `holdout=0.2`, `max_test_rows=1000`, `seed=0`: the share of a task that is held out when
        it has no test rows, the most that are kept for each task, and the seed of that choice.

        `progress=None`: show a progress bar; by default, only on a terminal.

    Examples
    --------
    >>> from river import dummy, metrics, stats
    >>> from driftcl import evaluation, streams
    >>> tasks = [streams.Task(y, train=[({}, y)] * 10, test=[({}, y)]) for y in (0.0, 4.0)]
    >>> model = dummy.StatisticRegressor(stats.Mean())
    >>> report = evaluation.continual_val_score(tasks, model, metrics.MAE())
    >>> round(report.ge, 6), round(report.fe, 6)
    (2.0, 2.0)
    """
    return finish(Evaluation(dataset, [model], metric, **options))[0]


def iter_continual_val_score(
    dataset: Any, model: Any, metric: Any, step: int = 1, **options: Any
) -> Iterator[Report]:
    """Do as `continual_val_score`, with a `Report` after every `step` tasks and at the end.

    Each report scores all tasks so far. Once a task has returned, only the last report follows.
    """
    options["matrix"] = check_count("step", step)
    evaluation = Evaluation(dataset, [model], metric, **options)
    return (evaluation.report(evaluation.judges[0]) for _ in evaluation.run())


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


def finish(evaluation: Evaluation) -> list[Report]:
    for _ in evaluation.run():
        pass
    return [evaluation.report(judge) for judge in evaluation.judges]
