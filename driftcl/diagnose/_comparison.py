"""Run the models side by side, and see what late labels would do to them."""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Iterable, Iterator
from typing import Any

from driftcl.diagnose._models import LEARNERS, candidate_models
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
    models = candidate_models(table, wait)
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
    would double the time. Those that measure the delay do, since it changes what they learn.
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
        self._evaluators = {
            name: ModelEvaluator(
                model.clone() if name in LEARNERS else model, metric, self._has_ids, False
            )
            for name, model in models.items()
        }
        self._metrics = {
            name: RunningMetrics(evaluator.scorings) for name, evaluator in self._evaluators.items()
        }

    def beside(self, rows: list[TaskRow]) -> Iterator[TaskRow]:
        """Give the evaluation its rows, and score the same ones that it does."""
        evaluation, answers, ahead, learnt = self._evaluation, {}, 0, []
        others = [name for name in self._evaluators if name not in LEARNERS]
        for i, row in enumerate(rows):
            while ahead < min(i + self._lag, len(rows)):
                answers[ahead], ahead = self._answers(others, *rows[ahead]), ahead + 1
            held_out = evaluation.holdout.count
            yield row
            given = answers.pop(i)
            if evaluation.holdout.count == held_out:
                learnt.append(i)
                self._score(i, given)
        self._learn_again(rows, learnt)

    def _learn_again(self, rows: list[TaskRow], places: list[int]) -> None:
        """Held-out rows are not predicted, or they would seem to be waiting for their labels."""
        unasked, answers = collections.deque(places), {}
        for i in places:
            while unasked and unasked[0] < i + self._lag:
                ahead = unasked.popleft()
                answers[ahead] = self._answers(LEARNERS, *rows[ahead])
            x, y, task = rows[i]
            for name in LEARNERS:
                self._evaluators[name].model.learn_one(x, y, **self._keywords(task))
            self._score(i, answers.pop(i))

    def _keywords(self, task: Any) -> dict[str, Any]:
        return {"task": task} if self._has_ids else {}

    def _answers(self, names: Iterable[str], x: Any, y: Any, task: Any) -> dict[str, Any]:
        keywords, evaluators = self._keywords(task), self._evaluators
        return {n: evaluators[n].answer(y, evaluators[n].predict(x, **keywords)) for n in names}

    def _score(self, place: int, answers: dict[str, Any]) -> None:
        for name, answer in answers.items() if place >= self._evaluation.warm_up else ():
            self._metrics[name].update(answer)

    def scores(self) -> dict[str, float | None]:
        return {name: running.get()[0] for name, running in self._metrics.items()}
