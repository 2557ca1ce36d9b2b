"""Train one model and keep its scores."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from driftcl.core._protocol import takes, takes_task, task_column
from driftcl.core._tasks import SHARED
from driftcl.evaluation._report import ScoreRow, Scores
from driftcl.evaluation._scoring import Scoring, scorings
from driftcl.streams._base import Pair

Answer = list[tuple[Any, Any] | None]  # each metric's arguments for one row, if it can score it


def _in_row(column: Hashable, method: Any) -> Any:
    def call(x: Any, *y: Any, task: Hashable = None, **keywords: Any) -> Any:
        return method(x if task is None else {**x, column: task}, *y, **keywords)

    return call


class ModelEvaluator:
    def __init__(self, model: Any, metric: Any, use_task_ids: bool, task_aware: bool) -> None:
        if isinstance(model, type) or not hasattr(model, "predict_one"):
            raise TypeError(f"expected a River regressor, classifier or pipeline, not {model!r}")
        self.model = model
        self.scorings = scorings(metric, model)
        needs_probabilities = self.scorings[0].gets_probabilities
        self.predict = model.predict_proba_one if needs_probabilities else model.predict_one
        self._learn, self.takes_task = model.learn_one, takes_task(model)
        if (column := task_column(model)) is not None:
            self.predict, self._learn = _in_row(column, self.predict), _in_row(column, self._learn)
            self.takes_task = True
        self.gets_ids = self.takes_task and use_task_ids
        self.used_task_ids = False
        self.curves: list[list[tuple[int, float]]] = [[] for _ in self.scorings]
        self.shared = HoldoutScores(self, aware=False)
        self.aware = HoldoutScores(self, aware=True) if task_aware else None
        self.holdout_scores = [held_out for held_out in (self.shared, self.aware) if held_out]
        self._takes_weight = takes(model, "w")
        self._overall = RunningMetrics(self.scorings)
        self._window = RunningMetrics(self.scorings)

    def answer(self, y: Any, prediction: Any) -> Answer:
        return [scoring.pair(y, prediction) for scoring in self.scorings]

    def test_then_train(
        self, x: Any, y: Any, task: Hashable, keywords: Mapping[str, Any], is_scored: bool
    ) -> None:
        """`test` and `train` in one call, which is quicker where labels come at once."""
        given = dict(keywords)
        weight = given.pop("w", None)
        if self.gets_ids and task is not None:
            given["task"] = task
            self.used_task_ids = True
        # Even a row in the warm-up is predicted, since a model may measure the delay from that.
        prediction = self.predict(x, **given)
        if is_scored:
            answer = self.answer(y, prediction)
            self._overall.update(answer)
            self._window.update(answer)
        if weight is not None and self._takes_weight:
            given["w"] = weight
        self._learn(x, y, **given)

    def test(
        self, x: Any, y: Any, task: Hashable, keywords: Mapping[str, Any], is_scored: bool
    ) -> Answer:
        """Predict a row whose label is late. `train` takes the result when the label comes."""
        prediction = self.predict(x, **self._keywords(task, keywords))
        answer = self.answer(y, prediction) if is_scored else []
        self._window.update(answer)  # now, so that the curve lines up with the tasks
        return answer

    def train(
        self, x: Any, y: Any, task: Hashable, keywords: Mapping[str, Any], answer: Answer
    ) -> None:
        self._overall.update(answer)  # in the labels' order, as River's rolling metrics see them
        given = self._keywords(task, keywords)
        if self._takes_weight and keywords.get("w") is not None:
            given["w"] = keywords["w"]
        self._learn(x, y, **given)

    def _keywords(self, task: Hashable, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """What a prediction is given besides the features."""
        given = dict(keywords)
        given.pop("w", None)
        if self.gets_ids and task is not None:
            given["task"] = task
            self.used_task_ids = True
        return given

    @property
    def prequential(self) -> ScoreRow:
        return self._overall.get()

    def close_window(self, rows: int) -> None:
        """A metric with no score yet, such as an AUC with one class, keeps its window open."""
        for part, score in enumerate(self._window.get()):
            if score is not None:
                self.curves[part].append((rows, score))
                self._window.clear(part)

    def notes(self, part: int) -> list[str]:
        counts = (
            (self.scorings[part].unanswered, "the model gave no answer"),
            (self.scorings[part].diverged, "the model diverged"),
        )
        return [
            f"The scores leave out {count:,} prediction{'s' * (count > 1)} where {cause}."
            for count, cause in counts
            if count
        ]


class RunningMetrics:
    """The metrics' scores, each of which is None until it has something to say."""

    def __init__(self, scorings: Sequence[Scoring], answers: Iterable[Answer] = ()) -> None:
        self._scorings = scorings
        self._metrics: list[Any] = [None] * len(scorings)
        for answer in answers:
            self.update(answer)

    def update(self, answer: Answer) -> None:
        for part, pair in enumerate(answer):
            if pair:
                if self._metrics[part] is None:
                    self._metrics[part] = self._scorings[part].blank()
                self._metrics[part].update(*pair)

    def clear(self, part: int) -> None:
        self._metrics[part] = None

    def get(self) -> ScoreRow:
        scores = (math.nan if metric is None else float(metric.get()) for metric in self._metrics)
        return tuple(score if math.isfinite(score) else None for score in scores)


class HoldoutScores:
    """One model's held-out scores, with the task either told (`aware`) or not.

    Each entry of `diagonal` and of a row has a score for each metric.
    """

    def __init__(self, evaluator: ModelEvaluator, aware: bool) -> None:
        self._evaluator = evaluator
        self._aware = aware
        self.diagonal: dict[Hashable, ScoreRow] = {}
        self.rows: list[list[ScoreRow]] = []
        self._revisited: dict[Hashable, dict[int, Answer]] = {}  # by task and held-out row

    def _answers(self, task: Hashable, rows: Iterable[Pair]) -> Iterator[Answer]:
        evaluator, keywords = self._evaluator, {}
        if evaluator.takes_task:
            keywords["task"] = task if self._aware and evaluator.gets_ids else SHARED
        return (evaluator.answer(y, evaluator.predict(x, **keywords)) for x, y in rows)

    def score(self, task: Hashable, rows: Iterable[Pair]) -> ScoreRow:
        return RunningMetrics(self._evaluator.scorings, self._answers(task, rows)).get()

    def revisit(self, task: Hashable, rows: Mapping[int, Pair]) -> None:
        """Predict these held-out rows again, now that their task has returned and left."""
        answers = zip(rows, self._answers(task, rows.values()), strict=True)
        self._revisited.setdefault(task, {}).update(answers)

    def add_row(self, tests: Mapping[Hashable, Iterable[Pair]], latest: Hashable) -> None:
        """Score all tasks so far. `latest` has just been learnt."""
        for task, answers in self._revisited.items():
            self.diagonal[task] = RunningMetrics(self._evaluator.scorings, answers.values()).get()
        own = self.diagonal[latest] = self.score(latest, tests[latest])
        others = {task: self.score(task, rows) for task, rows in tests.items() if task != latest}
        self.rows.append([others.get(task, own) for task in tests])

    def scores(self, part: int, tasks: Sequence[Hashable], last: int, with_matrix: bool) -> Scores:
        rows = tuple(tuple(entry[part] for entry in row) for row in self.rows)
        return Scores(
            bigger_is_better=self._evaluator.scorings[part].bigger_is_better,
            final=rows[-1],
            diagonal=tuple(self.diagonal[task][part] for task in tasks),
            matrix=rows if with_matrix else None,
            last=last,
        )
