"""One pass over a stream, in which each model is tested, taught and scored on tasks."""

from __future__ import annotations

import collections
import dataclasses
import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

from driftcl.core._checks import check_count, shown
from driftcl.core._progress import with_progress
from driftcl.core._protocol import flush
from driftcl.core._tasks import check_task
from driftcl.evaluation._clock import Clock, check_moment_option
from driftcl.evaluation._delay_queue import DelayedRow, DelayQueue, copied
from driftcl.evaluation._evaluator import ModelEvaluator
from driftcl.evaluation._report import Report
from driftcl.evaluation._source import EXPECTED, Holdout, Source
from driftcl.evaluation._visits import TaskRecord, Visit

CURVE_POINTS = 200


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
        delay: Any = None,
        moment: Any = None,
    ) -> None:
        self.evaluators = [
            ModelEvaluator(model, metric, use_task_ids, task_aware) for model in models
        ]
        self.step = int(matrix) if isinstance(matrix, bool) else check_count("matrix", matrix, 0)
        self.holdout = Holdout(holdout, max_test_rows, seed)
        self.warm_up = check_count("warm_up", warm_up, least=0)
        check_moment_option(moment)
        self.clock = None if delay is None else Clock(moment, delay)
        self.waiting = DelayQueue(keeps_order=bool(self.clock and self.clock.has_constant_delay))
        self.source = Source(dataset)
        self.progress = progress
        self.tasks: dict[Hashable, TaskRecord] = {}
        self.ending: collections.deque[Visit] = collections.deque()  # read, not yet scored
        self.n_ended = 0
        self.latest: Hashable = None  # the task of the visit that ended last
        self.overtaking_labels = 0
        self.rows = 0
        self.first_return: tuple[Hashable, int] | None = None

    def run(self) -> Iterator[None]:
        """Read the stream, pausing whenever every task that has ended has been scored."""
        visit: Visit | None = None
        clock, window_end = self.clock, self._window()
        rows = with_progress(self.source, "Learning", self.source.size, self.progress)
        for x, y, task, keywords in rows:
            record = self._record(task)
            if visit is None or record is not visit.task:
                if record.rows and not self.first_return:
                    self.first_return = (task, self.rows)
                if visit:
                    self.ending.append(visit)
                    yield from self._end_learnt_visits()
                visit, self.tasks[task] = Visit(record), record
            if clock:
                x = copied(x)  # a `moment` function may take its column out of the row
                now, due = clock.read(x, y, self.rows)
                yield from self._learn(self.waiting.take_due(now))
            if not self._holds_out(x, y, record):
                if clock:
                    self.waiting.add(self._predict(x, y, visit, keywords), self.rows, due)
                else:
                    for evaluator in self.evaluators:
                        evaluator.test_then_train(x, y, task, keywords, self.rows >= self.warm_up)
            record.rows += 1
            visit.rows += 1
            self.rows += 1
            if self.rows == window_end:
                self._close_windows()
                window_end += self._window()
        if visit is None:
            raise ValueError(f"the dataset is empty; {EXPECTED}")
        self._close_windows()
        yield from self._learn(self.waiting.take_all())
        self._end_visit(visit, is_last=True)
        yield

    def _holds_out(self, x: Any, y: Any, record: TaskRecord) -> bool:
        if record.given_test is not None:
            return False
        if (place := self.holdout.place(x, y, record.rows, record.held_out)) is not None:
            record.unscored.add(place)
        return place is not None

    def _predict(self, x: Any, y: Any, visit: Visit, keywords: Mapping[str, Any]) -> DelayedRow:
        task, is_scored = visit.task.name, self.rows >= self.warm_up
        answers = [
            evaluator.test(copied(x), y, task, keywords, is_scored) for evaluator in self.evaluators
        ]
        visit.waiting += 1
        return DelayedRow(x, y, visit, keywords, answers)

    def _learn(self, rows: Iterable[DelayedRow]) -> Iterator[None]:
        """Learn rows whose labels have come, pausing as `run` does."""
        for x, y, visit, keywords, answers in rows:
            for evaluator, answer in zip(self.evaluators, answers, strict=True):
                evaluator.train(copied(x), y, visit.task.name, keywords, answer)
            visit.waiting -= 1
            if self.ending:
                self.overtaking_labels += visit is not self.ending[0]
                yield from self._end_learnt_visits()

    def _end_learnt_visits(self) -> Iterator[None]:
        """Visits end in order, each as soon as it has no label left to wait for."""
        while self.ending and not self.ending[0].waiting:
            if self._end_visit(self.ending.popleft(), is_last=False):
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
        for evaluator in self.evaluators:
            evaluator.close_window(self.rows)

    def _end_visit(self, visit: Visit, is_last: bool) -> bool:
        """Score what is due, and say whether that was every task so far."""
        task, in_order = visit.task, not self.first_return
        task.ended_visits += 1
        self.n_ended += task.ended_visits == 1
        self.latest = task.name
        scores_all = is_last or bool(in_order and self.step and self.n_ended % self.step == 0)
        tests = {record.name: record.test for record in self._ended()} if scores_all else {}
        due = task.due_after(visit) if task.ended_visits > 1 and not is_last else None
        for evaluator in self.evaluators:
            if in_order or is_last:
                flush(evaluator.model)
            for held_out in evaluator.holdout_scores:
                if scores_all:
                    held_out.add_row(tests, task.name)
                elif due is None:
                    held_out.diagonal[task.name] = held_out.score(task.name, task.test)
                else:
                    held_out.revisit(task.name, due)
        return scores_all

    def _ended(self) -> Iterator[TaskRecord]:
        return itertools.islice(self.tasks.values(), self.n_ended)

    def report(self, evaluator: ModelEvaluator) -> Report:
        first, *others = (self._report(evaluator, part) for part in range(len(evaluator.scorings)))
        return dataclasses.replace(first, _others=tuple(others))

    def _report(self, evaluator: ModelEvaluator, part: int) -> Report:
        tasks, scoring = tuple(record.name for record in self._ended()), evaluator.scorings[part]
        last = tasks.index(self.latest) if self.first_return else -1
        layout = (part, tasks, last, bool(self.step) and not self.first_return)
        scores = evaluator.shared.scores(*layout)
        return Report(
            **vars(scores),
            metric=scoring.name,
            prequential=evaluator.prequential[part],
            curve=tuple(evaluator.curves[part]),
            task_aware=evaluator.aware.scores(*layout) if evaluator.aware else None,
            tasks=tasks,
            boundaries=tuple(record.start for record in self._ended())[1:],
            rows=self.rows,
            held_out=self.holdout.count,
            used_task_ids=evaluator.used_task_ids,
            unanswered=scoring.unanswered,
            diverged=scoring.diverged,
            notes=(*self._notes(scores.final.count(None)), *evaluator.notes(part)),
        )

    def _notes(self, unscored_tasks: int) -> Iterator[str]:
        if self.first_return:
            task, row = self.first_return
            yield (
                f"The tasks interleave: {shown(task)} returns at row {row + 1:,}. So FE compares "
                "each task's final score with its score when its last visit ended."
            )
        elif self.n_ended == 1:
            yield "There is no FE, because there is only one task."
        if count := self.overtaking_labels:
            yield (
                f"{count:,} label{'s' * (count > 1)} came before the last label of an earlier "
                "task, which was thus scored late; FE may understate what was forgotten."
            )
        if unscored_tasks:
            yield f"{unscored_tasks:,} of {self.n_ended:,} tasks have no held-out score."


def finish(evaluation: Evaluation) -> list[Report]:
    for _ in evaluation.run():
        pass
    return [evaluation.report(evaluator) for evaluator in evaluation.evaluators]
