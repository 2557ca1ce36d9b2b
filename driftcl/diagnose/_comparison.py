"""Run the models on the same rows, with the same labels known, and score them."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from river.datasets.base import REG

from driftcl.core._progress import with_progress
from driftcl.core._protocol import flush
from driftcl.diagnose._lightgbm import LIGHTGBM, RefittedLightGBM, why_left_out
from driftcl.diagnose._models import ADAPTIVE, LEARNERS, candidate_models
from driftcl.diagnose._schedule import Schedule
from driftcl.diagnose._table import InputTable, RowSample
from driftcl.evaluation import Comparison
from driftcl.evaluation._evaluation import Evaluation, finish
from driftcl.evaluation._evaluator import RunningMetrics
from driftcl.evaluation._scoring import scorings
from driftcl.streams._base import TaskRow, TaskStream

MATRIX_ROWS = 12
LATE = 100

Scores = dict[str, float | None]  # by model


@dataclasses.dataclass
class ModelComparison:
    """`scores` are by metric, of the `predictions` for the rows that the `schedule` scores.

    `late` has the `ranking` metric's with labels `lag` rows late, if that was tried. GE and FE are
    in `held_out`, a pass of its own with its own `models`, since it cannot learn every row.
    """

    sample: RowSample
    schedule: Schedule
    predictions: dict[str, list[Any]]
    scores: dict[str, Scores]
    ranking: str
    lag: int
    late: Scores
    held_out: Comparison
    models: dict[str, Any]
    note: str | None

    def is_bigger_better(self, metric: str) -> bool:
        return self.held_out.by_metric[metric][ADAPTIVE].bigger_is_better

    def held_out_score(self, metric: str, model: str, name: str) -> float | None:
        return getattr(self.held_out.by_metric[metric].get(model), name, None)


class Backtest:
    """LightGBM starts at once, on another thread. It frees the GIL, so other work can go on."""

    def __init__(
        self, table: InputTable, sample: RowSample, delay: int | None, horizon: int | None
    ) -> None:
        self._table, self._sample, n = table, sample, len(sample.rows)
        self._schedules = [Schedule(table, sample, delay, horizon)]
        # In a panel, a label is late only if its own task has had other rows since.
        lag = min(max(LATE, 3 * len({it[2] for it in sample.rows}) * table.is_panel), n // 20)
        self._lag = round(lag / sample.task_share)
        if lag >= 10 and delay is None and not self._schedules[0].has_batches:
            self._schedules.append(Schedule(table, sample, self._lag, None))
        thread = ThreadPoolExecutor(1)
        self._refitted = [thread.submit(_refitted, table, sample, it) for it in self._schedules]
        thread.shutdown(wait=False)

    def results(
        self, metric: Any, ranking: str, held_out_sample: RowSample, with_matrix: bool
    ) -> ModelComparison:
        table, sample, schedule = self._table, self._sample, self._schedules[0]
        replayed = [_replayed(table, sample, it, schedule.delay) for it in self._schedules]
        models = candidate_models(table, schedule, schedule.delay)
        held_out = _held_out(table, held_out_sample, models, metric, with_matrix)
        found = [
            {name: online[name] for name in LEARNERS} | refitted.result() | online
            for online, refitted in zip(replayed, self._refitted, strict=True)
        ]
        targets = [y for _, y, _ in sample.rows[schedule.first :]]
        scores, *others = (
            _scores(it, targets, schedule.is_scored, metric, models[ADAPTIVE]) for it in found
        )
        late, note = others[0][ranking] if others else {}, why_left_out(table, schedule)
        return ModelComparison(
            sample, schedule, found[0], scores, ranking, self._lag, late, held_out, models, note
        )


def _refitted(table: InputTable, sample: RowSample, schedule: Schedule) -> dict[str, list[Any]]:
    if why_left_out(table, schedule):
        return {}
    return {LIGHTGBM: RefittedLightGBM(table, sample.rows, schedule).predictions()}


def _replayed(
    table: InputTable, sample: RowSample, schedule: Schedule, delay: int
) -> dict[str, list[Any]]:
    """`delay` is what the learners are told, which is only what the user gave."""
    rows = [(x, y, {"task": task} if table.has_task_ids else {}) for x, y, task in sample.rows]
    turns, found, models = list(schedule.turns()), {}, candidate_models(table, schedule, delay)
    for name, model in with_progress(models.items(), "Comparing the models", len(models)):
        predict = model.predict_one if table.kind == REG else model.predict_proba_one
        answers, n_learnt = [], 0
        for known, start, stop in turns:
            for i in range(n_learnt, known):
                model.learn_one(rows[i][0], rows[i][1], **rows[i][2])
                if not table.is_panel and sample.rows[i][2] != sample.rows[i + 1][2]:
                    flush(model)
            n_learnt = known
            if start >= schedule.first:
                answers += [predict(x, **task) for x, _, task in rows[start:stop]]
            elif name in LEARNERS:  # they measure the delay from their predictions
                for x, _, task in rows[start:stop]:
                    predict(x, **task)
        found[name] = answers
    return found


def _scores(
    predictions: dict[str, list[Any]], targets: list[Any], is_scored: Any, metric: Any, model: Any
) -> dict[str, Scores]:
    """A model that has diverged gets none."""
    found: dict[str, Scores] = {}
    for name, answers in predictions.items():
        parts = scorings(metric, model)
        pairs = itertools.compress(zip(targets, answers, strict=True), is_scored)
        running = RunningMetrics(parts, ([it.pair(*pair) for it in parts] for pair in pairs))
        for part, score in zip(parts, running.get(), strict=True):
            found.setdefault(part.name, {})[name] = None if part.diverged else score
    return found


def _held_out(
    table: InputTable, sample: RowSample, models: dict[str, Any], metric: Any, with_matrix: bool
) -> Comparison:
    n_tasks = len({task for _, _, task in sample.rows})
    evaluation = Evaluation(
        SampleStream(table, sample.rows),
        models.values(),
        metric,
        matrix=math.ceil(n_tasks / MATRIX_ROWS) * with_matrix,
        use_task_ids=table.has_task_ids,
        warm_up=len(sample.rows),
    )
    return Comparison(dict(zip(models, finish(evaluation), strict=True)))


class SampleStream(TaskStream):
    def __init__(self, table: InputTable, rows: list[TaskRow]) -> None:
        super().__init__(table.kind, table.width, len(rows))
        self._list = rows

    def _rows(self) -> Iterator[TaskRow]:
        return iter(self._list)
