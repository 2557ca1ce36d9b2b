"""Run the models side by side, and see what late labels would do to them."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

from driftcl.diagnose._models import candidate_models, own_learners
from driftcl.diagnose._table import InputTable, RowSample
from driftcl.evaluation import Comparison
from driftcl.evaluation._evaluation import Evaluation, finish
from driftcl.evaluation._evaluator import ModelEvaluator, RunningMetrics
from driftcl.streams._base import TaskRow, TaskStream

HELD_OUT_ROWS = 5000  # in all tasks together
MATRIX_ROWS = 12
LATE = 100


@dataclasses.dataclass
class ModelComparison:
    """`late` has the test-then-train scores with labels `lag` rows late, if that was tried."""

    comparison: Comparison
    ranking: str  # the metric that decides
    models: dict[str, Any]
    lag: int
    late: dict[str, float | None]

    @property
    def ranked(self) -> Comparison:
        return self.comparison.by_metric[self.ranking]


def compare_models(
    table: InputTable,
    sample: RowSample,
    metric: Any,
    ranking: str,
    delay: int | None,
    with_matrix: bool,
) -> ModelComparison:
    n, n_tasks = len(sample.rows), len({task for _, _, task in sample.rows})
    wait = math.ceil((delay or 0) * sample.task_share)  # the other tasks' rows are not here
    models = candidate_models(table.kind, wait, table.columns["Categories"])
    stream = SampleStream(table, sample.rows)
    evaluation = Evaluation(
        stream,
        models.values(),
        metric,
        matrix=math.ceil(n_tasks / MATRIX_ROWS) * with_matrix,
        use_task_ids=table.has_task_ids,
        warm_up=min(500, n // 10),
        max_test_rows=max(1, min(1000, HELD_OUT_ROWS // n_tasks)),
        delay=wait or None,
    )
    # In a panel, a label is late only if its own task has had other rows since.
    lag = min(max(LATE, 3 * n_tasks * table.is_panel), n // 20)
    if delay is None and lag >= 10:
        deciding = next(part for part in metric if type(part).__name__ == ranking)
        stream.late = LateLabels(table, evaluation, models, deciding, lag)
    comparison = Comparison(dict(zip(models, finish(evaluation), strict=True)))
    late = stream.late.scores() if stream.late else {}
    return ModelComparison(comparison, ranking, models, round(lag / sample.task_share), late)


class SampleStream(TaskStream):
    def __init__(self, table: InputTable, rows: list[TaskRow]) -> None:
        super().__init__(table.kind, table.width, len(rows))
        self._list = rows
        self.late: LateLabels | None = None

    def _rows(self) -> Iterator[TaskRow]:
        return self.late.beside(self._list) if self.late else iter(self._list)


class LateLabels:
    """Scores the models on rows that lie `lag` ahead of what they have learnt.

    River's models learn the same whenever the labels come, so they need not learn again, which
    would double the time. Those of driftcl that can be told the delay get a copy that is told.
    """

    def __init__(
        self,
        table: InputTable,
        evaluation: Evaluation,
        models: dict[str, Any],
        metric: Any,
        lag: int,
    ) -> None:
        self._evaluation, self._lag, self._has_ids = evaluation, lag, table.has_task_ids
        self._delayed_models = own_learners(table.kind, lag)
        self._evaluators = {
            name: ModelEvaluator(model, metric, self._has_ids, False)
            for name, model in (models | self._delayed_models).items()
        }
        self._metrics = {
            name: RunningMetrics(evaluator.scorings) for name, evaluator in self._evaluators.items()
        }

    def beside(self, rows: list[TaskRow]) -> Iterator[TaskRow]:
        """Give the evaluation its rows, and score the same ones that it does."""
        evaluation, answers, ahead = self._evaluation, {}, 0
        for i, (x, y, task) in enumerate(rows):
            while ahead < min(i + self._lag, len(rows)):
                answers[ahead], ahead = self._answers(*rows[ahead]), ahead + 1
            held_out = evaluation.holdout.count
            yield x, y, task
            given = answers.pop(i)
            if evaluation.holdout.count == held_out:
                for copy in self._delayed_models.values():
                    copy.learn_one(x, y, **self._keywords(task))
                for name, answer in given.items() if i >= evaluation.warm_up else ():
                    self._metrics[name].update(answer)

    def _keywords(self, task: Any) -> dict[str, Any]:
        return {"task": task} if self._has_ids else {}

    def _answers(self, x: Any, y: Any, task: Any) -> dict[str, Any]:
        keywords = self._keywords(task)
        return {n: e.answer(y, e.predict(x, **keywords)) for n, e in self._evaluators.items()}

    def scores(self) -> dict[str, float | None]:
        return {name: running.get()[0] for name, running in self._metrics.items()}
